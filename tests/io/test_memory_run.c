/* Compares runs on strided arrays with the same frames stored contiguously. */
#include "check.h"
#include "core/echo_job.h"
#include "core/random.h"
#include <beampath/memory.h>
#include <complex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t axis_count = 5;
constexpr size_t max_value_count = 40 * 3 * 3 * 3 * 20;
constexpr size_t trial_count = 200;

static const char *const axis_names[axis_count] = {"frame", "time", "tx", "rx", "freq"};
static const size_t max_sizes[axis_count] = {40, 3, 3, 3, 20};

static void draw_permutation(bp_random *random, size_t order[axis_count]) {
    for (size_t i = 0; i < axis_count; i++) {
        size_t other = bp_random_index(random, i + 1);
        order[i] = other == i ? i : order[other];
        order[other] = i;
    }
}

static void store_real(char *address, bool is_double, float value) {
    if (is_double)
        memcpy(address, &(double){value}, sizeof(double));
    else
        memcpy(address, &value, sizeof value);
}

/* Copies `contiguous` with a random precision, axis order and stride signs into an exactly sized allocation,
 * which it returns. The axes of `view` are in the job's order. */
static char *create_strided_copy(bp_random *random, const bp_complex *contiguous, const bp_shape *shape,
                                 bp_strided *view) {
    *view = (bp_strided){.type = (bp_number_type)bp_random_index(random, 4), .shape = *shape};
    bool is_double = view->type == BP_DOUBLE || view->type == BP_COMPLEX_DOUBLE;
    bool is_split = view->type < BP_COMPLEX_FLOAT;
    size_t component_size = is_double ? sizeof(double) : sizeof(float),
           step = is_split ? component_size : 2 * component_size;
    size_t order[axis_count], start = 0, count = 1;
    draw_permutation(random, order);
    for (size_t i = 0; i < axis_count; i++) {
        size_t size = shape->size[order[i]];
        bool is_reversed = bp_random_index(random, 4) == 0;
        view->stride[order[i]] = is_reversed ? -(ptrdiff_t)step : (ptrdiff_t)step;
        start += is_reversed ? step * (size - 1) : 0;
        step *= size;
        count *= size;
    }
    char *block = malloc(2 * component_size * count);
    view->data = block + start;
    view->imaginary = is_split ? block + start + step : nullptr;
    for (size_t i = 0; i < count; i++) {
        char *address = block + start;
        for (size_t axis = axis_count, remainder = i; axis-- > 0; remainder /= shape->size[axis])
            address += (ptrdiff_t)(remainder % shape->size[axis]) * view->stride[axis];
        store_real(address, is_double, crealf(contiguous[i]));
        store_real(address + (is_split ? step : component_size), is_double, cimagf(contiguous[i]));
    }
    return block;
}

static bp_runner *create_runner(const bp_shape *shape, size_t thread_count, const char *axes) {
    char pairs[128];
    snprintf(pairs, sizeof pairs, "time=%zu tx=%zu rx=%zu freq=%zu threads=%zu", shape->size[1],
             shape->size[2], shape->size[3], shape->size[4], thread_count);
    bp_settings *settings = create_test_settings(&echo_schema, pairs);
    bp_runner *runner = nullptr;
    assert_ok(bp_runner_create(settings, axes, &runner, &test_error));
    bp_settings_destroy(settings);
    return runner;
}

static void check_rows(const bp_memory_run *run, const bp_complex *contiguous, size_t frame_size) {
    const echo_row *row = run->rows;
    for (size_t i = 0; i < run->frame_count; i++)
        for (size_t n = 0; n < (run->first_frame + i) % 3; n++, row++) {
            assert_int_equal(row->frame, run->first_frame + i);
            assert_near(row->checksum, compute_echo_checksum(contiguous + i * frame_size, frame_size), 0);
        }
    assert_int_equal(run->row_count, row - (const echo_row *)run->rows);
}

static void test_rows_are_independent_of_layout(UNUSED void **state) {
    static bp_complex contiguous[max_value_count];
    bp_random random = bp_random_seed(1, 0);
    for (size_t i = 0; i < max_value_count; i++)
        contiguous[i] = (bp_complex)bp_random_complex(&random);
    for (size_t trial = 0; trial < trial_count; trial++) {
        bp_shape shape = {axis_count, {0}};
        for (size_t axis = 0; axis < axis_count; axis++)
            shape.size[axis] = 1 + bp_random_index(&random, max_sizes[axis]);
        bp_strided canonical, view;
        char *block = create_strided_copy(&random, contiguous, &shape, &canonical), axes[64] = "";
        size_t order[axis_count];
        draw_permutation(&random, order);
        view = canonical;
        for (size_t axis = 0; axis < axis_count; axis++) {
            view.shape.size[axis] = shape.size[order[axis]];
            view.stride[axis] = canonical.stride[order[axis]];
            snprintf(axes + strlen(axes), sizeof axes - strlen(axes), "%s,", axis_names[order[axis]]);
        }
        bp_runner *runner = create_runner(&shape, 1 + trial % 3, axes);
        bp_memory_run run = {.input = &view, .is_part = true, .first_frame = trial};
        assert_ok(bp_runner_run(runner, &run, &test_error));
        assert_int_equal(run.frame_count, shape.size[0]);
        check_rows(&run, contiguous, bp_plan_describe(bp_runner_plan(runner))->frame_size);
        free(run.rows);
        free(run.summaries);
        free(block);
        bp_runner_destroy(runner);
    }
}

static bool cancel_immediately(UNUSED void *context, UNUSED double fraction_done, UNUSED const char *detail) {
    return false;
}

static void test_cancelled_run_returns_no_buffers(UNUSED void **state) {
    bp_strided view = {BP_COMPLEX_FLOAT, {axis_count, {1000, 1, 1, 1, 1}}, .data = &(bp_complex){1}};
    bp_runner *runner = create_runner(&view.shape, 1, "frame");
    bp_memory_run run = {.input = &view, .progress = {cancel_immediately, nullptr}};
    assert_fails(bp_runner_run(runner, &run, &test_error), BP_ERROR_CANCELLED, "cancelled");
    assert_true(!run.rows && !run.summaries);
    bp_runner_destroy(runner);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_rows_are_independent_of_layout),
                                       cmocka_unit_test(test_cancelled_run_returns_no_buffers)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

/* Frames reach a job intact and in order, for any axis order in the file. */
#include "check.h"
#include "core/echo_job.h"
#include "core/numeric.h"
#include "core/option.h"
#include "core/random.h"
#include "io/file.h"
#include "io/read/hyperslab.h"
#include <beampath/io.h>
#include <beampath/memory.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const axis_names[] = {"frame", "tx", "rx", "freq"};
static const bp_schema file_schema = {.name = "test",
                                      .groups = (const bp_option *[]){bp_file_run_options, nullptr}};

typedef struct observer_state {
    size_t frame_size, next_frame, last_frame;
} observer_state;

/* Returns the sample at `index` in the job's axis order. */
static bp_complex get_sample(size_t index) { return (float)(index % 4093) + I * (float)(1 + (index >> 12)); }

static bp_status check_chunk(void *context, const bp_batch *batch, bp_error *error) {
    observer_state *observed = context;
    bool is_correct = batch->first_frame == observed->next_frame;
    for (size_t i = 0; i < batch->frame_count * observed->frame_size; i++)
        is_correct &= batch->frames[i] == get_sample(batch->first_frame * observed->frame_size + i);
    for (const echo_row *rows = batch->rows, *row = rows; row < rows + batch->row_count; row++)
        is_correct &=
            row->checksum == compute_echo_checksum(batch->frames + ((size_t)row->frame - batch->first_frame) *
                                                                       observed->frame_size,
                                                   observed->frame_size);
    observed->next_frame += batch->frame_count;
    if (observed->next_frame > observed->last_frame)
        return bp_fail(error, BP_ERROR_CANCELLED, "frame limit reached");
    return is_correct ? BP_OK : bp_fail(error, BP_ERROR_DATA, "frame %zu is wrong", batch->first_frame);
}

/* Axis i of the file is axis order[i] of `shape`. */
static void write_input(const char *path, const bp_shape *shape, const size_t order[4]) {
    bp_hyperslab region = bp_make_hyperslab(shape);
    bp_shape stored = {.rank = 4};
    size_t stride[BP_MAX_RANK], count = bp_count_shape_elements(shape);
    bp_hyperslab_get_strides(&region, false, stride);
    for (size_t axis = 0; axis < 4; axis++)
        stored.size[axis] = shape->size[order[axis]];
    bp_outputs *outputs = nullptr;
    bp_npy *npy = nullptr;
    assert_ok(bp_outputs_create(&outputs, &test_error));
    assert_ok(bp_npy_open(outputs, path, BP_COMPLEX_FLOAT, &stored, &npy, &test_error));
    for (size_t i = 0; i < count; i++) {
        size_t index = 0;
        for (size_t axis = 4, remainder = i; axis-- > 0; remainder /= stored.size[axis])
            index += remainder % stored.size[axis] * stride[order[axis]];
        assert_ok(bp_npy_write(npy, &(bp_complex){get_sample(index)}, 1, &test_error));
    }
    assert_ok(bp_outputs_finish(outputs, BP_OK, &test_error));
}

static bp_status run_echo_job(bp_shape shape, const size_t order[4], size_t thread_count, size_t last_frame) {
    bp_arena arena = {};
    char path[] = "test_run.npy";
    write_input(path, &shape, order);
    bp_settings *job = create_test_settings(
        &echo_schema, bp_arena_print(&arena, "tx=%zu rx=%zu freq=%zu threads=%zu", shape.size[1],
                                     shape.size[2], shape.size[3], thread_count));
    bp_settings *options = create_test_settings(
        &file_schema, bp_arena_print(&arena, "axes=%s,%s,%s,%s", axis_names[order[0]], axis_names[order[1]],
                                     axis_names[order[2]], axis_names[order[3]]));
    observer_state observed = {bp_count_shape_elements(&shape) / shape.size[0], 0, last_frame};
    const bp_file_run request = {(const char *[]){path}, 1, job, options,
                                 .observer = {&observed, .chunk = check_chunk}};
    bp_status status = bp_run_files(&request, &test_error);
    assert_true(status != BP_OK || observed.next_frame == shape.size[0]);
    remove(path);
    bp_settings_destroy(job);
    bp_settings_destroy(options);
    bp_arena_free(&arena);
    return status;
}

static void test_random_shapes_axis_orders_and_thread_counts(UNUSED void **state) {
    bp_random random = bp_random_seed(1, 0);
    for (int trial = 0; trial < 60; trial++) {
        const size_t max_sizes[4] = {trial % 4 ? 40 : 3000, 3, 4, trial % 4 ? 700 : 40};
        bp_shape shape = {.rank = 4};
        size_t order[4] = {};
        for (size_t axis = 0; axis < 4; axis++) {
            size_t other = bp_random_index(&random, axis + 1);
            order[axis] = order[other];
            order[other] = axis;
            shape.size[axis] = 1 + bp_random_index(&random, max_sizes[axis]);
        }
        assert_ok(run_echo_job(shape, order, 1 + (size_t)trial % 5, SIZE_MAX));
    }
}

static void test_interleaved_frames_span_several_read_buffers(UNUSED void **state) {
    assert_ok(run_echo_job((bp_shape){4, {2500, 2, 2, 70}}, (const size_t[]){3, 2, 1, 0}, 2, SIZE_MAX));
}

static void test_observer_failure_stops_all_threads(UNUSED void **state) {
    assert_fails(run_echo_job((bp_shape){4, {500, 1, 2, 30}}, (const size_t[]){0, 1, 2, 3}, 4, 100),
                 BP_ERROR_CANCELLED, "frame limit reached");
}

static bp_status observe_slowly(void *delivered, const bp_batch *batch, UNUSED bp_error *error) {
    usleep(1000);
    *(atomic_size_t *)delivered += batch->frame_count;
    return BP_OK;
}

static bool cancel_after_100_frames(void *delivered, UNUSED double fraction, UNUSED const char *detail) {
    return *(atomic_size_t *)delivered < 100;
}

/* With a slow observer, one thread delivers for the whole run, as in `calibrate`. */
static void test_cancellation_with_slow_observer(UNUSED void **state) {
    constexpr size_t frame_count = 100000;
    const bp_strided frames = {BP_COMPLEX_FLOAT, {2, {frame_count, 3}}, .data = &(bp_complex){I}};
    bp_settings *job = create_test_settings(&echo_schema, "freq=3 threads=2");
    bp_settings *options = create_test_settings(&file_schema, "axes=frame,freq");
    atomic_size_t delivered = 0;
    const bp_file_run request = {.job = job,
                                 .options = options,
                                 .observer = {&delivered, .chunk = observe_slowly},
                                 .progress = {cancel_after_100_frames, &delivered},
                                 .array = &frames};
    assert_fails(bp_run_files(&request, &test_error), BP_ERROR_CANCELLED, "cancelled");
    assert_true(delivered < frame_count / 2);
    bp_settings_destroy(job);
    bp_settings_destroy(options);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_shapes_axis_orders_and_thread_counts),
        cmocka_unit_test(test_interleaved_frames_span_several_read_buffers),
        cmocka_unit_test(test_observer_failure_stops_all_threads),
        cmocka_unit_test(test_cancellation_with_slow_observer),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

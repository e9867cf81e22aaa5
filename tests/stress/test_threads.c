/* Concurrent plans give the same results as serial ones. `make test-threads` runs this under ThreadSanitizer.
 * cmocka's assertions work only on the main thread, so the other threads record their failures. */
#include "check.h"

#include "plans.h"
#include <math.h>
#include <pthread.h>
#include <stdio.h>

constexpr int thread_count = 6;
constexpr int frame_count = 2 * thread_count;
constexpr int max_plan_count = 32;

typedef struct reference_run {
    bp_settings *settings; /* shared by all threads */
    bp_plan *plan;
    bp_batch batch;
} reference_run;

static reference_run references[max_plan_count];

/* Compares with a tolerance, because a network's rounding depends on the block size. */
static bool are_rows_equal(const bp_columns *columns, const char *rows, const char *expected, size_t count) {
    for (size_t row = 0; row < count; row++)
        for (size_t i = 0; i < columns->count; i++) {
            size_t offset = row * columns->row_size + columns->column[i].offset;
            if (columns->column[i].type != BP_COLUMN_REAL)
                continue;
            double actual = *(const double *)(rows + offset),
                   expected_value = *(const double *)(expected + offset);
            if (isnan(actual) != isnan(expected_value) ||
                fabs(actual - expected_value) > 1e-3 * (1 + fabs(expected_value)))
                return false;
        }
    return true;
}

static bool does_private_plan_match(size_t index) {
    const reference_run *expected = &references[index];
    bp_plan *plan = nullptr;
    if (bp_plan_create(expected->settings, &sample_plans[index].shape, &plan, nullptr) != BP_OK)
        return false;
    bp_batch batch = create_sample_batch(plan, frame_count);
    bool matches =
        bp_plan_run(plan, &batch, nullptr) == BP_OK && batch.row_count == expected->batch.row_count &&
        are_rows_equal(&bp_plan_describe(plan)->rows, batch.rows, expected->batch.rows, batch.row_count);
    free_batch(&batch);
    bp_plan_destroy(plan);
    return matches;
}

static bool does_shared_plan_match(size_t index, size_t worker) {
    const reference_run *expected = &references[index];
    bp_batch batch = create_sample_batch(expected->plan, 1);
    bool matches = bp_plan_run_worker(expected->plan, worker, &batch, nullptr) == BP_OK &&
                   are_rows_equal(&bp_plan_describe(expected->plan)->rows, batch.rows, expected->batch.rows,
                                  batch.row_count);
    free_batch(&batch);
    return matches;
}

typedef struct thread_state {
    pthread_t thread;
    size_t index;
    const char *failure; /* settings of a plan whose results differed, or "" */
} thread_state;

/* Each pair of threads starts at a different plan, so that equal and different plans run concurrently. */
static void *run_every_plan(void *argument) {
    thread_state *self = argument;
    for (size_t i = 0; i < sample_plan_count; i++) {
        size_t index = (i + self->index / 2) % sample_plan_count;
        if (!does_private_plan_match(index) || !does_shared_plan_match(index, self->index))
            self->failure = sample_plans[index].settings;
    }
    return nullptr;
}

static void run_reference(const sample_plan *sample, reference_run *run) {
    char threads[8];
    snprintf(threads, sizeof threads, "%d", thread_count);
    run->settings = create_test_settings(sample->schema(), sample->settings);
    assert_ok(bp_settings_set(run->settings, "threads", threads, &test_error));
    assert_ok(bp_plan_create(run->settings, &sample->shape, &run->plan, &test_error));
    run->batch = create_sample_batch(run->plan, frame_count);
    assert_ok(bp_plan_run_worker(run->plan, 0, &run->batch, &test_error));
    assert_true(run->batch.row_count >= frame_count);
}

static void concurrent_results_match_serial_results(UNUSED void **state) {
    assert_true(sample_plan_count <= max_plan_count);
    for (size_t i = 0; i < sample_plan_count; i++)
        run_reference(&sample_plans[i], &references[i]);
    thread_state threads[thread_count];
    for (size_t i = 0; i < thread_count; i++) {
        threads[i] = (thread_state){.index = i, .failure = ""};
        assert_int_equal(pthread_create(&threads[i].thread, nullptr, run_every_plan, &threads[i]), 0);
    }
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i].thread, nullptr);
    for (size_t i = 0; i < thread_count; i++)
        assert_string_equal(threads[i].failure, "");
    for (size_t i = 0; i < sample_plan_count; i++) {
        free_batch(&references[i].batch);
        bp_plan_destroy(references[i].plan);
        bp_settings_destroy(references[i].settings);
    }
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(concurrent_results_match_serial_results)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#include "check.h"
#include "core/arena.h"
#include "core/echo_job.h"
#include "core/random.h"

constexpr int frame_count = 100;
constexpr int first_frame = 7;

static void rows_are_ordered_and_contiguous_at_any_thread_count(UNUSED void **state) {
    const char *const settings_text[] = {"threads=1", "threads=5"};
    bp_complex frames[frame_count];
    for (size_t i = 0; i < frame_count; i++)
        frames[i] = i == 10 ? NAN : (float)i;
    for (size_t run = 0; run < 2; run++) {
        bp_settings *settings = create_test_settings(&echo_schema, settings_text[run]);
        bp_plan *plan = nullptr;
        assert_ok(bp_plan_create(settings, &(bp_shape){4, {1, 1, 1, 1}}, &plan, &test_error));
        bp_settings_destroy(settings);
        echo_row rows[2 * frame_count], *row = rows;
        bp_frame_report reports[frame_count];
        bp_batch batch = {frames, frame_count, first_frame, rows, reports, 0};
        assert_ok(bp_plan_run(plan, &batch, &test_error));
        for (int64_t i = 0; i < frame_count; i++) {
            char warning[BP_MESSAGE_SIZE];
            assert_int_equal(reports[i].frame, first_frame + i);
            assert_int_equal(bp_plan_remark(plan, &reports[i], warning), i == 10);
            for (int64_t count = 0; i != 10 && count < (first_frame + i) % 3; count++, row++)
                assert_true(row->frame == first_frame + i && row->checksum == (double)i);
        }
        assert_int_equal(batch.row_count, row - rows);
        assert_fails(bp_plan_run_worker(plan, 5, &batch, &test_error), BP_ERROR_USAGE, "worker 5");
        bp_plan_destroy(plan);
    }
}

static void wrong_frame_shape_is_rejected(UNUSED void **state) {
    bp_settings *settings = create_test_settings(&echo_schema, "rx=4 freq=0");
    bp_plan *plan = nullptr;
    assert_fails(bp_plan_create(settings, &(bp_shape){4, {1, 1, 3, 1}}, &plan, &test_error), BP_ERROR_DATA,
                 "axis 'rx' has 3 entries but --rx is 4");
    assert_fails(bp_plan_create(settings, &(bp_shape){4, {1, 1, 4, SIZE_MAX / 2}}, &plan, &test_error),
                 BP_ERROR_DATA, "the limit is");
    assert_fails(bp_plan_create(settings, &(bp_shape){1, {4}}, &plan, &test_error), BP_ERROR_USAGE, "4 axes");
    assert_null(plan);
    bp_settings_destroy(settings);
}

static void count_release(void *count) { ++*(int *)count; }

static void arena_aligns_and_failure_is_sticky(UNUSED void **state) {
    bp_arena arena = {};
    int release_count = 0;
    bp_arena_adopt(&arena, &release_count, count_release);
    assert_int_equal((uintptr_t)BP_NEW(&arena, char, 3) % BP_ALIGNMENT, 0);
    assert_ok(bp_arena_status(&arena, &test_error));
    assert_null(bp_arena_alloc(&arena, SIZE_MAX / 4, 8));
    assert_non_null(BP_NEW(&arena, char, 1));
    assert_fails(bp_arena_status(&arena, &test_error), BP_ERROR_MEMORY, "memory");
    bp_arena_free(&arena);
    assert_int_equal(release_count, 1);
}

static void adjacent_random_streams_are_independent_gaussians(UNUSED void **state) {
    constexpr int stream_count = 100000;
    double complex mean = 0, square = 0, lagged = 0, previous = 0;
    double power = 0, fourth_moment = 0;
    for (uint64_t stream = 0; stream < stream_count; stream++) {
        bp_random random = bp_random_seed(1, stream);
        double complex z = bp_random_complex(&random);
        mean += z, square += z * z, lagged += z * conj(previous);
        power += bp_power(z), fourth_moment += bp_square(bp_power(z));
        previous = z;
    }
    assert_between((cabs(mean) + cabs(square) + cabs(lagged)) / stream_count, 0, 0.025);
    assert_near(power / stream_count, 1, 0.015);
    assert_near(fourth_moment / stream_count, 2, 0.06);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_ordered_and_contiguous_at_any_thread_count),
        cmocka_unit_test(wrong_frame_shape_is_rejected),
        cmocka_unit_test(arena_aligns_and_failure_is_sticky),
        cmocka_unit_test(adjacent_random_streams_are_independent_gaussians),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#include "check.h"
#include "core/numeric.h"
#include <beampath/beam.h>
#include <beampath/beam_scenes.h>
#include <string.h>

constexpr int element_count = 10;
constexpr int snapshot_count = 40;
constexpr int frame_size = element_count * snapshot_count;
constexpr int frame_count = 24;

static bp_plan *create_plan(const char *options, bp_shape shape) {
    bp_settings *settings = create_test_settings(bp_beam_schema(), options);
    bp_plan *plan = nullptr;
    assert_ok(bp_plan_create(settings, &shape, &plan, &test_error));
    bp_settings_destroy(settings);
    return plan;
}

static void test_look_direction_changes_between_runs([[maybe_unused]] void **state) {
    bp_plan *plan = create_plan("array=ula:10 no-data=true null=-50 look=0", (bp_shape){});
    bp_beam_weight weights[element_count];
    bp_beam_summary summary;
    for (int look_deg = -20; look_deg <= 40; look_deg += 30) {
        double gain_db[2];
        assert_ok(bp_beam_set_look(plan, look_deg, 0, &test_error));
        assert_ok(bp_plan_run(plan, &(bp_batch){&(bp_complex){}, 1, 0, weights, &summary, 0}, &test_error));
        assert_ok(
            bp_beam_pattern(plan, weights, 2, (double[]){look_deg, -50}, nullptr, gain_db, &test_error));
        assert_near(summary.look_az_deg, look_deg, 0);
        assert_between(gain_db[0], -0.3, 0);
        assert_near(gain_db[0], summary.look_gain_db, 1e-5);
        assert_between(gain_db[1], -INFINITY, -80);
    }
    assert_fails(bp_beam_set_look(plan, 150, 0, &test_error), BP_ERROR_USAGE, "outside the array's view");
    assert_fails(bp_beam_set_look(plan, NAN, 0, &test_error), BP_ERROR_USAGE, "is not a valid direction");
    assert_fails(bp_beam_set_look(plan, -49, 0, &test_error), BP_ERROR_USAGE, "within the look tolerance");
    bp_plan_destroy(plan);
}

static void test_uniform_pattern_equals_dirichlet_kernel([[maybe_unused]] void **state) {
    bp_plan *plan = create_plan("array=ula:10 no-data=true", (bp_shape){});
    bp_beam_weight weights[element_count];
    for (size_t n = 0; n < element_count; n++)
        weights[n] = (bp_beam_weight){.weight_re = 1};
    for (int azimuth_deg = 3; azimuth_deg < 90; azimuth_deg += 13) {
        double half_phase = M_PI / 2 * sin(bp_radians(azimuth_deg)) * cos(bp_radians(20)), gain_db;
        assert_ok(
            bp_beam_pattern(plan, weights, 1, &(double){azimuth_deg}, &(double){20}, &gain_db, &test_error));
        assert_near(gain_db,
                    bp_decibels(bp_square(sin(element_count * half_phase) / sin(half_phase) / element_count)),
                    1e-3);
    }
    bp_plan_destroy(plan);
}

static void draw_frames(const char *options, bp_complex *frames) {
    bp_settings *settings = create_test_settings(bp_beam_scenes_schema(), options);
    bp_beam_scenes *scenes = nullptr;
    assert_ok(bp_beam_scenes_create(settings, &scenes, &test_error));
    for (size_t i = 0; i < frame_count; i++)
        bp_beam_scenes_draw(scenes, i, &(bp_beam_scene){.snapshots = frames + i * frame_size});
    bp_beam_scenes_destroy(scenes);
    bp_settings_destroy(settings);
}

/* No state may persist in a worker's scratch memory from one frame to the next. */
static void test_results_are_independent_of_earlier_frames([[maybe_unused]] void **state) {
    static const char *const configurations[] = {"preset=ula10 threads=2",
                                                 "array=ula:10 bits=7 null-width=2 threads=1",
                                                 "array=ula:10 method=mvdr threads=1"};
    static bp_complex frames[frame_count * frame_size];
    static bp_beam_weight batch_weights[frame_count * element_count], frame_weights[element_count];
    static bp_beam_summary summaries[frame_count];
    draw_frames("preset=ula10 look=0 snapshots=40 interferers=0:9 snr=-20:20 gain-error=0.3 phase-error=10",
                frames);
    for (size_t i = 0; i < BP_COUNT(configurations); i++) {
        bp_plan *plan = create_plan(configurations[i], (bp_shape){2, {element_count, snapshot_count}});
        assert_ok(
            bp_plan_run(plan, &(bp_batch){frames, frame_count, 0, batch_weights, summaries, 0}, &test_error));
        for (size_t frame = frame_count; frame-- > 0;) {
            assert_ok(bp_plan_run(
                plan, &(bp_batch){frames + frame * frame_size, 1, frame, frame_weights, summaries, 0},
                &test_error));
            assert_memory_equal(frame_weights, batch_weights + frame * element_count, sizeof frame_weights);
        }
        bp_plan_destroy(plan);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_look_direction_changes_between_runs),
        cmocka_unit_test(test_uniform_pattern_equals_dirichlet_kernel),
        cmocka_unit_test(test_results_are_independent_of_earlier_frames),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

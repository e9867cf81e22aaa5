/* Compares the joint fit with the true paths of noiseless frames, and its covariance with the Cramér-Rao
 * bound. */
#include "check.h"

#include "core/random.h"
#include "paths/clean/fit.h"
#include "paths/clean/loop.h"

constexpr int tone_count = 32; /* few enough that a fit window covers every tap */
constexpr int max_path_count = 3;

/* Fits `paths`, which hold the starts, to the sum of `truth` on one antenna pair. Returns the frame's scale.
 */
static double fit_frame(const bp_path_parameters *truth, bp_path_estimate *paths, size_t count) {
    bp_settings *settings = create_test_settings(bp_paths_schema(), "freq=2e9:2.31e9:32 threads=1");
    bp_plan *plan = nullptr;
    assert_ok(bp_plan_create(settings, &(bp_shape){4, {1, 1, 1, tone_count}}, &plan, &test_error));
    bp_complex frame[tone_count] = {};
    for (int k = 0; k < tone_count; k++)
        for (size_t i = 0; i < count; i++)
            frame[k] += (bp_complex)(truth[i].gain * bp_cis(-2 * M_PI * (k - (tone_count - 1) / 2.0) /
                                                            tone_count * truth[i].tap));
    bp_clean_state *state = bp_loop_create(plan->model, &plan->arena)->frames;
    bp_clean_state_reset(state, bp_residual_load(&state->residual, frame, &(bp_paths_summary){}));
    bp_refresh_state(state);
    state->noise.floor_power = 0; /* turns the ridge off */
    double scale = state->residual.scale, energy = state->residual.energy;
    bp_window window = bp_get_fit_window(state, paths, count);
    bp_fit_result result =
        bp_fit_paths(state, &window, paths, count, &(bp_fit_options){.tolerance = 1e-12 * energy});
    assert_between(result.cost / energy, -1e-6, 1e-6);
    bp_plan_destroy(plan);
    bp_settings_destroy(settings);
    return scale;
}

static void test_fit_converges_to_paths_half_a_tap_apart(UNUSED void **state) {
    bp_random random = bp_random_seed(3, 0);
    for (int trial = 0; trial < 20; trial++) {
        bp_path_parameters truth[max_path_count];
        bp_path_estimate paths[max_path_count];
        double first_tap = bp_random_uniform(&random, 8, 16);
        for (int i = 0; i < max_path_count; i++) {
            truth[i] = (bp_path_parameters){bp_cis(bp_random_uniform(&random, 0, 2 * M_PI)),
                                            .tap = first_tap + 0.5 * i};
            paths[i] =
                (bp_path_estimate){.parameters.tap = truth[i].tap + bp_random_uniform(&random, -0.1, 0.1)};
        }
        double scale = fit_frame(truth, paths, max_path_count);
        for (int i = 0; i < max_path_count; i++) {
            assert_near(paths[i].parameters.tap, truth[i].tap, 5e-3);
            assert_near(cabs(paths[i].parameters.gain / scale - truth[i].gain), 0, 3e-2);
        }
    }
}

/* At unit noise power, var(tap) = 3 N / (2 pi^2 |g|^2 (N^2 - 1)) and var(g) = 1 / N for N tones. */
static void test_covariance_of_one_path_is_cramer_rao_bound(UNUSED void **state) {
    bp_path_estimate path = {.parameters.tap = 11};
    fit_frame(&(bp_path_parameters){0.6 + 0.8 * I, .tap = 11.3}, &path, 1);
    double tap_bound =
        3.0 * tone_count / (2 * M_PI * M_PI * bp_power(path.parameters.gain) * (tone_count * tone_count - 1));
    assert_near(path.covariance[2][2] / tap_bound, 1, 1e-2);
    assert_near((path.covariance[0][0] + path.covariance[1][1]) * tone_count, 1, 1e-2);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_fit_converges_to_paths_half_a_tap_apart),
                                       cmocka_unit_test(test_covariance_of_one_path_is_cramer_rao_bound)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

/* Path accuracy metrics and Cramer-Rao bounds against closed forms. */
#include "check.h"

#include "core/random.h"
#include <beampath/path_study.h>

static bp_path make_path(int64_t frame, double distance_m, double aod_deg, double aoa_deg, double gain) {
    return (bp_path){frame, .distance_m = distance_m, .aod_deg = aod_deg, .aoa_deg = aoa_deg,
                     .gain_re = gain};
}

static bp_path_score compute_score(const char *options, const bp_path *truth, size_t truth_count,
                                   const bp_path *estimates, size_t estimate_count) {
    bp_settings *settings = create_test_settings(bp_path_study_schema(), options);
    bp_path_score score;
    assert_ok(bp_score_paths(settings, truth, truth_count, estimates, estimate_count, &score, &test_error));
    bp_settings_destroy(settings);
    return score;
}

static void test_metrics_match_closed_forms(UNUSED void **state) {
    bp_path truth = make_path(0, 10, 20, -30, 2), estimates = make_path(0, 10.1, 22, -31, 1);
    bp_path_score score = compute_score("preset=mimo4x4", &truth, 1, &estimates, 1);
    assert_near(score.hit_percent, 100, 0);
    assert_near(score.angular_mcd, hypot(sin(bp_radians(1)), sin(bp_radians(0.5))), 1e-12);
    assert_near(score.distance_mcd, 0.1 / 10 / sqrt(12), 1e-12);
    assert_near(score.energy_captured, 0.25, 1e-5);
    assert_true(isnan(score.error_over_crb));
}

static void test_hit_tolerance_is_two_steps_after_rounding(UNUSED void **state) {
    bp_path truth = make_path(0, 10, 179.6, 0.4, 1);
    const struct {
        bp_path estimate;
        double percent;
    } cases[] = {{make_path(0, 10.12, 177.6, -2.4, 1), 100},
                 {make_path(0, 10, -178, 0, 1), 100},
                 {make_path(0, 10.13, 180, 0, 1), 0},
                 {make_path(0, 10, 180, 2.6, 1), 0},
                 {make_path(1, 10, 180, 0, 1), 0}};
    for (size_t i = 0; i < BP_COUNT(cases); i++)
        assert_near(compute_score("", &truth, 1, &cases[i].estimate, 1).hit_percent, cases[i].percent, 0);
}

static void test_matching_is_one_to_one_and_maximum(UNUSED void **state) {
    /* The first true path is nearest to the only estimate that hits the second. */
    bp_path truth[] = {make_path(0, 10, 0, 0, 1), make_path(0, 10, 3, 0, 1)};
    bp_path estimates[] = {make_path(0, 10, 1, 0, 1), make_path(0, 10, -2, 0, 1)};
    truth[1].path = 1;
    assert_near(compute_score("", truth, 2, estimates, 2).hit_percent, 100, 0);
    assert_near(compute_score("", truth, 2, estimates, 1).hit_percent, 50, 0);
    assert_near(compute_score("", truth, 2, nullptr, 0).hit_percent, 0, 0);
}

static size_t count_max_matching(const bp_path *truth, size_t count, const bp_path *estimates,
                                 size_t estimate_count, unsigned matched_mask) {
    size_t max_count =
        count ? count_max_matching(truth + 1, count - 1, estimates, estimate_count, matched_mask) : 0;
    for (size_t i = 0; count && i < estimate_count; i++)
        if (!(matched_mask >> i & 1) && fabs(truth->aod_deg - estimates[i].aod_deg) <= 2 &&
            fabs(truth->aoa_deg - estimates[i].aoa_deg) <= 2)
            max_count =
                bp_max_size(max_count, 1 + count_max_matching(truth + 1, count - 1, estimates, estimate_count,
                                                              matched_mask | 1U << i));
    return max_count;
}

static void test_matching_equals_exhaustive_search(UNUSED void **state) {
    constexpr size_t path_count = 6;
    bp_random random = bp_random_seed(2, 0);
    for (int trial = 0; trial < 200; trial++) {
        bp_path paths[2 * path_count];
        for (size_t i = 0; i < BP_COUNT(paths); i++) {
            double aod_deg = (double)bp_random_index(&random, 9);
            paths[i] = make_path(0, 10, aod_deg, (double)bp_random_index(&random, 5), 1);
        }
        double max_count = (double)count_max_matching(paths, path_count, paths + path_count, path_count, 0);
        assert_near(compute_score("", paths, path_count, paths + path_count, path_count).hit_percent,
                    100 * max_count / path_count, 1e-9);
    }
}

/* Each frame's four paths are all hit or all missed, so an interval that assumed independent paths would have
 * half the required width. */
static void test_interval_coverage_with_correlated_misses(UNUSED void **state) {
    constexpr int run_count = 200;
    constexpr int frame_count = 100;
    constexpr int path_count = 4 * frame_count;
    static bp_path truth[path_count], estimates[path_count];
    bp_random random = bp_random_seed(1, 0);
    int covered_count = 0;
    for (int run = 0; run < run_count; run++) {
        double offset = 0;
        for (int i = 0; i < path_count; i++) {
            offset = i % 4 ? offset : 5 * (bp_random_uniform(&random, 0, 1) > 0.8);
            truth[i] = make_path(i / 4, 5 + i % 4, 0, 0, 1);
            estimates[i] = make_path(i / 4, 5 + i % 4, offset, 0, 1);
        }
        bp_path_score score = compute_score("", truth, path_count, estimates, path_count);
        covered_count += score.hit_low < 80 && score.hit_high > 80;
    }
    assert_between(covered_count, 0.9 * run_count, 0.99 * run_count);
}

static void compute_bounds(bp_path *paths, size_t count, double noise_power) {
    bp_settings *settings =
        create_test_settings(bp_channel_schema(), "freq=9.9e9:10.1e9:64 tx=ula:2 rx=ula:8");
    bp_channel *channel = nullptr;
    assert_ok(bp_channel_create(settings, &(bp_shape){4, {1}}, &channel, &test_error));
    assert_ok(bp_channel_bound(channel, paths, count, noise_power, &test_error));
    bp_channel_destroy(channel);
    bp_settings_destroy(settings);
}

/* The Cramer-Rao bound of a phase slope is 1 / (2 SNR variance), for the sampling coordinate's variance. */
static void test_single_path_bound_matches_closed_form(UNUSED void **state) {
    bp_path path = make_path(0, 12, -40, 25, 3);
    compute_bounds(&path, 1, 0.5);
    double root = sqrt(2 * 9 * 2 * 8 * 64 / 0.5), spread_hz = 0.2e9 / 63 * sqrt((64 * 64 - 1) / 12.0);
    assert_near(path.distance_std_m * root * 2 * M_PI * spread_hz / BP_SPEED_OF_LIGHT, 1, 2e-3);
    assert_near(bp_radians(path.aod_std_deg) * root * M_PI * cos(bp_radians(40)) * sqrt(3 / 12.0), 1, 2e-3);
    assert_near(bp_radians(path.aoa_std_deg) * root * M_PI * cos(bp_radians(25)) * sqrt(63 / 12.0), 1, 2e-3);
    assert_near(path.eoa_std_deg, 0, 0);
}

static void test_only_close_paths_increase_bound(UNUSED void **state) {
    bp_path isolated = make_path(0, 12, 0, 0, 1), far[] = {isolated, make_path(0, 40, 50, -40, 1)};
    bp_path near[] = {isolated, make_path(0, 12.2, 3, 2, 1)};
    compute_bounds(&isolated, 1, 1);
    compute_bounds(far, 2, 1);
    compute_bounds(near, 2, 1);
    assert_between(far[0].aoa_std_deg / isolated.aoa_std_deg, 1, 1.001);
    assert_between(near[0].aoa_std_deg / isolated.aoa_std_deg, 2, 1e3);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_metrics_match_closed_forms),
        cmocka_unit_test(test_hit_tolerance_is_two_steps_after_rounding),
        cmocka_unit_test(test_matching_is_one_to_one_and_maximum),
        cmocka_unit_test(test_matching_equals_exhaustive_search),
        cmocka_unit_test(test_interval_coverage_with_correlated_misses),
        cmocka_unit_test(test_single_path_bound_matches_closed_form),
        cmocka_unit_test(test_only_close_paths_increase_bound),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

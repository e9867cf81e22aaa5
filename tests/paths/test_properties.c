/* Seeded property tests of the paths job on random configurations, through the public API. */
#include "check.h"

#include "core/random.h"
#include <beampath/path_scenes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PICK(random, list) (list)[bp_random_index(random, BP_COUNT(list))]

typedef struct fixture {
    char link[256];
    bp_path_scenes *scenes;
    bp_plan *plan;
    size_t size;
    bp_complex *frame, *residual;
    bp_path truth[4], estimates[100];
    bp_paths_summary summary;
} fixture;

static bp_settings *create_link_settings(const bp_schema *schema, const fixture *test,
                                         const char *extra_options) {
    char pairs[512];
    snprintf(pairs, sizeof pairs, "%s %s", test->link, extra_options);
    return create_test_settings(schema, pairs);
}

static void set_up_fixture(fixture *test, bp_random *random, const char *scene, const char *job) {
    static const char *const arrays[] = {"ula:1",   "ula:2",     "ula:5",         "ula:3:1.5",
                                         "ura:2x3", "uca:6:0.5", "line:3,3.4,4.5"};
    static const int tones[] = {1, 2, 7, 30, 64, 100}, times[] = {1, 1, 1, 3};
    int count = PICK(random, tones);
    snprintf(test->link, sizeof test->link, "tx=%s rx=%s freq=3e9:%s:%d interval=1e-3 %s",
             PICK(random, arrays), PICK(random, arrays), count > 1 ? "3.5e9" : "3e9", count,
             count >= 64 && bp_random_index(random, 2) ? "distance=2:6" : "");
    char extra_options[64];
    snprintf(extra_options, sizeof extra_options, "%s times=%d seed=%zu", scene, PICK(random, times),
             bp_random_index(random, 1000));
    bp_settings *scene_settings = create_link_settings(bp_path_scenes_schema(), test, extra_options),
                *job_settings = create_link_settings(bp_paths_schema(), test, job);
    assert_ok(bp_path_scenes_create(scene_settings, &test->scenes, &test_error));
    bp_shape shape = bp_path_scenes_shape(test->scenes);
    assert_ok(bp_plan_create(job_settings, &shape, &test->plan, &test_error));
    bp_settings_destroy(scene_settings);
    bp_settings_destroy(job_settings);
    test->size = bp_plan_describe(test->plan)->frame_size;
    test->frame = calloc(2 * test->size, sizeof *test->frame);
    test->residual = test->frame + test->size;
    bp_path_scenes_draw(test->scenes, 0, test->truth);
    bp_path_scenes_render(test->scenes, 0, test->truth, bp_path_scenes_count(test->scenes), test->frame);
}

static void tear_down_fixture(fixture *test) {
    free(test->frame);
    bp_plan_destroy(test->plan);
    bp_path_scenes_destroy(test->scenes);
}

/* Extracts the frame's paths, and returns the residual's fraction of the frame energy. */
static double extract_paths(fixture *test) {
    bp_batch batch = {test->frame, 1, .rows = test->estimates, .summaries = &test->summary};
    assert_ok(bp_plan_run(test->plan, &batch, &test_error));
    bp_channel_residual(bp_path_scenes_channel(test->scenes), test->frame, test->estimates, batch.row_count,
                        test->residual);
    double frame_energy = 0, residual_energy = 0;
    for (size_t i = 0; i < test->size; i++) {
        frame_energy += isnan(crealf(test->frame[i])) ? 0 : bp_power(test->frame[i]);
        residual_energy += isnan(crealf(test->frame[i])) ? 0 : bp_power(test->residual[i]);
    }
    return residual_energy / frame_energy;
}

static void test_noiseless_path_has_zero_residual(UNUSED void **state) {
    for (uint64_t seed = 0; seed < 300; seed++) {
        bp_random random = bp_random_seed(seed, 1);
        fixture test;
        set_up_fixture(&test, &random, "paths=1", "paths=1 threads=1");
        if (test.size >= 30 && seed % 3 == 0)
            test.frame[bp_random_index(&random, test.size)] = NAN;
        double residual_fraction = extract_paths(&test);
        if (!(residual_fraction < 1e-6))
            fail_msg("seed %d, %s: residual fraction %g, expected below 1e-6", (int)seed, test.link,
                     residual_fraction);
        tear_down_fixture(&test);
    }
}

static void test_noisy_paths_are_finite_sorted_and_match_summary(UNUSED void **state) {
    for (uint64_t seed = 0; seed < 300; seed++) {
        bp_random random = bp_random_seed(seed, 2);
        fixture test;
        set_up_fixture(&test, &random, "paths=4 snr=-10:50", "threads=1");
        double residual_fraction = extract_paths(&test);
        if (!bp_outcome_is_usable(test.summary.report.outcome) ||
            !(residual_fraction <= 1 && fabs(1 - residual_fraction - test.summary.explained) < 0.05) ||
            test.summary.report.row_count > 6)
            fail_msg("seed %d, %s: %d paths, residual fraction %g, explained %g", (int)seed, test.link,
                     (int)test.summary.report.row_count, residual_fraction, test.summary.explained);
        for (int64_t i = 0; i < test.summary.report.row_count; i++) {
            const bp_path *path = &test.estimates[i];
            assert_true(isfinite(path->distance_std_m + path->aod_std_deg + path->eoa_std_deg +
                                 path->phase_std_deg + path->snr_db));
            assert_true(i == 0 || path->power_db <= path[-1].power_db);
        }
        tear_down_fixture(&test);
    }
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_noiseless_path_has_zero_residual),
        cmocka_unit_test(test_noisy_paths_are_finite_sorted_and_match_summary)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

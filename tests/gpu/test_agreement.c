/* Compares the CUDA module's source, run on the emulated device, with the CPU back end. */
#include "gpu/frames.h"

#include <stdlib.h>

static bool is_hit(const bp_path *actual, const bp_path *truth) {
    return fabs(actual->distance_m - truth->distance_m) < 0.15 &&
           fabs(actual->aod_deg - truth->aod_deg) < 5 && fabs(actual->aoa_deg - truth->aoa_deg) < 5 &&
           fabs(actual->eoa_deg - truth->eoa_deg) < 5;
}

static size_t count_hits(const scene *input, const result *actual) {
    size_t hits = 0;
    for (const bp_path *row = actual->rows; row < actual->rows + actual->row_count; row++) {
        bool hit = false;
        for (size_t i = 0; i < input->path_count; i++)
            hit |= is_hit(row, &input->truth[row->frame][i]);
        hits += hit;
    }
    return hits;
}

/* Both fits stop slightly short of the same optimum, and the CPU's omits distant taps. */
static bool are_paths_equivalent(const bp_path *a, const bp_path *b) {
    return a->frame == b->frame && fabs(a->distance_m - b->distance_m) <= a->distance_std_m + 1e-5 &&
           fabs(a->aod_deg - b->aod_deg) <= a->aod_std_deg + 1e-3 &&
           fabs(a->aoa_deg - b->aoa_deg) <= a->aoa_std_deg + 1e-3 &&
           fabs(a->eoa_deg - b->eoa_deg) <= a->eoa_std_deg + 1e-3 &&
           fabs(a->power_db - b->power_db) <= a->power_std_db + 1e-3 &&
           fabs(a->distance_std_m - b->distance_std_m) <= 0.15 * a->distance_std_m + 1e-5 &&
           fabs(a->phase_std_deg - b->phase_std_deg) <= 0.15 * a->phase_std_deg + 1e-3;
}

static size_t count_unmatched(const result *first, const result *second) {
    size_t count = 0;
    for (size_t i = 0; i < first->row_count; i++) {
        bool is_matched = false;
        for (size_t j = 0; j < second->row_count && !is_matched; j++)
            is_matched = are_paths_equivalent(&first->rows[i], &second->rows[j]);
        count += !is_matched;
    }
    return count;
}

/* Counts the frames whose status or powers differ. For noise-free frames the noise level is rounding error.
 */
static size_t count_different_summaries(const result actual[2], size_t frame_count) {
    size_t count = 0;
    for (size_t i = 0; i < frame_count; i++) {
        const bp_paths_summary *a = &actual[0].summaries[i], *b = &actual[1].summaries[i];
        count += !(a->report.outcome == b->report.outcome && fabs(a->power_db - b->power_db) < 1e-3 &&
                   fabs(a->explained - b->explained) < 2e-3 &&
                   (fabs(a->noise_db - b->noise_db) < 0.1 || a->noise_db < a->power_db - 60));
    }
    return count;
}

typedef struct comparison {
    const char *link, *scene, *job;
    size_t frame_count;
    double max_unmatched, max_cpu_fallback; /* fractions of the rows, and of the frames finished on the CPU */
} comparison;

/* GPU_TEST_SCALE multiplies the frame counts, for a more precise comparison. */
static void compare_devices(const comparison *cases, size_t count) {
    const char *scale = getenv("GPU_TEST_SCALE");
    for (const comparison *test_case = cases; test_case < cases + count; test_case++) {
        scene input = draw_scene(test_case->link, test_case->scene,
                                 test_case->frame_count * (scale ? strtoul(scale, nullptr, 10) : 1));
        result actual[2] = {solve_scene(&input, input.frames, test_case->job, false),
                            solve_scene(&input, input.frames, test_case->job, true)};
        double paths = (double)(input.frame_count * input.path_count), hits[2];
        for (int i = 0; i < 2; i++)
            hits[i] = (double)count_hits(&input, &actual[i]) / paths;
        double unmatched = (double)bp_max_size(count_unmatched(&actual[0], &actual[1]),
                                               count_unmatched(&actual[1], &actual[0])) /
                           paths,
               frames = (double)input.frame_count;
        double resumed = (double)actual[1].status_counts[BP_GPU_RESUME] / frames,
               restarted = (double)actual[1].status_counts[BP_GPU_RESTART] / frames;
        double different = (double)count_different_summaries(actual, input.frame_count) / frames;
        print_message("%s | %s | %s | %.0f frames: hits %.2f%% on the CPU and %.2f%%, unmatched %.2f%%, "
                      "different summaries %.1f%%, resumed %.1f%%, restarted %.1f%%\n",
                      test_case->link, test_case->scene, test_case->job, frames, 100 * hits[0], 100 * hits[1],
                      100 * unmatched, 100 * different, 100 * resumed, 100 * restarted);
        assert_true(hits[0] > 0);
        assert_between(unmatched, 0, test_case->max_unmatched);
        assert_between(different, 0, 2 * test_case->max_unmatched);
        assert_between(resumed + restarted, 0, test_case->max_cpu_fallback);
        assert_near(hits[1], hits[0], 0.002 + 2 / paths);
        release_scene(&input, actual, 2);
    }
}

static void ml_matches_cpu(UNUSED void **state) {
    static const comparison cases[] = {
        {"preset=mimo4x4", "paths=1 snr=5", "paths=1", 60, 0.02, 0.04},
        {"preset=mimo4x4", "paths=2 snr=-10", "", 40, 0.03, 0.15},
        {"preset=mimo4x4", "paths=4 snr=5", "paths=4", 24, 0.03, 0.3},
        {"preset=mimo4x4", "paths=4 snr=5", "", 24, 0.03, 0.3},
        {"preset=mimo4x4", "paths=2", "", 6, 0.1, 0.4},
        {"preset=mimo4x4", "paths=10 snr=20", "", 2, 0.1, 1},
        {"preset=mimo4x4", "paths=2 snr=5", "max-paths=1", 4, 0.01, 1},
        {"freq=5e9:5.5e9:30 tx=ula:2 rx=ura:3x3", "paths=2 snr=20", "", 10, 0.1, 0.4},
        {"freq=5e9:5.5e9:33 rx=uca:6:0.5 eoa=0", "paths=2 snr=20", "", 10, 0.1, 0.4},
        {"freq=2e9:4e9:64 tx=ula:3:1.5 rx=ula:2", "paths=1 snr=20", "", 10, 0.1, 0.4},
        {"freq=5e9:5.5e9:64", "paths=2 snr=30", "", 10, 0.1, 1},
    };
    compare_devices(cases, BP_COUNT(cases));
}

static void grid_matches_cpu(UNUSED void **state) {
    static const comparison cases[] = {
        {"preset=mimo4x4", "paths=2 snr=5", "method=grid paths=2 angle-step=3", 3, 0, 0},
        {"freq=2e9:3e9:32 tx=ula:2 rx=ula:4", "paths=3 snr=10", "method=grid angle-step=5", 8, 0.05, 0.15},
        {"freq=5e9:5.5e9:8 tx=ula:2 rx=ura:2x2", "paths=1 snr=20", "method=grid angle-step=10 refine=true", 4,
         0, 0.5},
    };
    compare_devices(cases, BP_COUNT(cases));
}

static void networks_match_cpu(UNUSED void **state) {
    static const comparison cases[] = {
        {"preset=mimo4x4", "paths=2 snr=-5", "method=nn paths=2", 50, 0.01, 0},
        {"preset=mimo4x4", "paths=3 snr=5", "method=nn", 24, 0.03, 0.05},
        {"preset=mimo4x4", "paths=3 snr=5", "method=nn max-paths=2", 6, 0.03, 1},
        {"preset=mimo4x4", "paths=10 snr=20", "method=nn paths=10", 2, 0.05, 1},
        {"preset=mimo4x4", "paths=2 snr=5", "method=oneshot", 10, 0.05, 0.25},
        {"preset=mimo4x4", "paths=3 snr=5", "method=nn refine=true", 20, 0.02, 0.2},
        {"preset=mimo4x4", "paths=4 snr=5", "method=oneshot paths=4", 10, 0.03, 0.1},
    };
    compare_devices(cases, BP_COUNT(cases));
}

int main() {
    setenv("BEAMPATH_CUDA_MODULE", EMULATED_MODULE, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ml_matches_cpu),
        cmocka_unit_test(grid_matches_cpu),
        cmocka_unit_test(networks_match_cpu),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

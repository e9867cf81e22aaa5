/* Helpers for the benchmarks of the C API. Any failure terminates the program. */
#ifndef BP_BENCH_HARNESS_H
#define BP_BENCH_HARNESS_H

#include "stopwatch.h"

#include <beampath/path_scenes.h>
#include <beampath/plan.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bp_error error;

static inline void require_ok(bp_status status) {
    if (status != BP_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static inline void *allocate_zeroed(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    require_ok(memory ? BP_OK : bp_fail(&error, BP_ERROR_MEMORY, "out of memory"));
    return memory;
}

static inline bp_settings *parse_settings(const bp_schema *schema, const char *pairs) {
    bp_settings *settings = nullptr;
    require_ok(bp_settings_create(schema, &settings, &error));
    char name[32], value[64];
    for (int consumed = 0; sscanf(pairs, " %31[^=]=%63s%n", name, value, &consumed) == 2; pairs += consumed)
        require_ok(bp_settings_set(settings, name, value, &error));
    return settings;
}

constexpr int paper_frame_size = 4 * 4 * 512;

/* One path at 5 dB, on the link of the NN-CLEAN paper. */
static inline void draw_paper_frames(bp_complex *frames, size_t count) {
    bp_settings *settings = parse_settings(bp_path_scenes_schema(), "preset=mimo4x4 paths=1 snr=5");
    bp_path_scenes *scenes = nullptr;
    require_ok(bp_path_scenes_create(settings, &scenes, &error));
    for (size_t i = 0; i < count; i++) {
        bp_path path;
        bp_path_scenes_draw(scenes, i, &path);
        bp_path_scenes_render(scenes, i, &path, 1, frames + i * paper_frame_size);
    }
    bp_path_scenes_destroy(scenes);
    bp_settings_destroy(settings);
}

static inline double time_per_frame(bp_plan *plan, bp_batch *batch) {
    constexpr double budget_s = 0.5;
    double min_seconds = INFINITY;
    for (double start = get_thread_seconds(), now = start; now - start < budget_s;) {
        double before = now;
        require_ok(bp_plan_run_worker(plan, 0, batch, &error));
        now = get_thread_seconds();
        min_seconds = fmin(min_seconds, now - before);
    }
    return min_seconds / (double)batch->frame_count;
}

#endif

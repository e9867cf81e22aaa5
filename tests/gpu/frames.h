/* Test helpers: simulate frames, and estimate their paths on the CPU or the emulated device. */
#ifndef BP_TESTS_GPU_FRAMES_H
#define BP_TESTS_GPU_FRAMES_H

#include "check.h"

#include "paths/gpu/worker.h"

enum { MAX_SCENE_PATHS = 12 };

typedef struct scene {
    const char *link;
    bp_shape shape;
    size_t frame_count, frame_size, path_count;
    bp_complex *frames;
    bp_path (*truth)[MAX_SCENE_PATHS];
} scene;

typedef struct result {
    bp_path *rows;
    bp_paths_summary *summaries;
    size_t row_count, block_frames, status_counts[BP_GPU_STATUS_COUNT];
} result;

scene draw_scene(const char *link, const char *options, size_t frame_count);
bp_status create_scene_plan(const scene *input, const char *job, const char *device, bp_plan **plan);

/* `frames` is the scene's frames or a copy of them. */
result run_on_scene(bp_plan *plan, const scene *input, const bp_complex *frames);
result solve_scene(const scene *input, const bp_complex *frames, const char *job, bool on_gpu);

void release_scene(scene *input, result *results, size_t count);

#endif

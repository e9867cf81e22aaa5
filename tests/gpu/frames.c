#include "gpu/frames.h"

#include "core/option.h"
#include <beampath/path_scenes.h>
#include <stdio.h>
#include <stdlib.h>

static bp_settings *create_settings(const bp_schema *schema, const char *first, const char *second,
                                    const char *third) {
    char pairs[512];
    snprintf(pairs, sizeof pairs, "%s %s %s", first, second, third);
    return create_test_settings(schema, pairs);
}

scene draw_scene(const char *link, const char *options, size_t frame_count) {
    bp_settings *settings = create_settings(bp_path_scenes_schema(), link, options, "");
    bp_path_scenes *scenes = nullptr;
    assert_ok(bp_path_scenes_create(settings, &scenes, &test_error));
    scene input = {link, bp_path_scenes_shape(scenes), frame_count,
                   .path_count = bp_path_scenes_count(scenes)};
    input.frame_size = bp_count_shape_elements(&input.shape);
    input.frames = malloc(frame_count * input.frame_size * sizeof *input.frames);
    input.truth = malloc(frame_count * sizeof *input.truth);
    for (size_t i = 0; i < frame_count; i++) {
        bp_path_scenes_draw(scenes, i, input.truth[i]);
        bp_path_scenes_render(scenes, i, input.truth[i], input.path_count,
                              input.frames + i * input.frame_size);
    }
    bp_path_scenes_destroy(scenes);
    bp_settings_destroy(settings);
    return input;
}

bp_status create_scene_plan(const scene *input, const char *job, const char *device, bp_plan **plan) {
    bp_settings *settings = create_settings(bp_paths_schema(), input->link, device, job);
    bp_status status = bp_plan_create(settings, &input->shape, plan, &test_error);
    bp_settings_destroy(settings);
    return status;
}

result run_on_scene(bp_plan *plan, const scene *input, const bp_complex *frames) {
    result actual = {calloc(input->frame_count * plan->info.rows_per_frame, sizeof *actual.rows),
                     calloc(input->frame_count, sizeof *actual.summaries),
                     .block_frames = plan->info.block_frames};
    bp_batch batch = {frames, input->frame_count, .rows = actual.rows, .summaries = actual.summaries};
    assert_ok(bp_plan_run(plan, &batch, &test_error));
    actual.row_count = batch.row_count;
    for (size_t i = 0; ((const bp_estimator *)plan->model)->gpu && i < plan->info.worker_count; i++)
        for (size_t status = 0; status < BP_GPU_STATUS_COUNT; status++)
            actual.status_counts[status] += ((const bp_gpu_worker *)plan->workers[i])->status_counts[status];
    return actual;
}

result solve_scene(const scene *input, const bp_complex *frames, const char *job, bool on_gpu) {
    bp_plan *plan = nullptr;
    assert_ok(create_scene_plan(input, job, on_gpu ? "device=cuda threads=1" : "threads=1", &plan));
    result actual = run_on_scene(plan, input, frames);
    bp_plan_destroy(plan);
    return actual;
}

void release_scene(scene *input, result *results, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(results[i].rows);
        free(results[i].summaries);
    }
    free(input->frames);
    free(input->truth);
}

#include "command.h"

#include <beampath/beam_scenes.h>
#include <stdlib.h>

static const bp_option file_options[] = {
    {"frames", BP_OPTION_INTEGER, "N", .fallback = "1", .help = "the number of scenes", .low = 1,
     .high = 1e9},
    {"output", BP_OPTION_TEXT, "OUT.npy",
     .help = "snapshots as frame,element,sample; default is standard output"},
    {"looks", BP_OPTION_TEXT, "OUT.csv", .help = "each frame's look direction, for `beam --look`"},
    {"truth", BP_OPTION_TEXT, "OUT.csv", .help = "each frame's sources, the desired one first"},
    {"true-covariance", BP_OPTION_TEXT, "OUT.npy",
     .help = "each frame's covariance of interference and noise"},
    {"true-response", BP_OPTION_TEXT, "OUT.npy", .help = "each element's response to the desired source"},
    {},
};

static const bp_column look_columns[] = {
    {"az", BP_COLUMN_REAL, offsetof(bp_beam_scene, look_az_deg), 10, "azimuth, degrees"},
    {"el", BP_COLUMN_REAL, offsetof(bp_beam_scene, look_el_deg), 10, "elevation, degrees"},
};

/* Outputs that were not requested are nullptr. */
typedef struct scene_files {
    bp_npy *snapshots, *covariances, *responses;
    bp_table *looks, *sources;
} scene_files;

static bp_status open_files(const invocation *call, size_t frame_count, bp_shape frame_shape,
                            scene_files *files, bp_error *error) {
    size_t element_count = frame_shape.size[0];
    const char *path = bp_settings_text(call->options, "output");
    BP_TRY(bp_npy_open(call->outputs, path, BP_COMPLEX_FLOAT,
                       &(bp_shape){3, {frame_count, element_count, frame_shape.size[1]}}, &files->snapshots,
                       error));
    if ((path = bp_settings_text(call->options, "true-covariance")))
        BP_TRY(bp_npy_open(call->outputs, path, BP_COMPLEX_FLOAT,
                           &(bp_shape){3, {frame_count, element_count, element_count}}, &files->covariances,
                           error));
    if ((path = bp_settings_text(call->options, "true-response")))
        BP_TRY(bp_npy_open(call->outputs, path, BP_COMPLEX_FLOAT,
                           &(bp_shape){2, {frame_count, element_count}}, &files->responses, error));
    if ((path = bp_settings_text(call->options, "looks")))
        BP_TRY(bp_table_open(call->outputs, path, nullptr,
                             &(bp_columns){sizeof(bp_beam_scene), 2, look_columns}, &files->looks, error));
    if ((path = bp_settings_text(call->options, "truth")))
        BP_TRY(bp_table_open(call->outputs, path, nullptr, bp_beam_source_columns(), &files->sources, error));
    return BP_OK;
}

static bp_status write_scene(const scene_files *files, const bp_beam_scene *scene, size_t element_count,
                             size_t frame, bp_error *error) {
    BP_TRY(bp_npy_write(files->snapshots, scene->snapshots, element_count * scene->snapshot_count, error));
    if (files->covariances)
        BP_TRY(bp_npy_write(files->covariances, scene->interference, element_count * element_count, error));
    if (files->responses)
        BP_TRY(bp_npy_write(files->responses, scene->wanted, element_count, error));
    if (files->looks)
        BP_TRY(bp_table_write(files->looks, scene, 1, error));
    for (size_t k = 0; files->sources && k < scene->source_count; k++)
        BP_TRY(bp_table_write(
            files->sources, &(bp_beam_source_row){(int64_t)frame, (int64_t)k, scene->sources[k]}, 1, error));
    return BP_OK;
}

static bp_status write_scenes(const invocation *call, const bp_beam_scenes *scenes, bp_complex *storage,
                              bp_error *error) {
    bp_shape shape = bp_beam_scenes_shape(scenes);
    size_t frame_count = (size_t)bp_settings_number(call->options, "frames"), element_count = shape.size[0];
    scene_files files = {};
    BP_TRY(open_files(call, frame_count, shape, &files, error));
    bp_beam_scene scene = {.wanted = storage,
                           .interference = files.covariances ? storage + element_count : nullptr,
                           .snapshots = storage + element_count * (element_count + 1)};
    for (size_t frame = 0; frame < frame_count; frame++) {
        bp_beam_scenes_draw(scenes, frame, &scene);
        BP_TRY(write_scene(&files, &scene, element_count, frame, error));
        if (call->progress.report)
            call->progress.report(call->progress.context, (double)(frame + 1) / (double)frame_count, "");
    }
    return BP_OK;
}

static bp_status run_simulate_beam(const invocation *call, bp_error *error) {
    double snapshots[2];
    bp_settings_range(call->settings[0], "snapshots", snapshots);
    if (snapshots[0] != snapshots[1])
        return bp_fail(
            error, BP_ERROR_USAGE,
            "--snapshots is the range %g:%g, but all frames of a file have the same length; give one number",
            snapshots[0], snapshots[1]);
    bp_beam_scenes *scenes = nullptr;
    BP_TRY(bp_beam_scenes_create(call->settings[0], &scenes, error));
    bp_shape shape = bp_beam_scenes_shape(scenes);
    bp_complex *storage = calloc(shape.size[0] * (1 + shape.size[0] + shape.size[1]), sizeof *storage);
    bp_status status = storage ? write_scenes(call, scenes, storage, error)
                               : bp_fail(error, BP_ERROR_MEMORY, "out of memory");
    free(storage);
    bp_beam_scenes_destroy(scenes);
    return status;
}

const command simulate_beam_command = {
    .name = "simulate beam",
    .summary = "write snapshots of a desired source among interferers, with ground truth",
    .details = "Sources are Gaussian, and the noise has a power of 1 at each element. A value given as "
               "MIN:MAX is drawn uniformly for each frame, and so are the array's errors.",
    .examples = "beampath simulate beam --preset ula10-test --snr 20 --frames 100 -o scene.npy\n"
                "beampath simulate beam --preset ula10 --phase-error 5 --looks look.csv --truth truth.csv -o "
                "scene.npy",
    .schemas = {bp_beam_scenes_schema},
    .groups = {file_options},
    .run = run_simulate_beam,
};

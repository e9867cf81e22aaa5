/* `simulate paths` and `rebuild`: synthesise channels from random or listed paths. */
#include "channel_files.h"

#include <beampath/path_scenes.h>
#include <stdlib.h>
#include <string.h>

constexpr int max_frames = 1'000'000'000;

/* A batch has target_batch_bytes of frames, plus up to min_parallel_frames more within max_batch_bytes, so
 * that large frames also occupy all threads. */
constexpr size_t target_batch_bytes = 2 << 20;
constexpr size_t max_batch_bytes = 256 << 20;
constexpr size_t min_parallel_frames = 16;

static const bp_option file_options[] = {
    {"frames", BP_OPTION_INTEGER, "N",
     .help = "the number of frames; default is 1, or as many as the list covers", .low = 1,
     .high = max_frames},
    {"output", BP_OPTION_TEXT, "OUT.npy",
     .help = "channels as frame[,time],tx,rx,freq; default is standard output"},
    {"truth", BP_OPTION_TEXT, "OUT.csv", .help = "each frame's paths"},
    {},
};

typedef struct channel_simulation {
    bp_path_scenes *scenes;
    bp_rows_file list; /* empty for random paths */
    bool repeats_list; /* the list has no frame column, and applies to every frame */
    size_t frame_count, frame_size;

    size_t batch_capacity; /* in frames */
    bp_complex *frames;
    bp_path *path_buffer; /* for random or repeated paths */
    size_t *ends;
} channel_simulation;

static bp_status read_path_list(const invocation *call, channel_simulation *simulation, bp_error *error) {
    bp_outputs_protect(call->outputs, call->inputs[0]);
    BP_TRY(bp_paths_read(call->inputs[0], &simulation->list, error));
    simulation->repeats_list = !bp_rows_have(&simulation->list, bp_path_columns(), "frame");
    if (simulation->list.count == 0)
        return bp_fail(error, BP_ERROR_DATA, "%s: the list contains no paths", call->inputs[0]);
    simulation->frame_count =
        (size_t)((const bp_path *)simulation->list.rows)[simulation->list.count - 1].frame + 1;
    if (simulation->frame_count > max_frames)
        return bp_fail(error, BP_ERROR_DATA, "%s: frame %zu exceeds the limit of %d", call->inputs[0],
                       simulation->frame_count - 1, max_frames);
    return BP_OK;
}

static bp_status prepare_simulation(const invocation *call, channel_simulation *simulation, bp_error *error) {
    BP_TRY(bp_path_scenes_create(call->settings[0], &simulation->scenes, error));
    if (call->input_count)
        BP_TRY(read_path_list(call, simulation, error));
    if (bp_settings_has(call->options, "frames"))
        simulation->frame_count = (size_t)bp_settings_number(call->options, "frames");
    bp_shape shape = bp_path_scenes_shape(simulation->scenes);
    simulation->frame_size = shape.size[0] * shape.size[1] * shape.size[2] * shape.size[3];
    size_t paths_per_frame = !simulation->list.count    ? bp_path_scenes_count(simulation->scenes)
                             : simulation->repeats_list ? simulation->list.count
                                                        : 0;
    size_t frame_bytes = simulation->frame_size * sizeof(bp_complex) + paths_per_frame * sizeof(bp_path);
    simulation->batch_capacity = min_size(
        target_batch_bytes / frame_bytes + min_size(max_batch_bytes / frame_bytes + 1, min_parallel_frames),
        simulation->frame_count);
    simulation->frames =
        calloc(simulation->batch_capacity * simulation->frame_size, sizeof *simulation->frames);
    simulation->path_buffer =
        calloc(simulation->batch_capacity * paths_per_frame + 1, sizeof *simulation->path_buffer);
    simulation->ends = calloc(simulation->batch_capacity, sizeof *simulation->ends);
    return simulation->frames && simulation->path_buffer && simulation->ends
               ? BP_OK
               : bp_fail(error, BP_ERROR_MEMORY, "out of memory");
}

/* Assigns the listed paths to `batch`, from list index `first_path`. Returns the batch's path count. */
static size_t assign_paths(const channel_simulation *simulation, size_t first_path, bp_scene_batch *batch) {
    const bp_rows_file *list = &simulation->list;
    if (list->count == 0)
        return batch->frame_count * bp_path_scenes_count(simulation->scenes);
    batch->ends = simulation->ends;
    batch->paths = simulation->repeats_list ? simulation->path_buffer : (bp_path *)list->rows + first_path;
    size_t end = 0;
    for (size_t i = 0; i < batch->frame_count; simulation->ends[i++] = end) {
        if (simulation->repeats_list) {
            memcpy(simulation->path_buffer + end, list->rows, list->count * sizeof(bp_path));
            end += list->count;
        }
        while (!simulation->repeats_list && first_path + end < list->count &&
               batch->paths[end].frame == (int64_t)(batch->first_frame + i))
            end++;
    }
    return end;
}

static bp_status write_frames(const invocation *call, const channel_simulation *simulation, bp_error *error) {
    bp_shape shape = bp_path_scenes_shape(simulation->scenes);
    bp_npy *channels = nullptr;
    bp_table *truth = nullptr;
    BP_TRY(open_channel_file(call, "output", simulation->frame_count, &shape, &channels, error));
    if (bp_settings_has(call->options, "truth"))
        BP_TRY(bp_table_open(call->outputs, bp_settings_text(call->options, "truth"), nullptr,
                             bp_path_list_columns(), &truth, error));
    for (size_t first_frame = 0, first_path = 0; first_frame < simulation->frame_count;) {
        bp_scene_batch batch = {first_frame,
                                min_size(simulation->batch_capacity, simulation->frame_count - first_frame),
                                simulation->path_buffer, .frames = simulation->frames};
        size_t path_count = assign_paths(simulation, first_path, &batch);
        BP_TRY(bp_path_scenes_make(simulation->scenes, &batch, error));
        BP_TRY(bp_npy_write(channels, simulation->frames, batch.frame_count * simulation->frame_size, error));
        if (truth)
            BP_TRY(bp_table_write(truth, batch.paths, path_count, error));
        first_frame += batch.frame_count;
        first_path += path_count;
        if (call->progress.report)
            call->progress.report(call->progress.context,
                                  (double)first_frame / (double)simulation->frame_count, "");
    }
    return BP_OK;
}

static bp_status run_simulation(const invocation *call, bp_error *error) {
    channel_simulation simulation = {.frame_count = 1};
    bp_status status = prepare_simulation(call, &simulation, error);
    if (status == BP_OK)
        status = write_frames(call, &simulation, error);
    bp_path_scenes_destroy(simulation.scenes);
    free(simulation.list.rows);
    free(simulation.frames);
    free(simulation.path_buffer);
    free(simulation.ends);
    return status;
}

#define LIST_HELP                                                                                            \
    "A list is a CSV file with the columns that `paths` writes. A missing angle or Doppler shift takes the " \
    "value that its option fixes, or 0. "                                                                    \
    "delay_ns may replace distance_m, and power_db with phase_deg may replace gain_re and gain_im."

const command simulate_paths_command = {
    .name = "simulate paths",
    .arguments = "[LIST.csv]",
    .summary = "write channels of random or listed paths, with ground truth",
    .details =
        "Random paths have Rayleigh gains, and are distributed uniformly over the ranges that `paths` would "
        "search.\n\n" LIST_HELP,
    .examples = "beampath simulate paths --preset mimo4x4 --paths 4 --snr 5 --frames 100 --truth truth.csv "
                "-o channel.npy\n"
                "beampath simulate paths room.csv --freq 59e9:61e9:256 --tx ura:8x8 --rx ura:8x8 --snr 30 -o "
                "room.npy",
    .max_inputs = 1,
    .schemas = {bp_path_scenes_schema},
    .groups = {file_options},
    .run = run_simulation,
};

const command rebuild_command = {
    .name = "rebuild",
    .arguments = "LIST.csv",
    .summary = "rebuild channels from extracted paths, without noise or for another array",
    .details = LIST_HELP,
    .examples = "beampath rebuild paths.csv --preset mimo4x4 -o denoised.npy\n"
                "beampath rebuild paths.csv --preset mimo4x4 --rx ula:16 -o larger.npy",
    .min_inputs = 1,
    .max_inputs = 1,
    .schemas = {bp_path_scenes_schema},
    .groups = {file_options},
    .run = run_simulation,
};

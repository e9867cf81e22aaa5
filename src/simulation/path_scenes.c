#include "channel/channel.h"
#include "core/option.h"
#include "core/parallel.h"
#include "paths/search/parameter_grid.h"
#include "simd/vector_ops.h"
#include <beampath/path_scenes.h>
#include <stdlib.h>

struct bp_path_scenes {
    bp_channel *channel;
    bp_shape shape;
    size_t path_count;
    uint64_t seed;
    bool is_noisy, is_on_grid;
    double snr_db[2];
    bp_parameter_grid grid;
    const bp_vector_kernels *kernels;
    size_t worker_count;
    bp_channel *worker_channels[BP_MAX_THREADS]; /* created on first use */
};

static const bp_option options[] = {
    {"paths", BP_OPTION_INTEGER, "N", .fallback = "4", .help = "random paths per frame", .low = 1,
     .high = 100000},
    {"snr", BP_OPTION_RANGE, "DB|MIN:MAX", "dB", .help = "mean per-sample SNR; default is no noise",
     .low = -200, .high = 200},
    {"times", BP_OPTION_INTEGER, "N", .fallback = "1", .help = "samples along the time axis", .low = 1,
     .high = 1 << 20},
    {"on-grid", BP_OPTION_FLAG, .fallback = "false", .help = "draw path parameters from the search grid"},
    {"seed", BP_OPTION_INTEGER, "N", .fallback = "0",
     .help = "random seed; equal seeds give identical frames", .low = 0, .high = 0x1p53},
    BP_THREADS_OPTION,
    {},
};

const bp_schema *bp_path_scenes_schema() {
    static const bp_option *const groups[] = {bp_link_options, options, bp_grid_options, nullptr};
    static const bp_schema schema = {"simulate paths", groups, bp_link_presets, nullptr};
    return &schema;
}

bp_status bp_path_scenes_create(const bp_settings *settings, bp_path_scenes **scenes, bp_error *error) {
    *scenes = nullptr;
    bp_shape shape = {4, {(size_t)bp_settings_number(settings, "times")}};
    if (shape.size[BP_AXIS_TIME] > 1 && !bp_settings_has(settings, "interval"))
        return bp_fail(error, BP_ERROR_USAGE, "--times needs --interval, the time between samples");
    bp_channel *channel = nullptr;
    BP_TRY(bp_channel_create(settings, &shape, &channel, error));
    bp_path_scenes *created = *scenes = malloc(sizeof *created);
    if (!created) {
        bp_channel_destroy(channel);
        return bp_out_of_memory(error);
    }
    *created = (bp_path_scenes){channel,
                                shape,
                                (size_t)bp_settings_number(settings, "paths"),
                                (uint64_t)bp_settings_number(settings, "seed"),
                                .is_on_grid = bp_settings_flag(settings, "on-grid"),
                                .kernels = bp_vector_kernels_for(bp_get_best_isa()),
                                .worker_count = bp_get_thread_count(settings),
                                .worker_channels = {channel}};
    created->is_noisy = bp_settings_range(settings, "snr", created->snr_db);
    bp_parameter_grid_create(&created->grid, &channel->link, settings);
    return BP_OK;
}

void bp_path_scenes_destroy(bp_path_scenes *scenes) {
    if (scenes)
        bp_channel_destroy(scenes->channel);
    free(scenes);
}

bp_shape bp_path_scenes_shape(const bp_path_scenes *scenes) { return scenes->shape; }
bp_channel *bp_path_scenes_channel(const bp_path_scenes *scenes) { return scenes->channel; }
size_t bp_path_scenes_count(const bp_path_scenes *scenes) { return scenes->path_count; }

static bp_path draw_off_grid(const bp_link *link, bp_random *random) {
    bp_path path = {.distance_m = bp_random_in_range(random, link->band.range_m)};
    double *angles[] = {&path.aod_deg, &path.eod_deg, &path.aoa_deg, &path.eoa_deg};
    for (int i = 0; i < 4; i++)
        *angles[i] = bp_degrees(bp_random_in_range(random, link->sides[i / 2].space.range[i % 2]));
    path.doppler_hz = bp_random_in_range(random, link->doppler_hz);
    return path;
}

static bp_path draw_on_grid(const bp_parameter_grid *grid, bp_random *random) {
    bp_grid_index point = {.distance = bp_random_index(random, grid->distance_m.count)};
    for (int side = 0; side < 2; side++)
        point.directions[side] = bp_random_index(random, bp_count_grid_directions(grid, side));
    point.doppler = bp_random_index(random, grid->doppler_hz.count);
    return bp_make_grid_path(grid, &point);
}

static int compare_descending_power(const void *a, const void *b) {
    double left = ((const bp_path *)a)->power_db, right = ((const bp_path *)b)->power_db;
    return (left < right) - (left > right);
}

void bp_path_scenes_draw(const bp_path_scenes *scenes, uint64_t number, bp_path *paths) {
    const bp_link *link = &scenes->channel->link;
    bp_random random = bp_random_seed(scenes->seed, 2 * number);
    for (bp_path *path = paths; path < paths + scenes->path_count; path++) {
        *path = scenes->is_on_grid ? draw_on_grid(&scenes->grid, &random) : draw_off_grid(link, &random);
        double complex gain = bp_random_complex(&random);
        path->gain_re = creal(gain);
        path->gain_im = cimag(gain);
        path->frame = (int64_t)number;
        bp_path_complete(link, path);
    }
    qsort(paths, scenes->path_count, sizeof *paths, compare_descending_power);
    for (size_t i = 0; i < scenes->path_count; i++)
        paths[i].path = (int64_t)i;
}

/* Synthesises `paths` into `frame` and adds complex Gaussian noise. Returns the noise power per sample. */
static double render_frame(const bp_path_scenes *scenes, bp_channel *channel, uint64_t number,
                           const bp_path *paths, size_t path_count, bp_complex *frame) {
    bp_channel_synthesise(channel, paths, path_count, frame);
    if (!scenes->is_noisy)
        return 0;
    size_t sample_count = bp_count_shape_elements(&scenes->shape);
    bp_random random = bp_random_seed(scenes->seed, 2 * number + 1);
    double noise_power =
        bp_channel_compute_power(channel) / bp_from_decibels(bp_random_in_range(&random, scenes->snr_db));
    scenes->kernels->add_noise(&random, (float)sqrt(noise_power), sample_count, frame);
    return noise_power;
}

double bp_path_scenes_render(bp_path_scenes *scenes, uint64_t number, const bp_path *paths, size_t path_count,
                             bp_complex *frame) {
    return render_frame(scenes, scenes->channel, number, paths, path_count, frame);
}

typedef struct batch_context {
    const bp_path_scenes *scenes;
    const bp_scene_batch *batch;
} batch_context;

static void generate_frame(void *context, size_t worker, size_t index) {
    const bp_path_scenes *scenes = ((const batch_context *)context)->scenes;
    const bp_scene_batch *batch = ((const batch_context *)context)->batch;
    uint64_t number = batch->first_frame + index;
    size_t first = !batch->ends ? index * scenes->path_count : index ? batch->ends[index - 1] : 0;
    size_t path_count = batch->ends ? batch->ends[index] - first : scenes->path_count;
    bp_path *paths = batch->paths + first;
    if (!batch->ends)
        bp_path_scenes_draw(scenes, number, paths);
    for (size_t i = 0; batch->ends && i < path_count; i++) {
        bp_channel_complete(scenes->channel, &paths[i]);
        paths[i].frame = (int64_t)number;
        paths[i].path = (int64_t)i;
    }
    render_frame(scenes, scenes->worker_channels[worker], number, paths, path_count,
                 batch->frames + index * bp_count_shape_elements(&scenes->shape));
}

bp_status bp_path_scenes_make(bp_path_scenes *scenes, const bp_scene_batch *batch, bp_error *error) {
    size_t worker_count = bp_min_size(scenes->worker_count, batch->frame_count);
    for (size_t i = 1; i < worker_count; i++)
        if (!scenes->worker_channels[i] && !(scenes->worker_channels[i] = bp_channel_clone(scenes->channel)))
            return bp_out_of_memory(error);
    bp_parallel_for(worker_count, batch->frame_count, generate_frame, &(batch_context){scenes, batch});
    return BP_OK;
}

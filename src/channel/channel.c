#include "channel/channel.h"

#include <stdlib.h>
#include <string.h>

const bp_schema *bp_channel_schema() {
    static const bp_option *const groups[] = {bp_link_options, bp_calibration_options, nullptr};
    static const bp_schema schema = {"channel", groups, bp_link_presets, nullptr};
    return &schema;
}

static void create_scratch(bp_channel *channel, bp_arena *arena) {
    const bp_link *link = &channel->link;
    bp_atoms_create(&channel->atoms, link, BP_ATOM_BATCH_SIZE, arena);
    size_t lane_count = bp_count_lanes(&link->layout);
    float *amplitude = BP_NEW(arena, float, lane_count);
    channel->buffer = (bp_channel_buffer){
        &link->layout, &link->tones, BP_NEW(arena, float, bp_buffer_get_size(&link->layout, &link->tones)),
        .amplitude = amplitude};
    channel->modelled = BP_NEW(arena, bp_complex, link->band.count);
    channel->measured = BP_NEW(arena, bp_complex, link->band.count);
    for (size_t lane = 0; amplitude && lane < lane_count; lane++)
        amplitude[lane] = bp_get_lane_channel(&link->layout, lane) < link->layout.channel_count;
}

static bp_status initialise_channel(bp_channel *channel, const bp_settings *settings, const bp_shape *shape,
                                    bp_error *error) {
    bp_arena *arena = &channel->arena;
    BP_TRY(bp_link_create(&channel->link, settings, shape, arena, error));
    BP_TRY(bp_calibration_create(&channel->calibration, &channel->link, settings, arena, error));
    create_scratch(channel, arena);
    return bp_arena_status(arena, error);
}

bp_status bp_channel_create(const bp_settings *settings, bp_shape *frame_shape, bp_channel **channel,
                            bp_error *error) {
    *channel = nullptr;
    BP_TRY(bp_link_fill_shape(settings, frame_shape, error));
    bp_channel *created = calloc(1, sizeof *created);
    if (!created)
        return bp_out_of_memory(error);
    bp_status status = initialise_channel(created, settings, frame_shape, error);
    if (status == BP_OK)
        *channel = created;
    else
        bp_channel_destroy(created);
    return status;
}

bp_channel *bp_channel_clone(bp_channel *original) {
    bp_channel *copy = bp_arena_copy(&original->arena, original, 1, sizeof *original);
    if (copy)
        create_scratch(copy, &original->arena);
    return original->arena.failed ? nullptr : copy;
}

void bp_channel_destroy(bp_channel *channel) {
    if (channel)
        bp_arena_free(&channel->arena);
    free(channel);
}

void bp_channel_complete(const bp_channel *channel, bp_path *path) { bp_path_complete(&channel->link, path); }

void bp_channel_render(bp_channel *channel, const bp_path *paths, size_t path_count) {
    const bp_link *link = &channel->link;
    memset(channel->buffer.values, 0, bp_buffer_get_size(&link->layout, &link->tones) * sizeof(float));
    bp_path_parameters batch[BP_ATOM_BATCH_SIZE];
    for (size_t i = 0, batch_size = 0; i < path_count; i++) {
        batch[batch_size++] = bp_path_to_parameters(link, &paths[i]);
        if (batch_size == BP_ATOM_BATCH_SIZE || i + 1 == path_count) {
            bp_buffer_add_paths(&channel->buffer, link, &channel->atoms, batch, batch_size, 1);
            batch_size = 0;
        }
    }
}

double bp_channel_compute_power(const bp_channel *channel) {
    const bp_link *link = &channel->link;
    size_t size = bp_buffer_get_size(&link->layout, &link->tones);
    double sums[BP_MAX_LANES] = {}, energy = 0;
    for (size_t offset = 0; offset < size; offset += BP_MAX_LANES)
        for (size_t lane = 0; lane < BP_MAX_LANES; lane++)
            sums[lane] += bp_square(channel->buffer.values[offset + lane]);
    for (size_t lane = 0; lane < BP_MAX_LANES; lane++)
        energy += sums[lane];
    return energy / (double)(link->layout.channel_count * link->band.count);
}

/* Writes channel->modelled to channel `index` of `frame`, with NaN at skipped tones. */
static void write_channel(const bp_channel *channel, size_t index, bp_complex *frame) {
    const bp_band *band = &channel->link.band;
    bp_complex *tones = frame + index * band->input_count;
    for (size_t k = 0; band->count < band->input_count && k < band->input_count; k++)
        tones[k] = bp_make_complex(NAN, NAN);
    for (size_t k = 0; k < band->count; k++)
        tones[band->input_index[k]] = channel->modelled[k];
}

void bp_channel_synthesise(bp_channel *channel, const bp_path *paths, size_t path_count, bp_complex *frame) {
    bp_channel_render(channel, paths, path_count);
    for (size_t index = 0; index < channel->link.layout.channel_count; index++) {
        bp_buffer_read_channel(&channel->buffer, index, channel->modelled);
        write_channel(channel, index, frame);
    }
}

void bp_channel_residual(bp_channel *channel, const bp_complex *measured, const bp_path *paths,
                         size_t path_count, bp_complex *residual) {
    const bp_link *link = &channel->link;
    bp_channel_render(channel, paths, path_count);
    for (size_t index = 0; index < link->layout.channel_count; index++) {
        const bp_complex *samples =
            bp_calibrate_channel(&channel->calibration, link, measured, index, channel->measured);
        bp_buffer_read_channel(&channel->buffer, index, channel->modelled);
        for (size_t k = 0; k < link->band.count; k++)
            channel->modelled[k] = samples[k] == 0 ? 0 : samples[k] - channel->modelled[k];
        write_channel(channel, index, residual);
    }
}

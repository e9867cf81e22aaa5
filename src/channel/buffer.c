#include "channel/buffer.h"

#include "core/numeric.h"

void bp_layout_create(bp_channel_layout *layout, size_t channel_count, size_t min_width, bp_arena *arena) {
    size_t width = min_width;
    while (width < bp_min_size(channel_count, BP_MAX_LANES))
        width *= 2;
    size_t block_count = (channel_count + BP_MAX_LANES - 1) / BP_MAX_LANES;
    *layout = (bp_channel_layout){channel_count, width, BP_MAX_LANES / width, block_count,
                                  .coordinates =
                                      BP_NEW(arena, float, block_count * BP_COORDINATE_COUNT * BP_MAX_LANES)};
}

static void allocate_axis(bp_sample_axis *axis, const bp_channel_layout *layout, size_t count,
                          bp_arena *arena) {
    *axis = (bp_sample_axis){
        .count = count, .vector_row_count = (count + layout->rows_per_vector - 1) / layout->rows_per_vector};
    axis->position = BP_NEW(arena, float, bp_get_plane_size(axis));
    axis->factor = BP_NEW(arena, float, bp_get_plane_size(axis));
}

static bp_split_cycles split_cycles(double cycles) {
    double leading = round(cycles * 2048) / 2048;
    return (bp_split_cycles){(float)leading, (float)(cycles - leading)};
}

/* Marks the vector rows whose phasors follow by recurrence: one complex product in place of a sine and
 * cosine. */
static void mark_recurrent_rows(bp_sample_axis *axis, const bp_channel_layout *layout, const bp_band *band) {
    /* Rounding and stride errors accumulate along the recurrence, so it is restarted periodically. */
    constexpr int restart_interval = 32;
    constexpr double tolerance = 1e-8;
    size_t tone_lag = 2 * layout->rows_per_vector;
    double period = (double)band->period, step = round(period * band->tap_m / band->span_m) / period,
           stride = step * (double)tone_lag;
    axis->stride = split_cycles(stride);
    for (size_t vector_row = 0; vector_row < axis->vector_row_count; vector_row++) {
        size_t first = vector_row * layout->rows_per_vector,
               end = bp_min_size(first + layout->rows_per_vector, band->count);
        bool is_recurrent = vector_row % restart_interval >= 2;
        for (size_t tone = first; tone < end && is_recurrent; tone++)
            is_recurrent = fabs(bp_band_get_cycles(band, tone) - bp_band_get_cycles(band, tone - tone_lag) -
                                stride) < tolerance * step;
        axis->is_recurrent[vector_row] = is_recurrent;
    }
}

void bp_create_tone_axis(bp_sample_axis *axis, const bp_channel_layout *layout, const bp_band *band,
                         bp_arena *arena) {
    allocate_axis(axis, layout, band->count, arena);
    axis->fine = BP_NEW(arena, float, bp_get_plane_size(axis));
    axis->omega = BP_NEW(arena, float, bp_get_plane_size(axis));
    axis->is_recurrent = BP_NEW(arena, bool, axis->vector_row_count);
    if (arena->failed)
        return;
    for (size_t tone = 0; tone < band->count; tone++) {
        double cycles = bp_band_get_cycles(band, tone);
        bp_split_cycles parts = split_cycles(cycles);
        for (size_t i = tone * layout->width; i < (tone + 1) * layout->width; i++) {
            axis->position[i] = parts.leading;
            axis->fine[i] = parts.fine;
            axis->omega[i] = (float)(2 * M_PI * cycles);
            axis->factor[i] = 1;
        }
    }
    if (band->is_periodic)
        mark_recurrent_rows(axis, layout, band);
}

void bp_create_tap_axis(bp_sample_axis *axis, const bp_channel_layout *layout, const bp_band *band,
                        long first_tap, size_t count, bp_arena *arena) {
    bp_complex *rotation = BP_NEW(arena, bp_complex, bp_round_up(count, BP_MAX_LANES));
    allocate_axis(axis, layout, count, arena);
    axis->sine = BP_NEW(arena, float, bp_get_plane_size(axis));
    axis->cosine = BP_NEW(arena, float, bp_get_plane_size(axis));
    if (arena->failed)
        return;
    axis->are_taps = true;
    axis->first_tap = first_tap;
    axis->period = band->period;
    axis->rotation = rotation;
    for (size_t row = 0; row < count; row++) {
        long tap = first_tap + (long)row;
        rotation[row] = bp_cis(2 * M_PI * bp_band_get_cycles(band, 0) * (double)tap);
        double complex phasor = bp_cis(M_PI * (double)tap / (double)band->period);
        for (size_t i = row * layout->width; i < (row + 1) * layout->width; i++) {
            axis->position[i] = (float)tap;
            axis->factor[i] = tap % 2 ? -1 : 1;
            axis->sine[i] = axis->factor[i] * (float)cimag(phasor);
            axis->cosine[i] = axis->factor[i] * (float)creal(phasor);
        }
    }
}

void bp_buffer_write_channel(const bp_channel_buffer *buffer, size_t channel, const bp_complex *samples) {
    float *re = bp_buffer_get_channel(buffer, channel), *im = re + bp_get_plane_size(buffer->axis);
    for (size_t row = 0, width = buffer->layout->width; row < buffer->axis->count; row++) {
        re[row * width] = crealf(samples[row]);
        im[row * width] = cimagf(samples[row]);
    }
}

void bp_buffer_read_channel(const bp_channel_buffer *buffer, size_t channel, bp_complex *samples) {
    const float *re = bp_buffer_get_channel(buffer, channel), *im = re + bp_get_plane_size(buffer->axis);
    for (size_t row = 0, width = buffer->layout->width; row < buffer->axis->count; row++)
        samples[row] = bp_make_complex(re[row * width], im[row * width]);
}

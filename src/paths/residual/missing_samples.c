/* Loads a frame that may have missing samples, dead tones or dead antennas, or an extreme scale. */
#include "paths/residual/residual.h"
#include <string.h>

/* Counts the samples that are neither NaN nor zero, per tone and per channel. Returns the largest real or
 * imaginary magnitude. */
static float count_valid_samples(bp_residual *residual, const bp_complex *frame) {
    const bp_preprocessor *preprocessor = residual->preprocessor;
    const bp_link *link = preprocessor->link;
    float max_magnitude = 0;
    memset(residual->tone_valid_counts, 0, link->band.count * sizeof *residual->tone_valid_counts);
    for (size_t channel = 0; channel < link->layout.channel_count; channel++) {
        const bp_complex *tones =
            bp_calibrate_channel(&preprocessor->calibration, link, frame, channel, residual->samples);
        size_t count = 0;
        max_magnitude = (float)bp_max(
            max_magnitude, preprocessor->kernels->mask_invalid(tones, link->band.count, residual->staging,
                                                               residual->is_valid, &count));
        residual->channel_valid_counts[channel] = (float)count;
        for (size_t k = 0; k < link->band.count; k++)
            residual->tone_valid_counts[k] += residual->is_valid[k];
    }
    return max_magnitude;
}

/* Lists the tones and elements that are entirely zero. All-NaN ones were excluded on purpose. */
static void report_dead_samples(const bp_residual *residual, const bp_complex *frame,
                                bp_paths_summary *summary) {
    const bp_link *link = residual->preprocessor->link;
    const bp_band *band = &link->band;
    size_t active_channel = 0;
    while (residual->channel_valid_counts[active_channel] == 0)
        active_channel++;
    for (size_t k = 0; k < band->count; k++)
        if (residual->tone_valid_counts[k] == 0 &&
            frame[active_channel * band->input_count + band->input_index[k]] == 0)
            bp_list_append(&summary->dead_tones, (double)band->input_index[k]);
    for (int side = 0; side < 2 && residual->active_channel_count < link->layout.channel_count; side++) {
        size_t count = link->sides[side].array.count,
               run_length = side == BP_TX ? link->pair_count / count : 1;
        for (size_t element = 0; element < count; element++) {
            bool is_dead =
                frame[element * run_length * band->input_count + band->input_index[band->count / 2]] == 0;
            for (size_t first = element * run_length; is_dead && first < link->layout.channel_count;
                 first += count * run_length)
                for (size_t channel = first; channel < first + run_length; channel++)
                    is_dead &= residual->channel_valid_counts[channel] == 0;
            if (is_dead)
                bp_list_append(side == BP_TX ? &summary->dead_tx : &summary->dead_rx, (double)element);
        }
    }
}

/* Writes one channel's scaled tones to `staged`, sets its presence mask, and returns its valid count. */
static size_t stage_channel(bp_residual *residual, const bp_complex *frame, size_t channel,
                            size_t active_tone_count, bp_complex *staged) {
    const bp_preprocessor *preprocessor = residual->preprocessor;
    const bp_link *link = preprocessor->link;
    size_t count = link->band.count, width = link->layout.width, present_count = 0;
    const bp_complex *tones =
        bp_calibrate_channel(&preprocessor->calibration, link, frame, channel, residual->samples);
    preprocessor->kernels->mask_invalid(tones, count, staged, residual->is_valid, &present_count);
    float *present =
        residual->present + channel / BP_MAX_LANES * bp_get_plane_size(&link->tones) + channel % BP_MAX_LANES;
    for (size_t k = 0; k < count; k++)
        present[k * width] = residual->is_valid[k];
    /* An isolated zero is a valid sample, as in integer ADC data. */
    for (size_t k = 0;
         k < count && present_count < active_tone_count && residual->channel_valid_counts[channel] > 0; k++) {
        if (residual->tone_valid_counts[k] > 0 && tones[k] == 0) {
            present[k * width] = 1;
            present_count++;
        }
    }
    float scale = (float)residual->scale, energy = 0, *parts = (float *)staged;
#pragma omp simd reduction(+ : energy)
    for (size_t i = 0; i < 2 * count; i++) {
        parts[i] *= scale;
        energy += parts[i] * parts[i];
    }
    residual->energy += energy;
    return present_count;
}

static bp_outcome classify_empty_frame(const bp_link *link, const bp_complex *frame) {
    for (size_t i = 0; i < link->layout.channel_count * link->band.input_count; i++)
        if (frame[i] == 0)
            return BP_FRAME_ZERO;
    return BP_FRAME_EMPTY;
}

bp_outcome bp_load_tones(bp_residual *residual, const bp_complex *frame, size_t staging_stride,
                         bp_paths_summary *summary) {
    const bp_link *link = residual->preprocessor->link;
    const bp_channel_layout *layout = &link->layout;
    float max_magnitude = count_valid_samples(residual, frame);
    if (max_magnitude == 0 || isinf(max_magnitude))
        return max_magnitude == 0 ? classify_empty_frame(link, frame) : BP_FRAME_INFINITE;
    if (summary)
        residual->scale = ldexp(1, (int)bp_clamp(-ilogbf(max_magnitude), -126, 126));
    size_t active_tone_count = 0;
    for (size_t k = 0; k < link->band.count; k++)
        active_tone_count += residual->tone_valid_counts[k] > 0;
    residual->energy = 0;
    residual->active_channel_count = residual->sample_count = 0;
    residual->fit = (bp_channel_buffer){layout, &link->tones, residual->tone_values, residual->present,
                                        residual->amplitude};
    for (size_t channel = 0; channel < layout->channel_count; channel++) {
        size_t slot = channel % BP_MAX_LANES;
        residual->sample_count += stage_channel(residual, frame, channel, active_tone_count,
                                                residual->staging + slot * staging_stride);
        residual->active_channel_count += residual->channel_valid_counts[channel] > 0;
        if (slot == BP_MAX_LANES - 1 || channel + 1 == layout->channel_count)
            residual->preprocessor->kernels->pack_block(residual->staging, slot + 1, staging_stride, 1,
                                                        &residual->fit, channel / BP_MAX_LANES);
    }
    for (size_t lane = 0; lane < bp_count_lanes(layout); lane++) {
        size_t channel = bp_get_lane_channel(layout, lane);
        residual->amplitude[lane] =
            channel < layout->channel_count && residual->channel_valid_counts[channel] > 0;
    }
    if (residual->sample_count == residual->active_channel_count * link->band.count)
        residual->fit.present = nullptr;
    if (summary) {
        summary->missing_samples =
            (int64_t)(layout->channel_count * link->band.count - residual->sample_count);
        report_dead_samples(residual, frame, summary);
    }
    return 2 * residual->sample_count < link->path_layout.unknown_count ? BP_FRAME_EMPTY : BP_FRAME_OK;
}

#include "paths/residual/residual.h"

#include "paths/formulas.h"
#include <string.h>

/* Range of mean sample power in which a fit's sums and smallest residual neither overflow nor underflow. */
constexpr double min_safe_power = 1e-18;
constexpr double max_safe_power = 1e18;

/* Stride between channels of the staging buffer. A power of two would cause cache set conflicts. */
static size_t get_staging_stride(const bp_preprocessor *preprocessor) {
    return bp_round_up(bp_max_size(preprocessor->wide.axis.count, preprocessor->link->band.count),
                       2 * BP_MAX_LANES) +
           BP_MAX_LANES;
}

void bp_residual_create(bp_residual *residual, const bp_preprocessor *preprocessor, bp_arena *arena) {
    const bp_link *link = preprocessor->link;
    const bp_channel_layout *layout = &link->layout;
    size_t bins = bp_round_up(link->band.period, BP_MAX_LANES);
    *residual = (bp_residual){
        .preprocessor = preprocessor,
        .power = BP_NEW(arena, float, preprocessor->wide.axis.count + BP_MAX_LANES),
        .gapped_gate.tap_weights =
            BP_NEW(arena, float, bp_round_up(preprocessor->wide.axis.count, BP_MAX_LANES)),
        .tap_values = BP_NEW(arena, float, bp_buffer_get_size(layout, &preprocessor->wide.axis)),
        .tone_values = BP_NEW(arena, float, bp_buffer_get_size(layout, &link->tones)),
        .present = BP_NEW(arena, float, bp_buffer_get_size(layout, &link->tones) / 2),
        .amplitude = BP_NEW(arena, float, bp_count_lanes(layout)),
        .is_valid = BP_NEW(arena, float, link->band.count),
        .bin_power = BP_NEW(arena, float, bins),
        .scratch = BP_NEW(arena, float, 2 * (bp_get_plane_size(&preprocessor->wide.axis) + BP_MAX_LANES)),
        .samples = BP_NEW(arena, bp_complex, link->band.count),
        .fft_input = BP_NEW(arena, bp_complex, bins),
        .spectrum = BP_NEW(arena, bp_complex, bins),
        .staging = BP_NEW(arena, bp_complex, layout->width * get_staging_stride(preprocessor)),
        .tone_valid_counts = BP_NEW(arena, float, link->band.count),
        .channel_valid_counts = BP_NEW(arena, float, layout->channel_count),
    };
    residual->original = BP_NEW(arena, float,
                                bp_max_size(bp_buffer_get_size(layout, &preprocessor->wide.axis),
                                            bp_buffer_get_size(layout, &link->tones)));
    bp_tone_screen_create(&residual->tone_screen, link, arena);
    bp_atoms_create(&residual->atoms, link, BP_ATOM_BATCH_SIZE, arena);
}

static size_t count_block_channels(const bp_channel_layout *layout, size_t block) {
    return bp_min_size(layout->channel_count - block * BP_MAX_LANES, BP_MAX_LANES);
}

/* Transforms one channel's tones, and writes the gate's taps to row `slot` of the staging buffer. */
static void stage_taps(bp_residual *residual, const bp_complex *tones, size_t slot) {
    const bp_preprocessor *preprocessor = residual->preprocessor;
    const bp_band *band = &preprocessor->link->band;
    if (!band->is_uniform) {
        memset(residual->fft_input, 0, band->period * sizeof *tones);
        for (size_t k = 0; k < band->count; k++)
            residual->fft_input[band->bin[k]] +=
                preprocessor->phase_corrections ? tones[k] * preprocessor->phase_corrections[k] : tones[k];
        tones = residual->fft_input;
    } else if (!bp_fft_is_aligned(tones)) {
        tones = memcpy(residual->fft_input, tones, band->count * sizeof *tones);
    }
    bp_fft_execute(preprocessor->fft, tones, residual->spectrum);
    const bp_sample_axis *axis = &residual->gate->axis;
    size_t start = bp_get_tap_bin(band, axis->first_tap),
           before_wrap = bp_min_size(axis->count, band->period - start);
    bp_complex *staged = residual->staging + slot * get_staging_stride(preprocessor);
    memcpy(staged, residual->spectrum + start, before_wrap * sizeof *staged);
    memcpy(staged + before_wrap, residual->spectrum, (axis->count - before_wrap) * sizeof *staged);
}

static void set_gate(bp_residual *residual, const bp_gate *gate) {
    residual->gate = gate;
    residual->taps = (bp_channel_buffer){&residual->preprocessor->link->layout, &gate->axis,
                                         residual->tap_values, nullptr, residual->amplitude};
}

static float compute_tap_scale(const bp_residual *residual) {
    return (float)sqrt((double)residual->active_channel_count / (double)residual->sample_count);
}

static void pack_staged_taps(bp_residual *residual, size_t block) {
    residual->preprocessor->kernels->pack_block(
        residual->staging, count_block_channels(residual->taps.layout, block),
        get_staging_stride(residual->preprocessor), compute_tap_scale(residual), &residual->taps, block);
}

void bp_residual_refresh(bp_residual *residual) {
    if (!residual->is_stale)
        return;
    const bp_preprocessor *preprocessor = residual->preprocessor;
    const bp_channel_layout *layout = residual->fit.layout;
    for (size_t block = 0; !residual->fit.axis->are_taps && block < layout->block_count; block++) {
        preprocessor->kernels->unpack_block(&residual->fit, block, residual->staging,
                                            get_staging_stride(preprocessor));
        for (size_t slot = 0; slot < count_block_channels(layout, block); slot++)
            stage_taps(residual, residual->staging + slot * get_staging_stride(preprocessor), slot);
        pack_staged_taps(residual, block);
    }
    preprocessor->link->kernels->compute_row_power(&residual->taps, residual->scratch, residual->power);
    residual->is_stale = false;
    residual->approximation_error = 0;
}

void bp_residual_update_taps_approximately(bp_residual *residual, const bp_path_parameters *path,
                                           double energy) {
    constexpr double max_missing_fraction = 0.25;
    constexpr double half_width_taps = 16;
    const bp_link *link = residual->preprocessor->link;
    const bp_gate *gate = residual->gate;
    double period = (double)link->band.period, tones = 1 / bp_square(compute_tap_scale(residual)),
           missing_fraction = 1 - tones / period, half_width = half_width_taps + link->layout.squint_taps;
    /* Beyond the ends of a zero-padded grid, the taps and the closed form may differ in sign. */
    bool sign_may_differ =
        gate->is_antiperiodic == link->band.period % 2 &&
        fabs(path->tap - (double)gate->axis.first_tap - period / 2) + half_width > period / 2;
    if (residual->fit.axis->are_taps || !link->band.is_periodic || link->knot_count ||
        residual->has_tone_factors || missing_fraction > max_missing_fraction || sign_may_differ)
        return;
    bp_window window = bp_residual_get_window(residual, path->tap - half_width, path->tap + half_width);
    bp_buffer_add_paths_within(&residual->taps, &window, link, &residual->atoms, path, 1,
                               -(float)sqrt(tones));
    link->kernels->compute_row_power(&residual->taps, residual->scratch, residual->power);
    residual->is_stale = false;
    /* One path's sidelobe amplitude is at most the fraction of missing tones; those of several paths
     * accumulate. */
    residual->approximation_error =
        bp_max(residual->approximation_error,
               energy * bp_square(missing_fraction + 1 / (M_PI * half_width_taps))) +
        bp_sidelobe_peak_to_mean * gate->mean_sidelobe * energy;
}

static double refresh_gate_energy(bp_residual *residual) {
    residual->is_stale = true;
    bp_residual_refresh(residual);
    double energy = 0;
#pragma omp simd reduction(+ : energy)
    for (size_t row = 0; row < residual->gate->axis.count; row++)
        energy += residual->power[row];
    return energy;
}

/* Whether a tap outside the narrow gate exceeds the noise plus the sidelobes of the paths inside it. */
static bool has_outside_path(bp_residual *residual) {
    const bp_preprocessor *preprocessor = residual->preprocessor;
    size_t period = preprocessor->link->band.period;
    double outside =
        preprocessor->kernels->compute_weighted_sum(residual->bin_power, preprocessor->outside_mask, period);
    double channels = (double)residual->active_channel_count,
           mean = outside / (double)(period - preprocessor->narrow.axis.count);
    double excess =
        preprocessor->kernels->find_max_excess(residual->bin_power, preprocessor->leakage,
                                               bp_bound_sidelobe_power(residual->energy, period), period);
    residual->outside_energy = outside / (double)period;
    return excess > bp_compute_noise_quantile(mean, channels);
}

/* For a frame with no dead channels. */
static void set_amplitudes(bp_residual *residual) {
    const bp_link *link = residual->preprocessor->link;
    float amplitude = residual->fit.axis->are_taps ? sqrtf((float)link->band.count) : 1;
    for (size_t lane = 0; lane < bp_count_lanes(&link->layout); lane++)
        residual->amplitude[lane] =
            bp_get_lane_channel(&link->layout, lane) < link->layout.channel_count ? amplitude : 0;
}

static bool has_safe_scale(const bp_residual *residual) {
    double power = residual->energy / (double)residual->sample_count;
    return power > min_safe_power && power < max_safe_power;
}

/* An FFT's access order defeats the hardware prefetcher, so an uncached frame would stall it. */
static void prefetch_tones(const bp_complex *tones, size_t count) {
    for (size_t k = 0; k < count; k += BP_ALIGNMENT / sizeof *tones)
        __builtin_prefetch(tones + k);
}

/* Initialises the residual of a complete frame. */
static void initialise_complete_frame(bp_residual *residual, const bp_gate *gate) {
    const bp_link *link = residual->preprocessor->link;
    residual->scale = 1;
    residual->active_channel_count = link->layout.channel_count;
    residual->sample_count = link->layout.channel_count * link->band.count;
    set_gate(residual, gate);
    residual->fit = residual->taps;
}

/* Fast path for a frame with no missing samples. Returns false if some are missing or the scale is unsafe. */
static bool load_taps(bp_residual *residual, const bp_complex *frame, const bp_gate *gate) {
    const bp_preprocessor *preprocessor = residual->preprocessor;
    const bp_link *link = preprocessor->link;
    const bp_channel_layout *layout = &link->layout;
    initialise_complete_frame(residual, gate);
    memset(residual->bin_power, 0, link->band.period * sizeof *residual->bin_power);
    for (size_t channel = 0; channel < layout->channel_count; channel++) {
        const bp_complex *tones =
            bp_calibrate_channel(&preprocessor->calibration, link, frame, channel, residual->samples);
        /* Testing the first channel detects dead tones, and testing the first tone detects dead channels. */
        size_t valid_count = link->band.count;
        if (channel == 0 || tones[0] == 0)
            preprocessor->kernels->mask_invalid(tones, link->band.count, residual->fft_input,
                                                residual->is_valid, &valid_count);
        if (valid_count < link->band.count)
            return false;
        if (channel + 1 < layout->channel_count)
            prefetch_tones(frame + (channel + 1) * link->band.input_count, link->band.input_count);
        stage_taps(residual, tones, channel % BP_MAX_LANES);
        if (!gate->circular)
            preprocessor->kernels->add_power(residual->spectrum, link->band.period, residual->bin_power);
        if (channel % BP_MAX_LANES == BP_MAX_LANES - 1 || channel + 1 == layout->channel_count)
            pack_staged_taps(residual, channel / BP_MAX_LANES);
    }
    residual->energy = refresh_gate_energy(residual);
    residual->outside_energy = 0;
    if (!has_safe_scale(residual))
        return false;
    if (!gate->circular && has_outside_path(residual))
        return load_taps(residual, frame, &preprocessor->wide);
    residual->energy += residual->outside_energy;
    set_amplitudes(residual);
    return true;
}

void bp_residual_init_blank(bp_residual *residual) {
    const bp_preprocessor *preprocessor = residual->preprocessor;
    const bp_link *link = preprocessor->link;
    initialise_complete_frame(residual, bp_get_initial_gate(preprocessor));
    if (!preprocessor->fits_taps)
        residual->fit = (bp_channel_buffer){&link->layout, &link->tones, residual->tone_values, nullptr,
                                            residual->amplitude};
    set_amplitudes(residual);
}

/* Loads taps in `gate` if possible, or tones if `gate` is nullptr. `summary` is nullptr for a reload. */
static bp_outcome load_frame(bp_residual *residual, const bp_gate *gate, bp_paths_summary *summary) {
    const bp_preprocessor *preprocessor = residual->preprocessor;
    const bp_complex *frame = residual->frame;
    bool fits_taps = preprocessor->fits_taps && gate;
    residual->has_tone_factors = false;
    if (fits_taps && residual->scale == 1 && load_taps(residual, frame, gate))
        return BP_FRAME_OK;
    set_gate(residual, &preprocessor->wide);
    bp_outcome status = bp_load_tones(residual, frame, get_staging_stride(preprocessor), summary);
    if (status != BP_FRAME_OK)
        return status;
    if (residual->fit.present) {
        double tones = (double)residual->sample_count / (double)residual->active_channel_count;
        bp_gate_copy_with_leakage(&preprocessor->wide, 1 / tones - 1 / (double)preprocessor->link->band.count,
                                  &residual->gapped_gate);
        set_gate(residual, &residual->gapped_gate);
    }
    residual->outside_energy = 0;
    double in_gate = refresh_gate_energy(residual);
    if (fits_taps && !residual->fit.present) {
        residual->fit = residual->taps;
        for (size_t lane = 0; lane < bp_count_lanes(residual->fit.layout); lane++)
            residual->amplitude[lane] *= sqrtf((float)preprocessor->link->band.count);
    }
    return in_gate > 0 ? BP_FRAME_OK : BP_FRAME_ZERO;
}

bp_outcome bp_residual_load(bp_residual *residual, const bp_complex *frame, bp_paths_summary *summary) {
    residual->input_frame = frame;
    residual->frame = residual->preprocessor->masks_invalid_tones
                          ? bp_mask_invalid_tones(&residual->tone_screen, frame, summary)
                          : frame;
    residual->scale = 1;
    bp_outcome status = load_frame(residual, bp_get_initial_gate(residual->preprocessor), summary);
    if (status == BP_FRAME_OK && bp_is_large_frame(residual))
        bp_residual_save(residual);
    return status;
}

void bp_residual_reload(bp_residual *residual, const bp_gate *gate, bool needs_tones) {
    load_frame(residual, needs_tones ? nullptr : gate, nullptr);
}

bool bp_residual_set_profile(bp_residual *residual, const float *power, double gate_energy,
                             double outside_energy) {
    initialise_complete_frame(residual, bp_get_initial_gate(residual->preprocessor));
    residual->frame = nullptr;
    memcpy(residual->power, power, residual->gate->axis.count * sizeof *power);
    residual->is_stale = false;
    residual->approximation_error = 0;
    residual->energy = gate_energy + outside_energy;
    residual->outside_energy = outside_energy;
    return has_safe_scale(residual);
}

static size_t get_fit_bytes(const bp_residual *residual) {
    return bp_buffer_get_size(residual->fit.layout, residual->fit.axis) * sizeof(float);
}

void bp_residual_save(bp_residual *residual) {
    memcpy(residual->original, residual->fit.values, get_fit_bytes(residual));
}

void bp_residual_restore(bp_residual *residual) {
    memcpy(residual->fit.values, residual->original, get_fit_bytes(residual));
    residual->is_stale = true;
}

void bp_residual_add(bp_residual *residual, const bp_window *window, const bp_path_parameters *paths,
                     size_t count, float sign) {
    bp_buffer_add_paths_within(&residual->fit, window, residual->preprocessor->link, &residual->atoms, paths,
                               count, sign);
    residual->is_stale |= count > 0;
}

/* The adjoint of stage_taps, computed as a forward transform of the conjugates. */
static void add_channel_taps(bp_residual *residual, size_t channel, const bp_complex *taps,
                             const float *factors) {
    const bp_preprocessor *preprocessor = residual->preprocessor;
    const bp_band *band = &preprocessor->link->band;
    const bp_sample_axis *axis = &residual->gate->axis;
    for (size_t row = 0, bin = bp_get_tap_bin(band, axis->first_tap); row < axis->count; row++) {
        residual->fft_input[bin] = conjf(taps[row]) * axis->rotation[row] * factors[row];
        bin = bin + 1 < band->period ? bin + 1 : 0;
    }
    bp_fft_execute(preprocessor->fft, residual->fft_input, residual->spectrum);
    const bp_channel_buffer *fit = &residual->fit;
    size_t plane = bp_get_plane_size(fit->axis),
           first = channel / BP_MAX_LANES * plane + channel % BP_MAX_LANES;
    float *re = bp_buffer_get_channel(fit, channel), *im = re + plane,
          scale = 1 / (compute_tap_scale(residual) * (float)band->period);
    for (size_t k = 0, index = 0; k < band->count; k++, index += fit->layout->width) {
        bp_complex tone = residual->spectrum[band->bin[k]] *
                          (preprocessor->phase_corrections ? preprocessor->phase_corrections[k] : 1);
        float weight = !fit->present || fit->present[first + index] > 0 ? scale : 0;
        re[index] += weight * crealf(tone);
        im[index] -= weight * cimagf(tone);
    }
}

void bp_residual_add_taps(bp_residual *residual, const float *factors) {
    const bp_channel_layout *layout = residual->fit.layout;
    size_t stride = get_staging_stride(residual->preprocessor);
    for (size_t block = 0; block < layout->block_count; block++) {
        residual->preprocessor->kernels->unpack_block(&residual->taps, block, residual->staging, stride);
        for (size_t slot = 0; slot < count_block_channels(layout, block); slot++)
            add_channel_taps(residual, block * BP_MAX_LANES + slot, residual->staging + slot * stride,
                             factors);
    }
    residual->is_stale = true;
}

bp_window bp_residual_get_window(const bp_residual *residual, double first_tap, double last_tap) {
    const bp_sample_axis *axis = &residual->gate->axis;
    size_t per_vector_row = residual->taps.layout->rows_per_vector;
    if (last_tap - first_tap + 2 * (double)per_vector_row >= (double)axis->count)
        return (bp_window){.count = axis->vector_row_count};
    size_t first = bp_residual_find_nearest_row(residual, first_tap) / per_vector_row,
           last = bp_residual_find_nearest_row(residual, last_tap) / per_vector_row;
    return (bp_window){first, .count = (last + axis->vector_row_count - first) % axis->vector_row_count + 1};
}

#include "paths/residual/noise.h"

void bp_noise_create(bp_noise_model *noise, const bp_preprocessor *preprocessor, bp_arena *arena) {
    size_t count = bp_round_up(preprocessor->wide.axis.count, BP_MAX_LANES) + BP_MAX_LANES;
    *noise = (bp_noise_model){.shape = BP_NEW(arena, float, count),
                              .whitened = BP_NEW(arena, float, count),
                              .fitted_dof = BP_NEW(arena, float, count),
                              .scratch = BP_NEW(arena, float, 2 * count)};
}

void bp_noise_reset(bp_noise_model *noise, const bp_residual *residual, bool covers_gate) {
    const bp_sample_axis *axis = &residual->gate->axis;
    noise->first_row = 0;
    noise->row_count = axis->count;
    if (!covers_gate)
        bp_get_range_rows(residual->preprocessor, residual->gate, &noise->first_row, &noise->row_count);
    /* With gaps or padding, a period has more taps than there are tones. */
    noise->samples_per_tap =
        bp_min((double)residual->sample_count / (double)axis->period, (double)residual->active_channel_count);
    noise->sample_count = noise->samples_per_tap * (double)noise->row_count;
    bp_noise_set_diffuse(noise, residual, &(bp_diffuse){});
}

/* The mean power of `tap_count` taps, times n / (n - fitted_dof) for their n independent samples. */
static double compute_unbiased_power(double power_sum, double tap_count, double sample_count,
                                     double fitted_dof) {
    return power_sum / tap_count * sample_count / bp_compute_residual_dof(sample_count, fitted_dof);
}

/* On uneven tones, diffuse multipath has images outside the distance range, which its profile does not model.
 * So the strong taps there count as noise of their own power. */
static void cover_images(bp_noise_model *noise, const bp_residual *residual) {
    const bp_band *band = &residual->preprocessor->link->band;
    float channels = (float)residual->active_channel_count, limit = bp_compute_censoring_factor(channels);
    noise->log_determinant = 0;
    for (size_t row = 0; row < residual->gate->axis.count; row++) {
        double distance_m = (double)(residual->gate->axis.first_tap + (long)row) * band->tap_m;
        double offset_m = distance_m - (band->range_m[0] + band->range_m[1]) / 2;
        float ratio = residual->power[row] / (channels * (float)noise->diffuse.white);
        if (2 * fabs(offset_m) > band->range_m[1] - band->range_m[0] + 2 * band->tap_m)
            noise->shape[row] = ratio > limit ? ratio : 1;
        if (row - noise->first_row < noise->row_count && noise->shape[row] != 1)
            noise->log_determinant += noise->samples_per_tap * logf(noise->shape[row]);
    }
}

void bp_noise_update(bp_noise_model *noise, const bp_residual *residual) {
    if (noise->diffuse.is_active && !residual->preprocessor->link->band.is_uniform)
        cover_images(noise, residual);
    const bp_profile_kernels *kernels = residual->preprocessor->profile_kernels;
    size_t count = residual->gate->axis.count;
    float channels = (float)residual->active_channel_count, limit = INFINITY;
    noise->gate_energy =
        kernels->whiten_profile(residual->power, noise->shape, 1 / channels, count, noise->whitened) *
        noise->samples_per_tap / channels;
    for (int iteration = 0; iteration < bp_max_censoring_iterations; iteration++) {
        bp_censored_sums sums = kernels->sum_censored(noise->whitened, noise->fitted_dof, limit, count);
        if (iteration == 0)
            noise->whitened_energy =
                noise->samples_per_tap * (noise->row_count == count
                                              ? sums.value_sum
                                              : kernels
                                                    ->sum_censored(noise->whitened + noise->first_row,
                                                                   noise->fitted_dof, limit, noise->row_count)
                                                    .value_sum);
        noise->floor_power = compute_unbiased_power(
            sums.value_sum, sums.tap_count, bp_min(sums.tap_count * channels, (double)residual->sample_count),
            sums.fitted_dof);
        float previous = limit;
        limit = bp_compute_censoring_factor(channels) * sums.value_sum / sums.tap_count;
        if (limit > bp_censoring_convergence_ratio * previous)
            break;
    }
    noise->floor_power = bp_max(noise->floor_power, bp_rounding_fraction * residual->energy);
    noise->is_stale = false;
}

double bp_get_noise_shape(const bp_noise_model *noise, const bp_residual *residual, double tap) {
    if (!noise->diffuse.is_active)
        return 1;
    return bp_max(noise->shape[bp_residual_find_nearest_row(residual, tap - 0.5)],
                  noise->shape[bp_residual_find_nearest_row(residual, tap + 0.5)]);
}

double bp_estimate_local_power(const bp_noise_model *noise, const bp_residual *residual, double tap) {
    constexpr double min_sample_count = 16;
    double channels = (double)residual->active_channel_count, sum = 0, fitted_dof = 0;
    long radius = (long)ceil(min_sample_count / channels / 2), count = 0;
    for (long offset = -radius; offset <= radius && count < (long)residual->gate->axis.count;
         offset++, count++) {
        size_t row = bp_residual_find_nearest_row(residual, tap + (double)offset);
        sum += noise->whitened[row];
        fitted_dof += noise->fitted_dof[row];
    }
    double sample_count = (double)count * channels;
    return compute_unbiased_power(sum, (double)count, sample_count, bp_min(fitted_dof, sample_count / 2));
}

/* Geometric means ignore the paths not yet found. That of exponential powers is exp(-0.577) times their mean,
 * and its logarithm has the variance pi^2 / 6 per sample. */
double bp_estimate_beam_colour(const bp_noise_model *noise, bp_residual *residual,
                               const bp_path_parameters *path, double half_width) {
    constexpr double euler_gamma = 0.5772;
    const bp_link *link = residual->preprocessor->link;
    const bp_sample_axis *axis = &residual->gate->axis;
    double channels = (double)residual->active_channel_count, log_sum = 0, count = 0;
    if (channels == 1 || !link->has_delay || link->knot_count)
        return 1;
    bp_window window = bp_residual_get_window(residual, path->tap - half_width, path->tap + half_width);
    bp_atoms_set(&residual->atoms, link, path, 1, false);
    link->kernels->compute_beam_power(&residual->taps, &window, residual->atoms.atoms, residual->scratch,
                                      noise->scratch);
    size_t rows_per_vector = link->layout.rows_per_vector,
           padded_count = axis->vector_row_count * rows_per_vector;
    for (size_t i = 0, row = window.first * rows_per_vector; i < window.count * rows_per_vector;
         i++, row = row + 1 < padded_count ? row + 1 : 0) {
        if (row < axis->count && residual->power[row] > 0) {
            log_sum += logf(noise->scratch[i] / residual->power[row] + 1e-6F);
            count++;
        }
    }
    /* The beam's fraction of a tap's power is Beta(1, M - 1) distributed, so its mean logarithm is -(ln M +
     * gamma - 1 / 2M). */
    double log_colour = log_sum / count + log(channels) + euler_gamma - 1 / (2 * channels);
    double independent_count = bp_min(count, (double)residual->sample_count / channels);
    return log_colour > bp_whiteness_significance * M_PI / sqrt(6 * independent_count)
               ? bp_min(exp(log_colour), channels)
               : 1;
}

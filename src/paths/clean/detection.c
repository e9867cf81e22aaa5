#include "paths/clean/detection.h"

#include "paths/clean/multistart.h"
#include "paths/clean/path_set.h"

/* Rice's formula for level crossings: the largest correlation with white noise exceeds T with a probability
 * of about exp(-T) times, for each dimension, 1 + length sqrt(T / pi), where the length is the range in
 * radians of RMS phase. */
double bp_compute_normalised_threshold(const bp_estimator *estimator, double false_alarm) {
    const bp_link *link = &estimator->link;
    const bp_band *band = &link->band;
    const size_t *counts = link->path_layout.count;
    const double dimensions[BP_FREQ] = {(double)counts[BP_UNKNOWN_TX_DIRECTION],
                                        (double)counts[BP_UNKNOWN_RX_DIRECTION],
                                        (double)counts[BP_UNKNOWN_DOPPLER]};
    double delay_length =
        (band->range_m[1] - band->range_m[0]) / band->tap_m * 2 * M_PI * band->rms_cycles_per_tap;
    double threshold = 10;
    for (int iteration = 0; iteration < 4; iteration++) {
        double rate = sqrt(threshold / M_PI), cell_count = 1 + delay_length * rate;
        for (int axis = 0; axis < BP_FREQ; axis++)
            if (dimensions[axis] > 0)
                cell_count *= pow(
                    1 + bp_beam_phase_step *
                            pow((double)estimator->search_grid.codebooks[axis].count, 1 / dimensions[axis]) *
                            rate,
                    dimensions[axis]);
        /* Half of the probability is reserved for the look-ahead, the blocks and the error of the formula. */
        threshold = log(2 * cell_count / false_alarm);
    }
    return threshold;
}

/* Simulators often leave out beam squint. Where it is too small for any real array to show, it counts as
 * leakage. */
static double compute_squint_leakage(const bp_link *link) {
    double phase = bp_square(link->sides[BP_TX].space.rms_phase_rad[0]) +
                   bp_square(link->sides[BP_RX].space.rms_phase_rad[0]);
    return bp_min(2 * phase * bp_compute_bandwidth_variance(link), bp_max_squint_leakage);
}

/* The mean square phase of one grid step, plus the element errors, which only a refining method can fit. */
double bp_compute_leakage_fraction(const bp_estimator *estimator) {
    const bp_link *link = &estimator->link;
    double phase =
        bp_square(2 * M_PI * link->band.rms_cycles_per_tap * estimator->steps.distance_m / link->band.tap_m) +
        estimator->search_grid.curvature[BP_TIME][0][0] * bp_square(estimator->steps.doppler_hz);
    for (int side = 0; side < 2; side++)
        phase += (double)link->sides[side].space.dimensions *
                 bp_square(link->sides[side].space.rms_phase_rad[0] * estimator->steps.angle_rad);
    return estimator->refines ? compute_squint_leakage(link)
                              : phase + (link->pair_count > 1 ? estimator->element_variance : 0);
}

/* Upper bound on the energy that the subtracted paths leave in the response of `peak`. */
static double compute_leakage_bound(const bp_clean_state *state, const bp_path_parameters *peak) {
    const bp_estimator *estimator = state->estimator;
    double energy = 0;
    for (size_t i = 0; i < state->path_count; i++)
        energy += state->paths[i].energy * bp_compute_path_coupling(&estimator->search_grid,
                                                                    &state->paths[i].parameters, peak,
                                                                    state->residual.gate->mean_sidelobe);
    return estimator->leakage_fraction * energy;
}

bool bp_has_path_capacity(const bp_clean_state *state) {
    return state->path_count < state->estimator->path_capacity &&
           bp_count_reported_paths(state) < state->estimator->max_paths;
}

static double estimate_colour(bp_clean_state *state, const bp_path_parameters *path) {
    return bp_estimate_beam_colour(&state->noise, &state->residual, path, bp_beam_colour_half_width);
}

/* The reduction that a path at `peak` must exceed. */
static double compute_peak_threshold(bp_clean_state *state, const bp_peak *peak, bool is_forced) {
    if (state->estimator->exact_count)
        return -1;
    double threshold = bp_compute_addition_threshold(&state->criterion, state->path_count,
                                                     is_forced ? 0 : state->noise.whitened_energy) *
                       bp_get_beam_noise_shape(
                           state, peak->parameters.tap,
                           state->noise.diffuse.is_active ? estimate_colour(state, &peak->parameters) : 1);
    /* Unless the noise is very low, the bound cannot exceed the threshold. */
    bool could_leak = state->estimator->leakage_fraction * state->residual.energy > threshold;
    return could_leak ? bp_max(threshold, compute_leakage_bound(state, &peak->parameters)) : threshold;
}

/* Upper bound on the reduction by a path at `peak`. Beside another path it is higher, because the two then
 * move apart. */
static double bound_reduction(const bp_clean_state *state, const bp_peak *peak, double threshold) {
    constexpr double min_pair_coupling = 0.5;
    double bound = bp_max_coarse_loss * peak->energy;
    for (size_t i = 0; i < state->path_count && bound < threshold && 2 * bound > threshold; i++)
        if (fabs(bp_compute_delay_difference(&state->estimator->link.band, &state->paths[i].parameters,
                                             &peak->parameters)) < 2 &&
            bp_compute_path_coupling(
                &state->estimator->search_grid, &state->paths[i].parameters,
                &(bp_path_parameters){.tap = state->paths[i].parameters.tap,
                                      {peak->parameters.directions[0], peak->parameters.directions[1]},
                                      peak->parameters.doppler_hz},
                0) > min_pair_coupling)
            return 2 * bound;
    return bound;
}

/* Page's CUSUM test of the new paths against the residual around them. It grows by about T / 2 for each peak
 * of diffuse multipath, which white noise would otherwise accept by the hundred. */
static void update_local_deficit(bp_clean_state *state, const bp_path_parameters *path, double reduction) {
    constexpr size_t min_coloured_count =
        6; /* coloured noise gives many more paths, so sparse frames skip its test */
    double tap = path->tap;
    bp_refresh_state(state);
    double local_power = bp_estimate_local_power(&state->noise, &state->residual, tap) *
                         bp_get_noise_shape(&state->noise, &state->residual, tap);
    double isotropic_power = local_power + (state->estimator->diffuse_beam_gain - 1) *
                                               bp_max(local_power - state->noise.floor_power, 0);
    local_power =
        bp_max(isotropic_power,
               state->path_count < min_coloured_count ? 0 : local_power * estimate_colour(state, path));
    state->local_deficit = bp_max(
        state->local_deficit + state->criterion.normalised_threshold - reduction / (local_power + 1e-100), 0);
    for (size_t i = 0; i < state->path_count && state->local_deficit == 0; i++)
        state->paths[i].is_prominent = true;
}

bool bp_process_peak(bp_clean_state *state, const bp_peak *peak, bool is_forced) {
    constexpr double approximation_margin = 3;
    const bp_estimator *estimator = state->estimator;
    bp_residual *residual = &state->residual;
    if (!peak->is_found)
        return bp_residual_request_exact_update(residual);
    /* The peak may be only what unconverged paths have left, or an error of the approximate taps. */
    double tolerance = bp_search_refit_tolerance * peak->energy;
    if (tolerance > 0 && bp_refit_paths(state, tolerance) > 2 * tolerance)
        return true;
    double threshold = compute_peak_threshold(state, peak, is_forced);
    if (peak->energy < approximation_margin * (residual->approximation_error + threshold) &&
        bp_residual_request_exact_update(residual))
        return true;
    double reduction = bound_reduction(state, peak, threshold) < threshold
                           ? 0
                           : bp_add_path(state, &peak->parameters, threshold);
    if (reduction == 0)
        return bp_residual_request_exact_update(residual);
    /* With a given count, enough capacity must remain for the reported paths. */
    bp_path_estimate *path = &state->paths[state->path_count - 1];
    size_t outside_count = state->path_count - bp_count_reported_paths(state);
    path->is_outside =
        bp_is_outside_range(state, path) &&
        (!estimator->exact_count || outside_count + estimator->max_paths < estimator->path_capacity);
    if (!bp_has_path_capacity(state) && estimator->exact_count) {
        path->is_prominent = true;
        return false;
    }
    update_local_deficit(state, &path->parameters, reduction);
    return bp_has_path_capacity(state) &&
           (estimator->exact_count ||
            state->local_deficit < bp_local_deficit_margin * state->criterion.normalised_threshold);
}

/* The untested path with the lowest Wald statistic |g|^2 / var(g) relative to its deletion threshold, or
 * SIZE_MAX if none is near it. Under diffuse multipath the strongest path is mandatory, because the tail
 * could absorb any peak. */
static size_t find_deletion_candidate(const bp_clean_state *state, double *threshold) {
    const bp_estimator *estimator = state->estimator;
    const bp_path_estimate *mandatory =
        state->noise.diffuse.is_active ? bp_find_strongest_path(state) : nullptr;
    double white_threshold =
        bp_compute_deletion_threshold(&state->criterion, state->path_count, state->noise.whitened_energy);
    double min_ratio = bp_wald_margin,
           min_power = estimator->min_gain_power * bp_square(state->residual.scale);
    size_t candidate = SIZE_MAX;
    for (size_t i = 0; i < state->path_count && !estimator->exact_count; i++) {
        const bp_path_estimate *path = &state->paths[i];
        double power = bp_power(path->parameters.gain),
               path_threshold =
                   white_threshold * bp_get_beam_noise_shape(state, path->parameters.tap, path->beam_colour);
        double ratio =
            power < min_power
                ? 0
                : power / bp_get_path_variance(&estimator->link, path, BP_UNKNOWN_GAIN) / path_threshold;
        if (ratio < min_ratio && !path->passed_deletion_test && path != mandatory) {
            min_ratio = ratio;
            candidate = i;
            *threshold = path_threshold;
        }
    }
    return candidate;
}

bool bp_has_deletion_candidate(const bp_clean_state *state) {
    return find_deletion_candidate(state, &(double){}) != SIZE_MAX;
}

bool bp_delete_redundant_paths(bp_clean_state *state) {
    size_t initial_count = state->path_count, index;
    double threshold = 0;
    bp_refresh_state(state);
    for (size_t i = 0; i < state->path_count && state->noise.diffuse.is_active; i++)
        state->paths[i].beam_colour = estimate_colour(state, &state->paths[i].parameters);
    while ((index = find_deletion_candidate(state, &threshold)) != SIZE_MAX) {
        if (bp_try_deleting_path(state, index, threshold))
            bp_refresh_state(state);
        else
            state->paths[index].passed_deletion_test = true;
    }
    return state->path_count < initial_count;
}

void bp_classify_paths(bp_clean_state *state) {
    const bp_estimator *estimator = state->estimator;
    size_t reported_count = bp_count_reported_paths(state);
    for (bp_path_estimate *path = state->paths;
         path < state->paths + state->path_count && !estimator->exact_count; path++) {
        reported_count -= !path->is_outside;
        path->is_outside = bp_is_outside_range(state, path) || reported_count == estimator->max_paths;
        reported_count += !path->is_outside;
    }
}

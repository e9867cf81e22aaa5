#include "beam/robust/direction_search.h"

#include <string.h>

size_t bp_find_spatial_peaks(bp_wave_fit *fit, size_t vector_count, const double complex *vectors,
                             const double *scales, double min_ratio, const bp_lobe **peaks) {
    for (size_t k = 0; k < vector_count; k++)
        for (size_t n = k * fit->element_count; n < (k + 1) * fit->element_count; n++)
            fit->scratch[n] = scales[k] * conj(vectors[n]);
    bp_scan_set_region(fit->scan, fit->space, nullptr);
    return bp_scan_find_peaks(fit->scan, &(bp_pattern_weights){fit->gains, vector_count, fit->scratch, true},
                              min_ratio, peaks);
}

/* The weighted residual is scaled to a total energy of K, for the single-precision scan. */
static size_t find_residual_peaks(bp_wave_fit *fit, double min_ratio, const bp_lobe **peaks) {
    double scales[BP_MAX_SOURCES];
    for (size_t k = 0; k < fit->column_count; k++)
        scales[k] = sqrt((double)fit->column_count / fit->chi_square);
    return bp_find_spatial_peaks(fit, fit->column_count, fit->weighted_residual, scales, min_ratio, peaks);
}

/* Updates the fit for the first `wave_count` points. False, with the fit unchanged, if waves merge. */
static bool try_wave_count(bp_wave_fit *fit, size_t wave_count) {
    size_t initial = fit->wave_count;
    if (bp_set_fit_directions(fit, wave_count, fit->points))
        return true;
    bp_set_fit_directions(fit, initial, fit->points);
    return false;
}

/* Starts with the highest MUSIC peak, and all others that lie in the signal subspace and are resolved. */
static bool add_music_peaks(bp_wave_fit *fit) {
    const bp_lobe *peaks;
    size_t found = find_residual_peaks(fit, 1, &peaks), added = 0;
    for (size_t i = 0; i < found && added < fit->column_count; i++) {
        if (i > 0 && peaks[i].power < min_subspace_fraction)
            break;
        double complex *response = fit->responses + added * fit->element_count;
        bp_compute_fitted_response(fit, peaks[i].point, response);
        bool is_resolved = true;
        for (size_t d = 0; d < added; d++)
            is_resolved &= bp_correlate_responses(fit, fit->responses + d * fit->element_count, response) <
                           bp_square(min_subspace_fraction);
        if (is_resolved)
            memcpy(fit->points[added++], peaks[i].point, sizeof peaks[i].point);
    }
    return added > 0 && try_wave_count(fit, added);
}

/* Makes `point` the next wave's direction if it reduces chi-square by more than `*best_reduction`. */
static void test_candidate(bp_wave_fit *fit, const double point[2], double *best_reduction) {
    double complex products[BP_MAX_SOURCES], *response = fit->scratch;
    bp_compute_fitted_response(fit, point, response);
    bp_remove_wave_span(fit, response);
    fit->dense->compute_inner_products(fit->column_count, fit->element_count, fit->weighted_residual,
                                       response, products);
    double reduction = bp_energy(fit->column_count, products),
           energy = bp_energy(fit->element_count, response);
    if (reduction > *best_reduction * energy) {
        *best_reduction = reduction / energy;
        memcpy(fit->points[fit->wave_count], point, 2 * sizeof *point);
    }
}

/* Orthogonal least squares over the residual's peaks and a ring around each wave, since an unresolved
 * neighbour leaves no peak at its own direction. */
static bool add_wave(bp_wave_fit *fit) {
    const bp_lobe *peaks;
    size_t found = find_residual_peaks(fit, min_candidate_peak_ratio, &peaks), waves = fit->wave_count;
    if (found == 0)
        return false;
    bool is_line = fit->manifold->dimensions == 1;
    const double *grid_step = bp_scan_get_step(fit->scan);
    double best_reduction = 0;
    for (size_t i = 0; i < bp_min_size(found, 4); i++)
        test_candidate(fit, peaks[i].point, &best_reduction);
    for (int octant = 0; octant < 8; octant += is_line ? 4 : 1) {
        /* The grid of a line is twice as dense. */
        double complex offset = is_line ? 2 - octant : bp_cis(octant * M_PI_4);
        for (size_t d = 0; d < waves; d++)
            test_candidate(fit,
                           (double[]){fit->points[d][0] + creal(offset) * grid_step[0],
                                      fit->points[d][1] + cimag(offset) * grid_step[1]},
                           &best_reduction);
    }
    if (best_reduction > 0 && try_wave_count(fit, waves + 1))
        return true;
    memcpy(fit->points[waves], peaks->point, sizeof peaks->point);
    return try_wave_count(fit, waves + 1);
}

static bool remove_wave(bp_wave_fit *fit, size_t wave) {
    memmove(fit->points[wave], fit->points[--fit->wave_count], sizeof *fit->points);
    return bp_update_fit(fit);
}

/* Iteratively reweighted least squares, until the mismatch variance no longer halves. */
static void refine_with_reweighting(bp_wave_fit *fit) {
    bp_update_fit_weights(fit);
    for (int iteration = 0; iteration < max_fit_iterations; iteration++) {
        double initial = fit->mismatch_variance;
        bp_refine_directions(fit, fine_fit_tolerance);
        bp_update_fit_weights(fit);
        if (fit->mismatch_variance >= initial / 2)
            return;
    }
}

/* The weaker of the two waves whose waveforms correlate most, or wave_count if none exceed the limit. */
static size_t find_correlated_wave(const bp_wave_fit *fit) {
    size_t found = fit->wave_count;
    double highest = max_waveform_correlation, powers[BP_MAX_SOURCES];
    for (size_t d = 0; d < fit->wave_count; d++) {
        double complex products[BP_MAX_SOURCES];
        fit->dense->compute_inner_products(d + 1, fit->column_count, fit->waveforms, bp_get_waveform(fit, d),
                                           products);
        powers[d] = creal(products[d]);
        for (size_t other = 0; other < d; other++)
            if (bp_power(products[other]) > highest * powers[d] * powers[other]) {
                highest = bp_power(products[other]) / (powers[d] * powers[other]);
                found = powers[d] < powers[other] ? d : other;
            }
    }
    return found;
}

/* A wave at a wrong direction takes on the waveform of another. This searches for such a wave again, and
 * returns whether that improved the fit significantly. */
static bool relocate_wave(bp_wave_fit *fit) {
    size_t waves = fit->wave_count, wave = find_correlated_wave(fit);
    if (wave == waves)
        return false;
    double chi_square = fit->chi_square, initial[BP_MAX_SOURCES][2];
    memcpy(initial, fit->points, sizeof initial);
    if (remove_wave(fit, wave)) {
        bp_refine_directions(fit, coarse_fit_tolerance);
        if (add_wave(fit)) {
            bp_refine_directions(fit, fine_fit_tolerance);
            if (bp_max(fit->dof, 1) * log(chi_square / fit->chi_square) > 1)
                return true;
        }
    }
    bp_set_fit_directions(fit, waves, initial);
    return false;
}

bool bp_fit_wave_per_column(bp_wave_fit *fit) {
    fit->errors = nullptr;
    bp_set_fit_directions(fit, 0, fit->points);
    /* Equal weight for each eigenvector, so that the errors of a strong source cannot mask a weak one. */
    bp_set_column_variances(fit, fit->residual_energies);
    bool is_complete = fit->column_count == 0 || add_music_peaks(fit);
    while (is_complete && fit->wave_count < fit->column_count) {
        is_complete = add_wave(fit);
        if (fit->wave_count < fit->column_count)
            bp_refine_directions(fit, coarse_fit_tolerance);
    }
    bp_refine_directions(fit, coarse_fit_tolerance);
    refine_with_reweighting(fit);
    for (int attempt = 0; attempt < 2 && relocate_wave(fit); attempt++)
        refine_with_reweighting(fit);
    return is_complete;
}

/* The chi-square reduction that the best of all resolution cells reaches without a wave. */
static double compute_detection_threshold(const bp_wave_fit *fit) {
    const double *step = bp_scan_get_step(fit->scan);
    double cell_count = 1 / (fit->manifold->dimensions == 1 ? step[0] : step[0] * step[1]);
    return bp_compute_test_threshold((double)fit->column_count, log(cell_count) + false_alarm_exponent);
}

/* The most waves that leave the fit identifiable. */
static size_t compute_max_wave_count(const bp_wave_fit *fit) {
    size_t live = fit->live_count, columns = fit->column_count;
    size_t determined = columns * live / (columns + fit->manifold->dimensions);
    return bp_min_size(bp_min_size(determined, fit->capacity), bp_min_size(live / 2 + 1, live - 2));
}

/* Several coherent waves can be significant together though none is alone, so the search continues until it
 * is max_score_deficit thresholds below its best score. */
void bp_add_significant_waves(bp_wave_fit *fit, bool is_noise_known) {
    double score = 0, threshold = compute_detection_threshold(fit), best[BP_MAX_SOURCES][2];
    size_t initial_count = fit->wave_count, best_count = initial_count;
    memcpy(best, fit->points, sizeof best);
    while (fit->wave_count < compute_max_wave_count(fit) && score > -max_score_deficit * threshold &&
           (!is_noise_known || bp_has_significant_residual(fit))) {
        double chi_square = fit->chi_square;
        if (!add_wave(fit))
            break;
        bp_refine_directions(fit, 3 * fine_fit_tolerance);
        score += (fit->dof + 0.5 * (double)fit->column_count) * log(chi_square / fit->chi_square) - threshold;
        if (is_noise_known)
            bp_update_fit_weights(fit);
        if (score > 0) {
            score = 0;
            best_count = fit->wave_count;
            memcpy(best, fit->points, sizeof best);
        }
    }
    if (fit->wave_count == initial_count)
        return;
    bp_set_fit_directions(fit, best_count, best);
    if (is_noise_known)
        refine_with_reweighting(fit);
    else
        bp_refine_directions(fit, fine_fit_tolerance);
}

void bp_remove_insignificant_waves(bp_wave_fit *fit) {
    while (bp_has_significant_residual(fit)) {
        size_t weakest = fit->wave_count;
        double lowest = compute_detection_threshold(fit);
        for (size_t d = 0; d < fit->wave_count; d++) {
            double statistic = bp_compute_wald_statistic(fit, d);
            weakest = statistic < lowest ? d : weakest;
            lowest = bp_min(lowest, statistic);
        }
        if (weakest == fit->wave_count)
            return;
        remove_wave(fit, weakest);
        refine_with_reweighting(fit);
    }
}

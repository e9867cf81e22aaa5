#include "beam/robust/sources.h"

#include "beam/robust/direction_search.h"

void bp_sources_create(bp_sources *sources, const bp_manifold *manifold, bp_arena *arena) {
    bp_whitening_create(&sources->whitening, manifold, arena);
    bp_wave_fit_create(&sources->fit, manifold, arena);
    sources->calibration = bp_self_calibration_create(&sources->fit, arena);
}

static void set_noise_floor(bp_sources *sources) {
    const bp_eigendecomposition *eigen = sources->whitening.eigen;
    const bp_subspace_partition *partition = &sources->whitening.partition;
    double spread = eigen->values[eigen->size - 1] - partition->noise_power;
    sources->noise_floor =
        bp_max(partition->noise_power + partition->nonwhiteness * spread, eigen->eigenvalue_floor);
}

double bp_get_excess_power(const bp_sources *sources, size_t index) {
    const bp_subspace_partition *partition = &sources->whitening.partition;
    double retained = index < partition->signal_rank ? 1 : partition->nonwhiteness;
    double spread = sources->whitening.eigen->values[index] - partition->noise_power;
    return partition->noise_power + retained * spread - sources->noise_floor;
}

static void append_column(bp_sources *sources, double power, double noise_variance) {
    bp_wave_fit *fit = &sources->fit;
    double complex *column = fit->data + fit->column_count * fit->element_count;
    bp_expand_eigenvector(sources->whitening.eigen, fit->column_count, column);
    bp_scale_vector(fit->element_count, sqrt(power), column);
    fit->column_energies[fit->column_count] = power;
    fit->noise_variances[fit->column_count++] = noise_variance;
}

/* Loads the first `count` eigenvectors, with no waves. By first-order perturbation theory, an entry of
 * sqrt(lambda - noise) u has the variance noise lambda / (N (lambda - noise)), plus that from non-white
 * noise.
 */
static void load_signal_subspace(bp_sources *sources, size_t count) {
    const bp_subspace_partition *partition = &sources->whitening.partition;
    bp_wave_fit *fit = &sources->fit;
    double snapshots = partition->snapshot_count, rank = (double)partition->signal_rank;
    double noise = partition->noise_power *
                   (1 + noise_margin_deviate / sqrt(((double)fit->live_count - rank) * (snapshots - rank)));
    double deviation =
        bp_max(noise_power_deviation * noise, (partition->noise_power - sources->noise_floor) / 2);
    double unequal_noise = bp_square(deviation) / (double)fit->live_count;
    fit->column_count = 0;
    for (size_t k = 0; k < count; k++) {
        double power = bp_get_excess_power(sources, k);
        if (!(power > sources->whitening.eigen->eigenvalue_floor))
            break;
        append_column(sources, power,
                      (noise * (power + sources->noise_floor) / snapshots + unequal_noise) / power);
    }
    bp_set_fit_directions(fit, 0, fit->points);
}

static double sum_residual_energy(const bp_wave_fit *fit) {
    return bp_energy(fit->column_count * fit->element_count, fit->residual);
}

static double compute_unexplained_fraction(const bp_wave_fit *fit) {
    return sum_residual_energy(fit) / bp_energy(fit->column_count * fit->element_count, fit->data);
}

/* With hardly more snapshots than sources the eigenvalues do not show the noise. Deterministic maximum
 * likelihood then fits the waves to the snapshots, and is accepted if it leaves clearly less noise. */
static bool fit_snapshots(bp_sources *sources) {
    bp_wave_fit *fit = &sources->fit;
    bp_subspace_partition *partition = &sources->whitening.partition;
    const bp_eigendecomposition *eigen = sources->whitening.eigen;
    size_t rank = partition->signal_rank, max_count = rank + bp_max_size(rank, min_noise_eigenvalue_count);
    if (partition->snapshot_count > (double)bp_min_size(eigen->rank, max_count) ||
        eigen->rank > fit->capacity)
        return false;
    fit->column_count = 0;
    for (size_t k = 0; k < eigen->rank; k++)
        append_column(sources, bp_max(eigen->values[k], eigen->eigenvalue_floor), 1);
    bp_set_fit_directions(fit, 0, fit->points);
    bp_set_column_variances(fit, fit->noise_variances);
    bp_add_significant_waves(fit, false);
    double noise =
        bp_max(sum_residual_energy(fit) * partition->snapshot_count / fit->dof, eigen->eigenvalue_floor);
    if (fit->wave_count == 0 || (rank > 0 && noise > max_snapshot_fit_noise_ratio * partition->noise_power))
        return false;
    *partition = (bp_subspace_partition){fit->column_count, noise, partition->snapshot_count, 0};
    for (size_t k = 0; k < fit->column_count; k++)
        fit->noise_variances[k] = noise / partition->snapshot_count;
    bp_update_fit_weights(fit);
    set_noise_floor(sources);
    sources->unexplained = compute_unexplained_fraction(fit);
    sources->model = BP_SOURCES_PLANE_WAVES;
    return true;
}

/* False if the waves leave a residual on an array with no element to spare for finding its cause. */
static bool fit_signal_subspace(bp_sources *sources) {
    bp_wave_fit *fit = &sources->fit;
    load_signal_subspace(sources, sources->whitening.partition.signal_rank);
    bp_fit_wave_per_column(fit);
    sources->unexplained = compute_unexplained_fraction(fit);
    if (fit->column_count + 1 == fit->live_count && sources->unexplained > prior_response_variance &&
        bp_has_significant_residual(fit))
        return false;
    sources->polarity = bp_correct_polarity(fit);
    bp_add_significant_waves(fit, true);
    if (sources->polarity.count == 0)
        sources->unexplained = compute_unexplained_fraction(fit);

    for (size_t k = 0; k < fit->column_count; k++)
        sources->nominal_variances[k] =
            bp_max(fit->noise_variances[k], fit->residual_energies[k] / bp_count_column_dof(fit));
    bool has_residual = bp_has_significant_residual(fit);
    /* The gains could explain any single response, so calibration needs two. */

    if (fit->mismatch_variance > 0 && fit->column_count > 1 && fit->wave_count > 1)
        bp_self_calibrate(sources->calibration);
    if (!fit->errors)
        bp_remove_insignificant_waves(fit);
    sources->model = fit->errors || sources->polarity.count > 0 ? BP_SOURCES_ARRAY_ERRORS
                     : has_residual                             ? BP_SOURCES_SUBSPACE
                                                                : BP_SOURCES_PLANE_WAVES;
    return true;
}

static void fit_sources(bp_sources *sources) {
    bp_wave_fit *fit = &sources->fit;
    const bp_subspace_partition *partition = &sources->whitening.partition;
    size_t live = fit->live_count, rank = sources->whitening.eigen->rank;
    bool has_only_coloured_noise = partition->signal_rank == 0 && partition->nonwhiteness > 0 && rank == live;
    bool can_fit = live >= 3 && !has_only_coloured_noise && bp_scan_is_possible(fit->manifold);
    sources->is_snapshot_fit = can_fit && fit_snapshots(sources);
    /* One noise eigenvalue cannot be verified, but the smallest arrays have no more to spare. */
    size_t max_rank = bp_min_size(live - (live > min_noise_eigenvalue_count ? 2 : 1), fit->capacity);
    if (sources->is_snapshot_fit ||
        (can_fit && partition->signal_rank <= max_rank && fit_signal_subspace(sources)))
        return;
    sources->model = BP_SOURCES_UNRESOLVED;
    load_signal_subspace(sources, bp_min_size(rank, fit->capacity));
    bp_update_fit_weights(fit);
}

/* A fit can reach the noise level with directions that the data does not determine, as with more sources at
 * one elevation than a panel has columns. The Cramer-Rao bound shows this. */
static void validate_fit(bp_sources *sources) {
    bp_wave_fit *fit = &sources->fit;
    size_t dimensions = fit->manifold->dimensions;
    sources->has_direction_covariance = !fit->errors && fit->wave_count > 0 && bp_invert_direction_block(fit);
    sources->undetermined_count = 0;
    for (size_t d = 0; d < fit->wave_count; d++) {
        bool is_determined = fit->errors || sources->has_direction_covariance;
        for (size_t axis = 0; axis < dimensions && sources->has_direction_covariance; axis++)
            is_determined &= bp_get_direction_variance(fit, d, axis) < max_direction_variance;
        sources->is_determined[d] = is_determined;
        sources->undetermined_count += !is_determined;
    }
    sources->is_validated =
        sources->is_snapshot_fit || fit->column_count == 0 ||
        (bp_is_fit_verified(sources) && sources->undetermined_count == 0 &&
         fit->wave_count == fit->column_count && fit->wave_count + dimensions + 2 <= fit->live_count);
}

void bp_find_sources(bp_sources *sources, const bp_eigendecomposition *eigen, const bp_direction_space *space,
                     const double complex *gains) {
    bp_wave_fit *fit = &sources->fit;
    bp_whiten_noise(&sources->whitening, eigen);
    set_noise_floor(sources);
    /* A gain that scales an element's noise scales its signals too, so equalisation leaves only its phase. */
    for (size_t n = 0; n < fit->element_count; n++)
        fit->gains[n] = sources->whitening.eigen == eigen || gains[n] == 0 ? gains[n] : bp_phasor(gains[n]);
    fit->space = space;
    fit->live_count = eigen->size;
    fit->errors = nullptr;
    sources->polarity.count = 0;
    sources->unexplained = NAN;
    fit_sources(sources);
    validate_fit(sources);
}

double bp_compute_response_variance(const bp_sources *sources, const double complex *beam, size_t wave) {
    const bp_wave_fit *fit = &sources->fit;
    if (fit->errors)
        return bp_compute_calibration_variance(sources->calibration, beam, wave);
    double variance = 0;
    for (size_t axis = 0; axis < fit->manifold->dimensions; axis++) {
        bp_differentiate_direction(fit, wave, axis, fit->scratch);
        variance += bp_power(bp_compute_inner_product(fit->dense, fit->element_count, beam, fit->scratch)) *
                    (sources->has_direction_covariance ? bp_get_direction_variance(fit, wave, axis) : 1);
    }
    return variance;
}

size_t bp_find_bartlett_peaks(bp_sources *sources, bp_spatial_peak *found) {
    bp_wave_fit *fit = &sources->fit;
    /* The mean and standard deviation of the spectrum over random unit vectors. */
    double live = (double)fit->live_count, mean = 0, squares = 0, scales[BP_MAX_SOURCES];
    for (size_t k = 0; k < fit->column_count; k++)
        scales[k] = 1;
    for (size_t k = 0; k < sources->whitening.eigen->rank; k++) {
        mean += bp_get_excess_power(sources, k) / live;
        squares += bp_square(bp_get_excess_power(sources, k)) / live;
    }
    double deviation = sqrt((squares - mean * mean) / live + bp_square(mean + sources->noise_floor) /
                                                                 sources->whitening.partition.snapshot_count);
    const bp_lobe *peaks;
    size_t peak_count = fit->column_count == 0 ? 0
                                               : bp_find_spatial_peaks(fit, fit->column_count, fit->data,
                                                                       scales, main_lobe_correlation, &peaks);
    size_t count = 0;
    for (; count < bp_min_size(peak_count, fit->capacity); count++) {
        const bp_lobe *peak = &peaks[count];
        if (peak->power - mean < bp_max(2 * deviation, main_lobe_correlation * (peaks->power - mean)))
            break;
        bp_compute_nominal_response(fit, peak->point, fit->scratch);
        double excess = peak->power + sources->noise_floor - sources->whitening.partition.noise_power;
        found[count] = (bp_spatial_peak){{peak->point[0], peak->point[1]},
                                         excess / bp_energy(fit->element_count, fit->scratch)};
    }
    return count;
}

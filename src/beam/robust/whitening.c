#include "beam/robust/whitening.h"

#include "beam/robust/tuning.h"
#include <string.h>

void bp_whitening_create(bp_whitening *whitening, const bp_manifold *manifold, bp_arena *arena) {
    *whitening = (bp_whitening){.scales = BP_NEW(arena, double, manifold->element_count),
                                .eigenvector = BP_NEW(arena, double complex, manifold->element_count),
                                .noise_powers = BP_NEW(arena, double, manifold->element_count)};
    bp_covariance_create(&whitening->sample, manifold, arena);
    bp_eigendecomposition_create(&whitening->equalised, manifold->element_count, arena);
}

static bool has_unequal_powers(const bp_sample_covariance *sample) {
    double min_power = INFINITY, max_power = 0;
    for (size_t n = 0; n < sample->manifold->element_count; n++) {
        min_power = sample->is_dead[n] ? min_power : bp_min(min_power, sample->element_powers[n]);
        max_power = bp_max(max_power, sample->element_powers[n]);
    }
    return max_power > max_uniform_power_ratio * min_power;
}

/* Likelihood-ratio test on the diagonal that the signal subspace leaves: uniform, or proportional to the
 * element powers. It saves a second eigendecomposition where only sampling made those powers unequal. */
static bool has_uniform_noise(bp_whitening *whitening) {
    const bp_eigendecomposition *eigen = whitening->eigen;
    const bp_sample_covariance *sample = eigen->sample;
    size_t count = sample->manifold->element_count, signal_rank = whitening->partition.signal_rank;
    if (whitening->partition.nonwhiteness > 0 || eigen->rank < min_noise_eigenvalue_count * (signal_rank + 1))
        return false;
    double *noise = memcpy(whitening->noise_powers, sample->element_powers, count * sizeof *noise);
    for (size_t k = 0; k < signal_rank; k++) {
        bp_expand_eigenvector(eigen, k, whitening->eigenvector);
        for (size_t n = 0; n < count; n++)
            noise[n] -= eigen->values[k] * bp_power(whitening->eigenvector[n]);
    }
    double uniform = 0, proportional = 0, log_powers = 0;
    for (size_t n = 0; n < count; n++)
        if (!sample->is_dead[n]) {
            uniform += noise[n];
            proportional += noise[n] / sample->element_powers[n];
            log_powers += log(sample->element_powers[n]);
        }
    return uniform < proportional * exp(log_powers / (double)sample->live_count);
}

/* Negative log-likelihood per snapshot, plus twice Akaike's penalty. */
static double compute_criterion(const bp_subspace_partition *partition, const bp_eigendecomposition *eigen,
                                double extra_parameters, double snapshots) {
    size_t k = partition->signal_rank;
    return bp_compute_log_determinant(partition, eigen) +
           2 * ((double)(k * (2 * eigen->size - k)) + extra_parameters) / snapshots;
}

/* Selects the equalised covariance if its criterion is lower. */
static bool try_equalisation(bp_whitening *whitening) {
    const bp_eigendecomposition *given = whitening->eigen;
    const bp_sample_covariance *sample = given->sample;
    double log_powers = 0;
    for (size_t n = 0; n < sample->manifold->element_count; n++) {
        double power = sample->is_dead[n] ? 1 : sample->element_powers[n];
        whitening->scales[n] = sqrt(power);
        log_powers += log(power);
    }
    bp_rescale_covariance(&whitening->sample, sample, whitening->scales);
    if (bp_decompose_covariance(&whitening->equalised, &whitening->sample) != BP_FRAME_OK)
        return false;
    bp_subspace_partition partition = bp_partition_eigenvalues(&whitening->equalised);
    double snapshots = bp_min(partition.snapshot_count, whitening->partition.snapshot_count);
    if (!(compute_criterion(&partition, &whitening->equalised, 0.5 * (double)given->size, snapshots) +
              log_powers <
          compute_criterion(&whitening->partition, given, 0, snapshots)))
        return false;
    whitening->eigen = &whitening->equalised;
    whitening->partition = partition;
    return true;
}

void bp_whiten_noise(bp_whitening *whitening, const bp_eigendecomposition *given) {
    whitening->eigen = given;
    whitening->partition = bp_partition_eigenvalues(given);
    /* A rank-deficient covariance needs several noise eigenvalues to show their level. */
    bool shows_noise = given->rank > whitening->partition.signal_rank + (given->rank < given->size ? 2 : 0);
    if (shows_noise && has_unequal_powers(given->sample) && !has_uniform_noise(whitening) &&
        try_equalisation(whitening))
        return;
    for (size_t n = 0; n < given->sample->manifold->element_count; n++)
        whitening->scales[n] = 1;
}

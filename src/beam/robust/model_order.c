#include "beam/robust/model_order.h"

#include "beam/robust/tuning.h"

static double get_eigenvalue(const bp_eigendecomposition *eigen, size_t index) {
    return index < eigen->rank ? bp_max(eigen->values[index], eigen->eigenvalue_floor) : 0;
}

/* Removing k sources from M x N snapshots leaves (M - k)(N - k) noise samples, whose eigenvalues add up to
 * `sum`. */
static double estimate_noise_power(const bp_eigendecomposition *eigen, size_t k, double snapshots,
                                   double sum) {
    return snapshots * sum / ((double)(eigen->size - k) * (snapshots - (double)k));
}

/* Upper limit for noise eigenvalue `index` over the noise power estimated from those after it: the
 * Tracy-Widom edge, divided by a lower confidence limit (Wilson-Hilferty) of that estimate. */
static double compute_eigenvalue_threshold(const bp_eigendecomposition *eigen, size_t index,
                                           double snapshots) {
    double rows = (double)(eigen->size - index), columns = snapshots - (double)index;
    double root = sqrt(rows) + sqrt(columns), samples = (rows - 1) * (columns - 1);
    double edge = root * root + 0.5 * root * cbrt(1 / sqrt(rows) + 1 / sqrt(columns));
    double quantile = bp_max(1 - 1 / (9 * samples) - noise_confidence_deviate / (3 * sqrt(samples)), 0.03);
    return edge / (snapshots * quantile * quantile * quantile);
}

/* Sequential test from the smallest eigenvalue upward, so that strong sources cannot mask each other. */
static size_t count_sources(const bp_eigendecomposition *eigen, double snapshots) {
    double sum = 0;
    for (size_t k = (size_t)bp_min((double)eigen->rank, snapshots) - 1; k > 0; k--) {
        sum += get_eigenvalue(eigen, k);
        double ratio = get_eigenvalue(eigen, k - 1) / estimate_noise_power(eigen, k, snapshots, sum);
        if (ratio > min_source_eigenvalue_ratio &&
            ratio > compute_eigenvalue_threshold(eigen, k - 1, snapshots))
            return k;
    }
    return 0;
}

/* Variance over squared mean of the eigenvalues from `first` on. For white noise it is their number over N.
 */
static double compute_dispersion(const bp_eigendecomposition *eigen, size_t first) {
    double sum = 0, squares = 0;
    for (size_t i = first; i < eigen->size; i++) {
        sum += get_eigenvalue(eigen, i);
        squares += bp_square(get_eigenvalue(eigen, i));
    }
    return bp_max((double)(eigen->size - first) * squares / (sum * sum) - 1, 0);
}

/* Method of moments on the noise eigenvalues, starting from the lowest third of all eigenvalues. */
static double estimate_snapshot_count(const bp_eigendecomposition *eigen) {
    size_t size = eigen->size, lowest = bp_min_size(bp_max_size(size / 3, 3), size);
    double snapshots =
        bp_square((double)lowest) / (double)size / (2 * compute_dispersion(eigen, size - lowest));
    for (int iteration = 0; iteration < 2; iteration++) {
        size_t k = count_sources(eigen, bp_clamp(snapshots, (double)size, max_snapshot_count));
        snapshots = (double)(size - k) / compute_dispersion(eigen, k);
    }
    return bp_clamp(snapshots, (double)size, max_snapshot_count);
}

/* Few snapshots and many sources spread the eigenvalues alike; this tests for the former. */
static bool has_noise_cluster(const bp_eigendecomposition *eigen, double snapshots) {
    size_t k = count_sources(eigen, snapshots), noise_count = eigen->size - k;
    if (k == 0)
        return false;
    if (get_eigenvalue(eigen, k - 1) > min_eigenvalue_gap * get_eigenvalue(eigen, k))
        return noise_count >= min_noise_eigenvalue_count;
    return noise_count >= 2 * min_noise_eigenvalue_count &&
           compute_dispersion(eigen, k) < max_noise_dispersion;
}

static bp_subspace_partition partition_for_count(const bp_eigendecomposition *eigen, double snapshots) {
    snapshots = bp_min(snapshots, max_snapshot_count);
    size_t k = count_sources(eigen, snapshots);
    double sum = 0;
    for (size_t i = k; i < eigen->size; i++)
        sum += get_eigenvalue(eigen, i);
    return (bp_subspace_partition){k, estimate_noise_power(eigen, k, snapshots, sum), snapshots, 0};
}

/* Sphericity test (John): under white noise the dispersion has a standard deviation of sqrt(2) / columns. */
static double estimate_nonwhiteness(const bp_eigendecomposition *eigen,
                                    const bp_subspace_partition *partition) {
    double rows = (double)(eigen->size - partition->signal_rank);
    double columns = partition->snapshot_count - (double)partition->signal_rank;
    double observed = compute_dispersion(eigen, partition->signal_rank),
           expected = (rows - 1 / rows) / columns;
    return observed > expected + 2 * sqrt(false_alarm_exponent) / columns ? 1 - expected / observed : 0;
}

bp_subspace_partition bp_partition_eigenvalues(const bp_eigendecomposition *eigen) {
    double given = eigen->sample->snapshot_count;
    if (!isnan(given) || eigen->rank < eigen->size) {
        bp_subspace_partition partition =
            partition_for_count(eigen, isnan(given) ? (double)eigen->rank : given);
        partition.nonwhiteness = estimate_nonwhiteness(eigen, &partition);
        return partition;
    }
    double estimated = estimate_snapshot_count(eigen);
    if (has_noise_cluster(eigen, estimated))
        return partition_for_count(eigen, estimated);
    bp_subspace_partition partition =
        partition_for_count(eigen, bp_max(estimated, default_snapshots_per_element * (double)eigen->size));
    partition.nonwhiteness = 1;
    return partition;
}

double bp_compute_log_determinant(const bp_subspace_partition *partition,
                                  const bp_eigendecomposition *eigen) {
    double sum = (double)(eigen->size - partition->signal_rank) * log(partition->noise_power);
    for (size_t i = 0; i < partition->signal_rank; i++)
        sum += log(get_eigenvalue(eigen, i));
    return sum;
}

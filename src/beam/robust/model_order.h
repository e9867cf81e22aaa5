/* Source enumeration: partitions the eigenvalues of a covariance into signal and noise. */
#ifndef BP_BEAM_ROBUST_MODEL_ORDER_H
#define BP_BEAM_ROBUST_MODEL_ORDER_H

#include "beam/model/eigendecomposition.h"

typedef struct bp_subspace_partition {
    size_t signal_rank;    /* eigenvalues significantly above the noise */
    double noise_power;    /* unbiased mean of the others */
    double snapshot_count; /* as given, or estimated from the spread of the noise eigenvalues */
    double nonwhiteness;   /* fraction of that spread not explained by sampling: 0 for white noise */
} bp_subspace_partition;

bp_subspace_partition bp_partition_eigenvalues(const bp_eigendecomposition *eigen);

/* ln det of the covariance with its noise eigenvalues replaced by `noise_power`. */
double bp_compute_log_determinant(const bp_subspace_partition *partition, const bp_eigendecomposition *eigen);

#endif

/* Noise whitening. Receiver gains scale each element's noise with its signals; the noise is then white only
 * after the element powers are equalised. */
#ifndef BP_BEAM_ROBUST_WHITENING_H
#define BP_BEAM_ROBUST_WHITENING_H

#include "beam/robust/model_order.h"

typedef struct bp_whitening {
    const bp_eigendecomposition *eigen; /* of the data divided by `scales` */
    double *scales;                     /* all 1 unless `eigen` is `equalised` */
    bp_subspace_partition partition;

    bp_sample_covariance sample;
    bp_eigendecomposition equalised;
    double complex *eigenvector;
    double *noise_powers;
} bp_whitening;

/* The caller checks the arena. */
void bp_whitening_create(bp_whitening *whitening, const bp_manifold *manifold, bp_arena *arena);

/* Selects the given or the equalised covariance by an information criterion, and partitions it. */
void bp_whiten_noise(bp_whitening *whitening, const bp_eigendecomposition *given);

#endif

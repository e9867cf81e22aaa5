/* The SINR objective: maximise |z^T desired|^2 / (z^T R conj(z)) over the excitations z, where the
 * interference-plus-noise covariance is R = noise_power diag(relative_noise) + sum of factor factor^H. */
#ifndef BP_BEAM_PROBLEM_OBJECTIVE_H
#define BP_BEAM_PROBLEM_OBJECTIVE_H

#include "beam/model/eigendecomposition.h"
#include "beam/problem/constraints.h"

typedef struct bp_sinr_objective {
    const bp_manifold *manifold;
    double complex *desired;
    double signal_power; /* of the desired source; NaN if unknown */
    double noise_power;
    double *relative_noise; /* per element; initially 1 */
    size_t rank, max_rank;
    double complex *factors; /* rank x element_count */
} bp_sinr_objective;

/* Sets max_rank = element_count + extra_rank. The caller checks the arena. */
void bp_objective_create(bp_sinr_objective *objective, const bp_manifold *manifold, size_t extra_rank,
                         bp_arena *arena);

static inline double complex *bp_objective_add_factor(bp_sinr_objective *objective) {
    return objective->factors + objective->rank++ * objective->manifold->element_count;
}

void bp_objective_copy(bp_sinr_objective *objective, const bp_sinr_objective *source);

/* Whether an eigenvalue that exceeds the noise power by `power` can change an SINR by 0.005 dB. */
static inline bool bp_is_significant_power(const bp_sinr_objective *objective, double power) {
    return power > 1e-3 * objective->noise_power;
}

/* Adds eigenvector `index` as a factor with the given `power`, if that is significant. */
void bp_objective_add_eigenvector(bp_sinr_objective *objective, const bp_eigendecomposition *eigen,
                                  size_t index, double power);

/* Sets R to the sample covariance + loading I, and the desired vector to constraints->steering. */
void bp_objective_set_covariance(bp_sinr_objective *objective, const bp_eigendecomposition *eigen,
                                 const bp_beam_constraints *constraints, double loading);

/* Beamformer output power due to noise, and due to interference plus noise. */
double bp_compute_output_noise(const bp_sinr_objective *objective, const double complex *excitations);
double bp_compute_output_power(const bp_sinr_objective *objective, const double complex *excitations);

/* The value of the objective: the output SINR for unit signal power. */
double bp_compute_sinr_gain(const bp_sinr_objective *objective, const double complex *excitations);

#endif

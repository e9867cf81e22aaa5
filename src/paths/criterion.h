/* The penalised likelihood that selects a frame's model, in the form that the CPU and the GPU share:
 *
 *   F = n ln Q + ln det R + sum_k T n / (n - p k) + w c + sum_blocks ((T + q) n / (n - d) + prior)
 *
 * n complex samples have the noise covariance R, up to scale, and Q = r^H R^-1 r for
 * the residual r. A path has p complex degrees of freedom, and c is the energy that the paths cancel in each
 * other, relative to the frame's. A block has q real parameters, and d counts the complex degrees of freedom
 * of the whole model. */
#ifndef BP_PATHS_CRITERION_H
#define BP_PATHS_CRITERION_H

#include "core/scalar.h"
#include "paths/tuning.h"

typedef struct bp_criterion {
    double normalised_threshold; /* T: -ln of the false-alarm probability per search cell */
    double path_dof;             /* p */
    double sample_count;         /* n */
    double block_dof;            /* half the real parameters of the active blocks */
    double min_energy;           /* added to Q; see bp_model_error_fraction */
} bp_criterion;

/* n - d, which is at least a small positive number. */
BP_HOST_DEVICE static inline double bp_count_residual_dof(const bp_criterion *criterion, size_t path_count) {
    return bp_max(criterion->sample_count - criterion->block_dof - criterion->path_dof * (double)path_count,
                  1e-3);
}

/* w, which grows with the number of paths: two may well be in antiphase, but many rarely cancel by chance. A
 * fit to model error does, and would report gains far above the power of the frame. */
BP_HOST_DEVICE static inline double bp_compute_gain_weight(size_t path_count) {
    return bp_gain_penalty_scale * bp_square((double)path_count - 1);
}

/* The penalty of the path that raises the count to `path_count`. */
BP_HOST_DEVICE static inline double bp_compute_path_penalty(const bp_criterion *criterion,
                                                            size_t path_count) {
    return criterion->normalised_threshold * criterion->sample_count /
           bp_count_residual_dof(criterion, path_count);
}

/* By how much one more path must lower Q = `energy` of a model with `path_count` paths to lower F. */
BP_HOST_DEVICE static inline double bp_compute_addition_threshold(const bp_criterion *criterion,
                                                                  size_t path_count, double energy) {
    return -(energy + criterion->min_energy) *
           expm1(-bp_compute_path_penalty(criterion, path_count + 1) / criterion->sample_count);
}

/* By how much deleting one of `path_count` paths may raise Q = `energy` without raising F. */
BP_HOST_DEVICE static inline double bp_compute_deletion_threshold(const bp_criterion *criterion,
                                                                  size_t path_count, double energy) {
    constexpr double max_exponent = 100;
    return (energy + criterion->min_energy) *
           expm1(bp_min(bp_compute_path_penalty(criterion, path_count) / criterion->sample_count,
                        max_exponent));
}

#endif

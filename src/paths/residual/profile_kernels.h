/* SIMD kernels on delay profiles, of shape (tap). Arrays are padded to BP_MAX_LANES values unless noted. */
#ifndef BP_PATHS_RESIDUAL_PROFILE_KERNELS_H
#define BP_PATHS_RESIDUAL_PROFILE_KERNELS_H

#include "simd/isa.h"
#include <stddef.h>

/* Sums over the taps whose value is at most a limit. */
typedef struct bp_censored_sums {
    float tap_count, value_sum, fitted_dof;
} bp_censored_sums;

/* An exponential power delay profile over `count` taps: white + peak exp(-decay (tap - onset)) for tap >=
 * onset, plus the sidelobes of that tail. */
typedef struct bp_tail {
    size_t count, onset;
    bool circular; /* the tail wraps from the last tap to the first */
    float white, peak, decay;
} bp_tail;

enum { BP_WHITE, BP_PEAK, BP_DECAY, BP_TAIL_UNKNOWNS };

/* Fisher scoring terms for exponentially distributed powers. The unknowns are the logs of white, peak and
 * decay. */
typedef struct bp_tail_score {
    double cost;                                             /* sum of log(model) + power / model */
    double negative_gradient[BP_TAIL_UNKNOWNS];              /* ignores the decay's effect on the sidelobes */
    double information[BP_TAIL_UNKNOWNS * BP_TAIL_UNKNOWNS]; /* Fisher matrix, lower triangle */
} bp_tail_score;

typedef struct bp_profile_kernels {
    /* whitened = scale power / shape. Returns the sum of `power`. */
    float (*whiten_profile)(const float *power, const float *shape, float scale, size_t count,
                            float *whitened);
    bp_censored_sums (*sum_censored)(const float *values, const float *fitted_dof, float limit, size_t count);

    /* total += values. Not padded. */
    void (*add_profile)(const float *values, size_t count, float *total);
    /* weights = tap_weights / shape, and values *= weights. */
    void (*apply_weights)(const float *tap_weights, const float *shape, size_t count, float *weights,
                          float *values);

    /* One stage of Burg's method on `count` forward and backward errors in split form, (2, stride), not
     * padded. Returns the squared reflection coefficient. */
    float (*run_burg_stage)(float *forward, float *backward, size_t count, size_t stride);

    /* Writes the profile of `tail` to `model`, and scores it against scale * power. */
    void (*score_tail)(const bp_tail *tail, const float *power, float scale, float *model,
                       bp_tail_score *score);
} bp_profile_kernels;

BP_DECLARE_KERNELS(bp_profile_kernels)

#endif

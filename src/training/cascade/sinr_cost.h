/* Cost function of the cascade's third training stage: negative SINR plus a sidelobe mask penalty. */
#ifndef BP_TRAINING_CASCADE_SINR_COST_H
#define BP_TRAINING_CASCADE_SINR_COST_H

#include "beam/cascade/features.h"

/* Directions are direction cosines along the array axis, relative to the look direction. */
typedef struct bp_sinr_cost_model {
    size_t element_count;
    float amplitudes[BP_CASCADE_MAX_ELEMENTS]; /* normalised to sum to 1 */
    float max_sidelobe_power;                  /* relative to the look gain if `is_relative`, else to 1 */
    bool is_relative;
    float penalty_weight, softness; /* see `evaluate` */
    size_t point_count;
    const float *points;
    const float complex *responses; /* (point, element) */
    float visible_radius;           /* points further than this from broadside are ignored */
} bp_sinr_cost_model;

/* One scene per SIMD lane. */
typedef struct bp_sinr_cost_scenes {
    float look[BP_MAX_LANES]; /* direction cosine from broadside */
    /* Interference-plus-noise covariance Q, divided element-wise by a a^H for the look steering vector a. The
     * upper triangle holds the real parts, and the lower triangle their imaginary parts, transposed. */
    float covariance[BP_CASCADE_MAX_ENTRIES][BP_MAX_LANES];
} bp_sinr_cost_scenes;

/* One beam per SIMD lane. */
typedef struct bp_sinr_cost_beams {
    float phases[BP_CASCADE_MAX_ELEMENTS][BP_MAX_LANES]; /* radians, relative to the steering phases */

    float cost_db[BP_MAX_LANES];
    float gradient[BP_CASCADE_MAX_ELEMENTS][BP_MAX_LANES];
} bp_sinr_cost_beams;

typedef struct bp_sinr_cost_kernels {
    /* For the pattern y(u) and h = max(|y|^2 / max_sidelobe_power - 1, 0) at each mask point,
     *   cost = 10 log10(w^H Q w / |y(0)|^2) + penalty_weight (sqrt(|h|^2 + softness^2) -
     * softness). */
    void (*evaluate)(const bp_sinr_cost_model *model, const bp_sinr_cost_scenes *scenes,
                     bp_sinr_cost_beams *beams);
} bp_sinr_cost_kernels;

BP_DECLARE_KERNELS(bp_sinr_cost_kernels)

#endif

/* The order in which the K-best search fixes the elements, and the cost of an error x + jy at each level.
 *
 * Let r be the accumulated change in the interferer responses, as real and imaginary parts. The unfixed
 * elements can cancel part of it at a cost in hessian_diagonal, so its cost is r^T M r, with
 *   M = (I + sum over unfixed n of g_n g_n^T / hessian_diagonal_n)^-1,  g_n = dr/dphase_n.
 * Fixing one more element then adds
 *   phase_weight (y + cross_term x - y0)^2 + amplitude_weight (x - x0)^2 - offset_weight x0^2,
 * where the optimal error x0 + j y0 is linear in r. Each sidelobe's excess is discounted in the same way. */
#ifndef BP_BEAM_SHIFTERS_KBEST_LEVELS_H
#define BP_BEAM_SHIFTERS_KBEST_LEVELS_H

#include "beam/shifters/quantisation_cost.h"

/* Maximum padded length of r. */
constexpr int BP_MAX_NULL_STRIDE = (2 * BP_MAX_COST_NULLS + BP_MAX_LANES - 1) / BP_MAX_LANES * BP_MAX_LANES;

typedef struct bp_kbest_level {
    size_t element;
    double phase_cycles;      /* unquantised phase of the shifter */
    float complex derotation; /* a state's error is gain * derotation - 1 */
    float phase_weight, cross_term, amplitude_weight, offset_weight;
    float complex look_term;  /* change in the mask reference per unit error */
    float taper_term;         /* the same per unit amplitude error */
    float *terms;             /* d/dx of r, then of the lobes' real and imaginary parts */
    float *phase_terms;       /* dr/dy */
    float *ideal_x, *ideal_y; /* x0 = ideal_x . r, y0 = ideal_y . r */
    float *lobe_weights;      /* cost per squared excess */
} bp_kbest_level;

typedef struct bp_kbest_levels {
    const bp_quantisation_cost *model;
    bp_kbest_level *items;
    size_t null_size, lobe_count;              /* null_size is the length of r */
    size_t null_stride, lobe_stride, row_size; /* padded lengths; row_size is that of `terms` */
    size_t max_row_size;
    float *root; /* the accumulated terms for zero error */

    /* Scratch. */
    float *storage;
    double mean_gain;      /* of the nearest states */
    double *gaps;          /* phase step at each element's phase, in cycles */
    double *sensitivities; /* g_n^T M g_n */
    size_t *order;
    double *lobe_compliance;
    double metric[BP_MAX_NULL_STRIDE][BP_MAX_NULL_STRIDE];
} bp_kbest_levels;

/* The caller checks the arena. */
void bp_levels_create(bp_kbest_levels *levels, const bp_quantisation_cost *model, bp_arena *arena);

/* Diagonal term of the cost of rounding to the nearest states, after a common rotation by phase_cycles. */
double bp_estimate_rounding_cost(bp_kbest_levels *levels, double phase_cycles);

/* Orders the levels and sets their coefficients, for a common rotation by phase_cycles. */
void bp_levels_build(bp_kbest_levels *levels, double phase_cycles);

#endif

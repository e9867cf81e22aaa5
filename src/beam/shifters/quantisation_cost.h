/* Quadratic approximation of the SINR lost to quantisation. If the continuous optimum z_n becomes
 * z_n (1 + e_n), the natural logarithm of the loss is about
 *   sum of hessian_diagonal_n |e_n|^2  +  sum over interferers k of |sum of e_n null_terms_nk|^2. */
#ifndef BP_BEAM_SHIFTERS_QUANTISATION_COST_H
#define BP_BEAM_SHIFTERS_QUANTISATION_COST_H

#include "beam/problem/objective.h"
#include "beam/shifters/shifter.h"

/* Interferers beyond the strongest BP_MAX_COST_NULLS contribute only to hessian_diagonal. */
constexpr int BP_MAX_COST_NULLS = 12;

typedef struct bp_quantisation_cost {
    const bp_beam_constraints *constraints;
    const bp_shifter *shifter;
    size_t element_count, max_lobes;
    size_t null_count, lobe_count;
    double *phase_cycles; /* unquantised phase of each shifter */
    double *hessian_diagonal;
    double complex *null_terms;      /* element_count x BP_MAX_COST_NULLS */
    double complex *lobe_terms;      /* element_count x max_lobes; a column sums to sidelobe level / limit */
    double complex *reference_terms; /* each element's fraction of the mask reference */
    double complex *response;
} bp_quantisation_cost;

/* The caller checks the arena. */
void bp_quantisation_cost_create(bp_quantisation_cost *model, const bp_beam_constraints *constraints,
                                 const bp_shifter *shifter, bp_arena *arena);

/* Expands around `excitations`. The nulls' cost is divided by `loss`, the expected rise in output power. */
void bp_quantisation_cost_expand(bp_quantisation_cost *model, const bp_sinr_objective *objective,
                                 const double complex *excitations, double loss);

#endif

/* Sequential quadratic programming (SQP): finds locally optimal phases subject to the sidelobe mask. */
#ifndef BP_BEAM_PHASES_SQP_H
#define BP_BEAM_PHASES_SQP_H

#include "beam/problem/objective.h"

/* An excess of 0.3 dB. A run with a smaller excess is not abandoned as infeasible. */
constexpr double BP_SMALL_EXCESS = 0.035;

typedef struct bp_sqp bp_sqp;

typedef struct bp_sqp_result {
    double cost;        /* -ln(SINR gain) */
    double excess;      /* peak sidelobe amplitude / limit - 1; at most 0 if the mask is met */
    double duality_gap; /* first-order bound on cost minus the global minimum */
} bp_sqp_result;

typedef struct bp_minima {
    size_t count;
    double complex *excitations; /* count x element_count */
    bp_sqp_result *results;
} bp_minima;

/* The caller checks the arena. */
bp_sqp *bp_sqp_create(const bp_beam_constraints *constraints, size_t max_rank, bp_arena *arena);

/* Optimises the phases of `excitations` in place. `max_level` overrides the mask's; 0 disables it. `known` is
 * nullptr, or the minima of earlier starts: the run then ends early if it approaches one of them or stalls
 * outside the mask. */
bp_sqp_result bp_sqp_solve(bp_sqp *sqp, const bp_sinr_objective *objective, double max_level,
                           const bp_minima *known, double complex *excitations);

#endif

/* Phase-only beamforming by multi-start SQP, with an adaptive number of starts. */
#ifndef BP_BEAM_SOLVER_H
#define BP_BEAM_SOLVER_H

#include "beam/phases/sqp.h"
#include "beam/problem/inverse.h"

typedef struct bp_solver {
    const bp_beam_constraints *constraints;
    bp_sqp *sqp;
    bp_covariance_inverse inverse;
    bp_minima minima; /* of the current multi-start run */
    double complex *unmasked, *weights, *last_weights;
} bp_solver;

/* The caller checks the arena. */
void bp_solver_create(bp_solver *solver, const bp_beam_constraints *constraints, size_t max_rank,
                      bp_arena *arena);

/* Writes `excitations`. If the mask is infeasible, their peak sidelobe is within 1 dB of the lowest found.
 * `start` is an initial guess; it may be nullptr or alias `excitations`. Returns the SINR gain reached
 * without the mask. */
[[gnu::nonnull(1, 2, 4)]] double bp_solve_phases(bp_solver *solver, const bp_sinr_objective *objective,
                                                 const double complex *start, double complex *excitations);

#endif

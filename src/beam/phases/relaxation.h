/* Semidefinite relaxation of phase-only beamforming: w w^H becomes any W >= 0 with the same diagonal. */
#ifndef BP_BEAM_RELAXATION_H
#define BP_BEAM_RELAXATION_H

#include "beam/problem/objective.h"

/* Run time grows as element_count^4, and is about 1 s per frame at this limit. */
constexpr int BP_RELAXATION_MAX_ELEMENTS = 64;

typedef struct bp_relaxation bp_relaxation;

/* Fails above BP_RELAXATION_MAX_ELEMENTS, with `option` named in the message. */
bp_status bp_relaxation_check_size(const bp_manifold *manifold, const char *option, bp_error *error);

/* The caller checks the arena. */
bp_relaxation *bp_relaxation_create(const bp_beam_constraints *constraints, bp_arena *arena);

/* Upper bound on bp_compute_sinr_gain over all phases that meet the mask. NaN if the mask is infeasible. */
double bp_relaxation_compute_bound(bp_relaxation *relaxation, const bp_sinr_objective *objective);

/* Must precede bp_relaxation_refine_rank. */
void bp_relaxation_set_objective(bp_relaxation *relaxation, const bp_sinr_objective *objective);

/* Directed iterative rank refinement (DIRR): the phases that minimise the output power, subject to the mask
 * and to a desired response of at least min_gain * max_gain. */
void bp_relaxation_refine_rank(bp_relaxation *relaxation, double min_gain, double complex *excitations);

#endif

/* Nulls in user-specified directions, and null broadening by a covariance matrix taper. */
#ifndef BP_BEAM_PROBLEM_NULLS_H
#define BP_BEAM_PROBLEM_NULLS_H

#include "beam/model/pointings.h"
#include "beam/problem/objective.h"

typedef struct bp_nulls {
    bp_pointing_list directions;
    double inr;               /* linear interference-to-noise ratio assumed for each */
    double width;             /* in direction cosines */
    double *covariance_taper; /* element_count x element_count; nullptr if `width` is 0 */
} bp_nulls;

/* Reads --null, --null-inr and --null-width. */
bp_status bp_nulls_create(bp_nulls *nulls, const bp_manifold *manifold, const bp_settings *settings,
                          bp_arena *arena, bp_error *error);

/* Adds one factor per direction to `objective`, for a per-element `noise_power`. */
void bp_add_nulls(const bp_nulls *nulls, const bp_beam_constraints *constraints, double noise_power,
                  bp_sinr_objective *objective);

typedef struct bp_null_broadener {
    bp_eigensolver *solver;
    double complex *matrix;
    double *values;
} bp_null_broadener;

/* The caller checks the arena. */
void bp_null_broadener_create(bp_null_broadener *broadener, size_t element_count, bp_arena *arena);

/* Replaces the factors from index `first` on by those of their covariance times covariance_taper. */
void bp_broaden_nulls(const bp_nulls *nulls, bp_null_broadener *broadener, size_t first,
                      bp_sinr_objective *objective);

#endif

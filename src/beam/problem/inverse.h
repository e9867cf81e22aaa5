/* The inverse of an objective's covariance R = D + sum of f f^H, stored as D^-1 - sum of q q^H. */
#ifndef BP_BEAM_PROBLEM_INVERSE_H
#define BP_BEAM_PROBLEM_INVERSE_H

#include "beam/problem/objective.h"

typedef struct bp_covariance_inverse {
    const bp_manifold *manifold;
    double *reciprocals; /* D^-1, but 0 for dead elements */
    size_t rank;
    double complex *terms, *coefficients;
} bp_covariance_inverse;

/* For objectives with up to `max_rank` factors. The caller checks the arena. */
void bp_inverse_create(bp_covariance_inverse *inverse, const bp_manifold *manifold, size_t max_rank,
                       bp_arena *arena);

void bp_inverse_factorise(bp_covariance_inverse *inverse, const bp_sinr_objective *objective);

/* product = R^-1 vector; the two must not overlap. */
void bp_inverse_apply(const bp_covariance_inverse *inverse, const double complex *vector,
                      double complex *product);

#endif

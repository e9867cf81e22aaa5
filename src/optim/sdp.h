/* A small dense semidefinite programme (SDP) with rank-one constraints:
 *
 *   minimise    trace(C X) + t_cost t                 over Hermitian X >= 0 and a scalar t >= 0
 *   subject to  v_i^H X v_i + t_coefficient_i t  (=, <= or >=)  bound_i.
 *
 * The first `size` constraints are on the diagonal of X: their v_i are the unit vectors.
 * t is either a penalised slack that relaxes constraints, or the scale variable of a fractional programme. */
#ifndef BP_OPTIM_SDP_H
#define BP_OPTIM_SDP_H

#include "core/arena.h"
#include <complex.h>

typedef enum bp_relation { BP_AT_LEAST = -1, BP_EQUAL = 0, BP_AT_MOST = 1 } bp_relation;

typedef struct bp_sdp_constraint {
    bp_relation relation;
    double t_coefficient, bound;
} bp_sdp_constraint;

/* Matrices are size x size and column-major. Scale the problem so that X, t and the bounds are near 1. */
typedef struct bp_sdp {
    size_t size, constraint_count, capacity;
    double complex *cost;
    double t_cost; /* must be positive if every t_coefficient is 0 */
    bp_sdp_constraint *constraints;

    /* The solution. */
    double complex *matrix;
    double t, *slacks; /* one slack per constraint: 0 if it is active */
    double primal_objective, dual_objective;

    struct bp_sdp_state *state;
} bp_sdp;

/* Allocates for `max_vectors` constraints after the diagonal ones, which the caller must set. The caller
 * checks the arena. */
void bp_sdp_create(bp_sdp *sdp, size_t size, size_t max_vectors, bp_arena *arena);

/* Appends a constraint, and returns its vector v_i for the caller to fill. */
double complex *bp_sdp_add_constraint(bp_sdp *sdp, bp_sdp_constraint constraint);

/* The vector v_i of a constraint with index `constraint` >= size. */
double complex *bp_sdp_get_vector(const bp_sdp *sdp, size_t constraint);

/* Primal-dual interior-point method. Returns whether the relative duality gap and the residuals fell below
 * `tolerance`. If not, as for an infeasible problem, the solution is the last iterate. */
bool bp_sdp_solve(bp_sdp *sdp, double tolerance);

#endif

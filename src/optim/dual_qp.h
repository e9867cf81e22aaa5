/* The dual of an elastic quadratic programme, whose constraints share one slack with penalty weight max_sum:
 *   minimise x^T Q x / 2 - b^T x  over  x >= 0, sum(x) <= max_sum. */
#ifndef BP_OPTIM_DUAL_QP_H
#define BP_OPTIM_DUAL_QP_H

#include "core/arena.h"

typedef struct bp_dual_qp bp_dual_qp;

/* Allocates for up to `max_count` constraints. The caller checks the arena. */
bp_dual_qp *bp_dual_qp_create(size_t max_count, bp_arena *arena);

/* `q` (count x count, rows `stride` apart) is positive semidefinite. On entry `x` is the initial point, which
 * may be 0. Returns the multiplier of the sum constraint, which equals the primal slack. */
double bp_dual_qp_solve(bp_dual_qp *solver, size_t count, const double *q, size_t stride, const double *b,
                        double max_sum, double *x);

#endif

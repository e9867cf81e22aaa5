/* Solves the SQP subproblem, which quadratic_model.simd.c builds, for a step. */
#include "beam/phases/sqp_step.h"

#include <string.h>

/* Assigns each multiplier of the previous step to the nearest current lobe. In 2-D a sidelobe can be a ridge
 * whose peak jumps between its ends, so an active point with no nearby peak remains a constraint. */
static void match_active_lobes(bp_sqp *sqp) {
    bool has_ridges = sqp->constraints->space.dimensions == 2;
    const double *step = bp_scan_get_step(sqp->constraints->sidelobe_scan);
    size_t peak_count = sqp->peak_count = sqp->lobe_count;
    memset(sqp->multipliers, 0, peak_count * sizeof *sqp->multipliers);
    for (const bp_active_lobe *active = sqp->active_set; active < sqp->active_set + sqp->active_count;
         active++) {
        double min_distance = bp_square(has_ridges ? 0.5 : 3); /* squared grid steps */
        size_t nearest = peak_count;
        for (size_t i = 0; i < peak_count; i++) {
            double distance = bp_compute_squared_steps(step, sqp->lobes[i].point, active->point);
            nearest = distance < min_distance ? i : nearest;
            min_distance = bp_min(distance, min_distance);
        }
        if (nearest < peak_count) {
            sqp->multipliers[nearest] += active->multiplier;
        } else if (has_ridges && sqp->lobe_count < sqp->constraints->max_lobes) {
            sqp->multipliers[sqp->lobe_count] = active->multiplier;
            sqp->lobes[sqp->lobe_count++] = (bp_lobe){{active->point[0], active->point[1]}, 0, false};
        }
    }
}

/* Factors the exact Hessian if it is positive definite; otherwise scales down the diagonal's negative entries
 * until it is. The diagonal is also the multiplier of |z_n| <= amplitude_n in the convex relaxation, so a
 * minimum with no negative entry is global. */
static bool factor_hessian(bp_sqp *sqp, double damping) {
    static const double negative_weights[] = {1, 0.9, 0.65, 0};
    size_t count = sqp->element_count;
    double norm = 0, negative_sum = 0;
    for (size_t n = 0; n < count; n++) {
        norm += fabs(sqp->diagonal[n]);
        negative_sum += bp_max(-sqp->diagonal[n], 0);
    }
    sqp->diagonal_norm = norm;
    sqp->result.duality_gap = 2 * negative_sum / bp_min(norm / 2, 1);
    double *damped = sqp->rhs, damping_term = damping * norm / (double)count;
    for (sqp->convexity_index -= sqp->convexity_index > 0; sqp->convexity_index < BP_COUNT(negative_weights);
         sqp->convexity_index++) {
        double weight = negative_weights[sqp->convexity_index];
        for (size_t n = 0; n < count; n++)
            damped[n] = bp_max(sqp->diagonal[n], weight * sqp->diagonal[n]) + damping_term;
        if (bp_hessian_factor(&sqp->hessian, damped, weight == 1 ? sqp->concave : nullptr))
            return true;
    }
    return false;
}

/* Solves the dual QP, sets `step` and active_set, and returns the sum of the multipliers. */
static double solve_subproblem(bp_sqp *sqp, double budget) {
    size_t lobe_count = sqp->lobe_count, stride = bp_get_dense_stride(lobe_count + 1);
    if (lobe_count > 0) {
        bp_hessian_compute_inverse_products(&sqp->hessian, lobe_count + 1, sqp->gradients, sqp->products);
        for (size_t i = 0; i < lobe_count; i++)
            sqp->bounds[i] -= sqp->products[lobe_count * stride + i];
        bp_dual_qp_solve(sqp->dual, lobe_count, sqp->products, stride, sqp->bounds, budget, sqp->multipliers);
    }
    sqp->multipliers[lobe_count] = 1;
    sqp->hessian.dense->multiply(1, sqp->element_count, lobe_count + 1, sqp->multipliers, false,
                                 sqp->gradients, sqp->rhs);
    bp_hessian_solve(&sqp->hessian, sqp->rhs, sqp->step);
    for (size_t n = 0; n < sqp->element_count; n++)
        sqp->step[n] = -sqp->step[n];
    double total = 0;
    sqp->active_count = 0;
    for (size_t i = 0; i < lobe_count; i++) {
        double multiplier = sqp->multipliers[i];
        if (!(multiplier > 0))
            continue;
        const double *point = sqp->lobes[i].point;
        sqp->active_set[sqp->active_count++] = (bp_active_lobe){{point[0], point[1]}, multiplier};
        total += multiplier;
    }
    return total;
}

double bp_sqp_compute_step(bp_sqp *sqp, double damping, double budget) {
    match_active_lobes(sqp);
    sqp->kernels->expand_cost(sqp);
    sqp->kernels->expand_lobes(sqp);
    return factor_hessian(sqp, damping) ? solve_subproblem(sqp, budget) : NAN;
}

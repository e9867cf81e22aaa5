/* Sequential quadratic programming (SQP) on the phases: step acceptance and termination. */
#include "beam/phases/sqp_step.h"

#include <string.h>

constexpr int max_iterations = 150;
constexpr int max_consecutive_failures = 3;

constexpr double min_lobe_ratio = 0.3;  /* of the peak power; lower lobes cannot become active soon */
constexpr double cost_tolerance = 2e-4; /* 0.001 dB */

/* The quadratic model of a phasor is valid up to max_step_rad. */
constexpr double max_step_rad = 0.8;
constexpr double min_step_rad = 1e-4;
/* Levenberg-Marquardt damping; backtrack_damping is the minimum after restoring the best iterate. */
constexpr double min_damping = 0.01;
constexpr double max_damping = 8;
constexpr double backtrack_damping = 0.3;

/* The merit function's penalty weight is penalty_margin times the sum of the multipliers. Its growth per
 * iteration is limited, because one step cannot remove a large excess at any penalty. */
constexpr double penalty_margin = 1.5;
constexpr double penalty_growth = 3;
/* Abandoning a null costs about sqrt(INR) per unit of excess. The penalty is capped at penalty_cap_factor
 * times that, or at min_penalty_cap if that is larger. */
constexpr double penalty_cap_factor = 3;
constexpr double min_penalty_cap = 300;

/* At max_penalty, a run is treated as infeasible if its excess falls by less than the fraction
 * min_excess_reduction in stall_interval iterations. */
constexpr int stall_interval = 4;
constexpr double min_excess_reduction = 0.1;

/* Thresholds for a duplicate minimum. Distinct minima can be as close as 0.15 rad RMS. */
constexpr double duplicate_rms_rad = 0.07;
constexpr double duplicate_cost = 0.01;

static void init_positions(bp_sqp *sqp) {
    const bp_manifold *manifold = sqp->constraints->manifold;
    for (int axis = 0; axis < 3; axis++) {
        double *positions = sqp->positions[axis];
        for (size_t n = 0; n < sqp->element_count; n++)
            positions[n] = bp_project_element(manifold, n, manifold->array.axes[axis]);
        sqp->variances[axis] = bp_dot(sqp->element_count, positions, positions) / (double)sqp->element_count;
    }
}

bp_sqp *bp_sqp_create(const bp_beam_constraints *constraints, size_t max_rank, bp_arena *arena) {
    size_t count = constraints->manifold->element_count, stride = bp_get_dense_stride(count),
           vector_count = max_rank + BP_EXTRA_VECTORS;
    size_t max_lobes = constraints->mask->max_sidelobe_level > 0 ? constraints->max_lobes : 0,
           lobe_stride = bp_get_dense_stride(max_lobes + 1);
    bp_sqp sqp = {
        .constraints = constraints,
        .kernels = bp_sqp_kernels_for(bp_get_best_isa()),
        .element_count = count,
        .stride = stride,
        .positions = {BP_NEW(arena, double, stride), BP_NEW(arena, double, stride),
                      BP_NEW(arena, double, stride)},
        .vectors = BP_NEW(arena, double complex, (vector_count * stride)),
        .excitations = BP_NEW(arena, double complex, stride),
        .responses = BP_NEW(arena, double complex, vector_count),
        .lobes = BP_NEW(arena, bp_lobe, max_lobes),
        .predicted = BP_NEW(arena, double complex, max_rank),
        .null_multipliers = BP_NEW(arena, double complex, max_rank),
        .active_set = BP_NEW(arena, bp_active_lobe, max_lobes),
        .dual = bp_dual_qp_create(max_lobes, arena),
        .gradients = BP_NEW(arena, double, (max_lobes + 1) * stride),
        .products = BP_NEW(arena, double, (lobe_stride * lobe_stride)),
        .bounds = BP_NEW(arena, double, max_lobes),
        .multipliers = BP_NEW(arena, double, max_lobes + 1),
        .diagonal = BP_NEW(arena, double, stride),
        .concave = BP_NEW(arena, double, stride),
        .step = BP_NEW(arena, double, stride),
        .best = BP_NEW(arena, double complex, count),
        .best_multipliers = BP_NEW(arena, double complex, max_rank),
        .rhs = BP_NEW(arena, double, stride),
        .correction = BP_NEW(arena, double, stride),
        .terms = BP_NEW(arena, double complex, stride),
        .look_terms = BP_NEW(arena, double complex, stride),
        .lobe_vectors = BP_NEW(arena, double complex, (max_lobes * stride)),
        .lobe_responses = BP_NEW(arena, double complex, max_lobes),
        .changes = BP_NEW(arena, double complex, max_rank),
    };
    bp_hessian_create(&sqp.hessian, count, 2 * max_rank + BP_ROWS_PER_LOBE * max_lobes, max_lobes + 1, arena);
    if (!arena->failed)
        init_positions(&sqp);
    return bp_arena_copy(arena, &sqp, 1, sizeof sqp);
}

static void find_lobes(bp_sqp *sqp) {
    double min_ratio = min_lobe_ratio / bp_square(1 + bp_max(sqp->result.excess, 0));
    if (sqp->constraints->mask->is_relative_to_look)
        sqp->reference = bp_magnitude(sqp->responses[sqp->rank + BP_LOOK_VECTOR]);
    const bp_lobe *peaks;
    size_t count = bp_find_sidelobes(sqp->constraints, sqp->excitations, min_ratio, &peaks);
    double limit = sqp->max_level * sqp->reference;
    sqp->result.excess = count > 0 ? sqrt(peaks->power) / limit - 1 : -1;
    while (count > 0 && peaks[count - 1].power < min_lobe_ratio * limit * limit)
        count--;
    memcpy(sqp->lobes, peaks, count * sizeof *peaks);
    sqp->lobe_count = count;
}

static void evaluate_iterate(bp_sqp *sqp) {
    size_t rank = sqp->rank;
    sqp->kernels->compute_responses(sqp, rank + BP_EXTRA_VECTORS, sqp->excitations, sqp->responses);
    sqp->output_power = sqp->noise_power + bp_energy(rank, sqp->responses);
    sqp->result.cost = log(sqp->output_power / bp_power(sqp->responses[rank + BP_DESIRED_VECTOR]));
    if (sqp->max_level > 0)
        find_lobes(sqp);
}

/* Second-order correction: restores the interferer responses to `predicted`, reusing the factored Hessian. */
static void correct_nulls(bp_sqp *sqp, double scale) {
    double complex *errors = sqp->changes;
    sqp->kernels->compute_responses(sqp, sqp->rank, sqp->excitations, errors);
    for (size_t k = 0; k < sqp->rank; k++)
        errors[k] = scale * (errors[k] - sqp->predicted[k]);
    if (bp_energy(sqp->rank, errors) < 5 * cost_tolerance)
        return;
    sqp->hessian.dense->multiply(1, sqp->element_count, 2 * sqp->rank, (const double *)errors, false,
                                 sqp->hessian.rows, sqp->rhs);
    bp_hessian_solve(&sqp->hessian, sqp->rhs, sqp->correction);
    sqp->kernels->rotate_phases(sqp, sqp->correction, -1);
}

static void apply_step(bp_sqp *sqp, double fraction) {
    double power = bp_predict_output_power(sqp);
    for (size_t n = 0; n < sqp->element_count; n++)
        sqp->terms[n] = CMPLX(0, sqp->step[n]) * sqp->excitations[n];
    sqp->kernels->compute_responses(sqp, sqp->rank, sqp->terms, sqp->changes);
    for (size_t k = 0; k < sqp->rank; k++) {
        sqp->predicted[k] = sqp->responses[k] + fraction * sqp->changes[k];
        sqp->null_multipliers[k] = (sqp->responses[k] + sqp->changes[k]) / power;
    }
    sqp->kernels->rotate_phases(sqp, sqp->step, fraction);
    correct_nulls(sqp, sqrt(2 / power));
    evaluate_iterate(sqp);
}

static void restore_best(bp_sqp *sqp) {
    memcpy(sqp->excitations, sqp->best, sqp->element_count * sizeof *sqp->excitations);
    evaluate_iterate(sqp);
    memcpy(sqp->predicted, sqp->responses, sqp->rank * sizeof *sqp->predicted);
}

static void init_problem(bp_sqp *sqp, const bp_sinr_objective *objective, double max_level,
                         const double complex *excitations) {
    size_t count = sqp->element_count, bytes = count * sizeof *excitations,
           rank = sqp->rank = objective->rank;
    for (size_t k = 0; k < rank; k++)
        memcpy(sqp->vectors + k * sqp->stride, objective->factors + k * count, bytes);
    memcpy(sqp->vectors + (rank + BP_DESIRED_VECTOR) * sqp->stride, objective->desired, bytes);
    memcpy(sqp->vectors + (rank + BP_LOOK_VECTOR) * sqp->stride, sqp->constraints->steering, bytes);
    sqp->noise_power = bp_compute_output_noise(objective, excitations);
    sqp->max_level = max_level;
    double total_inr = bp_energy(rank * count, objective->factors) / objective->noise_power;
    sqp->max_penalty = bp_max(penalty_cap_factor * sqrt(total_inr), min_penalty_cap);
    sqp->reference = bp_compute_mask_reference(sqp->constraints, excitations);
    sqp->result = (bp_sqp_result){.excess = max_level > 0 ? 1 : -1, .duality_gap = INFINITY};
    sqp->convexity_index = sqp->lobe_count = sqp->active_count = 0;
    memset(sqp->excitations, 0, sqp->stride * sizeof *excitations);
    memcpy(sqp->best, excitations, bytes);
    restore_best(sqp);
    for (size_t k = 0; k < rank; k++)
        sqp->null_multipliers[k] = sqp->responses[k] / sqp->output_power;
}

/* Exact penalty function: cost + penalty * max(excess + BP_MASK_MARGIN / 2, 0). */
static double compute_merit(const bp_sqp_result *result, double penalty) {
    return result->cost + penalty * bp_max(result->excess + BP_MASK_MARGIN / 2, 0);
}

static double compute_step_norm(const bp_sqp *sqp) {
    double norm = 0;
    for (size_t n = 0; n < sqp->element_count; n++)
        norm = bp_max(norm, fabs(sqp->step[n]));
    return norm;
}

/* Whether the iterate is feasible and the predicted reduction negligible. A desired signal in the covariance
 * flattens the cost, so the tolerance scales with diagonal_norm. */
static bool has_converged(const bp_sqp *sqp) {
    double predicted_reduction = fabs(bp_dot(sqp->element_count, bp_get_cost_gradient(sqp), sqp->step));
    double prediction_error = sqp->output_power / bp_predict_output_power(sqp) - 1;
    return sqp->result.excess <= 0 && predicted_reduction + fabs(prediction_error) <
                                          2 * cost_tolerance * bp_min(sqp->diagonal_norm / 2, 1);
}

/* Index of the known minimum that the iterate is converging to, or known->count if there is none. */
static size_t find_known_minimum(const bp_sqp *sqp, const bp_minima *known) {
    double min_overlap =
        bp_energy(sqp->element_count, sqp->excitations) * (1 - duplicate_rms_rad * duplicate_rms_rad / 2);
    for (size_t i = 0; i < known->count; i++) {
        double complex overlap;
        sqp->hessian.dense->compute_inner_products(
            1, sqp->element_count, known->excitations + i * sqp->element_count, sqp->excitations, &overlap);
        if (bp_power(overlap) > min_overlap * min_overlap &&
            sqp->result.cost > known->results[i].cost - duplicate_cost)
            return i;
    }
    return known->count;
}

typedef struct trust_region {
    double radius, damping, penalty;
    bp_sqp_result best;
    int failure_count;      /* steps since the best iterate */
    double first_length;    /* of the first of those steps */
    double previous_excess; /* of the best iterate, at the last stall check */
} trust_region;

/* Watchdog technique: a full step along a narrow, curved null often raises the cost until the next step (the
 * Maratos effect). So the best iterate is restored, with a smaller radius, only after
 * max_consecutive_failures steps without improvement. */
static void run_watchdog_step(bp_sqp *sqp, trust_region *region) {
    size_t null_bytes = sqp->rank * sizeof *sqp->null_multipliers;
    double length = compute_step_norm(sqp);
    if (region->failure_count == 0) {
        region->best.duality_gap = sqp->result.duality_gap;
        region->first_length = bp_min(length, region->radius);
    }
    apply_step(sqp, bp_min(region->radius / length, 1));
    if (region->failure_count == 0)
        memcpy(sqp->best_multipliers, sqp->null_multipliers, null_bytes);
    region->damping = bp_clamp(length > region->radius ? 2 * region->damping : region->damping / 3,
                               min_damping, max_damping);
    if (compute_merit(&sqp->result, region->penalty) < compute_merit(&region->best, region->penalty)) {
        region->best = sqp->result;
        memcpy(sqp->best, sqp->excitations, sqp->element_count * sizeof *sqp->best);
        region->radius = bp_min(2 * region->radius, max_step_rad);
        region->failure_count = 0;
    } else if (++region->failure_count == max_consecutive_failures) {
        restore_best(sqp);
        memcpy(sqp->null_multipliers, sqp->best_multipliers, null_bytes);
        region->radius = region->first_length / 3;
        region->damping = bp_clamp(4 * region->damping, backtrack_damping, max_damping);
        region->failure_count = 0;
    }
}

static bool has_stalled(const bp_sqp *sqp, trust_region *region, double required_penalty) {
    double reduction = region->previous_excess - region->best.excess;
    region->previous_excess = region->best.excess;
    return required_penalty >= sqp->max_penalty && region->best.excess > BP_SMALL_EXCESS && reduction >= 0 &&
           reduction < min_excess_reduction * region->best.excess;
}

bp_sqp_result bp_sqp_solve(bp_sqp *sqp, const bp_sinr_objective *objective, double max_level,
                           const bp_minima *known, double complex *excitations) {
    size_t bytes = sqp->element_count * sizeof *excitations;
    init_problem(sqp, objective, max_level, excitations);
    trust_region region = {max_step_rad, min_damping, .best = sqp->result, .previous_excess = INFINITY};
    for (int iteration = 0; iteration < max_iterations && region.radius > min_step_rad; iteration++) {
        size_t index = known ? find_known_minimum(sqp, known) : 0;
        if (known && index < known->count) {
            memcpy(excitations, known->excitations + index * sqp->element_count, bytes);
            return known->results[index];
        }
        double budget = bp_min(penalty_growth * (region.penalty + 1), sqp->max_penalty);
        double required_penalty = penalty_margin * bp_sqp_compute_step(sqp, region.damping, budget);
        if (isnan(required_penalty))
            break;
        double penalty = region.penalty = bp_max(required_penalty, (region.penalty + required_penalty) / 2);
        if (has_converged(sqp) &&
            compute_merit(&sqp->result, penalty) <
                compute_merit(&region.best, penalty) + cost_tolerance + penalty * BP_MASK_MARGIN) {
            memcpy(excitations, sqp->excitations, bytes);
            return sqp->result;
        }
        if (known && iteration % stall_interval == 0 && has_stalled(sqp, &region, required_penalty))
            break;
        run_watchdog_step(sqp, &region);
    }
    memcpy(excitations, sqp->best, bytes);
    return region.best;
}

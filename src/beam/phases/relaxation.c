/* Cutting-plane method: the mask covers a continuum of directions, but few are active. The problem starts
 * with no mask constraints, adds one at each peak that violates the mask, and drops inactive ones.
 *
 * Normalisation: the squared amplitudes sum to element_count, responses are divided by max_gain, and the
 * noise power is 1. */
#include "beam/phases/relaxation.h"

#include "linalg/hermitian.h"
#include "optim/sdp.h"
#include <string.h>

constexpr int max_iterations = 40;
constexpr int mixing_angle_count = 12;

/* The SDP has capacity for the constraints that this many iterations can add. */
constexpr int max_stored_iterations = 5;

constexpr double solver_tolerance = 1e-5;
/* Constraints are 0.004 dB below the mask; one is added only where a peak exceeds the mask itself. */
constexpr double mask_margin = 1e-3;
/* A constraint is dropped if its slack exceeds this fraction of the mask level. */
constexpr double max_relative_slack = 0.3;
/* The rank penalty starts at this fraction of the output power, and grows slowly to track the optimum. */
constexpr double initial_penalty = 0.1;
constexpr double penalty_growth = 3;
/* W has rank one if at most this fraction of its trace is outside the dominant eigenvalue. */
constexpr double rank_tolerance = 2e-5;
/* Relative to the largest: the eigenvalues of W used for its pattern, and for rounding to rank one. */
constexpr double min_eigenvalue = 1e-6;
constexpr double min_mixed_eigenvalue = 0.01;
/* Penalty on violating the mask and gain constraints, relative to the cost's norm; it outweighs any null. */
constexpr double slack_penalty = 10;

struct bp_relaxation {
    const bp_beam_constraints *constraints;
    bp_sdp sdp;
    bp_eigensolver *eigensolver;
    size_t element_count, fixed_count; /* fixed_count constraints precede those of the mask */
    double scale;                      /* of the amplitudes */
    bp_sdp_constraint mask_constraint;
    double complex *covariance, *scratch;
    double complex *factors; /* eigenvectors of conj(W), scaled by sqrt(eigenvalue) */
    double eigenvalues[BP_RELAXATION_MAX_ELEMENTS];
    size_t rank;
};

bp_status bp_relaxation_check_size(const bp_manifold *manifold, const char *option, bp_error *error) {
    if (manifold->element_count > BP_RELAXATION_MAX_ELEMENTS)
        return bp_fail(error, BP_ERROR_USAGE, "%s supports up to %d elements, but --array has %zu", option,
                       BP_RELAXATION_MAX_ELEMENTS, manifold->element_count);
    return BP_OK;
}

bp_relaxation *bp_relaxation_create(const bp_beam_constraints *constraints, bp_arena *arena) {
    size_t count = constraints->manifold->element_count;
    bp_relaxation *r = BP_NEW(arena, bp_relaxation, 1);
    if (!r)
        return nullptr;
    *r = (bp_relaxation){.constraints = constraints,
                         .eigensolver = bp_eigensolver_create(count, arena),
                         .element_count = count,
                         .fixed_count = count + 1,
                         .scale = sqrt((double)count / bp_dot(count, constraints->mask->amplitudes,
                                                              constraints->mask->amplitudes)),
                         .covariance = BP_NEW(arena, double complex, (count * count)),
                         .scratch = BP_NEW(arena, double complex, (count * count)),
                         .factors = BP_NEW(arena, double complex, (count * count))};
    bp_sdp_create(&r->sdp, count, 1 + max_stored_iterations * constraints->max_lobes, arena);
    return r;
}

static void add_outer_product(size_t count, double gain, const double complex *vector,
                              double complex *matrix) {
    for (size_t c = 0; c < count; c++)
        for (size_t n = 0; n < count; n++)
            matrix[c * count + n] += gain * vector[n] * conj(vector[c]);
}

static void normalise_response(const bp_relaxation *r, const double complex *response,
                               double complex *vector) {
    for (size_t n = 0; n < r->element_count; n++)
        vector[n] = response[n] / (r->scale * r->constraints->max_gain);
}

/* The caller sets the relations and bounds of the constraints: the diagonal's, then the gain's. */
static void init_problem(bp_relaxation *r, const bp_sinr_objective *objective) {
    size_t count = r->element_count;
    for (size_t k = 0; k < count * count; k++)
        r->covariance[k] = k % (count + 1) == 0 ? objective->relative_noise[k / count] / (double)count : 0;
    for (size_t k = 0; k < objective->rank; k++)
        add_outer_product(count, 1 / (objective->noise_power * (double)count), objective->factors + k * count,
                          r->covariance);
    memcpy(r->sdp.cost, r->covariance, count * count * sizeof *r->covariance);
    r->sdp.constraint_count = count;
    memset(r->sdp.constraints, 0, count * sizeof *r->sdp.constraints);
    normalise_response(r, objective->desired, bp_sdp_add_constraint(&r->sdp, (bp_sdp_constraint){}));
}

static void decompose_solution(bp_relaxation *r) {
    size_t count = r->element_count;
    /* In row-major order the column-major W is conj(W), whose eigenvectors are excitations. */
    bp_compute_eigenvalues(r->eigensolver, count,
                           memcpy(r->scratch, r->sdp.matrix, count * count * sizeof *r->scratch),
                           r->eigenvalues);
    for (r->rank = 0;
         r->rank < count && (r->rank < 2 || r->eigenvalues[r->rank] > min_eigenvalue * r->eigenvalues[0]);
         r->rank++) {
        double complex *factor = r->factors + r->rank * count;
        bp_compute_eigenvector(r->eigensolver, r->rank, factor);
        bp_scale_vector(count, sqrt(bp_max(r->eigenvalues[r->rank], 0)), factor);
    }
}

static void drop_inactive_constraints(bp_relaxation *r, double max_level) {
    bp_sdp *sdp = &r->sdp;
    size_t kept = r->fixed_count, bytes = r->element_count * sizeof(double complex);
    bool is_near_capacity = sdp->constraint_count + r->constraints->max_lobes > sdp->capacity;
    for (size_t i = kept; i < sdp->constraint_count; i++)
        if (sdp->slacks[i] < (is_near_capacity ? mask_margin : max_relative_slack) * max_level)
            memmove(bp_sdp_get_vector(sdp, kept++), bp_sdp_get_vector(sdp, i), bytes);
    sdp->constraint_count = kept;
}

/* Adds a constraint at each peak of W's pattern that violates the mask. Returns whether any does. */
static bool add_cutting_planes(bp_relaxation *r) {
    const bp_beam_constraints *constraints = r->constraints;
    if (constraints->mask->max_sidelobe_level == 0)
        return false;
    double max_level =
        (r->mask_constraint.bound - r->mask_constraint.t_coefficient * r->sdp.t) * (1 + mask_margin);
    drop_inactive_constraints(r, max_level);
    const bp_lobe *peaks = nullptr;
    size_t peak_count =
        bp_scan_find_peaks(constraints->sidelobe_scan,
                           &(bp_pattern_weights){constraints->gains, r->rank, r->factors, false}, 0, &peaks);
    double limit = max_level * bp_square(r->scale * constraints->max_gain);
    for (size_t i = 0; i < peak_count && peaks[i].power > limit && r->sdp.constraint_count < r->sdp.capacity;
         i++) {
        double complex *vector = bp_sdp_add_constraint(&r->sdp, r->mask_constraint);
        bp_compute_point_response(constraints, peaks[i].point, vector);
        normalise_response(r, vector, vector);
    }
    return peak_count > 0 && peaks->power > limit;
}

/* Mask relative to the look gain, for a desired response of 1. With steering = c desired + residual, the look
 * gain is at most |c| + e sqrt(t), where e is the residual's maximum response. Its square is therefore at
 * most (1 + e)(|c|^2 + e t). */
static bp_sdp_constraint bound_look_relative_mask(const bp_beam_constraints *constraints,
                                                  const double complex *desired) {
    size_t count = constraints->manifold->element_count;
    double complex c;
    constraints->manifold->dense->compute_inner_products(1, count, desired, constraints->steering, &c);
    c /= bp_energy(count, desired);
    double e = 0;
    for (size_t n = 0; n < count; n++)
        e += constraints->mask->amplitudes[n] * bp_magnitude(constraints->steering[n] - c * desired[n]) /
             constraints->max_gain;
    double level = bp_square(constraints->mask->max_sidelobe_level) * (1 + e);
    return (bp_sdp_constraint){BP_AT_MOST, -level * e, level * bp_power(c)};
}

/* Charnes-Cooper transformation: X = t W, with t such that the desired response is 1. */
double bp_relaxation_compute_bound(bp_relaxation *r, const bp_sinr_objective *objective) {
    const bp_pattern_mask *mask = r->constraints->mask;
    init_problem(r, objective);
    for (size_t n = 0; n < r->element_count; n++)
        r->sdp.constraints[n].t_coefficient = -bp_square(r->scale * mask->amplitudes[n]);
    r->sdp.constraints[r->element_count].bound = 1;
    r->sdp.t_cost = 0;
    r->mask_constraint = mask->is_relative_to_look
                             ? bound_look_relative_mask(r->constraints, objective->desired)
                             : (bp_sdp_constraint){BP_AT_MOST, -bp_square(mask->max_sidelobe_level), 0};
    for (int iteration = 0; iteration < max_iterations; iteration++) {
        if (!bp_sdp_solve(&r->sdp, solver_tolerance))
            return NAN;
        decompose_solution(r);
        if (!add_cutting_planes(r))
            break;
    }
    return bp_square(r->scale * r->constraints->max_gain) /
           ((double)r->element_count * objective->noise_power * r->sdp.dual_objective);
}

/* Rounds W to the combination of its two dominant factors that best matches the taper. The first factor alone
 * would keep the W of a symmetric array symmetric, and of rank two, indefinitely. */
static void round_to_rank_one(const bp_relaxation *r, double complex *excitations) {
    const double *amplitudes = r->constraints->mask->amplitudes;
    const double complex *first = r->factors, *second = r->factors + (r->rank > 1 ? r->element_count : 0);
    double best_fit = -1;
    double complex best_rotation = 0;
    for (int step = 0; step < mixing_angle_count; step++) {
        double complex rotation = r->eigenvalues[1] > min_mixed_eigenvalue * r->eigenvalues[0]
                                      ? bp_cis(2 * M_PI * step / mixing_angle_count)
                                      : 0;
        double fit = 0;
        for (size_t n = 0; n < r->element_count; n++)
            fit += amplitudes[n] * bp_magnitude(first[n] + rotation * second[n]);
        best_rotation = fit > best_fit ? rotation : best_rotation;
        best_fit = bp_max(fit, best_fit);
    }
    for (size_t n = 0; n < r->element_count; n++)
        excitations[n] = amplitudes[n] * bp_phasor(first[n] + best_rotation * second[n]);
}

/* cost = covariance + penalty (I - u u^H) / element_count, for the unit vector u along conj(excitations). */
static void penalise_rank(bp_relaxation *r, double penalty, const double complex *excitations) {
    size_t count = r->element_count;
    double complex direction[BP_RELAXATION_MAX_ELEMENTS];
    for (size_t n = 0; n < count; n++)
        direction[n] = conj(excitations[n]);
    for (size_t k = 0; k < count * count; k++)
        r->sdp.cost[k] = r->covariance[k] + (k % (count + 1) == 0 ? penalty / (double)count : 0);
    if (penalty > 0)
        add_outer_product(count, -penalty / ((double)count * bp_energy(count, direction)), direction,
                          r->sdp.cost);
}

/* A mask relative to the look gain needs rank-two constraints, so it uses the previous solution's gain. */
static void set_mask_level(bp_relaxation *r, double look_power) {
    const bp_pattern_mask *mask = r->constraints->mask;
    double level = bp_square(mask->max_sidelobe_level) * (mask->is_relative_to_look ? look_power : 1) /
                   (1 + mask_margin);
    r->mask_constraint = (bp_sdp_constraint){BP_AT_MOST, -level, level};
    for (size_t i = r->fixed_count; i < r->sdp.constraint_count; i++)
        r->sdp.constraints[i] = r->mask_constraint;
}

void bp_relaxation_set_objective(bp_relaxation *r, const bp_sinr_objective *objective) {
    init_problem(r, objective);
    for (size_t n = 0; n < r->element_count; n++)
        r->sdp.constraints[n].bound = bp_square(r->scale * r->constraints->mask->amplitudes[n]);
}

void bp_relaxation_refine_rank(bp_relaxation *r, double min_gain, double complex *excitations) {
    constexpr double max_penalty = 1e4; /* relative to the covariance's norm; more has no effect */
    bp_sdp *sdp = &r->sdp;
    sdp->constraints[r->element_count] = (bp_sdp_constraint){BP_AT_LEAST, 1, min_gain * min_gain};
    set_mask_level(r, 1);
    double norm = sqrt(bp_energy(r->element_count * r->element_count, r->covariance)), penalty = 0;
    for (int iteration = 0; iteration < max_iterations && penalty < max_penalty * norm; iteration++) {
        penalise_rank(r, penalty, excitations);
        sdp->t_cost = slack_penalty * (norm + penalty / (double)r->element_count);
        bp_sdp_solve(sdp, solver_tolerance);
        decompose_solution(r);
        round_to_rank_one(r, excitations);
        set_mask_level(r, min_gain * min_gain - sdp->t + sdp->slacks[r->element_count]);
        bool has_rank_one = r->eigenvalues[0] > (1 - rank_tolerance) * (double)r->element_count;
        if (!add_cutting_planes(r) && has_rank_one)
            break;
        if (!has_rank_one)
            penalty = penalty > 0 ? penalty * penalty_growth : initial_penalty * sdp->primal_objective;
    }
}

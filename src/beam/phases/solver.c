#include "beam/phases/solver.h"

#include "core/random.h"
#include <string.h>

/* Costs are natural logarithms of power. */
constexpr double tenth_db = 0.023;
constexpr double one_db = 0.23;

/* An infeasible mask is raised to 1 dB above the best level found, since that 1 dB costs every null. */
constexpr double mask_relaxation = 1.12;

/* Element counts. Larger arrays have fewer poor local minima, and each start takes longer. */
constexpr int small_array_limit = 16;
constexpr int many_starts_limit = 24;
constexpr int medium_array_limit = 32;
constexpr int large_array_limit = 128;

/* Starts before a feasible point is sought without interferers, and starts allowed under a relaxed mask. */
constexpr int max_infeasible_starts = 2;
constexpr int max_relaxed_starts = 3;

/* How an initial point is generated. No single kind reaches every minimum, so they are used in rotation. */
typedef struct start_kind {
    double perturbation_rad; /* half-width of the uniform phase perturbation */
    bool is_near_best;       /* perturb the best solution so far, not the steered taper */
    bool is_filtered;
} start_kind;

/* The first start is perturbed too, or the phases of a symmetric array would stay symmetric. */
static const start_kind first_start = {0.02, false, false};
static const start_kind unmasked_starts[] = {
    {M_PI, false, true}, {M_PI, false, false}, {M_PI, false, true}, {1.2, false, false}};
/* The two lists below apply with a mask. */
static const start_kind small_array_starts[] = {
    {1.2, true, true}, {M_PI, false, true}, {1.2, false, false}, {2, false, true}, {M_PI, false, false}};
/* In a large array nulls cost little, and the best minima within a mask are near the steered taper. */
static const start_kind large_array_starts[] = {
    {1.2, false, false}, {M_PI, false, false}, {0.7, false, false}};

static size_t get_max_starts(size_t count) {
    return count <= many_starts_limit    ? 32
           : count <= medium_array_limit ? 12
           : count <= large_array_limit  ? 3
                                         : 1;
}

void bp_solver_create(bp_solver *solver, const bp_beam_constraints *constraints, size_t max_rank,
                      bp_arena *arena) {
    size_t count = constraints->manifold->element_count, max_minima = get_max_starts(count) + 1;
    *solver = (bp_solver){.constraints = constraints,
                          .sqp = bp_sqp_create(constraints, max_rank, arena),
                          .minima = {0, BP_NEW(arena, double complex, (max_minima * count)),
                                     BP_NEW(arena, bp_sqp_result, max_minima)},
                          .unmasked = BP_NEW(arena, double complex, count),
                          .weights = BP_NEW(arena, double complex, count),
                          .last_weights = BP_NEW(arena, double complex, count)};
    bp_inverse_create(&solver->inverse, constraints->manifold, max_rank, arena);
}

/* Projected inverse iteration: alternately multiplies by R^-1 and restores the taper's amplitudes. It costs
 * about one SQP step, and finds minima with deep nulls but small basins of attraction. */
static void apply_inverse_iteration(bp_solver *solver, double complex *excitations) {
    constexpr int iteration_count = 12;
    constexpr double momentum = 0.9; /* extrapolation, which saves most of the iterations */
    size_t count = solver->constraints->manifold->element_count;
    for (int i = 0; i < iteration_count; i++) {
        for (size_t n = 0; n < count; n++)
            excitations[n] = conj(excitations[n]);
        bp_inverse_apply(&solver->inverse, excitations, solver->weights);
        for (size_t n = 0; n < count; n++) {
            double complex filtered = solver->weights[n];
            if (i > 0 && i + 1 < iteration_count)
                solver->weights[n] += momentum * (filtered - solver->last_weights[n]);
            solver->last_weights[n] = filtered;
        }
        bp_steer_taper(solver->constraints, solver->weights, excitations);
    }
}

typedef struct multistart {
    const bp_sinr_objective *objective;
    double max_level;
    double min_cost; /* lower bound */
    size_t max_starts;
    const double complex *guess; /* tried before the generated starts; may be nullptr */
} multistart;

static start_kind get_start_kind(const multistart *search, size_t index, size_t count) {
    if (index == 0)
        return first_start;
    if (search->max_level == 0)
        return unmasked_starts[(index - 1) % BP_COUNT(unmasked_starts)];
    return count <= small_array_limit ? small_array_starts[(index - 1) % BP_COUNT(small_array_starts)]
                                      : large_array_starts[(index - 1) % BP_COUNT(large_array_starts)];
}

static void generate_start(bp_solver *solver, const multistart *search, size_t index,
                           const double complex *best, double complex *start) {
    size_t count = solver->constraints->manifold->element_count;
    start_kind kind = get_start_kind(search, index, count);
    if (kind.is_near_best)
        memcpy(start, best, count * sizeof *start);
    else
        bp_steer_taper(solver->constraints, search->objective->desired, start);
    bp_random random = bp_random_seed(0, index);
    for (size_t n = 0; n < count; n++)
        start[n] *= bp_cis(bp_random_uniform(&random, -kind.perturbation_rad, kind.perturbation_rad));
    if (kind.is_filtered && search->objective->rank > 0)
        apply_inverse_iteration(solver, start);
}

static bool is_better(const bp_sqp_result *a, const bp_sqp_result *b) {
    return a->excess > 0 || b->excess > 0 ? bp_max(a->excess, 0) < bp_max(b->excess, 0) : a->cost < b->cost;
}

/* Whether the last minimum differs from all earlier ones. Infeasible results count as one minimum. */
static bool is_new_minimum(const bp_minima *minima) {
    const bp_sqp_result *last = &minima->results[minima->count - 1];
    for (const bp_sqp_result *old = minima->results; old < last; old++)
        if (old->excess > 0 ? last->excess > 0 : last->excess <= 0 && fabs(old->cost - last->cost) < tenth_db)
            return false;
    return true;
}

/* The number of starts grows with the possible cost reduction and with the number of distinct minima. */
static double compute_required_starts(const multistart *search, double max_improvement, size_t distinct_count,
                                      size_t count) {
    if (max_improvement < (count > medium_array_limit && search->max_level > 0 ? one_db : tenth_db))
        return 0;
    /* An unconstrained run takes a third of the time. */
    double max_factor = search->max_level > 0 ? 8 : 16;
    double factor = max_improvement < one_db ? 1 : max_improvement < 3 * one_db ? 6 : max_factor;
    return 1 + factor * sqrt((double)distinct_count);
}

static bp_sqp_result run_multistart(bp_solver *solver, multistart search, double complex *excitations) {
    size_t count = solver->constraints->manifold->element_count, bytes = count * sizeof *excitations,
           start_count = 0, distinct_count = 0;
    bp_minima *minima = &solver->minima;
    bp_sqp_result best = {INFINITY, INFINITY, INFINITY};
    for (minima->count = 0; start_count < search.max_starts;) {
        double complex *trial = minima->excitations + minima->count * count;
        if (search.guess && minima->count == 0)
            memcpy(trial, search.guess, bytes);
        else
            generate_start(solver, &search, start_count++, excitations, trial);
        bp_sqp_result result = bp_sqp_solve(solver->sqp, search.objective, search.max_level, minima, trial);
        minima->results[minima->count++] = result;
        distinct_count += is_new_minimum(minima);
        if (is_better(&result, &best) || !isfinite(best.cost)) {
            best = result;
            memcpy(excitations, trial, bytes);
        }
        if (best.excess > BP_SMALL_EXCESS && search.objective->rank > 0 &&
            start_count >= max_infeasible_starts)
            break;
        double max_improvement =
            best.excess > 0 ? INFINITY : bp_min(best.duality_gap, best.cost - search.min_cost);
        if ((double)start_count >= compute_required_starts(&search, max_improvement, distinct_count, count))
            break;
    }
    return best;
}

/* Feasibility restoration: the interferers may have kept every start outside the mask, so this solves without
 * them first. If that is infeasible too, the mask is relaxed by mask_relaxation. */
static void restore_feasibility(bp_solver *solver, const bp_sinr_objective *objective, double excess,
                                double complex *excitations) {
    size_t count = solver->constraints->manifold->element_count;
    bp_sinr_objective noise_only = *objective;
    noise_only.rank = 0;
    multistart search = {&noise_only, solver->constraints->mask->max_sidelobe_level, -INFINITY,
                         objective->rank > 0 ? (get_max_starts(count) + 1) / 2 : 0, nullptr};
    double noise_only_excess = run_multistart(solver, search, solver->unmasked).excess;
    search = (multistart){objective, search.max_level, -INFINITY, get_max_starts(count),
                          noise_only_excess < excess ? solver->unmasked : excitations};
    if (noise_only_excess > 0) {
        search.max_level *= (1 + bp_min(excess, noise_only_excess)) * mask_relaxation;
        search.max_starts = bp_min_size(search.max_starts, max_relaxed_starts);
    }
    if (run_multistart(solver, search, excitations).excess > 0 && noise_only_excess <= 0)
        memcpy(excitations, solver->unmasked, count * sizeof *excitations);
}

/* The SINR is bounded by that of the steered taper in noise alone, and by the MVDR value a^H R^-1 a. */
static double compute_cost_lower_bound(bp_solver *solver, const bp_sinr_objective *objective) {
    size_t count = solver->constraints->manifold->element_count;
    double complex *weights = solver->weights;
    bp_steer_taper(solver->constraints, objective->desired, weights);
    double noise_only_sinr = bp_power(bp_dot_unconjugated(count, weights, objective->desired)) /
                             bp_compute_output_noise(objective, weights);
    bp_inverse_apply(&solver->inverse, objective->desired, weights);
    return -log(bp_min(bp_dot(2 * count, (const double *)objective->desired, (const double *)weights),
                       noise_only_sinr));
}

double bp_solve_phases(bp_solver *solver, const bp_sinr_objective *objective, const double complex *start,
                       double complex *excitations) {
    size_t count = solver->constraints->manifold->element_count;
    double max_level = solver->constraints->mask->max_sidelobe_level;
    bp_inverse_factorise(&solver->inverse, objective);
    multistart search = {objective, 0, compute_cost_lower_bound(solver, objective),
                         max_level > 0 ? 1 : get_max_starts(count), start};
    bp_sqp_result unmasked = run_multistart(solver, search, max_level > 0 ? solver->unmasked : excitations);
    if (max_level > 0) {
        search =
            (multistart){objective, max_level, bp_max(unmasked.cost - unmasked.duality_gap, search.min_cost),
                         get_max_starts(count), start ? start : solver->unmasked};
        double excess = run_multistart(solver, search, excitations).excess;
        if (excess > 0)
            restore_feasibility(solver, objective, excess, excitations);
    }
    return exp(-unmasked.cost);
}

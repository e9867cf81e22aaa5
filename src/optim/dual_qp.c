/* The Lawson-Hanson active-set method. One Cholesky factor is updated as the free set changes. */
#include "optim/dual_qp.h"

#include "linalg/cholesky.h"
#include <string.h>

/* Regularisation that keeps the factor nonsingular when constraints are linearly dependent. */
constexpr double relative_ridge = 1e-9;
constexpr double absolute_ridge = 1e-14;
constexpr double tolerance = 1e-7;

struct bp_dual_qp {
    size_t capacity, free_count;
    size_t *free_indices; /* the entries of x that may be positive (the passive set) */
    double *factor;       /* Cholesky factor of Q on the free variables, in the format of cholesky.h */
    double *diagonal;     /* L_ii, whose reciprocals are in `factor` */
    double *minimiser, *ones, *violations;
};

bp_dual_qp *bp_dual_qp_create(size_t max_count, bp_arena *arena) {
    bp_dual_qp solver = {
        .capacity = max_count,
        .free_indices = BP_NEW(arena, size_t, max_count),
        .factor = BP_NEW(arena, double, (max_count * max_count)),
        .diagonal = BP_NEW(arena, double, max_count),
        .minimiser = BP_NEW(arena, double, max_count),
        .ones = BP_NEW(arena, double, max_count),
        .violations = BP_NEW(arena, double, max_count),
    };
    return bp_arena_copy(arena, &solver, 1, sizeof solver);
}

static double *get_factor_row(const bp_dual_qp *solver, size_t i) {
    return solver->factor + i * solver->capacity;
}

/* x = Q^-1 x, on the free variables. */
static void solve_free_system(const bp_dual_qp *solver, double *x) {
    bp_cholesky_substitute_forward(solver->factor, solver->free_count, solver->capacity, x);
    bp_cholesky_substitute_back(solver->factor, solver->free_count, solver->capacity, x);
}

static void add_free_variable(bp_dual_qp *solver, size_t index, const double *q_row) {
    double *row = get_factor_row(solver, solver->free_count);
    for (size_t i = 0; i < solver->free_count; i++)
        row[i] = q_row[solver->free_indices[i]];
    bp_cholesky_substitute_forward(solver->factor, solver->free_count, solver->capacity, row);
    double pivot = bp_max(q_row[index] - bp_dot(solver->free_count, row, row), 0);
    solver->diagonal[solver->free_count] = sqrt(pivot + relative_ridge * fabs(q_row[index]) + absolute_ridge);
    row[solver->free_count] = 1 / solver->diagonal[solver->free_count];
    solver->free_indices[solver->free_count++] = index;
}

/* Deletes row `position` of the factor, and restores the triangular form by Givens rotations. */
static void remove_free_variable(bp_dual_qp *solver, size_t position) {
    solver->free_count--;
    for (size_t i = position; i < solver->free_count; i++) {
        solver->free_indices[i] = solver->free_indices[i + 1];
        memcpy(get_factor_row(solver, i), get_factor_row(solver, i + 1), (i + 1) * sizeof(double));
        get_factor_row(solver, i)[i + 1] = solver->diagonal[i + 1];
    }
    for (size_t j = position; j < solver->free_count; j++) {
        double *pivot_pair = get_factor_row(solver, j) + j;
        double scale = 1 / sqrt(pivot_pair[0] * pivot_pair[0] + pivot_pair[1] * pivot_pair[1]);
        double c = pivot_pair[0] * scale, s = pivot_pair[1] * scale;
        for (size_t i = j; i < solver->free_count; i++) {
            double *pair = get_factor_row(solver, i) + j, first = pair[0];
            pair[0] = c * first + s * pair[1];
            pair[1] = c * pair[1] - s * first;
        }
        solver->diagonal[j] = pivot_pair[0];
        pivot_pair[0] = scale;
    }
}

/* Sets `minimiser` on the free variables, ignoring x >= 0. Returns the multiplier of sum(x) <= max_sum. */
static double solve_subproblem(bp_dual_qp *solver, const double *b, double max_sum) {
    double sum = 0, ones_sum = 0;
    for (size_t i = 0; i < solver->free_count; i++) {
        solver->minimiser[i] = b[solver->free_indices[i]];
        solver->ones[i] = 1;
    }
    solve_free_system(solver, solver->minimiser);
    for (size_t i = 0; i < solver->free_count; i++)
        sum += solver->minimiser[i];
    if (sum <= max_sum)
        return 0;
    solve_free_system(solver, solver->ones);
    for (size_t i = 0; i < solver->free_count; i++)
        ones_sum += solver->ones[i];
    double sum_multiplier = (sum - max_sum) / ones_sum;
    for (size_t i = 0; i < solver->free_count; i++)
        solver->minimiser[i] -= sum_multiplier * solver->ones[i];
    return sum_multiplier;
}

/* Moves x toward `minimiser`. Returns false if a free variable reached 0 first, and was removed. */
static bool step_toward_minimiser(bp_dual_qp *solver, double *x) {
    double fraction = 1;
    size_t blocking_position = solver->free_count;
    for (size_t i = 0; i < solver->free_count; i++) {
        double current = x[solver->free_indices[i]], minimiser = solver->minimiser[i];
        if (minimiser < 0 && current < fraction * (current - minimiser)) {
            fraction = current / (current - minimiser);
            blocking_position = i;
        }
    }
    for (size_t i = 0; i < solver->free_count; i++)
        x[solver->free_indices[i]] += fraction * (solver->minimiser[i] - x[solver->free_indices[i]]);
    if (blocking_position == solver->free_count)
        return true;
    x[solver->free_indices[blocking_position]] = 0;
    remove_free_variable(solver, blocking_position);
    return false;
}

/* Minimises over the free variables, removing those that reach 0. Returns the multiplier of the sum. */
static double minimise_over_free_set(bp_dual_qp *solver, const double *b, double max_sum, double *x) {
    double sum_multiplier;
    do
        sum_multiplier = solve_subproblem(solver, b, max_sum);
    while (!step_toward_minimiser(solver, x));
    return sum_multiplier;
}

/* Warm start: frees the positive entries of x, and scales x to satisfy sum(x) <= max_sum. */
static void initialise_free_set(bp_dual_qp *solver, size_t count, const double *q, size_t stride,
                                double max_sum, double *x) {
    double sum = 0;
    solver->free_count = 0;
    for (size_t j = 0; j < count; j++) {
        sum += x[j];
        if (x[j] > 0)
            add_free_variable(solver, j, q + j * stride);
    }
    for (size_t j = 0; sum > max_sum && j < count; j++)
        x[j] *= max_sum / sum;
}

double bp_dual_qp_solve(bp_dual_qp *solver, size_t count, const double *q, size_t stride, const double *b,
                        double max_sum, double *x) {
    initialise_free_set(solver, count, q, stride, max_sum, x);
    double sum_multiplier = minimise_over_free_set(solver, b, max_sum, x), *violations = solver->violations;
    for (size_t iteration = 0; iteration < 3 * count; iteration++) {
        memcpy(violations, b, count * sizeof *violations);
        for (size_t i = 0; i < solver->free_count; i++) {
            size_t index = solver->free_indices[i];
            for (size_t j = 0; j < count; j++)
                violations[j] -= x[index] * q[index * stride + j];
        }
        for (size_t i = 0; i < solver->free_count; i++)
            violations[solver->free_indices[i]] = 0;
        size_t most_violated = 0;
        for (size_t j = 1; j < count; j++)
            most_violated = violations[j] > violations[most_violated] ? j : most_violated;
        if (!(violations[most_violated] > sum_multiplier + tolerance))
            break;
        add_free_variable(solver, most_violated, q + most_violated * stride);
        sum_multiplier = minimise_over_free_set(solver, b, max_sum, x);
    }
    return sum_multiplier;
}

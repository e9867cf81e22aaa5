/* The HRVW/KSH/M search direction (Helmberg, Rendl, Vanderbei and Wolkowicz) with Mehrotra's
 * predictor-corrector. With rank-one constraints, the Schur complement is the Hadamard product of V^H X V and
 * V^H Z^-1 V, and the first `size` columns of V are the identity. */
#include "optim/sdp.h"

#include "linalg/complex_matrix.h"
#include <string.h>

constexpr int max_iterations = 60;
constexpr int max_backtracks = 60;

constexpr double boundary_fraction = 0.95; /* of the step to the boundary of the cone */
constexpr double backtrack_factor = 0.8;   /* shrinks a step that leaves the cone */

/* A primal or dual point, or a search direction. */
typedef struct cone_point {
    double complex *matrix;
    double *slacks, t; /* the slack of an equality is always 0 */
} cone_point;

typedef struct bp_sdp_state {
    const bp_complex_matrix_kernels *matrices;
    const bp_dense_kernels *dense;
    size_t stride, padded_size; /* column stride and element count of a padded size x size matrix */
    double complex *cost, *vectors, *adjoint; /* C, V and V^H; V excludes the diagonal constraints */
    cone_point x, z, dx, dz;
    cone_point dual_residual; /* of the dual constraints */
    cone_point target;        /* target for the complementarity product X Z */
    double *y, *dy, *primal_residual, *schur, *schur_inverse_factor;
    double complex *z_inverse, *scratch, *products[2], *gram[2];
} solver_state;

void bp_sdp_create(bp_sdp *sdp, size_t size, size_t max_vectors, bp_arena *arena) {
    size_t capacity = size + max_vectors, schur_stride = bp_get_dense_stride(capacity);
    size_t stride = bp_get_column_stride(size), padded_size = stride * size,
           adjoint_stride = bp_get_column_stride(max_vectors);
    solver_state s = {.matrices = bp_complex_matrix_kernels_for(bp_get_best_isa()),
                      .dense = bp_dense_kernels_for(bp_get_best_isa()),
                      .stride = stride,
                      .padded_size = padded_size,
                      .cost = BP_NEW(arena, double complex, padded_size),
                      .vectors = BP_NEW(arena, double complex, (stride * max_vectors)),
                      .adjoint = BP_NEW(arena, double complex, (adjoint_stride * size)),
                      .y = BP_NEW(arena, double, capacity),
                      .dy = BP_NEW(arena, double, schur_stride),
                      .primal_residual = BP_NEW(arena, double, schur_stride),
                      .schur = BP_NEW(arena, double, (schur_stride * schur_stride)),
                      .schur_inverse_factor = BP_NEW(arena, double, (schur_stride * schur_stride)),
                      .z_inverse = BP_NEW(arena, double complex, padded_size),
                      .scratch = BP_NEW(arena, double complex, padded_size)};
    cone_point *points[] = {&s.x, &s.z, &s.dx, &s.dz, &s.dual_residual, &s.target};
    for (size_t i = 0; i < BP_COUNT(points); i++)
        *points[i] =
            (cone_point){BP_NEW(arena, double complex, padded_size), BP_NEW(arena, double, capacity), 0};
    for (size_t i = 0; i < 2; i++) {
        s.products[i] = BP_NEW(arena, double complex, (stride * max_vectors));
        s.gram[i] = BP_NEW(arena, double complex, (adjoint_stride * max_vectors));
    }
    *sdp = (bp_sdp){.size = size,
                    .constraint_count = size,
                    .capacity = capacity,
                    .cost = BP_NEW(arena, double complex, (size * size)),
                    .constraints = BP_NEW(arena, bp_sdp_constraint, capacity),
                    .matrix = BP_NEW(arena, double complex, (size * size)),
                    .slacks = s.x.slacks,
                    .state = bp_arena_copy(arena, &s, 1, sizeof s)};
}

double complex *bp_sdp_get_vector(const bp_sdp *sdp, size_t constraint) {
    return sdp->state->vectors + (constraint - sdp->size) * sdp->state->stride;
}

double complex *bp_sdp_add_constraint(bp_sdp *sdp, bp_sdp_constraint constraint) {
    sdp->constraints[sdp->constraint_count] = constraint;
    return bp_sdp_get_vector(sdp, sdp->constraint_count++);
}

static bool has_slack(const bp_sdp *sdp, size_t i) { return sdp->constraints[i].relation != BP_EQUAL; }

static double compute_inner_product(const bp_sdp *sdp, const cone_point *a, const cone_point *b) {
    return sdp->state->matrices->compute_real_dot(sdp->state->padded_size, a->matrix, b->matrix) +
           bp_dot(sdp->constraint_count, a->slacks, b->slacks) + a->t * b->t;
}

/* sum = base + find_step_length direction */
static void add_scaled_point(const bp_sdp *sdp, const cone_point *base, double step_length,
                             const cone_point *direction, cone_point *sum) {
    sdp->state->matrices->add_scaled(sdp->state->padded_size, base->matrix, step_length, direction->matrix,
                                     sum->matrix);
    for (size_t i = 0; i < sdp->constraint_count; i++)
        sum->slacks[i] = base->slacks[i] + step_length * direction->slacks[i];
    sum->t = base->t + step_length * direction->t;
}

/* product = matrix V */
static void multiply_by_vectors(const bp_sdp *sdp, const double complex *matrix, double complex *product) {
    const solver_state *s = sdp->state;
    s->matrices->multiply(sdp->size, sdp->constraint_count - sdp->size, sdp->size, nullptr, 1, matrix,
                          s->vectors, product);
}

/* primal_residual[i] = bound_i - v_i^H X v_i - relation_i slack_i - t_coefficient_i t, at `x`. */
static void compute_primal_residual(const bp_sdp *sdp, const cone_point *x) {
    const solver_state *s = sdp->state;
    size_t n = sdp->size;
    multiply_by_vectors(sdp, x->matrix, s->products[0]);
    for (size_t i = 0; i < sdp->constraint_count; i++) {
        const bp_sdp_constraint *c = &sdp->constraints[i];
        double quadratic_form = i < n ? creal(x->matrix[i * (s->stride + 1)])
                                      : s->matrices->compute_real_dot(s->stride, bp_sdp_get_vector(sdp, i),
                                                                      s->products[0] + (i - n) * s->stride);
        s->primal_residual[i] =
            c->bound - quadratic_form - c->relation * x->slacks[i] - c->t_coefficient * x->t;
    }
}

/* result = base - sum_i y_i A_i, where A_i = (v_i v_i^H, slack sign, t coefficient) is constraint i. */
static void subtract_constraints(const bp_sdp *sdp, const cone_point *base, const double *y,
                                 cone_point *result) {
    const solver_state *s = sdp->state;
    size_t n = sdp->size, vector_count = sdp->constraint_count - n;
    for (size_t i = 0; i < vector_count; i++)
        for (size_t k = i * s->stride; k < (i + 1) * s->stride; k++)
            s->products[0][k] = y[n + i] * s->vectors[k];
    s->matrices->multiply(n, n, vector_count, base->matrix, -1, s->products[0], s->adjoint, result->matrix);
    for (size_t i = 0; i < n; i++)
        result->matrix[i * (s->stride + 1)] -= y[i];
    result->t = base->t;
    for (size_t i = 0; i < sdp->constraint_count; i++) {
        result->slacks[i] = base->slacks[i] - sdp->constraints[i].relation * y[i];
        result->t -= sdp->constraints[i].t_coefficient * y[i];
    }
}

static void load_problem(const bp_sdp *sdp) {
    const solver_state *s = sdp->state;
    size_t n = sdp->size, vector_count = sdp->constraint_count - n,
           adjoint_stride = bp_get_column_stride(vector_count);
    for (size_t c = 0; c < n; c++) {
        memcpy(s->cost + c * s->stride, sdp->cost + c * n, n * sizeof *s->cost);
        for (size_t i = 0; i < adjoint_stride; i++)
            s->adjoint[c * adjoint_stride + i] = i < vector_count ? conj(s->vectors[i * s->stride + c]) : 0;
    }
}

/* p = scale I, with the slacks of equalities at 0. */
static void set_scaled_identity(const bp_sdp *sdp, double scale, cone_point *p) {
    memset(p->matrix, 0, sdp->state->padded_size * sizeof *p->matrix);
    for (size_t i = 0; i < sdp->size; i++)
        p->matrix[i * (sdp->state->stride + 1)] = scale;
    for (size_t i = 0; i < sdp->constraint_count; i++)
        p->slacks[i] = has_slack(sdp, i) ? scale : 0;
    p->t = scale;
}

static void initialise_iterate(const bp_sdp *sdp) {
    solver_state *s = sdp->state;
    set_scaled_identity(sdp, 1, &s->x);
    set_scaled_identity(sdp, 1 + sqrt(s->matrices->compute_real_dot(s->padded_size, s->cost, s->cost)),
                        &s->z);
    s->z.t += sdp->t_cost;
    memset(s->y, 0, sdp->constraint_count * sizeof *s->y);
}

/* Updates the objectives and both residuals. Returns the maximum of the primal residual norm, the relative
 * dual residual norm and the relative duality gap. */
static double evaluate_iterate(bp_sdp *sdp) {
    solver_state *s = sdp->state;
    memset(s->dual_residual.slacks, 0, sdp->constraint_count * sizeof *s->dual_residual.slacks);
    cone_point cost = {s->cost, s->dual_residual.slacks, sdp->t_cost};
    sdp->primal_objective = compute_inner_product(sdp, &cost, &s->x);
    add_scaled_point(sdp, &cost, -1, &s->z, &s->dual_residual);
    subtract_constraints(sdp, &s->dual_residual, s->y, &s->dual_residual);
    compute_primal_residual(sdp, &s->x);
    sdp->dual_objective = 0;
    for (size_t i = 0; i < sdp->constraint_count; i++)
        sdp->dual_objective += sdp->constraints[i].bound * s->y[i];
    double dual_error = sqrt(compute_inner_product(sdp, &s->dual_residual, &s->dual_residual));
    double gap =
        bp_max(compute_inner_product(sdp, &s->x, &s->z), dual_error) / (1 + fabs(sdp->primal_objective));
    return bp_max(sqrt(bp_dot(sdp->constraint_count, s->primal_residual, s->primal_residual)), gap);
}

/* row[i] = Re(a_i conj(b_i)) */
static void multiply_conjugate_real(size_t count, const double complex *a, const double complex *b,
                                    double *row) {
    for (size_t i = 0; i < count; i++)
        row[i] = creal(a[i]) * creal(b[i]) + cimag(a[i]) * cimag(b[i]);
}

static bool factor_schur(const bp_sdp *sdp) {
    /* Keeps the Schur complement nonsingular when constraints are nearly equal, as on a fine mask. */
    constexpr double diagonal_loading = 1 + 1e-13;
    solver_state *s = sdp->state;
    size_t n = sdp->size, m = sdp->constraint_count, vector_count = m - n,
           schur_stride = bp_get_dense_stride(m), adjoint_stride = bp_get_column_stride(vector_count);
    for (int i = 0; i < 2; i++) {
        multiply_by_vectors(sdp, i ? s->z_inverse : s->x.matrix, s->products[i]);
        s->matrices->multiply(vector_count, vector_count, n, nullptr, 1, s->adjoint, s->products[i],
                              s->gram[i]);
    }
    memset(s->schur, 0, schur_stride * schur_stride * sizeof *s->schur);
    for (size_t i = 0; i < n; i++)
        multiply_conjugate_real(n, s->x.matrix + i * s->stride, s->z_inverse + i * s->stride,
                                s->schur + i * schur_stride);
    for (size_t i = 0; i < vector_count; i++) {
        double *row = s->schur + (n + i) * schur_stride;
        multiply_conjugate_real(n, s->products[0] + i * s->stride, s->products[1] + i * s->stride, row);
        multiply_conjugate_real(vector_count, s->gram[0] + i * adjoint_stride,
                                s->gram[1] + i * adjoint_stride, row + n);
        for (size_t j = 0; j < n; j++)
            s->schur[j * schur_stride + n + i] = row[j];
    }
    for (size_t i = 0; i < schur_stride; i++)
        s->dy[i] = i < m ? sdp->constraints[i].t_coefficient : 0;
    s->dense->add_gram(m, 1, s->x.t / s->z.t, s->dy, s->schur);
    for (size_t i = 0; i < m; i++)
        s->schur[i * (schur_stride + 1)] = diagonal_loading * s->schur[i * (schur_stride + 1)] +
                                           (has_slack(sdp, i) ? s->x.slacks[i] / s->z.slacks[i] : 0);
    return s->dense->compute_inverse_factor(m, s->schur, s->schur_inverse_factor);
}

/* dx = (target - X dz) Z^-1, which is the new primal point X + dX for the dual direction `dz`. */
static void compute_primal_point(const bp_sdp *sdp, const cone_point *dz) {
    solver_state *s = sdp->state;
    size_t n = sdp->size;
    s->matrices->multiply(n, n, n, s->target.matrix, -1, s->x.matrix, dz->matrix, s->scratch);
    s->matrices->multiply(n, n, n, nullptr, 1, s->scratch, s->z_inverse, s->dx.matrix);
    for (size_t i = 0; i < sdp->constraint_count; i++)
        s->dx.slacks[i] =
            has_slack(sdp, i) ? (s->target.slacks[i] - s->x.slacks[i] * dz->slacks[i]) / s->z.slacks[i] : 0;
    s->dx.t = (s->target.t - s->x.t * dz->t) / s->z.t;
}

static void make_hermitian(const bp_sdp *sdp, double complex *matrix) {
    size_t stride = sdp->state->stride;
    for (size_t c = 0; c < sdp->size; c++)
        for (size_t r = 0; r <= c; r++) {
            double complex mean = (matrix[c * stride + r] + conj(matrix[r * stride + c])) / 2;
            matrix[c * stride + r] = mean;
            matrix[r * stride + c] = conj(mean);
        }
}

/* Newton direction toward X Z = mu I. The corrector subtracts the predictor's second-order term dX dZ. */
static void compute_direction(const bp_sdp *sdp, double mu, bool is_corrector) {
    solver_state *s = sdp->state;
    size_t n = sdp->size;
    set_scaled_identity(sdp, mu, &s->target);
    if (is_corrector) {
        s->matrices->multiply(n, n, n, s->target.matrix, -1, s->dx.matrix, s->dz.matrix, s->target.matrix);
        for (size_t i = 0; i < sdp->constraint_count; i++)
            s->target.slacks[i] -= s->dx.slacks[i] * s->dz.slacks[i];
        s->target.t -= s->dx.t * s->dz.t;
    }
    compute_primal_point(sdp, &s->dual_residual);
    compute_primal_residual(sdp, &s->dx);
    s->dense->solve(sdp->constraint_count, s->schur_inverse_factor, s->primal_residual, s->dy);
    subtract_constraints(sdp, &s->dual_residual, s->dy, &s->dz);
    compute_primal_point(sdp, &s->dz);
    make_hermitian(sdp, s->dx.matrix);
    add_scaled_point(sdp, &s->dx, -1, &s->x, &s->dx);
}

/* Backtracking line search for a step <= 1 inside the cone. Trial factors cost less than eigenvalues. */
static double find_step_length(const bp_sdp *sdp, const cone_point *base, const cone_point *direction) {
    const solver_state *s = sdp->state;
    double step_length =
        direction->t < 0 ? bp_min(1 / boundary_fraction, -base->t / direction->t) : 1 / boundary_fraction;
    for (size_t i = 0; i < sdp->constraint_count; i++)
        if (direction->slacks[i] < 0)
            step_length = bp_min(step_length, -base->slacks[i] / direction->slacks[i]);
    for (int attempt = 0; attempt < max_backtracks; attempt++, step_length *= backtrack_factor) {
        s->matrices->add_scaled(s->padded_size, base->matrix, step_length, direction->matrix, s->scratch);
        if (s->matrices->is_positive_definite(sdp->size, s->scratch))
            return boundary_fraction * step_length;
    }
    return 0;
}

static bool run_iteration(const bp_sdp *sdp) {
    solver_state *s = sdp->state;
    memcpy(s->z_inverse, s->z.matrix, s->padded_size * sizeof *s->z_inverse);
    if (!s->matrices->invert(sdp->size, s->z_inverse))
        return false;
    make_hermitian(sdp, s->z_inverse); /* otherwise rounding error stalls the last iterations */
    if (!factor_schur(sdp))
        return false;
    double barrier_degree = (double)sdp->size + 1, gap = compute_inner_product(sdp, &s->x, &s->z);
    for (size_t i = 0; i < sdp->constraint_count; i++)
        barrier_degree += has_slack(sdp, i);

    compute_direction(sdp, 0, false);
    double primal_step = find_step_length(sdp, &s->x, &s->dx),
           dual_step = find_step_length(sdp, &s->z, &s->dz);
    double predicted_gap = gap + primal_step * compute_inner_product(sdp, &s->dx, &s->z) +
                           dual_step * compute_inner_product(sdp, &s->x, &s->dz) +
                           primal_step * dual_step * compute_inner_product(sdp, &s->dx, &s->dz);
    compute_direction(sdp, bp_square(bp_min(predicted_gap / gap, 1)) * gap / barrier_degree, true);
    primal_step = find_step_length(sdp, &s->x, &s->dx);
    dual_step = find_step_length(sdp, &s->z, &s->dz);
    if (!(primal_step * dual_step > 0) || !isfinite(compute_inner_product(sdp, &s->dx, &s->dz)))
        return false;
    add_scaled_point(sdp, &s->x, primal_step, &s->dx, &s->x);
    add_scaled_point(sdp, &s->z, dual_step, &s->dz, &s->z);
    for (size_t i = 0; i < sdp->constraint_count; i++)
        s->y[i] += dual_step * s->dy[i];
    return true;
}

static bool iterate_to_tolerance(bp_sdp *sdp, double tolerance) {
    for (int iteration = 0; !(evaluate_iterate(sdp) <= tolerance); iteration++)
        if (iteration == max_iterations || !run_iteration(sdp))
            return false;
    return true;
}

bool bp_sdp_solve(bp_sdp *sdp, double tolerance) {
    const solver_state *s = sdp->state;
    load_problem(sdp);
    initialise_iterate(sdp);
    bool has_converged = iterate_to_tolerance(sdp, tolerance);
    for (size_t c = 0; c < sdp->size; c++)
        memcpy(sdp->matrix + c * sdp->size, s->x.matrix + c * s->stride, sdp->size * sizeof *sdp->matrix);
    sdp->t = s->x.t;
    return has_converged;
}

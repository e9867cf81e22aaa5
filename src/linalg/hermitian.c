/* Householder reduction to a real tridiagonal matrix T, eigenvalues of T by LAPACK's dsterf, and each
 * requested eigenvector by inverse iteration on T followed by back-transformation. */
#include "linalg/hermitian.h"

#include "core/random.h"
#include "linalg/householder.h"
#include <float.h>
#include <lapacke.h>
#include <string.h>

/* The shifts are eigenvalues to within rounding error, so each iteration gains about twelve digits. */
constexpr int iteration_count = 2;

/* Both are relative to the norm of T. */
constexpr double cluster_gap = 1e-3; /* closer eigenvalues need reorthogonalisation to stay within 1e-12 */
constexpr double min_shift_gap = 4 * DBL_EPSILON; /* closer shifts would converge to the same vector */

/* Row k of the LU factorisation of T - shift I. */
typedef struct lu_row {
    bool is_swapped;                         /* with row k + 1 */
    double multiplier;                       /* row k + 1 -= multiplier * row k */
    double inverse_pivot, superdiagonals[2]; /* of U */
} lu_row;

struct bp_eigensolver {
    const bp_dense_kernels *dense;
    const bp_householder_kernels *householder;
    size_t size;
    const double complex *reflectors;
    double complex *phases; /* the diagonal similarity transform that makes the tridiagonal matrix real */
    double *diagonal, *off_diagonal, *eigenvalues, norm; /* of T */

    size_t vector_count;
    double *vectors; /* eigenvectors of T, in rows of even length; also the workspace of the reduction */
    double last_shift;
    lu_row *lu;
    double complex *projections;
};

bp_eigensolver *bp_eigensolver_create(size_t max_size, bp_arena *arena) {
    bp_eigensolver solver = {.dense = bp_dense_kernels_for(bp_get_best_isa()),
                             .householder = bp_householder_kernels_for(bp_get_best_isa()),
                             .phases = BP_NEW(arena, double complex, max_size),
                             .diagonal = BP_NEW(arena, double, max_size),
                             .off_diagonal = BP_NEW(arena, double, max_size + 1),
                             .eigenvalues = BP_NEW(arena, double, max_size),
                             .vectors = BP_NEW(arena, double, bp_get_householder_work_size(max_size)),
                             .lu = BP_NEW(arena, lu_row, max_size),
                             .projections = BP_NEW(arena, double complex, max_size)};
    return bp_arena_copy(arena, &solver, 1, sizeof solver);
}

/* max |values[i]|, but at least DBL_MIN. */
static double find_max_magnitude(size_t count, const double *values) {
    double max_magnitude = DBL_MIN;
#pragma omp simd reduction(max : max_magnitude)
    for (size_t i = 0; i < count; i++)
        max_magnitude = bp_max(max_magnitude, fabs(values[i]));
    return max_magnitude;
}

/* Reduces scale * matrix to T, and leaves the reflectors in `matrix`. */
static void tridiagonalise_matrix(bp_eigensolver *solver, double scale, double complex *matrix) {
    size_t size = solver->size;
    solver->reflectors = matrix;
    solver->off_diagonal[size - 1] = 0;
    solver->householder->tridiagonalise(size, scale, matrix, solver->vectors, solver->diagonal,
                                        solver->phases + 1);
    solver->phases[0] = 1;
    for (size_t k = 1; k < size; k++) {
        solver->off_diagonal[k - 1] = bp_magnitude(solver->phases[k]);
        solver->phases[k] = solver->phases[k - 1] * bp_phasor(solver->phases[k]);
    }
}

/* Transforms the eigenvector x of T to an eigenvector of the original matrix. */
static void back_transform_vector(const bp_eigensolver *solver, const double *x, double complex *vector) {
    size_t size = solver->size;
    for (size_t i = 0; i < size; i++)
        vector[i] = solver->phases[i] * x[i];
    for (size_t k = size - 1; k-- > 0;) {
        const double complex *v = solver->reflectors + k * size + k + 1;
        double complex projection;
        solver->dense->compute_inner_products(1, size - k - 1, v, vector + k + 1, &projection);
        solver->dense->add_weighted_rows(1, size - k - 1, v, &(double complex){-projection}, vector + k + 1);
    }
}

bool bp_compute_eigenvalues(bp_eigensolver *solver, size_t size, double complex *matrix,
                            double *eigenvalues) {
    double max_entry = find_max_magnitude(2 * size * size, (const double *)matrix);
    solver->size = size;
    solver->vector_count = 0;
    tridiagonalise_matrix(solver, 1 / max_entry, matrix);
    memcpy(eigenvalues, solver->diagonal, size * sizeof *eigenvalues);
    double *off_diagonal = memcpy(solver->vectors, solver->off_diagonal, size * sizeof *eigenvalues);
    bool has_converged = LAPACKE_dsterf_work((int)size, eigenvalues, off_diagonal) == 0;
    for (size_t i = 0; i < size; i++)
        solver->eigenvalues[i] = has_converged ? eigenvalues[size - 1 - i] : NAN;
    for (size_t i = 0; i < size; i++)
        eigenvalues[i] = max_entry * solver->eigenvalues[i];
    solver->norm = bp_max(find_max_magnitude(size, solver->eigenvalues), 1);
    return has_converged;
}

/* LU factorisation of T - shift I with partial pivoting. The matrix is singular to rounding error, so pivots
 * are raised to a magnitude of at least `min_pivot`. */
static void factor_shifted(bp_eigensolver *solver, double shift) {
    double min_pivot = DBL_EPSILON * solver->norm,
           row[3] = {solver->diagonal[0] - shift, solver->off_diagonal[0], 0};
    for (size_t k = 0; k < solver->size; k++) {
        double next[3] = {};
        if (k + 1 < solver->size)
            memcpy(next,
                   (double[]){solver->off_diagonal[k], solver->diagonal[k + 1] - shift,
                              solver->off_diagonal[k + 1]},
                   sizeof next);
        bool is_swapped = fabs(next[0]) > bp_max(fabs(row[0]), min_pivot);
        const double *upper = is_swapped ? next : row, *lower = is_swapped ? row : next;
        double inverse_pivot = 1 / copysign(bp_max(fabs(upper[0]), min_pivot), upper[0]);
        double multiplier = lower[0] * inverse_pivot;
        solver->lu[k] = (lu_row){is_swapped, multiplier, inverse_pivot, {upper[1], upper[2]}};
        memcpy(row, (double[]){lower[1] - multiplier * upper[1], lower[2] - multiplier * upper[2], 0},
               sizeof row);
    }
}

/* x = (T - shift I)^-1 x, by forward and back substitution. */
static void solve_shifted(const bp_eigensolver *solver, double *x) {
    const lu_row *lu = solver->lu;
    double current = x[0], solved[2] = {}; /* `solved` is x[k + 1] and x[k + 2] */
    for (size_t k = 0; k + 1 < solver->size; k++) {
        double lower = lu[k].is_swapped ? current : x[k + 1];
        x[k] = lu[k].is_swapped ? x[k + 1] : current;
        current = lower - lu[k].multiplier * x[k];
    }
    x[solver->size - 1] = current;
    for (size_t k = solver->size; k-- > 0;) {
        x[k] = (x[k] - lu[k].superdiagonals[1] * solved[1] - lu[k].superdiagonals[0] * solved[0]) *
               lu[k].inverse_pivot;
        solved[1] = solved[0];
        solved[0] = x[k];
    }
}

/* Classical Gram-Schmidt: makes x a unit vector orthogonal to the `count` rows before it. Real rows are
 * treated as complex rows of half the length: the real part of that inner product is the real dot product. */
static void orthonormalise_vector(const bp_eigensolver *solver, size_t count, size_t half_length,
                                  double complex *x) {
    double energy = bp_energy(half_length, x), previous_energy = INFINITY;
    /* Reorthogonalise once if the first pass removed over half of the energy (cancellation). */
    for (int pass = 0; pass < 2 && count > 0 && energy < previous_energy / 2; pass++) {
        solver->dense->compute_inner_products(count, half_length, x - count * half_length, x,
                                              solver->projections);
        for (size_t i = 0; i < count; i++)
            solver->projections[i] = -creal(solver->projections[i]);
        solver->dense->add_weighted_rows(count, half_length, x - count * half_length, solver->projections, x);
        previous_energy = energy;
        energy = bp_energy(half_length, x);
    }
    bp_scale_vector(half_length, 1 / sqrt(energy), x);
}

/* Inverse iteration from a random vector: appends the next eigenvector of T to solver->vectors. */
static void run_inverse_iteration(bp_eigensolver *solver) {
    size_t index = solver->vector_count++, length = bp_round_up(solver->size, 2), cluster_count = 0;
    double *x = solver->vectors + index * length, shift = solver->eigenvalues[index];
    while (cluster_count < index &&
           solver->eigenvalues[index - cluster_count - 1] - shift < cluster_gap * solver->norm)
        cluster_count++;
    if (index > 0)
        shift = bp_min(shift, solver->last_shift - min_shift_gap * solver->norm);
    factor_shifted(solver, solver->last_shift = shift);
    bp_random random = bp_random_seed(0, index);
    for (size_t k = 0; k < length; k++)
        x[k] = k < solver->size ? bp_random_uniform(&random, -1, 1) : 0;
    for (int iteration = 0; iteration < iteration_count; iteration++) {
        solve_shifted(solver, x);
        orthonormalise_vector(solver, cluster_count, length / 2, (double complex *)x);
    }
}

void bp_compute_eigenvector(bp_eigensolver *solver, size_t index, double complex *vector) {
    while (solver->vector_count <= index)
        run_inverse_iteration(solver);
    back_transform_vector(solver, solver->vectors + index * bp_round_up(solver->size, 2), vector);
}

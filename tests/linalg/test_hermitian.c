#include "check.h"
#include "core/random.h"
#include "linalg/hermitian.h"
#include "linalg/householder.h"

/* scale (noise_power I + `rank` random outer products): the eigenvalue of the noise repeats. */
static double complex *draw_low_rank_matrix(size_t size, size_t rank, double noise_power, double scale,
                                            bp_arena *arena) {
    bp_random random = bp_random_seed(4, size);
    double complex *term = BP_NEW(arena, double complex, size),
                   *matrix = BP_NEW(arena, double complex, (size * size));
    for (size_t n = 0; n < size; n++)
        matrix[n * (size + 1)] = scale * noise_power;
    for (size_t k = 0; k < rank; k++) {
        for (size_t n = 0; n < size; n++)
            term[n] = bp_random_complex(&random);
        for (size_t i = 0; i < size * size; i++)
            matrix[i] += scale * term[i / size] * conj(term[i % size]);
    }
    return matrix;
}

static void check_eigenpairs(size_t size, const double complex *matrix, bp_arena *arena) {
    bp_eigensolver *solver = bp_eigensolver_create(size, arena);
    double *values = BP_NEW(arena, double, size);
    double complex *vectors = BP_NEW(arena, double complex, (size * size)),
                   *inner_products = BP_NEW(arena, double complex, size);
    bp_compute_eigenvalues(solver, size, bp_arena_copy(arena, matrix, size * size, sizeof *matrix), values);
    for (size_t i = size; i-- > 0;) {
        double complex *vector = vectors + i * size;
        bp_compute_eigenvector(solver, i, vector);
        assert_true(i == 0 || values[i] <= values[i - 1]);
        for (size_t n = 0; n < size; n++) {
            double complex error =
                bp_dot_unconjugated(size, matrix + n * size, vector) - values[i] * vector[n];
            assert_true(cabs(error) <= 1e-13 * values[0]);
        }
        bp_dense_kernels_for(BP_ISA_BASELINE)
            ->compute_inner_products(size - i, size, vector, vector, inner_products);
        for (size_t j = 0; j < size - i; j++)
            assert_near(cabs(inner_products[j]), j == 0, 1e-12);
    }
}

static void eigenpairs_have_small_residuals(UNUSED void **state) {
    bp_arena arena = {};
    for (size_t size = 1; size < 70; size += 1 + size / 2) {
        check_eigenpairs(size, draw_low_rank_matrix(size, 0, 0, 1, &arena), &arena);
        check_eigenpairs(size, draw_low_rank_matrix(size, 0, 1, 1, &arena), &arena);
        check_eigenpairs(size, draw_low_rank_matrix(size, 1 + size / 4, 0, 1, &arena), &arena);
        check_eigenpairs(size, draw_low_rank_matrix(size, 1 + size / 3, 1e-3, 1e-150, &arena), &arena);
        check_eigenpairs(size, draw_low_rank_matrix(size, 2 * size, 1e-3, 1e150, &arena), &arena);
    }
    bp_arena_free(&arena);
}

static void failure_to_converge_is_reported(UNUSED void **state) {
    constexpr size_t size = 6;
    bp_arena arena = {};
    double complex *matrix = draw_low_rank_matrix(size, size, 1, 1, &arena);
    matrix[1] = matrix[size] = NAN;
    double values[size];
    assert_false(bp_compute_eigenvalues(bp_eigensolver_create(size, &arena), size, matrix, values));
    for (size_t i = 0; i < size; i++)
        assert_true(isnan(values[i]));
    bp_arena_free(&arena);
}

/* Glued Wilkinson matrices: the standard hard case for inverse iteration. */
static void clustered_eigenvalues_have_orthogonal_vectors(UNUSED void **state) {
    constexpr int half_block = 10;
    constexpr int block_size = 2 * half_block + 1;
    constexpr int size = 4 * block_size;
    const double couplings[] = {0, 1e-14, 1e-8, 1e-4};
    bp_arena arena = {};
    for (size_t i = 0; i < BP_COUNT(couplings); i++) {
        double complex *matrix = BP_NEW(&arena, double complex, (size * size));
        for (size_t n = 0; n < size; n++) {
            matrix[n * size + n] = fabs((double)(n % block_size) - half_block);
            if (n > 0)
                matrix[n * size + n - 1] = matrix[(n - 1) * size + n] = n % block_size ? 1 : couplings[i];
        }
        check_eigenpairs(size, matrix, &arena);
    }
    bp_arena_free(&arena);
}

/* Checks A Q e_k = Q T e_k, given `unit` = e_k and `column` = T e_k. */
static void check_reduced_column(size_t size, const double complex *matrix, const double complex *reflectors,
                                 double complex *unit, double complex *column) {
    for (size_t k = size - 1; k-- > 0;)
        for (int is_unit = 0; is_unit < 2; is_unit++) {
            double complex *x = is_unit ? unit : column, projection = 0;
            for (size_t n = k + 1; n < size; n++)
                projection += conj(reflectors[k * size + n]) * x[n];
            for (size_t n = k + 1; n < size; n++)
                x[n] -= projection * reflectors[k * size + n];
        }
    for (size_t n = 0; n < size; n++)
        assert_near(cabs(bp_dot_unconjugated(size, matrix + n * size, unit) - column[n]), 0, 1e-12);
}

static void tridiagonalisation_is_a_similarity_transform(UNUSED void **state) {
    constexpr int max_size = 19;
    bp_arena arena = {};
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++)
        for (size_t size = 1; size <= max_size; size++) {
            double complex *matrix = draw_low_rank_matrix(size, size, 0, 1, &arena), subdiagonal[max_size];
            double complex *reflectors = bp_arena_copy(&arena, matrix, size * size, sizeof *matrix);
            double *work = BP_NEW(&arena, double, bp_get_householder_work_size(size)), diagonal[max_size];
            bp_householder_kernels_for(isa)->tridiagonalise(size, 1, reflectors, work, diagonal, subdiagonal);
            for (size_t k = 0; k < size; k++) {
                double complex unit[max_size] = {}, column[max_size] = {};
                unit[k] = 1;
                column[k] = diagonal[k];
                if (k > 0)
                    column[k - 1] = conj(subdiagonal[k - 1]);
                if (k + 1 < size)
                    column[k + 1] = subdiagonal[k];
                check_reduced_column(size, matrix, reflectors, unit, column);
            }
        }
    bp_arena_free(&arena);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eigenpairs_have_small_residuals),
        cmocka_unit_test(failure_to_converge_is_reported),
        cmocka_unit_test(clustered_eigenvalues_have_orthogonal_vectors),
        cmocka_unit_test(tridiagonalisation_is_a_similarity_transform),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

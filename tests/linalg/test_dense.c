#include "check.h"
#include "core/arena.h"
#include "core/random.h"
#include "linalg/dense.h"
#include <string.h>

static double *draw_matrix(size_t rows, size_t columns, bp_random *random, bp_arena *arena) {
    double *matrix = BP_NEW(arena, double, (rows * bp_get_dense_stride(columns)));
    for (size_t i = 0; i < rows * bp_get_dense_stride(columns); i++)
        matrix[i] = bp_random_normal(random);
    return matrix;
}

static double complex *draw_vector(size_t length, bp_random *random, bp_arena *arena) {
    double complex *vector = BP_NEW(arena, double complex, length);
    for (size_t i = 0; i < length; i++)
        vector[i] = bp_random_complex(random);
    return vector;
}

static void check_product(const bp_dense_kernels *dense, size_t rows, size_t columns, size_t depth,
                          bool is_transposed) {
    bp_arena arena = {};
    bp_random random = bp_random_seed(1, rows);
    size_t stride = bp_get_dense_stride(columns),
           a_stride = bp_get_dense_stride(is_transposed ? rows : depth);
    double *a =
        is_transposed ? draw_matrix(depth, rows, &random, &arena) : draw_matrix(rows, depth, &random, &arena);
    double *b = draw_matrix(depth, columns, &random, &arena),
           *c = draw_matrix(rows, columns, &random, &arena);
    dense->multiply(rows, columns, depth, a, is_transposed, b, c);
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++) {
            double sum = 0;
            for (size_t k = 0; k < depth; k++)
                sum += a[is_transposed ? k * a_stride + i : i * a_stride + k] * b[k * stride + j];
            assert_near(c[i * stride + j], sum, 1e-11);
        }
    bp_arena_free(&arena);
}

static void products_match_scalar_code(UNUSED void **state) {
    const size_t shapes[][3] = {{1, 1, 1}, {10, 10, 0}, {10, 10, 23}, {5, 17, 9}, {3, 33, 2}, {110, 101, 99}};
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++)
        for (size_t i = 0; i < 2 * BP_COUNT(shapes); i++)
            check_product(bp_dense_kernels_for(isa), shapes[i / 2][0], shapes[i / 2][1], shapes[i / 2][2],
                          i % 2);
}

static void check_inverse(const bp_dense_kernels *dense, size_t size) {
    bp_arena arena = {};
    bp_random random = bp_random_seed(2, size);
    size_t stride = bp_get_dense_stride(size);
    double *factor = draw_matrix(size + 3, size, &random, &arena),
           *matrix = draw_matrix(size, size, &random, &arena);
    dense->multiply(size, size, size + 3, factor, true, factor, matrix);
    double *inverse = bp_arena_copy(&arena, matrix, size * stride, sizeof *matrix);
    assert_true(dense->invert(size, inverse));
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < size; j++)
            assert_near(bp_dot(size, matrix + i * stride, inverse + j * stride), i == j, 1e-9);
    matrix[(size - 1) * (stride + 1)] = -1;
    assert_false(dense->invert(size, matrix));
    bp_arena_free(&arena);
}

static void matrix_times_inverse_is_identity(UNUSED void **state) {
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++)
        for (size_t size = 1; size < 300; size += 1 + size * 2 / 3)
            check_inverse(bp_dense_kernels_for(isa), size);
}

static void complex_vector_kernels_match_scalar_code(UNUSED void **state) {
    constexpr int row_count = 3;
    bp_arena arena = {};
    bp_random random = bp_random_seed(3, 0);
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++)
        for (size_t length = 1; length < 45; length++) {
            double complex *rows = draw_vector(row_count * length, &random, &arena), products[row_count];
            double complex *y = draw_vector(length, &random, &arena),
                           *sum = bp_arena_copy(&arena, y, length, sizeof *y);
            bp_dense_kernels_for(isa)->compute_inner_products(row_count, length, rows, y, products);
            bp_dense_kernels_for(isa)->add_weighted_rows(row_count, length, rows, products, sum);
            for (size_t i = 0; i < row_count; i++) {
                double complex product = 0;
                for (size_t n = 0; n < length; n++) {
                    product += conj(rows[i * length + n]) * y[n];
                    sum[n] -= products[i] * rows[i * length + n] + (i == 0 ? y[n] : 0);
                }
                assert_near(cabs(products[i] - product), 0, 1e-12);
            }
            assert_near(bp_energy(length, sum), 0, 1e-22);
        }
    bp_arena_free(&arena);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_match_scalar_code),
        cmocka_unit_test(matrix_times_inverse_is_identity),
        cmocka_unit_test(complex_vector_kernels_match_scalar_code),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#include "check.h"
#include "core/random.h"
#include "linalg/complex_matrix.h"
#include <string.h>

constexpr int max_size = 20;
constexpr int matrix_capacity = max_size * max_size;

static void fill_random(size_t rows, size_t columns, double complex matrix[matrix_capacity],
                        bp_random *random) {
    size_t stride = bp_get_column_stride(rows);
    for (size_t k = 0; k < matrix_capacity; k++)
        matrix[k] = k < stride * columns && k % stride < rows ? bp_random_complex(random) : 0;
}

static void check_product(const bp_complex_matrix_kernels *kernels, size_t rows, size_t columns,
                          size_t depth) {
    bp_random random = bp_random_seed(rows, columns);
    double complex a[matrix_capacity], b[matrix_capacity], addend[matrix_capacity], c[matrix_capacity];
    size_t stride = bp_get_column_stride(rows);
    fill_random(rows, depth, a, &random);
    fill_random(depth, columns, b, &random);
    fill_random(rows, columns, addend, &random);
    kernels->multiply(rows, columns, depth, addend, -1, a, b, c);
    kernels->add_scaled(stride * columns, c, 2, addend, c);
    double expected_dot = 0;
    for (size_t j = 0; j < columns; j++)
        for (size_t i = 0; i < stride; i++) {
            double complex expected = 3 * addend[j * stride + i];
            for (size_t k = 0; k < depth; k++)
                expected -= a[k * stride + i] * b[j * bp_get_column_stride(depth) + k];
            assert_near(cabs(c[j * stride + i] - expected), 0, 1e-12);
            expected_dot += creal(conj(addend[j * stride + i]) * expected);
        }
    assert_near(kernels->compute_real_dot(stride * columns, addend, c), expected_dot, 1e-10);
}

/* v v^H + shift I has the eigenvalue `shift`, and its inverse is given by the Sherman-Morrison formula. */
static void check_inverse(const bp_complex_matrix_kernels *kernels, size_t size, double shift) {
    bp_random random = bp_random_seed(size, 0);
    double complex v[matrix_capacity], matrix[matrix_capacity] = {}, copy[matrix_capacity];
    size_t stride = bp_get_column_stride(size);
    fill_random(size, 1, v, &random);
    for (size_t j = 0; j < size; j++)
        for (size_t i = 0; i < size; i++)
            matrix[j * stride + i] = v[i] * conj(v[j]) + (i == j ? shift : 0);
    assert_int_equal(kernels->is_positive_definite(size, memcpy(copy, matrix, sizeof copy)), shift > 0);
    assert_int_equal(kernels->invert(size, matrix), shift > 0);
    for (size_t j = 0; shift > 0 && j < size; j++)
        for (size_t i = 0; i < size; i++) {
            double complex expected = ((i == j) - v[i] * conj(v[j]) / (shift + bp_energy(size, v))) / shift;
            assert_near(cabs(matrix[j * stride + i] - expected), 0, 1e-9);
        }
}

static void kernels_match_scalar_code(UNUSED void **state) {
    const size_t shapes[][3] = {{2, 1, 0}, {3, 7, 2}, {10, 10, 10}, {17, 5, 19}};
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++)
        for (size_t i = 0; i < BP_COUNT(shapes); i++) {
            check_product(bp_complex_matrix_kernels_for(isa), shapes[i][0], shapes[i][1], shapes[i][2]);
            check_inverse(bp_complex_matrix_kernels_for(isa), shapes[i][0], 0.01);
            check_inverse(bp_complex_matrix_kernels_for(isa), shapes[i][0], -0.01);
        }
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(kernels_match_scalar_code)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

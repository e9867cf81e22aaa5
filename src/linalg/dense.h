/* Double-precision kernels for real matrices and complex vectors. They are tuned for about ten rows, where
 * the overhead of a BLAS or LAPACK call is several times the arithmetic.
 *
 * A real matrix is row-major, with rows bp_get_dense_stride(column_count) apart. The Gram and Cholesky
 * kernels use only the upper triangle of a symmetric matrix, and require capacity for
 * bp_get_dense_stride(size) rows. Complex vectors are not padded. */
#ifndef BP_LINALG_DENSE_H
#define BP_LINALG_DENSE_H

#include "core/numeric.h"
#include "simd/isa.h"
#include <string.h>

/* The padded row length of a real matrix. Kernels may overwrite the padding. */
static inline size_t bp_get_dense_stride(size_t column_count) {
    return bp_round_up(column_count, BP_MAX_LANES / 2);
}

typedef struct bp_dense_kernels {
    /* c (row_count x column_count) = a (row_count x depth) b (depth x column_count). With `is_a_transposed`,
     * a is stored as depth x row_count. Large products go to BLAS. */
    void (*multiply)(size_t row_count, size_t column_count, size_t depth, const double *a,
                     bool is_a_transposed, const double *b, double *c);

    /* Inverts a symmetric matrix (both triangles) in place. Returns false, with `matrix` overwritten, if it
     * is not positive definite. Large matrices go to LAPACK. */
    bool (*invert)(size_t size, double *matrix);

    /* products[i] = x_i^H y, where x_i is row i of `rows` (count x length). */
    void (*compute_inner_products)(size_t count, size_t length, const double complex *rows,
                                   const double complex *y, double complex *products);

    /* y += sum_i weights[i] x_i, where x_i is row i of `rows` (count x length). */
    void (*add_weighted_rows)(size_t count, size_t length, const double complex *rows,
                              const double complex *weights, double complex *y);

    /* Symmetric rank-k update: matrix (size x size) += scale a^T a, with a of depth x size. */
    void (*add_gram)(size_t size, size_t depth, double scale, const double *a, double *matrix);

    /* Writes the inverse Cholesky factor W (lower triangular), with matrix^-1 = W^T W, and overwrites
     * `matrix`. Returns false if it is not positive definite. */
    bool (*compute_inverse_factor)(size_t size, double *matrix, double *inverse_factor);

    /* solution = W^T W vector. The padding of `vector` must be finite. */
    void (*solve)(size_t size, const double *inverse_factor, const double *vector, double *solution);
} bp_dense_kernels;
BP_DECLARE_KERNELS(bp_dense_kernels)

static inline void bp_dense_mirror_upper_triangle(size_t size, double *matrix) {
    size_t stride = bp_get_dense_stride(size);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < i; j++)
            matrix[i * stride + j] = matrix[j * stride + i];
}

/* y = sum_i weights[i] x_i, where x_i is row i of `rows` (count x length). */
static inline void bp_sum_weighted_rows(const bp_dense_kernels *dense, size_t count, size_t length,
                                        const double complex *rows, const double complex *weights,
                                        double complex *y) {
    dense->add_weighted_rows(count, length, rows, weights, memset(y, 0, length * sizeof *y));
}

/* sum_i |x_i|^2 */
static inline double bp_energy(size_t length, const double complex *x) {
    return bp_dot(2 * length, (const double *)x, (const double *)x);
}

static inline void bp_scale_vector(size_t length, double factor, double complex *x) {
    for (size_t i = 0; i < length; i++)
        x[i] *= factor;
}

/* x^T y */
static inline double complex bp_dot_unconjugated(size_t length, const double complex *x,
                                                 const double complex *y) {
    double complex sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += x[i] * y[i];
    return sum;
}

#endif

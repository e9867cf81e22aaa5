/* Double-precision kernels for small complex matrices, where a BLAS call costs several times the arithmetic.
 * Matrices are column-major, with zero-padded columns bp_get_column_stride(row_count) apart. */
#ifndef BP_LINALG_COMPLEX_MATRIX_H
#define BP_LINALG_COMPLEX_MATRIX_H

#include "linalg/dense.h"

static inline size_t bp_get_column_stride(size_t row_count) { return bp_get_dense_stride(2 * row_count) / 2; }

typedef struct bp_complex_matrix_kernels {
    /* c (row_count x column_count) = addend + scale a (row_count x depth) b (depth x column_count). `addend`
     * may be nullptr or c. */
    void (*multiply)(size_t row_count, size_t column_count, size_t depth, const double complex *addend,
                     double scale, const double complex *a, const double complex *b, double complex *c);

    /* c = a + scale b, for `count` values (a multiple of the column stride). c may alias a or b. */
    void (*add_scaled)(size_t count, const double complex *a, double scale, const double complex *b,
                       double complex *c);

    /* Re(a^H b), for `count` values (a multiple of the column stride). */
    double (*compute_real_dot)(size_t count, const double complex *a, const double complex *b);

    /* Tests a Hermitian matrix (size x size), and overwrites it. */
    bool (*is_positive_definite)(size_t size, double complex *matrix);

    /* Inverts a Hermitian matrix in place. Returns false if it is not positive definite. */
    bool (*invert)(size_t size, double complex *matrix);
} bp_complex_matrix_kernels;
BP_DECLARE_KERNELS(bp_complex_matrix_kernels)

#endif

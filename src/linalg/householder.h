/* Householder tridiagonalisation of a Hermitian matrix. Unlike LAPACK's zhetrd, it applies each reflector and
 * multiplies by the next in a single pass over the matrix. hermitian.h has the timings. */
#ifndef BP_LINALG_HOUSEHOLDER_H
#define BP_LINALG_HOUSEHOLDER_H

#include "linalg/dense.h"

/* In doubles: a copy of the matrix, and four vectors. */
static inline size_t bp_get_householder_work_size(size_t size) {
    return 2 * (size + 4) * bp_get_dense_stride(size);
}

typedef struct bp_householder_kernels {
    /* Writes the `diagonal` (size) and `subdiagonal` (size - 1) of Q^H (scale matrix) Q, with Q = H_0 H_1 ...
     * and H_k = I - v v^H. `matrix` has both triangles; v[k + 1 ...] overwrites those entries of row k. */
    void (*tridiagonalise)(size_t size, double scale, double complex *matrix, double *work, double *diagonal,
                           double complex *subdiagonal);
} bp_householder_kernels;
BP_DECLARE_KERNELS(bp_householder_kernels)

#endif

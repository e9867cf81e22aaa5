/* Scalar Cholesky factorisation for small real systems, where a LAPACK call costs more than the arithmetic.
 * It also compiles as CUDA device code. Matrices are n x n and row-major; only the lower triangle is used.
 * A `factor` is L, with A = L L^T, except that its diagonal holds 1 / L_ii. */
#ifndef BP_LINALG_CHOLESKY_H
#define BP_LINALG_CHOLESKY_H

#include "core/scalar.h"

/* Replaces A by its factor. Returns false if A is not positive definite. */
BP_HOST_DEVICE bool bp_cholesky_factor(double *matrix, size_t n);

/* Forward substitution, x = L^-1 x, and back substitution, x = L^-T x. Rows of L are `stride` apart. */
BP_HOST_DEVICE void bp_cholesky_substitute_forward(const double *factor, size_t n, size_t stride, double *x);
BP_HOST_DEVICE void bp_cholesky_substitute_back(const double *factor, size_t n, size_t stride, double *x);

/* x = A^-1 x. */
BP_HOST_DEVICE void bp_cholesky_solve(const double *factor, size_t n, double *x);

/* Writes R = L^-T (n x n, both triangles), so that A^-1 = R R^T and (A^-1)_ij is row i dot row j. */
BP_HOST_DEVICE void bp_cholesky_invert_factor(const double *factor, size_t n, double *inverse_factor);

#endif

/* Factors a Hessian H = D + G^T G, with D diagonal and G of row_count x size, in the low-rank (Woodbury) form
 * when G has few rows. Vectors and rows are zero-padded to bp_get_dense_stride(size). */
#ifndef BP_OPTIM_HESSIAN_H
#define BP_OPTIM_HESSIAN_H

#include "core/arena.h"
#include "linalg/dense.h"

typedef struct bp_hessian {
    const bp_dense_kernels *dense;
    size_t size, stride;
    size_t row_count;
    double *rows; /* G */

    bool is_low_rank, has_gram;
    double *gram; /* G^T G; low-rank form: D^-1/2 G^T */
    double *matrix,
        *inverse_factor; /* H, or I + G D^-1 G^T in the low-rank form; its inverse Cholesky factor */
    double *scales;      /* D^-1/2 */
    double *scratch[3];
} bp_hessian;

/* Allocates for G and V of up to `max_rows` and `max_vectors` rows. The caller checks the arena. */
void bp_hessian_create(bp_hessian *hessian, size_t size, size_t max_rows, size_t max_vectors,
                       bp_arena *arena);

/* Removes all rows of G. */
static inline void bp_hessian_clear_rows(bp_hessian *hessian) {
    hessian->row_count = 0;
    hessian->has_gram = false;
}

/* Appends a row to G, and returns it for the caller to fill. */
static inline double *bp_hessian_add_row(bp_hessian *hessian) {
    return hessian->rows + hessian->row_count++ * hessian->stride;
}

/* Factors diag(diagonal) + G^T G - c c^T, where c is `downdate` and may be nullptr. Returns false if that is
 * not positive definite; the caller may retry with another `diagonal`. The low-rank form ignores c and
 * requires a positive `diagonal`. */
bool bp_hessian_factor(bp_hessian *hessian, const double *diagonal, const double *downdate);

/* solution = H^-1 vector. */
void bp_hessian_solve(bp_hessian *hessian, const double *vector, double *solution);

/* products (count x count, both triangles) = V H^-1 V^T, with V = `vectors` (count x size). `products`
 * requires capacity for bp_get_dense_stride(count) rows of that length. */
void bp_hessian_compute_inverse_products(bp_hessian *hessian, size_t count, const double *vectors,
                                         double *products);

#endif

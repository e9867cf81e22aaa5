#include "optim/hessian.h"

#include <string.h>

/* Up to this size the full factorisation takes microseconds, and it allows negative entries in `diagonal`. */
constexpr size_t small_size_limit = 32;

void bp_hessian_create(bp_hessian *hessian, size_t size, size_t max_rows, size_t max_vectors,
                       bp_arena *arena) {
    size_t stride = bp_get_dense_stride(size);
    *hessian = (bp_hessian){
        .dense = bp_dense_kernels_for(bp_get_best_isa()),
        .size = size,
        .stride = stride,
        .rows = BP_NEW(arena, double, (max_rows * stride)),
        .gram = BP_NEW(arena, double, (stride * stride)),
        .matrix = BP_NEW(arena, double, (stride * stride)),
        .inverse_factor = BP_NEW(arena, double, (stride * stride)),
        .scales = BP_NEW(arena, double, size),
    };
    for (size_t i = 0; i < BP_COUNT(hessian->scratch); i++)
        hessian->scratch[i] = BP_NEW(arena, double, (stride * bp_get_dense_stride(max_vectors)));
}

static void zero_square_matrix(size_t size, double *matrix) {
    memset(matrix, 0, bp_get_dense_stride(size) * bp_get_dense_stride(size) * sizeof *matrix);
}

/* columns (size x count) = diag(scales) rows^T, or rows^T if `scales` is nullptr. */
static void transpose_and_scale(const bp_hessian *hessian, size_t count, const double *rows,
                                const double *scales, double *columns) {
    size_t stride = bp_get_dense_stride(count);
    memset(columns, 0, hessian->size * stride * sizeof *columns);
    for (size_t n = 0; n < hessian->size; n++)
        for (size_t i = 0; i < count; i++)
            columns[n * stride + i] = rows[i * hessian->stride + n] * (scales ? scales[n] : 1);
}

static bool factor_low_rank(bp_hessian *hessian, const double *diagonal) {
    size_t rank = hessian->row_count;
    for (size_t n = 0; n < hessian->size; n++) {
        if (!(diagonal[n] > 0))
            return false;
        hessian->scales[n] = 1 / sqrt(diagonal[n]);
    }
    transpose_and_scale(hessian, rank, hessian->rows, hessian->scales, hessian->gram);
    zero_square_matrix(rank, hessian->matrix);
    for (size_t i = 0; i < rank; i++)
        hessian->matrix[i * (bp_get_dense_stride(rank) + 1)] = 1;
    hessian->dense->add_gram(rank, hessian->size, 1, hessian->gram, hessian->matrix);
    return hessian->dense->compute_inverse_factor(rank, hessian->matrix, hessian->inverse_factor);
}

bool bp_hessian_factor(bp_hessian *hessian, const double *diagonal, const double *downdate) {
    size_t size = hessian->size, stride = hessian->stride;
    hessian->is_low_rank = size > small_size_limit && 3 * hessian->row_count < 2 * size;
    if (hessian->is_low_rank)
        return factor_low_rank(hessian, diagonal);
    if (!hessian->has_gram) {
        zero_square_matrix(size, hessian->gram);
        hessian->dense->add_gram(size, hessian->row_count, 1, hessian->rows, hessian->gram);
        hessian->has_gram = true;
    }
    memcpy(hessian->matrix, hessian->gram, stride * stride * sizeof *hessian->matrix);
    if (downdate)
        hessian->dense->add_gram(size, 1, -1, downdate, hessian->matrix);
    for (size_t n = 0; n < size; n++)
        hessian->matrix[n * (stride + 1)] += diagonal[n];
    return hessian->dense->compute_inverse_factor(size, hessian->matrix, hessian->inverse_factor);
}

/* In the low-rank form, by the Woodbury identity: H^-1 = D^-1 - D^-1 G^T (I + G D^-1 G^T)^-1 G D^-1. */
void bp_hessian_solve(bp_hessian *hessian, const double *vector, double *solution) {
    size_t size = hessian->size, rank = hessian->row_count;
    if (!hessian->is_low_rank) {
        hessian->dense->solve(size, hessian->inverse_factor, vector, solution);
        return;
    }
    double *projections = hessian->scratch[0], *coefficients = hessian->scratch[1];
    for (size_t n = 0; n < size; n++)
        solution[n] = hessian->scales[n] * vector[n];
    hessian->dense->multiply(1, rank, size, solution, false, hessian->gram, projections);
    hessian->dense->solve(rank, hessian->inverse_factor, projections, coefficients);
    hessian->dense->multiply(1, size, rank, coefficients, false, hessian->rows, solution);
    for (size_t n = 0; n < size; n++)
        solution[n] = (vector[n] - solution[n]) * bp_square(hessian->scales[n]);
}

void bp_hessian_compute_inverse_products(bp_hessian *hessian, size_t count, const double *vectors,
                                         double *products) {
    size_t size = hessian->size, factor_size = size;
    double *columns = hessian->scratch[0], *whitened = hessian->scratch[1];
    zero_square_matrix(count, products);
    transpose_and_scale(hessian, count, vectors, hessian->is_low_rank ? hessian->scales : nullptr, columns);
    if (hessian->is_low_rank) {
        factor_size = hessian->row_count;
        hessian->dense->add_gram(count, size, 1, columns, products);
        hessian->dense->multiply(factor_size, count, size, hessian->gram, true, columns, hessian->scratch[2]);
        columns = hessian->scratch[2];
    }
    hessian->dense->multiply(factor_size, count, factor_size, hessian->inverse_factor, false, columns,
                             whitened);
    hessian->dense->add_gram(count, factor_size, hessian->is_low_rank ? -1 : 1, whitened, products);
    bp_dense_mirror_upper_triangle(count, products);
}

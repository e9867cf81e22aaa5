/* SIMD kernels of the exhaustive search. */
#ifndef BP_PATHS_SEARCH_GRID_KERNELS_H
#define BP_PATHS_SEARCH_GRID_KERNELS_H

#include "core/numeric.h"
#include "simd/isa.h"
#include <beampath/base.h>

/* A split-complex matrix is (row, real or imaginary, stride), where stride is a multiple of this. */
constexpr int bp_split_width = 2 * BP_MAX_LANES;

static inline bp_complex bp_get_split_entry(const float *matrix, size_t stride, size_t row, size_t column) {
    return bp_make_complex(matrix[2 * row * stride + column], matrix[(2 * row + 1) * stride + column]);
}

typedef struct bp_grid_kernels {
    /* product = left right. `left` is row-major (rows, inner); `right` and `product` are split-complex. */
    void (*multiply_matrices)(const bp_complex *left, size_t rows, size_t inner, const float *right,
                              size_t stride, float *product);
    /* Sets power[column] to the squared column norms of a split-complex matrix, and returns their maximum. */
    float (*sum_column_power)(const float *matrix, size_t rows, size_t stride, float *power);
} bp_grid_kernels;

BP_DECLARE_KERNELS(bp_grid_kernels)

#endif

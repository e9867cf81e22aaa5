#include "paths/search/grid/kernels.h"

#include "core/numeric.h"
#include "simd/vector.h"

/* Rows per register tile, which is two vectors wide. */
constexpr int block_rows = BP_LANES == 16 ? 4 : 2;

BP_INLINE void multiply_block(const bp_complex *left, int rows, size_t inner, const float *right,
                              size_t stride, float *product) {
    bp_cvec sums[block_rows][2] = {};
    for (size_t k = 0; k < inner; k++, right += 2 * stride) {
#pragma GCC unroll 8
        for (int i = 0; i < 2 * rows; i++) {
            bp_complex factor = left[(size_t)(i / 2) * inner + k];
            const float *re = right + i % 2 * BP_LANES;
            sums[i / 2][i % 2] = bp_cvec_add_product(sums[i / 2][i % 2], bp_cvec_splat(factor),
                                                     (bp_cvec){bp_load(re), bp_load(re + stride)});
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < 2 * rows; i++) {
        float *re = product + (size_t)(i / 2) * 2 * stride + i % 2 * BP_LANES;
        bp_store(re, sums[i / 2][i % 2].re);
        bp_store(re + stride, sums[i / 2][i % 2].im);
    }
}

static void multiply_matrices(const bp_complex *left, size_t rows, size_t inner, const float *right,
                              size_t stride, float *product) {
    for (size_t column = 0; column < stride; column += 2 * BP_LANES) {
        size_t row = 0;
        for (; row + block_rows <= rows; row += block_rows)
            multiply_block(left + row * inner, block_rows, inner, right + column, stride,
                           product + 2 * row * stride + column);
        for (; row < rows; row++)
            multiply_block(left + row * inner, 1, inner, right + column, stride,
                           product + 2 * row * stride + column);
    }
}

static float sum_column_power(const float *matrix, size_t rows, size_t stride, float *power) {
    bp_vec largest = {};
    for (size_t column = 0; column < stride; column += BP_LANES) {
        bp_vec sum = {};
        for (const float *re = matrix + column; re < matrix + 2 * rows * stride; re += 2 * stride)
            sum += bp_cvec_power((bp_cvec){bp_load(re), bp_load(re + stride)});
        bp_store(power + column, sum);
        largest = bp_vec_max(largest, sum);
    }
    return bp_lane_max(largest);
}

BP_DEFINE_KERNELS(bp_grid_kernels) = {multiply_matrices, sum_column_power};

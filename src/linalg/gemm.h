/* Single-precision matrix multiplication (GEMM) with a fused bias, residual and ReLU, for neural networks. */
#ifndef BP_LINALG_GEMM_H
#define BP_LINALG_GEMM_H

#include "simd/isa.h"
#include <stddef.h>

/* out (row_count x column_count) = relu(bias + addend + left right), with `depth` the inner dimension. `bias`
 * and `addend` may be nullptr. `column_count` is a multiple of BP_MAX_LANES, and is the pitch of right,
 * addend and out. The summation order is fixed, so a row's result is independent of `row_count`. */
typedef struct bp_gemm_operands {
    size_t row_count, depth, column_count;
    const float *left;
    size_t left_row_stride, left_depth_stride;
    const float *right, *bias, *addend; /* `addend` may alias `out` */
    float *out;
    bool applies_relu;
} bp_gemm_operands;

typedef struct bp_gemm_kernels {
    void (*multiply)(const bp_gemm_operands *product);

    /* out[c][r] = in[r][c]. The pitches of `in` and `out` are column_count and row_count, rounded up to a
     * multiple of BP_MAX_LANES. The padding of `out` is zeroed. */
    void (*transpose)(const float *in, size_t row_count, size_t column_count, float *out);
} bp_gemm_kernels;

BP_DECLARE_KERNELS(bp_gemm_kernels)

#endif

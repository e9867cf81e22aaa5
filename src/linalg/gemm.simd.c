#include "linalg/gemm.h"

#include "core/numeric.h"
#include "simd/transpose.h"

/* The accumulators of a tile use 24 of AVX-512's 32 registers, or 12 of 16 otherwise. A single-row product is
 * bound by loads of `right`, and needs eight accumulators to hide the latency of a multiply-add. */
constexpr int tile_rows = 6;
constexpr int tile_vectors = BP_LANES == 16 ? 4 : 2;
constexpr int single_row_vectors = 8;
constexpr int max_sparse_depth = 4096;

/* The indices at which a single row of `left` is nonzero. After a ReLU this skips half of `right`. */
typedef struct nonzero_list {
    size_t count;
    uint16_t indices[max_sparse_depth];
} nonzero_list;

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared
#define UNROLLED_FOR(index, count) _Pragma("GCC unroll 16") for (int index = 0; (index) < (count); (index)++)

BP_INLINE void multiply_tile(const bp_gemm_operands *p, size_t row, size_t column, const int row_count,
                             const int vector_count, const nonzero_list *nonzeros) {
    const size_t pitch = p->column_count, row_stride = p->left_row_stride,
                 depth_stride = p->left_depth_stride;
    const float *left = p->left + row * row_stride, *right = p->right + column;
    bp_vec sums[tile_rows][single_row_vectors];
    UNROLLED_FOR(r, row_count) UNROLLED_FOR(v, vector_count) {
        sums[r][v] = p->bias ? bp_load(p->bias + column + v * BP_LANES) : bp_splat(0);
    }
    for (size_t i = 0, count = nonzeros ? nonzeros->count : p->depth; i < count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the first `count` are set
        size_t k = nonzeros ? nonzeros->indices[i] : i;
        bp_vec weights[single_row_vectors];
        UNROLLED_FOR(v, vector_count) weights[v] = bp_load(right + k * pitch + v * BP_LANES);
        UNROLLED_FOR(r, row_count) {
            bp_vec value = bp_splat(left[r * row_stride + k * depth_stride]);
            UNROLLED_FOR(v, vector_count) sums[r][v] += value * weights[v];
        }
    }
    const float *addend = p->addend;
    float *out = p->out;
    const bool applies_relu = p->applies_relu;
    UNROLLED_FOR(r, row_count) UNROLLED_FOR(v, vector_count) {
        size_t offset = (row + r) * pitch + column + v * BP_LANES;
        bp_vec sum = addend ? sums[r][v] + bp_load(addend + offset) : sums[r][v];
        bp_store(out + offset, applies_relu ? (bp_vec)((sum > 0) & (bp_mask)sum) : sum);
    }
}

BP_INLINE void multiply_panel(const bp_gemm_operands *p, size_t column, const int vector_count) {
    size_t row = 0;
    for (; row + tile_rows <= p->row_count && p->row_count - row != 8; row += tile_rows)
        multiply_tile(p, row, column, tile_rows, vector_count, nullptr);
    for (; row + 4 <= p->row_count; row += 4)
        multiply_tile(p, row, column, 4, vector_count, nullptr);
    for (; row + 2 <= p->row_count; row += 2)
        multiply_tile(p, row, column, 2, vector_count, nullptr);
    if (row < p->row_count)
        multiply_tile(p, row, column, 1, vector_count, nullptr);
}

static void multiply_single_row(const bp_gemm_operands *p) {
    nonzero_list nonzeros;
    size_t count = 0, column = 0;
    for (size_t k = 0; k < p->depth; k++) {
        nonzeros.indices[count] = (uint16_t)k;
        count += p->left[k * p->left_depth_stride] != 0;
    }
    nonzeros.count = count;
#define MULTIPLY_TILES(vector_count)                                                                         \
    for (; column + (size_t)(vector_count) * BP_LANES <= p->column_count;                                    \
         column += (size_t)(vector_count) * BP_LANES)                                                        \
    multiply_tile(p, 0, column, 1, vector_count, &nonzeros)
    MULTIPLY_TILES(single_row_vectors);
    MULTIPLY_TILES(6);
    MULTIPLY_TILES(4);
    MULTIPLY_TILES(2);
    MULTIPLY_TILES(1);
}

static void multiply(const bp_gemm_operands *p) {
    if (p->row_count == 1 && p->depth <= max_sparse_depth) {
        multiply_single_row(p);
        return;
    }
    for (size_t column = 0; column < p->column_count;) {
        size_t remaining = (p->column_count - column) / BP_LANES;
        /* Five or six vectors are faster in panels of three than in a panel of four and a narrow one. */
        size_t vector_count = tile_vectors == 4 && (remaining == 5 || remaining == 6)
                                  ? 3
                                  : bp_min_size(remaining, tile_vectors);
        if (vector_count == tile_vectors)
            multiply_panel(p, column, tile_vectors);
        else if (tile_vectors == 4 && vector_count == 3)
            multiply_panel(p, column, 3);
        else if (tile_vectors == 4 && vector_count == 2)
            multiply_panel(p, column, 2);
        else
            multiply_panel(p, column, 1);
        column += vector_count * BP_LANES;
    }
}

static void transpose(const float *in, size_t row_count, size_t column_count, float *out) {
    size_t in_pitch = bp_round_up(column_count, BP_MAX_LANES),
           out_pitch = bp_round_up(row_count, BP_MAX_LANES);
    for (size_t column = 0; column < column_count; column += BP_LANES)
        for (size_t row = 0; row < out_pitch; row += BP_LANES) {
            bp_vec square[BP_LANES];
            UNROLLED_FOR(i, BP_LANES) {
                square[i] = row + i < row_count ? bp_load(in + (row + i) * in_pitch + column) : bp_splat(0);
            }
            bp_transpose_fixed_width(square, BP_LANES, true);
            UNROLLED_FOR(i, BP_LANES) {
                if (column + i < column_count)
                    bp_store(out + (column + i) * out_pitch + row, square[i]);
            }
        }
}

BP_DEFINE_KERNELS(bp_gemm_kernels) = {multiply, transpose};

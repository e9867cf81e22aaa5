#include "beam/model/kernels.h"

#include "core/numeric.h"
#include "simd/vector_f64.h"

constexpr int chunk_length = 160;
constexpr int tile_size = 2;

typedef struct split_row {
    bp_vec_f64 re[chunk_length / BP_F64_LANES], im[chunk_length / BP_F64_LANES];
} split_row;

BP_INLINE void deinterleave_row(size_t length, const float complex *samples, split_row *row) {
    double *re = (double *)row->re, *im = (double *)row->im;
    size_t last = (length - 1) / BP_F64_LANES;
    row->re[last] = row->im[last] = (bp_vec_f64){};
#pragma omp simd
    for (size_t i = 0; i < length; i++) {
        re[i] = ((const float *)samples)[2 * i];
        im[i] = ((const float *)samples)[2 * i + 1];
    }
}

BP_INLINE void add_tile(const split_row *rows, size_t vector_count, size_t top, size_t left, size_t count,
                        double complex *sum) {
    bp_vec_f64 re[tile_size][tile_size] = {}, im[tile_size][tile_size] = {};
    for (size_t v = 0; v < vector_count; v++)
        for (size_t i = 0; i < tile_size; i++)
            for (size_t j = 0; j < tile_size; j++) {
                const split_row *a = rows + top + i, *b = rows + left + j;
                re[i][j] = re[i][j] + a->re[v] * b->re[v] + a->im[v] * b->im[v];
                im[i][j] = im[i][j] + a->im[v] * b->re[v] - a->re[v] * b->im[v];
            }
    for (size_t i = 0; i < tile_size; i++)
        for (size_t j = 0; j < tile_size; j++)
            if (top + i <= left + j && left + j < count)
                sum[(top + i) * count + left + j] +=
                    CMPLX(bp_vec_f64_sum(re[i][j]), bp_vec_f64_sum(im[i][j]));
}

static void add_covariance(size_t element_count, size_t length, size_t stride, const float complex *samples,
                           double complex *sum) {
    split_row rows[BP_MAX_KERNEL_ELEMENTS];
    for (size_t first = 0; first < length; first += chunk_length) {
        size_t length_in_chunk = bp_min_size(chunk_length, length - first);
        for (size_t n = 0; n < bp_round_up(element_count, tile_size); n++)
            deinterleave_row(length_in_chunk, samples + bp_min_size(n, element_count - 1) * stride + first,
                             rows + n);
        for (size_t top = 0; top < element_count; top += tile_size)
            for (size_t left = top; left < element_count; left += tile_size)
                add_tile(rows, (length_in_chunk + BP_F64_LANES - 1) / BP_F64_LANES, top, left, element_count,
                         sum);
    }
}

BP_DEFINE_KERNELS(bp_beam_kernels) = {add_covariance};

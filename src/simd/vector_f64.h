/* SIMD vectors of doubles; the counterpart of vector.h. For *.simd.c files. */
#ifndef BP_SIMD_VECTOR_F64_H
#define BP_SIMD_VECTOR_F64_H

#include "core/numeric.h"
#include "simd/vector.h"

constexpr int BP_F64_LANES = BP_LANES / 2;

#if BP_LANES == 16
#define BP_EACH_F64_LANE(f, x) f(0, x), f(1, x), f(2, x), f(3, x), f(4, x), f(5, x), f(6, x), f(7, x)
#elif BP_LANES == 8
#define BP_EACH_F64_LANE(f, x) f(0, x), f(1, x), f(2, x), f(3, x)
#else
#define BP_EACH_F64_LANE(f, x) f(0, x), f(1, x)
#endif

/* May alias any BP_F64_LANES consecutive doubles, aligned or not. */
typedef double bp_vec_f64 [[gnu::vector_size(8 * BP_F64_LANES), gnu::aligned(8), gnu::may_alias]];
typedef int64_t bp_mask_f64 [[gnu::vector_size(8 * BP_F64_LANES)]];

/* The element index of each lane, for the vector at index `vector` of a row. */
BP_INLINE bp_mask_f64 bp_vec_f64_indices(size_t vector) {
    bp_mask_f64 indices;
    for (int lane = 0; lane < BP_F64_LANES; lane++)
        indices[lane] = lane;
    return indices + (int64_t)(vector * BP_F64_LANES);
}

/* condition ? value : 0, in each lane. */
BP_INLINE bp_vec_f64 bp_vec_f64_zero_unless(bp_mask_f64 condition, bp_vec_f64 value) {
    return (bp_vec_f64)((bp_mask_f64)value & condition);
}

#define BP_F64_LANE_XOR(lane, bit) (((lane) ^ (bit)) % BP_F64_LANES)
#define BP_F64_LANE_ZIP(lane, offset) ((lane) / 2 + (offset) + (lane) % 2 * BP_F64_LANES)
#define BP_F64_SHUFFLE(a, b, f, x) __builtin_shufflevector(a, b, BP_EACH_F64_LANE(f, x))

/* Row `row` of a matrix whose rows are `stride` doubles apart. */
BP_INLINE bp_vec_f64 *bp_vec_f64_get_row(const double *matrix, size_t stride, size_t row) {
    return (bp_vec_f64 *)(matrix + row * stride);
}

/* For interleaved complex values (re, im, re, im, ...). */
BP_INLINE bp_vec_f64 bp_vec_f64_swap_re_im(bp_vec_f64 z) { return BP_F64_SHUFFLE(z, z, BP_F64_LANE_XOR, 1); }
BP_INLINE bp_vec_f64 bp_vec_f64_conjugate(bp_vec_f64 z) {
    return (1 - bp_vec_f64_zero_unless((bp_vec_f64_indices(0) & 1) == 1, (bp_vec_f64){} + 2)) * z;
}
BP_INLINE bp_vec_f64 bp_vec_f64_multiply_by_j(bp_vec_f64 z) {
    return -bp_vec_f64_conjugate(bp_vec_f64_swap_re_im(z));
}

/* BP_F64_LANES complex numbers. */
typedef struct bp_cvec_f64 {
    bp_vec_f64 re, im;
} bp_cvec_f64;

BP_INLINE bp_cvec_f64 bp_cvec_f64_splat(double complex z) {
    return (bp_cvec_f64){{BP_EACH_F64_LANE(BP_LANE_SAME, creal(z))},
                         {BP_EACH_F64_LANE(BP_LANE_SAME, cimag(z))}};
}

BP_INLINE bp_cvec_f64 bp_cvec_f64_load(const double complex *source) {
    const bp_vec_f64 *pairs = (const bp_vec_f64 *)source;
    return (bp_cvec_f64){BP_F64_SHUFFLE(pairs[0], pairs[1], BP_LANE_STRIDE_2, 0),
                         BP_F64_SHUFFLE(pairs[0], pairs[1], BP_LANE_STRIDE_2, 1)};
}

BP_INLINE void bp_cvec_f64_store(double complex *destination, bp_cvec_f64 z) {
    ((bp_vec_f64 *)destination)[0] = BP_F64_SHUFFLE(z.re, z.im, BP_F64_LANE_ZIP, 0);
    ((bp_vec_f64 *)destination)[1] = BP_F64_SHUFFLE(z.re, z.im, BP_F64_LANE_ZIP, BP_F64_LANES / 2);
}

BP_INLINE bp_cvec_f64 bp_cvec_f64_mul(bp_cvec_f64 a, bp_cvec_f64 b) {
    return (bp_cvec_f64){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* sum + a b */
BP_INLINE bp_cvec_f64 bp_cvec_f64_add_product(bp_cvec_f64 sum, bp_cvec_f64 a, bp_cvec_f64 b) {
    return (bp_cvec_f64){sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
}

/* Returns the sum of the even lanes in lane 0, and of the odd lanes in lane 1. */
BP_INLINE bp_vec_f64 bp_vec_f64_sum_even_odd(bp_vec_f64 value) {
    if (BP_F64_LANES > 4)
        value += BP_F64_SHUFFLE(value, value, BP_F64_LANE_XOR, 4);
    if (BP_F64_LANES > 2)
        value += BP_F64_SHUFFLE(value, value, BP_F64_LANE_XOR, 2);
    return value;
}

/* Horizontal sums. */
BP_INLINE double bp_vec_f64_sum(bp_vec_f64 value) {
    value = bp_vec_f64_sum_even_odd(value);
    return value[0] + value[1];
}

BP_INLINE double complex bp_cvec_f64_sum(bp_cvec_f64 z) {
    bp_vec_f64 sum = bp_vec_f64_sum_even_odd(BP_F64_SHUFFLE(z.re, z.im, BP_F64_LANE_ZIP, 0) +
                                             BP_F64_SHUFFLE(z.re, z.im, BP_F64_LANE_ZIP, BP_F64_LANES / 2));
    return CMPLX(sum[0], sum[1]);
}

/* The number of vectors needed for `count` doubles. */
BP_INLINE size_t bp_count_f64_vectors(size_t count) { return (count + BP_F64_LANES - 1) / BP_F64_LANES; }

#endif

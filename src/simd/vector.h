/* SIMD vectors of floats, at the width of the instruction set being compiled. For *.simd.c files. */
#ifndef BP_SIMD_VECTOR_H
#define BP_SIMD_VECTOR_H

#include "simd/isa.h"
#include <math.h>
#include <stdint.h>
#include <string.h>

// clang-format off
#if defined(__AVX512F__)
#define BP_LANES 16
#define BP_EACH_LANE(f, x) f(0, x), f(1, x), f(2, x), f(3, x), f(4, x), f(5, x), f(6, x), f(7, x), \
                           f(8, x), f(9, x), f(10, x), f(11, x), f(12, x), f(13, x), f(14, x), f(15, x)
#elif defined(__AVX2__)
#define BP_LANES 8
#define BP_EACH_LANE(f, x) f(0, x), f(1, x), f(2, x), f(3, x), f(4, x), f(5, x), f(6, x), f(7, x)
#else
#define BP_LANES 4
#define BP_EACH_LANE(f, x) f(0, x), f(1, x), f(2, x), f(3, x)
#endif
// clang-format on

#define BP_INLINE [[gnu::always_inline]] static inline

typedef float bp_vec [[gnu::vector_size(4 * BP_LANES)]];
typedef int32_t bp_mask [[gnu::vector_size(4 * BP_LANES)]]; /* the result of a comparison */

#define BP_LANE_PLUS(lane, offset) ((lane) + (offset))
#define BP_LANE_SAME(lane, value) (value)
#define BP_LANE_XOR(lane, bit) (((lane) ^ (bit)) % BP_LANES)
#define BP_LANE_STRIDE_2(lane, offset) (2 * (lane) + (offset))
#define BP_LANE_ZIP(lane, offset) ((lane) / 2 + (offset) + (lane) % 2 * BP_LANES)

/* Lane i of the result is lane f(i, x) of the concatenation of a and b. */
#define BP_SHUFFLE(a, b, f, x) __builtin_shufflevector(a, b, BP_EACH_LANE(f, x))

BP_INLINE bp_vec bp_splat(float value) { return (bp_vec){BP_EACH_LANE(BP_LANE_SAME, value)}; }
BP_INLINE bp_vec bp_lane_indices() { return (bp_vec){BP_EACH_LANE(BP_LANE_PLUS, 0)}; }

BP_INLINE bp_vec bp_load(const float *source) {
    bp_vec value;
    memcpy(&value, source, sizeof value);
    return value;
}

BP_INLINE void bp_store(float *destination, bp_vec value) { memcpy(destination, &value, sizeof value); }

BP_INLINE bp_vec bp_select(bp_mask condition, bp_vec if_true, bp_vec if_false) {
    return (bp_vec)((condition & (bp_mask)if_true) | (~condition & (bp_mask)if_false));
}

BP_INLINE bp_vec bp_vec_max(bp_vec a, bp_vec b) {
    bp_vec maximum;
#pragma omp simd
    for (int lane = 0; lane < BP_LANES; lane++)
        maximum[lane] = a[lane] > b[lane] ? a[lane] : b[lane];
    return maximum;
}

BP_INLINE bp_vec bp_vec_sqrt(bp_vec value) {
    for (int lane = 0; lane < BP_LANES; lane++)
        value[lane] = __builtin_sqrtf(value[lane]);
    return value;
}

BP_INLINE bp_vec bp_vec_abs(bp_vec value) { return (bp_vec)((bp_mask)value & INT32_MAX); }

/* Rounds to the nearest integer, for magnitudes below 2^22. */
BP_INLINE bp_vec bp_vec_round(bp_vec value) { return (value + 0x1.8p23F) - 0x1.8p23F; }

BP_INLINE float bp_lane_sum(bp_vec value) {
    if (BP_LANES > 8)
        value += BP_SHUFFLE(value, value, BP_LANE_XOR, 8);
    if (BP_LANES > 4)
        value += BP_SHUFFLE(value, value, BP_LANE_XOR, 4);
    value += BP_SHUFFLE(value, value, BP_LANE_XOR, 2);
    return value[0] + value[1];
}

BP_INLINE float bp_lane_max(bp_vec value) {
    if (BP_LANES > 8)
        value = bp_vec_max(value, BP_SHUFFLE(value, value, BP_LANE_XOR, 8));
    if (BP_LANES > 4)
        value = bp_vec_max(value, BP_SHUFFLE(value, value, BP_LANE_XOR, 4));
    value = bp_vec_max(value, BP_SHUFFLE(value, value, BP_LANE_XOR, 2));
    return value[0] > value[1] ? value[0] : value[1];
}

/* log(x) with a relative error of 2e-7, for normal (not subnormal) x > 0.
 * With x = 2^e m and m near 1, log m = 2 atanh((m - 1) / (m + 1)). */
BP_INLINE bp_vec bp_vec_log(bp_vec x) {
    constexpr int32_t sqrt_half_bits = 0x3f3504f3;
    constexpr int32_t mantissa_bits = 23;
    bp_mask exponent = ((bp_mask)x - sqrt_half_bits) >> mantissa_bits;
    bp_vec mantissa = (bp_vec)((bp_mask)x - exponent * (1 << mantissa_bits));
    bp_vec s = (mantissa - 1) / (mantissa + 1), s2 = s * s;
    bp_vec series = 2 + s2 * (2.0F / 3 + s2 * (2.0F / 5 + s2 * (2.0F / 7 + s2 * (2.0F / 9))));
    return s * series + __builtin_convertvector(exponent, bp_vec) * (float)M_LN2;
}

/* exp(x) with a relative error of 2e-7. x is clamped to +-60, so that later products are not subnormal. */
BP_INLINE bp_vec bp_vec_exp(bp_vec x) {
    x = bp_select(x < -60, bp_splat(-60), bp_select(x > 60, bp_splat(60), x));
    bp_vec exponent = bp_vec_round(x * (float)M_LOG2E);
    bp_vec r = x - exponent * 0.693359375F + exponent * 2.12194440e-4F; /* Cody-Waite reduction by ln 2 */
    bp_vec series = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720));
    series = 1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * series)));
    return series * (bp_vec)((__builtin_convertvector(exponent, bp_mask) + 127) << 23);
}

/* BP_LANES complex numbers. */
typedef struct bp_cvec {
    bp_vec re, im;
} bp_cvec;

BP_INLINE bp_cvec bp_cvec_splat(float _Complex z) {
    return (bp_cvec){bp_splat(__builtin_crealf(z)), bp_splat(__builtin_cimagf(z))};
}

BP_INLINE bp_cvec bp_cvec_mul(bp_cvec a, bp_cvec b) {
    return (bp_cvec){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* sum + a b */
BP_INLINE bp_cvec bp_cvec_add_product(bp_cvec sum, bp_cvec a, bp_cvec b) {
    return (bp_cvec){sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
}

/* sum + conj(a) b */
BP_INLINE bp_cvec bp_cvec_add_conj_product(bp_cvec sum, bp_cvec a, bp_cvec b) {
    return (bp_cvec){sum.re + a.re * b.re + a.im * b.im, sum.im + a.re * b.im - a.im * b.re};
}

BP_INLINE bp_vec bp_cvec_power(bp_cvec z) { return z.re * z.re + z.im * z.im; }

BP_INLINE bp_cvec bp_load_interleaved(const float *source) {
    bp_vec low = bp_load(source), high = bp_load(source + BP_LANES);
    return (bp_cvec){BP_SHUFFLE(low, high, BP_LANE_STRIDE_2, 0), BP_SHUFFLE(low, high, BP_LANE_STRIDE_2, 1)};
}

BP_INLINE void bp_store_interleaved(float *destination, bp_cvec z) {
    bp_store(destination, BP_SHUFFLE(z.re, z.im, BP_LANE_ZIP, 0));
    bp_store(destination + BP_LANES, BP_SHUFFLE(z.re, z.im, BP_LANE_ZIP, BP_LANES / 2));
}

/* Horizontal sum. */
BP_INLINE float _Complex bp_cvec_sum(bp_cvec z) {
    bp_vec sum = BP_SHUFFLE(z.re, z.im, BP_LANE_ZIP, 0) + BP_SHUFFLE(z.re, z.im, BP_LANE_ZIP, BP_LANES / 2);
    if (BP_LANES > 8)
        sum += BP_SHUFFLE(sum, sum, BP_LANE_XOR, 8);
    if (BP_LANES > 4)
        sum += BP_SHUFFLE(sum, sum, BP_LANE_XOR, 4);
    sum += BP_SHUFFLE(sum, sum, BP_LANE_XOR, 2);
    return __builtin_complex(sum[0], sum[1]);
}

/* exp(j x) by its Taylor series, with an error of 2e-7 for |x| <= pi / 2. */
BP_INLINE bp_cvec bp_vec_cis_near_zero(bp_vec x) {
    bp_vec x2 = x * x;
    bp_vec sine = 1.0F / 362880 - x2 * (1.0F / 39916800);
    sine = 1 - x2 * (1.0F / 6 - x2 * (1.0F / 120 - x2 * (1.0F / 5040 - x2 * sine)));
    bp_vec cosine = 1.0F / 40320 - x2 * (1.0F / 3628800 - x2 * (1.0F / 479001600));
    cosine = 1 - x2 * (0.5F - x2 * (1.0F / 24 - x2 * (1.0F / 720 - x2 * cosine)));
    return (bp_cvec){cosine, x * sine};
}

/* exp(j 2 pi cycles), for |cycles| < 2^21. */
BP_INLINE bp_cvec bp_vec_cis(bp_vec cycles) {
    bp_vec half_cycles = bp_vec_round(2 * cycles);
    bp_vec parity = half_cycles - 2 * bp_vec_round(0.5F * half_cycles);
    bp_vec sign = 1 - 2 * parity * parity;
    bp_cvec z = bp_vec_cis_near_zero((2 * cycles - half_cycles) * 3.14159265358979F);
    return (bp_cvec){sign * z.re, sign * z.im};
}

#endif

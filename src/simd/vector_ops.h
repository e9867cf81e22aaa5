/* Element-wise operations on single-precision complex vectors of any length and alignment. */
#ifndef BP_SIMD_VECTOR_OPS_H
#define BP_SIMD_VECTOR_OPS_H

#include "core/random.h"
#include "simd/isa.h"
#include <beampath/base.h>

typedef struct bp_vector_kernels {
    /* sums += x y */
    void (*add_products)(const bp_complex *x, const bp_complex *y, size_t count, bp_complex *sums);

    /* sums += factor x */
    void (*add_scaled)(bp_complex factor, const bp_complex *x, size_t count, bp_complex *sums);

    /* power += |x|^2 */
    void (*add_power)(const bp_complex *x, size_t count, float *power);

    /* out = exp(j 2 pi (phase_cycles + frequency positions)) */
    void (*compute_phasors)(float phase_cycles, float frequency, const float *positions, size_t count,
                            bp_complex *out);

    /* sums[i] += amplitude bp_random_complex(random), in index order and rounded to single precision. */
    void (*add_noise)(bp_random *random, float amplitude, size_t count, bp_complex *sums);
} bp_vector_kernels;

BP_DECLARE_KERNELS(bp_vector_kernels)

#endif

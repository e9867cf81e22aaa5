/* SIMD kernel for the sample covariance of a small array. */
#ifndef BP_BEAM_KERNELS_H
#define BP_BEAM_KERNELS_H

#include "simd/isa.h"
#include <complex.h>
#include <stddef.h>

constexpr int BP_MAX_KERNEL_ELEMENTS = 32;

typedef struct bp_beam_kernels {

    /* Adds X X^H to the upper triangle of `sum` in double precision. X is `samples`: element_count x length,
     * with rows `stride` apart and element_count <= BP_MAX_KERNEL_ELEMENTS. */
    void (*add_covariance)(size_t count, size_t length, size_t stride, const float complex *samples,
                           double complex *sum);
} bp_beam_kernels;
BP_DECLARE_KERNELS(bp_beam_kernels)

#endif

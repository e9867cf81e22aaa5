/* SIMD kernels of the subspace methods. Rows are padded to a multiple of bp_row_alignment values. */
#ifndef BP_PATHS_SEARCH_SUBSPACE_KERNELS_H
#define BP_PATHS_SEARCH_SUBSPACE_KERNELS_H

#include "simd/isa.h"
#include <beampath/base.h>

constexpr int bp_row_alignment = BP_MAX_LANES;
constexpr int bp_interpolator_length = 16;  /* length of the interpolation filter */
constexpr int bp_interpolator_phases = 256; /* tabulated fractional delays per sample */

/* Polyphase interpolation filter: (phase, tap), each coefficient duplicated for interleaved complex input. */
typedef float bp_interpolator_table[bp_interpolator_phases + 1][2 * bp_interpolator_length];

/* Periodic delay-domain rows, oversampled by at least 2. */
typedef struct bp_delay_basis {
    size_t rank, pair_count, period;
    size_t pitch;       /* each row repeats its first bp_interpolator_length values after the period */
    bp_complex *values; /* (rank, pair, pitch) */
    const float (*interpolator)[2 * bp_interpolator_length];
    float cycles_per_wavelength, samples_per_wavelength;
} bp_delay_basis;

typedef struct bp_subspace_kernels {
    /* out[l] = sum over i of weights[i] row[l + i] */
    void (*filter_row)(const bp_complex *weights, size_t weight_count, const bp_complex *row, size_t length,
                       bp_complex *out);

    /* sums[l] += x[l] conj(y[l]) */
    void (*add_products)(const bp_complex *x, const bp_complex *y, size_t length, bp_complex *sums);

    /* Returns sum over rank of |sum over pairs of exp(-j 2 pi advance cycles_per_wavelength) row(x)|^2, with
     * each pair's row interpolated at x = position - advance samples_per_wavelength. */
    float (*project_steering)(const bp_delay_basis *basis, const float *advances, double position);
} bp_subspace_kernels;

BP_DECLARE_KERNELS(bp_subspace_kernels)

#endif

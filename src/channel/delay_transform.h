/* Non-uniform DFT: y(d) = sum of x_k exp(+j 2 pi f_k d / c) on a uniform grid of distances d. */
#ifndef BP_CHANNEL_DELAY_TRANSFORM_H
#define BP_CHANNEL_DELAY_TRANSFORM_H

#include "channel/band.h"
#include "core/fft.h"
#include "simd/vector_ops.h"

/* Holds scratch buffers, so each thread needs its own. */
typedef struct bp_delay_transform {
    const bp_band *band;
    size_t count; /* of distances */
    double first_m, step_m;

    const bp_vector_kernels *kernels;
    const bp_fft *fft;
    size_t length, term_count;
    bp_complex *rotation;   /* per tone: shifts the origin to the grid centre */
    float *phase_error_rad; /* per tone: phase relative to its bin at the last distance */
    float *factors;         /* per distance: t^order for the current Taylor term */
    bp_complex *term, *bins, *taps, *term_output, *sum;
} bp_delay_transform;

/* Covers `range_m`, which is at most about one period of the band, with at least `oversampling` distances per
 * tap. The caller checks the arena. */
void bp_delay_transform_create(bp_delay_transform *transform, const bp_band *band, const double range_m[2],
                               double oversampling, bp_arena *arena);

/* power += |y|^2. `tones` has shape (tone in use), and `power` has shape (distance). */
void bp_delay_transform_add(bp_delay_transform *transform, const bp_complex *tones, float *power);

#endif

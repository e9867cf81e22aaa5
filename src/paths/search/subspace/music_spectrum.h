/* The MUSIC spectrum: the fraction of a path's exact wideband response that lies in the signal subspace.
 *
 * At each antenna pair a path is a pure delay. After one FFT of the basis to the delay domain, an inner
 * product therefore costs one interpolation per pair, independent of the tone count. */
#ifndef BP_PATHS_SEARCH_SUBSPACE_MUSIC_SPECTRUM_H
#define BP_PATHS_SEARCH_SUBSPACE_MUSIC_SPECTRUM_H

#include "paths/search/subspace/subspace.h"

/* Constant after planning. */
typedef struct bp_delay_axis {
    const bp_smoothing *smoothing;
    size_t period;
    double step_taps;
    const bp_fft *fft;
    bp_interpolator_table interpolator;
} bp_delay_axis;

typedef struct bp_music_spectrum {
    const bp_delay_axis *axis;
    bp_delay_basis basis;
    float *profile; /* subspace power per delay sample, summed over pairs */

    bp_complex *window, *padded;
    double cosines[2];                     /* for which the advances were computed */
    float *element_advances[2], *advances; /* path advance in wavelengths, per element and per pair */
} bp_music_spectrum;

/* Callers of both functions check the arena for failure. */
void bp_delay_axis_create(bp_delay_axis *axis, const bp_smoothing *smoothing, bp_arena *arena);
void bp_music_spectrum_create(bp_music_spectrum *spectrum, const bp_delay_axis *axis, size_t max_rank,
                              bp_arena *arena);

void bp_music_spectrum_load(bp_music_spectrum *spectrum, const bp_subspace *subspace);

/* |E^H a|^2 / |a|^2, with `delay_taps` relative to the centre of the range. `cosines` may exceed 1, so that
 * a peak at endfire can be bracketed. */
double bp_music_spectrum_evaluate(bp_music_spectrum *spectrum, const double cosines[2], double delay_taps);

#endif

/* The coarse search grid: a steering codebook for each axis of a frame. */
#ifndef BP_PATHS_SEARCH_GRID_SEARCH_GRID_H
#define BP_PATHS_SEARCH_GRID_SEARCH_GRID_H

#include "channel/link.h"
#include "paths/search_grid/search_kernels.h"

/* Axis indices that follow BP_TX and BP_RX. */
enum { BP_TIME = 2, BP_FREQ, BP_APERTURE_COUNT };

/* RMS phase difference in radians between adjacent beams. The worst-case straddle loss is 0.5 dB. */
constexpr double bp_beam_phase_step = 0.7;

typedef struct bp_search_grid {
    const bp_link *link;
    const bp_search_kernels *kernels;
    bp_aperture apertures[BP_APERTURE_COUNT];
    double curvature[BP_APERTURE_COUNT][3][3]; /* see bp_compute_phase_curvature */
    bp_codebook codebooks[BP_FREQ];
    bp_direction *directions[2];
    double *doppler_hz;
    double grating_lobe_taps; /* lag of the first delay grating lobe (multiband tones), or 0 */
    double quasi_period_taps; /* delay period of tones near a uniform grid but not on it, or 0 */
} bp_search_grid;

/* With `allow_subarrays`, large regular arrays get two-stage codebooks. */
bp_status bp_search_grid_create(bp_search_grid *grid, const bp_link *link, bool allow_subarrays,
                                bp_arena *arena, bp_error *error);

/* Writes the unit-norm steering vector at the band centre, in two planes. `pattern` is scratch (element). */
void bp_compute_unit_steering(const bp_search_grid *grid, int side, const double u[3],
                              double complex *pattern, float *weights);

#endif

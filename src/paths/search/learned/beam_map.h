/* The network's fixed input transform: a bank of true-time-delay beams on each side, evaluated at a few
 * delays around a peak of the residual's delay profile. See docs/nn-clean-paper.md. */
#ifndef BP_PATHS_SEARCH_LEARNED_BEAM_MAP_H
#define BP_PATHS_SEARCH_LEARNED_BEAM_MAP_H

#include "linalg/gemm.h"
#include "paths/search/learned/features.h"
#include "paths/search/parameter_grid.h"

typedef struct bp_beam_map {
    bp_beamformer_bank banks[2];
    size_t delay_count, beam_count; /* beam_count is tx beams times rx beams */
    double half_width_taps;         /* the map fully covers a path within this distance of the peak */
    const bp_gemm_kernels *matrix;
} bp_beam_map;

/* Requires line arrays. The caller checks the arena for failure. */
void bp_beam_map_create(bp_beam_map *map, const bp_estimator *estimator, const bp_parameter_grid *grid,
                        bp_arena *arena);

/* Floats of `scratch` for bp_find_delay_peaks and bp_beam_map_compute. */
size_t bp_get_beam_map_scratch_size(const bp_beam_map *map, const bp_estimator *estimator);

/* Writes the taps of the `count` highest peaks in the distance range, in descending order of power. */
void bp_find_delay_peaks(const bp_clean_state *state, size_t count, float *scratch, long *taps);

/* Writes the map around `tap`, divided by its peak value, and returns the peak power. `amplitudes` is (delay,
 * beam) and `phasors` is (even delay, beam, real or imaginary). Each delay is padded to BP_MAX_LANES. */
float bp_beam_map_compute(const bp_beam_map *map, const bp_residual *residual, long tap, float *scratch,
                          float *amplitudes, float *phasors);

static inline size_t bp_count_phasor_delays(const bp_beam_map *map) { return (map->delay_count + 1) / 2; }

#endif

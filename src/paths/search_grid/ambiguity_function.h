/* The ambiguity function: the correlation of two paths' responses along each axis, and grating lobes. */
#ifndef BP_PATHS_SEARCH_GRID_AMBIGUITY_FUNCTION_H
#define BP_PATHS_SEARCH_GRID_AMBIGUITY_FUNCTION_H

#include "paths/search_grid/search_grid.h"

/* Per axis: |a^H b|^2 of two unit-norm responses, and an upper bound that also covers their derivatives. */
typedef struct bp_axis_correlations {
    double exact[BP_APERTURE_COUNT], bound[BP_APERTURE_COUNT];
} bp_axis_correlations;

/* `sidelobe` is the delay gate's mean sidelobe level. */
void bp_correlate_paths(const bp_search_grid *grid, const bp_path_parameters *a, const bp_path_parameters *b,
                        double sidelobe, bp_axis_correlations *correlation);

/* The product of the bounds: approximately the fraction of a change in `a` that a refit of `b` absorbs. */
double bp_compute_path_coupling(const bp_search_grid *grid, const bp_path_parameters *a,
                                const bp_path_parameters *b, double sidelobe);

/* The power of an isotropic diffuse field in a path's beam, over that in one channel. It exceeds 1 where
 * elements are closer than half a wavelength. */
double bp_compute_diffuse_beam_gain(const bp_search_grid *grid);

/* b->tap - a->tap, wrapped to within half a period if delays are periodic. */
double bp_compute_delay_difference(const bp_band *band, const bp_path_parameters *a,
                                   const bp_path_parameters *b);

typedef struct bp_steering_scratch {
    float *weights;
    double complex *pattern;
    float *scores, *codebook_scratch;
} bp_steering_scratch;

void bp_steering_scratch_create(bp_steering_scratch *scratch, const bp_search_grid *grid, bp_arena *arena);

/* Writes to known[known_count] the beam most correlated with known[0] at the band centre, outside the main
 * lobes of all `known`. Returns false if none exceeds bp_min_alias_correlation. The first call must have
 * known_count = 1; later calls reuse the scores in `scratch`. */
bool bp_find_alias_candidate(const bp_search_grid *grid, int side, bp_direction *known, size_t known_count,
                             const bp_steering_scratch *scratch);

/* Sets `*alias` to the strongest grating lobe, refined off-grid. Returns its squared correlation, or 0. */
double bp_find_direction_alias(const bp_search_grid *grid, int side, const bp_direction *direction,
                               const bp_steering_scratch *scratch, bp_direction *alias);

#endif

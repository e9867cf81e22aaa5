/* Selects the number and the directions of the plane waves in a fit. */
#ifndef BP_BEAM_ROBUST_DIRECTION_SEARCH_H
#define BP_BEAM_ROBUST_DIRECTION_SEARCH_H

#include "beam/robust/wave_fit.h"

/* Local maxima over all directions of sum_k scales_k^2 |vectors_k^H a|^2 / |a|^2, for `vectors` of shape
 * (vector_count, M) and the nominal response a, down to about `min_ratio` times the highest. */
size_t bp_find_spatial_peaks(bp_wave_fit *fit, size_t vector_count, const double complex *vectors,
                             const double *scales, double min_ratio, const bp_lobe **peaks);

/* Starts the fit again with one wave for each column, on the nominal array. False if it finds fewer. */
bool bp_fit_wave_per_column(bp_wave_fit *fit);

/* Forward selection by a generalised likelihood-ratio test: coherent waves share one column. With
 * `is_noise_known` false, the scale of the weights does not matter. */
void bp_add_significant_waves(bp_wave_fit *fit, bool is_noise_known);

/* Backward elimination by the Wald test: a column need not be a plane wave. */
void bp_remove_insignificant_waves(bp_wave_fit *fit);

#endif

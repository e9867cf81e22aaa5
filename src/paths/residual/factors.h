/* Multiplicative factors on the response of every path: one per channel, times one per tone. Their phases are
 * removed from the data, which preserves the noise and keeps the search grid's steering vectors valid. */
#ifndef BP_PATHS_RESIDUAL_FACTORS_H
#define BP_PATHS_RESIDUAL_FACTORS_H

#include "paths/residual/residual.h"

typedef struct bp_factors {
    bool has_tone_factors;
    double complex *channels, *tones;
    double *tone_noise_rms; /* relative; the data is divided by it */
} bp_factors;

/* Sums over one channel or one tone, for the model m, the residual r and its whitened form w = R^-1 r. */
typedef struct bp_factor_sums {
    double complex correlation; /* m^H w */
    double model_energy;        /* m^H R^-1 m, approximated by the mean weight of the paths */
    double residual_energy;     /* r^H r */
    double sample_count;
} bp_factor_sums;

/* Applies `factors` to a reloaded residual, which must hold tones if there are tone factors. */
void bp_apply_factors(bp_residual *residual, const bp_factors *factors);

/* Writes the sums for each channel and, if `fit` holds tones, for each tone. `shape` is the noise profile of
 * a refreshed residual, or nullptr if it is white. Destroys `fit` and `original`, so the residual must be
 * reloaded. */
void bp_compute_factor_sums(bp_residual *residual, const float *shape, double path_weight,
                            bp_factor_sums *channels, bp_factor_sums *tones);

#endif

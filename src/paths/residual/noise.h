/* The noise model: a white floor plus, optionally, diffuse multipath. Its covariance is diagonal in the delay
 * taps (the Whittle approximation), so the likelihood depends only on the residual's delay profile. Powers
 * are per sample. */
#ifndef BP_PATHS_RESIDUAL_NOISE_H
#define BP_PATHS_RESIDUAL_NOISE_H

#include "paths/residual/residual.h"
#include "paths/tuning.h"

/* The delay profile white + peak exp(-decay (tap - onset_tap)) from the onset on, as in RIMAX. */
typedef struct bp_diffuse {
    bool is_active;
    double white, peak, decay;
    long onset_tap;
    long first_tap; /* of the taps that it was fitted to */
    size_t tap_count;
} bp_diffuse;

constexpr int bp_diffuse_parameter_count = 3;

typedef struct bp_noise_model {
    bp_diffuse diffuse;
    float *shape;      /* per tap: the profile over its white part; 1 without diffuse multipath */
    float *whitened;   /* per tap: the residual's power per channel, over `shape` */
    float *fitted_dof; /* per tap: complex degrees of freedom of the paths there */
    float *scratch;

    /* The taps that the likelihood covers. Outside them, paths may remain in the residual. */
    size_t first_row, row_count;
    double sample_count, samples_per_tap; /* independent ones */
    double log_determinant;

    double whitened_energy; /* Q, over those taps */
    double gate_energy;     /* of the residual, over all taps of the gate */
    double floor_power;     /* censored mean of `whitened`, which ignores paths not yet found */
    bool is_stale;
} bp_noise_model;

/* The square of Student's t over the normal quantile at 95%, for a variance estimated from `dof` complex
 * samples. */
static inline double bp_compute_student_factor(double dof) {
    return bp_square(1 + 0.6 / dof + 0.45 / bp_square(dof));
}

void bp_noise_create(bp_noise_model *noise, const bp_preprocessor *preprocessor, bp_arena *arena);

/* Starts with white noise over the distance range, or over the whole gate if `covers_gate`. */
void bp_noise_reset(bp_noise_model *noise, const bp_residual *residual, bool covers_gate);

/* Updates the energies and the floor from a refreshed residual, after `fitted_dof` has been filled. */
void bp_noise_update(bp_noise_model *noise, const bp_residual *residual);

/* `shape` at a delay: the larger of the two adjacent taps. */
double bp_get_noise_shape(const bp_noise_model *noise, const bp_residual *residual, double tap);

/* The mean of `whitened` in the taps around a delay, corrected for the degrees of freedom of the paths there.
 */
double bp_estimate_local_power(const bp_noise_model *noise, const bp_residual *residual, double tap);

/* The spatial colour of the noise: the whitened residual's power in a path's beam over its power per channel,
 * in the taps within `half_width` of the path. Ripple in the frequency response and clusters of scatterers
 * raise it. It is 1 unless it is significantly higher. */
double bp_estimate_beam_colour(const bp_noise_model *noise, bp_residual *residual,
                               const bp_path_parameters *path, double half_width);

/* Whether the whitened residual passes for white noise of at least `min_power`. `max_path_count` bounds the
 * number of paths that could hide in it. */
bool bp_is_residual_white(const bp_noise_model *noise, bp_residual *residual, double min_power,
                          size_t max_path_count);

/* Sets `diffuse`, `shape` and `log_determinant`. */
void bp_noise_set_diffuse(bp_noise_model *noise, const bp_residual *residual, const bp_diffuse *diffuse);

/* The maximum-likelihood profile of a refreshed residual, fitted to the whole delay span or only to the taps
 * of the likelihood. It is inactive if there are too few taps. `min_power` is added to every tap. */
bp_diffuse bp_fit_diffuse(bp_noise_model *noise, const bp_residual *residual, bool covers_span,
                          double min_power);

/* The mean and variance of the diffuse multipath's delay, in taps, from the Hann-windowed residual. */
void bp_compute_diffuse_moments(const bp_noise_model *noise, const bp_residual *residual, double *mean_tap,
                                double *variance);

#endif

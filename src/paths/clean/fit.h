/* The joint maximum-likelihood fit of a group of paths: Levenberg-Marquardt with variable projection. It
 * minimises |W (y - sum_k g_k a(theta_k))|^2 + ridge sum_k |g_k|^2 over a window, with W the noise weights.
 */
#ifndef BP_PATHS_CLEAN_FIT_H
#define BP_PATHS_CLEAN_FIT_H

#include "paths/clean/state.h"

typedef struct bp_fitter bp_fitter;

bp_fitter *bp_fitter_create(const bp_estimator *estimator, bp_arena *arena);
const bp_steering_scratch *bp_get_steering_scratch(const bp_fitter *fitter);

/* The most paths in one fit on this link, at most BP_MAX_GROUP. */
size_t bp_get_group_capacity(const bp_link *link);

/* The taps on either side of a path that it is fitted to. */
double bp_get_fit_half_width(const bp_link *link);

/* The window for fitting `paths`. Its weights are valid until the next call. */
bp_window bp_get_fit_window(const bp_clean_state *state, const bp_path_estimate *paths, size_t count);

typedef struct bp_fit_options {
    bool fits_gains_only;
    double
        tolerance; /* energy that the fit may leave; if 0, the larger of bp_fit_tolerance times the noise */
    double relative_tolerance; /* power and this fraction of the reduction */
    double max_cost;           /* if positive, the fit is abandoned once it cannot reach this cost */
    bool uses_taps; /* fits the taps even if the residual holds tones, which is enough for a starting point */
} bp_fit_options;

typedef struct bp_fit_result {
    double cost;      /* at the end */
    double reduction; /* from the cost of the paths as given */
} bp_fit_result;

/* Fits `paths` to a window of the residual that still contains them, and does not change the residual. Sets
 * their parameters, energies, overlaps, covariances and refit bounds. */
bp_fit_result bp_fit_paths(const bp_clean_state *state, const bp_window *window, bp_path_estimate *paths,
                           size_t count, const bp_fit_options *options);

#endif

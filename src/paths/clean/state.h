/* The configuration of an estimator, and the state of CLEAN on one frame. */
#ifndef BP_PATHS_CLEAN_STATE_H
#define BP_PATHS_CLEAN_STATE_H

#include "paths/clean/couplings.h"
#include "paths/criterion.h"
#include "paths/residual/noise.h"

/* One multipath component, estimated in one frame and subtracted from the residual. */
typedef struct bp_path_estimate {
    bp_path_parameters parameters;
    bool is_outside;   /* beyond the distance range: subtracted, but not reported */
    bool is_prominent; /* it stands out from the residual around its delay, not only from white noise */
    bool passed_deletion_test; /* refitting its neighbours without it raised the criterion */
    double energy;
    double overlap;          /* Re <this path, the others of its last fit> / energy */
    double beam_colour;      /* see bp_estimate_beam_colour; it counts only under diffuse multipath */
    double refit_gain_bound; /* upper bound on the energy that a refit would remove from the residual */
    double covariance[BP_MAX_UNKNOWNS]
                     [BP_MAX_UNKNOWNS]; /* of the unknowns of bp_path_layout, for unit noise power */
} bp_path_estimate;

/* The spacing of the points that a peak search can return; 0 where it is continuous. */
typedef struct bp_grid_steps {
    double distance_m, angle_rad, doppler_hz;
} bp_grid_steps;

/* Shared by the workers of a plan, and read-only while it runs. */
typedef struct bp_estimator {
    bp_link link;
    bp_preprocessor preprocessor;
    bp_search_grid search_grid;
    const struct bp_peak_search *peak_search;
    void *search_plan;
    bp_grid_steps steps;
    const struct bp_diagnosis_plan *diagnosis_plan;
    const struct bp_gpu_context *gpu; /* nullptr on the CPU */

    size_t block_frames;
    bool refines;
    size_t exact_count; /* of paths, or 0 to detect it */
    size_t max_paths;
    size_t path_capacity; /* includes paths outside the distance range */
    double min_gain_power;
    double normalised_threshold; /* see bp_criterion */
    double element_variance;     /* prior variance of the elements' complex gains */
    double diffuse_beam_gain;    /* see bp_compute_diffuse_beam_gain */
    double leakage_fraction;     /* of a path's energy that subtracting it may leave */
} bp_estimator;

/* What the blocks of the selected model add to a frame's results. Zero if none is active. */
typedef struct bp_block_effects {
    double element_error_variance;    /* mean |gain - 1|^2 over the antenna pairs */
    double element_phase_variance[2]; /* at each side; it limits the accuracy of directions */
    double response_variance;         /* mean |response - 1|^2 over the tones */
    double noise_excess; /* mean noise power over the tones, relative to its geometric mean, minus 1 */
} bp_block_effects;

typedef struct bp_clean_state {
    const bp_estimator *estimator;
    struct bp_fitter *fitter; /* shared with the other frames of a block */
    size_t slot;              /* index in the block */
    size_t iteration;         /* peak searches so far; equal in all active frames of a block */
    bp_residual residual;
    bp_noise_model noise;
    bp_criterion criterion;
    bp_block_effects effects;
    bp_path_estimate *paths;
    size_t path_count;
    bp_couplings couplings;
    double *affinities;            /* scratch, one per path */
    double deferred_update_energy; /* of changes not yet applied outside their fit windows */
    double local_deficit;          /* CUSUM of the nats by which new paths fall short of the local noise */
    bp_outcome outcome;
} bp_clean_state;

/* The criterion for `sample_count` samples of a frame with this `energy`, without blocks. */
static inline bp_criterion bp_make_criterion(const bp_estimator *estimator, double sample_count,
                                             double energy) {
    return (bp_criterion){estimator->normalised_threshold,
                          (double)estimator->link.path_layout.unknown_count / 2, sample_count,
                          .min_energy = bp_model_error_fraction * energy * sample_count};
}

/* The variance of the tones' frequencies relative to the square of the carrier. */
static inline double bp_compute_bandwidth_variance(const bp_link *link) {
    return link->has_delay ? bp_square(link->band.rms_cycles_per_tap * link->wavelength_m / link->band.tap_m)
                           : 0;
}

void bp_clean_state_create(bp_clean_state *state, const bp_estimator *estimator, struct bp_fitter *fitter,
                           size_t slot, bp_arena *arena);

/* Starts a frame with no paths and white noise, given the outcome of loading its residual. */
void bp_clean_state_reset(bp_clean_state *state, bp_outcome outcome);

/* Restarts the noise model and the criterion, as bp_noise_reset. */
void bp_reset_noise_model(bp_clean_state *state, bool covers_gate);

/* Updates the residual's taps and the noise model if they are stale. */
void bp_refresh_state(bp_clean_state *state);

size_t bp_count_reported_paths(const bp_clean_state *state);
const bp_path_estimate *bp_find_strongest_path(const bp_clean_state *state);

/* The noise in the beam of a path at `tap`, relative to the white floor. Diffuse multipath is at least as
 * coloured as an isotropic field. */
static inline double bp_get_beam_noise_shape(const bp_clean_state *state, double tap, double beam_colour) {
    if (!state->noise.diffuse.is_active)
        return 1;
    double shape = bp_get_noise_shape(&state->noise, &state->residual, tap);
    return bp_max(1 + state->estimator->diffuse_beam_gain * (shape - 1), beam_colour * shape);
}

/* The same as a power, without a measured colour. Requires a refreshed state. */
static inline double bp_get_noise_power(const bp_clean_state *state, double tap) {
    return state->noise.floor_power * bp_get_beam_noise_shape(state, tap, 1);
}

/* The sum of the variances of a path's unknowns of one kind, for unit noise power. */
static inline double bp_get_path_variance(const bp_link *link, const bp_path_estimate *path,
                                          bp_unknown_kind kind) {
    double variance = 0;
    for (size_t i = link->path_layout.first[kind], end = i + link->path_layout.count[kind]; i < end; i++)
        variance += path->covariance[i][i];
    return variance;
}

#endif

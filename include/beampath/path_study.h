/* Scoring of estimated paths, and Monte Carlo evaluation of the methods, with the metrics of "Neural
 * Network-Assisted CLEAN for Channel Modeling in Low-SNR Regimes". See docs/evaluate.md. */
#ifndef BEAMPATH_PATH_STUDY_H
#define BEAMPATH_PATH_STUDY_H

#include "paths.h"

/* A metric that was not measured is NaN. A _ci field is the half-width of a 95% confidence interval. */
typedef struct bp_path_score {
    const char *method;
    double paths, snr_db;
    int64_t frames, true_paths, found_paths;
    double hit_percent, hit_low, hit_high;
    double gained, lost; /* paths hit only by this method, and only by the study's first method */
    double angular_mcd, angular_mcd_ci, distance_mcd, distance_mcd_ci;
    double energy_captured, energy_captured_ci;

    /* Over the hits whose Cramer-Rao bound is below one grid step in every parameter. */
    int64_t bounded_paths;
    double distance_rmse_m, distance_crb_m, aod_rmse_deg, aod_crb_deg, aoa_rmse_deg, aoa_crb_deg;
    double error_over_crb, error_over_crb_ci;
} bp_path_score;

BP_API const bp_columns *bp_path_score_columns(void);

/* The schema of the `settings` of all functions below. */
BP_API const bp_schema *bp_path_study_schema(void);

/* Scores `found` against `truth`. The lists may be unsorted, and are matched by `frame`. NaN parameters are
 * not compared. energy_captured requires the link's options, and the Cramer-Rao bound also a single "snr". */
BP_API bp_status bp_score_paths(const bp_settings *settings, const bp_path *truth, size_t truth_count,
                                const bp_path *found, size_t found_count, bp_path_score *score,
                                bp_error *error);

/* Sets the standard errors of the distances, angles and Doppler shifts of one frame's `paths` to their joint
 * Cramer-Rao bounds, for white noise of `noise_power` per sample. They are infinite if no bound exists. */
BP_API bp_status bp_channel_bound(bp_channel *channel, bp_path *paths, size_t path_count, double noise_power,
                                  bp_error *error);

/* One point of a curve in the paper's figure 4, 5a, 5b, 5c, 6a or 6b. */
typedef struct bp_figure_point {
    const char *figure, *method;
    double paths, snr_db;
    double x, y, low, high;
} bp_figure_point;

BP_API const bp_columns *bp_figure_point_columns(void);

typedef struct bp_study_sink {
    void *context;
    bp_status (*take)(void *context, const void *row, bp_error *error);
    void (*tell)(void *context, const char *message); /* BP_WARNING_METHOD_SKIPPED; may be NULL */
    bp_progress progress;
} bp_study_sink;

/* Passes `sink` one bp_path_score per path count, SNR and method. All methods run on the same frames. */
BP_API bp_status bp_path_study_run(const bp_settings *settings, const bp_study_sink *sink, bp_error *error);

/* Passes `sink` each bp_figure_point. */
BP_API bp_status bp_path_figures_run(const bp_settings *settings, const bp_study_sink *sink, bp_error *error);

#endif

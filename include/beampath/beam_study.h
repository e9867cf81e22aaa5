/* Monte Carlo evaluation of the beam methods: figures 2, 4 and 5 of "A Cascaded Neural Network for Robust
 * Phase-Only Beamforming Under Covariance Matrix Mismatch", with and without array errors. */
#ifndef BEAMPATH_BEAM_STUDY_H
#define BEAMPATH_BEAM_STUDY_H

#include "results.h"
#include "settings.h"

/* Metrics of one method at one operating point. A metric that the study does not measure is NaN. */
typedef struct bp_beam_score {
    const char *study, *array_error, *method;
    double snr_db, snapshots, interferers;
    int64_t trials;
    double sinr_db, sinr_ci_db, loss_db;
    double mask_excess_db, mask_met;
    double distance, distance_ci;
} bp_beam_score;

BP_API const bp_schema *bp_beam_study_schema(void);
BP_API const bp_columns *bp_beam_score_columns(void);

typedef struct bp_beam_score_sink {
    bp_status (*take)(void *context, const bp_beam_score *score, bp_error *error);
    void *context;
} bp_beam_score_sink;

/* All methods at an operating point run on the same scenes. `progress` may be NULL. */
BP_API bp_status bp_beam_study_run(const bp_settings *settings, bp_beam_score_sink sink,
                                   const bp_progress *progress, bp_error *error);

#endif

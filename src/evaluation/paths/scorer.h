/* Matches each frame's estimates to its true paths, and accumulates accuracy metrics over frames. */
#ifndef BP_EVALUATION_PATHS_SCORER_H
#define BP_EVALUATION_PATHS_SCORER_H

#include "core/arena.h"
#include "evaluation/paths/quantities.h"
#include "evaluation/ratio_estimator.h"
#include <beampath/path_study.h>

constexpr int bp_max_scored_paths = 4096; /* per frame */

/* Zero-initialise before use. */
typedef struct bp_score_sums {
    bp_ratio hits, angular, distance, energy, normalised_errors;
    double squared_errors[BP_QUANTITY_COUNT], squared_bounds[BP_QUANTITY_COUNT]; /* over the bounded paths */
    int64_t found_paths, bounded_paths;
} bp_score_sums;

typedef struct bp_scorer {
    bp_channel *channel; /* nullptr if the settings define no link */
    double steps[BP_QUANTITY_COUNT], tolerance, span_m;
    int truth_match[bp_max_scored_paths], estimate_match[bp_max_scored_paths]; /* -1 if unmatched */
    int visited_by[bp_max_scored_paths]; /* root of the last search to visit each estimate, or -1 */
} bp_scorer;

/* Per-frame metrics: RMS multipath component distances (NaN without hits), and captured energy. */
enum { BP_ANGULAR_MCD, BP_DISTANCE_MCD, BP_ENERGY_CAPTURED, BP_FRAME_METRIC_COUNT };

typedef struct bp_true_frame {
    bp_path *paths; /* the standard-error fields hold the Cramer-Rao bounds, or NaN */
    size_t count;
    double power; /* noiseless power per sample, or NaN */
} bp_true_frame;

bp_status bp_scorer_create(const bp_settings *settings, bp_arena *arena, bp_scorer **scorer, bp_error *error);

/* Fills in the derived fields of the paths, the power, and the bounds at `snr_db`, which may be NaN. */
bp_status bp_scorer_prepare_truth(bp_scorer *scorer, bp_true_frame *truth, double snr_db, bp_error *error);

/* Adds one frame to `sums`. The matching stays in `scorer->truth_match`. */
void bp_scorer_add_frame(bp_scorer *scorer, const bp_true_frame *truth, bp_path *estimates,
                         size_t estimate_count, bp_score_sums *sums, double metrics[BP_FRAME_METRIC_COUNT]);

bp_path_score bp_compute_path_score(const bp_score_sums *sums);

#endif

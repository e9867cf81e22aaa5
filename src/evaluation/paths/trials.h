/* Monte Carlo trials that run several path extraction methods on the same simulated frames. */
#ifndef BP_EVALUATION_PATHS_TRIALS_H
#define BP_EVALUATION_PATHS_TRIALS_H

#include "evaluation/paths/scorer.h"
#include <beampath/path_scenes.h>

constexpr int bp_max_trial_methods = 12;

typedef struct bp_trial_method {
    char label[24], name[24]; /* `label` is `name`, optionally followed by "+refine" */
    bp_score_sums sums;
    double gained, lost;
    double *metrics; /* (metric, trial), or nullptr */
} bp_trial_method;

typedef struct bp_trials {
    const bp_settings *settings;
    const bp_study_sink *sink;
    bp_arena arena;
    bp_settings *link_settings; /* shared by the scenes and the plans */
    bp_scorer *scorer;
    bp_shape shape;
    size_t trial_count, method_count;
    bp_trial_method methods[bp_max_trial_methods];
    size_t points_done, point_count; /* for progress reports */
} bp_trials;

bp_status bp_parse_snr_list(const bp_settings *settings, bp_list *snrs_db, bp_error *error);

/* Checks that each method supports `max_path_count` paths. The caller frees the arena, even on failure. */
bp_status bp_trials_init(bp_trials *trials, const bp_settings *settings, const bp_study_sink *sink,
                         size_t max_path_count, bp_error *error);

/* `arena` owns the result of either function. */
bp_status bp_trials_create_scenes(const bp_trials *trials, size_t path_count, double snr_db, bp_arena *arena,
                                  bp_path_scenes **scenes, bp_error *error);
bp_status bp_trials_create_plan(const bp_trials *trials, const bp_trial_method *method, size_t path_count,
                                bp_arena *arena, bp_plan **plan, bp_error *error);

/* Resets every method's sums, then runs all trials of one operating point. */
bp_status bp_trials_run(bp_trials *trials, size_t path_count, double snr_db, bp_error *error);

bp_status bp_trials_report_progress(const bp_trials *trials, double point_fraction, const char *detail,
                                    bp_error *error);

#endif

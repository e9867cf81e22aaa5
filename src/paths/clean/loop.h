/* The CLEAN loop: find a peak, fit it and subtract it, until the criterion rises. It advances a block of
 * frames together, so that a peak search can batch its work, and then selects the model of each. */
#ifndef BP_PATHS_CLEAN_LOOP_H
#define BP_PATHS_CLEAN_LOOP_H

#include "paths/selection/model_selection.h"

typedef struct bp_loop {
    const bp_estimator *estimator;
    void *search_scratch;
    bp_selector *selector;
    bp_clean_state *frames; /* block_frames of each */
    bp_clean_state **active;
    bp_peak *peaks;
} bp_loop;

bp_loop *bp_loop_create(const bp_estimator *estimator, bp_arena *arena);

/* Leaves each frame's paths and outcome in loop->frames. */
void bp_loop_run(bp_loop *loop, const bp_complex *frames, size_t frame_count, bp_paths_summary *summaries);

/* The same for frames that have been loaded and reset, and may already have paths. */
void bp_loop_resume(bp_loop *loop, size_t frame_count);

#endif

/* The interface of a peak search: the step of CLEAN that proposes the next path. */
#ifndef BP_PATHS_CLEAN_PEAK_SEARCH_H
#define BP_PATHS_CLEAN_PEAK_SEARCH_H

#include "paths/clean/state.h"

typedef struct bp_peak {
    bool is_found;
    bp_path_parameters parameters; /* without the gain */
    double energy; /* that the path would explain, times its tap's search weight; NaN if the search does not
                      score it */
} bp_peak;

typedef struct bp_peak_search {
    bool
        needs_tones; /* it reads residual.fit, which must then hold tones; otherwise it reads residual.taps */
    bool always_refines;

    /* Sets estimator->search_plan. It may set the steps, raise block_frames from 1 and lower max_paths. */
    bp_status (*create)(bp_estimator *estimator, const bp_settings *settings, bp_arena *arena,
                        bp_error *error);
    void *(*create_scratch)(const bp_estimator *estimator, bp_arena *arena);

    /* Writes one peak for each of `count` refreshed frames. */
    void (*find)(const bp_estimator *estimator, void *scratch, bp_clean_state *const *frames, size_t count,
                 bp_peak *peaks);
} bp_peak_search;

#endif

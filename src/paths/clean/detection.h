/* The forward and backward steps that change a frame's path count under the criterion. */
#ifndef BP_PATHS_CLEAN_DETECTION_H
#define BP_PATHS_CLEAN_DETECTION_H

#include "paths/clean/peak_search.h"

/* T, such that noise alone exceeds it somewhere in the search with the probability `false_alarm`. */
double bp_compute_normalised_threshold(const bp_estimator *estimator, double false_alarm);

/* See bp_estimator.leakage_fraction. */
double bp_compute_leakage_fraction(const bp_estimator *estimator);

/* Whether another path fits within --paths or --max-paths, and within the capacity. */
bool bp_has_path_capacity(const bp_clean_state *state);

/* A limit on the forward steps of one search. A step that adds no path lowers the residual, so it is a
 * safeguard. */
static inline size_t bp_get_max_iterations(const bp_estimator *estimator) {
    return 8 * estimator->path_capacity;
}

/* One forward step: adds the path at `peak` if that lowers the criterion or `is_forced`. Returns false if the
 * search is finished, and true if it needs another peak. */
bool bp_process_peak(bp_clean_state *state, const bp_peak *peak, bool is_forced);

/* The backward step: deletes the paths without which the criterion is lower. Returns whether there were any.
 */
bool bp_delete_redundant_paths(bp_clean_state *state);

/* Whether that step has a path to test. Requires a refreshed state. */
bool bp_has_deletion_candidate(const bp_clean_state *state);

/* Sets each path's `is_outside`, as far as the limit on reported paths allows. */
void bp_classify_paths(bp_clean_state *state);

#endif

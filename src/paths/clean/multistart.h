/* Multi-start fits among a peak's aliases: directions that only beam squint distinguishes, and delays that
 * separate bands or nearly uniform tones leave ambiguous. */
#ifndef BP_PATHS_CLEAN_MULTISTART_H
#define BP_PATHS_CLEAN_MULTISTART_H

#include "paths/clean/fit.h"

/* Fits one new path to the residual from `start` and from each alias. Writes the best, and returns its
 * reduction. */
double bp_fit_new_path(const bp_clean_state *state, const bp_path_parameters *start, bp_path_estimate *path);

/* Two paths that were first fitted as one may have chosen the wrong aliases. For a fitted group of 2 to
 * bp_max_direct_group paths, tries the aliases of the first two, and updates `paths` and `result`. */
void bp_swap_aliases(const bp_clean_state *state, const bp_window *window, bp_path_estimate *paths,
                     size_t count, double tolerance, bp_fit_result *result);

constexpr size_t bp_max_direct_group = 8;

/* Whether a path lies beyond the distance range by more than its standard error allows. */
bool bp_is_outside_range(const bp_clean_state *state, const bp_path_estimate *path);

#endif

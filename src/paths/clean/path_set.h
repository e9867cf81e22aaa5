/* Keeps a frame's paths at their joint optimum by block coordinate descent. Coupled paths are refitted
 * together. Every other path has a bound on what its refit would gain, and is refitted when that matters. */
#ifndef BP_PATHS_CLEAN_PATH_SET_H
#define BP_PATHS_CLEAN_PATH_SET_H

#include "paths/clean/state.h"

/* Adds a path at `peak`, refits it with its neighbours and subtracts it, unless it lowers the residual by at
 * most `threshold` or is below the estimator's min_gain_power. Returns the reduction, or 0 if it was not
 * added. */
double bp_add_path(bp_clean_state *state, const bp_path_parameters *peak, double threshold);

/* Deletes a path unless, with its neighbours refitted, the residual rises by over `threshold`. Returns
 * whether it did. */
bool bp_try_deleting_path(bp_clean_state *state, size_t index, double threshold);

/* Deletes a path without a refit. Later paths move down. */
void bp_remove_path(bp_clean_state *state, size_t index);

/* Subtracts all paths from a residual that holds none. */
void bp_subtract_paths(bp_clean_state *state);

/* Marks every path for a refit and a deletion test, after the model has changed. */
void bp_invalidate_paths(bp_clean_state *state);

/* Refits until no bound exceeds both `tolerance` and bp_refit_tolerance times the noise. Only with a
 * `tolerance` of 0 are whole chains of paths fitted together, which their standard errors require. Returns
 * the reduction. */
double bp_refit_paths(bp_clean_state *state, double tolerance);

/* For a residual of tones with diffuse multipath: refits each group with the taps weighted by their noise. */
void bp_refit_weighted_tones(bp_clean_state *state);

/* Fits each chain of directly coupled paths as one group. The search converges with smaller groups, but their
 * covariances ignore the rest of the chain. */
void bp_refit_chains(bp_clean_state *state);

#endif

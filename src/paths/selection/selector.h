/* The scratch and the steps of model selection, which only this directory uses. */
#ifndef BP_PATHS_SELECTION_SELECTOR_H
#define BP_PATHS_SELECTION_SELECTOR_H

#include "paths/selection/model.h"
#include "paths/selection/model_selection.h"

/* Every alternation lowers the criterion, and ends when it stops doing so or after this many rounds. */
constexpr int bp_max_rounds = 6;

struct bp_selector {
    void *search_scratch;
    bp_clean_state *state;
    bp_block_set blocks;
    bp_stored_model best;       /* over all blocks */
    bp_stored_model white;      /* for the present blocks */
    bp_stored_model look_ahead; /* within one look-ahead */
};

/* stepwise.c */

bool bp_is_state_white(bp_clean_state *state);

/* Only the default search can propose the same number of paths again after some have been removed. */
bool bp_can_remove_paths(const bp_estimator *estimator);

/* One peak search and forward step. Returns false if the search is finished. */
bool bp_run_forward_step(bp_selector *selector, bool is_forced);

/* Adds the strongest peak whatever the criterion says. Returns false if there is none. */
bool bp_force_path(bp_selector *selector);

bool bp_has_met_diffuse_multipath(const bp_clean_state *state);

/* Converges the fit and runs the backward step. Returns whether the residual changed enough to hold a new
 * peak. */
bool bp_run_backward_step(bp_clean_state *state);

/* Stepwise selection: alternates forward and backward steps under the present noise model and blocks. */
void bp_run_stepwise_search(bp_selector *selector, bool has_forward_result);

void bp_search_under_white_noise(bp_selector *selector);

/* noise_selection.c */

/* Alternates between fitting the diffuse multipath and selecting the paths that stand out from it. */
void bp_search_under_diffuse_multipath(bp_selector *selector);

/* From a stepwise search under white noise, leaves the better of that model and the one with diffuse
 * multipath. */
void bp_search_noise_models(bp_selector *selector);

/* block_selection.c */

bool bp_could_block_replace_paths(const bp_clean_state *state);

/* Keeps block `index` if that lowers the criterion, alone or with the earlier blocks that failed alone. */
void bp_select_block(bp_selector *selector, size_t index);

#endif

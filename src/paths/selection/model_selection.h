/* Minimises the criterion over the path count, the noise model and the blocks, from the result of a greedy
 * search. */
#ifndef BP_PATHS_SELECTION_MODEL_SELECTION_H
#define BP_PATHS_SELECTION_MODEL_SELECTION_H

#include "paths/clean/peak_search.h"

/* One worker's scratch. */
typedef struct bp_selector bp_selector;

bp_selector *bp_selector_create(const bp_estimator *estimator, void *search_scratch, bp_arena *arena);

/* Leaves the best model in `state`, and sets its outcome. */
void bp_select_model(bp_selector *selector, bp_clean_state *state);

/* The fast exit: true if the residual is white and no block could replace a path. It reads only the paths and
 * the delay profile of a refreshed state, unless the frame's samples are available. */
bool bp_is_model_sufficient(bp_clean_state *state);

/* Classifies the paths by range, and sets the outcome of a frame whose model is final. */
void bp_finish_frame(bp_clean_state *state);

#endif

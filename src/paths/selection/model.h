/* A frame's model: its paths, its noise and its blocks. Evaluates the criterion, and stores and restores
 * candidates. */
#ifndef BP_PATHS_SELECTION_MODEL_H
#define BP_PATHS_SELECTION_MODEL_H

#include "paths/selection/block.h"

constexpr int bp_block_count = 2;
extern const bp_block *const bp_blocks[bp_block_count]; /* in the order in which they are tried */

/* The blocks of the model that a bp_clean_state holds, and the scratch to update them. */
typedef struct bp_block_set {
    bp_block_estimate estimates[bp_block_count];
    bp_factors factors;
    bp_factor_sums *channel_sums, *tone_sums;
    const bp_gate *gate; /* to load taps in */
    bool covers_gate;    /* see bp_noise_reset */
} bp_block_set;

typedef struct bp_stored_model {
    double cost; /* the criterion */
    double local_deficit;
    size_t path_count;
    bp_path_estimate *paths;
    bp_diffuse diffuse;
    bp_block_estimate estimates[bp_block_count];
} bp_stored_model;

void bp_block_set_create(bp_block_set *blocks, const bp_estimator *estimator, bp_arena *arena);
void bp_stored_model_create(bp_stored_model *model, const bp_estimator *estimator, bp_arena *arena);

/* Deactivates all blocks, and keeps the gate of a state that has just been searched. */
void bp_block_set_reset(bp_block_set *blocks, const bp_clean_state *state);

/* F of criterion.h. */
double bp_evaluate_criterion(bp_clean_state *state, const bp_block_set *blocks);

void bp_store_model(bp_clean_state *state, const bp_block_set *blocks, bp_stored_model *model);
void bp_restore_model(bp_clean_state *state, bp_block_set *blocks, const bp_stored_model *model);

/* Reloads the frame, applies the active blocks and subtracts the paths. */
void bp_rebuild_residual(bp_clean_state *state, bp_block_set *blocks);

/* Fits diffuse multipath to the residual. It stays active if that lowers the criterion or `is_forced`.
 * Returns F. */
double bp_select_noise_model(bp_clean_state *state, const bp_block_set *blocks, bool is_forced);

void bp_clear_diffuse(bp_clean_state *state, const bp_block_set *blocks);

/* Activates block `index`, without effect. */
void bp_activate_block(bp_clean_state *state, bp_block_set *blocks, size_t index);

/* One round of alternating minimisation: updates each active block, and refits the paths after each. */
void bp_update_blocks(bp_clean_state *state, bp_block_set *blocks);

#endif

#include "paths/selection/model_selection.h"

#include "paths/clean/detection.h"
#include "paths/clean/multistart.h"
#include "paths/clean/path_set.h"
#include "paths/selection/selector.h"

bp_selector *bp_selector_create(const bp_estimator *estimator, void *search_scratch, bp_arena *arena) {
    bp_selector selector = {.search_scratch = search_scratch};
    bp_block_set_create(&selector.blocks, estimator, arena);
    bp_stored_model_create(&selector.best, estimator, arena);
    bp_stored_model_create(&selector.white, estimator, arena);
    bp_stored_model_create(&selector.look_ahead, estimator, arena);
    return bp_arena_copy(arena, &selector, 1, sizeof selector);
}

bool bp_is_model_sufficient(bp_clean_state *state) {
    /* A given number of unrefined paths leaves nothing to select. */
    return (state->estimator->exact_count && !state->estimator->refines) ||
           (bp_is_state_white(state) && !bp_could_block_replace_paths(state));
}

static void search_models(bp_selector *selector) {
    /* In a smaller gate, dense paths would use up the degrees of freedom. */
    constexpr double min_gate_samples = 256;
    bp_clean_state *state = selector->state;
    const bp_estimator *estimator = state->estimator;
    bp_block_set *blocks = &selector->blocks;
    bp_block_set_reset(blocks, state);
    bool was_white = bp_is_state_white(state);
    if (blocks->gate == &estimator->preprocessor.narrow && state->criterion.sample_count < min_gate_samples) {
        blocks->gate = &estimator->preprocessor.wide;
        blocks->covers_gate = true;
        bp_rebuild_residual(state, blocks);
        bp_run_stepwise_search(selector, false);
    }
    bp_search_noise_models(selector);
    was_white |= !state->noise.diffuse.is_active && estimator->link.has_delay && bp_is_state_white(state);
    /* Among many paths, a block would have shown as split ones. */
    bool tries_blocks =
        (!was_white && state->path_count <= bp_max_direct_group) || bp_could_block_replace_paths(state);
    for (size_t i = 0; i < bp_block_count && tries_blocks && state->path_count > 0; i++)
        bp_select_block(selector, i);
    if (state->noise.diffuse.is_active && estimator->refines && !state->residual.fit.axis->are_taps)
        bp_refit_weighted_tones(state);
}

void bp_finish_frame(bp_clean_state *state) {
    bp_refresh_state(state);
    bp_classify_paths(state);
    if (!state->estimator->exact_count && bp_count_reported_paths(state) == state->estimator->max_paths)
        state->outcome = BP_FRAME_PATH_LIMIT;
}

void bp_select_model(bp_selector *selector, bp_clean_state *state) {
    selector->state = state;
    bp_run_stepwise_search(selector, true);
    if (bp_has_met_diffuse_multipath(state) || !bp_is_model_sufficient(state))
        search_models(selector);
    if (!state->noise.diffuse.is_active)
        bp_refit_chains(state);
    bp_finish_frame(state);
}

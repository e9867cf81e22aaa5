/* Chooses between many paths in white noise and few in diffuse multipath. */
#include "paths/clean/multistart.h"
#include "paths/clean/path_set.h"
#include "paths/selection/selector.h"

void bp_search_under_diffuse_multipath(bp_selector *selector) {
    bp_clean_state *state = selector->state;
    double previous_cost = INFINITY;
    for (int round = 0; round < bp_max_rounds; round++) {
        double cost = bp_select_noise_model(state, &selector->blocks, true);
        if (!state->noise.diffuse.is_active || cost > previous_cost - state->criterion.normalised_threshold)
            break;
        previous_cost = cost;
        state->local_deficit = 0;
        bp_invalidate_paths(state);
        bp_run_backward_step(state);
        bp_run_stepwise_search(selector, false);
    }
}

/* Keeps the prominent paths, and at least the strongest peak. */
static void keep_prominent_paths(bp_selector *selector) {
    bp_clean_state *state = selector->state;
    size_t kept_count = 0;
    for (size_t i = 0; i < state->path_count; i++)
        if (state->paths[i].is_prominent || !bp_can_remove_paths(state->estimator))
            state->paths[kept_count++] = state->paths[i];
    if (kept_count < state->path_count) {
        state->path_count = kept_count;
        bp_rebuild_residual(state, &selector->blocks);
        bp_invalidate_paths(state);
        bp_refit_paths(state, 0);
    }
    if (kept_count == 0)
        bp_force_path(selector);
}

/* Ripple in the frequency response puts many paths into the strongest one's beam, and they absorb the
 * residual that would contradict them. Marks such paths as not prominent, and returns whether there are any.
 */
static bool demote_crowded_beam(bp_clean_state *state) {
    if (state->path_count <= bp_max_direct_group || state->residual.active_channel_count == 1)
        return false;
    const bp_path_estimate *strongest = bp_find_strongest_path(state);
    size_t count = 0;
    for (size_t i = 0; i < state->path_count; i++)
        count += bp_is_same_direction(state, strongest, &state->paths[i]);
    if (2 * count <= state->path_count)
        return false;
    for (bp_path_estimate *path = state->paths; path < state->paths + state->path_count; path++)
        path->is_prominent &= path == strongest || !bp_is_same_direction(state, strongest, path);
    return true;
}

void bp_search_noise_models(bp_selector *selector) {
    bp_clean_state *state = selector->state;
    bp_search_under_white_noise(selector);
    if (!state->estimator->link.has_delay)
        return;
    /* Paths that are not prominent may be a tail that they have flattened. */
    if (!demote_crowded_beam(state) && state->local_deficit < state->criterion.normalised_threshold &&
        bp_is_state_white(state))
        return;
    bp_store_model(state, &selector->blocks, &selector->white);
    if (bp_has_met_diffuse_multipath(state))
        selector->white.cost = INFINITY;
    keep_prominent_paths(selector);
    bp_search_under_diffuse_multipath(selector);
    if (!state->noise.diffuse.is_active ||
        bp_evaluate_criterion(state, &selector->blocks) >= selector->white.cost)
        bp_restore_model(state, &selector->blocks, &selector->white);
}

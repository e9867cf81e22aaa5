/* Decides whether a block explains a frame better than the paths that it would have split off. */
#include "paths/clean/path_set.h"
#include "paths/selection/selector.h"

static bool is_applicable(const bp_estimator *estimator, const bp_block *block) {
    return estimator->refines && bp_can_remove_paths(estimator) && block->count_values(estimator) > 0;
}

static bool is_split_path(const bp_clean_state *state, const bp_block *block, const bp_path_estimate *child) {
    for (const bp_path_estimate *parent = state->paths; parent < state->paths + state->path_count; parent++)
        if (parent->energy > child->energy && block->could_split(state, parent, child))
            return true;
    return false;
}

/* A block acts on all paths alike. So either many paths look split off, or only the strongest few are split
 * and the same fraction of the others is near the threshold. */
static bool could_replace_paths(const bp_clean_state *state, const bp_block *block) {
    if (state->path_count < 2 || !is_applicable(state->estimator, block))
        return false;
    const bp_path_estimate *strongest = bp_find_strongest_path(state),
                           *end = state->paths + state->path_count;
    double split_count = 0, split_energy = 0;
    for (const bp_path_estimate *path = state->paths; path < end; path++) {
        split_count += is_split_path(state, block, path);
        if (path != strongest && block->could_split(state, strongest, path))
            split_energy = bp_max(split_energy, path->energy);
    }
    if (split_count > bp_max(1, bp_min_split_fraction * (double)state->path_count))
        return true;
    double min_snr = bp_split_margin * state->criterion.normalised_threshold, parent_count = 0;
    for (const bp_path_estimate *path = state->paths; path < end && split_energy > 0; path++)
        parent_count += split_energy / strongest->energy * path->energy >
                            min_snr * bp_get_noise_power(state, path->parameters.tap) &&
                        !is_split_path(state, block, path);
    return split_energy > 0 && split_count >= parent_count;
}

bool bp_could_block_replace_paths(const bp_clean_state *state) {
    for (int i = 0; i < bp_block_count; i++)
        if (could_replace_paths(state, bp_blocks[i]))
            return true;
    return false;
}

/* Updates the blocks, the paths and the noise model in turn until the criterion, now `cost`, stops falling.
 */
static double converge_blocks(bp_selector *selector, double cost) {
    bp_clean_state *state = selector->state;
    for (int round = 0; round < bp_max_rounds; round++) {
        double previous_cost = cost;
        bp_update_blocks(state, &selector->blocks);
        cost = state->noise.diffuse.is_active ? bp_select_noise_model(state, &selector->blocks, false)
                                              : bp_evaluate_criterion(state, &selector->blocks);
        if (cost > previous_cost - bp_block_tolerance)
            break;
    }
    return cost;
}

/* The refit can reveal further split paths, so this repeats until none remains. */
static void remove_split_paths(bp_clean_state *state, const bp_block *block) {
    for (size_t count = SIZE_MAX; state->path_count < count;) {
        count = state->path_count;
        for (size_t i = count; i-- > 0;)
            if (is_split_path(state, block, &state->paths[i]))
                bp_remove_path(state, i);
        bp_refit_paths(state, 0);
    }
}

/* A real path that was removed biases the block, and a full search would then add the split paths again. So
 * paths return one at a time, with the block refitted after each. */
static void restore_real_paths(bp_selector *selector, size_t initial_count) {
    bp_clean_state *state = selector->state;
    bp_clear_diffuse(state, &selector->blocks);
    double cost = bp_evaluate_criterion(state, &selector->blocks);
    for (int round = 0;
         round < bp_max_rounds && state->path_count + 1 < initial_count && cost > selector->best.cost;
         round++) {
        state->local_deficit = 0;
        if (!bp_run_forward_step(selector, false))
            break;
        cost = converge_blocks(selector, INFINITY);
    }
}

/* Removes the paths that block `index` could have split off, and activates it. Returns false if it does not
 * lower the criterion even then, and otherwise searches again. */
static bool try_block(bp_selector *selector, size_t index) {
    bp_clean_state *state = selector->state;
    bool was_diffuse = state->noise.diffuse.is_active;
    size_t initial_count = state->path_count;
    remove_split_paths(state, bp_blocks[index]);
    double cost_without = bp_select_noise_model(state, &selector->blocks, false);
    /* Diffuse multipath would absorb what the block should explain, so the first updates ignore it. */
    bp_clear_diffuse(state, &selector->blocks);
    bp_activate_block(state, &selector->blocks, index);
    bp_invalidate_paths(state);
    bp_refit_paths(state, 0);
    converge_blocks(selector, INFINITY);
    if (converge_blocks(selector, bp_select_noise_model(state, &selector->blocks, false)) >= cost_without)
        return false;
    if (!was_diffuse)
        restore_real_paths(selector, initial_count);
    for (int round = 0; round < 2; round++) {
        size_t count = state->path_count;
        state->local_deficit = 0;
        if (was_diffuse && state->noise.diffuse.is_active) {
            bp_search_under_diffuse_multipath(selector);
        } else {
            bp_clear_diffuse(state, &selector->blocks);
            bp_run_backward_step(state);
            bp_run_stepwise_search(selector, false);
            bp_search_noise_models(selector);
        }
        if (state->path_count == count)
            break;
        converge_blocks(selector, bp_evaluate_criterion(state, &selector->blocks));
        bp_run_backward_step(state);
    }
    return true;
}

void bp_select_block(bp_selector *selector, size_t index) {
    bp_clean_state *state = selector->state;
    bp_block_set *blocks = &selector->blocks;
    if (!is_applicable(state->estimator, bp_blocks[index]))
        return;
    bp_store_model(state, blocks, &selector->best);
    bool is_promising = try_block(selector, index);
    for (size_t other = 0; other < index && is_promising; other++)
        if (bp_evaluate_criterion(state, blocks) >= selector->best.cost &&
            !blocks->estimates[other].is_active && could_replace_paths(state, bp_blocks[other]))
            is_promising = try_block(selector, other);
    if (!is_promising || bp_evaluate_criterion(state, blocks) >= selector->best.cost)
        bp_restore_model(state, blocks, &selector->best);
}

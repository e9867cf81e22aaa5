#include "paths/clean/path_set.h"

#include "paths/clean/multistart.h"
#include <string.h>

/* A large frame defers updates outside the fit window, which hold at most this fraction of a change. They
 * spread over many directions and taps, so one path meets at most the second fraction of their sum. */
constexpr double max_outside_fraction = 0.05;
constexpr double max_deferred_coupling = 0.02;

/* Paths that are fitted together. The first is the one that the operation is about. */
typedef struct path_group {
    size_t count;
    size_t indices[BP_MAX_GROUP];
    bp_path_parameters previous[BP_MAX_GROUP];
    bp_path_estimate fitted[BP_MAX_GROUP];
    bp_window window;
} path_group;

static void update_couplings(bp_clean_state *state) {
    state->couplings.mean_sidelobe = state->residual.gate->mean_sidelobe;
    for (size_t i = 0; i < state->path_count; i++)
        bp_couplings_update(&state->couplings, i, &state->paths[i].parameters);
}

static void append_member(const bp_clean_state *state, path_group *group, size_t index) {
    group->previous[group->count] = state->paths[index].parameters;
    group->fitted[group->count] = state->paths[index];
    group->indices[group->count++] = index;
}

/* Grows a group from `seed` by repeatedly adding the most strongly coupled path, and sets its window. */
static void gather_chain(bp_clean_state *state, size_t seed, size_t capacity, double min_chain_coupling,
                         path_group *group) {
    double *affinities = state->affinities; /* coupling over its threshold; negative for members */
    group->count = 0;
    append_member(state, group, seed);
    capacity = state->estimator->refines && state->path_count > 1 ? capacity : 1;
    if (capacity > 1)
        update_couplings(state);
    for (size_t i = 0; i < state->path_count; i++)
        affinities[i] = i == seed ? -1 : 0;
    while (group->count < capacity) {
        size_t latest = group->indices[group->count - 1], next = seed;
        double scale = 1 / (latest == seed ? bp_min_direct_coupling : min_chain_coupling), max_affinity = 1;
        for (size_t i = 0; i < state->path_count; i++) {
            if (affinities[i] < 0)
                continue;
            affinities[i] = bp_max(affinities[i], scale * bp_get_coupling(&state->couplings, latest, i));
            if (affinities[i] > max_affinity) {
                max_affinity = affinities[i];
                next = i;
            }
        }
        if (next == seed)
            break;
        affinities[next] = -1;
        append_member(state, group, next);
    }
    group->window = bp_get_fit_window(state, group->fitted, group->count);
}

static void gather_group(bp_clean_state *state, size_t seed, size_t capacity, path_group *group) {
    gather_chain(state, seed, capacity, bp_min_chain_coupling, group);
}

static bp_window get_whole_window(const bp_clean_state *state) {
    return (bp_window){.count = state->residual.fit.axis->vector_row_count};
}

static void add_estimates(bp_clean_state *state, const bp_window *window, const bp_path_estimate *paths,
                          size_t count, float sign) {
    for (size_t first = 0; first < count; first += BP_ATOM_BATCH_SIZE) {
        bp_path_parameters batch[BP_ATOM_BATCH_SIZE];
        size_t batch_size = bp_min_size(count - first, BP_ATOM_BATCH_SIZE);
        for (size_t i = 0; i < batch_size; i++)
            batch[i] = paths[first + i].parameters;
        bp_residual_add(&state->residual, window, batch, batch_size, sign);
    }
}

/* Subtracts the fitted members from `first_fitted` on, and stores them. The window must contain all members.
 * Outside it, unless `is_local`, the previous members from `first_previous` on are exchanged for them. */
static void commit_group(bp_clean_state *state, const path_group *group, size_t first_previous,
                         size_t first_fitted, bool is_local) {
    size_t row_count = get_whole_window(state).count, fitted_count = group->count - first_fitted;
    add_estimates(state, &group->window, group->fitted + first_fitted, fitted_count, -1);
    if (!is_local && group->window.count < row_count) {
        bp_window outside = {(group->window.first + group->window.count) % row_count,
                             .count = row_count - group->window.count};
        bp_residual_add(&state->residual, &outside, group->previous + first_previous,
                        group->count - first_previous, 1);
        add_estimates(state, &outside, group->fitted + first_fitted, fitted_count, -1);
    }
    for (size_t i = first_fitted; i < group->count; i++)
        state->paths[group->indices[i]] = group->fitted[i];
}

/* Raises the refit bounds of the paths outside `group`, whose change had this `energy`. */
static void propagate_update(bp_clean_state *state, const path_group *group, double energy) {
    if (!state->estimator->refines || group->count == state->path_count)
        return;
    update_couplings(state);
    for (size_t i = 0; i < state->path_count; i++) {
        double coupling = 0;
        for (size_t member = 0; member < group->count && state->affinities[i] >= 0; member++)
            coupling = bp_max(coupling, bp_get_coupling(&state->couplings, group->indices[member], i));
        state->paths[i].refit_gain_bound += coupling * energy;
    }
}

static bool is_below_min_power(const bp_clean_state *state, const bp_path_estimate *path) {
    return bp_power(path->parameters.gain) <
           state->estimator->min_gain_power * bp_square(state->residual.scale);
}

double bp_add_path(bp_clean_state *state, const bp_path_parameters *peak, double threshold) {
    size_t index = state->path_count;
    double reduction = bp_fit_new_path(state, peak, &state->paths[index]);
    bool was_refreshed = !state->residual.is_stale;
    path_group group;
    state->path_count++;
    gather_group(state, index, bp_max_direct_group, &group);
    bp_residual_add(&state->residual, &group.window, group.previous + 1, group.count - 1, 1);
    if (group.count > 1) {
        double tolerance = bp_joint_fit_tolerance * reduction;
        bp_fit_result result = bp_fit_paths(state, &group.window, group.fitted, group.count,
                                            &(bp_fit_options){.tolerance = tolerance});
        bp_swap_aliases(state, &group.window, group.fitted, group.count, tolerance, &result);
        reduction += result.reduction;
    }
    if (!(reduction > threshold) ||
        (!state->estimator->exact_count && is_below_min_power(state, group.fitted))) {
        bp_residual_add(&state->residual, &group.window, group.previous + 1, group.count - 1, -1);
        state->path_count--;
        return 0;
    }
    for (size_t i = 0; i < group.count; i++)
        group.fitted[i].passed_deletion_test = false;
    if (group.count == 1)
        group.window = get_whole_window(state);
    commit_group(state, &group, 1, 0, false);
    if (was_refreshed && group.count == 1 && state->estimator->refines && !state->noise.diffuse.is_active)
        bp_residual_update_taps_approximately(&state->residual, &group.fitted->parameters,
                                              group.fitted->energy);
    state->noise.is_stale = true;
    propagate_update(state, &group, reduction);
    return reduction;
}

static void erase_first_member(bp_clean_state *state, const path_group *group, double changed_energy) {
    size_t index = group->indices[0];
    propagate_update(state, group, changed_energy);
    memmove(state->paths + index, state->paths + index + 1,
            (--state->path_count - index) * sizeof *state->paths);
}

void bp_remove_path(bp_clean_state *state, size_t index) {
    path_group group;
    gather_group(state, index, 1, &group);
    group.window = get_whole_window(state);
    bp_residual_add(&state->residual, &group.window, group.previous, 1, 1);
    erase_first_member(state, &group, group.fitted->energy);
}

bool bp_try_deleting_path(bp_clean_state *state, size_t index, double threshold) {
    const bp_path_estimate *path = &state->paths[index];
    if (path->energy < threshold || is_below_min_power(state, path)) {
        bp_remove_path(state, index);
        return true;
    }
    path_group group;
    gather_group(state, index, 2 * bp_max_direct_group, &group);
    if (group.count == 1)
        return false;
    bp_residual_add(&state->residual, &group.window, group.previous, group.count, 1);
    double max_cost = threshold + bp_fit_paths(state, &group.window, group.fitted, group.count,
                                               &(bp_fit_options){.fits_gains_only = true})
                                      .cost;
    double tolerance = bp_search_refit_tolerance * threshold / 4;
    if (bp_fit_paths(state, &group.window, group.fitted + 1, group.count - 1,
                     &(bp_fit_options){.tolerance = tolerance})
            .cost > max_cost) {
        bp_residual_add(&state->residual, &group.window, group.previous, group.count, -1);
        return false;
    }
    for (size_t i = 1; i < group.count; i++)
        group.fitted[i].passed_deletion_test = false;
    commit_group(state, &group, 0, 1, false);
    erase_first_member(state, &group, threshold);
    return true;
}

void bp_subtract_paths(bp_clean_state *state) {
    bp_window whole = get_whole_window(state);
    add_estimates(state, &whole, state->paths, state->path_count, -1);
    state->deferred_update_energy = 0;
}

void bp_invalidate_paths(bp_clean_state *state) {
    for (size_t i = 0; i < state->path_count; i++) {
        state->paths[i].refit_gain_bound = INFINITY;
        state->paths[i].passed_deletion_test = false;
    }
}

/* Returns the reduction. */
static double refit_group(bp_clean_state *state, double tolerance, path_group *group) {
    bp_residual_add(&state->residual, &group->window, group->previous, group->count, 1);
    double reduction = bp_fit_paths(state, &group->window, group->fitted, group->count,
                                    &(bp_fit_options){.tolerance = tolerance})
                           .reduction;
    /* Outside the window, a change that is within the noise is negligible. */
    bool defers = bp_is_large_frame(&state->residual);
    commit_group(state, group, 0, 0, defers || reduction < 2 * state->noise.floor_power);
    if (defers && group->window.count < get_whole_window(state).count)
        state->deferred_update_energy += max_outside_fraction * reduction;
    return reduction;
}

static void apply_deferred_updates(bp_clean_state *state) {
    for (size_t i = 0; i < state->path_count; i++)
        state->paths[i].refit_gain_bound += max_deferred_coupling * state->deferred_update_energy;
    bp_residual_restore(&state->residual);
    bp_subtract_paths(state);
}

double bp_refit_paths(bp_clean_state *state, double tolerance) {
    constexpr size_t max_refits_per_path = 4; /* for paths that keep disturbing each other */
    double total_reduction = 0;
    if (!state->estimator->refines)
        return 0;
    if (max_deferred_coupling * state->deferred_update_energy >
        bp_max(tolerance, bp_refit_tolerance * state->noise.floor_power))
        apply_deferred_updates(state);
    bp_refresh_state(state);
    for (size_t refit_count = 0; refit_count < max_refits_per_path * (state->path_count + 1); refit_count++) {
        size_t worst = SIZE_MAX;
        double max_bound = bp_max(tolerance, bp_refit_tolerance * state->noise.floor_power),
               worst_tolerance = 0;
        for (size_t i = 0; i < state->path_count; i++) {
            const bp_path_estimate *path = &state->paths[i];
            if (path->refit_gain_bound <= max_bound)
                continue;
            double path_tolerance =
                bp_max(tolerance, bp_refit_tolerance * bp_get_noise_power(state, path->parameters.tap));
            if (path->refit_gain_bound > path_tolerance) {
                worst = i;
                max_bound = path->refit_gain_bound;
                worst_tolerance = path_tolerance;
            }
        }
        if (worst == SIZE_MAX)
            break;
        path_group group;
        gather_group(state, worst,
                     tolerance > 0 ? bp_max_direct_group : bp_get_group_capacity(&state->estimator->link),
                     &group);
        double reduction = refit_group(
            state, worst_tolerance * (tolerance > 0 ? 0.5 : bp_fit_tolerance / bp_refit_tolerance), &group);
        propagate_update(state, &group, reduction);
        total_reduction += reduction;
    }
    return total_reduction;
}

void bp_refit_chains(bp_clean_state *state) {
    if (!state->estimator->refines || state->path_count < 3)
        return;
    bp_invalidate_paths(state);
    for (size_t i = 0; i < state->path_count; i++) {
        if (!isinf(state->paths[i].refit_gain_bound))
            continue;
        path_group group;
        gather_chain(state, i, bp_get_group_capacity(&state->estimator->link), bp_min_direct_coupling,
                     &group);
        if (group.count > 2)
            refit_group(state, bp_fit_tolerance * bp_get_noise_power(state, state->paths[i].parameters.tap),
                        &group);
    }
}

/* Scales each tap of the last refresh by min(1, limit / shape), given the limit that is applied now. */
static void limit_tap_noise(bp_clean_state *state, double previous_limit, double limit) {
    const float *shape = state->noise.shape;
    if (limit == previous_limit)
        return;
    for (size_t row = 0; row < state->residual.gate->axis.count; row++)
        state->noise.scratch[row] =
            (float)(bp_min(limit / shape[row], 1) - bp_min(previous_limit / shape[row], 1));
    bp_residual_add_taps(&state->residual, state->noise.scratch);
}

/* An unweighted fit to the paths plus the weighted residual is one majorisation-minimisation step of the
 * weighted fit. A path has little energy in taps noisier than its own, so one step nearly converges. */
void bp_refit_weighted_tones(bp_clean_state *state) {
    bp_refresh_state(state);
    bp_invalidate_paths(state);
    double limit = INFINITY;
    for (size_t i = 0; i < state->path_count; i++) {
        if (!isinf(state->paths[i].refit_gain_bound))
            continue;
        double shape = bp_get_noise_shape(&state->noise, &state->residual, state->paths[i].parameters.tap);
        limit_tap_noise(state, limit, shape);
        limit = shape;
        path_group group;
        gather_group(state, i, bp_max_direct_group, &group);
        refit_group(state, bp_fit_tolerance * shape * state->noise.floor_power, &group);
    }
    limit_tap_noise(state, limit, INFINITY);
}

#include "paths/clean/state.h"

#include <string.h>

void bp_clean_state_create(bp_clean_state *state, const bp_estimator *estimator, struct bp_fitter *fitter,
                           size_t slot, bp_arena *arena) {
    *state = (bp_clean_state){estimator, fitter, slot,
                              .paths = BP_NEW(arena, bp_path_estimate, estimator->path_capacity),
                              .affinities = BP_NEW(arena, double, estimator->path_capacity)};
    bp_couplings_create(&state->couplings, &estimator->search_grid, estimator->path_capacity, arena);
    bp_residual_create(&state->residual, &estimator->preprocessor, arena);
    bp_noise_create(&state->noise, &estimator->preprocessor, arena);
}

void bp_reset_noise_model(bp_clean_state *state, bool covers_gate) {
    bp_noise_reset(&state->noise, &state->residual, covers_gate);
    state->criterion = bp_make_criterion(state->estimator, state->noise.sample_count, state->residual.energy);
}

void bp_clean_state_reset(bp_clean_state *state, bp_outcome outcome) {
    state->path_count = state->couplings.count = state->iteration = 0;
    state->deferred_update_energy = state->local_deficit = 0;
    state->effects = (bp_block_effects){};
    state->outcome = outcome;
    if (outcome == BP_FRAME_OK)
        bp_reset_noise_model(state, false);
}

void bp_refresh_state(bp_clean_state *state) {
    bp_residual *residual = &state->residual;
    bp_noise_model *noise = &state->noise;
    if (!residual->is_stale && !noise->is_stale)
        return;
    bp_residual_refresh(residual);
    memset(noise->fitted_dof, 0, residual->gate->axis.count * sizeof *noise->fitted_dof);
    for (size_t i = 0; i < state->path_count; i++)
        noise->fitted_dof[bp_residual_find_nearest_row(residual, state->paths[i].parameters.tap)] +=
            (float)state->criterion.path_dof;
    bp_noise_update(noise, residual);
}

size_t bp_count_reported_paths(const bp_clean_state *state) {
    size_t count = 0;
    for (size_t i = 0; i < state->path_count; i++)
        count += !state->paths[i].is_outside;
    return count;
}

const bp_path_estimate *bp_find_strongest_path(const bp_clean_state *state) {
    const bp_path_estimate *strongest = state->paths;
    for (const bp_path_estimate *path = state->paths; path < state->paths + state->path_count; path++)
        strongest = path->energy > strongest->energy ? path : strongest;
    return strongest;
}

/* Stepwise selection of the paths under a fixed noise model and fixed blocks. */
#include "paths/clean/detection.h"
#include "paths/clean/path_set.h"
#include "paths/selection/selector.h"

bool bp_is_state_white(bp_clean_state *state) {
    bp_residual_request_exact_update(&state->residual);
    bp_refresh_state(state);
    return state->noise.gate_energy < state->estimator->leakage_fraction * state->residual.energy ||
           bp_is_residual_white(&state->noise, &state->residual,
                                state->criterion.min_energy / state->criterion.sample_count,
                                state->estimator->exact_count ? 0 : state->estimator->max_paths);
}

bool bp_can_remove_paths(const bp_estimator *estimator) {
    return !estimator->exact_count || estimator->peak_search->always_refines;
}

bool bp_run_forward_step(bp_selector *selector, bool is_forced) {
    bp_clean_state *state = selector->state;
    if (!bp_has_path_capacity(state))
        return false;
    bp_peak peak;
    bp_refresh_state(state);
    state->estimator->peak_search->find(state->estimator, selector->search_scratch, &selector->state, 1,
                                        &peak);
    state->iteration++;
    return bp_process_peak(state, &peak, is_forced);
}

bool bp_force_path(bp_selector *selector) {
    size_t count = selector->state->path_count;
    for (int round = 0; round < bp_max_rounds && bp_run_forward_step(selector, true) &&
                        selector->state->path_count == count;)
        round++;
    return selector->state->path_count > count;
}

bool bp_has_met_diffuse_multipath(const bp_clean_state *state) {
    return !state->estimator->exact_count &&
           state->local_deficit >= bp_local_deficit_margin * state->criterion.normalised_threshold;
}

bool bp_run_backward_step(bp_clean_state *state) {
    bp_residual_request_exact_update(&state->residual);
    double reduction = 0, latest;
    /* Each pass lowers the noise power, and so the tolerance of the next. */
    for (int round = 0; round < bp_max_rounds && (latest = bp_refit_paths(state, 0)) > 0; round++)
        reduction += latest;
    bool was_deleted = bp_delete_redundant_paths(state);
    if (was_deleted)
        bp_refit_paths(state, 0);
    bp_refresh_state(state);
    return was_deleted || reduction > state->criterion.normalised_threshold * state->noise.floor_power / 2;
}

void bp_run_stepwise_search(bp_selector *selector, bool has_forward_result) {
    bp_clean_state *state = selector->state;
    for (int round = 0; round < bp_max_rounds; round++) {
        size_t count = state->path_count;
        for (size_t i = 0; i < bp_get_max_iterations(state->estimator) && !(round == 0 && has_forward_result);
             i++)
            if (!bp_run_forward_step(selector, false))
                break;
        if (bp_has_met_diffuse_multipath(state) || (round > 0 && state->path_count == count) ||
            !bp_run_backward_step(state) || (round > 0 && state->path_count == count))
            break;
    }
}

/* Paths that hide each other lower the criterion only together. So while the residual is not white, this adds
 * paths beyond the first rise, and keeps the minimum. Returns whether that is below the start. */
static bool run_look_ahead(bp_selector *selector) {
    bp_clean_state *state = selector->state;
    bp_stored_model *minimum = &selector->look_ahead;
    const bp_criterion *criterion = &state->criterion;
    size_t initial_count = state->path_count,
           max_count = (size_t)(criterion->sample_count / (1.5 * criterion->path_dof));
    bp_store_model(state, &selector->blocks, minimum);
    while (state->path_count < max_count && !bp_has_met_diffuse_multipath(state) && bp_force_path(selector)) {
        bp_refit_paths(state, 0);
        double cost = bp_evaluate_criterion(state, &selector->blocks);
        if (cost < minimum->cost)
            bp_store_model(state, &selector->blocks, minimum);
        else if (cost > minimum->cost + bp_look_ahead_margin * criterion->normalised_threshold ||
                 (minimum->path_count > initial_count && bp_is_state_white(state)))
            break;
    }
    if (state->path_count != minimum->path_count)
        bp_restore_model(state, &selector->blocks, minimum);
    return state->path_count > initial_count;
}

void bp_search_under_white_noise(bp_selector *selector) {
    bp_clean_state *state = selector->state;
    for (int round = 0;
         round < bp_max_rounds && !state->estimator->exact_count && !bp_has_met_diffuse_multipath(state) &&
         !bp_is_state_white(state) && run_look_ahead(selector);
         round++)
        bp_run_stepwise_search(selector, true);
}

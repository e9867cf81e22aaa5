#include "paths/selection/model.h"

#include "paths/clean/path_set.h"
#include <string.h>

const bp_block *const bp_blocks[bp_block_count] = {&bp_response_block, &bp_element_gain_block};

bool bp_is_same_beam(const bp_clean_state *state, const bp_path_estimate *parent,
                     const bp_path_estimate *child, int axis) {
    /* In mean square phase. The error of a path of energy E is about noise / (2 E) along each dimension. */
    constexpr double min_tolerance = 0.1;
    constexpr double max_tolerance = 1;
    const bp_search_grid *grid = &state->estimator->search_grid;
    const bp_path_parameters *a = &parent->parameters, *b = &child->parameters;
    double phase = axis == BP_TIME ? grid->curvature[BP_TIME][0][0] * bp_square(a->doppler_hz - b->doppler_hz)
                                   : bp_compute_phase_distance(grid->curvature[axis], a->directions[axis].u,
                                                               b->directions[axis].u);
    return phase <
           bp_min(min_tolerance + 5 * bp_get_noise_power(state, b->tap) / child->energy, max_tolerance);
}

static void create_estimates(bp_block_estimate *estimates, const bp_estimator *estimator, bp_arena *arena) {
    for (int i = 0; i < bp_block_count; i++)
        estimates[i].values = BP_NEW(arena, double, bp_blocks[i]->count_values(estimator));
}

static void copy_estimates(const bp_estimator *estimator, bp_block_estimate *destination,
                           const bp_block_estimate *source) {
    for (int i = 0; i < bp_block_count; i++) {
        double *values = destination[i].values;
        destination[i] = source[i];
        destination[i].values =
            memcpy(values, source[i].values,
                   source[i].is_active * bp_blocks[i]->count_values(estimator) * sizeof *values);
    }
}

void bp_block_set_create(bp_block_set *blocks, const bp_estimator *estimator, bp_arena *arena) {
    size_t channel_count = estimator->link.layout.channel_count, tone_count = estimator->link.band.count;
    *blocks = (bp_block_set){.factors = {false, BP_NEW(arena, double complex, channel_count),
                                         BP_NEW(arena, double complex, tone_count),
                                         BP_NEW(arena, double, tone_count)},
                             .channel_sums = BP_NEW(arena, bp_factor_sums, channel_count),
                             .tone_sums = BP_NEW(arena, bp_factor_sums, tone_count)};
    create_estimates(blocks->estimates, estimator, arena);
}

void bp_stored_model_create(bp_stored_model *model, const bp_estimator *estimator, bp_arena *arena) {
    model->paths = BP_NEW(arena, bp_path_estimate, estimator->path_capacity);
    create_estimates(model->estimates, estimator, arena);
}

void bp_block_set_reset(bp_block_set *blocks, const bp_clean_state *state) {
    for (int i = 0; i < bp_block_count; i++)
        blocks->estimates[i].is_active = false;
    blocks->gate = state->residual.gate == &state->estimator->preprocessor.narrow
                       ? state->residual.gate
                       : &state->estimator->preprocessor.wide;
    blocks->covers_gate = false;
}

static double count_block_dof(const bp_clean_state *state, const bp_block_set *blocks) {
    double parameter_count = state->noise.diffuse.is_active * bp_diffuse_parameter_count;
    for (int i = 0; i < bp_block_count; i++)
        parameter_count += blocks->estimates[i].is_active * blocks->estimates[i].parameter_count;
    return parameter_count / 2;
}

static void set_diffuse(bp_clean_state *state, const bp_block_set *blocks, bp_diffuse diffuse) {
    bp_noise_set_diffuse(&state->noise, &state->residual, &diffuse);
    state->criterion.block_dof = count_block_dof(state, blocks);
}

/* The change in F from giving the strongest path's beam, one of M spatial dimensions, its own noise power. */
static double compute_colour_cost(bp_clean_state *state) {
    if (state->path_count == 0)
        return 0;
    double channels = (double)state->residual.active_channel_count;
    double colour = bp_estimate_beam_colour(&state->noise, &state->residual,
                                            &bp_find_strongest_path(state)->parameters, INFINITY);
    return colour == 1
               ? 0
               : state->criterion.sample_count / channels *
                     (log(colour) + (channels - 1) * log(bp_max(channels - colour, 0.1) / (channels - 1)));
}

double bp_evaluate_criterion(bp_clean_state *state, const bp_block_set *blocks) {
    bp_residual_request_exact_update(&state->residual);
    bp_refresh_state(state);
    const bp_criterion *criterion = &state->criterion;
    double threshold = criterion->normalised_threshold,
           inflation = criterion->sample_count / bp_count_residual_dof(criterion, state->path_count);
    double cost = criterion->sample_count * log(state->noise.whitened_energy + criterion->min_energy) +
                  state->noise.log_determinant;
    double cancelled_energy = 0;
    for (size_t i = 0; i < state->path_count; i++) {
        cost += bp_compute_path_penalty(criterion, i + 1);
        cancelled_energy -= state->paths[i].overlap * state->paths[i].energy;
    }
    cost += bp_compute_gain_weight(state->path_count) * bp_max(cancelled_energy, 0) / state->residual.energy;
    if (state->noise.diffuse.is_active)
        cost += (threshold + bp_diffuse_parameter_count) * inflation + compute_colour_cost(state);
    for (const bp_block_estimate *block = blocks->estimates; block < blocks->estimates + bp_block_count;
         block++)
        cost +=
            block->is_active ? (threshold + block->parameter_count) * inflation + block->prior_penalty : 0;
    return cost;
}

void bp_store_model(bp_clean_state *state, const bp_block_set *blocks, bp_stored_model *model) {
    model->cost = bp_evaluate_criterion(state, blocks);
    model->path_count = state->path_count;
    model->local_deficit = state->local_deficit;
    model->diffuse = state->noise.diffuse;
    memcpy(model->paths, state->paths, state->path_count * sizeof *model->paths);
    copy_estimates(state->estimator, model->estimates, blocks->estimates);
}

void bp_restore_model(bp_clean_state *state, bp_block_set *blocks, const bp_stored_model *model) {
    state->path_count = model->path_count;
    state->local_deficit = model->local_deficit;
    state->noise.diffuse = model->diffuse;
    memcpy(state->paths, model->paths, model->path_count * sizeof *model->paths);
    copy_estimates(state->estimator, blocks->estimates, model->estimates);
    bp_rebuild_residual(state, blocks);
}

/* Sets the factors and effects of the active blocks. Returns whether there are any. */
static bool compute_factors(bp_clean_state *state, bp_block_set *blocks) {
    const bp_link *link = &state->estimator->link;
    bp_factors *factors = &blocks->factors;
    bool has_factors = factors->has_tone_factors = false;
    for (size_t channel = 0; channel < link->layout.channel_count; channel++)
        factors->channels[channel] = 1;
    for (size_t k = 0; k < link->band.count; k++)
        factors->tones[k] = factors->tone_noise_rms[k] = 1;
    state->effects = (bp_block_effects){};
    for (int i = 0; i < bp_block_count; i++) {
        if (!blocks->estimates[i].is_active)
            continue;
        bp_blocks[i]->apply(state->estimator, blocks->estimates[i].values, factors, &state->effects);
        factors->has_tone_factors |= bp_blocks[i]->acts_on_tones;
        has_factors = true;
    }
    return has_factors;
}

void bp_rebuild_residual(bp_clean_state *state, bp_block_set *blocks) {
    bp_diffuse diffuse = state->noise.diffuse;
    bool has_factors = compute_factors(state, blocks);
    bp_residual_reload(&state->residual, blocks->gate, blocks->factors.has_tone_factors);
    if (has_factors)
        bp_apply_factors(&state->residual, &blocks->factors);
    bp_residual_save(&state->residual);
    bp_reset_noise_model(state, blocks->covers_gate);
    set_diffuse(state, blocks, diffuse);
    bp_subtract_paths(state);
    bp_refresh_state(state);
}

double bp_select_noise_model(bp_clean_state *state, const bp_block_set *blocks, bool is_forced) {
    bp_diffuse best = {};
    set_diffuse(state, blocks, best);
    double white_cost = bp_evaluate_criterion(state, blocks), best_cost = is_forced ? INFINITY : white_cost;
    double min_power = state->criterion.min_energy / state->criterion.sample_count;
    /* Taps outside the distance range show where a tail ends, but may hold paths that were not subtracted. */
    bp_diffuse candidates[2] = {bp_fit_diffuse(&state->noise, &state->residual, true, min_power)};
    if (state->noise.row_count < state->residual.gate->axis.count)
        candidates[1] = bp_fit_diffuse(&state->noise, &state->residual, false, min_power);
    for (int i = 0; i < 2; i++) {
        if (!candidates[i].is_active)
            continue;
        set_diffuse(state, blocks, candidates[i]);
        double cost = bp_evaluate_criterion(state, blocks);
        if (cost < best_cost - (best.is_active ? state->criterion.normalised_threshold : 0)) {
            best_cost = cost;
            best = candidates[i];
        }
    }
    set_diffuse(state, blocks, best);
    bp_refresh_state(state);
    return best.is_active ? best_cost : white_cost;
}

void bp_clear_diffuse(bp_clean_state *state, const bp_block_set *blocks) {
    set_diffuse(state, blocks, (bp_diffuse){});
}

void bp_activate_block(bp_clean_state *state, bp_block_set *blocks, size_t index) {
    double *values = blocks->estimates[index].values;
    memset(values, 0, bp_blocks[index]->count_values(state->estimator) * sizeof *values);
    blocks->estimates[index] = (bp_block_estimate){true, .values = values};
    bp_rebuild_residual(state, blocks);
}

/* The energy-weighted mean over the paths of their noise weight. */
static double compute_path_weight(const bp_clean_state *state) {
    double weighted_energy = 0, energy = 0;
    for (const bp_path_estimate *path = state->paths; path < state->paths + state->path_count; path++) {
        weighted_energy +=
            path->energy / bp_get_noise_shape(&state->noise, &state->residual, path->parameters.tap);
        energy += path->energy;
    }
    return weighted_energy / energy;
}

void bp_update_blocks(bp_clean_state *state, bp_block_set *blocks) {
    for (int i = 0; i < bp_block_count && state->path_count > 0; i++) {
        if (!blocks->estimates[i].is_active)
            continue;
        bp_residual_request_exact_update(&state->residual);
        bp_refresh_state(state);
        bp_compute_factor_sums(&state->residual,
                               state->noise.diffuse.is_active ? state->noise.shape : nullptr,
                               compute_path_weight(state), blocks->channel_sums, blocks->tone_sums);
        bp_blocks[i]->update(state, blocks->channel_sums, blocks->tone_sums, &blocks->estimates[i]);
        bp_rebuild_residual(state, blocks);
        bp_invalidate_paths(state);
        bp_refit_paths(state, 0);
    }
}

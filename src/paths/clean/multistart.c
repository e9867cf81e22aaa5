#include "paths/clean/multistart.h"

#include <float.h>
#include <string.h>

constexpr size_t max_alias_count = 32;

bool bp_is_outside_range(const bp_clean_state *state, const bp_path_estimate *path) {
    constexpr double min_margin_taps = 0.1;
    constexpr double max_margin_taps = 0.5;
    const bp_link *link = &state->estimator->link;
    const bp_band *band = &link->band;
    if (!link->has_delay)
        return false;
    double offset_m =
        bp_compute_path_distance(link, &path->parameters) - (band->range_m[0] + band->range_m[1]) / 2;
    if (band->on_grid)
        offset_m = remainder(offset_m, bp_band_get_period_m(band));
    double std_taps = sqrt(bp_get_path_variance(link, path, BP_UNKNOWN_DELAY) * state->noise.floor_power);
    return fabs(offset_m) > (band->range_m[1] - band->range_m[0]) / 2 +
                                bp_min(min_margin_taps + 3 * std_taps, max_margin_taps) * band->tap_m;
}

/* The cost of a fit, plus a term that prefers real directions and, of exact aliases, the one nearer to
 * broadside. */
static double add_direction_penalties(const bp_link *link, const bp_path_estimate *paths, size_t count,
                                      double cost) {
    for (size_t i = 0; i < count; i++)
        for (int side = 0; side < 2; side++)
            cost += paths[i].energy * bp_compute_direction_penalty(&link->sides[side].space,
                                                                   &paths[i].parameters.directions[side]);
    return cost;
}

typedef struct multistart_fit {
    const bp_clean_state *state;
    bp_window window;
    bp_path_estimate *best;
    double cost, reduction; /* of `best`; the cost is 0 before the first fit */
    bp_window tap_window;   /* in which a start on tones is improved first, or empty */
    double max_tap_cost;    /* that a later start must reach there; 0 before the first */
} multistart_fit;

/* Fits from `start`. Returns whether the result is the best so far. */
static bool try_start(multistart_fit *fit, const bp_path_parameters *start) {
    const bp_estimator *estimator = fit->state->estimator;
    bp_path_estimate path = {.parameters = *start};
    path.parameters.gain = 0;
    bp_fit_options options = {!estimator->refines, .relative_tolerance = bp_single_fit_tolerance,
                              .max_cost = fit->cost};
    bp_fit_result result = bp_fit_paths(fit->state, &fit->window, &path, 1, &options);
    double cost = bp_max(add_direction_penalties(&estimator->link, &path, 1, result.cost), DBL_MIN);
    if (fit->cost > 0 && cost >= fit->cost)
        return false;
    *fit->best = path;
    fit->cost = cost;
    fit->reduction = result.reduction;
    return true;
}

/* A pattern's derivative by the cosines is infinite at endfire and zero beyond, so a fit stalls there. */
static void restart_inside_endfire(multistart_fit *fit, int side) {
    constexpr double endfire_radius = 0.99;
    constexpr double restart_radius = 0.95;
    const bp_link_side *link_side = &fit->state->estimator->link.sides[side];
    bp_path_parameters start = fit->best->parameters;
    const double *point = start.directions[side].point;
    double radius = bp_compute_radius(point), scale = restart_radius / radius;
    if (!link_side->array.pattern || !bp_uses_cosines(&link_side->space) || radius < endfire_radius)
        return;
    start.directions[side] =
        bp_clamp_direction(&link_side->space, (double[2]){point[0] * scale, point[1] * scale});
    try_start(fit, &start);
}

/* To move a path out of the range, an image must gain 5 nats even if all the residual is in the path's beam.
 */
static void try_delay_image(multistart_fit *fit, bp_path_parameters start, double offset_taps) {
    constexpr double exit_penalty = 5;
    double cost = fit->cost;
    start.tap += offset_taps;
    if (!bp_is_outside_range(fit->state, fit->best))
        fit->cost /= 1 + exit_penalty / (double)fit->state->estimator->link.band.count;
    if (!try_start(fit, &start))
        fit->cost = cost;
}

/* Off a frequency grid, a peak may be the image of a path beyond the range: the taps repeat after a period,
 * and nearly uniform tones almost do after their span. */
static void try_delay_images(multistart_fit *fit, const bp_path_parameters *peak) {
    const bp_estimator *estimator = fit->state->estimator;
    const bp_band *band = &estimator->link.band;
    bool is_late = 2 * peak->tap * band->tap_m > band->range_m[0] + band->range_m[1];
    if (bp_is_outside_range(fit->state, fit->best))
        try_delay_image(fit, *peak, is_late ? -(double)band->period : (double)band->period);
    bp_path_parameters fitted = fit->best->parameters;
    for (int sign = -1; sign <= 1 && estimator->search_grid.quasi_period_taps > 0; sign += 2)
        try_delay_image(fit, fitted, sign * estimator->search_grid.quasi_period_taps);
}

/* A fit to a few taps is far cheaper than one to all tones, and has almost the same optimum. So `start` is
 * improved there first, and is dropped if it explains clearly less than the first start did. */
static void try_start_on_taps(multistart_fit *fit, const bp_path_parameters *start) {
    constexpr double max_relative_loss = 0.03;
    bp_path_estimate path = {.parameters = *start};
    if (fit->tap_window.count > 0) {
        path.parameters.gain = 0;
        bp_fit_options options = {
            .relative_tolerance = bp_joint_fit_tolerance, .max_cost = fit->max_tap_cost, .uses_taps = true};
        bp_fit_result result = bp_fit_paths(fit->state, &fit->tap_window, &path, 1, &options);
        if (fit->max_tap_cost == 0)
            fit->max_tap_cost = add_direction_penalties(&fit->state->estimator->link, &path, 1, result.cost) +
                                max_relative_loss * result.reduction;
        else if (result.cost > fit->max_tap_cost)
            return;
    }
    try_start(fit, &path.parameters);
}

/* Empty unless the residual holds tones and a fit to the taps around `tap` is a valid, cheaper start. */
static bp_window get_tap_window(const bp_clean_state *state, double tap) {
    const bp_estimator *estimator = state->estimator;
    const bp_sample_axis *axis = state->residual.fit.axis;
    if (axis->are_taps || !estimator->refines || estimator->link.knot_count ||
        estimator->search_grid.grating_lobe_taps > 0)
        return (bp_window){};
    double half_width = bp_get_fit_half_width(&estimator->link);
    bp_window window = bp_residual_get_window(&state->residual, tap - half_width, tap + half_width);
    return 3 * window.count < axis->vector_row_count ? window : (bp_window){};
}

static void try_direction_aliases(multistart_fit *fit, int side) {
    bp_direction tried[max_alias_count];
    tried[0] = fit->best->parameters.directions[side];
    const bp_steering_scratch *scratch = bp_get_steering_scratch(fit->state->fitter);
    for (size_t count = 1;
         count < max_alias_count &&
         bp_find_alias_candidate(&fit->state->estimator->search_grid, side, tried, count, scratch);
         count++) {
        bp_path_parameters start = fit->best->parameters;
        start.directions[side] = tried[count];
        try_start_on_taps(fit, &start);
    }
    restart_inside_endfire(fit, side);
}

double bp_fit_new_path(const bp_clean_state *state, const bp_path_parameters *start, bp_path_estimate *path) {
    const bp_search_grid *grid = &state->estimator->search_grid;
    path->parameters = *start;
    multistart_fit fit = {state, bp_get_fit_window(state, path, 1), path,
                          .tap_window = get_tap_window(state, start->tap)};
    try_start_on_taps(&fit, start);
    if (!state->estimator->refines)
        return fit.reduction;
    if (!grid->link->band.is_uniform && !grid->link->band.on_grid)
        try_delay_images(&fit, start);
    for (int side = 0; side < 2; side++)
        try_direction_aliases(&fit, side);
    /* Moves to earlier grating lobes in delay while that lowers the cost, and then to later ones. */
    for (int sign = -1, moves = 0;
         sign <= 1 && grid->grating_lobe_taps > 0 && moves < 2 * (int)max_alias_count; moves++) {
        bp_path_parameters moved = path->parameters;
        moved.tap += sign * grid->grating_lobe_taps;
        sign += try_start(&fit, &moved) ? 0 : 2;
    }
    return fit.reduction;
}

static bool try_swap(const bp_clean_state *state, const bp_window *window, bp_path_estimate *paths,
                     size_t count, size_t index, int side, double tolerance, bp_fit_result *result) {
    constexpr double min_correlation = 0.9;   /* a less similar alias would have lost clearly */
    constexpr double max_excess_phase = 0.15; /* RMS, beyond endfire */
    const bp_link *link = &state->estimator->link;
    bp_direction alias;
    if (bp_find_direction_alias(&state->estimator->search_grid, side,
                                &paths[index].parameters.directions[side],
                                bp_get_steering_scratch(state->fitter), &alias) < min_correlation ||
        bp_compute_excess_phase(&link->sides[side].space, &alias) > max_excess_phase)
        return false;
    bp_path_estimate swapped[bp_max_direct_group];
    memcpy(swapped, paths, count * sizeof *paths);
    swapped[index].parameters.directions[side] = alias;
    double max_cost = add_direction_penalties(link, paths, count, result->cost) - 2 * tolerance;
    double cost = bp_fit_paths(state, window, swapped, count,
                               &(bp_fit_options){.tolerance = tolerance, .max_cost = max_cost})
                      .cost;
    if (add_direction_penalties(link, swapped, count, cost) > max_cost)
        return false;
    memcpy(paths, swapped, count * sizeof *paths);
    *result = (bp_fit_result){cost, result->reduction + result->cost - cost};
    return true;
}

void bp_swap_aliases(const bp_clean_state *state, const bp_window *window, bp_path_estimate *paths,
                     size_t count, double tolerance, bp_fit_result *result) {
    constexpr size_t max_swaps = 6;
    if (bp_compute_path_coupling(&state->estimator->search_grid, &paths[0].parameters, &paths[1].parameters,
                                 0) < bp_min_chain_coupling)
        return;
    /* Cycles through both sides of both paths until four moves in a row fail. */
    for (size_t failure_count = 0, swap_count = 0, move = 0; failure_count < 4 && swap_count < max_swaps;
         move++) {
        bool was_swapped =
            try_swap(state, window, paths, count, move / 2 % 2, (int)(move % 2), tolerance, result);
        swap_count += was_swapped;
        failure_count = was_swapped ? 1 : failure_count + 1;
    }
}

#include "paths/report.h"

#include <string.h>

/* Delta method: sqrt(g^T covariance g) for the gradient g[count], at unit noise power. */
static double propagate_error(const bp_path_estimate *path, const double *gradient, size_t count) {
    double variance = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            variance += gradient[i] * path->covariance[i][j] * gradient[j];
    return sqrt(bp_max(variance, 0));
}

/* Adds the variance step^2 / 12 of rounding to a grid. */
static double add_quantisation(double deviation, double step) {
    return sqrt(deviation * deviation + step * step / 12);
}

/* Distance, Doppler, power and phase. Distance and phase refer to the origins, so depend on the angles. */
static void report_scalar_errors(const bp_estimator *estimator, const bp_path_estimate *path, double noise,
                                 bp_path *row) {
    const bp_link *link = &estimator->link;
    const size_t *first = link->path_layout.first, count = link->path_layout.unknown_count;
    double complex inverse = conj(path->parameters.gain) / (bp_power(path->parameters.gain) + 1e-100);
    double power[BP_MAX_UNKNOWNS] = {}, phase[BP_MAX_UNKNOWNS] = {}, distance[BP_MAX_UNKNOWNS] = {};
    for (size_t i = first[BP_UNKNOWN_GAIN];
         i < first[BP_UNKNOWN_GAIN] + link->path_layout.count[BP_UNKNOWN_GAIN]; i++) {
        double complex derivative =
            inverse * bp_get_column_scale(link, &path->parameters, i); /* of ln(gain) */
        power[i] = creal(derivative);
        phase[i] = cimag(derivative);
    }
    if (link->has_delay) {
        distance[first[BP_UNKNOWN_DELAY]] = link->band.tap_m;
        phase[first[BP_UNKNOWN_DELAY]] = -2 * M_PI * link->band.tap_m *
                                         (link->band.input_centre_hz - link->band.centre_hz) /
                                         BP_SPEED_OF_LIGHT;
    }
    for (int i = 0; i < 2; i++) {
        const bp_link_side *side = &link->sides[i];
        double tangents[2][3];
        bp_compute_tangents(&side->space, &path->parameters.directions[i], tangents);
        for (size_t d = 0, unknown = first[BP_UNKNOWN_TX_DIRECTION + i]; d < side->space.dimensions;
             d++, unknown++) {
            double offset_m = bp_dot3(side->array.centre, tangents[d]);
            distance[unknown] = link->has_squint ? offset_m : 0;
            phase[unknown] = -2 * M_PI * offset_m / link->wavelength_m;
        }
    }
    double noise_std = sqrt(noise), step_m = estimator->refines ? 0 : estimator->steps.distance_m;
    if (link->has_doppler) {
        phase[first[BP_UNKNOWN_DOPPLER]] = -2 * M_PI * link->centre_time_s;
        row->doppler_std_hz =
            add_quantisation(noise_std * sqrt(bp_get_path_variance(link, path, BP_UNKNOWN_DOPPLER)),
                             estimator->refines ? 0 : estimator->steps.doppler_hz);
    }
    row->distance_std_m =
        link->has_delay ? add_quantisation(noise_std * propagate_error(path, distance, count), step_m) : 0;
    row->delay_std_ns = row->distance_std_m * BP_NANOSECONDS_PER_METRE;
    row->power_std_db =
        20 / M_LN10 * noise_std * propagate_error(path, power, link->path_layout.count[BP_UNKNOWN_GAIN]);
    row->phase_std_deg = bp_degrees(noise_std * propagate_error(path, phase, count));
}

/* The fit window truncates a path's energy slightly; for isotropic elements it is known exactly. */
static double compute_path_energy(const bp_clean_state *state, const bp_path_estimate *path) {
    return state->estimator->link.has_patterns
               ? path->energy
               : bp_power(path->parameters.gain) * (double)state->residual.sample_count;
}

/* Widens the covariance of a path with close neighbours, for two reasons. It depends on their separation,
 * which is as uncertain as the ratio of their gains: the relative variance that they add to the gain counts
 * at two standard errors. And they may hide further paths, whose energy remains in the residual around them.
 */
static double compute_neighbour_factor(const bp_clean_state *state, const bp_path_estimate *path,
                                       double noise) {
    double variance = bp_get_path_variance(&state->estimator->link, path, BP_UNKNOWN_GAIN) /
                      bp_power(path->parameters.gain);
    double added_variance = bp_max(variance - 1 / path->energy, 0);
    double local_excess = bp_estimate_local_power(&state->noise, &state->residual, path->parameters.tap) /
                              state->noise.floor_power -
                          1;
    return (1 + 4 * bp_min(noise * added_variance, 1)) *
           (1 + bp_max(local_excess, 0) * bp_min(added_variance / variance, 1));
}

static void report_path(const bp_clean_state *state, const bp_path_estimate *path, double noise_floor,
                        bp_path *row) {
    const bp_estimator *estimator = state->estimator;
    const bp_link *link = &estimator->link;
    double dof = bp_count_residual_dof(&state->criterion, state->path_count);
    double noise = bp_max(state->noise.whitened_energy / dof, bp_rounding_fraction * state->residual.energy) *
                   bp_get_beam_noise_shape(state, path->parameters.tap, path->beam_colour) *
                   bp_compute_student_factor(dof);
    noise *= compute_neighbour_factor(state, path, noise);
    double errors[2][2], step_rad = estimator->refines ? 0 : estimator->steps.angle_rad;
    bp_path_parameters parameters = path->parameters;
    parameters.gain /= state->residual.scale;
    for (int i = 0; i < 2; i++) {
        const bp_direction_space *space = &link->sides[i].space;
        size_t first = link->path_layout.first[BP_UNKNOWN_TX_DIRECTION + i];
        double covariance[3] = {0}, u[3];
        for (size_t entry = 0; entry < (space->dimensions == 2 ? 3 : space->dimensions); entry++)
            covariance[entry] = noise * path->covariance[first + entry / 2][first + (entry + 1) / 2];
        /* Element phase errors tilt the wavefront, which adds direction variance. */
        for (size_t d = 0; d < space->dimensions && space->rms_phase_rad[d] > 0; d++)
            covariance[2 * d] += state->effects.element_phase_variance[i] /
                                 ((double)link->sides[i].array.count * bp_square(space->rms_phase_rad[d]));
        bp_compute_angle_errors(space, &path->parameters.directions[i], covariance, u, errors[i]);
        if (estimator->refines)
            memcpy(parameters.directions[i].u, u, sizeof u);
        for (int angle = 0; angle < 2; angle++)
            errors[i][angle] =
                space->is_searched[angle] ? bp_degrees(add_quantisation(errors[i][angle], step_rad)) : 0;
    }
    *row = (bp_path){.aod_std_deg = errors[BP_TX][BP_AZIMUTH],
                     .eod_std_deg = errors[BP_TX][BP_ELEVATION],
                     .aoa_std_deg = errors[BP_RX][BP_AZIMUTH],
                     .eoa_std_deg = errors[BP_RX][BP_ELEVATION]};
    bp_parameters_to_path(link, &parameters, row);
    row->overlap = path->overlap;
    row->snr_db = bp_decibels(compute_path_energy(state, path) / noise_floor);
    report_scalar_errors(estimator, path, noise, row);
}

/* If delays are periodic, the first arrival is the path after the longest gap. */
static void report_excess(const bp_band *band, bp_path *rows, size_t count) {
    double period_m = band->on_grid ? bp_band_get_period_m(band) : INFINITY, first_m = 0,
           min_spread = INFINITY;
    for (size_t i = 0; i < count; i++) {
        double spread = 0;
        for (size_t j = 0; j < count; j++) {
            double excess = rows[j].distance_m - rows[i].distance_m;
            spread = bp_max(spread, excess < 0 ? excess + period_m : excess);
        }
        if (spread < min_spread) {
            min_spread = spread;
            first_m = rows[i].distance_m;
        }
    }
    for (size_t i = 0; i < count; i++) {
        rows[i].excess_distance_m =
            rows[i].distance_m - first_m + (rows[i].distance_m < first_m ? period_m : 0);
        rows[i].excess_delay_ns = rows[i].excess_distance_m * BP_NANOSECONDS_PER_METRE;
    }
}

/* The residual's energy, in the units of the frame. */
static double compute_residual_energy(const bp_clean_state *state, double noise_floor) {
    const bp_residual *residual = &state->residual;
    double energy = state->noise.gate_energy * (1 + state->effects.noise_excess);
    if (residual->gate->circular)
        return energy;
    /* Outside a narrow gate there are only noise and the paths' sidelobes. */
    constexpr double sidelobe_fraction = 0.03;
    double noise = noise_floor * (double)(residual->sample_count -
                                          residual->gate->axis.count * residual->active_channel_count);
    double max_sidelobe_energy = sidelobe_fraction * (residual->energy - residual->outside_energy - energy);
    return energy + bp_clamp(noise, residual->outside_energy - max_sidelobe_energy, residual->outside_energy);
}

/* Returns the energy of the diffuse multipath. */
static double report_powers(const bp_clean_state *state, double noise_floor, bp_paths_summary *summary) {
    const bp_residual *residual = &state->residual;
    const bp_block_effects *effects = &state->effects;
    double sample_count = (double)residual->sample_count, unit = sample_count * bp_square(residual->scale);
    double residual_energy = compute_residual_energy(state, noise_floor),
           explained_energy = residual->energy - residual_energy;
    for (size_t i = 0; i < state->path_count; i++)
        explained_energy -= state->paths[i].is_outside ? state->paths[i].energy : 0;
    /* The rows do not include the fitted factors, so their effect counts as unexplained. */
    explained_energy *= (1 - effects->element_error_variance / (1 + effects->element_error_variance)) *
                        (1 - effects->response_variance);
    summary->power_db = bp_decibels(residual->energy / unit);
    summary->noise_db = bp_decibels(noise_floor * sample_count / unit);
    summary->explained = bp_clamp(explained_energy / residual->energy, 0, 1);
    summary->element_error =
        effects->element_error_variance > 0 ? sqrt(effects->element_error_variance) : NAN;
    summary->response_error = effects->response_variance > 0 ? sqrt(effects->response_variance) : NAN;
    const bp_diffuse *diffuse = &state->noise.diffuse;
    if (!diffuse->is_active)
        return 0;
    double tap_ns = state->estimator->link.band.tap_m * BP_NANOSECONDS_PER_METRE;
    double diffuse_energy =
        bp_max(residual_energy - noise_floor * sample_count, 1e-3 * noise_floor * sample_count);
    summary->diffuse_db = bp_decibels(diffuse_energy / unit);
    summary->diffuse_onset_ns = ((double)diffuse->onset_tap - 0.5) * tap_ns;
    summary->diffuse_decay_ns = tap_ns / diffuse->decay;
    return diffuse_energy;
}

/* Sets the unresolved_* fields of `row`. With element patterns, the diffuse multipath gets the strongest
 * path's gain. */
static void report_unresolved(const bp_clean_state *state, const bp_path_estimate *path, double energy,
                              double mean_tap, double variance, bp_path *row) {
    const bp_band *band = &state->estimator->link.band;
    const bp_path_estimate *strongest = bp_find_strongest_path(state);
    double tap_ns = band->tap_m * BP_NANOSECONDS_PER_METRE;
    row->unresolved_power = energy / compute_path_energy(state, strongest) *
                            bp_power(strongest->parameters.gain / state->residual.scale);
    row->unresolved_delay_ns =
        tap_ns * bp_compute_delay_difference(band, &path->parameters, &(bp_path_parameters){.tap = mean_tap});
    row->unresolved_spread_ns = tap_ns * sqrt(variance);
}

void bp_report_frame(const bp_clean_state *state, bp_path *rows, bp_paths_summary *summary) {
    summary->report.outcome = state->outcome;
    summary->power_db = summary->noise_db = summary->explained = summary->element_error =
        summary->response_error = NAN;
    summary->diffuse_db = summary->diffuse_onset_ns = summary->diffuse_decay_ns = NAN;
    if (!bp_outcome_is_usable(state->outcome))
        return;
    double noise_floor = state->noise.floor_power * (1 + state->effects.noise_excess);
    double diffuse_energy = report_powers(state, noise_floor, summary), mean_tap = 0, variance = 0;
    if (diffuse_energy > 0)
        bp_compute_diffuse_moments(&state->noise, &state->residual, &mean_tap, &variance);
    size_t count = 0;
    for (const bp_path_estimate *path = state->paths; path < state->paths + state->path_count; path++) {
        if (path->is_outside)
            continue;
        bp_path row;
        report_path(state, path, noise_floor, &row);
        if (diffuse_energy > 0)
            report_unresolved(state, path, diffuse_energy, mean_tap, variance, &row);
        size_t index = count++;
        for (; index > 0 && rows[index - 1].power_db < row.power_db; index--)
            rows[index] = rows[index - 1];
        rows[index] = row;
    }
    for (size_t i = 0; i < count; i++) {
        rows[i].frame = summary->report.frame;
        rows[i].path = (int64_t)i;
    }
    report_excess(&state->estimator->link.band, rows, count);
    summary->report.row_count = (int64_t)count;
}

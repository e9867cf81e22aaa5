#include "paths/search_grid/ambiguity_function.h"

#include "paths/formulas.h"
#include <string.h>

double bp_compute_delay_difference(const bp_band *band, const bp_path_parameters *a,
                                   const bp_path_parameters *b) {
    double difference = b->tap - a->tap, period = (double)band->period;
    return band->on_grid ? difference - period * rint(difference / period) : difference;
}

/* Sets entry `axis` of `correlation`, for a parameter `difference` whose mean square phase is `phase`. */
static void correlate_axis(const bp_search_grid *grid, int axis, const double difference[3], double phase,
                           bp_axis_correlations *correlation) {
    const bp_aperture *aperture = &grid->apertures[axis];
    const bp_band *band = &grid->link->band;
    float derivative = 0, frequencies[3] = {(float)difference[0], (float)difference[1], (float)difference[2]};
    correlation->exact[axis] = axis == BP_FREQ && band->is_uniform
                                   ? bp_compute_delay_envelope(phase)
                                   : grid->kernels->compute_array_factor(aperture, frequencies, &derivative);
    correlation->bound[axis] = bp_bound_correlation(correlation->exact[axis], derivative, phase,
                                                    axis == BP_FREQ ? 0 : 1 / (double)aperture->count);
}

void bp_correlate_paths(const bp_search_grid *grid, const bp_path_parameters *a, const bp_path_parameters *b,
                        double sidelobe, bp_axis_correlations *correlation) {
    const bp_link *link = grid->link;
    *correlation = (bp_axis_correlations){{1, 1, 1, 1}, {1, 1, 1, 1}};
    double array_phase = 0;
    for (int side = 0; side < 2; side++) {
        if (grid->apertures[side].count == 1)
            continue;
        const double *from = a->directions[side].u, *to = b->directions[side].u;
        const double difference[3] = {to[0] - from[0], to[1] - from[1], to[2] - from[2]};
        double phase = bp_compute_mean_square_phase(grid->curvature[side], difference);
        correlate_axis(grid, side, difference, phase, correlation);
        array_phase += phase;
    }
    if (link->time_count > 1) {
        double hz = b->doppler_hz - a->doppler_hz;
        correlate_axis(grid, BP_TIME, (double[3]){hz}, grid->curvature[BP_TIME][0][0] * hz * hz, correlation);
    }
    if (link->has_delay) {
        double taps = bp_compute_min_tap_separation(bp_compute_delay_difference(&link->band, a, b),
                                                    array_phase, link->layout.taps_per_wavelength);
        correlate_axis(grid, BP_FREQ, (double[3]){taps}, grid->curvature[BP_FREQ][0][0] * taps * taps,
                       correlation);
        correlation->exact[BP_FREQ] = bp_max(correlation->exact[BP_FREQ], sidelobe);
        correlation->bound[BP_FREQ] =
            bp_max(correlation->bound[BP_FREQ], bp_sidelobe_peak_to_mean * sidelobe);
    }
}

double bp_compute_path_coupling(const bp_search_grid *grid, const bp_path_parameters *a,
                                const bp_path_parameters *b, double sidelobe) {
    bp_axis_correlations correlation;
    bp_correlate_paths(grid, a, b, sidelobe, &correlation);
    return correlation.bound[BP_TX] * correlation.bound[BP_RX] * correlation.bound[BP_TIME] *
           correlation.bound[BP_FREQ];
}

void bp_steering_scratch_create(bp_steering_scratch *scratch, const bp_search_grid *grid, bp_arena *arena) {
    const bp_codebook *tx = &grid->codebooks[BP_TX], *rx = &grid->codebooks[BP_RX];
    size_t stride = bp_max_size(grid->apertures[BP_TX].stride, grid->apertures[BP_RX].stride);
    *scratch = (bp_steering_scratch){
        BP_NEW(arena, float, 2 * stride), BP_NEW(arena, double complex, stride),
        BP_NEW(arena, float, bp_round_up(bp_max_size(tx->count, rx->count), BP_MAX_LANES)),
        BP_NEW(arena, float,
               bp_max_size(bp_get_codebook_scratch_size(tx), bp_get_codebook_scratch_size(rx)))};
}

bool bp_find_alias_candidate(const bp_search_grid *grid, int side, bp_direction *known, size_t known_count,
                             const bp_steering_scratch *scratch) {
    const bp_codebook *codebook = &grid->codebooks[side];
    if (codebook->count == 1)
        return false;
    if (known_count == 1) {
        bp_compute_unit_steering(grid, side, known[0].u, scratch->pattern, scratch->weights);
        memset(scratch->scores, 0, codebook->count * sizeof *scratch->scores);
        grid->kernels->correlate_beams(codebook, scratch->weights, scratch->codebook_scratch,
                                       scratch->scores);
    }
    for (;;) {
        size_t beam = grid->kernels->find_argmax(scratch->scores, codebook->count);
        if (!(scratch->scores[beam] > bp_min_alias_correlation))
            return false;
        scratch->scores[beam] = 0;
        known[known_count] = grid->directions[side][beam];
        size_t i = 0;
        while (i < known_count &&
               !bp_is_in_main_lobe(grid->curvature[side], known[known_count].u, known[i].u))
            i++;
        if (i == known_count)
            return true;
    }
}

double bp_find_direction_alias(const bp_search_grid *grid, int side, const bp_direction *direction,
                               const bp_steering_scratch *scratch, bp_direction *alias) {
    const bp_direction_space *space = &grid->link->sides[side].space;
    bp_direction known[2] = {*direction};
    if (grid->link->sides[side].array.pattern || !bp_find_alias_candidate(grid, side, known, 1, scratch))
        return 0;
    *alias = known[1];
    /* Compass search, with an initial step of about half the beam spacing. */
    constexpr int iteration_count = 10;
    constexpr double initial_phase = 0.4;
    constexpr double step_ratio = 0.6;
    double best = 0, phase = initial_phase;
    for (int iteration = 0; iteration < iteration_count; iteration++, phase *= step_ratio) {
        for (size_t move = 0; move < 2 * space->dimensions; move++) {
            double step[2] = {};
            step[move / 2] = (move % 2 ? -phase : phase) / space->rms_phase_rad[move / 2];
            bp_direction trial = *alias;
            bp_move_direction(space, &trial, step);
            float difference[3];
            for (int i = 0; i < 3; i++)
                difference[i] = (float)(trial.u[i] - direction->u[i]);
            double power = grid->kernels->compute_array_factor(&grid->apertures[side], difference, nullptr);
            if (power > best) {
                best = power;
                *alias = trial;
            }
        }
    }
    return best;
}

/* For each side, the element count times the mean squared correlation of a few beams with the whole codebook.
 */
double bp_compute_diffuse_beam_gain(const bp_search_grid *grid) {
    constexpr size_t max_beam_count = 64;
    constexpr size_t reference_count = 3;
    double gain = 1;
    for (int side = 0; side < 2; side++) {
        const bp_aperture *aperture = &grid->apertures[side];
        size_t beam_count = grid->codebooks[side].count;
        /* An array with far more beams than this has about as many elements as independent beams, or is too
         * large to test. */
        if (beam_count == 1 || grid->link->sides[side].array.pattern ||
            beam_count > max_beam_count * max_beam_count)
            continue;
        double sum = 0;
        for (size_t i = 0; i < reference_count; i++) {
            const double *reference =
                grid->directions[side][(2 * i + 1) * beam_count / (2 * reference_count)].u;
            for (const bp_direction *beam = grid->directions[side];
                 beam < grid->directions[side] + beam_count; beam++)
                sum += grid->kernels->compute_array_factor(aperture,
                                                           (float[3]){(float)(beam->u[0] - reference[0]),
                                                                      (float)(beam->u[1] - reference[1]),
                                                                      (float)(beam->u[2] - reference[2])},
                                                           nullptr);
        }
        gain *= bp_max(sum * (double)aperture->count / (double)(reference_count * beam_count), 1);
    }
    return gain;
}

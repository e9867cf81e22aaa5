/* Hypotheses about the arrays: chain delays, element phases and order, angle ranges and beam squint. */
#include "paths/diagnosis/hypothesis.h"

#include <string.h>

constexpr size_t max_other_count = 4; /* elements of the other side that a statistic sums over */

/* phasors[k] = exp(j 2 pi cycles_k tap), the matched filter of a delay. */
static void set_delay_phasors(const bp_evidence *evidence, double tap) {
    const bp_band *band = &evidence->link->band;
    for (size_t k = 0; k < band->count; k++)
        evidence->phasors[k] = bp_cis(2 * M_PI * bp_band_get_cycles(band, k) * tap);
}

static size_t count_elements(const bp_link *link, int side) { return link->sides[side].array.count; }

static size_t count_others(const bp_link *link, int side) {
    return bp_min_size(count_elements(link, !side), max_other_count);
}

/* The channel of `element` on `side` and `other` on the other side, at the first time sample. */
static size_t get_pair(const bp_link *link, int side, size_t element, size_t other) {
    size_t rx_count = count_elements(link, BP_RX);
    return side == BP_TX ? element * rx_count + other : other * rx_count + element;
}

/* snapshot[channel] = sum_k frame[channel][k] phasors[k], for the first `channel_count` channels. */
static void set_snapshot(const bp_evidence *evidence, const bp_complex *frame, size_t channel_count) {
    size_t count = evidence->link->band.count;
    for (size_t channel = 0; channel < channel_count; channel++) {
        float re = 0, im = 0;
#pragma omp simd reduction(+ : re, im)
        for (size_t k = 0; k < count; k++) {
            bp_complex product = frame[channel * count + k] * evidence->phasors[k];
            re += crealf(product);
            im += cimagf(product);
        }
        evidence->snapshot[channel] = CMPLX(re, im);
    }
}

static void set_steering(const bp_evidence *evidence, int side, const double u[3]) {
    const bp_link *link = evidence->link;
    bp_compute_steering(&link->sides[side].array, &(bp_plane_wave){.u = u, .freq_hz = link->band.centre_hz},
                        nullptr, evidence->steering);
}

/* The fraction of the snapshot's energy that a plane wave from `u` on `side` explains. */
static double compute_plane_wave_fit(const bp_evidence *evidence, int side, const double u[3]) {
    const bp_link *link = evidence->link;
    double beam_energy = 0, norm_product = 0;
    set_steering(evidence, side, u);
    for (size_t other = 0; other < count_others(link, side); other++) {
        double complex beam = 0;
        double energy = 0, steering_energy = 0;
        for (size_t n = 0; n < count_elements(link, side); n++) {
            double complex value = evidence->snapshot[get_pair(link, side, n, other)];
            beam += value * conj(evidence->steering[n]);
            energy += bp_power(value);
            steering_energy += value != 0 ? bp_power(evidence->steering[n]) : 0;
        }
        beam_energy += bp_power(beam);
        norm_product += energy * steering_energy;
    }
    return norm_product > 0 ? beam_energy / norm_product : 0;
}

/* Maximises that fit by coordinate ascent from `angles`, scanning each searched angle over its `ranges`. */
static double scan_angles(const bp_evidence *evidence, int side, const double ranges[2][2],
                          double angles[2]) {
    constexpr double phase_step_rad = 0.15; /* RMS over the array; the straddle loss is 0.6% */
    constexpr double max_point_count = 4096;
    const bp_link_side *link_side = &evidence->link->sides[side];
    double rms_phase_rad = 2 * M_PI * link_side->array.rms_extent_m[0] / evidence->link->wavelength_m,
           best_fit = 0;
    for (size_t pass = 0; pass < bp_square((double)link_side->space.dimensions); pass++) {
        int angle =
            link_side->space.dimensions == 2 ? (int)(pass % 2) : link_side->space.is_searched[BP_ELEVATION];
        double width = ranges[angle][1] - ranges[angle][0], trial[2] = {angles[0], angles[1]}, u[3];
        int count = (int)bp_clamp(ceil(width * rms_phase_rad / phase_step_rad), 16, max_point_count);
        for (int i = 0; i <= count; i++) {
            trial[angle] = ranges[angle][0] + width * i / count;
            bp_compute_unit_vector(trial[BP_AZIMUTH], trial[BP_ELEVATION], u);
            double fit = compute_plane_wave_fit(evidence, side, u);
            if (fit > best_fit) {
                best_fit = fit;
                angles[angle] = trial[angle];
            }
        }
    }
    return best_fit;
}

/* The position of the maximum of the circular sequence Re values[i], by parabolic interpolation, in taps. */
static double find_peak_tap(const bp_evidence *evidence, const bp_complex *values) {
    size_t size = evidence->profile_size, best = 0;
    for (size_t i = 1; i < size; i++)
        best = crealf(values[i]) > crealf(values[best]) ? i : best;
    double before = crealf(values[(best + size - 1) % size]), after = crealf(values[(best + 1) % size]),
           curvature = 2 * crealf(values[best]) - before - after;
    return remainder((double)best + (curvature > 0 ? (after - before) / (2 * curvature) : 0), (double)size) /
           bp_profile_oversampling;
}

/* Sets the real parts of `profile` to the delay profile of one element, summed over the other side. */
static void set_element_profile(const bp_evidence *evidence, const bp_complex *frame, int side,
                                size_t element, bp_complex *profile) {
    const bp_link *link = evidence->link;
    memset(profile, 0, evidence->profile_size * sizeof *profile);
    for (size_t other = 0; other < count_others(link, side); other++)
        bp_add_delay_profile(evidence, frame + get_pair(link, side, element, other) * link->band.count,
                             profile);
}

/* The delay of the strongest peak of `frame` on the middle receive element. */
static double find_strongest_tap(const bp_evidence *evidence, const bp_complex *frame) {
    const bp_band *band = &evidence->link->band;
    if (!evidence->link->has_delay)
        return 0;
    set_element_profile(evidence, frame, BP_RX, count_elements(evidence->link, BP_RX) / 2,
                        evidence->reference_spectrum);
    double tap = find_peak_tap(evidence, evidence->reference_spectrum),
           centre_tap = (band->range_m[0] + band->range_m[1]) / 2 / band->tap_m;
    return centre_tap + remainder(tap - centre_tap, (double)band->period);
}

/* Whether one direction outside the ranges of `side` explains the snapshot, and none inside them does. */
static bool is_snapshot_outside(const bp_evidence *evidence, int side, const double u[3],
                                bp_mismatch *mismatch) {
    constexpr double min_fit = 0.9;
    constexpr double min_misfit_ratio = 4;
    constexpr double min_fit_gain = 0.02;
    const bp_link *link = evidence->link;
    const bp_direction_space *space = &link->sides[side].space;
    const bool *has_range = evidence->has_angle_range[side];
    if ((!has_range[BP_AZIMUTH] && !has_range[BP_ELEVATION]) ||
        compute_plane_wave_fit(evidence, side, u) > 1 - min_fit_gain)
        return false;
    double inside[2], outside[2], ranges[2][2];
    bp_compute_angles(space, u, inside);
    memcpy(outside, inside, sizeof outside);
    memcpy(ranges, space->range, sizeof ranges);
    for (int angle = 0; angle < 2; angle++) {
        ranges[angle][1] = has_range[angle] ? (angle == BP_AZIMUTH ? M_PI : M_PI / 2) : ranges[angle][1];
        ranges[angle][0] = has_range[angle] ? -ranges[angle][1] : ranges[angle][0];
    }
    double outside_fit = scan_angles(evidence, side, ranges, outside), energy = 0;
    if (outside_fit < min_fit)
        return false;
    double inside_fit = scan_angles(evidence, side, space->range, inside);
    for (size_t n = 0; n < count_elements(link, side); n++)
        for (size_t other = 0; other < count_others(link, side); other++)
            energy += bp_power(evidence->snapshot[get_pair(link, side, n, other)]) / (double)link->band.count;
    if (1 - inside_fit < min_misfit_ratio * (1 - outside_fit) + min_fit_gain ||
        (outside_fit - inside_fit) * energy <
            2 * evidence->estimator->normalised_threshold * evidence->noise_power)
        return false;
    /* Of a direction and its mirror image in a line or plane, report the one in front. */
    double direction[3], point[2];
    bp_compute_unit_vector(outside[BP_AZIMUTH], outside[BP_ELEVATION], direction);
    if (bp_uses_cosines(space) && !link->has_patterns) {
        bp_project(space, direction, point);
        bp_unproject_to_unit_vector(space, point, direction);
    }
    bp_compute_angles(space, direction, outside);
    int angle = has_range[BP_ELEVATION] &&
                (!has_range[BP_AZIMUTH] || outside[BP_ELEVATION] < space->range[BP_ELEVATION][0] ||
                 outside[BP_ELEVATION] > space->range[BP_ELEVATION][1]);
    *mismatch = (bp_mismatch){mismatch->cause, side, 2, {angle, bp_degrees(outside[angle])}};
    return true;
}

/* The values of `mismatch` are BP_AZIMUTH or BP_ELEVATION, and that angle of the path in degrees. */
bool bp_test_angle_range(bp_evidence *evidence, bp_mismatch *mismatch) {
    constexpr size_t max_arrival_count = 4;
    if (!memchr(evidence->has_angle_range, true, sizeof evidence->has_angle_range))
        return false;
    /* A path outside the range is left in the residual, or split into paths inside it. */
    for (size_t i = 0; i <= bp_min_size(evidence->arrival_count, max_arrival_count); i++) {
        bp_path_parameters path = evidence->arrivals[i > 0 ? i - 1 : 0].parameters;
        set_delay_phasors(evidence, i > 0 ? path.tap : evidence->residual_peak_tap);
        set_snapshot(evidence, evidence->samples, evidence->link->pair_count);
        for (int side = 0; side < 2; side++)
            if (is_snapshot_outside(evidence, side, path.directions[side].u, mismatch))
                return true;
    }
    return false;
}

/* Sets element_taps[side] to the lags that maximise the circular cross-correlation of each element's delay
 * profile with the first one's, and returns their range, or 0 if they hardly raise the correlation. Unlike in
 * a cross-spectrum, paths cannot cancel. */
static double estimate_element_delays(const bp_evidence *evidence, int side) {
    constexpr double min_correlation_ratio = 1.1;
    size_t size = evidence->profile_size;
    bp_complex *profile = evidence->lag_products, *reference = evidence->reference_spectrum;
    double *taps = evidence->element_taps[side], low = 0, high = 0, scale = 0, unaligned = 0, aligned = 0;
    for (size_t n = 0; n < count_elements(evidence->link, side); n++) {
        taps[n] = 0;
        if (count_elements(evidence->link, side) == 1)
            break;
        set_element_profile(evidence, evidence->samples, side, n, profile);
        bp_fft_execute(evidence->fft, profile, scale > 0 ? evidence->fft_output : reference);
        if (scale == 0) { /* no element so far has signal */
            scale = crealf(reference[0]);
            continue;
        }
        for (size_t i = 0; i < size; i++)
            evidence->fft_input[i] = conjf(evidence->fft_output[i]) * (reference[i] / (float)scale);
        bp_fft_execute(evidence->fft, evidence->fft_input, evidence->fft_output);
        taps[n] = find_peak_tap(evidence, evidence->fft_output);
        unaligned += crealf(evidence->fft_output[0]);
        long lag = lrint(taps[n] * bp_profile_oversampling);
        aligned += crealf(evidence->fft_output[lag < 0 ? lag + (long)size : lag]);
        low = bp_min(low, taps[n]);
        high = bp_max(high, taps[n]);
    }
    return aligned > min_correlation_ratio * unaligned ? high - low : 0;
}

/* Sets element_factors[side] to the unit phasors that turn the snapshot into a plane wave from `u`. Returns
 * the variance of the elements' amplitudes relative to their mean square. */
static double align_element_phases(const bp_evidence *evidence, int side, const double u[3]) {
    const bp_link *link = evidence->link;
    size_t count = count_elements(link, side), reference = 0;
    double sum = 0, squares = 0, active_count = 0;
    for (size_t n = 1; n < count; n++)
        if (bp_power(evidence->snapshot[get_pair(link, side, n, 0)]) >
            bp_power(evidence->snapshot[get_pair(link, side, reference, 0)]))
            reference = n;
    set_steering(evidence, side, u);
    for (size_t n = 0; n < count; n++) {
        double complex product = 0;
        for (size_t other = 0; other < count_others(link, side); other++)
            product += evidence->snapshot[get_pair(link, side, n, other)] *
                       conj(evidence->snapshot[get_pair(link, side, reference, other)]);
        evidence->element_factors[side][n] = bp_phasor(conj(product) * evidence->steering[n]);
        sum += bp_magnitude(product);
        squares += bp_power(product);
        active_count += product != 0;
    }
    return 1 - sum * sum / (active_count * squares);
}

/* Whether the factors of a long array vary smoothly, as curvature and errors of position make them do. The
 * phases of separate chains are independent. */
static bool are_factors_smooth(const bp_evidence *evidence, int side) {
    constexpr size_t min_element_count = 8;

    size_t count = count_elements(evidence->link, side);
    const double complex *factors = evidence->element_factors[side];
    double complex correlation = 0;
    for (size_t n = 1; n < count; n++)
        correlation += factors[n] * conj(factors[n - 1]);
    /* Three standard deviations of the sum for independent phases, where it can reach that. */
    return count >= min_element_count &&
           bp_magnitude(correlation) > bp_min(3 * sqrt((double)count), 0.75 * (double)(count - 1));
}

static void apply_element_factors(const bp_evidence *evidence, const bp_complex *frame) {
    const bp_link *link = evidence->link;
    for (size_t channel = 0; channel < link->layout.channel_count; channel++) {
        bp_complex factor = evidence->element_factors[BP_TX][bp_get_channel_element(link, channel, BP_TX)] *
                            evidence->element_factors[BP_RX][bp_get_channel_element(link, channel, BP_RX)];
        for (size_t i = channel * link->band.count; i < (channel + 1) * link->band.count; i++)
            evidence->corrected[i] = frame[i] * factor;
    }
}

/* The value of `mismatch` is the range of the delays in nanoseconds. */
bool bp_undo_chain_delays(bp_evidence *evidence, bp_mismatch *mismatch) {
    constexpr double min_range_cells = 0.3;
    const bp_link *link = evidence->link;
    const bp_band *band = &link->band;
    if (!link->has_delay || link->pair_count == 1)
        return false;
    double ranges[2],
        min_range = min_range_cells / (sqrt(12) * band->rms_cycles_per_tap) + 2 * link->layout.squint_taps;
    for (int side = 0; side < 2; side++) {
        ranges[side] = estimate_element_delays(evidence, side);
        if (ranges[side] < min_range)
            memset(evidence->element_taps[side], 0, count_elements(link, side) * sizeof(double));
    }
    int worse_side = ranges[BP_RX] > ranges[BP_TX];
    if (ranges[worse_side] < min_range)
        return false;
    for (size_t pair = 0; pair < link->pair_count; pair++) {
        set_delay_phasors(evidence,
                          evidence->element_taps[BP_TX][bp_get_channel_element(link, pair, BP_TX)] +
                              evidence->element_taps[BP_RX][bp_get_channel_element(link, pair, BP_RX)]);
        for (size_t channel = pair; channel < link->layout.channel_count; channel += link->pair_count)
            for (size_t k = 0, i = channel * band->count; k < band->count; k++, i++)
                evidence->corrected[i] = evidence->samples[i] * evidence->phasors[k];
    }
    set_delay_phasors(evidence, find_strongest_tap(evidence, evidence->corrected));
    set_snapshot(evidence, evidence->corrected, link->pair_count);
    for (int side = 0; side < 2; side++) {
        align_element_phases(evidence, side, evidence->arrivals[0].parameters.directions[side].u);
        bool keeps_phases = ranges[side] < min_range || are_factors_smooth(evidence, side);
        for (size_t n = 0; keeps_phases && n < count_elements(link, side); n++)
            evidence->element_factors[side][n] = 1;
    }
    apply_element_factors(evidence, evidence->corrected);
    *mismatch = (bp_mismatch){
        mismatch->cause, worse_side, 1, {ranges[worse_side] * band->tap_m * BP_NANOSECONDS_PER_METRE}};
    return true;
}

/* Unresolved paths scatter the amplitudes of a wavefront as much as its phases; uncalibrated or permuted
 * elements scatter the phases far more. If so, returns the best fit of a plane wave to the snapshot and sets
 * element_factors[side] to correct it. Otherwise returns 1 and sets them to 1. */
static double measure_phase_scatter(const bp_evidence *evidence, int side) {
    constexpr double max_fit = 0.9;
    constexpr double max_amplitude_share = 0.2;
    const bp_direction_space *space = &evidence->link->sides[side].space;
    double angles[2], u[3];
    memcpy(u, evidence->arrivals[0].parameters.directions[side].u, sizeof u);
    double fit = space->dimensions > 0 ? compute_plane_wave_fit(evidence, side, u) : 1,
           limit = bp_min(max_fit, 1 - align_element_phases(evidence, side, u) / max_amplitude_share);
    if (fit < limit && !are_factors_smooth(evidence, side)) {
        bp_compute_angles(space, u, angles);
        fit = scan_angles(evidence, side, space->range, angles);
        bp_compute_unit_vector(angles[BP_AZIMUTH], angles[BP_ELEVATION], u);
        align_element_phases(evidence, side, u);
        if (fit < limit)
            return fit;
    }
    for (size_t n = 0; n < count_elements(evidence->link, side); n++)
        evidence->element_factors[side][n] = 1;
    return 1;
}

/* Sets the snapshot at the strongest peak. `mismatch` gets the side with more phase scatter, and its fit. */
static bool find_scattered_side(const bp_evidence *evidence, bp_mismatch *mismatch) {
    if (evidence->link->pair_count == 1)
        return false;
    set_delay_phasors(evidence, find_strongest_tap(evidence, evidence->samples));
    set_snapshot(evidence, evidence->samples, evidence->link->pair_count);
    double fits[2] = {measure_phase_scatter(evidence, BP_TX), measure_phase_scatter(evidence, BP_RX)};
    int side = fits[BP_RX] < fits[BP_TX];
    *mismatch = (bp_mismatch){mismatch->cause, side, 1, {fits[side]}};
    return fits[side] < 1;
}

/* The value of `mismatch` is the fraction of the strongest arrival that a plane wave explains. */
bool bp_undo_element_phases(bp_evidence *evidence, bp_mismatch *mismatch) {
    if (!find_scattered_side(evidence, mismatch))
        return false;
    apply_element_factors(evidence, evidence->samples);
    return true;
}

static void swap_snapshot_elements(const bp_evidence *evidence, int side, size_t a, size_t b) {
    for (size_t other = 0; other < count_others(evidence->link, side); other++) {
        double complex *first = &evidence->snapshot[get_pair(evidence->link, side, a, other)],
                       *second = &evidence->snapshot[get_pair(evidence->link, side, b, other)],
                       value = *first;
        *first = *second;
        *second = value;
    }
}

/* Applies the exchange of two elements of the snapshot that gives the best plane-wave fit, and returns it. */
static double apply_best_swap(const bp_evidence *evidence, int side, size_t best_pair[2]) {
    const bp_direction_space *space = &evidence->link->sides[side].space;
    double best_fit = -1;
    for (size_t b = 1; b < count_elements(evidence->link, side); b++) {
        for (size_t a = 0; a < b; a++) {
            double angles[2];
            bp_compute_angles(space, evidence->arrivals[0].parameters.directions[side].u, angles);
            swap_snapshot_elements(evidence, side, a, b);
            double fit = scan_angles(evidence, side, space->range, angles);
            swap_snapshot_elements(evidence, side, a, b);
            if (fit > best_fit) {
                best_fit = fit;
                best_pair[0] = a;
                best_pair[1] = b;
            }
        }
    }
    swap_snapshot_elements(evidence, side, best_pair[0], best_pair[1]);
    return best_fit;
}

/* Greedy search over transpositions. The values of `mismatch` are the data's elements in the array's order.
 */
bool bp_undo_element_order(bp_evidence *evidence, bp_mismatch *mismatch) {
    constexpr double min_fit = 0.95;
    const bp_link *link = evidence->link;
    if (!find_scattered_side(evidence, mismatch) ||
        count_elements(link, mismatch->side) > BP_MAX_MISMATCH_VALUES)
        return false;
    int side = mismatch->side;
    size_t count = mismatch->value_count = count_elements(link, side), pair[2] = {};
    double *order = mismatch->values, fit = 0;
    for (size_t n = 0; n < count; n++)
        order[n] = (double)n;
    for (size_t swap = 0; swap < count / 2 && fit < min_fit; swap++) {
        fit = apply_best_swap(evidence, side, pair);
        double first = order[pair[0]];
        order[pair[0]] = order[pair[1]];
        order[pair[1]] = first;
    }
    if (fit < min_fit)
        return false;
    size_t stride = side == BP_TX ? count_elements(link, BP_RX) : 1, tone_count = link->band.count;
    for (size_t channel = 0; channel < link->layout.channel_count; channel++) {
        size_t element = bp_get_channel_element(link, channel, side),
               source = channel - element * stride + (size_t)order[element] * stride;
        memcpy(evidence->corrected + channel * tone_count, evidence->samples + source * tone_count,
               tone_count * sizeof *evidence->samples);
    }
    return true;
}

/* By how many wavelengths `path` is shorter at a channel's elements than at the centres of the arrays. */
static double compute_advance(const bp_link *link, const bp_path_parameters *path, size_t channel) {
    double advance_m = 0;
    for (int side = 0; side < 2; side++)
        for (int axis = 0; axis < 3; axis++)
            advance_m += link->sides[side].array.offsets[axis][bp_get_channel_element(link, channel, side)] *
                         path->directions[side].u[axis];
    return advance_m / link->wavelength_m;
}

/* A path's response on a channel at the centre of the band. */
static double complex compute_centre_response(const bp_link *link, const bp_path_parameters *path,
                                              size_t channel) {
    return bp_cis(2 * M_PI *
                  (compute_advance(link, path, channel) +
                   path->doppler_hz * (bp_get_channel_time(link, channel) - link->centre_time_s)));
}

/* sum_channels weight conj(response) snapshot, where the weight is 1 or the channel's advance. */
static double complex correlate_snapshot(const bp_evidence *evidence, const bp_path_parameters *path,
                                         bool is_weighted) {
    const bp_link *link = evidence->link;
    double complex sum = 0;
    set_snapshot(evidence, evidence->samples, link->layout.channel_count);
    for (size_t channel = 0; channel < link->layout.channel_count; channel++)
        sum += evidence->snapshot[channel] * conj(compute_centre_response(link, path, channel)) *
               (is_weighted ? compute_advance(link, path, channel) : 1);
    return sum;
}

/* Squint adds the phase e = 2 pi advance cycles taps_per_wavelength to a sample. Returns the least-squares
 * multiple of e in an arrival's phases, which is 1 with squint and 0 without, or NaN if e is below the noise
 * or the arrival is not a plane wave. */
static double estimate_squint_fraction(const bp_evidence *evidence, const bp_arrival *arrival) {
    const bp_link *link = evidence->link;
    constexpr double min_fit = 0.6;
    double advance_variance = 0, slope = 2 * M_PI * link->layout.taps_per_wavelength;
    for (size_t pair = 0; pair < link->pair_count; pair++)
        advance_variance +=
            bp_square(compute_advance(link, &arrival->parameters, pair)) / (double)link->pair_count;
    double phase_variance = advance_variance * bp_square(slope * link->band.rms_cycles_per_tap);
    if (arrival->energy * phase_variance < evidence->estimator->normalised_threshold * evidence->noise_power)
        return NAN;
    set_delay_phasors(evidence, arrival->parameters.tap);
    set_snapshot(evidence, evidence->samples, link->pair_count);
    for (int side = 0; side < 2; side++)
        if (compute_plane_wave_fit(evidence, side, arrival->parameters.directions[side].u) < min_fit)
            return NAN;
    /* The first and second moments over frequency; the second allows for a window or missing tones. */
    double complex moments[2];
    for (int order = 0; order < 2; order++) {
        for (size_t k = 0; k < link->band.count; k++)
            evidence->phasors[k] *= (float)bp_band_get_cycles(&link->band, k);
        moments[order] = correlate_snapshot(evidence, &arrival->parameters, order == 0);
    }
    return cimag(moments[0] / moments[1]) / (slope * advance_variance);
}

/* Tests the strongest arrival whose squint would show above the noise. The frame stays as it is. */
bool bp_test_missing_squint(bp_evidence *evidence, bp_mismatch *) {
    const bp_link *link = evidence->link;
    double fraction = NAN;
    for (size_t i = 0; i < evidence->arrival_count && isnan(fraction); i++)
        fraction = estimate_squint_fraction(evidence, &evidence->arrivals[i]);
    if (!(fabs(fraction) < 0.5))
        return false;
    memcpy(evidence->corrected, evidence->samples,
           link->layout.channel_count * link->band.count * sizeof *evidence->samples);
    return true;
}

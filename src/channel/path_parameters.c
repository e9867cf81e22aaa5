/* Conversions between bp_path_parameters and the public bp_path. */
#include "channel/link.h"

/* The path length between the arrays' origins minus that between their centres. */
static double compute_origin_offset_m(const bp_link *link, const bp_path_parameters *parameters) {
    return bp_dot3(link->sides[BP_TX].array.centre, parameters->directions[BP_TX].u) +
           bp_dot3(link->sides[BP_RX].array.centre, parameters->directions[BP_RX].u);
}

/* The part of that which is a delay: without squint it is only a phase. */
static double compute_origin_delay_m(const bp_link *link, const bp_path_parameters *parameters) {
    return link->has_squint ? compute_origin_offset_m(link, parameters) : 0;
}

double bp_compute_path_distance(const bp_link *link, const bp_path_parameters *parameters) {
    return link->has_delay ? parameters->tap * link->band.tap_m + compute_origin_delay_m(link, parameters)
                           : 0;
}

/* The ratio of parameters->gain to the gain of the corresponding bp_path. */
static double complex compute_centring_phasor(const bp_link *link, const bp_path_parameters *parameters) {
    double centred_m = bp_compute_path_distance(link, parameters) - compute_origin_offset_m(link, parameters);
    double cycles = parameters->doppler_hz * link->centre_time_s - centred_m / link->wavelength_m;
    return bp_cis(2 * M_PI * (cycles - round(cycles)));
}

static double replace_nan(double value, double default_value) { return isnan(value) ? default_value : value; }

static double compute_centre_cycles(const bp_link *link, const bp_path *path) {
    return -path->distance_m * link->band.input_centre_hz / BP_SPEED_OF_LIGHT;
}

static void fill_missing(const bp_link *link, bp_path *path) {
    double *angles[] = {&path->aod_deg, &path->eod_deg, &path->aoa_deg, &path->eoa_deg};
    for (int i = 0; i < 4; i++) {
        const bp_direction_space *space = &link->sides[i / 2].space;
        *angles[i] =
            replace_nan(*angles[i], space->is_searched[i % 2] ? 0 : bp_degrees(space->range[i % 2][0]));
    }
    path->doppler_hz = replace_nan(path->doppler_hz, link->has_doppler ? 0 : link->doppler_hz[0]);
    path->distance_m =
        replace_nan(path->distance_m, replace_nan(path->delay_ns, 0) * (BP_SPEED_OF_LIGHT / 1e9));
    if (isnan(path->gain_re) && isnan(path->gain_im)) {
        double phase = bp_radians(path->phase_deg) - 2 * M_PI * compute_centre_cycles(link, path);
        double complex gain =
            sqrt(bp_from_decibels(replace_nan(path->power_db, 0))) * bp_cis(replace_nan(phase, 0));
        path->gain_re = creal(gain);
        path->gain_im = cimag(gain);
    }
    path->gain_re = replace_nan(path->gain_re, 0);
    path->gain_im = replace_nan(path->gain_im, 0);
}

static void fill_derived(const bp_link *link, bp_path *path) {
    double complex gain = path->gain_re + I * path->gain_im;
    double cycles = carg(gain) / (2 * M_PI) + compute_centre_cycles(link, path);
    path->delay_ns = path->distance_m * BP_NANOSECONDS_PER_METRE;
    path->power_db = bp_decibels(bp_power(gain));
    path->phase_deg = 360 * (cycles - round(cycles));
}

void bp_path_complete(const bp_link *link, bp_path *path) {
    fill_missing(link, path);
    fill_derived(link, path);
}

bp_path_parameters bp_path_to_parameters(const bp_link *link, const bp_path *input) {
    bp_path path = *input;
    fill_missing(link, &path);
    bp_path_parameters parameters = {
        .directions = {bp_direction_from_angles(&link->sides[BP_TX].space, bp_radians(path.aod_deg),
                                                bp_radians(path.eod_deg)),
                       bp_direction_from_angles(&link->sides[BP_RX].space, bp_radians(path.aoa_deg),
                                                bp_radians(path.eoa_deg))},
        .doppler_hz = path.doppler_hz};
    parameters.tap = (path.distance_m - compute_origin_delay_m(link, &parameters)) / link->band.tap_m;
    parameters.gain = (path.gain_re + I * path.gain_im) * compute_centring_phasor(link, &parameters);
    if (!link->has_delay)
        parameters.gain *= bp_cis(-2 * M_PI * path.distance_m / link->wavelength_m);
    return parameters;
}

/* The number of periods to subtract from `value` to bring it nearest to `range`. */
static double count_wraps(double value, const double range[2], double period) {
    return value < range[0] || value > range[1] ? round((value - (range[0] + range[1]) / 2) / period) : 0;
}

void bp_parameters_to_path(const bp_link *link, const bp_path_parameters *parameters, bp_path *path) {
    const bp_band *band = &link->band;
    double complex gain = parameters->gain * conj(compute_centring_phasor(link, parameters));
    path->distance_m = bp_compute_path_distance(link, parameters);
    double period_m = bp_band_get_period_m(band);
    double excess_m =
        band->is_periodic ? period_m * count_wraps(path->distance_m, band->range_m, period_m) : 0;
    if (excess_m != 0) {
        path->distance_m -= excess_m;
        gain *= bp_cis(-2 * M_PI * band->freq_hz[0] * excess_m / BP_SPEED_OF_LIGHT);
    }
    path->doppler_hz = parameters->doppler_hz;
    if (link->doppler_wraps)
        path->doppler_hz -=
            count_wraps(parameters->doppler_hz, link->doppler_hz, 1 / link->interval_s) / link->interval_s;

    double departure[2], arrival[2];
    bp_compute_angles(&link->sides[BP_TX].space, parameters->directions[BP_TX].u, departure);
    bp_compute_angles(&link->sides[BP_RX].space, parameters->directions[BP_RX].u, arrival);
    path->aod_deg = bp_degrees(departure[BP_AZIMUTH]);
    path->eod_deg = bp_degrees(departure[BP_ELEVATION]);
    path->aoa_deg = bp_degrees(arrival[BP_AZIMUTH]);
    path->eoa_deg = bp_degrees(arrival[BP_ELEVATION]);
    path->gain_re = creal(gain);
    path->gain_im = cimag(gain);
    fill_derived(link, path);
}

bool bp_move_path(const bp_link *link, bp_path_parameters *parameters, const double *step) {
    const size_t *first = link->path_layout.first;
    bool is_in_range = true;
    parameters->gain += CMPLX(step[first[BP_UNKNOWN_GAIN]], step[first[BP_UNKNOWN_GAIN] + 1]);
    parameters->tap += link->has_delay ? step[first[BP_UNKNOWN_DELAY]] : 0;
    for (int side = 0; side < 2; side++)
        is_in_range &= bp_move_direction(&link->sides[side].space, &parameters->directions[side],
                                         step + first[BP_UNKNOWN_TX_DIRECTION + side]);
    if (link->has_doppler) {
        double requested_hz = parameters->doppler_hz + step[first[BP_UNKNOWN_DOPPLER]];
        parameters->doppler_hz = link->doppler_wraps
                                     ? requested_hz
                                     : bp_clamp(requested_hz, link->doppler_hz[0], link->doppler_hz[1]);
        is_in_range &= parameters->doppler_hz == requested_hz;
    }
    return is_in_range;
}

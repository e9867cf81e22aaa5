#include "paths/search/parameter_grid.h"

const bp_option bp_grid_options[] = {
    {"distance-step", BP_OPTION_NUMBER, "M", "m", .low = 1e-9, .high = 1e9,
     .help = "grid step in distance; default is a round number near a sixth of the resolution, 0.05 "
             "for 1 GHz"},
    {"angle-step", BP_OPTION_NUMBER, "DEG", "degrees", "1", "grid step in each angle", .low = 1e-3,
     .high = 360},
    {"doppler-step", BP_OPTION_NUMBER, "HZ", "Hz", .low = 1e-9, .high = 1e15,
     .help = "grid step in Doppler shift; default is a round number near a sixth of the resolution"},
    {},
};

/* The value of option `name`, or else the largest 1, 2 or 5 times a power of ten up to resolution / 5. */
static double choose_step(const bp_settings *settings, const char *name, double resolution) {
    if (bp_settings_has(settings, name))
        return bp_settings_number(settings, name);
    double decade = pow(10, floor(log10(resolution / 5))), mantissa = resolution / 5 / decade;
    return decade * (mantissa >= 5 ? 5 : mantissa >= 2 ? 2 : 1);
}

static bp_uniform_axis make_axis(double low, double high, double step) {
    double first = step > 0 ? ceil(low / step - 1e-9) : 1, last = step > 0 ? floor(high / step + 1e-9) : 0;
    if (low == high || last < first)
        return (bp_uniform_axis){1, (low + high) / 2, 0};
    return (bp_uniform_axis){(size_t)bp_min(last - first + 1, 1e9), first * step, step};
}

void bp_parameter_grid_create(bp_parameter_grid *grid, const bp_link *link, const bp_settings *settings) {
    double step_deg = bp_settings_number(settings, "angle-step");
    grid->steps = (bp_grid_steps){
        link->has_delay ? choose_step(settings, "distance-step",
                                      link->band.tap_m / (sqrt(12) * link->band.rms_cycles_per_tap))
                        : 0,
        bp_radians(step_deg),
        link->has_doppler
            ? choose_step(settings, "doppler-step", 1 / (link->interval_s * (double)link->time_count))
            : 0};
    grid->distance_m = make_axis(link->band.range_m[0], link->band.range_m[1], grid->steps.distance_m);
    grid->doppler_hz = make_axis(link->doppler_hz[0], link->doppler_hz[1], grid->steps.doppler_hz);
    for (int i = 0; i < 4; i++) {
        const double *range = link->sides[i / 2].space.range[i % 2];
        grid->angles_deg[i / 2][i % 2] = make_axis(bp_degrees(range[0]), bp_degrees(range[1]), step_deg);
    }
}

bp_path bp_make_grid_path(const bp_parameter_grid *grid, const bp_grid_index *point) {
    double degrees[2][2];
    for (int side = 0; side < 2; side++)
        bp_get_direction_angles(grid->angles_deg[side], point->directions[side], degrees[side]);
    return (bp_path){.distance_m = bp_get_axis_value(&grid->distance_m, point->distance),
                     .aod_deg = degrees[BP_TX][BP_AZIMUTH],
                     .eod_deg = degrees[BP_TX][BP_ELEVATION],
                     .aoa_deg = degrees[BP_RX][BP_AZIMUTH],
                     .eoa_deg = degrees[BP_RX][BP_ELEVATION],
                     .doppler_hz = bp_get_axis_value(&grid->doppler_hz, point->doppler),
                     .gain_re = 1};
}

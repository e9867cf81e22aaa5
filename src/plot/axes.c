#include "plot/axes.h"

#include "core/text.h"

const bp_option bp_level_options[] = {
    {"dynamic-range", BP_OPTION_NUMBER, "DB", "dB",
     .help = "plotted range below the peak; default depends on the data", .low = 1, .high = 300},
    {},
};

bp_scale bp_get_angle_scale(bp_angle angle) {
    static const char *const labels[] = {[BP_AOA] = "Arrival azimuth (°)",
                                         [BP_EOA] = "Arrival elevation (°)",
                                         [BP_AOD] = "Departure azimuth (°)",
                                         [BP_EOD] = "Departure elevation (°)"};
    return (bp_scale){labels[angle], .spacing = BP_DEGREE_TICKS};
}

double bp_get_path_angle(const bp_path *path, bp_angle angle) {
    const double angles[] = {[BP_AOA] = path->aoa_deg,
                             [BP_EOA] = path->eoa_deg,
                             [BP_AOD] = path->aod_deg,
                             [BP_EOD] = path->eod_deg};
    return angles[angle];
}

bp_scale bp_make_db_scale(const bp_figure *figure, const char *label, double max_db,
                          double default_range_db) {
    double range_db = bp_settings_number(figure->options, "dynamic-range");
    max_db = fabs(max_db) < 1e6 ? max_db : 0;
    return (bp_scale){label, BP_LINEAR, max_db - (isnan(range_db) ? default_range_db : range_db), max_db};
}

void bp_figure_add_metric(bp_figure *figure, const char *name, double value, int decimals, const char *unit) {
    double scale = pow(10, decimals),
           rounded = round(value * scale) / scale + 0.0; /* + 0.0 converts -0 to 0 */
    if (!isnan(value))
        bp_append_message(figure->subtitle, "%s%s %.*f%s", *figure->subtitle ? "; " : "", name, decimals,
                          rounded, unit);
}

/* Axes and subtitles shared by the path and beam plots. */
#ifndef BP_PLOT_AXES_H
#define BP_PLOT_AXES_H

#include "plot/figure.h"
#include <beampath/power_map.h>

bp_scale bp_get_angle_scale(bp_angle angle);
double bp_get_path_angle(const bp_path *path, bp_angle angle);

/* A dB axis from `max_db` down by --dynamic-range, which defaults to `default_range_db`. */
bp_scale bp_make_db_scale(const bp_figure *figure, const char *label, double max_db, double default_range_db);

/* Appends "name value unit" to the subtitle, unless `value` is NaN. */
void bp_figure_add_metric(bp_figure *figure, const char *name, double value, int decimals, const char *unit);

#endif

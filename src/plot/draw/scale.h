/* Axis limits and ticks. */
#ifndef BP_PLOT_DRAW_SCALE_H
#define BP_PLOT_DRAW_SCALE_H

#include "plot/figure.h"

constexpr int bp_max_ticks = 40;

typedef struct bp_axis_ticks {
    size_t count;
    double value[bp_max_ticks];
    const char *label[bp_max_ticks];
} bp_axis_ticks;

/* Whether `value` is representable on `scale`, even if outside its limits. */
bool bp_scale_accepts(const bp_scale *scale, double value);

/* Maps `scale->low` to 0 and `scale->high` to 1. */
double bp_scale_normalise(const bp_scale *scale, double value);

/* Sets the limits of the x and y scales that are autoscaled. */
void bp_panel_autoscale(bp_panel *panel);

/* About `target_count` ticks or fewer, at round values. */
bp_axis_ticks bp_scale_compute_ticks(const bp_scale *scale, double target_count, bp_figure *figure);

#endif

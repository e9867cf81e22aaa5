/* Gain and sidelobe mask of a solved beam in any direction, for plotting. */
#ifndef BP_PLOT_PATTERN_H
#define BP_PLOT_PATTERN_H

#include "beam/job.h"
#include <beampath/plot.h>

typedef struct bp_az_el {
    double deg[2]; /* azimuth, elevation */
} bp_az_el;

typedef struct bp_plot_weights {
    const bp_beam_weight *weights;
    double offset_db; /* added to bp_beam_pattern's gain */
} bp_plot_weights;

typedef struct bp_plot_pattern {
    const bp_plan *plan;
    const bp_beam_model *model;
    const bp_beam_summary *summary;
    bp_direction_space space;
    bp_plot_weights solved, quiescent; /* `quiescent` is steered without nulls */
    double look_gain_db;
    double max_sidelobe_db; /* NaN without a mask */
} bp_plot_pattern;

bp_status bp_plot_pattern_create(bp_plot_pattern *pattern, const bp_solved_frame *frame, bp_arena *arena,
                                 bp_error *error);

bp_az_el bp_compute_az_el(const double u[3]);
bp_az_el bp_get_look_angles(const bp_plot_pattern *pattern);
bp_az_el bp_get_interferer_angles(const bp_plot_pattern *pattern, int64_t index);

void bp_project_angles(const bp_plot_pattern *pattern, bp_az_el angles, double point[2]);
double bp_get_plot_gain_db(const bp_plot_pattern *pattern, const bp_plot_weights *beam, bp_az_el angles);

/* Semi-axis of the main-lobe ellipse in the direction space, as in the sidelobe scan. */
double bp_get_mainlobe_semi_axis(const bp_plot_pattern *pattern, int axis);

/* The sidelobe limit toward `angles`; NaN inside the main lobe. */
double bp_get_plot_mask_db(const bp_plot_pattern *pattern, bp_az_el angles);

#endif

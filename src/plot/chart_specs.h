/* The figures of both papers: the rows, columns and axes of an evaluation table that each one plots. */
#ifndef BP_PLOT_CHART_SPECS_H
#define BP_PLOT_CHART_SPECS_H

#include "plot/figure.h"

/* Union of the columns of the path and beam evaluation tables. */
typedef struct bp_evaluation_row {
    const char *figure, *study, *array_error, *method;
    double snr_db, paths, snapshots, interferers;
    double x, y, low, high, hit_percent, hit_low, hit_high;
    double sinr_db, sinr_ci_db, loss_db, distance, distance_ci;
} bp_evaluation_row;

extern const bp_columns bp_evaluation_row_columns;

#define BP_ROW_OFFSET(field) offsetof(bp_evaluation_row, field)

typedef struct bp_chart_spec {
    const char *key;  /* value of its rows' "figure" or "study" column */
    const char *name; /* figure number in its paper, and value of --figure */
    const char *title;
    size_t x, y; /* column offsets in a row, like those below; 0 is no column */
    bp_scale x_scale, y_scale;
    size_t low, high, half_width; /* columns of the confidence interval */
    bool is_cdf;
} bp_chart_spec;

/* Terminated by a nullptr key. */
extern const bp_chart_spec bp_chart_specs[];

#endif

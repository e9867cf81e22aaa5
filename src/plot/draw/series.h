/* Draws the data inside a panel's axes. */
#ifndef BP_PLOT_DRAW_SERIES_H
#define BP_PLOT_DRAW_SERIES_H

#include "plot/draw/scale.h"

/* A panel and its rectangle on the page. */
typedef struct bp_viewport {
    bp_canvas *canvas;
    const bp_panel *panel;
    bp_rect area;
} bp_viewport;

double bp_transform_x(const bp_viewport *view, double x);
double bp_transform_y(const bp_viewport *view, double y);

void bp_draw_raster(const bp_viewport *view);
void bp_draw_series(const bp_viewport *view, const bp_series *series);
void bp_draw_annotations(const bp_viewport *view);

/* Draws the legend key of `series`, `width` points long and centred on (x, y). */
void bp_draw_legend_key(bp_canvas *canvas, const bp_series *series, double x, double y, double width);

#endif

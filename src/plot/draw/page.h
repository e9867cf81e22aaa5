/* Page layout: the title, the legend, then the panels with their axes. */
#ifndef BP_PLOT_DRAW_PAGE_H
#define BP_PLOT_DRAW_PAGE_H

#include "plot/figure.h"

/* Computes the page height at which every row of panels has its requested height. */
bp_status bp_page_compute_height(bp_figure *figure, double width, double *height, bp_error *error);

bp_status bp_page_draw(bp_canvas *canvas, bp_figure *figure, double width, double height, bp_error *error);

#endif

/* Drawing surface, with coordinates in points from the top left corner. The only module that uses cairo. */
#ifndef BP_PLOT_DRAW_CANVAS_H
#define BP_PLOT_DRAW_CANVAS_H

#include "core/arena.h"
#include <beampath/writer.h>

typedef enum bp_plot_format { BP_PNG, BP_SVG, BP_PDF } bp_plot_format;

typedef uint32_t bp_colour; /* 0xTTRRGGBB, where TT is the transparency */

typedef enum bp_dash { BP_SOLID, BP_DASHED, BP_DOTTED, BP_DASH_DOTTED, BP_DASH_COUNT } bp_dash;

typedef struct bp_pen {
    bp_colour colour;
    double width;
    bp_dash dash;
} bp_pen;

typedef struct bp_rect {
    double left, top, right, bottom;
} bp_rect;

static inline double bp_get_width(const bp_rect *area) { return area->right - area->left; }
static inline double bp_get_height(const bp_rect *area) { return area->bottom - area->top; }

typedef enum bp_alignment { BP_ALIGN_START, BP_ALIGN_MIDDLE, BP_ALIGN_END } bp_alignment;

typedef struct bp_text_style {
    double size;
    bp_alignment alignment;
    bp_colour colour;
    bool is_vertical;
} bp_text_style;

typedef struct bp_canvas bp_canvas;

/* Creates a white page owned by `arena`. Drawing errors are sticky, and bp_canvas_write reports them. */
bp_status bp_canvas_create(bp_plot_format format, double width, double height, double dpi, bp_arena *arena,
                           bp_canvas **canvas, bp_error *error);
bp_status bp_canvas_write(bp_canvas *canvas, bp_output *output, bp_error *error);

/* These build a path. bp_canvas_paint fills and strokes it (either may be nullptr), then clears it. */
void bp_canvas_line_to(bp_canvas *canvas, double x, double y);
void bp_canvas_begin_subpath(bp_canvas *canvas);
void bp_canvas_close_path(bp_canvas *canvas);
void bp_canvas_add_segment(bp_canvas *canvas, double x0, double y0, double x1, double y1);
void bp_canvas_add_circle(bp_canvas *canvas, double x, double y, double radius);
void bp_canvas_add_rect(bp_canvas *canvas, bp_rect area);
void bp_canvas_paint(bp_canvas *canvas, const bp_colour *fill, const bp_pen *pen);

/* Clips everything except text to `area`; nullptr resets the clip. */
void bp_canvas_set_clip(bp_canvas *canvas, const bp_rect *area);

/* Draws one line of UTF-8, with its digits vertically centred on (x, y). */
void bp_canvas_draw_text(bp_canvas *canvas, const char *text, double x, double y, bp_text_style style);
double bp_canvas_measure_text(bp_canvas *canvas, const char *text, double size);

/* Scales opaque `pixels` (row, column; top row first) to `area`. They must outlive the canvas. */
void bp_canvas_draw_image(bp_canvas *canvas, bp_rect area, bp_colour *pixels, size_t width_px,
                          size_t height_px);

#endif

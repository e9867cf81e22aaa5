/* Device-independent description of a plot, in data units: rows of panels, each with series of points.
 * Allocation failures and capacity overflows are reported on writing, so callers need no checks. */
#ifndef BP_PLOT_FIGURE_H
#define BP_PLOT_FIGURE_H

#include "core/numeric.h"
#include "plot/draw/canvas.h"
#include <beampath/plot.h>

constexpr int bp_max_panels = 16;
constexpr int bp_max_series = 64;

/* The Okabe-Ito palette, which is distinguishable under every type of colour blindness. */
enum {
    BP_BLUE = 0x0072B2,
    BP_VERMILION = 0xD55E00,
    BP_GREEN = 0x009E73,
    BP_ORANGE = 0xE69F00,
    BP_PURPLE = 0xCC79A7,
    BP_SKY_BLUE = 0x56B4E9,
    BP_BLACK = 0x1A1A1A,
    BP_GREY = 0x8C8C8C,
    BP_WHITE = 0xFFFFFF,
};

typedef enum bp_tick_spacing { BP_LINEAR, BP_INTEGER_TICKS, BP_DEGREE_TICKS, BP_LOGARITHMIC } bp_tick_spacing;

typedef struct bp_scale {
    const char *label; /* includes the unit */
    bp_tick_spacing spacing;
    double low, high; /* equal limits select autoscaling */
} bp_scale;

typedef enum bp_series_kind {
    BP_POINTS,      /* markers only */
    BP_CURVE,       /* NaN breaks the line */
    BP_UPPER_LIMIT, /* a curve with the region above it shaded */
    BP_STEMS,       /* a line from the bottom of the panel to each point */
    BP_VLINES,      /* a full-height line at each x, with the marker at its top */
} bp_series_kind;

typedef enum bp_marker {
    BP_NO_MARKER,
    BP_CIRCLE,
    BP_SQUARE,
    BP_TRIANGLE,
    BP_DIAMOND,
    BP_DOWN_TRIANGLE,
    BP_MARKER_COUNT
} bp_marker;

typedef struct bp_point {
    double x, y;
    double z;               /* colour value, if the series is colour-mapped */
    const char *annotation; /* drawn beside the point if it fits; may be nullptr */
} bp_point;

typedef struct bp_series {
    const char *label; /* legend entry, listed once per distinct text; may be nullptr */
    bp_series_kind kind;
    bp_pen pen;
    bp_marker marker;
    bool is_colour_mapped;
    size_t count, capacity;
    bp_point *points;
} bp_series;

/* Values on a uniform grid, (row, column). The first and last rows are at the panel's bottom and top. */
typedef struct bp_raster {
    size_t column_count, row_count;
    const double *values;
    double x[2]; /* coordinates of the first and last columns */
} bp_raster;

typedef struct bp_panel {
    const char *title;
    bp_scale x, y;
    bp_scale z; /* colour scale, never autoscaled; a label adds a colour bar */
    bp_raster raster;
    double height; /* row height in points, including axes; 0 appends to the previous row */
    size_t series_count;
    bp_series series[bp_max_series + 1];
    struct bp_figure *figure;
} bp_panel;

typedef struct bp_figure {
    bp_arena arena;
    const bp_settings *options;
    const char *title;
    char subtitle[BP_MESSAGE_SIZE]; /* drawn below the title */
    bool has_overflowed;
    size_t panel_count;
    bp_panel panels[bp_max_panels + 1]; /* the extra entry, here and in `series`, absorbs overflow */
} bp_figure;

typedef bp_status bp_figure_builder(bp_figure *figure, const void *context, bp_error *error);
/* Calls `build` to fill an empty figure from `context`, then writes it as `picture->options` specifies. */
bp_status bp_figure_render(const bp_picture *picture, bp_figure_builder *build, const void *context,
                           bp_error *error);

bp_panel *bp_figure_add_panel(bp_figure *figure, double height, bp_scale x, bp_scale y);
bp_series *bp_panel_add_series(bp_panel *panel, bp_series style, size_t capacity);
bp_series *bp_panel_add_curve(bp_panel *panel, const char *label, bp_pen pen, size_t capacity);
void bp_series_add_point(bp_series *series, bp_point point);
void bp_series_add_xy(bp_series *series, double x, double y);

/* Formats a string owned by `figure`, with U+2212 as the minus sign. */
[[gnu::format(printf, 2, 3)]] const char *bp_figure_format(bp_figure *figure, const char *format, ...);

/* Style of curve number `index`; consecutive indices differ in both colour and marker. */
bp_series bp_get_curve_style(const char *label, size_t index);

#endif

#include "plot/draw/page.h"

#include "plot/draw/series.h"
#include <string.h>

/* Lengths in points, except line_pitch, a multiple of the font size. */
constexpr double title_size = 11;
constexpr double label_size = 9;
constexpr double tick_size = 8;
constexpr double line_pitch = 1.4;
constexpr double page_margin = 8;
constexpr double tick_length = 3;
constexpr double gap = 3;
constexpr double panel_gap = 10;
constexpr double legend_key_width = 20;
constexpr double bar_width = 8;
constexpr double min_panel_size = 24;
constexpr double x_tick_pitch = 36;
constexpr double y_tick_pitch = 20;

static const bp_pen frame_pen = {0x444444, 0.6, BP_SOLID}, grid_pen = {0xE3E3E3, 0.5, BP_SOLID};

static bool fits_width(bp_canvas *canvas, char *line, size_t length, double width, bp_text_style style) {
    char next = line[length];
    line[length] = '\0';
    bool does_fit = bp_canvas_measure_text(canvas, line, style.size) <= width;
    line[length] = next;
    return does_fit;
}

/* Word wrap: the byte count up to the last space that fits in `width`, or else of the characters that fit. */
static size_t find_line_break(bp_canvas *canvas, char *line, double width, bp_text_style style) {
    size_t length = 0, last_space = 0;
    while (line[length] && line[length] != '\n') {
        size_t next_length = length + 1;
        while ((line[next_length] & 0xC0) == 0x80) /* UTF-8 continuation byte */
            next_length++;
        last_space = line[length] == ' ' ? length : last_space;
        if (length > 0 && !fits_width(canvas, line, next_length, width, style))
            return last_space ? last_space : length;
        length = next_length;
    }
    return length;
}

/* Draws word-wrapped `text` from y = `top`, and returns the y coordinate below it. */
static double draw_paragraph(bp_canvas *canvas, bp_figure *figure, const char *text, double top, double width,
                             bp_text_style style) {
    char *line = bp_arena_copy(&figure->arena, text, strlen(text) + 1, 1);
    for (char *cursor = line; cursor && *cursor; cursor++) /* Fonts render control characters as boxes. */
        *cursor = (unsigned char)*cursor < ' ' && *cursor != '\n' ? ' ' : *cursor;
    while (line && *line) {
        size_t length = find_line_break(canvas, line, width - 2 * page_margin, style);
        char next = line[length];
        line[length] = '\0';
        bp_canvas_draw_text(canvas, line, page_margin, top + style.size / 2, style);
        line[length] = next;
        top += line_pitch * style.size;
        line += length + (next == ' ' || next == '\n');
    }
    return top;
}

static bool is_first_with_label(const bp_figure *figure, const bp_series *candidate) {
    for (const bp_panel *panel = figure->panels; panel < figure->panels + figure->panel_count; panel++)
        for (const bp_series *series = panel->series; series < panel->series + panel->series_count; series++)
            if (series->count && series->label && strcmp(series->label, candidate->label) == 0)
                return series == candidate;
    return false;
}

/* The legend is above the panels, so that it cannot hide data. Returns the y coordinate below it. */
static double draw_legend(bp_canvas *canvas, const bp_figure *figure, double top, double width) {
    double x = INFINITY, pitch = line_pitch * label_size;
    for (const bp_panel *panel = figure->panels; panel < figure->panels + figure->panel_count; panel++)
        for (const bp_series *series = panel->series; series < panel->series + panel->series_count;
             series++) {
            if (!series->label || !is_first_with_label(figure, series))
                continue;
            double length = legend_key_width + gap + bp_canvas_measure_text(canvas, series->label, tick_size);
            if (x + length > width - page_margin) {
                x = page_margin;
                top += pitch;
            }
            bp_draw_legend_key(canvas, series, x + legend_key_width / 2, top - pitch / 2, legend_key_width);
            bp_canvas_draw_text(canvas, series->label, x + legend_key_width + gap, top - pitch / 2,
                                (bp_text_style){tick_size, BP_ALIGN_START, BP_BLACK, false});
            x += length + panel_gap;
        }
    return top;
}

static double draw_heading(bp_canvas *canvas, bp_figure *figure, double width) {
    double top = draw_paragraph(canvas, figure, figure->title, page_margin, width,
                                (bp_text_style){title_size, BP_ALIGN_START, BP_BLACK, false});
    top = draw_paragraph(canvas, figure, bp_figure_format(figure, "%s", figure->subtitle), top, width,
                         (bp_text_style){tick_size, BP_ALIGN_START, 0x555555, false});
    return draw_legend(canvas, figure, top, width);
}

static double sum_row_heights(const bp_figure *figure) {
    double sum = 0;
    for (size_t i = 0; i < figure->panel_count; i++)
        sum += figure->panels[i].height;
    return sum;
}

bp_status bp_page_compute_height(bp_figure *figure, double width, double *height, bp_error *error) {
    bp_canvas *scratch_canvas = nullptr;
    BP_TRY(bp_canvas_create(BP_PNG, 1, 1, 72, &figure->arena, &scratch_canvas, error));
    *height = ceil(draw_heading(scratch_canvas, figure, width) + sum_row_heights(figure) + page_margin);
    return BP_OK;
}

static double measure_max_label_width(bp_canvas *canvas, const bp_axis_ticks *ticks) {
    double max_width = 0;
    for (size_t i = 0; i < ticks->count; i++)
        max_width = bp_max(max_width, bp_canvas_measure_text(canvas, ticks->label[i], tick_size));
    return max_width;
}

/* Reduces the font size if the label is longer than `max_length`. */
static void draw_label(bp_canvas *canvas, const char *text, double x, double y, double max_length,
                       bool is_vertical) {
    double size = label_size * bp_min(1, max_length / bp_canvas_measure_text(canvas, text, label_size));
    bp_canvas_draw_text(canvas, text, x, y, (bp_text_style){size, BP_ALIGN_MIDDLE, BP_BLACK, is_vertical});
}

static bp_axis_ticks compute_y_ticks(const bp_viewport *view, const bp_scale *scale) {
    return bp_scale_compute_ticks(scale, bp_get_height(&view->area) / y_tick_pitch, view->panel->figure);
}

/* Width of a y axis with its labels. It is equal for all short tick labels, so that panels align. */
static double measure_y_axis(const bp_viewport *view, const bp_scale *scale) {
    bp_axis_ticks ticks = compute_y_ticks(view, scale);
    double label_width = bp_max(measure_max_label_width(view->canvas, &ticks),
                                bp_canvas_measure_text(view->canvas, "−000", tick_size));
    return tick_length + 2 * gap + label_width + label_size;
}

/* `side` is -1 for the panel's left edge and 1 for its right edge. */
static void draw_y_axis(const bp_viewport *view, double side) {
    const bp_rect *area = &view->area;
    const bp_scale *scale = &view->panel->y;
    bp_axis_ticks ticks = compute_y_ticks(view, scale);
    double edge = side < 0 ? area->left : area->right;
    for (size_t i = 0; i < ticks.count; i++) {
        double y = bp_transform_y(view, ticks.value[i]);
        bp_canvas_add_segment(view->canvas, edge, y, edge + side * tick_length, y);
        bp_canvas_paint(view->canvas, nullptr, &frame_pen);
        bp_canvas_draw_text(
            view->canvas, ticks.label[i], edge + side * (tick_length + gap / 2), y,
            (bp_text_style){tick_size, side < 0 ? BP_ALIGN_END : BP_ALIGN_START, BP_BLACK, false});
    }
    draw_label(view->canvas, scale->label, edge + side * (measure_y_axis(view, scale) - label_size / 2),
               (area->top + area->bottom) / 2, bp_get_height(area) + panel_gap, true);
    bp_canvas_add_rect(view->canvas, *area);
    bp_canvas_paint(view->canvas, nullptr, &frame_pen);
}

static bp_axis_ticks compute_x_ticks(const bp_viewport *view) {
    double width = bp_get_width(&view->area);
    bp_axis_ticks ticks = bp_scale_compute_ticks(&view->panel->x, width / x_tick_pitch, view->panel->figure);
    double pitch = measure_max_label_width(view->canvas, &ticks) + panel_gap;
    return pitch > x_tick_pitch ? bp_scale_compute_ticks(&view->panel->x, width / pitch, view->panel->figure)
                                : ticks;
}

/* An axis without a label is shared with the panel below, and has no tick labels either. */
static void draw_x_axis(const bp_viewport *view) {
    const bp_rect *area = &view->area;
    const char *label = view->panel->x.label;
    bp_axis_ticks ticks = compute_x_ticks(view);
    double tick_label_y = area->bottom + tick_length + gap + tick_size / 2;
    for (size_t i = 0; i < ticks.count; i++) {
        double x = bp_transform_x(view, ticks.value[i]);
        bp_canvas_add_segment(view->canvas, x, area->bottom, x, area->bottom + tick_length);
        bp_canvas_paint(view->canvas, nullptr, &frame_pen);
        if (label)
            bp_canvas_draw_text(view->canvas, ticks.label[i], x, tick_label_y,
                                (bp_text_style){tick_size, BP_ALIGN_MIDDLE, BP_BLACK, false});
    }
    if (label)
        draw_label(view->canvas, label, (area->left + area->right) / 2,
                   tick_label_y + line_pitch * label_size, bp_get_width(area) + panel_gap, false);
}

static void draw_grid(const bp_viewport *view) {
    const bp_rect *area = &view->area;
    bp_axis_ticks x_ticks = compute_x_ticks(view), y_ticks = compute_y_ticks(view, &view->panel->y);
    for (size_t i = 0; i < x_ticks.count; i++) {
        double x = bp_transform_x(view, x_ticks.value[i]);
        bp_canvas_add_segment(view->canvas, x, area->top, x, area->bottom);
    }
    for (size_t i = 0; i < y_ticks.count; i++) {
        double y = bp_transform_y(view, y_ticks.value[i]);
        bp_canvas_add_segment(view->canvas, area->left, y, area->right, y);
    }
    bp_canvas_paint(view->canvas, nullptr, &grid_pen);
}

/* The colour bar is a one-column raster panel whose y axis is the colour scale. */
static void draw_colour_bar(const bp_viewport *view) {
    const bp_scale *z = &view->panel->z;
    const bp_panel bar = {.y = *z,
                          .z = *z,
                          .raster = {1, 2, (double[]){z->low, z->high}, {0, 1}},
                          .figure = view->panel->figure};
    double left = view->area.right + 2 * gap;
    bp_viewport bar_view = {view->canvas, &bar, {left, view->area.top, left + bar_width, view->area.bottom}};
    bp_draw_raster(&bar_view);
    draw_y_axis(&bar_view, 1);
}

static void draw_panel(const bp_viewport *view) {
    const bp_panel *panel = view->panel;
    const bp_rect *area = &view->area;
    (panel->raster.values ? bp_draw_raster : draw_grid)(view);
    for (size_t i = 0; i < panel->series_count; i++)
        if (panel->series[i].is_colour_mapped)
            bp_draw_series(view, &panel->series[i]);
    draw_y_axis(view, -1);
    draw_x_axis(view);
    for (size_t i = 0; i < panel->series_count; i++)
        if (!panel->series[i].is_colour_mapped)
            bp_draw_series(view, &panel->series[i]);
    bp_draw_annotations(view);
    if (panel->z.label)
        draw_colour_bar(view);
    if (panel->title)
        draw_label(view->canvas, panel->title, (area->left + area->right) / 2, area->top - label_size,
                   bp_get_width(area) + panel_gap, false);
}

static size_t count_row_panels(const bp_figure *figure, const bp_panel *first) {
    size_t count = 1;
    while (first + count < figure->panels + figure->panel_count && first[count].height == 0)
        count++;
    return count;
}

/* Sets each panel's final top and bottom, and the left and right edges of its cell in the row. */
static void lay_out_cells(bp_canvas *canvas, bp_figure *figure, size_t count, bp_rect page,
                          bp_viewport *cells) {
    double height_scale = (page.bottom - page.top) / sum_row_heights(figure), width = 0;
    bp_rect cell = {.bottom = page.top};
    for (size_t i = 0; i < count; i++) {
        bp_panel *panel = &figure->panels[i];
        if (panel->height > 0) {
            width = (page.right - page.left) / (double)count_row_panels(figure, panel);
            cell = (bp_rect){
                .top = cell.bottom, .right = page.left, .bottom = cell.bottom + height_scale * panel->height};
        }
        cell.left = cell.right;
        cell.right += width;
        double above = panel_gap * 0.7 + (panel->title ? line_pitch * label_size + gap : 0);
        double below = tick_length + (panel->x.label ? gap + tick_size + line_pitch * label_size : 0);
        cells[i] =
            (bp_viewport){canvas, panel, {cell.left, cell.top + above, cell.right, cell.bottom - below}};
        bp_panel_autoscale(panel);
    }
}

/* Insets `cells` by the width of their y axes, equally for cells in one column so that they align. Returns
 * false if a panel becomes smaller than min_panel_size. */
static bool inset_for_axes(const bp_viewport *cells, size_t count, bp_viewport *views) {
    for (size_t i = 0; i < count; i++) {
        double left = 0, right = panel_gap;
        for (const bp_viewport *other = cells; other < cells + count; other++) {
            if (other->area.left != cells[i].area.left || other->area.right != cells[i].area.right)
                continue;
            left = bp_max(left, measure_y_axis(other, &other->panel->y));
            if (other->panel->z.label)
                right = bp_max(right, 2 * gap + bar_width + measure_y_axis(other, &other->panel->z));
        }
        views[i] = cells[i];
        bp_rect *area = &views[i].area;
        area->left += left;
        area->right -= right;
        if (bp_get_width(area) < min_panel_size || bp_get_height(area) < min_panel_size)
            return false;
    }
    return true;
}

bp_status bp_page_draw(bp_canvas *canvas, bp_figure *figure, double width, double height, bp_error *error) {
    bp_viewport cells[bp_max_panels], views[bp_max_panels];
    size_t count = figure->panel_count;
    bp_rect page = {page_margin, draw_heading(canvas, figure, width), width - page_margin,
                    height - page_margin};
    lay_out_cells(canvas, figure, count, page, cells);
    if (!inset_for_axes(cells, count, views))
        return bp_fail(error, BP_ERROR_USAGE,
                       "the page is too small for this plot: increase --width or --height");
    for (size_t i = 0; i < count; i++)
        draw_panel(&views[i]);
    return BP_OK;
}

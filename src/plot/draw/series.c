#include "plot/draw/series.h"

constexpr int colour_level_count = 256;
constexpr int max_vector_markers = 4000; /* larger scatter plots are rasterised, to bound the file size */
constexpr int max_curve_markers = 24;
constexpr int max_annotations = 32;

constexpr double marker_radius = 2.8;
constexpr double annotation_size = 7.5;
constexpr double raster_pixels_per_point = 2;
constexpr double scatter_pixels_per_point = 0.75;
constexpr double curve_resolution = 0.25; /* points; below print resolution */
static const bp_colour limit_transparency = 0xE4000000;

/* The perceptually uniform viridis colour map (van der Walt and Smith, CC0), from ten samples. */
static bp_colour map_colour(double fraction) {
    static const bp_colour samples[] = {0x440154, 0x482878, 0x3E4989, 0x31688E, 0x26828E,
                                        0x1F9E89, 0x35B779, 0x6ECE58, 0xB5DE2B, 0xFDE725};
    size_t last = BP_COUNT(samples) - 1;
    double position = (fraction > 0 ? bp_min(fraction, 1) : 0) * (double)last;
    size_t index = bp_min_size((size_t)position, last - 1);
    bp_colour colour = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        double from = samples[index] >> shift & 255, to = samples[index + 1] >> shift & 255;
        colour |= (bp_colour)(from + (to - from) * (position - (double)index) + 0.5) << shift;
    }
    return colour;
}

/* Clamps distant points to the range of cairo's fixed-point coordinates. */
static double normalise_clamped(const bp_scale *scale, double value) {
    return bp_clamp(bp_scale_normalise(scale, value), -20, 20);
}

double bp_transform_x(const bp_viewport *view, double x) {
    return view->area.left + bp_get_width(&view->area) * normalise_clamped(&view->panel->x, x);
}

double bp_transform_y(const bp_viewport *view, double y) {
    return view->area.bottom - bp_get_height(&view->area) * normalise_clamped(&view->panel->y, y);
}

static bool is_within_limits(const bp_scale *scale, double value) {
    return bp_scale_accepts(scale, value) && fabs(bp_scale_normalise(scale, value) - 0.5) < 0.5 + 1e-9;
}

/* Sets `xy` to the marker's page coordinates. Returns false if that is outside the panel. */
static bool locate_point(const bp_viewport *view, const bp_series *series, const bp_point *point,
                         double xy[2]) {
    xy[0] = bp_transform_x(view, point->x);
    xy[1] = series->kind == BP_VLINES ? view->area.top : bp_transform_y(view, point->y);
    return is_within_limits(&view->panel->x, point->x) &&
           (series->kind == BP_VLINES || is_within_limits(&view->panel->y, point->y));
}

/* Bilinear interpolation of the normalised raster values, at fractions of the panel's width and height. */
static double interpolate_raster(const bp_panel *panel, double x_fraction, double y_fraction) {
    const bp_raster *raster = &panel->raster;
    double raster_x = (panel->x.low + x_fraction * (panel->x.high - panel->x.low) - raster->x[0]) /
                      (raster->x[1] - raster->x[0]);
    double x = bp_clamp(raster_x, 0, 1) * (double)(raster->column_count - 1),
           y = y_fraction * (double)(raster->row_count - 1), sum = 0;
    for (size_t corner = 0; corner < 4; corner++) {
        size_t column = (size_t)x + corner % 2, row = (size_t)y + corner / 2;
        if (column < raster->column_count && row < raster->row_count)
            sum += (1 - fabs(x - (double)column)) * (1 - fabs(y - (double)row)) *
                   bp_max(bp_scale_normalise(&panel->z, raster->values[row * raster->column_count + column]),
                          -1);
    }
    return sum;
}

void bp_draw_raster(const bp_viewport *view) {
    const bp_raster *raster = &view->panel->raster;
    const bp_rect *area = &view->area;
    size_t column_count =
        bp_max_size((size_t)(bp_get_width(area) * raster_pixels_per_point), raster->column_count);
    size_t row_count =
        bp_max_size((size_t)(bp_get_height(area) * raster_pixels_per_point), raster->row_count);
    bp_colour *pixels = BP_NEW(&view->panel->figure->arena, bp_colour, (column_count * row_count));
    if (!pixels)
        return;
    for (size_t row = 0; row < row_count; row++)
        for (size_t column = 0; column < column_count; column++)
            pixels[row * column_count + column] =
                map_colour(interpolate_raster(view->panel, ((double)column + 0.5) / (double)column_count,
                                              1 - ((double)row + 0.5) / (double)row_count));
    bp_canvas_draw_image(view->canvas, *area, pixels, column_count, row_count);
}

static void add_marker_path(bp_canvas *canvas, bp_marker marker, const double xy[2], double radius) {
    /* Regular polygons, scaled for equal visual weight. */
    static const struct {
        int vertex_count;
        double first_deg, size;
    } polygons[BP_MARKER_COUNT] = {[BP_SQUARE] = {4, 45, 1.25},
                                   [BP_TRIANGLE] = {3, -90, 1.35},
                                   [BP_DIAMOND] = {4, 0, 1.25},
                                   [BP_DOWN_TRIANGLE] = {3, 90, 1.35}};
    if (marker == BP_CIRCLE)
        bp_canvas_add_circle(canvas, xy[0], xy[1], radius);
    for (int i = 0; i < polygons[marker].vertex_count; i++) {
        double angle = bp_radians(polygons[marker].first_deg + 360.0 * i / polygons[marker].vertex_count);
        double extent = radius * polygons[marker].size;
        bp_canvas_line_to(canvas, xy[0] + extent * cos(angle), xy[1] + extent * sin(angle));
    }
    bp_canvas_close_path(canvas);
}

/* Markers on curves are hollow, so that coincident curves stay visible. Others have a contrasting edge. */
static void draw_marker(bp_canvas *canvas, const bp_series *series, const double xy[2]) {
    bp_colour colour = series->pen.colour, edge = colour == BP_WHITE ? BP_BLACK : BP_WHITE;
    add_marker_path(canvas, series->marker, xy, marker_radius);
    if (series->kind == BP_CURVE)
        bp_canvas_paint(canvas, nullptr, &(bp_pen){colour, 0.9, BP_SOLID});
    else
        bp_canvas_paint(canvas, &colour, &(bp_pen){edge, 0.6, BP_SOLID});
}

static void paint_curve(const bp_viewport *view, const bp_series *series, double first_x, double last_x,
                        bool is_fill) {
    if (is_fill) {
        bp_canvas_line_to(view->canvas, last_x, view->area.top);
        bp_canvas_line_to(view->canvas, first_x, view->area.top);
    }
    bp_colour fill = series->pen.colour | limit_transparency;
    bp_canvas_paint(view->canvas, is_fill ? &fill : nullptr, is_fill ? nullptr : &series->pen);
}

/* Draws the NaN-free run that starts at point `first`, and returns its end index. Min-max decimation keeps
 * only the first, last, lowest and highest of the points within `curve_resolution` in x. */
static size_t draw_polyline(const bp_viewport *view, const bp_series *series, size_t first, bool is_fill) {
    const bp_point *points = series->points;
    size_t end = first;
    while (end < series->count && !isnan(points[end].x) && !isnan(points[end].y))
        end++;
    for (size_t i = first, next; i < end; i = next) {
        double x = bp_transform_x(view, points[i].x);
        size_t low = i, high = i;
        for (next = i + 1; next < end && fabs(bp_transform_x(view, points[next].x) - x) < curve_resolution;
             next++) {
            low = points[next].y < points[low].y ? next : low;
            high = points[next].y > points[high].y ? next : high;
        }
        for (size_t k = i; k < next; k++)
            if (k == i || k == low || k == high || k + 1 == next)
                bp_canvas_line_to(view->canvas, bp_transform_x(view, points[k].x),
                                  bp_transform_y(view, points[k].y));
    }
    if (end > first)
        paint_curve(view, series, bp_transform_x(view, points[first].x),
                    bp_transform_x(view, points[end - 1].x), is_fill);
    return end;
}

static void draw_lines(const bp_viewport *view, const bp_series *series) {
    bp_canvas_set_clip(view->canvas, &view->area);
    for (size_t i = 0; series->kind == BP_UPPER_LIMIT && i < series->count; i++)
        i = draw_polyline(view, series, i, true);
    for (size_t i = 0; i < series->count; i++) {
        double xy[2];
        if (series->kind == BP_CURVE || series->kind == BP_UPPER_LIMIT) {
            i = draw_polyline(view, series, i, false);
        } else if (series->kind != BP_POINTS && locate_point(view, series, &series->points[i], xy)) {
            bp_canvas_add_segment(view->canvas, xy[0], view->area.bottom, xy[0], xy[1]);
            bp_canvas_paint(view->canvas, nullptr, &series->pen);
        }
    }
    bp_canvas_set_clip(view->canvas, nullptr);
}

static int quantise_colour(const bp_panel *panel, double z) {
    double fraction = bp_scale_normalise(&panel->z, z);
    return fraction > 0 ? (int)(bp_min(fraction, 1) * (colour_level_count - 1)) : 0;
}

/* Rasterises a scatter plot; each pixel takes the maximum z of its points. */
static void draw_raster_scatter(const bp_viewport *view, const bp_series *series) {
    const bp_rect *area = &view->area;
    double width = bp_get_width(area), height = bp_get_height(area), xy[2];
    size_t column_count = (size_t)ceil(width * scatter_pixels_per_point),
           row_count = (size_t)ceil(height * scatter_pixels_per_point);
    bp_colour *pixels = BP_NEW(&view->panel->figure->arena, bp_colour, (column_count * row_count));
    if (!pixels)
        return;
    for (const bp_point *point = series->points; point < series->points + series->count; point++) {
        if (!locate_point(view, series, point, xy))
            continue;
        size_t column =
            bp_min_size((size_t)((xy[0] - area->left) / width * (double)column_count), column_count - 1);
        size_t row = bp_min_size((size_t)((xy[1] - area->top) / height * (double)row_count), row_count - 1);
        bp_colour *pixel = &pixels[row * column_count + column];
        *pixel = (bp_colour)bp_max_size(*pixel, 1 + (size_t)quantise_colour(view->panel, point->z));
    }
    for (size_t i = 0; i < column_count * row_count; i++)
        pixels[i] = pixels[i] ? map_colour((pixels[i] - 1.0) / (colour_level_count - 1)) : BP_WHITE;
    bp_canvas_draw_image(view->canvas, *area, pixels, column_count, row_count);
}

/* Draws in ascending order of z. The marker radius falls as the point count grows. */
static void draw_vector_scatter(const bp_viewport *view, const bp_series *series) {
    double radius = bp_clamp(40 / sqrt((double)series->count), 1.1, marker_radius), xy[2];
    for (int level = 0; level < colour_level_count; level++)
        for (const bp_point *point = series->points; point < series->points + series->count; point++)
            if (quantise_colour(view->panel, point->z) == level && locate_point(view, series, point, xy)) {
                bp_colour colour = map_colour((double)level / (colour_level_count - 1));
                add_marker_path(view->canvas, series->marker, xy, radius);
                bp_canvas_paint(view->canvas, &colour, &(bp_pen){0x80000000, radius / 8, BP_SOLID});
            }
}

void bp_draw_series(const bp_viewport *view, const bp_series *series) {
    if (series->is_colour_mapped) {
        (series->count > max_vector_markers ? draw_raster_scatter : draw_vector_scatter)(view, series);
        return;
    }
    draw_lines(view, series);
    /* A long curve gets about six markers, enough to identify it. */
    size_t stride = series->kind == BP_CURVE && series->count > max_curve_markers ? series->count / 6 : 1;
    double xy[2];
    for (size_t i = stride / 2; series->marker != BP_NO_MARKER && i < series->count; i += stride)
        if (locate_point(view, series, &series->points[i], xy))
            draw_marker(view->canvas, series, xy);
}

static bool overlaps_any(const bp_rect *area, const bp_rect *others, size_t count) {
    for (const bp_rect *other = others; other < others + count; other++)
        if (area->left < other->right && other->left < area->right && area->top < other->bottom &&
            other->top < area->bottom)
            return true;
    return false;
}

/* Draws `text` at the first corner of its marker where it is inside the panel and overlaps none of the
 * `count` rectangles in `occupied`, then appends its rectangle. Returns false if there is no such corner. */
static bool draw_annotation(const bp_viewport *view, const char *text, bool is_vertical, const double xy[2],
                            bp_rect *occupied, size_t count) {
    const bp_rect *area = &view->area;
    const double size[2] = {bp_canvas_measure_text(view->canvas, text, annotation_size) + 2,
                            annotation_size + 1};
    double width = size[is_vertical], height = size[!is_vertical], x_offset = is_vertical ? 1 : marker_radius;
    for (int corner = 0; corner < 4; corner++) {
        double left = corner % 2 ? xy[0] - x_offset - width : xy[0] + x_offset;
        double top = corner / 2 ? xy[1] + marker_radius + is_vertical : xy[1] - marker_radius - height;
        bp_rect box = {left, top, left + width, top + height};
        if (left < area->left || box.right > area->right || top < area->top || box.bottom > area->bottom ||
            overlaps_any(&box, occupied, count))
            continue;
        bp_canvas_add_rect(view->canvas, occupied[count] = box);
        bp_canvas_paint(view->canvas, &(bp_colour){0x30FFFFFF}, nullptr);
        bp_canvas_draw_text(view->canvas, text, left + width / 2, top + height / 2,
                            (bp_text_style){annotation_size, BP_ALIGN_MIDDLE, BP_BLACK, is_vertical});
        return true;
    }
    return false;
}

void bp_draw_annotations(const bp_viewport *view) {
    const bp_panel *panel = view->panel;
    struct {
        const char *text;
        bool is_vertical;
        double position[2];
    } annotations[max_annotations];
    bp_rect occupied[2 * max_annotations];
    size_t count = 0;
    for (const bp_series *series = panel->series; series < panel->series + panel->series_count; series++)
        for (size_t i = 0; i < series->count && count < max_annotations; i++) {
            double *xy = annotations[count].position,
                   extent = series->kind == BP_VLINES ? 0 : 0.7 * marker_radius;
            if (!series->points[i].annotation || !locate_point(view, series, &series->points[i], xy))
                continue;
            annotations[count].text = series->points[i].annotation;
            annotations[count].is_vertical = series->kind == BP_VLINES;
            occupied[count++] = (bp_rect){xy[0] - extent, xy[1] - extent, xy[0] + extent,
                                          series->kind == BP_VLINES ? view->area.bottom : xy[1] + extent};
        }
    for (size_t i = 0, occupied_count = count; i < count; i++)
        occupied_count += draw_annotation(view, annotations[i].text, annotations[i].is_vertical,
                                          annotations[i].position, occupied, occupied_count);
}

void bp_draw_legend_key(bp_canvas *canvas, const bp_series *series, double x, double y, double width) {
    if (series->kind == BP_UPPER_LIMIT) {
        bp_canvas_add_rect(canvas, (bp_rect){x - width / 2, y - 4, x + width / 2, y + 3});
        bp_canvas_paint(canvas, &(bp_colour){series->pen.colour | limit_transparency}, nullptr);
        y += 3;
    }
    if (series->kind != BP_POINTS) {
        bp_canvas_add_segment(canvas, x - width / 2, y, x + width / 2, y);
        bp_canvas_paint(canvas, nullptr, &series->pen);
    }
    if (series->marker != BP_NO_MARKER)
        draw_marker(canvas, series, (double[]){x, y});
}

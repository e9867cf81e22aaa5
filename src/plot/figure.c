#include "plot/figure.h"

#include "core/text.h"
#include "plot/draw/page.h"
#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

constexpr double points_per_mm = 72 / 25.4;

const bp_option bp_picture_options[] = {
    {"output", BP_OPTION_TEXT, "FILE", .help = "the plot to write: a .png, .svg or .pdf file"},
    {"title", BP_OPTION_TEXT, "TEXT", .help = "replaces the default title"},
    {"width", BP_OPTION_NUMBER, "MM", "mm", "180", "page width; the font size is fixed", .low = 60,
     .high = 400},
    {"height", BP_OPTION_NUMBER, "MM", "mm", .help = "page height; default fits the panels", .low = 40,
     .high = 400},
    {"dpi", BP_OPTION_NUMBER, "N", .fallback = "200", .help = "pixels per inch, for PNG", .low = 30,
     .high = 600},
    {},
};

bp_panel *bp_figure_add_panel(bp_figure *figure, double height, bp_scale x, bp_scale y) {
    bp_panel *panel = &figure->panels[figure->panel_count];
    figure->has_overflowed |= figure->panel_count == bp_max_panels;
    figure->panel_count += figure->panel_count < bp_max_panels;
    *panel = (bp_panel){.x = x, .y = y, .height = height, .figure = figure};
    return panel;
}

bp_series *bp_panel_add_series(bp_panel *panel, bp_series style, size_t capacity) {
    bp_series *series = &panel->series[panel->series_count];
    panel->figure->has_overflowed |= panel->series_count == bp_max_series;
    panel->series_count += panel->series_count < bp_max_series;
    *series = style;
    series->points = BP_NEW(&panel->figure->arena, bp_point, capacity);
    series->capacity = series->points ? capacity : 0;
    return series;
}

bp_series *bp_panel_add_curve(bp_panel *panel, const char *label, bp_pen pen, size_t capacity) {
    return bp_panel_add_series(panel, (bp_series){label, BP_CURVE, .pen = pen}, capacity);
}

void bp_series_add_point(bp_series *series, bp_point point) {
    if (series->count < series->capacity)
        series->points[series->count++] = point;
}

void bp_series_add_xy(bp_series *series, double x, double y) {
    bp_series_add_point(series, (bp_point){x, .y = y});
}

const char *bp_figure_format(bp_figure *figure, const char *format, ...) {
    char ascii[BP_MESSAGE_SIZE], text[3 * BP_MESSAGE_SIZE], *end = text;
    va_list arguments;
    va_start(arguments, format);
    bp_vsnprintf(ascii, sizeof ascii, format, arguments);
    va_end(arguments);
    for (const char *cursor = ascii; *cursor; cursor++)
        if (*cursor == '-' && isdigit((unsigned char)cursor[1]) && (cursor == ascii || cursor[-1] == ' '))
            end = stpcpy(end, "−");
        else
            *end++ = *cursor;
    *end++ = '\0';
    const char *copy = bp_arena_copy(&figure->arena, text, (size_t)(end - text), 1);
    return copy ? copy : "";
}

bp_series bp_get_curve_style(const char *label, size_t index) {
    static const bp_colour colours[] = {BP_BLUE,   BP_VERMILION, BP_GREEN, BP_ORANGE,
                                        BP_PURPLE, BP_SKY_BLUE,  BP_BLACK};
    return (bp_series){label,
                       BP_CURVE,
                       {colours[index % BP_COUNT(colours)], 1.1, BP_SOLID},
                       .marker = (bp_marker)(BP_CIRCLE + index % (BP_MARKER_COUNT - BP_CIRCLE))};
}

static bp_status parse_format(const bp_picture *picture, bp_plot_format *format, bp_error *error) {
    static const char *const extensions[] = {[BP_PNG] = ".png", [BP_SVG] = ".svg", [BP_PDF] = ".pdf"};
    const char *path = bp_settings_text(picture->options, "output"),
               *extension = path ? strrchr(path, '.') : nullptr;
    for (*format = BP_PNG; extension && *format < BP_COUNT(extensions); ++*format)
        if (bp_strcasecmp(extension, extensions[*format]) == 0)
            return BP_OK;
    return bp_fail(error, BP_ERROR_USAGE, "a plot requires -o with a name that ends in .png, .svg or .pdf");
}

bp_status bp_picture_check(const bp_picture *picture, bp_error *error) {
    return parse_format(picture, &(bp_plot_format){}, error);
}

static bp_status write_figure(bp_figure *figure, const bp_picture *picture, bp_error *error) {
    const bp_settings *options = picture->options;
    bp_plot_format format = BP_PNG;
    BP_TRY(parse_format(picture, &format, error));
    if (figure->has_overflowed)
        return bp_fail(error, BP_ERROR_DATA, "the plot exceeds the limit of %d panels of %d curves",
                       bp_max_panels, bp_max_series);
    if (bp_settings_has(options, "title"))
        figure->title = bp_settings_text(options, "title");
    double width = points_per_mm * bp_settings_number(options, "width");
    double height = points_per_mm * bp_settings_number(options, "height");
    if (isnan(height))
        BP_TRY(bp_page_compute_height(figure, width, &height, error));
    bp_canvas *canvas = nullptr;
    bp_output *output = nullptr;
    BP_TRY(bp_canvas_create(format, width, height, bp_settings_number(options, "dpi"), &figure->arena,
                            &canvas, error));
    BP_TRY(bp_page_draw(canvas, figure, width, height, error));
    BP_TRY(bp_arena_status(&figure->arena, error));
    BP_TRY(bp_output_open(picture->outputs, bp_settings_text(options, "output"), &output, error));
    return bp_canvas_write(canvas, output, error);
}

bp_status bp_figure_render(const bp_picture *picture, bp_figure_builder *build, const void *context,
                           bp_error *error) {
    bp_figure *figure = calloc(1, sizeof *figure);
    if (!figure)
        return bp_out_of_memory(error);
    figure->options = picture->options;
    bp_status status = build(figure, context, error);
    if (status == BP_OK)
        status = write_figure(figure, picture, error);
    bp_arena_free(&figure->arena);
    free(figure);
    return status;
}

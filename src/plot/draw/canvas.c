#include "plot/draw/canvas.h"

#include "core/numeric.h"
#include "io/library.h"
#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define CAIRO_SYMBOLS(X)                                                                                     \
    X(cairo_arc) X(cairo_clip) X(cairo_close_path) X(cairo_create) X(cairo_destroy) X(cairo_fill_preserve)   \
    X(cairo_font_options_create) X(cairo_font_options_destroy) X(cairo_font_options_set_antialias)           \
    X(cairo_font_options_set_hint_metrics) X(cairo_font_options_set_hint_style)                              \
    X(cairo_image_surface_create) X(cairo_image_surface_create_for_data) X(cairo_line_to) X(cairo_move_to)   \
    X(cairo_new_path) X(cairo_new_sub_path) X(cairo_paint) X(cairo_pdf_surface_create_for_stream)            \
    X(cairo_rectangle) X(cairo_reset_clip) X(cairo_restore) X(cairo_rotate) X(cairo_save) X(cairo_scale)     \
    X(cairo_select_font_face) X(cairo_set_dash) X(cairo_set_font_options) X(cairo_set_font_size)             \
    X(cairo_set_line_join) X(cairo_set_line_width) X(cairo_set_source_rgba) X(cairo_set_source_surface)      \
    X(cairo_show_text) X(cairo_status) X(cairo_status_to_string) X(cairo_stroke_preserve)                    \
    X(cairo_surface_destroy) X(cairo_surface_finish) X(cairo_surface_status)                                 \
    X(cairo_surface_write_to_png_stream) X(cairo_svg_surface_create_for_stream) X(cairo_text_extents)        \
    X(cairo_translate)
// clang-format on
BP_DEFINE_LIBRARY(cairo, BP_CAIRO_LIBRARY, CAIRO_SYMBOLS);

typedef struct byte_stream {
    FILE *file;
    char *bytes;
    size_t size;
} byte_stream;

struct bp_canvas {
    bp_plot_format format;
    cairo_surface_t *surface;
    cairo_t *cr;
    byte_stream graphics; /* cairo's output */
    byte_stream svg_text; /* SVG text elements; cairo would write glyph outlines, which are not searchable */
};

static const char font[] = "DejaVu Sans";
constexpr double digit_height = 0.73; /* as a fraction of the font size */

static cairo_status_t append_bytes(void *file, const unsigned char *bytes, unsigned size) {
    return fwrite(bytes, 1, size, file) == size ? CAIRO_STATUS_SUCCESS : CAIRO_STATUS_NO_MEMORY;
}

static void close_stream(byte_stream *stream) {
    if (stream->file)
        fclose(stream->file);
    free(stream->bytes);
}

static void destroy_canvas(void *resource) {
    bp_canvas *canvas = resource;
    if (canvas->cr) {
        cairo.cairo_destroy(canvas->cr);
        cairo.cairo_surface_destroy(canvas->surface);
    }
    close_stream(&canvas->graphics);
    close_stream(&canvas->svg_text);
    free(canvas);
}

static void set_colour(bp_canvas *canvas, bp_colour colour) {
    cairo.cairo_set_source_rgba(canvas->cr, (colour >> 16 & 255) / 255.0, (colour >> 8 & 255) / 255.0,
                                (colour & 255) / 255.0, 1 - (colour >> 24) / 255.0);
}

/* Hinting is off, so that the layout is identical in every format and resolution. */
static void select_font(bp_canvas *canvas) {
    cairo_font_options_t *options = cairo.cairo_font_options_create();
    cairo.cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo.cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
    cairo.cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo.cairo_set_font_options(canvas->cr, options);
    cairo.cairo_font_options_destroy(options);
    cairo.cairo_select_font_face(canvas->cr, font, CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
}

bp_status bp_canvas_create(bp_plot_format format, double width, double height, double dpi, bp_arena *arena,
                           bp_canvas **canvas, bp_error *error) {
    bp_canvas *created = *canvas = bp_arena_adopt(arena, calloc(1, sizeof **canvas), destroy_canvas);
    if (!created)
        return bp_out_of_memory(error);
    BP_TRY(bp_library_load(&cairo_library, error));
    FILE *file = created->graphics.file = open_memstream(&created->graphics.bytes, &created->graphics.size);
    created->svg_text.file = open_memstream(&created->svg_text.bytes, &created->svg_text.size);
    if (!file || !created->svg_text.file)
        return bp_out_of_memory(error);
    double scale = format == BP_PNG ? dpi / 72 : 1;
    created->format = format;
    created->surface =
        format == BP_SVG   ? cairo.cairo_svg_surface_create_for_stream(append_bytes, file, width, height)
        : format == BP_PDF ? cairo.cairo_pdf_surface_create_for_stream(append_bytes, file, width, height)
                           : cairo.cairo_image_surface_create(CAIRO_FORMAT_RGB24, (int)round(width * scale),
                                                              (int)round(height * scale));
    created->cr = cairo.cairo_create(created->surface);
    cairo.cairo_scale(created->cr, scale, scale);
    cairo.cairo_set_line_join(created->cr, CAIRO_LINE_JOIN_ROUND);
    set_colour(created, 0xFFFFFF);
    cairo.cairo_paint(created->cr);
    select_font(created);
    return BP_OK;
}

/* Inserts the text before the closing tag, in 0.1-point units: integers print alike in every locale. */
static bp_status write_svg(const bp_canvas *canvas, bp_output *output, bp_error *error) {
    static const char closing[] = "</g>\n</svg>\n";
    char opening[128];
    snprintf(opening, sizeof opening,
             "<g transform=\"scale(0.1)\" font-family=\"%s, Verdana, sans-serif\">\n", font);
    const char *graphics = canvas->graphics.bytes;
    BP_TRY(bp_output_write(output, graphics, (size_t)(strrchr(graphics, '<') - graphics), error));
    BP_TRY(bp_output_write(output, opening, strlen(opening), error));
    BP_TRY(bp_output_write(output, canvas->svg_text.bytes, canvas->svg_text.size, error));
    return bp_output_write(output, closing, strlen(closing), error);
}

bp_status bp_canvas_write(bp_canvas *canvas, bp_output *output, bp_error *error) {
    cairo_status_t status = cairo.cairo_status(canvas->cr);
    if (!status && canvas->format == BP_PNG)
        status =
            cairo.cairo_surface_write_to_png_stream(canvas->surface, append_bytes, canvas->graphics.file);
    cairo.cairo_surface_finish(canvas->surface);
    status = status ? status : cairo.cairo_surface_status(canvas->surface);
    if (status)
        return bp_fail(error, BP_ERROR_DATA, "cannot draw the plot: %s",
                       cairo.cairo_status_to_string(status));
    if (fflush(canvas->graphics.file) || fflush(canvas->svg_text.file) || ferror(canvas->svg_text.file))
        return bp_out_of_memory(error);
    return canvas->format == BP_SVG
               ? write_svg(canvas, output, error)
               : bp_output_write(output, canvas->graphics.bytes, canvas->graphics.size, error);
}

void bp_canvas_line_to(bp_canvas *canvas, double x, double y) { cairo.cairo_line_to(canvas->cr, x, y); }
void bp_canvas_begin_subpath(bp_canvas *canvas) { cairo.cairo_new_sub_path(canvas->cr); }
void bp_canvas_close_path(bp_canvas *canvas) { cairo.cairo_close_path(canvas->cr); }

void bp_canvas_add_segment(bp_canvas *canvas, double x0, double y0, double x1, double y1) {
    cairo.cairo_move_to(canvas->cr, x0, y0);
    bp_canvas_line_to(canvas, x1, y1);
}

void bp_canvas_add_circle(bp_canvas *canvas, double x, double y, double radius) {
    bp_canvas_begin_subpath(canvas);
    cairo.cairo_arc(canvas->cr, x, y, radius, 0, 2 * M_PI);
}

void bp_canvas_add_rect(bp_canvas *canvas, bp_rect area) {
    cairo.cairo_rectangle(canvas->cr, area.left, area.top, bp_get_width(&area), bp_get_height(&area));
}

void bp_canvas_paint(bp_canvas *canvas, const bp_colour *fill, const bp_pen *pen) {
    static const struct {
        int count;
        double lengths[4];
    } dashes[BP_DASH_COUNT] = {{}, {2, {4.5, 2.2}}, {2, {1.3, 1.6}}, {4, {5.5, 1.8, 1.3, 1.8}}};
    if (fill) {
        set_colour(canvas, *fill);
        cairo.cairo_fill_preserve(canvas->cr);
    }
    if (pen) {
        set_colour(canvas, pen->colour);
        cairo.cairo_set_line_width(canvas->cr, pen->width);
        cairo.cairo_set_dash(canvas->cr, dashes[pen->dash].lengths, dashes[pen->dash].count, 0);
        cairo.cairo_stroke_preserve(canvas->cr);
    }
    cairo.cairo_new_path(canvas->cr);
}

void bp_canvas_set_clip(bp_canvas *canvas, const bp_rect *area) {
    cairo.cairo_reset_clip(canvas->cr);
    if (area) {
        bp_canvas_add_rect(canvas, *area);
        cairo.cairo_clip(canvas->cr);
    }
}

double bp_canvas_measure_text(bp_canvas *canvas, const char *text, double size) {
    cairo_text_extents_t extents;
    cairo.cairo_set_font_size(canvas->cr, size);
    cairo.cairo_text_extents(canvas->cr, text, &extents);
    return extents.x_advance;
}

static void add_svg_text(FILE *file, const char *text, double x, double y, bp_text_style style) {
    static const char *const anchors[] = {"start", "middle", "end"};
    fprintf(file,
            "<text transform=\"translate(%ld %ld)%s\" y=\"%ld\" font-size=\"%ld\" text-anchor=\"%s\" "
            "fill=\"#%06x\">",
            lround(10 * x), lround(10 * y), style.is_vertical ? " rotate(-90)" : "",
            lround(5 * digit_height * style.size), lround(10 * style.size), anchors[style.alignment],
            (unsigned)style.colour & 0xFFFFFF);
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        if (strchr("<>&", *byte))
            fprintf(file, "&#%d;", *byte);
        else
            fputc(*byte < ' ' ? ' ' : *byte, file); /* XML cannot represent most control characters */
    fputs("</text>\n", file);
}

void bp_canvas_draw_text(bp_canvas *canvas, const char *text, double x, double y, bp_text_style style) {
    double width = bp_canvas_measure_text(canvas, text, style.size); /* also rejects invalid UTF-8 */
    if (canvas->format == BP_SVG) {
        add_svg_text(canvas->svg_text.file, text, x, y, style);
        return;
    }
    cairo.cairo_save(canvas->cr);
    cairo.cairo_translate(canvas->cr, x, y);
    cairo.cairo_rotate(canvas->cr, style.is_vertical ? -M_PI / 2 : 0);
    cairo.cairo_move_to(canvas->cr, -width * style.alignment / 2, digit_height * style.size / 2);
    set_colour(canvas, style.colour);
    cairo.cairo_show_text(canvas->cr, text);
    cairo.cairo_new_path(canvas->cr);
    cairo.cairo_restore(canvas->cr);
}

void bp_canvas_draw_image(bp_canvas *canvas, bp_rect area, bp_colour *pixels, size_t width_px,
                          size_t height_px) {
    cairo_surface_t *image =
        cairo.cairo_image_surface_create_for_data((unsigned char *)pixels, CAIRO_FORMAT_RGB24, (int)width_px,
                                                  (int)height_px, (int)(width_px * sizeof *pixels));
    cairo.cairo_save(canvas->cr);
    cairo.cairo_translate(canvas->cr, area.left, area.top);
    cairo.cairo_scale(canvas->cr, bp_get_width(&area) / (double)width_px,
                      bp_get_height(&area) / (double)height_px);
    cairo.cairo_set_source_surface(canvas->cr, image, 0, 0);
    cairo.cairo_paint(canvas->cr);
    cairo.cairo_restore(canvas->cr);
    cairo.cairo_surface_destroy(image);
}

/* Converts the text or table that describes an array to element positions. */
#include "array/steering.h"
#include "core/address_space.h"
#include "core/option.h"
#include "core/text.h"
#include <string.h>

typedef enum layout_kind { ULA, URA, UCA, LINE, XYZ, NOT_A_LAYOUT } layout_kind;

typedef struct layout {
    layout_kind kind;
    size_t rows, cols;
    double length; /* spacing or radius */
    bool in_metres;
    const char *offsets; /* the coordinates of a LINE or XYZ */
} layout;

static layout_kind parse_layout_kind(const char *text) {
    static const char *const prefixes[] = {"ula:", "ura:", "uca:", "line:", "xyz:"};
    layout_kind kind = ULA;
    while (kind < NOT_A_LAYOUT && bp_strncasecmp(text, prefixes[kind], strlen(prefixes[kind])) != 0)
        kind++;
    return kind;
}

bool bp_array_is_inline(const char *text) { return parse_layout_kind(text) != NOT_A_LAYOUT; }

static const char *scan_count(const char *text, size_t *count) {
    size_t digits = strspn(text, "0123456789");
    *count = 0;
    for (size_t i = 0; i < digits; i++)
        *count = bp_min_size(10 * *count + (size_t)(text[i] - '0'), 1000000000);
    return *count ? text + digits : nullptr;
}

/* Returns the unparsed remainder of `text`, or nullptr on a syntax error. */
static const char *scan_layout(const char *text, layout *parsed) {
    *parsed = (layout){.kind = parse_layout_kind(text), .rows = 1, .length = 0.5};
    text = strchr(text, ':');
    if (parsed->kind == LINE || parsed->kind == XYZ) {
        parsed->offsets = text + 1;
        do {
            text = bp_scan_number(text + 1, &(double){});
            parsed->cols++;
        } while (text && *text == ',');
        size_t coordinate_count = parsed->cols;
        parsed->cols /= parsed->kind == XYZ ? 3 : 1;
        return parsed->kind == XYZ && coordinate_count % 3 ? nullptr : text;
    }
    if (parsed->kind == URA) {
        text = scan_count(text + 1, &parsed->rows);
        if (!text || (*text != 'x' && *text != 'X'))
            return nullptr;
    }
    text = scan_count(text + 1, &parsed->cols);
    if (!text || *text != ':')
        return parsed->kind == UCA || (text && *text) ? nullptr : text;
    text = bp_scan_number(text + 1, &parsed->length);
    return parsed->length > 0 ? text : nullptr;
}

static bp_status read_layout(const bp_settings *settings, const char *name, layout *parsed, bp_error *error) {
    const bp_values *table = bp_settings_values(settings, name);
    const char *text = bp_settings_text(settings, name);
    *parsed = (layout){NOT_A_LAYOUT, 1, table ? table->shape.size[0] : 1, .in_metres = table != nullptr};
    if (text) {
        const char *suffix = scan_layout(text, parsed);
        parsed->in_metres = suffix && strcmp(suffix, "m") == 0;
        if (!suffix || (*suffix && !parsed->in_metres))
            return bp_fail(error, BP_ERROR_USAGE,
                           "--%s: '%s' is not ula:N[:S], ura:ROWSxCOLS[:S], uca:N:RADIUS, line:Y0,Y1,... or "
                           "xyz:X0,Y0,Z0,X1,...; "
                           "lengths are in wavelengths, or in metres with the suffix m",
                           name, text);
    }
    if ((double)parsed->rows * (double)parsed->cols > BP_MAX_ELEMENTS)
        return bp_fail(error, text ? BP_ERROR_USAGE : BP_ERROR_DATA,
                       "--%s has more than the limit of %d elements", name, BP_MAX_ELEMENTS);
    return BP_OK;
}

bp_status bp_array_parse_summary(const bp_settings *settings, const char *name, bp_array_summary *summary,
                                 bp_error *error) {
    layout parsed;
    BP_TRY(read_layout(settings, name, &parsed, error));
    *summary = (bp_array_summary){parsed.rows * parsed.cols, parsed.in_metres};
    return BP_OK;
}

static void compute_positions(const layout *parsed, double unit_m, double (*positions)[3]) {
    double length = parsed->length * unit_m;
    const char *offset = parsed->offsets;
    for (size_t row = 0; row < parsed->rows; row++) {
        for (size_t col = 0; col < parsed->cols; col++) {
            double *position = positions[row * parsed->cols + col];
            if (parsed->kind == LINE || parsed->kind == XYZ) {
                int margin = parsed->kind == LINE; /* a line has only y */
                for (int axis = margin; axis < 3 - margin; axis++) {
                    offset = bp_scan_number(offset, &position[axis]) + 1;
                    position[axis] *= unit_m;
                }
            } else if (parsed->kind == UCA) {
                double angle_rad = 2 * M_PI * (double)col / (double)parsed->cols;
                position[0] = length * cos(angle_rad);
                position[1] = length * sin(angle_rad);
            } else {
                position[1] = length * ((double)col - (double)(parsed->cols - 1) / 2);
                position[2] = length * ((double)row - (double)(parsed->rows - 1) / 2);
            }
        }
    }
}

bp_status bp_array_create(bp_array *array, const bp_settings *settings, const char *name, double wavelength_m,
                          bp_arena *arena, bp_error *error) {
    layout parsed;
    BP_TRY(read_layout(settings, name, &parsed, error));
    BP_TRY(bp_require_blas_buffer(error));
    *array = (bp_array){.count = parsed.rows * parsed.cols, .rows = parsed.rows, .cols = parsed.cols};
    array->positions = bp_arena_alloc(arena, array->count, sizeof *array->positions);
    BP_TRY(bp_arena_status(arena, error));
    const bp_values *table = bp_settings_values(settings, name);
    if (table)
        memcpy(array->positions, table->data, array->count * sizeof *array->positions);
    else
        compute_positions(&parsed, parsed.in_metres ? 1 : wavelength_m, array->positions);
    if (!bp_array_compute_geometry(array, wavelength_m))
        return bp_fail(error, table ? BP_ERROR_DATA : BP_ERROR_USAGE,
                       "--%s: the element positions are too large to square; check their unit", name);
    bp_prepare_steering(array, arena);
    return bp_arena_status(arena, error);
}

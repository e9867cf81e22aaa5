/* Plots the charts whose data is in a table written by `beampath evaluate`. */
#include "core/text.h"
#include "plot/chart_specs.h"
#include "plot/draw/scale.h"
#include <beampath/io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t max_shared_curves = 8; /* with more, each SNR gets its own panel */

constexpr double tail_fraction = 0.05; /* of a CDF at each end, excluded from the axis range */
constexpr double row_height = 180;
constexpr double single_panel_height = 250; /* points */

/* A wide line, so that the best methods do not hide it. */
static const bp_pen ideal_pen = {0xC4C4C4, 4.5, BP_SOLID};

const bp_option bp_evaluation_options[] = {
    {"figure", BP_OPTION_TEXT, "NAME",
     .help = "plot only: 4, 5, 5a, 5b, 5c, 6, 6a or 6b for paths; 2, 4, 5, random or errors for beams"},
    {},
};

/* Distinct names in order of first occurrence. */
typedef struct name_set {
    size_t count;
    const char *name[bp_max_series];
} name_set;

typedef struct evaluation_plot {
    bp_figure *figure;
    const bp_evaluation_row *scores, *end;
    name_set methods, snr_labels;       /* their indices select the colour and the dash pattern */
    const bp_evaluation_row **selected; /* rows of the current panel */
    size_t selected_count;
    const void *last_group; /* panels share a row only within a group */
} evaluation_plot;

/* Returns the index of `name` in `set`, inserting it if absent. */
static size_t intern_name(bp_figure *figure, name_set *set, const char *name) {
    for (size_t i = 0; i < set->count; i++)
        if (strcmp(set->name[i], name) == 0)
            return i;
    figure->has_overflowed |= set->count == bp_max_series;
    set->count -= set->count == bp_max_series;
    set->name[set->count] = name;
    return set->count++;
}

static double get_value(const bp_evaluation_row *row, size_t offset) {
    return offset ? *(const double *)((const char *)row + offset) : NAN;
}

static const char *get_array_error(const bp_evaluation_row *row) {
    return strcmp(row->array_error, "none") == 0 ? "" : row->array_error;
}

static bool is_unequal(double a, double b) { return a != b && !(isnan(a) && isnan(b)); }

/* `snr_db` may be nullptr to select every SNR. */
static void select_rows(evaluation_plot *plot, const bp_chart_spec *chart, const char *array_error,
                        const double *snr_db) {
    plot->selected_count = 0;
    for (const bp_evaluation_row *row = plot->scores; row < plot->end; row++)
        if (bp_strcasecmp(*row->figure ? row->figure : row->study, chart->key) == 0 &&
            strcmp(get_array_error(row), array_error) == 0 && !(snr_db && is_unequal(row->snr_db, *snr_db)) &&
            !isnan(get_value(row, chart->x) + get_value(row, chart->y)))
            plot->selected[plot->selected_count++] = row;
}

static bool is_varying(const evaluation_plot *plot, size_t offset) {
    for (size_t i = 1; i < plot->selected_count; i++)
        if (is_unequal(get_value(plot->selected[i], offset), get_value(plot->selected[0], offset)))
            return true;
    return false;
}

static bool is_constant(const evaluation_plot *plot, size_t offset) {
    return !isnan(get_value(plot->selected[0], offset)) && !is_varying(plot, offset);
}

static int compare_points(const void *a, const void *b) {
    const bp_point *left = a, *right = b;
    return left->x != right->x ? (left->x > right->x) - (left->x < right->x)
                               : (left->y > right->y) - (left->y < right->y);
}

/* Adds a legend-only series, unless the panel already has its label. */
static void add_legend_entry(bp_panel *panel, bp_series style) {
    for (size_t i = 0; i < panel->series_count; i++)
        if (panel->series[i].label && strcmp(panel->series[i].label, style.label) == 0)
            return;
    bp_series_add_xy(bp_panel_add_series(panel, style, 1), NAN, NAN);
}

static bp_pen make_snr_pen(bp_colour colour, size_t snr_index) {
    size_t cycle = snr_index / BP_DASH_COUNT;
    return (bp_pen){colour, 1.1 + 0.8 * (double)cycle, (bp_dash)(snr_index % BP_DASH_COUNT)};
}

/* Colour and marker encode the method. If `by_snr`, the dash pattern encodes the SNR. */
static bp_series make_curve_style(evaluation_plot *plot, bp_panel *panel, const bp_evaluation_row *row,
                                  bool by_snr) {
    bp_series style = bp_get_curve_style(row->method, intern_name(plot->figure, &plot->methods, row->method));
    if (strcmp(row->method, "ideal") == 0)
        style = (bp_series){row->method, BP_CURVE, .pen = ideal_pen};
    add_legend_entry(panel, style);
    style.label = nullptr;
    if (by_snr) {
        size_t snr_index = intern_name(plot->figure, &plot->snr_labels,
                                       bp_figure_format(plot->figure, "SNR %g dB", row->snr_db));
        style.pen = make_snr_pen(style.pen.colour, snr_index);
    }
    return style;
}

static void add_error_bar(bp_series *bars, const bp_chart_spec *chart, const bp_evaluation_row *row) {
    double x = get_value(row, chart->x), y = get_value(row, chart->y),
           half_width = get_value(row, chart->half_width);
    bp_series_add_xy(bars, x, chart->low ? get_value(row, chart->low) : y - half_width);
    bp_series_add_xy(bars, x, chart->high ? get_value(row, chart->high) : y + half_width);
    bp_series_add_xy(bars, NAN, NAN);
}

/* Adds the curve of the first selected row, and removes that curve's rows from the selection. */
static void add_curve(evaluation_plot *plot, bp_panel *panel, const bp_chart_spec *chart, bool by_snr) {
    const bp_evaluation_row *first = plot->selected[0];
    bp_series style = make_curve_style(plot, panel, first, by_snr), *bars = nullptr;
    if (chart->low || chart->half_width)
        bars = bp_panel_add_curve(panel, nullptr, (bp_pen){style.pen.colour, 0.8, BP_SOLID},
                                  3 * plot->selected_count);
    bp_series *curve = bp_panel_add_series(panel, style, plot->selected_count);
    size_t remaining_count = 0;
    for (size_t i = 0; i < plot->selected_count; i++) {
        const bp_evaluation_row *row = plot->selected[i];
        if (strcmp(row->method, first->method) != 0 || (by_snr && is_unequal(row->snr_db, first->snr_db))) {
            plot->selected[remaining_count++] = row;
            continue;
        }
        bp_series_add_xy(curve, get_value(row, chart->x), get_value(row, chart->y));
        if (bars)
            add_error_bar(bars, chart, row);
    }
    plot->selected_count = remaining_count;
    if (curve->count)
        qsort(curve->points, curve->count, sizeof *curve->points, compare_points);
}

/* The title lists the parameters that are constant over the selected rows. */
static const char *format_title(const evaluation_plot *plot, const bp_chart_spec *chart,
                                const char *array_error) {
    const bp_evaluation_row *row = plot->selected[0];
    char title[BP_MESSAGE_SIZE] = "";
    bp_append_message(title, *array_error ? "With %s error" : "%s",
                      *array_error ? array_error : chart->title);
    if (chart->x != BP_ROW_OFFSET(snr_db) && is_constant(plot, BP_ROW_OFFSET(snr_db)))
        bp_append_message(title, ", SNR %g dB", row->snr_db);
    if (chart->x != BP_ROW_OFFSET(snapshots) && is_constant(plot, BP_ROW_OFFSET(snapshots)))
        bp_append_message(title, ", %g snapshots", row->snapshots);
    if (is_constant(plot, BP_ROW_OFFSET(paths)))
        bp_append_message(title, ", %g path%s", row->paths, row->paths == 1 ? "" : "s");
    return bp_figure_format(plot->figure, "%s", title);
}

static void add_panel(evaluation_plot *plot, const bp_chart_spec *chart, const char *array_error, bp_scale x,
                      const void *group) {
    bp_figure *figure = plot->figure;
    bool joins_row = figure->panel_count && figure->panels[figure->panel_count - 1].height > 0 &&
                     group == plot->last_group;
    bp_panel *panel = bp_figure_add_panel(figure, joins_row ? 0 : row_height, x, chart->y_scale);
    plot->last_group = group;
    if (chart->low || chart->half_width)
        snprintf(figure->subtitle, sizeof figure->subtitle, "Bars are 95%% confidence intervals");
    bool by_snr = chart->x != BP_ROW_OFFSET(snr_db) && is_varying(plot, BP_ROW_OFFSET(snr_db));
    panel->title = format_title(plot, chart, array_error);
    while (plot->selected_count && !figure->has_overflowed)
        add_curve(plot, panel, chart, by_snr);
}

/* Axis range of the selected CDFs without their tails, which mostly fit in the margins. */
static bp_scale make_cdf_scale(const evaluation_plot *plot, bp_scale x) {
    bool is_log = x.spacing == BP_LOGARITHMIC;
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < plot->selected_count; i++) {
        const bp_evaluation_row *row = plot->selected[i];
        if (!bp_scale_accepts(&x, row->x))
            continue;
        double position = is_log ? log(row->x) : row->x;
        low = row->y >= tail_fraction ? bp_min(low, position) : low;
        high = row->y <= 1 - tail_fraction ? bp_max(high, position) : high;
    }
    double margin = 2 * tail_fraction * (high - low);
    if (margin > 1e-9 * fabs(high)) {
        x.low = is_log ? exp(low - margin) : low - margin;
        x.high = is_log ? exp(high + margin) : high + margin;
    }
    return x;
}

static void add_chart(evaluation_plot *plot, const bp_chart_spec *chart, const char *array_error) {
    bp_scale x = chart->is_cdf ? make_cdf_scale(plot, chart->x_scale) : chart->x_scale;
    name_set methods = {};
    double snrs_db[bp_max_panels];
    size_t snr_count = 0;
    for (size_t i = 0; i < plot->selected_count && chart->x != BP_ROW_OFFSET(snr_db); i++) {
        size_t index = 0;
        while (index < snr_count && is_unequal(snrs_db[index], plot->selected[i]->snr_db))
            index++;
        plot->figure->has_overflowed |= index == bp_max_panels;
        if (index == snr_count && index < bp_max_panels)
            snrs_db[snr_count++] = plot->selected[i]->snr_db;
        intern_name(plot->figure, &methods, plot->selected[i]->method);
    }
    if (snr_count < 2 || methods.count < 2 || methods.count * snr_count <= max_shared_curves) {
        add_panel(plot, chart, array_error, x, array_error);
        return;
    }
    for (size_t i = 0; i < snr_count; i++) {
        select_rows(plot, chart, array_error, &snrs_db[i]);
        add_panel(plot, chart, array_error, x, chart);
    }
}

static bool matches_filter(const char *name, const char *filter) {
    size_t length = filter ? strlen(filter) : 0;
    return !filter || (bp_strncasecmp(name, filter, length) == 0 && strlen(name) <= length + 1);
}

/* Adds the panels that match `filter`, and collects the names of all figures in the file in `available`. */
static void add_panels(evaluation_plot *plot, const char *filter, name_set *available) {
    name_set array_errors = {1, {""}};
    for (const bp_evaluation_row *row = plot->scores; row < plot->end; row++)
        intern_name(plot->figure, &array_errors, get_array_error(row));
    for (size_t error_index = 0; error_index < array_errors.count; error_index++)
        for (const bp_chart_spec *chart = bp_chart_specs; chart->key; chart++) {
            const char *name = error_index ? "errors" : chart->name;
            select_rows(plot, chart, array_errors.name[error_index], nullptr);
            if (plot->selected_count)
                intern_name(plot->figure, available, name);
            if (plot->selected_count && matches_filter(name, filter))
                add_chart(plot, chart, array_errors.name[error_index]);
        }
}

static bp_status build_figure(bp_figure *figure, const void *context, bp_error *error) {
    const char *path = context, *filter = bp_settings_text(figure->options, "figure");
    bp_rows_file file;
    BP_TRY(bp_rows_read(path, &bp_evaluation_row_columns, &file, error));
    const bp_evaluation_row *scores = bp_arena_adopt(&figure->arena, file.rows, free);
    const bp_evaluation_row **selected = BP_NEW(&figure->arena, const bp_evaluation_row *, file.count);
    BP_TRY(bp_arena_status(&figure->arena, error));
    evaluation_plot plot = {figure, scores, scores + file.count, .selected = selected};
    name_set available = {};
    add_panels(&plot, filter, &available);
    if (available.count == 0)
        return bp_fail(error, BP_ERROR_DATA, "%s: the file contains no results of 'beampath evaluate'", path);
    if (figure->panel_count == 0) {
        char list[BP_MESSAGE_SIZE] = "";
        for (size_t i = 0; i < available.count; i++)
            bp_append_message(list, "%s%s", i ? ", " : "", available.name[i]);
        return bp_fail(error, BP_ERROR_DATA, "%s: the file has no figure %s, only %s", path, filter, list);
    }
    for (size_t i = 0; i < plot.snr_labels.count; i++)
        add_legend_entry(&figure->panels[figure->panel_count - 1],
                         (bp_series){plot.snr_labels.name[i], BP_CURVE, .pen = make_snr_pen(BP_GREY, i)});
    figure->title = *scores->study ? "Phase-only beams" : "Path extraction";
    if (figure->panel_count == 1)
        figure->panels->height = single_panel_height;
    return BP_OK;
}

bp_status bp_plot_evaluation(const bp_picture *picture, const char *path, bp_error *error) {
    return bp_figure_render(picture, build_figure, path, error);
}

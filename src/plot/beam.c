/* Plots a beam pattern: a cut for a linear array, otherwise a map and two cuts through the look direction. */
#include "core/text.h"
#include "plot/axes.h"
#include "plot/pattern.h"
#include <string.h>

constexpr int min_cut_points = 1801;
constexpr int max_cut_points = 50001;
constexpr int max_map_points = 541;
constexpr int outline_points = 181;
constexpr int max_violation_markers = 2000;

constexpr double single_cut_height = 240;
constexpr double map_height = 270;
constexpr double cut_height = 150; /* points */
constexpr double headroom_db = 3;
constexpr double curve_range_db = 63;
constexpr double map_range_db = 50;
constexpr double below_mask_db = 25;
constexpr double cut_tolerance_deg = 1;    /* a cut shows the interferers within this angle */
constexpr double mask_tolerance_db = 0.05; /* a smaller excess is invisible */

/* The lobe width is 1 / extent radians, for the array's extent in wavelengths. */
constexpr double cut_points_per_lobe = 16;
constexpr double map_points_per_lobe = 5;

typedef struct beam_plot {
    bp_figure *figure;
    const bp_plot_pattern *pattern;
} beam_plot;

/* A cut varies azimuth, elevation, or the angle from a linear array's broadside. */
typedef enum cut_kind { AZIMUTH, ELEVATION, BROADSIDE } cut_kind;

static bp_az_el get_cut_direction(const beam_plot *plot, cut_kind kind, double angle_deg) {
    bp_az_el angles = bp_get_look_angles(plot->pattern);
    double u[3];
    if (kind == BROADSIDE) {
        bp_unproject(&plot->pattern->space, (double[]){sin(bp_radians(angle_deg)), 0}, u);
        return bp_compute_az_el(u);
    }
    angles.deg[kind] = angle_deg;
    return angles;
}

/* Position of `angles` along the cut in degrees, or NaN if it is not on the cut. */
static double project_onto_cut(const beam_plot *plot, cut_kind kind, bp_az_el angles) {
    double point[2];
    bp_project_angles(plot->pattern, angles, point);
    if (kind == BROADSIDE)
        return bp_degrees(asin(bp_clamp(point[0], -1, 1)));
    cut_kind other = kind == AZIMUTH ? ELEVATION : AZIMUTH;
    double offset_deg = remainder(angles.deg[other] - bp_get_look_angles(plot->pattern).deg[other], 360);
    return fabs(offset_deg) <= cut_tolerance_deg ? angles.deg[kind] : NAN;
}

static size_t count_samples(const beam_plot *plot, const bp_scale *scale, double points_per_lobe,
                            double min_count, double max_count) {
    double lobe_count = bp_radians(scale->high - scale->low) * plot->pattern->model->manifold.extent[0];
    return (size_t)bp_clamp(lobe_count * points_per_lobe, min_count, max_count);
}

static double get_sample_value(const bp_scale *scale, size_t index, size_t count) {
    return scale->low + (scale->high - scale->low) * (double)index / (double)(count - 1);
}

/* Marks the look direction and interferers: lines on a cut, or points on the map if `kind` is nullptr. */
static void add_directions(const beam_plot *plot, bp_panel *panel, const cut_kind *kind) {
    const bp_beam_summary *summary = plot->pattern->summary;
    bp_series_kind series_kind = kind ? BP_VLINES : BP_POINTS;
    bp_series *look_series = bp_panel_add_series(
        panel, (bp_series){"Look direction", series_kind, {BP_GREEN, 1, BP_DASHED}, .marker = BP_DIAMOND}, 1);
    bp_az_el angles = bp_get_look_angles(plot->pattern);
    bp_series_add_xy(look_series, kind ? project_onto_cut(plot, *kind, angles) : angles.deg[0],
                     angles.deg[1]);
    bp_series null_style = {"Interferer, with null depth", series_kind, .pen = {BP_VERMILION, 1, BP_DOTTED},
                            .marker = BP_DOWN_TRIANGLE};
    bp_series *null_series = bp_panel_add_series(panel, null_style, BP_LIST_CAPACITY);
    for (int64_t i = 0; i < summary->interferer_az_deg.count; i++) {
        angles = bp_get_interferer_angles(plot->pattern, i);
        double x = kind ? project_onto_cut(plot, *kind, angles) : angles.deg[0];
        const char *depth = bp_figure_format(plot->figure, "%.0f dB", summary->null_depth_db.values[i]);
        bp_series_add_point(null_series, (bp_point){x, angles.deg[1], .annotation = depth});
    }
}

static bp_scale make_gain_scale(const beam_plot *plot, double max_db, double default_range_db) {
    return bp_make_db_scale(plot->figure, "Gain (dB)", max_db,
                            fmax(default_range_db, max_db - plot->pattern->max_sidelobe_db + below_mask_db));
}

static bp_panel *add_cut(const beam_plot *plot, cut_kind kind, double height, bp_scale x) {
    bp_panel *panel = bp_figure_add_panel(plot->figure, height, x, x);
    size_t count = count_samples(plot, &x, cut_points_per_lobe, min_cut_points, max_cut_points);
    bp_series *mask = bp_panel_add_series(
        panel, (bp_series){"Sidelobe mask", BP_UPPER_LIMIT, .pen = {BP_BLACK, 0.9, BP_SOLID}},
        isnan(plot->pattern->max_sidelobe_db) ? 0 : count);
    bp_series *quiescent =
        bp_panel_add_curve(panel, "Quiescent pattern", (bp_pen){BP_GREY, 0.8, BP_DASHED}, count);
    bp_series *solved = bp_panel_add_curve(panel, "Beam", (bp_pen){BP_BLUE, 1.5, BP_SOLID}, count);
    double max_db = 0;
    for (size_t i = 0; i < count; i++) {
        double angle = get_sample_value(&x, i, count);
        bp_az_el angles = get_cut_direction(plot, kind, angle);
        double gain = bp_get_plot_gain_db(plot->pattern, &plot->pattern->solved, angles);
        max_db = bp_max(gain, max_db);
        bp_series_add_xy(solved, angle, gain);
        bp_series_add_xy(quiescent, angle,
                         bp_get_plot_gain_db(plot->pattern, &plot->pattern->quiescent, angles));
        bp_series_add_xy(mask, angle, bp_get_plot_mask_db(plot->pattern, angles));
    }
    panel->y = make_gain_scale(plot, max_db + headroom_db, curve_range_db);
    add_directions(plot, panel, &kind);
    return panel;
}

static void add_mainlobe_outline(const beam_plot *plot, bp_panel *panel) {
    const bp_direction_space *space = &plot->pattern->space;
    bp_series *edge =
        bp_panel_add_curve(panel, "Edge of the mask", (bp_pen){BP_BLACK, 0.9, BP_DASHED}, 2 * outline_points);
    double previous_azimuth_deg = NAN;
    for (int i = 0; i < outline_points; i++) {
        double angle_rad = 2 * M_PI * i / (outline_points - 1), u[3];
        double point[2] = {space->look[0] + bp_get_mainlobe_semi_axis(plot->pattern, 0) * cos(angle_rad),
                           space->look[1] + bp_get_mainlobe_semi_axis(plot->pattern, 1) * sin(angle_rad)};
        bp_unproject(space, point, u);
        bp_az_el angles = bp_compute_az_el(u);
        if (fabs(angles.deg[0] - previous_azimuth_deg) > 180)
            bp_series_add_point(edge, (bp_point){.x = NAN});
        previous_azimuth_deg = angles.deg[0];
        bool is_invisible = hypot(point[0], point[1]) > bp_get_visible_radius(space);
        bp_series_add_xy(edge, is_invisible ? NAN : angles.deg[0], angles.deg[1]);
    }
}

static bp_az_el get_cell_direction(const bp_panel *panel, size_t cell) {
    const bp_raster *raster = &panel->raster;
    return (bp_az_el){{get_sample_value(&panel->x, cell % raster->column_count, raster->column_count),
                       get_sample_value(&panel->y, cell / raster->column_count, raster->row_count)}};
}

static bool is_sidelobe_peak(const beam_plot *plot, const bp_panel *panel, size_t cell, size_t radius) {
    const bp_raster *raster = &panel->raster;
    size_t row = cell / raster->column_count, column = cell % raster->column_count;
    for (size_t y = row - bp_min_size(row, radius); y <= row + radius && y < raster->row_count; y++)
        for (size_t x = column - bp_min_size(column, radius);
             x <= column + radius && x < raster->column_count; x++) {
            size_t other = y * raster->column_count + x;
            double difference_db = raster->values[other] - raster->values[cell];
            /* Ties, as between all cells at a pole, go to the lowest index. */
            if (difference_db > (other < cell ? -1e-9 : 1e-9) &&
                !isnan(bp_get_plot_mask_db(plot->pattern, get_cell_direction(panel, other))))
                return false;
        }
    return true;
}

/* Marks each lobe that exceeds the mask, because the colour scale cannot show a small excess. */
static void mark_violations(const beam_plot *plot, bp_panel *panel) {
    const bp_raster *raster = &panel->raster;
    size_t half_lobe_cells =
        raster->column_count / count_samples(plot, &panel->x, 2, 8, (double)raster->column_count);
    bp_series *markers = bp_panel_add_series(
        panel, (bp_series){"Lobe over the mask", BP_POINTS, {.colour = BP_WHITE}, .marker = BP_TRIANGLE},
        max_violation_markers);
    for (size_t cell = 0; cell < raster->column_count * raster->row_count; cell++) {
        bp_az_el angles = get_cell_direction(panel, cell);
        if (raster->values[cell] > bp_get_plot_mask_db(plot->pattern, angles) + mask_tolerance_db &&
            is_sidelobe_peak(plot, panel, cell, half_lobe_cells))
            bp_series_add_xy(markers, angles.deg[0], angles.deg[1]);
    }
}

static void add_map(const beam_plot *plot, bp_scale x, bp_scale y) {
    bp_panel *panel = bp_figure_add_panel(plot->figure, map_height, x, y);
    size_t column_count = count_samples(plot, &x, map_points_per_lobe, x.high - x.low + 1, max_map_points);
    size_t row_count = count_samples(plot, &y, map_points_per_lobe, y.high - y.low + 1, max_map_points);
    double *gains = BP_NEW(&plot->figure->arena, double, (column_count * row_count)), max_db = 0;
    if (!gains)
        return;
    panel->raster = (bp_raster){column_count, row_count, gains, {x.low, x.high}};
    for (size_t cell = 0; cell < column_count * row_count; cell++) {
        gains[cell] =
            bp_get_plot_gain_db(plot->pattern, &plot->pattern->solved, get_cell_direction(panel, cell));
        max_db = bp_max(gains[cell], max_db);
    }
    panel->z = make_gain_scale(plot, max_db, map_range_db);
    if (!isnan(plot->pattern->max_sidelobe_db)) {
        add_mainlobe_outline(plot, panel);
        mark_violations(plot, panel);
    }
    add_directions(plot, panel, nullptr);
}

static void add_panels(const beam_plot *plot) {
    const bp_direction_space *space = &plot->pattern->space;
    const double nearly_one = 1 - 1e-6;
    bool faces_x = !bp_covers_sphere(space) && space->basis[2][0] > nearly_one;
    bool faces_z = !bp_covers_sphere(space) && space->basis[2][2] > nearly_one;
    bp_scale azimuth = {"Azimuth (°)", BP_DEGREE_TICKS, faces_x ? -90 : -180, faces_x ? 90 : 180};
    bp_scale elevation = {"Elevation (°)", BP_DEGREE_TICKS, faces_z ? 0 : -90, 90};
    if (plot->pattern->model->manifold.element_count == 1) {
        add_cut(plot, AZIMUTH, single_cut_height, (bp_scale){azimuth.label, BP_DEGREE_TICKS, -180, 180});
        return;
    }
    if (space->dimensions == 1) {
        bool is_azimuth = faces_x && space->basis[0][1] > nearly_one;
        add_cut(plot, BROADSIDE, single_cut_height,
                is_azimuth ? azimuth : (bp_scale){"Angle from broadside (°)", BP_DEGREE_TICKS, -90, 90});
        return;
    }
    bp_az_el look = bp_get_look_angles(plot->pattern);
    add_map(plot, azimuth, elevation);
    add_cut(plot, AZIMUTH, cut_height, azimuth)->title =
        bp_figure_format(plot->figure, "At elevation %.4g°", look.deg[1]);
    add_cut(plot, ELEVATION, 0, elevation)->title =
        bp_figure_format(plot->figure, "At azimuth %.4g°", look.deg[0]);
}

static bp_status build_figure(bp_figure *figure, const void *context, bp_error *error) {
    const bp_solved_frame *frame = context;
    const bp_beam_summary *summary = frame->summary;
    bp_plot_pattern pattern;
    BP_TRY(bp_plot_pattern_create(&pattern, frame, &figure->arena, error));
    beam_plot plot = {figure, &pattern};
    add_panels(&plot);

    figure->title = "Beam pattern";
    bp_figure_add_metric(figure, "Frame", (double)summary->report.frame, 0, "");
    bp_figure_add_metric(figure, "look gain:", pattern.look_gain_db, 1, " dB");
    bp_figure_add_metric(figure, "peak sidelobe:", summary->peak_sidelobe_db, 1, " dB");
    bp_figure_add_metric(figure, "estimated SINR:", summary->sinr_db, 1, " dB");
    if (summary->report.outcome == BP_FRAME_MASK_NOT_MET)
        bp_append_message(figure->subtitle, "; the mask is not met");
    if (strcmp(summary->model, "array-errors") == 0 || strcmp(summary->model, "subspace") == 0)
        bp_append_message(
            figure->subtitle,
            "\nThe data shows errors in the array, so its true pattern may differ from this one");
    return BP_OK;
}

bp_status bp_plot_beam(const bp_picture *picture, const bp_solved_frame *frame, bp_error *error) {
    return bp_figure_render(picture, build_figure, frame, error);
}

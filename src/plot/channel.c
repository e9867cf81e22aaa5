/* Plots the power delay profile and the angle-delay maps of one frame. */
#include "channel/channel.h"
#include "plot/axes.h"
#include <stdlib.h>

constexpr size_t max_annotated_paths = 10;

constexpr double profile_height = 175;
constexpr double map_height = 130;
constexpr double shared_axis_height = 24;   /* points */
constexpr double margin_cells = 5;          /* resolution cells before the first path */
constexpr double max_profile_range_db = 80; /* lower levels are rounding error */
constexpr double max_map_range_db = 40;     /* limit of the colour scale */
constexpr double min_map_range_db = 12;     /* above the noise floor, so that pure noise stays dark */
constexpr double below_floor_db = 8;
constexpr double headroom_db = 5;

const bp_option bp_delay_options[] = {
    {"delay", BP_OPTION_RANGE, "MIN:MAX", "ns", .help = "delay range to plot; default covers the paths",
     .low = -1e10, .high = 1e10},
    {"window", BP_OPTION_CHOICE, "hann|none", .fallback = "hann",
     .help = "frequency window; none has twice the resolution, with sidelobes at -13 dB"},
    {},
};

/* In the order of bp_angle. */
const bp_option bp_map_options[] = {
    {"angle", BP_OPTION_CHOICE, "aoa|eoa|aod|eod",
     .help = "map only this angle; default is every measured angle"},
    {},
};

typedef struct channel_request {
    const bp_solved_frame *frame;
    bp_channel_views views;
} channel_request;

typedef struct channel_plot {
    bp_figure *figure;
    const bp_channel *channel;
    const bp_complex *measured, *residual;
    const bp_path *paths;
    size_t path_count;
    double noise_db;
    bp_map_request map_request;
} channel_plot;

/* The default range runs from just before the first path to well after the last, to include diffuse power. */
static void select_delay_range(channel_plot *plot) {
    const bp_band *band = &plot->channel->link.band;
    double *range = plot->map_request.delay_ns, first_m = INFINITY, last_m = -INFINITY;
    if (bp_settings_range(plot->figure->options, "delay", range))
        return;
    bool wraps = bp_band_wraps(band);
    for (const bp_path *path = plot->paths; path < plot->paths + plot->path_count; path++) {
        double distance_m =
            wraps ? plot->paths->distance_m - plot->paths->excess_distance_m + path->excess_distance_m
                  : path->distance_m;
        first_m = bp_min(first_m, distance_m);
        last_m = bp_max(last_m, distance_m);
    }
    double range_m[2] = {band->range_m[0], band->range_m[1]};
    if (plot->path_count) {
        double spread_m = last_m - first_m, before_m = margin_cells * band->tap_m + spread_m / 20;
        double after_m = 2 * before_m + spread_m / 3;
        double margin_scale = bp_min(1, (bp_band_get_period_m(band) - spread_m) / (before_m + after_m));
        range_m[0] = first_m - margin_scale * before_m;
        range_m[1] = last_m + margin_scale * after_m;
    }
    for (int i = 0; i < 2; i++)
        range[i] = range_m[i] * BP_NANOSECONDS_PER_METRE;
}

/* On a uniform frequency grid, returns the alias of the delay nearest the centre of the plotted range. */
static double unwrap_delay(const channel_plot *plot, const bp_path *path) {
    const bp_band *band = &plot->channel->link.band;
    double period_ns = bp_band_get_period_m(band) * BP_NANOSECONDS_PER_METRE;
    double middle_ns = (plot->map_request.delay_ns[0] + plot->map_request.delay_ns[1]) / 2;
    return band->on_grid ? middle_ns + remainder(path->delay_ns - middle_ns, period_ns) : path->delay_ns;
}

static bp_status compute_map(const channel_plot *plot, const bp_complex *frame, bp_angle angle,
                             bp_power_map *map, bp_error *error) {
    bp_map_request map_request = plot->map_request;
    map_request.angle = angle;
    BP_TRY(bp_channel_map(plot->channel, frame, &map_request, map, error));
    return bp_arena_adopt(&plot->figure->arena, map->power_db, free) ? BP_OK : bp_out_of_memory(error);
}

static double find_peak_db(const bp_power_map *map) {
    double peak = -INFINITY;
    for (size_t i = 0; i < map->angle_count * map->delay_count; i++)
        peak = bp_max(peak, map->power_db[i]);
    return peak;
}

static bp_scale make_delay_scale(const channel_plot *plot, bool is_labelled) {
    return (bp_scale){is_labelled ? "Delay (ns)" : nullptr, BP_LINEAR, plot->map_request.delay_ns[0],
                      plot->map_request.delay_ns[1]};
}

/* `map` is one-dimensional: along delay if `angle` is BP_NO_ANGLE, otherwise along that angle. */
static void add_curve(bp_panel *panel, bp_series style, const bp_power_map *map, bp_angle angle) {
    size_t count = map->angle_count * map->delay_count;
    const double *limits = angle == BP_NO_ANGLE ? map->delay_ns : map->angle_deg;
    bp_series *curve = bp_panel_add_series(panel, style, count);
    for (size_t i = 0; i < count; i++)
        bp_series_add_xy(curve, limits[0] + (limits[1] - limits[0]) * (double)i / (double)(count - 1),
                         map->power_db[i]);
}

static const char *format_path_index(const channel_plot *plot, size_t path) {
    return path < max_annotated_paths ? bp_figure_format(plot->figure, "%zu", path) : nullptr;
}

/* Plots power against delay or, for a single tone, against `angle`. */
static bp_status add_profile(const channel_plot *plot, bp_angle angle, bp_scale x, bp_error *error) {
    bp_power_map measured, residual;
    BP_TRY(compute_map(plot, plot->measured, angle, &measured, error));
    BP_TRY(compute_map(plot, plot->residual, angle, &residual, error));
    if (angle != BP_NO_ANGLE)
        x = (bp_scale){x.label, x.spacing, measured.angle_deg[0], measured.angle_deg[1]};
    double floor_db = plot->noise_db + measured.noise_gain_db;
    double max_db =
        headroom_db + bp_max(find_peak_db(&measured), plot->path_count ? plot->paths[0].power_db : -INFINITY);
    double range_db = bp_clamp(max_db - floor_db + below_floor_db, 2 * below_floor_db, max_profile_range_db);
    bp_panel *panel = bp_figure_add_panel(plot->figure, profile_height - (x.label ? 0 : shared_axis_height),
                                          x, bp_make_db_scale(plot->figure, "Power (dB)", max_db, range_db));
    add_curve(panel, (bp_series){"Measured", BP_CURVE, .pen = {BP_BLUE, 1.5, BP_SOLID}}, &measured, angle);
    add_curve(panel, (bp_series){"Residual", BP_CURVE, .pen = {BP_ORANGE, 1, BP_SOLID}}, &residual, angle);
    bp_series *noise = bp_panel_add_curve(panel, "Noise", (bp_pen){BP_BLACK, 0.7, BP_DOTTED}, 2);
    for (int i = 0; i < 2 && floor_db > panel->y.low; i++)
        bp_series_add_xy(noise, i ? x.high : x.low, floor_db);
    bp_series *stems = bp_panel_add_series(
        panel,
        (bp_series){"Paths, numbered by power", BP_STEMS, {BP_VERMILION, 0.8, BP_SOLID}, .marker = BP_CIRCLE},
        plot->path_count);
    for (const bp_path *path = plot->paths; path < plot->paths + plot->path_count; path++)
        bp_series_add_point(
            stems,
            (bp_point){angle == BP_NO_ANGLE ? unwrap_delay(plot, path) : bp_get_path_angle(path, angle),
                       path->power_db, .annotation = format_path_index(plot, stems->count)});
    return BP_OK;
}

static bp_status add_map(const channel_plot *plot, bp_angle angle, bool is_last, bp_error *error) {
    bp_power_map map;
    BP_TRY(compute_map(plot, plot->measured, angle, &map, error));
    bp_scale y = bp_get_angle_scale(angle);
    y.low = map.angle_deg[0];
    y.high = map.angle_deg[1];
    bp_panel *panel = bp_figure_add_panel(plot->figure, map_height + (is_last ? shared_axis_height : 0),
                                          make_delay_scale(plot, is_last), y);
    double floor_db = plot->noise_db + map.noise_gain_db,
           max_db = ceil(fmax(find_peak_db(&map), floor_db + min_map_range_db));
    panel->z = bp_make_db_scale(plot->figure, "Power (dB)", max_db,
                                bp_clamp(max_db - floor_db, min_map_range_db, max_map_range_db));
    panel->raster =
        (bp_raster){map.delay_count, map.angle_count, map.power_db, {map.delay_ns[0], map.delay_ns[1]}};
    bp_series *markers = bp_panel_add_series(
        panel,
        (bp_series){"Paths, numbered by power", BP_POINTS, {.colour = BP_VERMILION}, .marker = BP_CIRCLE},
        plot->path_count);
    for (const bp_path *path = plot->paths; path < plot->paths + plot->path_count; path++)
        bp_series_add_point(markers, (bp_point){unwrap_delay(plot, path), bp_get_path_angle(path, angle),
                                                .annotation = format_path_index(plot, markers->count)});
    return BP_OK;
}

static bp_status add_panels(const channel_plot *plot, bp_channel_views views, bp_error *error) {
    const bp_settings *options = plot->figure->options;
    bool has_delay = plot->channel->link.has_delay;
    int selected_angle = bp_settings_choice(options, "angle");
    bp_angle angles[BP_NO_ANGLE];
    size_t count = 0;
    for (bp_angle angle = BP_AOA; angle < BP_NO_ANGLE && (views & BP_MAPS || !has_delay); angle++)
        if (bp_channel_measures(plot->channel, angle) && (selected_angle < 0 || selected_angle == (int)angle))
            angles[count++] = angle;
    if (count == 0 && selected_angle >= 0)
        return bp_fail(error, BP_ERROR_USAGE, "--angle %s: the configuration does not measure this angle",
                       bp_settings_text(options, "angle"));
    if (count == 0 && (views == BP_MAPS || !has_delay))
        return bp_fail(error, BP_ERROR_USAGE, "the configuration measures no angle%s",
                       has_delay ? ": give --rx or --tx, or use 'plot profile'" : " and no delay");
    plot->figure->title = !has_delay         ? "Angle profile"
                          : count == 0       ? "Delay profile"
                          : views == BP_MAPS ? "Angle–delay map"
                                             : "Delay profile and angle–delay map";
    if (views & BP_PROFILE && has_delay)
        BP_TRY(add_profile(plot, BP_NO_ANGLE, make_delay_scale(plot, count == 0), error));
    for (size_t i = 0; i < count; i++)
        BP_TRY(has_delay ? add_map(plot, angles[i], i + 1 == count, error)
                         : add_profile(plot, angles[i], bp_get_angle_scale(angles[i]), error));
    return BP_OK;
}

static bp_status build_figure(bp_figure *figure, const void *context, bp_error *error) {
    const channel_request *request = context;
    const bp_solved_frame *frame = request->frame;
    const bp_paths_summary *summary = frame->summary;
    const bp_plan_info *info = bp_plan_describe(frame->plan);
    bp_shape shape = info->frame_shape;
    bp_channel *channel = nullptr;
    BP_TRY(bp_channel_create(frame->settings, &shape, &channel, error));
    bp_arena_adopt(&figure->arena, channel, bp_release_channel);
    bp_complex *measured = BP_NEW(&figure->arena, bp_complex, info->frame_size);
    bp_complex *residual = BP_NEW(&figure->arena, bp_complex, info->frame_size);
    BP_TRY(bp_arena_status(&figure->arena, error));
    channel_plot plot = {figure,
                         channel,
                         measured,
                         residual,
                         frame->rows,
                         (size_t)summary->report.row_count,
                         summary->noise_db,
                         {.is_windowed = bp_settings_choice(figure->options, "window") < 1,
                          .thread_count = info->worker_count}};
    bp_channel_residual(channel, frame->samples, nullptr, 0, measured);
    bp_channel_residual(channel, frame->samples, plot.paths, plot.path_count, residual);
    select_delay_range(&plot);
    bp_figure_add_metric(figure, "Frame", (double)summary->report.frame, 0, "");
    bp_figure_add_metric(figure, "paths found:", (double)plot.path_count, 0, "");
    bp_figure_add_metric(figure, "energy explained:", 100 * summary->explained, 1, "%");
    bp_figure_add_metric(figure, "noise per sample:", summary->noise_db, 1, " dB");
    return add_panels(&plot, request->views, error);
}

bp_status bp_plot_channel(const bp_picture *picture, const bp_solved_frame *frame, bp_channel_views views,
                          bp_error *error) {
    return bp_figure_render(picture, build_figure, &(channel_request){frame, views}, error);
}

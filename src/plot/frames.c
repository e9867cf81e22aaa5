/* Plots path parameters against frame number. */
#include "plot/axes.h"

constexpr double panel_height = 115;
constexpr double axis_height = 24; /* points */
constexpr double min_range_db = 6;
constexpr double max_range_db = 40;

/* The values of bp_angle lie between these. */
enum { DELAY = -1, DOPPLER = BP_NO_ANGLE };

typedef struct frames_request {
    const bp_path *paths;
    size_t count;
} frames_request;

static double get_quantity(const bp_path *path, int quantity) {
    return quantity == DELAY     ? path->delay_ns
           : quantity == DOPPLER ? path->doppler_hz
                                 : bp_get_path_angle(path, (bp_angle)quantity);
}

static bp_scale get_quantity_scale(int quantity) {
    return quantity == DELAY     ? (bp_scale){.label = "Delay (ns)"}
           : quantity == DOPPLER ? (bp_scale){.label = "Doppler shift (Hz)"}
                                 : bp_get_angle_scale((bp_angle)quantity);
}

/* Simulated ground truth has 0 for the angles and Doppler shift that its link does not measure. */
static bool is_present(const frames_request *request, int quantity, bool accepts_zero) {
    for (size_t i = 0; i < request->count; i++) {
        double value = get_quantity(&request->paths[i], quantity);
        if (!isnan(value) && (accepts_zero || value != 0))
            return true;
    }
    return request->count == 0 && quantity == DELAY;
}

static bool is_shown(const frames_request *request, int quantity) {
    bool is_all_zero = true;
    for (int other = DELAY; other <= DOPPLER && is_all_zero; other++)
        is_all_zero = !is_present(request, other, false);
    return is_present(request, quantity, is_all_zero);
}

static bp_status build_figure(bp_figure *figure, const void *context, bp_error *error) {
    const frames_request *request = context;
    const bp_path *end = request->paths + request->count;
    double max_db = -INFINITY, min_db = INFINITY, first_frame = request->count ? INFINITY : 0, last_frame = 0;
    for (const bp_path *path = request->paths; path < end; path++) {
        max_db = bp_max(path->power_db, max_db);
        min_db = bp_min(path->power_db, min_db);
        first_frame = bp_min(first_frame, (double)path->frame);
        last_frame = bp_max(last_frame, (double)path->frame);
    }
    double margin = bp_max(0.5, (last_frame - first_frame) / 100);
    bp_scale frame_scale = {nullptr, BP_INTEGER_TICKS, first_frame - margin, last_frame + margin};
    bp_scale power_scale =
        bp_make_db_scale(figure, "Power (dB)", max_db, bp_clamp(max_db - min_db, min_range_db, max_range_db));
    figure->title = "Paths over frames";
    bp_figure_add_metric(figure, "Paths:", (double)request->count, 0, "");
    bp_panel *panel = nullptr;
    for (int quantity = DELAY; quantity <= DOPPLER; quantity++) {
        if (!is_shown(request, quantity))
            continue;
        panel = bp_figure_add_panel(figure, panel_height, frame_scale, get_quantity_scale(quantity));
        panel->z = power_scale;
        bp_series *markers = bp_panel_add_series(
            panel, (bp_series){.marker = BP_CIRCLE, .is_colour_mapped = true}, request->count);
        for (const bp_path *path = request->paths; path < end; path++)
            bp_series_add_point(
                markers, (bp_point){(double)path->frame, get_quantity(path, quantity), .z = path->power_db});
    }
    if (!panel)
        return bp_fail(error, BP_ERROR_DATA, "the paths have no delay, angle or Doppler shift to draw");
    panel->x.label = "Frame";
    panel->height += axis_height;
    return BP_OK;
}

bp_status bp_plot_frames(const bp_picture *picture, const bp_path *paths, size_t count, bp_error *error) {
    return bp_figure_render(picture, build_figure, &(frames_request){paths, count}, error);
}

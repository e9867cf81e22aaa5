/* Plots one frame of a run. */
#include "stream/warnings.h"
#include <beampath/tasks.h>
#include <inttypes.h>
#include <math.h>

const bp_option bp_frame_options[] = {
    {"frame", BP_OPTION_INTEGER, "N", .help = "the frame to draw, from 0; default is the first usable one",
     .low = 0, .high = 1e15},
    {0},
};

/* Observer that plots the requested frame and then cancels the run. */
typedef struct frame_plotter {
    const bp_picture *output;
    bp_channel_views views; /* 0 for a beam */
    bp_listener listener;
    double frame_index; /* NaN for the first usable frame */
    bp_solved_frame frame;
    bool is_plotted;
} frame_plotter;

static bp_status start_plotter(void *context, const bp_settings *settings, const bp_plan *plan,
                               const bp_layout *layout, bp_error *error) {
    frame_plotter *plotter = context;
    plotter->frame = (bp_solved_frame){settings, .plan = plan};
    if (layout->frame_count && plotter->frame_index >= (double)layout->frame_count)
        return bp_fail(error, BP_ERROR_DATA, "--frame %.0f: the last frame is %zu", plotter->frame_index,
                       layout->frame_count - 1);
    return BP_OK;
}

static bp_status plot_frame(frame_plotter *plotter, bp_error *error) {
    const bp_frame_report *report = plotter->frame.summary;

    if (!bp_outcome_is_usable(report->outcome))
        return bp_fail(error, BP_ERROR_DATA, "frame %" PRId64 " cannot be drawn: %s", report->frame,
                       bp_outcome_meaning(report->outcome));
    bp_deliver_frame_warnings(&(bp_warning_limiter){}, &plotter->listener, plotter->frame.plan, report, 1);
    BP_TRY(plotter->views ? bp_plot_channel(plotter->output, &plotter->frame, plotter->views, error)
                          : bp_plot_beam(plotter->output, &plotter->frame, error));
    plotter->is_plotted = true;
    return bp_fail(error, BP_ERROR_CANCELLED, "the later frames are not needed");
}

static bp_status find_and_plot_frame(void *context, const bp_batch *batch, bp_error *error) {
    frame_plotter *plotter = context;
    const bp_plan_info *info = bp_plan_describe(plotter->frame.plan);
    const char *rows = batch->rows;
    for (size_t i = 0; i < batch->frame_count; i++) {
        const bp_frame_report *report =
            (const void *)((const char *)batch->summaries + i * info->summaries.row_size);
        plotter->frame.samples = batch->frames + i * info->frame_size;
        plotter->frame.rows = rows;
        plotter->frame.summary = report;
        if (isnan(plotter->frame_index) ? bp_outcome_is_usable(report->outcome)
                                        : (double)report->frame == plotter->frame_index)
            return plot_frame(plotter, error);
        rows += (size_t)report->row_count * info->rows.row_size;
    }
    return BP_OK;
}

/* Drops frame warnings, because only one frame is plotted. */
static void forward_run_warning(void *context, const bp_warning *warning) {
    if (warning->frame_count == 0)
        bp_deliver_warning(&((const frame_plotter *)context)->listener, warning);
}

static bp_status run_and_plot(bp_file_run request, bp_channel_views views, bp_error *error) {
    const bp_picture output = {request.outputs, request.options};
    BP_TRY(bp_picture_check(&output, error));
    frame_plotter plotter = {&output, views, request.listener,
                             .frame_index = bp_settings_number(request.options, "frame")};
    bool needs_earlier_frames = isnan(plotter.frame_index) || bp_settings_flag(request.job, "warm-start");
    request.first_frame = needs_earlier_frames ? 0 : (size_t)plotter.frame_index;
    request.skips_tables = true;
    request.listener = (bp_listener){.context = &plotter, .on_warning = forward_run_warning};
    request.observer = (bp_observer){&plotter, start_plotter, find_and_plot_frame, nullptr};
    bp_status status = bp_run_files(&request, error);
    if (status == BP_OK)
        return bp_fail(error, BP_ERROR_DATA, "--frame %.0f: the input ends before it", plotter.frame_index);
    return plotter.is_plotted ? BP_OK : status;
}

bp_status bp_draw_channel(const bp_file_run *request, bp_channel_views views, bp_error *error) {
    return run_and_plot(*request, views, error);
}

static bp_status assess_and_plot(bp_file_run request, bp_settings *job, bp_error *error) {
    BP_TRY(bp_settings_copy(job, request.job, error));
    BP_TRY(bp_settings_set(job, "assess", "true", error));
    BP_TRY(bp_settings_set(job, "no-data", request.input_count || request.array ? "false" : "true", error));
    request.job = job;
    return run_and_plot(request, 0, error);
}

bp_status bp_draw_beam(const bp_file_run *request, bp_error *error) {
    bp_settings *job = nullptr;
    BP_TRY(bp_settings_create(bp_beam_schema(), &job, error));
    bp_status status = assess_and_plot(*request, job, error);
    bp_settings_destroy(job);
    return status;
}

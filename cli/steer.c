/* `steer` and `plot steer`: a beam from estimated paths, as a table or a plot. */
#include "command.h"

#include <beampath/tasks.h>
#include <stdlib.h>

static const bp_option summary_options[] = {
    {"summary", BP_OPTION_TEXT, "FILE", .help = "also write one row per frame, with the depth of each null"},
    {},
};

typedef struct steering_output {
    const invocation *call;
    bp_table *weights, *summaries;
} steering_output;

static bp_status write_beam(void *context, const bp_plan *plan, const bp_steered_beam *beam,
                            bp_error *error) {
    steering_output *output = context;
    if (!output->weights)
        BP_TRY(bp_tables_open(output->call->outputs, output->call->options, bp_plan_describe(plan),
                              &output->weights, &output->summaries, error));
    BP_TRY(bp_table_write(output->weights, beam->weights, (size_t)beam->summary.report.row_count, error));
    return output->summaries ? bp_table_write(output->summaries, &beam->summary, 1, error) : BP_OK;
}

static bp_status draw_beam(void *context, const bp_plan *plan, const bp_steered_beam *beam, bp_error *error) {
    const invocation *call = ((const steering_output *)context)->call;
    if (beam->summary.report.row_count == 0)
        return BP_OK;
    const bp_solved_frame frame = {.plan = plan, .rows = beam->weights, .summary = &beam->summary};
    BP_TRY(bp_plot_beam(&(bp_picture){call->outputs, call->options}, &frame, error));
    return BP_ERROR_CANCELLED;
}

static bp_status select_frame(const invocation *call, bp_steering_task *task, bp_error *error) {
    int64_t frame = (int64_t)bp_settings_number(call->options, "frame");
    while (task->path_count > 0 && task->paths[task->path_count - 1].frame > frame)
        task->path_count--;
    for (; task->path_count > 0 && task->paths->frame < frame; task->path_count--)
        task->paths++;
    if (task->path_count == 0)
        return bp_fail(error, BP_ERROR_DATA, "there is no path in frame %lld", (long long)frame);
    return BP_OK;
}

static bp_status run_task(const invocation *call, bp_beam_taker *on_beam, bp_error *error) {
    bp_rows_file list;
    BP_TRY(bp_paths_read(call->inputs[0], &list, error));
    bp_steering_task task = {
        call->settings[0], list.rows, list.count, call->listener, &(steering_output){.call = call}, on_beam};
    bp_status status = bp_settings_has(call->options, "frame") ? select_frame(call, &task, error) : BP_OK;
    if (status == BP_OK)
        status = bp_steer_list(&task, error);
    free(list.rows);
    return status == BP_ERROR_DATA ? bp_blame(error, status, call->inputs[0]) : status;
}

static bp_status run_steer(const invocation *call, bp_error *error) {
    return run_task(call, write_beam, error);
}
static bp_status plot_steer(const invocation *call, bp_error *error) {
    return run_task(call, draw_beam, error);
}

const command steer_command = {
    .name = "steer",
    .arguments = "PATHS.csv",
    .summary = "compute phase-shifter settings that steer at one path and null the others",
    .details = "The input is the output of 'beampath paths'. There is one beam per frame, in the format of "
               "'beampath beam'. The array need not be the one that measured the paths, but it must have the "
               "same axes.",
    .examples = "beampath steer paths.csv --array ula:16 --summary summary.csv\n"
                "beampath steer paths.csv --array ura:8x8 --end tx --path 1 --bits 6",
    .min_inputs = 1,
    .max_inputs = 1,
    .schemas = {bp_steering_schema},
    .groups = {bp_table_options, summary_options},
    .run = run_steer,
};

const command plot_steer_command = {
    .name = "plot steer",
    .arguments = "PATHS.csv",
    .summary = "draw the beam that steers at one path and nulls the others",
    .examples = "beampath plot steer paths.csv --array ula:16 --path 1 -o beam.png",
    .min_inputs = 1,
    .max_inputs = 1,
    .schemas = {bp_steering_schema},
    .groups = {bp_picture_options, bp_frame_options, bp_level_options},
    .run = plot_steer,
};

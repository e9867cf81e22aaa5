#include "command.h"

#include <beampath/tasks.h>
#include <stdlib.h>

static const bp_option axes_options[] = {
    {"axes", BP_OPTION_TEXT, "LIST", .help = "the input's axes in order, comma-separated"},
    {},
};

static bp_picture make_plot_output(const invocation *call) {
    return (bp_picture){call->outputs, call->options};
}

static bp_status plot_channel(const invocation *call, bp_channel_views views, bp_error *error) {
    bp_file_run request = make_file_run(call);
    return bp_draw_channel(&request, views, error);
}

static bp_status plot_profile(const invocation *call, bp_error *error) {
    return plot_channel(call, BP_PROFILE, error);
}
static bp_status plot_map(const invocation *call, bp_error *error) {
    return plot_channel(call, BP_MAPS, error);
}
static bp_status plot_paths(const invocation *call, bp_error *error) {
    return plot_channel(call, BP_PROFILE_AND_MAPS, error);
}

static bp_status plot_beam(const invocation *call, bp_error *error) {
    bp_file_run request = make_file_run(call);
    return bp_draw_beam(&request, error);
}

static bp_status plot_frames(const invocation *call, bp_error *error) {
    const bp_picture output = make_plot_output(call);
    bp_rows_file list;
    BP_TRY(bp_paths_read(call->inputs[0], &list, error));
    bp_status status = bp_plot_frames(&output, list.rows, list.count, error);
    free(list.rows);
    return status;
}

static bp_status plot_training(const invocation *call, bp_error *error) {
    const bp_picture output = make_plot_output(call);
    return bp_plot_training(&output, call->inputs[0], error);
}

static bp_status plot_evaluation(const invocation *call, bp_error *error) {
    const bp_picture output = make_plot_output(call);
    return bp_plot_evaluation(&output, call->inputs[0], error);
}

#define CHANNEL_PLOT_FIELDS                                                                                  \
    .arguments = "INPUT...", .min_inputs = 1, .max_inputs = unlimited_inputs, .schemas = {bp_paths_schema},  \
    .details = "Accepts the input and options of 'beampath paths', and draws one frame."
#define FRAME_PLOT_GROUPS                                                                                    \
    bp_reader_options, axes_options, bp_picture_options, bp_frame_options, bp_level_options

const command plot_paths_command = {
    .name = "plot paths",
    .summary = "draw a channel's delay profile above its angle-delay maps",
    .examples = "beampath plot paths channel.npy --preset mimo4x4 -o paths.png",
    CHANNEL_PLOT_FIELDS,
    .groups = {FRAME_PLOT_GROUPS, bp_delay_options, bp_map_options},
    .run = plot_paths,
};

const command plot_profile_command = {
    .name = "plot profile",
    .summary = "draw a channel's delay profile, with its paths and the residual",
    .examples = "beampath plot profile channel.npy --preset mimo4x4 --frame 3 -o profile.svg",
    CHANNEL_PLOT_FIELDS,
    .groups = {FRAME_PLOT_GROUPS, bp_delay_options},
    .run = plot_profile,
};

const command plot_map_command = {
    .name = "plot map",
    .summary = "draw a channel's power against angle and delay, with its paths",
    .examples = "beampath plot map channel.npy --preset mimo4x4 --angle aoa -o map.pdf",
    CHANNEL_PLOT_FIELDS,
    .groups = {FRAME_PLOT_GROUPS, bp_delay_options, bp_map_options},
    .run = plot_map,
};

const command plot_frames_command = {
    .name = "plot frames",
    .arguments = "PATHS.csv",
    .summary = "draw the delays and angles of paths over frames",
    .examples = "beampath plot frames paths.csv -o frames.png",
    .min_inputs = 1,
    .max_inputs = 1,
    .groups = {bp_picture_options, bp_level_options},
    .run = plot_frames,
};

const command plot_beam_command = {
    .name = "plot beam",
    .arguments = "[INPUT...]",
    .summary = "draw a beam's pattern, with its mask, look direction and interferers",
    .details = "Accepts the input and options of 'beampath beam', and draws one frame.",
    .examples = "beampath plot beam capture.npy --preset ula10 --look 10 -o beam.png\n"
                "beampath plot beam --array ura:8x8 --look 20,-10 --null -30,15 --sidelobe -13 -o beam.pdf",
    .max_inputs = unlimited_inputs,
    .schemas = {bp_beam_schema},
    .groups = {FRAME_PLOT_GROUPS, bp_recording_options},
    .run = plot_beam,
};

const command plot_training_command = {
    .name = "plot training",
    .arguments = "CURVE.csv",
    .summary = "draw the loss curves written by 'train --curve'",
    .examples = "beampath plot training curve.csv -o training.png",
    .min_inputs = 1,
    .max_inputs = 1,
    .groups = {bp_picture_options},
    .run = plot_training,
};

const command plot_evaluation_command = {
    .name = "plot evaluation",
    .arguments = "RESULTS.csv",
    .summary = "draw the figures of either paper from the output of 'evaluate'",
    .examples = "beampath plot evaluation results.csv --figure 4 -o figure4.pdf",
    .min_inputs = 1,
    .max_inputs = 1,
    .groups = {bp_picture_options, bp_evaluation_options},
    .run = plot_evaluation,
};

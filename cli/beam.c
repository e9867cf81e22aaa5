#include "command.h"

#include <beampath/beam.h>

static bp_status run_beam(const invocation *call, bp_error *error) {
    if (bp_settings_has(call->options, "summary"))
        BP_TRY(bp_settings_set(call->settings[0], "assess", "true", error));
    if (call->input_count == 0)
        BP_TRY(bp_settings_set(call->settings[0], "no-data", "true", error));
    else if (bp_settings_flag(call->settings[0], "no-data"))
        return bp_fail(error, BP_ERROR_USAGE, "--no-data accepts no input, but %s was given",
                       call->inputs[0]);
    bp_file_run request = make_file_run(call);
    return bp_run_files(&request, error);
}

const command beam_command = {
    .name = "beam",
    .arguments = "[INPUT...]",
    .summary = "compute phase-shifter settings that steer at the look direction and null interference",
    .details =
        "The input holds complex snapshots with the axes frame,element,sample, or covariance matrices. "
        "It may contain the desired signal. With no input, the beam is steered to --look and nulls "
        "the directions in --null.\n\n"
        "There is one row for each element. The output of the beam is w^H x for the weights w, which "
        "is the sum of amplitude exp(j phase) x: set the shifters to phase_deg.",
    .examples =
        "beampath beam capture.npy --array ula:10 --look 10 --summary summary.csv\n"
        "beampath beam recording.sigmf-meta --frame-length 200 --array ura:8x8 --look 20,-10 --bits 6\n"
        "beampath beam --array ula:16 --look 0 --null -40/25 --null-width 3 --sidelobe -12",
    .max_inputs = unlimited_inputs,
    .schemas = {bp_beam_schema},
    .groups = {bp_reader_options, bp_file_run_options, bp_recording_options, bp_table_options},
    .run = run_beam,
};

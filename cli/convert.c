#include "command.h"

static const bp_option convert_options[] = {
    {"output", BP_OPTION_TEXT, "FILE.npy", .help = "the file to write; default is standard output"},
    {},
};

static bp_status run_convert(const invocation *call, bp_error *error) {
    bp_reader *reader = nullptr;
    BP_TRY(bp_reader_open(call->inputs, call->input_count, call->options, &reader, error));
    bp_status status = bp_reader_select(reader, nullptr, error);
    if (status == BP_OK)
        status = bp_npy_copy(call->outputs, bp_settings_text(call->options, "output"), reader,
                             &call->progress, error);
    bp_reader_report(reader, &call->listener);
    bp_reader_close(reader);
    return status;
}

const command convert_command = {
    .name = "convert",
    .arguments = "INPUT...",
    .summary = "convert an array in any supported format to a NumPy file",
    .details = "The array keeps the values and the order of axes that its native tool shows: MATLAB's for "
               "MAT files; frequency, to-port, from-port for Touchstone; sample, channel for SigMF, whose "
               "integers are scaled "
               "to the range -1 to 1.",
    .examples = "beampath convert capture.mat --var run3.csi -o csi.npy\n"
                "beampath convert position*.s2p -o sweeps.npy",
    .min_inputs = 1,
    .max_inputs = unlimited_inputs,
    .groups = {bp_reader_options, convert_options},
    .run = run_convert,
};

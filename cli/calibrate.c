#include "command.h"

#include <beampath/tasks.h>
#include <stdlib.h>

static bp_status run_calibrate(const invocation *call, bp_error *error) {
    bp_file_run request = make_file_run(call);
    bp_correction *corrections = nullptr;
    bp_status status = bp_derive_corrections(&request, &corrections, &(size_t){}, error);
    free(corrections);
    return status;
}

const command calibrate_command = {
    .name = "calibrate",
    .arguments = "INPUT...",
    .summary = "estimate each element's gain, phase and delay from a source in a known direction",
    .details = "Measure one source with as little multipath as possible, and give its direction with --aoa "
               "and --eoa, or --aod and --eod for --end tx. Its distance and timing may change from frame to "
               "frame. The output is for `paths --rx-correction` or --tx-correction.",
    .examples = "beampath calibrate boresight.npy --freq 5.17e9:5.25e9 --tx ula:4 --rx ula:4 --aoa 0 -o "
                "rx-correction.csv",
    .min_inputs = 1,
    .max_inputs = unlimited_inputs,
    .schemas = {bp_channel_schema},
    .groups = {bp_correction_options, bp_reader_options, bp_file_run_options, bp_table_options},
    .run = run_calibrate,
};

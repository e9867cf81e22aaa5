#include "command.h"

bp_file_run make_file_run(const invocation *call) {
    return (bp_file_run){.inputs = call->inputs,
                         .input_count = call->input_count,
                         .job = call->settings[0],
                         .options = call->options,
                         .outputs = call->outputs,
                         .listener = call->listener,
                         .progress = call->progress};
}

bp_status open_table(const invocation *call, const bp_columns *columns, bp_table **table, bp_error *error) {
    return bp_table_open(call->outputs, bp_settings_text(call->options, "output"),
                         bp_settings_text(call->options, "format"), columns, table, error);
}

#include "command.h"

#include <beampath/path_study.h>
#include <stdlib.h>

static const bp_option mode_options[] = {
    {"truth", BP_OPTION_TEXT, "TRUTH.csv", .help = "the true paths to score RESULT.csv against"},
    {"figures", BP_OPTION_FLAG, .help = "write the curves of the NN-CLEAN paper's figures 4, 5 and 6"},
    {},
};

static bp_status write_row(void *table, const void *row, bp_error *error) {
    BP_TRY(bp_table_write(table, row, 1, error));
    return bp_table_flush(table, error);
}

static bool has_nonzero_frame(const bp_rows_file *list) {
    for (size_t row = 0; row < list->count; row++)
        if (((const bp_path *)list->rows)[row].frame != 0)
            return true;
    return false;
}

static bp_status score_files(const invocation *call, bp_rows_file lists[2], bp_error *error) {
    const char *paths[2] = {bp_settings_text(call->options, "truth"), call->inputs[0]};
    for (int i = 0; i < 2; i++) {
        bp_outputs_protect(call->outputs, paths[i]);
        BP_TRY(bp_rows_read(paths[i], bp_path_list_columns(), &lists[i], error));
    }
    for (int i = 0; i < 2; i++)
        if (!bp_rows_have(&lists[1 - i], bp_path_list_columns(), "frame") && has_nonzero_frame(&lists[i]))
            return bp_fail(error, BP_ERROR_DATA,
                           "%s has no column 'frame', but %s has frame numbers other than 0", paths[1 - i],
                           paths[i]);
    bp_path_score score;
    BP_TRY(bp_score_paths(call->settings[0], lists[0].rows, lists[0].count, lists[1].rows, lists[1].count,
                          &score, error));
    bp_table *table = nullptr;
    BP_TRY(open_table(call, bp_path_score_columns(), &table, error));
    return bp_table_write(table, &score, 1, error);
}

static bp_status run_evaluate_paths(const invocation *call, bp_error *error) {
    bool has_truth = bp_settings_has(call->options, "truth"),
         writes_figures = bp_settings_flag(call->options, "figures");
    if (has_truth != (call->input_count == 1))
        return bp_fail(error, BP_ERROR_USAGE, "scoring requires both files: RESULT.csv --truth TRUTH.csv");
    if (has_truth && writes_figures)
        return bp_fail(error, BP_ERROR_USAGE,
                       "--figures simulates its own channels, and accepts no input files");
    if (has_truth) {
        bp_rows_file lists[2] = {};
        bp_status status = score_files(call, lists, error);
        free(lists[0].rows);
        free(lists[1].rows);
        return status;
    }
    bp_table *table = nullptr;
    BP_TRY(open_table(call, writes_figures ? bp_figure_point_columns() : bp_path_score_columns(), &table,
                      error));
    bp_study_sink sink = {table, write_row, log_warning, call->progress};
    return (writes_figures ? bp_path_figures_run : bp_path_study_run)(call->settings[0], &sink, error);
}

const command evaluate_paths_command = {
    .name = "evaluate paths",
    .arguments = "[RESULT.csv]",
    .summary = "score estimated paths against ground truth, or compare the methods on simulated channels",
    .details =
        "A row gives the percentage of true paths that were hit, the angular and distance MCD, the energy "
        "captured, and the errors against the Cramer-Rao bound, with 95% confidence intervals. For a result, "
        "the energy needs the link's options and the bound also --snr.\n\n"
        "Without a result, every method runs on the same random channels, which are those of 'simulate "
        "paths'.",
    .examples =
        "beampath evaluate paths found.csv --truth truth.csv --preset mimo4x4 --snr 5\n"
        "beampath evaluate paths --preset mimo4x4 --methods grid,nn,nn+refine --snr -5,5 --trials 1000\n"
        "beampath evaluate paths --preset mimo4x4 --figures -o figures.csv",
    .max_inputs = 1,
    .schemas = {bp_path_study_schema},
    .groups = {mode_options, bp_table_options},
    .run = run_evaluate_paths,
};

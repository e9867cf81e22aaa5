#include "command.h"

#include <beampath/tasks.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t max_columns = 32;

static bool has_values(const bp_column *column, const bp_stats *rows, size_t row_count) {
    for (size_t i = 0; i < row_count && column->type == BP_COLUMN_REAL; i++) {
        double value;
        memcpy(&value, (const char *)&rows[i] + column->offset, sizeof value);
        if (!isnan(value))
            return true;
    }
    return row_count == 0 || column->type != BP_COLUMN_REAL;
}

/* Omits the columns that are NaN in every row, as `paths` omits unmeasured parameters. */
static bp_status write_stats(const invocation *call, const bp_stats *rows, size_t row_count,
                             bp_error *error) {
    const bp_columns *all_columns = bp_stats_columns();
    bp_column selected[max_columns];
    bp_columns columns = {all_columns->row_size, 0, selected};
    for (size_t i = 0; i < all_columns->count && i < max_columns; i++)
        if (has_values(&all_columns->column[i], rows, row_count))
            selected[columns.count++] = all_columns->column[i];
    bp_table *table = nullptr;
    BP_TRY(open_table(call, &columns, &table, error));
    return bp_table_write(table, rows, row_count, error);
}

static bp_status run_stats(const invocation *call, bp_error *error) {
    bp_rows_file list;
    BP_TRY(bp_paths_read(call->inputs[0], &list, error));
    bp_stats *rows = calloc(list.count + 1, sizeof *rows);
    bp_status status = rows ? write_stats(call, rows,
                                          bp_compute_stats_with_warnings(call->settings[0], list.rows,
                                                                         list.count, &call->listener, rows),
                                          error)
                            : bp_fail(error, BP_ERROR_MEMORY, "out of memory");
    free(rows);
    free(list.rows);
    return status;
}

const command stats_command = {
    .name = "stats",
    .arguments = "PATHS.csv",
    .summary = "compute each frame's path loss, K-factor, delay spread and angle spreads",
    .details =
        "The input is the output of 'beampath paths', or any CSV with its column names. There is one row for "
        "each frame that has a path. The definitions are those of 3GPP TR 38.901.",
    .examples = "beampath stats paths.csv -o stats.csv\n"
                "beampath paths channel.npy --preset mimo4x4 | beampath stats - --dynamic-range 25",
    .min_inputs = 1,
    .max_inputs = 1,
    .schemas = {bp_stats_schema},
    .groups = {bp_table_options},
    .run = run_stats,
};

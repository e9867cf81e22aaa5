#include "io/write/table.h"

#include "core/option.h"
#include <unistd.h>

static const char format_names[] = "csv|jsonl|table|npz|mat|tsv|json";

const bp_option bp_table_options[] = {
    {"output", BP_OPTION_TEXT, "FILE", .help = "the results file; default is standard output"},
    {"format", BP_OPTION_CHOICE, format_names,
     .help = "default is chosen by the output's extension, else a table on a terminal, else CSV"},
    {0},
};

static bp_table_format infer_format(const bp_output *output) {
    if (bp_has_extension(output->name, ".jsonl|.ndjson"))
        return BP_TABLE_JSONL;
    if (bp_has_extension(output->name, ".json"))
        return BP_TABLE_JSON;
    if (bp_has_extension(output->name, ".tsv|.tab"))
        return BP_TABLE_TSV;
    if (bp_has_extension(output->name, ".npz"))
        return BP_TABLE_NPZ;
    if (bp_has_extension(output->name, ".mat"))
        return BP_TABLE_MAT;
    return isatty(output->descriptor) ? BP_TABLE_ALIGNED : BP_TABLE_CSV;
}

static bool is_binary(const bp_table *table) {
    return table->format == BP_TABLE_NPZ || table->format == BP_TABLE_MAT;
}

/* The byte after cell `index` of a row that is not JSON. Aligned cells are NUL-terminated. */
static const char *get_cell_terminator(const bp_table *table, size_t index) {
    if (table->format == BP_TABLE_ALIGNED)
        return "";
    return index + 1 == table->columns.count ? "\n" : table->format == BP_TABLE_TSV ? "\t" : ",";
}

static bp_status write_header(bp_table *table, bp_error *error) {
    bp_buffer_append(&table->encoded, "[", table->format == BP_TABLE_JSON);
    for (size_t i = 0; table->format != BP_TABLE_JSON && i < table->columns.count; i++) {
        bp_format_string(&table->encoded, table->format, table->columns.column[i].name);
        bp_buffer_append(&table->encoded, get_cell_terminator(table, i), 1);
    }
    BP_TRY(bp_buffer_check(&table->encoded, error));
    return bp_output_write(table->output, table->encoded.data, table->encoded.size, error);
}

static bp_status finalise_table(void *context, bp_error *error) {
    bp_table *table = context;
    if (table->format == BP_TABLE_JSON)
        return bp_output_write(table->output, "\n]\n", 3, error);
    return table->format == BP_TABLE_ALIGNED ? bp_aligned_flush(table, error) : BP_OK;
}

static bp_status copy_columns(bp_table *table, const bp_columns *columns, bp_error *error) {
    bp_arena *arena = table->output->arena;
    bp_column *copy = bp_arena_copy(arena, columns->column, columns->count, sizeof *copy);
    if (!copy)
        return bp_out_of_memory(error);
    for (size_t i = 0; i < columns->count; i++)
        copy[i].name = bp_arena_print(arena, "%s", copy[i].name);
    table->columns = (bp_columns){columns->row_size, columns->count, copy};
    return bp_arena_status(arena, error);
}

bp_status bp_table_open(bp_outputs *outputs, const char *path, const char *format, const bp_columns *columns,
                        bp_table **table, bp_error *error) {
    if (format)
        BP_TRY(bp_option_check_text(&bp_table_options[1], format, error));
    if (!format && path && bp_has_extension(path, ".npy|.h5|.hdf5|.xls|.xlsx|.parquet|.gz"))
        return bp_fail(error, BP_ERROR_USAGE,
                       "%s: a table is written as .csv, .tsv, .json, .jsonl, .npz or .mat", path);
    if (columns->count == 0)
        return bp_fail(error, BP_ERROR_USAGE, "a table requires at least 1 column");
    bp_output *output = nullptr;
    BP_TRY(bp_output_open_result(outputs, path, &output, error));
    bp_table *opened = *table = BP_NEW(output->arena, bp_table, 1);
    if (!opened || !bp_arena_adopt(output->arena, &opened->encoded, bp_buffer_free))
        return bp_out_of_memory(error);
    opened->output = output;
    opened->format =
        format ? (bp_table_format)bp_find_choice_index(format_names, format) : infer_format(output);
    BP_TRY(copy_columns(opened, columns, error));
    output->finalise = finalise_table;
    output->context = opened;
    if (is_binary(opened))
        return bp_binary_open(opened, error);
    if (opened->format == BP_TABLE_ALIGNED)
        return bp_aligned_open(opened, error);
    return opened->format == BP_TABLE_JSONL ? BP_OK : write_header(opened, error);
}

/* A row of a JSON array starts with a comma, which append_rows drops from the first. */
static void encode_row(const bp_table *table, const void *row, bp_buffer *text) {
    bool is_in_array = table->format == BP_TABLE_JSON,
         is_json = is_in_array || table->format == BP_TABLE_JSONL;
    bp_buffer_append(text, ",\n", is_in_array ? 2 : 0);
    for (size_t i = 0; i < table->columns.count; i++) {
        const bp_column *column = &table->columns.column[i];
        if (is_json) {
            bp_buffer_append(text, i ? "," : "{", 1);
            bp_format_string(text, BP_TABLE_JSONL, column->name);
            bp_buffer_append(text, ":", 1);
        }
        bp_format_cell(text, is_json ? BP_TABLE_JSONL : table->format, column, row);
        if (!is_json)
            bp_buffer_append(text, get_cell_terminator(table, i), 1);
    }
    if (is_json)
        bp_buffer_append(text, "}\n", is_in_array ? 1 : 2);
}

void bp_table_encode(const bp_table *table, const void *rows, size_t row_count, bp_buffer *encoded) {
    encoded->size = 0;
    if (is_binary(table))
        bp_buffer_append(encoded, rows, row_count * table->columns.row_size);
    for (size_t i = 0; !is_binary(table) && i < row_count; i++)
        encode_row(table, (const char *)rows + i * table->columns.row_size, encoded);
}

static bp_status append_rows(bp_table *table, const bp_buffer *encoded, bp_error *error) {
    if (is_binary(table))
        return bp_binary_add(table, encoded, error);
    if (table->format == BP_TABLE_ALIGNED)
        return bp_aligned_add(table, encoded, error);
    size_t skipped_size = table->format == BP_TABLE_JSON && !table->has_json_rows;
    table->has_json_rows |= skipped_size;
    return bp_output_write(table->output, encoded->data + skipped_size, encoded->size - skipped_size, error);
}

bp_status bp_table_commit(bp_table *table, const bp_buffer *encoded, bp_error *error) {
    BP_TRY(bp_buffer_check(encoded, error));
    if (encoded->size == 0)
        return BP_OK;
    bp_output *output = table->output;
    if (!output->lock)
        return append_rows(table, encoded, error);
    pthread_mutex_lock(output->lock);
    bp_status status = append_rows(table, encoded, error);
    output->has_rows = status == BP_OK;
    pthread_mutex_unlock(output->lock);
    return status;
}

bp_status bp_table_write(bp_table *table, const void *rows, size_t row_count, bp_error *error) {
    bp_table_encode(table, rows, row_count, &table->encoded);
    return bp_table_commit(table, &table->encoded, error);
}

bp_status bp_table_flush(bp_table *table, bp_error *error) {
    bp_output *output = table->output;
    if (output->lock)
        pthread_mutex_lock(output->lock);
    bp_status status = table->format == BP_TABLE_ALIGNED ? bp_aligned_flush(table, error) : BP_OK;
    if (status == BP_OK)
        status = bp_output_flush(output, error);
    if (output->lock)
        pthread_mutex_unlock(output->lock);
    return status;
}

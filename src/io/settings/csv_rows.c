/* Reads result rows back from CSV. */
#include "core/numeric.h"
#include "core/option.h"
#include "core/text.h"
#include "io/buffer.h"
#include "io/settings/csv_table.h"
#include <beampath/io.h>
#include <string.h>

constexpr size_t max_columns = 64;
constexpr size_t max_file_mb = 1024;

typedef struct row_loader {
    bp_csv_table table;
    const bp_columns *columns;
    bp_csv_field *fields;    /* one per column */
    uint64_t found;          /* bit mask of columns */
    bp_buffer rows, strings; /* text fields hold offsets into `strings` until finalise_rows */
} row_loader;

/* Unlike the table of an option, a result may have missing and infinite values. */
static bp_status read_real(const row_loader *state, const bp_csv_row *row, const bp_csv_field *field,
                           double *value, bp_error *error) {
    const char *cell = bp_csv_get_cell(row, field);
    *value = NAN;
    if (!*cell)
        return BP_OK;
    bp_status status = bp_csv_table_read_number(&state->table, row, field, value, nullptr);
    if (status == BP_OK)
        return BP_OK;
    int index = bp_find_choice_index("inf|-inf|nan|-nan|na|n/a|#n/a|null|-", cell);
    *value = bp_convert_value(&field->conversion, index == 0 ? INFINITY : index == 1 ? -INFINITY : NAN);
    return index >= 0 ? BP_OK : bp_csv_table_read_number(&state->table, row, field, value, error);
}

static bp_status read_cell(row_loader *state, const bp_csv_row *row, size_t index, char *output,
                           bp_error *error) {
    const bp_column *column = &state->columns->column[index];
    const bp_csv_field *field = &state->fields[index];
    const char *cell = bp_csv_get_cell(row, field);
    double value = NAN;
    output += column->offset;
    if (column->type == BP_COLUMN_TEXT) {
        memcpy(output, &state->strings.size, sizeof state->strings.size);
        bp_buffer_append(&state->strings, cell, strlen(cell) + 1);
        return BP_OK;
    }
    if (column->type != BP_COLUMN_REAL && field->cell == BP_NO_CELL)
        return BP_OK;
    BP_TRY(read_real(state, row, field, &value, error));
    if (column->type == BP_COLUMN_REAL)
        memcpy(output, &value, sizeof value);
    else if (value >= 0 && value < 0x1p53 && value == (double)(int64_t)value)
        memcpy(output, &(int64_t){(int64_t)value}, sizeof(int64_t));
    else
        return bp_fail(error, BP_ERROR_DATA, "line %zu: %s is '%.40s', which is not a non-negative integer",
                       row->line, column->name, cell);
    return BP_OK;
}

static bp_status read_row(void *context, const bp_csv_row *row, bp_error *error) {
    row_loader *state = context;
    const bp_columns *columns = state->columns;
    char *output = bp_buffer_reserve(&state->rows, columns->row_size);
    if (!output)
        return bp_out_of_memory(error);
    memset(output, 0, columns->row_size);
    state->rows.size += columns->row_size;
    for (size_t i = 0; i < columns->count; i++)
        BP_TRY(read_cell(state, row, i, output, error));
    return BP_OK;
}

static bp_status match_header(row_loader *state, bp_bytes text, bp_arena *arena, bp_error *error) {
    const bp_columns *columns = state->columns;
    if (!(state->fields = BP_NEW(arena, bp_csv_field, columns->count)))
        return bp_out_of_memory(error);
    for (size_t i = 0; i < columns->count; i++)
        state->fields[i] = (bp_csv_field){columns->column[i].name, columns->column[i].type >= BP_COLUMN_TEXT,
                                          .cell = BP_NO_CELL};
    size_t count = bp_min_size(columns->count, max_columns);
    BP_TRY(bp_csv_table_open(text, state->fields, count, arena, &state->table, error));
    char names[BP_MESSAGE_SIZE] = "";
    for (size_t i = 0; i < count; i++) {
        if (columns->column[i].type > BP_COLUMN_TEXT)
            state->fields[i].cell = BP_NO_CELL;
        state->found |= (uint64_t)(state->fields[i].cell != BP_NO_CELL) << i;
        bp_append_message(names, "%s%s", i ? ", " : "", columns->column[i].name);
    }
    return state->found
               ? BP_OK
               : bp_fail(error, BP_ERROR_DATA, "there is no header with any of the columns %s", names);
}

/* Appends the strings to the rows' allocation, and converts the text fields from offsets to pointers. */
static bp_status finalise_rows(row_loader *state, bp_rows_file *file, bp_error *error) {
    const bp_columns *columns = state->columns;
    size_t rows_size = state->rows.size;
    bp_buffer_append(&state->strings, "", 1); /* ensures an allocation even with no rows */
    bp_buffer_append(&state->rows, state->strings.data, state->strings.size);
    if (state->rows.failed || state->strings.failed)
        return bp_out_of_memory(error);
    char *rows = state->rows.data;
    for (const bp_column *column = columns->column; column < columns->column + columns->count; column++)
        for (size_t offset = column->offset; column->type == BP_COLUMN_TEXT && offset < rows_size;
             offset += columns->row_size) {
            size_t string_offset = 0;
            memcpy(&string_offset, rows + offset, sizeof string_offset);
            memcpy(rows + offset, &(const char *){rows + rows_size + string_offset}, sizeof(const char *));
        }
    *file = (bp_rows_file){rows, rows_size / columns->row_size, state->found};
    state->rows = (bp_buffer){};
    return BP_OK;
}

static bp_status read_rows(bp_bytes text, row_loader *state, bp_arena *arena, bp_rows_file *file,
                           bp_error *error) {
    BP_TRY(match_header(state, text, arena, error));
    BP_TRY(bp_csv_table_visit(&state->table, read_row, state, error));
    return finalise_rows(state, file, error);
}

bp_status bp_rows_parse(const char *text, size_t size, const bp_columns *columns, bp_rows_file *file,
                        bp_error *error) {
    bp_arena arena = {};
    *file = (bp_rows_file){};
    row_loader state = {.columns = columns};
    bp_status status = read_rows((bp_bytes){(char *)text, size}, &state, &arena, file, error);
    bp_buffer_free(&state.rows);
    bp_buffer_free(&state.strings);
    bp_arena_free(&arena);
    return status;
}

bp_status bp_rows_read(const char *path, const bp_columns *columns, bp_rows_file *file, bp_error *error) {
    bp_arena arena = {};
    bp_bytes text = {};
    *file = (bp_rows_file){};
    bp_status status = bp_load_file(&arena, path, max_file_mb, &text, error);
    if (status == BP_OK)
        status = bp_rows_parse(text.data, text.size, columns, file, error);
    bp_arena_free(&arena);
    return bp_blame(error, status, bp_get_input_name(path));
}

bool bp_rows_have(const bp_rows_file *file, const bp_columns *columns, const char *name) {
    for (size_t i = 0; i < bp_min_size(columns->count, max_columns); i++)
        if (strcmp(columns->column[i].name, name) == 0)
            return file->found >> i & 1;
    return false;
}

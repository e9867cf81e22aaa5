/* Internals of the table writer. */
#ifndef BP_IO_WRITE_TABLE_H
#define BP_IO_WRITE_TABLE_H

#include "io/write/output.h"

/* In the order of the --format choices. */
typedef enum bp_table_format {
    BP_TABLE_CSV,
    BP_TABLE_JSONL,
    BP_TABLE_ALIGNED,
    BP_TABLE_NPZ,
    BP_TABLE_MAT,
    BP_TABLE_TSV,
    BP_TABLE_JSON,
} bp_table_format;

struct bp_table {
    bp_output *output;
    bp_table_format format;
    bp_columns columns;
    bp_buffer encoded; /* scratch for bp_table_write */
    bool has_json_rows;
    void *state; /* format-specific */
};

/* bp_table_write in two steps: encoding is thread-safe, and commits must be serial and in row order. */
void bp_table_encode(const bp_table *table, const void *rows, size_t row_count, bp_buffer *encoded);
bp_status bp_table_commit(bp_table *table, const bp_buffer *encoded, bp_error *error);

/* Appends one cell in a text `format`; JSON cells are those of BP_TABLE_JSONL. */
void bp_format_cell(bp_buffer *text, bp_table_format format, const bp_column *column, const void *row);
void bp_format_string(bp_buffer *text, bp_table_format format, const char *string);

static inline bool bp_is_numeric_column(const bp_column *column) { return column->type <= BP_COLUMN_REAL; }

/* Returns the string in a text or status column. */
const char *bp_get_cell_text(const bp_column *column, const void *row);

/* Aligned text. `cells` holds NUL-terminated cells. */
bp_status bp_aligned_open(bp_table *table, bp_error *error);
bp_status bp_aligned_add(bp_table *table, const bp_buffer *cells, bp_error *error);
bp_status bp_aligned_flush(bp_table *table, bp_error *error);

/* NumPy and MAT files. `rows` holds unformatted row structs. */
bp_status bp_binary_open(bp_table *table, bp_error *error);
bp_status bp_binary_add(bp_table *table, const bp_buffer *rows, bp_error *error);

#endif

/* The reader of every CSV table. It finds the header, maps requested fields to columns, converts units, and
 * separates data rows from titles, comments and totals. */
#ifndef BP_IO_SETTINGS_CSV_TABLE_H
#define BP_IO_SETTINGS_CSV_TABLE_H

#include "io/settings/csv.h"
#include "io/settings/labels.h"

constexpr size_t BP_NO_CELL = SIZE_MAX;

/* A requested column. The caller sets `name` and `is_text`. */
typedef struct bp_csv_field {
    const char *name; /* with its unit, such as "delay_ns" */
    bool is_text;
    bp_label label;
    size_t cell; /* index within a row, or BP_NO_CELL */
    bp_conversion conversion;
} bp_csv_field;

typedef struct bp_csv_table {
    bp_csv csv;
    bp_csv_field *fields;
    size_t field_count;
    bp_csv_row header;    /* count is 0 if there is none */
    bp_csv_row first_row; /* of data; count is 0 if there is none */
    bp_label *labels;     /* one per header cell, with the units of a units row */
    bool has_names;       /* the header names a field */
} bp_csv_table;

/* Reads up to the first data row, and sets the `cell` and `conversion` of each field that the header names.
 */
bp_status bp_csv_table_open(bp_bytes text, bp_csv_field *fields, size_t field_count, bp_arena *arena,
                            bp_csv_table *table, bp_error *error);

/* Reads `field` from `cell`, in the unit that the header gives that cell. */
bp_status bp_csv_table_assign(const bp_csv_table *table, bp_csv_field *field, size_t cell, bp_error *error);

bool bp_csv_table_uses_cell(const bp_csv_table *table, size_t cell);

/* Calls `visit` for each data row. Fails if a row is truncated, or has more cells than the table. */
bp_status bp_csv_table_visit(const bp_csv_table *table, bp_csv_visitor visit, void *context, bp_error *error);

/* Returns the cell of `field`, or "" if it has none. */
static inline const char *bp_csv_get_cell(const bp_csv_row *row, const bp_csv_field *field) {
    return field->cell < row->count ? row->cells[field->cell] : "";
}

/* Reads and converts the finite number in the cell of `field`. */
bp_status bp_csv_table_read_number(const bp_csv_table *table, const bp_csv_row *row,
                                   const bp_csv_field *field, double *value, bp_error *error);

#endif

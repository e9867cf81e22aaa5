/* Parsing of numeric CSV tables in the dialects of spreadsheets and hand-written files. */
#ifndef BP_IO_SETTINGS_CSV_H
#define BP_IO_SETTINGS_CSV_H

#include "io/file.h"
#include <beampath/settings.h>

#define BP_COMMENT_PREFIXES "#%!"

/* A non-blank row, without trailing empty cells. */
typedef struct bp_csv_row {
    size_t line; /* one-based */
    size_t count;
    const char **cells;
    size_t width;       /* `count` plus the trailing empty cells */
    bool is_terminated; /* by a line break */
} bp_csv_row;

typedef struct bp_csv {
    const char *text;
    char separator;
    bool has_decimal_commas; /* if false, "1,234" is ambiguous and is rejected */
} bp_csv;

/* Detects the separator and the decimal mark. */
bp_status bp_csv_open(bp_bytes text, bp_csv *csv, bp_error *error);

/* The cells are contiguous in memory, and valid only during the call. */
typedef bp_status (*bp_csv_visitor)(void *context, const bp_csv_row *row, bp_error *error);

bp_status bp_csv_visit(const bp_csv *csv, bp_csv_visitor visit, void *context, bp_error *error);

/* Parses a cell that holds one finite number, with a decimal point or comma. */
bool bp_csv_parse_number(const bp_csv *csv, const char *cell, double *value);

typedef struct bp_option_table {
    bp_values values;
    bool is_in_wavelengths; /* positions only; otherwise they are in metres */
} bp_option_table;

/* Reads `columns` (see bp_option) by name, or by position if there is no header, in the units they imply. */
bp_status bp_csv_parse_table(bp_bytes text, const char *columns, bp_arena *arena, bp_option_table *result,
                             bp_error *error);

#endif

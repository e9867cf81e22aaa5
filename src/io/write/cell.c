/* Formats one cell as CSV, TSV, JSON or aligned text. */
#include "core/text.h"
#include "io/decimal.h"
#include "io/write/table.h"
#include <math.h>
#include <stdio.h>

constexpr int max_aligned_digits = 5;

static void add_csv_string(bp_buffer *text, const char *string) {
    /* Prevents CSV formula injection in spreadsheets. */
    double number = 0;
    bool is_formula =
        string[0] && string[1] && strchr("=+-@\t\r", string[0]) && !bp_parse_numbers(string, ',', &number, 1);
    bool needs_quotes = is_formula || strpbrk(string, ",\t\"\r\n");
    bp_buffer_append_text(text, is_formula ? "\"'" : needs_quotes ? "\"" : "");
    for (; *string; string++)
        bp_buffer_append(text, *string == '"' ? "\"\"" : string, *string == '"' ? 2 : 1);
    bp_buffer_append(text, "\"", needs_quotes);
}

static void add_json_string(bp_buffer *text, const char *string) {
    bp_buffer_append(text, "\"", 1);
    for (size_t span = 0; *string; string += span) {
        for (span = 0; (unsigned char)string[span] >= ' ' && string[span] != '"' && string[span] != '\\';)
            span++;
        bp_buffer_append(text, string, span);
        char escape[8];
        if (string[span])
            bp_buffer_append(text, escape,
                             (size_t)snprintf(escape, sizeof escape, "\\u%04x", string[span++]));
    }
    bp_buffer_append(text, "\"", 1);
}

void bp_format_string(bp_buffer *text, bp_table_format format, const char *string) {
    if (format == BP_TABLE_CSV || format == BP_TABLE_TSV)
        add_csv_string(text, string);
    else if (format == BP_TABLE_JSONL)
        add_json_string(text, string);
    else
        for (; *string; string++)
            bp_buffer_append(text, (unsigned char)*string < ' ' ? " " : string, 1);
}

static void add_real(bp_buffer *text, bp_table_format format, double value, int digits) {
    if (format == BP_TABLE_JSONL ? !isfinite(value) : isnan(value)) {
        bp_buffer_append_text(text, format == BP_TABLE_JSONL     ? "null"
                                    : format == BP_TABLE_ALIGNED ? "-"
                                                                 : "");
        return;
    }
    if (format == BP_TABLE_ALIGNED && (digits < 1 || digits > max_aligned_digits))
        digits = max_aligned_digits;
    char *end = bp_buffer_reserve(text, BP_DECIMAL_SIZE);
    if (end)
        text->size = (size_t)(bp_format_real(end, value, digits) - text->data);
}

static void add_list(bp_buffer *text, bp_table_format format, const bp_list *list, int digits) {
    bool is_json = format == BP_TABLE_JSONL;
    bp_buffer_append(text, "[", is_json);
    for (int64_t i = 0; i < list->count && i < BP_LIST_CAPACITY; i++) {
        bp_buffer_append(text, is_json ? "," : " ", i > 0);
        add_real(text, format, list->values[i], digits);
    }
    bp_buffer_append(text, "]", is_json);
}

void bp_format_cell(bp_buffer *text, bp_table_format format, const bp_column *column, const void *row) {
    const void *field = (const char *)row + column->offset;
    switch (column->type) {
    case BP_COLUMN_INTEGER: {
        char *end = bp_buffer_reserve(text, BP_DECIMAL_SIZE);
        if (end)
            text->size = (size_t)(bp_format_integer(end, *(const int64_t *)field) - text->data);
        break;
    }
    case BP_COLUMN_REAL:
        add_real(text, format, *(const double *)field, column->digits);
        break;
    case BP_COLUMN_TEXT:
    case BP_COLUMN_OUTCOME:
        bp_format_string(text, format, bp_get_cell_text(column, row));
        break;
    case BP_COLUMN_LIST:
        add_list(text, format, field, column->digits);
        break;
    }
}

const char *bp_get_cell_text(const bp_column *column, const void *row) {
    const void *field = (const char *)row + column->offset;
    const char *text = column->type == BP_COLUMN_OUTCOME ? bp_outcome_name(*(const bp_outcome *)field)
                                                         : *(const char *const *)field;
    return text ? text : "";
}

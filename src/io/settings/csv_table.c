#include "io/settings/csv_table.h"

#include "core/numeric.h"
#include "core/option.h"
#include "core/text.h"
#include <string.h>

constexpr size_t max_header_cells = 4096;
constexpr size_t max_leading_cells = 4 * max_header_cells; /* of titles, comments and headers in total */

static bp_label parse_cell_label(const char *cell) { return bp_parse_label(cell, strlen(cell)); }

/* Whether `cell` is a common marker for a missing or invalid number. */
static bool is_placeholder(const char *cell) {
    return bp_find_choice_index(
               "nan|-nan|inf|-inf|infinity|na|n/a|null|none|#n/a|#ref!|#div/0!|#value!|#name?|#num!|#null!",
               cell) >= 0;
}

/* "sep=;" is how a spreadsheet declares its separator. */
static bool is_comment(const bp_csv_row *row) {
    const char *cell = row->cells[0];
    return (*cell && strchr(BP_COMMENT_PREFIXES, *cell) && !is_placeholder(cell)) ||
           (row->line == 1 && strncmp(cell, "sep=", strlen("sep=")) == 0);
}

/* Counts placeholders too, so that an invalid first row is not mistaken for a title. */
static size_t count_numbers(const bp_csv_row *row) {
    size_t count = 0;
    for (size_t i = 0; i < row->count; i++)
        count += bp_csv_parse_number(&(bp_csv){.has_decimal_commas = true}, row->cells[i], &(double){}) ||
                 is_placeholder(row->cells[i]);
    return count;
}

static size_t count_names(const bp_csv_table *table, const bp_csv_row *row) {
    size_t count = 0;
    for (size_t cell = 0; cell < bp_min_size(row->count, max_header_cells); cell++) {
        bp_label label = parse_cell_label(row->cells[cell]);
        bool is_name = false;
        for (size_t i = 0; i < table->field_count && !is_name; i++)
            is_name = bp_match_label(&label, &table->fields[i].label) != BP_NO_MATCH;
        count += is_name;
    }
    return count;
}

/* Whether a cell is only a unit, or every cell is a dash that stands for none. */
static bool is_units_row(const bp_csv_row *row) {
    bool has_text = false;
    for (size_t cell = 0; cell < bp_min_size(row->count, max_header_cells); cell++) {
        bp_label label = parse_cell_label(row->cells[cell]);
        if (!*label.name && label.unit.dimension > BP_UNKNOWN_UNIT)
            return true;
        has_text |= row->cells[cell][strspn(row->cells[cell], "-[]()")] != '\0';
    }
    return !has_text;
}

static bp_status copy_row(bp_arena *arena, const bp_csv_row *row, bp_csv_row *copy, bp_error *error) {
    size_t size = (size_t)(strchr(row->cells[row->count - 1], '\0') + 1 - row->cells[0]);
    const char **cells = BP_NEW(arena, const char *, row->count);
    const char *strings = bp_arena_copy(arena, row->cells[0], size, 1);
    if (!cells || !strings)
        return bp_out_of_memory(error);
    for (size_t i = 0; i < row->count; i++)
        cells[i] = strings + (row->cells[i] - row->cells[0]);
    *copy = *row;
    copy->cells = cells;
    return BP_OK;
}

typedef struct header_search {
    bp_csv_table *table;
    bp_arena *arena;
    bp_csv_row units; /* count is 0 if there is none */
    size_t cell_count, name_count;
    bool is_comment; /* the header is a comment line */
} header_search;

/* Whether a row of text with `name_count` names replaces the header so far. More names win, and then the
 * later row, except that a comment never replaces an ordinary row with names. */
static bool is_better_header(const header_search *search, size_t name_count, bool is_comment_row) {
    if (name_count == 0 || search->name_count == 0)
        return name_count > 0;
    return is_comment_row == search->is_comment ? name_count >= search->name_count : search->is_comment;
}

static bp_status classify_text_row(header_search *search, bp_csv_row row, bp_error *error) {
    bp_csv_table *table = search->table;
    bool is_comment_row = is_comment(&row), has_first_row = table->first_row.count > 0;
    if (is_comment_row && table->csv.separator == ' ' && row.count > 1 && !row.cells[0][1]) /* "# x y z" */
        row = (bp_csv_row){row.line, row.count - 1, row.cells + 1, row.width - 1, row.is_terminated};
    size_t name_count = count_names(table, &row);
    bool is_header = is_better_header(search, name_count, is_comment_row);
    if (!is_header && has_first_row)
        return BP_OK;
    if (!is_header && is_units_row(&row) && (search->name_count > 0 || table->header.count == row.count))
        return copy_row(search->arena, &row, &search->units, error);
    bool hides_header = is_comment_row && !search->is_comment && table->header.count > 1;
    if (is_header || (search->name_count == 0 && !hides_header)) {
        search->name_count = name_count;
        search->is_comment = is_comment_row;
        search->units = table->first_row = (bp_csv_row){};
        return copy_row(search->arena, &row, &table->header, error);
    }
    /* Text below the header may be unknown units or invalid values, so it is read as data and rejected. */
    bool is_data = !is_comment_row && (row.count > 1 || table->header.count == 1);
    return is_data ? copy_row(search->arena, &row, &table->first_row, error) : BP_OK;
}

/* A row that mixes text and numbers is data unless a header follows it. Returns BP_ERROR_CANCELLED once the
 * data has begun. */
static bp_status classify_leading_row(void *context, const bp_csv_row *row, bp_error *error) {
    header_search *search = context;
    bp_csv_table *table = search->table;
    size_t number_count = is_comment(row) ? 0 : count_numbers(row);
    if (search->cell_count > max_leading_cells)
        return table->first_row.count > 0
                   ? BP_ERROR_CANCELLED
                   : bp_fail(error, BP_ERROR_DATA,
                             "line %zu: there is no row of numbers within the first %zu cells", row->line,
                             max_leading_cells);
    search->cell_count += row->count;
    if (number_count == 0)
        return classify_text_row(search, *row, error);
    if (table->first_row.count == 0)
        BP_TRY(copy_row(search->arena, row, &table->first_row, error));
    bool follows_header = search->name_count > 0 && table->header.count > 1;
    return number_count == row->count || follows_header ? BP_ERROR_CANCELLED : BP_OK;
}

static bp_status parse_labels(const header_search *search, bp_error *error) {
    bp_csv_table *table = search->table;
    if (table->header.count > max_header_cells)
        return bp_fail(error, BP_ERROR_DATA, "line %zu has %zu cells; the limit for a header is %zu",
                       table->header.line, table->header.count, max_header_cells);
    if (!(table->labels = BP_NEW(search->arena, bp_label, table->header.count + 1)))
        return bp_out_of_memory(error);
    for (size_t cell = 0; cell < table->header.count; cell++) {
        bp_label *label = &table->labels[cell];
        bp_label below = parse_cell_label(cell < search->units.count ? search->units.cells[cell] : "");
        *label = parse_cell_label(table->header.cells[cell]);
        if (*below.name)
            below.unit = (bp_unit){label->unit.dimension ? BP_NO_UNIT : BP_UNKNOWN_UNIT, 0};
        if (label->unit.dimension > BP_UNKNOWN_UNIT && below.unit.dimension &&
            (label->unit.dimension != below.unit.dimension || label->unit.factor != below.unit.factor))
            return bp_fail(error, BP_ERROR_DATA, "line %zu: the unit '%.20s' contradicts the header '%.40s'",
                           search->units.line, search->units.cells[cell], table->header.cells[cell]);
        label->unit = below.unit.dimension ? below.unit : label->unit;
        /* A comment that names no field contributes only its units. */
        if (search->is_comment && !table->has_names)
            *label = (bp_label){.unit = label->unit.dimension == BP_UNKNOWN_UNIT ? (bp_unit){} : label->unit};
    }
    return BP_OK;
}

bool bp_csv_table_uses_cell(const bp_csv_table *table, size_t cell) {
    for (size_t i = 0; i < table->field_count; i++)
        if (table->fields[i].cell == cell)
            return true;
    return false;
}

bp_status bp_csv_table_assign(const bp_csv_table *table, bp_csv_field *field, size_t cell, bp_error *error) {
    field->cell = cell;
    field->conversion = (bp_conversion){.scale = 1};
    if (field->is_text || cell >= table->header.count ||
        (!table->has_names && !table->labels[cell].unit.dimension))
        return BP_OK;
    char subject[BP_MESSAGE_SIZE] = "";
    bp_append_message(subject, "line %zu: column '%.40s'", table->header.line, table->header.cells[cell]);
    return bp_blame(error, bp_find_conversion(&table->labels[cell], &field->label, &field->conversion, error),
                    subject);
}

/* Assigns `field` the unused header cell that matches it at `level`, if there is one. */
static bp_status match_field(const bp_csv_table *table, bp_csv_field *field, bp_label_match level,
                             bp_error *error) {
    for (size_t cell = 0; cell < table->header.count; cell++) {
        if (bp_match_label(&table->labels[cell], &field->label) != level ||
            bp_csv_table_uses_cell(table, cell))
            continue;
        if (field->cell != BP_NO_CELL)
            return bp_fail(
                error, BP_ERROR_DATA, "line %zu: both '%.40s' and '%.40s' name %s; rename or remove one",
                table->header.line, table->header.cells[field->cell], table->header.cells[cell], field->name);
        BP_TRY(bp_csv_table_assign(table, field, cell, error));
    }
    return BP_OK;
}

/* An absent parameter defaults to 0, so a column that may hold it must not be ignored. */
static bp_status check_unused_cells(const bp_csv_table *table, const bp_csv_field *field, bp_error *error) {
    for (size_t cell = 0; field->cell == BP_NO_CELL && cell < table->header.count; cell++) {
        if (!bp_may_name_field(&table->labels[cell], &field->label) || bp_csv_table_uses_cell(table, cell))
            continue;
        char names[BP_MESSAGE_SIZE] = "";
        for (size_t i = 0; i < table->field_count; i++)
            if (table->fields[i].cell == BP_NO_CELL &&
                bp_may_name_field(&table->labels[cell], &table->fields[i].label))
                bp_append_message(names, "%s%s", *names ? " or " : "", table->fields[i].name);
        return bp_fail(error, BP_ERROR_DATA,
                       "line %zu: column '%.40s' is ambiguous; rename it to %s, or remove it",
                       table->header.line, table->header.cells[cell], names);
    }
    return BP_OK;
}

bp_status bp_csv_table_open(bp_bytes text, bp_csv_field *fields, size_t field_count, bp_arena *arena,
                            bp_csv_table *table, bp_error *error) {
    *table = (bp_csv_table){.fields = fields, .field_count = field_count};
    for (bp_csv_field *field = fields; field < fields + field_count; field++) {
        field->label = parse_cell_label(field->name);
        field->cell = BP_NO_CELL;
    }
    BP_TRY(bp_csv_open(text, &table->csv, error));
    header_search search = {.table = table, .arena = arena};
    bp_status status = bp_csv_visit(&table->csv, classify_leading_row, &search, error);
    BP_TRY(status == BP_ERROR_CANCELLED ? BP_OK : status);
    table->has_names = search.name_count > 0;
    bool is_detached =
        table->header.count == 1 && !search.units.count && table->header.line + 1 < table->first_row.line;
    bool is_title = search.is_comment
                        ? table->header.count != table->first_row.count
                        : table->header.count == 1 && (is_detached || table->first_row.count > 1);
    if (!table->has_names && is_title && !is_units_row(&table->header))
        table->header = (bp_csv_row){};
    BP_TRY(parse_labels(&search, error));
    for (bp_label_match level = BP_SAME_NAME_AND_UNIT; level > BP_NO_MATCH; level--)
        for (bp_csv_field *field = fields; field < fields + field_count; field++)
            if (field->cell == BP_NO_CELL)
                BP_TRY(match_field(table, field, level, error));
    for (size_t i = 0; i < field_count && table->has_names; i++)
        BP_TRY(check_unused_cells(table, &fields[i], error));
    return BP_OK;
}

/* Whether the first non-empty cell labels the row as an aggregate of the others. */
static bool is_total(const bp_csv_row *row) {
    size_t cell = 0;
    while (!*row->cells[cell])
        cell++;
    return strchr("tsgmaTSGMA", *row->cells[cell]) &&
           bp_find_choice_index("total|totals|subtotal|grandtotal|sum|mean|average|avg",
                                parse_cell_label(row->cells[cell]).name) >= 0;
}

typedef struct row_filter {
    const bp_csv_table *table;
    bp_csv_visitor visit;
    void *context;
    size_t width, required_width; /* cells of a complete row; cells up to the last field */
    bool skips_totals;            /* false if such a word is an ordinary value of the first row */
} row_filter;

static bp_status filter_row(void *context, const bp_csv_row *row, bp_error *error) {
    const row_filter *filter = context;
    if (row->line < filter->table->first_row.line || is_comment(row) ||
        (filter->skips_totals && is_total(row)))
        return BP_OK;
    if (row->count > filter->width)
        return bp_fail(error, BP_ERROR_DATA, "line %zu has %zu values where %zu are expected", row->line,
                       row->count, filter->width);
    /* If the file ends within a row, its last number may have lost digits. */
    size_t min_width = row->is_terminated ? filter->required_width : filter->width;
    if (row->width < min_width && (row->is_terminated || row->width <= filter->required_width))
        return bp_fail(error, BP_ERROR_DATA,
                       "line %zu is truncated: it has %zu of %zu cells; complete or remove it", row->line,
                       row->width, filter->width);
    return filter->visit(filter->context, row, error);
}

bp_status bp_csv_table_visit(const bp_csv_table *table, bp_csv_visitor visit, void *context,
                             bp_error *error) {
    if (table->first_row.count == 0)
        return BP_OK;
    row_filter filter = {table,   visit,
                         context, table->has_names ? table->header.count : table->first_row.count,
                         0,       !is_total(&table->first_row)};
    for (size_t i = 0; i < table->field_count; i++)
        if (table->fields[i].cell != BP_NO_CELL)
            filter.required_width = bp_max_size(filter.required_width, table->fields[i].cell + 1);
    return bp_csv_visit(&table->csv, filter_row, &filter, error);
}

bp_status bp_csv_table_read_number(const bp_csv_table *table, const bp_csv_row *row,
                                   const bp_csv_field *field, double *value, bp_error *error) {
    const char *cell = bp_csv_get_cell(row, field);
    if (!*cell)
        return bp_fail(error, BP_ERROR_DATA, "line %zu has no value for %s", row->line, field->name);
    if (!bp_csv_parse_number(&table->csv, cell, value))
        return bp_fail(error, BP_ERROR_DATA, "line %zu: %s is '%.40s', which is not a plain number%s",
                       row->line, field->name, cell,
                       strchr(cell, ',') ? "; use a decimal point, and no thousands separator" : "");
    if (field->conversion.function == BP_CONVERT_TO_DECIBELS && *value < 0)
        return bp_fail(
            error, BP_ERROR_DATA,
            "line %zu: the linear value for %s is %g; expected 0 or more, or the unit dB in the header",
            row->line, field->name, *value);
    *value = bp_convert_value(&field->conversion, *value);
    return BP_OK;
}

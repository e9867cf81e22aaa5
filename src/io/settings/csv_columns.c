/* Reads the table of an option from CSV, as a matrix of the option's columns in the order of its index. */
#include "core/numeric.h"
#include "core/option.h"
#include "core/text.h"
#include "io/buffer.h"
#include "io/settings/csv_table.h"

constexpr size_t max_columns = 32;
constexpr size_t max_index_columns = 5;

typedef struct table_loader {
    bp_csv_table table;
    /* The option's columns, then the real and imaginary parts of a gain if it has one, then the indices. */
    bp_csv_field fields[max_columns + 2 + max_index_columns];
    size_t column_count, required_count, first_index, field_count;
    size_t output_count;                /* leading columns that the result has */
    bp_csv_field *gain, *phase, *parts; /* nullptr unless the option has a gain and a phase */
    const char *columns;
    bp_buffer *values, *keys;
} table_loader;

/* The sort key of one row. */
typedef struct row_key {
    double indices[max_index_columns];
    size_t row, line;
} row_key;

static bp_csv_field *find_column(table_loader *loader, const char *name) {
    for (size_t i = 0; i < loader->column_count; i++)
        if (strcmp(loader->fields[i].name, name) == 0)
            return &loader->fields[i];
    return nullptr;
}

static void add_fields(table_loader *loader, const char *names, bp_arena *arena, size_t capacity) {
    for (; *(names += strspn(names, ",[]")) && capacity-- > 0; names += strcspn(names, ",[]")) {
        const char *name = bp_arena_print(arena, "%.*s", (int)strcspn(names, ",[]"), names);
        loader->fields[loader->field_count++].name = name ? name : "";
    }
}

/* The columns that can order the rows, most significant first. */
static const char *get_index_names(const char *first_column) {
    if (strcmp(first_column, "az") == 0)
        return "frame,index";
    if (strncmp(first_column, "freq", strlen("freq")) == 0)
        return "index";
    bool is_per_element = bp_find_choice_index("x|gain_db|amplitude|offset_s", first_column) >= 0;
    return is_per_element ? "frame,tx,rx,element,index" : "";
}

static void list_fields(table_loader *loader, bp_arena *arena) {
    add_fields(loader, loader->columns, arena, max_columns);
    loader->column_count = loader->field_count;
    loader->required_count = 1;
    for (const char *character = loader->columns; *character && *character != '['; character++)
        loader->required_count += *character == ',';
    if (find_column(loader, "gain_db") && find_column(loader, "phase_deg")) {
        loader->gain = find_column(loader, "gain_db");
        loader->phase = find_column(loader, "phase_deg");
        loader->parts = &loader->fields[loader->field_count];
        add_fields(loader, "gain_re,gain_im", arena, 2);
    }
    loader->required_count = bp_min_size(loader->required_count, loader->column_count);
    loader->first_index = loader->field_count;
    add_fields(loader, get_index_names(loader->fields[0].name), arena, max_index_columns);
}

static bool is_present(const bp_csv_field *field) { return field->cell != BP_NO_CELL; }

static bool is_number_cell(const bp_csv_table *table, size_t cell) {
    return cell < table->first_row.count &&
           bp_csv_parse_number(&table->csv, table->first_row.cells[cell], &(double){});
}

/* Returns a header cell that has a name and numbers but is not a field, or nullptr. */
static const char *find_unknown_column(const bp_csv_table *table) {
    for (size_t cell = 0; cell < table->header.count; cell++)
        if (*table->labels[cell].name && is_number_cell(table, cell) && !bp_csv_table_uses_cell(table, cell))
            return table->header.cells[cell];
    return nullptr;
}

static bp_status report_missing_column(const table_loader *loader, const bp_csv_field *field,
                                       bp_error *error) {
    const char *unknown = find_unknown_column(&loader->table);
    char message[BP_MESSAGE_SIZE] = "";
    bp_append_message(message, "line %zu: the header has no column '%s'", loader->table.header.line,
                      field->name);
    if (unknown)
        bp_append_message(message, ", and '%.40s' is not a known name", unknown);
    bp_append_message(message, "; expected %s, where %s is named ", loader->columns, field->name);
    bp_append_field_names(message, &field->label);
    return bp_fail(error, BP_ERROR_DATA, "%s", message);
}

static bp_status map_by_position(table_loader *loader, bp_error *error) {
    const bp_csv_table *table = &loader->table;
    const bp_csv_row *first = &table->first_row;
    loader->parts = nullptr;
    for (size_t cell = 0; cell < table->header.count; cell++)
        if (*table->labels[cell].name)
            return report_missing_column(loader, loader->fields, error);
    if (first->count < loader->required_count || first->count > loader->column_count)
        return bp_fail(error, BP_ERROR_DATA, "line %zu has %zu value%s; expected %s%s", first->line,
                       first->count, first->count == 1 ? "" : "s", loader->columns,
                       first->count > loader->column_count ? ", or a header that names them" : "");
    for (; loader->output_count < first->count; loader->output_count++)
        BP_TRY(
            bp_csv_table_assign(table, &loader->fields[loader->output_count], loader->output_count, error));
    return BP_OK;
}

/* Whether the absent `field` is 0. A response may omit its gain, phase or delay, unless an unknown column may
 * be meant as that. The states of a phase shifter, which start with a code, need their phases. */
static bool defaults_to_zero(table_loader *loader, const bp_csv_field *field) {
    const bp_csv_field *delay = find_column(loader, "delay_ns");
    if (field != loader->gain && field != loader->phase)
        return field == delay;
    bool has_response = is_present(loader->gain) || is_present(loader->phase) || (delay && is_present(delay));
    bool is_required = field == loader->phase && find_column(loader, "code");
    return loader->parts || (has_response && !is_required && !find_unknown_column(&loader->table));
}

static bp_status map_by_name(table_loader *loader, bp_error *error) {
    const bp_csv_table *table = &loader->table;
    bp_csv_field *fields = loader->fields, *parts = loader->parts;
    /* A single column may be named by its unit alone, as in "tx,rx,seconds". */
    for (size_t cell = 0; loader->column_count == 1 && cell < table->header.count; cell++)
        if (!is_present(fields) && !*table->labels[cell].name && table->labels[cell].unit.dimension)
            BP_TRY(bp_csv_table_assign(table, fields, cell, error));
    bool has_polar = parts && is_present(loader->gain) && is_present(loader->phase);
    if (parts && !has_polar && is_present(&parts[0]) != is_present(&parts[1]))
        return report_missing_column(loader, &parts[is_present(&parts[0])], error);
    if (parts && (has_polar || !is_present(parts)))
        loader->parts = nullptr;
    loader->output_count = loader->column_count;
    while (loader->output_count > loader->required_count && !is_present(&fields[loader->output_count - 1]))
        loader->output_count--;
    for (size_t i = 0; i < loader->output_count; i++)
        if (!is_present(&fields[i]) && !defaults_to_zero(loader, &fields[i]))
            return report_missing_column(loader, &fields[i], error);
    for (size_t i = loader->first_index; i < loader->field_count; i++)
        if (!is_number_cell(table, fields[i].cell)) /* names such as "A1" imply no order */
            fields[i].cell = BP_NO_CELL;
    return BP_OK;
}

/* "x,y,z (mm)" may mean millimetres for all three, and wavelengths cannot be mixed with metres. */
static bp_status check_units_agree(const table_loader *loader, bp_error *error) {
    const bp_csv_table *table = &loader->table;
    const bp_csv_field *end = loader->fields + loader->output_count;
    for (const bp_csv_field *field = loader->fields; field < end; field++)
        for (const bp_csv_field *other = loader->fields; other < end && field->cell < table->header.count;
             other++) {
            if (!is_present(other) ||
                bp_get_field_unit(&other->label).dimension != bp_get_field_unit(&field->label).dimension)
                continue;
            bool has_unit = other->cell < table->header.count && table->labels[other->cell].unit.dimension;
            if (!has_unit && table->labels[field->cell].unit.dimension &&
                table->labels[field->cell].unit.factor != 1)
                return bp_fail(error, BP_ERROR_DATA, "the header gives a unit for %s but none for %s; add it",
                               field->name, other->name);
            if (field->conversion.is_in_wavelengths && !other->conversion.is_in_wavelengths)
                return bp_fail(error, BP_ERROR_DATA,
                               "%s is in wavelengths but %s is not; give both the same unit", field->name,
                               other->name);
        }
    return BP_OK;
}

static bp_status read_row(void *context, const bp_csv_row *row, bp_error *error) {
    table_loader *loader = context;
    double values[BP_COUNT(loader->fields)] = {};
    for (size_t i = 0; i < loader->field_count; i++)
        if (is_present(&loader->fields[i]))
            BP_TRY(bp_csv_table_read_number(&loader->table, row, &loader->fields[i], &values[i], error));
    if (loader->parts) {
        const double *parts = values + (loader->parts - loader->fields);
        values[loader->gain - loader->fields] = 2 * bp_decibels(hypot(parts[0], parts[1]));
        values[loader->phase - loader->fields] = bp_degrees(atan2(parts[1], parts[0]));
    }
    bp_buffer_append(loader->values, values, loader->output_count * sizeof *values);
    if (loader->keys) {
        row_key key = {.row = loader->keys->size / sizeof key, .line = row->line};
        memcpy(key.indices, values + loader->first_index, sizeof key.indices);
        bp_buffer_append(loader->keys, &key, sizeof key);
        BP_TRY(bp_buffer_check(loader->keys, error));
    }
    return bp_buffer_check(loader->values, error);
}

static int compare_keys(const void *a, const void *b) {
    const row_key *left = a, *right = b;
    for (size_t i = 0; i < max_index_columns; i++)
        if (left->indices[i] != right->indices[i])
            return left->indices[i] > right->indices[i] ? 1 : -1;
    return 0;
}

/* Returns the most significant index column that the table has, or nullptr. */
static const bp_csv_field *find_index(const table_loader *loader) {
    for (size_t i = loader->first_index; i < loader->field_count; i++)
        if (is_present(&loader->fields[i]))
            return &loader->fields[i];
    return nullptr;
}

static bp_status sort_rows(const table_loader *loader, bp_arena *arena, bp_values *result, bp_error *error) {
    const bp_csv_field *index = find_index(loader);
    const char *name = loader->table.header.cells[index->cell];
    row_key *keys = (row_key *)loader->keys->data;
    size_t count = result->shape.size[0], row_size = loader->output_count * sizeof(double);
    size_t level = (size_t)(index - loader->fields) - loader->first_index;
    qsort(keys, count, sizeof *keys, compare_keys);
    if (keys[0].indices[level] < 0 && strcmp(index->name, "index") == 0)
        return BP_OK; /* signed subcarrier numbers are not positions in the data */
    char *sorted = bp_arena_alloc(arena, count, row_size);
    for (size_t i = 0; sorted && i < count; i++) {
        const row_key *key = &keys[i], *previous = &keys[i - (i > 0)];
        if (i > 0 && compare_keys(previous, key) == 0)
            return bp_fail(error, BP_ERROR_DATA,
                           "lines %zu and %zu both have %.40s %g; expected one row for each",
                           bp_min_size(previous->line, key->line), bp_max_size(previous->line, key->line),
                           name, key->indices[level]);
        if (strcmp(index->name, "frame") == 0 && key->indices[level] > previous->indices[level] + 1)
            return bp_fail(error, BP_ERROR_DATA, "no row has %.40s %.0f; expected one row for each", name,
                           previous->indices[level] + 1);
        memcpy(sorted + i * row_size, (const char *)result->data + key->row * row_size, row_size);
    }
    result->data = sorted;
    return bp_arena_status(arena, error);
}

static bp_status count_row(void *count, const bp_csv_row *, bp_error *) {
    ++*(size_t *)count;
    return BP_OK;
}

/* Reads a single column written on one line, as MATLAB saves a row vector. */
static bp_status read_row_vector(table_loader *loader, bp_error *error) {
    const bp_csv_row *row = &loader->table.first_row;
    bp_csv_field field = loader->fields[0];
    BP_TRY(bp_csv_table_assign(&loader->table, &field, 0, error));
    for (field.cell = 0; field.cell < row->count; field.cell++) {
        double value = 0;
        BP_TRY(bp_csv_table_read_number(&loader->table, row, &field, &value, error));
        bp_buffer_append(loader->values, &value, sizeof value);
    }
    loader->output_count = 1;
    return bp_buffer_check(loader->values, error);
}

static bp_status read_rows(table_loader *loader, bp_arena *arena, bp_error *error) {
    const bp_csv_table *table = &loader->table;
    size_t row_count = 0;
    if (loader->column_count == 1 && table->first_row.count > 1 && table->header.count == 0)
        BP_TRY(bp_csv_table_visit(table, count_row, &row_count, error));
    if (row_count == 1)
        return read_row_vector(loader, error);
    BP_TRY(table->has_names ? map_by_name(loader, error) : map_by_position(loader, error));
    BP_TRY(check_units_agree(loader, error));
    if (find_index(loader) && !(loader->keys = bp_buffer_create(arena)))
        return bp_out_of_memory(error);
    return bp_csv_table_visit(table, read_row, loader, error);
}

bp_status bp_csv_parse_table(bp_bytes text, const char *columns, bp_arena *arena, bp_option_table *result,
                             bp_error *error) {
    table_loader loader = {.columns = columns, .values = bp_buffer_create(arena)};
    list_fields(&loader, arena);
    BP_TRY(bp_arena_status(arena, error));
    BP_TRY(bp_csv_table_open(text, loader.fields, loader.field_count, arena, &loader.table, error));
    if (loader.table.first_row.count == 0)
        return bp_fail(error, BP_ERROR_DATA, "there are no rows of numbers; expected %s", columns);
    BP_TRY(read_rows(&loader, arena, error));
    size_t row_count = loader.values->size / (loader.output_count * sizeof(double));
    *result = (bp_option_table){{{2, {row_count, loader.output_count}}, loader.values->data},
                                loader.fields[0].conversion.is_in_wavelengths};
    return loader.keys && row_count > 0 ? sort_rows(&loader, arena, &result->values, error) : BP_OK;
}

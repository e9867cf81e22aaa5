#include "io/settings/load.h"

#include "core/option.h"
#include "core/text.h"
#include "io/read/reader.h"
#include "io/settings/csv.h"
#include <beampath/io.h>
#include <sys/stat.h>

constexpr size_t max_binary_mb = 256;
constexpr size_t max_array_mb = 1024;

bool bp_option_names_file(const bp_option *option, const char *text) {
    return option->type >= BP_OPTION_TABLE && !(option->is_inline && option->is_inline(text));
}

static bool path_exists(const char *path) {
    struct stat info;
    return stat(path, &info) == 0;
}

/* Splits "FILE" or "FILE:VAR". Returns the path, and sets `*variable` to VAR or nullptr. */
static char *split_source(bp_arena *arena, const char *text, const char **variable) {
    char *path = bp_arena_print(arena, "%s", text), *colon = path ? strrchr(path, ':') : nullptr;
    *variable = nullptr;
    if (colon && !path_exists(path)) {
        *colon = '\0';
        if (path_exists(path))
            *variable = colon + 1;
        else
            *colon = ':';
    }
    return path;
}

static bp_status read_array(const char *path, const char *variable, bp_number_type type, bp_arena *arena,
                            bp_values *values, bp_error *error) {
    bp_reader *reader = nullptr;
    BP_TRY(bp_blame(error, bp_reader_open_child(arena, path, &(bp_read_request){}, false, &reader, error),
                    path));
    BP_TRY(bp_reader_select(reader, variable, error));
    values->shape = reader->contents.selected->shape;
    size_t size;
    if (!bp_compute_array_size(&values->shape, bp_get_type_size(type), &size) || size >> 20 >= max_array_mb)
        return bp_fail(error, BP_ERROR_DATA, "%s: the array exceeds the limit of %zu MB for an option", path,
                       max_array_mb);
    void *data = bp_arena_alloc(arena, size, 1);
    values->data = data;
    return data ? bp_reader_read(reader, type, data, error) : bp_out_of_memory(error);
}

static bp_status read_values(const bp_option *option, const char *text, bp_arena *arena,
                             bp_option_table *result, bp_error *error) {
    bp_values *values = &result->values;
    const char *variable = nullptr, *path = split_source(arena, text, &variable);
    if (!path)
        return bp_out_of_memory(error);
    if (option->is_inline && !path_exists(path))
        return bp_fail(error, strpbrk(text, "./") && !strchr(text, ':') ? BP_ERROR_IO : BP_ERROR_USAGE,
                       "'%s' is neither a file nor a value of the form %s", text, option->form);
    if (option->type == BP_OPTION_ARRAY)
        return read_array(path, variable, BP_COMPLEX_DOUBLE, arena, values, error);
    if (option->type == BP_OPTION_TABLE && (variable || bp_is_array_file(path))) {
        BP_TRY(read_array(path, variable, BP_DOUBLE, arena, values, error));
        /* MATLAB saves a vector as a matrix with one row. */
        if (!strchr(option->columns, ',') && values->shape.rank == 2 && values->shape.size[0] == 1)
            values->shape = (bp_shape){1, {values->shape.size[1]}};
        return BP_OK;
    }
    bp_bytes bytes = {};
    bool is_table = option->type == BP_OPTION_TABLE;
    bp_status status = bp_load_file(arena, path, is_table ? BP_MAX_TEXT_MB : max_binary_mb, &bytes, error);
    *values = (bp_values){{1, {bytes.size}}, bytes.data};
    if (status == BP_OK && is_table)
        status = bp_csv_parse_table(bytes, option->columns, arena, result, error);
    return bp_blame(error, status, path);
}

/* The wavelength is not known yet, so the positions are stored in the inline form, which has that unit. */
static bp_status set_positions_in_wavelengths(bp_settings *settings, const char *name,
                                              const bp_values *positions, bp_arena *arena, bp_error *error) {
    bp_buffer *text = bp_buffer_create(arena);
    if (!text)
        return bp_out_of_memory(error);
    bp_buffer_append_text(text, "xyz:");
    const char *layout =
        bp_join_numbers(positions->data, bp_count_shape_elements(&positions->shape), ",", text);
    return layout ? bp_settings_set(settings, name, layout, error) : bp_out_of_memory(error);
}

/* Stores `table` if `status`, the result of reading it, is BP_OK. Otherwise names the option in the error. */
static bp_status store_table(bp_settings *settings, const char *name, bp_status status,
                             const bp_option_table *table, bp_arena *arena, bp_error *error) {
    char subject[BP_MESSAGE_SIZE] = "";
    bp_append_message(subject, "--%s", name);
    BP_TRY(bp_blame(error, status, subject));
    return table->is_in_wavelengths
               ? set_positions_in_wavelengths(settings, name, &table->values, arena, error)
               : bp_settings_set_values(settings, name, &table->values, error);
}

bp_status bp_settings_load(bp_settings *settings, const char *name, const char *text, bp_error *error) {
    const bp_option *option = bp_schema_find(bp_settings_schema(settings), name);
    if (!option || !bp_option_names_file(option, text))
        return bp_settings_set(settings, name, text, error);
    bp_arena arena = {};
    bp_option_table table = {};
    bp_status status = read_values(option, text, &arena, &table, error);
    status = store_table(settings, option->name, status, &table, &arena, error);
    bp_arena_free(&arena);
    return status;
}

bp_status bp_settings_parse_table(bp_settings *settings, const char *name, const char *text, size_t size,
                                  bp_error *error) {
    const bp_option *option = bp_schema_find(bp_settings_schema(settings), name);
    if (!option || option->type != BP_OPTION_TABLE)
        return bp_fail(error, BP_ERROR_USAGE, "%s has no table option --%s",
                       bp_settings_schema(settings)->name, name);
    bp_arena arena = {};
    bp_option_table table = {};
    bp_status status =
        bp_csv_parse_table((bp_bytes){(char *)text, size}, option->columns, &arena, &table, error);
    status = store_table(settings, option->name, status, &table, &arena, error);
    bp_arena_free(&arena);
    return status;
}

void bp_outputs_protect_option(bp_outputs *outputs, const bp_option *option, const char *text) {
    bp_arena arena = {};
    const char *variable = nullptr;
    const char *path = bp_option_names_file(option, text) ? split_source(&arena, text, &variable) : nullptr;
    if (path)
        bp_outputs_protect(outputs, path);
    bp_arena_free(&arena);
}

/* Loads a configuration file (--setup): a JSON object of options. */
#include "core/numeric.h"
#include "io/buffer.h"
#include "io/decimal.h"
#include "io/json.h"
#include "io/settings/load.h"
#include <beampath/io.h>

constexpr int config_version = 1;

typedef struct config_loader {
    const char *path;
    const bp_setup *setup;
    bp_arena arena;
} config_loader;

/* Returns a JSON scalar in command-line syntax, or nullptr if `value` is not a scalar. */
static const char *format_scalar(const json_t *value, char number[BP_DECIMAL_SIZE]) {
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (!json_is_number(value))
        return json_string_value(value);
    *bp_format_real(number, json_number_value(value), 0) = '\0';
    return number;
}

/* A flat list is a column if the option has one column, and otherwise a single row. */
static bp_status set_table(config_loader *state, bp_settings *settings, const bp_option *option,
                           const json_t *list, bp_error *error) {
    size_t rows = json_array_size(list), columns = json_array_size(json_array_get(list, 0));
    for (size_t row = 0; row < rows; row++)
        if (json_array_size(json_array_get(list, row)) != columns)
            return bp_fail(error, BP_ERROR_USAGE, "the rows of \"%s\" differ in length", option->name);
    size_t count;
    double *values =
        ckd_mul(&count, rows, bp_max_size(columns, 1)) ? nullptr : BP_NEW(&state->arena, double, count);
    if (!values)
        return bp_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        const json_t *cell = columns ? json_array_get(json_array_get(list, i / columns), i % columns)
                                     : json_array_get(list, i);
        if (!json_is_number(cell))
            return bp_fail(error, BP_ERROR_USAGE, "\"%s\" must hold only numbers", option->name);
        values[i] = json_number_value(cell);
    }
    bp_shape shape = columns                        ? (bp_shape){2, {rows, columns}}
                     : strchr(option->columns, ',') ? (bp_shape){2, {1, rows}}
                                                    : (bp_shape){1, {rows}};
    return bp_settings_set_values(settings, option->name, &(bp_values){shape, values}, error);
}

static bp_status format_value(config_loader *state, const bp_option *option, const json_t *value,
                              const char **text, bp_error *error) {
    bp_buffer *buffer = bp_buffer_create(&state->arena);
    if (!buffer)
        return bp_out_of_memory(error);
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        char number[BP_DECIMAL_SIZE];
        const char *item = format_scalar(json_is_array(value) ? json_array_get(value, i) : value, number);
        if (!item)
            return bp_fail(error, BP_ERROR_USAGE, "\"%s\" must be a string, number or boolean", option->name);
        bp_buffer_append(buffer, option->type == BP_OPTION_RANGE ? ":" : ",", i > 0);
        bp_buffer_append_text(buffer, item);
    }
    bp_buffer_append(buffer, "", 1);
    *text = buffer->data;
    return bp_buffer_check(buffer, error);
}

static bp_status set_option(config_loader *state, bp_settings *settings, const bp_option *option,
                            const json_t *value, bp_error *error) {
    if (option->type == BP_OPTION_TABLE && json_is_array(value))
        return set_table(state, settings, option, value, error);
    const char *text = "";
    BP_TRY(format_value(state, option, value, &text, error));
    bool is_path = bp_option_names_file(option, text) ||
                   (option->type == BP_OPTION_TEXT && option->form && strstr(option->form, "FILE"));
    if (is_path && strcmp(text, "-") != 0 && !(text = bp_resolve_path(&state->arena, state->path, text)))
        return bp_out_of_memory(error);
    if (state->setup->outputs)
        bp_outputs_protect_option(state->setup->outputs, option, text);
    return bp_settings_load(settings, option->name, text, error);
}

static bp_status apply_entry(config_loader *state, const char *name, const json_t *value, bp_error *error) {
    const bp_setup *setup = state->setup;
    bool is_known = false, is_section = json_is_object(value); /* "paths" can be an option or a section */
    for (size_t i = 0; i < setup->settings_count && !is_section; i++) {
        bp_settings *settings = setup->settings[i];
        const bp_option *option = settings ? bp_schema_find(bp_settings_schema(settings), name) : nullptr;
        is_known |= option != nullptr;
        if (option && !json_is_null(value))
            BP_TRY(set_option(state, settings, option, value, error));
    }
    if (!is_known && setup->check_other)
        return setup->check_other(name, is_section, error);
    return is_known || is_section ? BP_OK : bp_fail(error, BP_ERROR_USAGE, "there is no option \"%s\"", name);
}

static bp_status load_config(config_loader *state, bp_error *error) {
    bp_file *file = nullptr;
    json_t *root = nullptr, *value = nullptr;
    BP_TRY(bp_file_open(&state->arena, state->path, &file, error));
    BP_TRY(bp_json_read(&state->arena, file, JSON_REJECT_DUPLICATES, &root, error));
    if (!json_is_object(root))
        return bp_fail(error, BP_ERROR_DATA, "expected an object like {\"version\": 1, \"rx\": \"ula:4\"}");
    const json_t *version = json_object_get(root, "version");
    if (version && json_number_value(version) != config_version)
        return bp_fail(error, BP_ERROR_DATA,
                       "this release reads configuration files with \"version\": %d only", config_version);
    json_object_del(root, "version");

    json_t *section = state->setup->section ? json_object_get(root, state->setup->section) : nullptr;
    const char *name = nullptr;
    json_object_foreach(root, name, value) {
        if (!json_object_get(section, name))
            BP_TRY(apply_entry(state, name, value, error));
    }
    json_object_foreach(section, name, value) BP_TRY(apply_entry(state, name, value, error));
    return BP_OK;
}

bp_status bp_setup_load(const char *path, const bp_setup *setup, bp_error *error) {
    config_loader state = {path, setup, {0}};
    if (setup->outputs)
        bp_outputs_protect(setup->outputs, path);
    bp_status status = load_config(&state, error);
    bp_arena_free(&state.arena);
    return bp_blame(error, status, path);
}

#include "core/error.h"
#include "core/option.h"
#include "core/text.h"
#include <math.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct option_entry {
    const bp_option *option;
    char *text;
    void *storage; /* owns values.data */
    bp_values values;
} option_entry;

struct bp_settings {
    const bp_schema *schema;
    size_t count;
    option_entry entries[];
};

bp_status bp_settings_create(const bp_schema *schema, bp_settings **settings, bp_error *error) {
    size_t count = 0;
    while (bp_schema_option(schema, count))
        count++;
    bp_settings *created = *settings = calloc(1, sizeof(bp_settings) + count * sizeof(option_entry));
    if (!created)
        return bp_out_of_memory(error);
    created->schema = schema;
    created->count = count;
    for (size_t i = 0; i < count; i++)
        created->entries[i].option = bp_schema_option(schema, i);
    return BP_OK;
}

static void clear_entry(option_entry *entry) {
    free(entry->text);
    free(entry->storage);
    *entry = (option_entry){.option = entry->option};
}

void bp_settings_destroy(bp_settings *settings) {
    for (size_t i = 0; settings && i < settings->count; i++)
        clear_entry(&settings->entries[i]);
    free(settings);
}

const bp_schema *bp_settings_schema(const bp_settings *settings) { return settings->schema; }

static option_entry *find_entry(const bp_settings *settings, const char *name) {
    const bp_option *option = bp_schema_find(settings->schema, name);
    for (size_t i = 0; i < settings->count; i++)
        if (settings->entries[i].option == option)
            return (option_entry *)&settings->entries[i];
    return nullptr;
}

static bp_status report_unknown_option(const bp_settings *settings, const char *name, bp_error *error) {
    return bp_fail(error, BP_ERROR_USAGE, "%s has no option --%s", settings->schema->name, name);
}

bp_status bp_settings_set(bp_settings *settings, const char *name, const char *text, bp_error *error) {
    option_entry *entry = find_entry(settings, name);
    if (!entry)
        return report_unknown_option(settings, name, error);
    BP_TRY(bp_option_check_text(entry->option, text, error));
    char *copy = strdup(text);
    if (!copy)
        return bp_out_of_memory(error);
    clear_entry(entry);
    entry->text = copy;
    return BP_OK;
}

bp_status bp_settings_set_values(bp_settings *settings, const char *name, const bp_values *values,
                                 bp_error *error) {
    option_entry *entry = find_entry(settings, name);
    if (!entry)
        return report_unknown_option(settings, name, error);
    BP_TRY(bp_option_check_values(entry->option, values, error));
    bp_option_type type = entry->option->type;
    size_t item_size = type == BP_OPTION_BYTES ? 1 : (type == BP_OPTION_ARRAY ? 2 : 1) * sizeof(double);
    size_t size;
    bp_values copy = *values;
    void *storage =
        ckd_mul(&size, bp_count_shape_elements(&values->shape), item_size) ? nullptr : malloc(size);
    if (!storage)
        return bp_out_of_memory(error);
    copy.data = memcpy(storage, values->data, size);
    if (type == BP_OPTION_TABLE && copy.shape.rank == 1)
        copy.shape = (bp_shape){2, {copy.shape.size[0], 1}};
    clear_entry(entry);
    entry->storage = storage;
    entry->values = copy;
    return BP_OK;
}

static const char *find_preset_text(const bp_settings *settings, const char *name) {
    const option_entry *preset_entry = find_entry(settings, "preset");
    if (!preset_entry || !preset_entry->text)
        return nullptr;
    for (const bp_preset *preset = settings->schema->presets; preset && preset->name; preset++)
        if (bp_strcasecmp(preset->name, preset_entry->text) == 0)
            for (const char *const *pair = preset->values; *pair; pair += 2)
                if (strcmp(pair[0], name) == 0)
                    return pair[1];
    return nullptr;
}

bool bp_settings_has(const bp_settings *settings, const char *name) {
    const option_entry *entry = find_entry(settings, name);
    return entry && (entry->text || entry->storage || find_preset_text(settings, entry->option->name));
}

bool bp_settings_was_given(const bp_settings *settings, const char *name) {
    const option_entry *entry = find_entry(settings, name);
    return entry && (entry->text || entry->storage);
}

const char *bp_settings_text(const bp_settings *settings, const char *name) {
    const option_entry *entry = find_entry(settings, name);
    if (!entry || entry->storage)
        return nullptr;
    const char *text = entry->text ? entry->text : find_preset_text(settings, entry->option->name);
    return text ? text : entry->option->fallback;
}

const bp_values *bp_settings_values(const bp_settings *settings, const char *name) {
    const option_entry *entry = find_entry(settings, name);
    return entry && entry->storage ? &entry->values : nullptr;
}

bp_status bp_settings_copy(bp_settings *destination, const bp_settings *source, bp_error *error) {
    for (size_t i = 0; i < source->count; i++) {
        const char *name = source->entries[i].option->name;
        if (!bp_settings_has(source, name) || !find_entry(destination, name))
            continue;
        const bp_values *values = bp_settings_values(source, name);
        BP_TRY(values ? bp_settings_set_values(destination, name, values, error)
                      : bp_settings_set(destination, name, bp_settings_text(source, name), error));
    }
    return BP_OK;
}

bool bp_settings_range(const bp_settings *settings, const char *name, double range[2]) {
    const char *text = bp_settings_text(settings, name);
    size_t count = text ? bp_parse_numbers(text, ':', range, 2) : 0;
    if (count == 1)
        range[1] = range[0];
    return count > 0;
}

double bp_settings_number(const bp_settings *settings, const char *name) {
    double range[2];
    return bp_settings_range(settings, name, range) ? range[0] : NAN;
}

bool bp_settings_flag(const bp_settings *settings, const char *name) {
    const char *text = bp_settings_text(settings, name);
    return text && bp_strcasecmp(text, "true") == 0;
}

int bp_settings_choice(const bp_settings *settings, const char *name) {
    const char *text = bp_settings_text(settings, name);
    return text ? bp_find_choice_index(bp_schema_find(settings->schema, name)->form, text) : -1;
}

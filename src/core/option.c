#include "core/option.h"

#include "core/text.h"
#include <math.h>
#include <string.h>

const bp_option *bp_schema_option(const bp_schema *schema, size_t index) {
    for (const bp_option *const *group = schema->groups; *group; group++)
        for (const bp_option *option = *group; option->name; option++)
            if (index-- == 0)
                return option;
    return nullptr;
}

static bool matches_name(const char *option_name, const char *requested_name) {
    for (; *option_name; option_name++, requested_name++)
        if (*option_name != (*requested_name == '_' ? '-' : *requested_name))
            return false;
    return *requested_name == '\0';
}

const bp_option *bp_schema_find(const bp_schema *schema, const char *name) {
    for (const bp_option *const *group = schema->groups; *group; group++)
        for (const bp_option *option = *group; option->name; option++)
            if (matches_name(option->name, name))
                return option;
    return nullptr;
}

int bp_find_choice_index(const char *choices, const char *word) {
    for (int index = 0;; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(word) && bp_strncasecmp(choices, word, length) == 0)
            return index;
        if (choices[length] == '\0')
            return -1;
        choices += length + 1;
    }
}

static bp_status check_numbers(const bp_option *option, const char *text, bp_error *error) {
    bool is_range = option->type == BP_OPTION_RANGE;
    double values[2];
    size_t count = bp_parse_numbers(text, ':', values, is_range ? 2 : 1);
    if (count == 0)
        return bp_fail(error, BP_ERROR_USAGE, "--%s: '%s' is not %s", option->name, text,
                       is_range ? "MIN:MAX or one number" : "a number");
    if (option->type == BP_OPTION_INTEGER && values[0] != floor(values[0]))
        return bp_fail(error, BP_ERROR_USAGE, "--%s: '%s' is not an integer", option->name, text);
    if (values[0] > values[count - 1])
        return bp_fail(error, BP_ERROR_USAGE, "--%s: '%s' has MIN above MAX; write %g:%g", option->name, text,
                       values[1], values[0]);
    if (option->low < option->high && (values[0] < option->low || values[count - 1] > option->high))
        return bp_fail(error, BP_ERROR_USAGE, "--%s: %s is outside %.10g to %.10g%s%s", option->name, text,
                       option->low, option->high, option->unit ? " " : "", option->unit ? option->unit : "");
    return BP_OK;
}

bp_status bp_option_check_text(const bp_option *option, const char *text, bp_error *error) {
    const char *choices = option->type == BP_OPTION_FLAG ? "false|true" : option->form;
    switch (option->type) {
    case BP_OPTION_TEXT:
        return BP_OK;
    case BP_OPTION_FLAG:
    case BP_OPTION_CHOICE:
        if (bp_find_choice_index(choices, text) < 0)
            return bp_fail(error, BP_ERROR_USAGE, "--%s: '%s' is not one of %s", option->name, text, choices);
        return BP_OK;
    case BP_OPTION_INTEGER:
    case BP_OPTION_NUMBER:
    case BP_OPTION_RANGE:
        return check_numbers(option, text, error);
    default:
        if (option->is_inline && option->is_inline(text))
            return BP_OK;
        return bp_fail(error, BP_ERROR_USAGE, "--%s: '%s' is not %s; a file is read with bp_settings_load",
                       option->name, text, option->is_inline ? option->form : "an array of values");
    }
}

static bp_status check_table(const bp_option *option, const bp_values *values, bp_error *error) {
    size_t min_columns = 1, max_columns = 1;
    bool is_optional = false;
    for (const char *character = option->columns; *character; character++) {
        is_optional |= *character == '[';
        max_columns += *character == ',';
        min_columns += *character == ',' && !is_optional;
    }
    size_t column_count = values->shape.rank == 1 ? 1 : values->shape.size[1];
    if (values->shape.rank < 1 || values->shape.rank > 2 || column_count < min_columns ||
        column_count > max_columns)
        return bp_fail(error, BP_ERROR_DATA, "--%s: expected rows of %s", option->name, option->columns);
    const double *cells = values->data;
    for (size_t i = 0; i < bp_count_shape_elements(&values->shape); i++)
        if (!isfinite(cells[i]))
            return bp_fail(error, BP_ERROR_DATA, "--%s: row %zu contains %g; expected a finite number",
                           option->name, i / column_count, cells[i]);
    return BP_OK;
}

bp_status bp_option_check_values(const bp_option *option, const bp_values *values, bp_error *error) {
    if (option->type < BP_OPTION_TABLE)
        return bp_fail(error, BP_ERROR_USAGE, "--%s takes one value, not an array", option->name);
    if (values->shape.rank > BP_MAX_RANK)
        return bp_fail(error, BP_ERROR_DATA, "--%s: the array has %zu axes; the limit is %d", option->name,
                       values->shape.rank, BP_MAX_RANK);
    if (bp_count_shape_elements(&values->shape) == 0)
        return bp_fail(error, BP_ERROR_DATA, "--%s: the array is empty", option->name);
    return option->type == BP_OPTION_TABLE ? check_table(option, values, error) : BP_OK;
}

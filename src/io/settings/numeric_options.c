/* Sets options from numeric arrays. */
#include "core/option.h"
#include "io/buffer.h"
#include "io/decimal.h"
#include "io/settings/load.h"
#include "io/strided.h"

const char *bp_join_numbers(const double *values, size_t count, const char *separator, bp_buffer *text) {
    for (size_t i = 0; i < count; i++) {
        char number[BP_DECIMAL_SIZE];
        bp_buffer_append(text, separator, i > 0);
        bp_buffer_append(text, number, (size_t)(bp_format_real(number, values[i], 0) - number));
    }
    bp_buffer_append(text, "", 1);
    return text->failed ? nullptr : text->data;
}

static bp_status set_reals(bp_settings *settings, const bp_option *option, bp_shape shape,
                           const double *values, bp_buffer *buffer, bp_error *error) {
    size_t count = bp_count_shape_elements(&shape);
    bool is_table = option->type == BP_OPTION_TABLE;
    bool is_list = is_table && !strchr(option->columns, ',') && shape.rank == 2 && shape.size[0] == 1;
    if (option->type == BP_OPTION_FLAG && count == 1 && (*values == 0 || *values == 1))
        return bp_settings_set(settings, option->name, *values != 0 ? "true" : "false", error);
    if (!is_table || (is_list && count == 2 && option->is_inline)) {
        const char *text =
            bp_join_numbers(values, count, is_table || option->type == BP_OPTION_RANGE ? ":" : ",", buffer);
        if (!text)
            return bp_out_of_memory(error);
        if (!is_table || option->is_inline(text))
            return bp_settings_set(settings, option->name, text, error);
    }
    if (is_list || shape.rank == 0)
        shape = (bp_shape){1, {count}};
    return bp_settings_set_values(settings, option->name, &(bp_values){shape, values}, error);
}

static bp_status set_view(bp_settings *settings, const bp_option *option, const bp_strided *view,
                          bp_arena *arena, bp_error *error) {
    size_t count = bp_count_shape_elements(&view->shape);
    double *values = bp_arena_alloc(arena, count, 2 * sizeof *values);
    bp_buffer *text = bp_buffer_create(arena);
    BP_TRY(bp_arena_status(arena, error));
    bp_strided_copy(view, option->type == BP_OPTION_ARRAY ? BP_COMPLEX_DOUBLE : BP_DOUBLE, nullptr, values);
    if (option->type == BP_OPTION_ARRAY)
        return bp_settings_set_values(settings, option->name, &(bp_values){view->shape, values}, error);
    return set_reals(settings, option, view->shape, values, text, error);
}

bp_status bp_settings_set_view(bp_settings *settings, const char *name, const bp_strided *view,
                               bp_error *error) {
    const bp_option *option = bp_schema_find(bp_settings_schema(settings), name);
    if (!option) /* bp_settings_set reports the unknown option */
        return bp_settings_set(settings, name, "", error);
    if (option->type == BP_OPTION_BYTES)
        return bp_fail(error, BP_ERROR_USAGE, "--%s takes a file, not numbers", option->name);
    if (bp_count_shape_elements(&view->shape) == 0)
        return bp_fail(error, BP_ERROR_USAGE, "--%s: there are no values", option->name);
    if (bp_strided_is_complex(view) && option->type != BP_OPTION_ARRAY)
        return bp_fail(error, BP_ERROR_USAGE, "--%s takes real numbers, not complex ones", option->name);
    bp_arena arena = {};
    bp_status status = set_view(settings, option, view, &arena, error);
    bp_arena_free(&arena);
    return status;
}

/* Validates values against their option descriptors. */
#ifndef BP_CORE_OPTION_H
#define BP_CORE_OPTION_H

#include <beampath/settings.h>

bp_status bp_option_check_text(const bp_option *option, const char *text, bp_error *error);
bp_status bp_option_check_values(const bp_option *option, const bp_values *values, bp_error *error);

/* The index of `word` in `choices` ("a|b|c"), ignoring case, or -1. */
int bp_find_choice_index(const char *choices, const char *word);

static inline size_t bp_count_shape_elements(const bp_shape *shape) {
    size_t count = 1;
    for (size_t axis = 0; axis < shape->rank; axis++)
        count *= shape->size[axis];
    return count;
}

#endif

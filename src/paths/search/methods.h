/* The peak searches that the option "method" selects, and checks of their link requirements. */
#ifndef BP_PATHS_SEARCH_METHODS_H
#define BP_PATHS_SEARCH_METHODS_H

#include "paths/clean/peak_search.h"
#include "paths/search/parameter_grid.h"

extern const bp_peak_search bp_separable_search, bp_exhaustive_search, bp_nn_search, bp_music_search,
    bp_esprit_search, bp_oneshot_search;

/* Returns BP_ERROR_USAGE, with the message that `method` requires `requirement`. */
bp_status bp_reject_method(const char *method, const char *requirement, bp_error *error);

/* Fails unless the only path parameters are distance and azimuths, on line arrays of isotropic elements. */
bp_status bp_require_line_arrays(const bp_link *link, const char *method, bp_error *error);

/* Index of the first maximum of values[count]. */
static inline size_t bp_find_argmax(const float *values, size_t count) {
    float largest = values[0];
#pragma omp simd reduction(max : largest)
    for (size_t i = 0; i < count; i++)
        largest = values[i] > largest ? values[i] : largest;
    size_t index = 0;
    while (index + 1 < count && values[index] != largest)
        index++;
    return index;
}

#endif

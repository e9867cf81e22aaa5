/* The real unknowns of one path, in the order that fits and covariances use. Valid as C and as CUDA C++. */
#ifndef BP_CHANNEL_PATH_LAYOUT_H
#define BP_CHANNEL_PATH_LAYOUT_H

#include "core/scalar.h"

typedef enum bp_unknown_kind {
    BP_UNKNOWN_GAIN,  /* real and imaginary part of each linear gain, which variable projection eliminates */
    BP_UNKNOWN_DELAY, /* in taps; this and the following are the nonlinear parameters */
    BP_UNKNOWN_TX_DIRECTION,
    BP_UNKNOWN_RX_DIRECTION,
    BP_UNKNOWN_DOPPLER,
    BP_UNKNOWN_KIND_COUNT,
} bp_unknown_kind;

constexpr int BP_MAX_GAINS = 1;
constexpr int BP_MAX_PARAMETERS = 6;
constexpr int BP_MAX_UNKNOWNS = 2 * BP_MAX_GAINS + BP_MAX_PARAMETERS;
constexpr int BP_MAX_COLUMNS = BP_MAX_GAINS + BP_MAX_PARAMETERS;

/* The complex Jacobian has one column per gain, its response, and then one derivative per parameter. */
typedef struct bp_path_layout {
    size_t first[BP_UNKNOWN_KIND_COUNT], count[BP_UNKNOWN_KIND_COUNT];
    size_t gain_count, parameter_count, unknown_count, column_count;
} bp_path_layout;

/* Derives all other fields from `count`. */
static inline void bp_complete_path_layout(bp_path_layout *layout) {
    layout->unknown_count = 0;
    for (int kind = 0; kind < BP_UNKNOWN_KIND_COUNT; kind++) {
        layout->first[kind] = layout->unknown_count;
        layout->unknown_count += layout->count[kind];
    }
    layout->gain_count = layout->count[BP_UNKNOWN_GAIN] / 2;
    layout->parameter_count = layout->unknown_count - layout->count[BP_UNKNOWN_GAIN];
    layout->column_count = layout->gain_count + layout->parameter_count;
}

/* The index among the nonlinear parameters of the first of `kind`. */
BP_HOST_DEVICE static inline size_t bp_get_first_parameter(const bp_path_layout *layout, int kind) {
    return layout->first[kind] - layout->count[BP_UNKNOWN_GAIN];
}

BP_HOST_DEVICE static inline size_t bp_get_unknown_column(const bp_path_layout *layout, size_t unknown) {
    return unknown < layout->count[BP_UNKNOWN_GAIN] ? unknown / 2 : unknown - layout->gain_count;
}

#endif

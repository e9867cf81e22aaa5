/* A uniform axis of the parameter grid. Compiled as both C and CUDA C++. */
#ifndef BP_PATHS_SEARCH_UNIFORM_AXIS_H
#define BP_PATHS_SEARCH_UNIFORM_AXIS_H

#include "array/direction_space.h"

typedef struct bp_uniform_axis {
    size_t count;
    double first, step;
} bp_uniform_axis;

BP_HOST_DEVICE static inline double bp_get_axis_value(const bp_uniform_axis *axis, size_t index) {
    return axis->first + axis->step * (double)index;
}

/* The fractional index of `value`. */
static inline double bp_get_axis_position(const bp_uniform_axis *axis, double value) {
    return axis->count > 1 ? (value - axis->first) / axis->step : 0;
}

/* Directions are indexed with azimuth varying fastest. */
BP_HOST_DEVICE static inline size_t bp_count_axis_directions(const bp_uniform_axis angles[2]) {
    return angles[BP_AZIMUTH].count * angles[BP_ELEVATION].count;
}

BP_HOST_DEVICE static inline void bp_get_direction_angles(const bp_uniform_axis angles[2], size_t direction,
                                                          double values[2]) {
    values[BP_AZIMUTH] = bp_get_axis_value(&angles[BP_AZIMUTH], direction % angles[BP_AZIMUTH].count);
    values[BP_ELEVATION] = bp_get_axis_value(&angles[BP_ELEVATION], direction / angles[BP_AZIMUTH].count);
}

#endif

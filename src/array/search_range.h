/* Builds the direction space of an array, and converts fitted directions to angles with standard errors. */
#ifndef BP_ARRAY_SEARCH_RANGE_H
#define BP_ARRAY_SEARCH_RANGE_H

#include "array/array.h"
#include "array/direction_space.h"

/* `names` are the options that hold the ranges of azimuth and elevation. */
bp_status bp_create_search_space(bp_direction_space *space, const bp_array *array, double wavelength_m,
                                 const bp_settings *settings, const char *const names[2], bp_error *error);

/* The space of all directions that `array` distinguishes: for a line or plane the cosines on the side of the
 * unit vector `look`, and otherwise the equidistant projection about it. It has no search range. */
void bp_create_space_around(bp_direction_space *space, const bp_array *array, const double look[3]);

/* Directional derivatives of azimuth and elevation at `u` along `du`. */
void bp_compute_angle_changes(const double u[3], const double du[3], double changes[2]);

/* Converts a fitted direction and the covariance (c00, c01, c11) of its steps to a unit vector `u` and the
 * standard `errors` of its angles, by the delta method. Near endfire, where the error distribution is skewed,
 * it uses the posterior mean and standard deviation. */
void bp_compute_angle_errors(const bp_direction_space *space, const bp_direction *direction,
                             const double covariance[3], double u[3], double errors[2]);

#endif

/* Conversions between (azimuth, elevation) and unit vectors. */
#ifndef BP_ARRAY_DIRECTION_H
#define BP_ARRAY_DIRECTION_H

#include "core/scalar.h"

BP_HOST_DEVICE static inline void bp_compute_unit_vector(double azimuth_rad, double elevation_rad,
                                                         double u[3]) {
    u[0] = cos(elevation_rad) * cos(azimuth_rad);
    u[1] = cos(elevation_rad) * sin(azimuth_rad);
    u[2] = sin(elevation_rad);
}

BP_HOST_DEVICE static inline double bp_compute_azimuth(const double u[3]) { return atan2(u[1], u[0]); }
BP_HOST_DEVICE static inline double bp_compute_elevation(const double u[3]) {
    return asin(bp_clamp(u[2], -1, 1));
}

#endif

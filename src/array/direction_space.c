#include "array/direction_space.h"

/* Bounds du/dv, which is infinite along the normal at endfire. A fit tolerates the error. */
constexpr double min_normal_cosine = 0.05;

BP_HOST_DEVICE bp_direction bp_direction_from_cosines(const bp_direction_space *space, const double point[2],
                                                      double hemisphere) {
    bp_direction direction = {{}, {point[0], point[1]}, hemisphere};
    const double cosines[3] = {point[0], point[1], hemisphere * bp_compute_normal_cosine(point)};
    bp_combine_basis(space, cosines, direction.u);
    return direction;
}

BP_HOST_DEVICE void bp_unproject_to_unit_vector(const bp_direction_space *space, const double point[2],
                                                double u[3]) {
    bp_unproject(space, point, u);
    double length = sqrt(bp_dot3(u, u));
    for (int i = 0; i < 3; i++)
        u[i] /= length;
}

BP_HOST_DEVICE void bp_project(const bp_direction_space *space, const double u[3], double point[2]) {
    /* With a fixed elevation the basis spans a small circle, and is shorter than 1. */
    for (int i = 0; i < 2; i++)
        point[i] = bp_dot3(u, space->basis[i]) / bp_dot3(space->basis[2], space->basis[2]);
    if (bp_covers_sphere(space)) {
        double polar = acos(bp_clamp(bp_dot3(u, space->basis[2]), -1, 1)),
               azimuth = atan2(point[1], point[0]);
        point[0] = polar * cos(azimuth);
        point[1] = polar * sin(azimuth);
    }
}

BP_HOST_DEVICE bp_direction bp_direction_from_angles(const bp_direction_space *space, double azimuth_rad,
                                                     double elevation_rad) {
    bp_direction direction = {{}, {azimuth_rad, elevation_rad}, 1};
    bp_compute_unit_vector(azimuth_rad, elevation_rad, direction.u);
    if (bp_uses_cosines(space)) {
        bp_project(space, direction.u, direction.point);
        direction.hemisphere = bp_dot3(direction.u, space->basis[2]) < -1e-12 ? -1 : 1;
    }
    return direction;
}

BP_HOST_DEVICE static double wrap_azimuth(const bp_direction_space *space, double azimuth_rad) {
    double middle = (space->range[BP_AZIMUTH][0] + space->range[BP_AZIMUTH][1]) / 2;
    return fabs(azimuth_rad - middle) <= M_PI ? azimuth_rad
                                              : middle + remainder(azimuth_rad - middle, 2 * M_PI);
}

BP_HOST_DEVICE void bp_compute_angles(const bp_direction_space *space, const double u[3], double angles[2]) {
    angles[BP_AZIMUTH] = space->is_searched[BP_AZIMUTH] ? wrap_azimuth(space, bp_compute_azimuth(u))
                                                        : space->range[BP_AZIMUTH][0];
    angles[BP_ELEVATION] =
        space->is_searched[BP_ELEVATION] ? bp_compute_elevation(u) : space->range[BP_ELEVATION][0];
}

/* Clamps `angles` to the search range, and returns the squared angular distance that they moved. */
BP_HOST_DEVICE static double clamp_angles(const bp_direction_space *space, double angles[2]) {
    double azimuth = wrap_azimuth(space, angles[BP_AZIMUTH]), elevation = angles[BP_ELEVATION];
    angles[BP_AZIMUTH] = bp_clamp(azimuth, space->range[BP_AZIMUTH][0], space->range[BP_AZIMUTH][1]);
    angles[BP_ELEVATION] = bp_clamp(elevation, space->range[BP_ELEVATION][0], space->range[BP_ELEVATION][1]);
    return bp_square((azimuth - angles[BP_AZIMUTH]) * cos(elevation)) +
           bp_square(elevation - angles[BP_ELEVATION]);
}

BP_HOST_DEVICE static bp_direction clamp_cosines(const bp_direction_space *space, const double requested[2]) {
    double radius = bp_compute_radius(requested),
           scale = radius > 1 + space->max_radius_excess ? (1 + space->max_radius_excess) / radius : 1;
    double point[2] = {requested[0] * scale, requested[1] * scale};
    if (space->covers_front)
        return bp_direction_from_cosines(space, point, 1);
    double visible[2] = {requested[0] / bp_max(radius, 1), requested[1] / bp_max(radius, 1)};
    double angles[2][2], clamp_distances[2];
    for (int back = 0; back < 2; back++) {
        bp_direction direction = bp_direction_from_cosines(space, visible, back ? -1 : 1);
        angles[back][BP_AZIMUTH] = bp_compute_azimuth(direction.u);
        angles[back][BP_ELEVATION] = bp_compute_elevation(direction.u);
        clamp_distances[back] = clamp_angles(space, angles[back]);
        if (clamp_distances[back] < 1e-14)
            return bp_direction_from_cosines(space, point, direction.hemisphere);
    }
    const double *nearest = angles[clamp_distances[1] < clamp_distances[0]];
    return bp_direction_from_angles(space, nearest[BP_AZIMUTH], nearest[BP_ELEVATION]);
}

BP_HOST_DEVICE bp_direction bp_clamp_direction(const bp_direction_space *space, const double point[2]) {
    if (bp_uses_cosines(space))
        return clamp_cosines(space, point);
    double angles[2] = {point[0], point[1]};
    clamp_angles(space, angles);
    return bp_direction_from_angles(space, angles[BP_AZIMUTH], angles[BP_ELEVATION]);
}

BP_HOST_DEVICE void bp_compute_tangents(const bp_direction_space *space, const bp_direction *direction,
                                        double tangents[2][3]) {
    if (bp_uses_cosines(space)) {
        double normal_scale =
            direction->hemisphere / bp_max(bp_compute_normal_cosine(direction->point), min_normal_cosine);
        for (int d = 0; d < 2; d++)
            for (int i = 0; i < 3; i++)
                tangents[d][i] = space->basis[d][i] - direction->point[d] * normal_scale * space->basis[2][i];
    } else if (space->dimensions > 0) {
        /* With both angles searched, steps are in the tangent plane, which avoids the singularity at the
         * zenith. */
        double azimuth = direction->point[BP_AZIMUTH], elevation = direction->point[BP_ELEVATION];
        bp_compute_unit_vector(azimuth, elevation + M_PI / 2, tangents[space->is_searched[BP_AZIMUTH]]);
        if (space->is_searched[BP_AZIMUTH]) {
            double length = space->dimensions == 2 ? 1 : cos(elevation);
            tangents[0][0] = -length * sin(azimuth);
            tangents[0][1] = length * cos(azimuth);
            tangents[0][2] = 0;
        }
    }
}

BP_HOST_DEVICE bool bp_move_direction(const bp_direction_space *space, bp_direction *direction,
                                      const double step[2]) {
    if (space->dimensions == 0)
        return true;
    double point[2] = {direction->point[0], direction->point[1]};
    if (bp_uses_cosines(space)) {
        point[0] += step[0];
        point[1] += space->dimensions > 1 ? step[1] : 0;
    } else if (space->dimensions == 1) {
        point[space->is_searched[BP_ELEVATION]] += step[0];
    } else {
        double tangents[2][3], u[3];
        bp_compute_tangents(space, direction, tangents);
        for (int i = 0; i < 3; i++)
            u[i] = direction->u[i] + step[0] * tangents[0][i] + step[1] * tangents[1][i];
        point[BP_AZIMUTH] = bp_compute_azimuth(u);
        point[BP_ELEVATION] = atan2(u[2], bp_compute_radius(u));
    }
    *direction = bp_clamp_direction(space, point);
    double clamp_error = direction->point[0] - point[0];
    return fabs(bp_uses_cosines(space) ? clamp_error : remainder(clamp_error, 2 * M_PI)) +
               fabs(direction->point[1] - point[1]) <
           1e-12;
}

BP_HOST_DEVICE double bp_compute_excess_phase(const bp_direction_space *space,
                                              const bp_direction *direction) {
    return bp_uses_cosines(space)
               ? bp_max(bp_compute_radius(direction->point) - 1, 0) * space->rms_phase_rad[0]
               : 0;
}

BP_HOST_DEVICE double bp_compute_direction_penalty(const bp_direction_space *space,
                                                   const bp_direction *direction) {
    double off_broadside =
        bp_uses_cosines(space) ? bp_square(direction->point[0]) + bp_square(direction->point[1]) : 0;
    return bp_square(bp_compute_excess_phase(space, direction)) + 1e-4 * off_broadside;
}

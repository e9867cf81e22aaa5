/* Direction parameterisation: up to two coordinates for a unit vector, and a search range. */
#ifndef BP_ARRAY_DIRECTION_SPACE_H
#define BP_ARRAY_DIRECTION_SPACE_H

#include "array/direction.h"

enum { BP_AZIMUTH, BP_ELEVATION };

typedef enum bp_projection {
    /* Azimuth and elevation in radians. */
    BP_PROJECTION_ANGLES,
    /* Direction cosines v along a line or plane:
     *   u = origin + v_0 basis_0 + v_1 basis_1 + hemisphere sqrt(1 - |v|^2) basis_2.
     * A fit in angles would stall at endfire, where the cosine is stationary. |v| may slightly exceed 1,
     * which keeps responses smooth there. */
    BP_PROJECTION_COSINES,
    /* Azimuthal equidistant: |v| is the angle from basis_2 in radians, so one disc covers the sphere. */
    BP_PROJECTION_EQUIDISTANT,
} bp_projection;

typedef struct bp_direction_space {
    bp_projection projection;
    size_t dimensions;
    double origin[3], basis[3][3]; /* unused for BP_PROJECTION_ANGLES */
    double look[2];                /* coordinates of the look direction */

    /* The search range; see search_range.h. */
    double range[2][2]; /* of azimuth and elevation, radians */
    bool is_searched[2];
    double rms_phase_rad[2];   /* RMS phase across the array per unit of each coordinate, radians */
    double max_radius_excess;  /* upper limit on |v| - 1 */
    bool covers_front;         /* the range includes the whole hemisphere of basis_2 */
    bool has_mirror_ambiguity; /* it also includes mirror images that the array cannot resolve */
} bp_direction_space;

typedef struct bp_direction {
    double u[3];
    double point[2];   /* direction cosines, or azimuth and elevation */
    double hemisphere; /* for cosines: the sign along basis_2 */
} bp_direction;

BP_HOST_DEVICE static inline double bp_compute_radius(const double point[2]) {
    return sqrt(point[0] * point[0] + point[1] * point[1]);
}
BP_HOST_DEVICE static inline double bp_compute_normal_cosine(const double point[2]) {
    return sqrt(bp_max(1 - point[0] * point[0] - point[1] * point[1], 0));
}

BP_HOST_DEVICE static inline bool bp_uses_cosines(const bp_direction_space *space) {
    return space->projection == BP_PROJECTION_COSINES;
}
BP_HOST_DEVICE static inline bool bp_covers_sphere(const bp_direction_space *space) {
    return space->projection == BP_PROJECTION_EQUIDISTANT;
}

/* Radius of the visible region, for the cosine and equidistant projections. */
BP_HOST_DEVICE static inline double bp_get_visible_radius(const bp_direction_space *space) {
    return bp_covers_sphere(space) ? M_PI : 1;
}

/* Components along `basis` of the direction at `point`, in the hemisphere of basis_2. */
BP_HOST_DEVICE static inline void bp_compute_cosines(const bp_direction_space *space, const double point[2],
                                                     double cosines[3]) {
    double scale = 1;
    if (bp_covers_sphere(space)) {
        double angle = bp_compute_radius(point);
        scale = angle > 0 ? sin(angle) / angle : 1;
        cosines[2] = cos(angle);
    } else {
        cosines[2] = bp_compute_normal_cosine(point);
    }
    cosines[0] = scale * point[0];
    cosines[1] = scale * point[1];
}

BP_HOST_DEVICE static inline void bp_combine_basis(const bp_direction_space *space, const double cosines[3],
                                                   double u[3]) {
    for (int i = 0; i < 3; i++)
        u[i] = space->origin[i] + cosines[0] * space->basis[0][i] + cosines[1] * space->basis[1][i] +
               cosines[2] * space->basis[2][i];
}

/* The direction at `point`, in the hemisphere of basis_2. Outside the visible region |u| > 1. */
BP_HOST_DEVICE static inline void bp_unproject(const bp_direction_space *space, const double point[2],
                                               double u[3]) {
    double cosines[3];
    bp_compute_cosines(space, point, cosines);
    bp_combine_basis(space, cosines, u);
}

/* bp_unproject, normalised to |u| = 1. */
BP_HOST_DEVICE void bp_unproject_to_unit_vector(const bp_direction_space *space, const double point[2],
                                                double u[3]);

/* The inverse of bp_unproject. A direction and its mirror image have the same cosines. */
BP_HOST_DEVICE void bp_project(const bp_direction_space *space, const double u[3], double point[2]);

BP_HOST_DEVICE bp_direction bp_direction_from_cosines(const bp_direction_space *space, const double point[2],
                                                      double hemisphere);
BP_HOST_DEVICE bp_direction bp_direction_from_angles(const bp_direction_space *space, double azimuth_rad,
                                                     double elevation_rad);

/* The direction in the search range that is nearest to `point`. */
BP_HOST_DEVICE bp_direction bp_clamp_direction(const bp_direction_space *space, const double point[2]);

/* Adds `step`, in units of the tangents, and clamps to the search range. Returns false if it was clamped. */
BP_HOST_DEVICE bool bp_move_direction(const bp_direction_space *space, bp_direction *direction,
                                      const double step[2]);

/* tangents[d] = du / d step_d, for each dimension d. */
BP_HOST_DEVICE void bp_compute_tangents(const bp_direction_space *space, const bp_direction *direction,
                                        double tangents[2][3]);

/* Azimuth and elevation of `u` in radians, with the azimuth wrapped to within pi of its range's centre. */
BP_HOST_DEVICE void bp_compute_angles(const bp_direction_space *space, const double u[3], double angles[2]);

/* max(|v| - 1, 0), expressed as RMS phase across the array in radians. */
BP_HOST_DEVICE double bp_compute_excess_phase(const bp_direction_space *space, const bp_direction *direction);

/* The fraction of its energy that a path would lose if confined to the visible region, plus a tie-breaker
 * that prefers the exact alias nearest to broadside. */
BP_HOST_DEVICE double bp_compute_direction_penalty(const bp_direction_space *space,
                                                   const bp_direction *direction);

#endif

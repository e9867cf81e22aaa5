/* Chooses a direction space's default ranges and projection from the array geometry. */
#include "array/search_range.h"
#include <string.h>

constexpr double right_angle = M_PI / 2;

static bool is_along(const double axis[3], int coordinate) { return fabs(axis[coordinate]) > 0.99999; }

static void set_range(double range[2], double low, double high) {
    range[0] = low;
    range[1] = high;
}

/* Orients `normal` toward +x, else +z, else +y. */
static void orient_normal(double normal[3]) {
    double leading_component = fabs(normal[0]) > 1e-3   ? normal[0]
                               : fabs(normal[2]) > 1e-3 ? normal[2]
                                                        : normal[1];
    for (int i = 0; i < 3; i++)
        normal[i] = leading_component < 0 ? -normal[i] : normal[i];
}

/* Sets the ranges over which the geometry has no mirror ambiguity. */
static void set_default_ranges(bp_direction_space *space, const bp_array *array) {
    double *azimuth = space->range[BP_AZIMUTH], *elevation = space->range[BP_ELEVATION];
    const double *line = array->axes[0], *normal = array->axes[2];
    if (array->rank == 1 && fabs(line[2]) < M_SQRT1_2) {
        double broadside[3] = {line[1], -line[0], 0};
        orient_normal(broadside);
        set_range(azimuth, bp_compute_azimuth(broadside) - right_angle,
                  bp_compute_azimuth(broadside) + right_angle);
    } else if (array->rank > 0) {
        set_range(elevation, array->rank == 2 && is_along(normal, 2) ? 0 : -right_angle, right_angle);
    }
    if (array->rank == 2 && is_along(normal, 0))
        set_range(azimuth, -right_angle, right_angle);
    else if (array->rank == 2 && is_along(normal, 1))
        set_range(azimuth, 0, M_PI);
    else if (array->rank >= 2)
        set_range(azimuth, -M_PI, M_PI);
}

/* Restricts a default range to the pattern's axis. Co-located elements (rank 0) use the whole axis. */
static void restrict_to_pattern(double range[2], const bp_pattern_axis *axis, bool wraps, int rank) {
    if (axis->count == 1 || (wraps && rank > 0))
        return;
    double last = bp_pattern_get_coordinate(axis, axis->count - 1);
    double low = wraps ? -M_PI : bp_min(axis->first, last), high = wraps ? M_PI : bp_max(axis->first, last);
    double wrap_rad = 2 * M_PI * round((low + high - range[0] - range[1]) / (4 * M_PI));
    if (rank == 0 || (range[1] - range[0] > 1.999 * M_PI))
        set_range(range, low, high);
    else if (range[0] < range[1] && high - low < 1.9 * M_PI && low - wrap_rad < range[1] &&
             high - wrap_rad > range[0])
        set_range(range, bp_max(range[0], low - wrap_rad), bp_min(range[1], high - wrap_rad));
}

/* a^T C b, where C is the covariance of the element positions. */
static double compute_moment(const bp_array *array, const double a[3], const double b[3]) {
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += bp_square(array->rms_extent_m[i]) * bp_dot3(array->axes[i], a) * bp_dot3(array->axes[i], b);
    return sum;
}

/* With one angle fixed, u lies on the circle origin + a cos(t) + b sin(t). Sets basis_0 to the diameter along
 * which the array is widest, and returns whether its extent along basis_2 is negligible. */
static bool set_circle_basis(bp_direction_space *space, const bp_array *array, double wavelength_m) {
    double a[3] = {}, b[3] = {};
    if (space->is_searched[BP_AZIMUTH]) {
        a[0] = b[1] = cos(space->range[BP_ELEVATION][0]);
        space->origin[2] = sin(space->range[BP_ELEVATION][0]);
    } else {
        bp_compute_unit_vector(space->range[BP_AZIMUTH][0], 0, a);
        b[2] = 1;
    }
    double angle_rad =
        atan2(2 * compute_moment(array, a, b), compute_moment(array, a, a) - compute_moment(array, b, b)) / 2;
    for (int i = 0; i < 3; i++) {
        space->basis[0][i] = a[i] * cos(angle_rad) + b[i] * sin(angle_rad);
        space->basis[2][i] = b[i] * cos(angle_rad) - a[i] * sin(angle_rad);
    }
    if (space->is_searched[BP_AZIMUTH])
        orient_normal(space->basis[2]);
    else if (bp_dot3(space->basis[2], a) < -1e-3 ||
             (bp_dot3(space->basis[2], a) < 1e-3 && space->basis[2][2] < 0))
        for (int i = 0; i < 3; i++)
            space->basis[2][i] = -space->basis[2][i];
    double width = sqrt(compute_moment(array, space->basis[0], space->basis[0]));
    return sqrt(compute_moment(array, space->basis[2], space->basis[2])) <
           bp_min(0.05 * wavelength_m, 0.1 * width);
}

/* Sets `covers_front` and `has_mirror_ambiguity` by testing a polar grid of directions and their mirror
 * images against the search range. */
static void classify_hemispheres(bp_direction_space *space) {
    bp_direction_space mirror_space = *space;
    for (int i = 0; i < 3; i++)
        mirror_space.basis[2][i] = -space->basis[2][i];
    bool covers_front = true;
    constexpr int ring_count = 16;
    int angle_count = space->dimensions == 1 ? 2 : 48;
    for (int index = 0; index < ring_count * angle_count; index++) {
        int ring = index / angle_count;
        double radius = sin(right_angle * (ring + 0.999) / ring_count),
               angle_rad = 2 * M_PI * (index % angle_count) / angle_count;
        double point[2] = {radius * cos(angle_rad), space->dimensions == 1 ? 0 : radius * sin(angle_rad)};
        bp_direction front = bp_clamp_direction(space, point),
                     back = bp_clamp_direction(&mirror_space, point);
        bool in_front = front.hemisphere > 0 && front.point[0] == point[0] && front.point[1] == point[1];
        covers_front &= in_front;
        space->has_mirror_ambiguity |= in_front && ring + 1 < ring_count && back.hemisphere > 0;
    }
    space->covers_front = covers_front;
}

static void choose_projection(bp_direction_space *space, const bp_array *array, double wavelength_m,
                              bool is_user_range) {
    if (space->dimensions == 1) {
        space->projection =
            set_circle_basis(space, array, wavelength_m) ? BP_PROJECTION_COSINES : BP_PROJECTION_ANGLES;
    } else if (space->dimensions == 2 && array->rank == 2) {
        space->projection = BP_PROJECTION_COSINES;
        memcpy(space->basis, array->axes, sizeof space->basis);
        orient_normal(space->basis[2]);
    }
    if (bp_uses_cosines(space)) {
        classify_hemispheres(space);
        bool resolves_mirror = array->pattern || compute_moment(array, space->basis[2], space->basis[2]) >
                                                     bp_square(1e-3 * wavelength_m);
        if (space->has_mirror_ambiguity && resolves_mirror && is_user_range) {
            space->projection = BP_PROJECTION_ANGLES;
            space->has_mirror_ambiguity = false;
        }
    }
    for (size_t i = 0; i < space->dimensions; i++) {
        double extent_m = bp_uses_cosines(space)
                              ? sqrt(compute_moment(array, space->basis[i], space->basis[i]))
                              : array->rms_extent_m[0];
        space->rms_phase_rad[i] = 2 * M_PI * extent_m / wavelength_m;
    }
    if (bp_uses_cosines(space))
        space->max_radius_excess = bp_min(0.5 / space->rms_phase_rad[0], 0.2);
}

bp_status bp_create_search_space(bp_direction_space *space, const bp_array *array, double wavelength_m,
                                 const bp_settings *settings, const char *const names[2], bp_error *error) {
    *space = (bp_direction_space){};
    set_default_ranges(space, array);
    if (array->pattern && array->count > 1) {
        const bp_pattern_grid *grid = bp_pattern_get_grid(array->pattern);
        restrict_to_pattern(space->range[BP_AZIMUTH], &grid->azimuth, grid->wraps, array->rank);
        restrict_to_pattern(space->range[BP_ELEVATION], &grid->elevation, false, array->rank);
    }
    const char *search_option = nullptr;
    for (int angle = 0; angle < 2; angle++) {
        double degrees[2];
        if (bp_settings_range(settings, names[angle], degrees)) {
            set_range(space->range[angle], bp_radians(degrees[0]),
                      bp_radians(bp_min(degrees[1], degrees[0] + 360)));
            search_option = degrees[0] < degrees[1] ? names[angle] : search_option;
        }
        space->is_searched[angle] = space->range[angle][0] < space->range[angle][1];
        space->dimensions += space->is_searched[angle];
    }
    bool has_patterns = array->pattern && array->count > 1;
    if (!has_patterns && space->dimensions > (size_t)array->rank)
        return bp_fail(error, BP_ERROR_USAGE, "--%s asks for a search, but %s", search_option,
                       array->rank ? "a line array measures only one angle: fix the other with a single value"
                                   : "one element measures no angle: describe the array at that end");
    choose_projection(space, array, wavelength_m, search_option != nullptr);
    if (!has_patterns && space->dimensions == 1 &&
        compute_moment(array, space->basis[0], space->basis[0]) < bp_square(1e-4 * wavelength_m)) {
        if (search_option)
            return bp_fail(error, BP_ERROR_USAGE,
                           "--%s asks for a search, but the array cannot measure that angle", search_option);
        *space = (bp_direction_space){
            .range = {{space->range[0][0], space->range[0][0]}, {space->range[1][0], space->range[1][0]}}};
    }
    return BP_OK;
}

/* Gram-Schmidt step: the normalised component of `vector` orthogonal to `axis`. False if it is negligible. */
static bool orthonormalise(const double vector[3], const double axis[3], double result[3]) {
    constexpr double min_length = 1e-6;
    double projection = bp_dot3(vector, axis), orthogonal[3];
    for (int i = 0; i < 3; i++)
        orthogonal[i] = vector[i] - projection * axis[i];
    double length = sqrt(bp_dot3(orthogonal, orthogonal));
    for (int i = 0; i < 3 && length > min_length; i++)
        result[i] = orthogonal[i] / length;
    return length > min_length;
}

void bp_create_space_around(bp_direction_space *space, const bp_array *array, const double look[3]) {
    const double (*axes)[3] = array->axes;
    *space = (bp_direction_space){bp_array_resolves_sphere(array) ? BP_PROJECTION_EQUIDISTANT
                                                                  : BP_PROJECTION_COSINES,
                                  .dimensions = bp_array_count_dimensions(array)};
    memcpy(space->basis, axes, sizeof space->basis);
    double *first = space->basis[0], *centre = space->basis[2];
    if (bp_covers_sphere(space)) {
        memcpy(centre, look, sizeof space->basis[2]);
        if (!orthonormalise(axes[0], look, first))
            orthonormalise(axes[1], look, first);
        for (int i = 0; i < 3; i++)
            space->basis[1][i] =
                centre[(i + 1) % 3] * first[(i + 2) % 3] - centre[(i + 2) % 3] * first[(i + 1) % 3];
    } else if (space->dimensions == 1) {
        if (!orthonormalise(look, first, centre))
            orthonormalise((double[3]){1, 0, 0}, first, centre);
        memset(space->basis[1], 0, sizeof space->basis[1]);
    } else if (bp_dot3(look, centre) < -1e-9) {
        for (int i = 0; i < 3; i++)
            centre[i] = -centre[i];
    }
    bp_project(space, look, space->look);
}

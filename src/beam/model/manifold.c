#include "beam/model/manifold.h"

#include <beampath/beam.h>

/* Keeps single-precision steering phases accurate to 1 degree. */
constexpr double max_extent_wavelengths = 20000;

bp_status bp_read_manifold_outline(const bp_settings *settings, bp_array_summary *outline, bp_error *error) {
    *outline = (bp_array_summary){};
    if (!bp_settings_has(settings, "array"))
        return bp_fail(error, BP_ERROR_USAGE, "--array is needed, such as ula:10, ura:8x8 or a CSV of x,y,z");
    BP_TRY(bp_array_parse_summary(settings, "array", outline, error));
    if (outline->count > BP_BEAM_MAX_ELEMENTS)
        return bp_fail(error, BP_ERROR_USAGE, "--array has %zu elements; the limit for beams is %d",
                       outline->count, BP_BEAM_MAX_ELEMENTS);
    return BP_OK;
}

static bp_status read_frequency(const bp_settings *settings, double *freq_hz, bp_error *error) {
    bp_array_summary outline;
    BP_TRY(bp_read_manifold_outline(settings, &outline, error));
    bool has_carrier = bp_settings_has(settings, "carrier");
    if (outline.in_metres && !has_carrier)
        return bp_fail(error, BP_ERROR_USAGE, "--array is in metres, so --carrier is needed");
    *freq_hz = has_carrier ? bp_settings_number(settings, "carrier") : BP_SPEED_OF_LIGHT;
    return BP_OK;
}

static void init_geometry(bp_manifold *manifold) {
    const bp_array *array = &manifold->array;
    double scale = (manifold->conjugate ? -1 : 1) * manifold->freq_hz / BP_SPEED_OF_LIGHT;
    double low[3] = {}, high[3] = {};
    for (size_t n = 0; n < array->count; n++) {
        double position[3];
        for (int i = 0; i < 3; i++)
            manifold->positions[i][n] = position[i] = scale * (array->positions[n][i] - array->centre[i]);
        for (int i = 0; i < 3; i++) {
            low[i] = bp_min(low[i], bp_dot3(position, array->axes[i]));
            high[i] = bp_max(high[i], bp_dot3(position, array->axes[i]));
        }
        manifold->gains[n] = 1;
    }
    for (int i = 0; i < 3; i++)
        manifold->extent[i] = high[i] - low[i];
    manifold->resolves_sphere = bp_array_resolves_sphere(array);
    bool resolves_only_azimuth =
        array->rank == 0 && array->pattern && bp_pattern_get_grid(array->pattern)->elevation.count == 1;
    manifold->dimensions = resolves_only_azimuth ? 1 : bp_array_count_dimensions(array);
}

void bp_create_look_space(bp_direction_space *space, const bp_manifold *manifold, const double look[3]) {
    bp_create_space_around(space, &manifold->array, look);
    if (manifold->dimensions == space->dimensions)
        return;
    /* The great circle that is horizontal at the look direction passes through every azimuth. */
    double azimuth = bp_compute_azimuth(look);
    space->dimensions = 1;
    memcpy(space->basis, (double[2][3]){{-sin(azimuth), cos(azimuth), 0}, {}}, 2 * sizeof *space->basis);
    space->look[0] = space->look[1] = 0;
}

bp_status bp_manifold_create(bp_manifold *manifold, const bp_settings *settings, bp_arena *arena,
                             bp_error *error) {
    *manifold = (bp_manifold){.kernels = bp_beam_kernels_for(bp_get_best_isa()),
                              .dense = bp_dense_kernels_for(bp_get_best_isa()),
                              .conjugate = bp_settings_flag(settings, "conjugate")};
    bp_array *array = &manifold->array;
    BP_TRY(read_frequency(settings, &manifold->freq_hz, error));
    BP_TRY(bp_array_create(array, settings, "array", BP_SPEED_OF_LIGHT / manifold->freq_hz, arena, error));
    BP_TRY(bp_pattern_attach(array, settings, "pattern", arena, error));
    if (array->pattern && bp_pattern_get_grid(array->pattern)->freq.count > 1 &&
        !bp_settings_has(settings, "carrier"))
        return bp_fail(error, BP_ERROR_USAGE, "--pattern has a frequency axis, so --carrier is needed");
    manifold->element_count = array->count;
    for (int i = 0; i < 3; i++)
        manifold->positions[i] = BP_NEW(arena, double, bp_round_up(array->count, BP_MAX_LANES));
    manifold->gains = BP_NEW(arena, double complex, array->count);
    BP_TRY(bp_arena_status(arena, error));
    init_geometry(manifold);
    if (!(manifold->extent[0] <= max_extent_wavelengths))
        return bp_fail(error, BP_ERROR_USAGE,
                       "--array spans %.3g wavelengths, but the limit is %g; positions are in metres and "
                       "--carrier is in hertz",
                       manifold->extent[0], max_extent_wavelengths);
    return BP_OK;
}

static bool is_angle_in_axis(const bp_pattern_axis *axis, double angle_rad) {
    double half_span = axis->step * (double)(axis->count - 1) / 2;
    return axis->count == 1 ||
           fabs(remainder(angle_rad - axis->first - half_span, 2 * M_PI)) <= fabs(half_span) + 1e-9;
}

/* Index of the coordinate axis that is the array's boresight by convention, or -1 if it has none. */
static int find_boresight_axis(const bp_array *array) {
    if (array->rank == 1 && fabs(array->axes[0][1]) == 1)
        return 0;
    if (array->rank == 2)
        return fabs(array->axes[2][0]) == 1 ? 0 : fabs(array->axes[2][2]) == 1 ? 2 : -1;
    return -1;
}

bp_status bp_manifold_check_direction(const bp_manifold *manifold, double azimuth_deg, double elevation_deg,
                                      double u[3], bp_error *error) {
    if (!(fabs(azimuth_deg) <= 360 && fabs(elevation_deg) <= 90))
        return bp_fail(error, BP_ERROR_USAGE,
                       "%g,%g is not a valid direction: expected azimuth in [-360, 360] and elevation in "
                       "[-90, 90] degrees",
                       azimuth_deg, elevation_deg);
    bp_compute_unit_vector(bp_radians(azimuth_deg), bp_radians(elevation_deg), u);
    if (manifold->array.pattern) {
        const bp_pattern_grid *grid = bp_pattern_get_grid(manifold->array.pattern);
        double complex response[BP_BEAM_MAX_ELEMENTS];
        bp_compute_response(manifold, manifold->gains, u, response);
        if ((grid->wraps || is_angle_in_axis(&grid->azimuth, bp_radians(azimuth_deg))) &&
            is_angle_in_axis(&grid->elevation, bp_radians(elevation_deg)) &&
            bp_energy(manifold->element_count, response) > 0)
            return BP_OK;
        return bp_fail(error, BP_ERROR_USAGE,
                       "%g,%g is outside the array's view: --pattern does not reach it, or is zero there",
                       azimuth_deg, elevation_deg);
    }
    int boresight_axis = find_boresight_axis(&manifold->array);
    if (boresight_axis < 0 || u[boresight_axis] > -1e-9)
        return BP_OK;
    u[boresight_axis] = -u[boresight_axis];
    return bp_fail(
        error, BP_ERROR_USAGE,
        "%g,%g is outside the array's view: it faces +%c and cannot distinguish that direction from its "
        "mirror image %g,%g; azimuth is measured from +x and elevation from the x-y plane",
        azimuth_deg, elevation_deg, "xyz"[boresight_axis], bp_degrees(bp_compute_azimuth(u)),
        bp_degrees(bp_compute_elevation(u)));
}

static double compute_pattern_power(const bp_manifold *manifold, const double *amplitudes, int axis,
                                    double distance) {
    double complex sum = 0;
    for (size_t n = 0; n < manifold->element_count; n++)
        sum += amplitudes[n] *
               bp_cis(2 * M_PI * distance * bp_project_element(manifold, n, manifold->array.axes[axis]));
    return bp_power(sum);
}

/* Brackets the first minimum of the array factor in steps of 1/16 of a sidelobe width, then bisects. */
static double find_first_minimum(const bp_manifold *manifold, const double *amplitudes, int axis) {
    constexpr int steps_per_lobe = 16;
    constexpr int max_steps = 1024;
    constexpr int bisection_steps = 24;
    constexpr double max_offset = 2;
    constexpr double relative_delta = 1.0 / 64;
    double step = 1 / (steps_per_lobe * bp_max(manifold->extent[axis], 1)), offset = 0;
    double power = compute_pattern_power(manifold, amplitudes, axis, 0);
    for (int i = 0; i < max_steps; i++) {
        double next = compute_pattern_power(manifold, amplitudes, axis, offset + step);
        if (next > power)
            break;
        power = next;
        offset += step;
        if (offset >= max_offset)
            return max_offset;
    }
    for (int i = 0; i < bisection_steps; i++) {
        step /= 2;
        bool is_decreasing =
            compute_pattern_power(manifold, amplitudes, axis, offset + relative_delta * step) <
            compute_pattern_power(manifold, amplitudes, axis, offset - relative_delta * step);
        offset += is_decreasing ? step : -step;
    }
    return offset;
}

void bp_find_first_nulls(const bp_manifold *manifold, const double *amplitudes, double distance[2]) {
    distance[0] = find_first_minimum(manifold, amplitudes, 0);
    distance[1] = manifold->dimensions == 2 ? find_first_minimum(manifold, amplitudes, 1) : distance[0];
    if (manifold->resolves_sphere)
        distance[0] = distance[1] =
            bp_max(bp_max(distance[0], distance[1]), find_first_minimum(manifold, amplitudes, 2));
}

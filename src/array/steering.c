#include "array/steering.h"

#include "array/search_range.h"

void bp_prepare_steering(bp_array *array, bp_arena *arena) {
    array->kernels = bp_steering_kernels_for(bp_get_best_isa());
    for (int axis = 0; axis < 3; axis++) {
        array->offsets[axis] = BP_NEW(arena, double, bp_round_up(array->count, BP_MAX_LANES));
        for (size_t n = 0; array->offsets[axis] && n < array->count; n++)
            array->offsets[axis][n] = array->positions[n][axis] - array->centre[axis];
    }
}

/* The element patterns and their derivatives along the tangents, in the layout of bp_compute_steering. */
static void evaluate_patterns(const bp_array *array, const bp_plane_wave *wave, double complex *response) {
    size_t count = array->count;
    if (!array->pattern) {
        for (size_t i = 0; i < (1 + wave->tangent_count) * count; i++)
            response[i] = i < count;
        return;
    }
    double complex *by_azimuth = wave->tangent_count ? response + count : nullptr;
    double complex *by_elevation = wave->tangent_count ? response + 2 * count : nullptr;
    bp_pattern_interpolate(array->pattern, bp_compute_azimuth(wave->u), bp_compute_elevation(wave->u),
                           wave->freq_hz, response, by_azimuth, by_elevation);
    double changes[2][2] = {};
    for (size_t d = 0; d < wave->tangent_count; d++)
        bp_compute_angle_changes(wave->u, wave->tangents[d], changes[d]);
    for (size_t n = 0; by_azimuth && n < count; n++) {
        double complex azimuth = by_azimuth[n], elevation = by_elevation[n];
        for (size_t d = 0; d < 2; d++)
            response[(1 + d) * count + n] =
                changes[d][BP_AZIMUTH] * azimuth + changes[d][BP_ELEVATION] * elevation;
    }
    for (size_t i = 0; wave->conjugate && i < (1 + wave->tangent_count) * count; i++)
        response[i] = conj(response[i]);
}

void bp_compute_steering(const bp_array *array, const bp_plane_wave *wave, const double complex *gains,
                         double complex *response) {
    size_t count = array->count;
    double cycles_per_m = wave->reference == BP_REFERENCE_ELEMENT
                              ? 0
                              : (wave->conjugate ? -1 : 1) * wave->freq_hz * (1 / BP_SPEED_OF_LIGHT);
    double wavevector[3] = {cycles_per_m * wave->u[0], cycles_per_m * wave->u[1], cycles_per_m * wave->u[2]};
    double is_about_origin = wave->reference == BP_REFERENCE_ORIGIN;
    double centre_cycles = is_about_origin * bp_dot3(array->centre, wavevector);
    if (!array->pattern && wave->tangent_count == 0) {
        array->kernels->apply_phases(count, array->offsets, wavevector, centre_cycles, gains, response);
        return;
    }
    evaluate_patterns(array, wave, response);
    for (size_t d = 0; d < wave->tangent_count && cycles_per_m != 0; d++) {
        const double *tangent = wave->tangents[d];
        for (size_t n = 0; n < count; n++) {
            double advance_m = bp_dot3(array->positions[n], tangent) -
                               (1 - is_about_origin) * bp_dot3(array->centre, tangent);
            response[(1 + d) * count + n] += I * (2 * M_PI * cycles_per_m * advance_m) * response[n];
        }
    }
    for (double complex *row = response; row <= response + wave->tangent_count * count; row += count) {
        for (size_t n = 0; gains && n < count; n++)
            row[n] *= gains[n];
        if (cycles_per_m != 0)
            array->kernels->apply_phases(count, array->offsets, wavevector, centre_cycles, row, row);
    }
}

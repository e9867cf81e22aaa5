#include "paths/search_grid/search_grid.h"

#include "paths/search_grid/codebook.h"
#include <string.h>

/* Limit on beams times elements along one axis: 800 MB without subarray factorisation. */
constexpr double max_codebook_size = 1 << 26;

/* Beam spacing in radians where the aperture is very small or only element patterns resolve directions. */
constexpr double max_step = 0.35;
constexpr double max_pattern_step = 0.1;

static double compute_coordinate(const bp_link *link, int axis, size_t n, int component) {
    if (axis <= BP_RX) {
        const bp_array *array = &link->sides[axis].array;
        return (array->positions[n][component] - array->centre[component]) / link->wavelength_m;
    }
    if (component > 0)
        return 0;
    return axis == BP_TIME ? ((double)n - (double)(link->time_count - 1) / 2) * link->interval_s
                           : bp_band_get_cycles(&link->band, n);
}

static void create_aperture(bp_search_grid *grid, int axis, bp_arena *arena) {
    const bp_link *link = grid->link;
    size_t count = axis <= BP_RX     ? link->sides[axis].array.count
                   : axis == BP_TIME ? link->time_count
                                     : link->band.count;
    float *planes = bp_aperture_allocate(&grid->apertures[axis], count, arena);
    if (!planes)
        return;
    for (size_t n = 0; n < count; n++)
        for (int i = 0; i < 3; i++)
            planes[i * grid->apertures[axis].stride + n] = (float)compute_coordinate(link, axis, n, i);
    bp_compute_phase_curvature(&grid->apertures[axis], grid->curvature[axis]);
}

static double choose_step(const bp_link_side *side, size_t dimension) {
    return bp_min(bp_beam_phase_step / side->space.rms_phase_rad[dimension],
                  side->array.pattern ? max_pattern_step : max_step);
}

static size_t count_points(double length, double step) {
    return (size_t)bp_min(ceil(length / step), 1e9) + 1;
}

static double get_point(const double range[2], size_t index, size_t count) {
    return count > 1 ? range[0] + (range[1] - range[0]) * (double)index / (double)(count - 1) : range[0];
}

/* Minimum and maximum of each direction cosine over the search range. */
static void bound_cosines(const bp_direction_space *space, double bounds[2][2]) {
    constexpr int point_count = 65;
    for (size_t d = 0; d < 2; d++) {
        bounds[d][1] = d >= space->dimensions ? 0 : space->covers_front ? 1 : -1;
        bounds[d][0] = -bounds[d][1];
    }
    for (size_t i = 0; i < point_count * point_count && !space->covers_front; i++) {
        bp_direction direction =
            bp_direction_from_angles(space, get_point(space->range[BP_AZIMUTH], i % point_count, point_count),
                                     get_point(space->range[BP_ELEVATION], i / point_count, point_count));
        for (size_t d = 0; d < space->dimensions; d++) {
            bounds[d][0] = bp_min(bounds[d][0], direction.point[d]);
            bounds[d][1] = bp_max(bounds[d][1], direction.point[d]);
        }
    }
}

/* Samples the box `bounds` (cosines or angles) on a grid, and returns the number of directions written. */
static size_t list_directions(const bp_link_side *side, double bounds[2][2], const double steps[2],
                              bp_direction *directions) {
    const bp_direction_space *space = &side->space;
    constexpr double max_clamp_steps = 0.75;
    size_t count = 0, rows = count_points(bounds[1][1] - bounds[1][0], steps[1]);
    for (size_t row = 0; row < rows; row++) {
        double point[2] = {0, get_point(bounds[1], row, rows)};
        size_t columns = count_points(
            (bounds[0][1] - bounds[0][0]) * (bp_uses_cosines(space) ? 1 : cos(point[1])), steps[0]);
        for (size_t column = 0; column < columns; column++) {
            point[0] = get_point(bounds[0], column, columns);
            double scale = bp_uses_cosines(space) ? 1 / bp_max(hypot(point[0], point[1]), 1) : 1;
            directions[count] = bp_clamp_direction(space, (double[2]){point[0] * scale, point[1] * scale});
            /* A point within max_clamp_steps of the range is kept, clamped to its boundary. */
            count += !bp_uses_cosines(space) ||
                     hypot((directions[count].point[0] - point[0]) / steps[0],
                           (directions[count].point[1] - point[1]) / steps[1]) < max_clamp_steps;
        }
    }
    return count;
}

static bp_status check_size(const bp_search_grid *grid, int axis, double count, bp_error *error) {
    double limit = max_codebook_size / (double)grid->apertures[axis].stride;
    if (count <= limit)
        return BP_OK;
    return bp_fail(error, BP_ERROR_USAGE,
                   "searching the %s axis requires %.0f beams, but the limit is %.0f: narrow the "
                   "range, or check that positions are in metres",
                   (const char *[]){"tx", "rx", "time"}[axis], count, limit);
}

void bp_compute_unit_steering(const bp_search_grid *grid, int side, const double u[3],
                              double complex *pattern, float *weights) {
    const bp_array *array = &grid->link->sides[side].array;
    bp_compute_steering(array, &(bp_plane_wave){u, .freq_hz = grid->link->band.centre_hz}, nullptr, pattern);
    double power = 1e-300;
    for (size_t n = 0; n < array->count; n++)
        power += bp_power(pattern[n]);
    float *re = weights, *im = weights + grid->apertures[side].stride;
    double scale = 1 / sqrt(power);
    for (size_t n = 0; n < grid->apertures[side].stride; n++) {
        double complex weight = n < array->count ? pattern[n] * scale : 0;
        re[n] = (float)creal(weight);
        im[n] = (float)cimag(weight);
    }
}

static bp_status create_side_codebook(bp_search_grid *grid, int axis, bool allow_subarrays, bp_arena *arena,
                                      bp_error *error) {
    const bp_link_side *side = &grid->link->sides[axis];
    double bounds[2][2], steps[2] = {choose_step(side, 0), choose_step(side, side->space.dimensions > 1)};
    memcpy(bounds, side->space.range, sizeof bounds);
    if (bp_uses_cosines(&side->space))
        bound_cosines(&side->space, bounds);
    double capacity = (double)count_points(bounds[0][1] - bounds[0][0], steps[0]) *
                      (double)count_points(bounds[1][1] - bounds[1][0], steps[1]);
    BP_TRY(check_size(grid, axis, capacity, error));
    double complex *pattern = BP_NEW(arena, double complex, side->array.count);
    bp_direction *directions = grid->directions[axis] = BP_NEW(arena, bp_direction, (size_t)capacity);
    BP_TRY(bp_arena_status(arena, error));
    size_t count = bp_max_size(list_directions(side, bounds, steps, directions), 1);
    bp_codebook *codebook = &grid->codebooks[axis];
    bp_codebook_source source = {grid->kernels, &grid->apertures[axis],
                                 grid->link->layout.taps_per_wavelength};
    if (allow_subarrays && !side->array.pattern &&
        bp_codebook_create_two_stage(codebook, &source, directions, count, arena))
        return bp_arena_status(arena, error);
    bp_codebook_create(codebook, &source, directions, count, arena);
    BP_TRY(bp_arena_status(arena, error));
    for (size_t beam = 0; beam < count && side->array.pattern; beam++)
        bp_compute_unit_steering(grid, axis, directions[beam].u, pattern,
                                 codebook->weights + beam * 2 * codebook->stride);
    return BP_OK;
}

static bp_status create_doppler_codebook(bp_search_grid *grid, bp_arena *arena, bp_error *error) {
    const double *range = grid->link->doppler_hz;
    double rms_phase_per_hz = sqrt(grid->curvature[BP_TIME][0][0]);
    size_t count = grid->link->has_doppler
                       ? count_points(range[1] - range[0], bp_beam_phase_step / rms_phase_per_hz)
                       : 1;
    BP_TRY(check_size(grid, BP_TIME, (double)count, error));
    bp_codebook *codebook = &grid->codebooks[BP_TIME];
    bp_codebook_allocate(codebook, &grid->apertures[BP_TIME], count, arena);
    grid->doppler_hz = BP_NEW(arena, double, count);
    BP_TRY(bp_arena_status(arena, error));
    for (size_t beam = 0; beam < count; beam++) {
        grid->doppler_hz[beam] = get_point(range, beam, count);
        grid->kernels->compute_steering(&grid->apertures[BP_TIME], (float[3]){(float)grid->doppler_hz[beam]},
                                        codebook->weights + beam * 2 * codebook->stride);
    }
    return BP_OK;
}

static float correlate_delay(const bp_search_grid *grid, float lag_taps) {
    return grid->kernels->compute_array_factor(&grid->apertures[BP_FREQ], (float[3]){lag_taps}, nullptr);
}

/* Lag in taps of the first delay sidelobe above min_level, within 10 taps; or 0. */
static double find_grating_lobe(const bp_search_grid *grid) {
    constexpr int step_count = 200;
    const float step = 0.05F, min_level = 0.5F;
    float previous = 1, current = 1;
    for (int i = 1; i < step_count && !grid->link->band.is_uniform; i++) {
        float next = correlate_delay(grid, step * (float)i);
        if (current > previous && current >= next && current > min_level)
            return step * (i - 1);
        previous = current;
        current = next;
    }
    return 0;
}

/* Approximate delay period in taps of tones that are close to a uniform grid but not on it; or 0. */
static double find_quasi_period(const bp_search_grid *grid) {
    const float min_level = 0.1F;
    const bp_band *band = &grid->link->band;
    if (band->is_uniform || band->on_grid)
        return 0;
    double steps = 0, width = bp_band_get_cycles(band, band->count - 1) - bp_band_get_cycles(band, 0);
    for (size_t k = 1; k < band->count; k++)
        steps += round((band->freq_hz[k] - band->freq_hz[k - 1]) * band->span_m / BP_SPEED_OF_LIGHT);
    float taps = (float)(steps / width);
    return correlate_delay(grid, taps) > min_level ? taps : 0;
}

bp_status bp_search_grid_create(bp_search_grid *grid, const bp_link *link, bool allow_subarrays,
                                bp_arena *arena, bp_error *error) {
    *grid = (bp_search_grid){.link = link, .kernels = bp_search_kernels_for(bp_get_best_isa())};
    for (int axis = 0; axis < BP_APERTURE_COUNT; axis++)
        create_aperture(grid, axis, arena);
    BP_TRY(bp_arena_status(arena, error));
    grid->grating_lobe_taps = find_grating_lobe(grid);
    grid->quasi_period_taps = find_quasi_period(grid);
    BP_TRY(create_side_codebook(grid, BP_TX, allow_subarrays, arena, error));
    BP_TRY(create_side_codebook(grid, BP_RX, allow_subarrays, arena, error));
    return create_doppler_codebook(grid, arena, error);
}

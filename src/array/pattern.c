#include "array/array.h"
#include "core/option.h"
#include "core/text.h"
#include <stdio.h>
#include <string.h>

struct bp_pattern {
    bp_pattern_grid grid;
    size_t element_count;
    float complex *values; /* (freq, elevation, azimuth, element) */
};

const bp_pattern_grid *bp_pattern_get_grid(const bp_pattern *pattern) { return &pattern->grid; }

/* The four samples around a point on one axis, and their Catmull-Rom weights for the value and derivative. */
typedef struct stencil {
    size_t index[4];
    double weight[4], derivative[4];
} stencil;

/* Replaces the sample `outside` by linear extrapolation from `edge` and `inner`. */
static void extrapolate_edge(double weights[4], int outside, int edge, int inner) {
    weights[edge] += 2 * weights[outside];
    weights[inner] -= weights[outside];
    weights[outside] = 0;
}

static stencil compute_stencil(const bp_pattern_axis *axis, double coordinate, bool wraps) {
    if (axis->count == 1)
        return (stencil){.weight = {0, 1}};
    double count = (double)axis->count, unclamped = (coordinate - axis->first) / axis->step;
    double position =
        wraps ? unclamped - count * floor(unclamped / count) : bp_clamp(unclamped, 0, count - 1);
    size_t cell = bp_min_size((size_t)position, axis->count - (wraps ? 1 : 2));
    double t = position - (double)cell, scale = wraps || position == unclamped ? 0.5 / axis->step : 0;
    stencil result = {
        .weight = {t * (t * (2 - t) - 1) / 2, (t * t * (3 * t - 5) + 2) / 2, t * (t * (4 - 3 * t) + 1) / 2,
                   t * t * (t - 1) / 2},
        .derivative = {scale * (t * (4 - 3 * t) - 1), scale * t * (9 * t - 10), scale * (t * (8 - 9 * t) + 1),
                       scale * t * (3 * t - 2)},
    };
    for (size_t i = 0; i < 4; i++)
        result.index[i] = (cell + axis->count + i - 1) % axis->count;
    if (!wraps && cell == 0) {
        extrapolate_edge(result.weight, 0, 1, 2);
        extrapolate_edge(result.derivative, 0, 1, 2);
    }
    if (!wraps && cell == axis->count - 2) {
        extrapolate_edge(result.weight, 3, 2, 1);
        extrapolate_edge(result.derivative, 3, 2, 1);
    }
    return result;
}

void bp_pattern_interpolate(const bp_pattern *pattern, double azimuth_rad, double elevation_rad,
                            double freq_hz, double complex *value, double complex *azimuth_derivative,
                            double complex *elevation_derivative) {
    double complex *outputs[3] = {value, azimuth_derivative, elevation_derivative};
    const bp_pattern_grid *grid = &pattern->grid;
    double middle = grid->azimuth.first + grid->azimuth.step * (double)(grid->azimuth.count - 1) / 2;
    stencil az =
        compute_stencil(&grid->azimuth, middle + remainder(azimuth_rad - middle, 2 * M_PI), grid->wraps);
    stencil el = compute_stencil(&grid->elevation, elevation_rad, false),
            freq = compute_stencil(&grid->freq, freq_hz, false);
    for (int kind = 0; kind < 3; kind++) {
        if (!outputs[kind])
            continue;
        memset(outputs[kind], 0, pattern->element_count * sizeof *outputs[kind]);
        const double *az_weights = kind == 1 ? az.derivative : az.weight,
                     *el_weights = kind == 2 ? el.derivative : el.weight;
        for (int corner = 0; corner < 64; corner++) {
            int f = corner / 16, e = corner / 4 % 4, a = corner % 4;
            double weight = freq.weight[f] * el_weights[e] * az_weights[a];
            if (weight == 0)
                continue;
            size_t point =
                (freq.index[f] * grid->elevation.count + el.index[e]) * grid->azimuth.count + az.index[a];
            for (size_t n = 0; n < pattern->element_count; n++)
                outputs[kind][n] += weight * pattern->values[point * pattern->element_count + n];
        }
    }
}

void bp_pattern_compute_freq_weights(const bp_pattern *pattern, double freq_hz, size_t knots[4],
                                     double weights[4]) {
    stencil freq = compute_stencil(&pattern->grid.freq, freq_hz, false);
    memcpy(knots, freq.index, sizeof freq.index);
    memcpy(weights, freq.weight, sizeof freq.weight);
}

/* Pairs the ranges in `text` with the axes of `shape`, last first. Values above 360 are frequencies. */
static bool parse_grid(const char *text, const bp_shape *shape, bp_pattern_grid *grid) {
    *grid = (bp_pattern_grid){.azimuth.count = 1, .elevation.count = 1, .freq.count = 1};
    for (size_t i = 0; i + 1 < shape->rank; i++) {
        double first = 0, last = 0;
        bool is_last = i + 2 == shape->rank;
        text = bp_scan_number(text, &first);
        text = text && *text == ':' ? bp_scan_number(text + 1, &last) : nullptr;
        if (!text || *text++ != (is_last ? '\0' : ','))
            return false;
        size_t count = shape->size[shape->rank - 1 - i];
        bool is_freq = i > 0 && first > 360;
        if ((count > 1 && first == last) || (is_freq ? !is_last : i > 1))
            return false;
        double unit = is_freq ? 1 : bp_radians(1);
        bp_pattern_axis *axis = is_freq ? &grid->freq : i == 0 ? &grid->azimuth : &grid->elevation;
        *axis = (bp_pattern_axis){count, unit * first,
                                  count > 1 ? unit * (last - first) / (double)(count - 1) : 0};
    }
    /* A 360-degree axis may repeat its first azimuth as its last. */
    double step = fabs(grid->azimuth.step);
    if (fabs(step * (double)(grid->azimuth.count - 1) - 2 * M_PI) < 0.01 * step)
        grid->azimuth.count--;
    grid->wraps = fabs(step * (double)grid->azimuth.count - 2 * M_PI) < 0.01 * step;
    return true;
}

/* Stores the samples. If `from_origin`, removes the phase of each element's position first, so that the
 * remainder varies slowly enough to interpolate. Returns false if a sample is not finite. */
static bool store_samples(bp_pattern *pattern, const bp_array *array, const bp_values *input,
                          bool from_origin) {
    const bp_pattern_grid *grid = &pattern->grid;
    const double complex *samples = input->data;
    size_t per_element = bp_count_shape_elements(&input->shape) / array->count;
    size_t input_azimuth_count = input->shape.size[input->shape.rank - 1];
    float complex *destination = pattern->values;
    for (size_t row = 0; row < grid->freq.count * grid->elevation.count; row++) {
        double freq_hz =
            from_origin ? bp_pattern_get_coordinate(&grid->freq, row / grid->elevation.count) : 0;
        for (size_t a = 0; a < grid->azimuth.count; a++) {
            double u[3];
            bp_compute_unit_vector(bp_pattern_get_coordinate(&grid->azimuth, a),
                                   bp_pattern_get_coordinate(&grid->elevation, row % grid->elevation.count),
                                   u);
            for (size_t n = 0; n < array->count; n++) {
                double complex sample = samples[n * per_element + row * input_azimuth_count + a];
                if (!isfinite(bp_power(sample)))
                    return false;
                double cycles = freq_hz * bp_dot3(array->positions[n], u) / BP_SPEED_OF_LIGHT;
                *destination++ = from_origin ? sample * bp_cis(-2 * M_PI * cycles) : sample;
            }
        }
    }
    return true;
}

bp_status bp_pattern_attach(bp_array *array, const bp_settings *settings, const char *name, bp_arena *arena,
                            bp_error *error) {
    const bp_values *input = bp_settings_values(settings, name);
    if (!input)
        return BP_OK;
    if (input->shape.rank < 2 || input->shape.rank > 4 || input->shape.size[0] != array->count)
        return bp_fail(error, BP_ERROR_DATA,
                       "--%s: found %zu axes, the first of %zu entries; expected "
                       "element[,freq][,elevation],azimuth with %zu elements",
                       name, input->shape.rank, input->shape.size[0], array->count);
    bp_pattern *pattern = BP_NEW(arena, bp_pattern, 1);
    float complex *values = BP_NEW(arena, float complex, bp_count_shape_elements(&input->shape));
    BP_TRY(bp_arena_status(arena, error));
    *pattern = (bp_pattern){.element_count = array->count, .values = values};

    char option[64];
    snprintf(option, sizeof option, "%s-grid", name);
    const char *ranges = bp_settings_text(settings, option);
    if (!ranges || !parse_grid(ranges, &input->shape, &pattern->grid))
        return bp_fail(error, BP_ERROR_USAGE,
                       "--%s must give FIRST:LAST for the %zu axes after 'element' of --%s, in the order "
                       "AZ0:AZ1[,EL0:EL1][,F0:F1]",
                       option, input->shape.rank - 1, name);
    snprintf(option, sizeof option, "%s-origin", name);
    bool from_origin = bp_settings_choice(settings, option) == 1;
    if (from_origin && pattern->grid.freq.first <= 0)
        return bp_fail(
            error, BP_ERROR_USAGE,
            "--%s array needs the frequency of the pattern: give --%s a freq axis, even of one entry", option,
            name);
    if (!store_samples(pattern, array, input, from_origin))
        return bp_fail(error, BP_ERROR_DATA, "--%s contains a value that is NaN or infinite", name);
    array->pattern = pattern;
    return BP_OK;
}

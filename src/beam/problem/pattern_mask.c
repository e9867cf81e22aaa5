/* Reads the taper, the sidelobe mask and the look tolerance from the settings. */
#include "beam/problem/constraints.h"
#include "core/text.h"
#include <beampath/beam.h>

constexpr int default_nbar = 4;
constexpr int max_nbar = 64;
constexpr double max_taylor_level_db = 150;

bool bp_is_inline_taper(const char *text) {
    return bp_strcasecmp(text, "uniform") == 0 || bp_strcasecmp(text, "taylor") == 0 ||
           bp_strncasecmp(text, "taylor:", 7) == 0;
}

/* The coefficients F_m, m = 1 .. nbar - 1, of the Taylor distribution 1 + 2 sum of F_m cos(2 pi m x). */
static void compute_taylor_coefficients(double level_db, int nbar, double *coefficients) {
    double a = acosh(pow(10, level_db / 20)) / M_PI;
    double dilation = nbar * nbar / (a * a + bp_square(nbar - 0.5));
    for (int m = 1; m < nbar; m++) {
        double value = m % 2 ? 0.5 : -0.5;
        for (int i = 1; i < nbar; i++) {
            value *= 1 - m * m / dilation / (a * a + bp_square(i - 0.5));
            value /= i == m ? 1 : 1 - (double)(m * m) / (i * i);
        }
        coefficients[m] = value;
    }
}

static double evaluate_taylor(const double *coefficients, int nbar, size_t index, size_t count) {
    double position = ((double)index + 0.5) / (double)count - 0.5, value = 1;
    for (int m = 1; m < nbar && count > 1; m++)
        value += 2 * coefficients[m] * cos(2 * M_PI * m * position);
    return value;
}

/* Index of `element` when the elements of a linear array are sorted by position. */
static size_t find_index_along_line(const bp_array *array, size_t element) {
    size_t index = 0;
    double position = bp_dot3(array->positions[element], array->axes[0]);
    for (size_t n = 0; n < array->count; n++)
        index += bp_dot3(array->positions[n], array->axes[0]) < position;
    return index;
}

static bp_status fill_taylor(const bp_array *array, const char *text, double *amplitudes, bp_error *error) {
    double values[2] = {0, default_nbar}, coefficients[max_nbar];
    if (text[6] != ':' || !bp_parse_numbers(text + 7, ':', values, 2) || values[0] == 0 ||
        fabs(values[0]) > max_taylor_level_db || values[1] != floor(values[1]) || values[1] < 1 ||
        values[1] > max_nbar)
        return bp_fail(error, BP_ERROR_USAGE,
                       "--taper: '%s' is not taylor:SLL[:NBAR], with SLL up to %g dB and NBAR from 1 to %d",
                       text, max_taylor_level_db, max_nbar);
    if (array->rows == 1 && array->rank > 1)
        return bp_fail(error, BP_ERROR_USAGE,
                       "--taper taylor needs a line or a ura; for this array, give the amplitudes in a file");
    int nbar = (int)values[1];
    compute_taylor_coefficients(fabs(values[0]), nbar, coefficients);
    for (size_t n = 0; n < array->count; n++) {
        size_t column = array->rows == 1 ? find_index_along_line(array, n) : n % array->cols;
        amplitudes[n] = evaluate_taylor(coefficients, nbar, n / array->cols, array->rows) *
                        evaluate_taylor(coefficients, nbar, column, array->cols);
    }
    return BP_OK;
}

static bp_status read_taper(const bp_array *array, const bp_settings *settings, double *amplitudes,
                            bp_error *error) {
    const bp_values *table = bp_settings_values(settings, "taper");
    const char *text = bp_settings_text(settings, "taper");
    bp_status error_status = table ? BP_ERROR_DATA : BP_ERROR_USAGE;
    if (table && table->shape.size[0] != array->count)
        return bp_fail(error, error_status, "--taper has %zu amplitudes but --array has %zu elements",
                       table->shape.size[0], array->count);
    for (size_t n = 0; n < array->count; n++)
        amplitudes[n] = table ? ((const double *)table->data)[n] : 1;
    if (text && bp_strcasecmp(text, "uniform") != 0)
        BP_TRY(fill_taylor(array, text, amplitudes, error));
    double max_amplitude = 0;
    for (size_t n = 0; n < array->count; n++) {
        if (amplitudes[n] < 0)
            return bp_fail(error, error_status,
                           "--taper gives element %zu the amplitude %g; amplitudes are linear, "
                           "not in dB, and cannot be negative",
                           n, amplitudes[n]);
        max_amplitude = bp_max(max_amplitude, amplitudes[n]);
    }
    if (max_amplitude == 0)
        return bp_fail(error, error_status, "--taper: every amplitude is zero");
    for (size_t n = 0; n < array->count; n++)
        amplitudes[n] /= max_amplitude;
    return BP_OK;
}

bp_status bp_pattern_mask_create(bp_pattern_mask *mask, const bp_manifold *manifold,
                                 const bp_settings *settings, bp_arena *arena, bp_error *error) {
    *mask = (bp_pattern_mask){.amplitudes = BP_NEW(arena, double, manifold->element_count),
                              .is_relative_to_look = bp_settings_choice(settings, "sidelobe-ref") == 0};
    BP_TRY(bp_arena_status(arena, error));
    BP_TRY(read_taper(&manifold->array, settings, mask->amplitudes, error));
    bp_find_first_nulls(manifold, mask->amplitudes, mask->first_null);
    for (int axis = 0; axis < 2; axis++)
        mask->mainlobe_radius[axis] = bp_settings_has(settings, "mainlobe")
                                          ? bp_settings_number(settings, "mainlobe")
                                          : mask->first_null[axis];
    mask->look_tolerance_rad = bp_radians(bp_settings_number(settings, "look-tolerance"));
    mask->pattern_manifold = manifold->array.pattern && manifold->array.rank == 0 ? manifold : nullptr;
    if (!bp_settings_has(settings, "sidelobe"))
        return BP_OK;
    mask->max_sidelobe_level = pow(10, bp_settings_number(settings, "sidelobe") / 20);
    if (!bp_scan_is_possible(manifold))
        return bp_fail(error, BP_ERROR_USAGE,
                       "--sidelobe: the array spans %.0f wavelengths, too many to scan its sidelobes",
                       manifold->extent[0]);
    return BP_OK;
}

/* |a^H b|^2 / (|a|^2 |b|^2) for the responses toward `point` and toward the look direction. */
static double correlate_with_look(const bp_manifold *manifold, const bp_direction_space *space,
                                  const double point[2]) {
    double complex responses[2][BP_BEAM_MAX_ELEMENTS], product;
    for (int i = 0; i < 2; i++) {
        double u[3];
        bp_unproject(space, i ? point : space->look, u);
        bp_compute_response(manifold, manifold->gains, u, responses[i]);
    }
    size_t count = manifold->element_count;
    manifold->dense->compute_inner_products(1, count, responses[0], responses[1], &product);
    return bp_power(product) / (bp_energy(count, responses[0]) * bp_energy(count, responses[1]));
}

bool bp_is_within_look_tolerance(const bp_pattern_mask *mask, const bp_direction_space *space,
                                 const double point[2]) {
    /* A uniform line has the squared correlation (2 / pi)^2 at half the distance to its first null. */
    if (isnan(mask->look_tolerance_rad) && mask->pattern_manifold)
        return correlate_with_look(mask->pattern_manifold, space, point) >= bp_square(M_2_PI);
    if (isnan(mask->look_tolerance_rad))
        return bp_square((point[0] - space->look[0]) / mask->first_null[0]) +
                   bp_square((point[1] - space->look[1]) / mask->first_null[1]) <=
               bp_square(0.5);
    double look[3], u[3];
    bp_compute_cosines(space, space->look, look);
    bp_compute_cosines(space, point, u);
    return bp_dot3(look, u) >= cos(mask->look_tolerance_rad) * sqrt(bp_dot3(u, u));
}

/* A path's response against the closed form of docs/conventions.md, and its Jacobian against central
 * differences of that closed form, sample by sample. */
#include "check.h"

#include "channel/link.h"

constexpr size_t time_count = 3;
constexpr size_t element_count = 4; /* on each side */
constexpr size_t channel_count = time_count * element_count * element_count;
constexpr size_t tone_count = 24;
constexpr double first_hz = 2e9;
constexpr double last_hz = 2.46e9;
constexpr double interval_s = 1e-3;
constexpr long first_tap = -2;

/* In metres, away from the origin. The planar tx array is fitted in direction cosines, and the
 * three-dimensional rx array in angles. */
static const double positions[2][element_count][3] = {
    {{0.2, 0.1, 0.3}, {0.2, 0.17, 0.3}, {0.2, 0.1, 0.36}, {0.2, 0.19, 0.38}},
    {{-0.1, 0, 0.2}, {-0.03, 0.01, 0.2}, {-0.1, 0.08, 0.21}, {-0.09, 0.02, 0.29}},
};

static const bp_path test_path = {.distance_m = 6.3,
                                  .aod_deg = 23,
                                  .eod_deg = -17,
                                  .aoa_deg = -52,
                                  .eoa_deg = 31,
                                  .doppler_hz = 130,
                                  .gain_re = 0.6,
                                  .gain_im = -1.1};

typedef enum pattern_kind { ISOTROPIC, FREQUENCY_FLAT, FREQUENCY_DEPENDENT } pattern_kind;

typedef struct fixture {
    bp_arena arena;
    bp_link link;
    bp_sample_axis taps;
    bp_channel_buffer buffer;
    bp_atoms atoms;
} fixture;

/* Each pattern is a function of direction times a function of frequency, for which the Jacobian is exact.
 * Only the rx patterns depend on frequency, because the model interpolates the product of both sides. */
static void set_patterns(bp_settings *settings, int side, pattern_kind kind) {
    constexpr size_t max_freq_count = 4;
    constexpr size_t elevation_count = 7;
    constexpr size_t azimuth_count = 13;
    size_t freq_count = kind == FREQUENCY_DEPENDENT && side == BP_RX ? max_freq_count : 1;
    double complex values[element_count * max_freq_count * elevation_count * azimuth_count], *value = values;
    for (size_t n = 0; n < element_count; n++)
        for (size_t f = 0; f < freq_count; f++)
            for (size_t e = 0; e < elevation_count; e++)
                for (size_t a = 0; a < azimuth_count; a++)
                    *value++ = (1 + 0.4 * cos(0.5 * a + n + side)) * (1 + 0.3 * sin(0.7 * e + n)) *
                               (1 + 0.1 * f) * bp_cis(0.2 * a - 0.3 * e + 0.25 * f * n);
    bp_values patterns = {{4, {element_count, freq_count, elevation_count, azimuth_count}}, values};
    assert_ok(bp_settings_set_values(settings, side == BP_TX ? "tx-pattern" : "rx-pattern", &patterns,
                                     &test_error));
    assert_ok(bp_settings_set(settings, side == BP_TX ? "tx-pattern-grid" : "rx-pattern-grid",
                              "-90:90,-60:60,1.9e9:2.5e9", &test_error));
}

static void create_fixture(fixture *test, pattern_kind kind, bool in_taps) {
    *test = (fixture){};
    bp_settings *settings = create_test_settings(bp_channel_schema(), "freq=2e9:2.46e9 interval=1e-3");
    for (int side = 0; side < 2; side++) {
        assert_ok(bp_settings_set_values(settings, side == BP_TX ? "tx" : "rx",
                                         &(bp_values){{2, {element_count, 3}}, positions[side]},
                                         &test_error));
        if (kind != ISOTROPIC)
            set_patterns(settings, side, kind);
    }
    bp_link *link = &test->link;
    bp_shape shape = {4, {time_count, element_count, element_count, tone_count}};
    assert_ok(bp_link_create(link, settings, &shape, &test->arena, &test_error));
    bp_settings_destroy(settings);
    assert_int_equal(link->path_layout.parameter_count, BP_MAX_PARAMETERS);
    assert_int_equal(link->knot_count > 0, kind == FREQUENCY_DEPENDENT);
    assert_int_equal(bp_count_lanes(&link->layout), channel_count);

    bp_atoms_create(&test->atoms, link, BP_ATOM_BATCH_SIZE, &test->arena);
    bp_create_tap_axis(&test->taps, &link->layout, &link->band, first_tap, tone_count, &test->arena);
    float *amplitude = BP_NEW(&test->arena, float, channel_count);
    for (size_t channel = 0; channel < channel_count; channel++)
        amplitude[channel] = 1;
    float *values = BP_NEW(&test->arena, float, bp_buffer_get_size(&link->layout, &link->tones));
    test->buffer =
        (bp_channel_buffer){&link->layout, in_taps ? &test->taps : &link->tones, values, nullptr, amplitude};
}

/* H = g exp(-j 2 pi f (d - p_tx.u_tx - p_rx.u_rx) / c) exp(+j 2 pi doppler n interval), times the patterns.
 */
static double complex compute_tone(const bp_link *link, const bp_path *path, size_t channel, double freq_hz) {
    const size_t elements[2] = {channel / element_count % element_count, channel % element_count};
    const double angles_deg[2][2] = {{path->aod_deg, path->eod_deg}, {path->aoa_deg, path->eoa_deg}};
    double complex gain = CMPLX(path->gain_re, path->gain_im);
    double length_m = path->distance_m;
    for (int side = 0; side < 2; side++) {
        double azimuth = bp_radians(angles_deg[side][0]), elevation = bp_radians(angles_deg[side][1]);
        const double u[3] = {cos(elevation) * cos(azimuth), cos(elevation) * sin(azimuth), sin(elevation)};
        length_m -= bp_dot3(positions[side][elements[side]], u);
        const bp_pattern *pattern = link->sides[side].array.pattern;
        if (pattern) {
            double complex responses[element_count];
            bp_pattern_interpolate(pattern, azimuth, elevation, freq_hz, responses, nullptr, nullptr);
            gain *= responses[elements[side]];
        }
    }
    size_t time_index = channel / (element_count * element_count);
    double cycles =
        path->doppler_hz * (double)time_index * interval_s - freq_hz * length_m / BP_SPEED_OF_LIGHT;
    return gain * cexp(2 * M_PI * I * cycles);
}

/* Tone `row`, or tap first_tap + row of the inverse DFT about the band centre, scaled by 1 / tone_count. */
static double complex compute_sample(const fixture *test, const bp_path *path, size_t channel, size_t row) {
    double step_hz = (last_hz - first_hz) / (tone_count - 1);
    if (test->buffer.axis != &test->taps)
        return compute_tone(&test->link, path, channel, first_hz + step_hz * (double)row);
    double complex sum = 0;
    for (size_t k = 0; k < tone_count; k++) {
        double cycles = ((double)k - (tone_count - 1) / 2.0) * (double)(first_tap + (long)row) / tone_count;
        sum += compute_tone(&test->link, path, channel, first_hz + step_hz * (double)k) *
               cexp(2 * M_PI * I * cycles);
    }
    return sum / tone_count;
}

static void check_response(fixture *test) {
    bp_path_parameters parameters = bp_path_to_parameters(&test->link, &test_path);
    bp_buffer_add_paths(&test->buffer, &test->link, &test->atoms, &parameters, 1, 1);
    for (size_t channel = 0; channel < channel_count; channel++) {
        bp_complex actual[tone_count];
        bp_buffer_read_channel(&test->buffer, channel, actual);
        for (size_t row = 0; row < tone_count; row++)
            assert_near(cabs(actual[row] - compute_sample(test, &test_path, channel, row)), 0, 2e-5);
    }
}

/* The path with unit centred gain, after adding `step` to parameter `index`. */
static bp_path perturb_path(const bp_link *link, size_t index, double step) {
    double steps[BP_MAX_PARAMETERS] = {};
    steps[index] = step;
    bp_path_parameters parameters = bp_path_to_parameters(link, &test_path);
    parameters.gain = 1;
    parameters.tap += steps[0];
    for (int side = 0; side < 2; side++)
        assert_true(bp_move_direction(
            &link->sides[side].space, &parameters.directions[side],
            steps + bp_get_first_parameter(&link->path_layout, BP_UNKNOWN_TX_DIRECTION + side)));
    parameters.doppler_hz += steps[BP_MAX_PARAMETERS - 1];
    bp_path path = {};
    bp_parameters_to_path(link, &parameters, &path);
    return path;
}

/* With zero gain and a unit impulse in the buffer, J^H r is the conjugate of one row of J. */
static void compute_jacobian(fixture *test, bp_complex jacobian[channel_count][tone_count][BP_MAX_COLUMNS]) {
    bp_complex correlation[BP_MAX_COLUMNS] = {}, gram[BP_MAX_COLUMNS * BP_MAX_COLUMNS];
    bp_normal_terms terms = {.correlation = correlation, .gram = gram};
    bp_path_parameters parameters = bp_path_to_parameters(&test->link, &test_path);
    parameters.gain = 0;
    bp_atoms_set(&test->atoms, &test->link, &parameters, 1, true);
    float *scratch = BP_NEW(&test->arena, float, bp_get_normal_terms_scratch_size(1, BP_MAX_COLUMNS));
    const bp_window window = {.count = test->buffer.axis->vector_row_count};
    for (size_t channel = 0; channel < channel_count; channel++) {
        for (size_t row = 0; row < tone_count; row++) {
            float *impulse = bp_buffer_get_channel(&test->buffer, channel) + row * test->link.layout.width;
            *impulse = 1;
            test->link.kernels->compute_normal_terms(&test->buffer, &window, test->atoms.atoms, 1, scratch,
                                                     &terms);
            *impulse = 0;
            for (size_t column = 0; column < BP_MAX_COLUMNS; column++)
                jacobian[channel][row][column] = conjf(terms.correlation[column]);
        }
    }
}

/* Each column's largest error is compared with its largest entry, because the parameters' units differ. */
static void check_jacobian(fixture *test) {
    constexpr double step = 1e-5;
    static bp_complex jacobian[channel_count][tone_count][BP_MAX_COLUMNS];
    compute_jacobian(test, jacobian);
    for (size_t index = 0; index < BP_MAX_PARAMETERS; index++) {
        bp_path forward = perturb_path(&test->link, index, step),
                backward = perturb_path(&test->link, index, -step);
        double max_error = 0, max_entry = 0;
        for (size_t channel = 0; channel < channel_count; channel++) {
            for (size_t row = 0; row < tone_count; row++) {
                double complex expected = (compute_sample(test, &forward, channel, row) -
                                           compute_sample(test, &backward, channel, row)) /
                                          (2 * step);
                double error = cabs(jacobian[channel][row][1 + index] - expected);
                assert_true(isfinite(error));
                max_error = fmax(max_error, error);
                max_entry = fmax(max_entry, cabs(expected));
            }
        }
        assert_near(max_error / max_entry, 0, 1e-4);
    }
}

/* Runs `check` on tones and on taps for each kind of pattern. Frequency-dependent patterns have no closed
 * form on taps, so they are only fitted to tones. */
static void run_cases(void (*check)(fixture *test)) {
    for (pattern_kind kind = ISOTROPIC; kind <= FREQUENCY_DEPENDENT; kind++) {
        for (int in_taps = 0; in_taps <= (kind != FREQUENCY_DEPENDENT); in_taps++) {
            fixture test;
            create_fixture(&test, kind, in_taps);
            check(&test);
            bp_arena_free(&test.arena);
        }
    }
}

static void response_matches_closed_form(UNUSED void **state) { run_cases(check_response); }

static void jacobian_matches_central_differences(UNUSED void **state) { run_cases(check_jacobian); }

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(response_matches_closed_form),
                                       cmocka_unit_test(jacobian_matches_central_differences)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#include "array/steering.h"

#include "check.h"
#include "core/random.h"

static const bp_option options[] = {BP_ARRAY_OPTION("array", ""), BP_PATTERN_OPTIONS("pattern"), {}};
static const bp_schema schema = {.name = "test", .groups = (const bp_option *[]){options, nullptr}};
constexpr double wavelength_m = 0.2;

static bp_arena arena;
static bp_array array;

static bp_status create_array(const char *pairs, const bp_values *pattern) {
    bp_settings *settings = create_test_settings(&schema, pairs);
    if (pattern)
        assert_ok(bp_settings_set_values(settings, "pattern", pattern, &test_error));
    bp_arena_free(&arena);
    bp_status status = bp_array_create(&array, settings, "array", wavelength_m, &arena, &test_error);
    if (status == BP_OK)
        status = bp_pattern_attach(&array, settings, "pattern", &arena, &test_error);
    bp_settings_destroy(settings);
    return status;
}

static void layout_positions_follow_conventions(UNUSED void **state) {
    const struct {
        const char *text;
        size_t count, element;
        double position[3];
        int rank;
    } cases[] = {{"", 1, 0, {0, 0, 0}, 0},
                 {"array=ula:4", 4, 3, {0, 0.15, 0}, 1},
                 {"array=ULA:3:0.07m", 3, 0, {0, -0.07, 0}, 1},
                 {"array=ura:2x3:1", 6, 2, {0, 0.2, -0.1}, 2},
                 {"array=uca:8:2", 8, 2, {0, 0.4, 0}, 2},
                 {"array=line:0,-0.5,3", 3, 1, {0, -0.1, 0}, 1}};
    for (size_t i = 0; i < BP_COUNT(cases); i++) {
        assert_ok(create_array(cases[i].text, nullptr));
        assert_int_equal(array.count, cases[i].count);
        assert_int_equal(array.rank, cases[i].rank);
        for (size_t axis = 0; axis < 3; axis++)
            assert_near(array.positions[cases[i].element][axis], cases[i].position[axis], 1e-12);
    }
    const char *const invalid[] = {
        "array=ula:0",  "array=ula:4:", "array=ula:4:-1",    "array=ura:4",
        "array=uca:8",  "array=line:",  "array=ula:4:0.5cm", "array=ula:99999999999999999999",
        "array=ula:4m", "array=line:1,"};
    for (size_t i = 0; i < BP_COUNT(invalid); i++)
        assert_fails(create_array(invalid[i], nullptr), BP_ERROR_USAGE, "--array");
}

static void slanted_line_with_position_errors_has_rank_one(UNUSED void **state) {
    double positions[8][3];
    const double line_axis[3] = {0.6, 0, 0.8};
    bp_random random = bp_random_seed(1, 0);
    for (size_t n = 0; n < 8; n++)
        for (size_t axis = 0; axis < 3; axis++)
            positions[n][axis] = 5 + 0.1 * (double)n * line_axis[axis] + 0.002 * bp_random_normal(&random);
    bp_array line = {.count = 8, .positions = positions};
    assert_true(bp_array_compute_geometry(&line, wavelength_m));
    assert_int_equal(line.rank, 1);
    assert_near(fabs(bp_dot3(line.axes[0], line_axis)), 1, 1e-3);
    assert_near(line.rms_extent_m[0], 0.1 * sqrt(63.0 / 12), 3e-3);

    positions[0][0] = positions[1][2] = 1e200;
    assert_false(bp_array_compute_geometry(&line, wavelength_m));
}

static void phase_leads_toward_the_source(UNUSED void **state) {
    assert_ok(create_array("array=ura:2x2", nullptr));
    double u[3], azimuth = bp_radians(30), elevation = bp_radians(20);
    double complex steering[4];
    bp_compute_unit_vector(azimuth, elevation, u);
    bp_compute_steering(&array, &(bp_plane_wave){u, .freq_hz = 1.1 * BP_SPEED_OF_LIGHT / wavelength_m},
                        nullptr, steering);
    assert_near(carg(steering[1] / steering[0]), 1.1 * M_PI * sin(azimuth) * cos(elevation), 1e-6);
    assert_near(carg(steering[2] / steering[0]), 1.1 * M_PI * sin(elevation), 1e-6);
}

static double complex evaluate_reference_pattern(size_t element, double azimuth, double elevation,
                                                 double freq_hz) {
    return (2 + cos(azimuth + (double)element)) * cos(elevation) * bp_cis(sin(azimuth) + freq_hz * 2e-10);
}

enum { ELEMENTS = 2, FREQS = 5, ELEVATIONS = 25, AZIMUTHS = 73 };

/* Samples every 5 degrees, with descending elevation, and every 100 MHz from 1 GHz. */
static bp_values sample_pattern(bool from_origin) {
    static double complex samples[ELEMENTS][FREQS][ELEVATIONS][AZIMUTHS];
    for (size_t i = 0; i < sizeof samples / sizeof(double complex); i++) {
        size_t a = i % AZIMUTHS, e = i / AZIMUTHS % ELEVATIONS, f = i / AZIMUTHS / ELEVATIONS % FREQS;
        size_t n = i / AZIMUTHS / ELEVATIONS / FREQS;
        double azimuth = bp_radians(5.0 * a), elevation = bp_radians(60 - 5.0 * e), freq_hz = 1e9 + 1e8 * f;
        double path_m = from_origin ? (n ? 1 : -1) * sin(azimuth) * cos(elevation) : 0;
        samples[n][f][e][a] = evaluate_reference_pattern(n, azimuth, elevation, freq_hz) *
                              bp_cis(2 * M_PI * freq_hz * path_m / BP_SPEED_OF_LIGHT);
    }
    return (bp_values){{4, {ELEMENTS, FREQS, ELEVATIONS, AZIMUTHS}}, samples};
}

static void pattern_and_derivatives_match_sampled_function(UNUSED void **state) {
    const char *const setups[] = {"array=ula:2:2m pattern-grid=0:360,60:-60,1e9:1.4e9",
                                  "array=ula:2:2m pattern-grid=0:360,60:-60,1e9:1.4e9 pattern-origin=array"};
    bp_random random = bp_random_seed(2, 0);
    for (size_t from_origin = 0; from_origin < 2; from_origin++) {
        bp_values samples = sample_pattern(from_origin);
        assert_ok(create_array(setups[from_origin], &samples));
        for (int trial = 0; trial < 300; trial++) {
            double az = bp_random_uniform(&random, -7, 7), el = bp_random_uniform(&random, -1.04, 1.04),
                   step = 1e-6;
            double freq_hz = bp_random_uniform(&random, 1e9, 1.4e9), weights[4];
            double complex value[2], az_derivative[2], el_derivative[2], perturbed[2], from_knots = 0;
            bp_pattern_interpolate(array.pattern, az, el, freq_hz, value, az_derivative, el_derivative);
            assert_between(cabs(value[1] - evaluate_reference_pattern(1, az, el, freq_hz)), 0, 2e-3);
            bp_pattern_interpolate(array.pattern, az + step, el, freq_hz, perturbed, nullptr, nullptr);
            assert_between(cabs((perturbed[0] - value[0]) / step - az_derivative[0]), 0, 1e-4);
            bp_pattern_interpolate(array.pattern, az, el + step, freq_hz, perturbed, nullptr, nullptr);
            assert_between(cabs((perturbed[0] - value[0]) / step - el_derivative[0]), 0, 1e-4);
            size_t knots[4];
            bp_pattern_compute_freq_weights(array.pattern, freq_hz, knots, weights);
            for (size_t i = 0; i < 4; i++) {
                const bp_pattern_axis *axis = &bp_pattern_get_grid(array.pattern)->freq;
                bp_pattern_interpolate(array.pattern, az, el, axis->first + axis->step * (double)knots[i],
                                       perturbed, nullptr, nullptr);
                from_knots += weights[i] * perturbed[0];
            }
            assert_between(cabs(from_knots - value[0]), 0, 1e-12);
        }
    }
}

static void partial_pattern_is_clamped_outside_its_range(UNUSED void **state) {
    const double complex samples[] = {1, 3};
    const bp_values input = {{2, {1, 2}}, samples};
    assert_ok(create_array("pattern-grid=-40:40", &input));
    const double expected[][3] = {{20, 2.5, 2 / bp_radians(80)}, {100, 3, 0}, {300, 1, 0}};
    for (size_t i = 0; i < BP_COUNT(expected); i++) {
        double complex value, derivative;
        bp_pattern_interpolate(array.pattern, bp_radians(expected[i][0]), 0.3, 1e9, &value, &derivative,
                               nullptr);
        assert_between(cabs(value - expected[i][1]) + cabs(derivative - expected[i][2]), 0, 1e-12);
    }
    assert_fails(create_array("", &input), BP_ERROR_USAGE, "--pattern-grid");
    assert_fails(create_array("array=ula:3 pattern-grid=0:1", &input), BP_ERROR_DATA, "3 elements");
    assert_fails(create_array("pattern-grid=0:1 pattern-origin=array", &input), BP_ERROR_USAGE, "frequency");
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layout_positions_follow_conventions),
        cmocka_unit_test(slanted_line_with_position_errors_has_rank_one),
        cmocka_unit_test(phase_leads_toward_the_source),
        cmocka_unit_test(pattern_and_derivatives_match_sampled_function),
        cmocka_unit_test(partial_pattern_is_clamped_outside_its_range),
    };
    int failures = cmocka_run_group_tests(tests, nullptr, nullptr);
    bp_arena_free(&arena);
    return failures;
}

#include "array/steering.h"
#include "check.h"
#include "core/random.h"

enum { ELEMENT_COUNT = 19 };
constexpr double freq_hz = 2e9;

/* A random array of the given half-width, off the origin, with element patterns if `has_patterns`. */
static bp_array create_array(double half_width_m, bool has_patterns, bp_arena *arena) {
    static const bp_option options[] = {BP_ARRAY_OPTION("array", ""), BP_PATTERN_OPTIONS("pattern"), {}};
    static const bp_option *const groups[] = {options, nullptr};
    static const bp_schema schema = {"test", .groups = groups};
    enum { ELEVATIONS = 7, AZIMUTHS = 9 };
    bp_random random = bp_random_seed(1, 0);
    double positions[ELEMENT_COUNT * 3];
    double complex patterns[ELEMENT_COUNT * ELEVATIONS * AZIMUTHS];
    for (size_t i = 0; i < BP_COUNT(positions); i++)
        positions[i] = 0.3 + bp_random_uniform(&random, -half_width_m, half_width_m);
    for (size_t i = 0; i < BP_COUNT(patterns); i++)
        patterns[i] = bp_random_complex(&random);
    bp_settings *settings;
    assert_ok(bp_settings_create(&schema, &settings, &test_error));
    assert_ok(bp_settings_set_values(settings, "array", &(bp_values){{2, {ELEMENT_COUNT, 3}}, positions},
                                     &test_error));
    if (has_patterns) {
        assert_ok(bp_settings_set_values(settings, "pattern",
                                         &(bp_values){{3, {ELEMENT_COUNT, ELEVATIONS, AZIMUTHS}}, patterns},
                                         &test_error));
        assert_ok(bp_settings_set(settings, "pattern-grid", "-90:90,-60:60", &test_error));
    }
    bp_array array;
    assert_ok(bp_array_create(&array, settings, "array", BP_SPEED_OF_LIGHT / freq_hz, arena, &test_error));
    assert_ok(bp_pattern_attach(&array, settings, "pattern", arena, &test_error));
    bp_settings_destroy(settings);
    return array;
}

static void wide_array_matches_the_closed_form(UNUSED void **state) {
    bp_arena arena = {};
    bp_array array = create_array(750, false, &arena);
    const double u[3] = {0.48, -0.6, 0.64};
    double complex gains[ELEMENT_COUNT], response[ELEMENT_COUNT];
    for (size_t n = 0; n < ELEMENT_COUNT; n++)
        gains[n] = CMPLX(1 + n, -2);
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++) {
        array.kernels = bp_steering_kernels_for(isa);
        bp_compute_steering(&array, &(bp_plane_wave){u, freq_hz, .reference = BP_REFERENCE_ORIGIN}, gains,
                            response);
        for (size_t n = 0; n < ELEMENT_COUNT; n++) {
            double phase = 2 * M_PI * freq_hz / BP_SPEED_OF_LIGHT * bp_dot3(u, array.positions[n]);
            assert_near(cabs(response[n] / gains[n] - bp_cis(phase)), 0, 1e-6);
        }
    }
    bp_arena_free(&arena);
}

static void check_derivatives(const bp_array *array, bp_phase_reference reference, bool conjugate) {
    constexpr double azimuth = 0.31;
    constexpr double elevation = -0.2;
    constexpr double step = 1e-3;
    double u[3], forward[3], backward[3], tangents[2][3];
    double complex response[3][ELEMENT_COUNT], perturbed[2][ELEMENT_COUNT], differences[2][ELEMENT_COUNT];
    for (int d = 0; d < 2; d++) {
        bp_compute_unit_vector(azimuth + (d == 0) * step, elevation + (d == 1) * step, forward);
        bp_compute_unit_vector(azimuth - (d == 0) * step, elevation - (d == 1) * step, backward);
        for (int i = 0; i < 3; i++)
            tangents[d][i] = (forward[i] - backward[i]) / (2 * step);
        for (int side = 0; side < 2; side++)
            bp_compute_steering(
                array,
                &(bp_plane_wave){side ? backward : forward, freq_hz, reference, .conjugate = conjugate},
                nullptr, perturbed[side]);
        for (size_t n = 0; n < ELEMENT_COUNT; n++)
            differences[d][n] = (perturbed[0][n] - perturbed[1][n]) / (2 * step);
    }
    bp_compute_unit_vector(azimuth, elevation, u);
    bp_compute_steering(array, &(bp_plane_wave){u, freq_hz, reference, conjugate, 2, tangents}, nullptr,
                        &response[0][0]);
    for (int d = 0; d < 2; d++)
        for (size_t n = 0; n < ELEMENT_COUNT; n++)
            assert_near(cabs(response[1 + d][n] - differences[d][n]), 0,
                        1e-3 * (1 + cabs(differences[d][n])));
}

static void derivatives_match_central_differences(UNUSED void **state) {
    for (int has_patterns = 0; has_patterns < 2; has_patterns++) {
        bp_arena arena = {};
        bp_array array = create_array(0.2, has_patterns, &arena);
        for (bp_phase_reference reference = BP_REFERENCE_CENTRE; reference <= BP_REFERENCE_ELEMENT;
             reference++)
            for (int conjugate = 0; conjugate < 2; conjugate++)
                check_derivatives(&array, reference, conjugate);
        bp_arena_free(&arena);
    }
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(wide_array_matches_the_closed_form),
                                       cmocka_unit_test(derivatives_match_central_differences)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

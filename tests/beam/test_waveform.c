/* The waveform posterior, against closed forms. */
#include "beam/robust/waveform.h"
#include "check.h"
#include "linalg/dense.h"

/* Sixteen elements. Column 0 is an interferer of energy 1600; column 1 is the desired source, of power 10. */
static const double eigenvalues[] = {1600, 160};

static bp_waveform_measurements make_measurements(double complex leak, double leak_variance) {
    return (bp_waveform_measurements){.column_count = 2,
                                      .eigenvalues = eigenvalues,
                                      .zero_forced = {leak, sqrt(10)},
                                      .leak_variances = {leak_variance, 1e-9},
                                      .coordinates = {0, 1 / sqrt(10)},
                                      .response_energy = 16,
                                      .element_power = 1,
                                      .response_variance = 0.016,
                                      .snapshot_count = 1001};
}

/* Independence measures 0 in column 0, with the variance p^2 0.016 / 1600 + p / 1000 = 0.011. */
static void test_weights_measurements_by_precision(void **state UNUSED) {
    bp_waveform_measurements measured = make_measurements(0.1 * I, 0.022);
    static bp_waveform_posterior posterior;
    bp_estimate_waveform(&measured, &posterior);
    assert_true(posterior.is_detected);
    assert_near(cimag(posterior.waveform[0]), 0.1 / 3, 1e-4);
    assert_near(creal(bp_dot_unconjugated(2, posterior.waveform, posterior.mix)), 1, 1e-12);
    bp_leak leak = bp_compute_leak(2, &posterior);
    assert_near(leak.power, 0.022 / 3, 1e-5);
    assert_near(leak.deviation, leak.power, 1e-9);
}

static void test_rejects_outlying_leak(void **state UNUSED) {
    bp_waveform_measurements measured = make_measurements(3, 1e-6);
    static bp_waveform_posterior posterior;
    bp_estimate_waveform(&measured, &posterior);
    assert_true(posterior.is_detected);
    assert_near(cabs(posterior.waveform[0]), 0, 0.02);
}

/* The response is almost orthogonal to the only column, so zero forcing has measured nothing but a leak. */
static void test_does_not_detect_leak_as_source(void **state UNUSED) {
    bp_waveform_measurements measured = make_measurements(1, 1);
    measured.column_count = 1;
    measured.coordinates[0] = 1.0 / 40;
    measured.outside_energy = 15;
    measured.response_variance = measured.noise_power = 1;
    static bp_waveform_posterior posterior;
    bp_estimate_waveform(&measured, &posterior);
    assert_false(posterior.is_detected);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_weights_measurements_by_precision),
        cmocka_unit_test(test_rejects_outlying_leak),
        cmocka_unit_test(test_does_not_detect_leak_as_source),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

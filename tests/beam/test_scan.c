/* Checks a scan's peaks against the directly evaluated pattern, for every instruction set. */
#include "beam/scan/scan.h"
#include "check.h"
#include "core/random.h"
#include <beampath/beam.h>
#include <stdlib.h>

constexpr int max_elements = 40;
constexpr int max_vectors = 6;
constexpr int sample_count = 1500;

static const double mainlobe[2] = {0.25, 0.3};

static double compute_expected_power(const bp_manifold *manifold, const bp_direction_space *space,
                                     const bp_pattern_weights *pattern, const double point[2]) {
    double u[3], power = 0;
    double complex response[max_elements];
    bp_unproject(space, point, u);
    bp_compute_response(manifold, pattern->gains, u, response);
    for (size_t v = 0; v < pattern->vector_count; v++)
        power += bp_power(bp_dot_unconjugated(manifold->element_count,
                                              pattern->vectors + v * manifold->element_count, response));
    return power;
}

static bool is_in_region(const bp_direction_space *space, const double point[2], double tolerance) {
    double x = (point[0] - space->look[0]) / mainlobe[0], y = (point[1] - space->look[1]) / mainlobe[1];
    return hypot(x, y) >= 1 - tolerance &&
           hypot(point[0], point[1]) <= bp_get_visible_radius(space) + tolerance;
}

/* Asserts that each peak's power is correct, and that no random point is higher than the first peak. */
static void check_scan(const bp_manifold *manifold, size_t vector_count, size_t max_peaks, bp_arena *arena) {
    bp_random random = bp_random_seed(manifold->element_count, vector_count);
    double complex vectors[max_vectors * max_elements];
    for (size_t i = 0; i < BP_COUNT(vectors); i++)
        vectors[i] = bp_random_complex(&random);
    bp_pattern_weights pattern = {manifold->gains, vector_count, vectors, false};
    bp_direction_space space;
    bp_create_space_around(&space, &manifold->array, (double[]){0.8, 0.36, 0.48});
    bp_scan *scan = bp_scan_create(manifold, max_peaks, arena);
    bp_scan_set_region(scan, &space, mainlobe);
    const bp_lobe *peaks;
    size_t count = bp_scan_find_peaks(scan, &pattern, 0, &peaks);
    assert_in_range(count, 1, max_peaks);
    for (size_t i = 0; i < count; i++) {
        assert_true(is_in_region(&space, peaks[i].point, 1e-4));
        assert_true(i == 0 || peaks[i].power <= peaks[i - 1].power);
        assert_near(compute_expected_power(manifold, &space, &pattern, peaks[i].point), peaks[i].power,
                    1e-4 * peaks->power);
    }
    for (int i = 0; i < sample_count; i++) {
        /* Half of the points are near the highest peak. */
        double point[2] = {}, radius = i % 2 ? bp_get_visible_radius(&space) : bp_scan_get_step(scan)[0];
        for (size_t axis = 0; axis < space.dimensions; axis++)
            point[axis] = (i % 2 ? 0 : peaks->point[axis]) + bp_random_uniform(&random, -radius, radius);
        if (is_in_region(&space, point, 0))
            assert_between(compute_expected_power(manifold, &space, &pattern, point) / peaks->power, 0,
                           1.001);
    }
}

static void check_array(bp_settings *settings) {
    static const char *const levels[] = {"baseline", "avx2", "avx512"};
    for (size_t level = 0; level < BP_COUNT(levels); level++) {
        setenv("BEAMPATH_ISA", levels[level], 1);
        bp_arena arena = {};
        bp_manifold manifold;
        assert_ok(bp_manifold_create(&manifold, settings, &arena, &test_error));
        for (size_t vector_count = 1; vector_count <= max_vectors; vector_count++)
            check_scan(&manifold, vector_count, vector_count % 2 ? 4 : 100, &arena);
        bp_arena_free(&arena);
    }
    unsetenv("BEAMPATH_ISA");
    bp_settings_destroy(settings);
}

static void test_peaks_of_linear_planar_and_circular_arrays([[maybe_unused]] void **state) {
    static const char *const arrays[] = {"array=ula:3",   "array=ula:10",      "array=ula:37:1.3",
                                         "array=ura:5x7", "array=ura:6x2:0.8", "array=uca:9:1.1"};
    for (size_t i = 0; i < BP_COUNT(arrays); i++)
        check_array(create_test_settings(bp_beam_schema(), arrays[i]));
}

static void test_peaks_of_random_3d_array([[maybe_unused]] void **state) {
    constexpr int element_count = 12;
    bp_random random = bp_random_seed(4, 0);
    double positions_m[3 * element_count];
    for (size_t i = 0; i < BP_COUNT(positions_m); i++)
        positions_m[i] = bp_random_uniform(&random, -0.2, 0.2);
    bp_settings *settings = create_test_settings(bp_beam_schema(), "carrier=1e9");
    assert_ok(bp_settings_set_values(settings, "array", &(bp_values){{2, {element_count, 3}}, positions_m},
                                     &test_error));
    check_array(settings);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_peaks_of_linear_planar_and_circular_arrays),
                                       cmocka_unit_test(test_peaks_of_random_3d_array)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

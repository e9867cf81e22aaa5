/* Checks the networks' input features, for every instruction set, against their formulas in LAPACK. */
#include "check.h"

#include "beam/cascade/features.h"
#include "core/random.h"
#include <lapacke.h>

constexpr int max_elements = BP_CASCADE_MAX_ELEMENTS;
constexpr int max_entries = BP_CASCADE_MAX_ENTRIES;

static void add_source(size_t count, double power, double sine, double complex *covariance) {
    for (size_t r = 0; r < count; r++)
        for (size_t c = 0; c < count; c++)
            covariance[r * count + c] += power * bp_cis(M_PI * ((double)r - (double)c) * sine);
}

/* A desired source and two interferers; `side` = -1 mirrors the interferers about the look direction. */
static void make_scene(size_t count, double look_sine, double side, double signal, double complex *covariance,
                       double complex *look) {
    for (size_t k = 0; k < count * count; k++)
        covariance[k] = k % (count + 1) == 0;
    add_source(count, signal, look_sine, covariance);
    add_source(count, 1000, look_sine + 0.55 * side, covariance);
    add_source(count, 100, look_sine - 0.8 * side, covariance);
    for (size_t n = 0; n < count; n++)
        look[n] = bp_cis(M_PI * (double)n * look_sine);
}

/* F from the eigendecomposition of P R' P, whose first eigenvector is the look direction's. */
static void compute_expected_features(size_t count, const double complex *covariance,
                                      const double complex *look, double complex *expected) {
    double complex projected[max_entries] = {};
    double values[max_elements], size = (double)count, power = 0;
    for (size_t k = 0; k < count * count; k++)
        for (size_t i = 0; i < count; i++)
            for (size_t j = 0; j < count; j++)
                projected[k] += ((k / count == i) - 1 / size) * conj(look[i]) * covariance[i * count + j] *
                                look[j] * ((k % count == j) - 1 / size);
    assert_int_equal(LAPACKE_zheev(LAPACK_ROW_MAJOR, 'V', 'U', (int)count, projected, (int)count, values), 0);
    for (size_t i = 0; i < count; i++)
        power += values[i] / size;
    double reciprocals = 1 / (size * power);
    for (size_t i = 1; i < count; i++)
        reciprocals += 1 / (values[i] + 3e-5 * power);
    double loading = 30 * size / reciprocals;
    for (size_t k = 0; k < count * count; k++) {
        expected[k] = 0;
        for (size_t i = 1; i < count; i++)
            expected[k] += loading / (values[i] + loading) * projected[k / count * count + i] *
                           conj(projected[k % count * count + i]);
    }
}

static void check_triangle(size_t count, const float *features, const double complex *matrix, double gain,
                           bool is_mirrored) {
    for (size_t r = 0, k = 0; r < count; r++)
        for (size_t c = r; c < count; c++, k++) {
            assert_near(features[k], gain * creal(matrix[r * count + c]), 1e-3);
            assert_near(features[k + bp_count_features(count) / 2],
                        (is_mirrored ? -gain : gain) * cimag(matrix[r * count + c]), 1e-3);
        }
}

static void test_features_match_formulas([[maybe_unused]] void **state) {
    const size_t counts[] = {5, 10, 17, max_elements};
    double complex covariance[max_entries], look[max_elements], ones[max_elements], expected[max_entries];
    float features[BP_CASCADE_MAX_FEATURES];
    for (size_t i = 0; i < BP_COUNT(counts); i++) {
        size_t count = counts[i];
        make_scene(count, 0.1, i % 2 ? 1 : -1, 30, covariance, look);
        compute_expected_features(count, covariance, look, expected);
        double power = 0;
        for (size_t r = 0; r < count; r++)
            for (size_t c = r; c < count; c++) {
                ones[c] = 1;
                power += bp_power(covariance[r * count + c]);
            }
        for (bp_isa isa = 0; isa <= bp_get_best_isa(); isa++) {
            bool is_mirrored =
                bp_feature_kernels_for(isa)->compute_conditioned(count, covariance, look, features);
            check_triangle(count, features, expected, 1, is_mirrored);
            bp_feature_kernels_for(isa)->compute_plain(count, covariance, ones, features);
            check_triangle(count, features, covariance, 1 / sqrt(power), false);
        }
    }
}

static void test_conditioned_features_are_invariant([[maybe_unused]] void **state) {
    constexpr int element_count = 10;
    const bp_feature_kernels *kernels = bp_feature_kernels_for(bp_get_best_isa());
    double complex covariance[max_entries], look[max_elements];
    float first[BP_CASCADE_MAX_FEATURES], second[BP_CASCADE_MAX_FEATURES];
    make_scene(element_count, 0, 1, 0, covariance, look);
    bool is_mirrored = kernels->compute_conditioned(element_count, covariance, look, first);
    make_scene(element_count, -0.3, -1, 1e5, covariance, look);
    for (size_t k = 0; k < element_count * element_count; k++)
        covariance[k] *= 1e-12;
    assert_true(kernels->compute_conditioned(element_count, covariance, look, second) != is_mirrored);
    for (size_t k = 0; k < bp_count_features(element_count); k++)
        assert_near(second[k], first[k], 1e-3);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_features_match_formulas),
        cmocka_unit_test(test_conditioned_features_are_invariant),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

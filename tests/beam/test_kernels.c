#include "beam/model/kernels.h"
#include "check.h"
#include "core/random.h"

static void check_covariance(const bp_beam_kernels *kernels, size_t element_count, size_t length) {
    constexpr int stride = 350;
    static float complex samples[BP_MAX_KERNEL_ELEMENTS * stride];
    double complex sum[BP_MAX_KERNEL_ELEMENTS * BP_MAX_KERNEL_ELEMENTS] = {};
    bp_random random = bp_random_seed(3, length);
    for (size_t i = 0; i < element_count * stride; i++)
        samples[i] = (float complex)bp_random_complex(&random);
    kernels->add_covariance(element_count, length, stride, samples, sum);
    for (size_t n = 0; n < element_count; n++)
        for (size_t m = n; m < element_count; m++) {
            double complex expected = 0;
            for (size_t i = 0; i < length; i++)
                expected += samples[n * stride + i] * conj(samples[m * stride + i]);
            assert_near(cabs(sum[n * element_count + m] - expected), 0, 1e-11);
        }
}

static void test_covariance_matches_scalar_reference([[maybe_unused]] void **state) {
    const size_t shapes[][2] = {{1, 1}, {3, 7}, {10, 150}, {11, 161}, {BP_MAX_KERNEL_ELEMENTS, 333}};
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++)
        for (size_t i = 0; i < BP_COUNT(shapes); i++)
            check_covariance(bp_beam_kernels_for(isa), shapes[i][0], shapes[i][1]);
}

int main() {
    const struct CMUnitTest tests[] = {

        cmocka_unit_test(test_covariance_matches_scalar_reference),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

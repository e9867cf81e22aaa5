/* Checks the element-wise kernels against scalar C, at each instruction set and each short length. */
#include "check.h"

#include "simd/vector_ops.h"

constexpr int max_length = 3 * BP_MAX_LANES;

static void check_length(const bp_vector_kernels *kernels, size_t count) {
    bp_random random = bp_random_seed(1, count);
    bp_complex x[max_length] = {}, phasors[max_length + 1] = {}, sums[max_length + 1] = {};
    float positions[max_length] = {}, power[max_length + 1] = {};
    for (size_t i = 0; i < count; i++) {
        x[i] = (bp_complex)bp_random_complex(&random);
        positions[i] = (float)bp_random_uniform(&random, -1, 1);
    }
    bp_random scalar_random = random;
    kernels->compute_phasors(0.3F, 2, positions, count, phasors);
    kernels->add_products(x, phasors, count, sums);
    kernels->add_scaled(2 - I, x, count, sums);
    kernels->add_noise(&random, 0.5F, count, sums);
    kernels->add_power(x, count, power);
    for (size_t i = 0; i < count; i++) {
        double complex expected = x[i] * (bp_cis(2 * M_PI * (0.3 + 2 * positions[i])) + 2 - I) +
                                  0.5 * bp_random_complex(&scalar_random);
        assert_near(cabs(sums[i] - expected), 0, 1e-5);
        assert_near(power[i], bp_power(x[i]), 1e-5);
    }
    assert_true(random.state == scalar_random.state);
    assert_true(phasors[count] == 0 && sums[count] == 0 && power[count] == 0);
}

static void kernels_match_scalar_code_at_any_length(UNUSED void **state) {
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++)
        for (size_t count = 0; count <= max_length; count++)
            check_length(bp_vector_kernels_for(isa), count);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(kernels_match_scalar_code_at_any_length)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

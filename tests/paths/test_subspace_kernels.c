/* Compares the subspace kernels with their defining sums, at each instruction set. */
#include "check.h"

#include "core/random.h"
#include "paths/search/subspace/music_spectrum.h"

constexpr int length = 2 * bp_row_alignment;
constexpr int weight_count = 5;
constexpr int max_rank = 7;
constexpr int pair_count = 19;
constexpr int period = 24;
constexpr int tone_count = period / 2;

static void fill_random(bp_complex *values, size_t count, bp_random *random) {
    for (size_t i = 0; i < count; i++)
        values[i] = (bp_complex)bp_random_complex(random);
}

static void test_filter_and_products(UNUSED void **state) {
    bp_random random = bp_random_seed(1, 0);
    bp_complex weights[weight_count], row[length + weight_count], out[length];
    fill_random(weights, weight_count, &random);
    fill_random(row, BP_COUNT(row), &random);
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++) {
        const bp_subspace_kernels *kernels = bp_subspace_kernels_for(isa);
        kernels->filter_row(weights, weight_count, row, length, out);
        kernels->add_products(row, row + 3, length, out);
        for (size_t l = 0; l < length; l++) {
            double complex expected = row[l] * conj(row[l + 3]);
            for (size_t i = 0; i < weight_count; i++)
                expected += weights[i] * row[l + i];
            assert_near(cabs(out[l] - expected), 0, 1e-5);
        }
    }
}

static double complex evaluate_dtft(const bp_complex tones[tone_count], double position) {
    double complex sum = 0;
    for (int l = 0, middle = tone_count / 2; l < tone_count; l++)
        sum += tones[l] * bp_cis(2 * M_PI * (l - middle) * position / period);
    return sum;
}

static void test_projection_interpolates_and_wraps_periodically(UNUSED void **state) {
    constexpr int pitch = period + bp_interpolator_length;
    static bp_complex tones[max_rank * pair_count][tone_count], values[max_rank * pair_count][pitch];
    static bp_delay_axis axis;
    bp_arena arena = {};
    bp_delay_axis_create(&axis, &(bp_smoothing){.frequency_step = 1.0 / tone_count}, &arena);
    bp_random random = bp_random_seed(2, 0);
    float advances[2 * BP_MAX_LANES] = {};
    for (size_t row = 0; row < BP_COUNT(tones); row++) {
        fill_random(tones[row], tone_count, &random);
        for (int n = 0; n < pitch; n++)
            values[row][n] = (bp_complex)evaluate_dtft(tones[row], n);
        advances[row % pair_count] = (float)bp_random_uniform(&random, -9, 9);
    }
    for (size_t rank = 1; rank <= max_rank; rank++) {
        const bp_delay_basis basis = {rank,      pair_count,        period, pitch,
                                      values[0], axis.interpolator, 1.1F,   0.7F};
        double position = bp_random_uniform(&random, -period, period), expected = 0;
        for (size_t p = 0; p < rank; p++) {
            double complex sum = 0;
            for (size_t pair = 0; pair < pair_count; pair++)
                sum += bp_cis(-2 * M_PI * advances[pair] * 1.1) *
                       evaluate_dtft(tones[p * pair_count + pair], position - 0.7 * advances[pair]);
            expected += bp_power(sum);
        }
        for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++)
            assert_near(bp_subspace_kernels_for(isa)->project_steering(&basis, advances, position) / expected,
                        1, 5e-5);
    }
    bp_arena_free(&arena);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_filter_and_products),
        cmocka_unit_test(test_projection_interpolates_and_wraps_periodically),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

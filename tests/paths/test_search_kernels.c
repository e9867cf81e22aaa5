/* Compares the preprocessing and search kernels with plain C, at each instruction set. */
#include "check.h"

#include "core/random.h"
#include "paths/residual/preprocess_kernels.h"
#include "paths/residual/profile_kernels.h"
#include "paths/search/grid/kernels.h"
#include "paths/search_grid/codebook.h"

static bp_arena arena;
static bp_random generator;

static float *draw_floats(size_t count) {
    float *values = BP_NEW(&arena, float, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)bp_random_uniform(&generator, -1, 1);
    return values;
}

static void check_validation_and_sums(const bp_preprocess_kernels *kernels) {
    constexpr int sample_count = 48;
    bp_complex *samples = (bp_complex *)draw_floats(2 * sample_count), filtered[sample_count];
    float *weights = draw_floats(sample_count), measured[sample_count], power[sample_count] = {};
    kernels->add_power(samples, sample_count, power);
    double sum = 0, max_excess = 0;
    for (size_t i = 0; i < sample_count; i++) {
        assert_near(power[i], bp_power(samples[i]), 1e-6);
        sum += power[i] * weights[i];
        max_excess = bp_max(max_excess, power[i] - 3 * weights[i]);
    }
    assert_near(kernels->compute_weighted_sum(power, weights, sample_count), sum, 1e-5);
    assert_near(kernels->find_max_excess(power, weights, 3, sample_count), max_excess, 1e-5);

    samples[3] = bp_make_complex(1, NAN);
    samples[36] = 0;
    samples[20] = bp_make_complex(0, -7);
    size_t count = 0;
    assert_near(kernels->mask_invalid(samples, 37, filtered, measured, &count), 7, 0);
    assert_int_equal(count, 35);
    for (size_t i = 0; i < 37; i++)
        assert_true(i == 3 || i == 36 ? measured[i] == 0 && filtered[i] == 0
                                      : measured[i] == 1 && filtered[i] == samples[i]);
}

static void check_channel_blocks(const bp_preprocess_kernels *kernels, size_t channels) {
    constexpr int row_count = 21;
    constexpr int stride = 32;
    bp_channel_layout layout;
    bp_layout_create(&layout, channels, 1, &arena);
    bp_sample_axis rows = {.count = row_count,
                           .vector_row_count =
                               (row_count + layout.rows_per_vector - 1) / layout.rows_per_vector,
                           .rotation = (bp_complex *)draw_floats(2 * stride)};
    bp_channel_buffer buffer = {&layout, &rows, .values = draw_floats(bp_buffer_get_size(&layout, &rows))};
    bp_complex *input = (bp_complex *)draw_floats(2 * BP_MAX_LANES * stride),
               round_trip[BP_MAX_LANES * stride], channel[row_count];
    kernels->pack_block(input, channels, stride, 2, &buffer, 0);
    kernels->unpack_block(&buffer, 0, round_trip, stride);
    for (size_t c = 0; c < layout.width; c++) {
        bp_buffer_read_channel(&buffer, c, channel);
        for (size_t row = 0; row < row_count; row++) {
            assert_near(
                cabs(channel[row] - (c < channels ? 2 * input[c * stride + row] * rows.rotation[row] : 0)), 0,
                1e-6);
            assert_true(round_trip[c * stride + row] == channel[row]);
        }
    }
}

static void check_upsampling(const bp_search_kernels *kernels, size_t width) {
    constexpr int row_count = 32;
    constexpr int length = 48;
    float *taps = draw_floats(row_count * width), *output = draw_floats(width * length);
    size_t offsets[BP_MAX_LANES];
    for (size_t c = 0; c < width; c++)
        offsets[c] = (width - 1 - c) * length;
    kernels->upsample_taps(taps, row_count, width, width, draw_floats((row_count + 1) * BP_MAX_LANES), length,
                           offsets, output);
    for (size_t i = 0; i < width * length; i++) {
        size_t c = i / length, lane = i % length;
        double expected = 0, norm = 0;
        for (size_t k = 0; k < 2 * bp_half_tap_radius; k++) {
            double x = M_PI * ((double)k - (bp_half_tap_radius - 1) - (lane % 2 ? 0.5 : 1e-9));
            expected += sin(x) / x * taps[(lane / 2 + k) * width + c];
            norm += bp_square(sin(x) / x);
        }
        assert_near(output[offsets[c] + lane], expected / sqrt(norm), 2e-3);
    }
}

static void check_steering(const bp_search_kernels *kernels) {
    constexpr int point_count = 19;
    constexpr int stride = 32;
    float *planes = draw_floats(4 * stride), *weights = draw_floats(2 * stride),
          frequencies[3] = {3.3F, -7, 0.4F};
    for (size_t n = 0; n < stride; n++)
        planes[3 * stride + n] = n < point_count ? 1 / sqrtf(point_count) : 0;
    bp_aperture aperture = {point_count, stride, planes};
    bp_codebook codebook = {2, point_count, stride, .weights = draw_floats(2 * BP_MAX_LANES * stride)};
    kernels->compute_steering(&aperture, frequencies, weights);
    double complex sum = 0, moment = 0, product = 0;
    for (size_t n = 0; n < point_count; n++) {
        double phase = 2 * M_PI *
                       (frequencies[0] * planes[n] + frequencies[1] * planes[stride + n] +
                        frequencies[2] * planes[2 * stride + n]);
        double complex expected = bp_cis(phase) / sqrt(point_count);
        moment += phase * expected;
        assert_near(cabs(weights[n] + I * weights[stride + n] - expected), 0, 1e-5);
        sum += expected;
        product += (codebook.weights[2 * stride + n] - I * codebook.weights[3 * stride + n]) * expected;
    }
    float derivative = 0;
    assert_near(kernels->compute_array_factor(&aperture, frequencies, &derivative),
                bp_power(sum) / point_count, 1e-5);
    assert_near(derivative, bp_power(moment) / point_count, 1e-4 * derivative);
    float scores[BP_MAX_LANES] = {0, 3};
    kernels->correlate_beams(&codebook, weights, nullptr, scores);
    assert_near(scores[1], 3 + bp_power(product), 1e-4);
}

static void check_beams(const bp_search_kernels *kernels) {
    constexpr int beam_count = 5;
    constexpr int element_count = 3;
    constexpr int outer_count = 13;
    constexpr int length = 32;
    constexpr int outer_step = 3;
    int32_t shifts[beam_count * BP_MAX_LANES] = {1, 0, -2, [BP_MAX_LANES] = -1, 2, 0};
    bp_codebook codebook = {beam_count,   element_count,
                            BP_MAX_LANES, draw_floats(2 * beam_count * BP_MAX_LANES),
                            shifts,       .max_shift = 2};
    bp_delay_window window = {draw_floats((2 * element_count * outer_count + 2) * length) + length,
                              outer_count, length, nullptr};
    float *weights = draw_floats(length), *output = draw_floats(2 * outer_count * length), scores[beam_count];
    kernels->scan_beams(&codebook, &window, outer_step, weights, scores);
    for (size_t beam = 0; beam < beam_count; beam++) {
        kernels->form_beam(&codebook, beam, &window, output);
        double best = 0;
        for (size_t lane = 0; lane < length; lane++) {
            double power = 0;
            for (size_t outer = 0; outer < outer_count; outer++) {
                double complex sum = 0;
                for (size_t n = 0; n < element_count; n++) {
                    const float *value = window.values + 2 * (n * outer_count + outer) * length + lane +
                                         shifts[beam * BP_MAX_LANES + n];
                    const float *weight = codebook.weights + 2 * beam * BP_MAX_LANES + n;
                    sum += (weight[0] - I * weight[BP_MAX_LANES]) * (value[0] + I * value[length]);
                }
                assert_near(cabs(output[2 * outer * length + lane] +
                                 I * output[(2 * outer + 1) * length + lane] - sum),
                            0, 1e-5);
                power += outer % outer_step ? 0 : bp_power(sum);
            }
            best = bp_max(best, power * weights[lane]);
        }
        assert_near(scores[beam], best, 1e-4);
    }
}

static void check_products(const bp_grid_kernels *kernels) {
    constexpr int row_count = 7;
    constexpr int inner_count = 5;
    constexpr int stride = 2 * bp_split_width;
    bp_complex *left = (bp_complex *)draw_floats(2 * row_count * inner_count);
    float *right = draw_floats(2 * inner_count * stride), *product = draw_floats(2 * row_count * stride),
          power[stride];
    kernels->multiply_matrices(left, row_count, inner_count, right, stride, product);
    double largest = 0, actual = kernels->sum_column_power(product, row_count, stride, power);
    for (size_t column = 0; column < stride; column++) {
        double norm = 0;
        for (size_t row = 0; row < row_count; row++) {
            double complex sum = 0;
            for (size_t k = 0; k < inner_count; k++)
                sum += left[row * inner_count + k] *
                       (right[2 * k * stride + column] + I * right[(2 * k + 1) * stride + column]);
            assert_near(
                cabs(product[2 * row * stride + column] + I * product[(2 * row + 1) * stride + column] - sum),
                0, 1e-5);
            norm += bp_power(sum);
        }
        assert_near(power[column], norm, 1e-4);
        largest = bp_max(largest, norm);
    }
    assert_near(actual, largest, 1e-4);
}

static void check_profiles(const bp_profile_kernels *kernels, const bp_search_kernels *search) {
    constexpr int point_count = 37;
    constexpr int padded_count = 48;
    float *power = draw_floats(padded_count), *shape = draw_floats(padded_count),
          *other = draw_floats(padded_count);
    float flattened[padded_count], weights[padded_count], values[padded_count] = {};
    for (size_t i = 0; i < padded_count; i++) {
        power[i] = fabsf(power[i]);
        shape[i] += 4;
    }
    double total = kernels->whiten_profile(power, shape, 2, point_count, flattened);
    bp_censored_sums kept = kernels->sum_censored(power, other, 0.5F, point_count);
    kernels->add_profile(other, point_count, values);
    kernels->apply_weights(power, shape, point_count, weights, values);
    for (size_t i = 0; i < point_count; i++) {
        assert_near(flattened[i], 2 * power[i] / shape[i], 1e-6);
        assert_near(weights[i], power[i] / shape[i], 1e-6);
        assert_near(values[i], other[i] * weights[i], 1e-6);
        total -= power[i];
        if (power[i] <= 0.5F)
            kept =
                (bp_censored_sums){kept.tap_count - 1, kept.value_sum - power[i], kept.fitted_dof - other[i]};
    }
    assert_near(fabs(total) + fabsf(kept.tap_count) + fabsf(kept.value_sum) + fabsf(kept.fitted_dof), 0,
                1e-4);
    power[19] = power[33] = 2;
    power[point_count] = 3;
    assert_int_equal(search->find_argmax(power, point_count), 19);
}

static void check_tail(const bp_profile_kernels *kernels, bool circular) {
    constexpr int point_count = 37;
    constexpr int padded_count = 48;
    constexpr int onset = 9;
    bp_tail tail = {point_count, onset, circular, 0.8F, 300, 0.15F};
    float *power = draw_floats(padded_count), model[padded_count];
    bp_tail_score actual, expected = {};
    kernels->score_tail(&tail, power, 50, model, &actual);
    for (size_t row = 0; row < point_count; row++) {
        double elapsed = (double)((row + point_count - onset) % point_count),
               distance = bp_min(point_count - elapsed, elapsed + 1) - 0.5;
        double decay_power = circular || row >= onset ? tail.peak * exp(-tail.decay * elapsed) : 0;
        double level =
            tail.white + decay_power + tail.peak / (2 * M_PI * M_PI * distance * (1 + tail.decay * distance));
        double gradient[3] = {tail.white / level, 1 - tail.white / level,
                              -decay_power * tail.decay * elapsed / level};
        assert_near(model[row] / level, 1, 1e-5);
        expected.cost += log(level) + 50 * power[row] / level;
        for (int i = 0; i < 9; i++) {
            expected.negative_gradient[i / 3] += i % 3 ? 0 : gradient[i / 3] * (50 * power[row] / level - 1);
            expected.information[i] += gradient[i / 3] * gradient[i % 3];
        }
    }
    assert_near(actual.cost, expected.cost, 1e-3);
    for (int i = 0; i < 3; i++) {
        assert_near(actual.negative_gradient[i], expected.negative_gradient[i], 1e-3);
        for (int j = 0; j <= i; j++)
            assert_near(actual.information[3 * i + j], expected.information[3 * i + j], 1e-3);
    }
}

/* Each beam of a two-stage codebook collects at least 90% of the power of a plane wave from its direction. */
static void check_subarrays(const bp_search_kernels *kernels, size_t rows, size_t columns,
                            size_t outer_count) {
    constexpr int beam_count = 400;
    constexpr int length = BP_MAX_LANES;
    size_t count = rows * columns;
    bp_aperture aperture;
    float *planes = bp_aperture_allocate(&aperture, count, &arena);
    for (size_t n = 0; n < count; n++) {
        size_t row = n / columns;
        planes[aperture.stride + n] = ((float)(n % columns) - (float)(columns - 1) / 2) / 2;
        planes[2 * aperture.stride + n] = ((float)row - (float)(rows - 1) / 2) / 2;
    }
    bp_direction *directions = BP_NEW(&arena, bp_direction, beam_count);
    for (size_t i = 0; i < 2 * beam_count; i++)
        directions[i / 2].u[1 + i % 2] = bp_random_uniform(&generator, -0.7, 0.7);
    bp_codebook codebook;
    assert_true(bp_codebook_create_two_stage(&codebook, &(bp_codebook_source){kernels, &aperture, 0},
                                             directions, beam_count, &arena));
    float *wave = draw_floats(2 * aperture.stride),
          *scratch = draw_floats(bp_get_codebook_scratch_size(&codebook)),
          *output = draw_floats(2 * outer_count * length), weights[length] = {[3] = 1};
    bp_delay_window window = {draw_floats(2 * count * outer_count * length), outer_count, length,
                              draw_floats(2 * count * outer_count * length)};
    for (size_t beam = 0; beam < beam_count; beam += 37) {
        kernels->compute_steering(
            &aperture, (float[3]){0, (float)directions[beam].u[1], (float)directions[beam].u[2]}, wave);
        for (size_t i = 0; i < 2 * count * outer_count; i++)
            window.values[i * length + 3] = wave[i % 2 * aperture.stride + i / 2 / outer_count];
        float correlations[beam_count] = {0}, scanned[beam_count];
        kernels->correlate_beams(&codebook, wave, scratch, correlations);
        kernels->scan_beams(&codebook, &window, 1, weights, scanned);
        kernels->form_beam(&codebook, beam, &window, output);
        assert_near(correlations[beam], 0.95, 0.0501);
        assert_near(bp_square(output[3]) + bp_square(output[length + 3]), correlations[beam], 1e-4);
        for (size_t i = 0; i < beam_count; i++)
            assert_near(scanned[i], (double)outer_count * correlations[i], 1e-4);
    }
    planes[aperture.stride + 1] += 0.1F;
    assert_false(bp_codebook_create_two_stage(&codebook, &(bp_codebook_source){kernels, &aperture, 0},
                                              directions, beam_count, &arena));
}

static void test_kernels_match_scalar_reference(UNUSED void **state) {
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++) {
        check_validation_and_sums(bp_preprocess_kernels_for(isa));
        for (size_t width = 1; width <= BP_MAX_LANES; width *= 2) {
            check_channel_blocks(bp_preprocess_kernels_for(isa), width - width / 4);
            check_upsampling(bp_search_kernels_for(isa), width);
        }
        check_steering(bp_search_kernels_for(isa));
        check_beams(bp_search_kernels_for(isa));
        check_subarrays(bp_search_kernels_for(isa), 7, 6, 1);
        check_subarrays(bp_search_kernels_for(isa), 1, 40, 5);
        check_tail(bp_profile_kernels_for(isa), false);
        check_tail(bp_profile_kernels_for(isa), true);
        check_profiles(bp_profile_kernels_for(isa), bp_search_kernels_for(isa));
        check_products(bp_grid_kernels_for(isa));
    }
    bp_arena_free(&arena);
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_kernels_match_scalar_reference)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

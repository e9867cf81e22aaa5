#include "paths/residual/profile_kernels.h"

#include "simd/vector.h"

BP_INLINE bp_mask make_bounds_mask(size_t first, size_t count) {
    return bp_lane_indices() + (float)first < (float)count;
}

static float whiten_profile(const float *power, const float *shape, float scale, size_t count,
                            float *whitened) {
    bp_vec total = {};
    for (size_t row = 0; row < count; row += BP_LANES) {
        bp_store(whitened + row, scale * bp_load(power + row) / bp_load(shape + row));
        total += bp_select(make_bounds_mask(row, count), bp_load(power + row), (bp_vec){});
    }
    return bp_lane_sum(total);
}

static bp_censored_sums sum_censored(const float *values, const float *fitted_dof, float limit,
                                     size_t count) {
    bp_vec taps = {}, sum = {}, dof = {};
    for (size_t row = 0; row < count; row += BP_LANES) {
        bp_vec value = bp_load(values + row);
        bp_mask is_included = make_bounds_mask(row, count) & (value <= limit);
        taps += bp_select(is_included, bp_splat(1), (bp_vec){});
        sum += bp_select(is_included, value, (bp_vec){});
        dof += bp_select(is_included, bp_load(fitted_dof + row), (bp_vec){});
    }
    return (bp_censored_sums){bp_lane_sum(taps), bp_lane_sum(sum), bp_lane_sum(dof)};
}

static void add_profile(const float *values, size_t count, float *total) {
#pragma omp simd
    for (size_t row = 0; row < count; row++)
        total[row] += values[row];
}

static void apply_weights(const float *tap_weights, const float *shape, size_t count, float *weights,
                          float *values) {
    for (size_t row = 0; row < count; row += BP_LANES) {
        bp_vec weight = bp_load(tap_weights + row) / bp_load(shape + row);
        bp_store(weights + row, weight);
        bp_store(values + row, bp_load(values + row) * weight);
    }
}

static float run_burg_stage(float *forward, float *backward, size_t count, size_t stride) {
    float re = 0, im = 0, energy = 1e-30F, *restrict f = forward, *restrict b = backward;
#pragma omp simd reduction(+ : re, im, energy)
    for (size_t i = 0; i < count; i++) {
        re += f[i] * b[i] + f[stride + i] * b[stride + i];
        im += f[stride + i] * b[i] - f[i] * b[stride + i];
        energy += f[i] * f[i] + f[stride + i] * f[stride + i] + b[i] * b[i] + b[stride + i] * b[stride + i];
    }
    re *= 2 / energy;
    im *= 2 / energy;
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        float f_re = f[i], f_im = f[stride + i];
        f[i] -= re * b[i] - im * b[stride + i];
        f[stride + i] -= re * b[stride + i] + im * b[i];
        b[i] -= re * f_re + im * f_im;
        b[stride + i] -= re * f_im - im * f_re;
    }
    return re * re + im * im;
}

/* Returns the model at BP_LANES rows from `row`, and writes its derivatives by the log parameters. */
BP_INLINE bp_vec evaluate_tail(const bp_tail *tail, size_t row, bp_vec derivatives[BP_TAIL_UNKNOWNS]) {
    const float max_attenuation_nepers = 40; /* attenuates the strongest tail below any noise floor */
    float count = (float)tail->count;
    bp_vec offset = bp_lane_indices() + ((float)row - (float)tail->onset),
           wrapped_offset = bp_select(offset < 0, offset + count, offset);
    bp_vec attenuation = tail->decay * wrapped_offset;
    bp_mask is_in_tail =
        (attenuation < max_attenuation_nepers) & (tail->circular ? wrapped_offset >= 0 : offset >= 0);
    bp_vec exponential = bp_select(is_in_tail, tail->peak * bp_vec_exp(-attenuation), (bp_vec){});
    /* Sidelobes extend to both sides of the onset. */
    bp_vec onset_distance = -bp_vec_max(wrapped_offset - count, -1 - wrapped_offset) - 0.5F;
    derivatives[BP_WHITE] = bp_splat(tail->white);
    derivatives[BP_PEAK] = exponential + tail->peak / ((float)(2 * M_PI * M_PI) * onset_distance *
                                                       (1 + tail->decay * onset_distance));
    derivatives[BP_DECAY] = -exponential * attenuation;
    return derivatives[BP_WHITE] + derivatives[BP_PEAK];
}

static void score_tail(const bp_tail *tail, const float *power, float scale, float *model,
                       bp_tail_score *score) {
    constexpr int size = BP_TAIL_UNKNOWNS;
    bp_vec cost = {}, negative_gradient[size] = {}, information[size * size] = {};
    for (size_t row = 0; row < tail->count; row += BP_LANES) {
        bp_vec derivatives[size], expected = evaluate_tail(tail, row, derivatives);
        bp_store(model + row, expected);
        bp_mask is_tap = make_bounds_mask(row, tail->count);
        bp_vec inverse = 1 / expected,
               ratio = bp_select(is_tap, scale * bp_load(power + row) * inverse, (bp_vec){});
        cost += bp_vec_log(bp_select(is_tap, expected, bp_splat(1))) + ratio;
        for (int i = 0; i < size; i++) {
            derivatives[i] = bp_select(is_tap, derivatives[i] * inverse, (bp_vec){});
            negative_gradient[i] += derivatives[i] * (ratio - 1);
            for (int j = 0; j <= i; j++)
                information[i * size + j] += derivatives[i] * derivatives[j];
        }
    }
    score->cost = bp_lane_sum(cost);
    for (int i = 0; i < size; i++) {
        score->negative_gradient[i] = bp_lane_sum(negative_gradient[i]);
        for (int j = 0; j <= i; j++)
            score->information[i * size + j] = bp_lane_sum(information[i * size + j]);
    }
}

BP_DEFINE_KERNELS(bp_profile_kernels) = {whiten_profile, sum_censored,   add_profile,
                                         apply_weights,  run_burg_stage, score_tail};

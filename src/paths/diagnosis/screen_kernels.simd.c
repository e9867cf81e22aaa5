#include "paths/diagnosis/screen_kernels.h"

#include "simd/vector.h"

/* amplitude[k] = sqrt(sum over the rows of |samples[k]|^2). The last vector overlaps the one before it. */
static void compute_amplitudes(const bp_complex *samples, size_t channel_count, size_t stride,
                               size_t tone_count, float *amplitude) {
    for (size_t next = 0; next < tone_count; next += BP_LANES) {
        size_t k = bp_min_size(next, tone_count - BP_LANES);
        bp_vec power = {};
        for (size_t channel = 0; channel < channel_count; channel++)
            power += bp_cvec_power(bp_load_interleaved((const float *)(samples + channel * stride + k)));
        bp_store(amplitude + k, power);
    }
#pragma omp simd
    for (size_t k = 0; k < tone_count; k++)
        amplitude[k] = sqrtf(amplitude[k]);
}

static bool has_step_or_repeat(const bp_complex *samples, size_t channel_count, size_t stride,
                               size_t tone_count, float *amplitude) {
    compute_amplitudes(samples, channel_count, stride, tone_count, amplitude);
    const float *first = (const float *)samples,
                *second = (const float *)(samples + (channel_count > 1 ? stride : 1));
    float change_sum = 0, max_step = 0;
    int is_found = channel_count > 1 && first[2 * tone_count - 2] == second[2 * tone_count - 2];
#pragma omp simd reduction(+ : change_sum) reduction(max : max_step) reduction(| : is_found)
    for (size_t k = 0; k < tone_count - 1; k++) {
        float change = fabsf(amplitude[k + 1] - amplitude[k]),
              low = amplitude[k]<amplitude[k + 1] ? amplitude[k] : amplitude[k + 1], step = change>(
                        bp_min_step_ratio - 1) *
                            low
                        ? change
                        : 0;
        change_sum += change;
        max_step = step > max_step ? step : max_step;
        is_found |= first[2 * k] == second[2 * k];
    }
#pragma omp simd reduction(| : is_found)
    for (size_t k = 0; k < tone_count - 3; k++) {
        float middle = amplitude[k + 1] + amplitude[k + 2];
        is_found |= (3 * amplitude[k] > bp_min_flat_run_ratio * (middle + amplitude[k + 3])) |
                    (3 * amplitude[k + 3] > bp_min_flat_run_ratio * (middle + amplitude[k]));
    }
    return is_found || !isnormal(change_sum) ||
           max_step * (float)tone_count > bp_step_significance * change_sum;
}

BP_DEFINE_KERNELS(bp_screen_kernels) = {has_step_or_repeat};

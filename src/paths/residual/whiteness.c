/* Tests whether a residual is white noise, or still holds paths that hide each other. */
#include "paths/residual/noise.h"
#include <string.h>

/* The power of a tap of white noise is Gamma distributed with shape M, the number of channels. Returns the
 * excess of M var / mean^2 over 1, in standard deviations sqrt((2 + 2 / M) / taps). */
static double measure_dispersion(const bp_noise_model *noise, const bp_residual *residual, double min_power) {
    double mean = noise->whitened_energy / noise->sample_count,
           channels = (double)residual->active_channel_count;
    const float *powers = noise->whitened + noise->first_row;
    float scale = (float)(1 / (mean + min_power)), centre = (float)mean, sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t row = 0; row < noise->row_count; row++)
        sum += (powers[row] - centre) * scale * (powers[row] - centre) * scale;
    double independent_taps = bp_min((double)noise->row_count, (double)residual->sample_count / channels);
    return (channels * sum / (double)noise->row_count - 1) / sqrt((2 + 2 / channels) / independent_taps);
}

/* Writes the tones of all channels in split form, (2, tone, channel). A forward transform of the taps gives
 * them in reverse order and with a linear phase, neither of which changes a prediction error. */
static void gather_tones(bp_residual *residual, float *tones) {
    const bp_channel_buffer *taps = &residual->taps;
    size_t count = taps->axis->count, channels = taps->layout->channel_count, size = count * channels;
    for (size_t channel = 0; channel < channels; channel++) {
        bp_buffer_read_channel(taps, channel, residual->fft_input);
        for (size_t row = 0; row < count; row++)
            residual->fft_input[row] *= conjf(taps->axis->rotation[row]);
        bp_fft_execute(residual->preprocessor->fft, residual->fft_input, residual->spectrum);
        for (size_t k = 0; k < count; k++) {
            bp_complex tone = residual->spectrum[k ? count - k : 0];
            tones[k * channels + channel] = crealf(tone);
            tones[size + k * channels + channel] = cimagf(tone);
        }
    }
}

/* Burg's method over the tones, pooled over the channels. For white noise each stage adds about one nat to
 * -sum n_stage ln(1 - |reflection|^2). Returns the excess in standard deviations. */
static double measure_predictability(bp_residual *residual, size_t order) {
    size_t channels = residual->taps.layout->channel_count, size = residual->taps.axis->count * channels;
    float *forward = residual->scratch, *backward = (float *)residual->staging;
    gather_tones(residual, forward);
    memcpy(backward, forward, 2 * size * sizeof *forward);
    double sum = 0;
    for (size_t stage = 1; stage <= order; stage++) {
        size_t count = size - stage * channels;
        float reflection = residual->preprocessor->profile_kernels->run_burg_stage(forward + stage * channels,
                                                                                   backward, count, size);
        sum -= (double)count * logf(1 - fminf(reflection, 0.999F));
    }
    return (sum - (double)order) / sqrt((double)order);
}

bool bp_is_residual_white(const bp_noise_model *noise, bp_residual *residual, double min_power,
                          size_t max_path_count) {
    /* Dispersion misses paths that fill over a quarter of the taps of a few channels, and needs enough taps.
     */
    constexpr size_t max_burg_channels = 3;
    constexpr size_t taps_per_dense_path = 4;
    constexpr double max_untestable_samples = 64;
    if (noise->whitened_energy < min_power * noise->sample_count)
        return true;
    size_t tap_count = residual->gate->axis.count;
    if (noise->row_count == 1)
        return noise->sample_count > max_untestable_samples;
    if (measure_dispersion(noise, residual, min_power) > bp_whiteness_significance)
        return false;
    if (noise->diffuse.is_active || residual->active_channel_count > max_burg_channels ||
        noise->row_count > taps_per_dense_path * max_path_count)
        return true;
    bool has_uniform_tones = residual->fit.axis->are_taps && noise->row_count == residual->gate->axis.period;
    if (!has_uniform_tones || !residual->frame)
        return noise->sample_count > max_untestable_samples && residual->frame;
    return measure_predictability(residual, tap_count / 2) < bp_whiteness_significance;
}

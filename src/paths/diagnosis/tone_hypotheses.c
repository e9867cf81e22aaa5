/* Hypotheses about the frequency axis: impulse responses, the phase sign, FFT order and phase steps. */
#include "paths/diagnosis/hypothesis.h"

#include <string.h>

constexpr size_t min_tone_count = 16;
constexpr size_t max_channel_count = 8; /* that the statistics use */

static size_t get_channel_step(const bp_link *link) {
    return (link->layout.channel_count + max_channel_count - 1) / max_channel_count;
}

void bp_add_delay_profile(const bp_evidence *evidence, const bp_complex *tones, bp_complex *profile) {
    const bp_band *band = &evidence->link->band;
    memset(evidence->fft_input, 0, evidence->profile_size * sizeof *evidence->fft_input);
    for (size_t k = 0; k < band->count; k++)
        evidence->fft_input[band->bin[k]] += tones[k];
    bp_fft_execute(evidence->fft, evidence->fft_input, evidence->fft_output);
    for (size_t i = 0; i < evidence->profile_size; i++)
        profile[i] += (float)bp_power(evidence->fft_output[i]);
}

typedef struct tone_statistics {
    double present_count;
    double effective_count; /* (sum P)^2 / sum P^2 for the tone powers P: the inverse participation ratio */
    double coherence;       /* magnitude of the correlation coefficient of adjacent tones */
} tone_statistics;

/* `indices` selects the band's tones from each row of `stride` samples; nullptr if the row is the band. */
static tone_statistics measure_tones(const bp_link *link, const bp_complex *frame, size_t stride,
                                     const size_t *indices) {
    tone_statistics result = {};
    double sum = 0, squares = 0;
    double complex correlation = 0;
    for (size_t k = 0, previous = 0, step = get_channel_step(link); k < link->band.count; k++) {
        size_t index = indices ? indices[k] : k;
        double power = 0;
        for (size_t channel = 0; channel < link->layout.channel_count; channel += step) {
            double complex value = frame[channel * stride + index],
                           product = value * conj(frame[channel * stride + previous]);
            power += isnan(bp_power(value)) ? 0 : bp_power(value);
            correlation += k == 0 || isnan(creal(product)) ? 0 : product;
        }
        sum += power;
        squares += power * power;
        result.present_count += power > 0;
        previous = index;
    }
    result.effective_count = sum * sum / squares;
    result.coherence = bp_magnitude(correlation) / sum;
    return result;
}

/* An impulse response has its energy in a few entries. So has a frame with strong invalid tones or a narrow
 * packet, but its valid tones are then evenly filled, and a narrow pulse spectrum is smooth. */
bool bp_test_impulse_response(bp_evidence *evidence, bp_mismatch *) {
    constexpr double max_occupancy = 1.0 / 6;
    constexpr double min_valid_occupancy = 1.0 / 3;
    constexpr double min_spectrum_count = 12;
    const bp_link *link = evidence->link;
    const bp_band *band = &link->band;
    if (band->count < min_tone_count)
        return false;
    tone_statistics all = measure_tones(link, evidence->input, band->input_count, band->input_index);
    if (!(all.effective_count < max_occupancy * (double)band->count))
        return false;
    tone_statistics valid = measure_tones(link, evidence->samples, band->count, nullptr);
    bool is_filled = valid.present_count >= min_spectrum_count &&
                     valid.effective_count > min_valid_occupancy * valid.present_count;
    return is_filled ? evidence->arrival_count == 0 && all.effective_count < min_spectrum_count
                     : valid.effective_count < min_spectrum_count || valid.coherence < M_SQRT1_2;
}

/* Conjugation negates the delays, so it shows only where it has moved the paths out of the distance range. */
bool bp_undo_conjugation(bp_evidence *evidence, bp_mismatch *) {
    constexpr double max_explained = 0.05;
    const bp_link *link = evidence->link;
    const bp_band *band = &link->band;
    if (!link->has_delay || bp_band_wraps(band) || evidence->summary->explained > max_explained)
        return false;
    for (size_t i = 0; i < link->layout.channel_count * band->count; i++)
        evidence->corrected[i] = conjf(evidence->samples[i]);
    return true;
}

/* sum P^2 over the delay profile P, which a discontinuity between tones lowers. */
static double compute_profile_concentration(const bp_evidence *evidence, const bp_complex *frame) {
    const bp_link *link = evidence->link;
    bp_complex *profile = evidence->reference_spectrum;
    memset(profile, 0, evidence->profile_size * sizeof *profile);
    for (size_t channel = 0; channel < link->layout.channel_count; channel += get_channel_step(link))
        bp_add_delay_profile(evidence, frame + channel * link->band.count, profile);
    double sum = 0;
    for (size_t i = 0; i < evidence->profile_size; i++)
        sum += bp_power(profile[i]);
    return sum;
}

/* Whether `corrected` has a more concentrated delay profile. That of dense multipath varies more by chance,
 * the fewer channels it sums.
 */
static bool is_more_concentrated(const bp_evidence *evidence) {
    const bp_link *link = evidence->link;
    bool is_dense =
        !isnan(evidence->summary->diffuse_db) ||
        8 * (size_t)evidence->summary->report.row_count > link->layout.channel_count * link->band.count;
    double min_ratio =
        is_dense ? 1 + 0.35 / sqrt((double)bp_min_size(link->layout.channel_count, max_channel_count)) : 1.03;
    return compute_profile_concentration(evidence, evidence->corrected) >
           min_ratio * compute_profile_concentration(evidence, evidence->samples);
}

static void shift_channels(const bp_evidence *evidence, size_t channel_step) {
    const bp_band *band = &evidence->link->band;
    size_t count = band->input_count, shift = count / 2;
    bp_complex *shifted = evidence->phasors;
    memset(shifted, 0, count * sizeof *shifted);
    for (size_t channel = 0; channel < evidence->link->layout.channel_count; channel += channel_step) {
        for (size_t k = 0; k < band->count; k++) {
            size_t index = band->input_index[k] + shift;
            shifted[index < count ? index : index - count] = evidence->samples[channel * band->count + k];
        }
        for (size_t k = 0; k < band->count; k++)
            evidence->corrected[channel * band->count + k] = shifted[band->input_index[k]];
    }
}

bool bp_undo_fft_order(bp_evidence *evidence, bp_mismatch *) {

    if (evidence->link->band.count < min_tone_count)
        return false;
    shift_channels(evidence, get_channel_step(evidence->link));
    if (!is_more_concentrated(evidence))
        return false;
    shift_channels(evidence, 1);
    return true;
}

/* lag_products[lag - 1][b] = conj(r_lag) sum_channels x[b + lag] conj(x[b]) at grid point b, where r_lag is
 * the total of those sums over b. Without a step, the products are positive on average. */
static void compute_lag_products(const bp_evidence *evidence, const bp_complex *frame) {
    const bp_link *link = evidence->link;
    const bp_band *band = &link->band;
    size_t period = band->period;
    bp_complex *grid = evidence->fft_input;
    memset(evidence->lag_products, 0, bp_max_step_lag * period * sizeof *grid);
    memset(grid, 0, period * sizeof *grid);
    for (size_t channel = 0; channel < link->layout.channel_count; channel += get_channel_step(link)) {
        for (size_t k = 0; k < band->count; k++)
            grid[band->bin[k]] = frame[channel * band->count + k];
        for (size_t lag = 1; lag <= bp_max_step_lag; lag++)
            for (size_t b = 0; b + lag < period; b++)
                evidence->lag_products[(lag - 1) * period + b] += grid[b + lag] * conjf(grid[b]);
    }
    for (bp_complex *row = evidence->lag_products; row < evidence->lag_products + bp_max_step_lag * period;
         row += period) {
        bp_complex total = 0;
        for (size_t b = 0; b < period; b++)
            total += row[b];
        for (size_t b = 0; b < period; b++)
            row[b] *= conjf(total);
    }
}

/* Sums the lag products C of the pairs that straddle each boundary between tones. Returns the tone after the
 * boundary with the largest |C| - Re C and sets `phase_rad` to arg C, or returns 0 if no step stands out. */
static size_t find_phase_step(const bp_evidence *evidence, double *phase_rad) {
    constexpr double min_relative_gain = 0.4;
    constexpr double min_phase_rad = M_PI / 4;
    const bp_band *band = &evidence->link->band;
    double best_gain = 0, magnitude_sum = 0, count = 0;
    size_t best_tone = 0;
    double complex sum = 0;
    for (size_t k = 1; k < band->count; k++) {
        for (size_t b = band->bin[k - 1]; b < band->bin[k]; b++) {
            for (size_t lag = 1; lag <= bp_max_step_lag; lag++) {
                const bp_complex *row = evidence->lag_products + (lag - 1) * band->period;
                sum += (double complex)row[b] - (b >= lag ? row[b - lag] : 0);
            }
        }
        double magnitude = bp_magnitude(sum), gain = magnitude - creal(sum);
        magnitude_sum += magnitude;
        count += magnitude > 1e-9 * magnitude_sum; /* not among missing tones */
        if (gain > best_gain * (1 + 1e-6)) {
            best_gain = gain;
            best_tone = k;
            *phase_rad = carg(sum);
        }
    }
    return best_gain * count > min_relative_gain * magnitude_sum && fabs(*phase_rad) > min_phase_rad
               ? best_tone
               : 0;
}

/* The values of `mismatch` are pairs of an input tone and the step before it, in degrees. */
bool bp_undo_phase_steps(bp_evidence *evidence, bp_mismatch *mismatch) {
    constexpr size_t max_step_count = BP_MAX_MISMATCH_VALUES / 2;
    const bp_link *link = evidence->link;
    const bp_band *band = &link->band;
    if (band->count < min_tone_count || !band->on_grid)
        return false;
    const bp_complex *frame = evidence->samples;
    for (size_t step = 0; step < max_step_count; step++, frame = evidence->corrected) {
        double phase_rad = 0;
        compute_lag_products(evidence, frame);
        size_t tone = find_phase_step(evidence, &phase_rad);
        if (tone == 0)
            break;
        /* Multipath biases the estimate, and the standards rotate by multiples of 90 degrees. */
        double degrees = 90 * round(bp_degrees(phase_rad) / 90);
        bp_complex factor = bp_cis(-bp_radians(degrees));
        for (size_t offset = 0; offset < link->layout.channel_count * band->count; offset += band->count)
            for (size_t k = 0; k < band->count; k++)
                evidence->corrected[offset + k] = k < tone ? frame[offset + k] : frame[offset + k] * factor;
        mismatch->values[mismatch->value_count++] = (double)band->input_index[tone];
        mismatch->values[mismatch->value_count++] = degrees == -180 ? 180 : degrees;
    }
    return mismatch->value_count > 0 && is_more_concentrated(evidence);
}

/* A zero-padded FFT on the band's frequency grid. An off-grid tone has an extra factor exp(j phase_error t),
 * with t from -1 to 1 over the distances. Each term of that factor's Taylor series takes one more FFT. */
#include "channel/delay_transform.h"

#include <string.h>

constexpr double series_tolerance = 1e-5; /* -100 dB */

void bp_delay_transform_create(bp_delay_transform *transform, const bp_band *band, const double range_m[2],
                               double oversampling, bp_arena *arena) {
    *transform = (bp_delay_transform){band, .count = 1, .kernels = bp_vector_kernels_for(bp_get_best_isa())};
    if (band->count == 1)
        return;
    transform->length = bp_fft_find_fast_length((size_t)(oversampling * (double)band->period));
    transform->fft = bp_fft_create(transform->length, arena);
    transform->step_m = bp_band_get_period_m(band) / (double)transform->length;
    double half_count = ceil((range_m[1] - range_m[0]) / 2 / transform->step_m),
           half_range_m = half_count * transform->step_m;
    transform->count = 2 * (size_t)half_count + 1;
    transform->first_m = (range_m[0] + range_m[1]) / 2 - half_range_m;
    transform->rotation = BP_NEW(arena, bp_complex, band->count);
    transform->phase_error_rad = BP_NEW(arena, float, band->count);
    transform->factors = BP_NEW(arena, float, transform->count);
    transform->term = BP_NEW(arena, bp_complex, band->count);
    transform->bins = BP_NEW(arena, bp_complex, transform->length);
    transform->taps = BP_NEW(arena, bp_complex, transform->length);
    transform->term_output = BP_NEW(arena, bp_complex, transform->count);
    transform->sum = BP_NEW(arena, bp_complex, transform->count);
    double max_phase_error = 0;
    for (size_t k = 0; k < band->count && !arena->failed; k++) {
        double cycles_per_m = (band->freq_hz[k] - band->freq_hz[0]) / BP_SPEED_OF_LIGHT;
        double phase_error_rad =
            2 * M_PI * half_range_m * (cycles_per_m - (double)band->bin[k] / bp_band_get_period_m(band));
        transform->rotation[k] = bp_cis(2 * M_PI * cycles_per_m * (transform->first_m + half_range_m));
        transform->phase_error_rad[k] = (float)phase_error_rad;
        max_phase_error = bp_max(max_phase_error, fabs(phase_error_rad));
    }
    double next_term = 1;
    while (next_term > series_tolerance)
        next_term *= max_phase_error / (double)++transform->term_count;
}

/* Transforms transform->term, and copies the result at the grid's distances to `out`. */
static void transform_term(bp_delay_transform *transform, bp_complex *out) {
    const bp_band *band = transform->band;
    size_t length = transform->length, count = transform->count;
    if (band->is_uniform) {
        memcpy(transform->bins, transform->term, band->count * sizeof *out);
    } else {
        memset(transform->bins, 0, band->period * sizeof *out);
        for (size_t k = 0; k < band->count; k++)
            transform->bins[band->bin[k]] += transform->term[k];
    }
    bp_fft_execute(transform->fft, transform->bins, transform->taps);
    for (size_t done = 0, tap = (length - count / 2 % length) % length; done < count;
         done += length - tap, tap = 0)
        memcpy(out + done, transform->taps + tap, bp_min_size(count - done, length - tap) * sizeof *out);
}

static void add_term(bp_delay_transform *transform, size_t order) {
    for (size_t k = 0; k < transform->band->count; k++)
        transform->term[k] *= I * transform->phase_error_rad[k] / (float)order;
    transform_term(transform, transform->term_output);
    float step = 2 / (float)(transform->count - 1);
    for (int i = 0; i < (int)transform->count; i++) {
        transform->factors[i] = (order > 1 ? transform->factors[i] : 1) * ((float)i * step - 1);
        transform->sum[i] += transform->factors[i] * transform->term_output[i];
    }
}

void bp_delay_transform_add(bp_delay_transform *transform, const bp_complex *tones, float *power) {
    if (!transform->fft) {
        *power += (float)bp_power(*tones);
        return;
    }
    memset(transform->term, 0, transform->band->count * sizeof *tones);
    transform->kernels->add_products(tones, transform->rotation, transform->band->count, transform->term);
    transform_term(transform, transform->sum);
    for (size_t order = 1; order < transform->term_count; order++)
        add_term(transform, order);
    transform->kernels->add_power(transform->sum, transform->count, power);
}

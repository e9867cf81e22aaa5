#include "paths/residual/factors.h"

#include "linalg/dense.h"
#include <string.h>

/* One block of a buffer: rows of `width` channels in split form. */
typedef struct block_view {
    size_t first_channel, channel_count, width, plane_size;
    size_t offset, mask_offset; /* of its values, and of its part of `present` */
} block_view;

static block_view get_block(const bp_channel_buffer *buffer, size_t block) {
    size_t first = block * BP_MAX_LANES, plane_size = bp_get_plane_size(buffer->axis);
    return (block_view){first,
                        bp_min_size(buffer->layout->channel_count - first, BP_MAX_LANES),
                        buffer->layout->width,
                        plane_size,
                        2 * block * plane_size,
                        block * plane_size};
}

/* Scales the paths' shape by |tones| / tone_noise_rms, through the mask of present samples. */
static void apply_tone_amplitudes(bp_residual *residual, const bp_factors *factors) {
    bp_channel_buffer *fit = &residual->fit;
    for (size_t block = 0; block < fit->layout->block_count; block++) {
        block_view view = get_block(fit, block);
        for (size_t row = 0; row < fit->axis->count; row++) {
            float *present = residual->present + view.mask_offset + row * view.width;
            float amplitude = (float)(bp_magnitude(factors->tones[row]) / factors->tone_noise_rms[row]);
            for (size_t c = 0; c < view.channel_count; c++)
                present[c] *= amplitude;
        }
    }
    fit->present = residual->present;
    residual->has_tone_factors = true;
}

void bp_apply_factors(bp_residual *residual, const bp_factors *factors) {
    const bp_channel_buffer *fit = &residual->fit;
    for (size_t lane = 0; lane < bp_count_lanes(fit->layout); lane++) {
        size_t channel = bp_get_lane_channel(fit->layout, lane);
        if (channel < fit->layout->channel_count)
            residual->amplitude[lane] *= (float)bp_magnitude(factors->channels[channel]);
    }
    for (size_t block = 0; block < fit->layout->block_count; block++) {
        block_view view = get_block(fit, block);
        bp_complex phasors[BP_MAX_LANES];
        for (size_t c = 0; c < view.channel_count; c++)
            phasors[c] = (bp_complex)conj(bp_phasor(factors->channels[view.first_channel + c]));
        for (size_t row = 0; row < fit->axis->count; row++) {
            bp_complex tone =
                factors->has_tone_factors
                    ? (bp_complex)(conj(bp_phasor(factors->tones[row])) / factors->tone_noise_rms[row])
                    : 1;
            float *re = fit->values + view.offset + row * view.width, *im = re + view.plane_size;
#pragma omp simd
            for (size_t c = 0; c < view.channel_count; c++) {
                bp_complex value = bp_make_complex(re[c], im[c]) * phasors[c] * tone;
                re[c] = crealf(value);
                im[c] = cimagf(value);
            }
        }
    }
    if (factors->has_tone_factors)
        apply_tone_amplitudes(residual, factors);
    residual->is_stale = true;
}

/* Replaces `original` by the model, and adds each tone's residual energy and sample count to `tones`. */
static void extract_model(bp_residual *residual, bp_factor_sums *tones) {
    const bp_channel_buffer *fit = &residual->fit;
    for (size_t i = 0; i < bp_buffer_get_size(fit->layout, fit->axis); i++)
        residual->original[i] -= fit->values[i];
    for (size_t block = 0; block < fit->layout->block_count && !fit->axis->are_taps; block++) {
        block_view view = get_block(fit, block);
        for (size_t row = 0; row < fit->axis->count; row++) {
            const float *re = fit->values + view.offset + row * view.width, *im = re + view.plane_size;
            const float *present = residual->present + view.mask_offset + row * view.width;
            float energy = 0, count = 0;
#pragma omp simd reduction(+ : energy, count)
            for (size_t c = 0; c < view.channel_count; c++) {
                energy += re[c] * re[c] + im[c] * im[c];
                count += present[c] > 0;
            }
            tones[row].residual_energy += energy;
            tones[row].sample_count += count;
        }
    }
}

void bp_compute_factor_sums(bp_residual *residual, const float *shape, double path_weight,
                            bp_factor_sums *channels, bp_factor_sums *tones) {
    const bp_channel_buffer *fit = &residual->fit;
    bool are_taps = fit->axis->are_taps;
    memset(tones, 0, residual->preprocessor->link->band.count * sizeof *tones);
    extract_model(residual, tones);
    if (shape && !are_taps) {
        for (size_t row = 0; row < residual->gate->axis.count; row++)
            residual->scratch[row] = (float)bp_min(1 / shape[row], path_weight) - 1;
        bp_residual_add_taps(residual, residual->scratch);
    }
    for (size_t block = 0; block < fit->layout->block_count; block++) {
        block_view view = get_block(fit, block);
        float sums[3][BP_MAX_LANES] = {};
        for (size_t row = 0; row < fit->axis->count; row++) {
            const float *r = fit->values + view.offset + row * view.width,
                        *m = residual->original + view.offset + row * view.width;
            float weight = shape && are_taps ? (float)bp_min(1 / shape[row], path_weight) : 1, re = 0, im = 0,
                  energy = 0;
#pragma omp simd reduction(+ : re, im, energy)
            for (size_t c = 0; c < view.channel_count; c++) {
                bp_complex model = bp_make_complex(m[c], m[view.plane_size + c]);
                bp_complex product = weight * conjf(model) * bp_make_complex(r[c], r[view.plane_size + c]);
                float power = crealf(model * conjf(model));
                sums[0][c] += crealf(product);
                sums[1][c] += cimagf(product);
                sums[2][c] += power;
                re += crealf(product);
                im += cimagf(product);
                energy += power;
            }
            if (!are_taps) {
                tones[row].correlation += CMPLX(re, im);
                tones[row].model_energy += path_weight * energy;
            }
        }
        for (size_t c = 0; c < view.channel_count; c++)
            channels[view.first_channel + c] =
                (bp_factor_sums){CMPLX(sums[0][c], sums[1][c]), .model_energy = path_weight * sums[2][c]};
    }
}

/* SIMD kernels that load a frame into a buffer. Arrays are padded to BP_MAX_LANES values unless noted. */
#ifndef BP_PATHS_RESIDUAL_PREPROCESS_KERNELS_H
#define BP_PATHS_RESIDUAL_PREPROCESS_KERNELS_H

#include "channel/buffer.h"

typedef struct bp_preprocess_kernels {
    /* Copies `samples` to `cleaned` with NaN replaced by 0. Sets `is_valid` to 0 for NaN or zero samples and
     * 1 for the others, and `*count` to its sum. Returns the largest |real| or |imaginary|. Not padded. */
    float (*mask_invalid)(const bp_complex *samples, size_t size, bp_complex *cleaned, float *is_valid,
                          size_t *count);

    /* total[n] += |spectrum[n]|^2 */
    void (*add_power)(const bp_complex *spectrum, size_t size, float *total);

    /* The sum of weights[n] values[n], and the maximum of 0 and values[n] - scale limits[n]. */
    float (*compute_weighted_sum)(const float *values, const float *weights, size_t size);
    float (*find_max_excess)(const float *values, const float *limits, float scale, size_t size);

    /* Transposes `channel_count` channels, `stride` apart, into `block`, times `scale` and the axis's
     * rotation. */
    void (*pack_block)(const bp_complex *channels, size_t channel_count, size_t stride, float scale,
                       const bp_channel_buffer *buffer, size_t block);
    void (*unpack_block)(const bp_channel_buffer *buffer, size_t block, bp_complex *channels, size_t stride);
} bp_preprocess_kernels;

BP_DECLARE_KERNELS(bp_preprocess_kernels)

#endif

#include "paths/residual/preprocess_kernels.h"

#include "core/numeric.h"
#include "simd/transpose.h"

static float mask_invalid(const bp_complex *samples, size_t size, bp_complex *cleaned, float *is_valid,
                          size_t *count) {
    const float *in = (const float *)samples;
    float *out = (float *)cleaned, max_magnitude = 0;
    int valid_count = 0;
#pragma omp simd reduction(max : max_magnitude) reduction(+ : valid_count)
    for (size_t k = 0; k < size; k++) {
        float re = in[2 * k], im = in[2 * k + 1];
        bool is_nonzero = fabsf(re) + fabsf(im) > 0;
        re = is_nonzero ? re : 0;
        im = is_nonzero ? im : 0;
        out[2 * k] = re;
        out[2 * k + 1] = im;
        is_valid[k] = is_nonzero ? 1.0F : 0.0F;
        valid_count += is_nonzero;
        float part = fabsf(re) > fabsf(im) ? fabsf(re) : fabsf(im);
        max_magnitude = part > max_magnitude ? part : max_magnitude;
    }
    *count = (size_t)valid_count;
    return max_magnitude;
}

static void add_power(const bp_complex *spectrum, size_t size, float *total) {
    for (size_t n = 0; n < size; n += BP_LANES)
        bp_store(total + n,
                 bp_load(total + n) + bp_cvec_power(bp_load_interleaved((const float *)(spectrum + n))));
}

static float compute_weighted_sum(const float *values, const float *weights, size_t size) {
    bp_vec sum = {};
    for (size_t n = 0; n < size; n += BP_LANES)
        sum += bp_load(values + n) * bp_load(weights + n);
    return bp_lane_sum(sum);
}

static float find_max_excess(const float *values, const float *limits, float scale, size_t size) {
    bp_vec max_excess = {};
    for (size_t n = 0; n < size; n += BP_LANES)
        max_excess = bp_vec_max(max_excess, bp_load(values + n) - scale * bp_load(limits + n));
    return bp_lane_max(max_excess);
}

static void pack_block(const bp_complex *channels, size_t channel_count, size_t stride, float scale,
                       const bp_channel_buffer *buffer, size_t block) {
    const bp_sample_axis *axis = buffer->axis;
    size_t width = buffer->layout->width, plane = bp_get_plane_size(axis);
    float *destination = buffer->values + 2 * block * plane;
    for (size_t row = 0; row * width < plane; row += BP_LANES) {
        bp_vec re[BP_MAX_LANES], im[BP_MAX_LANES];
        bp_mask inside = bp_lane_indices() + (float)row < (float)axis->count;
        bp_cvec rotation = axis->rotation ? bp_load_interleaved((const float *)(axis->rotation + row))
                                          : (bp_cvec){bp_splat(1), {}};
        for (size_t c = 0; c < width; c++) {
            bp_cvec z = {};
            if (c < channel_count)
                z = bp_cvec_mul(bp_load_interleaved((const float *)(channels + c * stride + row)), rotation);
            re[c] = bp_select(inside, scale * z.re, (bp_vec){});
            im[c] = bp_select(inside, scale * z.im, (bp_vec){});
        }
        bp_transpose_vectors(re, width, true);
        bp_transpose_vectors(im, width, true);
        for (size_t i = 0, index = row * width; i < width && index < plane; i++, index += BP_LANES) {
            bp_store(destination + index, re[i]);
            bp_store(destination + plane + index, im[i]);
        }
    }
}

static void unpack_block(const bp_channel_buffer *buffer, size_t block, bp_complex *channels, size_t stride) {
    size_t width = buffer->layout->width, plane = bp_get_plane_size(buffer->axis);
    const float *source = buffer->values + 2 * block * plane;
    for (size_t row = 0; row < buffer->axis->count; row += BP_LANES) {
        bp_vec re[BP_MAX_LANES], im[BP_MAX_LANES];
        for (size_t i = 0, index = row * width; i < width; i++, index += BP_LANES) {
            re[i] = index < plane ? bp_load(source + index) : (bp_vec){};
            im[i] = index < plane ? bp_load(source + plane + index) : (bp_vec){};
        }
        bp_transpose_vectors(re, width, false);
        bp_transpose_vectors(im, width, false);
        for (size_t c = 0; c < width; c++)
            bp_store_interleaved((float *)(channels + c * stride + row), (bp_cvec){re[c], im[c]});
    }
}

BP_DEFINE_KERNELS(bp_preprocess_kernels) = {mask_invalid,    add_power,  compute_weighted_sum,
                                            find_max_excess, pack_block, unpack_block};

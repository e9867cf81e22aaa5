/* SIMD kernels of the coarse search. */
#ifndef BP_PATHS_SEARCH_GRID_SEARCH_KERNELS_H
#define BP_PATHS_SEARCH_GRID_SEARCH_KERNELS_H

#include "channel/buffer.h"
#include "paths/formulas.h"

/* Points p along one axis, as planes of `stride` floats: x, y, z, and 1 / sqrt(count) (0 as padding). */
typedef struct bp_aperture {
    size_t count, stride;
    const float *planes;
} bp_aperture;

/* Beams are padded to a multiple of BP_MAX_LANES. In a two-stage codebook each element is the output of one
 * copy of `subarray`, beamformed with the subarray beam in subarray_beams. */
typedef struct bp_codebook {
    size_t count, element_count, stride;
    float *weights;   /* (beam, real or imaginary, element), unit norm */
    int32_t *shifts;  /* (beam, element): delay in half taps */
    size_t max_shift; /* including the subarray's */
    const struct bp_codebook *subarray;
    const uint32_t *subarray_beams; /* per beam, ascending */
} bp_codebook;

static inline size_t bp_get_codebook_scratch_size(const bp_codebook *codebook) {
    return codebook->subarray
               ? (codebook->subarray->element_count + codebook->subarray->count) * 2 * codebook->stride
               : 0;
}

/* Beamformer input at half-tap delays: (element, outer channel, real or imaginary, length). Shifted reads
 * overrun a row, so the lanes near its edges are invalid and the buffer must be padded. */
typedef struct bp_delay_window {
    float *values;
    size_t outer_count, length;
    float *subarray_outputs; /* scratch of the same shape, for a two-stage codebook */
} bp_delay_window;

typedef struct bp_search_kernels {
    /* weights = exp(j 2 pi p . frequencies) / sqrt(count), in two planes. */
    void (*compute_steering)(const bp_aperture *aperture, const float frequencies[3], float *weights);
    /* Returns |mean(exp(j phase))|^2 with phase = 2 pi p . frequencies. Sets `*derivative`, unless it is
     * nullptr, to |mean(phase exp(j phase))|^2. */
    float (*compute_array_factor)(const bp_aperture *aperture, const float frequencies[3], float *derivative);
    /* scores[beam] += |w_beam^H values|^2. `values` has two planes, and `scores` is padded like the beams. */
    void (*correlate_beams)(const bp_codebook *codebook, const float *values, float *scratch, float *scores);

    /* Index of the first maximum. `values` are non-negative and padded to BP_MAX_LANES. */
    size_t (*find_argmax)(const float *values, size_t count);

    /* Sinc interpolation by 2. `taps` is (row_count, width), one plane of a channel block; it starts
     * bp_half_tap_radius - 1 rows early, and row_count is a multiple of BP_MAX_LANES. Writes `length`
     * half taps of channel c to output + offsets[c]. `scratch` is BP_MAX_LANES floats larger than `taps`.
     */
    void (*upsample_taps)(const float *taps, size_t row_count, size_t width, size_t channel_count,
                          float *scratch, size_t length, const size_t *offsets, float *output);

    /* scores[beam] = max over delay of weights[delay] sum |w_beam^H x|^2, over every outer_step-th x. */
    void (*scan_beams)(const bp_codebook *codebook, const bp_delay_window *window, size_t outer_step,
                       const float *weights, float *scores);
    /* Delay-and-sum beamformer for one beam. `output` is (outer channel, real or imaginary, length). */
    void (*form_beam)(const bp_codebook *codebook, size_t beam, const bp_delay_window *window, float *output);
} bp_search_kernels;

BP_DECLARE_KERNELS(bp_search_kernels)

#endif

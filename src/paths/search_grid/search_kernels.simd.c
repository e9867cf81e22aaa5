#include "paths/search_grid/search_kernels.h"

#include "core/numeric.h"
#include "simd/transpose.h"

BP_INLINE bp_vec compute_phase_cycles(const bp_aperture *aperture, const float frequencies[3], size_t n) {
    const float *x = aperture->planes + n;
    return frequencies[0] * bp_load(x) + frequencies[1] * bp_load(x + aperture->stride) +
           frequencies[2] * bp_load(x + 2 * aperture->stride);
}

BP_INLINE bp_cvec compute_phasors(const bp_aperture *aperture, const float frequencies[3], size_t n) {
    bp_cvec z = bp_vec_cis(compute_phase_cycles(aperture, frequencies, n));
    bp_vec weight = bp_load(aperture->planes + 3 * aperture->stride + n);
    return (bp_cvec){z.re * weight, z.im * weight};
}

static void compute_steering(const bp_aperture *aperture, const float frequencies[3], float *weights) {
    for (size_t n = 0; n < aperture->stride; n += BP_LANES) {
        bp_cvec z = compute_phasors(aperture, frequencies, n);
        bp_store(weights + n, z.re);
        bp_store(weights + aperture->stride + n, z.im);
    }
}

static float compute_array_factor(const bp_aperture *aperture, const float frequencies[3],
                                  float *derivative) {
    bp_cvec sum = {}, moment = sum;
    for (size_t n = 0; n < aperture->count; n += BP_LANES) {
        bp_cvec z = compute_phasors(aperture, frequencies, n);
        bp_vec phase = 2 * (float)M_PI * compute_phase_cycles(aperture, frequencies, n);
        sum = (bp_cvec){sum.re + z.re, sum.im + z.im};
        moment = (bp_cvec){moment.re + phase * z.re, moment.im + phase * z.im};
    }
    if (derivative)
        *derivative = (float)bp_power(bp_cvec_sum(moment)) / (float)aperture->count;
    return (float)bp_power(bp_cvec_sum(sum)) / (float)aperture->count;
}

BP_INLINE bp_cvec load_planes(const float *re, size_t stride) {
    return (bp_cvec){bp_load(re), bp_load(re + stride)};
}

/* First stage. Returns the outputs in `scratch`, as (subarray beam, real or imaginary, subarray copy). */
static const float *correlate_subarrays(const bp_codebook *codebook, const float *values, float *scratch) {
    const bp_codebook *subarray = codebook->subarray;
    size_t size = subarray->element_count, stride = codebook->stride,
           plane = bp_round_up(size * codebook->element_count, BP_MAX_LANES);
    float *outputs = scratch + size * 2 * stride;
    for (size_t row = 0; row < 2 * size; row++)
        for (size_t copy = 0; copy < stride; copy++)
            scratch[row * stride + copy] =
                copy < codebook->element_count ? values[row % 2 * plane + copy * size + row / 2] : 0;
    for (size_t beam = 0; beam < subarray->count; beam++) {
        const float *re = subarray->weights + beam * 2 * subarray->stride, *im = re + subarray->stride;
        for (size_t copy = 0; copy < stride; copy += BP_LANES) {
            bp_cvec sum = {};
            for (size_t n = 0; n < size; n++)
                sum = bp_cvec_add_conj_product(sum, (bp_cvec){bp_splat(re[n]), bp_splat(im[n])},
                                               load_planes(scratch + n * 2 * stride + copy, stride));
            bp_store(outputs + beam * 2 * stride + copy, sum.re);
            bp_store(outputs + (beam * 2 + 1) * stride + copy, sum.im);
        }
    }
    return outputs;
}

/* Lane i of the result is the horizontal sum of vectors[i]. Overwrites `vectors`. */
BP_INLINE bp_vec sum_horizontally(bp_vec vectors[BP_LANES]) {
#pragma GCC unroll 4
    for (int count = BP_LANES / 2; count > 0; count /= 2)
#pragma GCC unroll 8
        for (int i = 0; i < count; i++)
            vectors[i] = BP_SHUFFLE(vectors[2 * i], vectors[2 * i + 1], BP_LANE_STRIDE_2, 0) +
                         BP_SHUFFLE(vectors[2 * i], vectors[2 * i + 1], BP_LANE_STRIDE_2, 1);
    return vectors[0];
}

static void correlate_beams(const bp_codebook *codebook, const float *values, float *scratch, float *scores) {
    size_t stride = codebook->stride;
    if (codebook->subarray)
        values = correlate_subarrays(codebook, values, scratch);
    for (size_t first = 0; first < codebook->count; first += BP_LANES) {
        bp_vec re[BP_LANES], im[BP_LANES];
        for (size_t i = 0, beam = first; i < BP_LANES; i++, beam++) {
            const float *weights = codebook->weights + beam * 2 * stride,
                        *inputs =
                            values + (codebook->subarray ? codebook->subarray_beams[beam] * 2 * stride : 0);
            bp_cvec sum = {};
            for (size_t n = 0; n < codebook->element_count; n += BP_LANES)
                sum = bp_cvec_add_conj_product(sum, load_planes(weights + n, stride),
                                               load_planes(inputs + n, stride));
            re[i] = sum.re;
            im[i] = sum.im;
        }
        bp_store(scores + first, bp_load(scores + first) +
                                     bp_cvec_power((bp_cvec){sum_horizontally(re), sum_horizontally(im)}));
    }
}

static size_t find_argmax(const float *values, size_t count) {
    size_t last = (count - 1) / BP_LANES * BP_LANES;
    bp_vec tail = bp_select(bp_lane_indices() < (float)(count - last), bp_load(values + last), bp_splat(-1)),
           best = tail;
    for (size_t first = 0; first < last; first += BP_LANES)
        best = bp_vec_max(bp_load(values + first), best);
    float largest = bp_lane_max(best);
    /* Scan backward with negated indices, so that the maximum lane is the first occurrence. */
    bp_vec index = -(float)last - bp_lane_indices(),
           best_index = bp_select(tail == largest, index, bp_splat(1 - (float)count));
    for (size_t first = last; first > 0; first -= BP_LANES) {
        index += BP_LANES;
        best_index = bp_select(bp_load(values + first - BP_LANES) == largest, index, best_index);
    }
    return (size_t)-bp_lane_max(best_index);
}

static void upsample_taps(const float *taps, size_t row_count, size_t width, size_t channel_count,
                          float *scratch, size_t length, const size_t *offsets, float *output) {
    for (size_t row = 0; row < row_count; row += BP_LANES) {
        bp_vec vectors[BP_MAX_LANES];
        for (size_t i = 0; i < width; i++)
            vectors[i] = bp_load(taps + row * width + i * BP_LANES);
        bp_transpose_vectors(vectors, width, false);
        for (size_t c = 0; c < width; c++)
            bp_store(scratch + c * row_count + row, vectors[c]);
    }
    for (size_t c = 0; c < channel_count; c++) {
        for (size_t offset = 0; offset < length; offset += 2 * BP_LANES) {
            const float *input = scratch + c * row_count + bp_half_tap_radius - 1 + offset / 2;
            bp_vec even = bp_load(input), odd = {};
            for (int k = 0; k < bp_half_tap_radius; k++)
                odd += bp_get_half_tap_weight(k) * (bp_load(input - k) + bp_load(input + k + 1));
            bp_store(output + offsets[c] + offset, BP_SHUFFLE(even, odd, BP_LANE_ZIP, 0));
            if (offset + BP_LANES < length)
                bp_store(output + offsets[c] + offset + BP_LANES,
                         BP_SHUFFLE(even, odd, BP_LANE_ZIP, BP_LANES / 2));
        }
    }
}

/* Independent accumulators, to hide the multiply-add latency: as many as the registers hold. */
constexpr int batch_size = BP_LANES == 16 ? 4 : 2;

/* outputs[i] = w^H x for beam + i beam_step, on the inputs at values + i value_step; i < count. */
BP_INLINE void sum_elements(const bp_codebook *codebook, size_t beam, size_t beam_step,
                            const bp_delay_window *window, const float *values, size_t value_step, int count,
                            bool is_shifted, bp_cvec *outputs) {
    size_t stride = codebook->stride, length = window->length,
           element_step = 2 * window->outer_count * length;
    const float *weights = codebook->weights + beam * 2 * stride;
    const int32_t *shifts = codebook->shifts + beam * stride;
    bp_cvec sums[batch_size] = {};
    for (size_t n = 0; n < codebook->element_count; n++, values += element_step) {
#pragma GCC unroll 4
        for (int i = 0; i < count; i++) {
            size_t beam_offset = (size_t)i * beam_step * stride;
            bp_cvec weight = {bp_splat(weights[2 * beam_offset + n]),
                              bp_splat(weights[2 * beam_offset + stride + n])};
            const float *row = values + (size_t)i * value_step + (is_shifted ? shifts[beam_offset + n] : 0);
            sums[i] = bp_cvec_add_conj_product(sums[i], weight, load_planes(row, length));
        }
    }
#pragma GCC unroll 4
    for (int i = 0; i < count; i++)
        outputs[i] = sums[i];
}

/* Specialises for codebooks without shifts, whose beams can reuse each load. */
BP_INLINE void compute_outputs(const bp_codebook *codebook, size_t beam, size_t beam_step,
                               const bp_delay_window *window, const float *values, size_t value_step,
                               int count, bp_cvec *outputs) {
    if (beam_step && !codebook->max_shift)
        sum_elements(codebook, beam, beam_step, window, values, value_step, count, false, outputs);
    else
        sum_elements(codebook, beam, beam_step, window, values, value_step, count, true, outputs);
}

/* Applies one beam to `count` inputs at stride `value_step`. The outputs have stride `output_step`. */
static void form_rows(const bp_codebook *codebook, size_t beam, const bp_delay_window *window,
                      const float *values, size_t value_step, size_t count, float *output,
                      size_t output_step) {
    for (size_t offset = 0, batch = 0; offset < count; offset += batch) {
        batch = offset + batch_size <= count ? batch_size : 1;
        for (size_t lane = 0; lane < window->length; lane += BP_LANES) {
            bp_cvec outputs[batch_size];
            if (batch == batch_size)
                compute_outputs(codebook, beam, 0, window, values + offset * value_step + lane, value_step,
                                batch_size, outputs);
            else
                compute_outputs(codebook, beam, 0, window, values + offset * value_step + lane, 0, 1,
                                outputs);
            for (size_t i = 0; i < batch; i++) {
                bp_store(output + (offset + i) * output_step + lane, outputs[i].re);
                bp_store(output + (offset + i) * output_step + lane + window->length, outputs[i].im);
            }
        }
    }
}

/* Applies the subarray stage of `beam`, if there is one, to every outer_step-th outer channel. */
static bp_delay_window apply_subarray_stage(const bp_codebook *codebook, size_t beam,
                                            const bp_delay_window *window, size_t outer_step) {
    if (!codebook->subarray)
        return *window;
    size_t row = 2 * window->length, element_step = window->outer_count * row;
    for (size_t offset = 0; offset < element_step; offset += outer_step * row)
        form_rows(codebook->subarray, codebook->subarray_beams[beam], window, window->values + offset,
                  codebook->subarray->element_count * element_step, codebook->element_count,
                  window->subarray_outputs + offset, element_step);
    return (bp_delay_window){window->subarray_outputs, window->outer_count, window->length, nullptr};
}

/* Scores `beam_count` beams from `beam` on `count` outer channels at a stride of `step` floats. */
BP_INLINE void score_beams(const bp_codebook *codebook, size_t beam, int beam_count,
                           const bp_delay_window *window, size_t step, size_t count, const float *weights,
                           float *scores) {
    bp_vec best[batch_size] = {};
    for (size_t lane = 0; lane < window->length; lane += BP_LANES) {
        bp_vec power[batch_size] = {};
        bp_cvec outputs[batch_size];
        size_t offset = 0;
        for (; beam_count == 1 && offset + batch_size <= count; offset += batch_size) {
            compute_outputs(codebook, beam, 0, window, window->values + offset * step + lane, step,
                            batch_size, outputs);
            for (int i = 0; i < batch_size; i++)
                power[0] += bp_cvec_power(outputs[i]);
        }
        for (; offset < count; offset++) {
            compute_outputs(codebook, beam, 1, window, window->values + offset * step + lane, 0, beam_count,
                            outputs);
            for (int i = 0; i < beam_count; i++)
                power[i] += bp_cvec_power(outputs[i]);
        }
        for (int i = 0; i < beam_count; i++)
            best[i] = bp_vec_max(best[i], power[i] * bp_load(weights + lane));
    }
    for (int i = 0; i < beam_count; i++)
        scores[beam + (size_t)i] = bp_lane_max(best[i]);
}

static void scan_beams(const bp_codebook *codebook, const bp_delay_window *window, size_t outer_step,
                       const float *weights, float *scores) {
    size_t step = 2 * window->length * outer_step,
           count = (window->outer_count + outer_step - 1) / outer_step;
    for (size_t beam = 0, end_beam = 0; beam < codebook->count; beam = end_beam) {
        end_beam = codebook->subarray ? beam + 1 : codebook->count;
        while (end_beam < codebook->count &&
               codebook->subarray_beams[end_beam] == codebook->subarray_beams[beam])
            end_beam++;
        const bp_delay_window inputs = apply_subarray_stage(codebook, beam, window, outer_step);
        for (; count % batch_size && beam + batch_size <= end_beam; beam += batch_size)
            score_beams(codebook, beam, batch_size, &inputs, step, count, weights, scores);
        for (; beam < end_beam; beam++)
            score_beams(codebook, beam, 1, &inputs, step, count, weights, scores);
    }
}

static void form_beam(const bp_codebook *codebook, size_t beam, const bp_delay_window *window,
                      float *output) {
    const bp_delay_window inputs = apply_subarray_stage(codebook, beam, window, 1);
    form_rows(codebook, beam, &inputs, inputs.values, 2 * window->length, window->outer_count, output,
              2 * window->length);
}

BP_DEFINE_KERNELS(bp_search_kernels) = {compute_steering, compute_array_factor, correlate_beams, find_argmax,
                                        upsample_taps,    scan_beams,           form_beam};

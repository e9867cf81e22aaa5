/* A path's response, one SIMD vector of channels at a time. Included only by kernels.simd.c.
 *
 * In one channel a path is a coefficient times a pulse shape s that depends only on its delay tau, in taps:
 *   tone at nu cycles per tap:  s = exp(-j 2 pi nu tau)
 *   tap:                        see tap_shape.h */
#ifndef BP_CHANNEL_SHAPES_H
#define BP_CHANNEL_SHAPES_H

#include "channel/kernels.h"
#include "channel/tap_shape.h"
#include "core/numeric.h"
#include "simd/vector.h"

/* BP_LANES adjacent lanes of one channel block. */
typedef struct vector_slice {
    const bp_sample_axis *rows;
    size_t offset; /* within a vector row */
    size_t lane;   /* counted over all blocks */
    size_t lane_count;
    float *re, *im;
    const float *present, *places;
    bp_vec amplitude;
    float taps_per_wavelength;
} vector_slice;

BP_INLINE vector_slice get_slice(const bp_channel_buffer *buffer, size_t lane) {
    size_t block = lane / BP_MAX_LANES, offset = lane % BP_MAX_LANES, plane = bp_get_plane_size(buffer->axis);
    float *re = buffer->values + 2 * block * plane + offset;
    return (vector_slice){buffer->axis,
                          offset,
                          lane,
                          bp_count_lanes(buffer->layout),
                          re,
                          re + plane,
                          buffer->present ? buffer->present + block * plane + offset : nullptr,
                          buffer->layout->coordinates + block * BP_COORDINATE_COUNT * BP_MAX_LANES + offset,
                          bp_load(buffer->amplitude + lane),
                          buffer->layout->taps_per_wavelength};
}

BP_INLINE bp_cvec scale_vector(bp_cvec z, bp_vec factor) { return (bp_cvec){z.re * factor, z.im * factor}; }
BP_INLINE bp_cvec add_scaled(bp_cvec sum, bp_cvec z, bp_vec factor) {
    return (bp_cvec){sum.re + z.re * factor, sum.im + z.im * factor};
}
BP_INLINE bp_cvec multiply_by_j(bp_cvec z) { return (bp_cvec){-z.im, z.re}; }

/* Returns the phase coordinates.frequencies in cycles, and sets `*taps` to the corresponding delay shift. */
BP_INLINE bp_vec compute_cycles(const vector_slice *slice, const float frequencies[BP_COORDINATE_COUNT],
                                bp_vec *taps) {
    bp_vec cycles = {};
    for (int i = 0; i < BP_COORDINATE_TIME; i++)
        cycles += frequencies[i] * bp_load(slice->places + i * BP_MAX_LANES);
    *taps = -slice->taps_per_wavelength * cycles;
    return cycles +
           frequencies[BP_COORDINATE_TIME] * bp_load(slice->places + BP_COORDINATE_TIME * BP_MAX_LANES);
}

BP_INLINE bp_cvec load_pattern(const vector_slice *slice, const bp_atom *atom, size_t plane) {
    const float *re = atom->patterns + 2 * plane * slice->lane_count + slice->lane;
    return (bp_cvec){bp_load(re), bp_load(re + slice->lane_count)};
}

/* An atom evaluated in the lanes of one slice. */
typedef struct atom_state {
    bp_cvec phase;       /* steering phasor times the buffer's amplitude */
    bp_cvec unit;        /* `phase` times the element patterns */
    bp_cvec coefficient; /* `unit` times the gain */
    bp_delay delay;
    bp_cvec half_phasor; /* for taps: exp(j pi tau / N) */
    /* For tones, the phasor recurrence: factor per stride, last two values, and rows evaluated. */
    bp_cvec advance, previous, current;
    size_t evaluated_count;
} atom_state;

/* exp(-j 2 pi (leading + fine) tau) */
BP_INLINE bp_cvec compute_delay_phasor(const bp_delay *delay, bp_vec leading, bp_vec fine) {
    bp_vec cycles = leading * delay->whole;
    return bp_vec_cis(bp_vec_round(cycles) - cycles - fine * delay->whole -
                      (leading + fine) * delay->fraction);
}

BP_INLINE atom_state prepare_atom(const vector_slice *slice, const bp_atom *atom, bool are_taps) {
    atom_state path;
    bp_vec shift;
    path.phase = scale_vector(bp_vec_cis(compute_cycles(slice, atom->frequencies, &shift)), slice->amplitude);
    path.unit = atom->patterns ? bp_cvec_mul(path.phase, load_pattern(slice, atom, 0)) : path.phase;
    path.coefficient = bp_cvec_mul(path.unit, bp_cvec_splat(atom->gain));
    path.delay = bp_split_delay(atom->whole_taps, shift + atom->tap_fraction);
    path.half_phasor = path.advance = path.previous = path.current = (bp_cvec){};
    path.evaluated_count = 0;
    if (are_taps) {
        float period = (float)slice->rows->period;
        bp_set_delay_phasor(&path.delay, period);
        bp_vec wrapped_taps =
            path.delay.whole - 2 * period * bp_vec_round(path.delay.whole * (0.5F / period));
        path.half_phasor = bp_vec_cis((wrapped_taps + path.delay.fraction) * (0.5F / period));
    } else if (slice->rows->vector_row_count > 2) {
        bp_split_cycles stride = slice->rows->stride;
        path.advance = compute_delay_phasor(&path.delay, bp_splat(stride.leading), bp_splat(stride.fine));
    }
    return path;
}

/* The vector rows near an atom's peak, which need bp_compute_tap_shape: `count` from `first`, modulo
 * `period`. */
typedef struct peak_region {
    size_t first, count, period;
} peak_region;

static inline peak_region find_peak_region(const bp_channel_buffer *buffer, const bp_atom *atom) {
    const bp_sample_axis *axis = buffer->axis;
    if (!axis->are_taps)
        return (peak_region){0, 0, 0};
    /* A direction cosine may be as large as 1.2. */
    size_t half_width = 2 + (size_t)(1.2F * buffer->layout->squint_taps + 0.5F) + axis->period / 1024,
           per_vector_row = buffer->layout->rows_per_vector;
    long period = (long)axis->period,
         row = ((long)atom->whole_taps - (long)half_width - axis->first_tap) % period;
    return (peak_region){(size_t)(row < 0 ? row + period : row) / per_vector_row,
                         2 * half_width / per_vector_row + (per_vector_row > 1 ? 3 : 1),
                         (axis->period + per_vector_row - 1) / per_vector_row};
}

BP_INLINE bool is_in_region(peak_region region, size_t index) {
    size_t vector_row = index / BP_MAX_LANES;
    return (vector_row >= region.first ? vector_row : vector_row + region.period) - region.first <
           region.count;
}

/* Far from the peak, the angle-difference identity gives the denominator without cancellation. */
BP_INLINE bp_cvec compute_far_tap_shape(const vector_slice *slice, const atom_state *path, size_t index) {
    bp_vec sine = bp_load(slice->rows->sine + index + slice->offset),
           cosine = bp_load(slice->rows->cosine + index + slice->offset);
    bp_vec inverse = 1 / (sine * path->half_phasor.re - cosine * path->half_phasor.im),
           value = -path->delay.phasor.im * inverse;
    bp_vec cotangent = (cosine * path->half_phasor.re + sine * path->half_phasor.im) * inverse;
    return (bp_cvec){value, bp_pi / (float)slice->rows->period * value * cotangent -
                                bp_pi * path->delay.phasor.re * inverse};
}

/* Returns s as the real part and ds/dtau as the imaginary part. */
BP_INLINE bp_cvec compute_near_tap_shape(const vector_slice *slice, const atom_state *path, size_t index) {
    return bp_compute_tap_shape(&path->delay, bp_load(slice->rows->position + index + slice->offset),
                                bp_load(slice->rows->factor + index + slice->offset),
                                (float)slice->rows->period);
}

/* Vector rows must be evaluated in ascending order. */
BP_INLINE bp_cvec compute_tone_shape(const vector_slice *slice, const bp_atom *atom, atom_state *path,
                                     size_t index) {
    const bp_sample_axis *axis = slice->rows;
    bp_cvec phasor;
    if (path->evaluated_count++ >= 2 && axis->is_recurrent[index / BP_MAX_LANES])
        phasor = bp_cvec_mul(path->previous, path->advance);
    else
        phasor = compute_delay_phasor(&path->delay, bp_load(axis->position + index + slice->offset),
                                      bp_load(axis->fine + index + slice->offset));
    path->previous = path->current;
    path->current = phasor;
    bp_cvec shape = scale_vector(
        phasor, bp_load(slice->present ? slice->present + index : axis->factor + index + slice->offset));
    if (!axis->knot_weights)
        return shape;
    const bp_knot_weights *blend = &axis->knot_weights[index / BP_MAX_LANES];
    bp_cvec response = {};
    for (int i = 0; i < 4; i++)
        response = add_scaled(response, load_pattern(slice, atom, 1 + atom->parameter_count + blend->knot[i]),
                              bp_splat(blend->weight[i]));
    return bp_cvec_mul(shape, response);
}

BP_INLINE bp_cvec compute_shape(const vector_slice *slice, const bp_atom *atom, atom_state *path,
                                peak_region region, size_t index, bool are_taps) {
    if (!are_taps)
        return compute_tone_shape(slice, atom, path, index);
    /* The last vector row may hold padding, which only compute_near_tap_shape zeroes. */
    bool is_last = index + BP_MAX_LANES == bp_get_plane_size(slice->rows);
    return is_last || is_in_region(region, index) ? compute_near_tap_shape(slice, path, index)
                                                  : compute_far_tap_shape(slice, path, index);
}

BP_INLINE bp_cvec add_path(bp_cvec sum, bp_cvec coefficient, bp_cvec shape, bool are_taps) {
    return are_taps ? add_scaled(sum, coefficient, shape.re) : bp_cvec_add_product(sum, coefficient, shape);
}

#endif

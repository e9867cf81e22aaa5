/* A path's response and Jacobian in one sample: the scalar form of channel/kernels.simd.c. */
#pragma once

#include "paths/gpu/cuda/frame.cuh"
#include "paths/gpu/cuda/vector.cuh"

#include "channel/tap_shape.h" /* uses the types of vector.cuh */

/* A path in single precision. */
struct atom {
    float2 gain;
    float whole_taps, tap_fraction;
    float u[2][3], tangents[2][2][3];
};

__device__ inline void set_atom(const bp_gpu_clean &clean, const bp_gpu_path &parameters, atom &path) {
    path.gain = {(float)parameters.gain[0], (float)parameters.gain[1]};
    path.whole_taps = (float)rint(parameters.tap);
    path.tap_fraction = (float)(parameters.tap - rint(parameters.tap));
    for (int side = 0; side < 2; side++) {
        double tangents[2][3] = {};
        bp_compute_tangents(&clean.sides[side].space, &parameters.directions[side], tangents);
        for (int i = 0; i < 3; i++) {
            path.u[side][i] = (float)parameters.directions[side].u[i];
            for (int d = 0; d < 2; d++)
                path.tangents[side][d][i] = (float)tangents[d][i];
        }
    }
}

/* An element's position in wavelengths, projected on `u`: its phase in cycles. */
template <typename number>
__device__ float compute_cycles(const bp_aperture &aperture, int element, const number u[3]) {
    const float *x = aperture.planes + element;
    return x[0] * (float)u[0] + x[aperture.stride] * (float)u[1] + x[2 * aperture.stride] * (float)u[2];
}

struct channel_pair {
    int tx, rx;

    __device__ channel_pair(const bp_gpu_clean &clean, int channel)
        : tx(channel / (int)clean.sides[1].aperture.count),
          rx(channel - tx * (int)clean.sides[1].aperture.count) {}

    template <typename number>
    __device__ float compute_pair_cycles(const bp_gpu_clean &clean, const number departure[3],
                                         const number arrival[3]) const {
        return compute_cycles(clean.sides[0].aperture, tx, departure) +
               compute_cycles(clean.sides[1].aperture, rx, arrival);
    }
};

/* Sample `index` of a window, in (channel, row) order. */
struct sample {
    int channel, row;
    channel_pair pair;

    __device__ sample(const bp_gpu_clean &clean, row_window window, int index)
        : channel(index / window.count),
          row(get_window_row(clean.gate, window, index - channel * window.count)), pair(clean, channel) {}

    __device__ int get_index(const bp_gpu_gate &gate) const { return channel * gate.row_count + row; }
};

/* At unit gain. The derivative is with respect to the delay in taps. */
struct response {
    float2 value, derivative;
};

__device__ inline response compute_response(const bp_gpu_clean &clean, const atom &path,
                                            const sample &point) {
    float cycles = point.pair.compute_pair_cycles(clean, path.u[0], path.u[1]),
          period = (float)clean.gate.tone_count;
    bp_delay delay = bp_split_delay(path.whole_taps, path.tap_fraction - clean.taps_per_wavelength * cycles);
    bp_set_delay_phasor(&delay, period);
    int tap = clean.gate.first_tap + point.row;
    bp_cvec shape = bp_compute_tap_shape(&delay, (float)tap, tap % 2 ? -1 : 1, period);
    float2 unit = sqrtf(period) * cis_pi(2 * cycles);
    return {shape.re * unit, shape.im * unit};
}

/* Writes the derivatives by each of a path's real unknowns, `pitch` apart, and returns its response. */
__device__ inline float2 write_derivatives(const bp_gpu_clean &clean, const atom &path, const sample &point,
                                           float2 *derivatives, int pitch) {
    response unit = compute_response(clean, path, point);
    float2 quadrature = {-unit.value.y, unit.value.x};
    float2 by_cycles = path.gain * (2 * bp_pi * quadrature - clean.taps_per_wavelength * unit.derivative);
    derivatives[clean.path_layout.first[BP_UNKNOWN_GAIN] * pitch] = unit.value;
    derivatives[(clean.path_layout.first[BP_UNKNOWN_GAIN] + 1) * pitch] = quadrature;
    derivatives[clean.path_layout.first[BP_UNKNOWN_DELAY] * pitch] = path.gain * unit.derivative;
#pragma unroll
    for (int side = 0; side < 2; side++)
        for (int d = 0; d < (int)clean.sides[side].space.dimensions; d++)
            derivatives[(clean.path_layout.first[BP_UNKNOWN_TX_DIRECTION + side] + d) * pitch] =
                compute_cycles(clean.sides[side].aperture, side ? point.pair.rx : point.pair.tx,
                               path.tangents[side][d]) *
                by_cycles;
    return path.gain * unit.value;
}

/* One tone of a frame minus the paths estimated so far. */
__device__ inline float2 compute_residual_tone(const frame_view &frame, int channel, int tone) {
    double count = frame.gate.tone_count, cycles_per_tap = (tone - (count - 1) / 2) / count;
    float2 value = frame.state.tones[channel * frame.gate.tone_count + tone];
    for (int path = 0; path < frame.record.path_count; path++) {
        const bp_gpu_path &parameters = frame.estimates[path].parameters;
        double cycles =
            channel_pair(frame.clean, channel)
                .compute_pair_cycles(frame.clean, parameters.directions[0].u, parameters.directions[1].u);
        cycles -= cycles_per_tap * (parameters.tap - frame.clean.taps_per_wavelength * cycles);
        value = value - float2{(float)parameters.gain[0], (float)parameters.gain[1]} *
                            cis_pi(2 * (float)(cycles - rint(cycles)));
    }
    return value;
}

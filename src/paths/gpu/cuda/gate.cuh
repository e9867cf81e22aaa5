/* Initialises frames: extracts the gate's taps from cuFFT's spectra, and makes the checks of residual.c. */
#pragma once

#include "paths/gpu/cuda/noise.cuh"

/* Testing the first channel detects dead tones, and testing the first tone detects dead channels. */
__device__ inline bool has_missing_samples(const bp_gpu_clean &clean, const float2 *tones) {
    const bp_gpu_gate &gate = clean.gate;
    int zero_count = 0;
    FOR_EACH_LANE(i, gate.tone_count * (clean.reads_tones ? gate.channel_count : 1)) {
        zero_count += tones[i].x == 0 && tones[i].y == 0;
    }
    FOR_EACH_LANE(channel, gate.channel_count) {
        zero_count += tones[channel * gate.tone_count].x == 0 && tones[channel * gate.tone_count].y == 0;
    }
    return warp_sum(zero_count) > 0;
}

__device__ inline void extract_taps(const frame_view &frame, const float2 *__restrict__ spectra) {
    const bp_gpu_gate &gate = frame.gate;
    float scale = 1 / sqrtf((float)gate.tone_count);
    int first_bin = (gate.first_tap % gate.tone_count + gate.tone_count) % gate.tone_count;
#pragma unroll 4
    FOR_EACH_LANE(i, gate.channel_count * gate.row_count) {
        int channel = i / gate.row_count, row = i - channel * gate.row_count, bin = first_bin + row;
        float2 value =
            spectra[channel * gate.tone_count + (bin < gate.tone_count ? bin : bin - gate.tone_count)];
        frame.taps[i] = frame.residual[i] = scale * (value * ((const float2 *)gate.rotation)[row]);
    }
}

/* Whether a tap outside a narrow gate exceeds the noise plus the sidelobes of the paths inside it. Sets
 * `*energy` to the energy outside. */
__device__ inline bool has_outside_path(const frame_view &frame, const float2 *__restrict__ spectra,
                                        double *energy) {
    const bp_gpu_gate &gate = frame.gate;
    float sum = 0, excess = 0, sidelobes = bp_bound_sidelobe_power(frame.state.energy, gate.tone_count);
    FOR_EACH_LANE(bin, gate.tone_count) {
        float power = 0;
#pragma unroll 16
        for (int channel = 0; channel < gate.channel_count; channel++)
            power += abs_squared(spectra[channel * gate.tone_count + bin]);
        sum += power * gate.outside_mask[bin];
        excess = select_max(power - sidelobes * gate.leakage[bin], excess);
    }
    sum = warp_sum(sum);
    *energy = (double)sum / gate.tone_count;
    return warp_max(excess) >
           bp_compute_noise_quantile((double)sum / (gate.tone_count - gate.row_count), gate.channel_count);
}

/* `tones` and `spectra` have shape (frame, channel, tone). */
__global__ void __launch_bounds__(warp_size)
    initialise_frames(const __grid_constant__ block_view block, const float2 *tones,
                      const float2 *__restrict__ spectra) {
    const frame_view frame(block, blockIdx.x);
    size_t start = (size_t)blockIdx.x * frame.gate.channel_count * frame.gate.tone_count;
    extract_taps(frame, spectra + start);
    update_residual_statistics(frame, 0);
    double energy = frame.state.energy, outside_energy = 0;
    bool is_valid = energy > 0 && energy < INFINITY && !has_missing_samples(frame.clean, tones + start) &&
                    (frame.gate.circular || !has_outside_path(frame, spectra + start, &outside_energy));
    if (get_lane() != 0)
        return;
    frame.record = {is_valid, 0, energy, outside_energy, false};
    frame.state.is_active = is_valid;
    frame.state.tones = tones + start;
    if (blockIdx.x == 0)
        *block.required_iterations = 0;
}

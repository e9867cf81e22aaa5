/* Noise statistics of a frame's residual on the device, as in residual/noise.c. */
#pragma once

#include "paths/gpu/cuda/model.cuh"

/* Iteratively censored mean of the delay profile: the noise power per sample, excluding peaks. */
__device__ inline double estimate_noise_floor(const frame_view &frame, int path_count) {
    float channels = (float)frame.gate.channel_count, limit = INFINITY;
    double noise_power = 0;
    for (int round = 0; round < bp_max_censoring_iterations; round++) {
        float sum = 0, included_count = 0, fitted_dof = 0;
        FOR_EACH_LANE(row, frame.gate.row_count) {
            sum += frame.profile[row] <= limit ? frame.profile[row] : 0;
            included_count += frame.profile[row] <= limit;
        }
        if (get_lane() < path_count &&
            frame.profile[frame.find_nearest_row(frame.estimates[get_lane()].parameters.tap)] <= limit)
            fitted_dof = (float)frame.clean.path_layout.unknown_count / 2;
        sum = warp_sum(sum);
        included_count = warp_sum(included_count);
        noise_power = sum / bp_compute_residual_dof(included_count * channels, warp_sum(fitted_dof));
        float previous = limit;
        limit = bp_compute_censoring_factor(channels) * sum / included_count;
        if (limit > bp_censoring_convergence_ratio * previous)
            break;
    }
    return noise_power;
}

/* Recomputes the frame's delay profile, energy and noise power from its residual. */
__device__ inline void update_residual_statistics(const frame_view &frame, int path_count) {
    double energy = 0, range_energy = 0;
    __syncwarp();
    FOR_EACH_LANE(row, frame.gate.row_count) {
        float power = 0;
#pragma unroll 8
        for (int channel = 0; channel < frame.gate.channel_count; channel++)
            power += abs_squared(frame.residual[channel * frame.gate.row_count + row]);
        frame.profile[row] = power;
        energy += power;
        range_energy +=
            row >= frame.clean.first_row && row < frame.clean.first_row + frame.clean.row_count ? power : 0;
    }
    energy = warp_sum(energy);
    range_energy = warp_sum(range_energy);
    double noise = estimate_noise_floor(frame, path_count);
    if (get_lane() == 0) {
        frame.state.energy = energy;
        frame.state.range_energy = range_energy;
        frame.state.noise = noise;
    }
    __syncwarp();
}

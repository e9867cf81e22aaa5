/* The kernels' view of a block of frames in device memory. Kernels use one warp per frame unless noted. */
#pragma once

#include "paths/gpu/cuda/warp.cuh"
#include "paths/gpu/module.h"

/* The device's state for a frame, besides its record. */
struct frame_state {
    bool is_active;       /* false between runs, so a graph may cover more frames than a run has */
    const float2 *tones;  /* (channel, tone) */
    double energy, noise; /* of the residual: total energy, and noise power per sample */
    double range_energy;  /* over the taps that the criterion covers */
    bp_gpu_path peak;     /* from the peak search */
    double peak_energy;   /* as in bp_peak; 0 if there is no peak, infinite if the search does not score it */
};

/* Passed as a __grid_constant__, which avoids a copy per lane. */
struct block_view {
    bp_gpu_clean clean;
    frame_state *states;
    char *records;
    float2 *taps, *residuals; /* (frame, channel, row); the same array unless paths are refined */
    int *required_iterations; /* maximum over the frames so far */
};

/* Rows first, first + 1, ..., wrapping at the end of the gate. */
struct row_window {
    int first, count;
};

struct frame_view {
    const bp_gpu_clean &clean;
    const bp_gpu_gate &gate;
    frame_state &state;
    bp_gpu_record &record;
    bp_gpu_estimate *estimates;
    float *profile;
    float2 *taps, *residual;

    __device__ frame_view(const block_view &block, size_t frame)
        : clean(block.clean), gate(clean.gate), state(block.states[frame]),
          record(*bp_gpu_get_record(&clean, block.records, frame)), estimates(bp_gpu_get_estimates(&record)),
          profile(bp_gpu_get_profile(&clean, &record)),
          taps(block.taps + frame * gate.channel_count * gate.row_count),
          residual(block.residuals + frame * gate.channel_count * gate.row_count) {}

    /* `offset` counts taps from the gate's first tap. */
    __device__ int find_row(int offset, float *sign) const {
        return (int)bp_find_tap_row(offset, gate.row_count, gate.circular, gate.is_antiperiodic, sign);
    }

    __device__ float2 get_residual(int channel, int offset) const {
        float sign;
        int row = find_row(offset, &sign);
        return row < 0 ? float2{0, 0} : sign * residual[channel * gate.row_count + row];
    }

    __device__ float get_power(int offset) const {
        float sign;
        int row = find_row(offset, &sign);
        return row < 0 ? 0 : profile[row];
    }

    /* `tap` is a delay in taps. */
    __device__ int find_nearest_row(double tap) const {
        return (int)bp_find_nearest_row(lrint(tap) - gate.first_tap, gate.row_count, gate.circular);
    }

    __device__ row_window get_window(double tap, double half_width) const {
        if (2 * half_width + 2 >= gate.row_count)
            return {0, gate.row_count};
        int first = find_nearest_row(tap - half_width);
        return {first, (find_nearest_row(tap + half_width) + gate.row_count - first) % gate.row_count + 1};
    }
};

__device__ inline int get_window_row(const bp_gpu_gate &gate, row_window window, int index) {
    int row = window.first + index;
    return row < gate.row_count ? row : row - gate.row_count;
}

/* Lane 0 only: sets the frame's peak to the grid point with these indices. */
__device__ inline void set_grid_peak(const frame_view &frame, const bp_gpu_parameter_grid &parameter_grid,
                                     size_t distance, size_t departure, size_t arrival) {
    bp_gpu_path parameters = {};
    double centred_m = bp_get_axis_value(&parameter_grid.distance_m, distance);
#pragma unroll
    for (int side = 0; side < 2; side++) {
        double degrees[2];
        bp_get_direction_angles(parameter_grid.angles_deg[side], side ? arrival : departure, degrees);
        parameters.directions[side] =
            bp_direction_from_angles(&frame.clean.sides[side].space, bp_radians(degrees[BP_AZIMUTH]),
                                     bp_radians(degrees[BP_ELEVATION]));
        centred_m -= bp_dot3(parameter_grid.centres_m[side], parameters.directions[side].u);
    }
    parameters.tap = centred_m / parameter_grid.tap_m;
    frame.state.peak = parameters;
    frame.state.peak_energy = INFINITY;
}

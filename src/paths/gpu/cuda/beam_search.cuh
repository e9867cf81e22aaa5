/* The peak search of --method ml. As on the CPU, delays are ranked by their power over all channels, and
 * beams are true time delays rounded to half taps. Unlike the CPU, it evaluates every pair of beams. */
#pragma once

#include "paths/gpu/cuda/peak_search.cuh"

/* The CPU's limit. Only noise has more delays whose score bound exceeds the best peak. */
constexpr int max_windows = 8;

/* A window of half taps, whose first and last `margin` are invalid after the beams' shifts. */
struct window_shape {
    int margin, length;

    __device__ explicit window_shape(const bp_gpu_clean &clean)
        : margin((int)bp_gpu_get_window_margin(&clean)), length((int)bp_gpu_get_window_length(&clean)) {}

    /* Taps on each side of a path that hold most of its power. `margin` is in half taps, for the edge
     * elements. */
    __device__ int get_squint_half_width() const { return margin / 3; }
};

/* Sinc interpolation of the residual, `half_taps` after row `first`. */
__device__ inline float2 interpolate_half_tap(const frame_view &frame, int channel, int first,
                                              int half_taps) {
    int below = first + half_taps / 2;
    if (half_taps % 2 == 0)
        return frame.get_residual(channel, below);
    float2 sum = {0, 0};
    for (int k = 0; k < bp_half_tap_radius; k++)
        sum = sum + bp_get_half_tap_weight(k) *
                        (frame.get_residual(channel, below - k) + frame.get_residual(channel, below + k + 1));
    return sum;
}

__device__ inline float get_tap_weight(const frame_view &frame, int first, int half_taps) {
    float sign;
    int below = frame.find_row(first + half_taps / 2, &sign),
        above = frame.find_row(first + (half_taps + 1) / 2, &sign);
    return below < 0 || above < 0 ? 0 : (frame.gate.tap_weights[below] + frame.gate.tap_weights[above]) / 2;
}

/* values[0] is element 0 at the desired delay, and the other elements follow `step` apart. */
__device__ inline float2 compute_beam_output(const bp_codebook &table, int beam, const float2 *values,
                                             int step) {
    float2 sum = {0, 0};
    for (int n = 0; n < (int)table.element_count; n++)
        sum = sum + conjugate(load_split(table.weights, table.stride, beam, n)) *
                        values[n * step + table.shifts[beam * table.stride + n]];
    return sum;
}

/* Returns the best (tx beam, rx beam, half tap) in the window that begins at row `first`. */
__device__ inline packed_score search_window(const frame_view &frame, int first, float2 *channels) {
    const bp_codebook &tx = frame.clean.sides[0].beams, &rx = frame.clean.sides[1].beams;
    const window_shape window(frame.clean);
    int length = window.length, tx_stride = (int)rx.element_count * length,
        invalid_margin = (int)tx.max_shift;
    float2 *departures = channels + frame.gate.channel_count * length;
    FOR_EACH_LANE(i, frame.gate.channel_count * length) {
        channels[i] = interpolate_half_tap(frame, i / length, first, i % length);
    }
    __syncwarp();
    FOR_EACH_LANE(i, tx.count * tx_stride) {
        if (i % length >= invalid_margin && i % length < length - invalid_margin)
            departures[i] = compute_beam_output(tx, i / tx_stride, channels + i % tx_stride, tx_stride);
    }
    __syncwarp();
    packed_score best = 0;
    for (int half_taps = window.margin; half_taps < length - window.margin; half_taps++) {
        float weight = get_tap_weight(frame, first, half_taps);
        FOR_EACH_LANE(pair, tx.count * rx.count) {
            int arrivals = (int)rx.count;
            float2 output = compute_beam_output(rx, pair % arrivals,
                                                departures + pair / arrivals * tx_stride + half_taps, length);
            best = select_max(best, pack_score(weight * abs_squared(output), pair * length + half_taps));
        }
    }
    return warp_max(best);
}

/* score_bounds[row] bounds the score of a path between that tap and the next. */
__device__ inline void bound_delay_scores(const frame_view &frame, int half_width, float *score_bounds) {
    FOR_EACH_LANE(row, frame.gate.row_count) {
        float power = 0;
        for (int offset = row - half_width; offset <= row + half_width + 1; offset++)
            power += frame.get_power(offset);
        score_bounds[row] = bp_max_straddle_loss * frame.gate.tap_weights[row] * power;
    }
    __syncwarp();
}

/* Lane 0 only: clears the bounds of the delays that a window covered, and records its peak if that is the
 * highest so far. */
__device__ inline void record_window(const frame_view &frame, int first, packed_score best,
                                     float *score_bounds) {
    const window_shape window(frame.clean);
    for (int whole = (window.margin + 1) / 2; 2 * whole + 1 + window.margin < window.length; whole++) {
        float sign;
        int covered = frame.find_row(first + whole, &sign);
        if (covered >= 0)
            score_bounds[covered] = 0;
    }
    if (unpack_score(best) <= frame.state.peak_energy)
        return;
    const bp_gpu_link_side *sides = frame.clean.sides;
    unsigned pair = unpack_index(best) / window.length, arrivals = (unsigned)sides[1].beams.count;
    frame.state.peak = {{0, 0},
                        frame.gate.first_tap + first + 0.5 * (unpack_index(best) % window.length),
                        {sides[0].directions[pair / arrivals], sides[1].directions[pair % arrivals]}};
    frame.state.peak_energy = unpack_score(best);
}

__global__ void __launch_bounds__(warp_size)
    search_frames(const __grid_constant__ block_view block, float2 *scratch) {
    const frame_view frame(block, blockIdx.x);
    if (!frame.state.is_active)
        return;
    const window_shape window(block.clean);
    scratch += blockIdx.x * bp_gpu_get_search_size(&block.clean);
    float *score_bounds = (float *)scratch;
    if (get_lane() == 0)
        frame.state.peak_energy = 0;
    bound_delay_scores(frame, window.get_squint_half_width(), score_bounds);
    for (int tried = 0; tried < max_windows; tried++) {
        int row = warp_arg_max(score_bounds, frame.gate.row_count), first = row + 1 - window.length / 4;
        if (!(score_bounds[row] > frame.state.peak_energy))
            break;
        packed_score best = search_window(frame, first, scratch + frame.gate.row_count);
        if (get_lane() == 0)
            record_window(frame, first, best, score_bounds);
        __syncwarp();
    }
}

class beam_search : public peak_search {
    command_queue &queue;
    const block_view &block;
    float2 *scratch;

  public:
    beam_search(command_queue &stream, const block_view &frames, size_t capacity)
        : queue(stream), block(frames),
          scratch(queue.session->allocate_device<float2>(capacity * bp_gpu_get_search_size(&block.clean))) {}

    void find_peaks(size_t frame_count, int) override {
        queue.launch(search_frames, frame_count, block, scratch);
    }
};

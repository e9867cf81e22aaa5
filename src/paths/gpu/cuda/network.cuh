/* The peak search of nn and oneshot: input features and output decoding, as in search/learned. */
#pragma once

#include "paths/gpu/cuda/layers.cuh"
#include "paths/gpu/cuda/model.cuh"
#include "paths/gpu/cuda/peak_search.cuh"

struct network_view {
    bp_gpu_parameter_grid parameter_grid;
    bp_beamformer_bank beam_banks[2];
    int slot_count;
    layer_values values, phasors, context, heads[bp_trained_path_count][BP_HEAD_COUNT];
    float2 *scratch;
    long *first_distances; /* (frame, slot); all 0 for raw tones */
};

/* Computes each row's peak height as on the CPU, after discounting the remainders of unrefined paths. */
__device__ inline void compute_peak_heights(const frame_view &frame, float *power, float *heights) {
    int rows = frame.gate.row_count;
    FOR_EACH_LANE(row, rows) power[row] = frame.profile[row];
    __syncwarp();
    for (int path = 0; get_lane() == 0 && path < frame.record.path_count && !frame.clean.refines; path++) {
        const bp_gpu_estimate &estimate = frame.estimates[path];
        for (int shift = -bp_mismatch_half_width; shift <= bp_mismatch_half_width; shift++) {
            float sign;
            int tap = (int)lrint(estimate.parameters.tap) + shift,
                row = frame.find_row(tap - frame.gate.first_tap, &sign);
            if (row >= 0)
                power[row] =
                    bp_attenuate_mismatch(power[row], estimate.energy, tap - estimate.parameters.tap);
        }
    }
    __syncwarp();
    FOR_EACH_LANE(row, rows) heights[row] = bp_score_delay_peak(power, frame.gate.tap_weights, rows, row);
    __syncwarp();
}

/* Applies a beamformer bank: `in` (batch, element, input) to `out` (beam, batch, output). The bank's weights
 * for real parts are read as complex weights. */
__device__ inline void apply_beam_bank(const bp_beamformer_bank &bank, int batch_size, const float2 *in,
                                       float2 *out) {
    int depth = (int)(bank.element_count * bank.input_count), outputs = (int)bank.output_count;
    int columns = (int)bank.beam_count * outputs;
    __syncwarp();
    FOR_EACH_LANE(i, batch_size * columns) {
        int item = i / columns, column = i % columns;
        const float2 *weights = (const float2 *)bank.weights + column;
        float2 sum = {0, 0};
#pragma unroll 4
        for (int k = 0; k < depth; k++)
            sum = sum + in[item * depth + k] * weights[k * bank.pitch];
        out[(column / outputs * batch_size + item) * outputs + column % outputs] = sum;
    }
    __syncwarp();
}

/* Returns the beam outputs around `row`, with shape (rx beam, tx beam, delay). */
__device__ inline const float2 *form_beams(const frame_view &frame, const bp_beamformer_bank beam_banks[2],
                                           int row, float2 *taps) {
    int length = (int)beam_banks[0].input_count, tx_count = (int)beam_banks[0].element_count,
        rx_count = (int)beam_banks[1].element_count;
    float2 *departures = taps + frame.gate.channel_count * length;
    float2 *beams = departures + beam_banks[0].beam_count * rx_count * beam_banks[0].output_count;
    FOR_EACH_LANE(i, frame.gate.channel_count * length) {
        int tx = i / length % tx_count, rx = i / length / tx_count;
        taps[i] = frame.get_residual(tx * rx_count + rx, row - length / 2 + i % length);
    }
    apply_beam_bank(beam_banks[0], rx_count, taps, departures);
    apply_beam_bank(beam_banks[1], (int)beam_banks[0].beam_count, departures, beams);
    return beams;
}

/* Writes the normalised magnitudes and phasors of `beams` to the network's inputs. Returns the peak power. */
__device__ inline float write_beam_map(const network_view &network, const float2 *beams, int slot) {
    int delays = (int)network.beam_banks[1].output_count, tx_beams = (int)network.beam_banks[0].beam_count,
        rx_beams = (int)network.beam_banks[1].beam_count;
    int count = rx_beams * tx_beams * delays;
    packed_score peak = 0;
    FOR_EACH_LANE(i, count) peak = select_max(peak, pack_score(abs_squared(beams[i]), i));
    peak = warp_max(peak);
    float scale = peak ? 1 / sqrtf(unpack_score(peak)) : 0;
    float2 rotation = scale * (scale * conjugate(beams[peak ? unpack_index(peak) : 0]));
    FOR_EACH_LANE(i, count) {
        int delay = i % delays, beam = i / delays % tx_beams * rx_beams + i / delays / tx_beams;
        network.values.at(blockIdx.x, slot * delays + delay)[beam] = scale * sqrtf(abs_squared(beams[i]));
        if (delay % 2 == 0)
            ((float2 *)network.phasors.at(blockIdx.x, slot * ((delays + 1) / 2) + delay / 2))[beam] =
                rotation * beams[i];
    }
    return unpack_score(peak);
}

__global__ void __launch_bounds__(warp_size) write_beam_inputs(const __grid_constant__ block_view block,
                                                               const __grid_constant__ network_view network) {
    const frame_view frame(block, blockIdx.x);
    if (!frame.state.is_active)
        return;
    float2 *scratch = network.scratch + blockIdx.x * bp_gpu_get_map_size(&frame.gate, network.beam_banks);
    float *heights = (float *)scratch;
    compute_peak_heights(frame, heights + frame.gate.row_count, heights);
    for (int slot = 0; slot < network.slot_count; slot++) {
        int row = warp_arg_max(heights, frame.gate.row_count);
        float peak_power = write_beam_map(
            network, form_beams(frame, network.beam_banks, row, scratch + frame.gate.row_count), slot);
        float *context = network.context.at(blockIdx.x, slot);
        FOR_EACH_LANE(i, BP_CONTEXT_SNR) {
            context[i] =
                bp_encode_profile_power(frame.get_power(row + i - BP_PROFILE_HALF_WIDTH), peak_power);
        }
        if (get_lane() == 0) {
            heights[row] = 0;
            context[BP_CONTEXT_SNR] = bp_encode_peak_snr(peak_power, frame.state.noise);
            network.first_distances[blockIdx.x * network.slot_count + slot] = bp_find_first_distance_bin(
                &network.parameter_grid.distance_m,
                (frame.gate.first_tap + row) * network.parameter_grid.tap_m,
                network.heads[slot][BP_DISTANCE_HEAD].channels, &context[BP_CONTEXT_BIN_OFFSET]);
        }
        __syncwarp();
    }
}

__global__ void __launch_bounds__(warp_size) write_tone_inputs(const __grid_constant__ block_view block,
                                                               const __grid_constant__ network_view network) {
    const frame_view frame(block, blockIdx.x);
    if (!frame.state.is_active)
        return;
    int channels = frame.gate.channel_count, size = channels * frame.gate.tone_count;
    float scale = bp_compute_tone_scale(size, frame.state.energy);
    FOR_EACH_LANE(i, size) {
        float2 value = scale * compute_residual_tone(frame, i % channels, i / channels);
        float *re = network.values.at(blockIdx.x, i / channels) + i % channels;
        re[0] = value.x;
        re[channels] = value.y;
    }
}

__global__ void __launch_bounds__(warp_size)
    decode_heads(const __grid_constant__ block_view block, const __grid_constant__ network_view network,
                 int slot) {
    const frame_view frame(block, blockIdx.x);
    if (!frame.state.is_active)
        return;
    int bins[BP_HEAD_COUNT];
#pragma unroll
    for (int i = 0; i < BP_HEAD_COUNT; i++)
        bins[i] = warp_arg_max(network.heads[slot][i].at(blockIdx.x, 0), network.heads[slot][i].channels);
    long first = network.first_distances[blockIdx.x * network.slot_count + slot];
    if (get_lane() == 0)
        set_grid_peak(
            frame, network.parameter_grid,
            bp_decode_distance_bin(&network.parameter_grid.distance_m, first, bins[BP_DISTANCE_HEAD]),
            bins[0], bins[1]);
}

class network_search : public peak_search {
    command_queue &queue;
    const block_view &block;
    network_view view = {};
    graph_set inference;

  public:
    network_search(command_queue &stream, const block_view &frames, const bp_gpu_network &network,
                   size_t capacity)
        : queue(stream), block(frames), inference(stream) {
        const network_pass pass(queue, network, capacity);
        view.parameter_grid = network.parameter_grid;
        view.slot_count = network.slot_count;
        view.values = pass.layers[network.values];
        view.phasors = pass.layers[network.phasors];
        view.context = pass.layers[network.context];
        for (int i = 0; i < network.slot_count * BP_HEAD_COUNT; i++)
            view.heads[i / BP_HEAD_COUNT][i % BP_HEAD_COUNT] = pass.layers[network.outputs[i]];
        for (int side = 0; side < 2; side++) {
            bp_beamformer_bank &bank = view.beam_banks[side] = network.beam_banks[side];
            queue.session->upload(bank.weights, 2 * bank.element_count * bank.input_count * bank.pitch);
        }
        view.scratch = queue.session->allocate_device<float2>(
            capacity * bp_gpu_get_map_size(&block.clean.gate, view.beam_banks));
        view.first_distances = queue.session->allocate_device<long>(capacity * network.slot_count);
        inference.capture_graphs(capacity, [&](size_t count) {
            queue.launch(block.clean.reads_tones ? write_tone_inputs : write_beam_inputs, count, block, view);
            pass.enqueue(count);
        });
    }

    /* A network with one slot per path is evaluated only once. */
    void find_peaks(size_t frame_count, int iteration) override {
        int slot = iteration % view.slot_count;
        if (slot == 0)
            inference.launch_graph(frame_count);
        queue.launch(decode_heads, frame_count, block, view, slot);
    }
};

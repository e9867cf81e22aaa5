/* Forward pass of a folded network (nn/graph.h): cuBLAS for the matrix products, and one fused kernel for all
 * operations between two of them. */
#pragma once

#include "paths/gpu/cuda/queue.cuh"

/* The values of a layer: (sample, position, channel). */
struct layer_values {
    float *values;
    int length, channels, pitch;

    __device__ float *at(size_t sample, int position) const {
        return values + (sample * length + position) * pitch;
    }
};

struct layer_step {
    bp_layer_kind kind;
    bool gathers; /* im2col: copies each position's receptive field into one row */
    bool then_relu;
    int taps, step, margin;
    layer_values in, other, out;
    const float *biases;
};

__device__ inline void softmax(const float *in, int count, float *out) {
    float peak = in[warp_arg_max(in, count)], sum = 0;
    FOR_EACH_LANE(c, count) sum += out[c] = expf(in[c] - peak);
    sum = warp_sum(sum);
    FOR_EACH_LANE(c, count) out[c] /= sum;
}

__device__ inline float compute_output(const layer_step &layer, size_t sample, int position, int c) {
    if (layer.gathers) {
        int source_position = position * layer.step + c / layer.in.channels - layer.margin;
        return source_position >= 0 && source_position < layer.in.length
                   ? layer.in.at(sample, source_position)[c % layer.in.channels]
                   : 0;
    }
    const float *in = layer.in.at(sample, position),
                *other = layer.other.values ? layer.other.at(sample, position) : nullptr;
    switch (layer.kind) {
    case BP_LAYER_LINEAR: { /* cuBLAS has already written the product to `out` */
        float sum = layer.out.at(sample, position)[c] + layer.biases[c] + (other ? other[c] : 0);
        return layer.then_relu ? fmaxf(sum, 0) : sum;
    }
    case BP_LAYER_MAX_POOL: {
        float peak = -INFINITY;
        for (int tap = 0; tap < layer.taps; tap++)
            peak = fmaxf(peak, layer.in.at(sample, position * layer.step + tap)[c]);
        return peak;
    }
    case BP_LAYER_CONCAT:
        return c < layer.in.channels ? in[c] : other[c - layer.in.channels];
    case BP_LAYER_ADD:
        return in[c] + other[c];
    case BP_LAYER_MULTIPLY:
        return in[c] * other[c];
    case BP_LAYER_SIGMOID:
        return 1 / (1 + expf(-in[c]));
    default:
        return fmaxf(in[c], 0);
    }
}

/* One warp per sample. */
__global__ void __launch_bounds__(warp_size) apply_layers(const layer_step *steps, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const layer_step layer = steps[i];
        for (int position = 0; position < layer.out.length; position++) {
            float *out = layer.out.at(blockIdx.x, position);
            if (layer.kind == BP_LAYER_SOFTMAX)
                softmax(layer.in.at(blockIdx.x, position), layer.out.channels, out);
            else
                FOR_EACH_LANE(c, layer.out.channels) out[c] = compute_output(layer, blockIdx.x, position, c);
        }
        __syncwarp();
    }
}

class network_pass {
    /* out = in weights, after the first `steps_needed` steps. Step `own_step` then adds the biases. */
    struct product {
        size_t steps_needed, own_step;
        const float *weights, *in;
        int depth, in_pitch;
        layer_values out;
    };

    command_queue &queue;
    std::vector<product> products;
    std::vector<layer_step> steps;
    const layer_step *device_steps;

    /* Whether a linear layer's receptive fields are contiguous rows of its input, needing no im2col. */
    static bool reads_in_place(const bp_graph &graph, const bp_layer &layer) {
        const bp_layer &source = graph.layers[layer.input[0]];
        return layer.padding == 0 && layer.taps * layer.length == source.length &&
               (layer.length == 1 || layer.stride == layer.taps) &&
               (layer.taps == 1 || source.channels == source.pitch);
    }

    /* Allocates the im2col buffer, sized for the largest layer that needs it. */
    float *allocate_windows(const bp_gpu_network &network, size_t capacity) {
        size_t size = 0;
        for (int i = 0; i < network.graph->count; i++) {
            const bp_layer &layer = network.graph->layers[i];
            if (network.live[i] && layer.kind == BP_LAYER_LINEAR && !reads_in_place(*network.graph, layer))
                size = bp_max_size(size, layer.length * layer.depth);
        }
        return queue.session->allocate_device<float>(capacity * size);
    }

    /* Schedules a linear layer's product before its step. `windows` is null if it needs no im2col. */
    void add_product(const layer_step &step, size_t steps_needed, const float *weights, int depth,
                     float *windows) {
        if (!windows) {
            products.push_back({steps_needed, steps.size(), weights, step.in.values, depth,
                                step.taps * step.in.pitch, step.out});
            return;
        }
        layer_step gather = step;
        gather.gathers = true;
        gather.out = {windows, step.out.length, depth, depth};
        steps.push_back(gather);
        products.push_back({steps.size(), steps.size(), weights, windows, depth, depth, step.out});
    }

  public:
    layer_values layers[BP_MAX_LAYERS] = {};

    network_pass(command_queue &stream, const bp_gpu_network &network, size_t capacity) : queue(stream) {
        const bp_graph &graph = *network.graph;
        const float *parameters = network.parameters;
        queue.session->upload(parameters, graph.parameter_count);
        float *windows = allocate_windows(network, capacity);
        size_t ready_after[BP_MAX_LAYERS] = {}; /* step counts */
        for (int i = 0; i < graph.count; i++) {
            const bp_layer &layer = graph.layers[i];
            if (!network.live[i])
                continue;
            layers[i] = {queue.session->allocate_device<float>(capacity * bp_get_layer_size(&layer)),
                         (int)layer.length, (int)layer.channels, (int)layer.pitch};
            if (layer.kind == BP_LAYER_INPUT)
                continue;
            if (layer.kind == BP_LAYER_BATCH_NORM || layer.kind == BP_LAYER_SILU)
                queue.session->set_error(layer.name, "SiLU and unfolded batch normalisation are unsupported");
            const float *weights = parameters + layer.offset;
            layer_step step = {layer.kind,
                               false,
                               layer.has_fused_relu,
                               (int)layer.taps,
                               (int)layer.stride,
                               (int)layer.padding,
                               layers[layer.input[0]],
                               layer.input[1] == BP_NO_LAYER ? layer_values{} : layers[layer.input[1]],
                               layers[i],
                               weights + layer.depth * layer.pitch};
            if (layer.kind == BP_LAYER_LINEAR)
                add_product(step, ready_after[layer.input[0]], weights, (int)layer.depth,
                            reads_in_place(graph, layer) ? nullptr : windows);
            steps.push_back(step);
            ready_after[i] = steps.size();
        }
        device_steps = queue.session->copy_to_device(steps.data(), steps.size());
    }

    /* Steps are deferred until a product needs them, which minimises kernel launches. */
    void enqueue(size_t count) const {
        size_t done = 0;
        for (const product &entry : products) {
            if (entry.steps_needed > done) {
                queue.launch(apply_layers, count, device_steps + done, entry.own_step - done);
                done = entry.own_step;
            }
            /* cuBLAS is column-major, so the product is computed as its transpose. */
            const float one = 1, zero = 0;
            CHECK(queue.session, cublasSgemm, queue.session->blas, CUBLAS_OP_N, CUBLAS_OP_N,
                  entry.out.channels, (int)count * entry.out.length, entry.depth, &one, entry.weights,
                  entry.out.pitch, entry.in, entry.in_pitch, &zero, entry.out.values, entry.out.pitch);
        }
        queue.launch(apply_layers, count, device_steps + done, steps.size() - done);
    }
};

#include "nn/graph.h"

#include "core/random.h"
#include "simd/isa.h"
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A layer of type `kind` with the same shape as layer `input`. */
static bp_layer derive_layer(const bp_graph *graph, int input, bp_layer_kind kind) {
    const bp_layer *source = &graph->layers[input];
    return (bp_layer){
        .kind = kind, .input = {input, BP_NO_LAYER}, .length = source->length, .channels = source->channels};
}

static int append_layer(bp_graph *graph, bp_layer layer) {
    if (graph->count == BP_MAX_LAYERS || layer.length == 0 || layer.channels == 0) {
        graph->malformed = true;
        return 0;
    }
    layer.pitch = bp_round_up(layer.channels, BP_MAX_LANES);
    layer.offset = graph->parameter_count;
    layer.init_gain = 1;
    graph->parameter_count += layer.row_count * layer.pitch;
    graph->layers[graph->count] = layer;
    return graph->count++;
}

#define FORMAT_NAME(layer, format)                                                                           \
    do {                                                                                                     \
        va_list arguments;                                                                                   \
        va_start(arguments, format);                                                                         \
        vsnprintf((layer).name, sizeof(layer).name, format, arguments);                                      \
        va_end(arguments);                                                                                   \
    } while (0)

int bp_graph_add_input(bp_graph *graph, size_t length, size_t channels) {
    return append_layer(
        graph, (bp_layer){.input = {BP_NO_LAYER, BP_NO_LAYER}, .length = length, .channels = channels});
}

static bp_layer derive_windowed_layer(const bp_graph *graph, int input, bp_layer_kind kind, size_t taps,
                                      size_t stride, size_t padding) {
    bp_layer layer = derive_layer(graph, input, kind);
    size_t padded_length = layer.length + 2 * padding;
    layer.length = taps && stride && padded_length >= taps ? (padded_length - taps) / stride + 1 : 0;
    layer.taps = taps;
    layer.stride = stride;
    layer.padding = padding;
    layer.depth = taps * layer.channels;
    return layer;
}

static int append_linear(bp_graph *graph, bp_layer layer, size_t channels) {
    layer.channels = channels;
    layer.row_count = layer.depth + 1;
    return append_layer(graph, layer);
}

int bp_graph_add_dense(bp_graph *graph, int input, size_t channels, const char *name, ...) {
    bp_layer layer = derive_windowed_layer(graph, input, BP_LAYER_LINEAR, graph->layers[input].length, 1, 0);
    FORMAT_NAME(layer, name);
    return append_linear(graph, layer, channels);
}

int bp_graph_add_convolution(bp_graph *graph, int input, size_t channels, size_t taps, size_t stride,
                             const char *name, ...) {
    bp_layer layer = derive_windowed_layer(graph, input, BP_LAYER_LINEAR, taps, stride, (taps - 1) / 2);
    layer.is_convolution = true;
    FORMAT_NAME(layer, name);
    return append_linear(graph, layer, channels);
}

int bp_graph_add_batch_norm(bp_graph *graph, int input, const char *name, ...) {
    bp_layer layer = derive_layer(graph, input, BP_LAYER_BATCH_NORM);
    layer.row_count = BP_NORM_ROWS;
    FORMAT_NAME(layer, name);
    return append_layer(graph, layer);
}

int bp_graph_add_activation(bp_graph *graph, int input, bp_layer_kind kind) {
    return append_layer(graph, derive_layer(graph, input, kind));
}

int bp_graph_add_max_pool(bp_graph *graph, int input, size_t width) {
    return append_layer(graph, derive_windowed_layer(graph, input, BP_LAYER_MAX_POOL, width, width, 0));
}

int bp_graph_add_merge(bp_graph *graph, int first, int second, bp_layer_kind kind) {
    bp_layer layer = derive_layer(graph, first, kind);
    const bp_layer *other = &graph->layers[second];
    layer.input[1] = second;
    if (other->length != layer.length || (kind != BP_LAYER_CONCAT && other->channels != layer.channels))
        graph->malformed = true;
    if (kind == BP_LAYER_CONCAT)
        layer.channels += other->channels;
    return append_layer(graph, layer);
}

bp_status bp_graph_validate(const bp_graph *graph, bp_error *error) {
    if (graph->malformed)
        return bp_fail(
            error, BP_ERROR_USAGE,
            "the network has an empty layer, joins layers of different shapes, or exceeds %d layers",
            BP_MAX_LAYERS);
    return BP_OK;
}

void bp_graph_find_live(const bp_graph *graph, const int *outputs, bool live[BP_MAX_LAYERS]) {
    memset(live, 0, BP_MAX_LAYERS * sizeof *live);
    for (; *outputs != BP_NO_LAYER; outputs++)
        live[*outputs] = true;
    for (int i = graph->count - 1; i >= 0; i--)
        for (int side = 0; live[i] && side < 2; side++)
            if (graph->layers[i].input[side] != BP_NO_LAYER)
                live[graph->layers[i].input[side]] = true;
}

void bp_graph_initialise(const bp_graph *graph, uint64_t seed, float *parameters) {
    memset(parameters, 0, graph->parameter_count * sizeof *parameters);
    for (int i = 0; i < graph->count; i++) {
        const bp_layer *layer = &graph->layers[i];
        float *rows = parameters + layer->offset;
        bp_random random = bp_random_seed(~seed, (uint64_t)i);
        if (layer->kind == BP_LAYER_LINEAR) {
            double bound = layer->init_gain * sqrt(6 / (double)layer->depth);
            for (size_t row = 0; row < layer->depth; row++)
                for (size_t c = 0; c < layer->channels; c++)
                    rows[row * layer->pitch + c] = (float)bp_random_uniform(&random, -bound, bound);
        }
        for (size_t c = 0; layer->kind == BP_LAYER_BATCH_NORM && c < layer->channels; c++) {
            rows[BP_NORM_SCALE * layer->pitch + c] = layer->init_gain;
            rows[BP_NORM_VARIANCE * layer->pitch + c] = 1;
        }
    }
}

static void fold_batch_norm(const bp_layer *linear, const bp_layer *norm, float *parameters) {
    const float *statistics = parameters + norm->offset;
    float *weights = parameters + linear->offset;
    size_t pitch = linear->pitch;
    for (size_t c = 0; c < linear->channels; c++) {
        float scale = statistics[BP_NORM_SCALE * pitch + c] /
                      sqrtf(statistics[BP_NORM_VARIANCE * pitch + c] + BP_NORM_EPSILON);
        for (size_t row = 0; row <= linear->depth; row++)
            weights[row * pitch + c] *= scale;
        weights[linear->depth * pitch + c] +=
            statistics[BP_NORM_SHIFT * pitch + c] - scale * statistics[BP_NORM_MEAN * pitch + c];
    }
}

/* Replaces `layer` by its fusion with `linear`, which is its input[side]. Returns false if not possible. */
static bool fuse_layers(bp_layer *layer, int side, bp_layer linear, float *parameters) {
    if (linear.kind != BP_LAYER_LINEAR || linear.has_fused_relu)
        return false;
    bool has_addend = linear.input[1] != BP_NO_LAYER;
    if (layer->kind == BP_LAYER_RELU)
        linear.has_fused_relu = true;
    else if (layer->kind == BP_LAYER_ADD && !has_addend)
        linear.input[1] = layer->input[1 - side];
    else if (layer->kind == BP_LAYER_BATCH_NORM && !has_addend)
        fold_batch_norm(&linear, layer, parameters);
    else
        return false;
    *layer = linear;
    return true;
}

void bp_graph_fold(bp_graph *graph, const int *outputs, float *parameters) {
    bool live[BP_MAX_LAYERS];
    int consumer_counts[BP_MAX_LAYERS] = {};
    bp_graph_find_live(graph, outputs, live);
    for (; *outputs != BP_NO_LAYER; outputs++)
        consumer_counts[*outputs]++;
    for (int i = 0; i < graph->count; i++)
        for (int side = 0; live[i] && side < 2; side++)
            if (graph->layers[i].input[side] != BP_NO_LAYER)
                consumer_counts[graph->layers[i].input[side]]++;
    for (int i = 0; i < graph->count; i++)
        for (int side = 0; live[i] && side < 2; side++) {
            int source = graph->layers[i].input[side];
            if (source != BP_NO_LAYER && consumer_counts[source] == 1 &&
                fuse_layers(&graph->layers[i], side, graph->layers[source], parameters))
                break;
        }
}

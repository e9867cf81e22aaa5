#include "nn/pass.h"

#include "core/numeric.h"
#include <string.h>

bp_pass *bp_pass_create(const bp_graph *graph, const float *parameters, const int *outputs, size_t capacity,
                        bp_arena *arena) {
    bp_pass *pass = BP_NEW(arena, bp_pass, 1);
    if (!pass)
        return nullptr;
    pass->graph = graph;
    pass->parameters = parameters;
    pass->capacity = capacity;
    pass->gemm = bp_gemm_kernels_for(bp_get_best_isa());
    pass->kernels = bp_layer_kernels_for(bp_get_best_isa());
    bp_graph_find_live(graph, outputs, pass->live);
    size_t window_size = 0;
    for (int i = 0; i < graph->count; i++) {
        const bp_layer *layer = &graph->layers[i];
        if (pass->live[i] || layer->kind == BP_LAYER_INPUT)
            pass->values[i] = BP_NEW(arena, float, capacity *bp_get_layer_size(layer));
        if (pass->live[i] && layer->kind == BP_LAYER_LINEAR)
            window_size = bp_max_size(window_size, layer->length * bp_round_up(layer->depth, BP_MAX_LANES));
        window_size = bp_max_size(window_size, layer->pitch); /* bp_compute_cross_entropy uses one row */
    }
    pass->windows = BP_NEW(arena, float, capacity *window_size);
    return pass;
}

void bp_pass_enable_training(bp_pass *pass, int first_trainable_layer, bp_arena *arena) {
    size_t transposed_size = 0;
    pass->is_training = true;
    pass->first_trainable_layer = first_trainable_layer;
    for (int i = 0; i < pass->graph->count; i++) {
        const bp_layer *layer = &pass->graph->layers[i];
        if (!pass->live[i])
            continue;
        pass->needs_gradient[i] = i >= first_trainable_layer && layer->row_count;
        for (int side = 0; side < 2; side++)
            pass->needs_gradient[i] |= layer->input[side] >= 0 && pass->needs_gradient[layer->input[side]];
        pass->gradients[i] = BP_NEW(arena, float, pass->capacity *bp_get_layer_size(layer));
        if (layer->kind == BP_LAYER_BATCH_NORM)
            pass->moments[i] = BP_NEW(arena, float, 2 * layer->pitch);
        transposed_size =
            bp_max_size(transposed_size, layer->pitch * bp_round_up(layer->depth, BP_MAX_LANES));
    }
    pass->transposed = BP_NEW(arena, float, transposed_size);
}

void bp_pass_forward(bp_pass *pass, size_t sample_count) {
    pass->sample_count = sample_count;
    memset(pass->has_gradient, 0, sizeof pass->has_gradient);
    for (int i = 0; i < pass->graph->count; i++)
        if (pass->live[i])
            pass->kernels->forward(pass, i);
}

float *bp_pass_get_gradient(bp_pass *pass, int layer, size_t sample) {
    size_t size = bp_get_layer_size(&pass->graph->layers[layer]);
    if (!pass->has_gradient[layer])
        memset(pass->gradients[layer], 0, pass->sample_count * size * sizeof(float));
    pass->has_gradient[layer] = true;
    return pass->gradients[layer] + sample * size;
}

void bp_pass_backward(bp_pass *pass) {
    if (!pass->is_training)
        return;
    for (int i = pass->graph->count - 1; i >= 0; i--)
        if (pass->needs_gradient[i]) {
            bp_pass_get_gradient(pass, i, 0); /* zeroes the gradient if no loss reached this layer */
            pass->kernels->backward(pass, i);
        }
    pass->backward_count++;
}

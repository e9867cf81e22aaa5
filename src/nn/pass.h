/* One thread's forward and backward passes, on up to `capacity` samples. They never allocate.
 *
 *   fill bp_pass_get_values(pass, input, i) for each sample;  bp_pass_forward(pass, count);
 *   read bp_pass_get_values(pass, output, i);
 *   to train, call a loss (loss.h) or add to bp_pass_get_gradient, then bp_pass_backward(pass). */
#ifndef BP_NN_PASS_H
#define BP_NN_PASS_H

#include "core/arena.h"
#include "linalg/gemm.h"
#include "nn/graph.h"

typedef struct bp_pass {
    const bp_graph *graph;
    const float *parameters;
    const bp_gemm_kernels *gemm;
    const struct bp_layer_kernels *kernels;
    size_t capacity, sample_count;
    bool live[BP_MAX_LAYERS];
    float *values[BP_MAX_LAYERS];
    float *windows; /* im2col buffer: a convolution's input, one row per output position */

    /* The remaining members are for training. */
    bool is_training; /* if false, batch norms use running statistics and bp_pass_backward does nothing */
    bool uses_running_statistics; /* batch norms are trained, but normalise by their running statistics */
    int first_trainable_layer;    /* earlier layers are frozen */
    bool needs_gradient[BP_MAX_LAYERS], has_gradient[BP_MAX_LAYERS];
    float *gradients[BP_MAX_LAYERS];
    float *moments[BP_MAX_LAYERS]; /* each batch norm's mean and variance over the batch */
    float *transposed;
    /* Accumulated by bp_pass_backward, which overwrites it when backward_count is 0. The rows for running
     * statistics accumulate the batch statistics instead of gradients. */
    float *parameter_gradient;
    size_t backward_count;
} bp_pass;

/* Creates a pass that computes `outputs` (terminated by BP_NO_LAYER). `graph` and `parameters` must outlive
 * it. The caller checks the arena. */
bp_pass *bp_pass_create(const bp_graph *graph, const float *parameters, const int *outputs, size_t capacity,
                        bp_arena *arena);

/* Allocates the buffers for bp_pass_backward. The caller must also set parameter_gradient. */
void bp_pass_enable_training(bp_pass *pass, int first_trainable_layer, bp_arena *arena);

void bp_pass_forward(bp_pass *pass, size_t sample_count);
void bp_pass_backward(bp_pass *pass);

/* The activations of one sample. Do not write to the padding beyond `channels`. */
static inline float *bp_pass_get_values(const bp_pass *pass, int layer, size_t sample) {
    return pass->values[layer] + sample * bp_get_layer_size(&pass->graph->layers[layer]);
}

/* The gradient of the loss with respect to the activations of one sample; zero after a forward pass. */
float *bp_pass_get_gradient(bp_pass *pass, int layer, size_t sample);

typedef struct bp_layer_kernels {
    void (*forward)(bp_pass *pass, int layer);
    void (*backward)(bp_pass *pass, int layer);
    /* out = softmax(in) over `count` values of a padded row. Returns log(sum(exp(in))). */
    float (*softmax)(const float *in, size_t count, float *out);
} bp_layer_kernels;

BP_DECLARE_KERNELS(bp_layer_kernels)

#endif

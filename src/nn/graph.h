/* The architecture of a network: layers in execution order, each identified by its index.
 *
 * One sample of a layer is `length` positions of `channels` values (channels last), with positions `pitch`
 * floats apart. All parameters are in one flat array of `parameter_count` floats. */
#ifndef BP_NN_GRAPH_H
#define BP_NN_GRAPH_H

#include "core/error.h"

constexpr int BP_MAX_LAYERS = 128;
constexpr int BP_NO_LAYER = -1;

typedef enum bp_layer_kind {
    BP_LAYER_INPUT,
    BP_LAYER_LINEAR, /* dense or convolution: `depth` rows of weights, then a row of biases */
    BP_LAYER_BATCH_NORM,
    BP_LAYER_RELU,
    BP_LAYER_SILU,
    BP_LAYER_SIGMOID,
    BP_LAYER_SOFTMAX,
    BP_LAYER_MAX_POOL,
    BP_LAYER_ADD,
    BP_LAYER_MULTIPLY,
    BP_LAYER_CONCAT,
} bp_layer_kind;

/* The rows of a batch norm's parameters. */
enum { BP_NORM_SCALE, BP_NORM_SHIFT, BP_NORM_MEAN, BP_NORM_VARIANCE, BP_NORM_ROWS };
constexpr float BP_NORM_EPSILON = 1e-5F;

typedef struct bp_layer {
    bp_layer_kind kind;
    char name[40]; /* prefix of its tensor names in a weights file */
    int input[2];  /* on a linear layer, input[1] is a residual addend fused by bp_graph_fold */
    size_t length, channels, pitch;
    size_t taps, stride, padding; /* output position p reads `taps` inputs from p * stride - padding */
    size_t depth;                 /* fan-in: taps * input channels */
    size_t offset, row_count;     /* location of its parameters, in rows of `pitch` floats */
    float init_gain;              /* scales the initial weights; below 1 for a residual branch */
    bool is_convolution, has_fused_relu;
} bp_layer;

/* Initialise with {}. A construction error sets `malformed`, which bp_graph_validate reports. */
typedef struct bp_graph {
    int count;
    bool malformed;
    size_t parameter_count;
    bp_layer layers[BP_MAX_LAYERS];
} bp_graph;

int bp_graph_add_input(bp_graph *graph, size_t length, size_t channels);

/* A fully connected layer on all positions of `input`. In these functions `name` is a printf format. */
[[gnu::format(printf, 4, 5)]] int bp_graph_add_dense(bp_graph *graph, int input, size_t channels,
                                                     const char *name, ...);

/* Pads with (taps - 1) / 2 zeros at each end. */
[[gnu::format(printf, 6, 7)]] int bp_graph_add_convolution(bp_graph *graph, int input, size_t channels,
                                                           size_t taps, size_t stride, const char *name, ...);

[[gnu::format(printf, 3, 4)]] int bp_graph_add_batch_norm(bp_graph *graph, int input, const char *name, ...);

/* ReLU, SiLU, sigmoid, or softmax over the channels. */
int bp_graph_add_activation(bp_graph *graph, int input, bp_layer_kind kind);

int bp_graph_add_max_pool(bp_graph *graph, int input, size_t width);

/* Adds or multiplies layers of equal shape, or concatenates the channels of layers of equal length. */
int bp_graph_add_merge(bp_graph *graph, int first, int second, bp_layer_kind kind);

bp_status bp_graph_validate(const bp_graph *graph, bp_error *error);

/* Sets live[i] for the layers in `outputs` (terminated by BP_NO_LAYER) and for all their dependencies. */
void bp_graph_find_live(const bp_graph *graph, const int *outputs, bool live[BP_MAX_LAYERS]);

/* He uniform initialisation, scaled by each layer's init_gain. */
void bp_graph_initialise(const bp_graph *graph, uint64_t seed, float *parameters);

/* Optimises a trained network in place for inference: folds each batch norm into the preceding linear layer,
 * and fuses the residual addition and ReLU that follow it. The layers in `outputs` keep their indices. */
void bp_graph_fold(bp_graph *graph, const int *outputs, float *parameters);

/* The number of floats per sample, including padding. */
static inline size_t bp_get_layer_size(const bp_layer *layer) { return layer->length * layer->pitch; }

#endif

/* AdamW, and SOAP: Adam in the eigenbases of the row and column covariances of each weight matrix's gradient
 * ("SOAP: Improving and Stabilizing Shampoo using Adam", Vyas and others, 2024). A SOAP step costs as much as
 * about 250 extra samples, and makes several times the progress. */
#ifndef BP_NN_OPTIMISER_H
#define BP_NN_OPTIMISER_H

#include "nn/pass.h"

typedef enum bp_optimiser_kind { BP_ADAM, BP_SOAP } bp_optimiser_kind;

/* The preconditioner for one dimension of a weight matrix. */
typedef struct bp_eigenbasis {
    size_t size;                              /* 0 if this dimension is not preconditioned */
    float *covariance, *vectors, *transposed; /* eigenvectors are the columns of `vectors` */
} bp_eigenbasis;

typedef struct bp_layer_state {
    float *first_moment, *second_moment; /* of the gradient; the second is in the eigenbases */
    bp_eigenbasis rows, columns;
} bp_layer_state;

typedef struct bp_optimiser {
    const bp_graph *graph;
    const bp_gemm_kernels *gemm;
    const struct bp_adam_kernels *kernels;
    bp_optimiser_kind kind;
    float *state; /* all the state that a checkpoint must save */
    size_t state_size, scratch_size;
    bp_layer_state layers[BP_MAX_LAYERS];
} bp_optimiser;

/* Allocates state for the trainable layers of `pass`. The caller checks the arena. */
void bp_optimiser_create(bp_optimiser *optimiser, bp_optimiser_kind kind, const bp_pass *pass,
                         bp_arena *arena);

typedef struct bp_optimiser_step {
    size_t step; /* zero-based */
    float learning_rate, weight_decay;
    float *parameters;
    const float *gradient;
} bp_optimiser_step;

/* Different layers may be updated concurrently, each with its own `scratch` of scratch_size floats. */
void bp_optimiser_update(const bp_optimiser *optimiser, int layer, const bp_optimiser_step *update,
                         float *scratch);

typedef struct bp_adam_kernels {
    /* destination = decay * destination + scale * source. Each `count` is a multiple of BP_MAX_LANES. */
    void (*scale_and_add)(float *destination, float decay, const float *source, float scale, size_t count);
    /* second_moment = decay * second_moment + (1 - decay) * gradient^2, then
     * step = first_moment / (sqrt(second_moment) + epsilon), clamped to +-max_step. */
    void (*compute_step)(float *step, const float *first_moment, const float *gradient, float *second_moment,
                         float decay, float max_step, size_t count);
} bp_adam_kernels;

BP_DECLARE_KERNELS(bp_adam_kernels)

#endif

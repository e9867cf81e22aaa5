/* The data-parallel training loop of every network. A stage is a sequence of steps, and each step is a batch
 * split into shards. Shards have their own random streams and are summed in order, so the result does not
 * depend on the thread count. */
#ifndef BP_NN_TRAINER_H
#define BP_NN_TRAINER_H

#include "core/random.h"
#include "nn/optimiser.h"
#include "nn/weights.h"
#include <beampath/train.h>

constexpr int BP_MAX_OUTPUTS = 16;

typedef struct bp_shard {
    bp_pass *pass;      /* pass->is_training is false during validation */
    size_t stage, step; /* `step` counts from the start of the stage */
    size_t index, size; /* shard index in the batch or validation set; sample count */
    size_t worker;      /* thread index, for the callback's own workspace */
    bp_random random;   /* seeded by (seed, stage, step, index); for validation, by (seed, index) */
} bp_shard;

typedef enum bp_schedule {
    BP_RATE_CONSTANT,
    BP_RATE_PLATEAU, /* multiply by plateau_factor after `patience` epochs without a better validation loss */
    BP_RATE_LINEAR_DECAY, /* a short linear warm-up, then linear decay to 0 */
} bp_schedule;

typedef struct bp_stage {
    const char *name;
    /* Generates the shard's samples, runs any number of forward and backward passes; returns the mean loss.
     */
    double (*run_shard)(void *context, bp_shard *shard);
    /* Generates the stage's data set. It is called again on resuming, and may be nullptr. */
    bp_status (*prepare)(void *context, const float *parameters, const bp_progress *progress,
                         bp_error *error);
    int outputs[BP_MAX_OUTPUTS];  /* terminated by BP_NO_LAYER */
    int first_trainable_layer;    /* earlier layers are frozen */
    bool uses_running_statistics; /* avoids the noise of per-shard batch-norm statistics */

    size_t step_count, steps_per_epoch; /* each epoch ends with validation and a curve row */
    size_t shard_count, shard_size;     /* per batch; a batch norm sees one shard */
    size_t validation_shard_count;      /* may be 0 */
    double step_cost;                   /* relative to other stages, for progress; 0 means the batch size */

    bp_optimiser_kind optimiser; /* its state is reset in each stage */
    bp_schedule schedule;
    double learning_rate, weight_decay, plateau_factor;
    size_t patience;
} bp_stage;

typedef struct bp_training {
    const char *network;
    const bp_graph *graph;
    const bp_stage *stages;
    size_t stage_count;
    void *context;
    const bp_settings *settings; /* must include bp_training_options */
    /* Recorded in the weights. Include every option that affects the data, since a checkpoint must match. */
    const bp_metadata *setup;
    /* Optional hooks that modify the parameters before the first step, and the file before it is written. */
    void (*initialise)(void *context, float *parameters);
    void (*finish)(void *context, bp_tensor_file *file);
} bp_training;

/* The options "seed", "precision", "checkpoint-interval" and "threads". */
extern const bp_option bp_training_options[];

/* Trains from scratch or from hooks->checkpoint, and saves the weights and the learning curve. */
bp_status bp_train(const bp_training *training, const bp_training_hooks *hooks, bp_error *error);

#endif

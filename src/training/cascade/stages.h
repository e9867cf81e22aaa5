/* The cascade's three training stages, as callbacks for nn/trainer.h. Their context is a bp_cascade_task. */
#ifndef BP_TRAINING_CASCADE_STAGES_H
#define BP_TRAINING_CASCADE_STAGES_H

#include "nn/trainer.h"
#include "training/cascade/scene_sampler.h"
#include "training/cascade/sinr_cost.h"

#include <string.h>

/* Stored examples. The first `training_count` are the training set, reshuffled each epoch; the rest are the
 * validation set. */
typedef struct bp_data_set {
    size_t count, training_count;
    size_t batch_size, epoch_steps, target_size;
    float *features, *targets;
    bp_cascade_look *views;
} bp_data_set;

typedef struct bp_cascade_task {
    const bp_settings *settings;
    bp_arena arena;
    bp_manifold manifold;
    bp_pattern_mask shape;
    bp_cascade_network network;
    bp_cascade_sampler sampler;
    bp_data_set denoising, labelled;
    bp_sinr_cost_model cost;
    const bp_sinr_cost_kernels *cost_kernels;
    bp_sinr_cost_scenes *scenes; /* one shard per worker */
    size_t sinr_steps;
} bp_cascade_task;

/* Each purpose has a disjoint range of scene numbers. */
typedef enum bp_scene_purpose { BP_FOR_SCALING, BP_FOR_DENOISING, BP_FOR_LABELS } bp_scene_purpose;

static inline uint64_t bp_make_scene_number(bp_scene_purpose purpose, size_t index) {
    return (uint64_t)purpose << 56 | index;
}

/* Softmax of the candidate scores, which follow the (candidate, element) phases in the network's `output`. */
static inline void bp_compute_candidate_probabilities(const bp_pass *pass, size_t element_count,
                                                      const float *output,
                                                      float probabilities[BP_MAX_LANES]) {
    float scores[BP_MAX_LANES] = {};
    memcpy(scores, output + BP_CASCADE_CANDIDATES * element_count, BP_CASCADE_CANDIDATES * sizeof *scores);
    pass->kernels->softmax(scores, BP_CASCADE_CANDIDATES, probabilities);
}

/* Fits the min-max scaling, and randomises the output biases so that the candidates differ. */
void bp_cascade_initialise(void *context, float *parameters);

/* Stage 1: the autoencoder maps sample covariances to true ones. */
bp_status bp_prepare_denoising(void *context, const float *parameters, const bp_progress *progress,
                               bp_error *error);
double bp_run_denoising_shard(void *context, bp_shard *shard);

/* Stage 2: the ResNet is trained on a solver's phases. */
bp_status bp_prepare_labels(void *context, const float *parameters, const bp_progress *progress,
                            bp_error *error);
double bp_run_imitation_shard(void *context, bp_shard *shard);

/* Stage 3: the encoder and the ResNet are trained end to end on the SINR of newly drawn scenes. Shard sizes
 * are multiples of BP_MAX_LANES. */
bp_status bp_prepare_sinr(void *context, const float *parameters, const bp_progress *progress,
                          bp_error *error);
double bp_run_sinr_shard(void *context, bp_shard *shard);

#endif

/* The outputs of a training run: the weights with their provenance, and the learning curve. */
#ifndef BP_NN_TRAINING_OUTPUT_H
#define BP_NN_TRAINING_OUTPUT_H

#include "nn/checkpoint.h"

/* Sets `identity` to training->setup plus the seed and each stage's schedule. The caller checks the arena. */
void bp_build_training_identity(const bp_training *training, bp_arena *arena, bp_metadata *identity);

bp_status bp_save_weights(const bp_training *training, const bp_metadata *identity, const float *parameters,
                          const bp_training_hooks *hooks, bp_arena *arena, bp_error *error);

bp_status bp_save_learning_curve(const bp_training *training, const bp_checkpoint *checkpoint,
                                 const bp_training_hooks *hooks, bp_arena *arena, bp_error *error);

#endif

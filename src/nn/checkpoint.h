/* Checkpoints: the state needed to resume a training run. */
#ifndef BP_NN_CHECKPOINT_H
#define BP_NN_CHECKPOINT_H

#include "nn/trainer.h"

/* Every member is a double, so that the struct can be serialised as raw bytes. */
typedef struct bp_training_position {
    double stage, step;
    double learning_rate, best_loss, stale_epochs; /* state of the plateau schedule */
    double loss_sum;                               /* over the current epoch */
    double epoch_count;                            /* over all stages */
} bp_training_position;

typedef struct bp_epoch_record {
    double stage, epoch, step, learning_rate, training_loss, validation_loss;
} bp_epoch_record;

typedef struct bp_checkpoint {
    bp_training_position position;
    float *parameters;
    bp_epoch_record *epochs;
    size_t epoch_capacity;
    const void *optimiser_state;
    size_t optimiser_size; /* in floats */
} bp_checkpoint;

/* `identity` is the metadata that a run must match to resume from the checkpoint. */
bp_status bp_checkpoint_save(const bp_checkpoint *checkpoint, const bp_training *training,
                             const bp_metadata *identity, const bp_training_hooks *hooks, bp_error *error);

/* Fills `parameters` and `epochs`, which the caller allocates. optimiser_state aliases hooks->checkpoint. */
bp_status bp_checkpoint_restore(bp_checkpoint *checkpoint, const bp_training *training,
                                const bp_metadata *identity, const bp_training_hooks *hooks, bp_arena *arena,
                                bp_error *error);

#endif

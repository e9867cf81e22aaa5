/* Network training. It performs no file I/O: checkpoints and weights are exchanged as byte buffers. */
#ifndef BEAMPATH_TRAIN_H
#define BEAMPATH_TRAIN_H

#include "results.h"
#include "settings.h"

/* One epoch of the training curve. */
typedef struct bp_epoch {
    const char *stage;
    int64_t epoch, step; /* completed within the stage */
    double learning_rate, training_loss, validation_loss;
} bp_epoch;

BP_API const bp_columns *bp_epoch_columns(void);

/* Every callback except save_weights may be NULL. A failing callback aborts the run with its error. */
typedef struct bp_training_hooks {
    bp_progress progress; /* excludes work before the checkpoint; cancelling saves a checkpoint first */

    /* The last checkpoint of a run with the same settings, or NULL. Resuming yields identical weights. */
    const void *checkpoint;
    size_t checkpoint_size;

    void *context;
    bp_status (*save_checkpoint)(void *context, const void *bytes, size_t size, bp_error *error);
    bp_status (*save_curve)(void *context, const bp_epoch *epochs, size_t count, bp_error *error);
    bp_status (*save_weights)(void *context, const void *bytes, size_t size, bp_error *error);
} bp_training_hooks;

/* Each network has a schema and a function of this type. The weights depend only on the settings, and not on
 * the thread count. */
typedef bp_status bp_trainer(const bp_settings *settings, const bp_training_hooks *hooks, bp_error *error);

/* For the beam methods "cascade" and "resnet". */
BP_API const bp_schema *bp_train_cascade_schema(void);
BP_API bp_trainer bp_train_cascade, bp_train_resnet;

/* For the paths methods "nn" and "oneshot". */
BP_API const bp_schema *bp_train_paths_schema(void);
BP_API bp_trainer bp_train_nn, bp_train_oneshot;

#endif

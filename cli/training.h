/* Shared by the "train" commands: weight output, checkpointing and progress logging. */
#ifndef BP_CLI_TRAINING_H
#define BP_CLI_TRAINING_H

#include "command.h"
#include <beampath/train.h>

/* Option group with "output", "curve" and "restart". */
extern const bp_option training_options[];

/* Runs `train` on call->settings[0]. */
bp_status run_training(const invocation *call, bp_trainer *train, bp_error *error);

#endif

/* Tests whether a frame contradicts the options, and names the cause. docs/diagnosis.md gives the method. */
#ifndef BP_PATHS_DIAGNOSIS_DIAGNOSIS_H
#define BP_PATHS_DIAGNOSIS_DIAGNOSIS_H

#include "paths/clean/loop.h"

typedef struct bp_diagnoser bp_diagnoser;

/* Sets estimator->diagnosis_plan. */
void bp_diagnosis_plan_create(bp_estimator *estimator, const bp_settings *settings, bp_arena *arena);

bp_diagnoser *bp_diagnoser_create(const bp_estimator *estimator, bp_arena *arena);

/* After frame `slot` of `loop` has been reported in `summary`: if a hypothesis explains it far better than
 * its model does, sets the outcome and summary->mismatch. May overwrite that frame's state. */
void bp_diagnose_frame(bp_diagnoser *diagnoser, const bp_loop *loop, size_t slot, bp_paths_summary *summary);

#endif

/* Validates the device's result for a frame on the host, with the CPU's own backward step and fast exit. */
#ifndef BP_PATHS_GPU_VALIDATION_H
#define BP_PATHS_GPU_VALIDATION_H

#include "paths/clean/state.h"
#include "paths/gpu/module.h"

typedef enum bp_gpu_result_status {
    BP_GPU_COMPLETE, /* CLEAN would stop with these paths; the frame can be reported */
    BP_GPU_RESUME,   /* CLEAN would keep these paths and continue */
    BP_GPU_RESTART,  /* CLEAN must restart on the CPU */
    BP_GPU_STATUS_COUNT,
} bp_gpu_result_status;

/* Loads the paths and delay profile of `record` into `state`, without samples, and classifies the result. */
bp_gpu_result_status bp_validate_gpu_result(bp_clean_state *state, const bp_gpu_clean *clean,
                                            bp_gpu_record *record);

/* Subtracts the paths of `record` from a `state` that has been loaded and reset, so that CLEAN continues from
 * them. */
void bp_resume_on_cpu(bp_clean_state *state, bp_gpu_record *record);

#endif

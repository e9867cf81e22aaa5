/* Describes an estimator to the CUDA module. */
#ifndef BP_PATHS_GPU_JOB_H
#define BP_PATHS_GPU_JOB_H

#include "paths/clean/state.h"
#include "paths/gpu/module.h"

/* Fills `job`, or rejects an unsupported configuration with a message that names the feature. Sets
 * `*frame_bytes` to the device memory per frame of a block. */
bp_status bp_gpu_describe_job(const bp_estimator *estimator, const char *method, bp_gpu_job *job,
                              size_t *frame_bytes, bp_arena *arena, bp_error *error);

#endif

/* A plan's GPU context. The CUDA module is loaded on demand, so that a CPU plan does not depend on CUDA. */
#ifndef BP_PATHS_GPU_CONTEXT_H
#define BP_PATHS_GPU_CONTEXT_H

#include "core/arena.h"
#include "paths/gpu/module.h"

typedef struct bp_gpu_context {
    const bp_gpu_module *module;
    bp_gpu_session *session; /* owned by the arena */
    size_t free_bytes;
    bp_gpu_job job;
    size_t block_frames; /* frames that one thread has on the device at a time */
} bp_gpu_context;

bp_status bp_gpu_open(bp_gpu_context *context, bp_arena *arena, bp_error *error);

/* Returns the first CUDA error of the session, or BP_OK. */
bp_status bp_gpu_get_status(const bp_gpu_context *context, bp_error *error);

#endif

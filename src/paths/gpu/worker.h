/* The paths job with --device cuda. The device runs the CLEAN loop on ordinary frames. The host validates
 * each result, resumes or restarts the frames that need it, and writes the rows. */
#ifndef BP_PATHS_GPU_WORKER_H
#define BP_PATHS_GPU_WORKER_H

#include "paths/diagnosis/diagnosis.h"
#include "paths/gpu/context.h"
#include "paths/gpu/validation.h"

/* Creates the GPU context of an otherwise complete `estimator`, and sizes the plan's blocks and thread count
 * for the device's memory. */
bp_status bp_gpu_configure_plan(bp_plan *plan, bp_estimator *estimator, const bp_settings *settings,
                                bp_error *error);

/* One thread's state. */
typedef struct bp_gpu_worker {
    bp_diagnoser *diagnoser;
    bp_loop *loop;
    bp_cuda_worker *cuda_worker;
    size_t status_counts[BP_GPU_STATUS_COUNT]; /* frames so far, by status */
} bp_gpu_worker;

bp_gpu_worker *bp_gpu_worker_create(const bp_estimator *estimator, bp_arena *arena);

/* As bp_job.run_block. It writes no rows after a device error. */
void bp_gpu_worker_run(bp_gpu_worker *worker, const bp_batch *block);

#endif

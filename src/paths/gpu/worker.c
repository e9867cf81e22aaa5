#include "paths/gpu/worker.h"

#include "paths/gpu/job.h"
#include "paths/report.h"
#include "paths/search/methods.h"

/* The product of these saturates a large GPU. Larger blocks would leave fewer threads to write the rows. */
constexpr int max_block_frames = 256;
constexpr int max_workers = 16;
constexpr int max_block_bytes = 128 << 20; /* device memory per thread */

/* Sizes the blocks so that together they use at most half of the free device memory, for any batch size. */
static void size_blocks(bp_plan_info *info, bp_gpu_context *context, size_t frame_bytes) {
    size_t available_bytes = context->free_bytes / 2,
           fixed_bytes = context->job.grid || context->job.network ? BP_GPU_BLAS_BYTES : 0;
    size_t worker_count = bp_min_size(bp_min_size(info->worker_count, max_workers),
                                      available_bytes / (fixed_bytes + frame_bytes));
    size_t block_bytes =
        worker_count ? bp_min_size(available_bytes / worker_count - fixed_bytes, max_block_bytes) : 0;
    info->worker_count = bp_max_size(worker_count, 1);
    info->block_frames = context->block_frames =
        bp_max_size(bp_min_size(block_bytes / frame_bytes, max_block_frames), 1);
}

bp_status bp_gpu_configure_plan(bp_plan *plan, bp_estimator *estimator, const bp_settings *settings,
                                bp_error *error) {
    bp_gpu_context *context = BP_NEW(&plan->arena, bp_gpu_context, 1);
    BP_TRY(bp_arena_status(&plan->arena, error));
    size_t frame_bytes = 0;
    BP_TRY(bp_gpu_describe_job(estimator, bp_settings_text(settings, "method"), &context->job, &frame_bytes,
                               &plan->arena, error));
    BP_TRY(bp_gpu_open(context, &plan->arena, error));
    size_blocks(&plan->info, context, frame_bytes);
    estimator->gpu = context;
    estimator->block_frames = 1;
    return BP_OK;
}

bp_gpu_worker *bp_gpu_worker_create(const bp_estimator *estimator, bp_arena *arena) {
    const bp_gpu_context *context = estimator->gpu;
    bp_gpu_worker worker = {.diagnoser = bp_diagnoser_create(estimator, arena),
                            .loop = bp_loop_create(estimator, arena),
                            .cuda_worker = context->module->create_worker(context->session, &context->job,
                                                                          context->block_frames)};
    return bp_arena_copy(arena, &worker, 1, sizeof worker);
}

/* Validates `record`, and finishes the frame on the CPU if necessary. Returns the status of the device's
 * result. */
static bp_gpu_result_status finish_frame(const bp_gpu_worker *worker, const bp_complex *samples,
                                         bp_gpu_record *record, bp_paths_summary *summary) {
    const bp_estimator *estimator = worker->loop->estimator;
    const bp_gpu_context *context = estimator->gpu;
    bp_clean_state *state = worker->loop->frames;
    bp_gpu_result_status status = bp_validate_gpu_result(state, &context->job.clean, record);
    if (status == BP_GPU_COMPLETE)
        return status;
    samples = context->module->fetch_frame(worker->cuda_worker, samples);
    bp_clean_state_reset(state, bp_residual_load(&state->residual, samples, summary));
    /* The one-shot network predicts all its paths before any is subtracted, so it cannot be resumed. */
    if (state->outcome != BP_FRAME_OK || summary->invalid_tone_count > 0 ||
        estimator->peak_search == &bp_oneshot_search)
        status = BP_GPU_RESTART;
    if (status == BP_GPU_RESUME)
        bp_resume_on_cpu(state, record);
    bp_loop_resume(worker->loop, 1);
    return status;
}

void bp_gpu_worker_run(bp_gpu_worker *worker, const bp_batch *block) {
    const bp_estimator *estimator = worker->loop->estimator;
    const bp_gpu_context *context = estimator->gpu;
    size_t frame_size = estimator->link.pair_count * estimator->link.band.count;
    char *records = context->module->run(worker->cuda_worker, block->frames, block->frame_count);
    for (size_t i = 0; i < block->frame_count && !context->module->get_error(context->session); i++) {
        bp_paths_summary *summary = (bp_paths_summary *)block->summaries + i;
        bp_gpu_record *record = bp_gpu_get_record(&context->job.clean, records, i);
        worker->status_counts[finish_frame(worker, block->frames + i * frame_size, record, summary)]++;
        bp_report_frame(worker->loop->frames, (bp_path *)block->rows + i * estimator->max_paths, summary);
        bp_diagnose_frame(worker->diagnoser, worker->loop, 0, summary);
    }
}

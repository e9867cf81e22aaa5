/* Computes a beam for each frame of a path list. */
#include "core/job.h"
#include "core/parallel.h"
#include "core/scalar.h"
#include "stream/warnings.h"
#include <beampath/stats.h>
#include <beampath/tasks.h>
#include <string.h>

constexpr size_t max_batch_frames = 1024;

typedef struct steering_totals {
    size_t steered, skipped;    /* frames */
    size_t too_close, too_many; /* paths */
    bp_warning_limiter limiter;
} steering_totals;

typedef struct steering_frame {
    const bp_path *paths;
    size_t path_count;
    bp_steered_beam beam;
    bp_status status;
    bp_error error;
} steering_frame;

/* Frames are solved in parallel one batch at a time, and then delivered in order. */
typedef struct steering_run {
    const bp_steering_task *task;
    bp_steering *steerings[BP_MAX_THREADS]; /* one per worker, created on first use */
    size_t element_count;
    steering_frame *frames;
    bp_beam_weight *weights; /* (frame in batch, element) */
} steering_run;

static void solve_frame(void *context, size_t worker, size_t index) {
    steering_run *run = context;
    steering_frame *current = &run->frames[index];
    bp_steering **steering = &run->steerings[worker];
    current->status = *steering ? BP_OK : bp_steering_create(run->task->settings, steering, &current->error);
    if (current->status == BP_OK)
        current->status =
            bp_steering_run(*steering, current->paths, current->path_count, &current->beam, &current->error);
    if (current->status == BP_OK && current->beam.weights)
        current->beam.weights = memcpy(run->weights + index * run->element_count, current->beam.weights,
                                       run->element_count * sizeof *run->weights);
}

static bp_status deliver_frame(const steering_run *run, const steering_frame *solved, steering_totals *totals,
                               bp_error *error) {
    const bp_steering_task *task = run->task;
    const bp_plan *plan = bp_steering_plan(run->steerings[0]);
    const bp_steered_beam *beam = &solved->beam;
    if (solved->status != BP_OK)
        return bp_fail(error, solved->status, "%s", solved->error.message);
    totals->skipped += !beam->weights;
    totals->too_close += beam->too_close;
    totals->too_many += beam->too_many;
    if (!beam->weights)
        return BP_OK;
    totals->steered += bp_deliver_frame_warnings(&totals->limiter, &task->listener, plan, &beam->summary, 1);
    return task->take(task->context, plan, beam, error);
}

/* The batch size doubles from 1, so little work is wasted if the callback cancels after the first frame. */
static bp_status steer_frames(steering_run *run, bp_arena *arena, steering_totals *totals, bp_error *error) {
    const bp_path *next = run->task->paths, *end = next + run->task->path_count;
    size_t capacity = bp_min_size(run->task->path_count, max_batch_frames);
    size_t worker_count = bp_get_thread_count(run->task->settings);
    run->element_count = bp_plan_describe(bp_steering_plan(run->steerings[0]))->rows_per_frame;
    run->frames = BP_NEW(arena, steering_frame, capacity);
    run->weights = BP_NEW(arena, bp_beam_weight, (capacity * run->element_count));
    BP_TRY(bp_arena_status(arena, error));
    for (size_t batch_size = 1; next < end; batch_size = bp_min_size(2 * batch_size, capacity)) {
        size_t count = 0;
        for (; count < batch_size && next < end; next += run->frames[count++].path_count) {
            run->frames[count].paths = next;
            run->frames[count].path_count = bp_frame_length(next, (size_t)(end - next));
        }
        bp_parallel_for(worker_count, count, solve_frame, run);
        for (size_t i = 0; i < count; i++)
            BP_TRY(deliver_frame(run, &run->frames[i], totals, error));
    }
    return BP_OK;
}

static bp_status report_totals(const bp_steering_task *task, const steering_totals *totals, bp_error *error) {
    const bp_listener *listener = &task->listener;
    const char *desired_path = bp_settings_text(task->settings, "path");
    bp_deliver_warning_totals(&totals->limiter, listener);
    if (totals->steered == 0)
        return bp_fail(error, BP_ERROR_DATA, "there is no path %s to steer at", desired_path);
    if (totals->skipped)
        bp_warn(listener, BP_WARNING_PATH_MISSING, "frames skipped because they have no path %s: %zu",
                desired_path, totals->skipped);
    if (totals->too_close)
        bp_warn(listener, BP_WARNING_PATHS_NOT_NULLED,
                "paths not nulled because they share a lobe with the desired path: %zu", totals->too_close);
    if (totals->too_many)
        bp_warn(listener, BP_WARNING_PATHS_NOT_NULLED, "weaker paths not nulled because of --max-nulls: %zu",
                totals->too_many);
    return BP_OK;
}

bp_status bp_steer_list(const bp_steering_task *task, bp_error *error) {
    steering_run run = {.task = task};
    BP_TRY(bp_steering_create(task->settings, &run.steerings[0], error));
    bp_arena arena = {};
    steering_totals totals = {};
    bp_status status = steer_frames(&run, &arena, &totals, error);
    bp_arena_free(&arena);
    for (size_t worker = 0; worker < BP_MAX_THREADS; worker++)
        bp_steering_destroy(run.steerings[worker]);
    return status == BP_OK || status == BP_ERROR_CANCELLED ? report_totals(task, &totals, error) : status;
}

#include "core/address_space.h"
#include "core/job.h"
#include "core/numeric.h"
#include "core/option.h"
#include "core/parallel.h"
#include "core/text.h"
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In samples (512 MiB), so that index products cannot overflow. */
constexpr size_t max_frame_size = (size_t)1 << 26;

const bp_option bp_run_options[] = {
    BP_THREADS_OPTION,
    {"device", BP_OPTION_CHOICE, "cpu|cuda", .fallback = "cpu",
     .help = "compute device; cuda is an NVIDIA GPU, for paths only"},
    {},
};

size_t bp_get_thread_count(const bp_settings *settings) {
    size_t requested_count = bp_settings_has(settings, "threads")
                                 ? (size_t)bp_settings_number(settings, "threads")
                                 : bp_count_cores();
    return bp_max_size(bp_reserve_blas_buffers(requested_count), 1);
}

bp_status bp_describe_input(const bp_settings *settings, bp_input_spec *input, bp_error *error) {
    *input = (bp_input_spec){};
    const bp_schema *schema = bp_settings_schema(settings);
    if (!schema->job)
        return bp_fail(error, BP_ERROR_USAGE, "the settings of %s do not describe a plan", schema->name);
    return schema->job->describe_input(settings, input, error);
}

bp_status bp_check_frame_shape(const bp_input_spec *input, const bp_shape *shape, bp_error *error) {
    if (shape->rank != input->axis_count)
        return bp_fail(error, BP_ERROR_USAGE, "a frame has %zu axes, not %zu", input->axis_count,
                       shape->rank);
    double size = 1;
    for (size_t i = 0; i < shape->rank; i++) {
        const bp_axis_spec *axis = &input->axes[i];
        if (shape->size[i] == 0)
            return bp_fail(error, BP_ERROR_DATA, "axis '%s' is empty", axis->name);
        if (axis->expected_size && shape->size[i] != axis->expected_size)
            return bp_fail(error, BP_ERROR_DATA, "axis '%s' has %zu entries but %s", axis->name,
                           shape->size[i], axis->reason);
        size *= (double)shape->size[i];
    }
    if (size > (double)max_frame_size)
        return bp_fail(error, BP_ERROR_DATA, "a frame has %.0f samples; the limit is %zu", size,
                       max_frame_size);
    return BP_OK;
}

static bp_status get_gpu_status(const bp_plan *plan, bp_error *error) {
    return plan->job->get_gpu_status ? plan->job->get_gpu_status(plan->model, error) : BP_OK;
}

static bp_status initialise_plan(bp_plan *plan, const bp_settings *settings, bp_error *error) {
    BP_TRY(bp_require_blas_buffer(error));
    BP_TRY(plan->job->create(plan, settings, error));
    plan->workers = BP_NEW(&plan->arena, void *, plan->info.worker_count);
    for (size_t i = 0; i < plan->info.worker_count && !plan->arena.failed; i++)
        plan->workers[i] = plan->job->create_worker(plan->model, &plan->arena);
    BP_TRY(bp_arena_status(&plan->arena, error));
    return get_gpu_status(plan, error);
}

bp_status bp_plan_create(const bp_settings *settings, const bp_shape *frame_shape, bp_plan **plan,
                         bp_error *error) {
    *plan = nullptr;
    const bp_schema *schema = bp_settings_schema(settings);
    if (bp_is_gpu_requested(settings) && schema->job && !schema->job->get_gpu_status)
        return bp_fail(error, BP_ERROR_USAGE, "--device cuda does not support the job %s; use --device cpu",
                       schema->name);
    bp_input_spec input;
    BP_TRY(bp_describe_input(settings, &input, error));
    BP_TRY(bp_check_frame_shape(&input, frame_shape, error));

    bp_plan *created = calloc(1, sizeof *created);
    if (!created)
        return bp_out_of_memory(error);
    created->job = schema->job;
    created->info = (bp_plan_info){.frame_shape = *frame_shape,
                                   .frame_size = bp_count_shape_elements(frame_shape),
                                   .block_frames = 1,
                                   .worker_count = bp_get_thread_count(settings),
                                   .notes = created->warning_messages,
                                   .note_codes = created->warning_codes};
    bp_status status = initialise_plan(created, settings, error);
    if (status == BP_OK)
        *plan = created;
    else
        bp_plan_destroy(created);
    return status;
}

void bp_plan_destroy(bp_plan *plan) {
    if (plan)
        bp_arena_free(&plan->arena);
    free(plan);
}

const bp_plan_info *bp_plan_describe(const bp_plan *plan) { return &plan->info; }

void bp_plan_add_warning(bp_plan *plan, bp_warning_code code, const char *format, ...) {
    char *text =
        plan->info.note_count < BP_MAX_PLAN_WARNINGS ? BP_NEW(&plan->arena, char, BP_MESSAGE_SIZE) : nullptr;
    if (!text)
        return;
    va_list arguments;
    va_start(arguments, format);
    bp_vsnprintf(text, BP_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
    plan->warning_codes[plan->info.note_count] = code;
    plan->warning_messages[plan->info.note_count++] = text;
}

void bp_plan_get_frame_warnings(const bp_plan *plan, const void *summary, bp_frame_warnings *warnings) {
    bp_outcome outcome = ((const bp_frame_report *)summary)->outcome;
    warnings->count = 0;
    if (plan->job->add_warnings && bp_outcome_is_usable(outcome))
        plan->job->add_warnings(plan->model, summary, warnings);
    bp_add_status_warning(warnings, outcome);
}

bool bp_plan_remark(const bp_plan *plan, const void *summary, char text[BP_MESSAGE_SIZE]) {
    bp_frame_warnings warnings;
    bp_plan_get_frame_warnings(plan, summary, &warnings);
    text[0] = '\0';
    for (size_t i = 0; i < warnings.count; i++)
        bp_append_message(text, "%s%s", i ? "; " : "", warnings.messages[i]);
    return warnings.count > 0;
}

static bp_frame_report *get_summary(const bp_plan *plan, const bp_batch *batch, size_t frame) {
    return (bp_frame_report *)((char *)batch->summaries + frame * plan->info.summaries.row_size);
}

static char *get_row(const bp_plan *plan, const bp_batch *batch, size_t row) {
    return (char *)batch->rows + row * plan->info.rows.row_size;
}

typedef struct batch_task {
    const bp_plan *plan;
    const bp_batch *batch;
    size_t first_worker;
} batch_task;

static void run_block(void *context, size_t worker, size_t index) {
    const batch_task *task = context;
    const bp_plan *plan = task->plan;
    size_t first = index * plan->info.block_frames;
    bp_batch block = {
        .frames = task->batch->frames + first * plan->info.frame_size,
        .frame_count = bp_min_size(plan->info.block_frames, task->batch->frame_count - first),
        .first_frame = task->batch->first_frame + first,
        .rows = get_row(plan, task->batch, first * plan->info.rows_per_frame),
        .summaries = get_summary(plan, task->batch, first),
    };
    memset(block.summaries, 0, block.frame_count * plan->info.summaries.row_size);
    for (size_t i = 0; i < block.frame_count; i++)
        get_summary(plan, &block, i)->frame = (int64_t)(block.first_frame + i);
    plan->job->run_block(plan->model, plan->workers[task->first_worker + worker], &block);
}

static bp_status run_on_workers(bp_plan *plan, size_t first_worker, size_t worker_count, bp_batch *batch,
                                bp_error *error) {
    const bp_plan_info *info = &plan->info;
    batch->row_count = 0;
    if (info->frame_limit && batch->first_frame + batch->frame_count > info->frame_limit)
        return bp_fail(error, BP_ERROR_DATA, "the settings cover %zu frames, but the input has more",
                       info->frame_limit);
    size_t block_count = (batch->frame_count + info->block_frames - 1) / info->block_frames;
    bp_parallel_for(worker_count, block_count, run_block, &(batch_task){plan, batch, first_worker});
    BP_TRY(get_gpu_status(plan, error));
    for (size_t frame = 0; frame < batch->frame_count; frame++) {
        size_t count = (size_t)get_summary(plan, batch, frame)->row_count;
        memmove(get_row(plan, batch, batch->row_count), get_row(plan, batch, frame * info->rows_per_frame),
                count * info->rows.row_size);
        batch->row_count += count;
    }
    return BP_OK;
}

bp_status bp_plan_run(bp_plan *plan, bp_batch *batch, bp_error *error) {
    return run_on_workers(plan, 0, plan->info.worker_count, batch, error);
}

bp_status bp_plan_run_worker(bp_plan *plan, size_t worker, bp_batch *batch, bp_error *error) {
    if (worker >= plan->info.worker_count)
        return bp_fail(error, BP_ERROR_USAGE, "worker %zu is out of range: the plan has %zu workers", worker,
                       plan->info.worker_count);
    return run_on_workers(plan, worker, 1, batch, error);
}

/* Runs a job on in-memory arrays. */
#include "core/job.h"
#include "io/strided.h"
#include "stream/pipeline.h"
#include "stream/warnings.h"
#include <beampath/beam.h>

struct bp_runner {
    bp_settings *settings;
    char *axes;
    bp_plan *plan;
    bp_chunk_pool chunks;
    bool has_data;  /* false if the plan was created for --no-data */
    bp_shape shape; /* input shape that `framing` was computed for */
    bp_framing framing;
};

bp_status bp_runner_create(const bp_settings *settings, const char *axes, bp_runner **runner,
                           bp_error *error) {
    bp_runner *created = calloc(1, sizeof *created);
    bp_status status = created && (!axes || (created->axes = strdup(axes)))
                           ? bp_settings_copy_with_axes(settings, axes, &created->settings, error)
                           : bp_out_of_memory(error);
    if (status != BP_OK)
        bp_runner_destroy(created);
    *runner = status == BP_OK ? created : nullptr;
    return status;
}

static void destroy_plan(bp_runner *runner) {
    bp_chunk_pool_free(&runner->chunks);
    bp_plan_destroy(runner->plan);
    runner->plan = nullptr;
}

void bp_runner_destroy(bp_runner *runner) {
    if (!runner)
        return;
    destroy_plan(runner);
    bp_settings_destroy(runner->settings);
    free(runner->axes);
    free(runner);
}

bp_plan *bp_runner_plan(const bp_runner *runner) { return runner->plan; }

bp_status bp_runner_set_look(bp_runner *runner, double azimuth_deg, double elevation_deg, bp_error *error) {
    if (runner->plan)
        BP_TRY(bp_beam_set_look(runner->plan, azimuth_deg, elevation_deg, error));
    return bp_settings_set_values(runner->settings, "look",
                                  &(bp_values){{2, {1, 2}}, (double[]){azimuth_deg, elevation_deg}}, error);
}

static bool is_same_shape(const bp_shape *a, const bp_shape *b) {
    return a->rank == b->rank && memcmp(a->size, b->size, a->rank * sizeof *a->size) == 0;
}

static bp_status ensure_plan(bp_runner *runner, const bp_shape *frame_shape, const bp_listener *listener,
                             bp_error *error) {
    if (runner->plan && is_same_shape(&bp_plan_describe(runner->plan)->frame_shape, frame_shape))
        return BP_OK;
    destroy_plan(runner);
    BP_TRY(bp_plan_create(runner->settings, frame_shape, &runner->plan, error));
    bp_deliver_plan_warnings(listener, runner->plan);
    return BP_OK;
}

static bp_status prepare_without_data(bp_runner *runner, const bp_listener *listener, bp_error *error) {
    BP_TRY(bp_settings_set(runner->settings, "no-data", "true", error));
    bp_status status = ensure_plan(runner, &(bp_shape){}, listener, error);
    runner->has_data = false;
    BP_TRY(bp_settings_set(runner->settings, "no-data", "false", error));
    BP_TRY(status);
    runner->framing = bp_get_no_data_framing(bp_plan_describe(runner->plan));
    return BP_OK;
}

static bp_status prepare_plan(bp_runner *runner, const bp_memory_run *run, bp_error *error) {
    const bp_strided *input = run->input;
    if (!input)
        return prepare_without_data(runner, &run->listener, error);
    if (runner->plan && runner->has_data && bp_strided_is_complex(input) &&
        is_same_shape(&runner->shape, &input->shape))
        return BP_OK;
    bp_framing framing;
    BP_TRY(bp_resolve_array_framing(runner->settings, runner->axes, input, &framing, error));
    BP_TRY(ensure_plan(runner, &framing.layout.frame_shape, &run->listener, error));
    runner->framing = framing;
    runner->shape = input->shape;
    runner->has_data = true;
    return BP_OK;
}

typedef struct result_collector {
    const bp_settings *settings;
    const bp_plan_info *info;
    bool has_host_samples;
    bp_buffer rows, summaries;
} result_collector;

static bp_status collect_results(void *context, const bp_chunk *chunk, bp_error *error) {
    result_collector *results = context;
    if (results->has_host_samples && chunk->batch.first_frame == 0)
        BP_TRY(bp_check_phase(results->settings, chunk->batch.frames, results->info->frame_size, error));
    bp_buffer_append(&results->rows, chunk->batch.rows,
                     chunk->batch.row_count * results->info->rows.row_size);
    bp_buffer_append(&results->summaries, chunk->batch.summaries,
                     chunk->batch.frame_count * results->info->summaries.row_size);
    return bp_buffer_check(&results->rows, error);
}

static bp_status solve_frames(bp_runner *runner, const bp_memory_run *run, result_collector *results,
                              bp_error *error) {
    if (!bp_buffer_reserve(&results->summaries, run->frame_count * results->info->summaries.row_size) ||
        !bp_buffer_reserve(&results->rows, 0))
        return bp_out_of_memory(error);
    const bp_chunk_sink sink = {results, run->first_frame, nullptr, collect_results, run->progress};
    bp_frame_source source;
    bp_frame_source_open_array(&source, run->input, &runner->framing, results->info);
    bp_status status = run->is_on_gpu && !source.is_zero_copy
                           ? bp_fail(error, BP_ERROR_DATA,
                                     "an array on the GPU must be contiguous complex64, with its axes in the "
                                     "order frame,tx,rx,freq")
                           : bp_pipeline_run(runner->plan, &source, &runner->chunks, &sink, error);
    bp_frame_source_close(&source);
    return status;
}

bp_status bp_runner_run(bp_runner *runner, bp_memory_run *run, bp_error *error) {
    run->rows = run->summaries = nullptr;
    run->row_count = 0;
    if (run->is_on_gpu && !bp_is_gpu_requested(runner->settings))
        return bp_fail(error, BP_ERROR_USAGE,
                       "the array is on a GPU: give --device cuda, or copy it to the host");
    BP_TRY(prepare_plan(runner, run, error));
    run->frame_count = runner->framing.layout.frame_count;
    const bp_plan_info *info = bp_plan_describe(runner->plan);
    BP_TRY(bp_check_frame_count(info, run->first_frame + run->frame_count, run->is_part, error));
    result_collector results = {runner->settings, info, .has_host_samples = run->input && !run->is_on_gpu};
    bp_status status = solve_frames(runner, run, &results, error);
    if (status != BP_OK) {
        bp_buffer_free(&results.rows);
        bp_buffer_free(&results.summaries);
        return status;
    }
    run->rows = results.rows.data;
    run->row_count = results.rows.size / info->rows.row_size;
    run->summaries = results.summaries.data;
    bp_warning_limiter limiter = {};
    bp_deliver_frame_warnings(&limiter, &run->listener, runner->plan, run->summaries, run->frame_count);
    bp_deliver_warning_totals(&limiter, &run->listener);
    return BP_OK;
}

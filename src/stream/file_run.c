#include "stream/file_run.h"

#include "io/write/table.h"
#include "stream/pipeline.h"

const bp_option bp_file_run_options[] = {
    {"axes", BP_OPTION_TEXT, "LIST", .help = "the input's axes in order, comma-separated"},
    {"summary", BP_OPTION_TEXT, "FILE", .help = "also write one row per frame, with its status"},
    {0},
};

const bp_option bp_recording_options[] = {
    {"frame-length", BP_OPTION_INTEGER, "N",
     .help = "split a long recording into frames of this many samples", .low = 1, .high = 1 << 26},
    {0},
};

/* Prefixes the error with the input's name, except for usage errors, which concern only the settings. */
static bp_status prefix_input_name(const bp_run_state *run, bp_status status, bp_error *error) {
    return status == BP_ERROR_USAGE || !run->reader ? status
                                                    : bp_blame(error, status, run->reader->contents.name);
}

static bp_status match_input(bp_run_state *run, bp_error *error) {
    const bp_file_run *request = run->request;
    const char *axes = bp_get_option_text(request->options, "axes");
    BP_TRY(bp_settings_copy_with_axes(request->job, axes, &run->settings, error));
    if (!run->reader)
        return request->array
                   ? bp_resolve_array_framing(run->settings, axes, request->array, &run->framing, error)
                   : BP_OK;
    BP_TRY(bp_apply_input_metadata(run, error));
    return bp_resolve_file_framing(run, error);
}

static bp_status create_plan(bp_run_state *run, bp_error *error) {
    const bp_file_run *request = run->request;
    const bp_layout *layout = &run->framing.layout;
    BP_TRY(match_input(run, error));
    BP_TRY(bp_plan_create(run->settings, &layout->frame_shape, &run->plan, error));
    const bp_plan_info *info = bp_plan_describe(run->plan);
    if (!run->reader && !request->array)
        run->framing = bp_get_no_data_framing(info);
    if (layout->frame_count)
        BP_TRY(bp_check_frame_count(info, layout->frame_count, false, error));
    bp_deliver_plan_warnings(&request->listener, run->plan);
    return BP_OK;
}

static bool is_standard_output(const char *path) { return !path || strcmp(path, "-") == 0; }

bp_status bp_tables_open(bp_outputs *outputs, const bp_settings *options, const bp_plan_info *info,
                         bp_table **rows, bp_table **summaries, bp_error *error) {
    const char *path = bp_get_option_text(options, "output"), *format = bp_get_option_text(options, "format");
    const char *summary = bp_get_option_text(options, "summary");
    *summaries = nullptr;
    if (summary && is_standard_output(summary) && is_standard_output(path))
        return bp_fail(error, BP_ERROR_USAGE, "the results and the summary cannot share standard output");
    BP_TRY(bp_table_open(outputs, path, format, &info->rows, rows, error));
    if (!summary)
        return BP_OK;
    return bp_table_open(outputs, summary, is_standard_output(summary) ? format : nullptr, &info->summaries,
                         summaries, error);
}

static void format_chunk(void *context, bp_chunk *chunk) {
    const bp_run_state *run = context;
    if (run->rows)
        bp_table_encode(run->rows, chunk->batch.rows, chunk->batch.row_count, &chunk->row_text);
    if (run->summaries)
        bp_table_encode(run->summaries, chunk->batch.summaries, chunk->batch.frame_count,
                        &chunk->summary_text);
}

static bp_status write_text(const bp_run_state *run, bp_table *table, const bp_buffer *text,
                            bp_error *error) {
    if (!table)
        return BP_OK;
    BP_TRY(bp_table_commit(table, text, error));
    return run->reader && run->reader->contents.is_stream ? bp_table_flush(table, error) : BP_OK;
}

static bp_status write_chunk(void *context, const bp_chunk *chunk, bp_error *error) {
    bp_run_state *run = context;
    const bp_observer *observer = &run->request->observer;
    const bp_batch *batch = &chunk->batch;
    if (batch->first_frame == 0)
        BP_TRY(prefix_input_name(
            run, bp_check_phase(run->settings, batch->frames, bp_plan_describe(run->plan)->frame_size, error),
            error));
    run->processed_frames += batch->frame_count;
    run->usable_frames += bp_deliver_frame_warnings(&run->limiter, &run->request->listener, run->plan,
                                                    batch->summaries, batch->frame_count);
    BP_TRY(write_text(run, run->rows, &chunk->row_text, error));
    BP_TRY(write_text(run, run->summaries, &chunk->summary_text, error));
    return observer->chunk ? observer->chunk(observer->context, batch, error) : BP_OK;
}

static bp_status run_frames(bp_run_state *run, const bp_plan_info *info, bp_error *error) {
    const bp_chunk_sink sink = {run, 0, format_chunk, write_chunk, run->request->progress};
    bp_frame_source source;
    bp_chunk_pool pool = {};
    bp_status status = BP_OK;
    if (run->reader)
        status = bp_frame_source_open_file(&source, run->reader, &run->framing, info, error);
    else
        bp_frame_source_open_array(&source, run->request->array, &run->framing, info);
    bp_frame_source_skip(&source, run->request->first_frame);
    if (status == BP_OK)
        status = bp_pipeline_run(run->plan, &source, &pool, &sink, error);
    bp_chunk_pool_free(&pool);
    bp_frame_source_close(&source);
    return status;
}

static bp_status execute_run(bp_run_state *run, bp_error *error) {
    const bp_file_run *request = run->request;
    const bp_observer *observer = &request->observer;
    if (request->input_count > 0 || !(request->array || bp_settings_flag(request->job, "no-data")))
        BP_TRY(bp_open_input(run, error));
    BP_TRY(prefix_input_name(run, create_plan(run, error), error));
    const bp_plan_info *info = bp_plan_describe(run->plan);
    if (request->outputs && run->reader)
        bp_reader_protect(run->reader, request->outputs);
    if (request->outputs && !request->skips_tables)
        BP_TRY(bp_tables_open(request->outputs, request->options, info, &run->rows, &run->summaries, error));
    if (observer->start)
        BP_TRY(observer->start(observer->context, run->settings, run->plan, &run->framing.layout, error));
    BP_TRY(run_frames(run, info, error));
    if (run->reader)
        bp_reader_report(run->reader, &request->listener);
    bp_deliver_warning_totals(&run->limiter, &request->listener);
    const char *cause =
        run->processed_frames ? "no frame is usable" : "it ends before the first complete frame";
    if (run->usable_frames == 0)
        return prefix_input_name(run, bp_fail(error, BP_ERROR_DATA, "%s", cause), error);
    return observer->finish ? observer->finish(observer->context, error) : BP_OK;
}

bp_status bp_run_files(const bp_file_run *request, bp_error *error) {
    bp_run_state run = {.request = request};
    bp_status status = execute_run(&run, error);
    bp_plan_destroy(run.plan);
    bp_settings_destroy(run.settings);
    bp_reader_close(run.reader);
    return status;
}

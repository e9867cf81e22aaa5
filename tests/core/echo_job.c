#include "core/echo_job.h"

#include "core/job.h"
#include "core/numeric.h"
#include <stdio.h>

constexpr int max_rows_per_frame = 2;
constexpr int frames_per_block = 3;

static const bp_option options[] = {
    {"time", BP_OPTION_INTEGER, "N", .fallback = "1", .help = ""},
    {"tx", BP_OPTION_INTEGER, "N", .fallback = "1", .help = ""},
    {"rx", BP_OPTION_INTEGER, "N", .fallback = "1", .help = ""},
    {"freq", BP_OPTION_INTEGER, "N", .fallback = "1", .help = ""},
    {},
};

double compute_echo_checksum(const bp_complex *frame, size_t size) {
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += (double)(i + 1) * (crealf(frame[i]) + 3.0 * cimagf(frame[i]));
    return sum;
}

static bp_status describe_input(const bp_settings *settings, bp_input_spec *input,
                                [[maybe_unused]] bp_error *error) {
    *input = (bp_input_spec){.axis_count = 4, .default_order = {[3] = "tx,rx,freq", "frame,tx,rx,freq"}};
    for (size_t i = 0; options[i].name; i++) {
        bp_axis_spec *axis = &input->axes[i];
        *axis = (bp_axis_spec){options[i].name, (size_t)bp_settings_number(settings, options[i].name), ""};
        snprintf(axis->reason, sizeof axis->reason, "--%s is %zu", axis->name, axis->expected_size);
    }
    return BP_OK;
}

static bp_status create_model(bp_plan *plan, [[maybe_unused]] const bp_settings *settings,
                              [[maybe_unused]] bp_error *error) {
    static const bp_column columns[] = {{"frame", BP_COLUMN_INTEGER, 0, 0, ""}};
    plan->model = &plan->info;
    plan->info.rows = (bp_columns){sizeof(echo_row), 1, columns};
    plan->info.summaries = (bp_columns){sizeof(bp_frame_report), 1, columns};
    plan->info.rows_per_frame = max_rows_per_frame;
    plan->info.block_frames = frames_per_block;
    return BP_OK;
}

static void *create_worker([[maybe_unused]] const void *model, bp_arena *arena) {
    return BP_NEW(arena, double, 1);
}

static void run_block(const void *model, void *worker, const bp_batch *block) {
    size_t size = ((const bp_plan_info *)model)->frame_size;
    double *scratch = worker;
    for (size_t i = 0; i < block->frame_count; i++) {
        bp_frame_report *report = (bp_frame_report *)block->summaries + i;
        *scratch = compute_echo_checksum(block->frames + i * size, size);
        report->outcome = isnan(*scratch) ? BP_FRAME_EMPTY : BP_FRAME_OK;
        for (; report->outcome == BP_FRAME_OK && report->row_count < report->frame % 3; report->row_count++)
            ((echo_row *)block->rows)[i * max_rows_per_frame + (size_t)report->row_count] =
                (echo_row){report->frame, *scratch};
    }
}

static const bp_job job = {describe_input, create_model, create_worker, .run_block = run_block};
const bp_schema echo_schema = {"echo", (const bp_option *const[]){options, bp_run_options, nullptr}, nullptr,
                               &job};

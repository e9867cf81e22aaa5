/* Element calibration: a validation job reads the frames, and an observer accumulates the usable ones. */
#include "core/error.h"
#include "core/numeric.h"
#include "io/buffer.h"
#include "paths/calibration_states.h"
#include "paths/validate_frames.h"
#include "stream/warnings.h"
#include <beampath/tasks.h>
#include <stdlib.h>

const bp_option bp_correction_options[] = {
    {"end", BP_OPTION_CHOICE, "rx|tx", .fallback = "rx", .help = "the array to derive corrections for"},
    {0},
};

/* Below this, noise or other paths are comparable in power to the source. */
constexpr double min_coherence = 0.7;

/* With this fraction of the frames in one state, the others are outliers and do not make it ambiguous. */
constexpr double min_dominant_fraction = 0.9;

const bp_columns *bp_correction_columns() {
    static const bp_column column[] = {
        {"gain_db", BP_COLUMN_REAL, offsetof(bp_correction, gain_db), 6, "the gain to apply"},
        {"phase_deg", BP_COLUMN_REAL, offsetof(bp_correction, phase_deg), 6, "the phase to add at freq_hz"},
        {"delay_ns", BP_COLUMN_REAL, offsetof(bp_correction, delay_ns), 6, "the delay to add"},
        {"freq_hz", BP_COLUMN_REAL, offsetof(bp_correction, freq_hz), 12,
         "the frequency that the phase refers to"},
    };
    static const bp_columns columns = {sizeof(bp_correction), BP_COUNT(column), column};
    return &columns;
}

typedef struct frame_record {
    bp_frame_report report;
    size_t state; /* identifier; unset for an unusable frame */
} frame_record;

typedef struct calibration_run {
    const bp_file_run *request;
    bp_settings *job;
    bp_calibrator *calibrator;
    size_t frame_size, element_count;
    bp_correction *corrections;
    bp_table *table, *summaries; /* either may be nullptr */
    bp_buffer records;           /* frame_record; a status is known only after the last frame */
} calibration_run;

static bp_status start_calibration(void *context, const bp_settings *settings, const bp_plan *plan,
                                   const bp_layout *layout, bp_error *error) {
    calibration_run *run = context;
    const bp_file_run *request = run->request;
    const char *side = bp_settings_choice(request->options, "end") == 1 ? "tx" : "rx";
    bp_plan_info info = *bp_plan_describe(plan);
    run->frame_size = info.frame_size;
    run->element_count = layout->frame_shape.size[bp_layout_find(layout, side)];
    if (!(run->corrections = calloc(run->element_count, sizeof *run->corrections)))
        return bp_out_of_memory(error);
    BP_TRY(bp_calibrator_create(settings, &layout->frame_shape, side, &run->calibrator, error));
    info.rows = *bp_correction_columns();
    return request->outputs ? bp_tables_open(request->outputs, request->options, &info, &run->table,
                                             &run->summaries, error)
                            : BP_OK;
}

static bp_status add_frames(void *context, const bp_batch *batch, bp_error *error) {
    calibration_run *run = context;
    for (size_t i = 0; i < batch->frame_count; i++) {
        frame_record record = {.report = ((const bp_frame_report *)batch->summaries)[i]};
        if (bp_outcome_is_usable(record.report.outcome))
            record.state =
                bp_calibrator_classify_and_add(run->calibrator, batch->frames + i * run->frame_size);
        bp_buffer_append(&run->records, &record, run->summaries ? sizeof record : 0);
    }
    return bp_buffer_check(&run->records, error);
}

/* Warns if the frames are in several states, and writes the summary with each frame's final status. */
static bp_status report_states(const calibration_run *run, bp_error *error) {
    const bp_calibration_states *states = bp_calibrator_get_states(run->calibrator);
    const bp_element_sums *main_state = &states->states[0];
    size_t other_count = states->total_frame_count - main_state->frame_count;
    bool is_dominant =
        (double)main_state->frame_count >= min_dominant_fraction * (double)states->total_frame_count;
    char difference[BP_MESSAGE_SIZE];
    bp_describe_state_difference(states, difference);
    if (other_count > 0)
        bp_warn(&run->request->listener, is_dominant ? BP_WARNING_MODEL_MISMATCH : BP_WARNING_AMBIGUOUS,
                "the array changes between calibration states%s; the corrections fit the most frequent "
                "state, and "
                "exclude the %zu of %zu frames that --summary marks as model-mismatch%s",
                difference, other_count, states->total_frame_count,
                is_dominant ? "" : "; calibrate and correct the frames of each state separately");
    const frame_record *records = (const frame_record *)run->records.data;
    for (size_t i = 0; i < run->records.size / sizeof *records; i++) {
        bp_frame_report report = records[i].report;
        bool is_in_main_state = bp_is_main_state(states, records[i].state);
        if (bp_outcome_is_usable(report.outcome) && !(is_in_main_state && is_dominant))
            report.outcome = is_in_main_state ? BP_FRAME_AMBIGUOUS : BP_FRAME_MODEL_MISMATCH;
        BP_TRY(bp_table_write(run->summaries, &report, 1, error));
    }
    return BP_OK;
}

static bp_status run_calibration(calibration_run *run, bp_error *error) {
    bp_file_run request = *run->request;
    BP_TRY(bp_settings_create(bp_get_validation_schema(), &run->job, error));
    BP_TRY(bp_settings_copy(run->job, request.job, error));
    request.job = run->job;
    request.skips_tables = true;
    request.observer = (bp_observer){run, start_calibration, add_frames, nullptr};
    BP_TRY(bp_run_files(&request, error));

    double coherence = 0;
    BP_TRY(bp_calibrator_finish(run->calibrator, run->corrections, &coherence, error));
    BP_TRY(report_states(run, error));
    if (coherence < min_coherence)
        bp_warn(&request.listener, BP_WARNING_LOW_COHERENCE,
                "one path explains only %.0f%% of the power; unless the rest is noise, the corrections are "
                "biased",
                100 * coherence);
    return run->table ? bp_table_write(run->table, run->corrections, run->element_count, error) : BP_OK;
}

bp_status bp_derive_corrections(const bp_file_run *request, bp_correction **corrections, size_t *count,
                                bp_error *error) {
    calibration_run run = {.request = request};
    bp_status status = run_calibration(&run, error);
    bp_calibrator_destroy(run.calibrator);
    bp_settings_destroy(run.job);
    bp_buffer_free(&run.records);
    if (status != BP_OK)
        free(run.corrections);
    *corrections = status == BP_OK ? run.corrections : nullptr;
    *count = status == BP_OK ? run.element_count : 0;
    return status;
}

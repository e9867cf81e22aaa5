#include "paths/validate_frames.h"

#include "channel/channel.h"
#include "core/job.h"
#include "core/numeric.h"

typedef struct validator {
    size_t frame_size;
    bool allows_infinity; /* because --skip-tones may exclude the infinite samples */
} validator;

static bp_status create_plan(bp_plan *plan, const bp_settings *settings, bp_error *error) {
    static const bp_column columns[] = {
        {"frame", BP_COLUMN_INTEGER, offsetof(bp_frame_report, frame), 0, "frame index, from 0"},
        {"status", BP_COLUMN_OUTCOME, offsetof(bp_frame_report, outcome), 0,
         "ok, or why the frame was skipped"},
    };
    const validator model = {plan->info.frame_size, bp_settings_has(settings, "skip-tones")};
    plan->model = bp_arena_copy(&plan->arena, &model, 1, sizeof model);
    plan->info.summaries = (bp_columns){sizeof(bp_frame_report), BP_COUNT(columns), columns};
    return bp_arena_status(&plan->arena, error);
}

static void *create_worker(const void *, bp_arena *) { return nullptr; }

static bp_outcome validate_frame(const validator *model, const float *parts) {
    int has_infinity = 0, has_signal = 0;
    for (size_t i = 0; i < 2 * model->frame_size; i++) {
        float magnitude = fabsf(parts[i]);
        has_infinity |= magnitude == INFINITY;
        has_signal |= (magnitude > 0) & (magnitude < INFINITY);
    }
    if (has_infinity && !model->allows_infinity)
        return BP_FRAME_INFINITE;
    return has_signal ? BP_FRAME_OK : parts[0] == 0 ? BP_FRAME_ZERO : BP_FRAME_EMPTY;
}

static void run_block(const void *model, void *, const bp_batch *block) {
    size_t frame_size = ((const validator *)model)->frame_size;
    for (size_t i = 0; i < block->frame_count; i++)
        ((bp_frame_report *)block->summaries)[i].outcome =
            validate_frame(model, (const float *)(block->frames + i * frame_size));
}

const bp_schema *bp_get_validation_schema() {
    static const bp_job job = {bp_link_describe, create_plan, create_worker, .run_block = run_block};
    static const bp_option *const groups[] = {bp_link_options, bp_calibration_options, nullptr};
    static const bp_schema schema = {"calibrate", groups, bp_link_presets, &job};
    return &schema;
}

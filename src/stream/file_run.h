/* State and stages of bp_run_files. */
#ifndef BP_STREAM_FILE_RUN_H
#define BP_STREAM_FILE_RUN_H

#include "stream/frame_source.h"
#include "stream/warnings.h"

typedef struct bp_run_state {
    const bp_file_run *request;
    bp_reader *reader; /* nullptr for an in-memory array or --no-data */
    bp_settings *settings;
    bp_plan *plan;
    char raw_axes[BP_MESSAGE_SIZE]; /* default axes of raw input, or "" */
    bp_framing framing;
    bp_table *rows, *summaries; /* either may be nullptr */
    bp_warning_limiter limiter;
    size_t processed_frames, usable_frames;
} bp_run_state;

/* The stages that match a job to its input, in call order. */
bp_status bp_open_input(bp_run_state *run, bp_error *error);
bp_status bp_apply_input_metadata(bp_run_state *run, bp_error *error);
bp_status bp_resolve_file_framing(bp_run_state *run, bp_error *error);

#endif

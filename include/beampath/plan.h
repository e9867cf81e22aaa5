/* A plan is created once from settings and run on many frames. paths.h and beam.h define each job's schema,
 * frame shape and row type. Running a plan neither allocates nor prints. */
#ifndef BEAMPATH_PLAN_H
#define BEAMPATH_PLAN_H

#include "results.h"
#include "settings.h"
#include "warnings.h"

typedef struct bp_plan bp_plan;

/* `frame_shape` has one size per axis of the job. `settings` may be destroyed afterwards. */
BP_API bp_status bp_plan_create(const bp_settings *settings, const bp_shape *frame_shape, bp_plan **plan,
                                bp_error *error);
BP_API void bp_plan_destroy(bp_plan *plan);

typedef struct bp_plan_info {
    bp_shape frame_shape;
    size_t frame_size;     /* in samples */
    size_t rows_per_frame; /* maximum */
    size_t block_frames;   /* frames that a worker processes together; multiples of it are fastest */
    size_t worker_count;
    size_t frame_limit; /* number of frames that per-frame options cover, or 0 if unlimited */
    bp_columns rows;    /* only the columns that this configuration can measure */
    bp_columns summaries;
    size_t note_count;
    const char *const *notes;          /* warnings about the configuration, such as aliasing */
    const bp_warning_code *note_codes; /* [note_count] */
} bp_plan_info;

BP_API const bp_plan_info *bp_plan_describe(const bp_plan *plan);

typedef struct bp_batch {
    const bp_complex *frames; /* [frame_count][frame_size]; may be in GPU memory with "device" cuda */
    size_t frame_count;
    size_t first_frame; /* frame number of the first frame in the results */
    void *rows;         /* output, with capacity frame_count * rows_per_frame; filled contiguously */
    void *summaries;    /* output, with capacity frame_count */
    size_t row_count;   /* set by the run */
} bp_batch;

/* Runs a batch in parallel on the plan's threads, and joins them before returning. Not thread-safe. */
BP_API bp_status bp_plan_run(bp_plan *plan, bp_batch *batch, bp_error *error);

/* Runs a batch on the calling thread. Calls with distinct `worker` < worker_count may run concurrently. */
BP_API bp_status bp_plan_run_worker(bp_plan *plan, size_t worker, bp_batch *batch, bp_error *error);

/* Lists the warnings that a frame's summary implies. */
BP_API void bp_plan_get_frame_warnings(const bp_plan *plan, const void *summary, bp_frame_warnings *warnings);

/* Joins the messages of those warnings with "; ". Returns false if there are none. */
BP_API bool bp_plan_remark(const bp_plan *plan, const void *summary, char text[BP_MESSAGE_SIZE]);

#endif

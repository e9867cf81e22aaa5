/* Runs jobs on, and sets options from, in-memory arrays of any precision, strides and axis order. Intended
 * for language bindings. Part of the library beampath_io. */
#ifndef BEAMPATH_MEMORY_H
#define BEAMPATH_MEMORY_H

#include "io.h"

typedef struct bp_strided {
    bp_number_type type;
    bp_shape shape;
    ptrdiff_t stride[BP_MAX_RANK]; /* in bytes */
    const void *data;
    const void *imaginary; /* NULL, or the imaginary parts for real `data`, with the same strides */
} bp_strided;

/* Sets an option of any type except bytes from a numeric array. A table accepts a matrix of rows, or a vector
 * with one value per row. A 1 x 2 matrix means FIRST:LAST for a one-column table that accepts that form. */
BP_API bp_status bp_settings_set_view(bp_settings *settings, const char *name, const bp_strided *view,
                                      bp_error *error);

/* Runs a job on successive arrays, reusing its plan while the frame shape is unchanged. Not thread-safe. */
typedef struct bp_runner bp_runner;

/* `axes` is as for bp_layout_resolve. `axes` and `settings` are copied. */
BP_API bp_status bp_runner_create(const bp_settings *settings, const char *axes, bp_runner **runner,
                                  bp_error *error);
BP_API void bp_runner_destroy(bp_runner *runner);

typedef struct bp_memory_run {
    const bp_strided *input; /* NULL implies "no-data"; row-major complex floats are read in place */
    bool is_on_gpu;          /* `input` is in GPU memory: requires "device" cuda and in-place reading */
    bool is_part;            /* `input` is part of a longer one, so per-frame options may have extra rows */
    size_t first_frame;      /* frame number of the first frame in the results */
    bp_listener listener;    /* this and `progress` are called on the calling thread only */
    bp_progress progress;

    /* Set on success; release with free(). bp_plan_describe gives their columns. */
    void *rows, *summaries;
    size_t row_count, frame_count;
} bp_memory_run;

/* Unusable frames are reported and produce no rows. The run succeeds even if no frame is usable. */
BP_API bp_status bp_runner_run(bp_runner *runner, bp_memory_run *run, bp_error *error);

/* Returns the plan of the last successful run, valid until the next run. */
BP_API bp_plan *bp_runner_plan(const bp_runner *runner);

/* As bp_beam_set_look, for the current plan and all later ones. */
BP_API bp_status bp_runner_set_look(bp_runner *runner, double azimuth_deg, double elevation_deg,
                                    bp_error *error);

#endif

/* Plotting, calibration and steering tasks, shared by all front ends. Part of the library beampath_io. */
#ifndef BEAMPATH_TASKS_H
#define BEAMPATH_TASKS_H

#include "io.h"
#include "plot.h"
#include "stats.h"
#include "steering.h"

/* Option group with "frame", the frame to plot. */
BP_API const bp_option bp_frame_options[];

/* Run `request` up to the selected frame, and plot that frame to `request->outputs`. `request->options`
 * includes the plot options, and the observer is ignored. bp_draw_beam does not require an input. */
BP_API bp_status bp_draw_channel(const bp_file_run *request, bp_channel_views views, bp_error *error);
BP_API bp_status bp_draw_beam(const bp_file_run *request, bp_error *error);

/* Option group with "end", the side of the link to calibrate. */
BP_API const bp_option bp_correction_options[];

BP_API const bp_columns *bp_correction_columns(void);

/* Estimates one correction per element; release `*corrections` with free(). `request->job` is of
 * bp_channel_schema(), and `request->options` includes bp_correction_options. The observer is ignored.
 * `request->outputs`, unless NULL, receives the corrections and the summary. */
BP_API bp_status bp_derive_corrections(const bp_file_run *request, bp_correction **corrections, size_t *count,
                                       bp_error *error);

/* Receives the beam of each frame with the desired path. BP_ERROR_CANCELLED ends the task successfully. */
typedef bp_status bp_beam_taker(void *context, const bp_plan *plan, const bp_steered_beam *beam,
                                bp_error *error);

typedef struct bp_steering_task {
    const bp_settings *settings; /* of bp_steering_schema() */
    const bp_path *paths;        /* sorted by frame, then by descending power */
    size_t path_count;
    bp_listener listener;
    void *context;
    bp_beam_taker *take;
} bp_steering_task;

/* Computes a beam for each frame of the list, and warns of skipped frames and of paths that were not nulled.
 * Fails if no frame produces a beam. */
BP_API bp_status bp_steer_list(const bp_steering_task *task, bp_error *error);

/* bp_stats_compute, which also delivers the warnings of its rows. */
BP_API size_t bp_compute_stats_with_warnings(const bp_settings *settings, const bp_path *paths,
                                             size_t path_count, const bp_listener *listener, bp_stats *stats);

#endif

/* Plots of results as PNG, SVG or PDF. Part of the library beampath_io, which loads cairo on first use. */
#ifndef BEAMPATH_PLOT_H
#define BEAMPATH_PLOT_H

#include "beam.h"
#include "paths.h"
#include "writer.h"

/* Option groups. Every plot requires the first, which has "output", "title" and the page size. */
BP_API const bp_option bp_picture_options[];
BP_API const bp_option bp_level_options[];      /* for bp_plot_channel, bp_plot_frames and bp_plot_beam */
BP_API const bp_option bp_delay_options[];      /* for bp_plot_channel */
BP_API const bp_option bp_map_options[];        /* for bp_plot_channel with BP_MAPS */
BP_API const bp_option bp_evaluation_options[]; /* for bp_plot_evaluation */

typedef struct bp_picture {
    bp_outputs *outputs;
    const bp_settings *options;
} bp_picture;

/* Validates the plot options, so that a caller can fail before computing the data. */
BP_API bp_status bp_picture_check(const bp_picture *picture, bp_error *error);

/* One usable frame of a run, with its results. */
typedef struct bp_solved_frame {
    const bp_settings *settings; /* the plan's; these and `samples` are only for bp_plot_channel */
    const bp_plan *plan;
    const bp_complex *samples;
    const void *rows, *summary;
} bp_solved_frame;

typedef enum bp_channel_views { BP_PROFILE = 1, BP_MAPS = 2, BP_PROFILE_AND_MAPS = 3 } bp_channel_views;

/* Plots the delay profile with the paths and the residual, and an angle-delay map per measured angle. */
BP_API bp_status bp_plot_channel(const bp_picture *picture, const bp_solved_frame *frame,
                                 bp_channel_views views, bp_error *error);

/* Plots the beam pattern with its mask, look direction and interferers. */
BP_API bp_status bp_plot_beam(const bp_picture *picture, const bp_solved_frame *frame, bp_error *error);

/* Plots each measured path parameter against the frame number. */
BP_API bp_status bp_plot_frames(const bp_picture *picture, const bp_path *paths, size_t count,
                                bp_error *error);

/* Plot the CSV file at `path`: a training curve, or the evaluation results of either job. */
BP_API bp_status bp_plot_training(const bp_picture *picture, const char *path, bp_error *error);
BP_API bp_status bp_plot_evaluation(const bp_picture *picture, const char *path, bp_error *error);

#endif

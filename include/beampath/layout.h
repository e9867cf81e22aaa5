/* Maps the axes of an input array to the frames of a job. */
#ifndef BEAMPATH_LAYOUT_H
#define BEAMPATH_LAYOUT_H

#include "settings.h"

enum { BP_NO_AXIS = -1 };

typedef struct bp_layout {
    bp_shape frame_shape; /* for bp_plan_create */
    size_t frame_count;
    int frame_axis;              /* index of the input's frame axis, or BP_NO_AXIS */
    int input_axis[BP_MAX_RANK]; /* source of each frame axis; BP_NO_AXIS implies size 1 */
    const char *name[BP_MAX_RANK];
} bp_layout;

/* Resolves the layout of `input` for the job that `settings` describe. `axes` names the input's axes in
 * order, such as "frame,freq,rx,tx"; NULL selects the job's default for the input's rank. Axes of length 1
 * need not be named, and trailing named axes may be absent. If the sizes mismatch, the error suggests an
 * order that matches. Every input axis that `layout` omits has length 1. */
BP_API bp_status bp_layout_resolve(const bp_settings *settings, const char *axes, const bp_shape *input,
                                   bp_layout *layout, bp_error *error);

/* Returns the index of axis `name` within a frame, or BP_NO_AXIS. */
BP_API int bp_layout_find(const bp_layout *layout, const char *name);

/* Formats `shape` into `text`, such as "4 x 4 x 512", and returns `text`. */
BP_API const char *bp_shape_text(const bp_shape *shape, char text[BP_MESSAGE_SIZE]);

#endif

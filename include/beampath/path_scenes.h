/* Simulated channels for the paths job. */
#ifndef BEAMPATH_PATH_SCENES_H
#define BEAMPATH_PATH_SCENES_H

#include "paths.h"

/* A channel simulator. A frame depends only on its number and the settings. Not thread-safe. */
typedef struct bp_path_scenes bp_path_scenes;

BP_API const bp_schema *bp_path_scenes_schema(void);
BP_API bp_status bp_path_scenes_create(const bp_settings *settings, bp_path_scenes **scenes, bp_error *error);
BP_API void bp_path_scenes_destroy(bp_path_scenes *scenes);

BP_API bp_shape bp_path_scenes_shape(const bp_path_scenes *scenes);
BP_API bp_channel *bp_path_scenes_channel(const bp_path_scenes *scenes);
BP_API size_t bp_path_scenes_count(const bp_path_scenes *scenes); /* paths per random frame */

/* Draws the random paths of frame `number`, by descending power. Gains are Rayleigh with mean power 1; the
 * other parameters are uniform over the estimator's search ranges. */
BP_API void bp_path_scenes_draw(const bp_path_scenes *scenes, uint64_t number, bp_path *paths);

/* Synthesises `frame` from `paths`, and adds noise if "snr" is set. Returns the noise power per sample. */
BP_API double bp_path_scenes_render(bp_path_scenes *scenes, uint64_t number, const bp_path *paths,
                                    size_t path_count, bp_complex *frame);

typedef struct bp_scene_batch {
    uint64_t first_frame;
    size_t frame_count;
    bp_path *paths;     /* concatenated paths of all frames: input, or output if `ends` is NULL */
    const size_t *ends; /* [frame_count]: end index of each frame in `paths`; NULL for random paths */
    bp_complex *frames; /* output, with capacity for frame_count frames */
} bp_scene_batch;

/* Draws and renders a batch on "threads" threads. Input paths are completed and numbered in place. */
BP_API bp_status bp_path_scenes_make(bp_path_scenes *scenes, const bp_scene_batch *batch, bp_error *error);

#endif

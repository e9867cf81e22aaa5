/* Simulated interference scenes for the beam job. The noise power is 1 per element. */
#ifndef BEAMPATH_BEAM_SCENES_H
#define BEAMPATH_BEAM_SCENES_H

#include "results.h"
#include "settings.h"

enum { BP_SCENE_MAX_SOURCES = 65 };

typedef struct bp_beam_source {
    double azimuth_deg, elevation_deg;
    double power_db; /* relative to the noise power per element */
} bp_beam_source;

/* One row of a table of the sources of many scenes. */
typedef struct bp_beam_source_row {
    int64_t frame, number;
    bp_beam_source source;
} bp_beam_source_row;

BP_API const bp_columns *bp_beam_source_columns(void);

typedef struct bp_beam_scene {
    /* Output buffers, set by the caller. A NULL buffer is not computed. */
    bp_complex *snapshots;    /* [element][snapshot_count]; allocate for bp_beam_scenes_shape */
    bp_complex *interference; /* [element][element]: true interference-plus-noise covariance */
    bp_complex *wanted;       /* [element]: true steering vector of the desired source */

    double look_az_deg, look_el_deg; /* nominal look direction, the beamformer's input */
    size_t snapshot_count;
    size_t source_count;
    bp_beam_source sources[BP_SCENE_MAX_SOURCES]; /* the desired source first */
} bp_beam_scene;

typedef struct bp_beam_scenes bp_beam_scenes;

BP_API const bp_schema *bp_beam_scenes_schema(void);
BP_API bp_status bp_beam_scenes_create(const bp_settings *settings, bp_beam_scenes **scenes, bp_error *error);
BP_API void bp_beam_scenes_destroy(bp_beam_scenes *scenes);

/* Returns (element count, maximum snapshot count). */
BP_API bp_shape bp_beam_scenes_shape(const bp_beam_scenes *scenes);

/* Generates scene `number`, which depends only on `number` and the settings. Thread-safe. */
BP_API void bp_beam_scenes_draw(const bp_beam_scenes *scenes, uint64_t number, bp_beam_scene *scene);

/* Returns the true output SINR of w^H x divided by the per-element SNR, in dB, for w = `weights`. Requires
 * `scene->interference` and `scene->wanted`. */
BP_API double bp_beam_scene_gain_db(const bp_beam_scenes *scenes, const bp_beam_scene *scene,
                                    const bp_complex *weights);

#endif

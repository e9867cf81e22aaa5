/* Beamforming from estimated paths: steers at one path of a frame and nulls the others. */
#ifndef BEAMPATH_STEERING_H
#define BEAMPATH_STEERING_H

#include "beam.h"
#include "paths.h"

typedef struct bp_steering bp_steering;

/* The array, mask and phase-shifter options of bp_beam_schema(), and those that select the desired path. */
BP_API const bp_schema *bp_steering_schema(void);

BP_API bp_status bp_steering_create(const bp_settings *settings, bp_steering **steering, bp_error *error);
BP_API void bp_steering_destroy(bp_steering *steering);

/* Returns the underlying beam plan, for its columns, warnings and patterns. */
BP_API const bp_plan *bp_steering_plan(const bp_steering *steering);

typedef struct bp_steered_beam {
    const bp_beam_weight *weights; /* valid until the next run; NULL if the desired path is absent */
    bp_beam_summary summary;       /* its interferers are the nulled paths */
    size_t too_close, too_many;    /* paths not nulled: in the desired path's lobe; over the null limit */
} bp_steered_beam;

/* `paths` are those of one frame, by descending power. Not thread-safe. */
BP_API bp_status bp_steering_run(bp_steering *steering, const bp_path *paths, size_t path_count,
                                 bp_steered_beam *beam, bp_error *error);

#endif

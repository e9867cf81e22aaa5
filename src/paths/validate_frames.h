/* A job that only validates the frames of `paths`, for callers that read the frames through a run. */
#ifndef BP_PATHS_VALIDATE_FRAMES_H
#define BP_PATHS_VALIDATE_FRAMES_H

#include <beampath/settings.h>

/* Has the options of bp_channel_schema(). Each summary is a bp_frame_report, and there are no rows. */
const bp_schema *bp_get_validation_schema();

#endif

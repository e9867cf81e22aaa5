/* Calibration of measured samples before path estimation: tone selection and ordering, optional conjugation,
 * division by a reference measurement, and per-element corrections. */
#ifndef BP_CHANNEL_CALIBRATION_H
#define BP_CHANNEL_CALIBRATION_H

#include "channel/link.h"

typedef struct bp_calibration {
    bool changes_samples;
    bool conjugate;
    bp_complex *factors; /* (pair, tone in use), or nullptr; NaN where the reference is zero or missing */
    size_t weak_reference_count; /* reference samples too weak to divide by, which are treated as missing */
} bp_calibration;

extern const bp_option bp_calibration_options[];

bp_status bp_calibration_create(bp_calibration *calibration, const bp_link *link, const bp_settings *settings,
                                bp_arena *arena, bp_error *error);

/* Returns one channel's calibrated tones: a pointer into `frame` if unchanged, otherwise `scratch`. */
const bp_complex *bp_calibrate_channel(const bp_calibration *calibration, const bp_link *link,
                                       const bp_complex *frame, size_t channel, bp_complex *scratch);

#endif

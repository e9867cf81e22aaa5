/* Warnings: conditions that do not fail a call, but that a user must know about. */
#ifndef BEAMPATH_WARNINGS_H
#define BEAMPATH_WARNINGS_H

#include "base.h"

/* New codes are appended, so the values are stable. */
typedef enum bp_warning_code {
    /* About the configuration. */
    BP_WARNING_MIRROR_AMBIGUITY, /* a linear or planar array cannot distinguish mirrored directions */
    BP_WARNING_GRATING_LOBES,
    BP_WARNING_DELAY_ALIASING,
    BP_WARNING_DOPPLER_ALIASING,
    BP_WARNING_IMPLAUSIBLE_UNITS,
    BP_WARNING_WEAK_REFERENCE, /* samples of the reference measurement are too weak to divide by */

    /* About the input. */
    BP_WARNING_INPUT_INTERPRETATION, /* an assumption of the reader, such as the file order */
    BP_WARNING_INPUT_METADATA,       /* tones or a carrier were taken from the input, or overridden */
    BP_WARNING_TRAILING_DATA,        /* bytes or samples at the end do not fill a frame */

    /* About one frame. */
    BP_WARNING_EMPTY_FRAME, /* this and the next four give the reason for skipping the frame */
    BP_WARNING_ZERO_FRAME,
    BP_WARNING_INFINITE_SAMPLE,
    BP_WARNING_NOT_HERMITIAN,
    BP_WARNING_NOT_POSITIVE,
    BP_WARNING_PATH_LIMIT,
    BP_WARNING_DEAD_INPUTS, /* tones or elements without signal were excluded */
    BP_WARNING_MODEL_MISMATCH,
    BP_WARNING_AMBIGUOUS,
    BP_WARNING_MASK_NOT_MET,
    BP_WARNING_MASK_COST,
    BP_WARNING_NULL_IN_MAIN_LOBE,
    BP_WARNING_QUANTISATION_COST,
    BP_WARNING_INVERTED_ELEMENTS,

    /* About a task's result. */
    BP_WARNING_PATH_MISSING,     /* steer: frames lack the requested path */
    BP_WARNING_PATHS_NOT_NULLED, /* steer */
    BP_WARNING_LOW_COHERENCE,    /* calibrate: one path does not explain the measurement */
    BP_WARNING_METHOD_SKIPPED,   /* evaluate */

    BP_WARNING_UNRESOLVED_POWER, /* stats: most of a frame's power is diffuse */

    BP_WARNING_INVALID_TONES, /* paths: guard, DC, constant or unoccupied tones were excluded */
    BP_WARNING_ELEMENT_GAINS, /* paths: large errors of the element gains were fitted */

    /* paths: the causes of BP_FRAME_MODEL_MISMATCH. */
    BP_WARNING_IMPULSE_RESPONSE,
    BP_WARNING_OUTSIDE_ANGLE_RANGE,
    BP_WARNING_PHASE_SIGN,
    BP_WARNING_FFT_ORDER,
    BP_WARNING_NO_BEAM_SQUINT,
    BP_WARNING_SUBBAND_ROTATION,
    BP_WARNING_ELEMENT_ORDER,
    BP_WARNING_ELEMENT_PHASES,
    BP_WARNING_CHAIN_DELAYS,

    BP_WARNING_CODE_COUNT,
} bp_warning_code;

/* Returns the enumerator's name without its prefix, in lower case with hyphens: "grating-lobes". */
BP_API const char *bp_warning_code_name(bp_warning_code code);

typedef struct bp_warning {
    bp_warning_code code;
    const char *message; /* valid during the callback */
    size_t frame_count;  /* frames affected: 0 if not frame-specific, more than 1 for a total */
    int64_t frame;       /* the first affected frame */
} bp_warning;

enum { BP_MAX_FRAME_WARNINGS = 8 };

typedef struct bp_frame_warnings {
    size_t count;
    bp_warning_code codes[BP_MAX_FRAME_WARNINGS];
    char messages[BP_MAX_FRAME_WARNINGS][BP_MESSAGE_SIZE];
} bp_frame_warnings;

#endif

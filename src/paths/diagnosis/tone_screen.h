/* Finds the tones of one frame that hold no channel measurement: guard, DC, constant and unoccupied tones. */
#ifndef BP_PATHS_DIAGNOSIS_TONE_SCREEN_H
#define BP_PATHS_DIAGNOSIS_TONE_SCREEN_H

#include "channel/link.h"
#include "paths/diagnosis/screen_kernels.h"

typedef struct bp_tone_screen {
    const bp_link *link;
    const bp_screen_kernels *kernels;
    size_t channel_count, channel_step; /* of the channels that are inspected */
    const bp_complex *input;            /* the latest frame, as it was given */
    bp_complex *masked;                 /* its copy, with NaN at the invalid tones */
    bool *is_invalid;                   /* (input tone) */
    float *pretest_scratch;             /* (input tone) */

    /* The tones that are neither missing nor invalid, by ascending frequency. */
    size_t count;
    size_t *tones;     /* indices in the band */
    double *amplitude; /* RMS over the channels */
} bp_tone_screen;

void bp_tone_screen_create(bp_tone_screen *screen, const bp_link *link, bp_arena *arena);

/* Returns `frame` if all its tones are valid. Otherwise lists the invalid ones in `summary`, and returns a
 * copy with NaN there, which is valid until the next call. */
const bp_complex *bp_mask_invalid_tones(bp_tone_screen *screen, const bp_complex *frame,
                                        bp_paths_summary *summary);

#endif

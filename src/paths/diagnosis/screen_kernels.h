/* The vectorised test that lets most frames skip the search for invalid tones. */
#ifndef BP_PATHS_DIAGNOSIS_SCREEN_KERNELS_H
#define BP_PATHS_DIAGNOSIS_SCREEN_KERNELS_H

#include "core/numeric.h"
#include "simd/isa.h"

/* The smallest ratio of amplitudes at a step. */
constexpr float bp_min_step_ratio = 2;
/* A significant step is this many times the mean absolute change between tones: 4 Gaussian deviations. */
constexpr float bp_step_significance = 5;
/* A run of three tones with this amplitude ratio is significant however fast the channel fades. The zero of a
 * fade or a window is of first or second order, which gives a ratio of at most 2.25. */
constexpr float bp_min_flat_run_ratio = 4;

typedef struct bp_screen_kernels {
    /* Whether `channel_count` rows of `tone_count` >= BP_MAX_LANES samples, `stride` apart, have a
     * significant step in amplitude, a repeated real part, or a power that is not finite. `amplitude` is
     * scratch (tone). */
    bool (*has_step_or_repeat)(const bp_complex *samples, size_t channel_count, size_t stride,
                               size_t tone_count, float *amplitude);
} bp_screen_kernels;
BP_DECLARE_KERNELS(bp_screen_kernels)

#endif

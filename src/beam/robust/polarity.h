/* Detects elements with inverted polarity. On a small array one of them misleads the direction search beyond
 * what self-calibration can recover. */
#ifndef BP_BEAM_ROBUST_POLARITY_H
#define BP_BEAM_ROBUST_POLARITY_H

#include "beam/robust/wave_fit.h"

typedef struct bp_polarity {
    size_t count, elements[BP_MAX_INVERTED];
} bp_polarity;

/* Greedy search over the signs of the elements. Takes and leaves a fit with one wave for each column, and
 * negates its gains for the inverted elements. */
bp_polarity bp_correct_polarity(bp_wave_fit *fit);

#endif

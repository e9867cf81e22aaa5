/* Online clustering (the leader algorithm) of calibration frames into states: groups of frames in which the
 * elements have the same gains, phases and delays. */
#ifndef BP_PATHS_CALIBRATION_STATES_H
#define BP_PATHS_CALIBRATION_STATES_H

#include "core/arena.h"
#include <beampath/paths.h>
#include <complex.h>

constexpr size_t BP_MAX_CALIBRATION_STATES = 8;

/* Sums over one frame, or over the frames of a state. */
typedef struct bp_element_sums {
    size_t identifier, frame_count;
    double complex *cross_spectra; /* (element, tone): the samples times conj(the reference element's) */
    double *autocorrelation;       /* per element, at a lag of one tone: signal power without noise bias */
    double *power;
    struct bp_element_jitter *jitter; /* per element */
} bp_element_sums;

typedef struct bp_calibration_states {
    size_t element_count, tone_count, reference_element, total_frame_count;
    bp_element_sums frame;                             /* the input of bp_calibration_states_add */
    bp_element_sums states[BP_MAX_CALIBRATION_STATES]; /* by descending frame count */
    size_t main_identifier_count, main_identifiers[BP_MAX_CALIBRATION_STATES]; /* merged into states[0] */
    struct bp_element_difference *differences;                                 /* scratch, per element */
    double complex *phasors;                                                   /* scratch, per tone */
} bp_calibration_states;

/* The caller checks `arena`. */
bp_calibration_states bp_calibration_states_create(size_t element_count, size_t tone_count, bp_arena *arena);

/* Adds `states->frame` to its state, and clears it. Returns the identifier of that state. */
size_t bp_calibration_states_add(bp_calibration_states *states);

/* After the last frame, merges into the most frequent state those that are within its final tolerances. */
void bp_calibration_states_merge(bp_calibration_states *states);

/* Whether the frames with `identifier` are in the most frequent state after merging. */
bool bp_is_main_state(const bp_calibration_states *states, size_t identifier);

/* Describes the largest difference between the two most frequent states, as " (...)", or writes "". */
void bp_describe_state_difference(const bp_calibration_states *states, char text[BP_MESSAGE_SIZE]);

/* As bp_calibrator_add, but returns the identifier of the frame's state. */
size_t bp_calibrator_classify_and_add(bp_calibrator *calibrator, const bp_complex *frame);
const bp_calibration_states *bp_calibrator_get_states(const bp_calibrator *calibrator);

#endif

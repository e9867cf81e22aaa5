/* The states of a discrete phase shifter. */
#ifndef BP_BEAM_SHIFTER_H
#define BP_BEAM_SHIFTER_H

#include "beam/model/manifold.h"

/* Number of adjacent states that the K-best search tries at each node. */
constexpr int BP_BRANCH_COUNT = 4;

typedef struct bp_shifter_state {
    double complex gain;
    double phase_cycles; /* in [0, 1] */
    int64_t code;
} bp_shifter_state;

typedef struct bp_shifter {
    size_t state_count;       /* 0 for continuous phases */
    bp_shifter_state *states; /* by ascending phase */
    bool is_uniform;
    double complex *offsets; /* per element: the unit phasor that multiplies every state */
    size_t bin_count;
    uint32_t *first_in_bin;   /* index of the first state at or after each of bin_count uniform phases */
    float *ring_re, *ring_im; /* gains, cyclic: BP_BRANCH_COUNT entries from i surround state i */
} bp_shifter;

/* Reads --bits, --states and --shifter-offsets. Multiplies `amplitudes` by the offsets' magnitudes. */
bp_status bp_shifter_create(bp_shifter *shifter, size_t element_count, double *amplitudes,
                            const bp_settings *settings, bp_arena *arena, bp_error *error);

/* Index of the first state at or after phase_cycles. It may be state_count, which wraps to 0. */
static inline size_t bp_find_next_state(const bp_shifter *shifter, double phase_cycles) {
    /* Requires phase_cycles > -16. */
    phase_cycles += 16;
    phase_cycles -= (double)(int)phase_cycles;
    size_t index = shifter->first_in_bin[(int)(phase_cycles * (double)shifter->bin_count)];
    while (index < shifter->state_count && shifter->states[index].phase_cycles < phase_cycles)
        index++;
    return index;
}

/* The index into `states` of an `entry` of ring_re and ring_im. */
static inline size_t bp_get_ring_state(const bp_shifter *shifter, size_t entry) {
    return (entry + shifter->state_count - BP_BRANCH_COUNT / 2) % shifter->state_count;
}

#endif

/* Quantises a beam to the states of discrete phase shifters, preserving its nulls and its mask. */
#ifndef BP_BEAM_SHIFTERS_QUANTISER_H
#define BP_BEAM_SHIFTERS_QUANTISER_H

#include "beam/phases/solver.h"
#include "beam/shifters/shifter.h"

typedef struct bp_quantiser bp_quantiser;

/* `solver` is borrowed. The caller checks the arena. */
bp_quantiser *bp_quantiser_create(const bp_beam_constraints *constraints, const bp_shifter *shifter,
                                  bp_solver *solver, bp_arena *arena);

/* Quantises `excitations` in place. Returns each element's state index, valid until the next call. */
const uint16_t *bp_quantise_excitations(bp_quantiser *quantiser, const bp_sinr_objective *objective,
                                        double complex *excitations);

#endif

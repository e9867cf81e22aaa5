/* Removes the desired source from the signal subspace, which leaves the interference. */
#ifndef BP_BEAM_ROBUST_SEPARATION_H
#define BP_BEAM_ROBUST_SEPARATION_H

#include "beam/problem/objective.h"
#include "beam/robust/desired_source.h"
#include "beam/robust/temporal.h"

typedef struct bp_separation {
    const bp_desired_source *desired;
    const bp_wave_fit *fit;
    bp_temporal temporal;
    bp_waveform_measurements measured;
    bp_waveform_posterior posterior;
    double complex *beam, *vector; /* (M) */
    double complex *basis;         /* (D, M) */

    /* Results. */
    bool is_detected; /* the data holds a desired source */
    bp_leak leak;
    double mismatch; /* fraction of the modelled response's energy that the data contradicts */
    double loading;  /* to add to the noise power, where an undetected desired source may be in the data */
} bp_separation;

/* For frames of `snapshot_count` ordered snapshots, which may be 0. The caller checks the arena. */
void bp_separation_create(bp_separation *separation, const bp_desired_source *desired, size_t snapshot_count,
                          bp_arena *arena);

/* Sets the desired response and power of `objective`, and its factors for the columns of the fit. */
void bp_separate_sources(bp_separation *separation, bp_sinr_objective *objective);

#endif

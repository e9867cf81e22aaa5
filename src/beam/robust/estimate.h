/* Estimates the SINR objective, that is the interference, the noise and the desired source's actual response,
 * from a covariance that holds all three. */
#ifndef BP_BEAM_ROBUST_ESTIMATE_H
#define BP_BEAM_ROBUST_ESTIMATE_H

#include "beam/problem/objective.h"
#include "beam/robust/polarity.h"
#include <beampath/beam.h>

typedef struct bp_interferer {
    double u[3];
    double power;
    const double complex *response;
} bp_interferer;

typedef struct bp_estimate {
    bp_sinr_objective objective;
    const char *model; /* "plane-waves", "array-errors", "subspace", "loaded" or "no-data" */
    bp_beam_diagnosis diagnosis;
    double noise_power;    /* at a typical element */
    double loading;        /* the part of the objective's noise power that is diagonal loading */
    double snapshot_count; /* as given, or as estimated */
    /* Mean and standard deviation of the interference power that a beam passes at unit gain toward the
     * desired source, because the two are not separated exactly. It changes the SINR, but not the best
     * weights. */
    double leak_power, leak_deviation;
    double unexplained;  /* fraction of the sources' power that waves on the nominal array leave, or NaN */
    double desired_u[3]; /* NaN if no desired source was located */
    bp_polarity inverted;
    size_t interferer_count;
    bp_interferer interferers[BP_MAX_SOURCES]; /* strongest first */
} bp_estimate;

typedef struct bp_estimator bp_estimator;

/* `snapshot_count` is that of a frame, or 0 without snapshots. The caller checks the arena. */
bp_estimator *bp_estimator_create(const bp_beam_constraints *constraints, size_t snapshot_count,
                                  bp_arena *arena);

/* The result lasts until the next call. */
const bp_estimate *bp_estimate_objective(bp_estimator *estimator, const bp_eigendecomposition *eigen);

/* For a plan without data: noise of power 1. */
const bp_estimate *bp_assume_white_noise(bp_estimator *estimator);

#endif

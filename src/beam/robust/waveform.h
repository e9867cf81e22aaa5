/* The posterior of the desired source's waveform s, a row of K coordinates in
 *   data (M x K) = b s + interference,   b = a + e,
 * where a is the modelled response and e its random error. There are two measurements of s:
 *   - zero forcing on the modelled interferers, whose errors leak into it, most in strong columns;
 *   - independence of the sources, data s^H = |s|^2 b, which e perturbs, most in weak columns. */
#ifndef BP_BEAM_ROBUST_WAVEFORM_H
#define BP_BEAM_ROBUST_WAVEFORM_H

#include "beam/robust/tuning.h"
#include <complex.h>

typedef struct bp_waveform_measurements {
    size_t column_count;
    const double *eigenvalues; /* the energies of the columns */
    double complex zero_forced[BP_MAX_SOURCES];
    double leak_variances[BP_MAX_SOURCES];      /* of `zero_forced` */
    double complex coordinates[BP_MAX_SOURCES]; /* of a in the columns: a^H column / eigenvalue */
    double outside_energy;                      /* of a, outside their span */
    double response_energy, element_power;      /* |a|^2, and that over M */
    double response_variance;                   /* of one entry of e */
    double noise_power, snapshot_count;
} bp_waveform_measurements;

typedef struct bp_waveform_posterior {
    double complex waveform[BP_MAX_SOURCES];
    double complex covariance[BP_MAX_SOURCES * BP_MAX_SOURCES]; /* of its error: (K, K), unpadded */
    double complex mix[BP_MAX_SOURCES];                         /* b = data mix, within the span */
    bool is_detected; /* waveform . mix = 1; otherwise the waveform is negligible */
} bp_waveform_posterior;

/* Combines the measurements by iteratively reweighted least squares. */
void bp_estimate_waveform(const bp_waveform_measurements *measured, bp_waveform_posterior *posterior);

/* Scales the waveform so that waveform . mix = 1. */
void bp_normalise_waveform(size_t column_count, bp_waveform_posterior *posterior);

/* The part of the error that is orthogonal to the waveform is interference at the beam's output. With P that
 * projector, its power has the mean tr(P C) and the standard deviation |P C P|_F. */
typedef struct bp_leak {
    double power, deviation;
} bp_leak;

bp_leak bp_compute_leak(size_t column_count, const bp_waveform_posterior *posterior);

#endif

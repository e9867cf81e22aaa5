/* Second-order blind identification. Sources with different spectra can be separated by the order of the
 * snapshots, whatever their responses are. */
#ifndef BP_BEAM_ROBUST_TEMPORAL_H
#define BP_BEAM_ROBUST_TEMPORAL_H

#include "beam/robust/sources.h"
#include "beam/robust/waveform.h"

typedef struct bp_temporal {
    const bp_dense_kernels *dense;
    size_t capacity; /* snapshots */
    size_t row_count, length;
    double complex *rows;   /* (K, length): the snapshots in the coordinates of the fit's columns */
    double complex *output; /* (length): a waveform times the rows */
    double complex *innovation;
    double complex *weights;     /* (K, M): from a snapshot to those coordinates */
    double complex *chunk;       /* (M, a few snapshots) */
    double complex *covariances; /* (lag, 2, K, K): lagged and unlagged */
} bp_temporal;

/* For frames of `snapshot_count` snapshots. The caller checks the arena. */
void bp_temporal_create(bp_temporal *temporal, const bp_wave_fit *fit, size_t snapshot_count,
                        bp_arena *arena);

/* Loads the rows, for up to `max_length` snapshots. False if the frame has too few ordered snapshots, or if
 * they are temporally white. */
bool bp_load_time_series(bp_temporal *temporal, const bp_sources *sources, size_t max_length);

/* The fraction of the snapshots that count as independent for the sample correlation between `waveform` and
 * the other sources. */
double bp_estimate_independent_fraction(bp_temporal *temporal, const double complex *waveform);

/* Updates the waveform and its variances. */
void bp_refine_waveform(bp_temporal *temporal, bp_waveform_posterior *posterior);

#endif

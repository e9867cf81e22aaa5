/* A frame's sample covariance R = X X^H / snapshot_count, with dead-element detection. */
#ifndef BP_BEAM_MODEL_COVARIANCE_H
#define BP_BEAM_MODEL_COVARIANCE_H

#include "beam/model/manifold.h"
#include <beampath/results.h>

typedef struct bp_sample_covariance {
    const bp_manifold *manifold;
    double mean_power;       /* of the live elements; the data is normalised by it */
    double *element_powers;  /* after normalisation */
    double snapshot_count;   /* NaN if unknown */
    double eigenvalue_floor; /* smaller eigenvalues are lost to input rounding */
    bool *is_dead;           /* the data of dead elements is set to zero */
    size_t live_count;
    size_t isolated_count; /* live elements that are far below the strongest and incoherent with all others */

    /* The caller's snapshots in their order, element_count x recording_length. The length is 0 without any.
     */
    const float complex *recording;
    size_t recording_length;

    /* With more than BP_MAX_KERNEL_ELEMENTS elements and fewer snapshots than elements, `covariance` is not
     * formed: R is the sum of x x^H over `snapshots`. Otherwise stored_count is 0. */
    double complex *covariance; /* element_count x element_count */
    double complex *snapshots;  /* stored_count x element_count */
    size_t stored_count;
} bp_sample_covariance;

/* The caller checks the arena. */
void bp_covariance_create(bp_sample_covariance *sample, const bp_manifold *manifold, bp_arena *arena);

/* `snapshots` is element_count x length. One with a NaN is skipped, unless that element is mostly NaN. */
bp_outcome bp_estimate_covariance(bp_sample_covariance *sample, const float complex *snapshots,
                                  size_t length);
bp_outcome bp_load_covariance(bp_sample_covariance *sample, const float complex *matrix,
                              double snapshot_count);

/* For --no-data: every element is live, and there is no covariance. */
void bp_clear_covariance(bp_sample_covariance *sample);

/* Copies `source` with element n divided by scales[n]. */
void bp_rescale_covariance(bp_sample_covariance *sample, const bp_sample_covariance *source,
                           const double *scales);

#endif

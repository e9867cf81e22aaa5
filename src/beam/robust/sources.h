/* Finds the sources in a covariance: their subspace, the plane waves in it, and the array's errors. It needs
 * no look direction. */
#ifndef BP_BEAM_ROBUST_SOURCES_H
#define BP_BEAM_ROBUST_SOURCES_H

#include "beam/robust/polarity.h"
#include "beam/robust/self_calibration.h"
#include "beam/robust/whitening.h"

typedef enum bp_source_model {
    BP_SOURCES_PLANE_WAVES,  /* on the nominal array, they explain the data to the noise */
    BP_SOURCES_ARRAY_ERRORS, /* fitted errors explain most of the rest */
    BP_SOURCES_SUBSPACE,     /* a significant residual remains */
    BP_SOURCES_UNRESOLVED,   /* no noise subspace to fit against: the fit has columns but no waves */
} bp_source_model;

/* Everything refers to the whitened data. */
typedef struct bp_sources {
    bp_whitening whitening;
    bp_wave_fit fit;
    bp_self_calibration *calibration;

    bp_source_model model;
    bool is_snapshot_fit; /* the columns are the snapshots' whole span, since too few show the noise */
    double noise_floor;   /* of the covariance model, whose eigenvalues are this plus the excess below */
    double unexplained;   /* fraction of the sources' power that waves on the nominal array leave, or NaN */
    double nominal_variances[BP_MAX_SOURCES]; /* of each column's residual, before self-calibration */
    bp_polarity polarity;
    bool has_direction_covariance;      /* bp_get_direction_variance is valid */
    bool is_determined[BP_MAX_SOURCES]; /* for each wave: the data determines its direction */
    size_t undetermined_count;
    bool is_validated; /* the waves are the sources, to the noise */
} bp_sources;

/* `sources` must not move afterwards. The caller checks the arena. */
void bp_sources_create(bp_sources *sources, const bp_manifold *manifold, bp_arena *arena);

/* `gains` are the elements' nominal gains, zero for dead ones. `space` must last as long as the result. */
void bp_find_sources(bp_sources *sources, const bp_eigendecomposition *eigen, const bp_direction_space *space,
                     const double complex *gains);

/* Whether plane waves on the nominal array reach the noise level with enough degrees of freedom to spare. */
static inline bool bp_is_fit_verified(const bp_sources *sources) {
    return sources->model == BP_SOURCES_PLANE_WAVES && sources->fit.dof >= min_validating_dof;
}

/* The variance of beam^H (the response of `wave`) that the uncertainty of the fitted parameters causes. */
double bp_compute_response_variance(const bp_sources *sources, const double complex *beam, size_t wave);

/* The power of eigenvalue `index` over `noise_floor`, with the sampling spread of the noise removed. */
double bp_get_excess_power(const bp_sources *sources, size_t index);

typedef struct bp_spatial_peak {
    double point[2], power;
} bp_spatial_peak;

/* For unresolved sources: the significant peaks of the Bartlett spectrum. Writes up to BP_MAX_SOURCES. */
size_t bp_find_bartlett_peaks(bp_sources *sources, bp_spatial_peak *found);

#endif

/* Eigendecomposition of a frame's sample covariance, restricted to its live elements. */
#ifndef BP_BEAM_MODEL_EIGENDECOMPOSITION_H
#define BP_BEAM_MODEL_EIGENDECOMPOSITION_H

#include "beam/model/covariance.h"
#include "linalg/hermitian.h"

typedef struct bp_eigendecomposition {
    const bp_sample_covariance *sample;
    size_t size;             /* number of live elements */
    size_t rank;             /* later values are zero (too few snapshots) and have no vectors */
    double *values;          /* in descending order */
    double eigenvalue_floor; /* smaller eigenvalues are not resolved */

    bp_eigensolver *solver;
    double complex *matrix, *reduced_vector;
} bp_eigendecomposition;

/* The caller checks the arena. */
void bp_eigendecomposition_create(bp_eigendecomposition *eigen, size_t element_count, bp_arena *arena);

/* Returns BP_FRAME_OK or BP_FRAME_NOT_POSITIVE. */
bp_outcome bp_decompose_covariance(bp_eigendecomposition *eigen, const bp_sample_covariance *sample);

/* Writes the unit eigenvector `index`: element_count entries, zero for dead elements. */
void bp_expand_eigenvector(const bp_eigendecomposition *eigen, size_t index, double complex *vector);

#endif

/* Builds the codebooks (weights and delays) of the coarse search. Callers check the arena for failure. */
#ifndef BP_PATHS_SEARCH_GRID_CODEBOOK_H
#define BP_PATHS_SEARCH_GRID_CODEBOOK_H

#include "array/direction_space.h"
#include "paths/search_grid/search_kernels.h"

/* Returns the planes, whose x, y and z the caller fills in, or nullptr. */
float *bp_aperture_allocate(bp_aperture *aperture, size_t count, bp_arena *arena);

/* curvature = 4 pi^2 mean(p p^T) over the points p: the quadratic form of the mean square phase. */
void bp_compute_phase_curvature(const bp_aperture *aperture, double curvature[3][3]);

/* Allocates `count` beams with zero weights and shifts. */
void bp_codebook_allocate(bp_codebook *codebook, const bp_aperture *aperture, size_t count, bp_arena *arena);

typedef struct bp_codebook_source {
    const bp_search_kernels *kernels;
    const bp_aperture *aperture; /* in wavelengths from its centroid */
    double taps_per_wavelength;
} bp_codebook_source;

void bp_codebook_create(bp_codebook *codebook, const bp_codebook_source *source,
                        const bp_direction *directions, size_t count, bp_arena *arena);

/* Builds a two-stage (subarray) codebook, and reorders `directions`. Returns false unless the array consists
 * of translated copies of its first elements, and the factorisation at least halves the cost. */
bool bp_codebook_create_two_stage(bp_codebook *codebook, const bp_codebook_source *source,
                                  bp_direction *directions, size_t count, bp_arena *arena);

#endif

/* Signal-subspace estimation by frequency smoothing, for 3D-MUSIC and 3D-ESPRIT.
 *
 * Adjacent tones are summed, decimating as far as the distance range allows, and sliding windows of the
 * result are the snapshots. Smoothing is only over frequency, and over a small part of the band: a wideband
 * path's response changes with a subarray shift or a large frequency shift, which would raise the rank. */
#ifndef BP_PATHS_SEARCH_SUBSPACE_SUBSPACE_H
#define BP_PATHS_SEARCH_SUBSPACE_SUBSPACE_H

#include "linalg/hermitian.h"
#include "paths/clean/peak_search.h"
#include "paths/search/subspace/kernels.h"

constexpr int bp_max_snapshots = 32;

/* At tone l of a window, a path has the phase 2 pi (advance + f (advance taps_per_wavelength - delay)), with
 *   f = first_frequency + l frequency_step, advance = pair position . u, delay = tap - middle_tap. */
typedef struct bp_smoothing {
    const bp_link *link;
    size_t decimation, decimated_count, snapshot_count, window;
    size_t size;                                        /* of a snapshot: window times pair_count */
    size_t decimated_pitch, window_pitch;               /* row strides per pair */
    double middle_tap, first_frequency, frequency_step; /* frequencies are in cycles per tap */
    double complex *centring; /* per tone: the phasor that shifts middle_tap to zero delay */
    const bp_dense_kernels *dense;
    const bp_subspace_kernels *kernels;
} bp_smoothing;

/* Method of snapshots: each basis vector is stored as a linear combination of the snapshots. */
typedef struct bp_subspace {
    const bp_smoothing *smoothing;
    size_t rank;
    double complex *basis; /* (rank, snapshot): coefficients of orthonormal vectors */
    size_t path_count;
    bp_path_parameters paths[bp_max_snapshots];

    /* Entry (i, j) is the inner product of the windows at decimated tones i and j, without their last tone.
     * Indices run from 0 to snapshot_count inclusive. */
    double complex (*short_gram)[bp_max_snapshots + 1];

    bp_complex *decimated;                    /* (pair, decimated tone) */
    double complex *first_tones, *last_tones; /* (snapshot, pair): first and last tone of each window */
    double complex *row, *gram;
    bp_complex *tones;
    bp_eigensolver *solver;
} bp_subspace;

/* Also lowers estimator->max_paths. */
bp_status bp_smoothing_create(bp_smoothing *smoothing, bp_estimator *estimator, const char *method,
                              bp_arena *arena, bp_error *error);

void bp_subspace_create(bp_subspace *subspace, const bp_smoothing *smoothing, bp_arena *arena);

/* Sets `rank` (from --paths or from the eigenvalues) and `basis`, and clears `paths`. */
void bp_subspace_estimate(bp_subspace *subspace, const bp_clean_state *state);

/* window[window_pitch] = sum over snapshots i of weights[i] snapshot_i, for one pair. */
void bp_subspace_combine(const bp_subspace *subspace, const double complex *weights, size_t pair,
                         bp_complex *window);

/* Removes and returns the entry of `paths` with the highest residual power at its delay. */
bp_peak bp_subspace_pop_peak(bp_subspace *subspace, const bp_clean_state *state);

/* The direction in a line array's search range that is nearest to the direction cosine `cosine`. */
bp_direction bp_make_line_direction(const bp_direction_space *space, double cosine);

#endif

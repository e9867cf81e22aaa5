/* SIMD kernels of a scan: projection into its region, and refinement of grid peaks by quadratic fits. */
#ifndef BP_BEAM_SCAN_PEAK_REFINEMENT_H
#define BP_BEAM_SCAN_PEAK_REFINEMENT_H

#include "beam/scan/pattern_evaluator.h"

/* An elliptical boundary: of the main-lobe exclusion zone, or of the visible region. */
typedef struct bp_boundary {
    float centre[2], radius[2];
    float outward; /* 1 if the region is outside the ellipse, otherwise -1 */
} bp_boundary;

typedef struct bp_region {
    int dimensions;
    float step[2]; /* of the grid */
    size_t boundary_count;
    bp_boundary boundaries[2];
} bp_region;

/* Finite-difference points for the gradient and Hessian at a candidate; 1-D uses the first three. */
constexpr int BP_STENCIL_SIZE = 6;

typedef struct bp_peak_candidates {
    bp_points points;
    float *spacing;        /* of each stencil, in grid steps */
    int32_t *left_stencil; /* the last step ended outside the stencil */
    int32_t *is_on_boundary;
} bp_peak_candidates;

typedef struct bp_peak_kernels {
    /* Projects `points` into the region. Sets `power` to 1 for a move of at most one grid step, else 0. */
    void (*project_points)(const bp_region *region, const bp_points *points);

    /* Flags the grid cells that are adjacent to a peak and exceed min_ratio times the maximum power. `power`
     * is negative outside the region, and in one row plus one vector of padding at each end. */
    void (*flag_peaks)(const bp_region *region, size_t cell_count, size_t column_count, const float *power,
                       float min_ratio, int32_t *flags);

    /* Writes the stencil points around each candidate. */
    void (*build_stencils)(const bp_region *region, const bp_peak_candidates *candidates,
                           bp_points *stencils);

    /* Newton step: moves each candidate toward the maximum of its fitted quadratic, within the region. */
    void (*refine_peaks)(const bp_region *region, const bp_points *stencils,
                         const bp_peak_candidates *candidates);

    /* Writes the indices of `points` to `order`, by descending power. */
    void (*sort_by_power)(const bp_points *points, uint32_t *order);
} bp_peak_kernels;
BP_DECLARE_KERNELS(bp_peak_kernels)

#endif

/* Finds the peaks of a pattern over a direction space, by a grid search and local refinement. */
#ifndef BP_BEAM_SCAN_H
#define BP_BEAM_SCAN_H

#include "beam/scan/pattern_evaluator.h"

typedef struct bp_lobe {
    double point[2];
    double power;
    bool is_on_boundary; /* a constrained maximum: the pattern rises beyond the region's boundary */
} bp_lobe;

typedef struct bp_scan bp_scan;

/* Whether the aperture is small enough for the grid to fit its size limit. If not, scans find no peaks. */
bool bp_scan_is_possible(const bp_manifold *manifold);

/* The caller checks the arena. */
bp_scan *bp_scan_create(const bp_manifold *manifold, size_t max_peaks, bp_arena *arena);

/* Builds the grid over `space`. `mainlobe` is nullptr, or the semi-axes in direction cosines of an ellipse to
 * exclude around the look direction; it must be the same in every call. */
void bp_scan_set_region(bp_scan *scan, const bp_direction_space *space, const double mainlobe[2]);

/* The grid spacing along each axis: a fraction of a sidelobe's width. */
const double *bp_scan_get_step(const bp_scan *scan);

/* The squared distance between two points, in grid steps. */
static inline double bp_compute_squared_steps(const double step[2], const double a[2], const double b[2]) {
    return bp_square((a[0] - b[0]) / step[0]) + bp_square((a[1] - b[1]) / step[1]);
}

/* Returns the number of `peaks` with at least min_ratio times the highest power, in descending order.
 * Slightly lower ones may be included. They are valid until the next call. */
size_t bp_scan_find_peaks(bp_scan *scan, const bp_pattern_weights *pattern, double min_ratio,
                          const bp_lobe **peaks);

#endif

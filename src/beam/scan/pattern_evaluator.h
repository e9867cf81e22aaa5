/* Evaluates an array's power pattern at many points of a direction space, in single precision. */
#ifndef BP_BEAM_SCAN_PATTERN_EVALUATOR_H
#define BP_BEAM_SCAN_PATTERN_EVALUATOR_H

#include "beam/model/manifold.h"

/* The pattern is the sum over `vectors` z of |z^T a(u)|^2, where the steering vector a includes `gains`. */
typedef struct bp_pattern_weights {
    const double complex *gains;
    size_t vector_count;
    const double complex *vectors;
    bool is_normalised; /* divide by |a(u)|^2 */
} bp_pattern_weights;

/* Points of a direction space. The arrays are padded to a multiple of BP_MAX_LANES. */
typedef struct bp_points {
    size_t count;
    float *x, *y, *power;
} bp_points;

/* The caller checks the arena. */
bp_points bp_points_create(size_t capacity, bp_arena *arena);

/* Weight vectors evaluated in one pass over the elements, and lattice rows that are summed together. */
constexpr int BP_VECTORS_PER_PASS = 4;
constexpr int BP_LATTICE_ROWS = 4;

/* The array geometry and weights in the kernels' layout. */
typedef struct bp_scan_geometry {
    bool is_sphere;
    size_t element_count;
    float (*positions)[3]; /* wavelengths, in the basis of the direction space */

    /* Unless column_count is 0, element n is offset from element 0 by
     *   (n % column_count) column_step + (n / column_count) row_step. */
    size_t column_count;
    float column_step[3], row_step[3];

    size_t vector_count, stride; /* vectors are zero-padded to whole groups of rows */
    float complex *vectors;
} bp_scan_geometry;

typedef struct bp_evaluator_kernels {
    /* Adds to each point's power the sum over vectors z of |sum of z_n exp(j 2 pi p_n.u)|^2. */
    void (*add_power)(const bp_scan_geometry *geometry, const bp_points *points);
} bp_evaluator_kernels;
BP_DECLARE_KERNELS(bp_evaluator_kernels)

typedef struct bp_pattern_evaluator {
    const bp_manifold *manifold;
    const bp_evaluator_kernels *kernels;
    bp_direction_space space;
    bp_scan_geometry geometry;
    const bp_pattern_weights *pattern;
    double complex *response;

    /* Interpolating element patterns is slow, so the grid's steering vectors are cached if they fit. */
    const bp_points *grid;
    float complex *grid_responses; /* without the gains */
} bp_pattern_evaluator;

/* For a grid of up to `grid_capacity` points. The caller checks the arena. */
void bp_evaluator_create(bp_pattern_evaluator *evaluator, const bp_manifold *manifold, size_t grid_capacity,
                         bp_arena *arena);

/* `grid` is the point set to cache; it must stay unchanged until the next call. */
void bp_evaluator_set_space(bp_pattern_evaluator *evaluator, const bp_direction_space *space,
                            const bp_points *grid);

/* `pattern` must outlive the calls to bp_evaluate_pattern. */
void bp_evaluator_set_weights(bp_pattern_evaluator *evaluator, const bp_pattern_weights *pattern);

/* Writes points->power. */
void bp_evaluate_pattern(bp_pattern_evaluator *evaluator, const bp_points *points);

#endif

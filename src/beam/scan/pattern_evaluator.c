#include "beam/scan/pattern_evaluator.h"

#include <beampath/beam.h>
#include <string.h>

constexpr int max_cached_responses = 1 << 22;

/* In wavelengths; comparable to the single-precision position error in a large array. */
constexpr double lattice_tolerance = 1e-6;

bp_points bp_points_create(size_t capacity, bp_arena *arena) {
    size_t padded = bp_round_up(capacity, BP_MAX_LANES);
    return (bp_points){0, BP_NEW(arena, float, padded), BP_NEW(arena, float, padded),
                       BP_NEW(arena, float, padded)};
}

/* Number of leading elements that lie on a regular lattice with `columns` elements per row. */
static size_t count_on_lattice(const bp_manifold *manifold, size_t columns) {
    for (size_t n = 0; n < manifold->element_count; n++)
        for (int axis = 0; axis < 3; axis++) {
            const double *p = manifold->positions[axis];
            size_t row = n / columns, column = n % columns;
            double expected =
                p[0] + (double)column * (p[1] - p[0]) + (row ? (double)row * (p[columns] - p[0]) : 0);
            if (fabs(p[n] - expected) > lattice_tolerance)
                return n;
        }
    return manifold->element_count;
}

/* Elements per row, or 0 for an irregular array. A uniform line is folded into BP_LATTICE_ROWS rows. */
static size_t find_lattice_columns(const bp_manifold *manifold) {
    size_t count = manifold->element_count;
    if (count < BP_LATTICE_ROWS)
        return 0;
    size_t columns = count_on_lattice(manifold, count);
    if (columns == count)
        return (count + BP_LATTICE_ROWS - 1) / BP_LATTICE_ROWS;
    return columns > 1 && count_on_lattice(manifold, columns) == count ? columns : 0;
}

void bp_evaluator_create(bp_pattern_evaluator *evaluator, const bp_manifold *manifold, size_t grid_capacity,
                         bp_arena *arena) {
    size_t count = manifold->element_count, columns = find_lattice_columns(manifold);
    size_t stride = columns > 0 ? bp_round_up(count, BP_LATTICE_ROWS * columns) : count;
    *evaluator = (bp_pattern_evaluator){
        .manifold = manifold,
        .kernels = bp_evaluator_kernels_for(bp_get_best_isa()),
        .geometry = {.is_sphere = manifold->resolves_sphere,
                     .element_count = count,
                     .positions = bp_arena_alloc(arena, count, sizeof(float[3])),
                     .column_count = columns,
                     .stride = stride,
                     .vectors = BP_NEW(arena, float complex, (BP_VECTORS_PER_PASS * stride))},
        .response = BP_NEW(arena, double complex, count)};
    if (manifold->array.pattern && grid_capacity * count <= max_cached_responses)
        evaluator->grid_responses = BP_NEW(arena, float complex, (grid_capacity * count));
}

static void compute_response(bp_pattern_evaluator *evaluator, const double complex *gains,
                             const bp_points *points, size_t i) {
    double u[3];
    bp_unproject(&evaluator->space, (double[]){points->x[i], points->y[i]}, u);
    bp_compute_response(evaluator->manifold, gains, u, evaluator->response);
}

static void cache_grid_responses(bp_pattern_evaluator *evaluator, const bp_points *grid) {
    size_t count = evaluator->manifold->element_count;
    double complex ones[BP_BEAM_MAX_ELEMENTS];
    for (size_t n = 0; n < count; n++)
        ones[n] = 1;
    evaluator->grid = grid;
    for (size_t i = 0; i < grid->count; i++) {
        compute_response(evaluator, ones, grid, i);
        for (size_t n = 0; n < count; n++)
            evaluator->grid_responses[i * count + n] = (float complex)evaluator->response[n];
    }
}

void bp_evaluator_set_space(bp_pattern_evaluator *evaluator, const bp_direction_space *space,
                            const bp_points *grid) {
    const bp_manifold *manifold = evaluator->manifold;
    bp_scan_geometry *geometry = &evaluator->geometry;
    evaluator->space = *space;
    if (evaluator->grid_responses)
        cache_grid_responses(evaluator, grid);
    for (int i = 0; i < 3; i++) {
        const double *axis = space->basis[i];
        for (size_t n = 0; n < manifold->element_count; n++)
            geometry->positions[n][i] = (float)bp_project_element(manifold, n, axis);
        if (geometry->column_count > 0) {
            double first = bp_project_element(manifold, 0, axis);
            geometry->column_step[i] = (float)(bp_project_element(manifold, 1, axis) - first);
            geometry->row_step[i] =
                (float)(bp_project_element(manifold, geometry->column_count, axis) - first);
        }
    }
}

/* Copies up to BP_VECTORS_PER_PASS vectors, from index `first`, to the kernels' buffer. */
static void load_vectors(bp_pattern_evaluator *evaluator, size_t first) {
    const bp_pattern_weights *pattern = evaluator->pattern;
    bp_scan_geometry *geometry = &evaluator->geometry;
    size_t count = geometry->element_count;
    double scale = pattern->is_normalised ? 1 / sqrt(bp_energy(count, pattern->gains)) : 1;
    geometry->vector_count = bp_min_size(BP_VECTORS_PER_PASS, pattern->vector_count - first);
    for (size_t v = 0; v < geometry->vector_count; v++)
        for (size_t n = 0; n < count; n++)
            geometry->vectors[v * geometry->stride + n] =
                (float complex)(scale * pattern->gains[n] * pattern->vectors[(first + v) * count + n]);
}

void bp_evaluator_set_weights(bp_pattern_evaluator *evaluator, const bp_pattern_weights *pattern) {
    evaluator->pattern = pattern;
    load_vectors(evaluator, 0);
}

static void evaluate_with_element_patterns(bp_pattern_evaluator *evaluator, const bp_points *points) {
    const bp_pattern_weights *pattern = evaluator->pattern;
    size_t count = evaluator->manifold->element_count;
    for (size_t i = 0; i < points->count; i++) {
        if (points == evaluator->grid)
            for (size_t n = 0; n < count; n++)
                evaluator->response[n] = pattern->gains[n] * evaluator->grid_responses[i * count + n];
        else
            compute_response(evaluator, pattern->gains, points, i);
        double power = 0;
        for (size_t v = 0; v < pattern->vector_count; v++)
            power += bp_power(bp_dot_unconjugated(count, pattern->vectors + v * count, evaluator->response));
        if (pattern->is_normalised && power > 0)
            power /= bp_energy(count, evaluator->response);
        points->power[i] = (float)power;
    }
}

void bp_evaluate_pattern(bp_pattern_evaluator *evaluator, const bp_points *points) {
    size_t vector_count = evaluator->pattern->vector_count;
    if (evaluator->manifold->array.pattern) {
        evaluate_with_element_patterns(evaluator, points);
        return;
    }
    memset(points->power, 0, bp_round_up(points->count, BP_MAX_LANES) * sizeof *points->power);
    for (size_t first = 0; first < vector_count; first += BP_VECTORS_PER_PASS) {
        if (vector_count > BP_VECTORS_PER_PASS)
            load_vectors(evaluator, first);
        evaluator->kernels->add_power(&evaluator->geometry, points);
    }
}

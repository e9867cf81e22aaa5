#include "beam/scan/pattern_evaluator.h"

#include "simd/vector.h"

typedef struct directions {
    bp_vec x, y, z;
} directions;

/* SIMD form of bp_compute_cosines. */
BP_INLINE directions load_directions(const bp_scan_geometry *geometry, const bp_points *points,
                                     size_t first) {
    bp_vec x = bp_load(points->x + first), y = bp_load(points->y + first), squared = x * x + y * y;
    if (!geometry->is_sphere)
        return (directions){x, y, bp_vec_sqrt(bp_select(squared < 1, 1 - squared, bp_splat(0)))};
    bp_vec angle = bp_vec_sqrt(squared);
    bp_cvec phasor = bp_vec_cis(angle * (float)(0.5 / M_PI));
    bp_vec scale = bp_select(angle > 0, phasor.im / angle, bp_splat(1));
    return (directions){scale * x, scale * y, phasor.re};
}

BP_INLINE bp_cvec compute_phasor(const float position[3], directions u) {
    return bp_vec_cis(position[0] * u.x + position[1] * u.y + position[2] * u.z);
}

BP_INLINE void add_irregular_power(const bp_scan_geometry *geometry, size_t vector_count,
                                   const bp_points *points) {
    for (size_t i = 0; i < points->count; i += BP_LANES) {
        directions u = load_directions(geometry, points, i);
        bp_cvec fields[BP_VECTORS_PER_PASS] = {};
        for (size_t n = 0; n < geometry->element_count; n++) {
            bp_cvec phasor = compute_phasor(geometry->positions[n], u);
            for (size_t v = 0; v < vector_count; v++)
                fields[v] = bp_cvec_add_product(fields[v], phasor,
                                                bp_cvec_splat(geometry->vectors[v * geometry->stride + n]));
        }
        bp_vec sum = bp_load(points->power + i);
        for (size_t v = 0; v < vector_count; v++)
            sum += bp_cvec_power(fields[v]);
        bp_store(points->power + i, sum);
    }
}

/* On a lattice the array factor is a polynomial in two phasors, evaluated by Horner's rule. */
BP_INLINE bp_cvec evaluate_lattice(const bp_scan_geometry *geometry, const float complex *vector,
                                   bp_cvec column_phasor, bp_cvec row_phasor) {
    size_t columns = geometry->column_count;
    bp_cvec field = {};
    for (size_t end = geometry->stride; end > 0; end -= BP_LATTICE_ROWS * columns) {
        bp_cvec rows[BP_LATTICE_ROWS];
        for (size_t row = 0; row < BP_LATTICE_ROWS; row++)
            rows[row] = bp_cvec_splat(vector[end - row * columns - 1]);
        for (size_t offset = 2; offset <= columns; offset++)
            for (size_t row = 0; row < BP_LATTICE_ROWS; row++)
                rows[row] = bp_cvec_add_product(bp_cvec_splat(vector[end - row * columns - offset]),
                                                column_phasor, rows[row]);
        for (size_t row = 0; row < BP_LATTICE_ROWS; row++)
            field = bp_cvec_add_product(rows[row], row_phasor, field);
    }
    return field;
}

static void add_lattice_power(const bp_scan_geometry *geometry, const bp_points *points) {
    for (size_t i = 0; i < points->count; i += BP_LANES) {
        directions u = load_directions(geometry, points, i);
        bp_cvec column_phasor = compute_phasor(geometry->column_step, u),
                row_phasor = compute_phasor(geometry->row_step, u);
        bp_vec sum = bp_load(points->power + i);
        for (size_t v = 0; v < geometry->vector_count; v++)
            sum += bp_cvec_power(evaluate_lattice(geometry, geometry->vectors + v * geometry->stride,
                                                  column_phasor, row_phasor));
        bp_store(points->power + i, sum);
    }
}

/* A compile-time vector_count keeps the accumulators in registers. */
static void add_power(const bp_scan_geometry *geometry, const bp_points *points) {
    if (geometry->column_count > 0)
        add_lattice_power(geometry, points);
    else if (geometry->vector_count == 1)
        add_irregular_power(geometry, 1, points);
    else if (geometry->vector_count == 2)
        add_irregular_power(geometry, 2, points);
    else if (geometry->vector_count == 3)
        add_irregular_power(geometry, 3, points);
    else
        add_irregular_power(geometry, BP_VECTORS_PER_PASS, points);
}

BP_DEFINE_KERNELS(bp_evaluator_kernels) = {add_power};

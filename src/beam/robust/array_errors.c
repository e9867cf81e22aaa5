#include "beam/robust/array_errors.h"

#include "beam/robust/tuning.h"
#include <float.h>
#include <string.h>

/* On a cubic lattice an element has 12 next-nearest neighbours, and each pair is listed once. */
static size_t get_pair_capacity(const bp_manifold *manifold) { return 6 * manifold->element_count; }

static double compute_squared_distance(const bp_manifold *manifold, size_t n, size_t m) {
    double *const *positions = manifold->positions;
    return bp_square(positions[0][n] - positions[0][m]) + bp_square(positions[1][n] - positions[1][m]) +
           bp_square(positions[2][n] - positions[2][m]);
}

/* Lists the nearest pairs whose squared distance exceeds `lower_limit`, and returns their upper limit. */
static double find_neighbours(const bp_manifold *manifold, double lower_limit, bp_element_pairs *neighbours) {
    double upper_limit = INFINITY;
    for (int pass = 0; pass < 2; pass++)
        for (size_t n = 0; n < manifold->element_count; n++)
            for (size_t m = 0; m < n; m++) {
                double distance = compute_squared_distance(manifold, n, m);
                if (distance <= lower_limit || distance > upper_limit)
                    continue;
                if (pass == 0)
                    upper_limit = bp_min(upper_limit, bp_square(neighbour_distance_ratio) * distance);
                else if (neighbours->count < get_pair_capacity(manifold))
                    memcpy(neighbours->pairs[neighbours->count++], (uint16_t[]){(uint16_t)n, (uint16_t)m},
                           sizeof *neighbours->pairs);
            }
    return upper_limit;
}

void bp_array_errors_create(bp_array_errors *errors, const bp_manifold *manifold, bp_arena *arena) {
    *errors =
        (bp_array_errors){.element_count = manifold->element_count,
                          .max_kind_count = BP_POSITION_ERROR + manifold->dimensions + 1,
                          .coupled = BP_NEW(arena, double complex, manifold->element_count),
                          .values = bp_arena_alloc(arena, manifold->element_count, sizeof *errors->values)};
    double limit = -1;
    for (size_t i = 0; i < BP_COUPLING_CLASSES; i++) {
        bp_element_pairs *neighbours = &errors->neighbours[i];
        neighbours->pairs = bp_arena_alloc(arena, get_pair_capacity(manifold), sizeof *neighbours->pairs);
        if (neighbours->pairs)
            limit = find_neighbours(manifold, limit, neighbours);
    }
}

void bp_reset_array_errors(bp_array_errors *errors, const bp_direction_space *space,
                           const double complex *nominal_gains) {
    errors->space = space;
    errors->nominal_gains = nominal_gains;
    errors->kind_count = 0;
    memset(errors->coupling, 0, sizeof errors->coupling);
    memset(errors->values, 0, errors->element_count * sizeof *errors->values);
}

/* Linear in its parameters, so that a fit can pass through zero to the opposite sign. */
static double complex get_element_gain(const bp_array_errors *errors, size_t n) {
    return CMPLX(1 + errors->values[n][BP_AMPLITUDE_ERROR], errors->values[n][BP_PHASE_ERROR]);
}

/* The factor of each displacement in the phase. A line has no second axis. */
static void compute_displacement_cosines(const bp_array_errors *errors, const double point[2],
                                         double cosines[3]) {
    bp_compute_cosines(errors->space, point, cosines);
    if (errors->space->dimensions == 1)
        cosines[1] = cosines[2];
}

static void add_coupling(const bp_element_pairs *neighbours, double complex coupling,
                         const double complex *response, double complex *sum) {
    for (size_t i = 0; i < neighbours->count; i++) {
        size_t n = neighbours->pairs[i][0], m = neighbours->pairs[i][1];
        sum[n] += coupling * response[m];
        sum[m] += coupling * response[n];
    }
}

static void apply_element_gains(const bp_array_errors *errors, const double complex *input,
                                double complex *output) {
    for (size_t n = 0; n < errors->element_count; n++)
        output[n] = errors->nominal_gains[n] == 0 ? 0 : get_element_gain(errors, n) * input[n];
}

void bp_apply_array_errors(const bp_array_errors *errors, const double point[2], double complex *response) {
    double cosines[3];
    compute_displacement_cosines(errors, point, cosines);
    for (size_t n = 0; n < errors->element_count && errors->kind_count > BP_POSITION_ERROR; n++) {
        double angle = bp_dot3(errors->values[n] + BP_POSITION_ERROR, cosines);
        /* The (2,2) Pade approximant of exp(j angle). */
        double complex half = CMPLX(1 - angle * angle / 12, angle / 2);
        response[n] *= half * half * (1 / bp_power(half));
    }
    memcpy(errors->coupled, response, errors->element_count * sizeof *response);
    for (size_t i = 0; i < BP_COUPLING_CLASSES; i++)
        add_coupling(&errors->neighbours[i], CMPLX(errors->coupling[2 * i], errors->coupling[2 * i + 1]),
                     response, errors->coupled);
    apply_element_gains(errors, errors->coupled, response);
}

void bp_differentiate_element_errors(const bp_array_errors *errors, const double point[2],
                                     const double complex *response, double complex *derivatives) {
    double cosines[3];
    compute_displacement_cosines(errors, point, cosines);
    for (size_t n = 0; n < errors->element_count; n++, derivatives += errors->kind_count) {
        double complex gain = get_element_gain(errors, n);
        double complex input = response[n] * conj(gain) * (1 / (bp_power(gain) + DBL_MIN));
        derivatives[BP_AMPLITUDE_ERROR] = input;
        derivatives[BP_PHASE_ERROR] = CMPLX(-cimag(input), creal(input));
        for (size_t axis = 0; axis < 3 && BP_POSITION_ERROR + axis < errors->kind_count; axis++)
            derivatives[BP_POSITION_ERROR + axis] =
                cosines[axis] * CMPLX(-cimag(response[n]), creal(response[n]));
    }
}

void bp_differentiate_coupling(const bp_array_errors *errors, size_t coupling_class,
                               const double complex *nominal, double complex *derivative) {
    memset(derivative, 0, errors->element_count * sizeof *derivative);
    add_coupling(&errors->neighbours[coupling_class], 1, nominal, derivative);
    apply_element_gains(errors, derivative, derivative);
}

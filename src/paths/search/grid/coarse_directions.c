#include "paths/search/grid/coarse_directions.h"

#include "linalg/dense.h"

/* These give about five coarse directions per beamwidth, and bounds that prune most noise-only points. */
constexpr double max_gain = 1.03;
constexpr double max_error = 0.015;

/* Ridge regularisation, for nearly collinear columns. */
constexpr double ridge = 1e-9;

typedef struct interpolation_test {
    const bp_grid_tables *tables;
    const bp_dense_kernels *dense;
    int side;
    size_t size; /* entries per column */
    double complex *endpoints,
        *interior; /* columns of two coarse directions, and of a direction between them */
} interpolation_test;

static void read_column(const interpolation_test *test, size_t direction, double complex *column) {
    for (size_t row = 0; row < test->size; row++)
        column[row] = bp_get_split_entry(test->tables->steering[test->side],
                                         test->tables->strides[test->side], row, direction);
}

/* The norm that the search's bounds use: the maximum over nodes for tx, and over all nodes jointly for rx. */
static double compute_norm(const interpolation_test *test, const double complex *column) {
    if (test->side == BP_RX)
        return sqrt(bp_energy(test->size, column));
    size_t elements = test->size / test->tables->node_count;
    double max_energy = 0;
    for (size_t row = 0; row < test->size; row += elements)
        max_energy = bp_max(max_energy, bp_energy(elements, column + row));
    return sqrt(max_energy / test->tables->tx_norm);
}

/* True if least-squares interpolation between `first` and `last` meets max_gain and max_error. */
static bool can_interpolate(const interpolation_test *test, size_t first, size_t last) {
    double complex *before = test->endpoints, *after = test->endpoints + test->size, cross_product;
    read_column(test, first, before);
    read_column(test, last, after);
    test->dense->compute_inner_products(1, test->size, before, after, &cross_product);
    double energies[2] = {bp_energy(test->size, before) + ridge, bp_energy(test->size, after) + ridge};
    double determinant = energies[0] * energies[1] - bp_power(cross_product);
    for (size_t direction = first + 1; direction < last; direction++) {
        double complex products[2];
        read_column(test, direction, test->interior);
        test->dense->compute_inner_products(2, test->size, test->endpoints, test->interior, products);
        double complex coefficients[2] = {
            (cross_product * products[1] - energies[1] * products[0]) / determinant,
            (conj(cross_product) * products[0] - energies[0] * products[1]) / determinant};
        test->dense->add_weighted_rows(2, test->size, test->endpoints, coefficients, test->interior);
        if (!(bp_magnitude(coefficients[0]) + bp_magnitude(coefficients[1]) <= max_gain &&
              compute_norm(test, test->interior) <= max_error))
            return false;
    }
    return true;
}

/* The interval grows by 25% per trial, so the cost per direction is independent of the grid's density. */
static size_t find_next_index(const interpolation_test *test, size_t start, size_t last) {
    size_t accepted = start + 1;
    while (accepted < last) {
        size_t trial = bp_min_size(accepted + 1 + (accepted - start) / 4, last);
        if (!can_interpolate(test, start, trial))
            break;
        accepted = trial;
    }
    return accepted;
}

void bp_coarse_directions_create(bp_coarse_directions *coarse, const bp_grid_tables *tables, int side,
                                 bp_arena *arena) {
    size_t directions = bp_count_grid_directions(&tables->grid, side);
    size_t size = tables->node_count * tables->link->sides[side].array.count;
    interpolation_test test = {
        tables, bp_dense_kernels_for(bp_get_best_isa()), side,
        size,   BP_NEW(arena, double complex, 2 * size), BP_NEW(arena, double complex, size)};
    size_t *indices = BP_NEW(arena, size_t, directions), count = 1;
    if (arena->failed)
        return;
    for (; indices[count - 1] + 1 < directions; count++)
        indices[count] = find_next_index(&test, indices[count - 1], directions - 1);
    *coarse = (bp_coarse_directions){count, bp_round_up(count, bp_split_width), indices,
                                     tables->steering[side], .gain = 1};
    if (count == directions)
        return;
    float *steering = BP_NEW(arena, float, 2 * size * coarse->stride);
    for (size_t row = 0; steering && row < 2 * size; row++)
        for (size_t i = 0; i < count; i++)
            steering[row * coarse->stride + i] =
                tables->steering[side][row * tables->strides[side] + indices[i]];
    coarse->steering = steering;
    coarse->gain = (float)max_gain;
    coarse->error = (float)max_error;
}

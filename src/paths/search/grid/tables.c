#include "paths/search/grid/tables.h"

/* Limits on complex values per table (512 MB) and on grid points (minutes per path in the worst case). */
constexpr double max_table_size = 1 << 26;
constexpr double max_points = 2e10;

static double sum_array_radii(const bp_link *link) {
    double radius_sum_m = 0;
    for (int side = 0; side < 2; side++) {
        const bp_array *array = &link->sides[side].array;
        double max_square = 0;
        for (size_t n = 0; n < array->count; n++)
            max_square = bp_max(max_square, bp_dot3(array->positions[n], array->positions[n]));
        radius_sum_m += sqrt(max_square);
    }
    return radius_sum_m;
}

/* Interpolating exp(j phase x) on |x| <= 1 from n Chebyshev nodes has an error below 2 (phase / 2)^n / n!. */
static size_t count_nodes(const bp_link *link, double radius_sum_m) {
    constexpr double tolerance = 2e-7;
    const bp_band *band = &link->band;
    double phase =
        M_PI * (band->freq_hz[band->count - 1] - band->freq_hz[0]) * radius_sum_m / BP_SPEED_OF_LIGHT;
    size_t count = 1;
    for (double error = phase; error > tolerance && count < band->count; error *= phase / 2 / (double)count)
        count++;
    return link->knot_count || 2 * count > band->count ? band->count : count;
}

static void compute_nodes(bp_grid_tables *tables) {
    const bp_band *band = &tables->link->band;
    size_t count = tables->node_count;
    double half_width = (band->freq_hz[band->count - 1] - band->freq_hz[0]) / 2;
    for (size_t q = 0; q < count; q++) {
        tables->node_hz[q] =
            tables->lagrange ? band->centre_hz + half_width * cos(M_PI * ((double)q + 0.5) / (double)count)
                             : band->freq_hz[q];
        tables->node_weights[q] = 1;
    }
    for (size_t q = 0; tables->lagrange && q < count; q++) {
        /* Gauss-Chebyshev quadrature weight, which assumes uniform tones. */
        tables->node_weights[q] = sin(M_PI * ((double)q + 0.5) / (double)count);
        for (size_t k = 0; k < band->count; k++) {
            double weight = 1 / sqrt(tables->node_weights[q]);
            for (size_t other = 0; other < count; other++)
                if (other != q)
                    weight *= (band->freq_hz[k] - tables->node_hz[other]) /
                              (tables->node_hz[q] - tables->node_hz[other]);
            tables->lagrange[q * band->count + k] = (float)weight;
        }
    }
}

void bp_compute_grid_steering(const bp_grid_tables *tables, int side, size_t direction,
                              double complex *column) {
    const bp_array *array = &tables->link->sides[side].array;
    bp_grid_index point = {};
    point.directions[side] = direction;
    bp_path path = bp_make_grid_path(&tables->grid, &point);
    bp_path_parameters parameters = bp_path_to_parameters(tables->link, &path);
    double norm = 1e-300;
    for (size_t q = 0; q < tables->node_count; q++) {
        bp_plane_wave wave = {parameters.directions[side].u, tables->node_hz[q],
                              .reference = BP_REFERENCE_ORIGIN};
        bp_compute_steering(array, &wave, nullptr, column + q * array->count);
        for (size_t n = 0; n < array->count; n++)
            norm += tables->node_weights[q] * bp_power(column[q * array->count + n]);
    }
    for (size_t i = 0; i < tables->node_count * array->count; i++)
        column[i] =
            conj(column[i]) * sqrt((side == BP_RX ? tables->node_weights[i / array->count] : 1) / norm);
}

static void store_split(float *matrix, size_t stride, size_t row, size_t column, double complex value) {
    matrix[2 * row * stride + column] = (float)creal(value);
    matrix[(2 * row + 1) * stride + column] = (float)cimag(value);
}

static void fill_steering(bp_grid_tables *tables, int side, double complex *column) {
    size_t count = tables->link->sides[side].array.count;
    for (size_t direction = 0; direction < bp_count_grid_directions(&tables->grid, side); direction++) {
        bp_compute_grid_steering(tables, side, direction, column);
        for (size_t q = 0; q < tables->node_count; q++) {
            double norm = 0;
            for (size_t row = q * count; row < (q + 1) * count; row++) {
                store_split(tables->steering[side], tables->strides[side], row, direction, column[row]);
                norm += bp_power(column[row]);
            }
            if (side == BP_TX)
                tables->tx_norm = (float)bp_max(tables->tx_norm, norm);
        }
    }
}

static void fill_delays(bp_grid_tables *tables) {
    const bp_band *band = &tables->link->band;
    const bp_uniform_axis *distances = &tables->grid.distance_m;
    for (size_t k = 0; k < band->count; k++) {
        double wavenumber = 2 * M_PI * band->freq_hz[k] / BP_SPEED_OF_LIGHT;
        double complex value = bp_cis(wavenumber * distances->first),
                       rotation = bp_cis(wavenumber * distances->step);
        for (size_t d = 0; d < distances->count; d++, value *= rotation)
            store_split(tables->delays, tables->distance_stride, k, d, value);
    }
}

static bp_status check_size(const bp_grid_tables *tables, bp_error *error) {
    const bp_link *link = tables->link;
    double points = (double)tables->grid.distance_m.count * (double)tables->grid.doppler_hz.count;
    double table_size = (double)bp_max_size(link->band.count, tables->node_count * link->pair_count) *
                        (double)tables->distance_stride;
    double elements = (double)bp_max_size(link->sides[BP_TX].array.count, link->sides[BP_RX].array.count);
    for (int side = 0; side < 2; side++) {
        points *= (double)bp_count_grid_directions(&tables->grid, side);
        table_size =
            bp_max(table_size, (double)tables->node_count * elements * (double)tables->strides[side]);
    }
    if (points <= max_points && table_size <= max_table_size)
        return BP_OK;
    return bp_fail(
        error, BP_ERROR_USAGE,
        "--method grid requires %.2g points and tables of %.2g values, but the limits are %.2g and %.2g: "
        "narrow the ranges, increase --angle-step or --distance-step, or use --method ml",
        points, table_size, max_points, max_table_size);
}

bp_status bp_grid_tables_create(bp_grid_tables *tables, const bp_link *link, const bp_settings *settings,
                                bp_arena *arena, bp_error *error) {
    double radius_sum_m = sum_array_radii(link);
    size_t nodes = count_nodes(link, radius_sum_m), tones = link->band.count;
    *tables = (bp_grid_tables){link, bp_grid_kernels_for(bp_get_best_isa()), .radius_sum_m = radius_sum_m,
                               .node_count = nodes};
    bp_parameter_grid_create(&tables->grid, link, settings);
    tables->distance_stride = bp_round_up(tables->grid.distance_m.count, bp_split_width);
    for (int side = 0; side < 2; side++)
        tables->strides[side] = bp_round_up(bp_count_grid_directions(&tables->grid, side), bp_split_width);
    BP_TRY(check_size(tables, error));

    tables->node_hz = BP_NEW(arena, double, nodes);
    tables->node_weights = BP_NEW(arena, double, nodes);
    tables->lagrange = nodes < tones ? BP_NEW(arena, float, nodes *tones) : nullptr;
    tables->delays = BP_NEW(arena, float, 2 * tones * tables->distance_stride);
    for (int side = 0; side < 2; side++)
        tables->steering[side] =
            BP_NEW(arena, float, 2 * nodes * link->sides[side].array.count * tables->strides[side]);
    double complex *column = BP_NEW(arena, double complex, nodes * link->pair_count);
    BP_TRY(bp_arena_status(arena, error));
    compute_nodes(tables);
    fill_delays(tables);
    fill_steering(tables, BP_TX, column);
    fill_steering(tables, BP_RX, column);
    return BP_OK;
}

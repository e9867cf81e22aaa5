/* Cramer-Rao bound: the inverse of the Fisher information (2 / noise_power) Re(J^H J), where J (sample,
 * unknown) is the Jacobian of the frame with respect to every path's gain and parameters. J comes from
 * central differences of the signal model, so the bound is independent of the estimators' standard errors. */
#include "channel/channel.h"
#include "evaluation/paths/quantities.h"
#include "linalg/cholesky.h"
#include "linalg/dense.h"
#include <beampath/path_study.h>
#include <cblas.h>
#include <string.h>

/* Finite-difference step as a phase change across the frame: far above float rounding, and linear to 1e-4. */
constexpr double phase_step_rad = 0.02;

/* J is computed in blocks of tones: about `target_block_size` values per column, to stay in cache, but enough
 * vector rows to amortise the per-path set-up. */
constexpr size_t target_block_size = 4096;
constexpr size_t min_block_rows = 16;

/* Limit on the doubles in one block of J and the two square matrices: 2 GB. */
constexpr double max_value_count = 1 << 28;

/* One column of J, as the summed response of one or two paths. */
typedef struct jacobian_column {
    size_t term_count;
    bp_path_parameters terms[2];
} jacobian_column;

/* Finite-difference step of `quantity` in its own unit, or 0 if the link does not measure it. */
static double compute_difference_step(const bp_link *link, int quantity) {
    if (quantity == BP_DISTANCE)
        return link->has_delay ? phase_step_rad * link->band.tap_m / M_PI : 0;
    if (quantity == BP_DOPPLER)
        return link->has_doppler ? phase_step_rad / (M_PI * link->interval_s * (double)link->time_count) : 0;
    const bp_link_side *side = &link->sides[(quantity - BP_AOD) / 2];
    double phase_per_rad = 2 * M_PI * side->array.rms_extent_m[0] / link->wavelength_m;
    return side->space.is_searched[(quantity - BP_AOD) % 2]
               ? bp_degrees(phase_step_rad / bp_max(phase_per_rad, 1))
               : 0;
}

static size_t count_path_unknowns(const bp_link *link) {
    size_t count = 2;
    for (int quantity = 0; quantity < BP_QUANTITY_COUNT; quantity++)
        count += compute_difference_step(link, quantity) > 0;
    return count;
}

/* Writes one path's columns. The gain is referred to the band and array centres, which does not change the
 * bounds of the other parameters. */
static void define_path_columns(const bp_link *link, const bp_path *path, jacobian_column *column) {
    bp_path_parameters parameters = bp_path_to_parameters(link, path);
    double complex gain = parameters.gain;
    for (int part = 0; part < 2; part++) {
        parameters.gain = part ? I : 1;
        *column++ = (jacobian_column){1, {parameters}};
    }
    for (int quantity = 0; quantity < BP_QUANTITY_COUNT; quantity++) {
        double step = compute_difference_step(link, quantity);
        if (step == 0)
            continue;
        for (int is_forward = 0; is_forward < 2; is_forward++) {
            bp_path perturbed = *path;
            *bp_get_quantity(&perturbed, quantity) += is_forward ? step : -step;
            column->terms[is_forward] = bp_path_to_parameters(link, &perturbed);
            column->terms[is_forward].gain = gain / (is_forward ? 2 * step : -2 * step);
        }
        column++->term_count = 2;
    }
}

/* Values stay in the channel buffer's order, because J^H J is invariant to row permutations. */
static void evaluate_column(bp_channel *channel, const jacobian_column *derivative, const bp_window *window,
                            double *column) {
    const bp_channel_buffer *buffer = &channel->buffer;
    size_t plane_count = 2 * buffer->layout->block_count, pitch = bp_get_plane_size(buffer->axis);
    size_t size = window->count * BP_MAX_LANES;
    float *first = buffer->values + window->first * BP_MAX_LANES;
    for (size_t plane = 0; plane < plane_count; plane++)
        memset(first + plane * pitch, 0, size * sizeof *first);
    bp_buffer_add_paths_within(buffer, window, &channel->link, &channel->atoms, derivative->terms,
                               derivative->term_count, 1);
    for (size_t plane = 0; plane < plane_count; plane++)
        for (size_t i = 0; i < size; i++)
            column[plane * size + i] = first[plane * pitch + i];
}

/* `root` is R (n, n), where R R^T is the inverse Fisher information for unit noise power; nullptr if
 * singular. */
static void store_deviations(const bp_link *link, const double *root, double noise_power, bp_path *paths,
                             size_t path_count) {
    size_t unknowns_per_path = count_path_unknowns(link), n = unknowns_per_path * path_count;
    for (size_t i = 0; i < path_count; i++) {
        size_t unknown = i * unknowns_per_path + 2;
        for (int quantity = 0; quantity < BP_QUANTITY_COUNT; quantity++) {
            double *deviation = bp_get_quantity_std(&paths[i], quantity);
            *deviation = 0;
            if (compute_difference_step(link, quantity) == 0)
                continue;
            *deviation =
                root ? sqrt(noise_power * bp_dot(n, root + unknown * n, root + unknown * n)) : INFINITY;
            unknown++;
        }
    }
}

static bp_status compute_bounds(bp_channel *channel, bp_path *paths, size_t path_count, double noise_power,
                                bp_arena *arena, bp_error *error) {
    const bp_link *link = &channel->link;
    size_t unknowns_per_path = count_path_unknowns(link), n = unknowns_per_path * path_count;
    size_t row_size = 2 * link->layout.block_count * BP_MAX_LANES, row_count = link->tones.vector_row_count;
    size_t block_rows = bp_min_size(bp_max_size(target_block_size / row_size, min_block_rows), row_count);
    if ((double)n * (double)(block_rows * row_size + 2 * n) > max_value_count)
        return bp_fail(error, BP_ERROR_USAGE,
                       "the Cramer-Rao bound of %zu paths in %zu channels needs over 2 GB", path_count,
                       link->layout.channel_count);
    jacobian_column *columns = BP_NEW(arena, jacobian_column, n);
    double *jacobian_block = BP_NEW(arena, double, (n * block_rows * row_size));
    double *information = BP_NEW(arena, double, (n * n)), *root = BP_NEW(arena, double, (n * n));
    BP_TRY(bp_arena_status(arena, error));
    for (size_t i = 0; i < path_count; i++) {
        bp_channel_complete(channel, &paths[i]);
        define_path_columns(link, &paths[i], columns + i * unknowns_per_path);
    }
    for (size_t first = 0; first < row_count; first += block_rows) {
        bp_window window = {first, .count = bp_min_size(block_rows, row_count - first)};
        size_t size = window.count * row_size;
        for (size_t unknown = 0; unknown < n; unknown++)
            evaluate_column(channel, &columns[unknown], &window, jacobian_block + unknown * size);
        cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, (int)n, (int)size, 2, jacobian_block, (int)size,
                    1, information, (int)n);
    }
    bool is_invertible = bp_cholesky_factor(information, n);
    if (is_invertible)
        bp_cholesky_invert_factor(information, n, root);
    store_deviations(link, is_invertible ? root : nullptr, noise_power, paths, path_count);
    return BP_OK;
}

bp_status bp_channel_bound(bp_channel *channel, bp_path *paths, size_t path_count, double noise_power,
                           bp_error *error) {
    bp_arena arena = {};
    bp_status status =
        path_count ? compute_bounds(channel, paths, path_count, noise_power, &arena, error) : BP_OK;
    bp_arena_free(&arena);
    return status;
}

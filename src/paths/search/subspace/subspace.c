#include "paths/search/subspace/subspace.h"

#include "paths/search/methods.h"
#include <string.h>

constexpr int min_tones = 8;
constexpr int min_decimated_tones = 64;
constexpr int min_snapshots = 5;

/* Delay period after decimation, relative to the distance range. A path at the range's edge loses 1 dB. */
constexpr double range_margin = 1.9;

/* Fraction of the band that the windows slide over. Both methods have their best hit rate from 1/6 to 1/3. */
constexpr double smoothing_fraction = 0.2;

/* Eigenvalues below this fraction of the largest are rounding error. */
constexpr double min_eigenvalue_ratio = 1e-10;

bp_status bp_smoothing_create(bp_smoothing *smoothing, bp_estimator *estimator, const char *method,
                              bp_arena *arena, bp_error *error) {
    const bp_link *link = &estimator->link;
    const bp_band *band = &link->band;
    BP_TRY(bp_require_line_arrays(link, method, error));
    if (!band->is_uniform || band->count < min_tones)
        return bp_reject_method(method, "8 or more evenly spaced tones, with none missing", error);
    double span_taps = (band->range_m[1] - band->range_m[0]) / band->tap_m;
    size_t decimation =
        (size_t)bp_max((double)band->count / bp_max(range_margin * span_taps, min_decimated_tones), 1);
    size_t decimated_count = band->count / decimation;
    size_t snapshots =
        (size_t)bp_clamp(smoothing_fraction * (double)decimated_count + 1, min_snapshots, bp_max_snapshots);
    size_t window = decimated_count + 1 - snapshots;
    double tone_step = 1 / (double)band->period;
    *smoothing = (bp_smoothing){
        .link = link,
        .decimation = decimation,
        .decimated_count = decimated_count,
        .snapshot_count = snapshots,
        .window = window,
        .size = window * link->pair_count,
        .decimated_pitch = bp_round_up(decimated_count, bp_row_alignment) + bp_row_alignment,
        .window_pitch = bp_round_up(window, bp_row_alignment),
        .middle_tap = (band->range_m[0] + band->range_m[1]) / 2 / band->tap_m,
        .first_frequency = bp_band_get_cycles(band, 0) + tone_step * (double)(decimation * snapshots - 1) / 2,
        .frequency_step = tone_step * (double)decimation,
        .centring = BP_NEW(arena, double complex, band->count),
        .dense = bp_dense_kernels_for(bp_get_best_isa()),
        .kernels = bp_subspace_kernels_for(bp_get_best_isa())};
    for (size_t k = 0; smoothing->centring && k < band->count; k++)
        smoothing->centring[k] = bp_cis(2 * M_PI * bp_band_get_cycles(band, k) * smoothing->middle_tap);
    estimator->max_paths = bp_min_size(estimator->max_paths, bp_min_size(snapshots, window) - 1);
    return bp_arena_status(arena, error);
}

void bp_subspace_create(bp_subspace *subspace, const bp_smoothing *smoothing, bp_arena *arena) {
    size_t snapshots = smoothing->snapshot_count, pairs = smoothing->link->pair_count;
    *subspace =
        (bp_subspace){smoothing,
                      .basis = BP_NEW(arena, double complex, (snapshots * snapshots)),
                      .short_gram = bp_arena_alloc(arena, snapshots + 1, sizeof *subspace->short_gram),
                      .decimated = BP_NEW(arena, bp_complex, (pairs * smoothing->decimated_pitch)),
                      .first_tones = BP_NEW(arena, double complex, (snapshots * pairs)),
                      .last_tones = BP_NEW(arena, double complex, (snapshots * pairs)),
                      .row = BP_NEW(arena, double complex, smoothing->decimated_count),
                      .gram = BP_NEW(arena, double complex, (snapshots * snapshots)),
                      .tones = BP_NEW(arena, bp_complex, smoothing->link->band.count),
                      .solver = bp_eigensolver_create(snapshots, arena)};
}

/* Decimates the tones of `pair`, and accumulates them into row 0 of short_gram. */
static void decimate_pair(bp_subspace *subspace, const bp_channel_buffer *buffer, size_t pair) {
    const bp_smoothing *smoothing = subspace->smoothing;
    size_t pairs = smoothing->link->pair_count, last = smoothing->window - 1;
    double complex *row = subspace->row;
    bp_buffer_read_channel(buffer, pair, subspace->tones);
    for (size_t m = 0; m < smoothing->decimated_count; m++) {
        double complex sum = 0;
        for (size_t k = m * smoothing->decimation; k < (m + 1) * smoothing->decimation; k++)
            sum += subspace->tones[k] * smoothing->centring[k];
        subspace->decimated[pair * smoothing->decimated_pitch + m] = (bp_complex)(row[m] = sum);
    }
    for (size_t j = 0; j <= smoothing->snapshot_count; j++) {
        double complex product;
        smoothing->dense->compute_inner_products(1, last, row, row + j, &product);
        subspace->short_gram[0][j] += product;
    }
    for (size_t i = 0; i < smoothing->snapshot_count; i++) {
        subspace->first_tones[i * pairs + pair] = row[i];
        subspace->last_tones[i * pairs + pair] = row[i + last];
    }
}

/* Sliding-window recursion: a shift by one tone adds the entering product and subtracts the leaving one. */
static void compute_gram_matrices(bp_subspace *subspace, const bp_channel_buffer *buffer) {
    const bp_smoothing *smoothing = subspace->smoothing;
    size_t count = smoothing->snapshot_count, pairs = smoothing->link->pair_count;
    double complex(*short_gram)[bp_max_snapshots + 1] = subspace->short_gram;
    memset(short_gram[0], 0, sizeof short_gram[0]);
    for (size_t pair = 0; pair < pairs; pair++)
        decimate_pair(subspace, buffer, pair);
    for (size_t j = 0; j < count; j++) {
        double complex leaving[bp_max_snapshots], entering[bp_max_snapshots];
        smoothing->dense->compute_inner_products(j + 1, pairs, subspace->first_tones,
                                                 subspace->first_tones + j * pairs, leaving);
        smoothing->dense->compute_inner_products(j + 1, pairs, subspace->last_tones,
                                                 subspace->last_tones + j * pairs, entering);
        for (size_t i = 0; i <= j; i++) {
            double complex product = short_gram[i][j] + entering[i];
            subspace->gram[i * count + j] = product;
            subspace->gram[j * count + i] = conj(product);
            short_gram[i + 1][j + 1] = product - leaving[i];
            short_gram[j][i] = conj(short_gram[i][j]);
        }
    }
}

/* Fraction of a path's energy that squint (delay spread over the pairs) leaks into a second eigenvalue. */
static double estimate_squint_leakage(const bp_smoothing *smoothing) {
    const bp_link *link = smoothing->link;
    double spread_taps =
        hypot(link->sides[BP_TX].array.rms_extent_m[0], link->sides[BP_RX].array.rms_extent_m[0]) /
        link->band.tap_m;
    return bp_square(2 * M_PI * spread_taps * smoothing->frequency_step * (double)smoothing->snapshot_count) /
           12;
}

/* Model order. Without --paths, eigenvalues must exceed the squint leakage plus the Marchenko-Pastur edge. */
static size_t estimate_model_order(const bp_smoothing *smoothing, const bp_clean_state *state,
                                   const double *values) {
    const bp_estimator *estimator = state->estimator;
    double threshold = min_eigenvalue_ratio * values[0];
    if (!estimator->exact_count) {
        double edge = state->noise.floor_power * (double)smoothing->decimation *
                      bp_square(sqrt((double)smoothing->size) + sqrt((double)smoothing->snapshot_count));
        /* Strong paths bias the noise estimate upward, but not the smallest eigenvalue. */
        threshold += bp_min(edge, 2 * values[smoothing->snapshot_count - 1]) +
                     estimate_squint_leakage(smoothing) * values[0];
    }
    size_t count = 0;
    while (count < estimator->max_paths && values[count] > threshold)
        count++;
    return count;
}

void bp_subspace_estimate(bp_subspace *subspace, const bp_clean_state *state) {
    size_t count = subspace->smoothing->snapshot_count;
    compute_gram_matrices(subspace, &state->residual.fit);
    double values[bp_max_snapshots];
    bp_compute_eigenvalues(subspace->solver, count, subspace->gram, values);
    subspace->rank = estimate_model_order(subspace->smoothing, state, values);
    subspace->path_count = 0;
    for (size_t p = 0; p < subspace->rank; p++) {
        double complex *weights = subspace->basis + p * count;
        bp_compute_eigenvector(subspace->solver, p, weights);
        for (size_t i = 0; i < count; i++)
            weights[i] /= sqrt(values[p]);
    }
}

void bp_subspace_combine(const bp_subspace *subspace, const double complex *weights, size_t pair,
                         bp_complex *window) {
    const bp_smoothing *smoothing = subspace->smoothing;
    bp_complex rounded[bp_max_snapshots];
    for (size_t i = 0; i < smoothing->snapshot_count; i++)
        rounded[i] = (bp_complex)weights[i];
    smoothing->kernels->filter_row(rounded, smoothing->snapshot_count,
                                   subspace->decimated + pair * smoothing->decimated_pitch,
                                   smoothing->window_pitch, window);
}

bp_peak bp_subspace_pop_peak(bp_subspace *subspace, const bp_clean_state *state) {
    const bp_residual *residual = &state->residual;
    if (subspace->path_count == 0)
        return (bp_peak){.energy = NAN};
    bp_path_parameters *paths = subspace->paths, *best = paths;
    for (bp_path_parameters *path = paths + 1; path < paths + subspace->path_count; path++)
        if (residual->power[bp_residual_find_nearest_row(residual, path->tap)] >
            residual->power[bp_residual_find_nearest_row(residual, best->tap)])
            best = path;
    bp_peak peak = {true, *best, NAN};
    peak.parameters.doppler_hz = state->estimator->link.doppler_hz[0];
    *best = paths[--subspace->path_count];
    return peak;
}

bp_direction bp_make_line_direction(const bp_direction_space *space, double cosine) {
    return space->dimensions
               ? bp_clamp_direction(space, (double[2]){bp_clamp(cosine, -1, 1)})
               : bp_direction_from_angles(space, space->range[BP_AZIMUTH][0], space->range[BP_ELEVATION][0]);
}

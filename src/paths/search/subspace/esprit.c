/* 3D-ESPRIT. Shift invariance of the signal subspace along frequency gives the delays. The same eigenvectors
 * separate the paths' responses, which pairs each delay with the phase increments along the arrays. */
#include "paths/search/methods.h"
#include "paths/search/subspace/subspace.h"
#include <lapacke.h>
#include <string.h>

/* Tolerances on uniform spacing, in wavelengths, and on the excess of a noisy direction cosine over 1. */
constexpr double spacing_tolerance = 0.01;
constexpr double cosine_tolerance = 0.05;

typedef struct esprit_scratch {
    bp_subspace subspace;
    bp_complex *response, *products; /* (pair, tone) of one path, and (tone) */
    double complex gram[bp_max_snapshots * bp_max_snapshots], shift[bp_max_snapshots * bp_max_snapshots],
        eigenvectors[bp_max_snapshots * bp_max_snapshots];
    double complex eigenvalues[bp_max_snapshots], work[4 * bp_max_snapshots];
    double real_work[2 * bp_max_snapshots];
} esprit_scratch;

static bool is_uniform(const bp_array *array, double wavelength_m) {
    for (size_t n = 2; n < array->count; n++)
        for (int i = 0; i < 3; i++)
            if (fabs(array->positions[n][i] - 2 * array->positions[n - 1][i] + array->positions[n - 2][i]) >
                spacing_tolerance * wavelength_m)
                return false;
    return true;
}

static bp_status create_plan(bp_estimator *estimator, const bp_settings *, bp_arena *arena, bp_error *error) {
    const bp_link *link = &estimator->link;
    bp_smoothing *smoothing = estimator->search_plan = BP_NEW(arena, bp_smoothing, 1);
    BP_TRY(bp_arena_status(arena, error));
    BP_TRY(bp_smoothing_create(smoothing, estimator, "esprit", arena, error));
    for (int side = 0; side < 2; side++)
        if (!is_uniform(&link->sides[side].array, link->wavelength_m))
            return bp_reject_method("esprit", "evenly spaced elements, listed in order", error);
    return BP_OK;
}

static void *create_scratch(const bp_estimator *estimator, bp_arena *arena) {
    const bp_smoothing *smoothing = estimator->search_plan;
    esprit_scratch *scratch = BP_NEW(arena, esprit_scratch, 1);
    if (scratch) {
        bp_subspace_create(&scratch->subspace, smoothing, arena);
        scratch->response = BP_NEW(arena, bp_complex, (estimator->link.pair_count * smoothing->window_pitch));
        scratch->products = BP_NEW(arena, bp_complex, smoothing->window_pitch);
    }
    return scratch;
}

/* Least-squares ESPRIT: solves E_1 shift = E_2, where E_1 and E_2 are the basis without its last and first
 * tone, and computes the eigendecomposition of `shift`. Matrices are column-major (rank, rank). */
static bool solve_invariance(esprit_scratch *scratch) {
    const bp_subspace *subspace = &scratch->subspace;
    const bp_smoothing *smoothing = subspace->smoothing;
    size_t rank = subspace->rank, count = smoothing->snapshot_count;
    for (size_t p = 0; p < rank; p++)
        for (size_t lag = 0; lag < 2; lag++) {
            double complex column[bp_max_snapshots];
            for (size_t i = 0; i < count; i++)
                column[i] =
                    bp_dot_unconjugated(count, subspace->short_gram[i] + lag, subspace->basis + p * count);
            smoothing->dense->compute_inner_products(rank, count, subspace->basis, column,
                                                     (lag ? scratch->shift : scratch->gram) + p * rank);
        }
    lapack_int n = (lapack_int)rank;
    return LAPACKE_zposv_work(LAPACK_COL_MAJOR, 'L', n, n, scratch->gram, n, scratch->shift, n) == 0 &&
           LAPACKE_zgeev_work(LAPACK_COL_MAJOR, 'N', 'V', n, scratch->shift, n, scratch->eigenvalues, nullptr,
                              1, scratch->eigenvectors, n, scratch->work, BP_COUNT(scratch->work),
                              scratch->real_work) == 0;
}

/* products[tone] = sum over elements n of response[n, tone] conj(response[n - 1, tone]) */
static void correlate_adjacent_elements(esprit_scratch *scratch, int side) {
    const bp_smoothing *smoothing = scratch->subspace.smoothing;
    const bp_link *link = smoothing->link;
    size_t pitch = smoothing->window_pitch, stride = side == BP_RX ? 1 : link->sides[BP_RX].array.count;
    memset(scratch->products, 0, pitch * sizeof *scratch->products);
    for (size_t pair = 0; pair < link->pair_count; pair++)
        if (bp_get_channel_element(link, pair, side) > 0)
            smoothing->kernels->add_products(scratch->response + pair * pitch,
                                             scratch->response + (pair - stride) * pitch, pitch,
                                             scratch->products);
}

/* Phase increment per element, in cycles, averaged over `count` tones. */
static double estimate_phase_step(const bp_complex *products, size_t count) {
    double complex sum = 0;
    for (size_t l = 0; l < count; l++)
        sum += products[l];
    return carg(sum) / (2 * M_PI);
}

/* The phase increment is ambiguous by whole cycles. Its slope over frequency resolves the ambiguity. */
static bp_direction estimate_direction(esprit_scratch *scratch, int side) {
    const bp_smoothing *smoothing = scratch->subspace.smoothing;
    const bp_link *link = smoothing->link;
    const bp_direction_space *space = &link->sides[side].space;
    const bp_array *array = &link->sides[side].array;
    if (!space->dimensions)
        return bp_make_line_direction(space, 0);
    size_t half = smoothing->window / 2, upper = smoothing->window - half;
    double middle =
        smoothing->first_frequency + smoothing->frequency_step * (double)(smoothing->window - 1) / 2;
    double squint = link->layout.taps_per_wavelength, frequency_ratio = 1 + middle * squint, spacing[3];
    for (int i = 0; i < 3; i++)
        spacing[i] = (array->positions[array->count - 1][i] - array->positions[0][i]) * frequency_ratio /
                     ((double)(array->count - 1) * link->wavelength_m);
    double intercept = bp_dot3(spacing, space->origin), slope = bp_dot3(spacing, space->basis[0]);

    correlate_adjacent_elements(scratch, side);
    const bp_complex *products = scratch->products;
    double step = estimate_phase_step(products, smoothing->window);
    double step_change =
        remainder(estimate_phase_step(products + upper, half) - estimate_phase_step(products, half), 1);
    double coarse_step = step_change * frequency_ratio / (squint * smoothing->frequency_step * (double)upper);
    double max_offset = fabs(slope) * (1 + cosine_tolerance);
    double min_cycles = ceil(intercept - max_offset - step),
           max_cycles = floor(intercept + max_offset - step);
    step += min_cycles > max_cycles ? round(intercept - step)
                                    : bp_clamp(round(coarse_step - step), min_cycles, max_cycles);
    return bp_make_line_direction(space, (step - intercept) / slope);
}

static void estimate_paths(esprit_scratch *scratch, const bp_clean_state *state) {
    bp_subspace *subspace = &scratch->subspace;
    const bp_smoothing *smoothing = subspace->smoothing;
    bp_subspace_estimate(subspace, state);
    if (subspace->rank == 0 || !solve_invariance(scratch))
        return;
    for (size_t p = 0; p < subspace->rank; p++) {
        double complex weights[bp_max_snapshots] = {};
        smoothing->dense->add_weighted_rows(subspace->rank, smoothing->snapshot_count, subspace->basis,
                                            scratch->eigenvectors + p * subspace->rank, weights);
        for (size_t pair = 0; pair < smoothing->link->pair_count; pair++)
            bp_subspace_combine(subspace, weights, pair, scratch->response + pair * smoothing->window_pitch);
        bp_path_parameters *path = &subspace->paths[subspace->path_count++];
        *path =
            (bp_path_parameters){.tap = smoothing->middle_tap - carg(scratch->eigenvalues[p]) /
                                                                    (2 * M_PI * smoothing->frequency_step)};
        for (int side = 0; side < 2; side++)
            path->directions[side] = estimate_direction(scratch, side);
    }
}

/* Blocks hold one frame. */
static void find_peaks(const bp_estimator *, void *context, bp_clean_state *const *states, size_t,
                       bp_peak *peaks) {
    esprit_scratch *scratch = context;
    if (states[0]->iteration == 0)
        estimate_paths(scratch, states[0]);
    peaks[0] = bp_subspace_pop_peak(&scratch->subspace, states[0]);
}

const bp_peak_search bp_esprit_search = {
    .needs_tones = true, .create = create_plan, .create_scratch = create_scratch, .find = find_peaks};

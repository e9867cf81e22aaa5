/* The exhaustive search of GS-CLEAN, by branch and bound. It returns the exact grid maximum, and prunes
 * blocks of distances (delay_pruning.h), then distances and departure directions, by their norms and by their
 * scores on a decimated grid (coarse_directions.h). */
#include "paths/search/grid/coarse_directions.h"
#include "paths/search/grid/delay_pruning.h"
#include "paths/search/methods.h"
#include <string.h>

constexpr int row_batch = 4;
constexpr int max_candidates = 16;

/* Scores within this relative tolerance of the best are recomputed in double precision. */
constexpr float tolerance = 1e-5F;

typedef struct candidate {
    bp_grid_index point;
    float score;
} candidate;

typedef struct grid_scratch {
    const bp_grid_tables *tables;
    const bp_coarse_directions *coarse;
    size_t tx_count, rx_count;
    bp_delay_pruner pruner;
    bp_complex *tones, *weighted, *left; /* (pair, tone), (pair, tone), and a left matrix factor */
    float *delays;                       /* split: one block of bp_grid_tables.delays */
    float *by_distance;                  /* split: X, (node, pair) by the block's distances */
    float *by_departure;                 /* split: (node, rx) by departure direction */
    float *by_arrival;                   /* split: row_batch by arrival direction */
    float *departure_bounds, *arrival_power;
    float *interval_bounds; /* (distance in block, coarse tx direction): bounds the adjacent intervals */
    double complex *columns[2];

    float best_score; /* highest single-precision score so far */
    size_t candidate_count;
    candidate candidates[max_candidates];
    bp_grid_index best_point;
    double best_exact_score;
} grid_scratch;

static bp_status create_plan(bp_estimator *estimator, const bp_settings *settings, bp_arena *arena,
                             bp_error *error) {
    bp_grid_plan *plan = estimator->search_plan = BP_NEW(arena, bp_grid_plan, 1);
    BP_TRY(bp_arena_status(arena, error));
    BP_TRY(bp_grid_tables_create(&plan->tables, &estimator->link, settings, arena, error));
    for (int side = 0; side < 2; side++)
        bp_coarse_directions_create(&plan->coarse[side], &plan->tables, side, arena);
    estimator->steps = plan->tables.grid.steps;
    return bp_arena_status(arena, error);
}

static void *create_scratch(const bp_estimator *estimator, bp_arena *arena) {
    const bp_grid_plan *plan = estimator->search_plan;
    const bp_grid_tables *tables = &plan->tables;
    const bp_link *link = &estimator->link;
    size_t nodes = tables->node_count, pairs = link->pair_count, tones = link->band.count;
    size_t tx_count = link->sides[BP_TX].array.count, rx_count = link->sides[BP_RX].array.count;
    grid_scratch scratch = {
        tables,
        plan->coarse,
        tx_count,
        rx_count,
        .tones = BP_NEW(arena, bp_complex, (pairs * tones)),
        .weighted = BP_NEW(arena, bp_complex, (pairs * tones)),
        .left = BP_NEW(arena, bp_complex, bp_max_size(pairs, row_batch * nodes * rx_count)),
        .delays = BP_NEW(arena, float, 2 * tones * bp_split_width),
        .by_distance = BP_NEW(arena, float, 2 * nodes * pairs * bp_split_width),
        .by_departure = BP_NEW(arena, float, 2 * nodes * rx_count * tables->strides[BP_TX]),
        .by_arrival = BP_NEW(arena, float, 2 * row_batch * tables->strides[BP_RX]),
        .departure_bounds = BP_NEW(arena, float, tables->strides[BP_TX]),
        .arrival_power = BP_NEW(arena, float, tables->strides[BP_RX]),
        .interval_bounds = BP_NEW(arena, float, (bp_split_width * plan->coarse[BP_TX].count)),
        .columns = {BP_NEW(arena, double complex, (nodes * tx_count)),
                    BP_NEW(arena, double complex, (nodes * rx_count))},
    };
    bp_delay_pruner_create(&scratch.pruner, tables, arena);
    return bp_arena_copy(arena, &scratch, 1, sizeof scratch);
}

/* tones[pair, tone] = sum over time t of residual[t, pair, tone] exp(-j 2 pi doppler_hz t) */
static void integrate_doppler(grid_scratch *scratch, const bp_channel_buffer *residual, double doppler_hz) {
    const bp_link *link = scratch->tables->link;
    size_t tones = link->band.count, pairs = link->pair_count;
    memset(scratch->tones, 0, pairs * tones * sizeof *scratch->tones);
    for (size_t channel = 0; channel < link->layout.channel_count; channel++) {
        bp_complex phasor = bp_cis(-2 * M_PI * doppler_hz * bp_get_channel_time(link, channel));
        bp_complex *sums = scratch->tones + channel % pairs * tones;
        bp_buffer_read_channel(residual, channel, scratch->weighted);
        for (size_t k = 0; k < tones; k++)
            sums[k] += phasor * scratch->weighted[k];
    }
}

/* Computes X (see tables.h) for the distances of `block`. */
static void transform_block(grid_scratch *scratch, size_t block) {
    const bp_grid_tables *tables = scratch->tables;
    size_t tones = tables->link->band.count, pairs = tables->link->pair_count, row_size = 2 * bp_split_width;
    for (size_t row = 0; row < 2 * tones; row++)
        memcpy(scratch->delays + row * bp_split_width,
               tables->delays + row * tables->distance_stride + block * bp_split_width,
               bp_split_width * sizeof(float));
    const float one = 1;
    for (size_t q = 0; q < tables->node_count; q++) {
        size_t first = tables->lagrange ? 0 : q, count = tables->lagrange ? tones : 1;
        const float *weights = tables->lagrange ? tables->lagrange + q * tones : &one;
        for (size_t pair = 0; pair < pairs; pair++)
            for (size_t k = 0; k < count; k++)
                scratch->weighted[pair * count + k] = scratch->tones[pair * tones + first + k] * weights[k];
        tables->kernels->multiply_matrices(scratch->weighted, pairs, count,
                                           scratch->delays + first * row_size, bp_split_width,
                                           scratch->by_distance + q * pairs * row_size);
    }
}

/* The entry of X at `distance`, where `row` indexes (node, tx, rx). */
static bp_complex get_x_entry(const grid_scratch *scratch, size_t row, size_t distance) {
    return bp_get_split_entry(scratch->by_distance, bp_split_width, row, distance % bp_split_width);
}

static float get_threshold(const grid_scratch *scratch) { return scratch->best_score * (1 - tolerance); }

static void add_candidate(grid_scratch *scratch, bp_grid_index point, float score) {
    scratch->best_score = score > scratch->best_score ? score : scratch->best_score;
    size_t kept = 0, lowest = 0;
    for (size_t i = 0; i < scratch->candidate_count; i++) {
        if (!(scratch->candidates[i].score > get_threshold(scratch)))
            continue;
        scratch->candidates[kept] = scratch->candidates[i];
        lowest = scratch->candidates[kept].score < scratch->candidates[lowest].score ? kept : lowest;
        kept++;
    }
    scratch->candidates[kept < max_candidates ? kept++ : lowest] = (candidate){point, score};
    scratch->candidate_count = kept;
}

/* The steering columns of one side that a pass evaluates: all directions, or only the coarse ones. */
typedef struct steering_matrix {
    const float *steering;
    size_t stride;
} steering_matrix;

/* Applies the tx steering at `distance`, and sets departure_bounds to the squared column norms. */
static void steer_departures(grid_scratch *scratch, size_t distance, steering_matrix tx_matrix) {
    const bp_grid_tables *tables = scratch->tables;
    size_t tx_count = scratch->tx_count, rx_count = scratch->rx_count, stride = tx_matrix.stride;
    for (size_t q = 0; q < tables->node_count; q++) {
        for (size_t tx = 0; tx < tx_count; tx++)
            for (size_t rx = 0; rx < rx_count; rx++)
                scratch->left[rx * tx_count + tx] =
                    get_x_entry(scratch, (q * tx_count + tx) * rx_count + rx, distance);
        tables->kernels->multiply_matrices(scratch->left, rx_count, tx_count,
                                           tx_matrix.steering + 2 * q * tx_count * stride, stride,
                                           scratch->by_departure + 2 * q * rx_count * stride);
    }
    tables->kernels->sum_column_power(scratch->by_departure, tables->node_count * rx_count, stride,
                                      scratch->departure_bounds);
}

/* Selects up to row_batch departure directions in [*next, end_index) whose bound exceeds `min_bound`, applies
 * the rx steering to each, and returns their number. */
static size_t steer_arrivals(grid_scratch *scratch, const steering_matrix matrices[2], size_t *next,
                             size_t end_index, float min_bound, size_t departures[row_batch]) {
    size_t inner = scratch->tables->node_count * scratch->rx_count, count = 0;
    for (; *next < end_index && count < row_batch; ++*next)
        if (scratch->departure_bounds[*next] > min_bound)
            departures[count++] = *next;
    for (size_t i = 0; i < count; i++)
        for (size_t row = 0; row < inner; row++)
            scratch->left[i * inner + row] =
                bp_get_split_entry(scratch->by_departure, matrices[BP_TX].stride, row, departures[i]);
    scratch->tables->kernels->multiply_matrices(scratch->left, count, inner, matrices[BP_RX].steering,
                                                matrices[BP_RX].stride, scratch->by_arrival);
    return count;
}

/* Sets arrival_power for row `index` of by_arrival, and returns its maximum. */
static float score_arrivals(grid_scratch *scratch, size_t index, size_t stride) {
    return scratch->tables->kernels->sum_column_power(scratch->by_arrival + 2 * index * stride, 1, stride,
                                                      scratch->arrival_power);
}

static float *get_interval_bounds(const grid_scratch *scratch, size_t distance) {
    return scratch->interval_bounds + distance % bp_split_width * scratch->coarse[BP_TX].count;
}

/* Scores the coarse directions at `distance`, and returns a tighter score bound than the norm `bound`. */
static float tighten_bound(grid_scratch *scratch, size_t distance, float bound) {
    const bp_coarse_directions *tx = &scratch->coarse[BP_TX], *rx = &scratch->coarse[BP_RX];
    const steering_matrix matrices[2] = {{tx->steering, tx->stride}, {rx->steering, rx->stride}};
    float gain = tx->gain * rx->gain, error = (tx->error + tx->gain * rx->error) * sqrtf(bound);
    float min_bound = (float)bp_square(bp_max(sqrtf(get_threshold(scratch)) - error, 0) / gain);
    steer_departures(scratch, distance, matrices[BP_TX]);
    size_t departures[row_batch];
    for (size_t next = 0, count;
         (count = steer_arrivals(scratch, matrices, &next, tx->count, min_bound, departures));)
        for (size_t i = 0; i < count; i++) {
            float score = scratch->departure_bounds[departures[i]] = score_arrivals(scratch, i, rx->stride);
            scratch->best_score = score > scratch->best_score ? score : scratch->best_score;
        }
    float *bounds = get_interval_bounds(scratch, distance);
    for (size_t i = 0; i < tx->count; i++)
        bounds[i] = (float)bp_square(gain * sqrtf(scratch->departure_bounds[i]) + error);
    return bounds[bp_find_argmax(bounds, tx->count)];
}

/* Zeroes departure_bounds between coarse directions whose bounds are below the best score. */
static void prune_intervals(grid_scratch *scratch, size_t distance) {
    const bp_coarse_directions *tx = &scratch->coarse[BP_TX];
    const float *bounds = get_interval_bounds(scratch, distance);
    for (size_t i = 0; i < tx->count; i++) {
        if (bounds[i] > get_threshold(scratch))
            continue;
        bool prunes_interval = i + 1 < tx->count && !(bounds[i + 1] > get_threshold(scratch));
        size_t first = tx->indices[i], end_index = prunes_interval ? tx->indices[i + 1] : first + 1;
        memset(scratch->departure_bounds + first, 0, (end_index - first) * sizeof(float));
    }
}

static void search_distance(grid_scratch *scratch, bp_grid_index point) {
    const bp_grid_tables *tables = scratch->tables;
    const steering_matrix matrices[2] = {{tables->steering[BP_TX], tables->strides[BP_TX]},
                                         {tables->steering[BP_RX], tables->strides[BP_RX]}};
    steer_departures(scratch, point.distance, matrices[BP_TX]);
    prune_intervals(scratch, point.distance);
    size_t departures[row_batch], end_index = bp_count_grid_directions(&tables->grid, BP_TX);
    for (size_t next = 0, count;
         (count = steer_arrivals(scratch, matrices, &next, end_index, get_threshold(scratch), departures));)
        for (size_t i = 0; i < count; i++) {
            float largest = score_arrivals(scratch, i, matrices[BP_RX].stride);
            point.directions[BP_TX] = departures[i];
            for (size_t arrival = 0; largest > get_threshold(scratch) && arrival < matrices[BP_RX].stride;
                 arrival++) {
                point.directions[BP_RX] = arrival;
                if (scratch->arrival_power[arrival] > largest * (1 - tolerance))
                    add_candidate(scratch, point, scratch->arrival_power[arrival]);
            }
        }
}

static double compute_exact_score(const grid_scratch *scratch, const bp_grid_index *point) {
    const bp_grid_tables *tables = scratch->tables;
    for (int side = 0; side < 2; side++)
        bp_compute_grid_steering(tables, side, point->directions[side], scratch->columns[side]);
    double complex sum = 0;
    for (size_t row = 0; row < tables->node_count * scratch->tx_count; row++)
        for (size_t rx = 0; rx < scratch->rx_count; rx++)
            sum += scratch->columns[BP_TX][row] *
                   scratch->columns[BP_RX][row / scratch->tx_count * scratch->rx_count + rx] *
                   get_x_entry(scratch, row * scratch->rx_count + rx, point->distance);
    return bp_power(sum);
}

static void rescore_candidates(grid_scratch *scratch) {
    for (size_t i = 0; i < scratch->candidate_count; i++) {
        double score = compute_exact_score(scratch, &scratch->candidates[i].point);
        if (score > scratch->best_exact_score) {
            scratch->best_exact_score = score;
            scratch->best_point = scratch->candidates[i].point;
        }
    }
    scratch->candidate_count = 0;
}

/* The coarse pass covers the whole block first, because its scores raise the pruning threshold. */
static void search_block(grid_scratch *scratch, size_t block, size_t doppler) {
    const bp_grid_tables *tables = scratch->tables;
    size_t first = block * bp_split_width,
           count = bp_min_size(tables->grid.distance_m.count - first, bp_split_width);
    float bounds[bp_split_width];
    transform_block(scratch, block);
    tables->kernels->sum_column_power(scratch->by_distance, tables->node_count * tables->link->pair_count,
                                      bp_split_width, bounds);
    for (size_t i = 0; i < count; i++) {
        bounds[i] *= tables->tx_norm;
        if (bounds[i] > get_threshold(scratch))
            bounds[i] = tighten_bound(scratch, first + i, bounds[i]);
    }
    for (size_t i; bounds[i = bp_find_argmax(bounds, count)] > get_threshold(scratch); bounds[i] = 0)
        search_distance(scratch, (bp_grid_index){.distance = first + i, .doppler = doppler});
    rescore_candidates(scratch);
}

static bp_peak find_peak(grid_scratch *scratch, const bp_residual *residual) {
    const bp_grid_tables *tables = scratch->tables;
    const bp_delay_pruner *pruner = &scratch->pruner;
    scratch->best_exact_score = scratch->best_score = 0;
    for (size_t doppler = 0; doppler < tables->grid.doppler_hz.count; doppler++) {
        integrate_doppler(scratch, &residual->fit, bp_get_axis_value(&tables->grid.doppler_hz, doppler));
        bp_delay_pruner_update(&scratch->pruner, scratch->tones);
        size_t first_block = bp_find_argmax(pruner->bounds, pruner->block_count);
        for (size_t step = 0; step < pruner->block_count; step++) {
            size_t block = (first_block + step) % pruner->block_count;
            if (pruner->bounds[block] > get_threshold(scratch))
                search_block(scratch, block, doppler);
        }
    }
    if (scratch->best_exact_score == 0)
        return (bp_peak){.energy = NAN};
    bp_path path = bp_make_grid_path(&tables->grid, &scratch->best_point);
    return (bp_peak){true, bp_path_to_parameters(tables->link, &path), NAN};
}

static void find_peaks(const bp_estimator *, void *scratch, bp_clean_state *const *states, size_t count,
                       bp_peak *peaks) {
    for (size_t i = 0; i < count; i++)
        peaks[i] = find_peak(scratch, &states[i]->residual);
}

const bp_peak_search bp_exhaustive_search = {
    .needs_tones = true, .create = create_plan, .create_scratch = create_scratch, .find = find_peaks};

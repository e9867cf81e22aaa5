/* The coarse search of --method ml: separable true-time-delay beamforming, with branch and bound. It selects
 * delay windows by noncoherent power, then beamforms one axis per stage, so the costs of the axes add instead
 * of multiplying. A stage's output power bounds the later stages' scores. Delays are rounded to half taps. */
#include "paths/search/methods.h"
#include <string.h>

constexpr int max_stages = 3;

/* Multiply-adds allowed for additional delay windows, and for additional beams within each window. */
constexpr double window_budget = 4e4;
constexpr double beam_budget = 4e3;

/* These limits override the budgets. */
constexpr int min_windows = 2;
constexpr int max_windows = 8;
constexpr int min_stage_beams = 3;
constexpr int max_stage_beams = 8;

/* Multiply-adds per channel to gather one window. */
constexpr double gather_cost = 8;

/* score_margin of an over-budget search without --paths, where the order of detection matters little. */
constexpr float greedy_score_margin = 8;

typedef struct search_stage {
    int axis;
    size_t outer_count; /* product of the sizes of the later axes */
    size_t max_beams;
} search_stage;

typedef struct separable_plan {
    search_stage stages[max_stages];
    size_t stage_count;
    size_t length, margin; /* in half taps: the window, and its invalid region at each edge */
    size_t row_count;      /* input taps per window */
    size_t window_count;
    float score_margin; /* another window is searched only if its bound exceeds this times the best score */
    size_t *offsets;    /* of each channel in windows[0] */
} separable_plan;

typedef struct separable_scratch {
    float *windows[max_stages + 1], *subarray_outputs[max_stages], *scores[max_stages];
    float *delay_bounds, *tap_weights, *lane_weights, *taps, *channels, *column, *codebook_scratch;
    long *rows;
    float *signs;
} separable_scratch;

static void order_stages(separable_plan *plan, const bp_estimator *estimator) {
    const bp_aperture *apertures = estimator->search_grid.apertures;
    /* The longest axis comes first, for the highest array gain. With switched antennas the time axis does,
     * because the pairs are incoherent until the Doppler shift is compensated. */
    size_t priority[max_stages] = {apertures[BP_TX].count, apertures[BP_RX].count, apertures[BP_TIME].count};
    if (estimator->link.pair_offsets_s)
        priority[BP_TIME] = SIZE_MAX;
    for (size_t outer_count = estimator->link.layout.channel_count; outer_count > 1;) {
        int axis = priority[BP_RX] >= priority[BP_TX] ? BP_RX : BP_TX;
        axis = priority[BP_TIME] > priority[axis] ? BP_TIME : axis;
        priority[axis] = 0;
        outer_count /= apertures[axis].count;
        plan->stages[plan->stage_count++] = (search_stage){axis, outer_count, 1};
        plan->margin += estimator->search_grid.codebooks[axis].max_shift;
    }
}

static bp_status create_plan(bp_estimator *estimator, const bp_settings *, bp_arena *arena, bp_error *error) {
    const bp_link *link = &estimator->link;
    const bp_search_grid *grid = &estimator->search_grid;
    separable_plan *plan = estimator->search_plan = BP_NEW(arena, separable_plan, 1);
    size_t *offsets = BP_NEW(arena, size_t, link->layout.channel_count);
    BP_TRY(bp_arena_status(arena, error));
    order_stages(plan, estimator);
    /* Squint spreads a path's power evenly over several delays, and the window must cover all of them. */
    plan->length = bp_round_up(4 * plan->margin + 2 * bp_half_tap_radius, BP_MAX_LANES);
    plan->row_count = bp_round_up(plan->length / 2 + 2 * bp_half_tap_radius, BP_MAX_LANES);
    plan->offsets = offsets;
    double cost = gather_cost * (double)link->layout.channel_count, later_cost = 0;
    for (size_t s = plan->stage_count; s-- > 0;) {
        search_stage *stage = &plan->stages[s];
        size_t products = grid->codebooks[stage->axis].count * grid->apertures[stage->axis].count;
        stage->max_beams =
            later_cost > 0 ? (size_t)bp_clamp(beam_budget / later_cost, min_stage_beams, max_stage_beams) : 1;
        later_cost = (double)(products * stage->outer_count * plan->length) / BP_MAX_LANES +
                     (double)stage->max_beams * later_cost;
        for (size_t channel = 0; channel < link->layout.channel_count; channel++) {
            size_t index = stage->axis == BP_TIME ? channel / link->pair_count
                                                  : bp_get_channel_element(link, channel, stage->axis);
            offsets[channel] += index * stage->outer_count * 2 * plan->length;
        }
    }
    plan->window_count = (size_t)bp_clamp(window_budget / (cost + later_cost), min_windows, max_windows);
    plan->score_margin =
        estimator->exact_count || cost + later_cost < window_budget ? 1 : greedy_score_margin;
    return BP_OK;
}

/* Allocates (row_count, real or imaginary, length), with `length` floats of padding at each edge. */
static float *create_window(const separable_plan *plan, size_t row_count, bp_arena *arena) {
    float *window = BP_NEW(arena, float, (2 * row_count + 2) * plan->length);
    return window ? window + plan->length : nullptr;
}

static void *create_scratch(const bp_estimator *estimator, bp_arena *arena) {
    const separable_plan *plan = estimator->search_plan;
    separable_scratch *scratch = BP_NEW(arena, separable_scratch, 1);
    if (!scratch)
        return nullptr;
    size_t scratch_size = 0, tap_count = bp_round_up(estimator->preprocessor.wide.axis.count, BP_MAX_LANES);
    scratch->windows[0] = create_window(plan, estimator->link.layout.channel_count, arena);
    for (size_t s = 0; s < plan->stage_count; s++) {
        const search_stage *stage = &plan->stages[s];
        const bp_codebook *codebook = &estimator->search_grid.codebooks[stage->axis];
        scratch->windows[s + 1] = create_window(plan, stage->outer_count, arena);
        scratch->subarray_outputs[s] =
            codebook->subarray ? create_window(plan, codebook->element_count * stage->outer_count, arena)
                               : nullptr;
        scratch->scores[s] = BP_NEW(arena, float, bp_round_up(codebook->count, BP_MAX_LANES));
        scratch_size = bp_max_size(scratch_size, bp_get_codebook_scratch_size(codebook));
    }
    scratch->codebook_scratch = BP_NEW(arena, float, scratch_size);
    scratch->delay_bounds = BP_NEW(arena, float, tap_count);
    scratch->tap_weights = BP_NEW(arena, float, tap_count);
    scratch->lane_weights = BP_NEW(arena, float, plan->length);
    scratch->taps = BP_NEW(arena, float, plan->row_count *BP_MAX_LANES);
    scratch->channels = BP_NEW(arena, float, (plan->row_count + 1) * BP_MAX_LANES);
    scratch->column =
        BP_NEW(arena, float, 2 * bp_round_up(estimator->link.layout.channel_count, BP_MAX_LANES));
    scratch->rows = BP_NEW(arena, long, plan->row_count);
    scratch->signs = BP_NEW(arena, float, plan->row_count);
    return scratch;
}

typedef struct search_state {
    const bp_estimator *estimator;
    const bp_search_grid *grid;
    const separable_plan *plan;
    separable_scratch *scratch;
    const bp_residual *residual;
    double snr; /* at the window's peak, summed over all channels */
    long first_tap;
    size_t beams[max_stages]; /* the selected beam of each axis */
    float best_score;
    bp_peak *peak;
} search_state;

/* Single-tone input fills only lane 0 of the window. */
static void gather_tone(const search_state *search) {
    const bp_channel_buffer *buffer = &search->residual->taps;
    for (size_t channel = 0; channel < buffer->layout->channel_count; channel++) {
        const float *source = bp_buffer_get_channel(buffer, channel);
        float *output = search->scratch->windows[0] + search->plan->offsets[channel];
        output[0] = source[0];
        output[search->plan->length] = source[bp_get_plane_size(buffer->axis)];
    }
    search->scratch->lane_weights[0] = search->scratch->tap_weights[0];
}

static void gather_window(const search_state *search) {
    const separable_plan *plan = search->plan;
    separable_scratch *scratch = search->scratch;
    const bp_channel_buffer *buffer = &search->residual->taps;
    size_t width = buffer->layout->width, plane = bp_get_plane_size(buffer->axis);
    for (size_t i = 0; i < plan->row_count; i++)
        scratch->rows[i] = bp_residual_find_row(
            search->residual, search->first_tap + (long)i - (bp_half_tap_radius - 1), &scratch->signs[i]);
    bool is_contiguous = scratch->rows[0] >= 0 &&
                         scratch->rows[plan->row_count - 1] - scratch->rows[0] == (long)plan->row_count - 1;
    for (size_t part = 0; part < 2 * buffer->layout->block_count; part++) {
        const float *source = buffer->values + part * plane;
        for (size_t i = 0; !is_contiguous && i < plan->row_count; i++) {
            const float *row = source + (scratch->rows[i] < 0 ? 0 : (size_t)scratch->rows[i] * width);
            float sign = scratch->rows[i] < 0 ? 0 : scratch->signs[i], *copy = scratch->taps + i * width;
#pragma omp simd
            for (size_t c = 0; c < width; c++)
                copy[c] = sign * row[c];
        }
        size_t first = part / 2 * BP_MAX_LANES;
        search->grid->kernels->upsample_taps(
            is_contiguous ? source + (size_t)scratch->rows[0] * width : scratch->taps, plan->row_count, width,
            bp_min_size(buffer->layout->channel_count - first, BP_MAX_LANES), scratch->channels, plan->length,
            plan->offsets + first, scratch->windows[0] + part % 2 * plan->length);
    }
    for (size_t lane = 0; lane < plan->length; lane++) {
        const long *rows = scratch->rows + bp_half_tap_radius - 1;
        long below = rows[lane / 2], above = rows[(lane + 1) / 2];
        bool is_valid =
            lane >= plan->margin && lane + plan->margin < plan->length && below >= 0 && above >= 0;
        scratch->lane_weights[lane] = is_valid && (below != above || lane % 2 == 0)
                                          ? (scratch->tap_weights[below] + scratch->tap_weights[above]) / 2
                                          : 0;
    }
}

static void update_best_peak(search_state *search) {
    const float *re = search->scratch->windows[search->plan->stage_count], *im = re + search->plan->length;
    size_t best_lane = SIZE_MAX;
    for (size_t lane = 0; lane < search->plan->length; lane++) {
        float score = (re[lane] * re[lane] + im[lane] * im[lane]) * search->scratch->lane_weights[lane];
        if (score > search->best_score) {
            search->best_score = score;
            best_lane = lane;
        }
    }
    if (best_lane == SIZE_MAX)
        return;
    const bp_search_grid *grid = search->grid;
    double tap = search->estimator->link.has_delay ? (double)search->first_tap + (double)best_lane / 2 : 0;
    *search->peak = (bp_peak){true,
                              {.tap = tap,
                               .directions = {grid->directions[BP_TX][search->beams[BP_TX]],
                                              grid->directions[BP_RX][search->beams[BP_RX]]},
                               .doppler_hz = grid->doppler_hz[search->beams[BP_TIME]]},
                              search->best_score};
}

/* Multiplies each pair of a switched-antenna sounder by exp(-j 2 pi doppler_hz pair_offset_s). */
static void compensate_switching(const search_state *search, float *window) {
    const bp_link *link = &search->estimator->link;
    size_t length = search->plan->length;
    for (size_t pair = 0; pair < link->pair_count; pair++) {
        bp_complex phasor =
            bp_cis(-2 * M_PI * search->grid->doppler_hz[search->beams[BP_TIME]] * link->pair_offsets_s[pair]);
        float *re = window + search->plan->offsets[pair], *im = re + length;
        for (size_t lane = 0; lane < length; lane++) {
            bp_complex z = bp_make_complex(re[lane], im[lane]) * phasor;
            re[lane] = crealf(z);
            im[lane] = cimagf(z);
        }
    }
}

/* At high SNR a subset of the outer channels suffices. An odd step avoids matching an array's rows. */
static size_t choose_outer_step(const search_state *search, size_t outer_count) {
    constexpr double sufficient_snr = 400;
    constexpr double min_channels = 4;
    return (size_t)bp_max(bp_min(search->snr / sufficient_snr, (double)outer_count / min_channels), 1) | 1;
}

/* Single-tone equivalent of the kernel scan_beams, vectorised over elements instead of delays. */
static void scan_tone(const search_state *search, int axis, const bp_delay_window *window, size_t outer_step,
                      float *scores) {
    const bp_search_grid *grid = search->grid;
    const bp_aperture *aperture = &grid->apertures[axis];
    float *column = search->scratch->column, amplitude = sqrtf(search->scratch->lane_weights[0]);
    memset(scores, 0, grid->codebooks[axis].count * sizeof *scores);
    memset(column, 0, 2 * aperture->stride * sizeof *column);
    for (size_t outer = 0; outer < window->outer_count; outer += outer_step) {
        for (size_t n = 0; n < aperture->count; n++) {
            const float *value = window->values + 2 * (n * window->outer_count + outer) * window->length;
            column[n] = amplitude * value[0];
            column[aperture->stride + n] = amplitude * value[window->length];
        }
        grid->kernels->correlate_beams(&grid->codebooks[axis], column, search->scratch->codebook_scratch,
                                       scores);
    }
}

static void search_stages(search_state *search, size_t depth) {
    const separable_plan *plan = search->plan;
    if (depth == plan->stage_count || depth == max_stages) {
        update_best_peak(search);
        return;
    }
    const search_stage *stage = &plan->stages[depth];
    const bp_search_grid *grid = search->grid;
    const bp_codebook *codebook = &grid->codebooks[stage->axis];
    bp_delay_window window = {search->scratch->windows[depth], stage->outer_count, plan->length,
                              search->scratch->subarray_outputs[depth]};
    float *scores = search->scratch->scores[depth];
    size_t outer_step = choose_outer_step(search, stage->outer_count);
    if (search->estimator->link.has_delay)
        grid->kernels->scan_beams(codebook, &window, outer_step, search->scratch->lane_weights, scores);
    else
        scan_tone(search, stage->axis, &window, outer_step, scores);
    for (size_t attempt = 0; attempt < stage->max_beams; attempt++) {
        size_t beam = search->beams[stage->axis] = grid->kernels->find_argmax(scores, codebook->count);
        if (scores[beam] * (float)outer_step <= search->best_score)
            break;
        scores[beam] = 0;
        grid->kernels->form_beam(codebook, beam, &window, search->scratch->windows[depth + 1]);
        if (stage->axis == BP_TIME && search->estimator->link.pair_offsets_s)
            compensate_switching(search, search->scratch->windows[depth + 1]);
        search_stages(search, depth + 1);
    }
}

/* bp_max_straddle_loss * delay_bounds[row] bounds the score between taps row and row + 1. */
static void compute_delay_bounds(const search_state *search, const bp_noise_model *noise) {
    const bp_residual *residual = search->residual;
    const bp_profile_kernels *kernels = residual->preprocessor->profile_kernels;
    size_t count = residual->gate->axis.count;
    long half_width = (long)search->plan->margin / 3;
    float *bounds = search->scratch->delay_bounds;
    memset(bounds, 0, count * sizeof *bounds);
    for (long shift = -half_width; shift <= half_width + 1 && shift + half_width < (long)count; shift++) {
        size_t offset = (size_t)((shift % (long)count + (long)count) % (long)count);
        kernels->add_profile(residual->power + offset, count - offset, bounds);
        kernels->add_profile(residual->power, offset, bounds + count - offset);
    }
    kernels->apply_weights(residual->gate->tap_weights, noise->shape, count, search->scratch->tap_weights,
                           bounds);
}

static void find_peak(search_state *search, const bp_noise_model *noise) {
    const separable_plan *plan = search->plan;
    const bp_residual *residual = search->residual;
    float *bounds = search->scratch->delay_bounds;
    compute_delay_bounds(search, noise);
    for (size_t attempt = 0; attempt < plan->window_count; attempt++) {
        size_t row = search->grid->kernels->find_argmax(bounds, residual->gate->axis.count);
        if (bp_max_straddle_loss * bounds[row] <= plan->score_margin * search->best_score)
            break;
        search->first_tap = residual->gate->axis.first_tap + (long)row + 1 - (long)plan->length / 4;
        search->snr = residual->power[row] / (noise->floor_power * noise->shape[row]) -
                      (double)residual->active_channel_count;
        if (!search->estimator->link.has_delay) {
            gather_tone(search);
            search_stages(search, 0);
            break;
        }
        gather_window(search);
        search_stages(search, 0);
        bounds[row] = 0;
        for (size_t lane = bp_round_up(plan->margin, 2); lane + 1 + plan->margin < plan->length; lane += 2) {
            long covered = search->scratch->rows[bp_half_tap_radius - 1 + lane / 2];
            if (covered >= 0)
                bounds[covered] = 0;
        }
    }
    if (!search->peak->is_found)
        return;
    size_t row = bp_residual_find_nearest_row(residual, search->peak->parameters.tap);
    search->peak->energy *= residual->gate->tap_weights[row] / search->scratch->tap_weights[row] *
                            (double)residual->taps.layout->channel_count /
                            (double)residual->active_channel_count;
}

static void find_peaks(const bp_estimator *estimator, void *scratch, bp_clean_state *const *states,
                       size_t count, bp_peak *peaks) {
    for (size_t i = 0; i < count; i++) {
        peaks[i].is_found = false;
        search_state search = {estimator, &estimator->search_grid, estimator->search_plan,
                               scratch,   &states[i]->residual,    .peak = &peaks[i]};
        find_peak(&search, &states[i]->noise);
    }
}

const bp_peak_search bp_separable_search = {
    .always_refines = true, .create = create_plan, .create_scratch = create_scratch, .find = find_peaks};

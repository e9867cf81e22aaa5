#include "beam/shifters/kbest_levels.h"

#include <string.h>

/* Only this many final levels are sorted; earlier errors have enough elements left to compensate for them. */
constexpr int max_ordered_levels = 48;

/* At the last level, an excess of 0.5% over the mask costs as much as 1 dB of SINR. */
constexpr double min_lobe_compliance = 1e-4;
/* The remaining elements must lower every high lobe and keep the nulls, so each lobe gets this fraction. */
constexpr double lobe_compliance_ratio = 0.3;

/* Large phase steps and state-dependent gains also change an element's amplitude. Its ability to compensate
 * in amplitude is this fraction of that in phase. */
constexpr double uniform_amplitude_ratio = 0.02;
constexpr double nonuniform_amplitude_ratio = 0.1;

void bp_levels_create(bp_kbest_levels *levels, const bp_quantisation_cost *model, bp_arena *arena) {
    size_t count = model->element_count, lobe_stride = bp_round_up(model->max_lobes, BP_MAX_LANES);
    size_t row_size = BP_MAX_NULL_STRIDE + 2 * lobe_stride,
           level_size = row_size + 3 * BP_MAX_NULL_STRIDE + lobe_stride;
    *levels = (bp_kbest_levels){model,
                                BP_NEW(arena, bp_kbest_level, count),
                                .max_row_size = row_size,
                                .root = BP_NEW(arena, float, row_size),
                                .storage = BP_NEW(arena, float, (count * level_size)),
                                .gaps = BP_NEW(arena, double, count),
                                .sensitivities = BP_NEW(arena, double, count),
                                .order = BP_NEW(arena, size_t, count),
                                .lobe_compliance = BP_NEW(arena, double, model->max_lobes)};
}

double bp_estimate_rounding_cost(bp_kbest_levels *levels, double phase_cycles) {
    const bp_quantisation_cost *model = levels->model;
    const bp_shifter *shifter = model->shifter;
    double cost = 0;
    levels->mean_gain = 0;
    for (size_t n = 0; n < model->element_count; n++) {
        double phase = model->phase_cycles[n] + phase_cycles;
        size_t index = bp_find_next_state(shifter, phase);
        const bp_shifter_state *next = &shifter->states[index % shifter->state_count];
        const bp_shifter_state *previous =
            &shifter->states[(index + shifter->state_count - 1) % shifter->state_count];
        double ahead = next->phase_cycles - phase - floor(next->phase_cycles - phase);
        double behind = phase - previous->phase_cycles - floor(phase - previous->phase_cycles);
        cost += model->hessian_diagonal[n] * bp_square(2 * M_PI * bp_min(ahead, behind));
        levels->mean_gain +=
            bp_magnitude(ahead < behind ? next->gain : previous->gain) / (double)model->element_count;
        levels->gaps[n] = ahead + behind;
    }
    return cost;
}

/* Swaps into order[index] the element of order[0 .. index] with the lowest cost per quantisation step. */
static void select_element(bp_kbest_levels *levels, size_t index) {
    size_t *order = levels->order, best = index;
    double min_cost = INFINITY;
    for (size_t i = 0; i <= index; i++) {
        size_t n = order[i];
        double cost =
            bp_square(levels->gaps[n]) * (levels->model->hessian_diagonal[n] + levels->sensitivities[n]);
        best = cost < min_cost ? i : best;
        min_cost = bp_min(cost, min_cost);
    }
    size_t element = order[best];
    order[best] = order[index];
    order[index] = element;
}

/* Rank-one downdate M -= weight v v^T. Updates the sensitivities of order[0 .. pending_count - 1]. */
static void downdate_metric(bp_kbest_levels *levels, double weight, const double *v, size_t pending_count) {
    const bp_quantisation_cost *model = levels->model;
    for (size_t i = 0; i < levels->null_size; i++)
        for (size_t j = 0; j < levels->null_size; j++)
            levels->metric[i][j] -= weight * v[i] * v[j];
    for (size_t i = 0; i < pending_count; i++) {
        const double complex *terms = model->null_terms + levels->order[i] * BP_MAX_COST_NULLS;
        double projection = 0;
        for (size_t k = 0; k < model->null_count; k++)
            projection += creal(terms[k]) * v[2 * k + 1] - cimag(terms[k]) * v[2 * k];
        levels->sensitivities[levels->order[i]] -= weight * projection * projection;
    }
}

/* Sets the level's cost coefficients given the later levels, then includes its element in M. */
static void compute_null_weights(bp_kbest_levels *levels, bp_kbest_level *level, size_t pending_count) {
    const bp_quantisation_cost *model = levels->model;
    size_t size = levels->null_size;
    const double *amplitude_terms = (const double *)(model->null_terms + level->element * BP_MAX_COST_NULLS);
    double phase_terms[BP_MAX_NULL_STRIDE], ideal_x[BP_MAX_NULL_STRIDE], ideal_y[BP_MAX_NULL_STRIDE];
    for (size_t i = 0; i < size; i++)
        phase_terms[i] = i % 2 ? amplitude_terms[i - 1] : -amplitude_terms[i + 1];
    for (size_t i = 0; i < size; i++) {
        ideal_x[i] = bp_dot(size, levels->metric[i], amplitude_terms);
        ideal_y[i] = bp_dot(size, levels->metric[i], phase_terms);
    }
    double diagonal = model->hessian_diagonal[level->element];
    double phase_weight = diagonal + bp_max(bp_dot(size, phase_terms, ideal_y), 0);
    double cross_term = bp_dot(size, amplitude_terms, ideal_y) / phase_weight;
    double amplitude_weight =
        diagonal + bp_max(bp_dot(size, amplitude_terms, ideal_x) - cross_term * cross_term * phase_weight, 0);
    double amplitude_ratio =
        model->shifter->is_uniform ? uniform_amplitude_ratio : nonuniform_amplitude_ratio;
    double offset_weight = 1 / (1 / amplitude_weight + amplitude_ratio / ((1 - amplitude_ratio) * diagonal));
    for (size_t i = 0; i < size; i++) {
        ideal_x[i] = (cross_term * ideal_y[i] - ideal_x[i]) / amplitude_weight;
        ideal_y[i] /= -phase_weight;
        level->terms[i] = (float)amplitude_terms[i];
        level->phase_terms[i] = (float)phase_terms[i];
        level->ideal_x[i] = (float)ideal_x[i];
        level->ideal_y[i] = (float)ideal_y[i];
    }
    level->phase_weight = (float)phase_weight;
    level->cross_term = (float)cross_term;
    level->amplitude_weight = (float)amplitude_weight;
    level->offset_weight = (float)offset_weight;
    downdate_metric(levels, phase_weight, ideal_y, pending_count);
    downdate_metric(levels, amplitude_weight - offset_weight, ideal_x, pending_count);
}

/* Sets the level's sidelobe terms and weights given the later levels, then adds to lobe_compliance. */
static void compute_lobe_weights(bp_kbest_levels *levels, bp_kbest_level *level) {
    const bp_quantisation_cost *model = levels->model;
    size_t n = level->element, re = levels->null_stride, im = re + levels->lobe_stride;
    const double complex *terms = model->lobe_terms + n * model->max_lobes;
    double compliance = lobe_compliance_ratio / model->hessian_diagonal[n];
    for (size_t i = 0; i < levels->lobe_count; i++) {
        levels->root[re + i] += level->terms[re + i] = (float)creal(terms[i]);
        level->terms[im + i] = (float)cimag(terms[i]);
        level->lobe_weights[i] = (float)(1 / (min_lobe_compliance + levels->lobe_compliance[i]));
        levels->lobe_compliance[i] += compliance * bp_square(cimag(terms[i]));
    }
    if (model->constraints->mask->is_relative_to_look)
        level->look_term = (float complex)model->reference_terms[n];
    else
        level->taper_term = (float)creal(model->reference_terms[n]);
}

/* Sets M = I: no elements remain to compensate for errors. */
static void reset_levels(bp_kbest_levels *levels) {
    const bp_quantisation_cost *model = levels->model;
    levels->null_size = 2 * model->null_count;
    levels->lobe_count = model->lobe_count;
    levels->null_stride = bp_round_up(levels->null_size, BP_MAX_LANES);
    levels->lobe_stride = bp_round_up(levels->lobe_count, BP_MAX_LANES);
    levels->row_size = levels->null_stride + 2 * levels->lobe_stride;
    memset(levels->root, 0, levels->row_size * sizeof *levels->root);
    memset(levels->lobe_compliance, 0, levels->lobe_count * sizeof *levels->lobe_compliance);
    for (size_t i = 0; i < levels->null_size; i++)
        for (size_t j = 0; j < levels->null_size; j++)
            levels->metric[i][j] = i == j;
    for (size_t n = 0; n < model->element_count; n++) {
        levels->order[n] = n;
        levels->sensitivities[n] = bp_energy(model->null_count, model->null_terms + n * BP_MAX_COST_NULLS);
    }
}

static bp_kbest_level *init_level(bp_kbest_levels *levels, size_t index, double phase_cycles) {
    size_t n = levels->order[index], null_stride = levels->null_stride;
    size_t size = levels->row_size + 3 * null_stride + levels->lobe_stride;
    float *terms = memset(levels->storage + index * size, 0, size * sizeof *terms);
    float *rest = terms + levels->row_size;
    phase_cycles += levels->model->phase_cycles[n];
    levels->items[index] =
        (bp_kbest_level){n,
                         phase_cycles,
                         (float complex)(bp_cis(-2 * M_PI * phase_cycles) / levels->mean_gain),
                         .terms = terms,
                         .phase_terms = rest,
                         .ideal_x = rest + null_stride,
                         .ideal_y = rest + 2 * null_stride,
                         .lobe_weights = rest + 3 * null_stride};
    return &levels->items[index];
}

/* Sorted decomposition, from the last level to the first, so that the finest steps are searched last. */
void bp_levels_build(bp_kbest_levels *levels, double phase_cycles) {
    size_t count = levels->model->element_count;
    bp_estimate_rounding_cost(levels, phase_cycles);
    reset_levels(levels);
    for (size_t index = count; index-- > 0;) {
        bool is_ordered = count - index <= max_ordered_levels;
        if (is_ordered)
            select_element(levels, index);
        bp_kbest_level *level = init_level(levels, index, phase_cycles);
        compute_null_weights(levels, level, is_ordered ? index : 0);
        compute_lobe_weights(levels, level);
    }
}

/* A common phase rotation leaves a continuous beam unchanged but alters its quantisation errors, so several
 * are searched. If the result violates the mask or loses much SINR, another continuous beam is quantised. */
#include "beam/shifters/quantiser.h"

#include "beam/shifters/kbest.h"
#include <string.h>

/* Uniform states are periodic in one step, so need few rotations. Others are tried over the full circle. */
constexpr int uniform_rotations = 2;
constexpr int nonuniform_rotations = 32;
/* Each search scans the sidelobes of at most max(scan_budget / element_count, min_scans) candidates. */
constexpr int scan_budget = 1024;
constexpr int min_scans = 4;

/* A stage runs if the SINR loss so far exceeds the factor min_loss. Its width K is `budget` divided by the
 * number of full-width levels, which keeps the run time roughly independent of the array size. */
static const struct stage {
    double min_loss;
    size_t budget;
    int max_searches;
} stages[] = {{1, 640, 8}, {1.02, 4096, 4}, {1.15, 40960, 2}};

/* A node is pruned when its predicted cost exceeds that of the best solution by this factor. */
constexpr double pruning_margin = 2;

/* Above a 4 dB loss, the beam is reoptimised with the noise raised by that loss plus 6 dB. */
constexpr double reoptimisation_loss = 2.5;
constexpr double noise_margin = 4;

static const double back_offs_db[] = {0.3, 0.8, 1.6, 3};
/* Each back-off also divides the weight of the nulls by this, because the mask has priority. */
constexpr double back_off_deweighting = 4;
/* Among beams that violate the mask, 1 dB of excess is equivalent to 6 dB of SINR. */
constexpr double excess_exponent = 12;

struct bp_quantiser {
    const bp_beam_constraints *constraints;
    bp_solver *solver;
    const bp_sinr_objective *objective;
    bp_quantisation_cost model;
    bp_kbest_levels levels;
    bp_kbest *search;
    double complex *continuous, *trial;
    uint16_t *states, *best_states;
    double best_sinr, best_merit; /* merit is the SINR, penalised for violating the mask */
    bool best_meets_mask;
};

static size_t get_search_width(const struct stage *stage, size_t count) {
    return stage->budget / bp_min_size(bp_max_size(count, 10), BP_FULL_WIDTH_LEVELS);
}

bp_quantiser *bp_quantiser_create(const bp_beam_constraints *constraints, const bp_shifter *shifter,
                                  bp_solver *solver, bp_arena *arena) {
    size_t count = constraints->manifold->element_count;
    bp_quantiser *quantiser = BP_NEW(arena, bp_quantiser, 1);
    if (!quantiser)
        return nullptr;
    *quantiser = (bp_quantiser){constraints,
                                solver,
                                .continuous = BP_NEW(arena, double complex, count),
                                .trial = BP_NEW(arena, double complex, count),
                                .states = BP_NEW(arena, uint16_t, count),
                                .best_states = BP_NEW(arena, uint16_t, count)};
    bp_quantisation_cost_create(&quantiser->model, constraints, shifter, arena);
    bp_levels_create(&quantiser->levels, &quantiser->model, arena);
    quantiser->search =
        bp_kbest_create(&quantiser->levels, get_search_width(&stages[BP_COUNT(stages) - 1], count), arena);
    return quantiser;
}

static void convert_states(const bp_quantiser *quantiser, const uint16_t *states,
                           double complex *excitations) {
    const bp_shifter *shifter = quantiser->model.shifter;
    for (size_t n = 0; n < quantiser->model.element_count; n++)
        excitations[n] = quantiser->constraints->mask->amplitudes[n] * shifter->offsets[n] *
                         shifter->states[states[n]].gain;
}

/* Evaluates the exact SINR and sidelobes of the search's candidates, and keeps the best. */
static void evaluate_candidates(bp_quantiser *quantiser, size_t candidate_count) {
    size_t count = quantiser->model.element_count;
    size_t scans_left = bp_max_size(scan_budget / count, min_scans);
    double max_level = quantiser->constraints->mask->max_sidelobe_level;
    for (size_t i = 0; i < candidate_count && scans_left > 0; i++) {
        bp_kbest_get_candidate(quantiser->search, i, quantiser->states);
        convert_states(quantiser, quantiser->states, quantiser->trial);
        double sinr = bp_compute_sinr_gain(quantiser->objective, quantiser->trial), merit = sinr, level = 0;
        if (quantiser->best_meets_mask && !(merit > quantiser->best_merit))
            continue;
        if (max_level > 0) {
            level = bp_compute_peak_sidelobe(quantiser->constraints, quantiser->trial) / max_level;
            scans_left--;
        }
        bool meets_mask = level <= 1;
        merit /= meets_mask ? 1 : pow(level, excess_exponent);
        if (meets_mask == quantiser->best_meets_mask ? !(merit <= quantiser->best_merit) : meets_mask) {
            quantiser->best_merit = merit;
            quantiser->best_sinr = sinr;
            quantiser->best_meets_mask = meets_mask;
            memcpy(quantiser->best_states, quantiser->states, count * sizeof *quantiser->states);
        }
    }
}

/* Ratio of the continuous beam's SINR to that of the best quantised solution so far. */
static double compute_best_loss(const bp_quantiser *quantiser, const bp_sinr_objective *objective) {
    return quantiser->best_sinr > 0
               ? bp_compute_sinr_gain(objective, quantiser->continuous) / quantiser->best_sinr
               : 1;
}

/* A loss costs log(loss) in the diagonal term, or (loss - 1) / null_deweighting in the null term. */
static double compute_score_limit(const bp_quantiser *quantiser, const bp_sinr_objective *objective,
                                  double null_deweighting) {
    double loss = compute_best_loss(quantiser, objective);
    return quantiser->best_meets_mask && loss > 1
               ? pruning_margin * bp_max(log(loss), (loss - 1) / null_deweighting)
               : INFINITY;
}

static void search_common_phases(bp_quantiser *quantiser, const bp_sinr_objective *objective,
                                 const struct stage *stage, double deweighting) {
    const bp_shifter *shifter = quantiser->model.shifter;
    int rotation_count = shifter->is_uniform ? uniform_rotations : nonuniform_rotations;
    double spacing = (shifter->is_uniform ? 1 / (double)shifter->state_count : 1) / rotation_count,
           costs[nonuniform_rotations];
    /* A wider search is expected to halve the previous loss in dB. */
    double null_deweighting = deweighting * sqrt(bp_max(compute_best_loss(quantiser, objective), 1));
    bp_quantisation_cost_expand(&quantiser->model, objective, quantiser->continuous, null_deweighting);
    for (int i = 0; i < rotation_count; i++)
        costs[i] = bp_estimate_rounding_cost(&quantiser->levels, i * spacing);
    for (int attempt = 0; attempt < rotation_count && attempt < stage->max_searches; attempt++) {
        int best = 0;
        for (int i = 1; i < rotation_count; i++)
            best = costs[i] < costs[best] ? i : best;
        costs[best] = INFINITY;
        bp_levels_build(&quantiser->levels, best * spacing);
        size_t width = get_search_width(stage, quantiser->model.element_count);
        double limit = compute_score_limit(quantiser, objective, null_deweighting);
        evaluate_candidates(quantiser, bp_kbest_search(quantiser->search, width, limit));
    }
}

/* Lowers the continuous beam's mask to leave a margin for quantisation errors. */
static void search_with_back_off(bp_quantiser *quantiser) {
    const bp_sinr_objective *objective = quantiser->objective;
    for (size_t i = 0; i < BP_COUNT(back_offs_db) && !quantiser->best_meets_mask; i++) {
        double lowered = quantiser->constraints->mask->max_sidelobe_level * pow(10, -back_offs_db[i] / 20);
        bp_sqp_result result =
            bp_sqp_solve(quantiser->solver->sqp, objective, lowered, nullptr, quantiser->continuous);
        search_common_phases(quantiser, objective, &stages[1], pow(back_off_deweighting, (double)i + 1));
        if (!(result.excess <= 0))
            break;
    }
}

/* The continuous optimum may trade much gain for nulls that quantisation cannot preserve. With the loss
 * modelled as diagonal loading, another local minimum can be better. */
static void search_with_loading(bp_quantiser *quantiser, const double complex *optimum) {
    bp_sinr_objective loaded = *quantiser->objective;
    loaded.noise_power *= noise_margin * compute_best_loss(quantiser, quantiser->objective);
    bp_solve_phases(quantiser->solver, &loaded, optimum, quantiser->continuous);
    search_common_phases(quantiser, &loaded, &stages[1], 1);
}

const uint16_t *bp_quantise_excitations(bp_quantiser *quantiser, const bp_sinr_objective *objective,
                                        double complex *excitations) {
    double sinr = bp_compute_sinr_gain(objective, excitations);
    quantiser->objective = objective;
    quantiser->best_sinr = quantiser->best_merit = -1;
    quantiser->best_meets_mask = false;
    memcpy(quantiser->continuous, excitations, quantiser->model.element_count * sizeof *excitations);
    for (const struct stage *stage = stages; stage < stages + BP_COUNT(stages); stage++)
        if (!quantiser->best_meets_mask || sinr > stage->min_loss * quantiser->best_sinr)
            search_common_phases(quantiser, objective, stage, 1);
    if (!quantiser->best_meets_mask)
        search_with_back_off(quantiser);
    else if (compute_best_loss(quantiser, objective) > reoptimisation_loss)
        search_with_loading(quantiser, excitations);
    convert_states(quantiser, quantiser->best_states, excitations);
    return quantiser->best_states;
}

/* The method "dirr": directed iterative rank refinement, the paper's baseline, on the sample covariance. */
#include "beam/job.h"
#include <string.h>

constexpr double golden_ratio = 1.618;
/* The minimum look gain is searched from 0.25 to 1 times max_gain, with the paper's resolution of 0.01. */
constexpr double min_gain_ratio = 0.25;
constexpr double gain_resolution = 0.01;
/* Accuracy with which the relaxation meets the mask and the minimum gain. */
constexpr double tolerance = 5e-4;

typedef struct gain_trial {
    double gain;
    double score;        /* SINR in dB, or below -1000 if the mask is violated */
    bool has_gain_slack; /* the gain constraint is inactive, so lowering it has no effect */
} gain_trial;

typedef struct gain_search {
    bp_beam_worker *worker;
    double best_score;
    double complex *best;
} gain_search;

static gain_trial evaluate_gain(gain_search *state, double gain) {
    constexpr double infeasible_score = -1000;
    const bp_beam_constraints *constraints = &state->worker->constraints;
    size_t count = constraints->manifold->element_count;
    double complex excitations[BP_RELAXATION_MAX_ELEMENTS] = {};
    bp_relaxation_refine_rank(state->worker->method_state, gain, excitations);
    double excess =
        constraints->mask->max_sidelobe_level > 0
            ? bp_compute_peak_sidelobe(constraints, excitations) / constraints->mask->max_sidelobe_level - 1
            : 0;
    double score = excess > tolerance
                       ? infeasible_score * (1 + excess)
                       : bp_decibels(bp_compute_sinr_gain(&state->worker->objective, excitations));
    if (!(score <= state->best_score)) {
        state->best_score = score;
        memcpy(state->best, excitations, count * sizeof *excitations);
    }
    double achieved_gain =
        bp_magnitude(bp_dot_unconjugated(count, excitations, constraints->steering)) / constraints->max_gain;
    return (gain_trial){gain, score, excess <= tolerance && achieved_gain > gain + tolerance};
}

/* Golden-section search: the paper's Algorithm 1, corrected to keep the interval with the higher SINR. */
static void search_min_gain(bp_beam_worker *worker, double complex *excitations) {
    bp_relaxation_set_objective(worker->method_state, &worker->objective);
    gain_search state = {worker, -INFINITY, excitations};
    double low = min_gain_ratio, high = 1, amplitude_sum = 0;
    for (size_t n = 0; n < worker->constraints.manifold->element_count; n++)
        amplitude_sum += worker->constraints.mask->amplitudes[n];
    gain_trial lower = evaluate_gain(&state, high - (high - low) / golden_ratio);
    gain_trial upper = evaluate_gain(&state, low + (high - low) / golden_ratio);
    while ((high - low) * amplitude_sum >= gain_resolution)
        if (lower.score > upper.score && !upper.has_gain_slack) {
            high = upper.gain;
            upper = lower;
            lower = evaluate_gain(&state, high - (high - low) / golden_ratio);
        } else {
            low = lower.gain;
            lower = upper;
            upper = evaluate_gain(&state, low + (high - low) / golden_ratio);
        }
}

static bp_status create_method(bp_beam_model *model, bp_plan *, const bp_settings *, bp_error *error) {
    return bp_relaxation_check_size(&model->manifold, "--method dirr", error);
}

static void *create_state(const bp_beam_worker *worker, bp_arena *arena) {
    return bp_relaxation_create(&worker->constraints, arena);
}

static bp_outcome solve_frame(bp_beam_worker *worker, bp_beam_frame *frame) {
    bp_outcome status = bp_set_sample_objective(worker, frame);
    if (status == BP_FRAME_OK)
        search_min_gain(worker, frame->excitations);
    return status;
}

const bp_beam_method bp_dirr_method = {
    .create = create_method, .create_state = create_state, .solve = solve_frame};

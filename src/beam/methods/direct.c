/* The methods "robust" and "direct": the phase solver on the reconstructed or the sample covariance. */
#include "beam/job.h"

void bp_solve_objective(bp_beam_worker *worker, bp_beam_frame *frame) {
    double unmasked_sinr =
        bp_solve_phases(&worker->solver, &worker->objective,
                        worker->has_previous ? worker->previous_excitations : nullptr, frame->excitations);
    if (worker->model->mask.max_sidelobe_level > 0) {
        double sinr = bp_compute_sinr_gain(&worker->objective, frame->excitations);
        frame->summary->mask_cost_db = bp_max(bp_decibels(unmasked_sinr / sinr), 0);
    }
}

static bp_outcome solve_if_usable(bp_beam_worker *worker, bp_beam_frame *frame, bp_outcome status) {
    if (status == BP_FRAME_OK)
        bp_solve_objective(worker, frame);
    return status;
}

static bp_outcome solve_robust(bp_beam_worker *worker, bp_beam_frame *frame) {
    return solve_if_usable(worker, frame, bp_set_robust_objective(worker, frame));
}

static bp_outcome solve_direct(bp_beam_worker *worker, bp_beam_frame *frame) {
    return solve_if_usable(worker, frame, bp_set_sample_objective(worker, frame));
}

const bp_beam_method bp_robust_method = {.is_diagnosed = true, .solve = solve_robust};
const bp_beam_method bp_direct_method = {.solve = solve_direct};

/* MVDR (Capon) weights w = R^-1 a / (a^H R^-1 a), for the robust estimates of R and a. */
#include "beam/job.h"

static bp_status create_method(bp_beam_model *model, bp_plan *, const bp_settings *, bp_error *error) {
    if (model->shifter.state_count > 0)
        return bp_fail(error, BP_ERROR_USAGE,
                       "--method mvdr sets amplitudes too, so it does not support --bits or --states");
    return BP_OK;
}

static bp_outcome solve_frame(bp_beam_worker *worker, bp_beam_frame *frame) {
    bp_outcome status = bp_set_robust_objective(worker, frame);
    if (status != BP_FRAME_OK)
        return status;
    const bp_sinr_objective *objective = &worker->objective;
    size_t count = objective->manifold->element_count;
    double complex *weights = frame->excitations, response;
    bp_inverse_factorise(&worker->solver.inverse, objective);
    bp_inverse_apply(&worker->solver.inverse, objective->desired, weights);
    objective->manifold->dense->compute_inner_products(1, count, weights, objective->desired, &response);
    for (size_t n = 0; n < count; n++)
        frame->excitations[n] = conj(weights[n]) / response;
    return BP_FRAME_OK;
}

const bp_beam_method bp_mvdr_method = {.is_diagnosed = true, .create = create_method, .solve = solve_frame};

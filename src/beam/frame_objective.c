/* Builds a frame's SINR objective from its covariance. */
#include "beam/job.h"

#include <string.h>

static bp_outcome estimate_interference(bp_beam_worker *worker, const bp_beam_frame *frame) {
    if (worker->model->input == BP_BEAM_NO_DATA) {
        worker->estimate = bp_assume_white_noise(worker->estimator);
        return BP_FRAME_OK;
    }
    bp_outcome status = bp_decompose_covariance(&worker->eigen, &frame->sample);
    if (status != BP_FRAME_OK)
        return status;
    worker->estimate = bp_estimate_objective(worker->estimator, &worker->eigen);
    for (size_t i = 0; i < worker->estimate->inverted.count; i++)
        bp_invert_element(&worker->constraints, worker->estimate->inverted.elements[i]);
    return BP_FRAME_OK;
}

/* Adds the --null directions, then broadens them and the factors from index `first_broadened` on. */
static void add_nulls(bp_beam_worker *worker, size_t first_broadened) {
    const bp_nulls *nulls = &worker->model->nulls;
    bp_add_nulls(nulls, &worker->constraints, worker->estimate->noise_power, &worker->objective);
    if (nulls->covariance_taper)
        bp_broaden_nulls(nulls, &worker->broadener, first_broadened, &worker->objective);
}

bp_outcome bp_set_robust_objective(bp_beam_worker *worker, bp_beam_frame *frame) {
    bp_outcome status = estimate_interference(worker, frame);
    if (status != BP_FRAME_OK)
        return status;
    bp_objective_copy(&worker->objective, &worker->estimate->objective);
    worker->objective.noise_power += worker->model->loading;
    add_nulls(worker, 0);
    return BP_FRAME_OK;
}

bp_outcome bp_set_sample_objective(bp_beam_worker *worker, bp_beam_frame *frame) {
    if (worker->model->input == BP_BEAM_NO_DATA)
        return bp_set_robust_objective(worker, frame);
    bp_outcome status = estimate_interference(worker, frame);
    if (status != BP_FRAME_OK)
        return status;
    bp_sinr_objective *objective = &worker->objective;
    bp_objective_set_covariance(objective, &worker->eigen, &worker->constraints, worker->model->loading);
    size_t sample_rank = objective->rank, count = objective->manifold->element_count;
    if (worker->model->nulls.covariance_taper) {
        /* Only the interference is broadened; the desired signal's covariance is unchanged. */
        const bp_sinr_objective *interference = &worker->estimate->objective;
        memcpy(objective->factors + sample_rank * count, interference->factors,
               interference->rank * count * sizeof *interference->factors);
        objective->rank += interference->rank;
    }
    add_nulls(worker, sample_rank);
    return BP_FRAME_OK;
}

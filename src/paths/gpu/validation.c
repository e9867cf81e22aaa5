#include "paths/gpu/validation.h"

#include "paths/clean/detection.h"
#include "paths/clean/multistart.h"
#include "paths/clean/path_set.h"
#include "paths/selection/model_selection.h"

static void copy_paths(bp_clean_state *state, bp_gpu_record *record) {
    const bp_link *link = &state->estimator->link;
    double scale = state->residual.scale;
    state->path_count = (size_t)record->path_count;
    for (size_t index = 0; index < state->path_count; index++) {
        const bp_gpu_estimate *source = &bp_gpu_get_estimates(record)[index];
        const bp_gpu_path *parameters = &source->parameters;
        bp_path_estimate *path = &state->paths[index];
        *path = (bp_path_estimate){{scale * CMPLX(parameters->gain[0], parameters->gain[1]),
                                    parameters->tap,
                                    {parameters->directions[BP_TX], parameters->directions[BP_RX]},
                                    link->doppler_hz[0]},
                                   .is_prominent = true,
                                   .energy = scale * scale * source->energy,
                                   .overlap = source->overlap};
        /* For unit noise power, only the variances of the nonlinear parameters depend on the scale. */
        const float *entry = source->covariance;
        size_t gain_end = link->path_layout.count[BP_UNKNOWN_GAIN];
        for (size_t i = 0; i < link->path_layout.unknown_count; i++)
            for (size_t j = 0; j <= i; j++)
                path->covariance[i][j] = path->covariance[j][i] =
                    *entry++ / (i < gain_end ? 1 : scale) / (j < gain_end ? 1 : scale);
    }
}

bp_gpu_result_status bp_validate_gpu_result(bp_clean_state *state, const bp_gpu_clean *clean,
                                            bp_gpu_record *record) {
    if (!record->is_valid || !bp_residual_set_profile(&state->residual, bp_gpu_get_profile(clean, record),
                                                      record->gate_energy, record->outside_energy))
        return BP_GPU_RESTART;
    bp_clean_state_reset(state, BP_FRAME_OK);
    copy_paths(state, record);
    bp_refresh_state(state);
    /* The device does not know the distance range. */
    for (size_t i = 0; i < state->path_count; i++)
        if (bp_is_outside_range(state, &state->paths[i]))
            return BP_GPU_RESTART;
    if (record->has_more_paths || state->path_count < state->estimator->exact_count ||
        bp_has_deletion_candidate(state) || !bp_is_model_sufficient(state))
        return BP_GPU_RESUME;
    bp_finish_frame(state);
    return BP_GPU_COMPLETE;
}

void bp_resume_on_cpu(bp_clean_state *state, bp_gpu_record *record) {
    copy_paths(state, record);
    bp_subtract_paths(state);
    bp_invalidate_paths(state);
}

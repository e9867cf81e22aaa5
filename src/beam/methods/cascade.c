/* The methods "cascade" and "resnet": a neural network maps each covariance to phases. */
#include "beam/cascade/network.h"
#include "beam/job.h"
#include "core/text.h"
#include "nn/weights.h"
#include <lapacke.h>
#include <string.h>

/* The smallest batch that reaches peak GEMM throughput; a larger one only overflows the cache. */
constexpr int block_frames = 16;

typedef struct cascade_model {
    bp_cascade_network network;
    float *parameters;
    const char *name;
    double look_sines[2]; /* range covered by training */
    bool refines;
} cascade_model;

typedef struct cascade_state {
    bp_pass *pass;
    bp_cascade_look looks[block_frames];
} cascade_state;

static bool supports_look(const cascade_model *cascade, const bp_pointing *look) {
    constexpr double tolerance = 1e-6; /* precision of the values in the weights file */
    double sine = bp_dot3(look->u, cascade->network.line.axis);
    return sine >= cascade->look_sines[0] - tolerance && sine <= cascade->look_sines[1] + tolerance;
}

static bp_status check_looks(cascade_model *cascade, const bp_beam_model *model, const bp_tensor_file *file,
                             bp_error *error) {
    const char *sines = bp_metadata_find(&file->metadata, "look sines");
    const char *remaining_text = sines ? bp_scan_number(sines, &cascade->look_sines[0]) : nullptr;
    if (!remaining_text || !bp_scan_number(remaining_text, &cascade->look_sines[1]))
        return bp_fail(error, BP_ERROR_DATA, "the weights do not record their look directions");
    if (cascade->network.recipe == BP_RECIPE_SINR && cascade->network.line.is_periodic) {
        /* Beyond this sine, a grating lobe of the main beam enters the mask. */
        double limit = model->mask.max_sidelobe_level > 0 ? 1 - model->mask.mainlobe_radius[0] : 1;
        cascade->look_sines[0] = bp_min(cascade->look_sines[0], -limit);
        cascade->look_sines[1] = bp_max(cascade->look_sines[1], limit);
    }
    for (size_t i = 0; i < model->looks.count; i++)
        if (!supports_look(cascade, &model->looks.items[i]))
            return bp_fail(
                error, BP_ERROR_USAGE,
                "--look %g: the weights support %.3g to %.3g degrees from broadside; use --method robust",
                model->looks.items[i].azimuth_deg, bp_degrees(asin(cascade->look_sines[0])),
                bp_degrees(asin(cascade->look_sines[1])));
    return BP_OK;
}

static bp_status check_options(const bp_beam_model *model, const bp_settings *settings, const char *name,
                               bp_error *error) {
    if (model->input == BP_BEAM_NO_DATA || model->warm_start)
        return bp_fail(error, BP_ERROR_USAGE, "--method %s does not support --%s; use --method robust", name,
                       model->warm_start ? "warm-start" : "no-data");
    const char *unsupported = model->nulls.directions.count   ? "null"
                              : model->nulls.covariance_taper ? "null-width"
                              : model->loading > 0            ? "loading"
                                                              : nullptr;
    if (unsupported && !bp_settings_flag(settings, "refine"))
        return bp_fail(error, BP_ERROR_USAGE, "--method %s supports --%s only with --refine", name,
                       unsupported);
    return BP_OK;
}

static bp_status create_method(bp_beam_model *model, bp_plan *plan, const bp_settings *settings,
                               bp_error *error) {
    bool is_resnet_only = model->method == &bp_resnet_method;
    const char *name = is_resnet_only ? "resnet" : "cascade";
    BP_TRY(check_options(model, settings, name, error));
    cascade_model *cascade = model->method_model = BP_NEW(&plan->arena, cascade_model, 1);
    BP_TRY(bp_arena_status(&plan->arena, error));
    cascade->name = name;
    cascade->refines = bp_settings_flag(settings, "refine");
    const bp_tensor_file *file = nullptr;
    BP_TRY(bp_weights_open(settings, name, &plan->arena, &file, error));
    BP_TRY(bp_cascade_load(&cascade->network, file, is_resnet_only ? BP_RESNET_ONLY : BP_WITH_ENCODER,
                           &model->manifold, &model->mask, &plan->arena, &cascade->parameters, error));
    bp_graph_fold(&cascade->network.graph, (int[]){cascade->network.phases, BP_NO_LAYER},
                  cascade->parameters);
    return check_looks(cascade, model, file, error);
}

static void *create_state(const bp_beam_worker *worker, bp_arena *arena) {
    const cascade_model *cascade = worker->model->method_model;
    cascade_state *state = BP_NEW(arena, cascade_state, 1);
    if (state)
        state->pass = bp_pass_create(&cascade->network.graph, cascade->parameters,
                                     (int[]){cascade->network.phases, BP_NO_LAYER}, block_frames, arena);
    return state;
}

static void begin_block(bp_beam_worker *worker, size_t count) {
    const bp_cascade_network *network = &((const cascade_model *)worker->model->method_model)->network;
    cascade_state *state = worker->method_state;
    for (size_t i = 0; i < count; i++) {
        const bp_beam_frame *frame = &worker->frames[i];
        state->looks[i].sine = bp_dot3(frame->look->u, network->line.axis);
        bp_cascade_compute_features(network, frame->sample.covariance, worker->model->manifold.gains,
                                    &state->looks[i],
                                    bp_pass_get_values(state->pass, network->covariance, i));
        bp_cascade_set_look(network, state->looks[i], state->pass, i);
    }
    bp_pass_forward(state->pass, count);
}

/* Tests by Cholesky factorisation of R + rounding_error I. */
static bool is_positive_semidefinite(size_t count, const double complex *covariance) {
    constexpr double rounding_error =
        1e-5; /* of single-precision input, relative to the mean element power */
    double complex loaded[BP_CASCADE_MAX_ENTRIES];
    memcpy(loaded, covariance, count * count * sizeof *loaded);
    for (size_t n = 0; n < count; n++)
        loaded[n * count + n] += rounding_error;
    return LAPACKE_zpotrf_work(LAPACK_COL_MAJOR, 'L', (lapack_int)count, loaded, (lapack_int)count) == 0;
}

/* The training data has no dead elements or singular covariances, so the output for those is invalid. */
static bool is_in_training_domain(const cascade_model *cascade, const bp_beam_frame *frame) {
    size_t count = cascade->network.line.element_count;
    return frame->sample.live_count == count && !(frame->sample.snapshot_count < (double)count) &&
           supports_look(cascade, frame->look);
}

static bp_outcome solve_frame(bp_beam_worker *worker, bp_beam_frame *frame) {
    const cascade_model *cascade = worker->model->method_model;
    const cascade_state *state = worker->method_state;
    size_t index = (size_t)(frame - worker->frames);
    bool is_supported =
        is_in_training_domain(cascade, frame) &&
        (worker->model->input == BP_BEAM_SNAPSHOTS ||
         is_positive_semidefinite(cascade->network.line.element_count, frame->sample.covariance));
    if (!is_supported || cascade->refines) {
        bp_outcome status = bp_set_robust_objective(worker, frame);
        if (status != BP_FRAME_OK)
            return status;
    }
    if (!is_supported) {
        bp_solve_objective(worker, frame);
        return BP_FRAME_OK;
    }
    double phases[BP_CASCADE_MAX_ELEMENTS];
    bp_cascade_read_phases(&cascade->network, state->looks[index],
                           bp_pass_get_values(state->pass, cascade->network.phases, index), phases);
    bp_steer_taper(&worker->constraints, worker->constraints.steering, frame->excitations);
    for (size_t n = 0; n < cascade->network.line.element_count; n++) {
        if (!isfinite(phases[n]))
            return BP_FRAME_INFINITE;
        frame->excitations[n] *= bp_cis(-phases[n]);
    }
    if (!cascade->refines)
        frame->summary->model = cascade->name;
    else if (bp_sqp_solve(worker->solver.sqp, &worker->objective,
                          worker->constraints.mask->max_sidelobe_level, nullptr, frame->excitations)
                 .excess > 0)
        bp_solve_phases(&worker->solver, &worker->objective, frame->excitations, frame->excitations);
    return BP_FRAME_OK;
}

const bp_beam_method bp_cascade_method = {block_frames, .is_network = true, create_method,
                                          create_state, begin_block,        solve_frame};
const bp_beam_method bp_resnet_method = {block_frames, .is_network = true, create_method,
                                         create_state, begin_block,        solve_frame};

/* Creates a beam plan, and processes each frame from samples to output rows. */
#include "beam/model/calibration.h"
#include "beam/report.h"
#include <stdio.h>
#include <string.h>

static bp_beam_input get_input_kind(const bp_settings *settings) {
    return bp_settings_flag(settings, "no-data")      ? BP_BEAM_NO_DATA
           : bp_settings_flag(settings, "covariance") ? BP_BEAM_COVARIANCE
                                                      : BP_BEAM_SNAPSHOTS;
}

static bp_status describe_input(const bp_settings *settings, bp_input_spec *input, bp_error *error) {
    bp_array_summary outline;
    BP_TRY(bp_read_manifold_outline(settings, &outline, error));
    bp_axis_spec elements = {"element", outline.count, ""};
    snprintf(elements.reason, sizeof elements.reason, "--array has %zu elements", outline.count);
    if (get_input_kind(settings) == BP_BEAM_SNAPSHOTS) {
        *input = (bp_input_spec){
            2, {elements, {"sample", 0, ""}}, {[2] = "element,sample", "frame,element,sample"}};
    } else if (get_input_kind(settings) == BP_BEAM_COVARIANCE) {
        *input = (bp_input_spec){2, {elements, elements}, {[2] = "row,column", "frame,row,column"}};
        input->axes[0].name = "row";
        input->axes[1].name = "column";
    }
    return BP_OK;
}

static bp_status check_nulls_outside_look(const bp_beam_model *model, const bp_pointing *look,
                                          bp_error *error) {
    const bp_pointing_list *nulls = &model->nulls.directions;
    bp_direction_space space;
    bp_create_look_space(&space, &model->manifold, look->u);
    for (const bp_pointing *null = nulls->items; null < nulls->items + nulls->count; null++) {
        double point[2];
        bp_project(&space, null->u, point);
        if (bp_is_within_look_tolerance(&model->mask, &space, point))
            return bp_fail(error, BP_ERROR_USAGE,
                           "--null %g,%g is within the look tolerance of --look %g,%g, where no null is "
                           "placed; move it, or reduce --look-tolerance",
                           null->azimuth_deg, null->elevation_deg, look->azimuth_deg, look->elevation_deg);
    }
    return BP_OK;
}

static bp_status read_looks(bp_beam_model *model, bp_plan *plan, const bp_settings *settings,
                            bp_error *error) {
    BP_TRY(bp_read_pointings(&model->looks, &model->manifold, settings, "look", &plan->arena, error));
    for (size_t i = 0; i < model->looks.count; i++)
        BP_TRY(check_nulls_outside_look(model, &model->looks.items[i], error));
    plan->info.frame_limit = model->looks.count > 1 ? model->looks.count : 0;
    return BP_OK;
}

static bp_status read_output_options(bp_beam_model *model, const bp_settings *settings, bp_error *error) {
    bool refines = bp_settings_flag(settings, "refine");
    if (!model->method->is_network && (refines || bp_settings_has(settings, "weights")))
        return bp_fail(error, BP_ERROR_USAGE, "--%s requires --method cascade or resnet",
                       refines ? "refine" : "weights");
    model->reports_bound = bp_settings_flag(settings, "bound");
    model->needs_estimate =
        model->reports_bound || model->shifter.state_count > 0 || bp_settings_flag(settings, "assess");
    return model->reports_bound ? bp_relaxation_check_size(&model->manifold, "--bound", error) : BP_OK;
}

static bp_status create_plan(bp_plan *plan, const bp_settings *settings, bp_error *error) {
    bp_beam_model *model = plan->model = BP_NEW(&plan->arena, bp_beam_model, 1);
    BP_TRY(bp_arena_status(&plan->arena, error));
    model->input = get_input_kind(settings);
    model->frame_size = plan->info.frame_size;
    model->snapshot_count = bp_settings_number(settings, "snapshots");
    model->loading =
        bp_settings_has(settings, "loading") ? bp_from_decibels(bp_settings_number(settings, "loading")) : 0;
    model->warm_start = bp_settings_flag(settings, "warm-start");
    model->method = bp_get_beam_method(settings);
    if (model->input != BP_BEAM_COVARIANCE && !isnan(model->snapshot_count))
        return bp_fail(error, BP_ERROR_USAGE,
                       "--snapshots requires --covariance; use --frame-length to split a recording");
    BP_TRY(bp_manifold_create(&model->manifold, settings, &plan->arena, error));
    BP_TRY(bp_calibrate_manifold(&model->manifold, settings, &plan->arena, error));
    BP_TRY(bp_pattern_mask_create(&model->mask, &model->manifold, settings, &plan->arena, error));
    BP_TRY(bp_shifter_create(&model->shifter, model->manifold.element_count, model->mask.amplitudes, settings,
                             &plan->arena, error));
    BP_TRY(bp_nulls_create(&model->nulls, &model->manifold, settings, &plan->arena, error));
    BP_TRY(read_looks(model, plan, settings, error));
    BP_TRY(read_output_options(model, settings, error));

    plan->info.rows_per_frame = model->manifold.element_count;
    plan->info.block_frames = bp_max_size(model->method->block_frames, 1);
    if (model->warm_start)
        plan->info.worker_count = 1;
    bp_beam_choose_columns(plan, model);
    BP_TRY(bp_warn_of_grating_lobes(plan, model, error));
    return model->method->create ? model->method->create(model, plan, settings, error) : BP_OK;
}

static void *create_worker(const void *shared_model, bp_arena *arena) {
    const bp_beam_model *model = shared_model;
    size_t element_count = model->manifold.element_count,
           block_frames = bp_max_size(model->method->block_frames, 1);
    bp_beam_worker *worker = BP_NEW(arena, bp_beam_worker, 1);
    bp_beam_frame *frames = BP_NEW(arena, bp_beam_frame, block_frames);
    if (!worker || !frames)
        return nullptr;
    *worker =
        (bp_beam_worker){model, frames, .previous_excitations = BP_NEW(arena, double complex, element_count)};
    for (size_t i = 0; i < block_frames; i++) {
        bp_covariance_create(&frames[i].sample, &model->manifold, arena);
        frames[i].excitations = BP_NEW(arena, double complex, element_count);
    }
    bp_constraints_create(&worker->constraints, &model->manifold, &model->mask, arena);
    bp_eigendecomposition_create(&worker->eigen, element_count, arena);
    size_t extra_rank =
        BP_MAX_SOURCES + model->nulls.directions.count + (model->nulls.covariance_taper ? element_count : 0);
    bp_objective_create(&worker->objective, &model->manifold, extra_rank, arena);
    size_t snapshot_count =
        model->input == BP_BEAM_SNAPSHOTS ? model->frame_size / model->manifold.element_count : 0;
    worker->estimator = bp_estimator_create(&worker->constraints, snapshot_count, arena);
    if (model->nulls.covariance_taper)
        bp_null_broadener_create(&worker->broadener, element_count, arena);
    bp_solver_create(&worker->solver, &worker->constraints, worker->objective.max_rank, arena);
    if (model->shifter.state_count > 0)
        worker->quantiser =
            bp_quantiser_create(&worker->constraints, &model->shifter, &worker->solver, arena);
    if (model->reports_bound)
        worker->relaxation = bp_relaxation_create(&worker->constraints, arena);
    if (model->method->create_state && !arena->failed)
        worker->method_state = model->method->create_state(worker, arena);
    return worker;
}

static bp_outcome read_covariance(const bp_beam_model *model, const bp_complex *data,
                                  bp_sample_covariance *sample) {
    if (model->input == BP_BEAM_SNAPSHOTS)
        return bp_estimate_covariance(sample, data, model->frame_size / model->manifold.element_count);
    if (model->input == BP_BEAM_COVARIANCE)
        return bp_load_covariance(sample, data, model->snapshot_count);
    bp_clear_covariance(sample);
    return BP_FRAME_OK;
}

static void process_frame(bp_beam_worker *worker, bp_beam_frame *frame, bp_beam_weight *rows) {
    const bp_beam_model *model = worker->model;
    bp_outcome *status = &frame->summary->report.outcome;
    bp_constraints_set_look(&worker->constraints, frame->look->u, frame->sample.is_dead);
    worker->estimate = nullptr;
    *status = worker->constraints.max_gain > 0 ? model->method->solve(worker, frame) : BP_FRAME_ZERO;
    if (model->needs_estimate && !worker->estimate && bp_outcome_is_usable(*status))
        *status = bp_set_robust_objective(worker, frame);
    if (!bp_outcome_is_usable(*status))
        return;
    if (model->warm_start) {
        memcpy(worker->previous_excitations, frame->excitations,
               model->manifold.element_count * sizeof *worker->previous_excitations);
        worker->has_previous = true;
    }
    if (worker->quantiser) {
        double continuous_sinr = bp_compute_sinr_gain(&worker->objective, frame->excitations);
        worker->state_indices =
            bp_quantise_excitations(worker->quantiser, &worker->objective, frame->excitations);
        frame->summary->shifter_cost_db =
            bp_decibels(continuous_sinr / bp_compute_sinr_gain(&worker->objective, frame->excitations));
    }
    bp_report_beam(worker, frame, rows);
}

static void run_block(const void *shared_model, void *worker_state, const bp_batch *block) {
    const bp_beam_model *model = shared_model;
    bp_beam_worker *worker = worker_state;
    bp_beam_summary *summaries = block->summaries;
    size_t usable_count = 0;
    for (size_t i = 0; i < block->frame_count; i++) {
        bp_beam_frame *frame = &worker->frames[usable_count];
        frame->look = &model->looks.items[model->looks.count > 1 ? block->first_frame + i : 0];
        frame->summary = &summaries[i];
        bp_beam_clear_summary(frame->summary);
        summaries[i].look_az_deg = frame->look->azimuth_deg;
        summaries[i].look_el_deg = frame->look->elevation_deg;
        summaries[i].report.outcome =
            read_covariance(model, block->frames + i * model->frame_size, &frame->sample);
        usable_count += summaries[i].report.outcome == BP_FRAME_OK;
    }
    if (model->method->begin_block && usable_count > 0)
        model->method->begin_block(worker, usable_count);
    for (bp_beam_frame *frame = worker->frames; frame < worker->frames + usable_count; frame++)
        process_frame(worker, frame,
                      (bp_beam_weight *)block->rows +
                          (size_t)(frame->summary - summaries) * model->manifold.element_count);
}

const bp_job bp_beam_job = {describe_input, create_plan, create_worker, run_block,
                            .add_warnings = bp_add_beam_warnings};

static bp_status check_is_beam(const bp_plan *plan, bp_error *error) {
    return plan->job == &bp_beam_job ? BP_OK : bp_fail(error, BP_ERROR_USAGE, "the plan is not a beam plan");
}

bp_status bp_beam_set_look(bp_plan *plan, double azimuth_deg, double elevation_deg, bp_error *error) {
    BP_TRY(check_is_beam(plan, error));
    bp_beam_model *model = plan->model;
    bp_pointing look = {azimuth_deg, elevation_deg, {}};
    BP_TRY(bp_manifold_check_direction(&model->manifold, azimuth_deg, elevation_deg, look.u, error));
    BP_TRY(check_nulls_outside_look(model, &look, error));
    model->looks.items[0] = look;
    model->looks.count = 1;
    plan->info.frame_limit = 0;
    return BP_OK;
}

bp_status bp_beam_pattern(const bp_plan *plan, const bp_beam_weight *weights, size_t count,
                          const double *azimuth_deg, const double *elevation_deg, double *gain_db,
                          bp_error *error) {
    BP_TRY(check_is_beam(plan, error));
    const bp_beam_model *model = plan->model;
    const bp_manifold *manifold = &model->manifold;
    double complex excitations[BP_BEAM_MAX_ELEMENTS], response[BP_BEAM_MAX_ELEMENTS];
    double max_gain = 0, u[3];
    bp_compute_response(manifold, manifold->gains, model->looks.items[0].u, response);
    for (size_t n = 0; n < manifold->element_count; n++) {
        excitations[n] = CMPLX(weights[n].weight_re, -weights[n].weight_im);
        max_gain += bp_magnitude(excitations[n] * response[n]);
    }
    for (size_t i = 0; i < count; i++) {
        bp_compute_unit_vector(bp_radians(azimuth_deg[i]), elevation_deg ? bp_radians(elevation_deg[i]) : 0,
                               u);
        bp_compute_response(manifold, manifold->gains, u, response);
        gain_db[i] = bp_decibels(
            bp_power(bp_dot_unconjugated(manifold->element_count, excitations, response) / max_gain));
    }
    return BP_OK;
}

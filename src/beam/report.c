#include "beam/report.h"

/* Accuracy of the single-precision sidelobe scan. */
constexpr double mask_tolerance_db = 0.005;

#define ROW(field, type, digits, help)                                                                       \
    {#field, BP_COLUMN_##type, offsetof(bp_beam_weight, field), digits, help}
#define SUMMARY(field, type, help) {#field, BP_COLUMN_##type, offsetof(bp_beam_summary, field), 6, help}

static const bp_column row_columns[] = {
    ROW(frame, INTEGER, 0, "from 0"),
    ROW(element, INTEGER, 0, "from 0"),
    ROW(weight_re, REAL, 7, "the weight w, for an output of w^H x"),
    ROW(weight_im, REAL, 7, "its imaginary part"),
    ROW(amplitude, REAL, 7, "the excitation conj(w), for an output of the sum of amplitude exp(j phase) x"),
    ROW(phase_deg, REAL, 7, "its phase"),
    ROW(code, INTEGER, 0, "the shifter's state"),
};

static const bp_column summary_columns[] = {
    {"frame", BP_COLUMN_INTEGER, offsetof(bp_frame_report, frame), 0, "from 0"},
    {"status", BP_COLUMN_OUTCOME, offsetof(bp_frame_report, outcome), 0, "the frame's status"},
    SUMMARY(look_az_deg, REAL, "the look direction"),
    SUMMARY(look_el_deg, REAL, "its elevation"),
    SUMMARY(look_gain_db, REAL, "toward the look direction, relative to the sum of the amplitudes"),
    SUMMARY(peak_sidelobe_db, REAL, "outside the main lobe, relative to --sidelobe-ref"),
    SUMMARY(sinr_db, REAL, "estimated at the output"),
    SUMMARY(sinr_gain_db, REAL, "output SINR minus the SNR at one element"),
    SUMMARY(mask_cost_db, REAL, "SINR loss due to the sidelobe mask"),
    SUMMARY(shifter_cost_db, REAL, "further SINR loss due to discrete shifters"),
    SUMMARY(model, TEXT, "how the interference was estimated"),
    SUMMARY(unexplained_db, REAL, "fraction of source power not explained by plane waves on --array"),
    SUMMARY(noise_db, REAL, "at one element, in the input's units"),
    SUMMARY(snr_db, REAL, "of the desired source at one element"),
    SUMMARY(wanted_az_deg, REAL, "estimated azimuth of the desired source"),
    SUMMARY(wanted_el_deg, REAL, "its elevation"),
    SUMMARY(interferer_count, INTEGER, "found in the data or given by --null"),
    SUMMARY(interferer_az_deg, LIST, "their directions, strongest first"),
    SUMMARY(interferer_el_deg, LIST, "their elevations"),
    SUMMARY(interferer_inr_db, LIST, "their powers over the noise at one element"),
    SUMMARY(null_depth_db, LIST, "expected gain toward each, relative to the desired source"),
    SUMMARY(dead_count, INTEGER, "the number of elements with no signal"),
    SUMMARY(dead_elements, LIST, "their indices"),
    SUMMARY(inverted_elements, LIST, "indices of elements with inverted polarity"),
    SUMMARY(sinr_bound_db, REAL, "upper bound on sinr_gain_db for phases that meet the mask"),
};

void bp_beam_choose_columns(bp_plan *plan, const bp_beam_model *model) {
    plan->info.rows = (bp_columns){sizeof(bp_beam_weight),
                                   BP_COUNT(row_columns) - (model->shifter.state_count == 0), row_columns};
    plan->info.summaries = (bp_columns){sizeof(bp_beam_summary),
                                        BP_COUNT(summary_columns) - !model->reports_bound, summary_columns};
}

void bp_beam_clear_summary(bp_beam_summary *summary) {
    for (const bp_column *column = summary_columns; column < summary_columns + BP_COUNT(summary_columns);
         column++)
        if (column->type == BP_COLUMN_REAL)
            *(double *)((char *)summary + column->offset) = NAN;
    summary->model = "";
    summary->diagnosis = BP_BEAM_CONSISTENT;
}

static void write_rows(const bp_beam_worker *worker, const bp_beam_frame *frame, double complex look_response,
                       bp_beam_weight *rows) {
    const bp_shifter *shifter = &worker->model->shifter;
    double complex rotation = shifter->state_count > 0 ? 1 : conj(bp_phasor(look_response));
    for (size_t n = 0; n < worker->model->manifold.element_count; n++) {
        double complex excitation = frame->excitations[n] * rotation;
        double phase_deg = bp_degrees(carg(excitation));
        const bp_shifter_state *state =
            shifter->state_count > 0 ? &shifter->states[worker->state_indices[n]] : nullptr;
        if (state && shifter->offsets[n] == 1)
            phase_deg = 360 * state->phase_cycles;
        rows[n] = (bp_beam_weight){
            frame->summary->report.frame, (int64_t)n, creal(excitation),      -cimag(excitation),
            bp_magnitude(excitation),     phase_deg,  state ? state->code : 0};
    }
}

static void append_interferer(bp_beam_summary *summary, const double u[3], double inr, double depth) {
    summary->interferer_count++;
    bp_list_append(&summary->interferer_az_deg, bp_degrees(bp_compute_azimuth(u)));
    bp_list_append(&summary->interferer_el_deg, bp_degrees(bp_compute_elevation(u)));
    bp_list_append(&summary->interferer_inr_db, bp_decibels(inr));
    bp_list_append(&summary->null_depth_db, bp_decibels(depth));
}

/* `desired_gain` is the beam's power gain toward the desired source. `snr_scale` converts the energy of a
 * steering vector to a per-element SNR. */
static void report_interferers(const bp_beam_worker *worker, const bp_beam_frame *frame, double desired_gain,
                               double snr_scale) {
    const bp_estimate *estimate = worker->estimate;
    const bp_nulls *nulls = &worker->model->nulls;
    size_t count = worker->model->manifold.element_count;
    /* Leakage due to estimation error in an interferer's steering vector, which limits the null depth. */
    double leakage_power =
        estimate->noise_power * bp_energy(count, frame->excitations) / estimate->snapshot_count +
        estimate->leak_power * desired_gain / (double)bp_max_size(estimate->interferer_count, 1);
    for (size_t i = 0; i < estimate->interferer_count; i++) {
        const bp_interferer *interferer = &estimate->interferers[i];
        double gain = bp_power(bp_dot_unconjugated(count, frame->excitations, interferer->response));
        append_interferer(frame->summary, interferer->u,
                          interferer->power * bp_energy(count, interferer->response) * snr_scale,
                          (gain + leakage_power / interferer->power) / desired_gain);
    }
    for (size_t i = 0; i < nulls->directions.count; i++) {
        double complex response[BP_BEAM_MAX_ELEMENTS];
        bp_compute_response(worker->constraints.manifold, worker->constraints.gains,
                            nulls->directions.items[i].u, response);
        append_interferer(frame->summary, nulls->directions.items[i].u, nulls->inr,
                          bp_power(bp_dot_unconjugated(count, frame->excitations, response)) / desired_gain);
    }
}

static void report_estimate(const bp_beam_worker *worker, const bp_beam_frame *frame) {
    const bp_estimate *estimate = worker->estimate;
    const bp_sinr_objective *objective = &estimate->objective;
    bp_beam_summary *summary = frame->summary;
    size_t count = objective->manifold->element_count;
    double desired_gain = bp_power(bp_dot_unconjugated(count, frame->excitations, objective->desired));
    /* Powers refer to an element with the mean gain toward the source. */
    double snr_scale = 1 / ((double)frame->sample.live_count * estimate->noise_power);
    double input_snr = bp_energy(count, objective->desired) * snr_scale;
    double output_power = bp_compute_output_power(objective, frame->excitations);
    output_power -=
        bp_compute_output_noise(objective, frame->excitations) * estimate->loading / objective->noise_power;
    output_power += estimate->leak_power * desired_gain;
    if (worker->model->method->is_diagnosed) {
        bool is_uncertain = estimate->leak_deviation * desired_gain > max_output_uncertainty * output_power;
        summary->diagnosis = estimate->diagnosis == BP_BEAM_CONSISTENT && is_uncertain
                                 ? BP_BEAM_UNCERTAIN_SINR
                                 : estimate->diagnosis;
    }
    if (summary->report.outcome == BP_FRAME_OK)
        summary->report.outcome = bp_get_diagnosis_status(summary->diagnosis);

    report_interferers(worker, frame, desired_gain, snr_scale);
    for (size_t i = 0; i < estimate->inverted.count; i++)
        bp_list_append(&summary->inverted_elements, (double)estimate->inverted.elements[i]);
    summary->model = *summary->model ? summary->model : estimate->model;
    summary->unexplained_db = bp_decibels(estimate->unexplained);
    summary->noise_db = bp_decibels(estimate->noise_power * frame->sample.mean_power);
    summary->snr_db = bp_decibels(objective->signal_power * input_snr);
    summary->sinr_gain_db = bp_decibels(desired_gain / output_power / input_snr);
    if (worker->relaxation)
        summary->sinr_bound_db =
            summary->sinr_gain_db + bp_decibels(bp_relaxation_compute_bound(worker->relaxation, objective) /
                                                bp_compute_sinr_gain(objective, frame->excitations));
    summary->sinr_db = summary->snr_db + summary->sinr_gain_db;
    summary->wanted_az_deg = bp_degrees(bp_compute_azimuth(estimate->desired_u));
    summary->wanted_el_deg =
        isnan(summary->wanted_az_deg) ? NAN : bp_degrees(bp_compute_elevation(estimate->desired_u));
}

void bp_report_beam(const bp_beam_worker *worker, const bp_beam_frame *frame, bp_beam_weight *rows) {
    const bp_beam_constraints *constraints = &worker->constraints;
    bp_beam_summary *summary = frame->summary;
    size_t count = constraints->manifold->element_count;
    double complex look_response = bp_dot_unconjugated(count, frame->excitations, constraints->steering);
    write_rows(worker, frame, look_response, rows);
    summary->report.row_count = (int64_t)count;
    for (size_t n = 0; n < count; n++)
        if (frame->sample.is_dead[n]) {
            summary->dead_count++;
            bp_list_append(&summary->dead_elements, (double)n);
        }
    summary->look_gain_db =
        bp_decibels(bp_power(look_response / bp_sum_amplitudes(constraints, frame->excitations)));
    double sidelobe = bp_compute_peak_sidelobe(constraints, frame->excitations),
           max_level = constraints->mask->max_sidelobe_level;
    summary->peak_sidelobe_db = sidelobe > 0 ? 2 * bp_decibels(sidelobe) : NAN;
    if (max_level > 0 && summary->peak_sidelobe_db > 2 * bp_decibels(max_level) + mask_tolerance_db)
        summary->report.outcome = BP_FRAME_MASK_NOT_MET;
    if (worker->estimate)
        report_estimate(worker, frame);
}

#include "plot/pattern.h"

bp_az_el bp_compute_az_el(const double u[3]) {
    return (bp_az_el){{bp_degrees(bp_compute_azimuth(u)), bp_degrees(bp_compute_elevation(u))}};
}

bp_az_el bp_get_look_angles(const bp_plot_pattern *pattern) {
    return (bp_az_el){{remainder(pattern->summary->look_az_deg, 360), pattern->summary->look_el_deg}};
}

bp_az_el bp_get_interferer_angles(const bp_plot_pattern *pattern, int64_t index) {
    return (bp_az_el){{pattern->summary->interferer_az_deg.values[index],
                       pattern->summary->interferer_el_deg.values[index]}};
}

void bp_project_angles(const bp_plot_pattern *pattern, bp_az_el angles, double point[2]) {
    double u[3];
    bp_compute_unit_vector(bp_radians(angles.deg[0]), bp_radians(angles.deg[1]), u);
    bp_project(&pattern->space, u, point);
}

double bp_get_plot_gain_db(const bp_plot_pattern *pattern, const bp_plot_weights *beam, bp_az_el angles) {
    double gain = NAN;
    (void)bp_beam_pattern(pattern->plan, beam->weights, 1, &angles.deg[0], &angles.deg[1], &gain, nullptr);
    return gain + beam->offset_db;
}

double bp_get_mainlobe_semi_axis(const bp_plot_pattern *pattern, int axis) {
    double width = pattern->model->mask.mainlobe_radius[axis];
    return bp_covers_sphere(&pattern->space) ? 2 * asin(bp_min(width / 2, 1)) : width;
}

double bp_get_plot_mask_db(const bp_plot_pattern *pattern, bp_az_el angles) {
    double point[2], squared_radius = 0;
    bp_project_angles(pattern, angles, point);
    for (size_t axis = 0; axis < pattern->space.dimensions; axis++)
        squared_radius +=
            bp_square((point[axis] - pattern->space.look[axis]) / bp_get_mainlobe_semi_axis(pattern, axis));
    return squared_radius < 1 ? NAN : pattern->max_sidelobe_db;
}

/* Normalises the gain so that 0 dB is the coherent sum, sum |w_n a_n|, toward the frame's look direction. */
static bp_plot_weights normalise_weights(const bp_plot_pattern *pattern, const bp_beam_weight *weights,
                                         const double complex *look_response) {
    double complex sum = 0;
    double coherent_sum = 0;
    for (size_t n = 0; n < pattern->model->manifold.element_count; n++) {
        double complex term = CMPLX(weights[n].weight_re, -weights[n].weight_im) * look_response[n];
        sum += term;
        coherent_sum += cabs(term);
    }
    bp_plot_weights beam = {weights, 0};
    beam.offset_db = bp_decibels(bp_power(sum / coherent_sum)) -
                     bp_get_plot_gain_db(pattern, &beam, bp_get_look_angles(pattern));
    return beam;
}

/* Sets both weight vectors, accounting for the dead and inverted elements detected in the data. */
static void init_weights(bp_plot_pattern *pattern, const double look[3], bp_beam_weight *solved,
                         bp_beam_weight *quiescent) {
    const bp_manifold *manifold = &pattern->model->manifold;
    const bp_list *dead = &pattern->summary->dead_elements, *inverted = &pattern->summary->inverted_elements;
    double complex response[BP_BEAM_MAX_ELEMENTS];
    bp_compute_response(manifold, manifold->gains, look, response);
    for (size_t n = 0; n < manifold->element_count; n++) {
        double complex weight = pattern->model->mask.amplitudes[n] * bp_phasor(response[n]);
        quiescent[n] = (bp_beam_weight){.weight_re = creal(weight), .weight_im = cimag(weight)};
    }
    for (int64_t i = 0; i < dead->count; i++)
        solved[(size_t)dead->values[i]] = quiescent[(size_t)dead->values[i]] = (bp_beam_weight){};
    for (int64_t i = 0; i < inverted->count; i++) {
        bp_beam_weight *weight = &solved[(size_t)inverted->values[i]];
        *weight = (bp_beam_weight){.weight_re = -weight->weight_re, .weight_im = -weight->weight_im};
    }
    pattern->solved = normalise_weights(pattern, solved, response);
    pattern->quiescent = normalise_weights(pattern, quiescent, response);
}

bp_status bp_plot_pattern_create(bp_plot_pattern *pattern, const bp_solved_frame *frame, bp_arena *arena,
                                 bp_error *error) {
    BP_TRY(bp_beam_pattern(frame->plan, frame->rows, 0, nullptr, nullptr, nullptr,
                           error)); /* rejects a plan of another job */
    const bp_beam_summary *summary = frame->summary;
    const bp_beam_model *model = frame->plan->model;
    *pattern = (bp_plot_pattern){frame->plan, model, summary, .max_sidelobe_db = NAN};
    double look[3];
    bp_compute_unit_vector(bp_radians(summary->look_az_deg), bp_radians(summary->look_el_deg), look);
    bp_create_space_around(&pattern->space, &model->manifold.array, look);
    bp_beam_weight *solved = bp_arena_copy(arena, frame->rows, model->manifold.element_count, sizeof *solved);
    bp_beam_weight *quiescent = BP_NEW(arena, bp_beam_weight, model->manifold.element_count);
    BP_TRY(bp_arena_status(arena, error));
    init_weights(pattern, look, solved, quiescent);
    pattern->look_gain_db = bp_get_plot_gain_db(pattern, &pattern->solved, bp_get_look_angles(pattern));
    if (model->mask.max_sidelobe_level > 0)
        pattern->max_sidelobe_db = 2 * bp_decibels(model->mask.max_sidelobe_level) +
                                   (model->mask.is_relative_to_look ? pattern->look_gain_db : 0);
    return BP_OK;
}

/* The third training stage, which is not in the paper: direct maximisation of the SINR. */
#include "training/cascade/stages.h"

/* Back-off from the sidelobe limit, so that most small network errors still meet the mask. Doubling it cost
 * 0.8 dB of SINR in the paper's scene. */
constexpr double mask_margin_db = 0.15;
/* Mask points per sidelobe width. The scalloping loss is at most 0.07 dB. */
constexpr double points_per_lobe = 12;
/* In hard scenes, meeting the mask costs tens of dB of SINR, which the penalty must outweigh. Its weight
 * ramps up so that the nulls form first. */
constexpr float initial_penalty_weight = 7;
constexpr float final_penalty_weight = 32;
/* Smooths the hinge at the sidelobe limit, whose gradient would otherwise dominate that of the nulls. */
constexpr float penalty_softness = 0.15F;
/* Soft winner-takes-all. With weight `exploration`, candidates are trained in proportion to
 * softmax(-cost / temperature_db), and the scores learn to predict that distribution. The remaining weight,
 * which rises to 1, minimises the expected cost under the scores. */
constexpr float temperature_db = 1;
constexpr float initial_exploration = 0.8F;
constexpr float prediction_weight = 0.5F;

bp_status bp_prepare_sinr(void *context, [[maybe_unused]] const float *parameters,
                          [[maybe_unused]] const bp_progress *progress, bp_error *error) {
    bp_cascade_task *task = context;
    const bp_cascade_line *line = &task->network.line;
    double amplitude_sum = 0, extent = task->manifold.extent[0], mainlobe = task->shape.mainlobe_radius[0];
    for (size_t n = 0; n < line->element_count; n++)
        amplitude_sum += line->amplitudes[n];
    /* A periodic pattern needs one period; any other needs every offset visible from some look direction. */
    double max_offset = line->is_periodic ? 1 : 2, span = bp_max(max_offset - mainlobe, 0);
    size_t points_per_side =
        task->shape.max_sidelobe_level > 0 && span > 0 ? 2 + (size_t)(span * extent * points_per_lobe) : 0;
    float *points = BP_NEW(&task->arena, float, 2 * points_per_side);
    float complex *responses = BP_NEW(&task->arena, float complex, 2 * points_per_side * line->element_count);
    BP_TRY(bp_arena_status(&task->arena, error));
    for (size_t p = 0; p < 2 * points_per_side; p++) {
        double offset = mainlobe + span * (double)(p < points_per_side ? p : p - points_per_side) /
                                       (double)(points_per_side - 1);
        points[p] = (float)(p < points_per_side ? offset : -offset);
        for (size_t n = 0; n < line->element_count; n++)
            responses[p * line->element_count + n] =
                (float complex)bp_cis(2 * M_PI * line->positions[n] * points[p]);
    }
    task->cost = (bp_sinr_cost_model){
        .element_count = line->element_count,
        .max_sidelobe_power = (float)(points_per_side ? bp_square(task->shape.max_sidelobe_level) /
                                                            bp_from_decibels(mask_margin_db)
                                                      : 1),
        .is_relative = task->shape.is_relative_to_look,
        .softness = penalty_softness,
        .point_count = 2 * points_per_side,
        .points = points,
        .responses = responses,
        .visible_radius = line->is_periodic ? INFINITY : (float)(1 + 1 / (extent * points_per_lobe))};
    for (size_t n = 0; n < line->element_count; n++)
        task->cost.amplitudes[n] = (float)(line->amplitudes[n] / amplitude_sum);
    task->cost_kernels = bp_sinr_cost_kernels_for(bp_get_best_isa());
    return BP_OK;
}

/* Draws a scene into sample `sample` of the pass and the corresponding lane of `scenes`. */
static void draw_scene(const bp_cascade_task *task, bp_shard *shard, size_t sample,
                       bp_sinr_cost_scenes *scenes) {
    const bp_cascade_network *network = &task->network;
    size_t count = network->line.element_count, lane = sample % BP_MAX_LANES;
    bp_cascade_example example;
    bp_cascade_draw_example(&task->sampler, bp_random_bits(&shard->random), &example);
    bp_cascade_look view = {example.sine, false};
    bp_cascade_compute_features(network, example.sample_covariance, nullptr, &view,
                                bp_pass_get_values(shard->pass, network->covariance, sample));
    bp_cascade_set_look(network, view, shard->pass, sample);

    double complex look[BP_CASCADE_MAX_ELEMENTS];
    double sign = view.is_mirrored ? -1 : 1;
    bp_cascade_compute_steering(&network->line, view.sine, look);
    scenes->look[lane] = (float)(sign * view.sine);
    for (size_t r = 0; r < count; r++)
        for (size_t c = r; c < count; c++) {
            double complex entry = conj(look[r]) * example.interference[r * count + c] * look[c];
            scenes->covariance[c * count + r][lane] = (float)(sign * cimag(entry));
            scenes->covariance[r * count + c][lane] = (float)creal(entry);
        }
}

/* Writes the output gradient of `sample` from its candidates' costs. Returns the selected one's cost. */
static float compute_candidate_gradients(const bp_cascade_network *network, bp_pass *pass, size_t sample,
                                         const bp_sinr_cost_beams *beams, float exploration) {
    size_t count = network->line.element_count, lane = sample % BP_MAX_LANES;
    const float *output = bp_pass_get_values(pass, network->phases, sample),
                weight = 1 / (float)pass->sample_count;
    float *gradient = bp_pass_get_gradient(pass, network->phases, sample);
    float scores[BP_MAX_LANES] = {}, probabilities[BP_MAX_LANES], soft_targets[BP_MAX_LANES],
          expected_cost = 0;
    bp_compute_candidate_probabilities(pass, count, output, probabilities);
    for (size_t k = 0; k < BP_CASCADE_CANDIDATES; k++) {
        scores[k] = -beams[k].cost_db[lane] / temperature_db;
        expected_cost += probabilities[k] * beams[k].cost_db[lane];
    }
    pass->kernels->softmax(scores, BP_CASCADE_CANDIDATES, soft_targets);
    for (size_t k = 0; k < BP_CASCADE_CANDIDATES; k++) {
        float responsibility = (1 - exploration) * probabilities[k] + exploration * soft_targets[k];
        if (responsibility < 1e-6F) /* its products would be subnormal */
            continue;
        for (size_t n = 0; n < count; n++)
            gradient[k * count + n] = weight * responsibility * beams[k].gradient[n][lane];
        gradient[BP_CASCADE_CANDIDATES * count + k] =
            weight * ((1 - exploration) * probabilities[k] * (beams[k].cost_db[lane] - expected_cost) +
                      exploration * prediction_weight * (probabilities[k] - soft_targets[k]));
    }
    return beams[bp_cascade_select_candidate(count, output)].cost_db[lane];
}

double bp_run_sinr_shard(void *context, bp_shard *shard) {
    const bp_cascade_task *task = context;
    const bp_cascade_network *network = &task->network;
    bp_sinr_cost_scenes *scenes = task->scenes + shard->worker * (shard->size / BP_MAX_LANES);
    for (size_t i = 0; i < shard->size; i++)
        draw_scene(task, shard, i, &scenes[i / BP_MAX_LANES]);
    bp_pass_forward(shard->pass, shard->size);

    float completion = shard->pass->is_training ? (float)shard->step / (float)task->sinr_steps : 1;
    bp_sinr_cost_model model = task->cost;
    model.penalty_weight = initial_penalty_weight +
                           (final_penalty_weight - initial_penalty_weight) * fminf(1.5F * completion, 1);
    bp_sinr_cost_beams beams[BP_CASCADE_CANDIDATES];
    double loss = 0;
    for (size_t first = 0; first < shard->size; first += BP_MAX_LANES) {
        for (size_t k = 0; k < BP_CASCADE_CANDIDATES; k++) {
            for (size_t lane = 0; lane < BP_MAX_LANES; lane++)
                for (size_t n = 0; n < model.element_count; n++)
                    beams[k].phases[n][lane] = bp_pass_get_values(shard->pass, network->phases,
                                                                  first + lane)[k * model.element_count + n];
            task->cost_kernels->evaluate(&model, &scenes[first / BP_MAX_LANES], &beams[k]);
        }
        for (size_t i = first; i < first + BP_MAX_LANES; i++)
            loss += compute_candidate_gradients(network, shard->pass, i, beams,
                                                initial_exploration * fminf(2 * (1 - completion), 1));
    }
    bp_pass_backward(shard->pass);
    return loss / (double)shard->size;
}

#include "evaluation/beam/operating_point.h"

#include "beam/cascade/network.h"
#include "evaluation/ratio_estimator.h"
#include "nn/weights.h"
#include "simulation/beam_runner.h"
#include <string.h>

constexpr size_t chunk_size = 64; /* scenes held in memory at once */

typedef struct method_spec {
    const char *name;
    const char *option_pairs[7];
    bool uses_true_covariance;
    const char *weights_option;
} method_spec;

/* In the order of BP_EVALUATED_METHODS. */
static const method_spec method_specs[BP_EVALUATED_METHOD_COUNT] = {
    {"ideal", {"method", "direct", "covariance", "true"}, .uses_true_covariance = true},
    {"ideal-dirr", {"method", "dirr", "covariance", "true"}, .uses_true_covariance = true},
    {"conventional", .option_pairs = {"method", "direct"}},
    {"conventional-dirr", .option_pairs = {"method", "dirr"}},
    {"resnet", {"method", "resnet"}, .weights_option = "resnet-weights"},
    {"cascade-paper", {"method", "cascade"}, .weights_option = "paper-weights"},
    {"cascade", {"method", "cascade"}, .weights_option = "weights"},
    {"cascade-refined", {"method", "cascade", "refine", "true"}, .weights_option = "weights"},
    {"robust", .option_pairs = {"method", "robust"}},
};

/* The weights given in `settings`, or else the shipped weights with the method's name. */
static bp_values get_weights(const bp_settings *settings, const method_spec *method) {
    const bp_values *user_weights =
        method->weights_option ? bp_settings_values(settings, method->weights_option) : nullptr;
    return user_weights ? *user_weights : bp_find_shipped_weights(method->name);
}

static bp_status report_progress(const bp_beam_sweep_point *point, size_t trials_done, bp_error *error) {
    double points_done = (double)point->index + (double)trials_done / (double)point->score.trials;
    return bp_report_progress(point->progress, points_done / (double)point->point_count, point->score.study,
                              error);
}

static bp_beam_scene allocate_scene(const bp_beam_sweep_point *point) {
    bp_shape shape = bp_beam_scenes_shape(point->scenes);
    size_t count = shape.size[0];
    return (bp_beam_scene){.snapshots = BP_NEW(point->arena, bp_complex, count * shape.size[1]),
                           .interference = BP_NEW(point->arena, bp_complex, (count * count)),
                           .wanted = BP_NEW(point->arena, bp_complex, count)};
}

typedef struct method_state {
    bp_beam_runner runner; /* its plan is nullptr if the method is disabled */
    bp_ratio gain_db, mask_met;
    double peak_sidelobe_db;
} method_state;

static bp_status score_chunk(const bp_beam_sweep_point *point, const method_spec *method,
                             const bp_beam_scene *scenes, size_t scene_count, method_state *state,
                             bp_error *error) {
    for (size_t i = 0; i < scene_count; i++)
        memcpy(bp_beam_runner_prepare_frame(&state->runner, i, scenes[i].look_az_deg),
               method->uses_true_covariance ? scenes[i].interference : scenes[i].snapshots,
               state->runner.frame_size * sizeof(bp_complex));
    BP_TRY(bp_beam_runner_solve(&state->runner, scene_count, error));
    const bp_beam_weight *row = state->runner.weights;
    for (size_t i = 0; i < scene_count; i++) {
        bp_complex weights[BP_BEAM_MAX_ELEMENTS];
        for (size_t n = 0; n < state->runner.element_count; n++, row++)
            weights[n] = (bp_complex)(row->weight_re + I * row->weight_im);
        bp_ratio_add(&state->gain_db, bp_beam_scene_gain_db(point->scenes, &scenes[i], weights), 1);
        bp_ratio_add(&state->mask_met, state->runner.summaries[i].report.outcome != BP_FRAME_MASK_NOT_MET, 1);
        state->peak_sidelobe_db = fmax(state->peak_sidelobe_db, state->runner.summaries[i].peak_sidelobe_db);
    }
    return BP_OK;
}

static bp_status init_method(const bp_beam_sweep_point *point, const method_spec *method, method_state *state,
                             bp_error *error) {
    bp_shape shape = bp_beam_scenes_shape(point->scenes);
    bp_values weights = get_weights(point->settings, method);
    state->peak_sidelobe_db = NAN;
    return bp_blame(error,
                    bp_beam_runner_create(&state->runner, point->settings, method->option_pairs,
                                          weights.data ? &weights : nullptr,
                                          shape.size[method->uses_true_covariance ? 0 : 1], chunk_size,
                                          point->arena, error),
                    method->name);
}

bp_status bp_score_beams(const bp_beam_sweep_point *point, bp_error *error) {
    method_state states[BP_EVALUATED_METHOD_COUNT] = {};
    for (size_t k = 0; k < BP_EVALUATED_METHOD_COUNT; k++)
        if (point->is_enabled[k] || k == BP_EVALUATED_IDEAL)
            BP_TRY(init_method(point, &method_specs[k], &states[k], error));
    bp_beam_scene *scenes = BP_NEW(point->arena, bp_beam_scene, chunk_size);
    for (size_t i = 0; scenes && i < chunk_size; i++)
        scenes[i] = allocate_scene(point);
    BP_TRY(bp_arena_status(point->arena, error));

    for (size_t first = 0, trial_count = (size_t)point->score.trials; first < trial_count;
         first += chunk_size) {
        BP_TRY(report_progress(point, first, error));
        size_t count = bp_min_size(chunk_size, trial_count - first);
        for (size_t i = 0; i < count; i++)
            bp_beam_scenes_draw(point->scenes, first + i, &scenes[i]);
        for (size_t k = 0; k < BP_EVALUATED_METHOD_COUNT; k++)
            if (states[k].runner.plan)
                BP_TRY(score_chunk(point, &method_specs[k], scenes, count, &states[k], error));
    }
    double max_sidelobe_db = bp_settings_number(point->settings, "sidelobe");
    for (size_t k = 0; k < BP_EVALUATED_METHOD_COUNT; k++) {
        if (!point->is_enabled[k])
            continue;
        bp_beam_score score = point->score;
        score.method = method_specs[k].name;
        score.distance = score.distance_ci = NAN;
        score.sinr_db = score.snr_db + bp_ratio_get_mean(&states[k].gain_db);
        score.sinr_ci_db = bp_ratio_get_half_width(&states[k].gain_db);
        score.loss_db =
            bp_ratio_get_mean(&states[BP_EVALUATED_IDEAL].gain_db) - bp_ratio_get_mean(&states[k].gain_db);
        score.mask_excess_db = states[k].peak_sidelobe_db - max_sidelobe_db;
        score.mask_met = isnan(max_sidelobe_db) ? NAN : bp_ratio_get_mean(&states[k].mask_met);
        BP_TRY(point->sink.take(point->sink.context, &score, error));
    }
    return BP_OK;
}

static bp_status load_autoencoder(const bp_beam_sweep_point *point, bp_cascade_network *network,
                                  float **parameters, bp_error *error) {
    bp_manifold manifold;
    bp_pattern_mask shape;
    BP_TRY(bp_manifold_create(&manifold, point->settings, point->arena, error));
    BP_TRY(bp_pattern_mask_create(&shape, &manifold, point->settings, point->arena, error));
    bp_values bytes = get_weights(point->settings, &method_specs[BP_EVALUATED_CASCADE_PAPER]);
    const bp_tensor_file *file = nullptr;
    BP_TRY(bp_weights_parse("cascade", bytes.data, bytes.shape.size[0], point->arena, &file, error));
    BP_TRY(bp_weights_check(file, &(bp_metadata){1, {{"--recipe", "paper"}}}, error));
    return bp_cascade_load(network, file, BP_WITH_AUTOENCODER, &manifold, &shape, point->arena, parameters,
                           error);
}

/* Relative Frobenius distance |A - B| / |B| of two Hermitian (count, count) matrices, each given as the real
 * and then the imaginary parts of its upper triangle. */
static double compute_frobenius_distance(size_t count, const float *features, const float *ideal) {
    double squared_error = 0, squared_norm = 0;
    for (size_t k = 0, part = 0; part < 2; part++)
        for (size_t r = 0; r < count; r++)
            for (size_t c = r; c < count; c++, k++) {
                squared_error += (c == r ? 1 : 2) * bp_square(features[k] - ideal[k]);
                squared_norm += (c == r ? 1 : 2) * bp_square(ideal[k]);
            }
    return sqrt(squared_error / squared_norm);
}

static void measure_distances(const bp_cascade_network *network, bp_pass *pass, const bp_beam_scene *scene,
                              bp_ratio distances[2]) {
    size_t element_count = network->line.element_count, snapshot_count = scene->snapshot_count;
    double complex true_covariance[BP_CASCADE_MAX_ENTRIES], sample_covariance[BP_CASCADE_MAX_ENTRIES];
    for (size_t k = 0; k < element_count * element_count; k++) {
        true_covariance[k] = scene->interference[k];
        sample_covariance[k] = 0;
        for (size_t i = 0; i < snapshot_count; i++)
            sample_covariance[k] += scene->snapshots[k / element_count * snapshot_count + i] *
                                    conj(scene->snapshots[k % element_count * snapshot_count + i]);
    }
    float ideal[BP_CASCADE_MAX_FEATURES], *noisy = bp_pass_get_values(pass, network->covariance, 0);
    bp_cascade_compute_features(network, true_covariance, nullptr, &(bp_cascade_look){}, ideal);
    bp_cascade_compute_features(network, sample_covariance, nullptr, &(bp_cascade_look){}, noisy);
    bp_pass_forward(pass, 1);
    float *denoised = bp_pass_get_values(pass, network->reconstruction, 0);
    for (size_t k = 0; k < bp_count_features(element_count); k++) {
        bp_feature_range range = bp_cascade_get_range(network, pass->parameters, k);
        denoised[k] = range.low + range.width * denoised[k];
    }
    bp_ratio_add(&distances[0], compute_frobenius_distance(element_count, noisy, ideal), 1);
    bp_ratio_add(&distances[1], compute_frobenius_distance(element_count, denoised, ideal), 1);
}

bp_status bp_score_covariances(const bp_beam_sweep_point *point, bp_error *error) {
    bp_cascade_network network = {};
    float *parameters = nullptr;
    bp_beam_scene scene = allocate_scene(point);
    BP_TRY(bp_blame(error, load_autoencoder(point, &network, &parameters, error), "--paper-weights"));
    bp_pass *pass = bp_pass_create(&network.graph, parameters, (int[]){network.reconstruction, BP_NO_LAYER},
                                   1, point->arena);
    BP_TRY(bp_arena_status(point->arena, error));
    bp_ratio distances[2] = {};
    for (int64_t trial = 0; trial < point->score.trials; trial++) {
        if (trial % chunk_size == 0)
            BP_TRY(report_progress(point, (size_t)trial, error));
        bp_beam_scenes_draw(point->scenes, (uint64_t)trial, &scene);
        measure_distances(&network, pass, &scene, distances);
    }
    for (size_t i = 0; i < 2; i++) {
        bp_beam_score score = point->score;
        score.method = i ? "autoencoder" : "sample";
        score.sinr_db = score.sinr_ci_db = score.loss_db = score.mask_excess_db = score.mask_met = NAN;
        score.distance = bp_ratio_get_mean(&distances[i]);
        score.distance_ci = bp_ratio_get_half_width(&distances[i]);
        BP_TRY(point->sink.take(point->sink.context, &score, error));
    }
    return BP_OK;
}

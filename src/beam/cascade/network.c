#include "beam/cascade/network.h"

#include "core/option.h"
#include "nn/weights.h"
#include <string.h>

/* The paper's layer sizes. It specifies the ResNet's depth only as 477 KB, which is three blocks. */
static const size_t encoder_widths[] = {150, 90, 60}, decoder_widths[] = {90, 150, 90};
constexpr int resnet_width = 128;
constexpr int resnet_blocks = 3;

/* Initialisation gains: the ResNet starts near the identity, and its output near the steered taper. */
constexpr float branch_gain = 0.3F;
constexpr float output_gain = 0.02F;

/* In wavelengths. With this position error, a 30 dB interferer leaks at a tenth of the noise power. */
constexpr double position_tolerance = 1e-3;

bp_status bp_cascade_init_line(const bp_manifold *manifold, const bp_pattern_mask *mask,
                               bp_cascade_line *line, bp_error *error) {
    size_t count = manifold->element_count;
    const double (*axes)[3] = manifold->array.axes;
    if (count < 3 || count > BP_CASCADE_MAX_ELEMENTS)
        return bp_fail(error, BP_ERROR_USAGE, "the networks support 3 to %d elements, but --array has %zu",
                       BP_CASCADE_MAX_ELEMENTS, count);
    if (manifold->array.pattern)
        return bp_fail(error, BP_ERROR_USAGE, "the networks do not support --pattern; use --method robust");
    *line = (bp_cascade_line){count, .is_periodic = true};
    double sign = bp_project_element(manifold, count - 1, axes[0]) < bp_project_element(manifold, 0, axes[0])
                      ? -1
                      : 1,
           max_amplitude = 0;
    for (int i = 0; i < 3; i++)
        line->axis[i] = sign * axes[0][i];
    for (size_t n = 0; n < count; n++) {
        if (hypot(bp_project_element(manifold, n, axes[1]), bp_project_element(manifold, n, axes[2])) >
            position_tolerance)
            return bp_fail(error, BP_ERROR_USAGE,
                           "the networks need a line array, but element %zu of --array is off the line", n);
        line->positions[n] = bp_project_element(manifold, n, line->axis);
        line->is_periodic &=
            fabs(remainder(line->positions[n] - line->positions[0], 0.5)) < position_tolerance;
        line->amplitudes[n] = mask->amplitudes[n] * bp_magnitude(manifold->gains[n]);
        max_amplitude = bp_max(max_amplitude, line->amplitudes[n]);
    }
    for (size_t n = 0; n < count; n++)
        line->amplitudes[n] /= max_amplitude;
    return BP_OK;
}

void bp_cascade_add_metadata(const bp_cascade_line *line, const bp_pattern_mask *mask, bp_metadata *metadata,
                             bp_arena *arena) {
    bp_setup_add_numbers(metadata, "element count", (double[]){(double)line->element_count}, 1, arena);
    bp_setup_add_numbers(metadata, "positions (wavelengths)", line->positions, line->element_count, arena);
    bp_setup_add_numbers(metadata, "amplitudes", line->amplitudes, line->element_count, arena);
    if (mask->max_sidelobe_level == 0) {
        bp_metadata_add(metadata, "--sidelobe", "none");
        return;
    }
    bp_setup_add_numbers(metadata, "--sidelobe", (double[]){2 * bp_decibels(mask->max_sidelobe_level)}, 1,
                         arena);
    bp_metadata_add(metadata, "--sidelobe-ref", mask->is_relative_to_look ? "look" : "taper");
    bp_setup_add_numbers(metadata, "--mainlobe", mask->mainlobe_radius, 1, arena);
}

static int add_encoder(bp_graph *graph, int x) {
    for (size_t i = 0; i < BP_COUNT(encoder_widths); i++) {
        x = i ? bp_graph_add_activation(graph, x, BP_LAYER_RELU) : x;
        x = bp_graph_add_dense(graph, x, encoder_widths[i], "encoder.%zu", i);
        x = bp_graph_add_batch_norm(graph, x, "encoder.%zu.norm", i);
    }
    return x;
}

static int add_decoder(bp_graph *graph, int x, size_t feature_count) {
    for (size_t i = 0; i < BP_COUNT(decoder_widths); i++) {
        x = bp_graph_add_dense(graph, x, decoder_widths[i], "decoder.%zu", i);
        x = bp_graph_add_activation(graph, bp_graph_add_batch_norm(graph, x, "decoder.%zu.norm", i),
                                    BP_LAYER_RELU);
    }
    return bp_graph_add_activation(graph, bp_graph_add_dense(graph, x, feature_count, "decoder.out"),
                                   BP_LAYER_SIGMOID);
}

static int add_resnet(bp_graph *graph, int x, size_t output_count) {
    x = bp_graph_add_dense(graph, x, resnet_width, "resnet.in");
    for (int i = 0; i < resnet_blocks; i++) {
        int branch = bp_graph_add_dense(graph, x, resnet_width, "resnet.%d.first", i);
        branch = bp_graph_add_activation(graph, branch, BP_LAYER_SILU);
        branch = bp_graph_add_dense(graph, branch, resnet_width, "resnet.%d.second", i);
        graph->layers[branch].init_gain = branch_gain;
        x = bp_graph_add_merge(graph, x, branch, BP_LAYER_ADD);
    }
    x = bp_graph_add_dense(graph, x, output_count, "resnet.out");
    graph->layers[x].init_gain = output_gain;
    return x;
}

void bp_cascade_build(bp_cascade_network *network, const bp_cascade_line *line, bp_cascade_recipe recipe,
                      bp_cascade_parts parts) {
    *network = (bp_cascade_network){*line, recipe, .features = bp_feature_kernels_for(bp_get_best_isa())};
    bp_graph *graph = &network->graph;
    size_t count = line->element_count;
    network->covariance = bp_graph_add_input(graph, 1, bp_count_features(count));
    network->steering = bp_graph_add_input(graph, 1, 2 * count);
    network->scaling = bp_graph_add_batch_norm(graph, network->covariance, "scaling");
    int code = parts == BP_RESNET_ONLY ? network->scaling : add_encoder(graph, network->scaling);
    network->resnet_input = bp_graph_add_merge(graph, code, network->steering, BP_LAYER_CONCAT);
    network->phases = add_resnet(graph, network->resnet_input,
                                 recipe == BP_RECIPE_PAPER ? count : BP_CASCADE_CANDIDATES * (count + 1));
    network->reconstruction =
        parts == BP_WITH_AUTOENCODER ? add_decoder(graph, code, bp_count_features(count)) : BP_NO_LAYER;
}

bp_status bp_cascade_load(bp_cascade_network *network, const bp_tensor_file *file, bp_cascade_parts parts,
                          const bp_manifold *manifold, const bp_pattern_mask *mask, bp_arena *arena,
                          float **parameters, bp_error *error) {
    bp_cascade_line line = {};
    bp_metadata metadata = {};
    BP_TRY(bp_cascade_init_line(manifold, mask, &line, error));
    bp_cascade_add_metadata(&line, mask, &metadata, arena);
    BP_TRY(bp_arena_status(arena, error));
    BP_TRY(bp_weights_check(file, &metadata, error));
    const char *name = bp_metadata_find(&file->metadata, "--recipe");
    int recipe = name ? bp_find_choice_index(BP_CASCADE_RECIPES, name) : -1;
    if (recipe < 0)
        return bp_fail(error, BP_ERROR_DATA,
                       "the weights record no valid --recipe; expected " BP_CASCADE_RECIPES);
    bp_cascade_build(network, &line, (bp_cascade_recipe)recipe, parts);
    return bp_weights_load(file, &network->graph, arena, parameters, error);
}

bp_feature_range bp_cascade_get_range(const bp_cascade_network *network, const float *parameters,
                                      size_t feature) {
    const bp_layer *scaling = &network->graph.layers[network->scaling];
    const float *column = parameters + scaling->offset + feature;
    return (bp_feature_range){column[BP_NORM_MEAN * scaling->pitch],
                              sqrtf(column[BP_NORM_VARIANCE * scaling->pitch] + BP_NORM_EPSILON)};
}

void bp_cascade_compute_steering(const bp_cascade_line *line, double sine, double complex *response) {
    for (size_t n = 0; n < line->element_count; n++)
        response[n] = bp_cis(2 * M_PI * line->positions[n] * sine);
}

void bp_cascade_compute_features(const bp_cascade_network *network, const double complex *covariance,
                                 const double complex *gains, bp_cascade_look *look, float *features) {
    size_t count = network->line.element_count;
    double complex divisor[BP_CASCADE_MAX_ELEMENTS];
    bp_cascade_compute_steering(&network->line, network->recipe == BP_RECIPE_PAPER ? 0 : look->sine, divisor);
    for (size_t n = 0; gains && n < count; n++)
        divisor[n] *= gains[n];
    look->is_mirrored = false;
    if (network->recipe == BP_RECIPE_PAPER)
        network->features->compute_plain(count, covariance, divisor, features);
    else
        look->is_mirrored = network->features->compute_conditioned(count, covariance, divisor, features);
}

void bp_cascade_set_look(const bp_cascade_network *network, bp_cascade_look look, bp_pass *pass,
                         size_t sample) {
    const bp_cascade_line *line = &network->line;
    if (network->recipe == BP_RECIPE_SINR && line->is_periodic)
        return; /* the input stays zero, so the network supports any look direction */
    double complex steering[BP_CASCADE_MAX_ELEMENTS];
    bp_cascade_compute_steering(line, look.is_mirrored ? -look.sine : look.sine, steering);
    float *input = bp_pass_get_values(pass, network->steering, sample);
    for (size_t n = 0; n < line->element_count; n++) {
        input[n] = (float)(creal(steering[n]) / sqrt((double)line->element_count));
        input[line->element_count + n] = (float)(cimag(steering[n]) / sqrt((double)line->element_count));
    }
}

size_t bp_cascade_select_candidate(size_t element_count, const float *output) {
    const float *scores = output + BP_CASCADE_CANDIDATES * element_count;
    size_t best = 0;
    for (size_t k = 1; k < BP_CASCADE_CANDIDATES; k++)
        best = scores[k] > scores[best] ? k : best;
    return best;
}

void bp_cascade_read_phases(const bp_cascade_network *network, bp_cascade_look look, const float *output,
                            double *phases) {
    const bp_cascade_line *line = &network->line;
    if (network->recipe == BP_RECIPE_SINR)
        output += bp_cascade_select_candidate(line->element_count, output) * line->element_count;
    for (size_t n = 0; n < line->element_count; n++)
        if (network->recipe == BP_RECIPE_PAPER) /* the paper's equation 11 */
            phases[n] = 2 * M_PI * (output[n] - 0.5 - line->positions[n] * look.sine);
        else
            phases[n] = look.is_mirrored ? -output[n] : output[n];
}

void bp_cascade_write_label(const bp_cascade_network *network, double sine, const double *phases,
                            float *label) {
    const bp_cascade_line *line = &network->line;
    for (size_t n = 0; n < line->element_count; n++)
        if (network->recipe == BP_RECIPE_PAPER) /* the paper's equation 9 */
            label[n] = (float)(0.5 + remainder(phases[n] / (2 * M_PI) + line->positions[n] * sine, 1));
        else
            label[n] = (float)phases[n];
}

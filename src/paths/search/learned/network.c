#include "paths/search/learned/network.h"

#include "paths/search/methods.h"
#include <string.h>

/* These keep the weights near the size of an L2 cache. More blocks did not converge faster. */
constexpr int hidden_width = 192;
constexpr int block_count = 2;
constexpr int gate_width = 32;
constexpr int tone_channels = 32;
constexpr int tone_pool_size = 4;
constexpr int min_pooled_length = 8; /* pooling never reduces the length below this */
constexpr int margin_bins = 4;       /* for the tails of a smoothed label beyond the farthest distance */

/* Beyond these limits, training takes days. */
constexpr int max_pairs = 256;
constexpr int max_squint_taps = 4;
constexpr int max_bins = 4096;

static int add_batch_norm(bp_graph *graph, int linear) {
    return bp_graph_add_batch_norm(graph, linear, "%s_norm", graph->layers[linear].name);
}

static int add_linear_layer(bp_graph *graph, int input, const char *name, int block, int half) {
    size_t channels = graph->layers[input].channels;
    return add_batch_norm(
        graph, graph->layers[input].length > 1
                   ? bp_graph_add_convolution(graph, input, channels, 3, 1, "%s%d.conv%d", name, block, half)
                   : bp_graph_add_dense(graph, input, channels, "%s%d.dense%d", name, block, half));
}

static int add_residual_block(bp_graph *graph, int input, const char *name, int block) {
    int branch =
        bp_graph_add_activation(graph, add_linear_layer(graph, input, name, block, 1), BP_LAYER_RELU);
    branch = add_linear_layer(graph, branch, name, block, 2);
    graph->layers[branch].init_gain = 0.3F;
    return bp_graph_add_merge(graph, branch, input, BP_LAYER_ADD);
}

/* A dense layer over `taps` positions, with the same weights for every slot. */
static int add_slot_layer(bp_graph *graph, int input, size_t taps, const char *name) {
    int layer = bp_graph_add_convolution(graph, input, hidden_width, taps, taps, "%s", name);
    graph->layers[layer].padding = 0;
    return layer;
}

/* Sums projections of the amplitudes, the phasors, and [amplitudes max-pooled over delay, context]. */
static int add_beam_stem(bp_path_network *network) {
    bp_graph *graph = &network->graph;
    const bp_beam_map *map = &network->map;
    size_t slots = network->slot_count;
    network->values = bp_graph_add_input(graph, slots * map->delay_count, map->beam_count);
    network->phasors = bp_graph_add_input(graph, slots * bp_count_phasor_delays(map), 2 * map->beam_count);
    network->context = bp_graph_add_input(graph, slots, BP_CONTEXT_SIZE);
    int pooled = bp_graph_add_max_pool(graph, network->values, map->delay_count);
    int sum = add_slot_layer(graph, bp_graph_add_merge(graph, pooled, network->context, BP_LAYER_CONCAT), 1,
                             "summary");
    sum = bp_graph_add_merge(graph,
                             add_slot_layer(graph, network->phasors, bp_count_phasor_delays(map), "phasors"),
                             sum, BP_LAYER_ADD);
    int amplitudes =
        add_batch_norm(graph, add_slot_layer(graph, network->values, map->delay_count, "amplitudes"));
    sum = bp_graph_add_activation(graph, bp_graph_add_merge(graph, amplitudes, sum, BP_LAYER_ADD),
                                  BP_LAYER_RELU);
    return slots > 1 ? add_batch_norm(graph, bp_graph_add_dense(graph, sum, hidden_width, "merge")) : sum;
}

/* The paper's backbone: alternating max-pooling and residual blocks along frequency. */
static int add_tone_stem(bp_path_network *network) {
    bp_graph *graph = &network->graph;
    network->values = bp_graph_add_input(graph, network->link->band.count, 2 * network->link->pair_count);
    int layer = bp_graph_add_convolution(graph, network->values, tone_channels, 7, 2, "entry");
    layer = bp_graph_add_activation(graph, add_batch_norm(graph, layer), BP_LAYER_RELU);
    for (int block = 0; graph->layers[layer].length >= (size_t)tone_pool_size * min_pooled_length; block++)
        layer =
            add_residual_block(graph, bp_graph_add_max_pool(graph, layer, tone_pool_size), "tones", block);
    return bp_graph_add_activation(
        graph, add_batch_norm(graph, bp_graph_add_dense(graph, layer, hidden_width, "stem")), BP_LAYER_RELU);
}

static int add_head(bp_graph *graph, int input, size_t bins, const char *name, size_t slot) {
    int logits = bp_graph_add_dense(graph, input, bins, "%s%zu", name, slot);
    graph->layers[logits].init_gain = 0.1F;
    return logits;
}

static void add_heads(bp_path_network *network, int latent, size_t slot) {
    bp_graph *graph = &network->graph;
    int *heads = network->outputs + slot * BP_HEAD_COUNT, probabilities[2];
    for (int side = 0; side < 2; side++) {
        heads[side] = add_head(graph, latent, bp_count_grid_directions(&network->grid, side),
                               side == BP_TX ? "aod" : "aoa", slot);
        probabilities[side] = bp_graph_add_activation(graph, heads[side], BP_LAYER_SOFTMAX);
    }
    int angles = bp_graph_add_merge(graph, probabilities[BP_TX], probabilities[BP_RX], BP_LAYER_CONCAT);
    int gate = bp_graph_add_activation(graph, bp_graph_add_dense(graph, angles, gate_width, "gate%zu", slot),
                                       BP_LAYER_SIGMOID);
    int gated = bp_graph_add_merge(graph, bp_graph_add_dense(graph, latent, gate_width, "gated%zu", slot),
                                   gate, BP_LAYER_MULTIPLY);
    heads[BP_DISTANCE_HEAD] = add_head(graph, gated, network->distance_bins, "distance", slot);
    heads[BP_HEAD_COUNT] = BP_NO_LAYER;
}

static void build_graph(bp_path_network *network) {
    int layer = network->input == BP_FROM_BEAMS ? add_beam_stem(network) : add_tone_stem(network);
    for (int block = 0; block < block_count; block++)
        layer = add_residual_block(&network->graph, layer, "block", block);
    layer = bp_graph_add_activation(&network->graph, layer, BP_LAYER_RELU);
    for (size_t slot = 0; slot < network->slot_count; slot++)
        add_heads(network, layer, slot);
}

static void describe_axis(bp_metadata *setup, const char *key, const bp_uniform_axis *axis, bp_arena *arena) {
    bp_setup_add_numbers(
        setup, key, (double[]){axis->first, bp_get_axis_value(axis, axis->count - 1), axis->step}, 3, arena);
}

static void describe_side(bp_path_network *network, int side, bp_arena *arena) {
    static const char *const keys[2][4] = {
        {"tx elements", "tx positions (x y z in wavelengths)", "aod grid (first, last, step)", "eod"},
        {"rx elements", "rx positions (x y z in wavelengths)", "aoa grid (first, last, step)", "eoa"}};
    const bp_array *array = &network->link->sides[side].array;
    const bp_uniform_axis *angles_deg = network->grid.angles_deg[side];
    double *positions = BP_NEW(arena, double, 3 * array->count);
    if (!positions)
        return;
    for (size_t i = 0; i < 3 * array->count; i++)
        positions[i] = array->positions[i / 3][i % 3] / network->link->wavelength_m;
    bp_setup_add_numbers(&network->setup, keys[side][0], &(double){(double)array->count}, 1, arena);
    bp_setup_add_numbers(&network->setup, keys[side][1], positions, 3 * array->count, arena);
    describe_axis(&network->setup, keys[side][2], &angles_deg[BP_AZIMUTH], arena);
    bp_setup_add_numbers(&network->setup, keys[side][3], &angles_deg[BP_ELEVATION].first, 1, arena);
}

static void describe_setup(bp_path_network *network, bp_arena *arena) {
    const bp_band *band = &network->link->band;
    bp_metadata *setup = &network->setup;
    bp_metadata_add(setup, "input", network->input == BP_FROM_BEAMS ? "beams" : "tones");
    bp_setup_add_numbers(setup, "tones", &(double){(double)band->count}, 1, arena);
    bp_setup_add_numbers(setup, "band (MHz)",
                         (double[]){band->freq_hz[0] / 1e6, band->freq_hz[band->count - 1] / 1e6}, 2, arena);
    bp_setup_add_numbers(setup, "bandwidth (kHz)",
                         &(double){(band->freq_hz[band->count - 1] - band->freq_hz[0]) / 1e3}, 1, arena);
    describe_side(network, BP_TX, arena);
    describe_side(network, BP_RX, arena);
    describe_axis(setup, "distance grid (first, last, step)", &network->grid.distance_m, arena);
}

static bp_status check_link(const bp_path_network *network, bp_error *error) {
    const bp_link *link = network->link;
    const bp_parameter_grid *grid = &network->grid;
    BP_TRY(bp_require_line_arrays(link, network->name, error));
    if (grid->distance_m.count < 2)
        return bp_reject_method(network->name, "a range of distances", error);
    if (bp_count_grid_directions(grid, BP_TX) > max_bins || bp_count_grid_directions(grid, BP_RX) > max_bins)
        return bp_reject_method(network->name, "an --angle-step that gives at most 4096 angles", error);
    if (link->pair_count > max_pairs)
        return bp_reject_method(network->name, "at most 256 antenna pairs", error);
    return BP_OK;
}

/* Distance bins that cover the beam map, plus the offsets of the array centroids from their origins. */
static size_t count_distance_bins(const bp_path_network *network) {
    const bp_link *link = network->link;
    double half_width_m = network->map.half_width_taps * link->band.tap_m;
    for (int side = 0; side < 2; side++)
        half_width_m += sqrt(bp_dot3(link->sides[side].array.centre, link->sides[side].array.centre));
    return 2 * ((size_t)bp_min(half_width_m / network->grid.distance_m.step, max_bins) + margin_bins) + 1;
}

bp_status bp_path_network_create(bp_path_network *network, const char *name, bp_network_input input,
                                 const bp_estimator *estimator, const bp_settings *settings, bp_arena *arena,
                                 bp_error *error) {
    *network = (bp_path_network){name, strcmp(name, "nn") ? bp_trained_path_count : 1, input,
                                 .link = &estimator->link};
    bp_parameter_grid_create(&network->grid, network->link, settings);
    BP_TRY(check_link(network, error));
    network->distance_bins = network->grid.distance_m.count;
    if (input == BP_FROM_BEAMS) {
        if (estimator->link.layout.squint_taps > max_squint_taps)
            return bp_reject_method(network->name, "arrays that together span at most 8 delay taps", error);
        bp_beam_map_create(&network->map, estimator, &network->grid, arena);
        network->distance_bins = count_distance_bins(network);
    }
    if (network->distance_bins > max_bins)
        return bp_reject_method(name, "a --distance-step that leaves at most 4096 distances to choose from",
                                error);
    build_graph(network);
    describe_setup(network, arena);
    return bp_arena_status(arena, error);
}

float *bp_path_network_create_scratch(const bp_path_network *network, const bp_estimator *estimator,
                                      bp_arena *arena) {
    return BP_NEW(arena, float, bp_get_beam_map_scratch_size(&network->map, estimator));
}

static void encode_tones(const bp_path_network *network, const bp_clean_state *state, float *values) {
    const bp_channel_buffer *buffer = &state->residual.fit;
    size_t pitch = network->graph.layers[network->values].pitch, pairs = network->link->pair_count;
    size_t width = buffer->layout->width, plane = bp_get_plane_size(buffer->axis);
    float scale = bp_compute_tone_scale(state->residual.sample_count, state->noise.gate_energy);
    for (size_t first = 0; first < pairs; first += width) {
        const float *re = bp_buffer_get_channel(buffer, first), *im = re + plane;
        for (size_t tone = 0; tone < buffer->axis->count; tone++)
            for (size_t lane = 0, count = bp_min_size(width, pairs - first); lane < count; lane++) {
                values[tone * pitch + first + lane] = scale * re[tone * width + lane];
                values[tone * pitch + pairs + first + lane] = scale * im[tone * width + lane];
            }
    }
}

/* Returns the grid index of the distance head's first bin. */
static long encode_context(const bp_path_network *network, const bp_clean_state *state, long tap,
                           float peak_power, float *context) {
    for (long i = 0; i < BP_CONTEXT_SNR; i++) {
        float sign = 0;
        long row = bp_residual_find_row(&state->residual, tap + i - BP_PROFILE_HALF_WIDTH, &sign);
        context[i] = bp_encode_profile_power(row < 0 ? 0 : state->residual.power[row], peak_power);
    }
    context[BP_CONTEXT_SNR] = bp_encode_peak_snr(peak_power, state->noise.floor_power);
    return bp_find_first_distance_bin(&network->grid.distance_m, (double)tap * network->link->band.tap_m,
                                      network->distance_bins, &context[BP_CONTEXT_BIN_OFFSET]);
}

static float *get_slot_input(const bp_path_network *network, const bp_pass *pass, int input, size_t sample,
                             size_t slot) {
    return bp_pass_get_values(pass, input, sample) +
           slot * bp_get_layer_size(&network->graph.layers[input]) / network->slot_count;
}

void bp_path_network_encode(const bp_path_network *network, const bp_clean_state *state, float *scratch,
                            bp_pass *pass, size_t sample, bp_input_window *windows) {
    if (network->input == BP_FROM_TONES) {
        encode_tones(network, state, bp_pass_get_values(pass, network->values, sample));
        for (size_t slot = 0; slot < network->slot_count; slot++)
            windows[slot] = (bp_input_window){.half_width_taps = INFINITY};
        return;
    }
    const bp_beam_map *map = &network->map;
    long taps[bp_trained_path_count];
    bp_find_delay_peaks(state, network->slot_count, scratch, taps);
    for (size_t slot = 0; slot < network->slot_count; slot++) {
        float peak_power = bp_beam_map_compute(map, &state->residual, taps[slot], scratch,
                                               get_slot_input(network, pass, network->values, sample, slot),
                                               get_slot_input(network, pass, network->phasors, sample, slot));
        long first_distance = encode_context(network, state, taps[slot], peak_power,
                                             get_slot_input(network, pass, network->context, sample, slot));
        windows[slot] = (bp_input_window){taps[slot], first_distance, map->half_width_taps};
    }
}

bp_path bp_path_network_decode(const bp_path_network *network, const bp_pass *pass, size_t sample,
                               size_t slot, const bp_input_window *window) {
    const int *heads = network->outputs + slot * BP_HEAD_COUNT;
    size_t bins[BP_HEAD_COUNT];
    for (int i = 0; i < BP_HEAD_COUNT; i++)
        bins[i] = bp_find_argmax(bp_pass_get_values(pass, heads[i], sample),
                                 network->graph.layers[heads[i]].channels);
    bp_grid_index point = {
        bp_decode_distance_bin(&network->grid.distance_m, window->first_distance, bins[BP_DISTANCE_HEAD]),
        .directions = {bins[BP_TX], bins[BP_RX]}};
    return bp_make_grid_path(&network->grid, &point);
}

void bp_path_network_locate_bins(const bp_path_network *network, const bp_path *path,
                                 const bp_input_window *window, double bins[BP_HEAD_COUNT]) {
    const bp_parameter_grid *grid = &network->grid;
    bins[BP_TX] = bp_get_axis_position(&grid->angles_deg[BP_TX][BP_AZIMUTH], path->aod_deg);
    bins[BP_RX] = bp_get_axis_position(&grid->angles_deg[BP_RX][BP_AZIMUTH], path->aoa_deg);
    bins[BP_DISTANCE_HEAD] =
        bp_get_axis_position(&grid->distance_m, path->distance_m) - (double)window->first_distance;
}

/* Neural-network peak searches. NN-CLEAN predicts one path per CLEAN iteration; the one-shot baseline
 * predicts all paths in the first iteration. */
#include "core/option.h"
#include "paths/clean/fit.h"
#include "paths/search/learned/network.h"
#include "paths/search/methods.h"

/* Large enough to amortise loading the weights, and small enough to fit in cache beside them. */
constexpr int frames_per_block = 12;

typedef struct network_scratch {
    bp_pass *pass;
    float *features;
    bp_input_window (*windows)[bp_trained_path_count]; /* per sample */
    bp_path (*predictions)[bp_trained_path_count];     /* per frame */
} network_scratch;

static bp_status load_network(const char *name, bp_estimator *estimator, const bp_settings *settings,
                              bp_arena *arena, bp_error *error) {
    bp_path_network *network = estimator->search_plan = BP_NEW(arena, bp_path_network, 1);
    BP_TRY(bp_arena_status(arena, error));
    const bp_tensor_file *file = nullptr;
    BP_TRY(bp_weights_open(settings, name, arena, &file, error));
    const char *input_name = bp_metadata_find(&file->metadata, "input");
    bool reads_tones = input_name && bp_find_choice_index(BP_NETWORK_INPUTS, input_name) == BP_FROM_TONES;
    if (reads_tones)
        BP_TRY(
            bp_preprocessor_create(&estimator->preprocessor, &estimator->link, settings, true, arena, error));
    BP_TRY(bp_path_network_create(network, name, reads_tones ? BP_FROM_TONES : BP_FROM_BEAMS, estimator,
                                  settings, arena, error));
    bp_error mismatch;
    if (bp_weights_check(file, &network->setup, &mismatch) != BP_OK)
        return bp_fail(error, mismatch.status, "%s; train matching weights with 'beampath train %s'",
                       mismatch.message, name);
    BP_TRY(bp_weights_load(file, &network->graph, arena, &network->parameters, error));
    bp_graph_fold(&network->graph, network->outputs, network->parameters);
    estimator->steps = network->grid.steps;
    estimator->block_frames = frames_per_block;
    return BP_OK;
}

static bp_status create_nn(bp_estimator *estimator, const bp_settings *settings, bp_arena *arena,
                           bp_error *error) {
    return load_network("nn", estimator, settings, arena, error);
}

static bp_status create_oneshot(bp_estimator *estimator, const bp_settings *settings, bp_arena *arena,
                                bp_error *error) {
    estimator->max_paths = bp_min_size(estimator->max_paths, bp_trained_path_count);
    return load_network("oneshot", estimator, settings, arena, error);
}

static void *create_scratch(const bp_estimator *estimator, bp_arena *arena) {
    const bp_path_network *network = estimator->search_plan;
    network_scratch *scratch = BP_NEW(arena, network_scratch, 1);
    size_t capacity = estimator->block_frames;
    bp_pass *pass = bp_pass_create(&network->graph, network->parameters, network->outputs, capacity, arena);
    if (arena->failed)
        return nullptr;
    *scratch = (network_scratch){pass, bp_path_network_create_scratch(network, estimator, arena),
                                 bp_arena_alloc(arena, capacity, sizeof *scratch->windows),
                                 bp_arena_alloc(arena, capacity, sizeof *scratch->predictions)};
    return scratch;
}

static void run_inference(const bp_estimator *estimator, network_scratch *scratch,
                          bp_clean_state *const *states, size_t count) {
    const bp_path_network *network = estimator->search_plan;
    for (size_t i = 0; i < count; i++)
        bp_path_network_encode(network, states[i], scratch->features, scratch->pass, i, scratch->windows[i]);
    bp_pass_forward(scratch->pass, count);
    for (size_t i = 0; i < count; i++)
        for (size_t slot = 0; slot < network->slot_count; slot++)
            scratch->predictions[states[i]->slot][slot] =
                bp_path_network_decode(network, scratch->pass, i, slot, &scratch->windows[i][slot]);
}

static double round_to_axis(const bp_uniform_axis *axis, double value) {
    double index = rint(bp_get_axis_position(axis, value));
    return bp_get_axis_value(axis, (size_t)bp_clamp(index, 0, (double)axis->count - 1));
}

/* The networks are trained on complete frames, and a dead element biases their angles by degrees. Refits the
 * prediction to the valid samples, and rounds it to the grid. */
static void refit_prediction(const bp_path_network *network, const bp_clean_state *state,
                             bp_path *prediction) {
    bp_path_estimate estimate = {.parameters = bp_path_to_parameters(network->link, prediction)};
    estimate.parameters.gain = 0;
    bp_window window = bp_get_fit_window(state, &estimate, 1);
    bp_fit_paths(state, &window, &estimate, 1, &(bp_fit_options){});
    bp_path fitted;
    bp_parameters_to_path(network->link, &estimate.parameters, &fitted);
    const bp_parameter_grid *grid = &network->grid;
    prediction->distance_m = round_to_axis(&grid->distance_m, fitted.distance_m);
    prediction->aod_deg = round_to_axis(&grid->angles_deg[BP_TX][BP_AZIMUTH], fitted.aod_deg);
    prediction->aoa_deg = round_to_axis(&grid->angles_deg[BP_RX][BP_AZIMUTH], fitted.aoa_deg);
}

static bp_peak make_peak(const bp_clean_state *state, bp_path prediction) {
    const bp_link *link = &state->estimator->link;
    if (state->residual.sample_count < link->pair_count * link->band.count)
        refit_prediction(state->estimator->search_plan, state, &prediction);
    return (bp_peak){true, bp_path_to_parameters(link, &prediction), NAN};
}

static void find_nn_peaks(const bp_estimator *estimator, void *context, bp_clean_state *const *states,
                          size_t count, bp_peak *peaks) {
    network_scratch *scratch = context;
    run_inference(estimator, scratch, states, count);
    for (size_t i = 0; i < count; i++)
        peaks[i] = make_peak(states[i], scratch->predictions[states[i]->slot][0]);
}

static void find_oneshot_peaks(const bp_estimator *estimator, void *context, bp_clean_state *const *states,
                               size_t count, bp_peak *peaks) {
    network_scratch *scratch = context;
    size_t iteration = states[0]->iteration;
    if (iteration == 0)
        run_inference(estimator, scratch, states, count);
    for (size_t i = 0; i < count; i++)
        peaks[i] = iteration < bp_trained_path_count
                       ? make_peak(states[i], scratch->predictions[states[i]->slot][iteration])
                       : (bp_peak){.energy = NAN};
}

const bp_peak_search bp_nn_search = {
    .create = create_nn, .create_scratch = create_scratch, .find = find_nn_peaks};
const bp_peak_search bp_oneshot_search = {
    .create = create_oneshot, .create_scratch = create_scratch, .find = find_oneshot_peaks};

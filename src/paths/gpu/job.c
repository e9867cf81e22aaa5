#include "paths/gpu/job.h"

#include "paths/clean/fit.h"

#include "paths/search/grid/coarse_directions.h"
#include "paths/search/learned/network.h"
#include "paths/search/methods.h"
#include <string.h>

/* Keeps the kernels' indices within an int. */
constexpr size_t max_frame_samples = 1 << 22;

/* Limit on the multiply-adds in one window of ml's search, which runs on a single warp. */
constexpr double max_window_cost = 1 << 22;

/* Limit on the complex values in the grid's (tone, distance, node) table: 512 MiB. */
constexpr double max_table_size = 1 << 26;

static bp_status reject_unsupported(const char *prefix, const char *feature, bp_error *error) {
    return bp_fail(error, BP_ERROR_USAGE, "--device cuda does not support %s%s; use --device cpu", prefix,
                   feature);
}

static const char *find_unsupported_feature(const bp_estimator *estimator) {
    const bp_link *link = &estimator->link;
    if (link->time_count > 1 || link->pair_offsets_s)
        return "a time axis or --time-offsets";
    if (!link->has_delay)
        return "a single tone";
    if (!link->band.is_uniform || !link->band.uses_input_order)
        return "tones that are uneven, skipped or out of order";
    if (link->has_patterns)
        return "element patterns";
    if (estimator->preprocessor.calibration.changes_samples)
        return "--reference, --conjugate or corrections";
    if (link->pair_count * link->band.count > max_frame_samples)
        return "frames of over 4,194,304 samples";
    return nullptr;
}

static bp_gpu_gate describe_gate(const bp_preprocessor *preprocessor) {
    const bp_gate *gate = bp_get_initial_gate(preprocessor);
    return (bp_gpu_gate){.channel_count = (int)preprocessor->link->layout.channel_count,
                         .tone_count = (int)preprocessor->link->band.count,
                         .row_count = (int)gate->axis.count,
                         .first_tap = (int)gate->axis.first_tap,
                         .circular = gate->circular,
                         .is_antiperiodic = gate->is_antiperiodic,
                         .rotation = gate->axis.rotation,
                         .tap_weights = gate->tap_weights,
                         .outside_mask = preprocessor->outside_mask,
                         .leakage = preprocessor->leakage};
}

static bp_gpu_link_side describe_side(const bp_estimator *estimator, int side) {
    const bp_search_grid *search_grid = &estimator->search_grid;
    bp_gpu_link_side result = {.space = estimator->link.sides[side].space,

                               .aperture = search_grid->apertures[side]};
    memcpy(result.curvature, search_grid->curvature[side], sizeof result.curvature);
    if (estimator->refines) {
        result.beams = search_grid->codebooks[side];
        result.directions = search_grid->directions[side];
    }
    return result;
}

static bp_gpu_clean describe_clean(const bp_estimator *estimator) {
    const bp_link *link = &estimator->link;
    const bp_gate *gate = bp_get_initial_gate(&estimator->preprocessor);
    size_t first_row, row_count;
    bp_get_range_rows(&estimator->preprocessor, gate, &first_row, &row_count);
    size_t unknown_count = link->path_layout.unknown_count,
           capacity = bp_min_size(estimator->max_paths, BP_GPU_MAX_PATHS);
    if (estimator->refines)
        capacity = bp_min_size(capacity, BP_GPU_MAX_UNKNOWNS / unknown_count);
    return (bp_gpu_clean){
        .gate = describe_gate(&estimator->preprocessor),
        .sides = {describe_side(estimator, BP_TX), describe_side(estimator, BP_RX)},
        .taps_per_wavelength = link->layout.taps_per_wavelength,
        .path_layout = link->path_layout,
        .criterion = bp_make_criterion(estimator, (double)(row_count * link->pair_count), 1),
        .first_row = (int)first_row,
        .row_count = (int)row_count,
        .path_capacity = (int)capacity,
        .max_iterations = (int)capacity + (!estimator->exact_count && capacity < estimator->max_paths),
        .exact_count = (int)estimator->exact_count,
        .refines = estimator->refines,
        .reads_tones = !estimator->preprocessor.fits_taps,
        /* A fit to the tones is equivalent to a fit to all taps. */
        .fit_half_width = estimator->preprocessor.fits_taps ? bp_get_fit_half_width(link) : INFINITY,
        .leakage_fraction = estimator->leakage_fraction,
        .delay_curvature = estimator->search_grid.curvature[BP_FREQ][0][0]};
}

static bp_gpu_parameter_grid describe_parameter_grid(const bp_link *link,
                                                     const bp_parameter_grid *parameter_grid) {
    bp_gpu_parameter_grid result = {.distance_m = parameter_grid->distance_m, .tap_m = link->band.tap_m};
    memcpy(result.angles_deg, parameter_grid->angles_deg, sizeof result.angles_deg);
    for (int side = 0; side < 2; side++)
        memcpy(result.centres_m[side], link->sides[side].array.centre, sizeof result.centres_m[side]);
    return result;
}

/* check_search, describe_grid and describe_network each add their device memory per frame to `*bytes`. */
static bp_status check_search(const bp_gpu_clean *clean, size_t *bytes, bp_error *error) {
    const bp_codebook *tx = &clean->sides[BP_TX].beams, *rx = &clean->sides[BP_RX].beams;
    double outputs = (double)(tx->count * rx->element_count * bp_gpu_get_window_length(clean));
    if (outputs * (double)(tx->element_count + rx->count) > max_window_cost)
        return reject_unsupported("", "arrays with this many elements and beams", error);
    *bytes += bp_gpu_get_search_size(clean) * sizeof(bp_complex);
    return BP_OK;
}

static void weight_delays(const bp_grid_tables *tables, bp_complex *weighted) {
    size_t tones = tables->link->band.count;
    for (size_t tone = 0; tone < tones; tone++) {
        const float *re = tables->delays + 2 * tone * tables->distance_stride,
                    *im = re + tables->distance_stride;
        for (size_t distance = 0; distance < tables->grid.distance_m.count; distance++)
            for (size_t node = 0; node < tables->node_count; node++)
                *weighted++ =
                    bp_make_complex(re[distance], im[distance]) *
                    (tables->lagrange ? tables->lagrange[node * tones + tone] : (float)(node == tone));
    }
}

static bp_status describe_grid(const bp_estimator *estimator, bp_gpu_job *job, size_t *bytes, bp_arena *arena,
                               bp_error *error) {
    const bp_grid_plan *plan = estimator->search_plan;
    const bp_grid_tables *tables = &plan->tables;
    const bp_coarse_directions *tx = &plan->coarse[BP_TX], *rx = &plan->coarse[BP_RX];
    const bp_parameter_grid *parameter_grid = &tables->grid;
    const bp_link *link = &estimator->link;
    size_t columns = parameter_grid->distance_m.count * tables->node_count;
    size_t departures = bp_count_grid_directions(parameter_grid, BP_TX),
           arrivals = bp_count_grid_directions(parameter_grid, BP_RX);
    double points = (double)parameter_grid->distance_m.count * (double)departures * (double)arrivals;
    if (points > UINT32_MAX || (double)columns * (double)link->band.count > max_table_size)
        return reject_unsupported("", "a grid with this many points", error);
    if (tables->node_count * link->sides[BP_RX].array.count > BP_GPU_MAX_GRID_DEPTH)
        return reject_unsupported("", "--method grid with a receive array this large", error);
    bp_gpu_grid *grid = BP_NEW(arena, bp_gpu_grid, 1);
    bp_complex *delays = BP_NEW(arena, bp_complex, link->band.count * columns);
    BP_TRY(bp_arena_status(arena, error));
    weight_delays(tables, delays);
    *grid = (bp_gpu_grid){.parameter_grid = describe_parameter_grid(link, parameter_grid),
                          .node_count = (int)tables->node_count,
                          .delays = delays,
                          .coarse = {{tx->steering, rx->steering},
                                     {tx->count, rx->count},
                                     {tx->stride, rx->stride},
                                     .gain = tx->gain * rx->gain,
                                     .error = tx->error + tx->gain * rx->error},
                          .fine = {{tables->steering[BP_TX], tables->steering[BP_RX]},
                                   {departures, arrivals},
                                   {tables->strides[BP_TX], tables->strides[BP_RX]},
                                   .gain = 1},
                          .tx_norm = tables->tx_norm};
    job->grid = grid;
    *bytes += link->pair_count * (columns + link->band.count) * sizeof(bp_complex);
    return BP_OK;
}

static bp_status describe_network(const bp_estimator *estimator, bp_gpu_job *job, size_t *bytes,
                                  bp_arena *arena, bp_error *error) {
    const bp_path_network *network = estimator->search_plan;
    bp_gpu_network *result = BP_NEW(arena, bp_gpu_network, 1);
    BP_TRY(bp_arena_status(arena, error));
    *result = (bp_gpu_network){.parameter_grid = describe_parameter_grid(network->link, &network->grid),
                               .beam_banks = {network->map.banks[BP_TX], network->map.banks[BP_RX]},
                               .slot_count = (int)network->slot_count,
                               .values = network->values,
                               .phasors = network->phasors,
                               .context = network->context,
                               .outputs = network->outputs,
                               .graph = &network->graph,
                               .parameters = network->parameters};
    bp_graph_find_live(&network->graph, network->outputs, result->live);
    job->network = result;
    size_t windows = 0;
    for (int i = 0; i < network->graph.count; i++) {
        const bp_layer *layer = &network->graph.layers[i];
        *bytes += result->live[i] * bp_get_layer_size(layer) * sizeof(float);
        windows = bp_max_size(windows, layer->length * layer->depth);
    }
    *bytes += windows * sizeof(float) +
              bp_gpu_get_map_size(&job->clean.gate, result->beam_banks) * sizeof(bp_complex);
    return BP_OK;
}

bp_status bp_gpu_describe_job(const bp_estimator *estimator, const char *method, bp_gpu_job *job,
                              size_t *frame_bytes, bp_arena *arena, bp_error *error) {
    const char *unsupported = find_unsupported_feature(estimator);
    if (unsupported)
        return reject_unsupported("", unsupported, error);
    *job = (bp_gpu_job){.clean = describe_clean(estimator)};
    /* The tones and their spectra, and the taps and their residual. */
    const bp_gpu_gate *gate = &job->clean.gate;
    *frame_bytes =
        2 * (size_t)gate->channel_count * (size_t)(gate->tone_count + gate->row_count) * sizeof(bp_complex) +
        bp_gpu_get_record_size(&job->clean);
    if (estimator->peak_search == &bp_separable_search)
        return check_search(&job->clean, frame_bytes, error);
    if (estimator->peak_search == &bp_exhaustive_search)
        return describe_grid(estimator, job, frame_bytes, arena, error);
    if (estimator->peak_search == &bp_nn_search || estimator->peak_search == &bp_oneshot_search)
        return describe_network(estimator, job, frame_bytes, arena, error);
    return reject_unsupported("--method ", method, error);
}

#include "training/nn_clean/batch_generator.h"

#include "nn/loss.h"

#include "paths/clean/loop.h"
#include "paths/clean/path_set.h"

/* Each channel's noise is a random window of one pre-drawn pool, which is much faster than a new draw. */
constexpr size_t noise_offset_count = 1 << 16;

constexpr double label_std_bins = 2; /* of the Gaussian soft labels */
static const float head_weights[BP_HEAD_COUNT] = {1, 1, 3};

/* Ground truth of one channel, strongest path first. */
typedef struct ground_truth {
    bp_path paths[bp_trained_path_count];
    bp_path_parameters parameters[bp_trained_path_count];
    bool is_consumed[bp_trained_path_count];
    bp_input_window windows[bp_trained_path_count];
} ground_truth;

typedef struct bp_path_task_worker {
    bp_loop *loop;
    float *features, *target;
    ground_truth truths[bp_path_shard_size];
} task_worker;

static double draw_axis_value(const bp_path_task *task, const bp_uniform_axis *axis, bp_random *random) {
    if (task->is_off_grid)
        return bp_random_uniform(random, axis->first, bp_get_axis_value(axis, axis->count - 1));
    return bp_get_axis_value(axis, bp_random_index(random, axis->count));
}

/* Draws Rayleigh gains in descending order, and uniform delays and azimuths. Returns the total power. */
static double draw_scene(const bp_path_task *task, ground_truth *truth, bp_random *random) {
    const bp_parameter_grid *grid = &task->network.grid;
    double complex gains[bp_trained_path_count];
    double power = 0;
    for (size_t i = 0; i < bp_trained_path_count; i++) {
        double complex gain = bp_random_complex(random);
        size_t index = i;
        for (; index > 0 && bp_power(gains[index - 1]) < bp_power(gain); index--)
            gains[index] = gains[index - 1];
        gains[index] = gain;
        power += bp_power(gain);
    }
    for (size_t i = 0; i < bp_trained_path_count; i++) {
        bp_path *path = &truth->paths[i];
        *path = bp_make_grid_path(grid, &(bp_grid_index){});
        path->distance_m = draw_axis_value(task, &grid->distance_m, random);
        path->aod_deg = draw_axis_value(task, &grid->angles_deg[BP_TX][BP_AZIMUTH], random);
        path->aoa_deg = draw_axis_value(task, &grid->angles_deg[BP_RX][BP_AZIMUTH], random);
        truth->parameters[i] = bp_path_to_parameters(&task->estimator.link, path);
        truth->parameters[i].gain = gains[i];
        truth->is_consumed[i] = false;
    }
    return power;
}

static void add_to_residual(bp_clean_state *state, const bp_path_parameters *paths, size_t count,
                            float sign) {
    bp_window full_window = {.count = state->residual.fit.axis->vector_row_count};
    bp_residual_add(&state->residual, &full_window, paths, count, sign);
}

static void draw_channel(const bp_path_task *task, ground_truth *truth, bp_clean_state *state,
                         bp_random *random) {
    double power = draw_scene(task, truth, random);
    double snr = bp_from_decibels(bp_random_uniform(random, task->snr_db[0], task->snr_db[1]));
    float noise_amplitude = (float)sqrt(power / snr), *values = state->residual.fit.values;
    const float *noise = task->noise_pool + bp_random_index(random, noise_offset_count);
    for (size_t i = 0; i < task->buffer_size; i++)
        values[i] = noise_amplitude * noise[i] * task->sample_mask[i];
    add_to_residual(state, truth->parameters, bp_trained_path_count, 1);
    state->path_count = 0;
}

/* Index of the strongest remaining path inside a slot's delay window, or -1. */
static int find_path_in_window(const ground_truth *truth, const bp_input_window *window) {
    for (int i = 0; i < bp_trained_path_count; i++)
        if (!truth->is_consumed[i] &&
            fabs(truth->parameters[i].tap - (double)window->tap) <= window->half_width_taps)
            return i;
    return -1;
}

/* Soft label (equation 6): a Gaussian about bin `centre`, normalised to sum to 1 over `count` bins. */
static void write_soft_label(double centre, size_t count, float *target) {
    centre = bp_clamp(centre, 0, (double)count - 1);
    size_t first = (size_t)bp_max(centre - 5 * label_std_bins, 0),
           end = bp_min_size((size_t)(centre + 5 * label_std_bins) + 2, count);
    float sum = 0;
    for (size_t bin = 0; bin < count; bin++)
        target[bin] = 0;
    for (size_t bin = first; bin < end; bin++)
        sum += target[bin] = expf((float)(-0.5 * bp_square(((double)bin - centre) / label_std_bins)));
    for (size_t bin = first; bin < end; bin++)
        target[bin] /= sum;
}

/* Weighted sum of the heads' cross-entropies against their soft labels (equation 7). */
static double compute_slot_loss(const bp_path_task *task, const bp_shard *shard, size_t sample, size_t slot,
                                int path, float weight) {
    const bp_path_network *network = &task->network;
    const task_worker *worker = &task->workers[shard->worker];
    const ground_truth *truth = &worker->truths[sample];
    double bins[BP_HEAD_COUNT], loss = 0;
    bp_path_network_locate_bins(network, &truth->paths[path], &truth->windows[slot], bins);
    for (size_t head = 0; head < BP_HEAD_COUNT; head++) {
        int logits = network->outputs[slot * BP_HEAD_COUNT + head];
        write_soft_label(bins[head], network->graph.layers[logits].channels, worker->target);
        loss += bp_compute_cross_entropy(shard->pass, logits, sample, worker->target,
                                         weight * head_weights[head]);
    }
    return loss;
}

/* Index of the remaining path nearest to `estimate`, in taps and beamwidths, or -1 if none is within 1. */
static int find_nearest_path(const bp_estimator *estimator, const ground_truth *truth,
                             const bp_path_parameters *estimate) {
    int nearest = -1;
    double min_distance = 1;
    for (int i = 0; i < bp_trained_path_count; i++) {
        const bp_path_parameters *parameters = &truth->parameters[i];
        double distance = bp_square(parameters->tap - estimate->tap);
        for (int side = 0; side < 2; side++)
            distance +=
                bp_square(estimator->link.sides[side].space.rms_phase_rad[0] *
                          (parameters->directions[side].point[0] - estimate->directions[side].point[0])) /
                3;
        if (!truth->is_consumed[i] && distance < min_distance) {
            min_distance = distance;
            nearest = i;
        }
    }
    return nearest;
}

/* Subtracts the network's own estimate from the residual, as the CLEAN loop does. */
static void subtract_estimate(const bp_path_task *task, const bp_shard *shard, size_t sample) {
    task_worker *worker = &task->workers[shard->worker];
    ground_truth *truth = &worker->truths[sample];
    bp_clean_state *state = &worker->loop->frames[sample];
    bp_path predicted = bp_path_network_decode(&task->network, shard->pass, sample, 0, truth->windows);
    bp_path_parameters parameters = bp_path_to_parameters(&task->estimator.link, &predicted);
    bp_add_path(state, &parameters, -1);
    int nearest = find_nearest_path(&task->estimator, truth, &parameters);
    if (nearest >= 0)
        truth->is_consumed[nearest] = true;
}

/* Returns the loss over one sample's slots. If `has_next_iteration`, subtracts a path from its residual. */
static double process_sample(const bp_path_task *task, const bp_shard *shard, size_t sample, float weight,
                             bool has_next_iteration) {
    task_worker *worker = &task->workers[shard->worker];
    ground_truth *truth = &worker->truths[sample];
    double loss = 0;
    int path = -1;
    for (size_t slot = 0; slot < task->network.slot_count; slot++) {
        path = find_path_in_window(truth, &truth->windows[slot]);
        if (path < 0)
            continue;
        loss += compute_slot_loss(task, shard, sample, slot, path, weight);
        truth->is_consumed[path] = shard->stage != BP_AUTOREGRESSIVE;
    }
    if (has_next_iteration && shard->stage == BP_AUTOREGRESSIVE)
        subtract_estimate(task, shard, sample);
    else if (has_next_iteration && path >= 0)
        add_to_residual(&worker->loop->frames[sample], &truth->parameters[path], 1, -1);
    return loss;
}

double bp_run_path_shard(void *context, bp_shard *shard) {
    const bp_path_task *task = context;
    task_worker *worker = &task->workers[shard->worker];
    size_t iteration_count = bp_count_phase_iterations(shard->stage);
    float weight = 1 / (float)(shard->size * iteration_count * task->network.slot_count);
    double loss = 0;
    for (size_t iteration = 0; iteration < iteration_count; iteration++) {
        for (size_t i = 0; i < shard->size; i++) {
            bp_clean_state *state = &worker->loop->frames[i];
            if (iteration == 0)
                draw_channel(task, &worker->truths[i], state, &shard->random);
            bp_refresh_state(state);
            bp_path_network_encode(&task->network, state, worker->features, shard->pass, i,
                                   worker->truths[i].windows);
        }
        bp_pass_forward(shard->pass, shard->size);
        for (size_t i = 0; i < shard->size; i++)
            loss += process_sample(task, shard, i, weight, iteration + 1 < iteration_count);
        bp_pass_backward(shard->pass);
    }
    return loss;
}

static void *create_null_scratch([[maybe_unused]] const bp_estimator *estimator,
                                 [[maybe_unused]] bp_arena *arena) {
    return nullptr;
}

static bp_status create_network(bp_path_task *task, const char *name, const bp_settings *settings,
                                bp_error *error) {
    static const bp_peak_search null_search = {.create_scratch = create_null_scratch};
    bp_estimator *estimator = &task->estimator;
    *estimator = (bp_estimator){.peak_search = &null_search,
                                .block_frames = bp_path_shard_size,
                                .path_capacity = bp_trained_path_count};
    bp_network_input input = (bp_network_input)bp_settings_choice(settings, "input");
    bp_shape shape = {4, {1}};
    BP_TRY(bp_link_fill_shape(settings, &shape, error));
    BP_TRY(bp_link_create(&estimator->link, settings, &shape, &task->arena, error));
    BP_TRY(bp_preprocessor_create(&estimator->preprocessor, &estimator->link, settings,
                                  input == BP_FROM_TONES, &task->arena, error));
    BP_TRY(bp_path_network_create(&task->network, name, input, estimator, settings, &task->arena, error));
    return bp_search_grid_create(&estimator->search_grid, &estimator->link, true, &task->arena, error);
}

static bp_status create_workers(bp_path_task *task, size_t count, bp_error *error) {
    const bp_path_network *network = &task->network;
    size_t max_bin_count =
        bp_max_size(network->distance_bins, bp_max_size(bp_count_grid_directions(&network->grid, BP_TX),
                                                        bp_count_grid_directions(&network->grid, BP_RX)));
    task->workers = BP_NEW(&task->arena, task_worker, count);
    for (size_t i = 0; i < count && !task->arena.failed; i++) {
        task_worker *worker = &task->workers[i];
        worker->loop = bp_loop_create(&task->estimator, &task->arena);
        worker->features = bp_path_network_create_scratch(network, &task->estimator, &task->arena);
        worker->target = BP_NEW(&task->arena, float, max_bin_count);
        for (size_t slot = 0; slot < bp_path_shard_size && !task->arena.failed; slot++) {
            bp_residual_init_blank(&worker->loop->frames[slot].residual);
            bp_clean_state_reset(&worker->loop->frames[slot], BP_FRAME_OK);
        }
    }
    return bp_arena_status(&task->arena, error);
}

static bp_status create_noise_pool(bp_path_task *task, uint64_t seed, bp_error *error) {
    bp_channel_buffer mask = task->workers[0].loop->frames[0].residual.fit;
    task->buffer_size = bp_buffer_get_size(mask.layout, mask.axis);
    task->noise_pool = BP_NEW(&task->arena, float, noise_offset_count + task->buffer_size);
    mask.values = task->sample_mask = BP_NEW(&task->arena, float, task->buffer_size);
    bp_complex *ones = BP_NEW(&task->arena, bp_complex, mask.axis->count);
    BP_TRY(bp_arena_status(&task->arena, error));
    bp_random random = bp_random_seed(seed, UINT64_MAX);
    for (size_t i = 0; i < noise_offset_count + task->buffer_size; i++)
        task->noise_pool[i] = (float)creal(bp_random_complex(&random));
    for (size_t row = 0; row < mask.axis->count; row++)
        ones[row] = 1 + I;
    for (size_t channel = 0; channel < mask.layout->channel_count; channel++)
        bp_buffer_write_channel(&mask, channel, ones);
    return BP_OK;
}

bp_status bp_path_task_create(bp_path_task *task, const char *network_name, const bp_settings *settings,
                              size_t worker_count, bp_error *error) {
    bp_settings_range(settings, "snr", task->snr_db);
    task->is_off_grid = bp_settings_flag(settings, "off-grid");
    BP_TRY(create_network(task, network_name, settings, error));
    BP_TRY(create_workers(task, worker_count, error));
    return create_noise_pool(task, (uint64_t)bp_settings_number(settings, "seed"), error);
}

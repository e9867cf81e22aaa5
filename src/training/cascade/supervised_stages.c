/* The paper's two supervised training stages, on stored data sets. */
#include "training/cascade/stages.h"

#include "core/job.h"
#include "core/parallel.h"
#include "nn/loss.h"
#include "simulation/beam_runner.h"
#include <stdio.h>
#include <string.h>

constexpr size_t scaling_scene_count = 20000;
constexpr size_t denoising_chunk_size = 4096;
constexpr size_t label_chunk_size = 64; /* labels per progress report; several seconds with DIRR */

/* Huber threshold, 18 degrees. A larger error means that the label is in a different local optimum. */
constexpr float huber_threshold_cycles = 0.05F;
/* Relaxed winner-takes-all: loss weight of all but the nearest candidate, so that none goes untrained. */
constexpr float non_winner_weight = 0.005F;
/* Weight of the cross-entropy of selecting the nearest candidate, relative to the Huber loss in radians. */
constexpr float selection_weight = 0.01F;
constexpr double candidate_std_rad = 0.3; /* of the initial output biases */

static void compute_ideal_features(const bp_cascade_network *network, const bp_cascade_example *example,
                                   bp_cascade_look view, float *features) {
    size_t count = network->line.element_count, feature_count = bp_count_features(count);
    double complex covariance[BP_CASCADE_MAX_ENTRIES];
    for (size_t k = 0; k < count * count; k++)
        covariance[k] = example->interference[k];
    bp_cascade_look ideal_view = view;
    bp_cascade_compute_features(network, covariance, nullptr, &ideal_view, features);
    for (size_t k = feature_count / 2; ideal_view.is_mirrored != view.is_mirrored && k < feature_count; k++)
        features[k] = -features[k];
}

/* Draws scene `number`, and writes the features of its sample covariance and of its true covariance. */
static bp_cascade_look draw_feature_pair(const bp_cascade_task *task, uint64_t number, float *noisy,
                                         float *ideal) {
    bp_cascade_example example;
    bp_cascade_draw_example(&task->sampler, number, &example);
    bp_cascade_look view = {example.sine, false};
    bp_cascade_compute_features(&task->network, example.sample_covariance, nullptr, &view, noisy);
    compute_ideal_features(&task->network, &example, view, ideal);
    return view;
}

void bp_cascade_initialise(void *context, float *parameters) {
    const bp_cascade_task *task = context;
    const bp_cascade_network *network = &task->network;
    const bp_layer *scaling = &network->graph.layers[network->scaling],
                   *output_layer = &network->graph.layers[network->phases];
    float features[2][BP_CASCADE_MAX_FEATURES];
    float *low = parameters + scaling->offset + BP_NORM_MEAN * scaling->pitch, *high = low + scaling->pitch;
    for (size_t i = 0; i < bp_min_size(scaling_scene_count, task->denoising.count + task->labelled.count);
         i++) {
        draw_feature_pair(task, bp_make_scene_number(BP_FOR_SCALING, i), features[0], features[1]);
        for (size_t k = 0; k < scaling->channels; k++) {
            low[k] = fminf(i ? low[k] : INFINITY, fminf(features[0][k], features[1][k]));
            high[k] = fmaxf(i ? high[k] : -INFINITY, fmaxf(features[0][k], features[1][k]));
        }
    }
    /* Stores the squared range as the batch norm's variance. Its epsilon prevents a division by zero for
     * constant inputs. */
    for (size_t k = 0; k < scaling->channels; k++)
        high[k] = (high[k] - low[k]) * (high[k] - low[k]);

    float *biases = parameters + output_layer->offset + output_layer->depth * output_layer->pitch;
    bp_random random = bp_random_seed(task->sampler.seed, 0);
    bool is_paper = network->recipe == BP_RECIPE_PAPER;
    for (size_t k = 0; k < network->line.element_count * (is_paper ? 1 : BP_CASCADE_CANDIDATES); k++)
        biases[k] = is_paper ? 0.5F : (float)(candidate_std_rad * bp_random_normal(&random));
}

static bp_status allocate_dataset(bp_cascade_task *task, bp_data_set *dataset, size_t target_size,
                                  bp_error *error) {
    dataset->target_size = target_size;
    dataset->features =
        BP_NEW(&task->arena, float, (dataset->count * bp_count_features(task->network.line.element_count)));
    dataset->targets = BP_NEW(&task->arena, float, (dataset->count * target_size));
    dataset->views = BP_NEW(&task->arena, bp_cascade_look, dataset->count);
    return bp_arena_status(&task->arena, error);
}

static bp_status report_generation(const bp_progress *progress, const char *item_name, size_t done,
                                   size_t count, bp_error *error) {
    char detail[96];
    snprintf(detail, sizeof detail, "generating %s, %zu of %zu", item_name, done, count);
    return bp_report_progress(progress, (double)done / (double)count, detail, error);
}

typedef struct denoising_chunk {
    const bp_cascade_task *task;
    const float *parameters;
    size_t first;
} denoising_chunk;

static void generate_denoising_example(void *context, [[maybe_unused]] size_t worker, size_t item) {
    const denoising_chunk *chunk = context;
    const bp_data_set *dataset = &chunk->task->denoising;
    size_t i = chunk->first + item, size = dataset->target_size;
    float *target = dataset->targets + i * size;
    dataset->views[i] = draw_feature_pair(chunk->task, bp_make_scene_number(BP_FOR_DENOISING, i),
                                          dataset->features + i * size, target);
    for (size_t k = 0; k < size; k++) {
        bp_feature_range range = bp_cascade_get_range(&chunk->task->network, chunk->parameters, k);
        target[k] = (target[k] - range.low) / range.width;
    }
}

bp_status bp_prepare_denoising(void *context, const float *parameters, const bp_progress *progress,
                               bp_error *error) {
    bp_cascade_task *task = context;
    bp_data_set *dataset = &task->denoising;
    BP_TRY(allocate_dataset(task, dataset, bp_count_features(task->network.line.element_count), error));
    for (denoising_chunk chunk = {task, parameters, 0}; chunk.first < dataset->count;
         chunk.first += denoising_chunk_size) {
        BP_TRY(report_generation(progress, "covariances", chunk.first, dataset->count, error));
        bp_parallel_for(bp_get_thread_count(task->settings),
                        bp_min_size(denoising_chunk_size, dataset->count - chunk.first),
                        generate_denoising_example, &chunk);
    }
    return BP_OK;
}

/* On a symmetric array, reversing and negating the phases gives the same pattern. Selects the solution with
 * phases[0] + phases[last] >= 0, so that labels are unambiguous. */
static void canonicalise_phases(const bp_cascade_line *line, double *phases) {
    size_t last = line->element_count - 1;
    for (size_t n = 0; n <= last; n++)
        if (fabs(line->positions[n] + line->positions[last - n]) > 1e-6 ||
            fabs(line->amplitudes[n] - line->amplitudes[last - n]) > 1e-6)
            return;
    bool needs_reversal = phases[0] + phases[last] < 0;
    for (size_t n = 0; needs_reversal && 2 * n <= last; n++) {
        double first = phases[n];
        phases[n] = -phases[last - n];
        phases[last - n] = -first;
    }
}

/* `weights` needs no common-phase removal, because the plan makes the look response real. */
static void store_label(const bp_cascade_task *task, size_t index, const bp_beam_weight *weights) {
    const bp_cascade_network *network = &task->network;
    const bp_cascade_line *line = &network->line;
    bp_cascade_look view = task->labelled.views[index];
    double phases[BP_CASCADE_MAX_ELEMENTS] = {}, sign = view.is_mirrored ? -1 : 1;
    for (size_t n = 0; n < line->element_count; n++)
        phases[n] =
            sign * remainder(-bp_radians(weights[n].phase_deg) - 2 * M_PI * line->positions[n] * view.sine,
                             2 * M_PI);
    canonicalise_phases(line, phases);
    bp_cascade_write_label(network, view.sine, phases, task->labelled.targets + index * line->element_count);
}

static bp_status generate_labels(const bp_cascade_task *task, bp_beam_runner *solver,
                                 const bp_progress *progress, bp_error *error) {
    const bp_cascade_network *network = &task->network;
    const bp_data_set *dataset = &task->labelled;
    size_t count = network->line.element_count;
    for (size_t first = 0; first < dataset->count; first += label_chunk_size) {
        BP_TRY(report_generation(progress, "labels", first, dataset->count, error));
        size_t size = bp_min_size(label_chunk_size, dataset->count - first);
        for (size_t i = first; i < first + size; i++) {
            bp_cascade_example example;
            bp_cascade_draw_example(&task->sampler, bp_make_scene_number(BP_FOR_LABELS, i), &example);
            memcpy(bp_beam_runner_prepare_frame(solver, i - first, example.look_deg), example.interference,
                   count * count * sizeof(bp_complex));
            float *features = dataset->features + i * bp_count_features(count);
            dataset->views[i] = (bp_cascade_look){example.sine, false};
            if (network->recipe == BP_RECIPE_PAPER) /* its ResNet is trained on true covariances only */
                compute_ideal_features(network, &example, dataset->views[i], features);
            else
                bp_cascade_compute_features(network, example.sample_covariance, nullptr, &dataset->views[i],
                                            features);
        }
        BP_TRY(bp_beam_runner_solve(solver, size, error));
        for (size_t i = 0; i < size; i++)
            store_label(task, first + i, solver->weights + i * count);
    }
    return BP_OK;
}

bp_status bp_prepare_labels(void *context, [[maybe_unused]] const float *parameters,
                            const bp_progress *progress, bp_error *error) {
    bp_cascade_task *task = context;
    BP_TRY(allocate_dataset(task, &task->labelled, task->network.line.element_count, error));
    bp_beam_runner solver;
    const char *const option_pairs[] = {"covariance", "true", "method",
                                        bp_settings_text(task->settings, "labels"), nullptr};
    BP_TRY(bp_beam_runner_create(&solver, task->settings, option_pairs, nullptr,
                                 task->network.line.element_count, label_chunk_size, &task->arena, error));
    return generate_labels(task, &solver, progress, error);
}

/* Data set index of sample `i` of a shard. Each epoch is a random affine permutation of the training set,
 * whose multiplier is a prime greater than the set's size. */
static size_t get_example_index(const bp_cascade_task *task, const bp_data_set *dataset,
                                const bp_shard *shard, size_t i) {
    static const uint64_t primes[] = {1000000007, 1073741827, 1190494759, 1301081107, 1610612741, 2147483647};
    size_t position = shard->index * shard->size + i, size = dataset->training_count;
    if (!shard->pass->is_training)
        return size + position % (dataset->count - size);
    bp_random random = bp_random_seed(task->sampler.seed, shard->step / dataset->epoch_steps);
    position += shard->step % dataset->epoch_steps * dataset->batch_size + bp_random_index(&random, size);
    return position * primes[bp_random_index(&random, BP_COUNT(primes))] % size;
}

static void forward_examples(const bp_cascade_task *task, const bp_data_set *dataset, const bp_shard *shard) {
    const bp_cascade_network *network = &task->network;
    size_t size = bp_count_features(network->line.element_count);
    for (size_t i = 0; i < shard->size; i++) {
        size_t index = get_example_index(task, dataset, shard, i);
        memcpy(bp_pass_get_values(shard->pass, network->covariance, i), dataset->features + index * size,
               size * sizeof(float));
        if (shard->pass->live[network->steering])
            bp_cascade_set_look(network, dataset->views[index], shard->pass, i);
    }
    bp_pass_forward(shard->pass, shard->size);
}

static const float *get_target(const bp_cascade_task *task, const bp_data_set *dataset, const bp_shard *shard,
                               size_t i) {
    return dataset->targets + get_example_index(task, dataset, shard, i) * dataset->target_size;
}

double bp_run_denoising_shard(void *context, bp_shard *shard) {
    const bp_cascade_task *task = context;
    forward_examples(task, &task->denoising, shard);
    double loss = 0;
    for (size_t i = 0; i < shard->size; i++)
        loss +=
            bp_compute_squared_error(shard->pass, task->network.reconstruction, i,
                                     get_target(task, &task->denoising, shard, i), 1 / (float)shard->size);
    bp_pass_backward(shard->pass);
    return loss;
}

/* Winner-takes-all loss: Huber loss of the candidate nearest to `label`, and cross-entropy of the scores
 * against its index. Returns the weighted Huber loss. */
static double compute_candidate_loss(const bp_cascade_network *network, bp_pass *pass, size_t sample,
                                     const float *label, float weight) {
    size_t count = network->line.element_count, nearest = 0;
    const float *output = bp_pass_get_values(pass, network->phases, sample),
                threshold = (float)(2 * M_PI * huber_threshold_cycles);
    float *gradient = bp_pass_get_gradient(pass, network->phases, sample);
    float losses[BP_CASCADE_CANDIDATES], unused[BP_CASCADE_MAX_ELEMENTS] = {};
    for (size_t k = 0; k < BP_CASCADE_CANDIDATES; k++) {
        losses[k] = bp_compute_partial_huber_loss(count, output + k * count, label, threshold, 1, unused);
        nearest = losses[k] < losses[nearest] ? k : nearest;
    }
    float probabilities[BP_MAX_LANES];
    bp_compute_candidate_probabilities(pass, count, output, probabilities);
    for (size_t k = 0; k < BP_CASCADE_CANDIDATES; k++) {
        bp_compute_partial_huber_loss(count, output + k * count, label, threshold,
                                      k == nearest ? weight : weight * non_winner_weight,
                                      gradient + k * count);
        gradient[BP_CASCADE_CANDIDATES * count + k] =
            weight * selection_weight * (probabilities[k] - (float)(k == nearest));
    }
    return weight * losses[nearest];
}

double bp_run_imitation_shard(void *context, bp_shard *shard) {
    const bp_cascade_task *task = context;
    const bp_cascade_network *network = &task->network;
    forward_examples(task, &task->labelled, shard);
    double loss = 0;
    for (size_t i = 0; i < shard->size; i++) {
        const float *label = get_target(task, &task->labelled, shard, i), weight = 1 / (float)shard->size;
        loss += network->recipe == BP_RECIPE_PAPER
                    ? bp_compute_huber_loss(shard->pass, network->phases, i, label, huber_threshold_cycles,
                                            weight)
                    : compute_candidate_loss(network, shard->pass, i, label, weight);
    }
    bp_pass_backward(shard->pass);
    return loss;
}

/* Options and stage schedule of `beampath train cascade` and `beampath train resnet`. */
#include "training/cascade/stages.h"

#include "beam/job.h"
#include "simulation/beam_runner.h"
#include <string.h>

/* Hyperparameters from sections 4.2 and 4.3 of the paper. */
constexpr size_t denoising_batch_size = 1024;
constexpr size_t imitation_batch_size = 32;
constexpr size_t paper_epochs = 400;
constexpr size_t early_stopping_patience = 50;
constexpr double training_fraction = 0.85;
constexpr double paper_learning_rate = 1e-3;
constexpr double plateau_factor = 0.7;

constexpr size_t warm_up_epochs = 20; /* the third stage overwrites most of the benefit of more epochs */
constexpr size_t max_shard_size = 256;
constexpr size_t sinr_shard_count = 2;
constexpr size_t sinr_epoch_steps = 500;
constexpr size_t sinr_validation_shards = 16;
constexpr double sinr_learning_rate = 2.5e-3;
constexpr double sinr_weight_decay = 0.01;

/* Microseconds per step, measured with ten elements. Only their ratios matter. */
constexpr double denoising_step_cost = 3000;
constexpr double imitation_step_cost = 200;
constexpr double sinr_step_cost = 7000;

static const bp_option schedule_options[] = {
    {"recipe", BP_OPTION_CHOICE, BP_CASCADE_RECIPES, .fallback = "sinr",
     .help = "'paper' is the two stages as published, by default with 1:3 interferers at 30 dB and no look "
             "error; 'sinr' conditions the input and adds a stage that maximises SINR"},
    {"labels", BP_OPTION_CHOICE, "direct|dirr", .fallback = "direct",
     .help = "the solver that labels the ResNet's training set"},
    {"samples", BP_OPTION_INTEGER, "N", .fallback = "300000", .help = "covariances for the autoencoder",
     .low = 100, .high = 1e7},
    {"pairs", BP_OPTION_INTEGER, "N", .fallback = "20000", .help = "labelled scenes for the ResNet",
     .low = 100, .high = 1e7},
    {"epochs", BP_OPTION_INTEGER, "N",
     .help = "epochs of each supervised stage; default is 400 for --recipe paper, otherwise 20", .low = 1,
     .high = 1e5},
    {"steps", BP_OPTION_INTEGER, "N", .fallback = "100000",
     .help = "steps of the SINR stage, each with 512 new scenes", .low = 0, .high = 1e9},
    {},
};

const bp_schema *bp_train_cascade_schema() {
    static const bp_option *const groups[] = {bp_beam_preset_options,
                                              bp_beam_array_options,
                                              bp_pattern_mask_options,
                                              bp_cascade_scene_options,
                                              schedule_options,
                                              bp_training_options,
                                              nullptr};
    static const bp_schema schema = {"train cascade", groups, bp_beam_presets, nullptr};
    return &schema;
}

static size_t count_batches(size_t count, size_t batch_size) { return (count + batch_size - 1) / batch_size; }

/* Sizes `dataset` from option `size_option`, and returns the schedule of a supervised stage. */
static bp_stage plan_supervised_stage(const bp_cascade_task *task, bp_data_set *dataset,
                                      const char *size_option, size_t batch_size) {
    const bp_settings *settings = task->settings;
    size_t epochs = task->network.recipe == BP_RECIPE_PAPER ? paper_epochs : warm_up_epochs;
    if (bp_settings_has(settings, "epochs"))
        epochs = (size_t)bp_settings_number(settings, "epochs");
    dataset->count = (size_t)bp_settings_number(settings, size_option);
    dataset->training_count = (size_t)(training_fraction * (double)dataset->count);
    dataset->batch_size = batch_size;
    dataset->epoch_steps = count_batches(dataset->training_count, batch_size);
    size_t shard_size = bp_min_size(batch_size, max_shard_size);
    return (bp_stage){.step_count = epochs * dataset->epoch_steps,
                      .steps_per_epoch = dataset->epoch_steps,
                      .shard_count = batch_size / shard_size,
                      .shard_size = shard_size,
                      .validation_shard_count =
                          count_batches(dataset->count - dataset->training_count, shard_size),
                      .outputs = {0, BP_NO_LAYER},
                      .schedule = BP_RATE_PLATEAU,
                      .learning_rate = paper_learning_rate,
                      .plateau_factor = plateau_factor,
                      .patience = early_stopping_patience};
}

static size_t plan_stages(bp_cascade_task *task, bp_stage stages[3]) {
    const bp_cascade_network *network = &task->network;
    bp_stage *stage = stages;
    if (network->reconstruction != BP_NO_LAYER) {
        *stage = plan_supervised_stage(task, &task->denoising, "samples", denoising_batch_size);
        stage->name = "autoencoder";
        stage->prepare = bp_prepare_denoising;
        stage->run_shard = bp_run_denoising_shard;
        stage->outputs[0] = network->reconstruction;
        stage->first_trainable_layer = network->scaling + 1;
        stage++->step_cost = denoising_step_cost;
    }
    *stage = plan_supervised_stage(task, &task->labelled, "pairs", imitation_batch_size);
    stage->name = "resnet";
    stage->prepare = bp_prepare_labels;
    stage->run_shard = bp_run_imitation_shard;
    stage->outputs[0] = network->phases;
    stage->first_trainable_layer = network->resnet_input;
    stage++->step_cost = imitation_step_cost;
    if (network->recipe == BP_RECIPE_SINR)
        *stage++ = (bp_stage){"sinr",
                              bp_run_sinr_shard,
                              bp_prepare_sinr,
                              {network->phases, BP_NO_LAYER},
                              .first_trainable_layer = network->scaling + 1,
                              .uses_running_statistics = true,
                              .step_count = task->sinr_steps,
                              .steps_per_epoch = sinr_epoch_steps,
                              .shard_count = sinr_shard_count,
                              .shard_size = max_shard_size,
                              .validation_shard_count = sinr_validation_shards,
                              .step_cost = sinr_step_cost,
                              .optimiser = BP_SOAP,
                              .schedule = BP_RATE_LINEAR_DECAY,
                              .learning_rate = sinr_learning_rate,
                              .weight_decay = sinr_weight_decay};
    return (size_t)(stage - stages);
}

static void write_metadata(bp_cascade_task *task, bp_metadata *metadata) {
    bp_cascade_add_metadata(&task->network.line, &task->shape, metadata, &task->arena);
    bp_metadata_add(metadata, "--recipe", task->network.recipe == BP_RECIPE_PAPER ? "paper" : "sinr");
    bp_metadata_add(metadata, "--labels", bp_settings_text(task->settings, "labels"));
    bp_metadata_add(metadata, "--samples", bp_settings_text(task->settings, "samples"));
    bp_metadata_add(metadata, "--pairs", bp_settings_text(task->settings, "pairs"));
    bp_setup_add_numbers(metadata, "look sines", task->sampler.look_sines, 2, &task->arena);
    for (const bp_option *option = bp_cascade_scene_options; option->name; option++)
        bp_metadata_add(metadata, option->name, bp_cascade_get_scene_option(task->settings, option->name));
}

/* The third stage changes the latent code, which invalidates the decoder. Its tensors are stored last. */
static void drop_stale_decoder(void *context, bp_tensor_file *file) {
    const bp_cascade_task *task = context;
    while (task->network.recipe == BP_RECIPE_SINR &&
           strncmp(file->tensors[file->count - 1].name, "decoder.", 8) == 0)
        file->count--;
}

static bp_status run_task(bp_cascade_task *task, bp_cascade_parts parts, const bp_training_hooks *hooks,
                          bp_error *error) {
    const bp_settings *settings = task->settings;
    bp_arena *arena = &task->arena;
    bp_cascade_line line;
    BP_TRY(bp_manifold_create(&task->manifold, settings, arena, error));
    BP_TRY(bp_pattern_mask_create(&task->shape, &task->manifold, settings, arena, error));
    BP_TRY(bp_cascade_init_line(&task->manifold, &task->shape, &line, error));
    bp_cascade_build(&task->network, &line, (bp_cascade_recipe)bp_settings_choice(settings, "recipe"), parts);
    BP_TRY(bp_cascade_sampler_create(&task->sampler, &task->network.line, settings, arena, error));
    task->sinr_steps = (size_t)bp_settings_number(settings, "steps");
    task->scenes = BP_NEW(arena, bp_sinr_cost_scenes, sinr_shard_count * max_shard_size / BP_MAX_LANES);
    bp_metadata metadata = {};
    write_metadata(task, &metadata);
    BP_TRY(bp_arena_status(arena, error));

    bp_stage stages[3];
    bp_training training = {parts == BP_RESNET_ONLY ? "resnet" : "cascade",
                            &task->network.graph,
                            stages,
                            plan_stages(task, stages),
                            task,
                            settings,
                            &metadata,
                            bp_cascade_initialise,
                            drop_stale_decoder};
    return bp_train(&training, hooks, error);
}

static bp_status train_network(const bp_settings *settings, bp_cascade_parts parts,
                               const bp_training_hooks *hooks, bp_error *error) {
    bp_cascade_task task = {.settings = settings};
    bp_status status = run_task(&task, parts, hooks, error);
    bp_arena_free(&task.arena);
    return status;
}

bp_status bp_train_cascade(const bp_settings *settings, const bp_training_hooks *hooks, bp_error *error) {
    return train_network(settings, BP_WITH_AUTOENCODER, hooks, error);
}

bp_status bp_train_resnet(const bp_settings *settings, const bp_training_hooks *hooks, bp_error *error) {
    return train_network(settings, BP_RESNET_ONLY, hooks, error);
}

/* Options and phase schedule of `beampath train nn` and `beampath train oneshot`. */
#include "training/nn_clean/batch_generator.h"

constexpr size_t epochs_per_phase = 10;
constexpr size_t max_validation_shards = 16;

typedef struct hyperparameters {
    size_t steps, oneshot_steps, batch_size;
    double phase_fractions[BP_PHASE_COUNT]; /* fraction of the steps in each phase */
    bp_optimiser_kind optimiser;
    double learning_rate, weight_decay;
    bp_schedule rate_schedule;
} hyperparameters;

/* In the order of the option "schedule". */
static const hyperparameters schedules[] = {
    {8000, 3000, 256, {0.1, 0.1, 0.8}, BP_SOAP, 2e-3, 0.01, BP_RATE_LINEAR_DECAY},
    {1000000, 1000000, 128, {0.5, 0.25, 0.25}, BP_ADAM, 1e-3, 0, BP_RATE_CONSTANT},
};

static const bp_option options[] = {
    {"input", BP_OPTION_CHOICE, BP_NETWORK_INPUTS, .fallback = "beams",
     .help =
         "beams: a fixed transform in front of the network; tones: the paper's convolutional network on the "
         "raw tones, which takes much longer to train"},
    {"schedule", BP_OPTION_CHOICE, "quick|paper", .fallback = "quick",
     .help = "quick: minutes of SOAP; paper: a million steps of Adam, learning rate 0.001, batch size 128"},
    {"steps", BP_OPTION_INTEGER, "N", .help = "total steps of all phases; default depends on --schedule",
     .low = 10, .high = 1e9},
    {"snr", BP_OPTION_RANGE, "MIN:MAX", "dB", "-5:10", "SNR range of the training channels", .low = -40,
     .high = 80},
    {"off-grid", BP_OPTION_FLAG, .fallback = "false", .help = "also draw paths between grid points"},
    {},
};

const bp_schema *bp_train_paths_schema() {
    static const bp_option *const groups[] = {bp_link_options, bp_grid_options, options, bp_training_options,
                                              nullptr};
    static const bp_schema schema = {"train", groups, bp_link_presets, nullptr};
    return &schema;
}

/* The one-shot network subtracts no paths, so it has a single phase with all the steps. */
static size_t plan_stages(const bp_path_task *task, const hyperparameters *config, size_t steps,
                          bp_stage *stages) {
    static const char *const names[BP_PHASE_COUNT] = {"dominant path", "teacher forcing", "autoregressive"};
    size_t phase_count = task->network.slot_count > 1 ? 1 : BP_PHASE_COUNT;
    for (size_t phase = 0; phase < phase_count; phase++) {
        size_t phase_steps =
            phase_count > 1 ? (size_t)(config->phase_fractions[phase] * (double)steps) : steps;
        stages[phase] = (bp_stage){
            phase_count > 1 ? names[phase] : "all paths", bp_run_path_shard,
            /* Batch-norm statistics differ between iterations, but inference uses one set. */
            .uses_running_statistics = phase == BP_AUTOREGRESSIVE, .step_count = phase_steps,
            .steps_per_epoch = (phase_steps + epochs_per_phase - 1) / epochs_per_phase,
            .shard_count = config->batch_size / bp_path_shard_size, .shard_size = bp_path_shard_size,
            .validation_shard_count = bp_min_size(phase_steps / epochs_per_phase + 1, max_validation_shards),
            .step_cost = (double)bp_count_phase_iterations(phase) + 1, .optimiser = config->optimiser,
            .schedule = config->rate_schedule, .learning_rate = config->learning_rate,
            .weight_decay = config->weight_decay};
        for (size_t i = 0; i <= task->network.slot_count * BP_HEAD_COUNT; i++)
            stages[phase].outputs[i] = task->network.outputs[i];
    }
    return phase_count;
}

static bp_status run_task(bp_path_task *task, const char *name, const bp_settings *settings,
                          const bp_training_hooks *hooks, bp_error *error) {
    const hyperparameters *config = &schedules[bp_settings_choice(settings, "schedule")];
    BP_TRY(bp_path_task_create(
        task, name, settings,
        bp_min_size(bp_get_thread_count(settings), config->batch_size / bp_path_shard_size), error));
    bp_metadata *metadata = &task->network.setup;
    bp_setup_add_numbers(metadata, "training SNR (dB)", task->snr_db, 2, &task->arena);
    bp_metadata_add(metadata, "training paths", task->is_off_grid ? "off the grid" : "on the grid");
    BP_TRY(bp_arena_status(&task->arena, error));

    bp_stage stages[BP_PHASE_COUNT];
    size_t steps = task->network.slot_count > 1 ? config->oneshot_steps : config->steps;
    steps = bp_settings_has(settings, "steps") ? (size_t)bp_settings_number(settings, "steps") : steps;
    size_t stage_count = plan_stages(task, config, steps, stages);
    return bp_train(
        &(bp_training){name, &task->network.graph, stages, stage_count, task, settings, .setup = metadata},
        hooks, error);
}

static bp_status train_network(const char *name, const bp_settings *settings, const bp_training_hooks *hooks,
                               bp_error *error) {
    bp_path_task task = {};
    bp_status status = run_task(&task, name, settings, hooks, error);
    bp_arena_free(&task.arena);
    return status;
}

bp_status bp_train_nn(const bp_settings *settings, const bp_training_hooks *hooks, bp_error *error) {
    return train_network("nn", settings, hooks, error);
}

bp_status bp_train_oneshot(const bp_settings *settings, const bp_training_hooks *hooks, bp_error *error) {
    return train_network("oneshot", settings, hooks, error);
}

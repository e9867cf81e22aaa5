#include "nn/trainer.h"

#include "core/clock.h"
#include "core/job.h"
#include "core/parallel.h"
#include "core/text.h"
#include "nn/training_output.h"
#include <string.h>

constexpr double report_interval_seconds = 0.25;
constexpr double warmup_fraction = 0.02; /* of a stage's steps */

const bp_option bp_training_options[] = {
    {"seed", BP_OPTION_INTEGER, "N", .fallback = "1", .help = "the same seed gives the same weights",
     .low = 0, .high = UINT32_MAX},
    {"precision", BP_OPTION_CHOICE, "f32|f16", .fallback = "f32",
     .help = "how the weight matrices are stored; f16 halves the file"},
    {"checkpoint-interval", BP_OPTION_NUMBER, "SECONDS", "s", "20",
     "time between checkpoints: the most work lost if the process is killed", .low = 0, .high = 1e9},
    BP_THREADS_OPTION,
    {},
};

typedef struct training_run {
    const bp_training *training;
    const bp_training_hooks *hooks;
    bp_arena arena;
    bp_metadata identity;
    bp_checkpoint checkpoint;
    uint64_t seed;
    double checkpoint_seconds, start_fraction, last_save_time, last_report_time;

    /* State of the current stage. */
    bp_arena stage_arena;
    const bp_stage *stage;
    size_t worker_count, step;
    bool is_validating;
    bp_pass *passes[BP_MAX_THREADS];
    float *scratch[BP_MAX_THREADS];
    float *gradients; /* shard_count x parameter_count */
    double *losses;
    size_t *backward_counts;
    bp_optimiser optimiser;
} training_run;

static void run_shard(void *context, size_t worker, size_t index) {
    training_run *run = context;
    size_t stage = (size_t)run->checkpoint.position.stage;
    uint64_t batch = run->is_validating ? 0 : (uint64_t)(stage + 1) << 48 | run->step;
    bp_shard shard = {run->passes[worker],
                      stage,
                      run->step,
                      index,
                      run->stage->shard_size,
                      worker,
                      bp_random_seed(bp_random_seed(run->seed, batch).state, index)};
    shard.pass->is_training = !run->is_validating;
    shard.pass->backward_count = 0;
    if (!run->is_validating)
        shard.pass->parameter_gradient = run->gradients + index * run->training->graph->parameter_count;
    run->losses[index] = run->stage->run_shard(run->training->context, &shard);
    run->backward_counts[index] = shard.pass->backward_count;
}

static double compute_mean_loss(training_run *run, bool is_validating) {
    size_t count = is_validating ? run->stage->validation_shard_count : run->stage->shard_count;
    run->is_validating = is_validating;
    bp_parallel_for(run->worker_count, count, run_shard, run);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += run->losses[i];
    return count ? sum / (double)count : NAN;
}

static double compute_learning_rate(const training_run *run) {
    if (run->stage->schedule != BP_RATE_LINEAR_DECAY)
        return run->checkpoint.position.learning_rate;
    double fraction = ((double)run->step + 0.5) / (double)run->stage->step_count;
    return run->stage->learning_rate *
           bp_min(fraction / warmup_fraction, (1 - fraction) / (1 - warmup_fraction));
}

static void update_layer(void *context, size_t worker, size_t index) {
    training_run *run = context;
    const bp_graph *graph = run->training->graph;
    const bp_layer *layer = &graph->layers[index];
    if (!run->optimiser.layers[index].first_moment)
        return;
    const bp_adam_kernels *kernels = run->optimiser.kernels;
    float *mean = run->gradients + layer->offset;
    size_t count = layer->row_count * layer->pitch, backward_count = run->backward_counts[0];
    for (size_t i = 1; i < run->stage->shard_count; backward_count += run->backward_counts[i++])
        kernels->scale_and_add(mean, (float)i / (float)(i + 1), mean + i * graph->parameter_count,
                               1 / (float)(i + 1), count);
    if (layer->kind == BP_LAYER_BATCH_NORM) { /* average the statistics over the backward calls */
        float *statistics = mean + BP_NORM_MEAN * layer->pitch;
        kernels->scale_and_add(statistics, (float)run->stage->shard_count / (float)backward_count, statistics,
                               0, 2 * layer->pitch);
    }
    bp_optimiser_step update = {run->step, (float)compute_learning_rate(run), (float)run->stage->weight_decay,
                                run->checkpoint.parameters, run->gradients};
    bp_optimiser_update(&run->optimiser, (int)index, &update, run->scratch[worker]);
}

static void end_epoch(training_run *run) {
    const bp_stage *stage = run->stage;
    bp_training_position *position = &run->checkpoint.position;
    size_t epoch = run->step / stage->steps_per_epoch, step_count = run->step % stage->steps_per_epoch + 1;
    double loss = compute_mean_loss(run, true);
    if (position->epoch_count < (double)run->checkpoint.epoch_capacity)
        run->checkpoint.epochs[(size_t)position->epoch_count++] =
            (bp_epoch_record){position->stage,
                              (double)epoch + 1,
                              (double)run->step + 1,
                              compute_learning_rate(run),
                              position->loss_sum / (double)step_count,
                              loss};
    position->loss_sum = 0;
    position->stale_epochs = loss < position->best_loss ? 0 : position->stale_epochs + 1;
    position->best_loss = fmin(position->best_loss, loss);
    if (stage->schedule == BP_RATE_PLATEAU && position->stale_epochs > (double)stage->patience) {
        position->learning_rate *= stage->plateau_factor;
        position->stale_epochs = 0;
    }
}

static double compute_fraction_done(const training_run *run) {
    double done = 0, total = 0;
    const bp_training_position *position = &run->checkpoint.position;
    for (size_t i = 0; i < run->training->stage_count; i++) {
        const bp_stage *stage = &run->training->stages[i];
        double cost =
            stage->step_cost > 0 ? stage->step_cost : (double)(stage->shard_count * stage->shard_size);
        total += cost * (double)stage->step_count;
        done += cost * (i < (size_t)position->stage    ? (double)stage->step_count
                        : i == (size_t)position->stage ? position->step
                                                       : 0);
    }
    return total > 0 ? done / total : 1;
}

/* Progress callback. Preparing a stage does not advance the overall fraction; only `detail` reports it. */
static bool report_progress(void *context, [[maybe_unused]] double fraction_prepared, const char *detail) {
    const training_run *run = context;
    double fraction = (compute_fraction_done(run) - run->start_fraction) / (1 - run->start_fraction);
    return bp_report_progress(&run->hooks->progress, fraction, detail, nullptr) == BP_OK;
}

static bp_status run_step(training_run *run, bp_error *error) {
    bp_training_position *position = &run->checkpoint.position;
    double loss = compute_mean_loss(run, false);
    if (!isfinite(loss))
        return bp_fail(error, BP_ERROR_DATA,
                       "training diverged at step %zu of the stage '%s': try another --seed", run->step + 1,
                       run->stage->name);
    bp_parallel_for(run->worker_count, (size_t)run->training->graph->count, update_layer, run);
    position->loss_sum += loss;
    position->step++;
    bool ends_epoch =
        (run->step + 1) % run->stage->steps_per_epoch == 0 || run->step + 1 == run->stage->step_count;
    if (ends_epoch)
        end_epoch(run);

    double now = bp_get_monotonic_seconds();
    bool should_continue = true;
    if (ends_epoch || now - run->last_report_time >= report_interval_seconds) {
        run->last_report_time = now;
        char detail[96];
        bp_snprintf(detail, sizeof detail, "%s, step %zu of %zu, loss %.4g", run->stage->name, run->step + 1,
                    run->stage->step_count, loss);
        should_continue = report_progress(run, 0, detail);
    }
    if (!should_continue || now - run->last_save_time >= run->checkpoint_seconds) {
        run->last_save_time = now;
        BP_TRY(bp_checkpoint_save(&run->checkpoint, run->training, &run->identity, run->hooks, error));
    }
    return should_continue ? BP_OK : bp_fail(error, BP_ERROR_CANCELLED, "training was interrupted");
}

static bp_status begin_stage(training_run *run, bp_error *error) {
    const bp_stage *stage = run->stage;
    const bp_graph *graph = run->training->graph;
    bp_arena *arena = &run->stage_arena;
    size_t max_shard_count = bp_max_size(stage->shard_count, stage->validation_shard_count);
    run->worker_count = bp_min_size(bp_get_thread_count(run->training->settings), stage->shard_count);
    run->gradients = BP_NEW(arena, float, stage->shard_count * graph->parameter_count);
    run->losses = BP_NEW(arena, double, max_shard_count);
    run->backward_counts = BP_NEW(arena, size_t, max_shard_count);
    for (size_t i = 0; i < run->worker_count; i++) {
        run->passes[i] =
            bp_pass_create(graph, run->checkpoint.parameters, stage->outputs, stage->shard_size, arena);
        BP_TRY(bp_arena_status(arena, error));
        bp_pass_enable_training(run->passes[i], stage->first_trainable_layer, arena);
        run->passes[i]->uses_running_statistics = stage->uses_running_statistics;
    }
    bp_optimiser_create(&run->optimiser, stage->optimiser, run->passes[0], arena);
    for (size_t i = 0; i < run->worker_count; i++)
        run->scratch[i] = BP_NEW(arena, float, run->optimiser.scratch_size);
    BP_TRY(bp_arena_status(arena, error));

    bp_training_position *position = &run->checkpoint.position;
    if (position->step == 0)
        *position = (bp_training_position){position->stage, .learning_rate = stage->learning_rate,
                                           .best_loss = INFINITY, .epoch_count = position->epoch_count};
    else if (run->checkpoint.optimiser_size == run->optimiser.state_size)
        memcpy(run->optimiser.state, run->checkpoint.optimiser_state,
               run->optimiser.state_size * sizeof(float));
    else
        return bp_fail(error, BP_ERROR_DATA, "checkpoint: it was saved with a different optimiser");
    run->checkpoint.optimiser_state = run->optimiser.state;
    run->checkpoint.optimiser_size = run->optimiser.state_size;
    return BP_OK;
}

static bp_status run_stage(training_run *run, bp_error *error) {
    const bp_stage *stage = run->stage;
    BP_TRY(begin_stage(run, error));
    if (stage->prepare)
        BP_TRY(stage->prepare(run->training->context, run->checkpoint.parameters,
                              &(bp_progress){report_progress, run}, error));
    for (run->step = (size_t)run->checkpoint.position.step; run->step < stage->step_count; run->step++)
        BP_TRY(run_step(run, error));
    return BP_OK;
}

static bp_status initialise_training(training_run *run, bp_error *error) {
    const bp_training *training = run->training;
    BP_TRY(bp_graph_validate(training->graph, error));
    run->seed = (uint64_t)bp_settings_number(training->settings, "seed");
    run->checkpoint_seconds = bp_settings_number(training->settings, "checkpoint-interval");
    bp_build_training_identity(training, &run->arena, &run->identity);
    for (const bp_stage *stage = training->stages; stage < training->stages + training->stage_count; stage++)
        run->checkpoint.epoch_capacity +=
            (stage->step_count + stage->steps_per_epoch - 1) / stage->steps_per_epoch;
    run->checkpoint.epochs = BP_NEW(&run->arena, bp_epoch_record, run->checkpoint.epoch_capacity);
    run->checkpoint.parameters = BP_NEW(&run->arena, float, training->graph->parameter_count);
    BP_TRY(bp_arena_status(&run->arena, error));
    if (run->hooks->checkpoint)
        return bp_blame(
            error,
            bp_checkpoint_restore(&run->checkpoint, training, &run->identity, run->hooks, &run->arena, error),
            "checkpoint");
    bp_graph_initialise(training->graph, run->seed, run->checkpoint.parameters);
    if (training->initialise)
        training->initialise(training->context, run->checkpoint.parameters);
    return BP_OK;
}

static bp_status run_training(training_run *run, bp_error *error) {
    const bp_training *training = run->training;
    BP_TRY(initialise_training(run, error));
    run->last_save_time = bp_get_monotonic_seconds();
    run->start_fraction = compute_fraction_done(run);
    for (bp_training_position *position = &run->checkpoint.position;
         position->stage < (double)training->stage_count; position->stage++) {
        run->stage = &training->stages[(size_t)position->stage];
        if (position->step < (double)run->stage->step_count)
            BP_TRY(run_stage(run, error));
        bp_arena_free(&run->stage_arena);
        position->step = 0;
    }
    BP_TRY(bp_save_weights(training, &run->identity, run->checkpoint.parameters, run->hooks, &run->arena,
                           error));
    return bp_save_learning_curve(training, &run->checkpoint, run->hooks, &run->arena, error);
}

bp_status bp_train(const bp_training *training, const bp_training_hooks *hooks, bp_error *error) {
    training_run run = {.training = training, .hooks = hooks};
    bp_status status = run_training(&run, error);
    bp_arena_free(&run.stage_arena);
    bp_arena_free(&run.arena);
    return status;
}

#include "nn/training_output.h"

#include "core/text.h"
#include <string.h>

const bp_columns *bp_epoch_columns() {
#define COLUMN(name, type, help)                                                                             \
    {                                                                                                        \
        #name, BP_COLUMN_##type, offsetof(bp_epoch, name), 6, help                                           \
    }
    static const bp_column column[] = {
        COLUMN(stage, TEXT, "the stage of training"),
        COLUMN(epoch, INTEGER, "epochs completed in the stage"),
        COLUMN(step, INTEGER, "steps completed in the stage"),
        COLUMN(learning_rate, REAL, "at the end of the epoch"),
        COLUMN(training_loss, REAL, "mean over the epoch"),
        COLUMN(validation_loss, REAL, "on held-out samples, at the end of the epoch"),
    };
    static const bp_columns columns = {sizeof(bp_epoch), BP_COUNT(column), column};
    return &columns;
}

void bp_build_training_identity(const bp_training *training, bp_arena *arena, bp_metadata *identity) {
    char seed[BP_MESSAGE_SIZE] = "", stages[BP_MESSAGE_SIZE] = "";
    /* The prefix forces an exact comparison; bare numbers are compared with a tolerance. */
    bp_append_message(seed, "#%.0f", bp_settings_number(training->settings, "seed"));
    for (size_t i = 0; i < training->stage_count; i++) {
        const bp_stage *stage = &training->stages[i];
        bp_append_message(stages, "%s%s %zux%zu %s %g", i ? ", " : "", stage->name, stage->step_count,
                          stage->shard_count * stage->shard_size,
                          stage->optimiser == BP_SOAP ? "soap" : "adam", stage->learning_rate);
    }
    *identity = *training->setup;
    bp_metadata_add(identity, "seed", bp_arena_print(arena, "%s", seed));
    bp_metadata_add(identity, "stages", bp_arena_print(arena, "%s", stages));
}

/* The command that reproduces the weights, without options that have no effect; nullptr if out of memory. */
static const char *format_command(const bp_training *training, bp_arena *arena) {
    const bp_settings *settings = training->settings;
    const bp_option *option = nullptr;
    const char *command = bp_arena_print(arena, "beampath train %s", training->network);
    for (size_t i = 0; command && (option = bp_schema_option(bp_settings_schema(settings), i)); i++) {
        const char *text = bp_settings_text(settings, option->name);
        bool affects_weights =
            strcmp(option->name, "threads") != 0 && strcmp(option->name, "checkpoint-interval") != 0;
        if (affects_weights && bp_settings_has(settings, option->name))
            command = bp_arena_print(arena, "%s --%s%c%s", command, option->name,
                                     option->type == BP_OPTION_FLAG ? '=' : ' ', text ? text : "FILE");
    }
    return command;
}

bp_status bp_save_weights(const bp_training *training, const bp_metadata *identity, const float *parameters,
                          const bp_training_hooks *hooks, bp_arena *arena, bp_error *error) {
    bp_tensor_file *file =
        bp_weights_create_file(training->network, format_command(training, arena), identity, arena);
    if (!file)
        return bp_out_of_memory(error);
    bp_precision precision = (bp_precision)bp_settings_choice(training->settings, "precision");
    bp_weights_add_graph(file, training->graph, parameters, precision, arena);
    BP_TRY(bp_arena_status(arena, error));
    if (training->finish)
        training->finish(training->context, file);
    const void *bytes = nullptr;
    size_t size = 0;
    BP_TRY(bp_tensor_file_encode(file, arena, &bytes, &size, error));
    return hooks->save_weights(hooks->context, bytes, size, error);
}

bp_status bp_save_learning_curve(const bp_training *training, const bp_checkpoint *checkpoint,
                                 const bp_training_hooks *hooks, bp_arena *arena, bp_error *error) {
    size_t count = (size_t)checkpoint->position.epoch_count;
    bp_epoch *epochs = BP_NEW(arena, bp_epoch, count);
    if (!epochs)
        return bp_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        const bp_epoch_record *record = &checkpoint->epochs[i];
        epochs[i] = (bp_epoch){.stage = training->stages[(size_t)record->stage].name,
                               .epoch = (int64_t)record->epoch,
                               .step = (int64_t)record->step,
                               .learning_rate = record->learning_rate,
                               .training_loss = record->training_loss,
                               .validation_loss = record->validation_loss};
    }
    return hooks->save_curve ? hooks->save_curve(hooks->context, epochs, count, error) : BP_OK;
}

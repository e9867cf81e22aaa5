#include "nn/checkpoint.h"

#include "core/option.h"
#include <stdio.h>
#include <string.h>

/* A checkpoint is a safetensors file with these tensors, each stored as raw 32-bit words. */
enum { POSITION_TENSOR, PARAMETERS_TENSOR, EPOCHS_TENSOR, OPTIMISER_TENSOR, TENSOR_COUNT };
constexpr int max_kind_size = 64;
static const char *const tensor_names[] = {"position", "parameters", "epochs", "optimiser"};

static const char *format_kind(const bp_training *training, char kind[max_kind_size]) {
    snprintf(kind, max_kind_size, "%s checkpoint", training->network);
    return kind;
}

bp_status bp_checkpoint_save(const bp_checkpoint *checkpoint, const bp_training *training,
                             const bp_metadata *identity, const bp_training_hooks *hooks, bp_error *error) {
    if (!hooks->save_checkpoint)
        return BP_OK;
    const void *tensor_data[] = {&checkpoint->position, checkpoint->parameters, checkpoint->epochs,
                                 checkpoint->optimiser_state};
    size_t word_counts[] = {sizeof(bp_training_position) / sizeof(float), training->graph->parameter_count,
                            checkpoint->epoch_capacity * sizeof(bp_epoch_record) / sizeof(float),
                            checkpoint->optimiser_size};
    char kind[max_kind_size];
    bp_arena arena = {};
    bp_tensor_file *file = bp_weights_create_file(format_kind(training, kind), nullptr, identity, &arena);
    if (!file)
        return bp_out_of_memory(error);
    for (size_t i = 0; i < TENSOR_COUNT; i++)
        file->tensors[file->count++] =
            (bp_tensor){tensor_names[i], {1, {word_counts[i]}}, BP_FLOAT32, tensor_data[i]};
    const void *bytes = nullptr;
    size_t size = 0;
    bp_status status = bp_tensor_file_encode(file, &arena, &bytes, &size, error);
    if (status == BP_OK)
        status = hooks->save_checkpoint(hooks->context, bytes, size, error);
    bp_arena_free(&arena);
    return status;
}

static bool copy_tensor(const bp_tensor_file *file, int tensor_index, void *destination, size_t size) {
    const bp_tensor *tensor = bp_tensor_find(file, tensor_names[tensor_index]);
    if (!tensor || tensor->precision != BP_FLOAT32 ||
        bp_count_shape_elements(&tensor->shape) * sizeof(float) != size)
        return false;
    memcpy(destination, tensor->data, size);
    return true;
}

static bool is_valid_index(double value, size_t limit) { return value >= 0 && value < (double)limit; }

static bool is_consistent(const bp_checkpoint *checkpoint, const bp_training *training) {
    const bp_training_position *position = &checkpoint->position;
    bool is_valid =
        is_valid_index(position->stage, training->stage_count) &&
        is_valid_index(position->step, training->stages[(size_t)position->stage].step_count + 1) &&
        is_valid_index(position->epoch_count, checkpoint->epoch_capacity + 1);
    for (size_t i = 0; is_valid && i < checkpoint->epoch_capacity; i++)
        is_valid = is_valid_index(checkpoint->epochs[i].stage, training->stage_count);
    return is_valid;
}

bp_status bp_checkpoint_restore(bp_checkpoint *checkpoint, const bp_training *training,
                                const bp_metadata *identity, const bp_training_hooks *hooks, bp_arena *arena,
                                bp_error *error) {
    char kind[max_kind_size];
    const bp_tensor_file *file = nullptr;
    BP_TRY(bp_weights_parse(format_kind(training, kind), hooks->checkpoint, hooks->checkpoint_size, arena,
                            &file, error));
    BP_TRY(bp_weights_check(file, identity, error));
    const bp_tensor *state = bp_tensor_find(file, tensor_names[OPTIMISER_TENSOR]);
    if (!state || state->precision != BP_FLOAT32 ||
        !copy_tensor(file, POSITION_TENSOR, &checkpoint->position, sizeof(bp_training_position)) ||
        !copy_tensor(file, PARAMETERS_TENSOR, checkpoint->parameters,
                     training->graph->parameter_count * sizeof(float)) ||
        !copy_tensor(file, EPOCHS_TENSOR, checkpoint->epochs,
                     checkpoint->epoch_capacity * sizeof(bp_epoch_record)) ||
        !is_consistent(checkpoint, training))
        return bp_fail(error, BP_ERROR_DATA, "the file is corrupt, or is for a network of a different size");
    checkpoint->optimiser_state = state->data;
    checkpoint->optimiser_size = bp_count_shape_elements(&state->shape);
    return BP_OK;
}

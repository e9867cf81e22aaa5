#include "training.h"

static bp_status run_nn(const invocation *call, bp_error *error) {
    return run_training(call, bp_train_nn, error);
}

static bp_status run_oneshot(const invocation *call, bp_error *error) {
    return run_training(call, bp_train_oneshot, error);
}

const command train_nn_command = {
    .name = "train nn",
    .summary = "train the network of 'paths --method nn' for custom linear arrays, band and range",
    .details = "Four-path channels are simulated during training, so no data is needed. Use the same link "
               "options as for 'beampath paths', and pass the result to that command as --weights. The same "
               "seed gives the same weights, and an interrupted run resumes from its checkpoint.",
    .examples =
        "beampath train nn --tx ula:2 --rx ula:8 --freq 5.1e9:5.5e9:128 --distance 0:30 -o link.safetensors\n"
        "beampath train nn --preset mimo4x4 --input tones --schedule paper -o paper.safetensors",
    .schemas = {bp_train_paths_schema},
    .groups = {training_options},
    .run = run_nn,
};

const command train_oneshot_command = {
    .name = "train oneshot",
    .summary = "train the baseline that estimates four paths in one pass",
    .details = "The options are those of 'train nn'. Pass the result to 'beampath paths --method oneshot' as "
               "--weights.",
    .examples = "beampath train oneshot --preset mimo4x4 -o oneshot.safetensors",
    .schemas = {bp_train_paths_schema},
    .groups = {training_options},
    .run = run_oneshot,
};

#include "training.h"

static bp_status run_cascade(const invocation *call, bp_error *error) {
    return run_training(call, bp_train_cascade, error);
}

static bp_status run_resnet(const invocation *call, bp_error *error) {
    return run_training(call, bp_train_resnet, error);
}

const command train_cascade_command = {
    .name = "train cascade",
    .summary = "train the networks of 'beam --method cascade' for a linear array, taper and mask",
    .details =
        "An autoencoder learns to denoise sample covariances, a ResNet learns to imitate a solver, and "
        "then both learn to maximise the SINR within the mask. Scenes are simulated from the ranges below. "
        "Pass the result to 'beam' as --weights, with the same array, taper and mask.",
    .examples = "beampath train cascade --array ula:8 --taper taylor:20 --sidelobe -16 -o ula8.safetensors\n"
                "beampath train cascade --preset ula10 --recipe paper --curve curve.csv -o paper.safetensors",
    .schemas = {bp_train_cascade_schema},
    .groups = {training_options},
    .run = run_cascade,
};

const command train_resnet_command = {
    .name = "train resnet",
    .summary = "train the network of 'beam --method resnet', which has no autoencoder",
    .details = "As 'train cascade', without its first stage.",
    .examples = "beampath train resnet --preset ula10 --recipe paper -o resnet.safetensors",
    .schemas = {bp_train_cascade_schema},
    .groups = {training_options},
    .run = run_resnet,
};

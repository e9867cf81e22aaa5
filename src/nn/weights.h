/* Weights files: a graph's parameters, and the configuration they were trained for. See docs/weights.md. */
#ifndef BP_NN_WEIGHTS_H
#define BP_NN_WEIGHTS_H

#include "nn/graph.h"
#include "nn/safetensors.h"
#include <beampath/settings.h>

#define BP_WEIGHTS_OPTION                                                                                    \
    {"weights", BP_OPTION_BYTES, "FILE",                                                                     \
     .help = "a network from 'beampath train'; default is the one shipped for the preset"}

/* Adds a list of numbers to the configuration metadata. `key` appears in the message "the weights are for
 * <key> 4, but this configuration has 8". Numbers are compared to about four digits (absolute below 1), so
 * choose units that make them near 1 or larger. The caller checks the arena. */
void bp_setup_add_numbers(bp_metadata *setup, const char *key, const double *numbers, size_t count,
                          bp_arena *arena);

/* Parses `bytes`, and checks the format version and that the file holds `network`. */
bp_status bp_weights_parse(const char *network, const void *bytes, size_t size, bp_arena *arena,
                           const bp_tensor_file **file, bp_error *error);

/* Parses the option "weights", or by default the embedded weights/<network>.safetensors. The tensors may
 * point into `settings`. */
bp_status bp_weights_open(const bp_settings *settings, const char *network, bp_arena *arena,
                          const bp_tensor_file **file, bp_error *error);

/* Fails with a message that names the first entry of `setup` that `file` does not match. */
bp_status bp_weights_check(const bp_tensor_file *file, const bp_metadata *setup, bp_error *error);

/* Allocates and loads the parameters of the whole graph. For inference, call bp_graph_fold next. */
bp_status bp_weights_load(const bp_tensor_file *file, const bp_graph *graph, bp_arena *arena,
                          float **parameters, bp_error *error);

/* Creates a file with the format's metadata, `setup` and no tensors. Returns nullptr if out of memory. */
bp_tensor_file *bp_weights_create_file(const char *network, const char *command, const bp_metadata *setup,
                                       bp_arena *arena);

/* Adds the graph's tensors. The caller checks the arena. */
void bp_weights_add_graph(bp_tensor_file *file, const bp_graph *graph, const float *parameters,
                          bp_precision precision, bp_arena *arena);

/* The embedded bytes of weights/<name>.safetensors; `data` is nullptr if there is no such file. */
bp_values bp_find_shipped_weights(const char *name);

#endif

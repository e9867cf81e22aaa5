/* NN-CLEAN's multi-head residual network, with its encoder and decoder, for training and inference. */
#ifndef BP_PATHS_SEARCH_LEARNED_NETWORK_H
#define BP_PATHS_SEARCH_LEARNED_NETWORK_H

#include "nn/pass.h"
#include "nn/weights.h"
#include "paths/search/learned/beam_map.h"

#define BP_NETWORK_INPUTS "beams|tones"
typedef enum bp_network_input { BP_FROM_BEAMS, BP_FROM_TONES } bp_network_input;

typedef struct bp_path_network {
    const char *name;
    size_t slot_count; /* paths predicted per forward pass */
    bp_network_input input;
    const bp_link *link;
    bp_parameter_grid grid;
    bp_beam_map map;
    size_t distance_bins;

    bp_graph graph;
    int values, phasors, context; /* input layers; BP_FROM_TONES uses only `values` */
    int outputs[bp_trained_path_count * BP_HEAD_COUNT + 1]; /* (slot, head), then BP_NO_LAYER */
    bp_metadata setup;
    float *parameters; /* for inference, with batch norms folded; a trainer has its own */
} bp_path_network;

/* `name` is "nn" or "oneshot". Fails if the network does not support the link. */
bp_status bp_path_network_create(bp_path_network *network, const char *name, bp_network_input input,
                                 const bp_estimator *estimator, const bp_settings *settings, bp_arena *arena,
                                 bp_error *error);

/* A slot's input covers tap +- half_width_taps, and its distance bin 0 is grid index first_distance. */
typedef struct bp_input_window {
    long tap, first_distance;
    double half_width_taps;
} bp_input_window;

float *bp_path_network_create_scratch(const bp_path_network *network, const bp_estimator *estimator,
                                      bp_arena *arena);

/* Sets input `sample` of `pass`, and windows[slot_count], from an up-to-date residual. */
void bp_path_network_encode(const bp_path_network *network, const bp_clean_state *state, float *scratch,
                            bp_pass *pass, size_t sample, bp_input_window *windows);

/* Returns the grid point at the argmax of each head of `slot`. */
bp_path bp_path_network_decode(const bp_path_network *network, const bp_pass *pass, size_t sample,
                               size_t slot, const bp_input_window *window);

/* Sets `bins` to the fractional bin of `path` in each head. */
void bp_path_network_locate_bins(const bp_path_network *network, const bp_path *path,
                                 const bp_input_window *window, double bins[BP_HEAD_COUNT]);

#endif

/* The networks of "A Cascaded Neural Network for Robust Phase-Only Beamforming Under Covariance Matrix
 * Mismatch": their layers and the encoding of inputs and outputs, shared by inference and training. */
#ifndef BP_BEAM_CASCADE_NETWORK_H
#define BP_BEAM_CASCADE_NETWORK_H

#include "beam/cascade/features.h"
#include "beam/problem/constraints.h"
#include "nn/pass.h"
#include "nn/safetensors.h"

/* The choices of --recipe, in the order of bp_cascade_recipe. */
#define BP_CASCADE_RECIPES "sinr|paper"
typedef enum bp_cascade_recipe { BP_RECIPE_SINR, BP_RECIPE_PAPER } bp_cascade_recipe;

/* The optimal phases are discontinuous in the interferer directions, and a continuous network would
 * interpolate poor ones. So the sinr recipe outputs this many candidate phase vectors, each with a score. */
constexpr int BP_CASCADE_CANDIDATES = 6;

/* A linear array as the networks model it. A `sine` is a direction cosine along `axis`. */
typedef struct bp_cascade_line {
    size_t element_count;
    double axis[3];
    double positions[BP_CASCADE_MAX_ELEMENTS];  /* wavelengths; last > first */
    double amplitudes[BP_CASCADE_MAX_ELEMENTS]; /* taper times element gain; the maximum is 1 */
    bool is_periodic; /* on a half-wavelength grid, so the problem is invariant to the look direction */
} bp_cascade_line;

typedef struct bp_cascade_network {
    bp_cascade_line line;
    bp_cascade_recipe recipe;
    const bp_feature_kernels *features;
    bp_graph graph;
    int covariance, steering; /* input layers */
    int scaling;              /* min-max scaling, as a frozen batch norm */
    int resnet_input, phases;
    int reconstruction; /* BP_NO_LAYER without a decoder */
} bp_cascade_network;

typedef enum bp_cascade_parts { BP_RESNET_ONLY, BP_WITH_ENCODER, BP_WITH_AUTOENCODER } bp_cascade_parts;

/* Fails unless the array is linear and supported by the networks. */
bp_status bp_cascade_init_line(const bp_manifold *manifold, const bp_pattern_mask *mask,
                               bp_cascade_line *line, bp_error *error);

/* Adds the configuration that a weights file must match to `metadata`. The caller checks the arena. */
void bp_cascade_add_metadata(const bp_cascade_line *line, const bp_pattern_mask *mask, bp_metadata *metadata,
                             bp_arena *arena);

void bp_cascade_build(bp_cascade_network *network, const bp_cascade_line *line, bp_cascade_recipe recipe,
                      bp_cascade_parts parts);

/* Builds the network in `file` and loads `parameters`. Fails if it is for another array or mask. */
bp_status bp_cascade_load(bp_cascade_network *network, const bp_tensor_file *file, bp_cascade_parts parts,
                          const bp_manifold *manifold, const bp_pattern_mask *mask, bp_arena *arena,
                          float **parameters, bp_error *error);

/* Min-max scaling maps `low` to 0 and low + width to 1. */
typedef struct bp_feature_range {
    float low, width;
} bp_feature_range;

bp_feature_range bp_cascade_get_range(const bp_cascade_network *network, const float *parameters,
                                      size_t feature);

/* A frame's look direction, and whether its features are mirrored about it. */
typedef struct bp_cascade_look {
    double sine;
    bool is_mirrored;
} bp_cascade_look;

/* The nominal steering vector toward `sine`. */
void bp_cascade_compute_steering(const bp_cascade_line *line, double sine, double complex *response);

/* Writes `features` and sets look->is_mirrored. `gains` has one entry per element, or is nullptr for ones. */
void bp_cascade_compute_features(const bp_cascade_network *network, const double complex *covariance,
                                 const double complex *gains, bp_cascade_look *look, float *features);

/* Fills one sample of the steering input. */
void bp_cascade_set_look(const bp_cascade_network *network, bp_cascade_look look, bp_pass *pass,
                         size_t sample);

/* Decodes `output` to the phases of the weights, in radians relative to the steering phases. */
void bp_cascade_read_phases(const bp_cascade_network *network, bp_cascade_look look, const float *output,
                            double *phases);

/* The inverse: encodes `phases`, already mirrored if the features are, as one candidate's `label`. */
void bp_cascade_write_label(const bp_cascade_network *network, double sine, const double *phases,
                            float *label);

/* Index of the candidate with the highest score in an `output` of the sinr recipe. */
size_t bp_cascade_select_candidate(size_t element_count, const float *output);

#endif

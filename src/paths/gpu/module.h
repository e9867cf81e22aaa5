/* The interface between the library and its CUDA module, which it loads on demand. Valid as C and as CUDA
 * C++. Pointers refer to host memory, and the module copies what it needs. */
#ifndef BP_PATHS_GPU_MODULE_H
#define BP_PATHS_GPU_MODULE_H

#include "channel/path_layout.h"
#include "nn/graph.h"
#include "paths/criterion.h"
#include "paths/search/learned/features.h"
#include "paths/search_grid/search_kernels.h"

constexpr int BP_GPU_INTERFACE_VERSION = 4; /* increment on any change to the layout of these types */

/* The shared memory of a joint fit is quadratic in its real unknowns. */
constexpr int BP_GPU_MAX_UNKNOWNS = 40;
constexpr int BP_GPU_MAX_PATHS = 8;
constexpr int BP_GPU_PATH_UNKNOWNS = 7; /* complex gain, delay, and two angles per side */

constexpr int BP_GPU_MAX_GRID_DEPTH = 1024; /* Chebyshev nodes times receive elements */
constexpr int BP_GPU_BLAS_BYTES = 4 << 20;  /* cuBLAS workspace per worker */

/* The transform from tones to gated taps. See bp_gate and bp_preprocessor. */
typedef struct bp_gpu_gate {
    int channel_count, tone_count, row_count, first_tap;
    bool circular, is_antiperiodic;
    const bp_complex *rotation;
    const float *tap_weights;
    const float *outside_mask, *leakage; /* nullptr for a circular gate */
} bp_gpu_gate;

typedef struct bp_gpu_link_side {
    bp_direction_space space;

    bp_aperture aperture;
    double curvature[3][3];
    bp_codebook beams;              /* empty unless paths are refined */
    const bp_direction *directions; /* of the beams */
} bp_gpu_link_side;

/* The CLEAN loop. See bp_estimator. */
typedef struct bp_gpu_clean {
    bp_gpu_gate gate;
    bp_gpu_link_side sides[2];
    float taps_per_wavelength;
    bp_path_layout path_layout;
    bp_criterion criterion;   /* its min_energy is per unit of a frame's energy */
    int first_row, row_count; /* the taps that the criterion covers */
    int path_capacity;        /* per frame */
    int max_iterations;       /* path_capacity, plus 1 to test whether there are more paths */
    int exact_count;
    bool refines;
    bool reads_tones; /* the peak search reads tones, so no sample may be missing */
    double fit_half_width, leakage_fraction, delay_curvature;
} bp_gpu_clean;

/* The parameter grid of the methods grid, nn and oneshot. */
typedef struct bp_gpu_parameter_grid {
    bp_uniform_axis distance_m, angles_deg[2][2];
    double tap_m, centres_m[2][3];
} bp_gpu_parameter_grid;

/* The directions searched on each side at one distance: the full grid or a coarse subset. For |X| = 1, no
 * correlation on the full grid exceeds `gain` times the largest on this set, plus `error`. */
typedef struct bp_gpu_direction_set {
    const float *steering[2];
    size_t counts[2], strides[2];
    float gain, error;
} bp_gpu_direction_set;

/* See bp_grid_plan. */
typedef struct bp_gpu_grid {
    bp_gpu_parameter_grid parameter_grid;
    int node_count;
    const bp_complex *delays; /* (tone, distance, node): L_q(f) exp(+j 2 pi f d / c) */
    bp_gpu_direction_set coarse, fine;
    float tx_norm;
} bp_gpu_grid;

/* See bp_path_network. Batch normalisation has been folded into the graph. */
typedef struct bp_gpu_network {
    bp_gpu_parameter_grid parameter_grid;
    bp_beamformer_bank beam_banks[2];
    int slot_count, values, phasors, context;
    const int *outputs;
    const bp_graph *graph;
    const float *parameters;
    bool live[BP_MAX_LAYERS];
} bp_gpu_network;

/* With neither a grid nor a network, the method is ml. */
typedef struct bp_gpu_job {
    bp_gpu_clean clean;
    const bp_gpu_grid *grid;
    const bp_gpu_network *network;
} bp_gpu_job;

/* The largest total beam shift in ml's search, in half taps. That many are invalid at each window edge. */
BP_HOST_DEVICE static inline size_t bp_gpu_get_window_margin(const bp_gpu_clean *clean) {
    return clean->sides[0].beams.max_shift + clean->sides[1].beams.max_shift;
}

/* In half taps. The valid part spans the squint on both sides of a peak, plus four taps. */
BP_HOST_DEVICE static inline size_t bp_gpu_get_window_length(const bp_gpu_clean *clean) {
    return 4 * bp_gpu_get_window_margin(clean) + 8;
}

/* Complex values of scratch per frame for ml's search: row score bounds, channels and transmit beams. */
BP_HOST_DEVICE static inline size_t bp_gpu_get_search_size(const bp_gpu_clean *clean) {
    size_t row_count =
        (size_t)clean->gate.channel_count + clean->sides[0].beams.count * clean->sides[1].aperture.count;
    return (size_t)clean->gate.row_count + row_count * bp_gpu_get_window_length(clean);
}

/* Complex values of scratch per frame for a beam map: delay profile, peak heights, taps and beam outputs. */
BP_HOST_DEVICE static inline size_t bp_gpu_get_map_size(const bp_gpu_gate *gate,
                                                        const bp_beamformer_bank beam_banks[2]) {
    return (size_t)gate->row_count + (size_t)gate->channel_count * beam_banks[0].input_count +
           beam_banks[0].beam_count * (beam_banks[1].element_count * beam_banks[0].output_count +
                                       beam_banks[1].beam_count * beam_banks[1].output_count);
}

typedef struct bp_gpu_path {
    double gain[2], tap;
    bp_direction directions[2];
} bp_gpu_path;

/* See bp_path_estimate. */
typedef struct bp_gpu_estimate {
    bp_gpu_path parameters;
    double energy, overlap;
    float covariance[BP_GPU_PATH_UNKNOWNS * (BP_GPU_PATH_UNKNOWNS + 1) / 2]; /* lower triangle, row-major */

} bp_gpu_estimate;

/* The result for one frame. It is followed by path_capacity estimates and the residual's delay profile. */
typedef struct bp_gpu_record {
    bool is_valid; /* no dead samples, no strong path outside the gate, and all fits converged */
    int path_count;
    double gate_energy, outside_energy; /* before any path was subtracted */
    bool has_more_paths;                /* the criterion accepts a path beyond path_capacity */
} bp_gpu_record;

BP_HOST_DEVICE static inline size_t bp_gpu_get_record_size(const bp_gpu_clean *clean) {

    return sizeof(bp_gpu_record) + (size_t)clean->path_capacity * sizeof(bp_gpu_estimate) +
           bp_round_up((size_t)clean->gate.row_count * sizeof(float), sizeof(double));
}

BP_HOST_DEVICE static inline bp_gpu_record *bp_gpu_get_record(const bp_gpu_clean *clean, char *records,
                                                              size_t frame) {
    return (bp_gpu_record *)(records + frame * bp_gpu_get_record_size(clean));
}

BP_HOST_DEVICE static inline bp_gpu_estimate *bp_gpu_get_estimates(bp_gpu_record *record) {
    return (bp_gpu_estimate *)(record + 1);
}

BP_HOST_DEVICE static inline float *bp_gpu_get_profile(const bp_gpu_clean *clean, bp_gpu_record *record) {
    return (float *)(bp_gpu_get_estimates(record) + clean->path_capacity);
}

/* Bound to the device that was current when it was opened. Errors are sticky, and invalidate all results. */
typedef struct bp_gpu_session bp_gpu_session;

/* Serves one thread on its own stream. The session owns it. */
typedef struct bp_cuda_worker bp_cuda_worker;

typedef struct bp_gpu_module {
    int interface_version;
    bp_gpu_session *(*open)(size_t *free_bytes);
    void (*close)(void *session);
    const char *(*get_error)(const bp_gpu_session *session); /* the first error, or nullptr */

    bp_cuda_worker *(*create_worker)(bp_gpu_session *session, const bp_gpu_job *job, size_t capacity);
    /* `frames` may be in host or device memory. Returns their records, valid until the next run. */
    char *(*run)(bp_cuda_worker *worker, const bp_complex *frames, size_t count);
    /* Returns `frame` in host-readable memory, valid until the next call. */
    const bp_complex *(*fetch_frame)(bp_cuda_worker *worker, const bp_complex *frame);
} bp_gpu_module;

/* The name under which the module exports its bp_gpu_module. */
#define BP_GPU_MODULE_SYMBOL "bp_cuda_module"

#endif

/* The vector kernels of the signal model. */
#ifndef BP_CHANNEL_KERNELS_H
#define BP_CHANNEL_KERNELS_H

#include "channel/buffer.h"
#include "channel/path_layout.h"
#include <complex.h>

constexpr int BP_ATOM_BATCH_SIZE = 8; /* atoms in one call of add_atoms */
constexpr int BP_MAX_GROUP = 48;      /* atoms in one call of compute_normal_terms */
constexpr int BP_CHUNK_LENGTH = 64;   /* vector rows whose pulse shapes are cached at a time */

/* A path in single precision. In a channel with coordinates x its phase is 2 pi x.frequencies, and its delay
 * in taps decreases by taps_per_wavelength times the spatial part of that product. */
typedef struct bp_atom {
    bp_complex gain;
    float whole_taps, tap_fraction;
    float frequencies[BP_COORDINATE_COUNT];
    size_t parameter_count;
    bool has_delay;                                            /* as the first parameter */
    float derivatives[BP_MAX_PARAMETERS][BP_COORDINATE_COUNT]; /* of `frequencies` */
    /* nullptr, or element patterns of shape (plane, real or imaginary, block, lane). The planes are the
     * value, the derivative by each parameter, and the value at each knot. */
    const float *patterns;
} bp_atom;

/* Vector rows first, first + 1, ..., wrapping at the end of the buffer. */
typedef struct bp_window {
    size_t first, count;
    const float *root_weights; /* (vector row, lane), or nullptr */
} bp_window;

/* Gauss-Newton terms. r is the window minus the atoms; J holds each atom's columns at unit gain in turn. */
typedef struct bp_normal_terms {
    double cost;             /* |r|^2 */
    bp_complex *correlation; /* J^H r, of shape (column) */
    bp_complex *gram;        /* J^H J, of shape (column, column); only the lower triangle is written */
} bp_normal_terms;

/* Floats of aligned scratch that `compute_normal_terms` needs for `count` atoms of `columns` columns. */
static inline size_t bp_get_normal_terms_scratch_size(size_t count, size_t columns) {
    size_t pair_count = count * (count + 1) / 2;
    return 2 * BP_MAX_LANES *
           ((count + 1) * BP_CHUNK_LENGTH + count * (2 + 2 * BP_MAX_COLUMNS + columns) +
            pair_count * (3 + columns * columns));
}

typedef struct bp_model_kernels {
    void (*add_atoms)(const bp_channel_buffer *buffer, const bp_window *window, const bp_atom *atoms,
                      size_t count);
    void (*compute_normal_terms)(const bp_channel_buffer *buffer, const bp_window *window,
                                 const bp_atom *atoms, size_t count, float *scratch, bp_normal_terms *result);

    /* power[row] = sum over channels of |value|^2. `scratch` holds two planes and two vector rows. */
    void (*compute_row_power)(const bp_channel_buffer *buffer, float *scratch, float *power);

    /* power[row] = |w^H x|^2 / |w|^2 for each row x of the window, where w is the atom's narrowband steering
     * vector. `scratch` is as for compute_row_power. */
    void (*compute_beam_power)(const bp_channel_buffer *buffer, const bp_window *window, const bp_atom *atom,
                               float *scratch, float *power);
} bp_model_kernels;

BP_DECLARE_KERNELS(bp_model_kernels)

#endif

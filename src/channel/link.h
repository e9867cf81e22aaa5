/* The signal model: a link's arrays, tones and timing, and a path's response on it. */
#ifndef BP_CHANNEL_LINK_H
#define BP_CHANNEL_LINK_H

#include "array/search_range.h"
#include "array/steering.h"
#include "channel/kernels.h"
#include "core/job.h"
#include <beampath/paths.h>

enum { BP_TX, BP_RX };
enum { BP_AXIS_TIME, BP_AXIS_TX, BP_AXIS_RX, BP_AXIS_FREQ };

typedef struct bp_link_side {
    bp_array array;
    bp_direction_space space;

} bp_link_side;

typedef struct bp_link {
    bp_band band;
    bp_link_side sides[2];
    double wavelength_m; /* at the centre of the band */

    size_t time_count, pair_count;
    double interval_s;
    const double *pair_offsets_s; /* sampling time of each pair within an interval, or nullptr */
    double centre_time_s;         /* the mean time of a frame's samples */
    double doppler_hz[2];         /* search range; both limits are equal if Doppler is fixed */
    bool doppler_wraps;           /* the range covers the whole unambiguous interval */

    bp_path_layout path_layout;
    bool has_delay, has_doppler;
    bool has_squint; /* otherwise a path has the same delay at all elements */

    bp_channel_layout layout;
    bp_sample_axis tones;
    const bp_model_kernels *kernels;

    bool has_patterns;
    size_t knot_count; /* 0 unless a pattern varies with frequency */
    double *knot_hz;
} bp_link;

/* A path's parameter vector. Delay and gain refer to the centres of the arrays, band and frame, where they
 * are least correlated with the other parameters. */
typedef struct bp_path_parameters {
    double complex gain;
    double tap;
    bp_direction directions[2];
    double doppler_hz;
} bp_path_parameters;

extern const bp_option bp_link_options[];
extern const bp_preset bp_link_presets[];

bp_status bp_link_describe(const bp_settings *settings, bp_input_spec *input, bp_error *error);

/* Replaces each size of 0 in `frame_shape` from the settings, and validates the others. */
bp_status bp_link_fill_shape(const bp_settings *settings, bp_shape *frame_shape, bp_error *error);

bp_status bp_link_create(bp_link *link, const bp_settings *settings, const bp_shape *frame_shape,
                         bp_arena *arena, bp_error *error);

/* A channel's element index on `side`, and its time from the start of the frame. */
static inline size_t bp_get_channel_element(const bp_link *link, size_t channel, int side) {
    size_t rx_count = link->sides[BP_RX].array.count;
    return side == BP_RX ? channel % rx_count : channel % link->pair_count / rx_count;
}

static inline double bp_get_channel_time(const bp_link *link, size_t channel) {
    size_t sample = channel / link->pair_count;
    return (double)sample * link->interval_s +
           (link->pair_offsets_s ? link->pair_offsets_s[channel % link->pair_count] : 0);
}

/* Conversions between the parameter vector and the distance, angles, Doppler shift and gain of a bp_path. */
bp_path_parameters bp_path_to_parameters(const bp_link *link, const bp_path *input);
void bp_parameters_to_path(const bp_link *link, const bp_path_parameters *parameters, bp_path *path);

/* Adds `step`, of shape (unknown), and clamps directions and Doppler to their ranges. Returns false if it had
 * to. */
bool bp_move_path(const bp_link *link, bp_path_parameters *parameters, const double *step);

/* The factor from an unknown's complex Jacobian column, at unit gain, to the derivative of the response. */
static inline double complex bp_get_column_scale(const bp_link *link, const bp_path_parameters *parameters,
                                                 size_t unknown) {
    return unknown >= link->path_layout.count[BP_UNKNOWN_GAIN] ? parameters->gain : unknown % 2 ? I : 1;
}

/* As bp_channel_complete. */
void bp_path_complete(const bp_link *link, bp_path *path);

/* The path length between the origins of the arrays in metres, not wrapped. */
double bp_compute_path_distance(const bp_link *link, const bp_path_parameters *parameters);

/* Storage for the atoms of one group of paths. */
typedef struct bp_atoms {
    bp_atom *atoms;
    float *patterns;
    double complex *responses;
} bp_atoms;

/* `capacity` is at least BP_ATOM_BATCH_SIZE. */
void bp_atoms_create(bp_atoms *atoms, const bp_link *link, size_t capacity, bp_arena *arena);

/* Converts up to `capacity` paths to atoms for the kernels. */
void bp_atoms_set(bp_atoms *atoms, const bp_link *link, const bp_path_parameters *paths, size_t count,
                  bool with_derivatives);

/* buffer += sign * sum of `paths`, for any `count`. */
void bp_buffer_add_paths(const bp_channel_buffer *buffer, const bp_link *link, bp_atoms *atoms,
                         const bp_path_parameters *paths, size_t count, float sign);

void bp_buffer_add_paths_within(const bp_channel_buffer *buffer, const bp_window *window, const bp_link *link,
                                bp_atoms *atoms, const bp_path_parameters *paths, size_t count, float sign);

#endif

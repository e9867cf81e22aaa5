/* The split-complex, SIMD-blocked layout of a frame during path fitting.
 *
 * A channel is one (time, tx, rx), and a row is one tone or delay tap. Channels map to lanes in blocks of
 * BP_MAX_LANES. A vector row is BP_MAX_LANES floats, and holds several rows if there are fewer channels.
 * Each block is a plane of real parts and then one of imaginary parts, indexed by row * width + channel. */
#ifndef BP_CHANNEL_BUFFER_H
#define BP_CHANNEL_BUFFER_H

#include "channel/band.h"
#include "core/scalar.h"
#include "simd/isa.h"

/* A channel's space-time coordinates: its tx and rx element positions relative to the array centres in
 * wavelengths, then its time relative to the frame centre in seconds. */
enum { BP_COORDINATE_TIME = 6, BP_COORDINATE_COUNT };

typedef struct bp_channel_layout {
    size_t channel_count;
    size_t width;           /* lanes per row */
    size_t rows_per_vector; /* BP_MAX_LANES / width */
    size_t block_count;
    float *coordinates; /* (block, BP_COORDINATE_COUNT, lane) */
    float taps_per_wavelength;
    float squint_taps; /* bound on the deviation of a channel's delay from the delay at the array centres */
} bp_channel_layout;

static inline size_t bp_count_lanes(const bp_channel_layout *layout) {
    return layout->block_count * BP_MAX_LANES;
}

/* The channel in `lane`, counted over all blocks. A result >= channel_count denotes padding. */
static inline size_t bp_get_lane_channel(const bp_channel_layout *layout, size_t lane) {
    return layout->block_count > 1 ? lane : lane % layout->width;
}

/* With frequency-dependent element patterns, a tone's response is a weighted sum over four knots. */
typedef struct bp_knot_weights {
    size_t knot[4];
    float weight[4];
} bp_knot_weights;

/* Cycles per tap as leading + fine. `leading` is short enough that leading * tap is exact in a float. */
typedef struct bp_split_cycles {
    float leading, fine;
} bp_split_cycles;

typedef struct bp_sample_axis {
    bool are_taps;
    size_t count, vector_row_count;
    long first_tap;
    size_t period;   /* in taps */
    float *position; /* (vector row, lane): the tap index, or the leading part of the tone's cycles per tap */
    float *fine;     /* for tones: the fine part */
    float *omega;    /* for tones: 2 pi times the cycles per tap */
    bp_split_cycles stride; /* frequency step over two vector rows of uniform tones */
    bool *is_recurrent;     /* per vector row of tones: it is one `stride` above the row two before it */
    float *factor;          /* 0 for padding, -1 for odd taps, otherwise 1 */
    float *sine, *cosine;   /* for taps: (-1)^n sin(pi n / period), and likewise cos */
    bp_complex *rotation;   /* per tap: the phasor that refers the FFT output to the band centre */
    bp_knot_weights *knot_weights; /* per tone, or nullptr */
} bp_sample_axis;

typedef struct bp_channel_buffer {
    const bp_channel_layout *layout;
    const bp_sample_axis *axis;
    float *values;
    const float *present; /* (block, vector row, lane): 0 for a missing sample; nullptr if none is missing */
    const float *amplitude; /* (block, lane): scale of a unit-gain path; 0 for padding and dead channels */
} bp_channel_buffer;

void bp_layout_create(bp_channel_layout *layout, size_t channel_count, size_t min_width, bp_arena *arena);
void bp_create_tone_axis(bp_sample_axis *axis, const bp_channel_layout *layout, const bp_band *band,
                         bp_arena *arena);
void bp_create_tap_axis(bp_sample_axis *axis, const bp_channel_layout *layout, const bp_band *band,
                        long first_tap, size_t count, bp_arena *arena);

static inline size_t bp_get_plane_size(const bp_sample_axis *axis) {
    return axis->vector_row_count * BP_MAX_LANES;
}
static inline size_t bp_buffer_get_size(const bp_channel_layout *layout, const bp_sample_axis *axis) {
    return 2 * layout->block_count * bp_get_plane_size(axis);
}

/* Index of a channel's first real part. Rows are `width` apart; imaginary parts are `plane_size` further. */
BP_HOST_DEVICE static inline size_t bp_get_channel_offset(size_t plane_size, size_t channel) {
    return channel / BP_MAX_LANES * 2 * plane_size + channel % BP_MAX_LANES;
}

static inline float *bp_buffer_get_channel(const bp_channel_buffer *buffer, size_t channel) {
    return buffer->values + bp_get_channel_offset(bp_get_plane_size(buffer->axis), channel);
}

/* Copy one channel from or to `samples`, of shape (row). */
void bp_buffer_write_channel(const bp_channel_buffer *buffer, size_t channel, const bp_complex *samples);
void bp_buffer_read_channel(const bp_channel_buffer *buffer, size_t channel, bp_complex *samples);

#endif

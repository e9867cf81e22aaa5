/* The definition of bp_channel. */
#ifndef BP_CHANNEL_CHANNEL_H
#define BP_CHANNEL_CHANNEL_H

#include "channel/calibration.h"

struct bp_channel {
    bp_arena arena;
    bp_link link;
    bp_calibration calibration;
    bp_atoms atoms;
    bp_channel_buffer buffer;
    bp_complex *modelled, *measured; /* scratch, each of shape (tone) */
};

/* For bp_arena_adopt. */
static inline void bp_release_channel(void *channel) { bp_channel_destroy(channel); }

/* A copy for another thread, sharing the link and arena of `original`; nullptr if out of memory. */
bp_channel *bp_channel_clone(bp_channel *original);

/* Sets channel->buffer to the sum of `paths`. */
void bp_channel_render(bp_channel *channel, const bp_path *paths, size_t path_count);

/* The mean power per sample of channel->buffer. */
double bp_channel_compute_power(const bp_channel *channel);

#endif

/* Angle-delay power spectrum of a channel, by matched filtering with the signal model of paths.h. */
#ifndef BEAMPATH_POWER_MAP_H
#define BEAMPATH_POWER_MAP_H

#include "paths.h"

typedef enum bp_angle { BP_AOA, BP_EOA, BP_AOD, BP_EOD, BP_NO_ANGLE } bp_angle;

typedef struct bp_map_request {
    double delay_ns[2];  /* at most one unambiguous range; ignored for a single tone */
    bp_angle angle;      /* scanned over its search range; BP_NO_ANGLE gives the delay profile */
    bool is_windowed;    /* apply a Hann window over the band: half the resolution, low sidelobes */
    size_t thread_count; /* 0 means 1 */
} bp_map_request;

/* A uniform grid that covers the request. If the delay axis would be very long, it is decimated by taking the
 * maximum of adjacent delays. An isolated path peaks at its power_db. */
typedef struct bp_power_map {
    size_t angle_count, delay_count;
    double angle_deg[2], delay_ns[2]; /* first and last grid values */
    double *power_db;                 /* [angle_count][delay_count]; release with free() */
    double noise_gain_db;             /* level of white noise in the map minus its power per sample */
} bp_power_map;

/* Returns whether the configuration estimates `angle`. */
BP_API bool bp_channel_measures(const bp_channel *channel, bp_angle angle);

/* `frame` must be calibrated, as the output of bp_channel_residual is. Power is averaged over time and over
 * the elements that are not steered. If the steered array measures two angles, it is maximised over the
 * other. */
BP_API bp_status bp_channel_map(const bp_channel *channel, const bp_complex *frame,
                                const bp_map_request *request, bp_power_map *map, bp_error *error);

#endif

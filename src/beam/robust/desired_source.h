/* Selects the desired source among the sources that were found, by the look direction. */
#ifndef BP_BEAM_ROBUST_DESIRED_SOURCE_H
#define BP_BEAM_ROBUST_DESIRED_SOURCE_H

#include "beam/problem/constraints.h"
#include "beam/robust/sources.h"

/* Where the response comes from. */
typedef enum bp_response_origin {
    BP_RESPONSE_LOOK,       /* no wave is within the look tolerance */
    BP_RESPONSE_WAVE,       /* the strongest wave within it */
    BP_RESPONSE_MUSIC,      /* the nominal array at a MUSIC peak within it */
    BP_RESPONSE_DEGENERATE, /* the look direction is in the signal subspace, but so are its neighbours */
} bp_response_origin;

typedef struct bp_desired_source {
    bp_sources *sources;
    const bp_pattern_mask *mask;
    double complex *candidate; /* (M) */

    /* Results. */
    bool is_desired[BP_MAX_SOURCES]; /* for each wave: it is within the look tolerance */
    size_t strongest;                /* of those, or wave_count */
    bp_response_origin origin;
    double point[2];          /* NaN for BP_RESPONSE_LOOK */
    double complex *response; /* (M) */
} bp_desired_source;

/* The caller checks the arena. */
void bp_desired_source_create(bp_desired_source *desired, bp_sources *sources, const bp_pattern_mask *mask,
                              bp_arena *arena);

/* The look direction is the centre of the sources' direction space. */
void bp_select_desired_source(bp_desired_source *desired);

#endif

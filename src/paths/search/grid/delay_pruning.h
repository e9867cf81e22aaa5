/* Score bounds for each block of bp_split_width distances. A path's length at any antenna pair is within
 * radius_sum_m of its distance, so score <= the sum over pairs of the delay profile's maximum there. */
#ifndef BP_PATHS_SEARCH_GRID_DELAY_PRUNING_H
#define BP_PATHS_SEARCH_GRID_DELAY_PRUNING_H

#include "channel/delay_transform.h"
#include "paths/search/grid/tables.h"

/* Per-thread state. */
typedef struct bp_delay_pruner {
    const bp_grid_tables *tables;
    size_t block_count;
    float *bounds; /* per block; INFINITY if the link does not permit pruning */

    bp_delay_transform transform;
    float *profile;             /* of one pair; nullptr without pruning */
    double interpolation_bound; /* bound on the amplitude error, for tones of unit energy */
    double scale;               /* converts a squared correlation with unit-norm steering to a score */
} bp_delay_pruner;

/* The caller checks the arena for failure. */
void bp_delay_pruner_create(bp_delay_pruner *pruner, const bp_grid_tables *tables, bp_arena *arena);

/* Sets `bounds` from the residual `tones`, of shape (pair, tone). */
void bp_delay_pruner_update(bp_delay_pruner *pruner, const bp_complex *tones);

#endif

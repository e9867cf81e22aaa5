/* A decimated direction grid. Each steering vector is interpolated from the enclosing coarse directions,
 * a = x a_before + y a_after + e, so |a^H r| <= (|x| + |y|) max(|a_before^H r|, |a_after^H r|) + |e^H r|. */
#ifndef BP_PATHS_SEARCH_GRID_COARSE_DIRECTIONS_H
#define BP_PATHS_SEARCH_GRID_COARSE_DIRECTIONS_H

#include "paths/search/grid/tables.h"

/* A subset of one side's directions that includes the first and the last. */
typedef struct bp_coarse_directions {
    size_t count, stride;
    size_t *indices;       /* grid indices, ascending */
    const float *steering; /* split: their columns of bp_grid_tables.steering */
    float gain;            /* upper bound on |x| + |y| */
    float error;           /* upper bound on |e|, in the norm in which no steering vector exceeds 1 */
} bp_coarse_directions;

/* The search_plan of --method grid. */
typedef struct bp_grid_plan {
    bp_grid_tables tables;
    bp_coarse_directions coarse[2];
} bp_grid_plan;

/* The caller checks the arena for failure. */
void bp_coarse_directions_create(bp_coarse_directions *coarse, const bp_grid_tables *tables, int side,
                                 bp_arena *arena);

#endif

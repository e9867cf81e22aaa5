/* The parameter grid of the discrete methods: the multiples of a step within each search range. */
#ifndef BP_PATHS_SEARCH_PARAMETER_GRID_H
#define BP_PATHS_SEARCH_PARAMETER_GRID_H

#include "paths/clean/state.h"
#include "paths/search/uniform_axis.h"

typedef struct bp_parameter_grid {
    bp_uniform_axis distance_m, doppler_hz;
    bp_uniform_axis angles_deg[2][2]; /* (link side, azimuth or elevation) */
    bp_grid_steps steps;
} bp_parameter_grid;

extern const bp_option bp_grid_options[];

void bp_parameter_grid_create(bp_parameter_grid *grid, const bp_link *link, const bp_settings *settings);

static inline size_t bp_count_grid_directions(const bp_parameter_grid *grid, int side) {
    return bp_count_axis_directions(grid->angles_deg[side]);
}

typedef struct bp_grid_index {
    size_t distance, directions[2], doppler;
} bp_grid_index;

/* Returns the unit-gain path at the grid indices in `point`. */
bp_path bp_make_grid_path(const bp_parameter_grid *grid, const bp_grid_index *point);

#endif

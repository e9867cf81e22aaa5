/* Caches the coupling of each pair of a frame's paths until one of the two moves. */
#ifndef BP_PATHS_CLEAN_COUPLINGS_H
#define BP_PATHS_CLEAN_COUPLINGS_H

#include "paths/search_grid/ambiguity_function.h"

typedef struct bp_couplings {
    const bp_search_grid *grid;
    size_t count;              /* of paths registered; 0 clears the cache */
    size_t capacity;           /* pairs are cached among this many paths */
    bp_path_parameters *paths; /* as registered */
    float *values;             /* strict lower triangle; negative until computed */
    double mean_sidelobe;      /* of the frame's gate */
} bp_couplings;

void bp_couplings_create(bp_couplings *couplings, const bp_search_grid *grid, size_t path_capacity,
                         bp_arena *arena);

/* Registers the parameters of path `index`. New indices must come in ascending order. */
void bp_couplings_update(bp_couplings *couplings, size_t index, const bp_path_parameters *path);

/* bp_compute_path_coupling of two different paths. */
static inline double bp_get_coupling(bp_couplings *couplings, size_t a, size_t b) {
    size_t row = bp_max_size(a, b), column = bp_min_size(a, b);
    float uncached = -1,
          *entry = row < couplings->capacity ? couplings->values + row * (row - 1) / 2 + column : &uncached;
    if (*entry < 0)
        *entry = (float)bp_compute_path_coupling(couplings->grid, &couplings->paths[a], &couplings->paths[b],
                                                 couplings->mean_sidelobe);
    return *entry;
}

#endif

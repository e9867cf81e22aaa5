#include "paths/clean/couplings.h"

constexpr size_t max_cached_paths = 1024; /* their pairs take 2 MB */

/* A coupling is an envelope, which hardly changes over this mean square phase. */
constexpr double max_unchanged_phase = 0.02;

void bp_couplings_create(bp_couplings *couplings, const bp_search_grid *grid, size_t path_capacity,
                         bp_arena *arena) {
    size_t capacity = bp_min_size(path_capacity, max_cached_paths);
    *couplings =
        (bp_couplings){grid, .capacity = capacity, .paths = BP_NEW(arena, bp_path_parameters, path_capacity),
                       .values = BP_NEW(arena, float, capacity *(capacity - 1) / 2)};
}

static bool has_moved(const bp_search_grid *grid, const bp_path_parameters *before,
                      const bp_path_parameters *after) {
    double phase = grid->curvature[BP_FREQ][0][0] * bp_square(after->tap - before->tap) +
                   grid->curvature[BP_TIME][0][0] * bp_square(after->doppler_hz - before->doppler_hz);
    for (int side = 0; side < 2; side++)
        phase += bp_compute_phase_distance(grid->curvature[side], before->directions[side].u,
                                           after->directions[side].u);
    return phase > max_unchanged_phase;
}

void bp_couplings_update(bp_couplings *couplings, size_t index, const bp_path_parameters *path) {
    bp_path_parameters *registered = &couplings->paths[index];
    /* Every fit changes the gain, so an equal gain means equal parameters. */
    if (index < couplings->count && registered->gain == path->gain)
        return;
    registered->gain = path->gain;
    if (index < couplings->count && !has_moved(couplings->grid, registered, path))
        return;
    *registered = *path;
    couplings->count = bp_max_size(couplings->count, index + 1);
    size_t cached_count = bp_min_size(couplings->count, couplings->capacity);
    for (size_t other = 0; other < cached_count && index < cached_count; other++) {
        size_t row = bp_max_size(index, other);
        if (other != index)
            couplings->values[row * (row - 1) / 2 + bp_min_size(index, other)] = -1;
    }
}

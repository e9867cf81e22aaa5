/* Hyperslabs (rectangular regions of an array) and their tiling. */
#ifndef BP_IO_READ_HYPERSLAB_H
#define BP_IO_READ_HYPERSLAB_H

#include <beampath/base.h>

typedef struct bp_hyperslab {
    size_t rank;
    size_t start[BP_MAX_RANK], count[BP_MAX_RANK];
} bp_hyperslab;

/* Sets `*size` to value_size times the number of values in `shape`. Returns false on overflow. */
bool bp_compute_array_size(const bp_shape *shape, size_t value_size, size_t *size);

/* Returns the hyperslab that covers a whole array. */
bp_hyperslab bp_make_hyperslab(const bp_shape *shape);
size_t bp_hyperslab_count_values(const bp_hyperslab *region);

/* Computes the strides, in values, of `region` stored contiguously. */
void bp_hyperslab_get_strides(const bp_hyperslab *region, bool is_column_major, size_t stride[BP_MAX_RANK]);

void bp_reverse_axes(size_t *values, size_t count);
bp_hyperslab bp_hyperslab_reverse(bp_hyperslab region);

/* Iterates over the tiles of a hyperslab in row-major order. */
typedef struct bp_tiling {
    bp_hyperslab region, tile;
    size_t step[BP_MAX_RANK];
} bp_tiling;

/* Starts at the first tile. A tile has about `max_values` values, and its shape is a multiple of
 * `chunk_shape`. If that is nullptr, each tile is a contiguous run of `region`. */
bp_tiling bp_tiling_start(const bp_hyperslab *region, const size_t *chunk_shape, size_t max_values);
bool bp_tiling_advance(bp_tiling *tiling);
size_t bp_tiling_count_tiles(const bp_tiling *tiling);

#endif

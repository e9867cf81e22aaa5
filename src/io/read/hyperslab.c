#include "io/read/hyperslab.h"

#include "core/numeric.h"
#include <stdckdint.h>
#include <string.h>

bool bp_compute_array_size(const bp_shape *shape, size_t value_size, size_t *size) {
    *size = value_size;
    for (size_t axis = 0; axis < shape->rank; axis++)
        if (ckd_mul(size, *size, shape->size[axis]))
            return false;
    return true;
}

bp_hyperslab bp_make_hyperslab(const bp_shape *shape) {
    bp_hyperslab region = {.rank = shape->rank};
    memcpy(region.count, shape->size, sizeof region.count);
    return region;
}

size_t bp_hyperslab_count_values(const bp_hyperslab *region) {
    size_t count = 1;
    for (size_t axis = 0; axis < region->rank; axis++)
        count *= region->count[axis];
    return count;
}

void bp_hyperslab_get_strides(const bp_hyperslab *region, bool is_column_major, size_t stride[BP_MAX_RANK]) {
    for (size_t i = 0, step = 1; i < region->rank; i++) {
        size_t axis = is_column_major ? i : region->rank - 1 - i;
        stride[axis] = step;
        step *= region->count[axis];
    }
}

void bp_reverse_axes(size_t *values, size_t count) {
    for (size_t i = 0; i < count / 2; i++) {
        size_t value = values[i];
        values[i] = values[count - 1 - i];
        values[count - 1 - i] = value;
    }
}

bp_hyperslab bp_hyperslab_reverse(bp_hyperslab region) {
    bp_reverse_axes(region.start, region.rank);
    bp_reverse_axes(region.count, region.rank);
    return region;
}

bp_tiling bp_tiling_start(const bp_hyperslab *region, const size_t *chunk_shape, size_t max_values) {
    bp_tiling tiling = {*region, *region, {0}};
    for (size_t axis = 0; axis < region->rank; axis++)
        tiling.tile.count[axis] = bp_min_size(chunk_shape ? chunk_shape[axis] : 1, region->count[axis]);
    for (size_t axis = region->rank; axis-- > 0;) {
        size_t multiple = bp_max_size(max_values / bp_hyperslab_count_values(&tiling.tile), 1);
        tiling.step[axis] = bp_min_size(tiling.tile.count[axis] * multiple, region->count[axis]);
        tiling.tile.count[axis] = tiling.step[axis];
    }
    return tiling;
}

bool bp_tiling_advance(bp_tiling *tiling) {
    for (size_t axis = tiling->region.rank; axis-- > 0;) {
        size_t end = tiling->region.start[axis] + tiling->region.count[axis];
        size_t start = tiling->tile.start[axis] + tiling->step[axis];
        tiling->tile.start[axis] = start < end ? start : tiling->region.start[axis];
        tiling->tile.count[axis] = bp_min_size(tiling->step[axis], end - tiling->tile.start[axis]);
        if (start < end)
            return true;
    }
    return false;
}

size_t bp_tiling_count_tiles(const bp_tiling *tiling) {
    size_t count = 1;
    for (size_t axis = 0; axis < tiling->region.rank; axis++)
        count *= (tiling->region.count[axis] + tiling->step[axis] - 1) / tiling->step[axis];
    return count;
}

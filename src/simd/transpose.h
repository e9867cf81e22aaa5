/* In-register transposition. For *.simd.c files.
 *
 * A perfect shuffle of `width` vectors rotates the bits of the combined (vector, lane) index by one, so
 * log2(width) shuffles turn `width` rows into their interleaving, and as many inverse shuffles undo it.
 * With width = BP_LANES, either direction transposes a square matrix. */
#ifndef BP_SIMD_TRANSPOSE_H
#define BP_SIMD_TRANSPOSE_H

#include "simd/vector.h"

BP_INLINE void bp_transpose_fixed_width(bp_vec *vectors, int width, bool interleaves) {
#pragma GCC unroll 4
    for (int span = 1; span < width; span *= 2) {
        bp_vec next[BP_MAX_LANES];
#pragma GCC unroll 8
        for (int i = 0; i < width / 2; i++) {
            if (interleaves) {
                next[2 * i] = BP_SHUFFLE(vectors[i], vectors[i + width / 2], BP_LANE_ZIP, 0);
                next[2 * i + 1] = BP_SHUFFLE(vectors[i], vectors[i + width / 2], BP_LANE_ZIP, BP_LANES / 2);
            } else {
                next[i] = BP_SHUFFLE(vectors[2 * i], vectors[2 * i + 1], BP_LANE_STRIDE_2, 0);
                next[i + width / 2] = BP_SHUFFLE(vectors[2 * i], vectors[2 * i + 1], BP_LANE_STRIDE_2, 1);
            }
        }
#pragma GCC unroll 16
        for (int i = 0; i < width; i++)
            vectors[i] = next[i];
    }
}

BP_INLINE void bp_transpose_vectors(bp_vec vectors[BP_MAX_LANES], size_t width, bool interleaves) {
    /* A compile-time `width` keeps the vectors in registers. */
    if (width == 16)
        bp_transpose_fixed_width(vectors, 16, interleaves);
    else if (width == 8)
        bp_transpose_fixed_width(vectors, 8, interleaves);
    else if (width == 4)
        bp_transpose_fixed_width(vectors, 4, interleaves);
    else if (width == 2)
        bp_transpose_fixed_width(vectors, 2, interleaves);
}

#endif

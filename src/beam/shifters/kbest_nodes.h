/* Nodes of the K-best search, and the SIMD kernels that expand and select them. */
#ifndef BP_BEAM_SHIFTERS_KBEST_NODES_H
#define BP_BEAM_SHIFTERS_KBEST_NODES_H

#include "beam/shifters/kbest_levels.h"

/* The partial solutions kept at one level of the tree. */
typedef struct bp_survivors {
    size_t count;
    float *costs;                /* excluding the mask penalty */
    float *references;           /* mask reference, relative to the continuous solution's */
    float *sums;                 /* count x row_size: accumulated level terms */
    float complex *ideal_errors; /* the optimal error x0 + j y0 at the next level */
} bp_survivors;

/* BP_BRANCH_COUNT children per survivor. */
typedef struct bp_children {
    float *scores; /* cost plus the predicted mask penalty */
    float *costs, *references, *error_re, *error_im;
    uint32_t *ring_offsets; /* ring index of each parent's first child */
} bp_children;

/* For up to `width` survivors. The caller checks the arena. */
void bp_survivors_create(bp_survivors *survivors, size_t width, const bp_kbest_levels *levels,
                         bp_arena *arena);
void bp_children_create(bp_children *children, size_t width, bp_arena *arena);

/* Resets to the root node, which has no element fixed. */
void bp_survivors_reset(bp_survivors *survivors, const bp_kbest_levels *levels);

typedef struct bp_kbest_kernels {
    /* Scores each parent's children: the BP_BRANCH_COUNT states nearest to its optimal phase. */
    void (*expand_nodes)(const bp_kbest_levels *levels, const bp_kbest_level *level,
                         const bp_survivors *parents, const bp_children *children);

    /* Writes the indices of the lowest `scores` below `limit` to `selected` (capacity `count`) and returns
     * their number. Any more than max_count are cut to between 15/16 of it and all of it, unless scores tie.
     * `scores` needs one vector of padding. */
    size_t (*select_best)(size_t count, float *scores, float limit, size_t max_count, uint32_t *selected);

    /* Writes the next->count `selected` children to `next`, as the parents of the following level. */
    void (*update_survivors)(const bp_kbest_levels *levels, const bp_kbest_level *level,
                             const bp_survivors *parents, const bp_children *children,
                             const uint32_t *selected, const bp_survivors *next);
} bp_kbest_kernels;
BP_DECLARE_KERNELS(bp_kbest_kernels)

#endif

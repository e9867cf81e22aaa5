#include "beam/shifters/kbest_nodes.h"

#include <string.h>

void bp_survivors_create(bp_survivors *survivors, size_t width, const bp_kbest_levels *levels,
                         bp_arena *arena) {
    *survivors = (bp_survivors){.costs = BP_NEW(arena, float, width),
                                .references = BP_NEW(arena, float, width),
                                .sums = BP_NEW(arena, float, (width * levels->max_row_size)),
                                .ideal_errors = BP_NEW(arena, float complex, width)};
}

void bp_survivors_reset(bp_survivors *survivors, const bp_kbest_levels *levels) {
    survivors->count = 1;
    survivors->costs[0] = 0;
    survivors->references[0] = 1;
    survivors->ideal_errors[0] = 0;
    memcpy(survivors->sums, levels->root, levels->row_size * sizeof *levels->root);
}

void bp_children_create(bp_children *children, size_t width, bp_arena *arena) {
    size_t count = BP_BRANCH_COUNT * width;
    *children = (bp_children){.scores = BP_NEW(arena, float, count + BP_MAX_LANES),
                              .costs = BP_NEW(arena, float, count),
                              .references = BP_NEW(arena, float, count),
                              .error_re = BP_NEW(arena, float, count),
                              .error_im = BP_NEW(arena, float, count),
                              .ring_offsets = BP_NEW(arena, uint32_t, width)};
}

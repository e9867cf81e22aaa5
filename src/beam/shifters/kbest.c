#include "beam/shifters/kbest.h"

#include "beam/shifters/kbest_nodes.h"

/* The quadratic cost ranks complete solutions well enough that the best is rarely beyond this rank. */
constexpr int max_candidates = 64;

typedef struct back_pointer {
    uint32_t ring_offset, child;
} back_pointer;

struct bp_kbest {
    const bp_kbest_levels *levels;
    const bp_kbest_kernels *kernels;
    size_t width;
    back_pointer *branches; /* element_count x width */
    bp_survivors survivors, next_survivors;
    bp_children children;
    uint32_t *selected;
};

bp_kbest *bp_kbest_create(const bp_kbest_levels *levels, size_t width, bp_arena *arena) {
    bp_kbest search = {.levels = levels,
                       .kernels = bp_kbest_kernels_for(bp_get_best_isa()),
                       .branches = BP_NEW(arena, back_pointer, (levels->model->element_count * width)),
                       .selected = BP_NEW(arena, uint32_t, (BP_BRANCH_COUNT * width))};
    bp_survivors_create(&search.survivors, width, levels, arena);
    bp_survivors_create(&search.next_survivors, width, levels, arena);
    bp_children_create(&search.children, width, arena);
    return bp_arena_copy(arena, &search, 1, sizeof search);
}

static void sort_by_score(size_t count, const float *scores, uint32_t *selected) {
    for (size_t i = 1; i < count; i++) {
        uint32_t inserted = selected[i];
        size_t index = i;
        for (; index > 0 && scores[selected[index - 1]] > scores[inserted]; index--)
            selected[index] = selected[index - 1];
        selected[index] = inserted;
    }
}

static size_t get_level_width(const bp_kbest *search, size_t level) {
    size_t count = search->levels->model->element_count;
    if (level + 1 == count)
        return bp_min_size(search->width, max_candidates);
    /* Early levels need few survivors, because the many remaining elements can compensate for any choice. */
    return count - level <= BP_FULL_WIDTH_LEVELS ? search->width
                                                 : search->width * BP_FULL_WIDTH_LEVELS / (2 * count) + 1;
}

size_t bp_kbest_search(bp_kbest *search, size_t width, double limit) {
    const bp_kbest_levels *levels = search->levels;
    size_t count = levels->model->element_count;
    search->width = width;
    bp_survivors_reset(&search->survivors, levels);
    for (size_t level = 0;; level++) {
        search->kernels->expand_nodes(levels, &levels->items[level], &search->survivors, &search->children);
        size_t survivor_count =
            search->kernels->select_best(BP_BRANCH_COUNT * search->survivors.count, search->children.scores,
                                         (float)limit, get_level_width(search, level), search->selected);
        if (level + 1 == count)
            sort_by_score(survivor_count, search->children.scores, search->selected);
        for (size_t i = 0; i < survivor_count; i++) {
            uint32_t child = search->selected[i];
            search->branches[level * width + i] =
                (back_pointer){search->children.ring_offsets[child / BP_BRANCH_COUNT], child};
        }
        if (level + 1 == count || survivor_count == 0)
            return survivor_count;
        bp_survivors parents = search->survivors;
        search->next_survivors.count = survivor_count;
        search->kernels->update_survivors(levels, &levels->items[level], &parents, &search->children,
                                          search->selected, &search->next_survivors);
        search->survivors = search->next_survivors;
        search->next_survivors = parents;
    }
}

void bp_kbest_get_candidate(const bp_kbest *search, size_t index, uint16_t *states) {
    const bp_quantisation_cost *model = search->levels->model;
    for (size_t level = model->element_count; level-- > 0;) {
        back_pointer link = search->branches[level * search->width + index];
        states[search->levels->items[level].element] =
            (uint16_t)bp_get_ring_state(model->shifter, link.ring_offset + link.child % BP_BRANCH_COUNT);
        index = link.child / BP_BRANCH_COUNT;
    }
}

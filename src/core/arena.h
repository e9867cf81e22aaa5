/* Arena allocator: memory is freed all at once. `failed` is sticky, so many allocations need one check. */
#ifndef BP_CORE_ARENA_H
#define BP_CORE_ARENA_H

#include "core/error.h"

constexpr int BP_ALIGNMENT = 64;

typedef struct bp_arena {
    struct bp_arena_entry *last;
    size_t size; /* total bytes requested */
    bool failed;
} bp_arena;

/* Returns zeroed memory aligned to BP_ALIGNMENT, or nullptr on failure. Untouched pages are not committed. */
void *bp_arena_alloc(bp_arena *arena, size_t count, size_t size);
void *bp_arena_copy(bp_arena *arena, const void *source, size_t count, size_t size);

/* Like asprintf. Returns nullptr on failure. */
[[gnu::format(printf, 2, 3)]] char *bp_arena_print(bp_arena *arena, const char *format, ...);

/* Takes ownership of `resource`: `release(resource)` runs when the arena is freed, or immediately if
 * registration fails. A null `resource` counts as a failure. Returns `resource`, or nullptr on failure. */
void *bp_arena_adopt(bp_arena *arena, void *resource, void (*release)(void *));

void bp_arena_free(bp_arena *arena);

#define BP_NEW(arena, type, count) ((type *)bp_arena_alloc(arena, count, sizeof(type)))

static inline bp_status bp_arena_status(const bp_arena *arena, bp_error *error) {
    return arena->failed ? bp_out_of_memory(error) : BP_OK;
}

#endif

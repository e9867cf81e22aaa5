#include "core/arena.h"

#include "core/text.h"
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct bp_arena_entry {
    struct bp_arena_entry *previous;
    void *resource;
    void (*release)(void *);
} bp_arena_entry;

void *bp_arena_alloc(bp_arena *arena, size_t count, size_t size) {
    constexpr size_t overhead = sizeof(bp_arena_entry) + BP_ALIGNMENT;
    ptrdiff_t byte_count;
    bool overflows = ckd_mul(&byte_count, count, size) || ckd_add(&byte_count, byte_count, overhead);
    bp_arena_entry *entry = overflows ? nullptr : calloc(1, (size_t)byte_count);
    if (!entry) {
        arena->failed = true;
        return nullptr;
    }
    arena->size += count * size;
    entry->previous = arena->last;
    arena->last = entry;
    char *start = (char *)(entry + 1);
    return start + (BP_ALIGNMENT - (uintptr_t)start % BP_ALIGNMENT);
}

void *bp_arena_copy(bp_arena *arena, const void *source, size_t count, size_t size) {
    void *copy = bp_arena_alloc(arena, count, size);
    return copy && count ? memcpy(copy, source, count * size) : copy;
}

char *bp_arena_print(bp_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)bp_vsnprintf(nullptr, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = BP_NEW(arena, char, size);
    va_start(arguments, format);
    if (text)
        bp_vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void *bp_arena_adopt(bp_arena *arena, void *resource, void (*release)(void *)) {
    if (resource && bp_arena_alloc(arena, 0, 0)) {
        arena->last->resource = resource;
        arena->last->release = release;
        return resource;
    }
    if (resource)
        release(resource);
    arena->failed = true;
    return nullptr;
}

void bp_arena_free(bp_arena *arena) {
    bp_arena_entry *entry = arena->last;
    *arena = (bp_arena){};
    while (entry) {
        bp_arena_entry *previous = entry->previous;
        if (entry->release)
            entry->release(entry->resource);
        free(entry);
        entry = previous;
    }
}

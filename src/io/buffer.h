/* A growable byte buffer. `failed` is sticky, so a sequence of appends needs only one check. */
#ifndef BP_IO_BUFFER_H
#define BP_IO_BUFFER_H

#include "core/arena.h"
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct bp_buffer {
    char *data;
    size_t size, capacity;
    bool failed;
} bp_buffer;

/* Returns space for `size` more bytes, or nullptr. The caller adds the bytes it writes to buffer->size. */
static inline char *bp_buffer_reserve(bp_buffer *buffer, size_t size) {
    if (!buffer->data || size > buffer->capacity - buffer->size) {
        size_t capacity;
        bool overflows = ckd_add(&capacity, buffer->capacity + buffer->size + 256, size);
        char *data = overflows ? nullptr : realloc(buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return nullptr;
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->size;
}

static inline void bp_buffer_append(bp_buffer *buffer, const void *bytes, size_t size) {
    char *end = size ? bp_buffer_reserve(buffer, size) : nullptr;
    if (end) {
        memcpy(end, bytes, size);
        buffer->size += size;
    }
}

static inline void bp_buffer_append_text(bp_buffer *buffer, const char *text) {
    bp_buffer_append(buffer, text, strlen(text));
}

static inline bp_status bp_buffer_check(const bp_buffer *buffer, bp_error *error) {
    return buffer->failed ? bp_out_of_memory(error) : BP_OK;
}

/* Takes `void *` so that an arena can adopt a buffer. */
static inline void bp_buffer_free(void *buffer) {
    free(((bp_buffer *)buffer)->data);
    *(bp_buffer *)buffer = (bp_buffer){};
}

/* Returns an empty buffer owned by `arena`, or nullptr. */
static inline bp_buffer *bp_buffer_create(bp_arena *arena) {
    return bp_arena_adopt(arena, BP_NEW(arena, bp_buffer, 1), bp_buffer_free);
}

#endif

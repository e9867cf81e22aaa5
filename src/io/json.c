#include "io/json.h"

#include <errno.h>

static void free_json(void *root) { json_decref(root); }

bp_status bp_json_read(bp_arena *arena, const bp_file *file, size_t flags, json_t **root, bp_error *error) {
    bp_bytes bytes = {};
    BP_TRY(bp_file_read_all(arena, file, BP_MAX_TEXT_MB, &bytes, error));
    bytes = bp_strip_byte_order_mark(bytes);
    json_error_t cause;
    errno = 0;
    *root = json_loadb(bytes.data, bytes.size, flags | JSON_DECODE_INT_AS_REAL, &cause);
    if (!*root && errno == ENOMEM) /* Jansson reports this as a syntax error */
        return bp_out_of_memory(error);
    if (!*root)
        return bp_fail(error, BP_ERROR_DATA, "line %d is not valid JSON: %s", cause.line, cause.text);
    return bp_arena_adopt(arena, *root, free_json) ? BP_OK : bp_out_of_memory(error);
}

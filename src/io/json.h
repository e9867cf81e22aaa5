/* JSON file parsing. */
#ifndef BP_IO_JSON_H
#define BP_IO_JSON_H

#include "io/file.h"
#include <jansson.h>

/* `flags` are Jansson's decoding flags. `arena` owns `*root`. */
bp_status bp_json_read(bp_arena *arena, const bp_file *file, size_t flags, json_t **root, bp_error *error);

#endif

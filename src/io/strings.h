/* String utilities for text lines and file paths. */
#ifndef BP_IO_STRINGS_H
#define BP_IO_STRINGS_H

#include "core/arena.h"

/* A file's contents. data[size] is NUL. */
typedef struct bp_bytes {
    char *data;
    size_t size;
} bp_bytes;

bp_bytes bp_strip_byte_order_mark(bp_bytes text);

/* Returns the position after the next LF, CR or CR LF, or the end of `text`. */
const char *bp_skip_line(const char *text);

/* Whether `path` ends in one of `extensions`, a list such as ".h5|.hdf5". Case-insensitive. */
bool bp_has_extension(const char *path, const char *extensions);

/* Returns the part of `path` after its last slash. */
const char *bp_get_base_name(const char *path);

/* Resolves `name` relative to the directory that contains `path`. */
char *bp_resolve_path(bp_arena *arena, const char *path, const char *name);

#endif

/* Input files and temporary files. */
#ifndef BP_IO_FILE_H
#define BP_IO_FILE_H

#include "io/strings.h"

typedef struct bp_file {
    int descriptor;
    bool is_seekable;
    uint64_t size;    /* 0 unless seekable */
    uint64_t start;   /* byte offset in `descriptor`; non-zero for an archive member */
    const char *path; /* lets a library reopen the file */
} bp_file;

/* Fails with "cannot <action>: <strerror(errno)>". */
bp_status bp_fail_errno(bp_error *error, const char *action);

/* The same for a temporary file; the message names its directory. */
bp_status bp_fail_temporary_file(bp_error *error, const char *action);

/* Returns `path` for use in messages, or "standard input" for "-". */
const char *bp_get_input_name(const char *path);

/* A `path` of "-" is standard input. `arena` closes the file. */
bp_status bp_file_open(bp_arena *arena, const char *path, bp_file **file, bp_error *error);

/* Creates an empty, unlinked file in $TMPDIR. `arena` closes it. */
bp_status bp_file_create_temporary(bp_arena *arena, bp_file **file, bp_error *error);

bp_status bp_file_append(bp_file *temporary, const void *bytes, size_t size, bp_error *error);

/* If `*file` is a pipe, replaces it with a temporary copy of `head`, the bytes already read from it, and of
 * the rest. Stops within 64 kB after `max_bytes`. Fails if the copy would take over half of the free space.
 */
bp_status bp_file_make_seekable(bp_arena *arena, bp_file **file, bp_bytes head, uint64_t max_bytes,
                                bp_error *error);

/* Fails if the file has been truncated since it was opened. */
bp_status bp_file_check_length(const bp_file *file, bp_error *error);

/* Reads exactly `size` bytes, or fails. Thread-safe. */
bp_status bp_file_read_at(const bp_file *file, uint64_t offset, void *bytes, size_t size, bp_error *error);

/* Reads sequentially until `*size` bytes or end of file, and sets `*size` to the number read. */
bp_status bp_file_read_next(const bp_file *file, void *bytes, size_t *size, bp_error *error);

bp_status bp_write_all(int descriptor, const void *bytes, size_t size, bp_error *error);

constexpr size_t BP_MAX_TEXT_MB = 64;

bp_status bp_file_read_all(bp_arena *arena, const bp_file *file, size_t limit_mb, bp_bytes *bytes,
                           bp_error *error);
bp_status bp_load_file(bp_arena *arena, const char *path, size_t limit_mb, bp_bytes *bytes, bp_error *error);

#endif

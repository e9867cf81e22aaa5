/* Storage whose bytes are the concatenation of byte ranges of one or more files. */
#ifndef BP_IO_READ_EXTENTS_H
#define BP_IO_READ_EXTENTS_H

#include "io/read/reader.h"

typedef struct bp_extent {
    const bp_file *file; /* if nullptr, `path` is opened for each read, so that no descriptor limit applies */
    const char *path;
    uint64_t offset, size; /* in the file, in bytes */
    uint64_t start;        /* in the concatenation; set by bp_storage_append_extent */
} bp_extent;

/* Appends `extent` to reader->storage, whose encoding the caller sets. A value may span two extents. */
bp_status bp_storage_append_extent(bp_reader *reader, bp_extent extent, bp_error *error);

#endif

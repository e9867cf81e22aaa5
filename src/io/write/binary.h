/* Columnar table formats. Each column is spooled to a temporary file until the table is closed. */
#ifndef BP_IO_WRITE_BINARY_H
#define BP_IO_WRITE_BINARY_H

#include "io/write/table.h"
#include <stdio.h>

/* One column. A number takes 8 bytes; a text or list cell is a 64-bit byte count followed by its data. */
typedef struct bp_spool {
    const bp_column *column;
    FILE *file;
    size_t row_count, max_cell_size;
} bp_spool;

/* Passes a whole numeric column to `write`, in blocks. */
bp_status bp_spool_copy(const bp_spool *spool, bp_status (*write)(void *, const void *, size_t, bp_error *),
                        void *context, bp_error *error);

/* Reads the next row of a text or list column into `cell`. */
bp_status bp_spool_read_cell(const bp_spool *spool, bp_buffer *cell, bp_error *error);

/* Decodes the UTF-8 code point at `*offset`, and advances `*offset` past it. */
uint32_t bp_decode_utf8(const bp_buffer *text, size_t *offset);

/* Loads libarchive, so that a missing library is reported before the run rather than after it. */
bp_status bp_prepare_npz(bp_error *error);

/* `spools` must be rewound. */
bp_status bp_write_npz(bp_table *table, const bp_spool *spools, bp_error *error);
bp_status bp_write_mat(bp_table *table, const bp_spool *spools, bp_error *error);

#endif

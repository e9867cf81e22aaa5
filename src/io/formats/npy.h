/* The header of a NumPy .npy file. */
#ifndef BP_IO_FORMATS_NPY_H
#define BP_IO_FORMATS_NPY_H

#include "io/read/reader.h"

#define BP_NPY_MAGIC "\x93NUMPY"

constexpr size_t BP_NPY_MAGIC_SIZE = 6;
constexpr size_t BP_NPY_MAX_HEADER_SIZE = 10240;   /* NumPy also rejects longer headers */
constexpr size_t BP_NPY_WRITTEN_HEADER_SIZE = 256; /* fits any shape, so it can be rewritten in place */

typedef struct bp_npy_header {
    bp_encoding encoding;
    bp_shape shape;
    bool is_column_major;
    size_t size; /* bytes before the data */
} bp_npy_header;

/* `bytes` holds the start of a file: all of it, or at least BP_NPY_MAX_HEADER_SIZE bytes. */
bp_status bp_npy_parse_header(const char *bytes, size_t size, bp_npy_header *header, bp_error *error);

/* Returns the file size that the header in `head` declares, or BP_NPY_MAX_HEADER_SIZE if it is invalid. */
uint64_t bp_npy_get_file_size(bp_bytes head);

/* Reads the header of `file`, and points reader->storage at its data. */
bp_status bp_npy_attach(bp_reader *reader, const bp_file *file, bp_npy_header *header, bp_error *error);

/* `type` is a dtype string without the byte order, such as "c8". */
void bp_npy_format_header(const char *type, const bp_shape *shape, bool is_column_major,
                          char bytes[BP_NPY_WRITTEN_HEADER_SIZE]);

#endif

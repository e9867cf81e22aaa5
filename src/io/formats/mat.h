/* Definitions shared by the MAT file readers and writer. */
#ifndef BP_IO_FORMATS_MAT_H
#define BP_IO_FORMATS_MAT_H

#include "io/read/reader.h"

constexpr int BP_MAT_HEADER_SIZE = 128;
constexpr size_t BP_MAT_TAG_SIZE = 8;
constexpr int BP_MAT_VERSION_5 = 0x100; /* MATLAB's -v6 and -v7 */
constexpr int BP_MAT_VERSION_73 = 0x200;
constexpr int BP_MAT_MAX_DEPTH = 16; /* nesting of structs and cells */
/* Of a larger cell or struct array, only the complex arrays are listed. */
constexpr size_t BP_MAT_MAX_FULL_ENTRIES = 1000;

static inline bool bp_mat_is_big_endian(const char *header) { return header[BP_MAT_HEADER_SIZE - 2] == 'M'; }

/* Returns 0 unless `header` is that of a MAT file of version 5 or later. */
static inline int bp_mat_get_version(const char *header) {
    const unsigned char *end = (const unsigned char *)header + BP_MAT_HEADER_SIZE - 4;
    return memcmp(end + 2, "IM", 2) == 0   ? end[0] | end[1] << 8
           : memcmp(end + 2, "MI", 2) == 0 ? end[1] | end[0] << 8
                                           : 0;
}

typedef enum bp_mat_type {
    BP_MAT_INT8 = 1,
    BP_MAT_UINT8,
    BP_MAT_INT16,
    BP_MAT_UINT16,
    BP_MAT_INT32,
    BP_MAT_UINT32,
    BP_MAT_SINGLE,
    BP_MAT_DOUBLE = 9,
    BP_MAT_INT64 = 12,
    BP_MAT_UINT64,
    BP_MAT_MATRIX,
    BP_MAT_COMPRESSED,
    BP_MAT_UTF8,
} bp_mat_type;

/* The other numeric classes have values above BP_MAT_DOUBLE_ARRAY. */
typedef enum bp_mat_class {
    BP_MAT_CELL = 1,
    BP_MAT_STRUCT,
    BP_MAT_CHAR = 4,
    BP_MAT_DOUBLE_ARRAY = 6
} bp_mat_class;

/* A tagged data element of a version 5 file. */
typedef struct bp_mat_element {
    const bp_file *file;
    bool is_swapped;
    bp_mat_type type;
    uint64_t start, size; /* of the payload, in bytes */
} bp_mat_element;

typedef struct bp_mat_location {
    bp_mat_element element; /* a matrix, possibly compressed; in version 4, its real parts */
    bool is_version_4;
    bp_encoding encoding; /* of the array's class; the values may be stored in a narrower type */
} bp_mat_location;

bp_status bp_mat_fail_corrupt(bp_error *error);

/* Returns false, and adds a note, if the cell or struct array `name` has too many entries to list. */
bool bp_mat_check_entry_count(bp_reader *reader, const char *name, size_t count);

/* Both return an encoding with `kind` 0 if the argument is not numeric. */
bp_encoding bp_mat_get_encoding(bp_mat_type type);
bp_encoding bp_mat_get_class_encoding(bp_mat_class class);

bp_status bp_mat_read_words(const bp_mat_element *element, size_t count, uint32_t *words, bp_error *error);

/* Reads the tag at `*offset` within `parent`, and advances `*offset` past the element. */
bp_status bp_mat_read_element(const bp_mat_element *parent, uint64_t *offset, bp_mat_element *element,
                              bp_error *error);

/* Appends up to `max_bytes` of a compressed element to the temporary file `copy`. UINT64_MAX decompresses all
 * of it and verifies the checksum. */
bp_status bp_mat_decompress(const bp_mat_element *compressed, uint64_t max_bytes, bp_file *copy,
                            bp_mat_element *content, bp_error *error);

/* Implements bp_format.select; reader->locations holds bp_mat_location. */
bp_status bp_mat_select(bp_reader *reader, size_t index, bp_error *error);

#endif

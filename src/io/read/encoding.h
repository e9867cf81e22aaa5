/* Storage formats of numbers, and their conversion to floating point. */
#ifndef BP_IO_READ_ENCODING_H
#define BP_IO_READ_ENCODING_H

#include <beampath/reader.h>

#define BP_HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

typedef struct bp_encoding {
    char kind;       /* 'f', 'i' or 'u' */
    size_t bytes;    /* per real component */
    bool is_complex; /* interleaved, real part first */
    bool is_swapped; /* not in host byte order */
    bool is_scaled;  /* the integer range maps to [-1, 1) */
} bp_encoding;

static inline size_t bp_encoding_get_size(const bp_encoding *encoding) {
    return encoding->bytes * (encoding->is_complex ? 2 : 1);
}

bp_encoding bp_encoding_from_type(bp_number_type type);

static inline size_t bp_get_type_size(bp_number_type type) {
    bp_encoding encoding = bp_encoding_from_type(type);
    return bp_encoding_get_size(&encoding);
}

bool bp_encoding_is_supported(const bp_encoding *encoding);
bool bp_encoding_matches(const bp_encoding *encoding, bp_number_type type);

/* Whether the field names denote a real and an imaginary part, such as r and i, re and im, or I and Q. */
bool bp_are_complex_parts(const char *first, const char *second);

/* Parses a SigMF datatype such as ci16_le, or an SDR tool's equivalent such as sc16. */
bool bp_parse_sample_type(const char *name, bp_encoding *encoding);

/* Returns the narrowest floating-point type that holds the values. */
bp_number_type bp_encoding_widen(const bp_encoding *encoding);

/* Converts `count` values to `type`, which must be complex if `encoding` is. May modify `stored`. */
void bp_decode(const bp_encoding *encoding, void *stored, size_t count, bp_number_type type, void *values);

#endif

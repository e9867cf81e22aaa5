#include "io/read/encoding.h"

#include "core/option.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bp_encoding bp_encoding_from_type(bp_number_type type) {
    bool is_single = type == BP_FLOAT || type == BP_COMPLEX_FLOAT;
    return (bp_encoding){'f', is_single ? 4 : 8, .is_complex = type >= BP_COMPLEX_FLOAT};
}

bool bp_encoding_is_supported(const bp_encoding *encoding) {
    size_t bytes = encoding->bytes;
    if (encoding->kind == 'f')
        return bytes == 2 || bytes == 4 || bytes == 8 || bytes == sizeof(long double);
    return (encoding->kind == 'i' || encoding->kind == 'u') &&
           (bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8);
}

bool bp_encoding_matches(const bp_encoding *encoding, bp_number_type type) {
    bp_encoding other = bp_encoding_from_type(type);
    return encoding->kind == 'f' && encoding->bytes == other.bytes &&
           encoding->is_complex == other.is_complex && !encoding->is_swapped;
}

bool bp_are_complex_parts(const char *first, const char *second) {
    int pair = bp_find_choice_index("r|re|real|i|f0", first);
    return pair >= 0 && pair == bp_find_choice_index("i|im|imag|q|f1", second);
}

bool bp_parse_sample_type(const char *name, bp_encoding *encoding) {
    char letters[3] = "", bits[3] = "";
    int length = 0;
    if (sscanf(name, "%2[a-zA-Z]%2[0-9]%n", letters, bits, &length) != 2)
        return false;
    int kind = bp_find_choice_index("rf|ri|ru|cf|ci|cu|fc|sc|cs", letters);
    int order = bp_find_choice_index("|_le|_be", name + length), bit_count = (int)strtol(bits, nullptr, 10);
    if (kind < 0 || order < 0 || bit_count % 8 != 0)
        return false;
    *encoding = (bp_encoding){"fiufiufii"[kind], (size_t)bit_count / 8, .is_complex = kind >= 3,
                              .is_swapped = (order == 2) != BP_HOST_IS_BIG_ENDIAN, .is_scaled = true};
    return bp_encoding_is_supported(encoding);
}

bp_number_type bp_encoding_widen(const bp_encoding *encoding) {
    bool is_single = encoding->bytes <= (encoding->kind == 'f' ? 4 : 2);
    if (encoding->is_complex)
        return is_single ? BP_COMPLEX_FLOAT : BP_COMPLEX_DOUBLE;
    return is_single ? BP_FLOAT : BP_DOUBLE;
}

// NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types
#define SWAP_EACH(bits)                                                                                      \
    for (size_t i = 0; i < count; i++) {                                                                     \
        uint##bits##_t word;                                                                                 \
        memcpy(&word, bytes + i * sizeof word, sizeof word);                                                 \
        word = __builtin_bswap##bits(word);                                                                  \
        memcpy(bytes + i * sizeof word, &word, sizeof word);                                                 \
    }

static void swap_bytes(unsigned char *bytes, size_t size, size_t count) {
    if (size == 2) {
        SWAP_EACH(16)
    } else if (size == 4) {
        SWAP_EACH(32)
    } else if (size == 8) {
        SWAP_EACH(64)
    } else {
        for (size_t i = 0; i < count; i++, bytes += size)
            for (size_t low = 0, high = size - 1; low < high; low++, high--) {
                unsigned char byte = bytes[low];
                bytes[low] = bytes[high];
                bytes[high] = byte;
            }
    }
}

static float decode_half(uint16_t half) {
    int exponent = half >> 10 & 31, fraction = half & 1023;
    float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                      : exponent == 0 ? ldexpf((float)fraction, -24)
                                      : ldexpf((float)(fraction + 1024), exponent - 25);
    return half >> 15 ? -magnitude : magnitude;
}

#define CONVERT(source, type, expression)                                                                    \
    do {                                                                                                     \
        const source *in = stored;                                                                           \
        for (size_t i = 0; i < count; i++)                                                                   \
            out[i] = (type)(expression);                                                                     \
    } while (0)

#define CONVERT_INTEGERS(bits, type)                                                                         \
    if (encoding->kind == 'i' && encoding->bytes == (bits) / 8)                                              \
        CONVERT(int##bits##_t, type, (type)in[i] * scale);                                                   \
    if (encoding->kind == 'u' && encoding->bytes == (bits) / 8)                                              \
    CONVERT(uint##bits##_t, type, (type)in[i] * scale - offset)

#define DEFINE_DECODER(type)                                                                                 \
    static void decode_##type(const bp_encoding *encoding, const void *stored, size_t count, type *out) {    \
        type scale = encoding->is_scaled ? (type)ldexp(1, 1 - 8 * (int)encoding->bytes) : 1;                 \
        type offset = encoding->is_scaled ? 1 : 0;                                                           \
        CONVERT_INTEGERS(8, type);                                                                           \
        CONVERT_INTEGERS(16, type);                                                                          \
        CONVERT_INTEGERS(32, type);                                                                          \
        CONVERT_INTEGERS(64, type);                                                                          \
        if (encoding->kind != 'f')                                                                           \
            return;                                                                                          \
        if (encoding->bytes == 2)                                                                            \
            CONVERT(uint16_t, type, decode_half(in[i]));                                                     \
        else if (encoding->bytes == 4)                                                                       \
            CONVERT(float, type, in[i]);                                                                     \
        else if (encoding->bytes == 8)                                                                       \
            CONVERT(double, type, in[i]);                                                                    \
        else                                                                                                 \
            CONVERT(long double, type, in[i]);                                                               \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_DECODER(float)
DEFINE_DECODER(double)

/* Expands real values in place to complex values with a zero imaginary part. */
static void expand_to_complex(char *values, size_t part_size, size_t count) {
    while (count-- > 0) {
        memmove(values + 2 * count * part_size, values + count * part_size, part_size);
        memset(values + (2 * count + 1) * part_size, 0, part_size);
    }
}

void bp_decode(const bp_encoding *encoding, void *stored, size_t count, bp_number_type type, void *values) {
    bp_encoding output = bp_encoding_from_type(type);
    size_t part_count = encoding->is_complex ? 2 * count : count;
    if (encoding->is_swapped && encoding->bytes > 1)
        swap_bytes(stored, encoding->bytes, part_count);
    if (output.bytes == sizeof(float))
        decode_float(encoding, stored, part_count, values);
    else
        decode_double(encoding, stored, part_count, values);
    if (output.is_complex && !encoding->is_complex)
        expand_to_complex(values, output.bytes, count);
}

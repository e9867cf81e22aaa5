/* Reads the values of an array in a MAT file before version 7.3. */
#include "core/numeric.h"
#include "core/option.h"
#include "io/formats/mat.h"

constexpr size_t block_length = 4096;
constexpr size_t header_element_count = 3; /* flags, dimensions and name */

/* Planar storage: index 0 describes the real parts, and index 1 the imaginary parts. */
typedef struct mat_planes {
    const bp_file *file;
    uint64_t start[2];
    bp_encoding encoding[2];
} mat_planes;

static inline void interleave_parts(const void *re, const void *im, size_t size, size_t count, char *pairs) {
    for (size_t i = 0; i < count; i++) {
        memcpy(pairs + 2 * i * size, (const char *)re + i * size, size);
        memcpy(pairs + (2 * i + 1) * size, (const char *)im + i * size, size);
    }
}

static bp_status read_plane(const mat_planes *stored, size_t part, size_t first, size_t count,
                            bp_number_type type, void *values, bp_error *error) {
    const bp_encoding *encoding = &stored->encoding[part];
    double bytes[block_length];
    bool is_native = bp_encoding_matches(encoding, type);
    BP_TRY(bp_file_read_at(stored->file, stored->start[part] + first * encoding->bytes,
                           is_native ? values : bytes, count * encoding->bytes, error));
    if (!is_native)
        bp_decode(encoding, bytes, count, type, values);
    return BP_OK;
}

static bp_status read_run(bp_reader *reader, size_t first, size_t count, void *stored, bp_error *error) {
    const bp_encoding *encoding = &reader->storage.encoding;
    bp_number_type type = encoding->bytes == sizeof(float) ? BP_FLOAT : BP_DOUBLE;
    for (size_t done = 0; done < count; done += block_length) {
        size_t length = bp_min_size(count - done, block_length);
        char *output = (char *)stored + done * bp_encoding_get_size(encoding);
        alignas(BP_ALIGNMENT) char re[block_length * sizeof(double)], im[sizeof re];
        BP_TRY(read_plane(reader->state, 0, first + done, length, type, encoding->is_complex ? re : output,
                          error));
        if (!encoding->is_complex)
            continue;
        BP_TRY(read_plane(reader->state, 1, first + done, length, type, im, error));
        if (type == BP_FLOAT) /* A constant size lets the loop be vectorised. */
            interleave_parts(re, im, sizeof(float), length, output);
        else
            interleave_parts(re, im, sizeof(double), length, output);
    }
    return BP_OK;
}

static bp_status find_parts(bp_reader *reader, const bp_mat_location *location, bp_mat_element parts[2],
                            bp_error *error) {
    bp_mat_element matrix = parts[0] = parts[1] = location->element;
    if (location->is_version_4) {
        parts[1].start += parts[0].size;
        return BP_OK;
    }
    if (matrix.type == BP_MAT_COMPRESSED) {
        bp_file *copy = nullptr;
        BP_TRY(bp_file_create_temporary(&reader->selection, &copy, error));
        BP_TRY(bp_mat_decompress(&location->element, UINT64_MAX, copy, &matrix, error));
    }
    uint64_t offset = matrix.start;
    for (size_t i = 0; i <= header_element_count; i++)
        BP_TRY(bp_mat_read_element(&matrix, &offset, &parts[0], error));
    return location->encoding.is_complex ? bp_mat_read_element(&matrix, &offset, &parts[1], error) : BP_OK;
}

bp_status bp_mat_select(bp_reader *reader, size_t index, bp_error *error) {
    const bp_mat_location *location = (const bp_mat_location *)reader->locations.data + index;
    size_t count = bp_count_shape_elements(&reader->contents.selected->shape);
    mat_planes *stored = reader->state = BP_NEW(&reader->selection, mat_planes, 1);
    if (!stored)
        return bp_out_of_memory(error);
    reader->storage = (bp_storage){bp_encoding_from_type(bp_encoding_widen(&location->encoding)),
                                   .is_column_major = true, .is_thread_safe = true, .read_run = read_run};
    if (count == 0)
        return BP_OK;
    bp_mat_element parts[2];
    BP_TRY(find_parts(reader, location, parts, error));
    stored->file = parts[0].file;
    for (size_t part = 0; part <= location->encoding.is_complex; part++) {
        stored->start[part] = parts[part].start;
        stored->encoding[part] = bp_mat_get_encoding(parts[part].type);
        stored->encoding[part].is_swapped = parts[part].is_swapped;
        uint64_t size;
        if (!stored->encoding[part].kind || ckd_mul(&size, count, stored->encoding[part].bytes) ||
            parts[part].size != size)
            return bp_mat_fail_corrupt(error);
    }
    return BP_OK;
}

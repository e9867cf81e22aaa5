/* Parses the tagged data elements of a version 5 MAT file. */
#include "core/numeric.h"
#include "io/formats/mat.h"
#include <zlib.h>

constexpr size_t block_bytes = 64 << 10;

bp_status bp_mat_fail_corrupt(bp_error *error) {
    (void)bp_fail(error, BP_ERROR_DATA, "the MAT file is corrupt or truncated");
    return BP_ERROR_DATA;
}

bp_encoding bp_mat_get_encoding(bp_mat_type type) {
    static const bp_encoding encodings[] = {
        [BP_MAT_DOUBLE] = {.kind = 'f', 8}, [BP_MAT_SINGLE] = {.kind = 'f', 4},
        [BP_MAT_INT8] = {.kind = 'i', 1},   [BP_MAT_UINT8] = {.kind = 'u', 1},
        [BP_MAT_INT16] = {.kind = 'i', 2},  [BP_MAT_UINT16] = {.kind = 'u', 2},
        [BP_MAT_INT32] = {.kind = 'i', 4},  [BP_MAT_UINT32] = {.kind = 'u', 4},
        [BP_MAT_INT64] = {.kind = 'i', 8},  [BP_MAT_UINT64] = {.kind = 'u', 8}};
    return encodings[(size_t)type < BP_COUNT(encodings) ? type : 0];
}

bp_encoding bp_mat_get_class_encoding(bp_mat_class class) {
    static const bp_mat_type types[] = {[BP_MAT_DOUBLE_ARRAY] = BP_MAT_DOUBLE,
                                        BP_MAT_SINGLE,
                                        BP_MAT_INT8,
                                        BP_MAT_UINT8,
                                        BP_MAT_INT16,
                                        BP_MAT_UINT16,
                                        BP_MAT_INT32,
                                        BP_MAT_UINT32,
                                        BP_MAT_INT64,
                                        BP_MAT_UINT64};
    return bp_mat_get_encoding(types[(size_t)class < BP_COUNT(types) ? class : 0]);
}

bp_status bp_mat_read_words(const bp_mat_element *element, size_t count, uint32_t *words, bp_error *error) {
    if (count * sizeof *words > element->size)
        return bp_mat_fail_corrupt(error);
    BP_TRY(bp_file_read_at(element->file, element->start, words, count * sizeof *words, error));
    for (size_t i = 0; element->is_swapped && i < count; i++)
        words[i] = __builtin_bswap32(words[i]);
    return BP_OK;
}

bp_status bp_mat_read_element(const bp_mat_element *parent, uint64_t *offset, bp_mat_element *element,
                              bp_error *error) {
    uint32_t tag[2];
    *element = (bp_mat_element){parent->file, parent->is_swapped, .start = *offset, .size = sizeof tag};
    BP_TRY(bp_mat_read_words(element, 2, tag, error));
    bool is_small = tag[0] >> 16; /* small data element: size and type in tag[0], payload in tag[1] */
    element->type = (bp_mat_type)(tag[0] & 0xffff);
    element->start += is_small ? sizeof *tag : sizeof tag;
    element->size = is_small ? tag[0] >> 16 : tag[1];
    uint64_t end;
    if (ckd_add(&end, element->start, element->size) || end > parent->start + parent->size)
        return bp_mat_fail_corrupt(error);
    *offset = element->type == BP_MAT_COMPRESSED ? end : *offset + bp_round_up(end - *offset, sizeof tag);
    return BP_OK;
}

static bp_status inflate_to_file(const bp_mat_element *compressed, uint64_t max_bytes, bp_file *copy,
                                 bp_error *error) {
    unsigned char input[block_bytes], output[block_bytes];
    z_stream stream = {};
    int result = inflateInit(&stream);
    bp_status status = result == Z_OK ? BP_OK : bp_out_of_memory(error);
    for (uint64_t done = 0; result == Z_OK && status == BP_OK && stream.total_out < max_bytes;) {
        if (stream.avail_in == 0 && done < compressed->size) {
            stream.next_in = input;
            stream.avail_in = (uInt)bp_min_size(sizeof input, compressed->size - done);
            status =
                bp_file_read_at(compressed->file, compressed->start + done, input, stream.avail_in, error);
            done += stream.avail_in;
            continue;
        }
        size_t capacity = bp_min_size(sizeof output, max_bytes - stream.total_out);
        stream.next_out = output;
        stream.avail_out = (uInt)capacity;
        result = inflate(&stream, Z_NO_FLUSH);
        status = bp_file_append(copy, output, capacity - stream.avail_out, error);
        status = status == BP_OK ? bp_check_decompressed_size(copy->size, error) : status;
    }
    inflateEnd(&stream);
    if (result == Z_MEM_ERROR)
        return bp_out_of_memory(error);
    /* Some MATLAB versions omit the end of the stream, so Z_BUF_ERROR is left to the caller's size check. */
    bool is_valid = result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR;
    return status == BP_OK && !is_valid ? bp_mat_fail_corrupt(error) : status;
}

bp_status bp_mat_decompress(const bp_mat_element *compressed, uint64_t max_bytes, bp_file *copy,
                            bp_mat_element *content, bp_error *error) {
    uint64_t offset = copy->size;
    BP_TRY(inflate_to_file(compressed, max_bytes, copy, error));
    const bp_mat_element root = {copy, compressed->is_swapped,
                                 .size = max_bytes == UINT64_MAX ? copy->size : UINT64_MAX};
    BP_TRY(bp_mat_read_element(&root, &offset, content, error));
    return offset < copy->size ? bp_mat_fail_corrupt(error) : BP_OK;
}

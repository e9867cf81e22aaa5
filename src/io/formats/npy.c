#include "io/formats/npy.h"

#include "core/numeric.h"
#include "core/option.h"
#include "core/text.h"
#include <ctype.h>
#include <stdio.h>

static bp_status fail_corrupt(bp_error *error) {
    return bp_fail(error, BP_ERROR_DATA, "the .npy header is corrupt or truncated");
}

/* Returns the text after "'key':" in the header's dictionary, or "". */
static const char *find_value(const char *dictionary, const char *key) {
    const char *found = strstr(dictionary, key);
    const char *colon = found ? strchr(found, ':') : nullptr;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

/* Parses a quoted dtype string such as '<c8'. Returns its end, or nullptr. */
static const char *parse_dtype_string(const char *text, bp_encoding *encoding) {
    if ((text[0] != '\'' && text[0] != '"') || !text[1] || !strchr("<>|=", text[1]) || !text[2])
        return nullptr;
    char *end = nullptr;
    size_t bytes = strtoul(text + 3, &end, 10);
    bool is_complex = text[2] == 'c';
    *encoding = (bp_encoding){.kind = is_complex       ? 'f'
                                      : text[2] == 'b' ? 'u'
                                                       : text[2],
                              .bytes = is_complex ? bytes / 2 : bytes,
                              .is_complex = is_complex,
                              .is_swapped = text[1] == (BP_HOST_IS_BIG_ENDIAN ? '<' : '>')};
    return *end == text[0] && bp_encoding_is_supported(encoding) ? end + 1 : nullptr;
}

/* NumPy has no complex integers, so they are saved as records: [('re', '<i2'), ('im', '<i2')]. */
static bool parse_complex_record(const char *text, bp_encoding *encoding) {
    char names[2][16], codes[2][16];
    int length = 0;
    sscanf(text, "[('%15[^']', %15[^)]), ('%15[^']', %15[^)])]%n", names[0], codes[0], names[1], codes[1],
           &length);
    if (length == 0 || !bp_are_complex_parts(names[0], names[1]) || strcmp(codes[0], codes[1]) != 0 ||
        !parse_dtype_string(codes[0], encoding) || encoding->is_complex)
        return false;
    encoding->is_complex = true;
    return true;
}

static bp_status parse_type(const char *text, bp_encoding *encoding, bp_error *error) {
    if (!*text)
        return fail_corrupt(error);
    if (parse_dtype_string(text, encoding) || parse_complex_record(text, encoding))
        return BP_OK;
    const char *description = text[0] == '['                    ? "records"
                              : strncmp(text + 1, "|O", 2) == 0 ? "Python objects"
                                                                : "text, dates or another non-numeric type";
    return bp_fail(error, BP_ERROR_DATA, "the array holds %s; save a numeric array instead", description);
}

static bp_status parse_shape(const char *text, bp_shape *shape, bp_error *error) {
    if (*text++ != '(')
        return fail_corrupt(error);
    *shape = (bp_shape){};
    /* Python 2 appends L to long integers. */
    for (char *end = nullptr; isdigit((unsigned char)*(text += strspn(text, " ,L"))); text = end) {
        if (shape->rank == BP_MAX_RANK)
            return bp_fail(error, BP_ERROR_DATA, "the array exceeds the limit of %d axes", BP_MAX_RANK);
        shape->size[shape->rank++] = strtoull(text, &end, 10);
    }
    return *text == ')' ? BP_OK : fail_corrupt(error);
}

bp_status bp_npy_parse_header(const char *bytes, size_t size, bp_npy_header *header, bp_error *error) {
    const unsigned char *prefix = (const unsigned char *)bytes;
    if (size < 12 || memcmp(bytes, BP_NPY_MAGIC, BP_NPY_MAGIC_SIZE) != 0)
        return fail_corrupt(error);
    if (prefix[6] < 1 || prefix[6] > 3)
        return bp_fail(error, BP_ERROR_DATA, "unsupported .npy version %d; expected 1 to 3", prefix[6]);
    size_t start = prefix[6] == 1 ? 10 : 12, length = 0;
    for (size_t i = start; i-- > 8;)
        length = length << 8 | prefix[i];
    if (ckd_add(&header->size, start, length) || header->size > bp_min_size(size, BP_NPY_MAX_HEADER_SIZE))
        return fail_corrupt(error);

    char dictionary[BP_NPY_MAX_HEADER_SIZE];
    memcpy(dictionary, bytes + start, length);
    dictionary[length] = '\0';
    const char *order = find_value(dictionary, "fortran_order");
    header->is_column_major = strncmp(order, "True", 4) == 0;
    if (!header->is_column_major && strncmp(order, "False", 5) != 0)
        return fail_corrupt(error);
    BP_TRY(parse_type(find_value(dictionary, "descr"), &header->encoding, error));
    return parse_shape(find_value(dictionary, "shape"), &header->shape, error);
}

void bp_npy_format_header(const char *type, const bp_shape *shape, bool is_column_major,
                          char bytes[BP_NPY_WRITTEN_HEADER_SIZE]) {
    constexpr size_t prefix_size = 10;
    constexpr int dictionary_size = BP_NPY_WRITTEN_HEADER_SIZE - prefix_size;
    char text[BP_MESSAGE_SIZE] = "";
    bp_append_message(text, "{'descr': '%c%s', 'fortran_order': %s, 'shape': (",
                      BP_HOST_IS_BIG_ENDIAN ? '>' : '<', type, is_column_major ? "True" : "False");
    for (size_t axis = 0; axis < shape->rank; axis++)
        bp_append_message(text, "%zu, ", shape->size[axis]);
    bp_append_message(text, "), }%*s", dictionary_size, "");
    const unsigned char version_and_length[] = {1, 0, dictionary_size, 0};
    memcpy(bytes, BP_NPY_MAGIC, BP_NPY_MAGIC_SIZE); // NOLINT(bugprone-not-null-terminated-result)
    memcpy(bytes + BP_NPY_MAGIC_SIZE, version_and_length, sizeof version_and_length);
    memcpy(bytes + prefix_size, text, dictionary_size);
    bytes[BP_NPY_WRITTEN_HEADER_SIZE - 1] = '\n';
}

static bool detect_format([[maybe_unused]] const char *path, const char *head) {
    return memcmp(head, BP_NPY_MAGIC, BP_NPY_MAGIC_SIZE) == 0;
}

uint64_t bp_npy_get_file_size(bp_bytes head) {
    bp_npy_header header = {};
    if (bp_npy_parse_header(head.data, head.size, &header, nullptr) != BP_OK ||
        bp_check_value_count(&header.shape, nullptr) != BP_OK)
        return BP_NPY_MAX_HEADER_SIZE;
    return header.size + bp_count_shape_elements(&header.shape) * bp_encoding_get_size(&header.encoding);
}

/* A pipe cannot be read again, so a job processes the complete entries of a truncated one. */
static void drop_incomplete_entries(bp_reader *reader, uint64_t data_bytes, bp_npy_header *header) {
    size_t declared_bytes, *length = &header->shape.size[0];
    if (header->is_column_major || header->shape.rank == 0 ||
        !bp_compute_array_size(&header->shape, bp_encoding_get_size(&header->encoding), &declared_bytes) ||
        data_bytes >= declared_bytes || data_bytes < declared_bytes / *length)
        return;
    reader->declared_length = *length;
    *length = data_bytes / (declared_bytes / *length);
    bp_reader_add_note(reader, "%s is truncated: only %zu of the %zu entries of its first axis are complete",
                       reader->contents.name, *length, reader->declared_length);
}

bp_status bp_npy_attach(bp_reader *reader, const bp_file *file, bp_npy_header *header, bp_error *error) {
    char bytes[BP_NPY_MAX_HEADER_SIZE];
    size_t size = bp_min_size(file->size, sizeof bytes);
    BP_TRY(bp_file_read_at(file, 0, bytes, size, error));
    BP_TRY(bp_npy_parse_header(bytes, size, header, error));
    if (reader->is_piped && reader->request.is_for_job && file == reader->file)
        drop_incomplete_entries(reader, file->size - header->size, header);
    reader->storage = (bp_storage){.encoding = header->encoding, .is_column_major = header->is_column_major};
    return bp_storage_attach_file(reader, &header->shape, file, header->size, error);
}

static bp_status list_variables(bp_reader *reader, bp_error *error) {
    bp_npy_header header = {};
    BP_TRY(bp_npy_attach(reader, reader->file, &header, error));
    BP_TRY(bp_reader_add_variable(reader, "", &header.shape, &header.encoding, error));
    uint64_t end =
        header.size + bp_count_shape_elements(&header.shape) * bp_encoding_get_size(&header.encoding);
    if (end < reader->file->size && !reader->declared_length)
        bp_reader_add_note(
            reader,
            "%s: %s%llu bytes after the array are ignored; if more arrays were saved to this file, "
            "stack them into one",
            reader->contents.name, reader->is_piped ? "at least " : "",
            (unsigned long long)(reader->file->size - end));
    return BP_OK;
}

const bp_format bp_npy_format = {"NumPy .npy", detect_format, list_variables, nullptr};

/* Lists the arrays in a MAT file before version 7.3. matio is not used: it crashes on corrupt structs,
 * returns zeros for truncated data, and needs quadratic time to read a compressed array in parts. */
#include "io/formats/mat.h"

#include "core/numeric.h"
#include "core/text.h"

constexpr size_t max_name_size = 256;
constexpr size_t max_header_bytes = 1024; /* covers any supported array's flags, shape and name */
constexpr unsigned complex_flag = 0x800;

typedef struct mat_array_header {
    bp_mat_class class;
    bool is_complex, is_supported;
    bp_shape shape;
    size_t count; /* number of entries */
    char name[max_name_size];
    uint64_t end;
} mat_array_header;

static bool detect_format(const char *path, const char *head) {
    /* Version 4 has no signature, but begins with a small 32-bit integer. */
    return bp_mat_get_version(head) == BP_MAT_VERSION_5 ||
           (bp_has_extension(path, ".mat") && memchr(head, 0, 4));
}

static bp_status read_name(const bp_file *file, uint64_t offset, uint64_t size, char name[max_name_size],
                           bp_error *error) {
    memset(name, 0, max_name_size);
    return bp_file_read_at(file, offset, name, bp_min_size(size, max_name_size - 1), error);
}

/* Leaves header->is_supported false for text, sparse matrices and objects. */
static bp_status read_array_header(const bp_mat_element *matrix, mat_array_header *header, bp_error *error) {
    *header = (mat_array_header){.count = 1, .end = matrix->start};
    bp_mat_element field;
    uint32_t words[BP_MAX_RANK];
    if (matrix->type != BP_MAT_MATRIX || matrix->size == 0)
        return BP_OK;
    BP_TRY(bp_mat_read_element(matrix, &header->end, &field, error));
    BP_TRY(bp_mat_read_words(&field, 1, words, error));
    header->class = (bp_mat_class)(words[0] & 0xff);
    header->is_complex = words[0] & complex_flag;
    if (header->class != BP_MAT_CELL && header->class != BP_MAT_STRUCT &&
        !bp_mat_get_class_encoding(header->class).kind)
        return BP_OK;
    BP_TRY(bp_mat_read_element(matrix, &header->end, &field, error));
    if ((header->shape.rank = field.size / sizeof *words) > BP_MAX_RANK)
        return BP_OK;
    BP_TRY(bp_mat_read_words(&field, header->shape.rank, words, error));
    for (size_t axis = 0; axis < header->shape.rank; axis++)
        header->shape.size[axis] = words[axis];
    if (!bp_compute_array_size(&header->shape, 1, &header->count))
        header->count = SIZE_MAX;
    header->is_supported = true;
    BP_TRY(bp_mat_read_element(matrix, &header->end, &field, error));
    return read_name(field.file, field.start, field.size, header->name, error);
}

static bp_status add_array(bp_reader *reader, bp_mat_location location, const mat_array_header *header,
                           const char *name, bp_error *error) {
    location.encoding = bp_mat_get_class_encoding(header->class);
    location.encoding.is_complex = header->is_complex;
    bp_buffer_append(&reader->locations, &location, sizeof location);
    return bp_reader_add_variable(reader, name, &header->shape, &location.encoding, error);
}

bool bp_mat_check_entry_count(bp_reader *reader, const char *name, size_t count) {
    if (count > BP_MAX_STACK_ENTRIES)
        bp_reader_add_note(reader,
                           "'%s' is skipped: it has over %zu entries; concatenate them into one array", name,
                           BP_MAX_STACK_ENTRIES);
    return count <= BP_MAX_STACK_ENTRIES;
}

/* Lists an array, or recursively the arrays in a struct or cell, named in MATLAB's indexing syntax. */
static bp_status add_matrix(bp_reader *reader, const bp_mat_element *matrix, const char *name, int depth,
                            bool lists_real, bp_error *error) {
    mat_array_header header;
    BP_TRY(read_array_header(matrix, &header, error));
    if (!header.is_supported || depth > BP_MAT_MAX_DEPTH)
        return BP_OK;
    if (header.class > BP_MAT_STRUCT)
        return lists_real || header.is_complex
                   ? add_array(reader, (bp_mat_location){.element = *matrix}, &header, name, error)
                   : BP_OK;
    if (!bp_mat_check_entry_count(reader, name, header.count))
        return BP_OK;
    lists_real &= header.count <= BP_MAT_MAX_FULL_ENTRIES;

    bool is_cell = header.class == BP_MAT_CELL;
    bp_mat_element names = {.size = 1}, entry;
    uint32_t name_size = 1;
    if (!is_cell) {
        BP_TRY(bp_mat_read_element(matrix, &header.end, &entry, error));
        BP_TRY(bp_mat_read_words(&entry, 1, &name_size, error));
        BP_TRY(bp_mat_read_element(matrix, &header.end, &names, error));
    }
    for (size_t i = 0; i < header.count && name_size > 0 && name_size <= names.size; i++)
        for (uint64_t offset = 0; offset + name_size <= names.size; offset += name_size) {
            char entry_name[BP_MESSAGE_SIZE] = "", field[max_name_size] = "";
            if (!is_cell)
                BP_TRY(read_name(names.file, names.start + offset, name_size, field, error));
            bp_append_message(entry_name,
                              is_cell            ? "%s{%zu}"
                              : header.count > 1 ? "%s(%zu)"
                                                 : "%s",
                              name, i + 1);
            bp_append_message(entry_name, "%s%s", is_cell ? "" : ".", field);
            BP_TRY(bp_mat_read_element(matrix, &header.end, &entry, error));
            BP_TRY(add_matrix(reader, &entry, entry_name, depth + 1, lists_real, error));
        }
    return BP_OK;
}

/* A compressed numeric array is decompressed only when selected; a struct or cell must be, to list it. */
static bp_status add_variable(bp_reader *reader, const bp_mat_element *stored, bp_file **scratch,
                              bp_error *error) {
    bool is_compressed = stored->type == BP_MAT_COMPRESSED;
    bp_mat_element matrix = *stored;
    mat_array_header header;
    if (is_compressed && !*scratch)
        BP_TRY(bp_file_create_temporary(&reader->arena, scratch, error));
    if (is_compressed)
        BP_TRY(bp_mat_decompress(stored, max_header_bytes, *scratch, &matrix, error));
    BP_TRY(read_array_header(&matrix, &header, error));
    if (!header.is_supported || !*header.name) /* The unnamed variable is MATLAB's subsystem data. */
        return BP_OK;
    if (header.class > BP_MAT_STRUCT)
        return add_array(reader, (bp_mat_location){.element = *stored}, &header, header.name, error);
    if (!bp_mat_check_entry_count(reader, header.name, header.count))
        return BP_OK;
    if (is_compressed)
        BP_TRY(bp_mat_decompress(stored, UINT64_MAX, *scratch, &matrix, error));
    return add_matrix(reader, &matrix, header.name, 0, true, error);
}

/* Lists the version 4 variable at `*offset`, and advances `*offset` past it. */
static bp_status add_version_4_variable(bp_reader *reader, const bp_mat_element *root, uint64_t *offset,
                                        bp_error *error) {
    static const bp_mat_type types[10] = {BP_MAT_DOUBLE, BP_MAT_SINGLE, BP_MAT_INT32,
                                          BP_MAT_INT16,  BP_MAT_UINT16, BP_MAT_UINT8};
    enum { CODE, ROWS, COLUMNS, IS_COMPLEX, NAME_BYTES, WORD_COUNT };
    uint32_t words[WORD_COUNT];
    bp_mat_element values = {root->file, root->is_swapped, .start = *offset, .size = sizeof words};
    BP_TRY(bp_mat_read_words(&values, WORD_COUNT, words, error));
    mat_array_header header = {BP_MAT_DOUBLE_ARRAY, words[IS_COMPLEX] != 0,
                               .shape = {2, {words[ROWS], words[COLUMNS]}}};
    BP_TRY(read_name(root->file, *offset + sizeof words, words[NAME_BYTES], header.name, error));
    /* The decimal digits of the type code are: byte order, 0, data type, and 0 for a numeric matrix. */
    values.type = types[words[CODE] / 10 % 10];
    values.start += sizeof words + words[NAME_BYTES];
    size_t plane_size;
    if (!values.type || words[CODE] >= 2000 ||
        !bp_compute_array_size(&header.shape, bp_mat_get_encoding(values.type).bytes, &plane_size) ||
        ckd_mul(offset, plane_size, 1 + header.is_complex) || ckd_add(offset, *offset, values.start) ||
        *offset > root->size)
        return bp_mat_fail_corrupt(error);
    values.size = plane_size;
    bp_mat_location location = {values, .is_version_4 = true};
    return words[CODE] % 10 ? BP_OK : add_array(reader, location, &header, header.name, error);
}

static bp_status list_variables(bp_reader *reader, bp_error *error) {
    char header[BP_MAT_HEADER_SIZE] = {};
    BP_TRY(bp_file_read_at(reader->file, 0, header, bp_min_size(sizeof header, reader->file->size), error));
    bool is_version_4 = bp_mat_get_version(header) != BP_MAT_VERSION_5;
    bool is_big_endian = is_version_4 ? header[2] != 0 : bp_mat_is_big_endian(header);
    const bp_mat_element root = {reader->file, is_big_endian != BP_HOST_IS_BIG_ENDIAN,
                                 .size = reader->file->size};
    bp_file *scratch = nullptr;
    for (uint64_t offset = is_version_4 ? 0 : sizeof header; offset + BP_MAT_TAG_SIZE <= root.size;) {
        if (is_version_4) {
            BP_TRY(add_version_4_variable(reader, &root, &offset, error));
            continue;
        }
        bp_mat_element variable;
        BP_TRY(bp_mat_read_element(&root, &offset, &variable, error));
        if (variable.size == 0)
            return bp_mat_fail_corrupt(error);
        BP_TRY(add_variable(reader, &variable, &scratch, error));
    }
    return BP_OK;
}

const bp_format bp_mat_format = {"MATLAB", detect_format, list_variables, bp_mat_select};

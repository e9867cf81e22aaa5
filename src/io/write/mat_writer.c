/* Writes a table as a MAT file: each column becomes a column vector of doubles or a cell array. */
#include "core/numeric.h"
#include "core/text.h"
#include "io/formats/mat.h"
#include "io/write/binary.h"

constexpr size_t tag_size = BP_MAT_TAG_SIZE;
constexpr size_t max_variable_bytes = INT32_MAX - 1024;

static void add_words(bp_buffer *bytes, uint32_t first, uint32_t second) {
    bp_buffer_append(bytes, (uint32_t[]){first, second}, tag_size);
}

static void add_padding(bp_buffer *bytes) {
    bp_buffer_append(bytes, (char[tag_size]){}, bp_round_up(bytes->size, tag_size) - bytes->size);
}

/* Appends a matrix header. `content_size` is the size in bytes of what follows, with tags and padding. */
static void add_array_header(bp_buffer *bytes, bp_mat_class class, const char *name, size_t rows,
                             size_t columns, size_t content_size) {
    add_words(bytes, BP_MAT_MATRIX,
              (uint32_t)(5 * tag_size + bp_round_up(strlen(name), tag_size) + content_size));
    add_words(bytes, BP_MAT_UINT32, tag_size);
    add_words(bytes, class, 0);
    add_words(bytes, BP_MAT_INT32, tag_size);
    add_words(bytes, (uint32_t)rows, (uint32_t)columns);
    add_words(bytes, BP_MAT_INT8, (uint32_t)strlen(name));
    bp_buffer_append_text(bytes, name);
    add_padding(bytes);
}

/* Reads the next cell of `spool`, and encodes it in `bytes` as a row vector. */
static bp_status encode_next_cell(const bp_spool *spool, bp_buffer *cell, bp_buffer *bytes, bp_error *error) {
    BP_TRY(bp_spool_read_cell(spool, cell, error));
    bool is_list = spool->column->type == BP_COLUMN_LIST;
    size_t count = is_list ? cell->size / sizeof(double) : 0;
    for (size_t offset = 0; !is_list && offset < cell->size; count++)
        bp_decode_utf8(cell, &offset);
    bytes->size = 0;
    add_array_header(bytes, is_list ? BP_MAT_DOUBLE_ARRAY : BP_MAT_CHAR, "", 1, count,
                     tag_size + bp_round_up(cell->size, tag_size));
    add_words(bytes, is_list ? BP_MAT_DOUBLE : BP_MAT_UTF8, (uint32_t)cell->size);
    bp_buffer_append(bytes, cell->data, cell->size);
    add_padding(bytes);
    return bp_buffer_check(bytes, error);
}

static bp_status write_bytes(void *output, const void *bytes, size_t size, bp_error *error) {
    return bp_output_write(output, bytes, size, error);
}

static bp_status write_column(bp_output *output, const bp_spool *spool, bp_buffer *cell, bp_buffer *bytes,
                              bp_error *error) {
    const bp_column *column = spool->column;
    bool is_number = bp_is_numeric_column(column);
    size_t size = is_number ? tag_size + spool->row_count * sizeof(double) : 0;
    for (size_t row = 0; !is_number && row < spool->row_count; row++, size += bytes->size)
        BP_TRY(encode_next_cell(spool, cell, bytes, error));
    if (fseek(spool->file, 0, SEEK_SET) != 0)
        return bp_blame(error, bp_fail_errno(error, "write"), output->name);
    if (size > max_variable_bytes)
        return bp_fail(error, BP_ERROR_DATA,
                       "%s: column %s is over the 2 GB that a MAT file allows; write .npz or CSV",
                       output->name, column->name);
    bytes->size = 0;
    add_array_header(bytes, is_number ? BP_MAT_DOUBLE_ARRAY : BP_MAT_CELL, column->name, spool->row_count, 1,
                     size);
    if (is_number)
        add_words(bytes, BP_MAT_DOUBLE, (uint32_t)(size - tag_size));
    BP_TRY(bp_buffer_check(bytes, error));
    BP_TRY(write_bytes(output, bytes->data, bytes->size, error));
    if (is_number)
        return bp_spool_copy(spool, write_bytes, output, error);
    for (size_t row = 0; row < spool->row_count; row++) {
        BP_TRY(encode_next_cell(spool, cell, bytes, error));
        BP_TRY(write_bytes(output, bytes->data, bytes->size, error));
    }
    return BP_OK;
}

bp_status bp_write_mat(bp_table *table, const bp_spool *spools, bp_error *error) {
    char header[BP_MESSAGE_SIZE] = "";
    const uint16_t version_tag[] = {BP_MAT_VERSION_5, 'M' << 8 | 'I'};
    bp_append_message(header, BP_MAT_SIGNATURE " %-*s", BP_MAT_HEADER_SIZE, bp_version());
    memcpy(header + BP_MAT_HEADER_SIZE - sizeof version_tag, version_tag, sizeof version_tag);
    bp_status status = bp_output_write(table->output, header, BP_MAT_HEADER_SIZE, error);
    bp_buffer cell = {}, bytes = {};
    for (size_t i = 0; i < table->columns.count && status == BP_OK; i++)
        status = write_column(table->output, &spools[i], &cell, &bytes, error);
    bp_buffer_free(&cell);
    bp_buffer_free(&bytes);
    return status;
}

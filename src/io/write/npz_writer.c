/* Writes a table as a NumPy .npz file. Text becomes a string array, and lists a NaN-padded matrix. */
#include "core/numeric.h"
#include "core/text.h"
#include "io/formats/npy.h"
#include "io/library.h"
#include "io/write/binary.h"
#include <archive.h>
#include <archive_entry.h>

// clang-format off
#define ARCHIVE_WRITE_SYMBOLS(X)                                                                                   \
    X(archive_entry_free) X(archive_entry_new) X(archive_entry_set_mode) X(archive_entry_set_pathname)       \
    X(archive_entry_set_size) X(archive_error_string) X(archive_write_close) X(archive_write_data)           \
    X(archive_write_free) X(archive_write_header) X(archive_write_new) X(archive_write_open)                 \
    X(archive_write_set_bytes_per_block) X(archive_write_set_format_zip)                                     \
    X(archive_write_zip_set_compression_store)
// clang-format on
BP_DEFINE_LIBRARY(libarchive, BP_ARCHIVE_LIBRARY, ARCHIVE_WRITE_SYMBOLS);

typedef struct zip_writer {
    struct archive *archive;
    bp_output *output;
    bp_error failure; /* first error from `output` */
} zip_writer;

/* Records a write error instead of returning it, because libarchive leaks memory after one. */
static la_ssize_t write_output([[maybe_unused]] struct archive *archive, void *context, const void *bytes,
                               size_t size) {
    zip_writer *file = context;
    if (file->failure.status == BP_OK)
        (void)bp_output_write(file->output, bytes, size, &file->failure);
    return (la_ssize_t)size;
}

static bp_status fail_zip(const zip_writer *file, bp_error *error) {
    if (file->failure.status != BP_OK)
        return bp_fail(error, file->failure.status, "%s", file->failure.message);
    return bp_fail(error, BP_ERROR_IO, "%s: %s", file->output->name,
                   libarchive.archive_error_string(file->archive));
}

static bp_status write_data(void *context, const void *bytes, size_t size, bp_error *error) {
    const zip_writer *file = context;
    bool is_written =
        size == 0 || libarchive.archive_write_data(file->archive, bytes, size) == (la_ssize_t)size;
    return is_written && file->failure.status == BP_OK ? BP_OK : fail_zip(file, error);
}

static bp_status begin_member(zip_writer *file, const char *name, const char *type, const bp_shape *shape,
                              size_t row_bytes, bp_error *error) {
    char path[BP_MESSAGE_SIZE] = "", header[BP_NPY_WRITTEN_HEADER_SIZE];
    bp_append_message(path, "%s.npy", name);
    struct archive_entry *entry = libarchive.archive_entry_new();
    if (!entry)
        return bp_out_of_memory(error);
    libarchive.archive_entry_set_pathname(entry, path);
    libarchive.archive_entry_set_mode(entry, AE_IFREG | 0644);
    libarchive.archive_entry_set_size(entry, (la_int64_t)(sizeof header + shape->size[0] * row_bytes));
    int result = libarchive.archive_write_header(file->archive, entry);
    libarchive.archive_entry_free(entry);
    bp_npy_format_header(type, shape, false, header);
    return result < ARCHIVE_WARN ? fail_zip(file, error) : write_data(file, header, sizeof header, error);
}

/* Pads `cell` to `width` doubles or UTF-32 code points in `row`. */
static void pad_cell(const bp_buffer *cell, bool is_list, size_t width, bp_buffer *row) {
    const double missing = NAN;
    row->size = 0;
    bp_buffer_append(row, cell->data, is_list ? cell->size : 0);
    while (is_list && !row->failed && row->size < width * sizeof missing)
        bp_buffer_append(row, &missing, sizeof missing);
    for (size_t offset = 0, i = 0; !is_list && i < width; i++) {
        uint32_t code_point = offset < cell->size ? bp_decode_utf8(cell, &offset) : 0;
        bp_buffer_append(row, &code_point, sizeof code_point);
    }
}

static bp_status write_column(zip_writer *file, const bp_spool *spool, bp_buffer scratch[2],
                              bp_error *error) {
    const bp_column *column = spool->column;
    bp_shape shape = {1, {spool->row_count}};
    if (bp_is_numeric_column(column)) {
        BP_TRY(
            begin_member(file, column->name, column->type == BP_COLUMN_REAL ? "f8" : "i8", &shape, 8, error));
        return bp_spool_copy(spool, write_data, file, error);
    }
    bool is_list = column->type == BP_COLUMN_LIST;
    size_t width = is_list ? spool->max_cell_size / sizeof(double) : bp_max_size(spool->max_cell_size, 1);
    char type[BP_MESSAGE_SIZE] = "";
    bp_append_message(type, is_list ? "f%zu" : "U%zu", is_list ? sizeof(double) : width);
    if (is_list)
        shape.size[shape.rank++] = width;
    BP_TRY(begin_member(file, column->name, type, &shape, width * (is_list ? 8 : 4), error));
    for (size_t row = 0; row < spool->row_count; row++) {
        BP_TRY(bp_spool_read_cell(spool, &scratch[0], error));
        pad_cell(&scratch[0], is_list, width, &scratch[1]);
        BP_TRY(bp_buffer_check(&scratch[1], error));
        BP_TRY(write_data(file, scratch[1].data, scratch[1].size, error));
    }
    return BP_OK;
}

bp_status bp_prepare_npz(bp_error *error) { return bp_library_load(&libarchive_library, error); }

bp_status bp_write_npz(bp_table *table, const bp_spool *spools, bp_error *error) {
    zip_writer file = {.archive = libarchive.archive_write_new(), .output = table->output};
    if (!file.archive)
        return bp_out_of_memory(error);
    libarchive.archive_write_set_format_zip(file.archive);
    libarchive.archive_write_zip_set_compression_store(file.archive);
    libarchive.archive_write_set_bytes_per_block(file.archive, 0);
    bp_status status = libarchive.archive_write_open(file.archive, &file, nullptr, write_output, nullptr) < 0
                           ? fail_zip(&file, error)
                           : BP_OK;
    bp_buffer scratch[2] = {};
    for (size_t i = 0; i < table->columns.count && status == BP_OK; i++)
        status = write_column(&file, &spools[i], scratch, error);
    if (status == BP_OK &&
        (libarchive.archive_write_close(file.archive) != ARCHIVE_OK || file.failure.status != BP_OK))
        status = fail_zip(&file, error);
    libarchive.archive_write_free(file.archive);
    bp_buffer_free(&scratch[0]);
    bp_buffer_free(&scratch[1]);
    return status;
}

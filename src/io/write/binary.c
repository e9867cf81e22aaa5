#include "io/write/binary.h"

#include "core/numeric.h"
#include <unistd.h>

static void close_stream(void *file) { fclose(file); }

static bp_status fail_spool(bp_error *error) { return bp_fail_temporary_file(error, "use"); }

static bp_status open_spool(bp_spool *spool, bp_arena *arena, bp_error *error) {
    bp_file *file = nullptr;
    BP_TRY(bp_file_create_temporary(arena, &file, error));
    if (!(spool->file = fdopen(file->descriptor, "w+")))
        return fail_spool(error);
    file->descriptor = -1; /* now owned by the FILE */
    return bp_arena_adopt(arena, spool->file, close_stream) ? BP_OK : bp_out_of_memory(error);
}

static bp_status finalise_table(void *context, bp_error *error) {
    bp_table *table = context;
    const bp_spool *spools = table->state;
    for (size_t i = 0; i < table->columns.count; i++)
        if (fflush(spools[i].file) != 0 || fseek(spools[i].file, 0, SEEK_SET) != 0)
            return fail_spool(error);
    return (table->format == BP_TABLE_NPZ ? bp_write_npz : bp_write_mat)(table, spools, error);
}

bp_status bp_binary_open(bp_table *table, bp_error *error) {
    bp_arena *arena = table->output->arena;
    if (isatty(table->output->descriptor))
        return bp_fail(error, BP_ERROR_USAGE, "a binary table cannot be written to a terminal; give -o FILE");
    if (table->format == BP_TABLE_NPZ)
        BP_TRY(bp_prepare_npz(error));
    bp_spool *spools = table->state = BP_NEW(arena, bp_spool, table->columns.count);
    for (size_t i = 0; spools && i < table->columns.count; i++) {
        spools[i].column = &table->columns.column[i];
        BP_TRY(open_spool(&spools[i], arena, error));
    }
    table->output->finalise = finalise_table;
    return bp_arena_status(arena, error);
}

/* MAT files get integers as doubles, because MATLAB's mixed arithmetic rounds results to the integer type. */
static void add_numbers(const bp_table *table, const bp_spool *spool, const char *rows, size_t count) {
    constexpr size_t block_length = 512;
    bool needs_conversion = table->format == BP_TABLE_MAT && spool->column->type == BP_COLUMN_INTEGER;
    union {
        int64_t integer;
        double real;
    } block[block_length];
    const char *field = rows + spool->column->offset;
    for (size_t length = 0; (length = bp_min_size(count, block_length)) > 0; count -= length) {
        for (size_t i = 0; i < length; i++, field += table->columns.row_size) {
            memcpy(&block[i], field, sizeof *block);
            if (needs_conversion)
                block[i].real = (double)block[i].integer;
        }
        fwrite(block, sizeof *block, length, spool->file);
    }
}

static void add_cell(bp_spool *spool, const char *row) {
    const void *field = row + spool->column->offset;
    const bp_list *list = spool->column->type == BP_COLUMN_LIST ? field : nullptr;
    const char *text = list ? nullptr : bp_get_cell_text(spool->column, row);
    uint64_t length =
        list ? bp_min_size((size_t)list->count, BP_LIST_CAPACITY) * sizeof(double) : strlen(text);
    spool->max_cell_size = bp_max_size(spool->max_cell_size, length);
    fwrite(&length, sizeof length, 1, spool->file);
    fwrite(list ? (const void *)list->values : text, 1, length, spool->file);
}

bp_status bp_binary_add(bp_table *table, const bp_buffer *rows, bp_error *error) {
    size_t count = rows->size / table->columns.row_size;
    for (bp_spool *spools = table->state, *spool = spools; count > 0 && spool < spools + table->columns.count;
         spool++) {
        spool->row_count += count;
        if (bp_is_numeric_column(spool->column))
            add_numbers(table, spool, rows->data, count);
        else
            for (size_t i = 0; i < count; i++)
                add_cell(spool, rows->data + i * table->columns.row_size);
        if (ferror(spool->file))
            return fail_spool(error);
    }
    return BP_OK;
}

static bp_status read_bytes(const bp_spool *spool, void *bytes, size_t size, bp_error *error) {
    return fread(bytes, 1, size, spool->file) == size ? BP_OK : fail_spool(error);
}

bp_status bp_spool_read_cell(const bp_spool *spool, bp_buffer *cell, bp_error *error) {
    uint64_t length = 0;
    BP_TRY(read_bytes(spool, &length, sizeof length, error));
    cell->size = 0;
    if (!bp_buffer_reserve(cell, length))
        return bp_out_of_memory(error);
    cell->size = length;
    return read_bytes(spool, cell->data, length, error);
}

bp_status bp_spool_copy(const bp_spool *spool, bp_status (*write)(void *, const void *, size_t, bp_error *),
                        void *context, bp_error *error) {
    char bytes[1 << 16];
    for (size_t remaining = spool->row_count * sizeof(double), size = 0; remaining > 0; remaining -= size) {
        size = bp_min_size(remaining, sizeof bytes);
        BP_TRY(read_bytes(spool, bytes, size, error));
        BP_TRY(write(context, bytes, size, error));
    }
    return BP_OK;
}

uint32_t bp_decode_utf8(const bp_buffer *text, size_t *offset) {
    const unsigned char *bytes = (const unsigned char *)text->data;
    uint32_t code = bytes[(*offset)++];
    int trailing_count = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : code >= 0xc0 ? 1 : 0;
    for (code &= trailing_count ? 0x3fU >> trailing_count : 0xff; trailing_count > 0 && *offset < text->size;
         trailing_count--)
        code = code << 6 | (bytes[(*offset)++] & 0x3f);
    return code;
}

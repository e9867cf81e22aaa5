/* Reader for headerless samples, from a pipe, a file or the consecutive files of one capture. */
#include "core/text.h"
#include "io/read/extents.h"
#include <beampath/layout.h>
#include <math.h>
#include <sys/stat.h>

/* The maximum frame size in the widest encoding. */
constexpr size_t max_entry_bytes = 1 << 30;

typedef struct raw_stream {
    bp_buffer window;
    size_t entry_bytes;
    bool has_ended;
} raw_stream;

static bp_status advance_stream(bp_reader *reader, size_t *count, bp_error *error) {
    raw_stream *state = reader->state;
    size_t size = state->has_ended ? 0 : *count * state->entry_bytes;
    char *window = bp_buffer_reserve(&state->window, size);
    if (!window)
        return bp_out_of_memory(error);
    BP_TRY(bp_file_read_next(reader->file, window, &size, error));
    state->has_ended = size < *count * state->entry_bytes;
    *count = size / state->entry_bytes;
    reader->trailing_bytes += size % state->entry_bytes;
    bp_storage_attach_memory(reader, window);
    return BP_OK;
}

static bp_status parse_shape(const char *text, bp_shape *shape, bp_error *error) {
    double sizes[BP_MAX_RANK - 1];
    shape->rank = bp_parse_numbers(text, strchr(text, 'x') ? 'x' : ',', sizes, BP_MAX_RANK - 1);
    bool is_valid = shape->rank > 0;
    for (size_t axis = 0; axis < shape->rank && is_valid; axis++) {
        is_valid = sizes[axis] >= 1 && sizes[axis] <= max_entry_bytes && sizes[axis] == floor(sizes[axis]);
        shape->size[axis] = is_valid ? (size_t)sizes[axis] : 0;
    }
    return is_valid
               ? BP_OK
               : bp_fail(error, BP_ERROR_USAGE, "--shape: '%s' is not a list of sizes such as 4,4,512", text);
}

static bp_status open_stream(bp_reader *reader, size_t entry_bytes, bp_error *error) {
    raw_stream *state = reader->state = BP_NEW(&reader->arena, raw_stream, 1);
    if (!state || !bp_arena_adopt(&reader->arena, &state->window, bp_buffer_free))
        return bp_out_of_memory(error);
    state->entry_bytes = entry_bytes;
    reader->storage.advance = advance_stream;
    reader->contents.is_stream = true;
    return BP_OK;
}

/* Lists the array that `total_bytes` hold, and sets `*entry_bytes` to the size of one entry of its first
 * axis. */
static bp_status add_variable(bp_reader *reader, uint64_t total_bytes, size_t *entry_bytes, bp_error *error) {
    const char *type = bp_get_option_text(reader->request.options, "raw");
    const char *sizes = bp_get_option_text(reader->request.options, "shape");
    bp_encoding *encoding = &reader->storage.encoding;
    if (!bp_parse_sample_type(type, encoding))
        return bp_fail(error, BP_ERROR_USAGE,
                       "--raw: '%s' is not a sample type such as cf32, ci16, ci16_be or cu8", type);
    bp_shape entry = reader->request.raw_shape, shape = {1, {0}};
    if (sizes)
        BP_TRY(parse_shape(sizes, &entry, error));
    for (size_t axis = 0; axis < entry.rank; axis++)
        shape.size[shape.rank++] = entry.size[axis];
    if (!bp_compute_array_size(&entry, bp_encoding_get_size(encoding), entry_bytes) ||
        *entry_bytes > max_entry_bytes)
        return bp_fail(error, BP_ERROR_USAGE, "--shape: a frame of %s samples exceeds the limit of %zu bytes",
                       bp_shape_text(&entry, (char[BP_MESSAGE_SIZE]){}), max_entry_bytes);
    shape.size[0] = total_bytes / *entry_bytes;
    reader->trailing_bytes = total_bytes % *entry_bytes;
    return bp_reader_add_variable(reader, "", &shape, encoding, error);
}

static bp_status list_variables(bp_reader *reader, bp_error *error) {
    size_t entry_bytes = 1;
    BP_TRY(add_variable(reader, reader->file->size, &entry_bytes, error));
    if (!reader->file->is_seekable)
        return open_stream(reader, entry_bytes, error);
    return bp_storage_attach_file(reader, &reader->contents.variables->shape, reader->file, 0, error);
}

/* A file that ends inside an entry is either continued by the next file or truncated. It counts as continued
 * if the total is whole entries, or if the sizes are those of a recorder with a file size limit. */
static bp_status check_boundaries(bp_reader *reader, const char *const *paths, const uint64_t *sizes,
                                  size_t count, size_t entry_bytes, bp_error *error) {
    size_t index = 0;
    while (index + 1 < count && sizes[index] % entry_bytes == 0)
        index++;
    if (index + 1 == count && reader->request.joins_raw_files)
        return BP_OK;
    bool has_size_limit = count > 2 && sizes[count - 1] < sizes[0];
    for (size_t i = 1; i + 1 < count; i++)
        has_size_limit &= sizes[i] == sizes[0];
    if (index + 1 < count && reader->trailing_bytes > 0 && !has_size_limit)
        return bp_fail(
            error, BP_ERROR_DATA,
            "%s ends %zu bytes into a frame or sample of %zu bytes, and the files together do not "
            "fill whole ones; process them separately, or pipe them through cat if they are one capture",
            paths[index], (size_t)(sizes[index] % entry_bytes), entry_bytes);
    bp_reader_add_note(reader, "reading the %zu files as consecutive parts of one capture", count);
    return BP_OK;
}

bp_status bp_raw_try_join(bp_reader *reader, const char *const *paths, size_t count, bp_error *error) {
    const bp_settings *options = reader->request.options;
    uint64_t *sizes = BP_NEW(&reader->arena, uint64_t, count), total_bytes = 0;
    if (!sizes)
        return bp_out_of_memory(error);
    bool should_join = reader->request.joins_raw_files;
    for (size_t i = 0; i < count; i++) {
        struct stat info;
        if (stat(paths[i], &info) != 0 || !S_ISREG(info.st_mode))
            return bp_fail(error, BP_ERROR_IO,
                           "%s: one of several raw inputs must be an existing regular file", paths[i]);
        total_bytes += sizes[i] = (uint64_t)info.st_size;
        should_join |= !reader->request.is_for_job && sizes[i] != sizes[0];
    }
    if (!should_join || bp_settings_flag(options, "iq-pairs") || bp_settings_has(options, "imag"))
        return BP_OK;
    reader->format = &bp_raw_format;
    reader->contents.format = bp_raw_format.name;
    for (size_t i = 0; i < count; i++) {
        bp_reader_add_source(reader, paths[i]);
        BP_TRY(bp_storage_append_extent(reader, (bp_extent){.path = paths[i], .size = sizes[i]}, error));
    }
    size_t entry_bytes = 1;
    BP_TRY(add_variable(reader, total_bytes, &entry_bytes, error));
    return check_boundaries(reader, paths, sizes, count, entry_bytes, error);
}

const bp_format bp_raw_format = {"raw", nullptr, list_variables, nullptr};

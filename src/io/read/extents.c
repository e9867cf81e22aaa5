#include "io/read/extents.h"

#include "core/numeric.h"

/* Binary search for the last extent that starts at or before `position`. */
static const bp_extent *find_extent(const bp_buffer *list, uint64_t position) {
    const bp_extent *extents = (const bp_extent *)list->data;
    size_t low = 0, high = list->size / sizeof *extents;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (extents[middle].start <= position)
            low = middle;
        else
            high = middle;
    }
    return &extents[low];
}

static bp_status read_extent(const bp_extent *extent, uint64_t offset, void *bytes, size_t size,
                             bp_error *error) {
    if (extent->file)
        return bp_file_read_at(extent->file, extent->offset + offset, bytes, size, error);
    bp_arena arena = {};
    bp_file *file = nullptr;
    bp_status status = bp_file_open(&arena, extent->path, &file, error);
    if (status == BP_OK)
        status = bp_file_read_at(file, extent->offset + offset, bytes, size, error);
    bp_arena_free(&arena);
    return bp_blame(error, status, extent->path);
}

static bp_status read_run(bp_reader *reader, size_t first, size_t count, void *stored, bp_error *error) {
    size_t value_size = bp_encoding_get_size(&reader->storage.encoding), size = count * value_size;
    const bp_extent *extent = find_extent(reader->storage.context, first * value_size);
    for (size_t done = 0, length = 0; done < size; done += length, extent++) {
        uint64_t offset = first * value_size + done - extent->start;
        length = bp_min_size(size - done, extent->size - offset);
        BP_TRY(read_extent(extent, offset, (char *)stored + done, length, error));
    }
    return BP_OK;
}

bp_status bp_storage_append_extent(bp_reader *reader, bp_extent extent, bp_error *error) {
    bp_storage *storage = &reader->storage;
    if (!storage->context)
        storage->context = bp_buffer_create(&reader->arena);
    if (!storage->context)
        return bp_out_of_memory(error);
    storage->read_run = read_run;
    storage->is_thread_safe = true;
    bp_buffer *list = storage->context;
    const bp_extent *last = list->size ? (const bp_extent *)(list->data + list->size) - 1 : nullptr;
    extent.start = last ? last->start + last->size : 0;
    bp_buffer_append(list, &extent, sizeof extent);
    return bp_buffer_check(list, error);
}

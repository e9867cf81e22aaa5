/* Reads a hyperslab of a stored array tile by tile: fetch, decode, then scatter to the destination. */
#include "core/numeric.h"
#include "core/parallel.h"
#include "io/read/reader.h"
#include "io/strided.h"
#include <stdatomic.h>

constexpr size_t tile_bytes = 512 << 10; /* stays in L2 cache across the three steps */
constexpr size_t max_gap_bytes = 2048;   /* reading through a gap this long costs about one system call */
constexpr size_t max_span_bytes = 64 << 10;
constexpr size_t min_contiguous_values = 32; /* fills whole cache lines when transposing */
constexpr size_t min_tiles_per_thread = 8;
constexpr size_t max_decompressed_mb = 4096;

static bp_status read_from_file(bp_reader *reader, size_t first, size_t count, void *stored,
                                bp_error *error) {
    const bp_storage *storage = &reader->storage;
    size_t size = bp_encoding_get_size(&storage->encoding);
    return bp_file_read_at(storage->file, storage->offset + first * size, stored, count * size, error);
}

static bp_status read_from_memory(bp_reader *reader, size_t first, size_t count, void *stored,
                                  [[maybe_unused]] bp_error *error) {
    size_t size = bp_encoding_get_size(&reader->storage.encoding);
    memcpy(stored, reader->storage.memory + first * size, count * size);
    return BP_OK;
}

bp_status bp_storage_attach_file(bp_reader *reader, const bp_shape *shape, const bp_file *file,
                                 uint64_t offset, bp_error *error) {
    bp_storage *storage = &reader->storage;
    size_t expected, actual = offset < file->size ? file->size - offset : 0;
    if (!bp_compute_array_size(shape, bp_encoding_get_size(&storage->encoding), &expected))
        return bp_fail(error, BP_ERROR_DATA, "the file is truncated or corrupt: the array's size overflows");
    if (expected > actual)
        return bp_fail(error, BP_ERROR_DATA, "the file is truncated: it has %zu of its %zu bytes of data",
                       actual, expected);
    storage->file = file;
    storage->offset = offset;
    storage->read_run = read_from_file;
    storage->is_thread_safe = true;
    return BP_OK;
}

void bp_storage_attach_memory(bp_reader *reader, const void *stored) {
    reader->storage.memory = stored;
    reader->storage.read_run = read_from_memory;
    reader->storage.is_thread_safe = true;
}

bp_status bp_check_decompressed_size(uint64_t bytes, bp_error *error) {
    if (bytes >> 20 < max_decompressed_mb)
        return BP_OK;
    return bp_fail(
        error, BP_ERROR_DATA,
        "the array decompresses to %llu MB, and the limit is %zu MB; save it without compression, or as HDF5",
        (unsigned long long)(bytes >> 20), max_decompressed_mb);
}

/* Reads `count` runs of `length` values, `step` values apart. Coalesces nearby runs into one read. */
static bp_status read_runs(bp_reader *reader, size_t first, size_t length, size_t step, size_t count,
                           char *stored, bp_error *error) {
    const bp_storage *storage = &reader->storage;
    size_t size = bp_encoding_get_size(&storage->encoding);
    bool can_coalesce = !storage->memory && (step - length) * size <= max_gap_bytes;
    size_t runs_per_read = can_coalesce ? max_span_bytes / (step * size) : 1;
    alignas(BP_ALIGNMENT) char span[max_span_bytes];
    for (size_t run = 0; run < count;) {
        size_t start = first + run * step, run_count = bp_min_size(runs_per_read, count - run);
        if (run_count <= 1) {
            BP_TRY(storage->read_run(reader, start, length, stored + run++ * length * size, error));
            continue;
        }
        BP_TRY(storage->read_run(reader, start, (run_count - 1) * step + length, span, error));
        for (size_t i = 0; i < run_count; i++)
            memcpy(stored + run++ * length * size, span + i * step * size, length * size);
    }
    return BP_OK;
}

static bp_status read_tile_by_runs(bp_reader *reader, const bp_hyperslab *tile, void *stored,
                                   bp_error *error) {
    bp_hyperslab array = bp_make_hyperslab(&reader->contents.selected->shape);
    if (reader->storage.is_column_major)
        array = bp_hyperslab_reverse(array);
    size_t stride[BP_MAX_RANK], first = 0;
    bp_hyperslab_get_strides(&array, false, stride);
    for (size_t axis = 0; axis < tile->rank; axis++)
        first += tile->start[axis] * stride[axis];

    /* A run spans the innermost fully covered axes and the next one. The same rule, applied to the remaining
     * axes, gives the number of evenly spaced runs. */
    size_t axis = tile->rank, length = 1, count = 1;
    for (bool is_full = true; is_full && axis > 0; is_full = tile->count[axis] == array.count[axis])
        length *= tile->count[--axis];
    size_t step = axis > 0 ? stride[axis - 1] : length;
    for (bool is_full = true; is_full && axis > 0; is_full = tile->count[axis] == array.count[axis])
        count *= tile->count[--axis];

    bp_hyperslab outer = *tile;
    outer.rank = axis;
    bp_tiling runs = bp_tiling_start(&outer, nullptr, 1);
    char *next = stored;
    do {
        size_t start = first;
        for (size_t i = 0; i < outer.rank; i++)
            start += (runs.tile.start[i] - outer.start[i]) * stride[i];
        BP_TRY(read_runs(reader, start, length, step, count, next, error));
        next += count * length * bp_encoding_get_size(&reader->storage.encoding);
    } while (bp_tiling_advance(&runs));
    return BP_OK;
}

static bool is_row_major(const bp_hyperslab *region, const size_t *stride) {
    size_t dense[BP_MAX_RANK];
    bp_hyperslab_get_strides(region, false, dense);
    for (size_t axis = 0; axis < region->rank; axis++)
        if (region->count[axis] > 1 && stride[axis] != dense[axis])
            return false;
    return true;
}

static bp_status fetch_tile(bp_reader *reader, const bp_hyperslab *tile, void *stored, bp_error *error) {
    return (reader->storage.read_tile ? reader->storage.read_tile : read_tile_by_runs)(reader, tile, stored,
                                                                                       error);
}

typedef struct tile_transfer {
    bp_reader *reader;
    bp_tiling tiling;
    bp_destination out;
    size_t partition_count;
    atomic_flag has_failed;
    bp_error failure;
} tile_transfer;

void bp_scatter_tile(const bp_hyperslab *tile, const void *values, const bp_destination *out,
                     void *tile_start) {
    bp_strided source = {out->type, {tile->rank, {0}}, .data = values};
    size_t step = bp_get_type_size(out->type);
    for (size_t axis = tile->rank; axis-- > 0; step *= tile->count[axis]) {
        source.shape.size[axis] = tile->count[axis];
        source.stride[axis] = (ptrdiff_t)step;
    }
    bp_strided_copy(&source, out->type, out->stride, tile_start);
}

/* `decoded` and `stored` are scratch buffers of one tile each. */
static bp_status transfer_tile(const tile_transfer *transfer, const bp_hyperslab *tile, char *decoded,
                               char *stored, bp_error *error) {
    const bp_encoding *encoding = &transfer->reader->storage.encoding;
    const bp_destination *out = &transfer->out;
    size_t value_size = bp_get_type_size(out->type);
    bool needs_decoding = !bp_encoding_matches(encoding, out->type);
    char *tile_start = out->data;
    for (size_t axis = 0; axis < tile->rank; axis++)
        tile_start +=
            (tile->start[axis] - transfer->tiling.region.start[axis]) * out->stride[axis] * value_size;
    char *values = is_row_major(tile, out->stride) ? tile_start : decoded;
    BP_TRY(fetch_tile(transfer->reader, tile, needs_decoding ? stored : values, error));
    if (needs_decoding)
        bp_decode(encoding, stored, bp_hyperslab_count_values(tile), out->type, values);
    if (values != tile_start)
        bp_scatter_tile(tile, values, out, tile_start);
    return BP_OK;
}

static void transfer_partition(void *context, [[maybe_unused]] size_t worker, size_t partition) {
    tile_transfer *transfer = context;
    bp_tiling tiling = transfer->tiling;
    size_t count = bp_round_up(bp_hyperslab_count_values(&tiling.tile), BP_ALIGNMENT),
           tile_count = bp_tiling_count_tiles(&tiling);
    size_t decoded_size = count * bp_get_type_size(transfer->out.type);
    char *scratch = malloc(decoded_size + count * bp_encoding_get_size(&transfer->reader->storage.encoding));
    bp_error error;
    bp_status status = scratch ? BP_OK : bp_out_of_memory(&error);
    for (size_t i = 0; i < tile_count && status == BP_OK; i++, bp_tiling_advance(&tiling))
        if (i * transfer->partition_count / tile_count == partition)
            status = transfer_tile(transfer, &tiling.tile, scratch, scratch + decoded_size, &error);
    free(scratch);
    if (status != BP_OK && !atomic_flag_test_and_set(&transfer->has_failed))
        transfer->failure = error;
}

static bp_tiling choose_tiles(const bp_storage *storage, const bp_hyperslab *region,
                              const bp_destination *out) {
    size_t chunk_shape[BP_MAX_RANK];
    for (size_t axis = 0; axis < region->rank; axis++)
        chunk_shape[axis] = storage->chunk_shape[0]  ? storage->chunk_shape[axis]
                            : out->stride[axis] == 1 ? min_contiguous_values
                                                     : 1;
    size_t value_size = bp_max_size(bp_get_type_size(out->type), bp_encoding_get_size(&storage->encoding));
    return bp_tiling_start(region, chunk_shape, tile_bytes / value_size);
}

bp_status bp_read_hyperslab(bp_reader *reader, const bp_hyperslab *region, const bp_destination *out,
                            bp_error *error) {
    const bp_storage *storage = &reader->storage;
    if (bp_hyperslab_count_values(region) == 0)
        return BP_OK;

    if (storage->encoding.is_complex && !bp_encoding_from_type(out->type).is_complex)
        return bp_fail(error, BP_ERROR_DATA, "the values are complex, but real values are expected");
    if (storage->read_hyperslab)
        return storage->read_hyperslab(reader, region, out, error);

    bp_hyperslab as_stored = storage->is_column_major ? bp_hyperslab_reverse(*region) : *region;
    bp_destination reordered = *out;
    if (storage->is_column_major)
        bp_reverse_axes(reordered.stride, region->rank);
    bool is_parallel = storage->is_thread_safe && out->extra_threads > 0;
    if (!is_parallel && bp_encoding_matches(&storage->encoding, reordered.type) &&
        is_row_major(&as_stored, reordered.stride))
        return fetch_tile(reader, &as_stored, reordered.data, error);

    tile_transfer transfer = {
        reader, choose_tiles(storage, &as_stored, &reordered), reordered, 1, ATOMIC_FLAG_INIT, {BP_OK, ""}};
    if (is_parallel)
        transfer.partition_count = bp_min_size(
            1 + out->extra_threads, 1 + bp_tiling_count_tiles(&transfer.tiling) / min_tiles_per_thread);
    bp_parallel_for(transfer.partition_count, transfer.partition_count, transfer_partition, &transfer);
    return transfer.failure.status == BP_OK
               ? BP_OK
               : bp_fail(error, transfer.failure.status, "%s", transfer.failure.message);
}

bp_status bp_reader_read(bp_reader *reader, bp_number_type type, void *values, bp_error *error) {
    if (!reader->contents.selected || reader->contents.is_stream)
        return bp_fail(error, BP_ERROR_USAGE, "%s: %s", reader->contents.name,
                       reader->contents.is_stream ? "a stream cannot be read whole" : "no array is selected");
    bp_hyperslab region = bp_make_hyperslab(&reader->contents.selected->shape);
    bp_destination out = {.type = type, .data = values};
    bp_hyperslab_get_strides(&region, false, out.stride);
    return bp_blame(error, bp_read_hyperslab(reader, &region, &out, error), reader->contents.name);
}

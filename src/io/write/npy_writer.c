#include "core/numeric.h"
#include "core/option.h"
#include "io/formats/npy.h"
#include "io/write/output.h"
#include <unistd.h>

struct bp_npy {
    bp_output *output;
    bp_number_type type;
    bp_shape shape;
    bool is_column_major, is_open_ended;
    size_t value_count; /* written so far */
};

static bp_status write_header(bp_npy *npy, bp_error *error) {
    static const char *const codes[] = {
        [BP_FLOAT] = "f4", [BP_DOUBLE] = "f8", [BP_COMPLEX_FLOAT] = "c8", [BP_COMPLEX_DOUBLE] = "c16"};
    char header[BP_NPY_WRITTEN_HEADER_SIZE];
    bp_npy_format_header(codes[npy->type], &npy->shape, npy->is_column_major, header);
    return bp_output_write(npy->output, header, sizeof header, error);
}

static bp_status finalise_npy(void *context, bp_error *error) {
    bp_npy *npy = context;
    if (npy->is_open_ended) {
        npy->shape.size[0] = 1;
        size_t entry_size = bp_count_shape_elements(&npy->shape);
        npy->shape.size[0] = entry_size ? npy->value_count / entry_size : 0;
        BP_TRY(bp_output_flush(npy->output, error));
        if (lseek(npy->output->descriptor, 0, SEEK_SET) != 0)
            return bp_blame(error, bp_fail_errno(error, "write"), npy->output->name);
        BP_TRY(write_header(npy, error));
    }
    if (npy->value_count != bp_count_shape_elements(&npy->shape))
        return bp_fail(error, BP_ERROR_USAGE, "%s: %zu values were written to an array of %zu",
                       npy->output->name, npy->value_count, bp_count_shape_elements(&npy->shape));
    return BP_OK;
}

static bp_status open_npy(bp_outputs *outputs, const char *path, bp_npy prototype, bp_npy **npy,
                          bp_error *error) {
    BP_TRY(bp_output_open_result(outputs, path, &prototype.output, error));
    bp_output *output = prototype.output;
    output->context = *npy = bp_arena_copy(output->arena, &prototype, 1, sizeof prototype);
    if (!*npy)
        return bp_out_of_memory(error);
    if (isatty(output->descriptor))
        return bp_fail(error, BP_ERROR_USAGE, "cannot write a .npy file to a terminal; give -o FILE.npy");
    if (bp_has_extension(output->name, ".npz|.mat|.csv|.tsv|.h5|.hdf5|.json|.jsonl"))
        return bp_fail(error, BP_ERROR_USAGE,
                       "%s: this output is a .npy file, so its extension should be .npy", output->name);
    if (prototype.is_open_ended && lseek(output->descriptor, 0, SEEK_CUR) != 0)
        return bp_fail(error, BP_ERROR_USAGE, "%s: an array of unknown length requires a file", output->name);
    output->finalise = finalise_npy;
    return write_header(*npy, error);
}

bp_status bp_npy_open(bp_outputs *outputs, const char *path, bp_number_type type, const bp_shape *shape,
                      bp_npy **npy, bp_error *error) {
    bp_npy prototype = {
        .type = type, .shape = *shape, .is_open_ended = shape->rank > 0 && shape->size[0] == 0};
    return open_npy(outputs, path, prototype, npy, error);
}

bp_status bp_npy_write(bp_npy *npy, const void *values, size_t value_count, bp_error *error) {
    npy->value_count += value_count;
    return bp_output_write(npy->output, values, value_count * bp_get_type_size(npy->type), error);
}

/* Preserves the input's storage order, which avoids a transposition. */
static bp_status copy_hyperslab(bp_npy *npy, bp_reader *reader, bp_hyperslab region, void *scratch,
                                size_t capacity, const bp_progress *progress, bp_error *error) {
    region = npy->is_column_major ? bp_hyperslab_reverse(region) : region;
    bp_tiling tiling = bp_tiling_start(&region, nullptr, capacity);
    do {
        bp_destination out = {.type = npy->type, .data = scratch};
        bp_hyperslab block = npy->is_column_major ? bp_hyperslab_reverse(tiling.tile) : tiling.tile;
        bp_hyperslab_get_strides(&block, npy->is_column_major, out.stride);
        BP_TRY(bp_blame(error, bp_read_hyperslab(reader, &block, &out, error), reader->contents.name));
        BP_TRY(bp_npy_write(npy, scratch, bp_hyperslab_count_values(&block), error));
        double fraction_done = (double)npy->value_count / (double)bp_hyperslab_count_values(&region);
        if (progress && progress->report && !progress->report(progress->context, fraction_done, ""))
            return bp_fail(error, BP_ERROR_CANCELLED, "cancelled");
    } while (bp_tiling_advance(&tiling));
    return BP_OK;
}

static bp_status copy_stream(bp_npy *npy, bp_reader *reader, void *scratch, size_t capacity,
                             bp_error *error) {
    bp_hyperslab region = bp_make_hyperslab(&npy->shape);
    region.count[0] = 1;
    region.count[0] = capacity / bp_hyperslab_count_values(&region) + 1;
    for (;;) {
        BP_TRY(
            bp_blame(error, reader->storage.advance(reader, &region.count[0], error), reader->contents.name));
        if (region.count[0] == 0)
            return BP_OK;
        BP_TRY(copy_hyperslab(npy, reader, region, scratch, capacity, nullptr, error));
    }
}

/* Returns the values per block. Cache-sized blocks are fastest, but splitting a storage chunk rereads it. */
static size_t choose_block_length(const bp_reader *reader, size_t value_size) {
    constexpr size_t default_block_bytes = 1 << 20;
    constexpr size_t max_block_bytes = 64 << 20;
    const bp_shape *shape = &reader->contents.selected->shape;
    size_t default_length = default_block_bytes / value_size, count = bp_count_shape_elements(shape);
    if (!reader->storage.chunk_shape[0] || count <= default_length)
        return default_length;
    size_t slowest = shape->size[reader->storage.is_column_major ? shape->rank - 1 : 0];
    size_t layer = count / slowest * bp_min_size(reader->storage.chunk_shape[0], slowest);
    return bp_min_size(bp_round_up(default_length, layer), max_block_bytes / value_size);
}

bp_status bp_npy_copy(bp_outputs *outputs, const char *path, bp_reader *reader, const bp_progress *progress,
                      bp_error *error) {
    const bp_storage *storage = &reader->storage;
    if (!reader->contents.selected)
        return bp_fail(error, BP_ERROR_USAGE, "%s: no array is selected", reader->contents.name);
    bp_reader_protect(reader, outputs);
    bp_npy prototype = {.type = bp_encoding_widen(&storage->encoding),
                        .shape = reader->contents.selected->shape,
                        .is_column_major = storage->is_column_major,
                        .is_open_ended = reader->contents.is_stream},
           *npy = nullptr;
    BP_TRY(open_npy(outputs, path, prototype, &npy, error));
    size_t capacity = choose_block_length(reader, bp_get_type_size(npy->type));
    void *scratch = bp_arena_alloc(npy->output->arena, capacity, bp_get_type_size(npy->type));
    if (!scratch)
        return bp_out_of_memory(error);
    if (npy->is_open_ended)
        return copy_stream(npy, reader, scratch, capacity, error);
    if (bp_count_shape_elements(&npy->shape) == 0)
        return BP_OK;
    return copy_hyperslab(npy, reader, bp_make_hyperslab(&npy->shape), scratch, capacity, progress, error);
}

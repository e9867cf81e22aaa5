/* If frames are contiguous in the file, each thread reads its own. If they are interleaved, or the format's
 * library is not thread-safe, many are read into a shared buffer and treated as an in-memory array. */
#include "stream/frame_source.h"

#include "core/numeric.h"
#include "io/strided.h"
#include <sys/mman.h>

constexpr size_t chunk_bytes = 256 << 10;   /* fits in L2 cache together with the solver's data */
constexpr size_t max_chunk_frames = 16;     /* bounds the cancellation latency of slow methods */
constexpr size_t min_chunks_per_worker = 8; /* balances the load in a short run of slow frames */
constexpr size_t cache_line_frames = 8;     /* interleaved frames in one cache line, best copied together */
constexpr size_t interleaved_chunk_bytes = 2 << 20;
constexpr size_t max_buffer_bytes = 40 << 20; /* gives long runs, within 100 MB of memory in total */
constexpr size_t min_buffer_bytes = 1 << 20;
constexpr size_t long_run_bytes = 8 << 10; /* amortises the system call */
constexpr size_t huge_page_bytes = 2 << 20;

/* Returns the number of entries along the split axis per frame. */
static size_t get_split_step(const bp_framing *framing) {
    return framing->segment_axis == BP_NO_AXIS ? 1 : framing->layout.frame_shape.size[framing->segment_axis];
}

static size_t choose_chunk_frames(const bp_frame_source *source, bool are_interleaved) {
    const bp_plan_info *plan = source->plan;
    size_t frame_count = source->framing->layout.frame_count,
           frame_bytes = plan->frame_size * sizeof(bp_complex);
    size_t count = bp_min_size(chunk_bytes / frame_bytes, max_chunk_frames);
    if (are_interleaved && count < max_chunk_frames)
        count = bp_min_size(interleaved_chunk_bytes / frame_bytes, cache_line_frames);
    count = bp_min_size(count, frame_count / (plan->worker_count * min_chunks_per_worker));
    return bp_max_size(bp_min_size(bp_round_up(bp_max_size(count, 1), plan->block_frames), frame_count), 1);
}

static void init_source(bp_frame_source *source, const bp_framing *framing, const bp_plan_info *plan) {
    *source = (bp_frame_source){framing, plan, .lock = PTHREAD_MUTEX_INITIALIZER,
                                .buffer_is_idle = PTHREAD_COND_INITIALIZER};
}

/* Sets source->view to `count` frames of `array`, which has the input's axis order. */
static void set_view(bp_frame_source *source, const bp_strided *array, size_t count) {
    const bp_layout *layout = &source->framing->layout;
    bp_strided *view = &source->view;
    *view = *array;
    view->shape.rank = 1 + layout->frame_shape.rank;
    for (size_t axis = 0; axis < view->shape.rank; axis++) {
        int input_axis = axis ? layout->input_axis[axis - 1] : bp_get_split_axis(source->framing);
        view->shape.size[axis] = axis ? layout->frame_shape.size[axis - 1] : count;
        view->stride[axis] = input_axis == BP_NO_AXIS ? 0 : array->stride[input_axis];
    }
    view->stride[0] *= (ptrdiff_t)get_split_step(source->framing);
    source->view_first = source->next_frame;
    source->view_end = source->next_frame + count;
}

void bp_frame_source_open_array(bp_frame_source *source, const bp_strided *array, const bp_framing *framing,
                                const bp_plan_info *plan) {
    static const bp_complex dummy_sample = 0;
    static const bp_strided dummy_array = {BP_COMPLEX_FLOAT, .data = &dummy_sample};
    array = array ? array : &dummy_array;
    init_source(source, framing, plan);
    set_view(source, array, framing->layout.frame_count);
    source->is_zero_copy = bp_strided_is_native(&source->view);
    bool is_interleaved = labs(source->view.stride[0]) <= (ptrdiff_t)bp_get_type_size(array->type);
    source->chunk_frames = choose_chunk_frames(source, is_interleaved && !source->is_zero_copy);
}

/* Returns the number of values of one frame that are contiguous in the file. */
static size_t get_run_length(const bp_frame_source *source) {
    const bp_shape *shape = &source->reader->contents.selected->shape;
    int split_axis = bp_get_split_axis(source->framing);
    size_t count = get_split_step(source->framing);
    for (int axis = 0; axis < (int)shape->rank; axis++)
        if (source->reader->storage.is_column_major ? axis < split_axis : axis > split_axis)
            count *= shape->size[axis];
    return count;
}

/* Returns the read buffer's capacity in frames, or 0 if none is needed. */
static size_t choose_buffer_capacity(const bp_frame_source *source) {
    const bp_storage *storage = &source->reader->storage;
    const bp_framing *framing = source->framing;
    if (source->reader->contents.is_stream)
        return 1;
    if (framing->layout.frame_count == 1)
        return 0;
    size_t frame_size = source->plan->frame_size, run = get_run_length(source);
    size_t long_run_frames =
        run == frame_size ? 1 : long_run_bytes / (run * bp_encoding_get_size(&storage->encoding)) + 1;
    if (long_run_frames <= source->chunk_frames && storage->is_thread_safe &&
        framing->segment_axis == BP_NO_AXIS)
        return 0;

    size_t frame_bytes = frame_size * sizeof(bp_complex), multiple = source->chunk_frames;
    size_t max_capacity = bp_max_size(max_buffer_bytes / frame_bytes, 1);
    size_t capacity =
        storage->read_hyperslab ? max_capacity : bp_max_size(min_buffer_bytes / frame_bytes, long_run_frames);
    if (storage->chunk_shape[0]) {
        size_t last = source->reader->contents.selected->shape.rank - 1,
               axis = (size_t)bp_get_split_axis(framing);
        multiple = bp_max_size(
            storage->chunk_shape[storage->is_column_major ? last - axis : axis] / get_split_step(framing), 1);
    }
    capacity = bp_round_up(bp_max_size(capacity, source->chunk_frames), multiple);
    if (capacity > max_capacity)
        capacity = max_capacity >= multiple ? max_capacity / multiple * multiple : max_capacity;
    return bp_min_size(framing->layout.frame_count, capacity);
}

bp_status bp_frame_source_open_file(bp_frame_source *source, bp_reader *reader, const bp_framing *framing,
                                    const bp_plan_info *plan, bp_error *error) {
    init_source(source, framing, plan);
    source->reader = reader;
    source->chunk_frames = choose_chunk_frames(source, get_run_length(source) == 1);
    if (!(source->buffer_capacity = choose_buffer_capacity(source)))
        return BP_OK;
    /* Transposing touches a new page every few values, so request huge pages. */
    ptrdiff_t data_bytes;
    if (ckd_mul(&data_bytes, source->buffer_capacity, plan->frame_size * sizeof(bp_complex)))
        return bp_out_of_memory(error);
    size_t bytes = bp_round_up((size_t)data_bytes, huge_page_bytes);
    if (!(source->read_buffer = aligned_alloc(huge_page_bytes, bytes)))
        return bp_out_of_memory(error);
#ifdef MADV_HUGEPAGE
    if (bytes > huge_page_bytes)
        madvise(source->read_buffer, bytes, MADV_HUGEPAGE);
#endif
    return BP_OK;
}

void bp_frame_source_close(bp_frame_source *source) {
    free(source->read_buffer);
    pthread_cond_destroy(&source->buffer_is_idle);
    pthread_mutex_destroy(&source->lock);
}

void bp_frame_source_skip(bp_frame_source *source, size_t count) {
    source->next_frame = bp_min_size(count, source->framing->layout.frame_count);
    if (source->read_buffer)
        source->view_end = source->next_frame;
}

static bp_hyperslab get_frame_region(const bp_frame_source *source, size_t first, size_t count) {
    bp_hyperslab region = bp_make_hyperslab(&source->reader->contents.selected->shape);
    int axis = bp_get_split_axis(source->framing);
    if (axis != BP_NO_AXIS) {
        region.start[axis] = first * get_split_step(source->framing);
        region.count[axis] = count * get_split_step(source->framing);
    }
    return region;
}

/* Computes strides that store `region` frame by frame, or as one long frame for a segmented recording. */
static void compute_job_strides(const bp_layout *layout, const bp_hyperslab *region,
                                size_t stride[BP_MAX_RANK]) {
    size_t step = 1;
    for (size_t axis = layout->frame_shape.rank; axis-- > 0;)
        if (layout->input_axis[axis] != BP_NO_AXIS) {
            stride[layout->input_axis[axis]] = step;
            step *= region->count[layout->input_axis[axis]];
        }
    if (layout->frame_axis != BP_NO_AXIS)
        stride[layout->frame_axis] = step;
}

/* Blocks for the next `*count` frames of a stream, and reduces `*count` at end of stream. */
static bp_status wait_for_frames(const bp_frame_source *source, size_t *count, bp_error *error) {
    bp_reader *reader = source->reader;
    size_t step = get_split_step(source->framing), entries = *count * step;
    BP_TRY(reader->storage.advance(reader, &entries, error));
    *count = entries / step;
    reader->trailing_bytes +=
        entries % step * (source->plan->frame_size / step) * bp_encoding_get_size(&reader->storage.encoding);
    return BP_OK;
}

/* The buffer keeps the file's order, so that each thread transposes its chunk directly into its cache. */
static bp_status fill_read_buffer(bp_frame_source *source, bp_error *error) {
    bp_reader *reader = source->reader;
    size_t first = reader->contents.is_stream ? 0 : source->next_frame, count = source->buffer_capacity;
    if (reader->contents.is_stream)
        BP_TRY(wait_for_frames(source, &count, error));
    else
        count = bp_min_size(count, source->framing->layout.frame_count - first);
    bp_hyperslab region = get_frame_region(source, first, count);
    bp_destination out = {BP_COMPLEX_FLOAT, source->read_buffer,
                          .extra_threads = source->plan->worker_count - 1};
    if (reader->storage.read_hyperslab) /* A composite reader has no storage order. */
        compute_job_strides(&source->framing->layout, &region, out.stride);
    else
        bp_hyperslab_get_strides(&region, reader->storage.is_column_major, out.stride);
    bp_strided buffer_view = {BP_COMPLEX_FLOAT, .data = source->read_buffer};
    for (size_t axis = 0; axis < region.rank; axis++)
        buffer_view.stride[axis] = (ptrdiff_t)(out.stride[axis] * sizeof(bp_complex));
    set_view(source, &buffer_view, count);
    return bp_read_hyperslab(reader, &region, &out, error);
}

/* Assigns the next chunk of frames to `batch`. The caller holds the lock. */
static bp_status claim_chunk(bp_frame_source *source, bp_batch *batch, bp_error *error) {
    while (source->read_buffer && source->next_frame == source->view_end && source->copier_count > 0)
        pthread_cond_wait(&source->buffer_is_idle, &source->lock);
    batch->first_frame = source->next_frame;
    batch->frame_count = 0;
    if (source->has_failed)
        return BP_OK;
    if (source->read_buffer && source->next_frame == source->view_end)
        BP_TRY(fill_read_buffer(source, error));
    size_t end = source->read_buffer ? source->view_end : source->framing->layout.frame_count;
    batch->frame_count = bp_min_size(source->chunk_frames, end - source->next_frame);
    source->next_frame += batch->frame_count;
    source->copier_count += source->read_buffer && batch->frame_count > 0;
    return BP_OK;
}

static void copy_from_view(bp_frame_source *source, bp_complex *samples, bp_batch *batch) {
    bp_strided slice = source->view;
    ptrdiff_t offset = (ptrdiff_t)(batch->first_frame - source->view_first) * slice.stride[0];
    slice.shape.size[0] = batch->frame_count;
    slice.data = (const char *)slice.data + offset;
    slice.imaginary = slice.imaginary ? (const char *)slice.imaginary + offset : nullptr;
    if (source->is_zero_copy)
        batch->frames = slice.data;
    else
        bp_strided_copy(&slice, BP_COMPLEX_FLOAT, nullptr, samples);
    if (!source->read_buffer)
        return;
    pthread_mutex_lock(&source->lock);
    if (--source->copier_count == 0)
        pthread_cond_broadcast(&source->buffer_is_idle);
    pthread_mutex_unlock(&source->lock);
}

static bp_status read_directly(const bp_frame_source *source, bp_complex *samples, const bp_batch *batch,
                               bp_error *error) {
    bp_hyperslab region = get_frame_region(source, batch->first_frame, batch->frame_count);
    bp_destination out = {.type = BP_COMPLEX_FLOAT, .data = samples};
    compute_job_strides(&source->framing->layout, &region, out.stride);
    return bp_read_hyperslab(source->reader, &region, &out, error);
}

bp_status bp_frame_source_read(bp_frame_source *source, bp_complex *samples, bp_batch *batch,
                               bp_error *error) {
    pthread_mutex_lock(&source->lock);
    bp_status status = claim_chunk(source, batch, error);
    source->has_failed |= status != BP_OK;
    pthread_mutex_unlock(&source->lock);
    batch->frames = samples;
    if (batch->frame_count > 0 && source->reader && !source->read_buffer)
        status = read_directly(source, samples, batch, error);
    else if (batch->frame_count > 0)
        copy_from_view(source, samples, batch);
    return source->reader ? bp_blame(error, status, source->reader->contents.name) : status;
}

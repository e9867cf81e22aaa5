/* Maps the capture segments of SigMF recordings to byte ranges, and aligns the recordings of a collection. */
#include "core/numeric.h"
#include "io/formats/sigmf.h"
#include "io/read/extents.h"
#include <inttypes.h>

constexpr double max_exact_integer = 0x1p53; /* JSON numbers are parsed as doubles */

bp_status bp_sigmf_read_count(const json_t *object, const char *key, int64_t default_value, int64_t *count,
                              bp_error *error) {
    const json_t *value = json_object_get(object, key);
    double number = json_number_value(value);
    if (value &&
        (!json_is_number(value) || number < 0 || number > max_exact_integer || number != floor(number)))
        return bp_fail(error, BP_ERROR_DATA, "%s must be an integer from 0 to 2^53", key);
    *count = value ? (int64_t)number : default_value;
    return BP_OK;
}

static size_t get_sample_size(const bp_sigmf_recording *recording) {
    return recording->channel_count * bp_encoding_get_size(&recording->encoding);
}

static int64_t get_end_index(const bp_sigmf_segment *segment) {
    return segment->global_index + segment->sample_count;
}

/* A recording that retunes has no single carrier, and gives 0. */
static double find_carrier_hz(const json_t *captures) {
    double carrier_hz = json_number_value(json_object_get(json_array_get(captures, 0), "core:frequency"));
    for (size_t i = 1; i < json_array_size(captures); i++) {
        const json_t *frequency = json_object_get(json_array_get(captures, i), "core:frequency");
        if (frequency && json_number_value(frequency) != carrier_hz)
            return 0;
    }
    return carrier_hz;
}

/* State of the pass over the captures. The recording's last segment is still open. */
typedef struct capture_parser {
    bp_reader *reader;
    bp_sigmf_recording *recording;
    uint64_t data_end;    /* byte offset after the samples */
    int64_t sample_start; /* of the open segment */
    bool is_truncated;
} capture_parser;

/* Starts a new segment at `capture` if it has a header or a global index. */
static bp_status add_capture(capture_parser *parser, const json_t *capture, bp_error *error) {
    bp_sigmf_recording *recording = parser->recording;
    const json_t *index_value = json_object_get(capture, "core:global_index");
    bool is_inexact = json_number_value(index_value) >= max_exact_integer;
    if (is_inexact)
        bp_reader_add_note(parser->reader, "core:global_index is 2^53 or more, and is ignored");
    bool has_index = index_value && !is_inexact;
    int64_t header_bytes = 0, start = 0;
    BP_TRY(bp_sigmf_read_count(capture, "core:header_bytes", 0, &header_bytes, error));
    if (header_bytes == 0 && !has_index)
        return BP_OK;
    BP_TRY(bp_sigmf_read_count(capture, "core:sample_start", parser->sample_start, &start, error));
    if (start < parser->sample_start)
        return bp_fail(error, BP_ERROR_DATA,
                       "core:sample_start is %" PRId64 " after %" PRId64
                       "; captures must be in ascending order",
                       start, parser->sample_start);
    bp_sigmf_segment *last = &recording->segments[recording->segment_count - 1], next = {};
    uint64_t length = (uint64_t)(start - parser->sample_start);
    if (length > (parser->data_end - last->offset) / get_sample_size(recording)) {
        parser->is_truncated = true;
        bp_reader_add_note(parser->reader, "the data file ends before the capture at sample %" PRId64, start);
        return BP_OK;
    }
    last->sample_count = (int64_t)length;
    next.offset = last->offset + length * get_sample_size(recording) + (uint64_t)header_bytes;
    if (next.offset > parser->data_end)
        return bp_fail(error, BP_ERROR_DATA,
                       "the data file is truncated inside the header of sample %" PRId64, start);
    next.global_index = get_end_index(last);
    if (has_index)
        BP_TRY(bp_sigmf_read_count(capture, "core:global_index", 0, &next.global_index, error));
    recording->has_global_index |= has_index;
    recording->segment_count += length > 0;
    recording->segments[recording->segment_count - 1] = next;
    parser->sample_start = start;
    return BP_OK;
}

bp_status bp_sigmf_read_captures(bp_reader *reader, const json_t *root, bp_sigmf_recording *recording,
                                 bp_error *error) {
    const json_t *global = json_object_get(root, "global"), *captures = json_object_get(root, "captures");
    const json_t *first = json_array_get(captures, 0);
    recording->carrier_hz = find_carrier_hz(captures);
    recording->datetime = json_string_value(json_object_get(first, "core:datetime"));
    int64_t trailing_bytes = 0, first_index = 0;
    BP_TRY(bp_sigmf_read_count(global, "core:trailing_bytes", 0, &trailing_bytes, error));
    if (json_number_value(json_object_get(global, "core:offset")) < max_exact_integer)
        BP_TRY(bp_sigmf_read_count(global, "core:offset", 0, &first_index, error));
    if ((uint64_t)trailing_bytes > recording->data->size)
        return bp_fail(error, BP_ERROR_DATA, "the data file is truncated");
    recording->segments = BP_NEW(&reader->arena, bp_sigmf_segment, json_array_size(captures) + 1);
    if (!recording->segments)
        return bp_out_of_memory(error);
    recording->segments[0].global_index = first_index;
    recording->segment_count = 1;

    /* core:sample_start should include core:offset, but some writers count from the start of the file. */
    bool is_absolute = json_number_value(json_object_get(first, "core:sample_start")) >= (double)first_index;
    capture_parser parser = {reader, recording, recording->data->size - (uint64_t)trailing_bytes,
                             .sample_start = is_absolute ? first_index : 0};
    for (size_t i = 0; i < json_array_size(captures) && !parser.is_truncated; i++)
        BP_TRY(add_capture(&parser, json_array_get(captures, i), error));
    bp_sigmf_segment *last = &recording->segments[recording->segment_count - 1];
    last->sample_count = (int64_t)((parser.data_end - last->offset) / get_sample_size(recording));
    reader->trailing_bytes += (parser.data_end - last->offset) % get_sample_size(recording);
    for (size_t i = 0; i < recording->segment_count; i++)
        recording->sample_count += (size_t)recording->segments[i].sample_count;
    return BP_OK;
}

static bool have_equal_indices(const bp_sigmf_recording *a, const bp_sigmf_recording *b) {
    bool are_equal = a->segment_count == b->segment_count;
    for (size_t i = 0; are_equal && i < a->segment_count; i++)
        are_equal = a->segments[i].global_index == b->segments[i].global_index &&
                    a->segments[i].sample_count == b->segments[i].sample_count;
    return are_equal;
}

/* Appends to `result` the parts of the segments of `recording` whose global indices are also in `others`.
 * Both lists are ascending. */
static void intersect_segments(const bp_sigmf_recording *recording, const bp_buffer *others,
                               bp_buffer *result) {
    const bp_sigmf_segment *a = recording->segments, *b = (const bp_sigmf_segment *)others->data;
    for (size_t i = 0, j = 0; i < recording->segment_count && j < others->size / sizeof *b;) {
        int64_t start = a[i].global_index > b[j].global_index ? a[i].global_index : b[j].global_index;
        bool ends_first = get_end_index(&a[i]) < get_end_index(&b[j]);
        bp_sigmf_segment part = {start, get_end_index(ends_first ? &a[i] : &b[j]) - start,
                                 a[i].offset +
                                     (uint64_t)(start - a[i].global_index) * get_sample_size(recording)};
        if (part.sample_count > 0)
            bp_buffer_append(result, &part, sizeof part);
        i += ends_first;
        j += !ends_first;
    }
}

/* Reduces `common` to the global indices that every recording holds. */
static bp_status find_common_segments(const bp_sigmf_recording *recordings, size_t count, bp_buffer *common,
                                      bp_buffer *scratch, bp_error *error) {
    for (size_t i = 0; i < count; i++) {
        const bp_sigmf_segment *segments = recordings[i].segments;
        for (size_t k = 1; k < recordings[i].segment_count; k++)
            if (segments[k].global_index < get_end_index(&segments[k - 1]))
                return bp_fail(error, BP_ERROR_DATA,
                               "core:global_index of recording %zu decreases to %" PRId64
                               ", so the recordings cannot be aligned",
                               i, segments[k].global_index);
        scratch->size = 0;
        intersect_segments(&recordings[i], common, scratch);
        BP_TRY(bp_buffer_check(scratch, error));
        common->size = 0;
        bp_buffer_append(common, scratch->data, scratch->size);
        if (scratch->size == 0)
            return bp_fail(error, BP_ERROR_DATA,
                           "recording %zu starts at index %" PRId64
                           " and shares no sample with the earlier ones; "
                           "if they are simultaneous, remove core:global_index and core:offset",
                           i, segments[0].global_index);
    }
    return bp_buffer_check(common, error);
}

/* Appends `segments` of `recording` to the storage, and sets `*sample_count` to their total. */
static bp_status attach_segments(bp_reader *reader, const bp_sigmf_recording *recording,
                                 const bp_sigmf_segment *segments, size_t count, size_t *sample_count,
                                 bp_error *error) {
    *sample_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && segments[i].global_index != get_end_index(&segments[i - 1]))
            bp_reader_add_note(reader,
                               "core:global_index shows lost samples; those around each gap are joined");
        bp_extent extent = {recording->data, .offset = segments[i].offset,
                            .size = (uint64_t)segments[i].sample_count * get_sample_size(recording)};
        BP_TRY(bp_storage_append_extent(reader, extent, error));
        *sample_count += (size_t)segments[i].sample_count;
    }
    return BP_OK;
}

bp_status bp_sigmf_attach_samples(bp_reader *reader, const bp_sigmf_recording *recordings, size_t count,
                                  size_t *sample_count, bp_error *error) {
    bool are_aligned = true;
    for (size_t i = 1; i < count; i++)
        are_aligned &= have_equal_indices(&recordings[0], &recordings[i]);
    for (size_t i = 0; are_aligned && i < count; i++)
        BP_TRY(attach_segments(reader, &recordings[i], recordings[i].segments, recordings[i].segment_count,
                               sample_count, error));
    if (are_aligned)
        return BP_OK;

    bp_buffer *common = bp_buffer_create(&reader->arena), *parts = bp_buffer_create(&reader->arena);
    BP_TRY(bp_arena_status(&reader->arena, error));
    bp_buffer_append(common, &(bp_sigmf_segment){.sample_count = INT64_MAX}, sizeof(bp_sigmf_segment));
    BP_TRY(bp_buffer_check(common, error));
    BP_TRY(find_common_segments(recordings, count, common, parts, error));
    size_t max_sample_count = 0;
    for (size_t i = 0; i < count; i++) {
        parts->size = 0;
        intersect_segments(&recordings[i], common, parts);
        BP_TRY(bp_buffer_check(parts, error));
        BP_TRY(attach_segments(reader, &recordings[i], (const bp_sigmf_segment *)parts->data,
                               parts->size / sizeof(bp_sigmf_segment), sample_count, error));
        max_sample_count = bp_max_size(max_sample_count, recordings[i].sample_count);
    }
    if (*sample_count < max_sample_count)
        bp_reader_add_note(
            reader, "aligning the recordings by core:global_index: they share %zu of up to %zu samples",
            *sample_count, max_sample_count);
    return BP_OK;
}

/* Reader for SigMF: a recording, a collection with one recording per channel, or an archive of either. */
#include "io/formats/sigmf.h"

constexpr size_t max_channels = 65536;

static bool detect_format(const char *path, const char *head) {
    constexpr size_t tar_magic_offset = 257;
    return bp_has_extension(
               path, ".sigmf-meta|.sigmf-data|.sigmf-collection|.sigmf|.sigmf.gz|.sigmf.xz|.sigmf.zip") ||
           memcmp(head + tar_magic_offset, "ustar", 5) == 0;
}

static bp_status read_json(bp_reader *reader, const char *path, json_t **root, bp_error *error) {
    bp_file *file = nullptr;
    BP_TRY(bp_sigmf_open_file(reader, path, &file, error));
    return bp_json_read(&reader->arena, file, 0, root, error);
}

/* `path` is that of the metadata or the data file. */
static bp_status read_recording(bp_reader *reader, const char *path, bp_sigmf_recording *recording,
                                bp_error *error) {
    bp_arena *arena = &reader->arena;
    const char *stem = bp_arena_print(arena, "%.*s", (int)(strlen(path) - strlen(BP_SIGMF_META)), path);
    bool is_meta = bp_has_extension(path, BP_SIGMF_META);
    json_t *root = nullptr;
    BP_TRY(read_json(reader, is_meta ? path : bp_sigmf_find_file(reader, stem, BP_SIGMF_META), &root, error));
    const json_t *global = json_object_get(root, "global");
    const char *type = json_string_value(json_object_get(global, "core:datatype"));
    if (!type || !bp_parse_sample_type(type, &recording->encoding))
        return bp_fail(error, BP_ERROR_DATA, "core:datatype is %s, not a sample type such as cf32_le",
                       type ? type : "missing");
    int64_t channel_count = 0;
    BP_TRY(bp_sigmf_read_count(global, "core:num_channels", 1, &channel_count, error));
    recording->channel_count = (size_t)channel_count;
    if (recording->channel_count < 1 || recording->channel_count > max_channels)
        return bp_fail(error, BP_ERROR_DATA, "core:num_channels is %zu; expected 1 to %zu",
                       recording->channel_count, max_channels);
    recording->sample_rate_hz = json_number_value(json_object_get(global, "core:sample_rate"));

    const char *dataset = json_string_value(json_object_get(global, "core:dataset"));
    const char *data_path = dataset   ? bp_resolve_path(arena, path, bp_get_base_name(dataset))
                            : is_meta ? bp_sigmf_find_file(reader, stem, BP_SIGMF_DATA)
                                      : path;
    bp_status status = bp_sigmf_open_file(reader, data_path, &recording->data, error);
    if (status != BP_OK && json_is_true(json_object_get(global, "core:metadata_only")))
        (void)bp_fail(error, status, "core:metadata_only is true: the recording has no samples");
    BP_TRY(status);
    return bp_sigmf_read_captures(reader, root, recording, error);
}

/* `recordings` holds one recording, or the `count` channels of a collection. */
static bp_status add_variable(bp_reader *reader, const bp_sigmf_recording *recordings, size_t count,
                              bool is_collection, bp_error *error) {
    const bp_sigmf_recording *first = recordings;
    bp_shape shape = {is_collection || first->channel_count > 1 ? 2 : 1, {0, count * first->channel_count}};
    BP_TRY(bp_sigmf_attach_samples(reader, recordings, count, &shape.size[0], error));
    reader->contents.axes = shape.rank == 2 ? "sample,element" : "sample";
    reader->contents.carrier_hz = first->carrier_hz > 0 ? first->carrier_hz : 0;
    reader->contents.sample_rate_hz = first->sample_rate_hz;
    reader->storage.encoding = first->encoding;
    reader->storage.is_column_major = is_collection;
    return bp_reader_add_variable(reader, "", &shape, &first->encoding, error);
}

/* Returns an FNV-1a hash of the global index and length of each run of consecutive samples. */
static uint64_t hash_sample_indices(const bp_sigmf_recording *recording) {
    constexpr uint64_t prime = 0x100000001b3;
    uint64_t hash = 0xcbf29ce484222325;
    int64_t position = 0, previous_shift = INT64_MIN;
    for (size_t i = 0; i < recording->segment_count; i++) {
        int64_t shift = recording->segments[i].global_index - position;
        if (shift != previous_shift)
            hash = ((hash ^ (uint64_t)shift) * prime ^ (uint64_t)position) * prime;
        previous_shift = shift;
        position += recording->segments[i].sample_count;
    }
    return hash;
}

static bp_status open_recording(bp_reader *reader, const char *path, bp_error *error) {
    bp_sigmf_recording recording = {};
    BP_TRY(read_recording(reader, path, &recording, error));
    if (recording.channel_count == 1)
        reader->sample_index_hash = hash_sample_indices(&recording);
    return add_variable(reader, &recording, 1, false, error);
}

static bp_status check_channel(bp_reader *reader, const bp_sigmf_recording *channel,
                               const bp_sigmf_recording *first, bp_error *error) {
    const bp_encoding *a = &channel->encoding, *b = &first->encoding;
    if (channel->channel_count != 1)
        return bp_fail(error, BP_ERROR_DATA, "it has %zu channels; expected 1 in a collection",
                       channel->channel_count);
    if (a->kind != b->kind || a->bytes != b->bytes || a->is_complex != b->is_complex ||
        a->is_swapped != b->is_swapped || channel->sample_rate_hz != first->sample_rate_hz ||
        channel->carrier_hz != first->carrier_hz)
        return bp_fail(error, BP_ERROR_DATA, "its datatype, rate or frequency differs from recording 0");
    if (channel->has_global_index || first->has_global_index)
        return BP_OK;
    if (channel->sample_count != first->sample_count)
        return bp_fail(error, BP_ERROR_DATA, "it has %zu samples, but the first recording has %zu",
                       channel->sample_count, first->sample_count);
    if (channel->datetime && first->datetime && strcmp(channel->datetime, first->datetime) != 0)
        bp_reader_add_note(reader, "the recordings differ in core:datetime, but are read as simultaneous; "
                                   "core:global_index would align them");
    return BP_OK;
}

static bp_status open_collection(bp_reader *reader, const char *path, bp_error *error) {
    json_t *root = nullptr;
    BP_TRY(read_json(reader, path, &root, error));
    const json_t *streams = json_object_get(json_object_get(root, "collection"), "core:streams");
    size_t count = json_array_size(streams);
    if (count == 0 || count > max_channels)
        return bp_fail(error, BP_ERROR_DATA, "core:streams lists %zu recordings; expected 1 to %zu", count,
                       max_channels);
    bp_sigmf_recording *channels = BP_NEW(&reader->arena, bp_sigmf_recording, count);
    if (!channels)
        return bp_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        /* Before version 1.1 a stream was a [name, hash] pair. */
        const json_t *stream = json_array_get(streams, i);
        const char *name = json_string_value(json_is_array(stream) ? json_array_get(stream, 0)
                                                                   : json_object_get(stream, "name"));
        const char *meta_path = nullptr;
        if (!name)
            return bp_fail(error, BP_ERROR_DATA, "entry %zu of core:streams has no name", i);
        BP_TRY(bp_sigmf_find_stream(reader, path, name, &meta_path, error));
        BP_TRY(bp_blame(error, read_recording(reader, meta_path, &channels[i], error), name));
        BP_TRY(bp_blame(error, check_channel(reader, &channels[i], channels, error), name));
    }
    return add_variable(reader, channels, count, true, error);
}

static bp_status list_variables(bp_reader *reader, bp_error *error) {
    const char *path = reader->path;
    if (!bp_has_extension(path, BP_SIGMF_META "|" BP_SIGMF_DATA "|" BP_SIGMF_COLLECTION))
        BP_TRY(bp_sigmf_list_archive(reader, &path, error));
    return bp_has_extension(path, BP_SIGMF_COLLECTION) ? open_collection(reader, path, error)
                                                       : open_recording(reader, path, error);
}

const bp_format bp_sigmf_format = {"SigMF", detect_format, list_variables, nullptr};

/* Definitions shared by the parts of the SigMF reader. */
#ifndef BP_IO_FORMATS_SIGMF_H
#define BP_IO_FORMATS_SIGMF_H

#include "io/json.h"
#include "io/read/reader.h"

#define BP_SIGMF_META ".sigmf-meta"
#define BP_SIGMF_DATA ".sigmf-data"
#define BP_SIGMF_COLLECTION ".sigmf-collection"

/* Samples that are consecutive both in the data file and in the original sample stream. */
typedef struct bp_sigmf_segment {
    int64_t global_index; /* of the first sample */
    int64_t sample_count;
    uint64_t offset; /* in the data file, in bytes */
} bp_sigmf_segment;

typedef struct bp_sigmf_recording {
    bp_file *data;
    bp_encoding encoding;
    size_t sample_count, channel_count;
    double carrier_hz, sample_rate_hz;
    const char *datetime; /* of the first capture, or nullptr */
    bool has_global_index;
    bp_sigmf_segment *segments; /* in file order */
    size_t segment_count;
} bp_sigmf_recording;

/* Reads the integer `key` of `object`, or `default_value` if it is absent. */
bp_status bp_sigmf_read_count(const json_t *object, const char *key, int64_t default_value, int64_t *count,
                              bp_error *error);

/* Fills `recording` from the metadata's captures. Its data, encoding and channel_count must be set. */
bp_status bp_sigmf_read_captures(bp_reader *reader, const json_t *root, bp_sigmf_recording *recording,
                                 bp_error *error);

/* Appends the samples of each recording in turn to reader->storage, and sets `*sample_count` to the number
 * per recording. Of several recordings, only the global indices that all of them hold are kept. */
bp_status bp_sigmf_attach_samples(bp_reader *reader, const bp_sigmf_recording *recordings, size_t count,
                                  size_t *sample_count, bp_error *error);

/* Lists the members of the archive reader->file in reader->locations, and sets `*path` to that of its
 * collection or its only recording. */
bp_status bp_sigmf_list_archive(bp_reader *reader, const char **path, bp_error *error);

/* Returns the path, on disk or in the archive, of `stem` with `extension` in either letter case. */
const char *bp_sigmf_find_file(bp_reader *reader, const char *stem, const char *extension);

/* Sets `*meta_path` to the metadata of the stream `name` of the collection at `collection_path`. */
bp_status bp_sigmf_find_stream(bp_reader *reader, const char *collection_path, const char *name,
                               const char **meta_path, bp_error *error);

/* Opens `path` on disk or in the archive. A null `path` is an allocation failure. */
bp_status bp_sigmf_open_file(bp_reader *reader, const char *path, bp_file **file, bp_error *error);

#endif

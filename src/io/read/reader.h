/* The file format interface: arrays can be read in any order, in bounded memory. */
#ifndef BP_IO_READ_READER_H
#define BP_IO_READ_READER_H

#include "io/buffer.h"
#include "io/file.h"
#include "io/read/encoding.h"
#include "io/read/hyperslab.h"
#include <beampath/writer.h>

/* Output of a read: `data` receives the hyperslab's first value, and `stride` is in values. */
typedef struct bp_destination {
    bp_number_type type;
    void *data;
    size_t stride[BP_MAX_RANK];
    size_t extra_threads; /* usable if the storage is thread-safe */
} bp_destination;

/* The selected array. A format sets one read function, or calls bp_storage_attach_file or _memory. */
typedef struct bp_storage {
    bp_encoding encoding;
    bool is_column_major;
    bool is_thread_safe;
    bool has_entry_axis; /* the first axis counts stacked files or cell entries, so --axes may omit it */
    size_t chunk_shape[BP_MAX_RANK]; /* storage block that is best read whole, slowest axis first; or zeros */

    /* Reads `count` consecutive values without decoding. */
    bp_status (*read_run)(bp_reader *reader, size_t first, size_t count, void *stored, bp_error *error);
    /* Reads `tile`, given slowest axis first, without decoding. */
    bp_status (*read_tile)(bp_reader *reader, const bp_hyperslab *tile, void *stored, bp_error *error);
    /* As bp_read_hyperslab. */
    bp_status (*read_hyperslab)(bp_reader *reader, const bp_hyperslab *region, const bp_destination *out,
                                bp_error *error);

    /* Streams only: blocks for the next `*count` entries of the first axis, which replace the array's
     * contents. Reduces `*count` at end of stream. */
    bp_status (*advance)(bp_reader *reader, size_t *count, bp_error *error);

    const bp_file *file;
    uint64_t offset;
    const char *memory;
    void *context; /* for the read function */
} bp_storage;

typedef struct bp_format {
    const char *name;
    /* `head` is the file's first BP_HEAD_SIZE bytes, padded with zeros. */
    bool (*detect)(const char *path, const char *head);
    /* Calls bp_reader_add_variable for each array. */
    bp_status (*list)(bp_reader *reader, bp_error *error);
    /* Fills reader->storage for the selected array. nullptr if `list` does so for the only array. */
    bp_status (*select)(bp_reader *reader, size_t index, bp_error *error);
} bp_format;

constexpr size_t BP_HEAD_SIZE = 4096;
constexpr size_t BP_MAX_STACK_ENTRIES = 200000; /* of a MATLAB cell or struct array */

typedef struct bp_read_request {
    const bp_settings *options; /* may be nullptr */
    bool is_for_job;            /* a Touchstone file then yields a channel, not the full S-matrix */
    bp_shape raw_shape;         /* default for --shape */
    bool joins_raw_files;       /* several raw files are consecutive parts of one capture */
} bp_read_request;

struct bp_reader {
    bp_arena arena;
    bp_arena selection; /* freed when another array is selected */
    const bp_format *format;
    const char *path;
    bp_read_request request;
    bp_file *file;
    void *state; /* format-specific */
    bp_buffer variables;
    bp_buffer locations;     /* format-specific location of each variable */
    uint64_t trailing_bytes; /* too few to form another entry of the first axis */
    bp_buffer sources;       /* const char *: the path of each input file */
    bool is_piped;
    size_t declared_length;     /* of the first axis if a pipe ended before it was complete; otherwise 0 */
    uint64_t sample_index_hash; /* equal for single-channel recordings whose samples are simultaneous */
    bp_buffer *entry_stacks;    /* see bp_list_entry_stacks */
    bool *is_stack_member;      /* per variable, or nullptr */
    bp_contents contents;
    bp_storage storage;
};

extern const bp_format bp_npy_format, bp_npz_format, bp_mat_format, bp_mat73_format, bp_hdf5_format,
    bp_touchstone_format, bp_sigmf_format, bp_raw_format, bp_split_complex_format;

/* As bp_reader_open, with a bp_read_request. */
bp_status bp_reader_open_request(const char *const *paths, size_t path_count, const bp_read_request *request,
                                 bp_reader **reader, bp_error *error);

/* Opens a child of a composite reader. Errors do not name the file, and `arena` closes the child. */
bp_status bp_reader_open_child(bp_arena *arena, const char *path, const bp_read_request *request,
                               bool combines_parts, bp_reader **child, bp_error *error);
bp_status bp_reader_select_array(bp_reader *reader, const char *name, bp_error *error);

/* Copies the metadata and source paths of `child`. */
void bp_reader_inherit(bp_reader *reader, const bp_reader *child);

bp_status bp_stack_open(bp_reader *reader, const char *const *paths, size_t count, bp_error *error);

/* Reads raw `paths` as one byte sequence if the request or their unequal sizes call for it, and then sets
 * reader->format. */
bp_status bp_raw_try_join(bp_reader *reader, const char *const *paths, size_t count, bp_error *error);

/* A shell expands p*.s2p to p1, p10, p2, which would permute the antennas. Sorts such `paths` by their
 * numbers and adds a note to `reader`. Any other order is assumed intentional. */
bp_status bp_sort_numbered_paths(bp_reader *reader, const char **paths, size_t count, bp_error *error);

/* Appends a variable such as c{:} for each set of variables c{1}, c{2}... of a MAT file. */
bp_status bp_list_entry_stacks(bp_reader *reader, bp_error *error);
bool bp_is_entry_stack(const bp_reader *reader, size_t index);
bp_status bp_select_entry_stack(bp_reader *reader, size_t index, bp_error *error);

/* Concatenates the files along their existing `axis`, instead of stacking them along a new one. */
bp_status bp_stack_concatenate(bp_reader *reader, int axis, bp_error *error);

/* Searches a container's arrays for the tone frequencies and the carrier. */
bp_status bp_find_frequency_metadata(bp_reader *reader, bp_error *error);

/* Returns the option's text, or nullptr if it is unset or `options` is nullptr. */
static inline const char *bp_get_option_text(const bp_settings *options, const char *name) {
    return options ? bp_settings_text(options, name) : nullptr;
}

/* Whether `path` is a regular file in a supported format. */
bool bp_is_array_file(const char *path);

/* Fails if `shape` has more than 2^50 values. */
bp_status bp_check_value_count(const bp_shape *shape, bp_error *error);

/* Appends a warning to reader->contents.note, unless that already contains it. */
[[gnu::format(printf, 2, 3)]] void bp_reader_add_note(bp_reader *reader, const char *format, ...);

/* Appends an array to reader->contents, after bp_check_value_count. */
bp_status bp_reader_add_variable(bp_reader *reader, const char *name, const bp_shape *shape,
                                 const bp_encoding *encoding, bp_error *error);

void bp_reader_add_source(bp_reader *reader, const char *path);

/* Prevents `outputs` from overwriting the input files. */
void bp_reader_protect(const bp_reader *reader, bp_outputs *outputs);

/* Sets the storage to contiguous values at `offset`. reader->storage.encoding must already be set. */
bp_status bp_storage_attach_file(bp_reader *reader, const bp_shape *shape, const bp_file *file,
                                 uint64_t offset, bp_error *error);
void bp_storage_attach_memory(bp_reader *reader, const void *stored);

/* Fails if a compressed array is too large to decompress to a temporary file. */
bp_status bp_check_decompressed_size(uint64_t bytes, bp_error *error);

/* Copies the row-major `values` of `tile` to `tile_start`, with the type and strides of `out`. */
void bp_scatter_tile(const bp_hyperslab *tile, const void *values, const bp_destination *out,
                     void *tile_start);

/* Reads `region` of the selected array. Errors do not name the file. */
bp_status bp_read_hyperslab(bp_reader *reader, const bp_hyperslab *region, const bp_destination *out,
                            bp_error *error);

#endif

/* Distributes the frames of a file or an array, in order, to any number of threads. */
#ifndef BP_STREAM_FRAME_SOURCE_H
#define BP_STREAM_FRAME_SOURCE_H

#include "io/read/reader.h"
#include <beampath/memory.h>
#include <pthread.h>

/* How an array divides into frames. */
typedef struct bp_framing {
    bp_layout layout; /* frame_count is 0 for a stream */
    int segment_axis; /* frame axis along which --frame-length splits a recording, or BP_NO_AXIS */
} bp_framing;

/* Returns the input axis along which frames are consecutive, or BP_NO_AXIS. */
static inline int bp_get_split_axis(const bp_framing *framing) {
    return framing->segment_axis == BP_NO_AXIS ? framing->layout.frame_axis
                                               : framing->layout.input_axis[framing->segment_axis];
}

/* Computes the framing of an in-memory array for `job`. */
bp_status bp_resolve_array_framing(const bp_settings *job, const char *axes, const bp_strided *array,
                                   bp_framing *framing, bp_error *error);

/* Copies `job`; the caller destroys `*copy` even on failure. A reference is usually saved in the same layout
 * as the data, so --reference-axes defaults to `axes`, with or without "frame", if the rank matches. */
bp_status bp_settings_copy_with_axes(const bp_settings *job, const char *axes, bp_settings **copy,
                                     bp_error *error);

/* Fails if `frame` holds magnitudes stored in a complex array. */
bp_status bp_check_phase(const bp_settings *job, const bp_complex *frame, size_t frame_size, bp_error *error);

/* Fails if the plan's per-frame settings are not for `count` frames. A partial run may have fewer. */
bp_status bp_check_frame_count(const bp_plan_info *info, size_t count, bool is_partial, bp_error *error);

/* With --no-data there is one frame per row of the settings, or a single frame. */
static inline bp_framing bp_get_no_data_framing(const bp_plan_info *plan) {
    return (bp_framing){{.frame_count = plan->frame_limit ? plan->frame_limit : 1, .frame_axis = BP_NO_AXIS},
                        BP_NO_AXIS};
}

typedef struct bp_frame_source {
    const bp_framing *framing;
    const bp_plan_info *plan;
    size_t chunk_frames; /* maximum frames per chunk */
    bool is_zero_copy;   /* frames are used in place */

    bp_reader *reader;       /* nullptr for an array */
    bp_complex *read_buffer; /* nullptr if each thread reads the file itself */
    size_t buffer_capacity;

    pthread_mutex_t lock; /* guards the members below */
    pthread_cond_t buffer_is_idle;
    bp_strided view; /* the array or read buffer: frame axis first, then the job's axis order */
    size_t view_first, view_end, next_frame, copier_count;
    bool has_failed;
} bp_frame_source;

/* The arguments must outlive `source`. Close it even if opening fails. `array` is nullptr for --no-data. */
void bp_frame_source_open_array(bp_frame_source *source, const bp_strided *array, const bp_framing *framing,
                                const bp_plan_info *plan);
bp_status bp_frame_source_open_file(bp_frame_source *source, bp_reader *reader, const bp_framing *framing,
                                    const bp_plan_info *plan, bp_error *error);
void bp_frame_source_close(bp_frame_source *source);

/* Skips the first `count` frames. Has no effect on a stream. */
void bp_frame_source_skip(bp_frame_source *source, size_t count);

/* Sets the batch's frames, first_frame and frame_count (0 at the end) for the next chunk. Unless
 * is_zero_copy, the frames are copied to `samples`. Thread-safe. */
bp_status bp_frame_source_read(bp_frame_source *source, bp_complex *samples, bp_batch *batch,
                               bp_error *error);

#endif

/* Runs a plan over frames. Each thread reads, solves and formats one chunk while it is in that core's cache,
 * and the results are delivered in order. */
#ifndef BP_STREAM_PIPELINE_H
#define BP_STREAM_PIPELINE_H

#include "stream/frame_source.h"

typedef struct bp_chunk {
    struct bp_chunk *next;
    bp_complex *samples;
    bp_batch batch;
    bp_buffer row_text, summary_text; /* for use by the sink */
} bp_chunk;

/* Chunks are allocated on demand, and reused by later runs of the same plan. Initialise with {}. */
typedef struct bp_chunk_pool {
    bp_arena arena;
    bp_chunk *idle;
    size_t count, chunk_frames;
    bool has_samples;
} bp_chunk_pool;

void bp_chunk_pool_free(bp_chunk_pool *pool);

typedef struct bp_chunk_sink {
    void *context;
    size_t first_frame; /* index assigned to the first frame */
    /* `format` is called concurrently, and may be nullptr. `deliver` is called serially, on any thread. */
    void (*format)(void *context, bp_chunk *chunk);
    bp_status (*deliver)(void *context, const bp_chunk *chunk, bp_error *error);
    bp_progress progress; /* called on the calling thread, possibly concurrently with `deliver` */
} bp_chunk_sink;

bp_status bp_pipeline_run(bp_plan *plan, bp_frame_source *source, bp_chunk_pool *pool,
                          const bp_chunk_sink *sink, bp_error *error);

#endif

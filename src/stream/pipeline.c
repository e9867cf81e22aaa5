/* Solved chunks wait in a reorder queue. The thread that completes the next one in order delivers them. */
#include "stream/pipeline.h"

#include "core/numeric.h"
#include "core/parallel.h"

constexpr size_t max_spare_bytes = 24 << 20; /* for chunks queued behind a slow one */
constexpr size_t max_spares_per_worker = 64; /* with this many, workers rarely block */

typedef struct pipeline_state {
    bp_plan *plan;
    bp_frame_source *source;
    const bp_chunk_sink *sink;
    size_t max_chunks;
    pthread_mutex_t lock; /* guards the members below */
    pthread_cond_t changed;
    bp_chunk_pool *pool;
    bp_chunk *solved; /* sorted by first_frame */
    size_t delivered_frames;
    bool is_delivering;
    bp_status status;
    bp_error *error; /* receives the first failure */
} pipeline_state;

void bp_chunk_pool_free(bp_chunk_pool *pool) {
    bp_arena_free(&pool->arena);
    *pool = (bp_chunk_pool){};
}

static bp_chunk *create_chunk(bp_chunk_pool *pool, const bp_plan_info *info) {
    bp_arena *arena = &pool->arena;
    bp_chunk *chunk = BP_NEW(arena, bp_chunk, 1);
    if (!chunk)
        return nullptr;
    if (pool->has_samples)
        chunk->samples = BP_NEW(arena, bp_complex, pool->chunk_frames * info->frame_size);
    chunk->batch.rows = bp_arena_alloc(arena, pool->chunk_frames * info->rows_per_frame, info->rows.row_size);
    chunk->batch.summaries = bp_arena_alloc(arena, pool->chunk_frames, info->summaries.row_size);
    bp_arena_adopt(arena, &chunk->row_text, bp_buffer_free);
    bp_arena_adopt(arena, &chunk->summary_text, bp_buffer_free);
    pool->count++;
    return arena->failed ? nullptr : chunk;
}

static bp_status solve_chunk(const pipeline_state *state, size_t worker, bp_chunk *chunk, bp_error *error) {
    const bp_chunk_sink *sink = state->sink;
    BP_TRY(bp_frame_source_read(state->source, chunk->samples, &chunk->batch, error));
    if (chunk->batch.frame_count == 0)
        return BP_OK;
    chunk->batch.first_frame += sink->first_frame;
    BP_TRY(bp_plan_run_worker(state->plan, worker, &chunk->batch, error));
    if (sink->format)
        sink->format(sink->context, chunk);
    return BP_OK;
}

/* Records the first failure. The caller holds the lock, here and in all functions before run_worker. */
static void record_failure(pipeline_state *state, bp_status status, const bp_error *error) {
    if (status == BP_OK || state->status != BP_OK)
        return;
    state->status = bp_fail(state->error, status, "%s", error->message);
    pthread_cond_broadcast(&state->changed);
}

/* Returns nullptr once the run has failed. Reuse is LIFO, because the last chunk may still be cached. */
static bp_chunk *acquire_chunk(pipeline_state *state) {
    bp_chunk_pool *pool = state->pool;
    while (state->status == BP_OK && !pool->idle && pool->count >= state->max_chunks)
        pthread_cond_wait(&state->changed, &state->lock);
    bp_error error;
    if (state->status == BP_OK && !pool->idle && !(pool->idle = create_chunk(pool, state->source->plan)))
        record_failure(state, bp_out_of_memory(&error), &error);
    if (state->status != BP_OK)
        return nullptr;
    bp_chunk *chunk = pool->idle;
    pool->idle = chunk->next;
    return chunk;
}

static void release_chunk(pipeline_state *state, bp_chunk *chunk) {
    chunk->next = state->pool->idle;
    state->pool->idle = chunk;
    pthread_cond_signal(&state->changed);
}

static void enqueue_solved(pipeline_state *state, bp_chunk *chunk) {
    bp_chunk **link = &state->solved;
    while (*link && (*link)->batch.first_frame < chunk->batch.first_frame)
        link = &(*link)->next;
    chunk->next = *link;
    *link = chunk;
}

/* Worker 0, the calling thread, reports after solving and after delivering, because it may do only one. */
static void report_progress(pipeline_state *state, size_t worker) {
    const bp_progress *progress = &state->sink->progress;
    if (worker != 0 || !progress->report)
        return;
    size_t total = state->source->framing->layout.frame_count;
    double fraction_done = total ? (double)state->delivered_frames / (double)total : 0;
    pthread_mutex_unlock(&state->lock);
    bool should_continue = progress->report(progress->context, fraction_done, "");
    pthread_mutex_lock(&state->lock);
    if (!should_continue)
        record_failure(state, BP_ERROR_CANCELLED, &(bp_error){.message = "cancelled"});
}

static void deliver_ready_chunks(pipeline_state *state, size_t worker) {
    const bp_chunk_sink *sink = state->sink;
    state->is_delivering = true;
    while (state->status == BP_OK && state->solved &&
           state->solved->batch.first_frame == sink->first_frame + state->delivered_frames) {
        bp_chunk *chunk = state->solved;
        state->solved = chunk->next;
        state->delivered_frames += chunk->batch.frame_count;
        pthread_mutex_unlock(&state->lock);
        bp_error error;
        error.message[0] = '\0';
        bp_status status = sink->deliver(sink->context, chunk, &error);
        pthread_mutex_lock(&state->lock);
        record_failure(state, status, &error);
        release_chunk(state, chunk);
        report_progress(state, worker);
    }
    state->is_delivering = false;
}

static void run_worker(void *context, size_t worker, [[maybe_unused]] size_t item) {
    pipeline_state *state = context;
    pthread_mutex_lock(&state->lock);
    for (bp_chunk *chunk = nullptr; (chunk = acquire_chunk(state));) {
        pthread_mutex_unlock(&state->lock);
        bp_error error;
        bp_status status = solve_chunk(state, worker, chunk, &error);
        pthread_mutex_lock(&state->lock);
        record_failure(state, status, &error);
        if (status != BP_OK || chunk->batch.frame_count == 0) {
            release_chunk(state, chunk);
            break;
        }
        enqueue_solved(state, chunk);
        report_progress(state, worker);
        if (!state->is_delivering)
            deliver_ready_chunks(state, worker);
    }
    pthread_mutex_unlock(&state->lock);
}

static size_t count_spare_chunks(const bp_frame_source *source, size_t worker_count) {
    const bp_plan_info *info = source->plan;
    size_t frame_bytes = (source->is_zero_copy ? 0 : info->frame_size * sizeof(bp_complex)) +
                         info->summaries.row_size + info->rows_per_frame * info->rows.row_size;
    return bp_min_size((worker_count - 1) * max_spares_per_worker,
                       max_spare_bytes / (source->chunk_frames * frame_bytes));
}

bp_status bp_pipeline_run(bp_plan *plan, bp_frame_source *source, bp_chunk_pool *pool,
                          const bp_chunk_sink *sink, bp_error *error) {
    if (pool->chunk_frames < source->chunk_frames || (!pool->has_samples && !source->is_zero_copy)) {
        bp_chunk_pool_free(pool);
        *pool = (bp_chunk_pool){.chunk_frames = source->chunk_frames, .has_samples = !source->is_zero_copy};
    }
    size_t frame_count = source->framing->layout.frame_count, worker_count = source->plan->worker_count;
    if (frame_count > 0)
        worker_count =
            bp_min_size(worker_count, (frame_count + source->chunk_frames - 1) / source->chunk_frames);
    pipeline_state state = {plan,
                            source,
                            sink,
                            worker_count + count_spare_chunks(source, worker_count),
                            PTHREAD_MUTEX_INITIALIZER,
                            PTHREAD_COND_INITIALIZER,
                            pool,
                            .delivered_frames = source->next_frame,
                            .error = error};
    bp_parallel_for(worker_count, worker_count, run_worker, &state);
    pthread_cond_destroy(&state.changed);
    pthread_mutex_destroy(&state.lock);
    if (state.status != BP_OK)
        bp_chunk_pool_free(pool);
    return state.status;
}

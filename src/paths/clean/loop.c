#include "paths/clean/loop.h"

#include "paths/clean/detection.h"
#include "paths/clean/fit.h"

bp_loop *bp_loop_create(const bp_estimator *estimator, bp_arena *arena) {
    size_t count = estimator->block_frames;
    void *search_scratch = estimator->peak_search->create_scratch(estimator, arena);
    bp_loop loop = {estimator,
                    search_scratch,
                    bp_selector_create(estimator, search_scratch, arena),
                    BP_NEW(arena, bp_clean_state, count),
                    BP_NEW(arena, bp_clean_state *, count),
                    BP_NEW(arena, bp_peak, count)};
    bp_fitter *fitter = bp_fitter_create(estimator, arena);
    for (size_t slot = 0; slot < count && !arena->failed; slot++)
        bp_clean_state_create(&loop.frames[slot], estimator, fitter, slot, arena);
    return bp_arena_copy(arena, &loop, 1, sizeof loop);
}

void bp_loop_resume(bp_loop *loop, size_t frame_count) {
    const bp_estimator *estimator = loop->estimator;
    size_t active_count = 0;
    for (size_t i = 0; i < frame_count; i++)
        if (loop->frames[i].outcome == BP_FRAME_OK && bp_has_path_capacity(&loop->frames[i]))
            loop->active[active_count++] = &loop->frames[i];
    for (size_t iteration = 0; active_count > 0 && iteration < bp_get_max_iterations(estimator);
         iteration++) {
        for (size_t i = 0; i < active_count; i++)
            bp_refresh_state(loop->active[i]);
        estimator->peak_search->find(estimator, loop->search_scratch, loop->active, active_count,
                                     loop->peaks);
        size_t next_count = 0;
        for (size_t i = 0; i < active_count; i++) {
            loop->active[i]->iteration++;
            if (bp_process_peak(loop->active[i], &loop->peaks[i], false))
                loop->active[next_count++] = loop->active[i];
        }
        active_count = next_count;
    }
    for (size_t i = 0; i < frame_count; i++)
        if (loop->frames[i].outcome == BP_FRAME_OK)
            bp_select_model(loop->selector, &loop->frames[i]);
}

void bp_loop_run(bp_loop *loop, const bp_complex *frames, size_t frame_count, bp_paths_summary *summaries) {
    const bp_link *link = &loop->estimator->link;
    size_t frame_size = link->layout.channel_count * link->band.input_count;
    for (size_t i = 0; i < frame_count; i++)
        bp_clean_state_reset(&loop->frames[i], bp_residual_load(&loop->frames[i].residual,
                                                                frames + i * frame_size, &summaries[i]));
    bp_loop_resume(loop, frame_count);
}

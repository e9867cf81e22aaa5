/* One operating point (path count and SNR): runs every method on chunks of simulated frames. */
#include "core/job.h"
#include "core/numeric.h"
#include "core/option.h"
#include "core/parallel.h"
#include "core/text.h"
#include "evaluation/paths/trials.h"

/* Limits on one chunk; the samples take 8 MB. */
constexpr size_t max_chunk_samples = 1 << 20;
constexpr size_t max_chunk_frames = 128;

/* Per-thread state for the Cramer-Rao bounds, which can cost more than the methods. */
typedef struct bound_worker {
    bp_scorer *scorer;
    bp_error error;
} bound_worker;

typedef struct operating_point {
    size_t path_count, capacity, frame_size, worker_count;
    double snr_db;
    bp_path_scenes *scenes;
    bound_worker *workers;
    bp_plan *plans[bp_max_trial_methods];
    bp_complex *frames;
    bp_path *true_paths;
    bool *baseline_hits; /* (frame, true path): whether the first method hit it */
    bp_true_frame truths[max_chunk_frames];
    bp_batch batch;
} operating_point;

static bp_status init_point(const bp_trials *trials, operating_point *point, bp_arena *arena,
                            bp_error *error) {
    point->frame_size = bp_count_shape_elements(&trials->shape);
    point->capacity = bp_min_size(max_chunk_samples / point->frame_size + 1, max_chunk_frames);
    point->worker_count = bp_min_size(bp_get_thread_count(trials->settings), point->capacity);
    point->workers = BP_NEW(arena, bound_worker, point->worker_count);
    BP_TRY(bp_arena_status(arena, error));
    BP_TRY(bp_trials_create_scenes(trials, point->path_count, point->snr_db, arena, &point->scenes, error));
    for (size_t i = 0; i < point->worker_count; i++)
        BP_TRY(bp_scorer_create(trials->settings, arena, &point->workers[i].scorer, error));
    size_t max_row_count = 0;
    for (size_t i = 0; i < trials->method_count; i++) {
        BP_TRY(bp_trials_create_plan(trials, &trials->methods[i], point->path_count, arena, &point->plans[i],
                                     error));
        max_row_count = bp_max_size(max_row_count, bp_plan_describe(point->plans[i])->rows_per_frame);
    }
    point->frames = BP_NEW(arena, bp_complex, point->capacity * point->frame_size);
    point->true_paths = BP_NEW(arena, bp_path, point->capacity * point->path_count);
    point->baseline_hits = BP_NEW(arena, bool, point->capacity * point->path_count);
    point->batch = (bp_batch){point->frames, .rows = BP_NEW(arena, bp_path, point->capacity * max_row_count),
                              .summaries = BP_NEW(arena, bp_paths_summary, point->capacity)};
    return bp_arena_status(arena, error);
}

static void prepare_frame(void *context, size_t worker_index, size_t i) {
    operating_point *point = context;
    bound_worker *worker = &point->workers[worker_index];
    point->truths[i] = (bp_true_frame){point->true_paths + i * point->path_count, .count = point->path_count};
    if (worker->error.status == BP_OK)
        (void)bp_scorer_prepare_truth(worker->scorer, &point->truths[i], point->snr_db, &worker->error);
}

static bp_status simulate_chunk(operating_point *point, bp_error *error) {
    const bp_scene_batch scenes = {point->batch.first_frame, point->batch.frame_count, point->true_paths,
                                   .frames = point->frames};
    BP_TRY(bp_path_scenes_make(point->scenes, &scenes, error));
    bp_parallel_for(point->worker_count, point->batch.frame_count, prepare_frame, point);
    for (const bound_worker *worker = point->workers; worker < point->workers + point->worker_count; worker++)
        if (worker->error.status != BP_OK)
            return bp_fail(error, worker->error.status, "%s", worker->error.message);
    return BP_OK;
}

static void score_chunk(bp_trials *trials, bp_trial_method *method, operating_point *point) {
    bp_path *estimates = point->batch.rows;
    for (size_t i = 0; i < point->batch.frame_count; i++) {
        size_t estimate_count =
            (size_t)((const bp_paths_summary *)point->batch.summaries)[i].report.row_count;
        double metrics[BP_FRAME_METRIC_COUNT];
        bp_scorer_add_frame(trials->scorer, &point->truths[i], estimates, estimate_count, &method->sums,
                            metrics);
        estimates += estimate_count;
        for (size_t m = 0; method->metrics && m < BP_FRAME_METRIC_COUNT; m++)
            method->metrics[m * trials->trial_count + point->batch.first_frame + i] = metrics[m];
        for (size_t path = 0; path < point->path_count; path++) {
            bool is_hit = trials->scorer->truth_match[path] >= 0,
                 *baseline_hit = &point->baseline_hits[i * point->path_count + path];
            *baseline_hit = method == trials->methods ? is_hit : *baseline_hit;
            method->gained += is_hit && !*baseline_hit;
            method->lost += *baseline_hit && !is_hit;
        }
    }
}

static bp_status run_point(bp_trials *trials, operating_point *point, bp_arena *arena, bp_error *error) {
    BP_TRY(init_point(trials, point, arena, error));
    char detail[64];
    bp_snprintf(detail, sizeof detail, "%zu paths at %g dB", point->path_count, point->snr_db);
    for (size_t first = 0; first < trials->trial_count; first += point->capacity) {
        BP_TRY(bp_trials_report_progress(trials, (double)first / (double)trials->trial_count, detail, error));
        point->batch.first_frame = first;
        point->batch.frame_count = bp_min_size(point->capacity, trials->trial_count - first);
        BP_TRY(simulate_chunk(point, error));
        for (size_t i = 0; i < trials->method_count; i++) {
            BP_TRY(bp_plan_run(point->plans[i], &point->batch, error));
            score_chunk(trials, &trials->methods[i], point);
        }
    }
    return BP_OK;
}

bp_status bp_trials_run(bp_trials *trials, size_t path_count, double snr_db, bp_error *error) {
    for (bp_trial_method *method = trials->methods; method < trials->methods + trials->method_count;
         method++) {
        method->sums = (bp_score_sums){};
        method->gained = method->lost = 0;
    }
    bp_arena arena = {};
    bp_status status = run_point(trials, &(operating_point){path_count, .snr_db = snr_db}, &arena, error);
    bp_arena_free(&arena);
    trials->points_done++;
    return status;
}

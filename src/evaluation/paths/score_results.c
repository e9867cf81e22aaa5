/* Scores a list of estimates against a list of true paths. */
#include "core/numeric.h"
#include "evaluation/paths/trials.h"
#include <stdlib.h>

typedef struct path_cursor {
    bp_path *paths;
    size_t count, next;
} path_cursor;

static int compare_frame_and_path(const void *a, const void *b) {
    const bp_path *left = a, *right = b;
    return left->frame != right->frame ? (left->frame > right->frame) - (left->frame < right->frame)
                                       : (left->path > right->path) - (left->path < right->path);
}

static path_cursor copy_sorted(const bp_path *paths, size_t count, bp_arena *arena) {
    path_cursor copy = {bp_arena_copy(arena, paths, count, sizeof *paths), count, 0};
    size_t sorted_count = 1;
    while (sorted_count < count &&
           compare_frame_and_path(&paths[sorted_count - 1], &paths[sorted_count]) <= 0)
        sorted_count++;
    if (copy.paths && sorted_count < count)
        qsort(copy.paths, count, sizeof *paths, compare_frame_and_path);
    return copy;
}

static int64_t peek_frame(const path_cursor *cursor) {
    return cursor->next < cursor->count ? cursor->paths[cursor->next].frame : INT64_MAX;
}

/* Advances past the paths of `frame`, and returns their count. */
static size_t consume_frame(path_cursor *cursor, int64_t frame) {
    size_t first = cursor->next;
    while (cursor->next < cursor->count && cursor->paths[cursor->next].frame == frame)
        cursor->next++;
    return cursor->next - first;
}

/* Bit mask of the quantities of `path` that are not NaN. */
static unsigned get_quantity_mask(bp_path *path) {
    unsigned mask = isnan(path->delay_ns) ? 0 : 1U << BP_DISTANCE;
    for (int quantity = 0; quantity < BP_QUANTITY_COUNT; quantity++)
        mask |= isnan(*bp_get_quantity(path, quantity)) ? 0 : 1U << quantity;
    return mask;
}

/* All rows must have the same quantities, because a path with fewer would be easier to hit. */
static bp_status validate_list(const path_cursor *cursor, const char *name, bp_error *error) {
    for (size_t i = 0; i < cursor->count; i++)
        if (get_quantity_mask(&cursor->paths[i]) != get_quantity_mask(cursor->paths))
            return bp_fail(
                error, BP_ERROR_DATA,
                "%s: a distance, angle or Doppler shift is empty in only some rows; see frames %lld and %lld",
                name, (long long)cursor->paths->frame, (long long)cursor->paths[i].frame);
    return BP_OK;
}

static bp_status validate_lists(const path_cursor *truth, const path_cursor *results, bp_error *error) {
    if (truth->count == 0)
        return bp_fail(error, BP_ERROR_DATA, "the truth has no paths");
    BP_TRY(validate_list(truth, "the truth", error));
    BP_TRY(validate_list(results, "the result", error));
    if (results->count && !(get_quantity_mask(truth->paths) & get_quantity_mask(results->paths)))
        return bp_fail(error, BP_ERROR_DATA,
                       "the result and the truth share no column such as distance_m, aod_deg or aoa_deg");
    return BP_OK;
}

static bp_status score_lists(const bp_settings *settings, path_cursor truth, path_cursor results,
                             bp_arena *arena, bp_path_score *score, bp_error *error) {
    bp_scorer *scorer = nullptr;
    BP_TRY(bp_scorer_create(settings, arena, &scorer, error));
    BP_TRY(validate_lists(&truth, &results, error));
    bp_list snrs_db = {.values = {NAN}};
    if (bp_settings_has(settings, "snr"))
        BP_TRY(bp_parse_snr_list(settings, &snrs_db, error));
    if (snrs_db.count > 1)
        return bp_fail(error, BP_ERROR_USAGE, "--snr: a result has one SNR, not %d", (int)snrs_db.count);
    bp_score_sums sums = {};
    while (truth.next < truth.count || results.next < results.count) {
        int64_t frame_number =
            peek_frame(&truth) < peek_frame(&results) ? peek_frame(&truth) : peek_frame(&results);
        bp_path *estimates = results.paths + results.next;
        bp_true_frame frame = {.paths = truth.paths + truth.next};
        frame.count = consume_frame(&truth, frame_number);
        size_t estimate_count = consume_frame(&results, frame_number);
        if (bp_max_size(frame.count, estimate_count) > bp_max_scored_paths)
            return bp_fail(error, BP_ERROR_DATA, "frame %lld has %zu paths; the limit is %d",
                           (long long)frame_number, bp_max_size(frame.count, estimate_count),
                           bp_max_scored_paths);
        BP_TRY(bp_scorer_prepare_truth(scorer, &frame, snrs_db.values[0], error));
        bp_scorer_add_frame(scorer, &frame, estimates, estimate_count, &sums,
                            (double[BP_FRAME_METRIC_COUNT]){});
    }
    *score = bp_compute_path_score(&sums);
    score->paths = (double)score->true_paths / (double)score->frames;
    score->snr_db = snrs_db.values[0];
    return BP_OK;
}

bp_status bp_score_paths(const bp_settings *settings, const bp_path *truth, size_t truth_count,
                         const bp_path *found, size_t found_count, bp_path_score *score, bp_error *error) {
    bp_arena arena = {};
    bp_status status = score_lists(settings, copy_sorted(truth, truth_count, &arena),
                                   copy_sorted(found, found_count, &arena), &arena, score, error);
    bp_arena_free(&arena);
    return status;
}

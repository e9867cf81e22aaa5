/* Data for figures 4 to 6 of "Neural Network-Assisted CLEAN for Channel Modeling in Low-SNR Regimes". */
#include "core/clock.h"
#include "core/job.h"
#include "core/numeric.h"
#include "core/option.h"
#include "evaluation/paths/trials.h"
#include <stdlib.h>

constexpr int max_path_count = 4;
constexpr int default_snr_db = 5;
constexpr int cdf_path_count = 2;
constexpr int quantile_count = 100;
static const double cdf_snrs_db[] = {-5, 0, default_snr_db, 10};

/* Batch sizes grow fourfold up to 4096 frames or 512 MB. Each reports its minimum time over repeated runs. */
constexpr int batch_growth = 4;
constexpr int max_batch_frames = 4096;
constexpr int max_batch_samples = 1 << 26;
constexpr int max_repetitions = 50;
constexpr double timing_budget_s = 0.2;

const bp_columns *bp_figure_point_columns() {
#define FIGURE_POINT_COLUMN(name, type, help)                                                                \
    {                                                                                                        \
        #name, BP_COLUMN_##type, offsetof(bp_figure_point, name), 5, help                                    \
    }
    static const bp_column column[] = {
        FIGURE_POINT_COLUMN(figure, TEXT, "4, 5a, 5b, 5c, 6a or 6b"),
        FIGURE_POINT_COLUMN(method, TEXT, "the evaluated method"),
        FIGURE_POINT_COLUMN(paths, REAL, "true paths per frame"),
        FIGURE_POINT_COLUMN(snr_db, REAL, "mean per-sample SNR"),
        FIGURE_POINT_COLUMN(
            x, REAL,
            "4: paths; 5a: angular MCD; 5b: distance MCD; 5c: energy captured; 6: frames in a batch"),
        FIGURE_POINT_COLUMN(
            y, REAL, "4: percent hit; 5: fraction of frames at or below x; 6a: seconds; 6b: megabytes"),
        FIGURE_POINT_COLUMN(low, REAL, "lower limit of the 95% confidence interval of y"),
        FIGURE_POINT_COLUMN(high, REAL, "upper limit of that interval"),
    };
    static const bp_columns columns = {sizeof(bp_figure_point), BP_COUNT(column), column};
    return &columns;
}

static bp_status emit_point(const bp_trials *trials, bp_figure_point point, bp_error *error) {
    return trials->sink->take(trials->sink->context, &point, error);
}

static bp_status emit_hit_rates(bp_trials *trials, size_t path_count, bp_error *error) {
    BP_TRY(bp_trials_run(trials, path_count, default_snr_db, error));
    for (const bp_trial_method *method = trials->methods; method < trials->methods + trials->method_count;
         method++) {
        bp_path_score score = bp_compute_path_score(&method->sums);
        BP_TRY(emit_point(trials,
                          (bp_figure_point){"4", method->label, (double)path_count, default_snr_db,
                                            (double)path_count, score.hit_percent, score.hit_low,
                                            score.hit_high},
                          error));
    }
    return BP_OK;
}

/* Emits the empirical CDF of `values` (trial). Frames without a hit have a NaN MCD and are excluded. */
static bp_status emit_cdf(const bp_trials *trials, bp_figure_point point, double *values, bp_error *error) {
    size_t count = 0;
    for (size_t i = 0; i < trials->trial_count; i++)
        if (isfinite(values[i]))
            values[count++] = values[i];
    qsort(values, count, sizeof *values, bp_compare_doubles);
    for (size_t step = 1, step_count = bp_min_size(count, quantile_count); step <= step_count; step++) {
        size_t rank = step * count / step_count;
        point.x = values[rank - 1];
        point.y = (double)rank / (double)count;
        bp_compute_wilson_interval(point.y, (double)count, &point.low, &point.high);
        BP_TRY(emit_point(trials, point, error));
    }
    return BP_OK;
}

static bp_status emit_metric_cdfs(bp_trials *trials, double snr_db, bp_error *error) {
    static const char *const figures[BP_FRAME_METRIC_COUNT] = {"5a", "5b", "5c"};
    BP_TRY(bp_trials_run(trials, cdf_path_count, snr_db, error));
    for (const bp_trial_method *method = trials->methods; method < trials->methods + trials->method_count;
         method++)
        for (size_t m = 0; m < BP_FRAME_METRIC_COUNT; m++)
            BP_TRY(emit_cdf(trials,
                            (bp_figure_point){figures[m], method->label, cdf_path_count, .snr_db = snr_db},
                            method->metrics + m * trials->trial_count, error));
    return BP_OK;
}

static bp_status time_batch(bp_plan *plan, bp_batch *batch, double *min_time_s, bp_error *error) {
    *min_time_s = INFINITY;
    double start_s = bp_get_monotonic_seconds(), now_s = start_s;
    for (int repetition = 0; repetition < max_repetitions && now_s - start_s < timing_budget_s;
         repetition++) {
        double previous_s = now_s;
        BP_TRY(bp_plan_run(plan, batch, error));
        now_s = bp_get_monotonic_seconds();
        *min_time_s = bp_min(*min_time_s, now_s - previous_s);
    }
    return BP_OK;
}

/* Figure 6. Memory is the plan's arena plus the batch's frames and results. */
static bp_status measure_method_costs(const bp_trials *trials, const bp_trial_method *method,
                                      const bp_complex *frames, size_t max_frame_count, bp_arena *arena,
                                      bp_error *error) {
    bp_plan *plan = nullptr;
    BP_TRY(bp_trials_create_plan(trials, method, 1, arena, &plan, error));
    const bp_plan_info *info = bp_plan_describe(plan);
    bp_batch batch = {frames, .rows = BP_NEW(arena, bp_path, max_frame_count * info->rows_per_frame),
                      .summaries = BP_NEW(arena, bp_paths_summary, max_frame_count)};
    BP_TRY(bp_arena_status(arena, error));
    size_t frame_bytes =
        info->frame_size * sizeof *frames + info->rows_per_frame * sizeof(bp_path) + sizeof(bp_paths_summary);
    for (batch.frame_count = 1; batch.frame_count <= max_frame_count; batch.frame_count *= batch_growth) {
        bp_figure_point point = {"6a", method->label, 1,  default_snr_db, (double)batch.frame_count,
                                 0,    NAN,           NAN};
        BP_TRY(time_batch(plan, &batch, &point.y, error));
        BP_TRY(emit_point(trials, point, error));
        point.figure = "6b";
        point.y = (double)(plan->arena.size + batch.frame_count * frame_bytes) / 1e6;
        BP_TRY(emit_point(trials, point, error));
    }
    return BP_OK;
}

static bp_status measure_all_costs(bp_trials *trials, bp_error *error) {
    size_t frame_size = bp_count_shape_elements(&trials->shape), max_frame_count = max_batch_frames;
    while (max_frame_count > 1 &&
           (max_frame_count > trials->trial_count || max_frame_count * frame_size > max_batch_samples))
        max_frame_count /= batch_growth;
    bp_path_scenes *scenes = nullptr;
    bp_complex *frames = BP_NEW(&trials->arena, bp_complex, max_frame_count * frame_size);
    BP_TRY(bp_arena_status(&trials->arena, error));
    BP_TRY(bp_trials_create_scenes(trials, 1, default_snr_db, &trials->arena, &scenes, error));
    for (size_t i = 0; i < max_frame_count; i++) {
        bp_path path;
        bp_path_scenes_draw(scenes, i, &path);
        bp_path_scenes_render(scenes, i, &path, 1, frames + i * frame_size);
    }
    for (size_t i = 0; i < trials->method_count; i++) {
        BP_TRY(bp_trials_report_progress(trials, (double)i / (double)trials->method_count, "time and memory",
                                         error));
        bp_arena arena = {};
        bp_status status =
            measure_method_costs(trials, &trials->methods[i], frames, max_frame_count, &arena, error);
        bp_arena_free(&arena);
        BP_TRY(status);
    }
    return BP_OK;
}

static bp_status compute_figures(bp_trials *trials, const bp_settings *settings, const bp_study_sink *sink,
                                 bp_error *error) {
    if (bp_settings_has(settings, "paths") || bp_settings_has(settings, "snr"))
        return bp_fail(error, BP_ERROR_USAGE,
                       "the figures use fixed path counts and SNRs: omit --paths and --snr");
    BP_TRY(bp_trials_init(trials, settings, sink, max_path_count, error));
    trials->point_count = max_path_count + BP_COUNT(cdf_snrs_db) + 1;
    for (size_t i = 0; i < trials->method_count; i++)
        trials->methods[i].metrics =
            BP_NEW(&trials->arena, double, BP_FRAME_METRIC_COUNT * trials->trial_count);
    BP_TRY(bp_arena_status(&trials->arena, error));
    for (size_t path_count = 1; path_count <= max_path_count; path_count++)
        BP_TRY(emit_hit_rates(trials, path_count, error));
    for (size_t i = 0; i < BP_COUNT(cdf_snrs_db); i++)
        BP_TRY(emit_metric_cdfs(trials, cdf_snrs_db[i], error));
    return measure_all_costs(trials, error);
}

bp_status bp_path_figures_run(const bp_settings *settings, const bp_study_sink *sink, bp_error *error) {
    bp_trials trials = {};
    bp_status status = compute_figures(&trials, settings, sink, error);
    bp_arena_free(&trials.arena);
    return status;
}

/* The paths job: its options, plan creation and block execution. */
#include "nn/weights.h"
#include "paths/clean/detection.h"
#include "paths/clean/loop.h"
#include "paths/diagnosis/diagnosis.h"
#include "paths/gpu/worker.h"
#include "paths/report.h"
#include "paths/search/methods.h"

constexpr int max_path_count = 4096;
constexpr int spare_path_count = 9; /* outside the distance range, beyond one for each reported path */

/* Indexed by the option "method". */
static const bp_peak_search *const peak_searches[] = {&bp_separable_search, &bp_exhaustive_search,
                                                      &bp_nn_search,        &bp_music_search,
                                                      &bp_esprit_search,    &bp_oneshot_search};

static const bp_option options[] = {
    {"method", BP_OPTION_CHOICE, "ml|grid|nn|music|esprit|oneshot", .fallback = "ml",
     .help = "ml: off-grid CLEAN with a joint refit; grid: the exhaustive GS-CLEAN; nn: NN-CLEAN; the others "
             "are its baselines"},
    {"refine", BP_OPTION_FLAG, .fallback = "false", .help = "add ml's off-grid refit to another method"},
    BP_WEIGHTS_OPTION,
    {"paths", BP_OPTION_INTEGER, "N", .help = "extract exactly N paths; by default the number is detected",
     .low = 1, .high = max_path_count},
    {"max-paths", BP_OPTION_INTEGER, "N", .fallback = "100", .help = "maximum number of paths to detect",
     .low = 1, .high = max_path_count},
    {"false-alarm", BP_OPTION_NUMBER, "P", .fallback = "0.005",
     .help = "probability per frame that noise alone yields a path", .low = 1e-12, .high = 0.5},
    {"min-power", BP_OPTION_NUMBER, "DB", "dB",
     .help = "also stop at the first path whose power_db is below this"},
    {"element-error", BP_OPTION_NUMBER, "FRACTION", .fallback = "0.07", .low = 0, .high = 1,
     .help = "expected relative RMS error of the element gains; errors are fitted where they explain a frame "
             "better than more paths do; 0 assumes ideal arrays"},
    {"invalid-tones", BP_OPTION_CHOICE, "exclude|keep", .fallback = "exclude",
     .help = "what to do with the guard, DC, constant and unoccupied tones that are found in a frame"},
    {"relative", BP_OPTION_FLAG, .fallback = "false",
     .help = "add excess-delay columns, relative to the first arrival; always on if the range wraps"},
    {},
};

/* A frame has 2 real values per sample, which bounds the paths that it can determine. */
static bp_status limit_paths(bp_estimator *estimator, const bp_settings *settings, bp_error *error) {
    const bp_link *link = &estimator->link;
    size_t samples = link->layout.channel_count * link->band.count;
    size_t max_identifiable =
        link->path_layout.parameter_count ? 2 * samples / link->path_layout.unknown_count : 1;
    if (estimator->exact_count > max_identifiable)
        return bp_fail(error, BP_ERROR_USAGE, "--paths %zu: a frame of %zu samples can determine at most %zu",
                       estimator->exact_count, samples, max_identifiable);
    if (estimator->exact_count > estimator->max_paths)
        return bp_fail(error, BP_ERROR_USAGE, "--paths %zu: --method %s supports at most %zu on this link",
                       estimator->exact_count, bp_settings_text(settings, "method"), estimator->max_paths);
    estimator->max_paths = bp_max_size(bp_min_size(estimator->max_paths, max_identifiable), 1);
    estimator->path_capacity = 2 * estimator->max_paths + spare_path_count;
    return BP_OK;
}

static bp_status create_plan(bp_plan *plan, const bp_settings *settings, bp_error *error) {
    bp_arena *arena = &plan->arena;
    bp_estimator *estimator = plan->model = BP_NEW(arena, bp_estimator, 1);
    BP_TRY(bp_arena_status(arena, error));
    const bp_peak_search *search = peak_searches[bp_settings_choice(settings, "method")];
    bool is_exact = bp_settings_has(settings, "paths");
    size_t count = (size_t)bp_settings_number(settings, is_exact ? "paths" : "max-paths");
    *estimator = (bp_estimator){
        .peak_search = search,
        .block_frames = 1,
        .refines = search->always_refines || bp_settings_flag(settings, "refine"),
        .exact_count = is_exact ? count : 0,
        .max_paths = count,
        .min_gain_power = bp_settings_has(settings, "min-power")
                              ? bp_from_decibels(bp_settings_number(settings, "min-power"))
                              : 0,
        .element_variance = bp_square(bp_settings_number(settings, "element-error")),
    };
    BP_TRY(bp_link_create(&estimator->link, settings, &plan->info.frame_shape, arena, error));
    if (!estimator->link.has_squint &&
        (search == &bp_exhaustive_search || search == &bp_nn_search || search == &bp_oneshot_search))
        return bp_fail(error, BP_ERROR_USAGE,
                       "--method %s does not support --steering carrier; use ml, music or esprit",
                       bp_settings_text(settings, "method"));
    BP_TRY(bp_preprocessor_create(&estimator->preprocessor, &estimator->link, settings, search->needs_tones,
                                  arena, error));
    estimator->preprocessor.masks_invalid_tones = bp_settings_choice(settings, "invalid-tones") == 0;
    BP_TRY(bp_search_grid_create(&estimator->search_grid, &estimator->link, !bp_is_gpu_requested(settings),
                                 arena, error));
    BP_TRY(search->create(estimator, settings, arena, error));
    BP_TRY(limit_paths(estimator, settings, error));
    estimator->normalised_threshold =
        bp_compute_normalised_threshold(estimator, bp_settings_number(settings, "false-alarm"));
    estimator->diffuse_beam_gain = bp_compute_diffuse_beam_gain(&estimator->search_grid);
    estimator->leakage_fraction = bp_compute_leakage_fraction(estimator);
    bp_diagnosis_plan_create(estimator, settings, arena);

    plan->info.rows_per_frame = estimator->max_paths;
    plan->info.block_frames = estimator->block_frames;
    if (bp_is_gpu_requested(settings))
        BP_TRY(bp_gpu_configure_plan(plan, estimator, settings, error));
    plan->info.rows = bp_select_path_columns(&estimator->link, bp_settings_flag(settings, "relative"), arena);
    plan->info.summaries = bp_get_paths_summary_columns();
    bp_add_ambiguity_warnings(plan, estimator);
    if (estimator->preprocessor.calibration.weak_reference_count)
        bp_plan_add_warning(plan, BP_WARNING_WEAK_REFERENCE,
                            "%zu samples of --reference are over 25 dB below its mean, and are excluded",
                            estimator->preprocessor.calibration.weak_reference_count);
    return bp_arena_status(arena, error);
}

typedef struct cpu_worker {
    bp_loop *loop;
    bp_diagnoser *diagnoser;
} cpu_worker;

static void *create_worker(const void *model, bp_arena *arena) {
    const bp_estimator *estimator = model;
    if (estimator->gpu)
        return bp_gpu_worker_create(estimator, arena);
    cpu_worker worker = {bp_loop_create(estimator, arena), bp_diagnoser_create(estimator, arena)};
    return bp_arena_copy(arena, &worker, 1, sizeof worker);
}

static bp_status get_gpu_status(const void *model, bp_error *error) {
    const bp_estimator *estimator = model;
    return estimator->gpu ? bp_gpu_get_status(estimator->gpu, error) : BP_OK;
}

static void run_block(const void *model, void *worker, const bp_batch *block) {
    const bp_estimator *estimator = model;
    if (estimator->gpu) {
        bp_gpu_worker_run(worker, block);
        return;
    }
    const cpu_worker *cpu = worker;
    bp_loop *loop = cpu->loop;
    bp_paths_summary *summaries = block->summaries;
    bp_loop_run(loop, block->frames, block->frame_count, summaries);
    for (size_t i = 0; i < block->frame_count; i++) {
        bp_report_frame(&loop->frames[i], (bp_path *)block->rows + i * estimator->max_paths, &summaries[i]);
        bp_diagnose_frame(cpu->diagnoser, loop, i, &summaries[i]);
    }
}

const bp_schema *bp_paths_schema() {
    static const bp_job job = {bp_link_describe, create_plan,           create_worker,
                               run_block,        bp_add_paths_warnings, get_gpu_status};
    static const bp_option *const groups[] = {bp_link_options,        options,        bp_grid_options,
                                              bp_calibration_options, bp_run_options, nullptr};
    static const bp_schema schema = {"paths", groups, bp_link_presets, &job};
    return &schema;
}

/* Options, columns and operating points of `beampath evaluate beam`. */
#include "evaluation/beam/operating_point.h"

#include "beam/job.h"
#include "core/option.h"
#include "simulation/beam_runner.h"
#include <stdio.h>
#include <string.h>

constexpr int max_point_count = 256;
constexpr int covariance_trial_count = 2000;
constexpr int default_trial_count = 200;

typedef enum sweep_kind { COVARIANCE, SNR, SNAPSHOTS, ERRORS, RANDOM, ALL } sweep_kind;
static const char *const sweep_names[] = {"covariance", "snr", "snapshots", "errors", "random"};

static const bp_option study_options[] = {
    {"study", BP_OPTION_CHOICE, "covariance|snr|snapshots|errors|random|all", .fallback = "all",
     .help = "the paper's figure 2, 4 or 5; its figures 4 and 5 under each array error; or random scenes"},
    {"methods", BP_OPTION_TEXT, "LIST",
     .fallback = "ideal,conventional,resnet,cascade-paper,cascade,cascade-refined,robust",
     .help = "methods to evaluate; ideal-dirr and conventional-dirr are also available"},
    {"trials", BP_OPTION_INTEGER, "N",
     .help = "scenes per operating point; default is 200, and 2000 for covariance", .low = 1, .high = 1e9},
    {"look", BP_OPTION_NUMBER, "AZ", "degrees", "10", "look azimuth of the fixed scene", .low = -180,
     .high = 180},
    {"interferers-at", BP_OPTION_TABLE, "AZ[/AZ...]", "degrees", "-48/-41/-28",
     "interferer azimuths of the fixed scene", .columns = "az[,el]", .is_inline = bp_is_inline_pointing_list},
    {"inr", BP_OPTION_RANGE, "MIN:MAX", "dB", "30", "per-element INR of each interferer", .low = -20,
     .high = 60},
    {"weights", BP_OPTION_BYTES, "FILE",
     .help = "weights for cascade and cascade-refined; default is the shipped weights"},
    {"paper-weights", BP_OPTION_BYTES, "FILE", .help = "weights for cascade-paper and --study covariance"},
    {"resnet-weights", BP_OPTION_BYTES, "FILE", .help = "weights for resnet"},
    {"seed", BP_OPTION_INTEGER, "N", .fallback = "1", .help = "random seed", .low = 0, .high = 1e15},
    {},
};

const bp_schema *bp_beam_study_schema() {
    static const bp_option *const groups[] = {bp_beam_preset_options,  bp_beam_array_options,
                                              bp_pattern_mask_options, study_options,
                                              bp_run_options,          nullptr};
    static const bp_schema schema = {"evaluate beam", groups, bp_beam_presets, nullptr};
    return &schema;
}

const bp_columns *bp_beam_score_columns() {
#define BEAM_SCORE_COLUMN(name, type, help)                                                                  \
    {                                                                                                        \
        #name, BP_COLUMN_##type, offsetof(bp_beam_score, name), 5, help                                      \
    }
    static const bp_column column[] = {
        BEAM_SCORE_COLUMN(study, TEXT, "covariance, snr, snapshots or random"),
        BEAM_SCORE_COLUMN(array_error, TEXT, "none, look, gain-phase, position or coupling"),
        BEAM_SCORE_COLUMN(snr_db, REAL, "per-element SNR of the desired source"),
        BEAM_SCORE_COLUMN(snapshots, REAL, "snapshots per scene"),
        BEAM_SCORE_COLUMN(interferers, REAL, "interferer count, for random scenes that fix it"),
        BEAM_SCORE_COLUMN(method, TEXT, "the evaluated method"),
        BEAM_SCORE_COLUMN(trials, INTEGER, "number of scenes"),
        BEAM_SCORE_COLUMN(sinr_db, REAL, "the true output SINR, averaged in decibels"),
        BEAM_SCORE_COLUMN(sinr_ci_db, REAL, "half-width of the 95% confidence interval of sinr_db"),
        BEAM_SCORE_COLUMN(loss_db, REAL, "SINR loss relative to the optimal phases for the true covariance"),
        BEAM_SCORE_COLUMN(mask_excess_db, REAL,
                          "highest sidelobe of any trial, relative to the sidelobe limit"),
        BEAM_SCORE_COLUMN(mask_met, REAL, "fraction of trials that meet the mask"),
        BEAM_SCORE_COLUMN(distance, REAL,
                          "mean relative Frobenius distance from the true covariance, both normalised"),
        BEAM_SCORE_COLUMN(distance_ci, REAL, "half-width of the 95% confidence interval of distance"),
    };
    static const bp_columns columns = {sizeof(bp_beam_score), BP_COUNT(column), column};
    return &columns;
}

typedef struct error_case {
    const char *name, *option_pairs[5];
} error_case;

static const error_case error_cases[] = {
    {"none", {}},
    {"look", {"look-error", "2"}},
    {"gain-phase", {"gain-error", "0.05", "phase-error", "5"}},
    {"position", {"position-error", "0.02"}},
    {"coupling", {"coupling", "-20"}},
};

typedef struct point_spec {
    const error_case *array_error;
    sweep_kind kind;
    int snr_db, snapshots, interferers; /* interferers is 0 for the scene's default */
} point_spec;

static size_t list_points(sweep_kind selected, point_spec *specs) {
    static const int snapshot_counts[] = {10, 20, 30, 50, 100, 150, 200, 300};
    constexpr int figure_4_snapshots = 150;
    constexpr int figure_5_snr_db = 10;
    constexpr int random_snr_db = 15;
    constexpr int random_snapshots = 100;
    size_t count = 0;
    for (int snr_db = 10; snr_db <= 25 && (selected == COVARIANCE || selected == ALL); snr_db += 5)
        for (size_t i = 0; i < BP_COUNT(snapshot_counts); i++)
            specs[count++] = (point_spec){error_cases, COVARIANCE, snr_db, snapshot_counts[i], 0};
    for (const error_case *array_error = error_cases; array_error < error_cases + BP_COUNT(error_cases);
         array_error++) {
        bool is_error_free = array_error == error_cases,
             has_both_sweeps = selected == ALL || (selected == ERRORS && !is_error_free);
        for (int snr_db = -10; snr_db <= 30 && (has_both_sweeps || (selected == SNR && is_error_free));
             snr_db += 5)
            specs[count++] = (point_spec){array_error, SNR, snr_db, figure_4_snapshots, 0};
        for (size_t i = 0;
             i < BP_COUNT(snapshot_counts) && (has_both_sweeps || (selected == SNAPSHOTS && is_error_free));
             i++)
            specs[count++] = (point_spec){array_error, SNAPSHOTS, figure_5_snr_db, snapshot_counts[i], 0};
    }
    for (int interferers = 1; interferers <= 3 && (selected == RANDOM || selected == ALL); interferers++)
        specs[count++] = (point_spec){error_cases, RANDOM, random_snr_db, random_snapshots, interferers};
    return count;
}

static bp_status evaluate_point(const point_spec *spec, bp_beam_sweep_point point, bp_error *error) {
    const bp_settings *settings = point.settings;
    bool is_random = spec->kind == COVARIANCE || spec->kind == RANDOM;
    bp_settings *scene_settings = nullptr;
    BP_TRY(bp_scene_settings_create(settings, point.arena, &scene_settings, error));
    const char *const option_names[] = {"seed", "inr", is_random ? nullptr : "look", "interferers-at"};
    for (size_t i = 0; i < BP_COUNT(option_names) && option_names[i]; i++)
        BP_TRY(bp_copy_option(scene_settings, settings, option_names[i], error));
    BP_TRY(bp_set_options(scene_settings, spec->array_error->option_pairs, error));
    BP_TRY(bp_set_number_option(scene_settings, "snr", spec->snr_db, error));
    BP_TRY(bp_set_number_option(scene_settings, "snapshots", spec->snapshots, error));
    if (spec->interferers)
        BP_TRY(bp_set_number_option(scene_settings, "interferers", spec->interferers, error));
    BP_TRY(bp_create_scenes_in_arena(scene_settings, point.arena, &point.scenes, error));

    int64_t trial_count = spec->kind == COVARIANCE ? covariance_trial_count : default_trial_count;
    if (bp_settings_has(settings, "trials"))
        trial_count = (int64_t)bp_settings_number(settings, "trials");
    point.score = (bp_beam_score){.study = sweep_names[spec->kind],
                                  .array_error = spec->array_error->name,
                                  .snr_db = spec->snr_db,
                                  .snapshots = spec->snapshots,
                                  .interferers = spec->interferers ? (double)spec->interferers : NAN,
                                  .trials = trial_count};
    return spec->kind == COVARIANCE ? bp_score_covariances(&point, error) : bp_score_beams(&point, error);
}

static bp_status parse_methods(const char *method_list, bool is_enabled[BP_EVALUATED_METHOD_COUNT],
                               bp_error *error) {
    const char *separators = ",; ";
    bool has_any = false;
    for (method_list += strspn(method_list, separators); *method_list || !has_any;
         method_list += strspn(method_list, separators)) {
        char name[32];
        size_t length = strcspn(method_list, separators);
        snprintf(name, sizeof name, "%.*s", (int)length, method_list);
        int index = bp_find_choice_index(BP_EVALUATED_METHODS, name);
        if (index < 0)
            return bp_fail(error, BP_ERROR_USAGE, "--methods: '%s' is not one of " BP_EVALUATED_METHODS,
                           name);
        has_any = is_enabled[index] = true;
        method_list += length;
    }
    return BP_OK;
}

bp_status bp_beam_study_run(const bp_settings *settings, bp_beam_score_sink sink, const bp_progress *progress,
                            bp_error *error) {
    bool is_enabled[BP_EVALUATED_METHOD_COUNT] = {};
    BP_TRY(parse_methods(bp_settings_text(settings, "methods"), is_enabled, error));
    point_spec specs[max_point_count];
    sweep_kind selected = (sweep_kind)bp_settings_choice(settings, "study");
    size_t count = list_points(selected, specs);
    for (size_t i = 0; i < count; i++) {
        if (specs[i].kind == COVARIANCE && selected == ALL && !is_enabled[BP_EVALUATED_CASCADE_PAPER])
            continue;
        bp_arena arena = {};
        bp_status status = evaluate_point(&specs[i],
                                          (bp_beam_sweep_point){settings, .is_enabled = is_enabled,
                                                                .sink = sink, &arena, progress, i, count},
                                          error);
        bp_arena_free(&arena);
        BP_TRY(status);
    }
    return BP_OK;
}

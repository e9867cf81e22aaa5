#include "evaluation/paths/trials.h"

#include "core/job.h"
#include "core/option.h"
#include "core/text.h"
#include "paths/search/parameter_grid.h"
#include "simulation/derived_settings.h"
#include <stdio.h>
#include <string.h>

static const char refine_suffix[] = "+refine";

static void release_scenes(void *scenes) { bp_path_scenes_destroy(scenes); }

static bp_status derive_settings(const bp_schema *schema, const bp_settings *source, bp_arena *arena,
                                 bp_settings **settings, bp_error *error) {
    BP_TRY(bp_create_settings_in_arena(schema, arena, settings, error));
    return bp_settings_copy(*settings, source, error);
}

bp_status bp_trials_create_scenes(const bp_trials *trials, size_t path_count, double snr_db, bp_arena *arena,
                                  bp_path_scenes **scenes, bp_error *error) {
    bp_settings *settings = nullptr;
    BP_TRY(derive_settings(bp_path_scenes_schema(), trials->link_settings, arena, &settings, error));
    BP_TRY(bp_set_number_option(settings, "paths", (double)path_count, error));
    BP_TRY(bp_set_number_option(settings, "snr", snr_db, error));
    BP_TRY(bp_copy_option(settings, trials->settings, "seed", error));
    BP_TRY(bp_copy_option(settings, trials->settings, "times", error));
    BP_TRY(bp_path_scenes_create(settings, scenes, error));
    return bp_arena_adopt(arena, *scenes, release_scenes) ? BP_OK : bp_out_of_memory(error);
}

static const bp_values *get_user_weights(const bp_trials *trials, const bp_trial_method *method) {
    int network = bp_find_choice_index("nn|oneshot", method->name);
    return network < 0 ? nullptr
                       : bp_settings_values(trials->settings, network ? "oneshot-weights" : "weights");
}

bp_status bp_trials_create_plan(const bp_trials *trials, const bp_trial_method *method, size_t path_count,
                                bp_arena *arena, bp_plan **plan, bp_error *error) {
    bp_settings *settings = nullptr;
    BP_TRY(derive_settings(bp_paths_schema(), trials->link_settings, arena, &settings, error));
    BP_TRY(bp_settings_set(settings, "method", method->name, error));
    if (strcmp(method->label, method->name) != 0)
        BP_TRY(bp_settings_set(settings, "refine", "true", error));
    if (!bp_settings_flag(trials->settings, "unknown-count"))
        BP_TRY(bp_set_number_option(settings, "paths", (double)path_count, error));
    const bp_values *weights = get_user_weights(trials, method);
    if (weights)
        BP_TRY(bp_settings_set_values(settings, "weights", weights, error));
    return bp_create_plan_in_arena(settings, &trials->shape, arena, plan, error);
}

/* Skips, with a warning, a default method that does not support the configuration. For a method listed in
 * --methods or given weights, and for the first method, that is an error. */
static bp_status add_method(bp_trials *trials, const char *label, size_t length, size_t max_path_count,
                            bp_error *error) {
    if (trials->method_count == bp_max_trial_methods)
        return bp_fail(error, BP_ERROR_USAGE, "--methods lists more than %d methods", bp_max_trial_methods);
    bp_trial_method *method = &trials->methods[trials->method_count];
    snprintf(method->label, sizeof method->label, "%.*s", (int)length, label);
    memcpy(method->name, method->label, sizeof method->name);
    char *suffix = strchr(method->name, '+');
    if (suffix && strcmp(suffix, refine_suffix) == 0)
        *suffix = 0;
    bp_arena arena = {};
    bp_plan *plan = nullptr;
    bp_error plan_error;
    bp_status status = bp_trials_create_plan(trials, method, max_path_count, &arena, &plan, &plan_error);
    bp_arena_free(&arena);
    if (status == BP_OK) {
        trials->method_count++;
        return BP_OK;
    }
    bool has_user_weights = get_user_weights(trials, method) != nullptr;
    if (status != BP_ERROR_USAGE || trials->method_count == 0 || has_user_weights ||
        bp_settings_has(trials->settings, "methods"))
        return bp_fail(error, status, "%s", plan_error.message);
    char warning[BP_MESSAGE_SIZE] = "";
    bp_append_message(warning, "%s is skipped: %s", method->label, plan_error.message);
    if (trials->sink->tell)
        trials->sink->tell(trials->sink->context, warning);
    return BP_OK;
}

bp_status bp_trials_init(bp_trials *trials, const bp_settings *settings, const bp_study_sink *sink,
                         size_t max_path_count, bp_error *error) {
    static const bp_option *const groups[] = {bp_link_options, bp_grid_options, bp_run_options, nullptr};
    static const bp_schema link_schema = {"link", groups, bp_link_presets, nullptr};
    *trials = (bp_trials){settings, sink, .trial_count = (size_t)bp_settings_number(settings, "trials")};
    BP_TRY(derive_settings(&link_schema, settings, &trials->arena, &trials->link_settings, error));
    bp_path_scenes *scenes = nullptr;
    BP_TRY(bp_trials_create_scenes(trials, max_path_count, 0, &trials->arena, &scenes, error));
    trials->shape = bp_path_scenes_shape(scenes);
    BP_TRY(bp_scorer_create(settings, &trials->arena, &trials->scorer, error));
    for (const char *label = bp_settings_text(settings, "methods"); *(label += strspn(label, ", "));) {
        size_t length = strcspn(label, ", ");
        BP_TRY(add_method(trials, label, length, max_path_count, error));
        label += length;
    }
    return trials->method_count ? BP_OK : bp_fail(error, BP_ERROR_USAGE, "--methods is empty");
}

bp_status bp_trials_report_progress(const bp_trials *trials, double point_fraction, const char *detail,
                                    bp_error *error) {
    double fraction = ((double)trials->points_done + point_fraction) / (double)trials->point_count;
    return bp_report_progress(&trials->sink->progress, fraction, detail, error);
}

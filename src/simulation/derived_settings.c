#include "simulation/derived_settings.h"

#include "core/job.h"
#include "core/text.h"

bp_status bp_create_settings_in_arena(const bp_schema *schema, bp_arena *arena, bp_settings **settings,
                                      bp_error *error) {
    BP_TRY(bp_settings_create(schema, settings, error));
    return bp_arena_adopt(arena, *settings, bp_release_settings) ? BP_OK : bp_out_of_memory(error);
}

bp_status bp_create_plan_in_arena(const bp_settings *settings, const bp_shape *frame_shape, bp_arena *arena,
                                  bp_plan **plan, bp_error *error) {
    BP_TRY(bp_plan_create(settings, frame_shape, plan, error));
    return bp_arena_adopt(arena, *plan, bp_release_plan) ? BP_OK : bp_out_of_memory(error);
}

bp_status bp_copy_option(bp_settings *destination, const bp_settings *source, const char *name,
                         bp_error *error) {
    const bp_values *values = bp_settings_values(source, name);
    const char *text = bp_settings_text(source, name);
    if (values)
        return bp_settings_set_values(destination, name, values, error);
    return text ? bp_settings_set(destination, name, text, error) : BP_OK;
}

bp_status bp_set_options(bp_settings *settings, const char *const *option_pairs, bp_error *error) {
    for (; *option_pairs; option_pairs += 2)
        BP_TRY(bp_settings_set(settings, option_pairs[0], option_pairs[1], error));
    return BP_OK;
}

bp_status bp_copy_option_group(bp_settings *destination, const bp_settings *source, const bp_option *group,
                               bp_error *error) {
    for (const bp_option *option = group; option->name; option++)
        if (bp_settings_has(source, option->name))
            BP_TRY(bp_copy_option(destination, source, option->name, error));
    return BP_OK;
}

bp_status bp_set_number_option(bp_settings *settings, const char *name, double value, bp_error *error) {
    char text[32];
    bp_snprintf(text, sizeof text, "%.17g", value);
    return bp_settings_set(settings, name, text, error);
}

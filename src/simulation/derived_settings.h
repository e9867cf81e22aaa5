/* Helpers that derive the settings of scenes and plans from those of an evaluation or training run. */
#ifndef BP_SIMULATION_DERIVED_SETTINGS_H
#define BP_SIMULATION_DERIVED_SETTINGS_H

#include "core/arena.h"
#include <beampath/plan.h>

/* Creates empty settings owned by `arena`. */
bp_status bp_create_settings_in_arena(const bp_schema *schema, bp_arena *arena, bp_settings **settings,
                                      bp_error *error);

/* Creates a plan owned by `arena`. */
bp_status bp_create_plan_in_arena(const bp_settings *settings, const bp_shape *frame_shape, bp_arena *arena,
                                  bp_plan **plan, bp_error *error);

/* Copies the value or default of option `name`, if it has either. */
bp_status bp_copy_option(bp_settings *destination, const bp_settings *source, const char *name,
                         bp_error *error);

/* Copies the options of `group` that were set explicitly or by a preset. */
bp_status bp_copy_option_group(bp_settings *destination, const bp_settings *source, const bp_option *group,
                               bp_error *error);

/* `option_pairs` is name, value, name, value, ..., nullptr. */
bp_status bp_set_options(bp_settings *settings, const char *const *option_pairs, bp_error *error);

bp_status bp_set_number_option(bp_settings *settings, const char *name, double value, bp_error *error);

#endif

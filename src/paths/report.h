/* Output of the paths job: rows, summaries, their columns, and warnings. */
#ifndef BP_PATHS_REPORT_H
#define BP_PATHS_REPORT_H

#include "paths/clean/state.h"

void bp_report_frame(const bp_clean_state *state, bp_path *rows, bp_paths_summary *summary);

/* Selects the path columns that `link` can measure. */
bp_columns bp_select_path_columns(const bp_link *link, bool is_relative, bp_arena *arena);
bp_columns bp_get_paths_summary_columns();

void bp_add_paths_warnings(const void *model, const void *summary, bp_frame_warnings *warnings);

/* Adds plan warnings for grating lobes, mirror images, aliasing and implausible units. */
void bp_add_ambiguity_warnings(bp_plan *plan, const bp_estimator *estimator);

#endif

/* Converts a frame's excitations to output rows, a summary and warnings. */
#ifndef BP_BEAM_REPORT_H
#define BP_BEAM_REPORT_H

#include "beam/job.h"

/* Sets the plan's row and summary columns to those that the model can fill. */
void bp_beam_choose_columns(bp_plan *plan, const bp_beam_model *model);

/* Sets every metric to NaN. */
void bp_beam_clear_summary(bp_beam_summary *summary);

void bp_report_beam(const bp_beam_worker *worker, const bp_beam_frame *frame, bp_beam_weight *rows);

/* Adds a plan warning that lists the grating lobes of the first look direction, if there are any. */
bp_status bp_warn_of_grating_lobes(bp_plan *plan, const bp_beam_model *model, bp_error *error);

void bp_add_beam_warnings(const void *model, const void *report, bp_frame_warnings *warnings);

bp_outcome bp_get_diagnosis_status(bp_beam_diagnosis diagnosis);

#endif

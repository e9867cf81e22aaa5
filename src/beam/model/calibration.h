/* Known complex gains of each element's cable and receiver. */
#ifndef BP_BEAM_CALIBRATION_H
#define BP_BEAM_CALIBRATION_H

#include "beam/model/manifold.h"

/* Converts `values`, the gain_db,phase_deg of one row of option `name`, to a complex gain. */
bp_status bp_convert_gain_row(const char *name, size_t row, const double values[2], double complex *gain,
                              bp_error *error);

/* Multiplies `gains` by the gain_db,phase_deg table of option `name`, if it is set. */
bp_status bp_apply_gain_table(const bp_settings *settings, const char *name, size_t element_count,
                              double complex *gains, bp_error *error);

/* Sets manifold->gains from --calibration, or from --reference and --reference-direction. */
bp_status bp_calibrate_manifold(bp_manifold *manifold, const bp_settings *settings, bp_arena *arena,
                                bp_error *error);

#endif

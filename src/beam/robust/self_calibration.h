/* Joint estimation of the array errors and the directions of a fit. */
#ifndef BP_BEAM_ROBUST_SELF_CALIBRATION_H
#define BP_BEAM_ROBUST_SELF_CALIBRATION_H

#include "beam/robust/wave_fit.h"

typedef struct bp_self_calibration bp_self_calibration;

/* The caller checks the arena. */
bp_self_calibration *bp_self_calibration_create(bp_wave_fit *fit, bp_arena *arena);

/* Sets fit->errors, or leaves the fit unchanged if array errors do not explain its mismatch. */
void bp_self_calibrate(bp_self_calibration *calibration);

/* For a fit with errors: the posterior variance of beam^H (the response of `wave`). */
double bp_compute_calibration_variance(const bp_self_calibration *calibration, const double complex *beam,
                                       size_t wave);

#endif

/* Hypotheses about how a frame contradicts the options, and the data that they are tested on. */
#ifndef BP_PATHS_DIAGNOSIS_HYPOTHESIS_H
#define BP_PATHS_DIAGNOSIS_HYPOTHESIS_H

#include "core/fft.h"
#include "paths/clean/state.h"

constexpr int bp_profile_oversampling = 4;
constexpr int bp_max_step_lag = 8; /* tones between the samples that are compared across a phase step */

/* Paths of the selected model that are not resolved from its strongest member, merged into one. */
typedef struct bp_arrival {
    bp_path_parameters parameters; /* the energy-weighted mean, without a gain */
    double energy;
} bp_arrival;

typedef struct bp_evidence {
    const bp_estimator *estimator;
    const bp_link *link;
    bool has_angle_range[2][2]; /* (side, angle): an option limits a searched angle */

    /* The frame under test. Powers and energies are in the units of `samples`. */
    const bp_complex *input; /* as it was given, with its invalid tones */
    const bp_paths_summary *summary;
    bp_complex *samples; /* (channel, tone): calibrated and scaled; 0 where missing or invalid */
    double noise_power;
    double residual_peak_tap; /* of what the selected model leaves */
    bp_arrival *arrivals;     /* by descending energy of their strongest path */
    size_t arrival_count;

    bp_complex *corrected; /* (channel, tone): `samples` with a hypothesis undone */

    /* Scratch. */
    const bp_fft *fft; /* of profile_size */
    size_t profile_size;
    bp_complex *fft_input, *fft_output, *reference_spectrum; /* (profile_size) */
    bp_complex *phasors;                                     /* (input tone) */
    bp_complex *lag_products;                                /* (bp_max_step_lag, grid point) */
    double complex *snapshot;                                /* (channel) */
    double complex *steering, *element_factors[2];           /* (element) */
    double *element_taps[2];                                 /* (element) */
} bp_evidence;

/* Returns whether a cheap statistic supports the hypothesis, and then describes it in `mismatch`. A
 * hypothesis with a correction also writes evidence->corrected. */
typedef bool bp_hypothesis_test(bp_evidence *evidence, bp_mismatch *mismatch);

bp_hypothesis_test bp_test_impulse_response, bp_test_angle_range;
bp_hypothesis_test bp_undo_conjugation, bp_undo_fft_order, bp_undo_phase_steps, bp_undo_chain_delays,
    bp_undo_element_phases, bp_undo_element_order, bp_test_missing_squint;

/* profile[i] += |sum_k tones[k] exp(j 2 pi bin_k i / profile_size)|^2, held in the real parts. */
void bp_add_delay_profile(const bp_evidence *evidence, const bp_complex *tones, bp_complex *profile);

#endif

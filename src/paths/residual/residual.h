/* The residual of one frame: its samples minus the paths estimated so far.
 *
 * With uniform tones and none missing, a path has a closed form in the delay taps, where the noise is still
 * white. Then only taps are stored: those around the distance range, or all if a strong path lies outside it.
 * Otherwise paths are fitted to the tones, and the taps are recomputed after each change. */
#ifndef BP_PATHS_RESIDUAL_RESIDUAL_H
#define BP_PATHS_RESIDUAL_RESIDUAL_H

#include "channel/calibration.h"
#include "core/fft.h"
#include "paths/diagnosis/tone_screen.h"
#include "paths/formulas.h"
#include "paths/residual/preprocess_kernels.h"
#include "paths/residual/profile_kernels.h"

/* Above this many channel blocks, a pass over a frame costs far more than the decisions between passes. */
constexpr int BP_LARGE_FRAME_BLOCKS = 16;

typedef struct bp_gate {
    bp_sample_axis axis;
    bool circular;        /* covers a full period */
    bool is_antiperiodic; /* taps one period apart differ in sign */
    float *tap_weights;   /* per tap: 1 in the distance range, elsewhere the fraction that can leak into it */
    double mean_sidelobe; /* relative power that missing tones leak from a path into a far tap */
    bool searches_all_taps; /* that leakage is high enough that paths outside the range are subtracted too */
} bp_gate;

/* Copies `gate` with its mean sidelobe raised by `extra_sidelobe`. copy->tap_weights must be allocated. */
void bp_gate_copy_with_leakage(const bp_gate *gate, double extra_sidelobe, bp_gate *copy);

typedef struct bp_preprocessor {
    const bp_link *link;
    bp_calibration calibration;
    const bp_preprocess_kernels *kernels;
    const bp_profile_kernels *profile_kernels;
    const bp_fft *fft;
    bp_complex
        *phase_corrections; /* per off-grid tone: compensates the shift to its bin, at the range centre */
    bool fits_taps;
    bool masks_invalid_tones;
    bool has_narrow;
    long first_range_tap; /* the taps of the distance range, with a margin */
    size_t range_tap_count;
    bp_gate narrow, wide;
    float *outside_mask, *leakage; /* per FFT bin: 1 outside the narrow gate; the tap weight outside it, and a
                                 large value inside */
} bp_preprocessor;

bp_status bp_preprocessor_create(bp_preprocessor *preprocessor, const bp_link *link,
                                 const bp_settings *settings, bool needs_tones, bp_arena *arena,
                                 bp_error *error);

static inline const bp_gate *bp_get_initial_gate(const bp_preprocessor *preprocessor) {
    return preprocessor->has_narrow ? &preprocessor->narrow : &preprocessor->wide;
}

/* The rows of `gate` in which every path is subtracted: those of the distance range, or all. */
static inline void bp_get_range_rows(const bp_preprocessor *preprocessor, const bp_gate *gate, size_t *first,
                                     size_t *count) {
    long first_row = preprocessor->first_range_tap - gate->axis.first_tap;
    bool covers_gate = gate->searches_all_taps || first_row < 0 ||
                       (size_t)first_row + preprocessor->range_tap_count > gate->axis.count;
    *first = covers_gate ? 0 : (size_t)first_row;
    *count = covers_gate ? gate->axis.count : preprocessor->range_tap_count;
}

typedef struct bp_residual {
    const bp_preprocessor *preprocessor;
    const bp_gate *gate;
    bp_gate gapped_gate;        /* for a frame with missing samples */
    bp_channel_buffer fit;      /* in taps or tones */
    bp_channel_buffer taps;     /* `fit` or its transform, scaled so that white noise keeps its power */
    float *power;               /* per tap, summed over the channels */
    bool is_stale;              /* `taps` and `power` are older than `fit` */
    double approximation_error; /* bound on a spurious peak's energy after an approximate update, or 0 */

    bp_tone_screen tone_screen;
    const bp_complex *input_frame; /* as passed to bp_residual_load */
    const bp_complex *frame;       /* the same without invalid tones; nullptr if only the profile is known */
    float *original; /* `fit` before any path was subtracted; set by a reload, and by any load of a large
                        frame */
    bool has_tone_factors;

    double scale;          /* factor applied to the calibrated samples */
    double energy;         /* of the whole frame */
    double outside_energy; /* outside the gate */
    size_t active_channel_count, sample_count;

    bp_atoms atoms;
    float *tap_values, *tone_values, *present, *amplitude, *is_valid, *bin_power, *scratch;
    bp_complex *samples, *fft_input, *spectrum, *staging;
    float *tone_valid_counts, *channel_valid_counts; /* valid samples per tone and per channel */
} bp_residual;

void bp_residual_create(bp_residual *residual, const bp_preprocessor *preprocessor, bp_arena *arena);

/* Loads and calibrates `frame`, and records its missing, dead and invalid samples in `summary`. */
bp_outcome bp_residual_load(bp_residual *residual, const bp_complex *frame, bp_paths_summary *summary);

/* Initialises `fit` as a complete frame whose values the caller writes, for channels synthesised in place. */
void bp_residual_init_blank(bp_residual *residual);

/* General path of bp_residual_load: sets `fit` to the tones, masks missing and dead samples, and rescales.
 * Without a `summary` it keeps the present scale. */
bp_outcome bp_load_tones(bp_residual *residual, const bp_complex *frame, size_t staging_stride,
                         bp_paths_summary *summary);

/* For a complete frame fitted on a GPU: sets the delay profile `power` in the initial gate, and the energies
 * before any path was subtracted, but no samples. Returns false if the scale is unsafe. */
bool bp_residual_set_profile(bp_residual *residual, const float *power, double gate_energy,
                             double outside_energy);

/* residual += sign * sum of `paths`, within `window`. */
void bp_residual_add(bp_residual *residual, const bp_window *window, const bp_path_parameters *paths,
                     size_t count, float sign);

/* tones += inverse transform of factors * taps, using the taps of the last refresh. `factors` has shape
 * (tap). */
void bp_residual_add_taps(bp_residual *residual, const float *factors);

/* Loads the same frame again at the same scale, without paths: as tones if `needs_tones`, and otherwise in
 * its original domain and `gate`. */
void bp_residual_reload(bp_residual *residual, const bp_gate *gate, bool needs_tones);

/* Whether a pass over the frame costs far more than the decisions between passes. */
static inline bool bp_is_large_frame(const bp_residual *residual) {
    return residual->fit.axis->are_taps && residual->fit.layout->block_count > BP_LARGE_FRAME_BLOCKS;
}

/* Copy `fit` to and from `original`. */
void bp_residual_save(bp_residual *residual);
void bp_residual_restore(bp_residual *residual);

/* Recomputes `taps` and `power` if they are stale. */
void bp_residual_refresh(bp_residual *residual);

/* After one path has been subtracted from the tones of a refreshed residual, subtracts its closed form from
 * the taps, if at most 25% of the tones are missing. This saves the FFTs, but leaves their leakage in the
 * taps. */
void bp_residual_update_taps_approximately(bp_residual *residual, const bp_path_parameters *path,
                                           double energy);

/* Makes the next refresh exact. Returns whether the taps are currently approximate. */
static inline bool bp_residual_request_exact_update(bp_residual *residual) {
    residual->is_stale |= residual->approximation_error > 0;
    return residual->approximation_error > 0;
}

/* The row that holds `tap`, or -1 if it is outside the gate. The tap's value is the row's times `*sign`. */
static inline long bp_residual_find_row(const bp_residual *residual, long tap, float *sign) {
    const bp_gate *gate = residual->gate;
    return bp_find_tap_row(tap - gate->axis.first_tap, (long)gate->axis.count, gate->circular,
                           gate->is_antiperiodic, sign);
}

/* The row nearest to the delay `tap`. */
static inline size_t bp_residual_find_nearest_row(const bp_residual *residual, double tap) {
    const bp_gate *gate = residual->gate;
    return (size_t)bp_find_nearest_row(lrint(tap) - gate->axis.first_tap, (long)gate->axis.count,
                                       gate->circular);
}

/* The vector rows of `taps` that cover the delays from `first_tap` to `last_tap`. */
bp_window bp_residual_get_window(const bp_residual *residual, double first_tap, double last_tap);

#endif

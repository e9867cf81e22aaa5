/* The tones of a link, and the uniform frequency grid on which an FFT transforms them to delay taps. */
#ifndef BP_CHANNEL_BAND_H
#define BP_CHANNEL_BAND_H

#include "core/arena.h"
#include <beampath/settings.h>

typedef struct bp_band {
    size_t input_count; /* tones in a frame */
    double *input_hz;
    double input_centre_hz; /* centre of the input tones */

    size_t count;        /* tones in use */
    size_t *input_index; /* their indices in a frame, by ascending frequency */
    double *freq_hz;
    double centre_hz;      /* of the tones in use */
    bool uses_input_order; /* all input tones are used, and are in ascending order */

    /* Tone k lies at or near point bin[k] of the grid. An FFT of length `period` gives taps `tap_m` apart. */
    size_t period;
    size_t *bin;
    double tap_m;     /* infinite for a single tone */
    bool on_grid;     /* within 0.01 step, so distances one period apart are near aliases */
    bool is_periodic; /* within rounding error, so they are exact aliases */
    bool is_uniform;  /* periodic, with a tone at every grid point */

    double span_m;             /* unambiguous range: c / median tone spacing */
    double range_m[2];         /* the distances to search */
    bool range_was_truncated;  /* to one period */
    double rms_cycles_per_tap; /* RMS bandwidth about the mean frequency */
    double mean_sidelobe;      /* relative power that missing grid points leak from a path into a far tap */
} bp_band;

bool bp_band_is_inline(const char *text);

/* The tone count that --freq specifies, or 0 if it does not. */
size_t bp_band_get_input_count(const bp_settings *settings);

bp_status bp_band_create(bp_band *band, const bp_settings *settings, size_t input_count, bp_arena *arena,
                         bp_error *error);

static inline double bp_band_get_period_m(const bp_band *band) { return band->tap_m * (double)band->period; }

/* Whether the distance range covers a full period, so that distances wrap around it. */
static inline bool bp_band_wraps(const bp_band *band) {
    return band->on_grid && band->range_m[1] - band->range_m[0] > 0.99 * bp_band_get_period_m(band);
}

/* A tone's normalised baseband frequency in cycles per tap, between -1/2 and 1/2. */
static inline double bp_band_get_cycles(const bp_band *band, size_t tone) {
    return band->count > 1 ? (band->freq_hz[tone] - band->centre_hz) * band->tap_m / BP_SPEED_OF_LIGHT : 0;
}

/* The FFT output index of `tap`. */
static inline size_t bp_get_tap_bin(const bp_band *band, long tap) {
    long period = (long)band->period;
    return (size_t)((tap % period + period) % period);
}

#endif

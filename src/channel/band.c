#include "channel/band.h"

#include "core/fft.h"
#include "core/numeric.h"
#include "core/text.h"
#include <stdlib.h>
#include <string.h>

constexpr int max_period = 1 << 20;

/* For off-grid tones: the period over half the distance range. The search loses 0.2 dB at its limits. */
constexpr double off_grid_oversampling = 8;

/* Lower limit on that half range, as a fraction of span_m, so that a short range keeps its margins. */
constexpr double min_half_range_fraction = 0.25;

/* Largest deviations from the grid, in steps, for `on_grid` and for `is_periodic`. */
constexpr double on_grid_tolerance = 0.01;
constexpr double periodic_tolerance = 1e-6;

/* Limits on the grid: steps per smallest tone spacing, and points per tone. */
constexpr int max_subdivisions = 4;
constexpr int max_points_per_tone = 256;

bool bp_band_is_inline(const char *text) {
    double values[3];
    return bp_parse_numbers(text, ':', values, 3) > 0;
}

size_t bp_band_get_input_count(const bp_settings *settings) {
    const bp_values *table = bp_settings_values(settings, "freq");
    const char *text = bp_settings_text(settings, "freq");
    double values[3];
    size_t field_count = text ? bp_parse_numbers(text, ':', values, 3) : 0;
    return table              ? table->shape.size[0]
           : field_count == 3 ? (size_t)bp_clamp(values[2], 1, 1e9)
                              : field_count == 1;
}

static bp_status read_tones(bp_band *band, const bp_settings *settings, bp_error *error) {
    const bp_values *table = bp_settings_values(settings, "freq");
    const char *text = bp_settings_text(settings, "freq");
    double carrier_hz = bp_settings_number(settings, "carrier"), limits[3];
    size_t count = band->input_count;
    if (table) {
        memcpy(band->input_hz, table->data, count * sizeof *band->input_hz);
    } else if (text) {
        if (bp_parse_numbers(text, ':', limits, 3) > 1 && count == 1 && limits[0] != limits[1])
            return bp_fail(error, BP_ERROR_DATA, "axis 'freq' has 1 entry but --freq is the band %s", text);
        for (size_t k = 0; k < count; k++)
            band->input_hz[k] =
                limits[0] + (k ? (limits[1] - limits[0]) * (double)k / (double)(count - 1) : 0);
    } else if (count > 1 || isnan(carrier_hz)) {
        return bp_fail(error, BP_ERROR_USAGE,
                       "the tone frequencies are missing: give --freq FIRST:LAST or --freq FILE");
    }
    double low = INFINITY, high = -INFINITY;
    for (size_t k = 0; k < count; k++) {
        low = bp_min(low, band->input_hz[k]);
        high = bp_max(high, band->input_hz[k]);
    }
    double offset_hz = low > 0 ? 0 : carrier_hz;
    if (!(low + offset_hz > 0))
        return bp_fail(error, BP_ERROR_USAGE,
                       "--freq includes %g Hz, so its tones are offsets: give a --carrier above %g", low,
                       fabs(low));
    for (size_t k = 0; k < count; k++)
        band->input_hz[k] += offset_hz;
    band->input_centre_hz = (low + high) / 2 + offset_hz;
    return BP_OK;
}

static bp_status mark_skipped(const char *list, size_t count, bool *skipped, bp_error *error) {
    for (const char *text = list; text;) {
        double first = 0, last = 0;
        text = bp_scan_number(text, &first);
        last = first;
        if (text && (*text == ':' || *text == '-'))
            text = bp_scan_number(text + 1, &last);
        if (!text || (*text && *text != ',') || first < 0 || last < first || first != floor(first))
            return bp_fail(error, BP_ERROR_USAGE, "--skip-tones: '%s' is not a list such as 0:5,128", list);
        if (last >= (double)count)
            return bp_fail(error, BP_ERROR_DATA, "--skip-tones includes index %g, but the last tone is %zu",
                           last, count - 1);
        for (size_t k = (size_t)first; k <= (size_t)last; k++)
            skipped[k] = true;
        text = *text ? text + 1 : nullptr;
    }
    return BP_OK;
}

typedef struct indexed_tone {
    double freq_hz;
    size_t source;
} indexed_tone;

static bp_status sort_tones(bp_band *band, const bool *skipped, indexed_tone *sorted, bp_error *error) {
    for (size_t k = 0; k < band->input_count; k++)
        if (!skipped[k])
            sorted[band->count++] = (indexed_tone){band->input_hz[k], k};
    if (band->count == 0)
        return bp_fail(error, BP_ERROR_USAGE, "--skip-tones leaves no tones");
    qsort(sorted, band->count, sizeof *sorted, bp_compare_doubles);
    band->uses_input_order = band->count == band->input_count;
    for (size_t k = 0; k < band->count; k++) {
        if (k > 0 && sorted[k].freq_hz == sorted[k - 1].freq_hz)
            return bp_fail(error, BP_ERROR_DATA, "--freq: tones %zu and %zu are both %.12g Hz",
                           sorted[k - 1].source, sorted[k].source, sorted[k].freq_hz);
        band->freq_hz[k] = sorted[k].freq_hz;
        band->input_index[k] = sorted[k].source;
        band->uses_input_order &= sorted[k].source == k;
    }
    band->centre_hz = (band->freq_hz[0] + band->freq_hz[band->count - 1]) / 2;
    return BP_OK;
}

/* Assigns each tone to its nearest bin, and returns the largest deviation in steps. */
static double assign_bins(bp_band *band, double step_hz) {
    double max_deviation = 0;
    for (size_t k = 0; k < band->count; k++) {
        double position = (band->freq_hz[k] - band->freq_hz[0]) / step_hz;
        band->bin[k] = (size_t)round(position);
        max_deviation = bp_max(max_deviation, fabs(position - round(position)));
    }
    return max_deviation;
}

/* Returns the step in hertz of the coarsest grid that contains the tones, or 0 if there is none. */
static double find_frequency_grid(bp_band *band, double min_spacing_hz) {
    for (int subdivisions = 1; subdivisions <= max_subdivisions; subdivisions++) {
        /* Rounding each spacing separately keeps errors in the listed frequencies from accumulating. */
        double steps = 0;
        for (size_t k = 1; k < band->count; k++)
            steps += round((band->freq_hz[k] - band->freq_hz[k - 1]) * subdivisions / min_spacing_hz);
        if (steps > bp_min(max_points_per_tone * (double)band->count, max_period))
            break;
        double step_hz = (band->freq_hz[band->count - 1] - band->freq_hz[0]) / steps;
        double deviation = assign_bins(band, step_hz);
        if (deviation < on_grid_tolerance) {
            band->on_grid = true;
            band->is_periodic = deviation < periodic_tolerance;
            band->is_uniform = band->is_periodic && steps + 1 == (double)band->count;
            return step_hz;
        }
    }
    return 0;
}

static bp_status set_delay_axis(bp_band *band, const bp_settings *settings, double *spacings,
                                bp_error *error) {
    size_t count = band->count;
    for (size_t k = 1; k < count; k++)
        spacings[k - 1] = band->freq_hz[k] - band->freq_hz[k - 1];
    qsort(spacings, count - 1, sizeof *spacings, bp_compare_doubles);
    double median_spacing_hz = spacings[(count - 2) / 2],
           width_hz = band->freq_hz[count - 1] - band->freq_hz[0];
    double span_m = band->span_m = BP_SPEED_OF_LIGHT / median_spacing_hz, *range = band->range_m;
    if (!bp_settings_range(settings, "distance", range)) {
        /* A margin below 0 allows for packet timing offsets, which shift all delays in either direction. */
        double cell_m = BP_SPEED_OF_LIGHT / (width_hz + median_spacing_hz);
        range[0] = -bp_min(bp_clamp(span_m / 32, 4 * cell_m, 8 * cell_m), span_m / 8);
        range[1] = range[0] + span_m;
    } else if (range[0] == range[1]) {
        return bp_fail(error, BP_ERROR_USAGE, "--distance needs a range, MIN:MAX");
    }

    double step_hz = find_frequency_grid(band, spacings[0]);
    if (!band->on_grid) {
        double half_range_m = bp_max(min_half_range_fraction * span_m, (range[1] - range[0]) / 2);
        step_hz = BP_SPEED_OF_LIGHT / (off_grid_oversampling * half_range_m);
        if (width_hz / step_hz > max_period)
            return bp_fail(error, BP_ERROR_USAGE,
                           "these uneven tones need %.0f delay taps to cover %g m; the limit is %d",
                           width_hz / step_hz, 2 * half_range_m, max_period);
        assign_bins(band, step_hz);
    }
    band->period = band->is_uniform ? count : bp_fft_find_fast_length(band->bin[count - 1] + 1);
    band->tap_m = BP_SPEED_OF_LIGHT / ((double)band->period * step_hz);
    band->range_was_truncated = range[1] - range[0] > 1.001 * BP_SPEED_OF_LIGHT / step_hz;
    range[1] = bp_min(range[1], range[0] + BP_SPEED_OF_LIGHT / step_hz);
    band->mean_sidelobe = bp_max(1 / (double)count - 1 / (double)(band->bin[count - 1] + 1), 0);

    double sum = 0, squares = 0;
    for (size_t k = 0; k < count; k++) {
        sum += bp_band_get_cycles(band, k);
        squares += bp_square(bp_band_get_cycles(band, k));
    }
    band->rms_cycles_per_tap = sqrt(squares / (double)count - bp_square(sum / (double)count));
    return BP_OK;
}

bp_status bp_band_create(bp_band *band, const bp_settings *settings, size_t input_count, bp_arena *arena,
                         bp_error *error) {
    *band = (bp_band){.input_count = input_count,
                      .input_hz = BP_NEW(arena, double, input_count),
                      .input_index = BP_NEW(arena, size_t, input_count),
                      .freq_hz = BP_NEW(arena, double, input_count),
                      .bin = BP_NEW(arena, size_t, input_count),
                      .period = 1,
                      .tap_m = INFINITY};
    bool *skipped = BP_NEW(arena, bool, input_count);
    indexed_tone *sorted = BP_NEW(arena, indexed_tone, input_count);
    double *spacings = BP_NEW(arena, double, input_count);
    BP_TRY(bp_arena_status(arena, error));
    BP_TRY(read_tones(band, settings, error));
    BP_TRY(mark_skipped(bp_settings_text(settings, "skip-tones"), input_count, skipped, error));
    BP_TRY(sort_tones(band, skipped, sorted, error));
    band->is_uniform = band->count == 1;
    return band->count == 1 ? BP_OK : set_delay_axis(band, settings, spacings, error);
}

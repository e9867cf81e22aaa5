#include "channel/calibration.h"

#include "core/option.h"
#include <string.h>

/* Relative to the mean. Dividing by a weaker reference sample, such as a guard tone, would amplify noise. */
constexpr double min_reference_power = 3e-3;

/* A correction's frequency that is this many times below the band is in the wrong unit. */
constexpr double max_reference_ratio = 500;

#define CORRECTION_OPTION(name, side)                                                                        \
    {name, BP_OPTION_TABLE, "FILE", .columns = "gain_db,phase_deg[,delay_ns,freq_hz]",                       \
     .help = "correction factors, one row per " side " element, as `beampath calibrate` writes them"}

const bp_option bp_calibration_options[] = {
    {"reference", BP_OPTION_ARRAY, "FILE",
     .help = "a back-to-back measurement to divide by; of several frames, the first"},
    {"reference-axes", BP_OPTION_TEXT, "LIST",
     .help = "its axes in order; default is the end of frame,tx,rx,freq, or on the command line --axes if "
             "that fits"},
    CORRECTION_OPTION("tx-correction", "transmit"),
    CORRECTION_OPTION("rx-correction", "receive"),
    {"conjugate", BP_OPTION_FLAG, .fallback = "false",
     .help = "the data and reference have the opposite phase sign: delay raises the phase"},
    {"skip-tones", BP_OPTION_TEXT, "LIST",
     .help = "tones to exclude, as indices and inclusive ranges: 0:5,128,251:255"},
    {},
};

/* Computes the reference's stride along each axis of a frame; 0 where it is broadcast. */
static bp_status compute_reference_strides(const bp_link *link, const bp_shape *shape, const char *list,
                                           size_t strides[4], bp_error *error) {
    static const char *const default_orders[] = {
        "", "freq", "rx,freq", "tx,rx,freq", "frame,tx,rx,freq", "frame,time,tx,rx,freq"};
    const size_t sizes[4] = {0, link->sides[BP_TX].array.count, link->sides[BP_RX].array.count,
                             link->band.input_count};
    list = list ? list : default_orders[bp_min_size(shape->rank, BP_COUNT(default_orders) - 1)];
    size_t axis = 0, stride = bp_count_shape_elements(shape);
    for (const char *text = list; *(text += strspn(text, ", ")); axis++) {
        char name[8] = "";
        size_t length = strcspn(text, ", ");
        memcpy(name, text, bp_min_size(length, sizeof name - 1));
        text += length;
        int frame_axis = bp_find_choice_index("time|tx|rx|freq|frame", name);
        if (frame_axis < 0 || (frame_axis < 4 && strides[frame_axis]))
            return bp_fail(error, BP_ERROR_USAGE,
                           "--reference-axes: '%s' is not a list from frame,time,tx,rx,freq", list);
        size_t size = axis < shape->rank ? shape->size[axis] : 1;
        stride /= size;
        if (frame_axis == BP_AXIS_TIME || frame_axis == 4 || size == 1)
            continue;
        if (size != sizes[frame_axis])
            return bp_fail(error, BP_ERROR_DATA,
                           "--reference: read as %s, axis '%s' has %zu entries but the data has %zu; give "
                           "its order with --reference-axes",
                           list, name, size, sizes[frame_axis]);
        strides[frame_axis] = stride;
    }
    if (stride > 1)
        return bp_fail(error, BP_ERROR_DATA, "--reference has %zu axes, but --reference-axes names %zu",
                       shape->rank, axis);
    return BP_OK;
}

/* Sets one pair's `factors` to 1 / reference, or NaN where unusable. Returns the usable tone count. */
static size_t invert_reference(bp_calibration *calibration, const bp_band *band, const double complex *values,
                               size_t stride, bp_complex *factors) {
    double total = 0;
    size_t valid_count = 0, usable_count = 0;
    for (size_t tone = 0; tone < band->count; tone++) {
        double power = bp_power(values[band->input_index[tone] * stride]);
        total += isnormal(power) ? power : 0;
        valid_count += isnormal(power);
    }
    for (size_t tone = 0; tone < band->count; tone++) {
        double complex value = values[band->input_index[tone] * stride];
        bool is_usable =
            isnormal(bp_power(value)) && bp_power(value) * (double)valid_count > min_reference_power * total;
        factors[tone] = is_usable ? (calibration->conjugate ? value : conj(value)) / bp_power(value) : NAN;
        usable_count += is_usable;
    }
    calibration->weak_reference_count += valid_count - usable_count;
    return usable_count;
}

static bp_status divide_by_reference(bp_calibration *calibration, const bp_link *link,
                                     const bp_settings *settings, bp_error *error) {
    static const double complex unity = 1;
    const bp_values *reference = bp_settings_values(settings, "reference");
    const double complex *values = reference ? reference->data : &unity;
    size_t strides[4] = {}, usable_count = 0;
    if (reference)
        BP_TRY(compute_reference_strides(link, &reference->shape,
                                         bp_settings_text(settings, "reference-axes"), strides, error));
    for (size_t pair = 0; pair < link->pair_count; pair++) {
        size_t first = bp_get_channel_element(link, pair, BP_TX) * strides[BP_AXIS_TX] +
                       bp_get_channel_element(link, pair, BP_RX) * strides[BP_AXIS_RX];
        usable_count += invert_reference(calibration, &link->band, values + first, strides[BP_AXIS_FREQ],
                                         calibration->factors + pair * link->band.count);
    }
    return usable_count ? BP_OK : bp_fail(error, BP_ERROR_DATA, "--reference: every sample is zero or NaN");
}

static bp_status apply_correction(const bp_calibration *calibration, const bp_link *link,
                                  const bp_settings *settings, int side, bp_error *error) {
    const char *name = side == BP_TX ? "tx-correction" : "rx-correction";
    const bp_values *table = bp_settings_values(settings, name);
    if (!table)
        return BP_OK;
    if (table->shape.size[0] != link->sides[side].array.count)
        return bp_fail(error, BP_ERROR_DATA, "--%s has %zu rows, but the array has %zu elements", name,
                       table->shape.size[0], link->sides[side].array.count);
    size_t columns = table->shape.size[1];
    for (size_t pair = 0; pair < link->pair_count; pair++) {
        const double *row = (const double *)table->data + columns * bp_get_channel_element(link, pair, side);
        double amplitude = sqrt(bp_from_decibels(row[0])), delay_s = columns > 2 ? row[2] * 1e-9 : 0;
        double reference_hz = columns > 3 ? row[3] : link->band.input_centre_hz;
        if (reference_hz < link->band.freq_hz[0] / max_reference_ratio && delay_s != 0 && reference_hz != 0)
            return bp_fail(error, BP_ERROR_DATA,
                           "--%s: freq_hz is %g, but the band starts at %g; expected hertz", name,
                           reference_hz, link->band.freq_hz[0]);
        for (size_t tone = 0; tone < link->band.count; tone++) {
            double phase =
                bp_radians(row[1]) - 2 * M_PI * (link->band.freq_hz[tone] - reference_hz) * delay_s;
            calibration->factors[pair * link->band.count + tone] *= amplitude * bp_cis(phase);
        }
    }
    return BP_OK;
}

bp_status bp_calibration_create(bp_calibration *calibration, const bp_link *link, const bp_settings *settings,
                                bp_arena *arena, bp_error *error) {
    bool has_factors = bp_settings_has(settings, "reference") || bp_settings_has(settings, "tx-correction") ||
                       bp_settings_has(settings, "rx-correction");
    bool conjugate = bp_settings_flag(settings, "conjugate");
    *calibration =
        (bp_calibration){has_factors || conjugate || !link->band.uses_input_order, .conjugate = conjugate};
    if (!has_factors)
        return BP_OK;
    calibration->factors = BP_NEW(arena, bp_complex, link->pair_count * link->band.count);
    BP_TRY(bp_arena_status(arena, error));
    BP_TRY(divide_by_reference(calibration, link, settings, error));
    BP_TRY(apply_correction(calibration, link, settings, BP_TX, error));
    return apply_correction(calibration, link, settings, BP_RX, error);
}

const bp_complex *bp_calibrate_channel(const bp_calibration *calibration, const bp_link *link,
                                       const bp_complex *frame, size_t channel, bp_complex *scratch) {
    const bp_complex *input = frame + channel * link->band.input_count;
    if (!calibration->changes_samples)
        return input;
    size_t count = link->band.count;
    const size_t *input_index = link->band.input_index;
    for (size_t tone = 0; tone < count; tone++)
        memcpy(&scratch[tone], &input[input_index[tone]], sizeof *scratch);
    for (size_t tone = 0; tone < count && calibration->conjugate; tone++)
        scratch[tone] = conjf(scratch[tone]);
    if (calibration->factors) {
        const bp_complex *factors = calibration->factors + channel % link->pair_count * count;
        for (size_t tone = 0; tone < count; tone++)
            scratch[tone] *= factors[tone];
    }
    return scratch;
}

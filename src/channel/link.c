#include "channel/link.h"

#include "core/option.h"
#include <stdio.h>
#include <string.h>

static const struct {
    const char *array, *pattern, *angles[2];
} side_options[2] = {{"tx", "tx-pattern", {"aod", "eod"}}, {"rx", "rx-pattern", {"aoa", "eoa"}}};

#define ANGLE_OPTION(name, limit, text)                                                                      \
    {name, BP_OPTION_RANGE, "MIN:MAX", "degrees", .help = (text), .low = -(limit), .high = (limit)}

const bp_option bp_link_options[] = {
    {"preset", BP_OPTION_CHOICE, "mimo4x4",
     .help = "the link of the NN-CLEAN paper: 4 by 4 elements, 512 tones over 2 to 3 GHz, 5 to 15 m"},
    {"freq", BP_OPTION_TABLE, "FIRST:LAST[:COUNT]|FILE", "Hz",
     .help = "the tones, evenly spaced or one per line in any order; offsets from --carrier if they include "
             "zero or less",
     .columns = "freq", .is_inline = bp_band_is_inline},
    {"carrier", BP_OPTION_NUMBER, "HZ", "Hz", .low = 1, .high = 1e16,
     .help = "the frequency whose wavelength arrays are given in; default is the middle of the band"},
    {"steering", BP_OPTION_CHOICE, "frequency|carrier", .fallback = "frequency",
     .help = "the frequency of the steering vectors: each tone's, or the carrier for simulators that leave "
             "out beam squint"},
    BP_ARRAY_OPTION("tx", "the transmit array; default is one element"),
    BP_ARRAY_OPTION("rx", "the receive array; default is one element"),
    BP_PATTERN_OPTIONS("tx-pattern"),
    BP_PATTERN_OPTIONS("rx-pattern"),
    {"interval", BP_OPTION_NUMBER, "SECONDS", "s", .help = "the spacing of the time axis", .low = 1e-15,
     .high = 1e9},
    {"time-offsets", BP_OPTION_TABLE, "FILE", "s", .columns = "offset_s",
     .help =
         "when a switched sounder samples each antenna pair within an interval; one per line, rx fastest"},
    {"distance", BP_OPTION_RANGE, "MIN:MAX", "m", .low = -1e9, .high = 1e9,
     .help = "the range of path lengths; default is one whole unambiguous span"},
    ANGLE_OPTION(
        "aod", 360,
        "the range of azimuths of departure; one value fixes it; default is the array's unambiguous range"),
    ANGLE_OPTION("eod", 90, "as --aod, for elevation of departure"),
    ANGLE_OPTION("aoa", 360, "as --aod, for azimuth of arrival"),
    ANGLE_OPTION("eoa", 90, "as --aod, for elevation of arrival"),
    {"doppler", BP_OPTION_RANGE, "MIN:MAX", "Hz",
     .help = "the range of Doppler shifts; default is +-1/(2 interval)"},
    {},
};

const bp_preset bp_link_presets[] = {
    {"mimo4x4", (const char *const[]){"freq", "2e9:3e9:512", "distance", "5:15", "tx", "line:0,-0.5,-1,-1.5",
                                      "rx", "line:0,-0.5,-1,-1.5", nullptr}},
    {},
};

bp_status bp_link_describe(const bp_settings *settings, bp_input_spec *input, bp_error *error) {
    *input = (bp_input_spec){4,
                             {{.name = "time"}, {.name = "tx"}, {.name = "rx"}, {.name = "freq"}},
                             .default_order = {[3] = "tx,rx,freq", [4] = "frame,tx,rx,freq"}};
    for (int side = 0; side < 2; side++) {
        const char *name = side_options[side].array;
        bp_axis_spec *axis = &input->axes[BP_AXIS_TX + side];
        bp_array_summary summary;
        BP_TRY(bp_array_parse_summary(settings, name, &summary, error));
        axis->expected_size = summary.count;
        if (bp_settings_has(settings, name))
            snprintf(axis->reason, sizeof axis->reason, "--%s has %zu elements", name, summary.count);
        else
            snprintf(axis->reason, sizeof axis->reason, "no --%s array was given", name);
    }
    bp_axis_spec *tones = &input->axes[BP_AXIS_FREQ], *time = &input->axes[BP_AXIS_TIME];
    tones->expected_size = bp_band_get_input_count(settings);
    snprintf(tones->reason, sizeof tones->reason, "--freq lists %zu tones", tones->expected_size);
    time->expected_size = !bp_settings_has(settings, "interval");
    snprintf(time->reason, sizeof time->reason, "no --interval was given");
    return BP_OK;
}

bp_status bp_link_fill_shape(const bp_settings *settings, bp_shape *frame_shape, bp_error *error) {
    bp_input_spec input;
    BP_TRY(bp_link_describe(settings, &input, error));
    for (size_t axis = 0; axis < input.axis_count; axis++)
        if (frame_shape->size[axis] == 0)
            frame_shape->size[axis] = input.axes[axis].expected_size;
    if (frame_shape->size[BP_AXIS_FREQ] == 0)
        return bp_fail(error, BP_ERROR_USAGE,
                       "the tone frequencies are missing: give --freq FIRST:LAST:COUNT or --freq FILE");
    return bp_check_frame_shape(&input, frame_shape, error);
}

static bp_status set_timing(bp_link *link, const bp_settings *settings, bp_arena *arena, bp_error *error) {
    const bp_values *offsets = bp_settings_values(settings, "time-offsets");
    if (offsets && offsets->shape.size[0] != link->pair_count)
        return bp_fail(error, BP_ERROR_DATA, "--time-offsets has %zu rows, but there are %zu antenna pairs",
                       offsets->shape.size[0], link->pair_count);
    link->pair_offsets_s =
        offsets ? bp_arena_copy(arena, offsets->data, link->pair_count, sizeof(double)) : nullptr;
    link->interval_s = link->time_count > 1 ? bp_settings_number(settings, "interval") : 0;

    double *range = link->doppler_hz;
    if (!bp_settings_range(settings, "doppler", range) && link->time_count > 1) {
        range[1] = 0.5 / link->interval_s;
        range[0] = -range[1];
    }
    link->has_doppler = range[0] < range[1];
    if (link->has_doppler && link->time_count == 1)
        return bp_fail(error, BP_ERROR_USAGE,
                       "--doppler asks for a search, which needs a time axis in --axes");
    link->doppler_wraps = (range[1] - range[0]) * link->interval_s > 0.9999 && !offsets;
    return BP_OK;
}

static double compute_radius_m(const bp_array *array) {
    double max_squared = 0, *const *offsets = array->offsets;
    for (size_t n = 0; n < array->count; n++)
        max_squared = bp_max(max_squared,
                             bp_square(offsets[0][n]) + bp_square(offsets[1][n]) + bp_square(offsets[2][n]));
    return sqrt(max_squared);
}

/* An array scaled by carrier / centre has at the centre of the band the phases that it had at the carrier. */
static void scale_array(bp_array *array, double factor) {
    for (int axis = 0; axis < 3; axis++) {
        array->centre[axis] *= factor;
        array->rms_extent_m[axis] *= factor;
        for (size_t n = 0; n < array->count; n++) {
            array->positions[n][axis] *= factor;
            array->offsets[axis][n] *= factor;
        }
    }
}

static void set_channel_coordinates(bp_link *link) {
    bp_channel_layout *layout = &link->layout;
    double taps_per_metre = link->has_squint ? 1 / link->band.tap_m : 0;
    layout->squint_taps =
        (float)((compute_radius_m(&link->sides[BP_TX].array) + compute_radius_m(&link->sides[BP_RX].array)) *
                taps_per_metre);
    layout->taps_per_wavelength = (float)(link->wavelength_m * taps_per_metre);
    for (size_t channel = 0; channel < layout->channel_count; channel++)
        link->centre_time_s += bp_get_channel_time(link, channel) / (double)layout->channel_count;
    for (size_t lane = 0; lane < bp_count_lanes(layout); lane++) {
        size_t channel = bp_get_lane_channel(layout, lane);
        if (channel >= layout->channel_count)
            continue;
        float *coordinates = layout->coordinates + lane / BP_MAX_LANES * BP_COORDINATE_COUNT * BP_MAX_LANES +
                             lane % BP_MAX_LANES;
        for (int i = 0; i < BP_COORDINATE_TIME; i++) {
            const bp_array *array = &link->sides[i / 3].array;
            double offset_m = array->offsets[i % 3][bp_get_channel_element(link, channel, i / 3)];
            coordinates[i * BP_MAX_LANES] = (float)(offset_m / link->wavelength_m);
        }
        coordinates[BP_COORDINATE_TIME * BP_MAX_LANES] =
            (float)(bp_get_channel_time(link, channel) - link->centre_time_s);
    }
}

/* The pattern with the smallest frequency step, or nullptr if neither depends on frequency. */
static const bp_pattern *find_finest_pattern(const bp_link *link) {
    const bp_pattern *finest = nullptr;
    for (int side = 0; side < 2; side++) {
        const bp_pattern *pattern = link->sides[side].array.pattern;
        if (pattern && bp_pattern_get_grid(pattern)->freq.count > 1 &&
            (!finest ||
             fabs(bp_pattern_get_grid(pattern)->freq.step) < fabs(bp_pattern_get_grid(finest)->freq.step)))
            finest = pattern;
    }
    return finest;
}

/* Lists the measured frequencies that the band needs (the knots), and each tone's interpolation weights. */
static void set_knots(bp_link *link, const bp_pattern *pattern, bp_arena *arena) {
    const bp_pattern_axis *axis = &bp_pattern_get_grid(pattern)->freq;
    size_t *knot_numbers = BP_NEW(arena, size_t, axis->count); /* 1-based; 0 if unused */
    link->knot_hz = BP_NEW(arena, double, axis->count);
    link->tones.knot_weights = BP_NEW(arena, bp_knot_weights, link->band.count);
    for (size_t tone = 0; tone < link->band.count && !arena->failed; tone++) {
        size_t knots[4];
        double weights[4];
        bp_pattern_compute_freq_weights(pattern, link->band.freq_hz[tone], knots, weights);
        for (int i = 0; i < 4; i++) {
            if (weights[i] == 0)
                continue;
            if (!knot_numbers[knots[i]]) {
                link->knot_hz[link->knot_count++] = bp_pattern_get_coordinate(axis, knots[i]);
                knot_numbers[knots[i]] = link->knot_count;
            }
            link->tones.knot_weights[tone].knot[i] = knot_numbers[knots[i]] - 1;
            link->tones.knot_weights[tone].weight[i] = (float)weights[i];
        }
    }
}

bp_status bp_link_create(bp_link *link, const bp_settings *settings, const bp_shape *frame_shape,
                         bp_arena *arena, bp_error *error) {
    const size_t *size = frame_shape->size;
    *link = (bp_link){.time_count = size[BP_AXIS_TIME],
                      .pair_count = size[BP_AXIS_TX] * size[BP_AXIS_RX],
                      .kernels = bp_model_kernels_for(bp_get_best_isa())};
    BP_TRY(bp_band_create(&link->band, settings, size[BP_AXIS_FREQ], arena, error));
    link->wavelength_m = BP_SPEED_OF_LIGHT / link->band.centre_hz;
    link->has_delay = link->band.count > 1;
    link->has_squint = bp_settings_choice(settings, "steering") == 0;
    double carrier_hz = bp_settings_has(settings, "carrier") ? bp_settings_number(settings, "carrier")
                                                             : link->band.input_centre_hz;
    for (int i = 0; i < 2; i++) {
        bp_link_side *side = &link->sides[i];
        BP_TRY(bp_array_create(&side->array, settings, side_options[i].array, BP_SPEED_OF_LIGHT / carrier_hz,
                               arena, error));
        if (!link->has_squint)
            scale_array(&side->array, carrier_hz / link->band.centre_hz);
        BP_TRY(bp_pattern_attach(&side->array, settings, side_options[i].pattern, arena, error));
        BP_TRY(bp_create_search_space(&side->space, &side->array, link->wavelength_m, settings,
                                      side_options[i].angles, error));

        link->has_patterns |= side->array.pattern != nullptr;
    }
    BP_TRY(set_timing(link, settings, arena, error));
    link->path_layout =
        (bp_path_layout){.count = {[BP_UNKNOWN_GAIN] = 2,
                                   [BP_UNKNOWN_DELAY] = link->has_delay,
                                   [BP_UNKNOWN_TX_DIRECTION] = link->sides[BP_TX].space.dimensions,
                                   [BP_UNKNOWN_RX_DIRECTION] = link->sides[BP_RX].space.dimensions,
                                   [BP_UNKNOWN_DOPPLER] = link->has_doppler}};
    bp_complete_path_layout(&link->path_layout);

    const bp_pattern *varying = find_finest_pattern(link);
    bp_layout_create(&link->layout, link->time_count * link->pair_count, varying ? BP_MAX_LANES : 1, arena);
    bp_create_tone_axis(&link->tones, &link->layout, &link->band, arena);
    if (varying)
        set_knots(link, varying, arena);
    BP_TRY(bp_arena_status(arena, error));
    set_channel_coordinates(link);
    return BP_OK;
}

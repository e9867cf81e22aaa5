/* Creates the preprocessor, which selects the delay gates of a residual. */
#include "paths/residual/residual.h"

/* Taps kept beyond the range. A path at its limit then retains 95% of its Fisher information on delay. */
constexpr int gate_margin_taps = 6;

/* Tap indices must be exact, and round correctly, in a float. */
constexpr double max_tap_index = 4e6;

/* Missing tones leak power from paths outside the range, which raises the noise floor inside it. An outside
 * tap is therefore weighted by `leakage_gain` times the mean sidelobe, enough to detect one of 25 equal
 * paths. The weight is limited to `max_leakage_weight`, so that an alias inside the range is preferred. */
constexpr double leakage_gain = 256;
constexpr double max_leakage_weight = 0.5;

static double compute_leakage_weight(double sidelobe) {
    return bp_min(leakage_gain * sidelobe, max_leakage_weight);
}

static void create_gate(bp_gate *gate, const bp_link *link, long first_tap, size_t count,
                        const double range[2], bp_arena *arena) {
    const bp_band *band = &link->band;
    bp_create_tap_axis(&gate->axis, &link->layout, band, first_tap, count, arena);
    gate->mean_sidelobe = band->mean_sidelobe;
    gate->circular = count == band->period;
    /* The band centre is on a grid point, or halfway between two. */
    gate->is_antiperiodic = band->bin[band->count - 1] % 2;
    gate->tap_weights = BP_NEW(arena, float, bp_round_up(count, BP_MAX_LANES));
    /* Tones that are only near a grid have high sidelobes one span away. */
    double leakage_weight =
        band->is_uniform || band->on_grid ? compute_leakage_weight(band->mean_sidelobe) : max_leakage_weight;
    gate->searches_all_taps = leakage_weight == max_leakage_weight;
    for (size_t row = 0; gate->tap_weights && row < count; row++) {
        double tap = (double)(first_tap + (long)row), outside_taps = bp_max(range[0] - tap, tap - range[1]);
        /* Four times the sidelobe envelope, so an outside path is detected before its sidelobes. */
        gate->tap_weights[row] =
            outside_taps < 1 ? 1 : (float)bp_min(4 / bp_square(M_PI * outside_taps) + leakage_weight, 1);
    }
}

void bp_gate_copy_with_leakage(const bp_gate *gate, double extra_sidelobe, bp_gate *copy) {
    float *tap_weights = copy->tap_weights;
    *copy = *gate;
    copy->tap_weights = tap_weights;
    copy->mean_sidelobe += extra_sidelobe;
    copy->searches_all_taps |= compute_leakage_weight(copy->mean_sidelobe) == max_leakage_weight;
    for (size_t row = 0; row < gate->axis.count; row++)
        tap_weights[row] = (float)bp_max(gate->tap_weights[row], compute_leakage_weight(copy->mean_sidelobe));
}

static void create_outside_mask(bp_preprocessor *preprocessor, bp_arena *arena) {
    const float inside_leakage = 100; /* exceeds the relative power of any bin */
    const bp_band *band = &preprocessor->link->band;
    const bp_sample_axis *wide = &preprocessor->wide.axis, *narrow = &preprocessor->narrow.axis;
    preprocessor->outside_mask = BP_NEW(arena, float, bp_round_up(band->period, BP_MAX_LANES));
    preprocessor->leakage = BP_NEW(arena, float, bp_round_up(band->period, BP_MAX_LANES));
    for (size_t row = 0; row < wide->count && !arena->failed; row++) {
        long tap = wide->first_tap + (long)row;
        bool is_outside = tap < narrow->first_tap || tap >= narrow->first_tap + (long)narrow->count;
        preprocessor->outside_mask[bp_get_tap_bin(band, tap)] = is_outside;
        preprocessor->leakage[bp_get_tap_bin(band, tap)] =
            is_outside ? preprocessor->wide.tap_weights[row] : inside_leakage;
    }
}

static bp_complex *create_phase_corrections(const bp_band *band, bp_arena *arena) {
    bp_complex *corrections = BP_NEW(arena, bp_complex, band->count);
    double centre_tap = (band->range_m[0] + band->range_m[1]) / 2 / band->tap_m;
    for (size_t k = 0; corrections && k < band->count; k++) {
        double bin_offset = bp_band_get_cycles(band, k) - bp_band_get_cycles(band, 0) -
                            (double)band->bin[k] / (double)band->period;
        corrections[k] = bp_cis(2 * M_PI * bin_offset * centre_tap);
    }
    return corrections;
}

bp_status bp_preprocessor_create(bp_preprocessor *preprocessor, const bp_link *link,
                                 const bp_settings *settings, bool needs_tones, bp_arena *arena,
                                 bp_error *error) {
    const bp_band *band = &link->band;
    *preprocessor = (bp_preprocessor){.link = link,
                                      .kernels = bp_preprocess_kernels_for(bp_get_best_isa()),
                                      .profile_kernels = bp_profile_kernels_for(bp_get_best_isa()),
                                      .fft = bp_fft_create(band->period, arena),
                                      .fits_taps = band->is_uniform && !link->knot_count && !needs_tones};
    BP_TRY(bp_calibration_create(&preprocessor->calibration, link, settings, arena, error));
    if (!band->is_uniform && !band->on_grid)
        preprocessor->phase_corrections = create_phase_corrections(band, arena);
    double offset_taps = 0;
    for (int side = 0; side < 2; side++)
        offset_taps +=
            sqrt(bp_dot3(link->sides[side].array.centre, link->sides[side].array.centre)) / band->tap_m;
    double range[2] = {band->range_m[0] / band->tap_m - offset_taps,
                       band->range_m[1] / band->tap_m + offset_taps};
    if (bp_max(fabs(range[0]), fabs(range[1])) > max_tap_index)
        return bp_fail(error, BP_ERROR_USAGE, "--distance exceeds %g m, the limit for this band",
                       max_tap_index * band->tap_m);

    long first = (long)floor(range[0] - link->layout.squint_taps) - gate_margin_taps;
    size_t count = (size_t)((long)ceil(range[1] + link->layout.squint_taps) + gate_margin_taps - first + 1);
    preprocessor->first_range_tap = first;
    preprocessor->range_tap_count = count;
    preprocessor->has_narrow = preprocessor->fits_taps && 2 * count <= band->period;
    create_gate(&preprocessor->wide, link, lround((range[0] + range[1] - (double)band->period + 1) / 2),
                band->period, range, arena);
    if (preprocessor->has_narrow) {
        create_gate(&preprocessor->narrow, link, first, count, range, arena);
        create_outside_mask(preprocessor, arena);
    }
    return bp_arena_status(arena, error);
}

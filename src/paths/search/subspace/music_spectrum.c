#include "paths/search/subspace/music_spectrum.h"

#include <string.h>

constexpr double samples_per_tap = 2;

/* The interpolator is a sinc with the exponential-of-semicircle window exp(beta (sqrt(1 - x^2) - 1)). For 16
 * coefficients and oversampling by 2, this beta minimises the error, at 4e-6. */
constexpr double beta = 12.3;

static void tabulate_interpolator(bp_interpolator_table table) {
    const int half = bp_interpolator_length / 2;
    for (int phase = 0; phase <= bp_interpolator_phases; phase++) {
        double fraction = (double)phase / bp_interpolator_phases, sine = sin(M_PI * fraction);
        for (int tap = 0; tap < bp_interpolator_length; tap++) {
            double x = fraction + half - 1 - tap;
            double sinc = x == 0 ? 1 : ((half - 1 - tap) % 2 ? -sine : sine) / (M_PI * x);
            table[phase][2 * tap] = table[phase][2 * tap + 1] =
                (float)(sinc * exp(beta * (sqrt(1 - bp_square(x / half)) - 1)));
        }
    }
}

void bp_delay_axis_create(bp_delay_axis *axis, const bp_smoothing *smoothing, bp_arena *arena) {
    axis->smoothing = smoothing;
    axis->period = bp_fft_find_fast_length((size_t)(samples_per_tap / smoothing->frequency_step));
    axis->step_taps = 1 / (smoothing->frequency_step * (double)axis->period);
    axis->fft = bp_fft_create(axis->period, arena);
    tabulate_interpolator(axis->interpolator);
}

/* The tone mapped to FFT bin 0, which centres the spectrum for interpolation. */
static size_t get_centre_tone(const bp_smoothing *smoothing) { return smoothing->window / 2; }

void bp_music_spectrum_create(bp_music_spectrum *spectrum, const bp_delay_axis *axis, size_t max_rank,
                              bp_arena *arena) {
    const bp_smoothing *smoothing = axis->smoothing;
    const bp_link *link = smoothing->link;
    size_t pairs = link->pair_count,
           pitch = bp_round_up(axis->period + bp_interpolator_length, bp_row_alignment);
    double squint = link->layout.taps_per_wavelength;
    double centre_frequency =
        smoothing->first_frequency + smoothing->frequency_step * (double)get_centre_tone(smoothing);
    *spectrum =
        (bp_music_spectrum){axis,
                            {.pair_count = pairs,
                             .period = axis->period,
                             .pitch = pitch,
                             .values = BP_NEW(arena, bp_complex, (max_rank * pairs * pitch)),
                             .interpolator = axis->interpolator,
                             .cycles_per_wavelength = (float)(1 + centre_frequency * squint),
                             .samples_per_wavelength = (float)(squint / axis->step_taps)},
                            .profile = BP_NEW(arena, float, axis->period),
                            .window = BP_NEW(arena, bp_complex, smoothing->window_pitch),
                            .padded = BP_NEW(arena, bp_complex, axis->period),
                            .cosines = {NAN, NAN},
                            .element_advances = {BP_NEW(arena, float, link->sides[BP_TX].array.count),
                                                 BP_NEW(arena, float, link->sides[BP_RX].array.count)},
                            .advances = BP_NEW(arena, float, bp_round_up(pairs, BP_MAX_LANES))};
}

void bp_music_spectrum_load(bp_music_spectrum *spectrum, const bp_subspace *subspace) {
    const bp_smoothing *smoothing = subspace->smoothing;
    bp_delay_basis *basis = &spectrum->basis;
    size_t period = basis->period, centre = get_centre_tone(smoothing);
    basis->rank = subspace->rank;
    memset(spectrum->profile, 0, period * sizeof *spectrum->profile);
    for (size_t pair = 0; pair < basis->pair_count; pair++)
        for (size_t p = 0; p < subspace->rank; p++) {
            bp_complex *row = basis->values + (p * basis->pair_count + pair) * basis->pitch;
            bp_subspace_combine(subspace, subspace->basis + p * smoothing->snapshot_count, pair,
                                spectrum->window);
            memcpy(spectrum->padded, spectrum->window + centre, (smoothing->window - centre) * sizeof *row);
            memcpy(spectrum->padded + period - centre, spectrum->window, centre * sizeof *row);
            bp_fft_execute(spectrum->axis->fft, spectrum->padded, row);
            memcpy(row + period, row, bp_interpolator_length * sizeof *row);
            for (size_t n = 0; n < period; n++)
                spectrum->profile[n] += crealf(row[n]) * crealf(row[n]) + cimagf(row[n]) * cimagf(row[n]);
        }
}

static void update_advances(bp_music_spectrum *spectrum, int side, double cosine) {
    const bp_link *link = spectrum->axis->smoothing->link;
    const bp_direction_space *space = &link->sides[side].space;
    const bp_array *array = &link->sides[side].array;
    bp_direction direction = bp_make_line_direction(space, cosine);
    double u[3];
    for (int i = 0; i < 3; i++)
        u[i] =
            (direction.u[i] + (space->dimensions ? (cosine - direction.point[0]) * space->basis[0][i] : 0)) /
            link->wavelength_m;
    double centre = bp_dot3(array->centre, u);
    for (size_t n = 0; n < array->count; n++)
        spectrum->element_advances[side][n] = (float)(bp_dot3(array->positions[n], u) - centre);
    spectrum->cosines[side] = cosine;
}

double bp_music_spectrum_evaluate(bp_music_spectrum *spectrum, const double cosines[2], double delay_taps) {
    const bp_smoothing *smoothing = spectrum->axis->smoothing;
    const bp_link_side *sides = smoothing->link->sides;
    for (int side = 0; side < 2; side++)
        if (cosines[side] != spectrum->cosines[side])
            update_advances(spectrum, side, cosines[side]);
    float *advance = spectrum->advances;
    for (size_t tx = 0; tx < sides[BP_TX].array.count; tx++)
        for (size_t rx = 0; rx < sides[BP_RX].array.count; rx++)
            *advance++ = spectrum->element_advances[BP_TX][tx] + spectrum->element_advances[BP_RX][rx];
    return smoothing->kernels->project_steering(&spectrum->basis, spectrum->advances,
                                                delay_taps / spectrum->axis->step_taps) /
           (double)smoothing->size;
}

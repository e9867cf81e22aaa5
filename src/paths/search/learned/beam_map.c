#include "paths/search/learned/beam_map.h"

#include "paths/search/methods.h"
#include <string.h>

/* Half-widths in taps of the tx and rx fractional-delay filters. */
constexpr int tx_half_width = 2;
constexpr int rx_half_width = 3;

/* Nyquist sampling interval of the power delay profile, in taps. */
constexpr double delay_step = 0.5;

/* The roll-off loses a little SNR, but suppresses the delay sidelobes of other paths, which matter more. */
constexpr double roll_off = 0.2;

/* Raised-cosine impulse response, whose spectrum reaches zero at the band edges. */
static double evaluate_raised_cosine(double taps) {
    double x = taps / (1 + roll_off), edge = 1 - bp_square(2 * roll_off * x);
    double sinc = fabs(x) < 1e-9 ? 1 : sin(M_PI * x) / (M_PI * x);
    return sinc * (fabs(edge) < 1e-6 ? M_PI / 4 : cos(M_PI * roll_off * x) / edge) / (1 + roll_off);
}

/* Range of the grid's direction cosines along the array axis. */
static void find_cosine_range(const bp_array *array, const bp_uniform_axis angles_deg[2], double range[2]) {
    range[0] = 1;
    range[1] = -1;
    for (size_t i = 0; i < angles_deg[BP_AZIMUTH].count; i++) {
        double u[3];
        bp_compute_unit_vector(bp_radians(bp_get_axis_value(&angles_deg[BP_AZIMUTH], i)),
                               bp_radians(angles_deg[BP_ELEVATION].first), u);
        range[0] = bp_min(range[0], bp_dot3(u, array->axes[0]));
        range[1] = bp_max(range[1], bp_dot3(u, array->axes[0]));
    }
}

/* Two beams per beamwidth: the Nyquist rate of the power pattern. */
static size_t count_beams(const bp_array *array, double wavelength_m, const double cosines[2]) {
    double width = sqrt(12) * array->rms_extent_m[0] / wavelength_m, span = cosines[1] - cosines[0];
    return width * span > 0 ? (size_t)bp_clamp(ceil(2 * width * span), 3, 4 * (double)array->count) : 1;
}

static double get_axial_offset(const bp_array *array, size_t element) {
    return bp_dot3(array->positions[element], array->axes[0]) - bp_dot3(array->centre, array->axes[0]);
}

static void create_bank(bp_beamformer_bank *bank, const bp_link *link, const bp_parameter_grid *grid,
                        int side, double output_step, bp_arena *arena) {
    const bp_array *array = &link->sides[side].array;
    double cosines[2];
    find_cosine_range(array, grid->angles_deg[side], cosines);
    bank->element_count = array->count;
    bank->beam_count = count_beams(array, link->wavelength_m, cosines);
    bank->pitch = bp_round_up(2 * bank->beam_count * bank->output_count, BP_MAX_LANES);
    bank->weights = BP_NEW(arena, float, 2 * array->count * bank->input_count * bank->pitch);
    for (size_t row = 0; bank->weights && row < array->count * bank->input_count; row++) {
        double offset_m = get_axial_offset(array, row / bank->input_count);
        double tap = (double)(row % bank->input_count) - (double)(bank->input_count - 1) / 2;
        float *from_re = bank->weights + 2 * row * bank->pitch, *from_im = from_re + bank->pitch;
        for (size_t beam = 0; beam < bank->beam_count; beam++) {
            double fraction = ((double)beam + 0.5) / (double)bank->beam_count;
            double advance_m = offset_m * (cosines[0] + fraction * (cosines[1] - cosines[0]));
            double complex phasor =
                bp_cis(-2 * M_PI * advance_m / link->wavelength_m) / sqrt((double)array->count);
            for (size_t output = 0; output < bank->output_count; output++) {
                double delay = output_step * ((double)output - (double)(bank->output_count - 1) / 2);
                double complex weight =
                    phasor * evaluate_raised_cosine(tap - delay + advance_m / link->band.tap_m);
                size_t column = 2 * (beam * bank->output_count + output);
                from_re[column] = from_im[column + 1] = (float)creal(weight);
                from_re[column + 1] = (float)cimag(weight);
                from_im[column] = (float)-cimag(weight);
            }
        }
    }
}

void bp_beam_map_create(bp_beam_map *map, const bp_estimator *estimator, const bp_parameter_grid *grid,
                        bp_arena *arena) {
    /* Squint spreads a path's power evenly over several delays, and its peak can be at any of them. */
    size_t squint = (size_t)estimator->link.layout.squint_taps, side_taps = 1 + squint;
    size_t intermediate_taps = 2 * (side_taps + squint + rx_half_width) + 1;
    *map = (bp_beam_map){.delay_count = 2 * (size_t)((double)side_taps / delay_step) + 1,
                         .half_width_taps = (double)side_taps + delay_step / 2,
                         .matrix = bp_gemm_kernels_for(bp_get_best_isa())};
    map->banks[BP_TX] = (bp_beamformer_bank){.input_count = intermediate_taps + 2 * (squint + tx_half_width),
                                             .output_count = intermediate_taps};
    map->banks[BP_RX] =
        (bp_beamformer_bank){.input_count = intermediate_taps, .output_count = map->delay_count};
    create_bank(&map->banks[BP_TX], &estimator->link, grid, BP_TX, 1, arena);
    create_bank(&map->banks[BP_RX], &estimator->link, grid, BP_RX, delay_step, arena);
    map->beam_count = map->banks[BP_TX].beam_count * map->banks[BP_RX].beam_count;
}

static size_t get_input_size(const bp_beamformer_bank *bank) {
    return 2 * bank->element_count * bank->input_count;
}

/* Floats in the largest input or output of the two banks. */
static size_t get_buffer_size(const bp_beam_map *map) {
    const bp_beamformer_bank *tx = &map->banks[BP_TX], *rx = &map->banks[BP_RX];
    return bp_round_up(bp_max_size(rx->element_count * bp_max_size(get_input_size(tx), tx->pitch),
                                   tx->beam_count * bp_max_size(get_input_size(rx), rx->pitch)),
                       BP_MAX_LANES);
}

size_t bp_get_beam_map_scratch_size(const bp_beam_map *map, const bp_estimator *estimator) {
    return bp_max_size(2 * get_buffer_size(map), 2 * estimator->preprocessor.wide.axis.count);
}

/* The whitened delay profile, attenuated near paths that were subtracted at grid points. */
static void compute_search_profile(const bp_clean_state *state, float *power) {
    const bp_residual *residual = &state->residual;
    for (size_t row = 0; row < residual->gate->axis.count; row++)
        power[row] = residual->power[row] / state->noise.shape[row];
    for (size_t i = 0; i < state->path_count && !state->estimator->refines; i++) {
        const bp_path_estimate *path = &state->paths[i];
        for (long shift = -bp_mismatch_half_width; shift <= bp_mismatch_half_width; shift++) {
            long tap = lrint(path->parameters.tap) + shift;
            float sign = 0;
            long row = bp_residual_find_row(residual, tap, &sign);
            if (row >= 0)
                power[row] =
                    bp_attenuate_mismatch(power[row], path->energy, (double)tap - path->parameters.tap);
        }
    }
}

void bp_find_delay_peaks(const bp_clean_state *state, size_t count, float *scratch, long *taps) {
    const bp_gate *gate = state->residual.gate;
    size_t rows = gate->axis.count;
    float *power = scratch, *scores = scratch + rows;
    compute_search_profile(state, power);
    for (size_t row = 0; row < rows; row++)
        scores[row] = bp_score_delay_peak(power, gate->tap_weights, rows, row);
    for (size_t i = 0; i < count; i++) {
        size_t best = bp_find_argmax(scores, rows);
        scores[best] = 0;
        taps[i] = gate->axis.first_tap + (long)best;
    }
}

/* `window` is (rx, tx, tap, real or imaginary). */
static void gather_window(const bp_beam_map *map, const bp_residual *residual, long centre, float *window) {
    const bp_channel_buffer *buffer = &residual->taps;
    size_t length = map->banks[BP_TX].input_count, plane = bp_get_plane_size(buffer->axis);
    size_t tx_count = map->banks[BP_TX].element_count, rx_count = map->banks[BP_RX].element_count;
    for (size_t i = 0; i < length; i++) {
        float sign = 0;
        long row = bp_residual_find_row(residual, centre - (long)(length / 2) + (long)i, &sign);
        size_t offset = row < 0 ? 0 : (size_t)row * buffer->layout->width;
        sign = row < 0 ? 0 : sign;
        for (size_t tx = 0; tx < tx_count; tx++)
            for (size_t rx = 0; rx < rx_count; rx++) {
                const float *value = bp_buffer_get_channel(buffer, tx * rx_count + rx) + offset;
                float *output = window + 2 * ((rx * tx_count + tx) * length + i);
                output[0] = sign * value[0];
                output[1] = sign * value[plane];
            }
    }
}

static void apply_bank(const bp_beam_map *map, int side, size_t rows, const float *in, float *out) {
    const bp_beamformer_bank *bank = &map->banks[side];
    map->matrix->multiply(&(bp_gemm_operands){rows, get_input_size(bank), bank->pitch, in,
                                              get_input_size(bank), 1, bank->weights, .out = out});
}

/* Returns the beamformer outputs, of shape (tx beam, rx beam, delay). */
static const bp_complex *form_beams(const bp_beam_map *map, const bp_residual *residual, long tap,
                                    float *scratch) {
    const bp_beamformer_bank *tx = &map->banks[BP_TX], *rx = &map->banks[BP_RX];
    float *in = scratch, *out = scratch + get_buffer_size(map);
    gather_window(map, residual, tap, in);
    apply_bank(map, BP_TX, rx->element_count, in, out);
    size_t run_size = 2 * tx->output_count, row_size = 2 * rx->beam_count * map->delay_count;
    for (size_t beam = 0; beam < tx->beam_count; beam++)
        for (size_t element = 0; element < rx->element_count; element++)
            memcpy(in + (beam * rx->element_count + element) * run_size,
                   out + element * tx->pitch + beam * run_size, run_size * sizeof *in);
    apply_bank(map, BP_RX, tx->beam_count, in, out);
    for (size_t beam = 1; beam < tx->beam_count && row_size < rx->pitch; beam++)
        memmove(out + beam * row_size, out + beam * rx->pitch, row_size * sizeof *out);
    return (const bp_complex *)out;
}

float bp_beam_map_compute(const bp_beam_map *map, const bp_residual *residual, long tap, float *scratch,
                          float *amplitudes, float *phasors) {
    const bp_complex *beams = form_beams(map, residual, tap, scratch);
    const float *parts = (const float *)beams;
    size_t delays = map->delay_count, count = map->beam_count * delays;
    float *magnitudes = scratch;
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        magnitudes[i] = sqrtf(parts[2 * i] * parts[2 * i] + parts[2 * i + 1] * parts[2 * i + 1]);
    size_t peak = bp_find_argmax(magnitudes, count);
    float largest = magnitudes[peak];
    float scale = largest > 0 ? 1 / largest : 0;
    bp_complex phasor = conjf(beams[peak]) * scale * scale;
    for (size_t delay = 0; delay < delays; delay++, amplitudes += bp_round_up(map->beam_count, BP_MAX_LANES))
        for (size_t beam = 0; beam < map->beam_count; beam++)
            amplitudes[beam] = scale * magnitudes[beam * delays + delay];
    for (size_t delay = 0; delay < delays;
         delay += 2, phasors += bp_round_up(2 * map->beam_count, BP_MAX_LANES))
        for (size_t beam = 0; beam < map->beam_count; beam++)
            ((bp_complex *)phasors)[beam] = phasor * beams[beam * delays + delay];
    return largest * largest;
}

/* Array calibration from one source in a known direction. After removing the steering vector, each element's
 * cross-spectrum with a reference element depends only on its gain, phase and delay: the source's distance,
 * the frame's timing and the other side's response cancel. */
#include "channel/channel.h"
#include "core/fft.h"
#include "linalg/dense.h"
#include "paths/calibration_states.h"
#include <stdlib.h>
#include <string.h>

struct bp_calibrator {
    bp_channel *channel; /* its arena owns all other members */
    int side;
    size_t count;
    bool has_reference;      /* the reference element is the strongest of the first frame */
    bp_complex *steering;    /* (element, tone) */
    double complex *aligned; /* (element, tone): samples times conj(steering) */
    double *model_power;
    bp_calibration_states states;
    const bp_fft *fft;
    bp_complex *fft_input, *fft_output;
};

static void store_steering(bp_calibrator *calibrator, const double u[3], double complex *column) {
    const bp_link *link = &calibrator->channel->link;
    for (size_t k = 0; k < link->band.count; k++) {
        bp_compute_steering(&link->sides[calibrator->side].array,
                            &(bp_plane_wave){u,
                                             link->has_squint ? link->band.freq_hz[k] : link->band.centre_hz,
                                             .reference = BP_REFERENCE_ORIGIN},
                            nullptr, column);
        for (size_t n = 0; n < calibrator->count; n++) {
            calibrator->steering[n * link->band.count + k] = column[n];
            calibrator->model_power[n] += bp_power(column[n]) / (double)link->band.count;
        }
    }
}

static bp_status init_calibrator(bp_calibrator *calibrator, const bp_settings *settings, bp_error *error) {
    const bp_link *link = &calibrator->channel->link;
    bp_arena *arena = &calibrator->channel->arena;
    const char *azimuth = calibrator->side == BP_TX ? "aod" : "aoa",
               *elevation = calibrator->side == BP_TX ? "eod" : "eoa";
    const bp_direction_space *space = &link->sides[calibrator->side].space;
    size_t count = calibrator->count = link->sides[calibrator->side].array.count,
           size = count * link->band.count;
    if (count == 1)
        return bp_fail(error, BP_ERROR_USAGE, "calibration requires at least 2 elements, but --%s has 1",
                       calibrator->side == BP_TX ? "tx" : "rx");
    if (space->is_searched[BP_AZIMUTH] ||
        (space->is_searched[BP_ELEVATION] && bp_settings_has(settings, elevation)))
        return bp_fail(
            error, BP_ERROR_USAGE,
            "calibration requires the source direction: set --%s, and --%s unless it is 0, to one value",
            azimuth, elevation);
    calibrator->steering = BP_NEW(arena, bp_complex, size);
    calibrator->aligned = BP_NEW(arena, double complex, size);
    calibrator->states = bp_calibration_states_create(count, link->band.count, arena);
    calibrator->model_power = BP_NEW(arena, double, count);
    calibrator->fft = bp_fft_create(link->band.period, arena);
    calibrator->fft_input = BP_NEW(arena, bp_complex, link->band.period);
    calibrator->fft_output = BP_NEW(arena, bp_complex, link->band.period);
    double complex *column = BP_NEW(arena, double complex, count);
    BP_TRY(bp_arena_status(arena, error));
    double u[3];
    bp_compute_unit_vector(space->range[BP_AZIMUTH][0],
                           space->is_searched[BP_ELEVATION] ? 0 : space->range[BP_ELEVATION][0], u);
    store_steering(calibrator, u, column);
    return BP_OK;
}

bp_status bp_calibrator_create(const bp_settings *settings, const bp_shape *frame_shape, const char *end,
                               bp_calibrator **calibrator, bp_error *error) {
    *calibrator = nullptr;
    if (strcmp(end, "tx") != 0 && strcmp(end, "rx") != 0)
        return bp_fail(error, BP_ERROR_USAGE, "--end is '%s', but expected tx or rx", end);
    bp_shape shape = *frame_shape;
    bp_calibrator initial = {.side = *end == 't' ? BP_TX : BP_RX};
    BP_TRY(bp_channel_create(settings, &shape, &initial.channel, error));
    bp_status status = init_calibrator(&initial, settings, error);
    if (status == BP_OK)
        *calibrator = bp_arena_copy(&initial.channel->arena, &initial, 1, sizeof initial);
    if (*calibrator)
        return BP_OK;
    bp_channel_destroy(initial.channel);
    return status == BP_OK ? bp_out_of_memory(error) : status;
}

void bp_calibrator_destroy(bp_calibrator *calibrator) {
    if (calibrator)
        bp_channel_destroy(calibrator->channel);
}

/* Sets `aligned` from the channels first + n step, for each element n. */
static void remove_steering(bp_calibrator *calibrator, const bp_complex *frame, size_t first, size_t step) {
    bp_channel *channel = calibrator->channel;
    size_t tones = channel->link.band.count;
    double *power = calibrator->states.frame.power;
    for (size_t n = 0; n < calibrator->count; n++) {
        const bp_complex *samples = bp_calibrate_channel(&channel->calibration, &channel->link, frame,
                                                         first + n * step, channel->measured);
        double complex *aligned = calibrator->aligned + n * tones;
        const bp_complex *steering = calibrator->steering + n * tones;
        for (size_t k = 0; k < tones; k++)
            aligned[k] = isfinite(bp_power(samples[k])) ? samples[k] * conjf(steering[k]) : 0;
        power[n] += bp_energy(tones, aligned);
    }
    size_t *reference = &calibrator->states.reference_element;
    for (size_t n = 0; n < calibrator->count && !calibrator->has_reference; n++)
        *reference = power[n] > power[*reference] ? n : *reference;
    calibrator->has_reference |= power[*reference] > 0;
}

size_t bp_calibrator_classify_and_add(bp_calibrator *calibrator, const bp_complex *frame) {
    const bp_element_sums *sums = &calibrator->states.frame;
    const bp_link *link = &calibrator->channel->link;
    size_t tones = link->band.count, step = calibrator->side == BP_TX ? link->sides[BP_RX].array.count : 1;
    size_t lag = tones > 1;
    const bp_dense_kernels *dense = bp_dense_kernels_for(bp_get_best_isa());
    for (size_t first = 0; first < link->layout.channel_count; first++) {
        if (bp_get_channel_element(link, first, calibrator->side) > 0)
            continue;
        remove_steering(calibrator, frame, first, step);
        const double complex *reference = calibrator->aligned + calibrator->states.reference_element * tones;
        for (size_t n = 0; n < calibrator->count; n++) {
            const double complex *aligned = calibrator->aligned + n * tones;
            double complex correlation, *cross_spectrum = sums->cross_spectra + n * tones;
            for (size_t k = 0; k < tones; k++)
                cross_spectrum[k] += aligned[k] * conj(reference[k]);
            dense->compute_inner_products(1, tones - lag, aligned, aligned + lag, &correlation);
            sums->autocorrelation[n] += bp_magnitude(correlation);
        }
    }
    return bp_calibration_states_add(&calibrator->states);
}

void bp_calibrator_add(bp_calibrator *calibrator, const bp_complex *frame) {
    bp_calibrator_classify_and_add(calibrator, frame);
}

const bp_calibration_states *bp_calibrator_get_states(const bp_calibrator *calibrator) {
    return &calibrator->states;
}

static double complex correlate_at_delay(const bp_band *band, const double complex *cross_spectrum,
                                         double taps) {
    double complex sum = 0;
    for (size_t k = 0; k < band->count; k++)
        sum += cross_spectrum[k] * bp_cis(2 * M_PI * bp_band_get_cycles(band, k) * taps);
    return sum;
}

/* Delay in taps that maximises the cross-correlation: the FFT peak, refined by step halving. */
static double estimate_delay(const bp_calibrator *calibrator, const double complex *cross_spectrum) {
    const bp_band *band = &calibrator->channel->link.band;
    memset(calibrator->fft_input, 0, band->period * sizeof *calibrator->fft_input);
    for (size_t k = 0; k < band->count; k++)
        calibrator->fft_input[band->bin[k]] +=
            cross_spectrum[k] / calibrator->states.states[0].power[calibrator->states.reference_element];
    bp_fft_execute(calibrator->fft, calibrator->fft_input, calibrator->fft_output);
    size_t best = 0;
    for (size_t n = 1; n < band->period; n++)
        best = bp_power(calibrator->fft_output[n]) > bp_power(calibrator->fft_output[best]) ? n : best;
    double taps = remainder((double)best, (double)band->period);
    for (int iteration = 1; iteration < 20; iteration++) {
        double step = ldexp(1, -iteration);
        double below = cabs(correlate_at_delay(band, cross_spectrum, taps - step)),
               above = cabs(correlate_at_delay(band, cross_spectrum, taps + step));
        if (bp_max(below, above) > cabs(correlate_at_delay(band, cross_spectrum, taps)))
            taps += above > below ? step : -step;
    }
    return taps;
}

bp_status bp_calibrator_finish(bp_calibrator *calibrator, bp_correction *corrections, double *coherence,
                               bp_error *error) {
    const bp_band *band = &calibrator->channel->link.band;
    bp_calibration_states_merge(&calibrator->states);
    const bp_element_sums *sums = &calibrator->states.states[0];
    *coherence = 0;
    for (size_t n = 0; n < calibrator->count; n++) {
        if (!(sums->autocorrelation[n] > 0))
            return bp_fail(error, BP_ERROR_DATA, "element %zu has no signal, so it cannot be calibrated", n);
        const double complex *cross_spectrum = sums->cross_spectra + n * band->count;
        double taps = band->count > 1 ? estimate_delay(calibrator, cross_spectrum) : 0;
        double delay_s = band->count > 1 ? taps * band->tap_m / BP_SPEED_OF_LIGHT : 0;
        double complex sum = correlate_at_delay(band, cross_spectrum, taps) *
                             bp_cis(-2 * M_PI * (band->input_centre_hz - band->centre_hz) * delay_s);
        corrections[n] =
            (bp_correction){-bp_decibels(sums->autocorrelation[n] / bp_square(calibrator->model_power[n])),
                            -bp_degrees(carg(sum)), -1e9 * delay_s, band->input_centre_hz};
        if (n != calibrator->states.reference_element)
            *coherence += cabs(sum) /
                          sqrt(sums->power[n] * sums->power[calibrator->states.reference_element]) /
                          (double)(calibrator->count - 1);
    }
    bp_correction first = corrections[0];
    for (size_t n = 0; n < calibrator->count; n++)
        corrections[n] = (bp_correction){corrections[n].gain_db - first.gain_db,
                                         remainder(corrections[n].phase_deg - first.phase_deg, 360),
                                         corrections[n].delay_ns - first.delay_ns, first.freq_hz};
    return BP_OK;
}

/* Compares the beam map with the same beams computed directly from the tones. */
#include "check.h"

#include "core/random.h"
#include "paths/clean/loop.h"
#include "paths/search/learned/beam_map.h"

constexpr int tone_count = 128;
constexpr int tx_count = 3;
constexpr int rx_count = 4;
constexpr int tx_beams = 6;
constexpr int rx_beams = 8;
constexpr int beam_count = tx_beams * rx_beams;
constexpr int delay_count = 5;

constexpr double centre_hz = 2.5e9;
constexpr double band_hz = 1e9;
constexpr double tap_m = BP_SPEED_OF_LIGHT / band_hz * (tone_count - 1) / tone_count;

static double get_tone_hz(int k) { return centre_hz + band_hz * (k / (tone_count - 1.0) - 0.5); }

/* Response of a path with unit gain at the band centre. */
static double complex compute_response(int pair, int k, double distance_m, double tx_sine, double rx_sine) {
    int tx = pair / rx_count, rx = pair % rx_count;
    double advance = ((tx - (tx_count - 1) / 2.0) * tx_sine + (rx - (rx_count - 1) / 2.0) * rx_sine) / 2;
    return bp_cis(2 * M_PI *
                  (advance * get_tone_hz(k) / centre_hz -
                   (get_tone_hz(k) - centre_hz) * distance_m / BP_SPEED_OF_LIGHT));
}

/* Product of the tx and rx raised-cosine spectra: flat up to 1/3 cycle per tap, and zero at 1/2. */
static double compute_taper(int k) {
    double excess = bp_max(fabs(k - (tone_count - 1) / 2.0) / tone_count - 1 / 3.0, 0);
    return pow(cos(3 * M_PI * excess), 4);
}

static double complex compute_reference_beam(const bp_complex *frame, double tap, int beam) {
    int tx_beam = beam / rx_beams, rx_beam = beam % rx_beams;
    double complex sum = 0;
    for (int i = 0; i < tx_count * rx_count * tone_count; i++)
        sum += frame[i] * compute_taper(i % tone_count) *
               conj(compute_response(i / tone_count, i % tone_count, tap * tap_m,
                                     (2.0 * tx_beam + 1) / tx_beams - 1, (2.0 * rx_beam + 1) / rx_beams - 1));
    return sum;
}

static void assert_map_matches_reference(const bp_complex *frame, long tap, const float *amplitudes,
                                         const float *phasors) {
    double complex beams[delay_count * beam_count], peak = 0;
    for (int delay = 0, i = 0; delay < delay_count; delay++)
        for (int beam = 0; beam < beam_count; beam++, i++) {
            beams[i] = compute_reference_beam(frame, (double)tap + (delay - 2) / 2.0, beam);
            peak = amplitudes[i] > 0.999999 ? beams[i] : peak;
        }
    /* The tolerance allows for the truncation of the filters. */
    for (int i = 0; i < delay_count * beam_count; i++) {
        const float *phasor = phasors + 2 * (i / beam_count / 2 * beam_count + i % beam_count);
        assert_near(amplitudes[i], cabs(beams[i] / peak), 0.06);
        if (i / beam_count % 2 == 0)
            assert_near(cabs(bp_make_complex(phasor[0], phasor[1]) - beams[i] / peak), 0, 0.06);
    }
}

/* Sweeps a whole delay period, so that some windows wrap around. */
static void test_map_matches_true_time_delay_beams_at_strongest_path(UNUSED void **state) {
    bp_settings *settings =
        create_test_settings(bp_paths_schema(), "freq=2e9:3e9:128 tx=ula:3 rx=ula:4 threads=1");
    bp_plan *plan = nullptr;
    assert_ok(
        bp_plan_create(settings, &(bp_shape){4, {1, tx_count, rx_count, tone_count}}, &plan, &test_error));
    const bp_estimator *estimator = plan->model;
    bp_clean_state *clean_state = bp_loop_create(estimator, &plan->arena)->frames;
    bp_parameter_grid grid;
    bp_beam_map map;
    bp_parameter_grid_create(&grid, &estimator->link, settings);
    bp_beam_map_create(&map, estimator, &grid, &plan->arena);
    assert_int_equal(map.beam_count * map.delay_count, beam_count * delay_count);
    float *scratch = BP_NEW(&plan->arena, float, bp_get_beam_map_scratch_size(&map, estimator));
    bp_random random = bp_random_seed(5, 0);
    for (int nominal_tap = -2; nominal_tap < tone_count - 4; nominal_tap += 11) {
        static bp_complex frame[tx_count * rx_count * tone_count];
        double strongest = nominal_tap + bp_random_uniform(&random, -0.5, 0.5),
               sine = bp_random_uniform(&random, -1, 1);
        for (int i = 0; i < tx_count * rx_count * tone_count; i++)
            frame[i] =
                compute_response(i / tone_count, i % tone_count, strongest * tap_m, sine, 0.9) +
                0.3 * I *
                    compute_response(i / tone_count, i % tone_count, (strongest + 0.7) * tap_m, 0.2, -sine);
        assert_int_equal(bp_residual_load(&clean_state->residual, frame, &(bp_paths_summary){}), BP_FRAME_OK);
        bp_noise_reset(&clean_state->noise, &clean_state->residual, false);
        long tap = 0;
        bp_find_delay_peaks(clean_state, 1, scratch, &tap);
        assert_near((double)tap, strongest, 0.7);
        float amplitudes[delay_count * beam_count], phasors[(delay_count + 1) * beam_count];
        bp_beam_map_compute(&map, &clean_state->residual, tap, scratch, amplitudes, phasors);
        assert_map_matches_reference(frame, tap, amplitudes, phasors);
    }
    bp_plan_destroy(plan);
    bp_settings_destroy(settings);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_map_matches_true_time_delay_beams_at_strongest_path)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

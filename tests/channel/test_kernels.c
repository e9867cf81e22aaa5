/* The signal model's kernels at each instruction set, against the formula in plain C and its central
 * differences. */
#include "check.h"

#include "channel/link.h"
#include "core/random.h"
#include <string.h>

static const struct {
    const char *settings;
    bp_shape shape;
} links[] = {
    {"freq=2e9:3e9 tx=ula:4 rx=ula:4", {4, {1, 4, 4, 80}}},
    {"freq=2e9:3e9", {4, {1, 1, 1, 75}}},
    {"freq=2e9:3e9 rx=ula:3:2", {4, {1, 1, 3, 101}}},
    {"freq=2e9:3e9 tx=ura:2x2 rx=uca:5:0.6 interval=1e-3", {4, {2, 4, 5, 12}}},
    {"freq=2e9 rx=ura:2x3", {4, {1, 1, 6, 1}}},
};

enum { PATH_COUNT = 3, MAX_SAMPLES = 2048 };

typedef struct fixture {
    bp_arena arena;
    bp_link link;
    bp_sample_axis taps;
    bp_channel_buffer buffer;
    bp_atoms atoms;
    bp_path_parameters paths[PATH_COUNT];
    size_t size;
} fixture;

static void set_up(fixture *test, size_t link_index, bp_isa isa, bool in_taps) {
    *test = (fixture){};
    bp_settings *settings = create_test_settings(bp_channel_schema(), links[link_index].settings);
    bp_link *link = &test->link;
    assert_ok(bp_link_create(link, settings, &links[link_index].shape, &test->arena, &test_error));
    bp_settings_destroy(settings);
    link->kernels = bp_model_kernels_for(isa);
    bp_create_tap_axis(&test->taps, &link->layout, &link->band, -3, link->band.count, &test->arena);
    float *amplitude = BP_NEW(&test->arena, float, link->layout.block_count *BP_MAX_LANES);
    for (size_t lane = 0; lane < link->layout.block_count * BP_MAX_LANES; lane++)
        amplitude[lane] = bp_get_lane_channel(&link->layout, lane) < link->layout.channel_count;
    test->buffer = (bp_channel_buffer){
        &link->layout, in_taps ? &test->taps : &link->tones,
        BP_NEW(&test->arena, float, bp_buffer_get_size(&link->layout, &link->tones)), nullptr, amplitude};
    test->size = link->layout.channel_count * link->band.count;
    bp_atoms_create(&test->atoms, link, BP_ATOM_BATCH_SIZE, &test->arena);
    bp_random random = bp_random_seed(link_index, 0);
    /* On a tap, near a tap, and across the wrap-around. */
    const double taps[PATH_COUNT] = {5, 6.04, -3.4};
    for (size_t i = 0; i < PATH_COUNT; i++) {
        bp_path_parameters *parameters = &test->paths[i];
        *parameters =
            (bp_path_parameters){bp_random_complex(&random), link->has_delay ? taps[i] : 0,
                                 .doppler_hz = link->has_doppler ? bp_random_uniform(&random, -400, 400) : 0};
        for (int side = 0; side < 2; side++)
            parameters->directions[side] = bp_direction_from_angles(
                &link->sides[side].space, i ? bp_random_uniform(&random, -1, 1) : 0,
                link->sides[side].space.is_searched[BP_ELEVATION] ? bp_random_uniform(&random, 0.4, 1) : 0);
    }
}

/* A path's response at unit gain, with shape (channel, row). A tap is the mean over the tones. */
static void compute_expected_response(const fixture *test, const bp_path_parameters *parameters,
                                      double complex *response) {
    const bp_link *link = &test->link;
    size_t count = link->band.count;
    for (size_t channel = 0; channel < link->layout.channel_count; channel++) {
        double lead_m = 0;
        for (int side = 0; side < 2; side++)
            lead_m += bp_dot3(link->sides[side].array.positions[bp_get_channel_element(link, channel, side)],
                              parameters->directions[side].u);
        for (size_t row = 0; row < count; row++) {
            double complex sum = 0;
            bool in_taps = test->buffer.axis->are_taps;
            for (size_t k = in_taps ? 0 : row; k < (in_taps ? count : row + 1); k++)
                sum += bp_cis(2 * M_PI *
                              (link->band.freq_hz[k] * lead_m / BP_SPEED_OF_LIGHT +
                               bp_band_get_cycles(&link->band, k) *
                                   ((in_taps ? (double)row - 3 : 0) - parameters->tap)));
            response[channel * count + row] =
                sum / (double)(in_taps ? count : 1) *
                bp_cis(2 * M_PI * parameters->doppler_hz *
                       (bp_get_channel_time(link, channel) - link->centre_time_s));
        }
    }
}

static bp_path_parameters perturb_path(const bp_link *link, bp_path_parameters parameters, size_t parameter,
                                       double step) {
    double steps[BP_MAX_PARAMETERS + 2] = {};
    steps[parameter] = step;
    parameters.tap += link->has_delay ? steps[0] : 0;
    for (int side = 0; side < 2; side++)
        bp_move_direction(&link->sides[side].space, &parameters.directions[side],
                          steps + bp_get_first_parameter(&link->path_layout, BP_UNKNOWN_TX_DIRECTION + side));
    parameters.doppler_hz += link->has_doppler ? steps[link->path_layout.parameter_count - 1] : 0;
    return parameters;
}

static double complex compute_inner_product(const double complex *a, const double complex *b, size_t size) {
    double complex sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += conj(a[i]) * b[i];
    return sum;
}

static void assert_inner_product(bp_complex actual, const double complex *a, const double complex *b,
                                 size_t size) {
    assert_near(cabs(actual - compute_inner_product(a, b, size)), 0,
                1e-4 * sqrt(creal(compute_inner_product(a, a, size) * compute_inner_product(b, b, size))));
}

static double complex columns[PATH_COUNT * BP_MAX_COLUMNS][MAX_SAMPLES], total[MAX_SAMPLES],
    other[MAX_SAMPLES];

static void check_add_and_powers(fixture *test) {
    size_t rows = test->link.band.count, channels = test->link.layout.channel_count;
    bp_buffer_add_paths(&test->buffer, &test->link, &test->atoms, test->paths, PATH_COUNT, 1);
    memset(total, 0, sizeof total);
    for (size_t path = 0; path < PATH_COUNT; path++) {
        compute_expected_response(test, &test->paths[path], other);
        for (size_t i = 0; i < test->size; i++)
            total[i] += test->paths[path].gain * other[i];
    }
    bp_complex samples[128];
    for (size_t channel = 0; channel < channels; channel++) {
        bp_buffer_read_channel(&test->buffer, channel, samples);
        for (size_t row = 0; row < rows; row++)
            assert_near(cabs(samples[row] - total[channel * rows + row]), 0, 2e-5);
    }

    float power[128], beam[128],
        *scratch = BP_NEW(&test->arena, float, 2 * (bp_get_plane_size(&test->taps) + BP_MAX_LANES));
    test->link.kernels->compute_row_power(&test->buffer, scratch, power);
    test->link.kernels->compute_beam_power(&test->buffer, &(bp_window){.count = test->taps.vector_row_count},
                                           &(bp_atom){}, scratch, beam);
    for (size_t row = 0; row < rows; row++) {
        double expected = 0;
        double complex broadside = 0;
        for (size_t channel = 0; channel < channels; channel++) {
            expected += bp_power(total[channel * rows + row]);
            broadside += total[channel * rows + row];
        }
        assert_near(power[row], expected, 1e-4 * (1 + expected));
        assert_near(beam[row], bp_power(broadside) / (double)channels, 1e-4 * (1 + expected));
    }
}

/* Uses the buffer and `total` from check_add_and_powers. */
static void check_normal_terms(fixture *test) {
    const bp_link *link = &test->link;
    size_t width = 1 + link->path_layout.parameter_count;
    for (size_t path = 0; path < PATH_COUNT; path++) {
        bp_path_parameters *parameters = &test->paths[path];
        parameters->gain *= 0.5 + 0.3 * I * (double)path;
        compute_expected_response(test, parameters, columns[path * width]);
        for (size_t i = 0; i < test->size; i++)
            total[i] -= parameters->gain * columns[path * width][i];
        for (size_t p = 0; p < link->path_layout.parameter_count; p++) {
            constexpr double step = 1e-5;
            bp_path_parameters forward = perturb_path(link, *parameters, p, step),
                               backward = perturb_path(link, *parameters, p, -step);
            double complex *derivative = columns[path * width + 1 + p];
            compute_expected_response(test, &forward, derivative);
            compute_expected_response(test, &backward, other);
            for (size_t i = 0; i < test->size; i++)
                derivative[i] = (derivative[i] - other[i]) / (2 * step);
        }
    }
    size_t column_count = PATH_COUNT * width;
    bp_normal_terms terms = {.correlation = BP_NEW(&test->arena, bp_complex, column_count),
                             .gram = BP_NEW(&test->arena, bp_complex, column_count * column_count)};
    bp_atoms_set(&test->atoms, link, test->paths, PATH_COUNT, true);
    size_t vector_row_count = test->buffer.axis->vector_row_count;
    link->kernels->compute_normal_terms(
        &test->buffer, &(bp_window){vector_row_count / 3, vector_row_count, nullptr}, test->atoms.atoms,
        PATH_COUNT, BP_NEW(&test->arena, float, bp_get_normal_terms_scratch_size(PATH_COUNT, width)), &terms);
    assert_inner_product((float)terms.cost, total, total, test->size);
    for (size_t i = 0; i < PATH_COUNT * width; i++) {
        assert_inner_product(terms.correlation[i], columns[i], total, test->size);
        for (size_t j = 0; j <= i; j++)
            assert_inner_product(terms.gram[i * column_count + j], columns[i], columns[j], test->size);
    }
}

static void kernels_match_reference(UNUSED void **state) {
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++) {
        for (size_t i = 0; i < 2 * BP_COUNT(links); i++) {
            fixture test;
            set_up(&test, i / 2, isa, i % 2);
            check_add_and_powers(&test);

            check_normal_terms(&test);
            bp_arena_free(&test.arena);
        }
    }
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(kernels_match_reference)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

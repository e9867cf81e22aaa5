/* Delay profiles and maps against a direct matched filter, without FFT or interpolation. */
#include "check.h"

#include "core/numeric.h"
#include "core/random.h"
#include <beampath/power_map.h>
#include <stdlib.h>

constexpr size_t tx_count = 2;
constexpr size_t rx_count = 3;
constexpr size_t tone_count = 48;
constexpr size_t sample_count = tx_count * rx_count * tone_count;

static const double positions_m[2][rx_count] = {{0, 0.07}, {0.3, 0.36, 0.45}}; /* along y */

typedef struct link_fixture {
    double freq_hz[tone_count];
    bp_complex frame[sample_count];
    bp_channel *channel;
} link_fixture;

/* A random frame on descending tones, each offset from the uniform grid by up to `jitter` of a step. */
static link_fixture create_fixture(double jitter) {
    link_fixture fixture;
    bp_random random = bp_random_seed(1, 0);
    for (size_t k = 0; k < tone_count; k++)
        fixture.freq_hz[k] = 3e9 - 20e6 * ((double)k + jitter * bp_random_uniform(&random, 0, 1));
    for (size_t i = 0; i < sample_count; i++)
        fixture.frame[i] =
            bp_cis(7 * bp_random_uniform(&random, 0, 1)) * (1 + bp_random_uniform(&random, 0, 1));
    fixture.frame[5] = bp_make_complex(NAN, NAN);
    bp_settings *settings =
        create_test_settings(bp_channel_schema(), "tx=line:0,0.07m rx=line:0.3,0.36,0.45m");
    assert_ok(bp_settings_set_values(settings, "freq", &(bp_values){{1, {tone_count}}, fixture.freq_hz},
                                     &test_error));
    assert_ok(bp_channel_create(settings, &(bp_shape){4, {}}, &fixture.channel, &test_error));
    bp_settings_destroy(settings);
    return fixture;
}

static double compute_matched_amplitude(const link_fixture *fixture, bp_angle angle, double angle_deg,
                                        double delay_ns) {
    double complex beams[tx_count * rx_count] = {};
    double counts[tx_count * rx_count] = {}, power = 0, unit_power = 0;
    for (size_t i = 0; i < sample_count; i++) {
        size_t tx = i / tone_count / rx_count, rx = i / tone_count % rx_count;
        size_t beam = angle == BP_AOA ? tx : angle == BP_AOD ? rx : i / tone_count;
        double y_m = angle == BP_AOA ? positions_m[1][rx] : angle == BP_AOD ? positions_m[0][tx] : 0;
        double delay_s = delay_ns * 1e-9 - y_m * sin(bp_radians(angle_deg)) / BP_SPEED_OF_LIGHT;
        if (isnan(crealf(fixture->frame[i])))
            continue;
        beams[beam] += fixture->frame[i] * bp_cis(2 * M_PI * fixture->freq_hz[i % tone_count] * delay_s);
        counts[beam]++;
    }
    for (size_t beam = 0; beam < BP_COUNT(beams); beam++) {
        power += bp_power(beams[beam]);
        unit_power += bp_square(counts[beam]);
    }
    return sqrt(power / unit_power);
}

static double get_axis_value(const double limits[2], size_t index, size_t count) {
    return limits[0] + (limits[1] - limits[0]) * (double)index / (double)bp_max_size(count - 1, 1);
}

static void test_matches_direct_sum_on_uniform_and_nonuniform_tones(UNUSED void **state) {
    const double jitters[] = {0, 0.005, 0.6};
    const bp_angle angles[] = {BP_NO_ANGLE, BP_AOA, BP_AOD};
    for (size_t trial = 0; trial < 9; trial++) {
        link_fixture fixture = create_fixture(jitters[trial / 3]);
        bp_angle angle = angles[trial % 3];
        bp_power_map map;
        assert_ok(bp_channel_map(fixture.channel, fixture.frame, &(bp_map_request){{-3, 37}, angle, false, 2},
                                 &map, &test_error));
        assert_between(map.delay_ns[0], -3.3, -3);
        assert_between(map.delay_ns[1], 37, 37.3);
        for (size_t cell = 0; cell < map.angle_count * map.delay_count; cell += 37) {
            double expected = compute_matched_amplitude(
                &fixture, angle, get_axis_value(map.angle_deg, cell / map.delay_count, map.angle_count),
                get_axis_value(map.delay_ns, cell % map.delay_count, map.delay_count));
            assert_near(pow(10, map.power_db[cell] / 20), expected, 1e-5);
        }
        free(map.power_db);
        bp_channel_destroy(fixture.channel);
    }
}

/* Computes the map of a single path, and returns the index of its peak cell. */
static size_t map_single_path(const char *options, const bp_path *path, const bp_map_request *request,
                              bp_power_map *map) {
    bp_settings *settings = create_test_settings(bp_channel_schema(), options);
    bp_shape shape = {4, {}};
    bp_channel *channel = nullptr;
    assert_ok(bp_channel_create(settings, &shape, &channel, &test_error));
    bp_complex *frame = calloc(shape.size[1] * shape.size[2] * shape.size[3], sizeof *frame);
    bp_channel_synthesise(channel, path, 1, frame);
    assert_ok(bp_channel_map(channel, frame, request, map, &test_error));
    size_t peak = 0;
    for (size_t cell = 0; cell < map->angle_count * map->delay_count; cell++)
        peak = map->power_db[cell] > map->power_db[peak] ? cell : peak;
    free(frame);
    bp_channel_destroy(channel);
    bp_settings_destroy(settings);
    return peak;
}

static void test_planar_array_locates_path_in_azimuth_and_elevation(UNUSED void **state) {
    const bp_path path = {.distance_m = 30, .aoa_deg = -35, .eoa_deg = 22, .gain_im = 0.1};
    for (bp_angle angle = BP_AOA; angle <= BP_EOA; angle++) {
        bp_power_map map;
        size_t peak = map_single_path("freq=5e9:5.2e9:32 rx=ura:4x5", &path,
                                      &(bp_map_request){{70, 130}, angle, true, 1}, &map);
        assert_between(map.power_db[peak], -20.6, -19.99);
        assert_near(get_axis_value(map.delay_ns, peak % map.delay_count, map.delay_count), 100.07, 0.6);
        assert_near(get_axis_value(map.angle_deg, peak / map.delay_count, map.angle_count),
                    angle == BP_AOA ? -35 : 22, 2);
        free(map.power_db);
    }
}

static void test_decimated_profile_preserves_peak(UNUSED void **state) {
    bp_power_map map;
    size_t peak = map_single_path("freq=1e9:3e9:20001", &(bp_path){.distance_m = 1234.56, .gain_re = 0.1},
                                  &(bp_map_request){{0, 10000}, BP_NO_ANGLE, true, 1}, &map);
    assert_between(map.delay_count, 1000, 3000);
    assert_between(map.power_db[peak], -20.25, -19.99);
    assert_near(get_axis_value(map.delay_ns, peak, map.delay_count), 4118.05, 4);
    assert_near(map.noise_gain_db, bp_decibels(1.5 / 20001), 0.01); /* Hann ENBW: 1.5 bins */
    free(map.power_db);
}

static void test_rejects_unmeasured_angle_and_ambiguous_delay_range(UNUSED void **state) {
    link_fixture fixture = create_fixture(0);
    bp_power_map map;
    assert_fails(bp_channel_map(fixture.channel, fixture.frame, &(bp_map_request){{0, 9}, BP_EOA, true, 1},
                                &map, &test_error),
                 BP_ERROR_USAGE, "does not measure");
    assert_fails(bp_channel_map(fixture.channel, fixture.frame, &(bp_map_request){{0, 60}, BP_AOA, true, 1},
                                &map, &test_error),
                 BP_ERROR_USAGE, "at most 50 ns");
    bp_channel_destroy(fixture.channel);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_matches_direct_sum_on_uniform_and_nonuniform_tones),
        cmocka_unit_test(test_planar_array_locates_path_in_azimuth_and_elevation),
        cmocka_unit_test(test_decimated_profile_preserves_peak),
        cmocka_unit_test(test_rejects_unmeasured_angle_and_ambiguous_delay_range),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

/* The cascade's SINR cost kernel and its training scene generator. */
#include "check.h"

#include "training/cascade/scene_sampler.h"
#include "training/cascade/sinr_cost.h"
#include <string.h>

constexpr size_t element_count = 7;
constexpr size_t point_count = 30;

static double complex compute_response(size_t n, double sine) {
    return bp_cis(M_PI * ((double)n - 3) * sine);
}
static double get_interferer_sine(size_t lane) { return 0.4 + 0.03 * (double)lane; }

static double compute_pattern_power(const bp_sinr_cost_model *model, const double *phases, double sine) {
    double complex sum = 0;
    for (size_t n = 0; n < element_count; n++)
        sum += model->amplitudes[n] * bp_cis(-phases[n]) * compute_response(n, sine);
    return bp_power(sum);
}

static double compute_reference_cost(const bp_sinr_cost_model *model, const bp_sinr_cost_scenes *scenes,
                                     size_t lane, const double *phases) {
    double gain = compute_pattern_power(model, phases, 0),
           noise = 100 * compute_pattern_power(model, phases, get_interferer_sine(lane));
    double power_limit = model->max_sidelobe_power * (model->is_relative ? gain : 1),
           squared_norm = bp_square(model->softness);
    for (size_t n = 0; n < element_count; n++)
        noise += bp_square(model->amplitudes[n]);
    for (size_t p = 0; p < point_count; p++)
        if (fabsf(model->points[p] + scenes->look[lane]) <= model->visible_radius)
            squared_norm +=
                bp_square(fmax(compute_pattern_power(model, phases, model->points[p]) / power_limit - 1, 0));
    return bp_decibels(noise / gain) + model->penalty_weight * (sqrt(squared_norm) - model->softness);
}

static void check_lane(const bp_sinr_cost_model *model, const bp_sinr_cost_scenes *scenes,
                       const bp_sinr_cost_beams *beams, size_t lane) {
    constexpr double step = 1e-6;
    double phases[element_count];
    for (size_t n = 0; n < element_count; n++)
        phases[n] = beams->phases[n][lane];
    double cost = compute_reference_cost(model, scenes, lane, phases);
    assert_near(beams->cost_db[lane], cost, 1e-3);
    for (size_t n = 0; n < element_count; n++) {
        phases[n] += step;
        assert_near(beams->gradient[n][lane],
                    (compute_reference_cost(model, scenes, lane, phases) - cost) / step, 1e-2);
        phases[n] -= step;
    }
}

static void test_cost_and_gradient_match_scalar_reference(UNUSED void **state) {
    static bp_sinr_cost_scenes scenes;
    bp_sinr_cost_beams beams;
    float points[point_count];
    float complex responses[point_count * element_count];
    bp_sinr_cost_model model = {element_count,
                                {0.1F, 0.12F, 0.18F, 0.2F, 0.18F, 0.12F, 0.1F},
                                .max_sidelobe_power = 0.03F,
                                .penalty_weight = 3,
                                .softness = 0.1F,
                                point_count,
                                points,
                                responses,
                                .visible_radius = 1};
    bp_random random = {1};
    for (size_t k = 0; k < point_count * element_count; k++) {
        size_t point = k / element_count;
        points[point] = -1.2F + 0.03F * (float)point;
        responses[k] = (float complex)compute_response(k % element_count, points[point]);
    }
    for (size_t lane = 0; lane < BP_MAX_LANES; lane++) {
        scenes.look[lane] = (float)bp_random_uniform(&random, -0.2, 0.2);
        for (size_t r = 0; r < element_count; r++) {
            beams.phases[r][lane] = (float)bp_random_uniform(&random, -0.4, 0.4);
            for (size_t c = r; c < element_count; c++) {
                double complex entry = 100 * compute_response(r, get_interferer_sine(lane)) *
                                       conj(compute_response(c, get_interferer_sine(lane)));
                scenes.covariance[c * element_count + r][lane] = (float)cimag(entry);
                scenes.covariance[r * element_count + c][lane] = (float)(creal(entry) + (r == c));
            }
        }
    }
    for (bp_isa isa = 0; isa <= bp_get_best_isa(); isa++)
        for (int relative = 0; relative < 2; relative++) {
            model.is_relative = relative;
            bp_sinr_cost_kernels_for(isa)->evaluate(&model, &scenes, &beams);
            for (size_t lane = 0; lane < BP_MAX_LANES; lane++)
                check_lane(&model, &scenes, &beams, lane);
        }
}

/* A Wishart sample of N snapshots has mean N R, and its entry (i, j) has variance N R_ii R_jj. */
static void test_sample_covariance_has_wishart_moments(UNUSED void **state) {
    constexpr int draw_count = 20000;
    const double complex truth[9] = {2, 1 + I, 0.5, 1 - I, 3, -I, 0.5, I, 4};
    bp_random random = {2};
    for (size_t snapshots = 2; snapshots <= 20; snapshots *= 10) {
        double complex mean[9] = {}, sample[9];
        double variance[9] = {}, length = (double)snapshots;
        for (int draw = 0; draw < draw_count; draw++) {
            bp_draw_sample_covariance(3, snapshots, &random, memcpy(sample, truth, sizeof truth));
            for (size_t k = 0; k < 9; k++) {
                mean[k] += sample[k] / (length * draw_count);
                variance[k] += bp_power(sample[k] - length * truth[k]) / (length * draw_count);
            }
        }
        for (size_t k = 0; k < 9; k++) {
            assert_near(cabs(mean[k] - truth[k]), 0, 0.08);
            assert_near(variance[k] / creal(truth[k / 3 * 4] * truth[k % 3 * 4]), 1, 0.06);
        }
    }
}

static bool is_test_scene(double look_deg, double first, double second, double third) {
    bp_beam_scene scene = {.look_az_deg = look_deg, .source_count = 4};
    scene.sources[1].azimuth_deg = first;
    scene.sources[2].azimuth_deg = second;
    scene.sources[3].azimuth_deg = third;
    return bp_resembles_test_scene(&scene);
}

static void test_held_out_scene_is_detected_when_permuted_mirrored_or_shifted(UNUSED void **state) {
    assert_true(is_test_scene(10, -28, -48.5, -41));
    assert_true(is_test_scene(-10, 48, 41, 28));
    assert_true(is_test_scene(0, -66.46, -56.07, -40.02)); /* shifted with the look direction */
    assert_false(is_test_scene(10, -48, -41, -25));
    assert_false(is_test_scene(10, -48, -41, -41));
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cost_and_gradient_match_scalar_reference),
        cmocka_unit_test(test_sample_covariance_has_wishart_moments),
        cmocka_unit_test(test_held_out_scene_is_detected_when_permuted_mirrored_or_shifted),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

/* Checks the continuous phase solver against independent references, on half-wavelength linear arrays. */
#include "beam/phases/solver.h"
#include "check.h"
#include "core/random.h"
#include <beampath/beam.h>
#include <lapacke.h>

constexpr size_t max_elements = 16;
constexpr size_t max_interferers = 4;

/* Directions are sines of the azimuth, and powers are relative to the noise at one element. */
typedef struct scenario {
    size_t element_count, interferer_count;
    double look_sine;
    double complex desired[max_elements], interferers[max_interferers][max_elements];
} scenario;

static void compute_steering(size_t element_count, double sine, double power, double complex *steering) {
    for (size_t n = 0; n < element_count; n++)
        steering[n] = sqrt(power) * cexp(I * M_PI * sine * ((double)n - (double)(element_count - 1) / 2));
}

/* Each interferer is 0.3 to 1.7 from the look direction in sine, modulo the steering vector's period of 2. */
static scenario draw_scenario(uint64_t seed, size_t element_count, size_t interferer_count, double inr) {
    bp_random random = bp_random_seed(seed, element_count);
    scenario scene = {element_count, interferer_count, .look_sine = bp_random_uniform(&random, -0.5, 0.5)};
    compute_steering(element_count, scene.look_sine, 1, scene.desired);
    for (size_t k = 0; k < interferer_count; k++)
        compute_steering(element_count, scene.look_sine + bp_random_uniform(&random, 0.3, 1.7), inr,
                         scene.interferers[k]);
    return scene;
}

static double compute_power(const scenario *scene, const double complex *excitations,
                            const double complex *steering) {
    double complex response = 0;
    for (size_t n = 0; n < scene->element_count; n++)
        response += excitations[n] * steering[n];
    return bp_power(response);
}

static double compute_sinr(const scenario *scene, const double complex *excitations) {
    double power = 0;
    for (size_t n = 0; n < scene->element_count; n++)
        power += bp_power(excitations[n]);
    for (size_t k = 0; k < scene->interferer_count; k++)
        power += compute_power(scene, excitations, scene->interferers[k]);
    return compute_power(scene, excitations, scene->desired) / power;
}

/* Runs the solver with the beam `options`, and asserts that it changes no amplitude of the taper. */
static void solve_scenario(const scenario *scene, const char *options, double complex *excitations) {
    bp_arena arena = {};
    bp_settings *settings = create_test_settings(bp_beam_schema(), options);
    bp_manifold manifold;
    bp_pattern_mask mask;
    bp_beam_constraints constraints;
    bp_sinr_objective objective;
    bp_solver solver;
    assert_ok(bp_manifold_create(&manifold, settings, &arena, &test_error));
    assert_int_equal(manifold.element_count, scene->element_count);
    assert_ok(bp_pattern_mask_create(&mask, &manifold, settings, &arena, &test_error));
    bp_constraints_create(&constraints, &manifold, &mask, &arena);
    bp_objective_create(&objective, &manifold, 0, &arena);
    bp_solver_create(&solver, &constraints, objective.max_rank, &arena);
    assert_ok(bp_arena_status(&arena, &test_error));

    bp_constraints_set_look(&constraints, (double[]){cos(asin(scene->look_sine)), scene->look_sine, 0},
                            nullptr);
    objective.noise_power = 1;
    objective.rank = scene->interferer_count;
    for (size_t n = 0; n < scene->element_count; n++) {
        objective.desired[n] = scene->desired[n];
        for (size_t k = 0; k < scene->interferer_count; k++)
            objective.factors[k * scene->element_count + n] = scene->interferers[k][n];
    }
    bp_solve_phases(&solver, &objective, nullptr, excitations);
    for (size_t n = 0; n < scene->element_count; n++)
        assert_near(cabs(excitations[n]), mask.amplitudes[n], 1e-9);
    bp_settings_destroy(settings);
    bp_arena_free(&arena);
}

static void test_phases_equal_conjugate_steering_without_interference([[maybe_unused]] void **state) {
    /* The solver stops within 0.001 dB of the optimum, which is an RMS phase error of 0.015 rad. */
    constexpr double tolerance_rad = 0.03;
    for (uint64_t seed = 0; seed < 8; seed++) {
        scenario scene = draw_scenario(seed, 12, 0, 0);
        double complex excitations[max_elements], response = 0;
        solve_scenario(&scene, seed % 2 ? "array=ula:12" : "array=ula:12 taper=taylor:25", excitations);
        for (size_t n = 0; n < scene.element_count; n++)
            response += excitations[n] * scene.desired[n];
        for (size_t n = 0; n < scene.element_count; n++)
            assert_near(carg(excitations[n] * scene.desired[n] / response), 0, tolerance_rad);
    }
}

/* Maximum SINR of 4 unit-amplitude elements over a 5-degree grid of their 3 relative phases. */
static double search_exhaustively(const scenario *scene) {
    constexpr size_t phase_count = 72;
    double complex phasors[phase_count];
    for (size_t i = 0; i < phase_count; i++)
        phasors[i] = cexp(2 * M_PI * I * (double)i / phase_count);
    double max_sinr = 0;
    for (size_t i = 0; i < phase_count; i++)
        for (size_t j = 0; j < phase_count; j++)
            for (size_t k = 0; k < phase_count; k++)
                max_sinr = bp_max(
                    max_sinr, compute_sinr(scene, (double complex[]){1, phasors[i], phasors[j], phasors[k]}));
    return max_sinr;
}

static void test_sinr_matches_exhaustive_search([[maybe_unused]] void **state) {
    constexpr double solver_tolerance_db = 0.01;
    constexpr double max_grid_loss_db = 0.2;
    for (uint64_t seed = 0; seed < 12; seed++) {
        scenario scene = draw_scenario(seed, 4, 1 + seed % 3, 10);
        double complex excitations[max_elements];
        solve_scenario(&scene, "array=ula:4", excitations);
        assert_between(bp_decibels(compute_sinr(&scene, excitations) / search_exhaustively(&scene)),
                       -solver_tolerance_db, max_grid_loss_db);
    }
}

/* a^H R^-1 a: the maximum SINR over weights of any amplitude. */
static double compute_mvdr_sinr(const scenario *scene) {
    size_t size = scene->element_count;
    double complex covariance[max_elements * max_elements], weights[max_elements];
    for (size_t n = 0; n < size; n++) {
        weights[n] = scene->desired[n];
        for (size_t m = 0; m < size; m++) {
            covariance[n * size + m] = n == m;
            for (size_t k = 0; k < scene->interferer_count; k++)
                covariance[n * size + m] += scene->interferers[k][n] * conj(scene->interferers[k][m]);
        }
    }
    assert_int_equal(LAPACKE_zposv(LAPACK_ROW_MAJOR, 'U', (int)size, 1, covariance, (int)size, weights, 1),
                     0);
    double sinr = 0;
    for (size_t n = 0; n < size; n++)
        sinr += creal(conj(scene->desired[n]) * weights[n]);
    return sinr;
}

static void test_sinr_is_below_and_near_mvdr_bound([[maybe_unused]] void **state) {
    constexpr double max_phase_only_loss_db = 1;
    for (uint64_t seed = 0; seed < 20; seed++) {
        scenario scene = draw_scenario(seed, 16, 1 + seed % max_interferers, 1e4);
        double complex excitations[max_elements];
        solve_scenario(&scene, "array=ula:16", excitations);
        assert_between(bp_decibels(compute_sinr(&scene, excitations) / compute_mvdr_sinr(&scene)),
                       -max_phase_only_loss_db, 1e-9);
    }
}

/* Peak of the pattern on a dense grid outside `mainlobe_radius`, relative to the gain in the look direction
 * or to the sum of the amplitudes. */
static double compute_peak_sidelobe_db(const scenario *scene, const double complex *excitations,
                                       double mainlobe_radius, bool is_relative_to_look) {
    constexpr int steps_per_unit = 1000;
    double peak_power = 0, amplitude_sum = 0;
    for (int i = -steps_per_unit; i <= steps_per_unit; i++) {
        double sine = (double)i / steps_per_unit;
        double complex steering[max_elements];
        compute_steering(scene->element_count, sine, 1, steering);
        if (fabs(sine - scene->look_sine) >= mainlobe_radius)
            peak_power = bp_max(peak_power, compute_power(scene, excitations, steering));
    }
    for (size_t n = 0; n < scene->element_count; n++)
        amplitude_sum += cabs(excitations[n]);
    return bp_decibels(peak_power / (is_relative_to_look ? compute_power(scene, excitations, scene->desired)
                                                         : bp_square(amplitude_sum)));
}

static void check_mask(const char *options, bool is_relative_to_look) {
    constexpr double mask_db = -19.5;
    constexpr double mainlobe_radius = 0.16;
    constexpr double tolerance_db = 0.005;
    int active_count = 0;
    for (uint64_t seed = 0; seed < 10; seed++) {
        scenario scene = draw_scenario(seed, 16, 2, 1e3);
        double complex masked[max_elements], unmasked[max_elements];
        solve_scenario(&scene, options, masked);
        solve_scenario(&scene, "array=ula:16 taper=taylor:20", unmasked);
        assert_between(compute_peak_sidelobe_db(&scene, masked, mainlobe_radius, is_relative_to_look),
                       -INFINITY, mask_db + tolerance_db);
        assert_between(bp_decibels(compute_sinr(&scene, masked) / compute_sinr(&scene, unmasked)), -3, 0.1);
        active_count +=
            compute_peak_sidelobe_db(&scene, unmasked, mainlobe_radius, is_relative_to_look) > mask_db;
    }
    assert_between(active_count, 5, 10); /* most scenarios must violate the mask unless it is enforced */
}

static void test_mask_is_met_on_dense_grid([[maybe_unused]] void **state) {
    check_mask("array=ula:16 taper=taylor:20 sidelobe=-19.5 mainlobe=0.16 sidelobe-ref=look", true);
    check_mask("array=ula:16 taper=taylor:20 sidelobe=-19.5 mainlobe=0.16 sidelobe-ref=taper", false);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_phases_equal_conjugate_steering_without_interference),
        cmocka_unit_test(test_sinr_matches_exhaustive_search),
        cmocka_unit_test(test_sinr_is_below_and_near_mvdr_bound),
        cmocka_unit_test(test_mask_is_met_on_dense_grid),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

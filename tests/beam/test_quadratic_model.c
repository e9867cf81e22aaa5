/* Checks the SQP gradients against finite differences of the cost and the sidelobe levels. */
#include "beam/phases/sqp_step.h"
#include "check.h"
#include "core/random.h"
#include <beampath/beam.h>

constexpr int element_count = 11;
constexpr int rank = 3;
constexpr int stride = 16;

constexpr double difference_step = 1e-4;

/* The cost, or the amplitude of `lobe` over the limit, with distance * angles added to the phases. */
static double evaluate_perturbed(const bp_sqp *sqp, const bp_sinr_objective *objective, const bp_lobe *lobe,
                                 const double *angles, double distance) {
    const bp_beam_constraints *constraints = sqp->constraints;
    double complex excitations[element_count], steering[element_count];
    for (size_t n = 0; n < element_count; n++)
        excitations[n] = sqp->excitations[n] * bp_cis(distance * angles[n]);
    if (!lobe)
        return -log(bp_compute_sinr_gain(objective, excitations));
    double u[3];
    bp_unproject(&constraints->space, lobe->point, u);
    bp_compute_response(constraints->manifold, constraints->gains, u, steering);
    return cabs(bp_dot_unconjugated(element_count, excitations, steering)) /
           (sqp->max_level * bp_compute_mask_reference(constraints, excitations));
}

static double compute_central_difference(const bp_sqp *sqp, const bp_sinr_objective *objective,
                                         const bp_lobe *lobe, const double *angles) {
    return (evaluate_perturbed(sqp, objective, lobe, angles, difference_step) -
            evaluate_perturbed(sqp, objective, lobe, angles, -difference_step)) /
           (2 * difference_step);
}

static void check_gradients(bp_sqp *sqp, const bp_sinr_objective *objective, bp_random *random) {
    double angles[stride] = {};
    for (size_t n = 0; n < element_count; n++)
        angles[n] = bp_random_normal(random);
    sqp->kernels->compute_responses(sqp, rank, sqp->excitations, sqp->predicted);
    sqp->kernels->expand_cost(sqp);
    sqp->kernels->expand_lobes(sqp);
    assert_near(bp_dot(element_count, bp_get_cost_gradient(sqp), angles),
                compute_central_difference(sqp, objective, nullptr, angles), 1e-4);
    int active_count = 0;
    for (size_t i = 0; i < sqp->lobe_count; i++) {
        const bp_lobe *lobe = &sqp->lobes[i];
        double level = evaluate_perturbed(sqp, objective, lobe, angles, 0);
        assert_near(sqp->bounds[i], level - 1 + BP_MASK_MARGIN, 1e-9);
        /* The gradient is exact only for a lobe at the limit. */
        if (level > 1 - 2 * BP_MASK_MARGIN) {
            assert_near(bp_dot(element_count, sqp->gradients + i * stride, angles),
                        compute_central_difference(sqp, objective, lobe, angles), 1e-3);
            active_count++;
        }
    }
    assert_true(active_count > 0);
    double expected = evaluate_perturbed(sqp, objective, nullptr, angles, difference_step);
    sqp->kernels->rotate_phases(sqp, angles, difference_step);
    assert_near(evaluate_perturbed(sqp, objective, nullptr, angles, 0), expected, 1e-9);
}

static void check_mask(const char *options) {
    bp_arena arena = {};
    bp_random random = bp_random_seed(1, 0);
    bp_settings *settings = create_test_settings(bp_beam_schema(), options);
    bp_manifold manifold;
    bp_pattern_mask mask;
    bp_beam_constraints constraints;
    bp_sinr_objective objective;
    assert_ok(bp_manifold_create(&manifold, settings, &arena, &test_error));
    assert_ok(bp_pattern_mask_create(&mask, &manifold, settings, &arena, &test_error));
    bp_constraints_create(&constraints, &manifold, &mask, &arena);
    bp_constraints_set_look(&constraints, (double[]){0.96, 0.28, 0}, nullptr);
    bp_objective_create(&objective, &manifold, 0, &arena);
    objective.noise_power = 1;
    objective.rank = rank;
    for (size_t i = 0; i < rank * element_count; i++) {
        objective.factors[i] = 3 * bp_random_complex(&random);
        objective.desired[i % element_count] = constraints.steering[i % element_count];
    }
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++) {
        bp_sqp *sqp = bp_sqp_create(&constraints, rank, &arena);
        sqp->kernels = bp_sqp_kernels_for(isa);
        double complex excitations[element_count];
        bp_steer_taper(&constraints, constraints.steering, excitations);
        assert_between(bp_sqp_solve(sqp, &objective, mask.max_sidelobe_level, nullptr, excitations).excess,
                       -2 * BP_MASK_MARGIN, 0);
        check_gradients(sqp, &objective, &random);
    }
    bp_settings_destroy(settings);
    bp_arena_free(&arena);
}

static void test_gradients_match_finite_differences([[maybe_unused]] void **state) {
    check_mask("array=ula:11 taper=taylor:20 sidelobe=-15 sidelobe-ref=look");
    check_mask("array=ula:11 taper=taylor:20 sidelobe=-15 sidelobe-ref=taper");
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_gradients_match_finite_differences)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

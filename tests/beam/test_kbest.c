/* Checks the K-best kernels and level coefficients against the directly evaluated cost. */
#include "beam/shifters/kbest_nodes.h"
#include "check.h"
#include "core/random.h"
#include <beampath/beam.h>
#include <string.h>

constexpr int element_count = 7;
constexpr int null_count = 9;
constexpr int lobe_count = 19;
constexpr int width = 50;
constexpr int max_children = BP_BRANCH_COUNT * width + BP_MAX_LANES;

static void fill_random(size_t count, double complex *values, double scale, bp_random *random) {
    for (size_t i = 0; i < count; i++)
        values[i] = scale * bp_random_complex(random);
}

/* Each lobe's terms sum to a level near the mask. */
static void draw_cost_model(bp_quantisation_cost *model, bp_random *random) {
    model->null_count = null_count;
    model->lobe_count = lobe_count;
    fill_random(element_count * BP_MAX_COST_NULLS, model->null_terms, 2, random);
    fill_random(element_count * model->max_lobes, model->lobe_terms, 0.3, random);
    for (size_t i = 0; i < lobe_count; i++) {
        model->lobe_terms[i] = bp_random_uniform(random, 0.7, 1);
        for (size_t n = 1; n < element_count; n++)
            model->lobe_terms[i] -= model->lobe_terms[n * model->max_lobes + i];
    }
    for (size_t n = 0; n < element_count; n++) {
        model->phase_cycles[n] = bp_random_uniform(random, -0.5, 0.5);
        model->hessian_diagonal[n] = bp_random_uniform(random, 0.05, 0.2);
        model->reference_terms[n] = bp_cis(bp_random_uniform(random, -0.3, 0.3)) / element_count;
    }
}

static double compute_expected_score(const bp_quantisation_cost *model, const double complex *errors,
                                     double lobe_weight) {
    double score = 0, reference = 1;
    for (size_t n = 0; n < element_count; n++) {
        score += model->hessian_diagonal[n] * bp_power(errors[n]);
        reference += creal(model->reference_terms[n] * errors[n]);
    }
    for (size_t k = 0; k < null_count; k++) {
        double complex change = 0;
        for (size_t n = 0; n < element_count; n++)
            change += errors[n] * model->null_terms[n * BP_MAX_COST_NULLS + k];
        score += bp_power(change);
    }
    for (size_t i = 0; i < lobe_count; i++) {
        double complex lobe = 0;
        for (size_t n = 0; n < element_count; n++)
            lobe += (1 + errors[n]) * model->lobe_terms[n * model->max_lobes + i];
        score += lobe_weight * bp_square(bp_max(bp_power(lobe / bp_max(reference, 0.1)) - 1, 0) / 2);
    }
    return score;
}

static void check_search(const bp_kbest_kernels *kernels, const bp_kbest_levels *levels, bp_arena *arena) {
    const bp_quantisation_cost *model = levels->model;
    bp_survivors survivors[2];
    bp_children children;
    bp_survivors_create(&survivors[0], width, levels, arena);
    bp_survivors_create(&survivors[1], width, levels, arena);
    bp_children_create(&children, width, arena);
    bp_survivors_reset(&survivors[0], levels);
    double complex errors[2][width][element_count] = {};
    uint32_t selected[max_children];
    for (size_t depth = 0; depth < element_count; depth++) {
        const bp_kbest_level *level = &levels->items[depth];
        bp_survivors *current = &survivors[depth % 2], *next = &survivors[1 - depth % 2];
        kernels->expand_nodes(levels, level, current, &children);
        next->count = kernels->select_best(BP_BRANCH_COUNT * current->count, children.scores, INFINITY, width,
                                           selected);
        assert_true(next->count > 0);
        for (size_t i = 0; i < next->count; i++) {
            size_t parent = selected[i] / BP_BRANCH_COUNT;
            size_t state = bp_get_ring_state(model->shifter,
                                             children.ring_offsets[parent] + selected[i] % BP_BRANCH_COUNT);
            double complex *child_errors =
                memcpy(errors[1 - depth % 2][i], errors[depth % 2][parent], sizeof errors[0][0]);
            child_errors[level->element] =
                model->shifter->states[state].gain * bp_cis(-2 * M_PI * model->phase_cycles[level->element]) -
                1;
            if (depth + 1 == element_count)
                assert_near(children.scores[selected[i]] /
                                compute_expected_score(model, child_errors, level->lobe_weights[0]),
                            1, 1e-3);
        }
        if (depth + 1 < element_count)
            kernels->update_survivors(levels, level, current, &children, selected, next);
    }
}

static void test_scores_equal_direct_cost([[maybe_unused]] void **state) {
    static const char *const bits[] = {"bits=1", "bits=4", "bits=9"};
    for (size_t i = 0; i < BP_COUNT(bits); i++) {
        bp_arena arena = {};
        bp_random random = bp_random_seed(1, i);
        bp_settings *settings = create_test_settings(bp_beam_schema(), bits[i]);
        bp_shifter shifter;
        assert_ok(bp_shifter_create(&shifter, element_count, (double[element_count]){}, settings, &arena,
                                    &test_error));
        bp_beam_constraints constraints = {
            &(bp_manifold){.element_count = element_count},
            &(bp_pattern_mask){.max_sidelobe_level = 1, .is_relative_to_look = true},
            .max_lobes = lobe_count};
        bp_quantisation_cost model;
        bp_kbest_levels levels;
        bp_quantisation_cost_create(&model, &constraints, &shifter, &arena);
        bp_levels_create(&levels, &model, &arena);
        draw_cost_model(&model, &random);
        bp_levels_build(&levels, 0);
        for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++)
            check_search(bp_kbest_kernels_for(isa), &levels, &arena);
        bp_settings_destroy(settings);
        bp_arena_free(&arena);
    }
}

static void test_lowest_scores_are_selected([[maybe_unused]] void **state) {
    constexpr int score_count = 203;
    constexpr int max_selected = 64;
    float scores[score_count + BP_MAX_LANES];
    uint32_t selected[score_count];
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++) {
        const bp_kbest_kernels *kernels = bp_kbest_kernels_for(isa);
        for (size_t i = 0; i < score_count; i++)
            scores[i] = (float)(i * 37 % score_count); /* a permutation of the integers */
        size_t selected_count = kernels->select_best(score_count, scores, INFINITY, max_selected, selected);
        assert_in_range(selected_count, max_selected - max_selected / 16, max_selected);
        for (size_t i = 0; i < selected_count; i++)
            assert_true(scores[selected[i]] < (float)selected_count);
        assert_int_equal(kernels->select_best(score_count, scores, 10, max_selected, selected), 10);
        for (size_t i = 0; i < score_count; i++)
            scores[i] = 1;
        assert_int_equal(kernels->select_best(score_count, scores, INFINITY, max_selected, selected),
                         max_selected);
    }
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_scores_equal_direct_cost),
                                       cmocka_unit_test(test_lowest_scores_are_selected)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

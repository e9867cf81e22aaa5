#include "check.h"
#include "core/random.h"
#include "optim/dual_qp.h"
#include "optim/hessian.h"

constexpr int max_size = 64;

static void fill_random(double *values, size_t count, bp_random *random) {
    for (size_t i = 0; i < count; i++)
        values[i] = bp_random_normal(random);
}

static void check_solution(size_t size, size_t row_count, bool is_low_rank, bp_isa isa) {
    constexpr int vector_count = 11;
    bp_arena arena = {};
    bp_random random = bp_random_seed(1, size + row_count);
    bp_hessian hessian;
    bp_hessian_create(&hessian, size, row_count, vector_count, &arena);
    hessian.dense = bp_dense_kernels_for(isa);
    size_t stride = hessian.stride, product_stride = bp_get_dense_stride(vector_count);
    double diagonal[max_size], downdate[max_size] = {}, vectors[vector_count * max_size] = {},
                               solution[max_size];
    double *products = BP_NEW(&arena, double, (product_stride * product_stride));
    for (size_t i = 0; i < row_count; i++)
        fill_random(bp_hessian_add_row(&hessian), size, &random);
    for (size_t i = 0; i < vector_count; i++)
        fill_random(vectors + i * stride, size, &random);
    for (size_t n = 0; n < size; n++) {
        diagonal[n] = bp_random_uniform(&random, 0.01, 1);
        downdate[n] = is_low_rank ? 0 : bp_random_uniform(&random, -0.01, 0.01);
    }
    double first = diagonal[0];
    diagonal[0] = -1e4;
    assert_false(bp_hessian_factor(&hessian, diagonal, downdate));
    diagonal[0] = first;
    assert_true(bp_hessian_factor(&hessian, diagonal, downdate));
    assert_int_equal(hessian.is_low_rank, is_low_rank);
    bp_hessian_compute_inverse_products(&hessian, vector_count, vectors, products);
    for (size_t i = 0; i < vector_count; i++) {
        bp_hessian_solve(&hessian, vectors + i * stride, solution);
        for (size_t n = 0; n < size; n++) {
            double product = diagonal[n] * solution[n] - downdate[n] * bp_dot(size, downdate, solution);
            for (const double *row = hessian.rows; row < hessian.rows + row_count * stride; row += stride)
                product += row[n] * bp_dot(size, row, solution);
            assert_near(product, vectors[i * stride + n], 1e-9);
        }
        for (size_t j = 0; j < vector_count; j++)
            assert_near(products[i * product_stride + j], bp_dot(size, vectors + j * stride, solution), 1e-9);
    }
    bp_arena_free(&arena);
}

static void hessian_solves_in_full_and_low_rank_forms(UNUSED void **state) {
    for (bp_isa isa = BP_ISA_BASELINE; isa <= bp_get_best_isa(); isa++) {
        check_solution(1, 2, false, isa);
        check_solution(10, 0, false, isa);
        check_solution(10, 7, false, isa);
        check_solution(50, 0, true, isa);
        check_solution(50, 9, true, isa);
        check_solution(50, 70, false, isa);
    }
}

/* The problem is convex, so the Karush-Kuhn-Tucker conditions prove a minimum. With more constraints than
 * variables Q is singular, and the primal problem may be infeasible. */
static void dual_qp_satisfies_kkt_conditions(UNUSED void **state) {
    constexpr int max_count = 24;
    constexpr int variable_count = 6;
    bp_arena arena = {};
    bp_dual_qp *solver = bp_dual_qp_create(max_count, &arena);
    int relaxed_count = 0;
    for (uint64_t trial = 0; trial < 500; trial++) {
        bp_random random = bp_random_seed(2, trial);
        size_t count = 1 + bp_random_index(&random, max_count), stride = bp_get_dense_stride(count);
        double gradients[max_count][variable_count], q[max_count * max_count], b[max_count], x[max_count],
            sum = 0;
        double max_sum = pow(10, bp_random_uniform(&random, -1, 2));
        fill_random(b, count, &random);
        for (size_t i = 0; i < count; i++) {
            fill_random(gradients[i], variable_count, &random);
            for (size_t j = 0; j <= i; j++)
                q[i * stride + j] = q[j * stride + i] = bp_dot(variable_count, gradients[i], gradients[j]);
        }
        /* Odd trials start from a random point instead of 0. */
        for (size_t i = 0; i < count; i++)
            x[i] = trial % 2 ? bp_max(bp_random_normal(&random), 0) : 0;
        double sum_multiplier = bp_dual_qp_solve(solver, count, q, stride, b, max_sum, x);
        for (size_t i = 0; i < count; i++) {
            assert_between(x[i], 0, INFINITY);
            assert_between(b[i] - bp_dot(count, q + i * stride, x) - sum_multiplier,
                           x[i] > 0 ? -1e-4 : -INFINITY, 1e-4);
            sum += x[i];
        }
        assert_between(sum, sum_multiplier > 0 ? max_sum - 1e-4 : 0, max_sum + 1e-4);
        relaxed_count += sum_multiplier > 0;
    }
    assert_between(relaxed_count, 100, 400);
    bp_arena_free(&arena);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hessian_solves_in_full_and_low_rank_forms),
        cmocka_unit_test(dual_qp_satisfies_kkt_conditions),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

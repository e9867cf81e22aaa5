/* Both ways of solving the self-calibration equations, against the matrix J^T J written out in full. */
#include "beam/robust/normal_equations.h"
#include "check.h"
#include "core/random.h"

constexpr size_t shared_count = 3;

/* Sources whose responses are columns of the Fourier matrix, and so already orthonormal. */
static bp_wave_fit make_fit(size_t count, size_t sources, size_t columns, bp_arena *arena) {
    bp_wave_fit fit = {.dense = bp_dense_kernels_for(bp_get_best_isa()),
                       .element_count = count,
                       .capacity = bp_max_size(sources, columns),
                       .column_count = columns,
                       .wave_count = sources,
                       .basis = BP_NEW(arena, double complex, (sources * count))};
    for (size_t d = 0; d < sources; d++)
        for (size_t n = 0; n < count; n++)
            fit.basis[d * count + n] =
                bp_cis(2 * M_PI * (double)((d + 1) * n) / (double)count) / sqrt((double)count);
    return fit;
}

/* Sets `element_jacobian` at random, and returns each parameter's derivative, off the sources' span. */
static double complex *draw_jacobian(const bp_normal_equations *equations, bp_random *random,
                                     bp_arena *arena) {
    const bp_wave_fit *fit = equations->fit;
    size_t length = fit->column_count * fit->element_count;
    double complex *jacobian = BP_NEW(arena, double complex, (equations->parameter_count * length));
    for (size_t i = 0; i < equations->parameter_count; i++)
        for (size_t k = 0; k < fit->column_count; k++) {
            double complex *column = jacobian + i * length + k * fit->element_count;
            for (size_t n = 0; n < fit->element_count && i < shared_count; n++)
                column[n] = bp_random_complex(random);
            if (i >= shared_count)
                column[(i - shared_count) / equations->kind_count] =
                    equations->element_jacobian[k * equations->local_count + i - shared_count] =
                        bp_random_complex(random);
            bp_remove_wave_span(fit, column);
        }
    return jacobian;
}

static void check_equations(size_t count, size_t sources, size_t columns, size_t kind_count,
                            bool is_reduced) {
    bp_arena arena = {0};
    bp_random random = bp_random_seed(1, count);
    bp_wave_fit fit = make_fit(count, sources, columns, &arena);
    bp_normal_equations equations;
    bp_normal_equations_create(&equations, &fit, shared_count, kind_count, &arena);
    assert_true(bp_resize_normal_equations(&equations, shared_count, kind_count));
    assert_true(equations.is_reduced == is_reduced);

    size_t parameter_count = equations.parameter_count, stride = bp_get_dense_stride(parameter_count),
           length = 2 * columns * count;
    const double *jacobian = (double *)draw_jacobian(&equations, &random, &arena);
    double *matrix = BP_NEW(&arena, double, (parameter_count * stride)),
           *solution = BP_NEW(&arena, double, stride);
    for (size_t kind = 0; kind < kind_count; kind++)
        equations.precisions[kind] = 0.1 + (double)kind;
    for (size_t i = 0; i < parameter_count; i++) {
        for (size_t j = 0; j < parameter_count; j++)
            matrix[i * stride + j] = bp_dot(length, jacobian + i * length, jacobian + j * length);
        matrix[i * stride + i] +=
            i < shared_count ? 0 : equations.precisions[(i - shared_count) % kind_count];
    }
    memcpy(equations.matrix, matrix, shared_count * stride * sizeof *matrix);
    assert_true(bp_factor_normal_equations(&equations));

    for (size_t i = 0; i < parameter_count; i++) {
        double *unit = BP_NEW(&arena, double, stride);
        unit[i] = 1;
        bp_solve_normal_equations(&equations, unit, solution);
        for (size_t j = 0; j < parameter_count; j++)
            assert_near(bp_dot(parameter_count, matrix + j * stride, solution), unit[j], 1e-10);
        assert_near(bp_get_inverse_diagonal(&equations, i), solution[i], 1e-10);
    }
    bp_arena_free(&arena);
}

static void test_solves_full_equations(void **state UNUSED) {
    check_equations(7, 4, 3, 2, false);
    check_equations(9, 5, 5, 5, false);
}

static void test_solves_reduced_equations(void **state UNUSED) {
    check_equations(30, 3, 2, 2, true);
    check_equations(21, 2, 3, 5, true);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_solves_full_equations),
        cmocka_unit_test(test_solves_reduced_equations),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

/* Checks the SDP solver against a closed form, and against CSDP if it is installed. */
#include "check.h"

#include "core/random.h"
#include "optim/sdp.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int matrix_size = 6;
constexpr int mask_constraint_count = 20;
constexpr int command_not_found = 127;

static void fill_random(double complex *vector, bp_random *random) {
    for (size_t n = 0; n < matrix_size; n++)
        vector[n] = bp_random_complex(random) / sqrt(matrix_size);
}

static void fix_diagonal(bp_sdp *sdp) {
    for (size_t n = 0; n < matrix_size; n++)
        sdp->constraints[n] = (bp_sdp_constraint){BP_EQUAL, 0, 1};
}

static void add_to_cost(bp_sdp *sdp, const double complex *vector, double weight) {
    for (size_t k = 0; k < matrix_size * matrix_size; k++)
        sdp->cost[k] += weight * vector[k % matrix_size] * conj(vector[k / matrix_size]);
}

/* With a unit diagonal, the maximum of a^H X a is (sum |a_n|)^2, where X matches the phases of a. */
static void solution_matches_closed_form(UNUSED void **state) {
    bp_arena arena = {};
    bp_random random = {1};
    bp_sdp sdp;
    bp_sdp_create(&sdp, matrix_size, 0, &arena);
    fix_diagonal(&sdp);
    double complex a[matrix_size];
    fill_random(a, &random);
    add_to_cost(&sdp, a, -1);
    sdp.t_cost = 1;
    assert_true(bp_sdp_solve(&sdp, 1e-8));
    double sum = 0;
    for (size_t n = 0; n < matrix_size; n++) {
        sum += cabs(a[n]);
        assert_near(cabs(sdp.matrix[n] - bp_cis(carg(a[n]) - carg(a[0]))), 0, 1e-4);
    }
    assert_near(sdp.primal_objective, -sum * sum, 1e-6);
    assert_near(sdp.dual_objective, -sum * sum, 1e-6);
    bp_arena_free(&arena);
}

static void infeasible_problem_does_not_converge(UNUSED void **state) {
    bp_arena arena = {};
    bp_sdp sdp;
    bp_sdp_create(&sdp, matrix_size, 1, &arena);
    fix_diagonal(&sdp);
    bp_sdp_add_constraint(&sdp, (bp_sdp_constraint){BP_AT_LEAST, 0, 2})[0] = 1;
    sdp.t_cost = 1;
    assert_false(bp_sdp_solve(&sdp, 1e-6));
    bp_arena_free(&arena);
}

/* Writes one entry of a Hermitian matrix, as the upper triangle of its real embedding [Re -Im; Im Re] / 2. */
static void write_entry(FILE *file, size_t index, size_t row, size_t column, double complex value) {
    for (size_t shift = 1; shift <= matrix_size + 1 && row <= column; shift += matrix_size)
        fprintf(file, "%zu 1 %zu %zu %.17g\n", index, row + shift, column + shift, creal(value) / 2);
    if (row != column)
        fprintf(file, "%zu 1 %zu %zu %.17g\n", index, row + 1, column + matrix_size + 1, -cimag(value) / 2);
}

/* Writes the SDPA sparse format, whose objective is maximised. The second block holds the slacks and t. */
static void write_problem(FILE *file, const bp_sdp *sdp) {
    size_t last = sdp->constraint_count - matrix_size + 1;
    fprintf(file, "%zu\n2\n%d -%zu\n", sdp->constraint_count, 2 * matrix_size, last);
    for (size_t i = 0; i < sdp->constraint_count; i++)
        fprintf(file, "%.17g ", sdp->constraints[i].bound);
    fprintf(file, "\n0 2 %zu %zu %.17g\n", last, last, -sdp->t_cost);
    for (size_t k = 0; k < matrix_size * matrix_size; k++)
        write_entry(file, 0, k % matrix_size, k / matrix_size, -sdp->cost[k]);
    for (size_t i = 0; i < sdp->constraint_count; i++) {
        double complex unit[matrix_size] = {};
        unit[i % matrix_size] = 1;
        const double complex *v = i < matrix_size ? unit : bp_sdp_get_vector(sdp, i);
        for (size_t k = 0; k < matrix_size * matrix_size; k++)
            write_entry(file, i + 1, k % matrix_size, k / matrix_size,
                        v[k % matrix_size] * conj(v[k / matrix_size]));
        if (i >= matrix_size)
            fprintf(file, "%zu 2 %zu %zu %d\n%zu 2 %zu %zu %.17g\n", i + 1, i - matrix_size + 1,
                    i - matrix_size + 1, sdp->constraints[i].relation, i + 1, last, last,
                    sdp->constraints[i].t_coefficient);
    }
}

/* Returns the minimum, or NaN if csdp is not installed. */
static double solve_with_csdp(const bp_sdp *sdp) {
    char path[] = "/tmp/beampath-sdp-XXXXXX", line[256];
    int descriptor = mkstemp(path);
    FILE *file = descriptor < 0 ? nullptr : fdopen(descriptor, "w");
    if (!file)
        abort();
    write_problem(file, sdp);
    fclose(file);
    snprintf(line, sizeof line, "csdp %s 2>/dev/null", path);
    FILE *output = popen(line, "r"); // NOLINT(bugprone-command-processor): mkstemp chose the argument
    if (!output)
        abort();
    const char label[] = "Primal objective value:";
    double minimum = NAN;
    while (fgets(line, sizeof line, output))
        if (strncmp(line, label, strlen(label)) == 0)
            minimum = -strtod(line + strlen(label), nullptr);
    int status = pclose(output);
    unlink(path);
    assert_true(!isnan(minimum) || WEXITSTATUS(status) == command_not_found);
    return minimum;
}

/* Beamforming problems: strong interferers, a minimum gain, and a mask that is infeasible for some seeds. */
static void minimum_matches_csdp(UNUSED void **state) {
    int relaxed_count = 0;
    for (uint64_t seed = 0; seed < 10; seed++) {
        bp_arena arena = {};
        bp_random random = bp_random_seed(seed, 0);
        bp_sdp sdp;
        bp_sdp_create(&sdp, matrix_size, 1 + mask_constraint_count, &arena);
        fix_diagonal(&sdp);
        double complex source[matrix_size];
        for (size_t i = 0; i < 4; i++) {
            fill_random(source, &random);
            add_to_cost(&sdp, source, i < 2 ? 1000 : 1);
        }
        fill_random(bp_sdp_add_constraint(&sdp, (bp_sdp_constraint){BP_AT_LEAST, 1, 1.5}), &random);
        for (size_t i = 0; i < mask_constraint_count; i++)
            fill_random(
                bp_sdp_add_constraint(&sdp, (bp_sdp_constraint){BP_AT_MOST, -1, 0.4 + 0.3 * (double)seed}),
                &random);
        sdp.t_cost = 2000;
        assert_true(bp_sdp_solve(&sdp, 1e-7));
        relaxed_count += sdp.t > 1e-3;
        double actual = sdp.primal_objective, expected = solve_with_csdp(&sdp);
        bp_arena_free(&arena);
        if (isnan(expected))
            skip();
        assert_near(actual, expected, 1e-5 * (1 + fabs(expected)));
    }
    assert_between(relaxed_count, 1, 9);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(solution_matches_closed_form),
        cmocka_unit_test(infeasible_problem_does_not_converge),
        cmocka_unit_test(minimum_matches_csdp),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

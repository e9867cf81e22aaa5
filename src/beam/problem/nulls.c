#include "beam/problem/nulls.h"

#include <cblas.h>
#include <string.h>

constexpr int max_nulls = 256;

/* Entry (n, m) of the Mailloux-Zatman covariance matrix taper: sinc(width (p_n - p_m)) on each axis.
 * `width` is in direction cosines, so the width in angle is at least as large. */
static double compute_taper_entry(const bp_manifold *manifold, size_t n, size_t m, double width) {
    double offset[3], product = 1;
    for (int i = 0; i < 3; i++)
        offset[i] = manifold->positions[i][n] - manifold->positions[i][m];
    for (int axis = 0; axis < 3; axis++) {
        double angle = M_PI * width * bp_dot3(offset, manifold->array.axes[axis]);
        product *= angle == 0 ? 1 : sin(angle) / angle;
    }
    return product;
}

bp_status bp_nulls_create(bp_nulls *nulls, const bp_manifold *manifold, const bp_settings *settings,
                          bp_arena *arena, bp_error *error) {
    *nulls = (bp_nulls){.inr = bp_from_decibels(bp_settings_number(settings, "null-inr"))};
    const char *text = bp_settings_text(settings, "null");
    if (text && strchr(text, ',') && !strchr(text, '/') && manifold->dimensions == 1)
        return bp_fail(
            error, BP_ERROR_USAGE,
            "--null: on a line array '%s' could be several azimuths, or an azimuth and an elevation; put / "
            "between directions, as in -40/25, or give az,el in a file",
            text);
    BP_TRY(bp_read_pointings(&nulls->directions, manifold, settings, "null", arena, error));
    if (nulls->directions.count > max_nulls)
        return bp_fail(error, BP_ERROR_USAGE,
                       "--null has %zu directions, but the limit is %d; use --null-width to cover a sector",
                       nulls->directions.count, max_nulls);
    size_t count = manifold->element_count;
    double width = nulls->width = bp_radians(bp_settings_number(settings, "null-width"));
    if (width == 0)
        return BP_OK;
    nulls->covariance_taper = BP_NEW(arena, double, (count * count));
    for (size_t i = 0; nulls->covariance_taper && i < count * count; i++)
        nulls->covariance_taper[i] = compute_taper_entry(manifold, i / count, i % count, width);
    return bp_arena_status(arena, error);
}

void bp_add_nulls(const bp_nulls *nulls, const bp_beam_constraints *constraints, double noise_power,
                  bp_sinr_objective *objective) {
    double amplitude = sqrt(nulls->inr * noise_power);
    for (size_t i = 0; i < nulls->directions.count; i++) {
        double complex *factor = bp_objective_add_factor(objective);
        bp_compute_response(constraints->manifold, constraints->gains, nulls->directions.items[i].u, factor);
        bp_scale_vector(constraints->manifold->element_count, amplitude, factor);
    }
}

void bp_null_broadener_create(bp_null_broadener *broadener, size_t element_count, bp_arena *arena) {
    *broadener = (bp_null_broadener){bp_eigensolver_create(element_count, arena),
                                     BP_NEW(arena, double complex, (element_count * element_count)),
                                     BP_NEW(arena, double, element_count)};
}

void bp_broaden_nulls(const bp_nulls *nulls, bp_null_broadener *broadener, size_t first,
                      bp_sinr_objective *objective) {
    size_t count = objective->manifold->element_count;
    if (objective->rank == first)
        return;
    const double complex *factors = objective->factors + first * count, one = 1, zero = 0;
    cblas_zgemm(CblasColMajor, CblasNoTrans, CblasConjTrans, (int)count, (int)count,
                (int)(objective->rank - first), &one, factors, (int)count, factors, (int)count, &zero,
                broadener->matrix, (int)count);
    /* In row-major order, the column-major product is conjugated. */
    for (size_t i = 0; i < count * count; i++)
        broadener->matrix[i] = nulls->covariance_taper[i] * conj(broadener->matrix[i]);
    bp_compute_eigenvalues(broadener->solver, count, broadener->matrix, broadener->values);
    objective->rank = first;
    for (size_t i = 0; i < count && bp_is_significant_power(objective, broadener->values[i]); i++) {
        double complex *factor = bp_objective_add_factor(objective);
        bp_compute_eigenvector(broadener->solver, i, factor);
        bp_scale_vector(count, sqrt(broadener->values[i]), factor);
    }
}

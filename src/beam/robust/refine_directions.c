/* Gauss-Newton on the directions of a fit, with Kaufman's variable-projection Jacobian. */
#include "beam/robust/wave_fit.h"

#include <float.h>
#include <string.h>

/* A forward difference, which includes the array errors and stays finite at endfire. */
void bp_differentiate_direction(const bp_wave_fit *fit, size_t wave, size_t axis,
                                double complex *derivative) {
    constexpr double increment = 2e-3; /* grid steps: balances curvature against single-precision rounding */
    double point[2] = {fit->points[wave][0], fit->points[wave][1]};
    point[axis] += increment * bp_scan_get_step(fit->scan)[axis];
    bp_compute_fitted_response(fit, point, derivative);
    for (size_t n = 0; n < fit->element_count; n++)
        derivative[n] = (derivative[n] - fit->responses[wave * fit->element_count + n]) * (1 / increment);
}

void bp_linearise_fit(bp_wave_fit *fit) {
    size_t count = fit->element_count, waves = fit->wave_count, columns = fit->column_count;
    double complex *derivative = fit->direction_jacobian;
    for (size_t d = 0; d < waves; d++) {
        for (size_t axis = 0; axis < fit->manifold->dimensions; axis++, derivative += count) {
            bp_differentiate_direction(fit, d, axis, derivative);
            bp_remove_wave_span(fit, derivative);
        }
        double complex weighted[BP_MAX_SOURCES];
        for (size_t k = 0; k < columns; k++)
            weighted[k] = conj(fit->weighted_waveforms[d * columns + k]);
        for (size_t other = 0; other < waves; other++)
            fit->waveform_gram[d * waves + other] =
                bp_dot_unconjugated(columns, weighted, fit->weighted_waveforms + other * columns);
        bp_sum_weighted_rows(fit->dense, columns, count, fit->weighted_residual, weighted,
                             fit->residual_correlations + d * count);
    }
}

void bp_apply_direction_adjoint(const bp_wave_fit *fit, const double complex *correlations,
                                double complex *products) {
    size_t count = fit->element_count, dimensions = fit->manifold->dimensions;
    for (size_t d = 0; d < fit->wave_count; d++)
        fit->dense->compute_inner_products(dimensions, count,
                                           fit->direction_jacobian + d * dimensions * count,
                                           correlations + d * count, products + d * dimensions);
}

void bp_fill_direction_block(const bp_wave_fit *fit, double *matrix, size_t stride) {
    size_t dimensions = fit->manifold->dimensions;
    for (size_t i = 0; i < bp_count_direction_parameters(fit); i++) {
        double complex products[2 * BP_MAX_SOURCES];
        const double complex *gram = fit->waveform_gram + i / dimensions * fit->wave_count;
        fit->dense->compute_inner_products(i + 1, fit->element_count, fit->direction_jacobian,
                                           fit->direction_jacobian + i * fit->element_count, products);
        for (size_t j = 0; j <= i; j++)
            matrix[i * stride + j] = matrix[j * stride + i] = creal(conj(products[j]) * gram[j / dimensions]);
        /* Damping at the Jacobian's precision holds a direction that the data does not determine. */
        matrix[i * stride + i] += FLT_EPSILON * (8 * matrix[i * stride + i] + 1);
    }
}

double bp_step_directions(bp_wave_fit *fit, const double *step, double fraction) {
    const double *grid_step = bp_scan_get_step(fit->scan);
    for (size_t i = 0; i < bp_count_direction_parameters(fit); i++)
        if (fraction * fabs(step[i]) > max_direction_step)
            fraction = max_direction_step / fabs(step[i]);
    for (size_t d = 0; d < fit->wave_count; d++) {
        double *point = fit->points[d];
        for (size_t axis = 0; axis < fit->manifold->dimensions; axis++)
            point[axis] += fraction * *step++ * grid_step[axis];
        /* Array errors can move an endfire source slightly outside the visible region. */
        double radius = bp_compute_radius(point) / (bp_get_visible_radius(fit->space) + 2 * grid_step[0]);
        for (int axis = 0; axis < 2 && radius > 1; axis++)
            point[axis] /= radius;
    }
    return fraction;
}

/* Backtracking line search. False, with the fit unchanged, if no step lowers chi-square. */
static bool search_line(bp_wave_fit *fit, const double *step) {
    double initial[BP_MAX_SOURCES][2], chi_square = fit->chi_square, fraction = 1;
    memcpy(initial, fit->points, fit->wave_count * sizeof *initial);
    for (int attempt = 0; attempt < 3; attempt++) {
        fraction = bp_step_directions(fit, step, fraction) / 4;
        if (bp_update_fit(fit) && fit->chi_square < chi_square)
            return true;
        memcpy(fit->points, initial, fit->wave_count * sizeof *initial);
    }
    bp_update_fit(fit);
    return false;
}

bool bp_invert_direction_block(bp_wave_fit *fit) {
    size_t count = bp_count_direction_parameters(fit);
    bp_linearise_fit(fit);
    bp_fill_direction_block(fit, fit->normal_matrix, bp_get_dense_stride(count));
    return fit->dense->invert(count, fit->normal_matrix);
}

void bp_refine_directions(bp_wave_fit *fit, double tolerance) {
    size_t count = bp_count_direction_parameters(fit);
    for (int iteration = 0; iteration < max_fit_iterations && count > 0; iteration++) {
        double gradient[2 * BP_MAX_SOURCES], step[2 * BP_MAX_SOURCES];
        double complex products[2 * BP_MAX_SOURCES];
        if (!bp_invert_direction_block(fit))
            return;
        bp_apply_direction_adjoint(fit, fit->residual_correlations, products);
        for (size_t i = 0; i < count; i++)
            gradient[i] = creal(products[i]);

        fit->dense->multiply(1, count, count, gradient, false, fit->normal_matrix, step);
        double initial = fit->chi_square, predicted = bp_dot(count, gradient, step);
        double scale = bp_max(fit->dof, 1) / tolerance;
        if (!(predicted * scale > initial) || !search_line(fit, step))
            return;
        /* Where the quadratic model was exact, the step has reached the minimum. */
        double final = fit->chi_square;
        if (predicted < final && fabs(initial - predicted - final) * scale < final)
            return;
    }
}

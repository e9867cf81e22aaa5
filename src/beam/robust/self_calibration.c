/* Maximum a posteriori estimation by Gauss-Newton, with a zero-mean Gaussian prior on each kind of error.
 * Each iteration re-estimates the prior variances by evidence maximisation (MacKay), so a kind that the array
 * does not have shrinks to zero. The parameters are the directions, the coupling, then each element's errors.
 */
#include "beam/robust/self_calibration.h"

#include "beam/robust/normal_equations.h"
#include <float.h>
#include <string.h>

/* The index of the coupling in `variances`. */
enum { COUPLING = BP_MAX_ERROR_KINDS };

struct bp_self_calibration {
    bp_wave_fit *fit;
    bp_array_errors errors;
    double variances[BP_MAX_ERROR_KINDS + 1];

    bp_normal_equations equations; /* the inverse of their matrix is twice the parameters' covariance */
    size_t direction_count;        /* parameters of the directions */
    double *gradient, *step;
    double complex *element_derivatives;  /* (D, local_count) */
    double complex *coupling_derivatives; /* (coupling class, D, M), projected off the span of A */
    double complex *correlations, *products, *nominal, *derivative;
};

bp_self_calibration *bp_self_calibration_create(bp_wave_fit *fit, bp_arena *arena) {
    bp_self_calibration calibration = {.fit = fit};
    bp_array_errors_create(&calibration.errors, fit->manifold, arena);
    size_t count = fit->element_count, kind_count = calibration.errors.max_kind_count;
    size_t shared_count = 2 * fit->capacity + BP_COUPLING_PARAMETERS,
           parameter_count = bp_get_dense_stride(shared_count + kind_count * count);
    bp_normal_equations_create(&calibration.equations, fit, shared_count, kind_count, arena);
    calibration.gradient = BP_NEW(arena, double, parameter_count);
    calibration.step = BP_NEW(arena, double, parameter_count);
    calibration.element_derivatives = BP_NEW(arena, double complex, (fit->capacity * count * kind_count));
    calibration.coupling_derivatives =
        BP_NEW(arena, double complex, (BP_COUPLING_CLASSES * fit->capacity * count));
    calibration.correlations = BP_NEW(arena, double complex, (fit->capacity * count));
    calibration.products = BP_NEW(arena, double complex, parameter_count);
    calibration.nominal = BP_NEW(arena, double complex, count);
    calibration.derivative = BP_NEW(arena, double complex, count);
    return bp_arena_copy(arena, &calibration, 1, sizeof calibration);
}

static void linearise_errors(bp_self_calibration *calibration) {
    bp_wave_fit *fit = calibration->fit;
    size_t count = fit->element_count, waves = fit->wave_count,
           local_count = calibration->equations.local_count;
    bp_linearise_fit(fit);
    for (size_t d = 0; d < waves; d++) {
        bp_differentiate_element_errors(fit->errors, fit->points[d], fit->responses + d * count,
                                        calibration->element_derivatives + d * local_count);
        bp_compute_nominal_response(fit, fit->points[d], calibration->nominal);
        for (size_t i = 0; i < BP_COUPLING_CLASSES; i++) {
            double complex *derivative = calibration->coupling_derivatives + (i * waves + d) * count;
            bp_differentiate_coupling(fit->errors, i, calibration->nominal, derivative);
            bp_remove_wave_span(fit, derivative);
        }
    }
    for (size_t k = 0; k < fit->column_count; k++) {
        double complex waveforms[BP_MAX_SOURCES];
        for (size_t d = 0; d < waves; d++)
            waveforms[d] = fit->weighted_waveforms[d * fit->column_count + k];
        bp_sum_weighted_rows(fit->dense, waves, local_count, calibration->element_derivatives, waveforms,
                             calibration->equations.element_jacobian + k * local_count);
    }
}

/* Sets `products` to J^H x for all parameters; `correlations` is as in bp_apply_direction_adjoint. */
static void apply_jacobian_adjoint(const bp_self_calibration *calibration,
                                   const double complex *correlations) {
    const bp_wave_fit *fit = calibration->fit;
    size_t count = fit->element_count, kind_count = calibration->equations.kind_count,
           local_count = calibration->equations.local_count;
    double complex couplings[BP_COUPLING_CLASSES],
        *products = calibration->products + calibration->direction_count;
    bp_apply_direction_adjoint(fit, correlations, calibration->products);
    fit->dense->compute_inner_products(BP_COUPLING_CLASSES, fit->wave_count * count,
                                       calibration->coupling_derivatives, correlations, couplings);
    for (size_t i = 0; i < BP_COUPLING_CLASSES; i++) {
        *products++ = couplings[i];
        *products++ = -I * couplings[i];
    }
    memset(products, 0, local_count * sizeof *products);
    for (size_t d = 0; d < fit->wave_count; d++)
        for (size_t n = 0; n < count; n++)
            for (size_t i = n * kind_count; i < (n + 1) * kind_count; i++)
                products[i] +=
                    conj(calibration->element_derivatives[d * local_count + i]) * correlations[d * count + n];
}

static void fill_coupling_rows(bp_self_calibration *calibration, size_t coupling_class) {
    const bp_wave_fit *fit = calibration->fit;
    size_t count = fit->element_count, waves = fit->wave_count,
           parameter_count = calibration->equations.parameter_count;
    size_t stride = bp_get_dense_stride(parameter_count),
           row = calibration->direction_count + 2 * coupling_class;
    double *matrix = calibration->equations.matrix;
    for (size_t d = 0; d < waves; d++)
        bp_sum_weighted_rows(fit->dense, waves, count,
                             calibration->coupling_derivatives + coupling_class * waves * count,
                             fit->waveform_gram + d * waves, calibration->correlations + d * count);
    apply_jacobian_adjoint(calibration, calibration->correlations);
    for (size_t j = 0; j < parameter_count; j++) {
        matrix[row * stride + j] = creal(calibration->products[j]);
        matrix[(row + 1) * stride + j] = -cimag(calibration->products[j]);
    }
    for (size_t i = row; i < row + 2; i++) {
        for (size_t j = 0; j < calibration->direction_count; j++)
            matrix[j * stride + i] = matrix[i * stride + j];
        matrix[i * (stride + 1)] += 0.5 / calibration->variances[COUPLING];
    }
}

/* The block of one wave's direction and the local parameters. */
static void fill_direction_rows(bp_self_calibration *calibration, size_t wave) {
    const bp_wave_fit *fit = calibration->fit;
    const bp_normal_equations *equations = &calibration->equations;
    size_t dimensions = fit->manifold->dimensions, kind_count = equations->kind_count;
    double complex *correlations = calibration->products;
    bp_sum_weighted_rows(fit->dense, fit->wave_count, equations->local_count,
                         calibration->element_derivatives, fit->waveform_gram + wave * fit->wave_count,
                         correlations);
    for (size_t row = wave * dimensions; row < (wave + 1) * dimensions; row++) {
        double *entries = equations->matrix + row * bp_get_dense_stride(equations->parameter_count) +
                          equations->shared_count;
        for (size_t n = 0; n < fit->element_count; n++)
            for (size_t i = n * kind_count; i < (n + 1) * kind_count; i++)
                entries[i] =
                    creal(conj(fit->direction_jacobian[row * fit->element_count + n]) * correlations[i]);
    }
}

/* A parameter after the directions. `*group` is the index of its prior in `variances`. */
static double *get_parameter(bp_self_calibration *calibration, size_t parameter, size_t *group) {
    size_t shared_count = calibration->equations.shared_count, kind_count = calibration->equations.kind_count;
    if (parameter < shared_count) {
        *group = COUPLING;
        return &calibration->errors.coupling[parameter - calibration->direction_count];
    }
    *group = (parameter - shared_count) % kind_count;
    return &calibration->errors.values[(parameter - shared_count) / kind_count][*group];
}

static bool solve_step(bp_self_calibration *calibration) {
    bp_wave_fit *fit = calibration->fit;
    bp_normal_equations *equations = &calibration->equations;
    linearise_errors(calibration);
    bp_fill_direction_block(fit, equations->matrix, bp_get_dense_stride(equations->parameter_count));
    for (size_t d = 0; d < fit->wave_count; d++)
        fill_direction_rows(calibration, d);
    for (size_t i = 0; i < BP_COUPLING_CLASSES; i++)
        fill_coupling_rows(calibration, i);
    for (size_t kind = 0; kind < equations->kind_count; kind++)
        equations->precisions[kind] = 0.5 / calibration->variances[kind];
    if (!bp_factor_normal_equations(equations))
        return false;
    apply_jacobian_adjoint(calibration, fit->residual_correlations);
    for (size_t i = 0, group; i < equations->parameter_count; i++) {
        calibration->gradient[i] = creal(calibration->products[i]);
        if (i >= calibration->direction_count) {
            double value = *get_parameter(calibration, i, &group);
            calibration->gradient[i] -= 0.5 * value / calibration->variances[group];
        }
    }
    bp_solve_normal_equations(equations, calibration->gradient, calibration->step);
    return true;
}

/* Applies `fraction` of the step, and sets each prior variance to |values|^2 / gamma, where gamma is the
 * effective number of parameters that the data determines. Returns the sum of gamma. */
static double update_errors(bp_self_calibration *calibration, double fraction) {
    double fitted_dof[COUPLING + 1] = {0}, squares[COUPLING + 1] = {0}, sum = 0;
    for (size_t i = calibration->direction_count, group; i < calibration->equations.parameter_count; i++) {
        double *value = get_parameter(calibration, i, &group);
        *value += fraction * calibration->step[i];
        squares[group] += bp_square(*value);
        fitted_dof[group] +=
            1 - 0.5 * bp_get_inverse_diagonal(&calibration->equations, i) / calibration->variances[group];
    }
    for (size_t group = 0; group <= COUPLING; group++) {
        calibration->variances[group] =
            bp_max(squares[group] / bp_max(fitted_dof[group], 1e-3), bp_square(8 * FLT_EPSILON));
        sum += fitted_dof[group];
    }
    return sum;
}

static double compute_relative_mismatch(const bp_wave_fit *fit) {
    return fit->mismatch_variance * (double)fit->live_count / bp_energy(fit->element_count, fit->responses);
}

/* Fits the first `kind_count` kinds of error; a new kind starts with the remaining mismatch as its prior
 * variance. It stops early if the mismatch stagnates above `max_mismatch`. False if the iteration broke down.
 */
static bool fit_errors(bp_self_calibration *calibration, size_t kind_count, double max_mismatch) {
    bp_wave_fit *fit = calibration->fit;
    bp_normal_equations *equations = &calibration->equations;
    bp_resize_normal_equations(equations, calibration->direction_count + BP_COUPLING_PARAMETERS, kind_count);
    if (calibration->errors.kind_count == 0)
        calibration->variances[COUPLING] = compute_relative_mismatch(fit);
    while (calibration->errors.kind_count < kind_count)
        calibration->variances[calibration->errors.kind_count++] = compute_relative_mismatch(fit);
    for (int iteration = 0; iteration < max_fit_iterations; iteration++) {
        if (!solve_step(calibration))
            return false;
        double predicted = bp_dot(equations->parameter_count, calibration->gradient, calibration->step);
        double mismatch = fit->mismatch_variance, points[BP_MAX_SOURCES][2];
        memcpy(points, fit->points, sizeof points);
        double fitted_dof = update_errors(calibration, bp_step_directions(fit, calibration->step, 1));
        /* If two close waves merge, only the errors take the step. */
        if (!bp_update_fit(fit) && !bp_set_fit_directions(fit, fit->wave_count, points))
            return false;
        fit->dof -= fitted_dof / 2;
        bp_update_fit_weights(fit);
        /* The first step uses a guess of the prior variances, and may gain little. */
        bool is_failing = fit->mismatch_variance > max_mismatch && iteration > 0;
        bool is_stationary = predicted < fine_fit_tolerance * sqrt((double)equations->parameter_count);
        if (fit->mismatch_variance >= converged_mismatch_ratio * mismatch && (is_failing || is_stationary))
            break;
    }
    return true;
}

/* The errors can take on a phase slope, which shifts all directions alike. This tests that they leave the
 * response at the centre of the direction space within its main lobe. */
static bool preserves_directions(const bp_self_calibration *calibration) {
    const bp_wave_fit *fit = calibration->fit;
    bp_compute_nominal_response(fit, fit->space->look, calibration->nominal);
    bp_compute_fitted_response(fit, fit->space->look, calibration->derivative);
    return bp_correlate_responses(fit, calibration->nominal, calibration->derivative) > main_lobe_correlation;
}

void bp_self_calibrate(bp_self_calibration *calibration) {
    bp_wave_fit *fit = calibration->fit;
    double points[BP_MAX_SOURCES][2], max_mismatch = max_calibrated_mismatch_ratio * fit->mismatch_variance;
    memcpy(points, fit->points, sizeof points);
    bp_reset_array_errors(&calibration->errors, fit->space, fit->gains);
    fit->errors = &calibration->errors;
    calibration->direction_count = bp_count_direction_parameters(fit);
    size_t all_kinds = calibration->errors.max_kind_count;
    bool can_fit_positions = bp_resize_normal_equations(
        &calibration->equations, calibration->direction_count + BP_COUPLING_PARAMETERS, all_kinds);
    /* Gains come first: they are cheaper to fit, and displacements would imitate large ones. */
    bool is_valid = fit_errors(calibration, BP_POSITION_ERROR, max_mismatch);
    if (is_valid && can_fit_positions && fit->mismatch_variance > 0)
        is_valid = fit_errors(calibration, all_kinds, max_mismatch);
    if (is_valid && fit->dof >= 1 && fit->mismatch_variance < max_mismatch &&
        compute_relative_mismatch(fit) < gross_mismatch && preserves_directions(calibration))
        return;
    fit->errors = nullptr;
    bp_set_fit_directions(fit, fit->wave_count, points);
    bp_update_fit_weights(fit);
}

/* Sets `products` to the derivatives of beam^H (the response of `wave`) by every parameter. */
static void differentiate_output(const bp_self_calibration *calibration, const double complex *beam,
                                 size_t wave) {
    const bp_wave_fit *fit = calibration->fit;
    const bp_normal_equations *equations = &calibration->equations;
    size_t count = fit->element_count, dimensions = fit->manifold->dimensions;
    double complex *derivatives =
        memset(calibration->products, 0, calibration->direction_count * sizeof *derivatives);
    for (size_t axis = 0; axis < dimensions; axis++) {
        bp_differentiate_direction(fit, wave, axis, calibration->derivative);
        derivatives[wave * dimensions + axis] =
            bp_compute_inner_product(fit->dense, count, beam, calibration->derivative);
    }
    derivatives += calibration->direction_count;
    bp_compute_nominal_response(fit, fit->points[wave], calibration->nominal);
    for (size_t i = 0; i < BP_COUPLING_CLASSES; i++, derivatives += 2) {
        bp_differentiate_coupling(fit->errors, i, calibration->nominal, calibration->derivative);
        derivatives[0] = bp_compute_inner_product(fit->dense, count, beam, calibration->derivative);
        derivatives[1] = I * derivatives[0];
    }
    bp_differentiate_element_errors(fit->errors, fit->points[wave], fit->responses + wave * count,
                                    derivatives);
    for (size_t n = 0; n < count; n++)
        for (size_t kind = 0; kind < equations->kind_count; kind++)
            *derivatives++ *= conj(beam[n]);
}

double bp_compute_calibration_variance(const bp_self_calibration *calibration, const double complex *beam,
                                       size_t wave) {
    size_t parameter_count = calibration->equations.parameter_count;
    double variance = 0;
    differentiate_output(calibration, beam, wave);
    for (int part = 0; part < 2; part++) {
        for (size_t i = 0; i < parameter_count; i++)
            calibration->gradient[i] =
                part ? cimag(calibration->products[i]) : creal(calibration->products[i]);
        bp_solve_normal_equations(&calibration->equations, calibration->gradient, calibration->step);
        variance += bp_dot(parameter_count, calibration->gradient, calibration->step) / 2;
    }
    return variance;
}

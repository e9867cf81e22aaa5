#include "beam/robust/wave_fit.h"

#include <float.h>
#include <string.h>

void bp_wave_fit_create(bp_wave_fit *fit, const bp_manifold *manifold, bp_arena *arena) {
    size_t count = manifold->element_count, capacity = bp_min_size(count, BP_MAX_SOURCES),
           size = capacity * count;
    *fit = (bp_wave_fit){
        .manifold = manifold,
        .dense = manifold->dense,
        .element_count = count,
        .capacity = capacity,
        .scan = bp_scan_create(manifold, 2 * BP_MAX_SOURCES, arena),
        .gains = BP_NEW(arena, double complex, count),
        .data = BP_NEW(arena, double complex, size),
        .responses = BP_NEW(arena, double complex, size),
        .basis = BP_NEW(arena, double complex, size),
        .triangle = BP_NEW(arena, double complex, (capacity * capacity)),
        .waveforms = BP_NEW(arena, double complex, (capacity * capacity)),
        .residual = BP_NEW(arena, double complex, size),
        .cholesky = BP_NEW(arena, double complex, (capacity * capacity)),
        .weighted_waveforms = BP_NEW(arena, double complex, (capacity * capacity)),
        .weighted_residual = BP_NEW(arena, double complex, size),
        .is_diagonal = true,
        .direction_jacobian = BP_NEW(arena, double complex, 2 * size),
        .waveform_gram = BP_NEW(arena, double complex, (capacity * capacity)),
        .residual_correlations = BP_NEW(arena, double complex, size),
        .normal_matrix = BP_NEW(arena, double, 2 * capacity * bp_get_dense_stride(2 * capacity)),
        .scratch = BP_NEW(arena, double complex, size),
    };
}

void bp_compute_nominal_response(const bp_wave_fit *fit, const double point[2], double complex *response) {
    double u[3];
    bp_unproject(fit->space, point, u);
    bp_compute_response(fit->manifold, fit->gains, u, response);
}

void bp_compute_fitted_response(const bp_wave_fit *fit, const double point[2], double complex *response) {
    bp_compute_nominal_response(fit, point, response);
    if (fit->errors)
        bp_apply_array_errors(fit->errors, point, response);
}

double bp_correlate_responses(const bp_wave_fit *fit, const double complex *a, const double complex *b) {
    double complex product = bp_compute_inner_product(fit->dense, fit->element_count, a, b);
    return bp_power(product) / (bp_energy(fit->element_count, a) * bp_energy(fit->element_count, b));
}

double bp_project_on_columns(const bp_wave_fit *fit, const double complex *response,
                             double complex *coordinates) {
    double complex products[BP_MAX_SOURCES];
    double inside = 0;
    fit->dense->compute_inner_products(fit->column_count, fit->element_count, fit->data, response, products);
    for (size_t k = 0; k < fit->column_count; k++) {
        inside += bp_power(products[k]) / fit->column_energies[k];
        if (coordinates)
            coordinates[k] = conj(products[k]) / fit->column_energies[k];
    }
    return bp_max(1 - inside / bp_energy(fit->element_count, response), 0);
}

void bp_remove_span(const bp_wave_fit *fit, size_t rank, const double complex *basis, double complex *vector,
                    double complex *coefficients) {
    double complex negated[BP_MAX_SOURCES];
    fit->dense->compute_inner_products(rank, fit->element_count, basis, vector, coefficients);
    for (size_t i = 0; i < rank; i++)
        negated[i] = -coefficients[i];
    fit->dense->add_weighted_rows(rank, fit->element_count, basis, negated, vector);
}

void bp_remove_wave_span(const bp_wave_fit *fit, double complex *vector) {
    double complex coefficients[BP_MAX_SOURCES];
    bp_remove_span(fit, fit->wave_count, fit->basis, vector, coefficients);
}

/* One column of the QR factorisation, by Gram-Schmidt with reorthogonalisation. False if the response is
 * linearly dependent on the earlier ones to single precision. */
static bool orthonormalise_response(bp_wave_fit *fit, size_t wave) {
    size_t count = fit->element_count;
    double complex *vector = fit->basis + wave * count, coefficients[BP_MAX_SOURCES], ignored[BP_MAX_SOURCES];
    memcpy(vector, fit->responses + wave * count, count * sizeof *vector);
    double energy = bp_energy(count, vector);
    bp_remove_span(fit, wave, fit->basis, vector, coefficients);
    double remainder = bp_energy(count, vector);
    if (!(remainder > FLT_EPSILON * energy))
        return false;
    if (bp_square(remainder / energy) < FLT_EPSILON)
        bp_remove_span(fit, wave, fit->basis, vector, ignored);
    double scale = 1 / sqrt(remainder);
    bp_scale_vector(count, scale, vector);
    for (size_t i = 0; i < wave; i++)
        fit->triangle[i * fit->capacity + wave] = coefficients[i];
    fit->triangle[wave * (fit->capacity + 1)] = scale;
    return true;
}

/* Forward substitution with L along the column axis of the waveforms and of the residual. */
static void apply_weights(bp_wave_fit *fit) {
    size_t count = fit->element_count, columns = fit->column_count;
    for (size_t k = 0; k < columns; k++) {
        const double complex *row = fit->cholesky + k * fit->capacity;
        size_t length = fit->is_diagonal ? 0 : k;
        double scale = creal(row[k]);
        double complex coefficients[BP_MAX_SOURCES], *residual = fit->weighted_residual + k * count;
        for (size_t n = 0; n < count; n++)
            residual[n] = scale * fit->residual[k * count + n];
        for (size_t i = 0; i < length; i++)
            coefficients[i] = -scale * row[i];
        if (length > 0)
            fit->dense->add_weighted_rows(length, count, fit->weighted_residual, coefficients, residual);
        for (size_t d = 0; d < fit->wave_count; d++) {
            double complex *waveform = fit->weighted_waveforms + d * columns;
            waveform[k] =
                scale * bp_get_waveform(fit, d)[k] + bp_dot_unconjugated(length, coefficients, waveform);
        }
    }
    fit->chi_square = bp_energy(columns * count, fit->weighted_residual);
}

bool bp_update_fit(bp_wave_fit *fit) {
    size_t count = fit->element_count, waves = fit->wave_count, columns = fit->column_count;
    for (size_t d = 0; d < waves; d++) {
        bp_compute_fitted_response(fit, fit->points[d], fit->responses + d * count);
        if (!orthonormalise_response(fit, d))
            return false;
    }
    memcpy(fit->residual, fit->data, columns * count * sizeof *fit->residual);
    for (size_t k = 0; k < columns; k++) {
        double complex solution[BP_MAX_SOURCES];
        bp_remove_span(fit, waves, fit->basis, fit->residual + k * count, solution);
        fit->residual_energies[k] = bp_energy(count, fit->residual + k * count);
        for (size_t d = waves; d-- > 0;) {
            const double complex *row = fit->triangle + d * fit->capacity;
            solution[d] -= bp_dot_unconjugated(waves - d - 1, row + d + 1, solution + d + 1);
            fit->waveforms[d * columns + k] = solution[d] *= creal(row[d]);
        }
    }
    apply_weights(fit);
    fit->dof =
        (double)(columns * (fit->live_count - waves)) - 0.5 * (double)bp_count_direction_parameters(fit);
    double summed_power = 0;
    for (size_t d = 0; d < waves; d++)
        summed_power += bp_energy(count, fit->responses + d * count) * bp_compute_wave_power(fit, d);
    return summed_power <= max_cancellation_ratio * bp_energy(columns * count, fit->data);
}

bool bp_set_fit_directions(bp_wave_fit *fit, size_t wave_count, const double (*points)[2]) {
    fit->wave_count = wave_count;
    memmove(fit->points, points, wave_count * sizeof *points);
    return bp_update_fit(fit);
}

bool bp_has_significant_residual(const bp_wave_fit *fit) {
    double chi_square = 0;
    for (size_t k = 0; k < fit->column_count; k++)
        chi_square += fit->residual_energies[k] / fit->noise_variances[k];
    return chi_square > bp_compute_test_threshold(bp_max(fit->dof, 0.5), false_alarm_exponent);
}

void bp_set_column_variances(bp_wave_fit *fit, const double *variances) {
    fit->is_diagonal = true;
    for (size_t k = 0; k < fit->column_count; k++)
        fit->cholesky[k * (fit->capacity + 1)] = 1 / sqrt(variances[k]);
    apply_weights(fit);
}

/* Cholesky factorisation of S^T diag(wave_variances) conj(S) + diag(column_variances). */
static void set_variances(bp_wave_fit *fit, const double *wave_variances, const double *column_variances) {
    fit->is_diagonal = false;
    for (size_t k = 0; k < fit->column_count; k++)
        for (size_t j = 0; j <= k; j++) {
            double complex *row = fit->cholesky + k * fit->capacity,
                           *other = fit->cholesky + j * fit->capacity, entry = 0;
            for (size_t d = 0; d < fit->wave_count; d++)
                entry += wave_variances[d] * bp_get_waveform(fit, d)[k] * conj(bp_get_waveform(fit, d)[j]);
            for (size_t i = 0; i < j; i++)
                entry -= row[i] * conj(other[i]);
            row[j] =
                j < k ? entry * creal(other[j]) : 1 / sqrt(bp_max(creal(entry), 0) + column_variances[k]);
        }
    apply_weights(fit);
}

/* The pooled variance comes from the method of moments, E|residual_k|^2 = (dof / K) (noise_k + variance
 * |S_k|^2). A column that exceeds this significantly, such as a source that is no plane wave, gets the excess
 * as noise (Huber weights). One fixed-point step of evidence maximisation then gives each wave its variance.
 */
void bp_update_fit_weights(bp_wave_fit *fit) {
    size_t columns = fit->column_count;
    double dof = bp_count_column_dof(fit), powers[BP_MAX_SOURCES], excess = 0, total = 0;
    for (size_t k = 0; k < columns; k++) {
        powers[k] = 0;
        for (size_t d = 0; d < fit->wave_count; d++)
            powers[k] += bp_power(bp_get_waveform(fit, d)[k]);
        excess += fit->residual_energies[k] / dof - fit->noise_variances[k];
        total += powers[k];
    }
    bool has_mismatch = total > 0 && (fit->errors || bp_has_significant_residual(fit));
    double pooled = fit->mismatch_variance = has_mismatch ? bp_max(excess, 0) / total : 0;
    double threshold = bp_compute_test_threshold(dof, 1), column_variances[BP_MAX_SOURCES] = {},
           wave_variances[BP_MAX_SOURCES] = {};
    for (size_t k = 0; k < columns; k++)
        column_variances[k] =
            bp_max(fit->noise_variances[k], fit->residual_energies[k] / threshold - pooled * powers[k]);
    if (pooled == 0) {
        bp_set_column_variances(fit, column_variances);
        return;
    }
    for (size_t d = 0; d < fit->wave_count; d++)
        wave_variances[d] = pooled;
    set_variances(fit, wave_variances, column_variances);
    for (size_t d = 0; d < fit->wave_count; d++) {
        double complex waveform[BP_MAX_SOURCES];
        for (size_t k = 0; k < columns; k++)
            waveform[k] = conj(fit->weighted_waveforms[d * columns + k]);
        bp_sum_weighted_rows(fit->dense, columns, fit->element_count, fit->weighted_residual, waveform,
                             fit->scratch);
        double statistic =
            bp_energy(fit->element_count, fit->scratch) / (bp_energy(columns, waveform) + DBL_MIN);
        wave_variances[d] *= (statistic + pooled_variance_dof) / (dof + pooled_variance_dof);
    }
    set_variances(fit, wave_variances, column_variances);
}

double bp_compute_wald_statistic(const bp_wave_fit *fit, size_t wave) {
    /* Row `wave` of R^-1, whose energy is the diagonal entry of (A^H A)^-1. */
    double complex row[BP_MAX_SOURCES] = {};
    for (size_t d = wave; d < fit->wave_count; d++) {
        double complex sum = d == wave;
        for (size_t i = wave; i < d; i++)
            sum -= row[i] * fit->triangle[i * fit->capacity + d];
        row[d] = sum * creal(fit->triangle[d * (fit->capacity + 1)]);
    }
    return bp_energy(fit->column_count, fit->weighted_waveforms + wave * fit->column_count) /
           bp_energy(fit->wave_count, row);
}

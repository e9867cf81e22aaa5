#include "beam/robust/separation.h"

#include <float.h>

void bp_separation_create(bp_separation *separation, const bp_desired_source *desired, size_t snapshot_count,
                          bp_arena *arena) {
    const bp_wave_fit *fit = separation->fit = &desired->sources->fit;
    separation->desired = desired;
    separation->beam = BP_NEW(arena, double complex, fit->element_count);
    separation->vector = BP_NEW(arena, double complex, fit->element_count);
    separation->basis = BP_NEW(arena, double complex, (fit->capacity * fit->element_count));
    bp_temporal_create(&separation->temporal, fit, snapshot_count, arena);
}

/* v = P a / |P a|^2, where P projects off the interfering waves; and the waveform v^H data. */
static void measure_zero_forcing(bp_separation *separation) {
    const bp_wave_fit *fit = separation->fit;
    size_t count = fit->element_count, rank = 0;
    double complex coefficients[BP_MAX_SOURCES], *beam = separation->beam;
    for (size_t d = 0; d < fit->wave_count; d++) {
        if (separation->desired->is_desired[d])
            continue;
        double complex *vector =
            memcpy(separation->basis + rank * count, bp_get_wave_response(fit, d), count * sizeof *vector);
        bp_remove_span(fit, rank++, separation->basis, vector, coefficients);
        bp_scale_vector(count, 1 / sqrt(bp_energy(count, vector)), vector);
    }
    memcpy(beam, separation->desired->response, count * sizeof *beam);
    bp_remove_span(fit, rank, separation->basis, beam, coefficients);
    bp_scale_vector(count, 1 / (bp_energy(count, beam) + DBL_MIN), beam);
    fit->dense->compute_inner_products(fit->column_count, count, fit->data, beam, coefficients);
    for (size_t k = 0; k < fit->column_count; k++)
        separation->measured.zero_forced[k] = conj(coefficients[k]);
}

/* The part of the response outside the signal subspace measures the variance of its error. */
static void measure_response(bp_separation *separation, const double complex *response) {
    const bp_wave_fit *fit = separation->fit;
    bp_waveform_measurements *measured = &separation->measured;
    double energy = measured->response_energy = bp_energy(fit->element_count, response);
    measured->element_power = energy / (double)fit->live_count;
    measured->outside_energy = energy * bp_project_on_columns(fit, response, measured->coordinates);
    measured->response_variance =
        (measured->outside_energy + prior_response_variance * measured->element_power) /
        (bp_count_outside_dof(fit) + 1);
}

/* A wave that the fit resolves precisely, but that is outside the signal subspace, shares its waveform with
 * echoes. The source's response is then their sum, and this measures that instead. */
static bool measure_echoes(bp_separation *separation) {
    const bp_sources *sources = separation->desired->sources;
    const bp_wave_fit *fit = separation->fit;
    const bp_waveform_measurements *measured = &separation->measured;
    double power = bp_energy(fit->column_count, measured->zero_forced), fit_variance = 0;
    double outside_fraction = measured->outside_energy / measured->response_energy;
    for (size_t k = 0; k < fit->column_count; k++)
        fit_variance += bp_power(measured->zero_forced[k]) * sources->nominal_variances[k] / (power * power);
    bool is_precise =
        bp_is_fit_verified(sources) || fit_variance < gross_mismatch * measured->response_variance;
    if (separation->desired->origin != BP_RESPONSE_WAVE || !is_precise ||
        outside_fraction < prior_response_variance)
        return false;
    double complex amplitudes[BP_MAX_SOURCES];
    fit->dense->compute_inner_products(fit->wave_count, fit->column_count, fit->waveforms,
                                       measured->zero_forced, amplitudes);
    for (size_t d = 0; d < fit->wave_count; d++) {
        bool is_coherent = 2 * bp_power(amplitudes[d]) > power * bp_compute_wave_power(fit, d);
        amplitudes[d] = is_coherent ? conj(amplitudes[d]) / power : 0;
    }
    bp_sum_weighted_rows(fit->dense, fit->wave_count, fit->element_count, fit->responses, amplitudes,
                         separation->vector);
    /* If other sources explain the response, the wave is rather an echo of an interferer. */
    double explained_by_others =
        1 - outside_fraction - bp_correlate_responses(fit, separation->desired->response, separation->vector);
    if (!(bp_project_on_columns(fit, separation->vector, nullptr) < outside_fraction / 2) ||
        explained_by_others > main_lobe_correlation)
        return false;
    measure_response(separation, separation->vector);
    return true;
}

/* A column's leak variance is |v|^2 times the predictive variance of its residual, without the part that is
 * the desired source's own response error. */
static void estimate_residual_leaks(bp_separation *separation) {
    const bp_wave_fit *fit = separation->fit;
    bp_waveform_measurements *measured = &separation->measured;
    size_t count = fit->element_count, columns = fit->column_count;
    double noise_gain = bp_energy(count, separation->beam), dof = bp_count_column_dof(fit);
    /* A significant residual with less than one degree of freedom says little, so the prior makes up the
     * rest. */
    double prior_weight = separation->desired->sources->model == BP_SOURCES_SUBSPACE ? bp_max(1 - dof, 0) : 0;
    double complex mix[BP_MAX_SOURCES], products[BP_MAX_SOURCES], *own_error = separation->vector;
    for (size_t k = 0; k < columns; k++)
        mix[k] = conj(measured->coordinates[k]);
    bp_sum_weighted_rows(fit->dense, columns, count, fit->residual, mix, own_error);
    fit->dense->compute_inner_products(columns, count, fit->residual, own_error, products);
    for (size_t k = 0; k < columns; k++) {
        double complex amplitude = measured->zero_forced[k];
        double energy = fit->residual_energies[k] - 2 * creal(products[k] * amplitude) +
                        bp_power(amplitude) * bp_energy(count, own_error);
        double prior =
            prior_weight * prior_response_variance * fit->column_energies[k] / (double)fit->live_count;
        measured->leak_variances[k] =
            noise_gain * bp_max(fit->noise_variances[k], energy * (dof + 1) / (dof * dof) + prior);
    }
}

/* Adds what the uncertainty of the fitted parameters lets each interfering wave leak. A calibrated response
 * of the desired source is as uncertain as theirs. */
static void add_parameter_leaks(bp_separation *separation) {
    const bp_wave_fit *fit = separation->fit;
    const bp_desired_source *desired = separation->desired;
    double largest = 0;
    for (size_t d = 0; d < fit->wave_count; d++) {
        double variance =
            desired->is_desired[d] ? 0 : bp_compute_response_variance(desired->sources, separation->beam, d);
        largest = bp_max(largest, variance);
        for (size_t k = 0; k < fit->column_count; k++)
            separation->measured.leak_variances[k] += variance * bp_power(bp_get_waveform(fit, d)[k]);
    }
    if (fit->errors && desired->origin != BP_RESPONSE_MUSIC)
        separation->measured.response_variance += largest / bp_energy(fit->element_count, separation->beam);
}

/* The matched filter a / |a|^2 leaks what an interferer with a random response would. It replaces zero
 * forcing in the columns where that leaks more. */
static void limit_leaks(const bp_wave_fit *fit, bp_waveform_measurements *measured) {
    for (size_t k = 0; k < fit->column_count; k++) {
        double eigenvalue = measured->eigenvalues[k], energy = measured->response_energy;
        double complex matched = measured->coordinates[k] * eigenvalue / energy;
        double residual = (eigenvalue - bp_power(matched) * energy) / bp_max((double)fit->live_count - 1, 1);
        double variance = bp_max(residual, fit->noise_variances[k]) / energy;
        if (variance < measured->leak_variances[k]) {
            measured->zero_forced[k] = matched;
            measured->leak_variances[k] = variance;
        }
    }
}

static bool is_leak_negligible(const bp_waveform_measurements *measured, double leak_power) {
    return leak_power * measured->response_energy < gross_mismatch * measured->noise_power;
}

/* Estimates the posterior again with up to `max_length` ordered snapshots. False if more could improve it. */
static bool use_snapshot_order(bp_separation *separation, size_t max_length) {
    bp_waveform_measurements *measured = &separation->measured;
    bp_waveform_posterior *posterior = &separation->posterior;
    const bp_sources *sources = separation->desired->sources;
    if (!bp_load_time_series(&separation->temporal, sources, max_length))
        return separation->temporal.length < max_length;
    measured->snapshot_count = sources->whitening.partition.snapshot_count *
                               bp_estimate_independent_fraction(&separation->temporal, posterior->waveform);
    bp_estimate_waveform(measured, posterior);
    if (!posterior->is_detected)
        return true;
    bp_refine_waveform(&separation->temporal, posterior);
    return separation->temporal.length < max_length ||
           is_leak_negligible(measured, bp_compute_leak(measured->column_count, posterior).power);
}

/* The order of the snapshots is used only as far as the leaks are not negligible against the output noise. */
static void estimate_posterior(bp_separation *separation) {
    bp_waveform_measurements *measured = &separation->measured;
    bp_waveform_posterior *posterior = &separation->posterior;
    estimate_residual_leaks(separation);
    add_parameter_leaks(separation);
    limit_leaks(separation->fit, measured);
    bp_estimate_waveform(measured, posterior);
    if (!posterior->is_detected)
        return;
    double leak = 0, energy = bp_energy(measured->column_count, posterior->waveform);
    for (size_t k = 0; k < measured->column_count; k++)
        leak += measured->leak_variances[k] * (1 - bp_power(posterior->waveform[k]) / energy);
    if (!is_leak_negligible(measured, leak) && !use_snapshot_order(separation, initial_temporal_snapshots))
        use_snapshot_order(separation, max_temporal_snapshots);
}

/* The Wiener gain for a vector with `dof` entries of variance `noise_variance`; zero unless its `energy` is
 * significantly above theirs. */
static double compute_wiener_gain(double energy, double dof, double noise_variance) {
    bool is_significant = energy > bp_compute_test_threshold(dof, false_alarm_exponent / 2) * noise_variance;
    return is_significant ? 1 - dof * noise_variance / energy : 0;
}

/* One factor for each column: the data without the part of the residual that is sampling noise. */
static void add_denoised_columns(const bp_sources *sources, bp_sinr_objective *objective) {
    const bp_wave_fit *fit = &sources->fit;
    size_t count = fit->element_count;
    for (size_t k = 0; k < fit->column_count; k++) {
        double gain = sources->model == BP_SOURCES_UNRESOLVED;
        if (gain == 0 && !bp_is_fit_verified(sources))
            gain = compute_wiener_gain(fit->residual_energies[k], bp_count_column_dof(fit),
                                       fit->noise_variances[k]);
        double complex *factor =
            memcpy(bp_objective_add_factor(objective), fit->data + k * count, count * sizeof *factor);
        fit->dense->add_weighted_rows(1, count, fit->residual + k * count, &(double complex){gain - 1},
                                      factor);
    }
}

/* factors -= response waveform */
static void subtract_source(const bp_wave_fit *fit, const double complex *response,
                            const double complex *waveform, bp_sinr_objective *objective) {
    for (size_t k = 0; k < fit->column_count; k++)
        fit->dense->add_weighted_rows(1, fit->element_count, response, &(double complex){-waveform[k]},
                                      objective->factors + k * fit->element_count);
}

/* For a validated fit: the waves within the tolerance are the desired source, and all others interference. */
static void separate_by_direction(bp_separation *separation, bp_sinr_objective *objective) {
    const bp_desired_source *desired = separation->desired;
    const bp_wave_fit *fit = separation->fit;
    size_t count = fit->element_count, columns = fit->column_count;
    /* Too few snapshots cannot show whether the waves are coherent, so each then gets its own factor. */
    bool has_wave_factors = desired->sources->is_snapshot_fit;
    for (size_t i = 0; i < (has_wave_factors ? fit->wave_count : columns); i++) {
        double complex amplitudes[BP_MAX_SOURCES];
        for (size_t d = 0; d < fit->wave_count; d++)
            amplitudes[d] = desired->is_desired[d] ? 0
                            : has_wave_factors     ? (d == i) * sqrt(bp_compute_wave_power(fit, d))
                                                   : bp_get_waveform(fit, d)[i];
        bp_sum_weighted_rows(fit->dense, fit->wave_count, count, fit->responses, amplitudes,
                             bp_objective_add_factor(objective));
    }
    separation->is_detected = desired->origin == BP_RESPONSE_WAVE;
    if (!separation->is_detected)
        return;
    /* Several waves within the tolerance may cancel each other; the response is that of their common
     * waveform. */
    measure_zero_forcing(separation);
    double complex amplitudes[BP_MAX_SOURCES];
    objective->signal_power = bp_energy(columns, separation->measured.zero_forced);
    fit->dense->compute_inner_products(fit->wave_count, columns, fit->waveforms,
                                       separation->measured.zero_forced, amplitudes);
    for (size_t d = 0; d < fit->wave_count; d++)
        amplitudes[d] = desired->is_desired[d] ? conj(amplitudes[d]) / objective->signal_power : 0;
    bp_sum_weighted_rows(fit->dense, fit->wave_count, count, fit->responses, amplitudes, objective->desired);
}

/* A further independent source within the tolerance must not be nulled. Only the part of its response that is
 * orthogonal to the desired one changes the weights, and that is subtracted. */
static void subtract_other_desired_waves(bp_separation *separation, bp_sinr_objective *objective) {
    const bp_desired_source *desired = separation->desired;
    const bp_wave_fit *fit = separation->fit;
    size_t count = fit->element_count;
    for (size_t d = 0; d < fit->wave_count; d++) {
        if (!desired->is_desired[d] || d == desired->strongest || !desired->sources->is_determined[d] ||
            bp_project_on_columns(fit, bp_get_wave_response(fit, d), nullptr) > gross_mismatch / 2)
            continue;
        double complex product,
            *remainder = memcpy(separation->vector, bp_get_wave_response(fit, d), count * sizeof product);
        fit->dense->compute_inner_products(1, count, desired->response, remainder, &product);
        product /= -separation->measured.response_energy;
        fit->dense->add_weighted_rows(1, count, desired->response, &product, remainder);
        subtract_source(fit, remainder, bp_get_waveform(fit, d), objective);
    }
}

/* b = data mix + (1 - gain) (the part of a outside the signal subspace). That part is an error only as far as
 * neither sampling noise nor the noise eigenvalues could hide it. */
static void correct_desired_response(bp_separation *separation, bp_sinr_objective *objective) {
    const bp_wave_fit *fit = separation->fit;
    const bp_waveform_measurements *measured = &separation->measured;
    const double complex *mix = separation->posterior.mix;
    double dof = bp_count_outside_dof(fit), noise_variance = 0;
    for (size_t k = 0; k < fit->column_count; k++)
        noise_variance += fit->noise_variances[k] * bp_power(mix[k]);
    double hidden_fraction =
        bp_max(separation->desired->sources->whitening.partition.nonwhiteness, 1 / (1 + dof));
    double hidden_energy = hidden_fraction * measured->noise_power / objective->signal_power;
    double gain = compute_wiener_gain(measured->outside_energy - hidden_energy, dof, noise_variance);
    separation->mismatch = gain * measured->outside_energy / measured->response_energy;
    double complex coefficients[BP_MAX_SOURCES];
    for (size_t k = 0; k < fit->column_count; k++)
        coefficients[k] = mix[k] - (1 - gain) * conj(measured->coordinates[k]);
    bp_scale_vector(fit->element_count, 1 - gain, objective->desired);
    fit->dense->add_weighted_rows(fit->column_count, fit->element_count, fit->data, coefficients,
                                  objective->desired);
}

/* The interference is data (I - mix waveform), which has one dimension less whatever the responses are. */
static void separate_by_posterior(bp_separation *separation, bp_sinr_objective *objective) {
    const bp_sources *sources = separation->desired->sources;
    const bp_wave_fit *fit = separation->fit;
    bp_waveform_measurements *measured = &separation->measured;
    const bp_waveform_posterior *posterior = &separation->posterior;
    measured->column_count = fit->column_count;
    measured->eigenvalues = fit->column_energies;
    measured->noise_power = sources->whitening.partition.noise_power;
    measured->snapshot_count = sources->whitening.partition.snapshot_count;
    measure_zero_forcing(separation);
    measure_response(separation, separation->desired->response);
    bool has_echoes = measure_echoes(separation);
    estimate_posterior(separation);
    add_denoised_columns(sources, objective);
    double power = bp_energy(fit->column_count, posterior->waveform);
    /* Without a noise subspace, a source that is below the noise even over the whole array may be noise. */
    bool is_negligible =
        sources->model == BP_SOURCES_UNRESOLVED && power * measured->response_energy < measured->noise_power;
    separation->is_detected = posterior->is_detected && !is_negligible;
    if (!separation->is_detected) {
        bool may_be_present =
            measured->outside_energy < (1 - main_lobe_correlation) * measured->response_energy ||
            sources->whitening.partition.signal_rank > fit->column_count;
        if (may_be_present && bp_count_outside_dof(fit) > 1)
            separation->loading =
                fallback_loading * (1 - sources->whitening.partition.nonwhiteness) * measured->noise_power;
        return;
    }
    objective->signal_power = power;
    separation->leak = bp_compute_leak(fit->column_count, posterior);
    if (has_echoes) {
        /* The echoes come from outside the tolerance, so they remain as interference. */
        subtract_source(fit, objective->desired, posterior->waveform, objective);
        return;
    }
    bp_sum_weighted_rows(fit->dense, fit->column_count, fit->element_count, objective->factors,
                         posterior->mix, separation->vector);
    subtract_source(fit, separation->vector, posterior->waveform, objective);
    subtract_other_desired_waves(separation, objective);
    correct_desired_response(separation, objective);
}

void bp_separate_sources(bp_separation *separation, bp_sinr_objective *objective) {
    memcpy(objective->desired, separation->desired->response,
           separation->fit->element_count * sizeof *objective->desired);
    objective->rank = 0;
    objective->signal_power = NAN;
    separation->mismatch = separation->loading = 0;
    separation->leak = (bp_leak){};
    if (separation->desired->sources->is_validated)
        separate_by_direction(separation, objective);
    else
        separate_by_posterior(separation, objective);
}

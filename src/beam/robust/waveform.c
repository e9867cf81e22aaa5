/* With p = |s|^2 and m the coordinates of a, independence gives s_k = p m_k with the variance
 *   p^2 var(e) / eigenvalue_k + p (|unit_k - conj(m_k) s|^2 + noise / eigenvalue_k) / (N - K + 1),
 * from the response error and from the sample correlation of N snapshots. */
#include "beam/robust/waveform.h"

#include "linalg/dense.h"

typedef struct column_variances {
    double leak, response, sampling;
} column_variances;

static double sum_variances(column_variances variances) {
    return variances.leak + variances.response + variances.sampling;
}

/* With `tests_outliers`, a column in which the measurements disagree significantly gets their squared
 * difference as further variance. An error adds power, so it is attributed to the larger measurement, as far
 * as a response error can explain it. */
static column_variances compute_variances(const bp_waveform_measurements *measured, size_t k, double power,
                                          const double complex *waveform, bool tests_outliers) {
    double energy = bp_energy(measured->column_count, waveform);
    double interference = 1 - 2 * creal(conj(measured->coordinates[k]) * waveform[k]) +
                          bp_power(measured->coordinates[k]) * energy;
    double eigenvalue = measured->eigenvalues[k];
    column_variances variances = {
        measured->leak_variances[k], power * power * measured->response_variance / eigenvalue,
        energy * (interference + measured->noise_power / eigenvalue) /
            bp_max(measured->snapshot_count + 1 - (double)measured->column_count, 1)};
    double complex independent = power * measured->coordinates[k];
    double difference = bp_power(measured->zero_forced[k] - independent);
    double threshold = bp_compute_test_threshold(1, 2 * false_alarm_exponent);
    if (!tests_outliers || difference < threshold * sum_variances(variances))
        return variances;
    if (bp_power(measured->zero_forced[k]) > bp_power(independent))
        variances.leak += difference;
    else
        variances.response += bp_min(difference, threshold * variances.response);
    return variances;
}

/* Weighted least squares for p in zero_forced = p m. The part of a outside the span adds the equations
 * 0 = p a_outside, which drive p to zero unless a response error or a weak source explains that part. */
static double estimate_power(const bp_waveform_measurements *measured, const column_variances *variances,
                             double power) {
    double undetectable = measured->noise_power / measured->response_energy;
    double information =
        measured->outside_energy /
        (measured->element_power * (max_response_variance * power * power + undetectable * undetectable));
    double correlation = 0;
    for (size_t k = 0; k < measured->column_count; k++) {
        double weight = 1 / sum_variances(variances[k]);
        correlation += weight * creal(conj(measured->coordinates[k]) * measured->zero_forced[k]);
        information += weight * bp_power(measured->coordinates[k]);
    }
    return correlation > 0 ? correlation / information : 0;
}

void bp_normalise_waveform(size_t column_count, bp_waveform_posterior *posterior) {
    double complex scale = 1 / bp_dot_unconjugated(column_count, posterior->waveform, posterior->mix);
    for (size_t k = 0; k < column_count; k++)
        posterior->waveform[k] *= scale;
}

void bp_estimate_waveform(const bp_waveform_measurements *measured, bp_waveform_posterior *posterior) {
    size_t columns = measured->column_count;
    double complex *waveform = memcpy(posterior->waveform, measured->zero_forced, columns * sizeof *waveform);
    double power = bp_energy(columns, waveform);
    memset(posterior->covariance, 0, columns * columns * sizeof *waveform);
    for (int iteration = 0; iteration < max_fit_iterations / 2 && power > 0; iteration++) {
        column_variances variances[BP_MAX_SOURCES];
        for (size_t k = 0; k < columns; k++)
            variances[k] = compute_variances(measured, k, power, waveform, iteration > 1);
        power = estimate_power(measured, variances, power);
        for (size_t k = 0; k < columns && power > 0; k++) {
            double total = sum_variances(variances[k]), leak = variances[k].leak;
            double complex difference = measured->zero_forced[k] - power * measured->coordinates[k];
            waveform[k] = measured->zero_forced[k] - difference * (leak / total);
            posterior->mix[k] =
                conj(measured->coordinates[k] + difference * (variances[k].response / (total * power)));
            posterior->covariance[k * (columns + 1)] = leak * (total - leak) / total;
        }
    }
    /* The iteration ends near one of two fixed points, with waveform . mix near 1 or near 0. */
    posterior->is_detected =
        power > 0 && creal(bp_dot_unconjugated(columns, waveform, posterior->mix)) > gross_mismatch;
    if (posterior->is_detected)
        bp_normalise_waveform(columns, posterior);
}

bp_leak bp_compute_leak(size_t column_count, const bp_waveform_posterior *posterior) {
    const double complex *waveform = posterior->waveform;
    double energy = bp_energy(column_count, waveform), trace = 0, along = 0, mixed = 0;
    for (size_t k = 0; k < column_count; k++) {
        const double complex *row = posterior->covariance + k * column_count;
        double complex product = bp_dot_unconjugated(column_count, row, waveform);
        trace += creal(row[k]);
        along += creal(conj(waveform[k]) * product) / energy;
        mixed += bp_power(product) / energy;
    }
    double squares =
        bp_energy(column_count * column_count, posterior->covariance) - 2 * mixed + along * along;
    return (bp_leak){bp_max(trace - along, 0), sqrt(bp_max(squares, 0))};
}

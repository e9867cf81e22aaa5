/* For the desired waveform u = s z and its correlation coefficient phi at a lag, the innovation
 * u(n) - phi u(n - lag) is uncorrelated with all rows z(n - lag). These instrumental-variable equations,
 *   (C_lag - phi C_0) s = 0,   C_lag = mean conj(z(n - lag)) z(n)^T,
 * are linear in s and enter a Kalman update. They carry no information between sources with the same phi. */
#include "beam/robust/temporal.h"

constexpr size_t chunk_length = 32;

/* The lags are 1, 4, 16, ..., up to a quarter of the length. */
static size_t count_lags(size_t length) {
    size_t count = 0;
    while ((size_t)4 << 2 * count <= length)
        count++;
    return count;
}

static size_t get_lag(size_t index) { return (size_t)1 << 2 * index; }

void bp_temporal_create(bp_temporal *temporal, const bp_wave_fit *fit, size_t snapshot_count,
                        bp_arena *arena) {
    size_t capacity = bp_min_size(snapshot_count, max_temporal_snapshots),
           area = fit->capacity * fit->capacity;
    *temporal =
        (bp_temporal){.dense = fit->dense,
                      .capacity = capacity,
                      .rows = BP_NEW(arena, double complex, (fit->capacity * capacity)),
                      .output = BP_NEW(arena, double complex, capacity),
                      .innovation = BP_NEW(arena, double complex, capacity),
                      .chunk = BP_NEW(arena, double complex, (fit->element_count * chunk_length)),
                      .weights = BP_NEW(arena, double complex, (fit->capacity * fit->element_count)),
                      .covariances = BP_NEW(arena, double complex, (2 * count_lags(capacity) * area))};
}

static const double complex *get_row(const bp_temporal *temporal, size_t k) {
    return temporal->rows + k * temporal->length;
}

/* Portmanteau test (Box-Pierce) on the autocorrelations of the rows. */
static bool is_white(const bp_temporal *temporal) {
    size_t length = temporal->length, lag_count = count_lags(length);
    double statistic = 0, threshold = bp_compute_test_threshold((double)(temporal->row_count * lag_count),
                                                                false_alarm_exponent);
    for (size_t k = 0; k < temporal->row_count && !(statistic > threshold); k++) {
        const double complex *row = get_row(temporal, k);
        double power = bp_energy(length, row) / (double)length;
        for (size_t i = 0; i < lag_count; i++) {
            size_t lag = get_lag(i);
            statistic += bp_power(bp_compute_inner_product(temporal->dense, length - lag, row, row + lag)) /
                         (power * power * (double)(length - lag));
        }
    }
    return !(statistic > threshold);
}

/* The length of the longest run of snapshots with no missing sample, which starts at `*start`. */
static size_t find_complete_run(const bp_sample_covariance *sample, size_t *start) {
    size_t total = sample->recording_length, longest = 0;
    *start = 0;
    if (!(sample->snapshot_count < (double)total))
        return total;
    for (size_t i = 0, length = 0; i < total; i++) {
        length++;
        for (size_t n = 0; n < sample->manifold->element_count; n++)
            if (!sample->is_dead[n] && isnan(bp_power(sample->recording[n * total + i])))
                length = 0;
        if (length > longest) {
            longest = length;
            *start = i + 1 - length;
        }
    }
    return longest;
}

bool bp_load_time_series(bp_temporal *temporal, const bp_sources *sources, size_t max_length) {
    const bp_wave_fit *fit = &sources->fit;
    const bp_sample_covariance *sample = sources->whitening.eigen->sample;
    size_t start, length = temporal->length = bp_min_size(find_complete_run(sample, &start),
                                                          bp_min_size(max_length, temporal->capacity));
    size_t count = fit->element_count, columns = temporal->row_count = fit->column_count;
    if (length < 2 * bp_max_size(variance_block_count, columns))
        return false;
    for (size_t k = 0; k < columns; k++)
        for (size_t n = 0; n < count; n++)
            temporal->weights[k * count + n] =
                conj(fit->data[k * count + n]) /
                (fit->column_energies[k] * sqrt(sample->mean_power) * sources->whitening.scales[n]);
    for (size_t first = 0; first < length; first += chunk_length) {
        size_t width = bp_min_size(chunk_length, length - first);
        for (size_t n = 0; n < count; n++) {
            const float *input =
                (const float *)(sample->recording + n * sample->recording_length + start + first);
            double *converted = (double *)(temporal->chunk + n * width);
#pragma omp simd
            for (size_t i = 0; i < 2 * width; i++)
                converted[i] = input[i];
            if (sample->is_dead[n])
                memset(converted, 0, 2 * width * sizeof *converted);
        }
        for (size_t k = 0; k < columns; k++)
            bp_sum_weighted_rows(temporal->dense, count, width, temporal->chunk,
                                 temporal->weights + k * count, temporal->rows + k * length + first);
    }

    return !is_white(temporal);
}

/* The variance of mean conj(x) y by the method of batch means, which allows for autocorrelation. */
static double estimate_correlation_variance(const bp_temporal *temporal, size_t length, size_t block_count,
                                            const double complex *x, const double complex *y) {
    size_t block_length = length / block_count;
    double complex sum = 0;
    double squares = 0;
    for (size_t first = 0; first < block_count * block_length; first += block_length) {
        double complex mean = bp_compute_inner_product(temporal->dense, block_length, x + first, y + first) /
                              (double)block_length;
        sum += mean;
        squares += bp_power(mean);
    }
    return (squares - bp_power(sum) / (double)block_count) / (double)(block_count * (block_count - 1));
}

double bp_estimate_independent_fraction(bp_temporal *temporal, const double complex *waveform) {
    size_t length = temporal->length;
    bp_sum_weighted_rows(temporal->dense, temporal->row_count, length, temporal->rows, waveform,
                         temporal->output);
    double energy = bp_energy(length, temporal->output), observed = 0, expected = 0;
    for (size_t k = 0; k < temporal->row_count; k++) {
        double complex *other = memcpy(temporal->innovation, get_row(temporal, k), length * sizeof *other);
        double complex coefficient =
            -bp_compute_inner_product(temporal->dense, length, temporal->output, other) / energy;
        temporal->dense->add_weighted_rows(1, length, temporal->output, &coefficient, other);
        /* Long blocks show the slow beat between two narrowband sources. */
        observed += bp_max(
            estimate_correlation_variance(temporal, length, variance_block_count, other, temporal->output),
            estimate_correlation_variance(temporal, length, 3, other, temporal->output));
        expected += energy * bp_energy(length, other) / pow((double)length, 3);
    }
    return observed > expected ? expected / observed : 1;
}

/* C_lag and C_0 for each lag, as sums over the same snapshots. Longer lags come first, so that each C_0
 * extends the one before. */
static void compute_lagged_covariances(bp_temporal *temporal) {
    size_t rows = temporal->row_count, area = rows * rows, summed = 0;
    for (size_t i = count_lags(temporal->length); i-- > 0;) {
        size_t lag = get_lag(i), length = temporal->length - lag;
        double complex *lagged = temporal->covariances + 2 * i * area, *unlagged = lagged + area;
        for (size_t j = 0; j < rows; j++)
            for (size_t k = 0; k < rows; k++) {
                const double complex *x = get_row(temporal, j), *y = get_row(temporal, k);
                lagged[j * rows + k] = bp_compute_inner_product(temporal->dense, length, x, y + lag);
                unlagged[j * rows + k] = k < j
                                             ? conj(unlagged[k * rows + j])
                                             : (summed ? unlagged[2 * area + j * rows + k] : 0) +
                                                   bp_compute_inner_product(temporal->dense, length - summed,
                                                                            x + summed, y + summed);
            }
        summed = length;
    }
}

/* Kalman update of `waveform` by the measurement row . waveform = 0, unless it fails the innovation gate. */
static void apply_equation(size_t rows, const double complex *row, double variance,
                           bp_waveform_posterior *posterior) {
    double complex *waveform = posterior->waveform, *covariance = posterior->covariance;
    double complex gain[BP_MAX_SOURCES], conjugate_row[BP_MAX_SOURCES];
    for (size_t k = 0; k < rows; k++)
        conjugate_row[k] = conj(row[k]);
    for (size_t k = 0; k < rows; k++)
        gain[k] = bp_dot_unconjugated(rows, covariance + k * rows, conjugate_row);
    double total = variance + creal(bp_dot_unconjugated(rows, row, gain));
    double complex innovation = -bp_dot_unconjugated(rows, row, waveform);
    if (!(bp_power(innovation) < bp_compute_test_threshold(1, 2 * false_alarm_exponent) * total))
        return;
    for (size_t j = 0; j < rows; j++) {
        waveform[j] += gain[j] * innovation / total;
        for (size_t k = 0; k < rows; k++)
            covariance[j * rows + k] -= gain[j] * conj(gain[k]) / total;
    }
}

/* Applies the K equations of one lag, with phi and their variances taken from `output`. */
static void apply_lag(bp_temporal *temporal, size_t index, bp_waveform_posterior *posterior) {
    size_t rows = temporal->row_count, lag = get_lag(index), length = temporal->length - lag;
    const double complex *lagged = temporal->covariances + 2 * index * rows * rows,
                         *unlagged = lagged + rows * rows;
    const double complex *output = temporal->output;
    double complex *innovation = memcpy(temporal->innovation, output + lag, length * sizeof *output);
    double complex phi =
        bp_compute_inner_product(temporal->dense, length, output, innovation) / bp_energy(length, output);
    temporal->dense->add_weighted_rows(1, length, output, &(double complex){-phi}, innovation);
    double white_variance = bp_energy(length, innovation) / (bp_square((double)length) * (double)length);
    for (size_t j = 0; j < rows; j++) {
        double complex row[BP_MAX_SOURCES];
        for (size_t k = 0; k < rows; k++)
            row[k] = (lagged[j * rows + k] - phi * unlagged[j * rows + k]) / (double)length;
        double variance = bp_max(white_variance * creal(unlagged[j * (rows + 1)]),
                                 estimate_correlation_variance(temporal, length, variance_block_count,
                                                               get_row(temporal, j), innovation));
        apply_equation(rows, row, variance, posterior);
    }
}

/* An iterated Kalman filter: the first pass removes the leaked power from the innovations, which lowers the
 * variances for the second. */
void bp_refine_waveform(bp_temporal *temporal, bp_waveform_posterior *posterior) {
    size_t rows = temporal->row_count;
    bp_waveform_posterior prior = *posterior;
    compute_lagged_covariances(temporal);
    for (int iteration = 0; iteration < 2; iteration++) {
        bp_sum_weighted_rows(temporal->dense, rows, temporal->length, temporal->rows, posterior->waveform,
                             temporal->output);
        *posterior = prior;
        for (size_t i = 0; i < count_lags(temporal->length); i++)
            apply_lag(temporal, i, posterior);
    }
    bp_normalise_waveform(rows, posterior);
}

#include "beam/model/covariance.h"

#include <beampath/beam.h>
#include <cblas.h>
#include <float.h>
#include <string.h>

/* Minimum snapshots per zherk call; BLAS needs about this many to reach full throughput. */
constexpr int min_chunk_length = 128;

/* Permitted relative asymmetry, as caused by rounding to four digits. */
constexpr double hermitian_tolerance = 1e-3;
/* Relative to the median element. Below dead_power_ratio an element is dead. Below weak_power_ratio it is
 * dead if it is also incoherent with the others, so that it carries only receiver noise. */
constexpr double dead_power_ratio = 1e-6;
constexpr double weak_power_ratio = 0.03;
/* Independent signals have a mean squared coherence of 1 / snapshots. Less than coherence_margin times that
 * counts as incoherent, given at least min_snapshots. */
constexpr double coherence_margin = 4;
constexpr double min_snapshots = 7;
constexpr double assumed_snapshots = 100;

static size_t get_chunk_length(size_t count) { return bp_max_size(count, min_chunk_length); }

void bp_covariance_create(bp_sample_covariance *sample, const bp_manifold *manifold, bp_arena *arena) {
    size_t count = manifold->element_count;
    *sample =
        (bp_sample_covariance){.manifold = manifold,
                               .covariance = BP_NEW(arena, double complex, (count * count)),
                               .element_powers = BP_NEW(arena, double, count),
                               .is_dead = BP_NEW(arena, bool, count),
                               .snapshots = BP_NEW(arena, double complex, (count * get_chunk_length(count)))};
}

static void compute_powers(bp_sample_covariance *sample) {
    size_t count = sample->manifold->element_count;
    for (size_t n = 0; n < count; n++)
        sample->element_powers[n] = sample->stored_count ? 0 : creal(sample->covariance[n * (count + 1)]);
    for (size_t i = 0; i < sample->stored_count; i++)
        for (size_t n = 0; n < count; n++)
            sample->element_powers[n] += bp_power(sample->snapshots[i * count + n]);
}

static double compute_mean_coherence(const bp_sample_covariance *sample, size_t n) {
    size_t count = sample->manifold->element_count;
    double complex row[BP_BEAM_MAX_ELEMENTS];
    for (size_t m = 0; m < count; m++)
        row[m] = sample->stored_count ? 0 : sample->covariance[bp_min_size(n, m) * count + bp_max_size(n, m)];
    for (size_t i = 0; i < sample->stored_count; i++) {
        const double complex *snapshot = sample->snapshots + i * count;
        sample->manifold->dense->add_weighted_rows(1, count, snapshot, &(double complex){conj(snapshot[n])},
                                                   row);
    }
    double sum = 0;
    for (size_t m = 0; m < count; m++)
        if (m != n && sample->element_powers[m] > 0)
            sum += bp_power(row[m]) / (sample->element_powers[n] * sample->element_powers[m]);
    return sum / (double)(count - 1);
}

static bool is_element_incoherent(const bp_sample_covariance *sample, size_t n) {
    double snapshots = isnan(sample->snapshot_count) ? assumed_snapshots : sample->snapshot_count;
    return snapshots >= min_snapshots && compute_mean_coherence(sample, n) * snapshots < coherence_margin;
}

/* Compares element `n` with the majority, so that one strong channel does not mark the rest as dead. */
static bool is_element_dead(const bp_sample_covariance *sample, size_t n) {
    size_t count = sample->manifold->element_count, dominant_count = 0, stronger_count = 0;
    double power = sample->element_powers[n];
    for (size_t m = 0; m < count; m++) {
        dominant_count += power < dead_power_ratio * sample->element_powers[m];
        stronger_count += power < weak_power_ratio * sample->element_powers[m];
    }
    if (!(power > 0) || 2 * dominant_count >= count)
        return true;
    return 2 * stronger_count >= count && is_element_incoherent(sample, n);
}

/* Writes `source` to `sample` with element n scaled by factors[n]. They may alias. Reads only the upper
 * triangle of source->covariance. */
static void scale_elements(bp_sample_covariance *sample, const bp_sample_covariance *source,
                           const double *factors) {
    size_t count = source->manifold->element_count;
    for (size_t n = 0; n < count; n++)
        sample->element_powers[n] = source->element_powers[n] * bp_square(factors[n]);
    for (size_t i = 0; i < source->stored_count; i++)
        for (size_t n = 0; n < count; n++)
            sample->snapshots[i * count + n] = source->snapshots[i * count + n] * factors[n];
    for (size_t n = 0; n < count && source->stored_count == 0; n++) {
        sample->covariance[n * count + n] = sample->element_powers[n];
        for (size_t m = n + 1; m < count; m++) {
            double complex value = source->covariance[n * count + m] * (factors[n] * factors[m]);
            sample->covariance[n * count + m] = value;
            sample->covariance[m * count + n] = conj(value);
        }
    }
}

/* Flags dead elements and normalises, given stored snapshots or the upper triangle of term_count * R. */
static bp_outcome normalise_covariance(bp_sample_covariance *sample, double term_count) {
    size_t count = sample->manifold->element_count;
    double max_power = 0, total = 0, factors[BP_BEAM_MAX_ELEMENTS];
    compute_powers(sample);
    for (size_t n = 0; n < count; n++)
        max_power = bp_max(max_power, sample->element_powers[n]);
    sample->live_count = sample->isolated_count = 0;
    for (size_t n = 0; n < count; n++) {
        bool is_weak = sample->element_powers[n] <= weak_power_ratio * max_power;
        sample->is_dead[n] = is_weak && is_element_dead(sample, n);
        sample->isolated_count += is_weak && !sample->is_dead[n] && is_element_incoherent(sample, n);
        sample->live_count += !sample->is_dead[n];
        total += sample->is_dead[n] ? 0 : sample->element_powers[n];
    }
    if (sample->live_count == 0)
        return BP_FRAME_ZERO;
    double mean = total / (double)sample->live_count, factor = 1 / sqrt(mean);
    sample->mean_power = mean / term_count;
    for (size_t n = 0; n < count; n++)
        factors[n] = sample->is_dead[n] ? 0 : factor;
    scale_elements(sample, sample, factors);
    return BP_FRAME_OK;
}

static bool is_missing(float complex value) { return isnan(crealf(value)) || isnan(cimagf(value)); }

static bool has_infinity(const float complex *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (isinf(crealf(values[i])) || isinf(cimagf(values[i])))
            return true;
    return false;
}

/* Flags as dead the elements with at most half the maximum count of valid snapshots. False if it is 0. */
static bool flag_missing_elements(bp_sample_covariance *sample, const float complex *snapshots,
                                  size_t length) {
    size_t count = sample->manifold->element_count, max_valid_count = 0;
    for (int pass = 0; pass < 2; pass++)
        for (size_t n = 0; n < count; n++) {
            size_t valid_count = 0;
            for (size_t i = 0; i < length; i++)
                valid_count += !is_missing(snapshots[n * length + i]);
            max_valid_count = bp_max_size(max_valid_count, valid_count);
            sample->is_dead[n] = 2 * valid_count <= max_valid_count;
        }
    return max_valid_count > 0;
}

/* Adds the first `length` buffered snapshots to the upper triangle of conj(covariance). */
static void add_chunk(bp_sample_covariance *sample, size_t length, bool is_first) {
    int count = (int)sample->manifold->element_count;
    cblas_zherk(CblasColMajor, CblasLower, CblasNoTrans, count, (int)length, 1, sample->snapshots, count,
                !is_first, sample->covariance, count);
}

/* Sums or stores the snapshots with no NaN on a live element, in double precision. Returns their count. */
static size_t accumulate_snapshots(bp_sample_covariance *sample, const float complex *snapshots,
                                   size_t length) {
    size_t count = sample->manifold->element_count, chunk_length = get_chunk_length(count), used_count = 0,
           chunk_count = 0;
    for (size_t i = 0; i < length; i++) {
        bool is_complete = true;
        for (size_t n = 0; n < count; n++) {
            float complex value = sample->is_dead[n] ? 0 : snapshots[n * length + i];
            sample->snapshots[chunk_count * count + n] = value;
            is_complete &= !is_missing(value);
        }
        chunk_count += is_complete;
        used_count += is_complete;
        if (chunk_count == chunk_length) {
            add_chunk(sample, chunk_count, chunk_count == used_count);
            chunk_count = 0;
        }
    }
    if (count > BP_MAX_KERNEL_ELEMENTS && used_count < count) {
        sample->stored_count = used_count;
        return used_count;
    }
    add_chunk(sample, chunk_count, chunk_count == used_count);
    for (size_t n = 0; n < count; n++)
        for (size_t m = n; m < count; m++)
            sample->covariance[n * count + m] = conj(sample->covariance[n * count + m]);
    return used_count;
}

static bool is_finite(const float complex *values, size_t count) {
    float zero = 0;
#pragma omp simd reduction(+ : zero)
    for (size_t i = 0; i < 2 * count; i++)
        zero += 0 * ((const float *)values)[i];
    return zero == 0;
}

/* Fast path for a small array. Returns false if a value is NaN or infinite. */
static bool accumulate_small_frame(bp_sample_covariance *sample, const float complex *snapshots,
                                   size_t length) {
    size_t count = sample->manifold->element_count;
    double total = 0;
    memset(sample->covariance, 0, count * count * sizeof *sample->covariance);
    sample->manifold->kernels->add_covariance(count, length, length, snapshots, sample->covariance);
    for (size_t n = 0; n < count; n++)
        total += creal(sample->covariance[n * (count + 1)]);
    return isfinite(total);
}

bp_outcome bp_estimate_covariance(bp_sample_covariance *sample, const float complex *snapshots,
                                  size_t length) {
    size_t count = sample->manifold->element_count, used_count = length;
    memset(sample->is_dead, 0, count * sizeof *sample->is_dead);
    sample->stored_count = 0;
    if (count > BP_MAX_KERNEL_ELEMENTS || !accumulate_small_frame(sample, snapshots, length)) {
        if (!is_finite(snapshots, count * length)) {
            if (has_infinity(snapshots, count * length))
                return BP_FRAME_INFINITE;
            if (!flag_missing_elements(sample, snapshots, length))
                return BP_FRAME_EMPTY;
        }
        used_count = accumulate_snapshots(sample, snapshots, length);
        if (used_count == 0)
            return BP_FRAME_EMPTY;
    }
    sample->recording = snapshots;
    sample->recording_length = length;
    sample->snapshot_count = (double)used_count;
    sample->eigenvalue_floor = 0;
    return normalise_covariance(sample, (double)used_count);
}

bp_outcome bp_load_covariance(bp_sample_covariance *sample, const float complex *matrix,
                              double snapshot_count) {
    size_t count = sample->manifold->element_count, valid_count = 0;
    sample->snapshot_count = snapshot_count;
    sample->eigenvalue_floor = 2 * FLT_EPSILON * sqrt((double)count);
    sample->stored_count = 0;
    if (has_infinity(matrix, count * count))
        return BP_FRAME_INFINITE;
    double max_entry_power = 0, max_asymmetry = 0;
    bool has_negative_power = false;
    for (size_t n = 0; n < count; n++) {
        sample->is_dead[n] = is_missing(matrix[n * count + n]);
        valid_count += !sample->is_dead[n];
        has_negative_power |= crealf(matrix[n * count + n]) < 0;
    }
    for (size_t n = 0; n < count; n++)
        for (size_t m = n; m < count; m++) {
            bool is_dead_pair = sample->is_dead[n] || sample->is_dead[m];
            if (!is_dead_pair && (is_missing(matrix[n * count + m]) || is_missing(matrix[m * count + n])))
                return BP_FRAME_EMPTY;
            double complex upper = is_dead_pair ? 0 : matrix[n * count + m],
                           lower = is_dead_pair ? 0 : matrix[m * count + n];
            sample->covariance[n * count + m] = (upper + conj(lower)) / 2;
            max_entry_power = bp_max(max_entry_power, bp_power(upper));
            max_asymmetry = bp_max(max_asymmetry, bp_power(upper - conj(lower)));
        }
    if (valid_count == 0)
        return BP_FRAME_EMPTY;
    if (max_asymmetry > bp_square(hermitian_tolerance) * max_entry_power)
        return BP_FRAME_NOT_HERMITIAN;
    return has_negative_power ? BP_FRAME_NOT_POSITIVE : normalise_covariance(sample, 1);
}

void bp_clear_covariance(bp_sample_covariance *sample) {
    size_t count = sample->manifold->element_count;
    memset(sample->is_dead, 0, count * sizeof *sample->is_dead);
    sample->mean_power = sample->snapshot_count = NAN;
    sample->eigenvalue_floor = 0;
    sample->live_count = count;
    sample->stored_count = 0;
}

void bp_rescale_covariance(bp_sample_covariance *sample, const bp_sample_covariance *source,
                           const double *scales) {
    size_t count = source->manifold->element_count;
    double factors[BP_BEAM_MAX_ELEMENTS];
    bp_sample_covariance buffers = *sample;
    *sample = *source;
    sample->element_powers = buffers.element_powers;
    sample->covariance = buffers.covariance;
    sample->snapshots = buffers.snapshots;
    sample->is_dead = memcpy(buffers.is_dead, source->is_dead, count * sizeof *buffers.is_dead);
    for (size_t n = 0; n < count; n++)
        factors[n] = 1 / scales[n];
    scale_elements(sample, source, factors);
}

#include "beam/model/eigendecomposition.h"

/* Rounding a singular covariance to four digits can give an eigenvalue of -1e-3 times the largest. */
constexpr double negative_tolerance = 1e-3;
/* Maximum ratio of an eigenvalue to the noise power (90 dB), set by the solver's precision. */
constexpr double dynamic_range = 1e9;
/* Linearly dependent snapshots give eigenvalues below this, whose eigenvectors are arbitrary. */
constexpr double min_relative_eigenvalue = 1e-13;

void bp_eigendecomposition_create(bp_eigendecomposition *eigen, size_t element_count, bp_arena *arena) {
    *eigen = (bp_eigendecomposition){.values = BP_NEW(arena, double, element_count),
                                     .solver = bp_eigensolver_create(element_count, arena),
                                     .matrix = BP_NEW(arena, double complex, (element_count * element_count)),
                                     .reduced_vector = BP_NEW(arena, double complex, element_count)};
}

/* X^H X has the same non-zero eigenvalues as X X^H, and is smaller. */
static void build_gram_matrix(bp_eigendecomposition *eigen) {
    const bp_sample_covariance *sample = eigen->sample;
    size_t count = sample->manifold->element_count, snapshot_count = sample->stored_count;
    for (size_t i = 0; i < snapshot_count; i++) {
        double complex *row = eigen->matrix + i * snapshot_count;
        sample->manifold->dense->compute_inner_products(i + 1, count, sample->snapshots,
                                                        sample->snapshots + i * count, row);
        for (size_t j = 0; j < i; j++) {
            eigen->matrix[j * snapshot_count + i] = row[j];
            row[j] = conj(row[j]);
        }
    }
}

static void build_live_submatrix(bp_eigendecomposition *eigen) {
    const bp_sample_covariance *sample = eigen->sample;
    size_t count = sample->manifold->element_count;
    double complex *destination = eigen->matrix;
    for (size_t n = 0; n < count; n++)
        for (size_t m = 0; m < count && !sample->is_dead[n]; m++)
            if (!sample->is_dead[m])
                *destination++ = sample->covariance[n * count + m];
}

bp_outcome bp_decompose_covariance(bp_eigendecomposition *eigen, const bp_sample_covariance *sample) {
    eigen->sample = sample;
    eigen->size = sample->live_count;
    bool has_snapshots = sample->stored_count > 0;
    size_t order = has_snapshots ? sample->stored_count : eigen->size;
    if (has_snapshots)
        build_gram_matrix(eigen);
    else
        build_live_submatrix(eigen);
    double *values = eigen->values;
    if (!bp_compute_eigenvalues(eigen->solver, order, eigen->matrix, values))
        return BP_FRAME_INFINITE;
    if (values[order - 1] < -negative_tolerance * values[0])
        return BP_FRAME_NOT_POSITIVE;
    eigen->rank = (size_t)fmin(sample->snapshot_count, (double)eigen->size);
    eigen->eigenvalue_floor = bp_max(sample->eigenvalue_floor, values[0] / dynamic_range);
    double rank_threshold = has_snapshots                   ? min_relative_eigenvalue * values[0]
                            : isnan(sample->snapshot_count) ? sample->eigenvalue_floor
                                                            : -INFINITY;
    while (values[eigen->rank - 1] < rank_threshold)
        eigen->rank--;
    for (size_t i = 0; i < eigen->size; i++)
        values[i] = i < eigen->rank ? bp_max(values[i], 0) : 0;
    return BP_FRAME_OK;
}

void bp_expand_eigenvector(const bp_eigendecomposition *eigen, size_t index, double complex *vector) {
    const bp_sample_covariance *sample = eigen->sample;
    size_t count = sample->manifold->element_count;
    bp_compute_eigenvector(eigen->solver, index, eigen->reduced_vector);
    if (sample->stored_count == 0) {
        for (size_t n = 0, live = 0; n < count; n++)
            vector[n] = sample->is_dead[n] ? 0 : eigen->reduced_vector[live++];
        return;
    }
    bp_sum_weighted_rows(sample->manifold->dense, sample->stored_count, count, sample->snapshots,
                         eigen->reduced_vector, vector);
    bp_scale_vector(count, 1 / sqrt(bp_energy(count, vector)), vector);
}

#include "paths/search_grid/codebook.h"

#include "core/numeric.h"
#include <stdlib.h>

/* Directions within this mean square phase (rad^2) across a subarray use one subarray beam, steered to their
 * mean. The loss is about 0.1 dB. */
constexpr double max_cluster_phase = 0.09;

/* Tolerance, in wavelengths, on an element's position within a translated copy of the subarray. */
constexpr double position_tolerance = 0.01;

/* With fewer elements, the overhead of the second stage exceeds the saving. */
constexpr int min_two_stage_elements = 16;

float *bp_aperture_allocate(bp_aperture *aperture, size_t count, bp_arena *arena) {
    size_t stride = bp_round_up(count, BP_MAX_LANES);
    float *planes = BP_NEW(arena, float, 4 * stride);
    *aperture = (bp_aperture){count, stride, planes};
    for (size_t n = 0; planes && n < count; n++)
        planes[3 * stride + n] = (float)(1 / sqrt((double)count));
    return planes;
}

static double get_coordinate(const bp_aperture *aperture, size_t n, int component) {
    return aperture->planes[component * aperture->stride + n];
}

void bp_compute_phase_curvature(const bp_aperture *aperture, double curvature[3][3]) {
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
            double sum = 0;
            for (size_t n = 0; n < aperture->count; n++)
                sum += get_coordinate(aperture, n, i) * get_coordinate(aperture, n, j);
            curvature[i][j] = 4 * M_PI * M_PI * sum / (double)aperture->count;
        }
}

void bp_codebook_allocate(bp_codebook *codebook, const bp_aperture *aperture, size_t count, bp_arena *arena) {
    size_t size = bp_round_up(count, BP_MAX_LANES) * aperture->stride;
    *codebook = (bp_codebook){count, aperture->count, aperture->stride, BP_NEW(arena, float, 2 * size),
                              .shifts = BP_NEW(arena, int32_t, size)};
}

void bp_codebook_create(bp_codebook *codebook, const bp_codebook_source *source,
                        const bp_direction *directions, size_t count, bp_arena *arena) {
    bp_codebook_allocate(codebook, source->aperture, count, arena);
    const float *x = source->aperture->planes, *y = x + codebook->stride, *z = y + codebook->stride;
    for (size_t beam = 0; beam < count && !arena->failed; beam++) {
        const double *u = directions[beam].u;
        source->kernels->compute_steering(source->aperture, (float[3]){(float)u[0], (float)u[1], (float)u[2]},
                                          codebook->weights + beam * 2 * codebook->stride);
        for (size_t n = 0; n < codebook->element_count; n++) {
            int32_t shift =
                (int32_t)lrint(-2 * source->taps_per_wavelength * (x[n] * u[0] + y[n] * u[1] + z[n] * u[2]));
            codebook->shifts[beam * codebook->stride + n] = shift;
            codebook->max_shift = bp_max_size(codebook->max_shift, (size_t)abs(shift));
        }
    }
}

/* True if the aperture consists of translated copies of its first `size` points. */
static bool is_periodic(const bp_aperture *aperture, size_t size) {
    if (aperture->count % size)
        return false;
    for (int i = 0; i < 3; i++)
        for (size_t n = size; n < aperture->count; n++)
            if (fabs(get_coordinate(aperture, n, i) - get_coordinate(aperture, n - n % size, i) -
                     get_coordinate(aperture, n % size, i) + get_coordinate(aperture, 0, i)) >
                position_tolerance)
                return false;
    return true;
}

/* Copies `count` points at stride `step` into `subset`, relative to their centroid. */
static bool select_points(const bp_aperture *full, size_t count, size_t step, bp_aperture *subset,
                          bp_arena *arena) {
    float *planes = bp_aperture_allocate(subset, count, arena);
    for (int i = 0; planes && i < 3; i++) {
        double centre = 0;
        for (size_t n = 0; n < count; n++)
            centre += get_coordinate(full, n * step, i) / (double)count;
        for (size_t n = 0; n < count; n++)
            planes[i * subset->stride + n] = (float)(get_coordinate(full, n * step, i) - centre);
    }
    return planes != nullptr;
}

/* A partition of the directions into clusters, each of which uses one subarray beam. */
typedef struct partition {
    bp_aperture subarray;
    size_t cluster_count;
    uint32_t *clusters; /* per direction */
    size_t cost;        /* complex multiplications to form all beams */
} partition;

/* Leader clustering for subarrays of `size` elements. Stops once the cost reaches `max_cost`. */
static partition cluster_directions(const bp_aperture *full, size_t size, const bp_direction *directions,
                                    size_t count, size_t max_cost, bp_arena *arena) {
    partition trial = {.clusters = BP_NEW(arena, uint32_t, count), .cost = count * (full->count / size)};
    size_t *leaders = BP_NEW(arena, size_t, count);
    if (!select_points(full, size, 1, &trial.subarray, arena) || arena->failed)
        return (partition){.cost = max_cost};
    double curvature[3][3];
    bp_compute_phase_curvature(&trial.subarray, curvature);
    for (size_t beam = 0, cluster = 0; beam < count && trial.cost < max_cost; beam++) {
        /* Adjacent directions are in the same or the next cluster, so start at the previous match. */
        size_t tested = 0;
        for (; tested < trial.cluster_count;
             tested++, cluster = cluster + 1 < trial.cluster_count ? cluster + 1 : 0)
            if (bp_compute_phase_distance(curvature, directions[beam].u, directions[leaders[cluster]].u) <
                max_cluster_phase)
                break;
        if (tested == trial.cluster_count) {
            cluster = trial.cluster_count++;
            leaders[cluster] = beam;
            trial.cost += full->count;
        }
        trial.clusters[beam] = (uint32_t)cluster;
    }
    return trial;
}

/* Counting sort of `directions` by cluster. Returns each cluster's mean direction, or nullptr. */
static bp_direction *sort_by_cluster(const partition *clustering, bp_direction *directions, size_t count,
                                     uint32_t *clusters, bp_arena *arena) {
    bp_direction *means = BP_NEW(arena, bp_direction, clustering->cluster_count);
    const bp_direction *unsorted = bp_arena_copy(arena, directions, count, sizeof *directions);
    size_t *sizes = BP_NEW(arena, size_t, clustering->cluster_count),
           *offsets = BP_NEW(arena, size_t, clustering->cluster_count);
    if (arena->failed)
        return nullptr;
    for (size_t beam = 0; beam < count; beam++)
        sizes[clustering->clusters[beam]]++;
    for (size_t cluster = 1; cluster < clustering->cluster_count; cluster++)
        offsets[cluster] = offsets[cluster - 1] + sizes[cluster - 1];
    for (size_t beam = 0; beam < count; beam++) {
        uint32_t cluster = clustering->clusters[beam];
        clusters[offsets[cluster]] = cluster;
        directions[offsets[cluster]++] = unsorted[beam];
        for (int i = 0; i < 3; i++)
            means[cluster].u[i] += unsorted[beam].u[i] / (double)sizes[cluster];
    }
    return means;
}

bool bp_codebook_create_two_stage(bp_codebook *codebook, const bp_codebook_source *source,
                                  bp_direction *directions, size_t count, bp_arena *arena) {
    const bp_aperture *full = source->aperture;
    partition best = {.cost = count * full->count / 2};
    /* The cost is lowest for a subarray size near sqrt(element count). */
    for (size_t size = 2; size * size <= 4 * full->count && full->count >= min_two_stage_elements; size++) {
        if (4 * size * size < full->count || !is_periodic(full, size))
            continue;
        partition trial = cluster_directions(full, size, directions, count, best.cost, arena);
        best = trial.cost < best.cost ? trial : best;
    }
    if (!best.clusters)
        return false;
    bp_codebook *subarray = BP_NEW(arena, bp_codebook, 1);
    uint32_t *clusters = BP_NEW(arena, uint32_t, bp_round_up(count, BP_MAX_LANES));
    bp_aperture centres;
    select_points(full, full->count / best.subarray.count, best.subarray.count, &centres, arena);
    const bp_direction *means = sort_by_cluster(&best, directions, count, clusters, arena);
    if (!means)
        return true;
    bp_codebook_source stage_source = *source;
    stage_source.aperture = &best.subarray;
    bp_codebook_create(subarray, &stage_source, means, best.cluster_count, arena);
    stage_source.aperture = &centres;
    bp_codebook_create(codebook, &stage_source, directions, count, arena);
    codebook->subarray = subarray;
    codebook->subarray_beams = clusters;
    codebook->max_shift += subarray->max_shift;
    return true;
}

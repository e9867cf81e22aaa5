#include "paths/search/grid/delay_pruning.h"

#include <string.h>

constexpr double points_per_tap = 4;

/* Beyond this many delay periods, the transform's series for nonuniform tones loses precision. */
constexpr double max_periods = 1.5;

constexpr double transform_error = 1e-4; /* conservative; relative to the maximum possible amplitude */

/* Linear interpolation at step h errs by at most h^2 / 8 max |y''|. By the Cauchy-Schwarz inequality,
 * |y''| <= ||tones|| ||wavenumbers^2||. */
static double bound_interpolation_error(const bp_band *band, double step_m) {
    double sum = 0;
    for (size_t k = 0; k < band->count; k++)
        sum += bp_square(bp_square(2 * M_PI * (band->freq_hz[k] - band->centre_hz) / BP_SPEED_OF_LIGHT));
    return bp_square(step_m) / 8 * sqrt(sum) + transform_error * sqrt((double)band->count);
}

void bp_delay_pruner_create(bp_delay_pruner *pruner, const bp_grid_tables *tables, bp_arena *arena) {
    const bp_link *link = tables->link;
    const bp_uniform_axis *distances = &tables->grid.distance_m;
    size_t block_count = tables->distance_stride / bp_split_width;
    *pruner = (bp_delay_pruner){tables, block_count, .bounds = BP_NEW(arena, float, block_count)};
    for (size_t block = 0; pruner->bounds && block < block_count; block++)
        pruner->bounds[block] = INFINITY;
    const double range_m[2] = {distances->first - tables->radius_sum_m,
                               bp_get_axis_value(distances, distances->count - 1) + tables->radius_sum_m};
    /* A frequency-dependent element pattern spreads a path in delay, which invalidates the bound. */
    if (block_count == 1 || link->knot_count ||
        range_m[1] - range_m[0] > max_periods * bp_band_get_period_m(&link->band))
        return;
    bp_delay_transform_create(&pruner->transform, &link->band, range_m, points_per_tap, arena);
    pruner->profile = BP_NEW(arena, float, pruner->transform.count);
    pruner->interpolation_bound = bound_interpolation_error(&link->band, pruner->transform.step_m);
    double weight_sum = 0;
    for (size_t q = 0; q < tables->node_count; q++)
        weight_sum += tables->node_weights[q];
    pruner->scale = 1 / bp_square(weight_sum);
}

/* Maximum of the delay profile over the distances of `block`, extended by the array radii. */
static float find_block_maximum(const bp_delay_pruner *pruner, size_t block) {
    const bp_grid_tables *tables = pruner->tables;
    const bp_delay_transform *transform = &pruner->transform;
    double first_m =
        bp_get_axis_value(&tables->grid.distance_m, block * bp_split_width) - tables->radius_sum_m;
    double last_m =
        bp_get_axis_value(&tables->grid.distance_m, (block + 1) * bp_split_width - 1) + tables->radius_sum_m;
    size_t first = (size_t)bp_max((first_m - transform->first_m) / transform->step_m, 0);
    size_t end =
        bp_min_size((size_t)((last_m - transform->first_m) / transform->step_m) + 2, transform->count);
    float maximum = 0;
#pragma omp simd reduction(max : maximum)
    for (size_t i = first; i < end; i++)
        maximum = pruner->profile[i] > maximum ? pruner->profile[i] : maximum;
    return maximum;
}

void bp_delay_pruner_update(bp_delay_pruner *pruner, const bp_complex *tones) {
    if (!pruner->profile)
        return;
    const bp_link *link = pruner->tables->link;
    memset(pruner->bounds, 0, pruner->block_count * sizeof *pruner->bounds);
    for (size_t pair = 0; pair < link->pair_count; pair++, tones += link->band.count) {
        const float *parts = (const float *)tones;
        float energy = 0;
#pragma omp simd reduction(+ : energy)
        for (size_t i = 0; i < 2 * link->band.count; i++)
            energy += parts[i] * parts[i];
        double margin = pruner->interpolation_bound * sqrtf(energy);
        memset(pruner->profile, 0, pruner->transform.count * sizeof *pruner->profile);
        bp_delay_transform_add(&pruner->transform, tones, pruner->profile);
        for (size_t block = 0; block < pruner->block_count; block++)
            pruner->bounds[block] +=
                (float)(pruner->scale * bp_square(sqrtf(find_block_maximum(pruner, block)) + margin));
    }
}

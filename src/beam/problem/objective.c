#include "beam/problem/objective.h"

#include <string.h>

void bp_objective_create(bp_sinr_objective *objective, const bp_manifold *manifold, size_t extra_rank,
                         bp_arena *arena) {
    size_t count = manifold->element_count, max_rank = count + extra_rank;
    *objective = (bp_sinr_objective){.manifold = manifold,
                                     .desired = BP_NEW(arena, double complex, count),
                                     .relative_noise = BP_NEW(arena, double, count),
                                     .max_rank = max_rank,
                                     .factors = BP_NEW(arena, double complex, (max_rank * count))};
    for (size_t n = 0; objective->relative_noise && n < count; n++)
        objective->relative_noise[n] = 1;
}

void bp_objective_copy(bp_sinr_objective *objective, const bp_sinr_objective *source) {
    size_t count = source->manifold->element_count;
    objective->signal_power = source->signal_power;
    objective->noise_power = source->noise_power;
    objective->rank = source->rank;
    memcpy(objective->desired, source->desired, count * sizeof *objective->desired);
    memcpy(objective->relative_noise, source->relative_noise, count * sizeof *objective->relative_noise);
    memcpy(objective->factors, source->factors, source->rank * count * sizeof *objective->factors);
}

void bp_objective_add_eigenvector(bp_sinr_objective *objective, const bp_eigendecomposition *eigen,
                                  size_t index, double power) {
    if (!bp_is_significant_power(objective, power))
        return;
    double complex *factor = bp_objective_add_factor(objective);
    bp_expand_eigenvector(eigen, index, factor);
    bp_scale_vector(objective->manifold->element_count, sqrt(power), factor);
}

void bp_objective_set_covariance(bp_sinr_objective *objective, const bp_eigendecomposition *eigen,
                                 const bp_beam_constraints *constraints, double loading) {
    double noise_floor = bp_max(eigen->values[eigen->size - 1], eigen->eigenvalue_floor - loading);
    for (size_t n = 0; n < objective->manifold->element_count; n++) {
        objective->desired[n] = constraints->steering[n];
        objective->relative_noise[n] = !eigen->sample->is_dead[n];
    }
    objective->signal_power = NAN;
    objective->noise_power = noise_floor + loading;
    objective->rank = 0;
    for (size_t i = 0; i < eigen->rank; i++)
        bp_objective_add_eigenvector(objective, eigen, i, eigen->values[i] - noise_floor);
}

double bp_compute_output_noise(const bp_sinr_objective *objective, const double complex *excitations) {
    double sum = 0;
    for (size_t n = 0; n < objective->manifold->element_count; n++)
        sum += objective->relative_noise[n] * bp_power(excitations[n]);
    return objective->noise_power * sum;
}

double bp_compute_output_power(const bp_sinr_objective *objective, const double complex *excitations) {
    size_t count = objective->manifold->element_count;
    double power = bp_compute_output_noise(objective, excitations);
    for (size_t k = 0; k < objective->rank; k++)
        power += bp_power(bp_dot_unconjugated(count, excitations, objective->factors + k * count));
    return power;
}

double bp_compute_sinr_gain(const bp_sinr_objective *objective, const double complex *excitations) {
    return bp_power(
               bp_dot_unconjugated(objective->manifold->element_count, excitations, objective->desired)) /
           bp_compute_output_power(objective, excitations);
}

/* The arithmetic of a Levenberg-Marquardt step, which the fits on the CPU and on a GPU share. */
#ifndef BP_PATHS_CLEAN_LEVENBERG_MARQUARDT_H
#define BP_PATHS_CLEAN_LEVENBERG_MARQUARDT_H

#include "linalg/cholesky.h"

constexpr int bp_max_fit_iterations = 40;
constexpr double bp_min_damping = 3e-7; /* the rounding error of sums in single precision */

/* The real normal equations of `path_count` paths. Matrices are (size, size); only the lower triangles are
 * used. */
typedef struct bp_path_equations {
    size_t path_count, unknown_count, size; /* size = path_count * unknown_count */
    double *normal, *factor, *gradient, *step;
    double *energies; /* of the paths */
} bp_path_equations;

BP_HOST_DEVICE static inline double bp_damp_diagonal(double diagonal, double damping) {
    return diagonal * (1 + damping) + 1e-100;
}

BP_HOST_DEVICE static inline double bp_update_damping(double damping, bool was_accepted) {
    return was_accepted ? bp_max(damping / 10, bp_min_damping) : bp_max(damping * 10, 1e-3);
}

/* The energy of the change that the step makes to one path, relative to the path's energy. */
BP_HOST_DEVICE static inline double bp_compute_relative_step(const bp_path_equations *system, size_t path) {
    double sum = 0;
    for (size_t i = path * system->unknown_count; i < (path + 1) * system->unknown_count; i++)
        sum += system->normal[i * system->size + i] * bp_square(system->step[i]);
    return sum / (system->energies[path] + 1e-100);
}

/* Solves for the step with `factor`, and shortens it to a relative step of at most 1. Returns the predicted
 * reduction. */
BP_HOST_DEVICE static inline double bp_solve_step(const bp_path_equations *system) {
    for (size_t i = 0; i < system->size; i++)
        system->step[i] = system->gradient[i];
    bp_cholesky_solve(system->factor, system->size, system->step);
    double predicted_reduction = bp_dot(system->size, system->step, system->gradient), max_relative_step = 1;
    for (size_t path = 0; path < system->path_count; path++)
        max_relative_step = bp_max(max_relative_step, bp_compute_relative_step(system, path));
    double length = 1 / sqrt(max_relative_step);
    for (size_t i = 0; i < system->size; i++)
        system->step[i] *= length;
    return predicted_reduction * length * (2 - length);
}

/* The lowest cost that a fit is expected to reach. Close paths can gain a few times the prediction of one
 * step. */
BP_HOST_DEVICE static inline double bp_estimate_min_cost(const bp_path_equations *system, double cost,
                                                         double predicted_reduction) {
    return cost - (system->path_count > 1 ? 4 : 1.5) * predicted_reduction;
}

/* The excess cost after the step, from the second derivatives of the response and their product with the
 * noise. It is infinite unless the step is a plain Gauss-Newton step. A small value saves evaluating the
 * step. */
BP_HOST_DEVICE static inline double bp_estimate_step_error(const bp_path_equations *system,
                                                           double noise_power, double damping,
                                                           bool was_clamped) {
    double error = was_clamped || damping >= 1e-3 ? INFINITY : 0;
    for (size_t path = 0; path < system->path_count; path++) {
        double relative_step = bp_compute_relative_step(system, path);
        error += relative_step * (0.5 * relative_step * system->energies[path] + 2 * noise_power);
    }
    return error;
}

/* Entry (i, j) of the covariance for j <= i, given the result of bp_cholesky_invert_factor. Circular noise of
 * unit power has the variance 1/2 in each real part. */
BP_HOST_DEVICE static inline double bp_compute_covariance(const double *inverse_factor, size_t size, size_t i,
                                                          size_t j) {
    return bp_dot(size - i, inverse_factor + i * size + i, inverse_factor + j * size + i) / 2;
}

#endif

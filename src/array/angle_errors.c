#include "array/search_range.h"

#include <string.h>

void bp_compute_angle_changes(const double u[3], const double du[3], double changes[2]) {
    double horizontal_squared = bp_max(u[0] * u[0] + u[1] * u[1], 1e-12);
    changes[BP_AZIMUTH] = (u[0] * du[1] - u[1] * du[0]) / horizontal_squared;
    changes[BP_ELEVATION] = (du[2] - u[2] * bp_dot3(u, du)) / sqrt(horizontal_squared);
}

/* Posterior mean and standard deviation of an angle with a uniform prior, given its sine with Gaussian error
 * `sigma`. Midpoint quadrature. */
static double compute_posterior_angle(double sine, double sigma, double *deviation) {
    constexpr int point_count = 16;
    constexpr double half_width_sigmas = 4.5;
    double excess = bp_max(sine - 1, 0);
    double low = asin(bp_max(sine - hypot(excess, half_width_sigmas * sigma), -1)),
           high = asin(bp_min(sine + half_width_sigmas * sigma, 1));
    double step = (high - low) / point_count, mass = 0, first_moment = 0, second_moment = 0;
    double complex point = bp_cis(low + step / 2), advance = bp_cis(step);
    for (int i = 0; i < point_count; i++, point *= advance) {
        double exponent = (bp_square(cimag(point) - sine) - excess * excess) / (2 * sigma * sigma);
        double weight = expf((float)-bp_clamp(exponent, 0, 50));
        mass += weight;
        first_moment += weight * (i + 0.5);
        second_moment += weight * bp_square(i + 0.5);
    }
    *deviation = step * sqrt(bp_max(second_moment / mass - bp_square(first_moment / mass), 0));
    return low + step * first_moment / mass;
}

/* Writes u and its tangents for direction cosines. The radial part of a step changes the polar angle. */
static void linearise_cosines(const bp_direction_space *space, const bp_direction *direction,
                              const double covariance[3], double u[3], double tangents[2][3]) {
    double radius = bp_compute_radius(direction->point);
    double outward[2] = {radius > 0 ? direction->point[0] / radius : 1,
                         radius > 0 ? direction->point[1] / radius : 0};
    double sigma = sqrt(covariance[0] * bp_square(outward[0]) + 2 * covariance[1] * outward[0] * outward[1] +
                        covariance[2] * bp_square(outward[1]));
    double sine = bp_min(radius, 1),
           angle_per_sine = 1 / bp_max(bp_compute_normal_cosine(direction->point), 1e-6);
    if (radius + 8 * sigma > 1 && sigma > 0) {
        sine = sin(compute_posterior_angle(radius, sigma, &angle_per_sine));
        angle_per_sine /= sigma;
    }
    double cosine = sqrt(1 - sine * sine);
    memcpy(u,
           bp_direction_from_cosines(space, (double[2]){sine * outward[0], sine * outward[1]},
                                     direction->hemisphere)
               .u,
           3 * sizeof *u);
    for (int i = 0; i < 3; i++) {
        double tangential = outward[0] * space->basis[0][i] + outward[1] * space->basis[1][i];
        double radial =
            angle_per_sine * (cosine * tangential - direction->hemisphere * sine * space->basis[2][i]);
        for (int d = 0; d < 2; d++)
            tangents[d][i] = space->basis[d][i] + outward[d] * (radial - tangential);
    }
}

void bp_compute_angle_errors(const bp_direction_space *space, const bp_direction *direction,
                             const double covariance[3], double u[3], double errors[2]) {
    double tangents[2][3] = {}, changes[2][2];
    memcpy(u, direction->u, sizeof direction->u);
    if (bp_uses_cosines(space))
        linearise_cosines(space, direction, covariance, u, tangents);
    else
        bp_compute_tangents(space, direction, tangents);
    bp_compute_angle_changes(u, tangents[0], changes[0]);
    bp_compute_angle_changes(u, tangents[1], changes[1]);
    for (int angle = 0; angle < 2; angle++) {
        double a = changes[0][angle], b = changes[1][angle];
        double variance = covariance[0] * a * a + 2 * covariance[1] * a * b + covariance[2] * b * b;
        errors[angle] = space->is_searched[angle] ? bp_min(sqrt(bp_max(variance, 0)), M_PI) : 0;
    }
}

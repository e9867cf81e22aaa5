#include "beam/problem/inverse.h"

void bp_inverse_create(bp_covariance_inverse *inverse, const bp_manifold *manifold, size_t max_rank,
                       bp_arena *arena) {
    *inverse =
        (bp_covariance_inverse){.manifold = manifold,
                                .reciprocals = BP_NEW(arena, double, manifold->element_count),
                                .terms = BP_NEW(arena, double complex, (max_rank * manifold->element_count)),
                                .coefficients = BP_NEW(arena, double complex, max_rank)};
}

void bp_inverse_apply(const bp_covariance_inverse *inverse, const double complex *vector,
                      double complex *product) {
    const bp_dense_kernels *dense = inverse->manifold->dense;
    size_t count = inverse->manifold->element_count;
    dense->compute_inner_products(inverse->rank, count, inverse->terms, vector, inverse->coefficients);
    bp_scale_vector(inverse->rank, -1, inverse->coefficients);
    for (size_t n = 0; n < count; n++)
        product[n] = inverse->reciprocals[n] * vector[n];
    dense->add_weighted_rows(inverse->rank, count, inverse->terms, inverse->coefficients, product);
}

/* Sherman-Morrison update: each factor f subtracts q q^H, with q = R^-1 f / sqrt(1 + f^H R^-1 f). */
void bp_inverse_factorise(bp_covariance_inverse *inverse, const bp_sinr_objective *objective) {
    size_t count = inverse->manifold->element_count;
    for (size_t n = 0; n < count; n++)
        inverse->reciprocals[n] = objective->relative_noise[n] > 0
                                      ? 1 / (objective->noise_power * objective->relative_noise[n])
                                      : 0;
    for (inverse->rank = 0; inverse->rank < objective->rank; inverse->rank++) {
        const double complex *factor = objective->factors + inverse->rank * count;
        double complex *term = inverse->terms + inverse->rank * count;
        bp_inverse_apply(inverse, factor, term);
        double scale =
            1 / sqrt(1 + bp_max(bp_dot(2 * count, (const double *)factor, (const double *)term), 0));
        bp_scale_vector(count, scale, term);
    }
}

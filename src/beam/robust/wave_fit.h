/* Weighted subspace fitting by variable projection:
 *   data (M x K) = A(directions, array errors) S + residual.
 * Each entry of A (M x D) also has a random error, with its own variance for each wave. A row of the residual
 * then has the covariance S^T diag(variances) conj(S) + diag(noise_variances) = L L^H, and "weighted" means
 * multiplied by L^-1. Matrices are stored by
 * columns, except that `waveforms` holds the rows of S. */
#ifndef BP_BEAM_ROBUST_WAVE_FIT_H
#define BP_BEAM_ROBUST_WAVE_FIT_H

#include "beam/robust/array_errors.h"
#include "beam/robust/tuning.h"
#include "beam/scan/scan.h"

typedef struct bp_wave_fit {
    const bp_manifold *manifold;
    const bp_dense_kernels *dense;
    size_t element_count, capacity; /* `capacity` limits both K and D */
    bp_scan *scan;

    /* Input. */
    const bp_direction_space *space;
    double complex *gains; /* nominal, zero for dead elements */
    size_t live_count, column_count;
    double complex *data; /* (K, M): eigenvectors times sqrt(eigenvalue - noise power) */
    double column_energies[BP_MAX_SOURCES];
    double noise_variances[BP_MAX_SOURCES]; /* of one entry of each column, from sampling */

    /* Parameters. */
    size_t wave_count;
    double points[BP_MAX_SOURCES][2]; /* in `space` */
    const bp_array_errors *errors;    /* nullptr for the nominal array */
    double mismatch_variance;         /* the waves' mean variance, weighted by their powers */
    double complex *cholesky;         /* L, with rows of `capacity` and a reciprocal diagonal */
    bool is_diagonal;                 /* only its diagonal is set */

    /* Set by bp_update_fit. */
    double complex *responses, *basis; /* (D, M): A, and Q of A = Q R */
    double complex *triangle;          /* R, with rows of `capacity` and a reciprocal diagonal */
    double complex *waveforms;         /* (D, K) */
    double complex *residual;          /* (K, M) */
    double complex *weighted_waveforms, *weighted_residual;
    double residual_energies[BP_MAX_SOURCES];
    double chi_square; /* the energy of the weighted residual */
    double dof;        /* complex degrees of freedom of the residual */

    /* Set by bp_linearise_fit. */
    double complex *direction_jacobian;    /* (D x dimensions, M): dA, projected off the span of A */
    double complex *waveform_gram;         /* (D, D): conj(S) S^T, weighted */
    double complex *residual_correlations; /* (D, M): conj(S) residual, weighted */

    double *normal_matrix;
    double complex *scratch;
} bp_wave_fit;

/* The caller checks the arena. */
void bp_wave_fit_create(bp_wave_fit *fit, const bp_manifold *manifold, bp_arena *arena);

/* The response to a wave from `point`, without and with the fitted array errors. */
void bp_compute_nominal_response(const bp_wave_fit *fit, const double point[2], double complex *response);
void bp_compute_fitted_response(const bp_wave_fit *fit, const double point[2], double complex *response);

/* x^H y */
static inline double complex bp_compute_inner_product(const bp_dense_kernels *dense, size_t length,
                                                      const double complex *x, const double complex *y) {
    double complex product;
    dense->compute_inner_products(1, length, x, y, &product);
    return product;
}

/* |a^H b|^2 / (|a|^2 |b|^2) for two responses. */
double bp_correlate_responses(const bp_wave_fit *fit, const double complex *a, const double complex *b);

/* Returns the fraction of the energy of `response` a outside the span of the columns. Unless `coordinates` is
 * nullptr, writes a^H column / |column|^2 for each. */
double bp_project_on_columns(const bp_wave_fit *fit, const double complex *response,
                             double complex *coordinates);

/* The degrees of freedom by which a response with a fitted direction can miss that span. */
static inline double bp_count_outside_dof(const bp_wave_fit *fit) {
    return bp_max((double)(fit->live_count - fit->column_count) - 0.5 * (double)fit->manifold->dimensions, 0);
}

/* The degrees of freedom of one column's residual, kept positive. */
static inline double bp_count_column_dof(const bp_wave_fit *fit) {
    return bp_max(fit->dof, 0.5) / (double)fit->column_count;
}

/* Subtracts from `vector` its projection on `rank` orthonormal rows of `basis`, and writes the coefficients.
 */
void bp_remove_span(const bp_wave_fit *fit, size_t rank, const double complex *basis, double complex *vector,
                    double complex *coefficients);

/* The same for the span of A. */
void bp_remove_wave_span(const bp_wave_fit *fit, double complex *vector);

/* Solves for S at the current parameters. False if two waves have merged. */
bool bp_update_fit(bp_wave_fit *fit);

/* Replaces the directions and updates the fit. */
bool bp_set_fit_directions(bp_wave_fit *fit, size_t wave_count, const double (*points)[2]);

/* Chi-square test of the residual against the sampling noise. */
bool bp_has_significant_residual(const bp_wave_fit *fit);

/* Weights the columns as independent, with these variances. */
void bp_set_column_variances(bp_wave_fit *fit, const double *variances);

/* Estimates the waves' variances from the residual, and weights accordingly. */
void bp_update_fit_weights(bp_wave_fit *fit);

static inline const double complex *bp_get_wave_response(const bp_wave_fit *fit, size_t wave) {
    return fit->responses + wave * fit->element_count;
}

static inline const double complex *bp_get_waveform(const bp_wave_fit *fit, size_t wave) {
    return fit->waveforms + wave * fit->column_count;
}

static inline double bp_compute_wave_power(const bp_wave_fit *fit, size_t wave) {
    return bp_energy(fit->column_count, bp_get_waveform(fit, wave));
}

/* Wald statistic of one wave's waveform against zero; without the wave it is chi-square with K degrees. */
double bp_compute_wald_statistic(const bp_wave_fit *fit, size_t wave);

/* Gauss-Newton on the directions: refine_directions.c. */

static inline size_t bp_count_direction_parameters(const bp_wave_fit *fit) {
    return fit->wave_count * fit->manifold->dimensions;
}

/* The derivative of a wave's response along one axis of `space`, per grid step. */
void bp_differentiate_direction(const bp_wave_fit *fit, size_t wave, size_t axis, double complex *derivative);

void bp_linearise_fit(bp_wave_fit *fit);

/* J^H x for the direction parameters, where `correlations` is to x as `residual_correlations` is to the
 * residual. */
void bp_apply_direction_adjoint(const bp_wave_fit *fit, const double complex *correlations,
                                double complex *products);

/* Writes the block Re(J^H J) of the direction parameters. */
void bp_fill_direction_block(const bp_wave_fit *fit, double *matrix, size_t stride);

/* Moves the directions by `fraction` of `step`, limited to max_direction_step. Returns the fraction used. */
double bp_step_directions(bp_wave_fit *fit, const double *step, double fraction);

/* Iterates until the predicted reduction of chi-square, normalised to its degrees of freedom, is below
 * `tolerance`. */
void bp_refine_directions(bp_wave_fit *fit, double tolerance);

/* Inverts the Gauss-Newton matrix into `normal_matrix`, which is then twice the directions' covariance in
 * grid steps. False if it is singular. */
bool bp_invert_direction_block(bp_wave_fit *fit);

static inline double bp_get_direction_variance(const bp_wave_fit *fit, size_t wave, size_t axis) {
    size_t stride = bp_get_dense_stride(bp_count_direction_parameters(fit));
    return fit->normal_matrix[(wave * fit->manifold->dimensions + axis) * (stride + 1)] / 2;
}

#endif

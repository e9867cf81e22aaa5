/* The block for a smooth frequency response, such as a pulse shape or a window. With Legendre polynomials P_i
 * over the band, the paths are multiplied by (1 + sum c_i P_i)^2, and the noise power by exp(sum w_i P_i).
 * The square can follow a response down to zero, which the exponential of a polynomial cannot. */
#include "linalg/cholesky.h"
#include "paths/selection/block.h"

constexpr size_t response_terms = 9;
constexpr size_t noise_terms = 5;
constexpr double min_response = 1e-3;
constexpr double max_split_taps = 2.5;

static size_t count_values(const bp_estimator *estimator) {
    return estimator->link.band.count >= 2 * (response_terms + noise_terms) ? response_terms + noise_terms
                                                                            : 0;
}

/* Bonnet's recursion at one tone. */
static void evaluate_legendre(const bp_band *band, size_t tone, double values[response_terms]) {
    double x = (band->freq_hz[tone] - band->centre_hz) / (band->freq_hz[band->count - 1] - band->centre_hz);
    values[0] = 1;
    values[1] = x;
    for (size_t i = 2; i < response_terms; i++)
        values[i] = (2 - 1.0 / (double)i) * x * values[i - 1] - (1 - 1.0 / (double)i) * values[i - 2];
}

static double compute_response(const double *coefficients, const double *legendre) {
    return bp_square(1 + bp_dot(response_terms, coefficients, legendre)) + min_response;
}

static bool could_split(const bp_clean_state *state, const bp_path_estimate *parent,
                        const bp_path_estimate *child) {
    return fabs(bp_compute_delay_difference(&state->estimator->link.band, &parent->parameters,
                                            &child->parameters)) < max_split_taps &&
           bp_is_same_direction(state, parent, child);
}

/* Weighted least squares in the Legendre basis. */
typedef struct polynomial_fit {
    size_t size;
    double normal[response_terms * response_terms], step[response_terms];
} polynomial_fit;

static void add_observation(polynomial_fit *fit, const double *legendre, double weight,
                            double weighted_error) {
    for (size_t i = 0; i < fit->size; i++) {
        fit->step[i] += weighted_error * legendre[i];
        for (size_t j = 0; j <= i; j++)
            fit->normal[i * fit->size + j] += weight * legendre[i] * legendre[j];
    }
}

/* Adds the solution to `coefficients`. A slight ridge keeps it finite where gaps leave terms undetermined. */
static void apply_step(polynomial_fit *fit, double *coefficients) {
    double ridge = 1e-6 * fit->normal[0];
    for (size_t i = 0; i < fit->size; i++)
        fit->normal[i * fit->size + i] += ridge;
    if (!bp_cholesky_factor(fit->normal, fit->size))
        return;
    bp_cholesky_solve(fit->normal, fit->size, fit->step);
    for (size_t i = 0; i < fit->size; i++)
        coefficients[i] += fit->step[i];
}

/* Gauss-Newton steps for the response and Fisher scoring for the noise, both on the sums at the present
 * values. */
static void update_response(const bp_clean_state *state, [[maybe_unused]] const bp_factor_sums *channels,
                            const bp_factor_sums *tones, bp_block_estimate *estimate) {
    constexpr int step_count = 3;
    const bp_band *band = &state->estimator->link.band;
    double *response = estimate->values, *noise = response + response_terms,
           initial[response_terms + noise_terms];
    double residual_energy = state->criterion.min_energy, legendre[response_terms];
    for (size_t i = 0; i < BP_COUNT(initial); i++)
        initial[i] = estimate->values[i];
    for (size_t k = 0; k < band->count; k++)
        residual_energy += tones[k].residual_energy;
    double mean_power = residual_energy / (double)state->residual.sample_count,
           min_power = state->criterion.min_energy / (double)state->residual.sample_count;
    for (int step = 0; step < step_count; step++) {
        polynomial_fit response_fit = {.size = response_terms}, noise_fit = {.size = noise_terms};
        for (size_t k = 0; k < band->count; k++) {
            evaluate_legendre(band, k, legendre);
            double previous = compute_response(initial, legendre),
                   ratio = compute_response(response, legendre) / previous;
            double derivative = 2 * (1 + bp_dot(response_terms, response, legendre)) / previous,
                   energy = tones[k].model_energy;
            add_observation(&response_fit, legendre, energy * derivative * derivative,
                            derivative * (creal(tones[k].correlation) + energy * (1 - ratio)));
            /* What the response now explains is not noise. */
            double count = tones[k].sample_count,
                   explained = state->noise.diffuse.is_active
                                   ? 0
                                   : (ratio - 1) * (2 * creal(tones[k].correlation) - energy * (ratio - 1));
            double expected = mean_power * exp(bp_dot(noise_terms, noise, legendre) -
                                               bp_dot(noise_terms, initial + response_terms, legendre));
            double observed =
                (bp_max(tones[k].residual_energy - explained, 0) + count * min_power) / expected;
            add_observation(&noise_fit, legendre, count, bp_min(observed - count, 3 * count));
        }
        apply_step(&response_fit, response);
        if (step > 0)
            apply_step(&noise_fit, noise);
    }
    /* The response gets unit mean square, and the noise spectrum unit geometric mean, which keeps det R. */
    double square_sum = 0, log_sum = 0;
    for (size_t k = 0; k < band->count; k++) {
        evaluate_legendre(band, k, legendre);
        square_sum += tones[k].sample_count * bp_square(compute_response(response, legendre));
        log_sum += tones[k].sample_count * bp_dot(noise_terms, noise, legendre);
    }
    double scale = pow(square_sum / (double)state->residual.sample_count, -0.25);
    for (size_t i = 0; i < response_terms; i++)
        response[i] = (response[i] + (i == 0)) * scale - (i == 0);
    noise[0] -= log_sum / (double)state->residual.sample_count;
    estimate->parameter_count = response_terms + noise_terms - 2;
}

static void apply_response(const bp_estimator *estimator, const double *values, bp_factors *factors,
                           bp_block_effects *effects) {
    const bp_band *band = &estimator->link.band;
    for (size_t k = 0; k < band->count; k++) {
        double legendre[response_terms];
        evaluate_legendre(band, k, legendre);
        double response = compute_response(values, legendre),
               log_noise = bp_clamp(bp_dot(noise_terms, values + response_terms, legendre), -20, 20);
        factors->tones[k] *= response;
        factors->tone_noise_rms[k] = exp(log_noise / 2);
        effects->response_variance += bp_square(response - 1) / (double)band->count;
        effects->noise_excess += expm1(log_noise) / (double)band->count;
    }
}

const bp_block bp_response_block = {true, count_values, could_split, update_response, apply_response};

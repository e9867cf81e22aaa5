/* Constants and formulas common to the CPU and GPU implementations of CLEAN. */
#ifndef BP_PATHS_FORMULAS_H
#define BP_PATHS_FORMULAS_H

#include "core/scalar.h"

/* 1 / 0.81: two adjacent taps hold at least 81% of the energy of a path between them. */
constexpr float bp_max_straddle_loss = 1.24F;

/* Above this squared correlation with a path, a beam may be its alias or differ only by straddle loss. */
constexpr double bp_min_alias_correlation = 0.6;

/* Upper bound on the ratio of a fitted path's energy to its coarse peak. */
constexpr double bp_max_coarse_loss = 1.5;

/* Typical peak-to-mean ratio of the leakage from missing tones into one tap and its derivative. */
constexpr double bp_sidelobe_peak_to_mean = 4;

/* Half-width in taps of the half-tap interpolator, which retains 93% of a path's energy. */
constexpr int bp_half_tap_radius = 3;

/* sinc(k + 1/2), scaled to unit norm to preserve the noise power. */
BP_HOST_DEVICE static inline float bp_get_half_tap_weight(int k) {
    return (k % 2 ? -0.659F : 0.659F) / (float)(2 * k + 1);
}

/* The gate row of the tap at `offset` from the gate's first, or -1. The tap equals that row times `*sign`. */
BP_HOST_DEVICE static inline long bp_find_tap_row(long offset, long count, bool circular, bool alternates,
                                                  float *sign) {
    *sign = 1;
    if (offset >= 0 && offset < count)
        return offset;
    if (!circular)
        return -1;
    long wraps = (offset - (offset < 0 ? count - 1 : 0)) / count;
    *sign = wraps % 2 && alternates ? -1 : 1;
    return offset - wraps * count;
}

/* The gate row nearest to the tap at `offset` from the gate's first. */
BP_HOST_DEVICE static inline long bp_find_nearest_row(long offset, long count, bool circular) {
    float sign = 0;
    long row = bp_find_tap_row(offset, count, circular, false, &sign);
    return row >= 0 ? row : offset < 0 ? 0 : count - 1;
}

/* Upper bound on the sidelobe power in an FFT bin from paths in the gate, per unit of the bin's leakage. */
BP_HOST_DEVICE static inline float bp_bound_sidelobe_power(double gate_energy, size_t period) {
    return (float)(0.75 * gate_energy * (double)period);
}

/* Chi-square quantile of one tap's noise power summed over channels, for a tail probability near 1e-6. */
BP_HOST_DEVICE static inline double bp_compute_noise_quantile(double mean, double channels) {
    return mean * (1 + 5 / sqrt(channels) + 9 / channels);
}

/* The noise floor is an iteratively censored mean of the delay profile, without the taps above the 1e-4
 * noise quantile. It has converged when an iteration scales the threshold by more than the ratio below. */
constexpr int bp_max_censoring_iterations = 16;
constexpr float bp_censoring_convergence_ratio = 0.95F;

BP_HOST_DEVICE static inline float bp_compute_censoring_factor(float channels) {
    return 1 + 3.7F / sqrtf(channels) + 4.5F / channels;
}

BP_HOST_DEVICE static inline double bp_compute_residual_dof(double samples, double fitted_dof) {
    return bp_max(samples - fitted_dof, 1e-3);
}

/* difference^T curvature difference: the mean square phase across an aperture, in rad^2. */
BP_HOST_DEVICE static inline double bp_compute_mean_square_phase(const double curvature[3][3],
                                                                 const double difference[3]) {
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += difference[i] * bp_dot3(curvature[i], difference);
    return sum;
}

/* Minimum delay separation of two paths over all channels. `array_phase` sums both mean square phases. */
BP_HOST_DEVICE static inline double bp_compute_min_tap_separation(double taps, double array_phase,
                                                                  double taps_per_wavelength) {
    return bp_max(fabs(taps) - sqrt(array_phase) * taps_per_wavelength / (2 * M_PI), 0);
}

/* Envelope of the squared correlation of two paths over uniform tones, given their mean square phase. */
BP_HOST_DEVICE static inline double bp_compute_delay_envelope(double phase) { return 1 / (1 + 3 * phase); }

/* Upper bound on the squared correlation of two responses and their derivatives along one axis. `exact` and
 * `derivative` come from compute_array_factor, and `phase` is the mean square phase. */
BP_HOST_DEVICE static inline double bp_bound_correlation(double exact, double derivative, double phase,
                                                         double min_bound) {
    return bp_max(bp_max(bp_min(exact + derivative / (phase + 1e-9), 1), 1 / (1 + phase)), min_bound);
}

BP_HOST_DEVICE static inline double bp_compute_phase_distance(const double curvature[3][3], const double a[3],
                                                              const double b[3]) {
    const double difference[3] = {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
    return bp_compute_mean_square_phase(curvature, difference);
}

BP_HOST_DEVICE static inline bool bp_is_in_main_lobe(const double curvature[3][3], const double a[3],
                                                     const double b[3]) {
    return bp_compute_phase_distance(curvature, a, b) < 2;
}

#endif

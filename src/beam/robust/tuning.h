/* Every tuning constant and limit of the robust estimate. M is the number of elements, N of snapshots, K of
 * signal eigenvalues and D of fitted plane waves. */
#ifndef BP_BEAM_ROBUST_TUNING_H
#define BP_BEAM_ROBUST_TUNING_H

#include "core/scalar.h"

/* Hypothesis tests. */

/* -ln of the false-alarm probability of every chi-square test. */
constexpr double false_alarm_exponent = 5;
/* A fit with fewer complex degrees of freedom can reach the noise level with wrong directions. */
constexpr double min_validating_dof = 8;

/* Approximate quantile exp(-exponent) of the sum of `dof` unit exponential variables (Laurent and Massart).
 */
static inline double bp_compute_test_threshold(double dof, double exponent) {
    return dof + sqrt(2 * bp_max(dof - 1, 0) * exponent) + exponent;
}

/* Noise and model order. */

/* Receiver noise powers differ by up to this ratio, so no smaller eigenvalue ratio counts as a source. */
constexpr double min_source_eigenvalue_ratio = 2;
/* The least RMS relative deviation of one element's noise power, which perturbs weak eigenvectors. */
constexpr double noise_power_deviation = 0.2;
/* Standard normal deviate for the lower confidence limit of a noise estimate. */
constexpr double noise_confidence_deviate = 3.4;
/* Standard deviations added to the noise power when it weights the fit. */
constexpr double noise_margin_deviate = 1.5;
/* A fit to the snapshots themselves must leave at most this fraction of the eigenvalues' noise estimate. */
constexpr double max_snapshot_fit_noise_ratio = 1.0 / 3;
/* Keeps the estimate of N finite for an exact covariance. */
constexpr double max_snapshot_count = 1e6;
/* The equalised covariance is tried if the element powers span more than this ratio. */
constexpr double max_uniform_power_ratio = 1.6;
/* For a covariance with unknown N: the lowest eigenvalues are noise only if at least
 * min_noise_eigenvalue_count lie below a gap of this ratio, or twice as many have at most this squared
 * coefficient of variation. Otherwise N is at least default_snapshots_per_element M. */
constexpr double min_eigenvalue_gap = 8;
constexpr size_t min_noise_eigenvalue_count = 4;
constexpr double max_noise_dispersion = 0.7;
constexpr double default_snapshots_per_element = 30;

/* Direction search. */

/* Local maxima down to this fraction of the highest are candidates for the next wave. */
constexpr double min_candidate_peak_ratio = 0.5;
/* A MUSIC peak with this fraction of its response in the signal subspace is accepted without a refit. */
constexpr double min_subspace_fraction = 0.9;
/* Squared correlation above which two responses are aliases of each other. */
constexpr double alias_correlation = 0.995;
/* Squared correlation of two waveforms above which the weaker wave is searched for again. */
constexpr double max_waveform_correlation = 0.2;
/* Forward selection stops this many detection thresholds below its best score. */
constexpr double max_score_deficit = 1.5;
/* Limit on the waves' summed power over the data's power. Beyond it, two waves cancel each other. */
constexpr double max_cancellation_ratio = 8;
/* Gauss-Newton stops at a predicted chi-square reduction below these: during the search, and at its end. */
constexpr double coarse_fit_tolerance = 10;
constexpr double fine_fit_tolerance = 0.3;
/* Largest Gauss-Newton step of a direction, in grid steps. */
constexpr double max_direction_step = 1.5;

/* The weight of the pooled variance in each wave's own, in degrees of freedom. */
constexpr double pooled_variance_dof = 0.5;

/* Self-calibration. */

/* The calibration has converged when an iteration leaves this fraction of the mismatch variance. */
constexpr double converged_mismatch_ratio = 0.8;
/* It is kept if it leaves less than this fraction of the initial mismatch variance. */
constexpr double max_calibrated_mismatch_ratio = 0.5;
/* Relative power of a response error that is too large to linearise, or to call a plane wave. */
constexpr double gross_mismatch = 0.1;
/* Squared correlation of two responses half a first-null distance apart on a uniform line: (2 / pi)^2. */
constexpr double main_lobe_correlation = 0.4;
/* Element pairs up to this multiple of the smallest distance share a coupling coefficient. */
constexpr double neighbour_distance_ratio = 1.1;

/* Polarity is tested if the residual's fraction exceeds this over M. One inverted element leaves 4 / M, of
 * which the directions can absorb most. */
constexpr double min_inverted_residual = 0.25;
/* Inverted elements must reduce the residual to this fraction. */
constexpr double max_inverted_residual_ratio = 0.15;

/* Separation of the desired source. */

/* Prior relative variance of a response, with the weight of one measured degree of freedom. */
constexpr double prior_response_variance = 0.01;
/* The largest relative variance that a response can have and still belong to its direction. */
constexpr double max_response_variance = 1;
/* A direction with a larger variance, in grid steps squared, is not determined by the data. */
constexpr double max_direction_variance = 0.05;
/* Diagonal loading, relative to the noise power, where an undetected desired source may be in the data. */
constexpr double fallback_loading = 10;
/* A nulled source within this multiple of the look tolerance may be the desired one. */
constexpr double near_tolerance_ratio = 1.75;
/* A source within this multiple is at the look direction, so no other competes with it. */
constexpr double central_tolerance_ratio = 0.25;
/* The frame is flagged if the unwanted output power has a larger relative standard deviation. */
constexpr double max_output_uncertainty = 0.5;

/* Limits on time and memory. */

constexpr size_t BP_MAX_SOURCES = 32;
constexpr size_t BP_MAX_INVERTED = 3;
constexpr int max_fit_iterations = 14;
/* Each element is tried with inverted polarity up to this many, or three times as many if one of them opposes
 * the fit. On larger arrays only that one is. */
constexpr size_t max_exhaustive_polarity_elements = 8;
/* Sizes of the normal equations in full and in reduced form. */
constexpr size_t max_full_equations = 1280;
constexpr size_t max_reduced_equations = 512;
/* Snapshots used for second-order blind identification, at first and at most; and the blocks that estimate
 * its variances. */
constexpr size_t initial_temporal_snapshots = 256;
constexpr size_t max_temporal_snapshots = 2048;
constexpr size_t variance_block_count = 16;

#endif

/* Ratio estimators over independent frames, with 95% confidence intervals. */
#ifndef BP_EVALUATION_RATIO_ESTIMATOR_H
#define BP_EVALUATION_RATIO_ESTIMATOR_H

/* Accumulators for the ratio estimator R = sum(value) / sum(count). Zero-initialise before use. */
typedef struct bp_ratio {
    double frame_count, value_sum, count_sum, value_square_sum, cross_sum, count_square_sum;
} bp_ratio;

/* Adds one frame. With `count` 1 in every frame, R is the arithmetic mean. */
void bp_ratio_add(bp_ratio *ratio, double value, double count);

static inline double bp_ratio_get_mean(const bp_ratio *ratio) { return ratio->value_sum / ratio->count_sum; }

/* Delta-method variance, n / (n - 1) * sum((value - R count)^2) / sum(count)^2 for n frames, and the
 * half-width of the confidence interval. Both are NaN for n < 2. */
double bp_ratio_get_variance(const bp_ratio *ratio);
double bp_ratio_get_half_width(const bp_ratio *ratio);

/* Wilson score interval for a `proportion` of `trial_count` independent trials. */
void bp_compute_wilson_interval(double proportion, double trial_count, double *low, double *high);

#endif

#include "evaluation/ratio_estimator.h"

#include "core/scalar.h"

constexpr double z_95 = 1.96;

void bp_ratio_add(bp_ratio *ratio, double value, double count) {
    ratio->frame_count++;
    ratio->value_sum += value;
    ratio->count_sum += count;
    ratio->value_square_sum += value * value;
    ratio->cross_sum += value * count;
    ratio->count_square_sum += count * count;
}

double bp_ratio_get_variance(const bp_ratio *ratio) {
    if (ratio->frame_count < 2)
        return NAN;
    double mean = bp_ratio_get_mean(ratio);
    double rss =
        ratio->value_square_sum - 2 * mean * ratio->cross_sum + mean * mean * ratio->count_square_sum;
    return bp_max(0, rss) / bp_square(ratio->count_sum) * ratio->frame_count / (ratio->frame_count - 1);
}

double bp_ratio_get_half_width(const bp_ratio *ratio) { return z_95 * sqrt(bp_ratio_get_variance(ratio)); }

void bp_compute_wilson_interval(double proportion, double trial_count, double *low, double *high) {
    double k = z_95 * z_95 / trial_count, centre = (proportion + k / 2) / (1 + k);
    double half_width = sqrt(k * proportion * (1 - proportion) + k * k / 4) / (1 + k);
    *low = centre - half_width;
    *high = centre + half_width;
}

/* Fits the delay profile of diffuse multipath by Fisher scoring. A tap's power is a mean of exponential
 * variables, so the negative log-likelihood is proportional to the sum over taps of log(model) + power /
 * model. */
#include "linalg/cholesky.h"
#include "paths/residual/noise.h"
#include <string.h>

constexpr int unknown_count = BP_TAIL_UNKNOWNS;
constexpr size_t min_tap_count = 12;
constexpr double max_decay = 2; /* nepers per tap */

typedef struct delay_profile {
    const float *power; /* relative to the noise floor */
    size_t count;
    bool circular;
    const bp_profile_kernels *kernels;
    float *model;
} delay_profile;

typedef struct tail_estimate {
    size_t onset;
    double logs[unknown_count];
    double cost;
} tail_estimate;

/* Sets the cost, and writes the scoring step from `estimate`. */
static void evaluate_estimate(const delay_profile *profile, tail_estimate *estimate,
                              double step[unknown_count]) {
    constexpr double min_information = 1e-3; /* for an unknown that the taps do not determine */
    const double *logs = estimate->logs;
    bp_tail tail = {profile->count,
                    estimate->onset,
                    profile->circular,
                    expf((float)logs[BP_WHITE]),
                    expf((float)logs[BP_PEAK]),
                    expf((float)logs[BP_DECAY])};
    bp_tail_score score;
    profile->kernels->score_tail(&tail, profile->power, 1, profile->model, &score);
    estimate->cost = score.cost;
    for (int i = 0; i < unknown_count; i++) {
        step[i] = score.negative_gradient[i];
        score.information[i * unknown_count + i] += min_information;
    }
    if (bp_cholesky_factor(score.information, unknown_count))
        bp_cholesky_solve(score.information, unknown_count, step);
}

/* Fisher scoring with backtracking, at a fixed onset. */
static tail_estimate refine_estimate(const delay_profile *profile, tail_estimate best, int max_iterations) {
    constexpr double tolerance = 0.02;
    constexpr double max_log_step = 1.5;
    double step[unknown_count], next_step[unknown_count], length = 1, count = (double)profile->count;
    evaluate_estimate(profile, &best, step);
    for (int iteration = 0; iteration < max_iterations && length > 0.1; iteration++) {
        tail_estimate trial = best;
        double *logs = trial.logs;
        for (int i = 0; i < unknown_count; i++)
            logs[i] += length * bp_clamp(step[i], -max_log_step, max_log_step);
        logs[BP_DECAY] = bp_clamp(logs[BP_DECAY], log(2 / count), log(max_decay));
        /* White noise far below the end of the tail cannot be measured. */
        logs[BP_WHITE] = bp_max(logs[BP_WHITE], logs[BP_PEAK] - bp_min(exp(logs[BP_DECAY]) * count + 1, 30));
        evaluate_estimate(profile, &trial, next_step);
        if (!(trial.cost < best.cost)) {
            length /= 3;
            continue;
        }
        bool has_converged = best.cost - trial.cost < tolerance;
        best = trial;
        memcpy(step, next_step, sizeof step);
        if (has_converged)
            break;
    }
    return best;
}

/* Starts from the `width` adjacent taps with the most power, extended back to where the profile rises.
 * Returns false if they do not exceed the floor. */
static bool initialise_estimate(const delay_profile *profile, size_t width, tail_estimate *start) {
    constexpr double onset_fraction = 0.15;
    const float *power = profile->power;
    size_t count = profile->count, end = profile->circular ? count + width - 1 : count;
    double sum = 0, max_sum = 0, excess = 0;
    for (size_t row = 0; row < end; row++) {
        sum += power[row < count ? row : row - count] - (row >= width ? power[row - width] : 0);
        excess += row < count ? power[row] - 1 : 0;
        if (row + 1 >= width && sum > max_sum) {
            max_sum = sum;
            start->onset = row + 1 - width;
        }
    }
    double peak = max_sum / (double)width - 1;
    for (size_t steps = 0; steps < count / 2 && (profile->circular || start->onset > 1); steps++) {
        size_t earlier = (start->onset + count - 1) % count;
        if (power[earlier] + power[(earlier + count - 1) % count] < 2 * (1 + onset_fraction * peak))
            break;
        start->onset = earlier;
    }
    start->logs[BP_PEAK] = log(peak);
    start->logs[BP_DECAY] = log(bp_clamp(peak / bp_max(excess, 1e-9), 2 / (double)count, 1));
    return peak > 0;
}

/* Moves the onset each way until two moves in a row fail. */
static tail_estimate search_onset(const delay_profile *profile, tail_estimate best) {
    for (int is_later = 0; is_later < 2; is_later++) {
        tail_estimate trial = best;
        for (int failure_count = 0; failure_count < 2;) {
            if (!profile->circular && trial.onset == (is_later ? profile->count - 1 : 0))
                break;
            trial.onset = (trial.onset + (is_later ? 1 : profile->count - 1)) % profile->count;
            trial = refine_estimate(profile, trial, 1);
            failure_count = trial.cost < best.cost ? 0 : failure_count + 1;
            best = failure_count ? best : trial;
        }
    }
    return refine_estimate(profile, best, 4);
}

static bool is_circular(const bp_gate *gate, size_t tap_count) {
    return gate->circular && tap_count == gate->axis.count;
}

bp_diffuse bp_fit_diffuse(bp_noise_model *noise, const bp_residual *residual, bool covers_span,
                          double min_power) {
    constexpr double samples_per_level = 64; /* measure a power to about an eighth */
    const bp_gate *gate = residual->gate;
    const bp_band *band = &residual->preprocessor->link->band;
    size_t first = covers_span ? 0 : noise->first_row,
           count = covers_span ? gate->axis.count : noise->row_count;
    /* Beyond their unambiguous span, uneven tones repeat the profile, which the model does not. */
    double span_taps = bp_max(band->span_m, band->range_m[1] - band->range_m[0]) / band->tap_m;
    if (span_taps + 1 < (double)count) {
        double centre =
            (band->range_m[0] + band->range_m[1]) / 2 / band->tap_m - (double)gate->axis.first_tap;
        first = (size_t)bp_clamp(centre - span_taps / 2, 0, (double)gate->axis.count - span_taps);
        count = (size_t)span_taps;
    }
    double unit = noise->floor_power + min_power, channels = (double)residual->active_channel_count;
    float *power = noise->scratch + bp_round_up(count, BP_MAX_LANES);
    for (size_t row = 0; row < count; row++)
        power[row] = (float)((residual->power[first + row] / channels + min_power) / unit);
    delay_profile profile = {power, count, is_circular(gate, count), residual->preprocessor->profile_kernels,
                             noise->scratch};
    tail_estimate fit = {};
    size_t width = (size_t)bp_max(bp_min(samples_per_level / channels, (double)count / 4), 3);
    long first_tap = gate->axis.first_tap + (long)first;
    if (count < min_tap_count)
        return (bp_diffuse){};
    /* A profile without a tail can still be coloured in space. */
    if (!initialise_estimate(&profile, width, &fit))
        return (bp_diffuse){true, unit, 1e-3 * unit, 1 / (double)count, first_tap, first_tap, count};
    fit = search_onset(&profile, refine_estimate(&profile, fit, 20));
    return (bp_diffuse){true,
                        unit * exp(fit.logs[BP_WHITE]),
                        unit * exp(fit.logs[BP_PEAK]),
                        exp(fit.logs[BP_DECAY]),
                        first_tap + (long)fit.onset,
                        first_tap,
                        count};
}

void bp_noise_set_diffuse(bp_noise_model *noise, const bp_residual *residual, const bp_diffuse *diffuse) {
    const bp_gate *gate = residual->gate;
    noise->diffuse = *diffuse;
    noise->log_determinant = 0;
    noise->is_stale = true;
    for (size_t row = 0; row < bp_round_up(gate->axis.count, BP_MAX_LANES); row++)
        noise->shape[row] = 1;
    if (!diffuse->is_active)
        return;
    bp_tail tail = {diffuse->tap_count,
                    (size_t)(diffuse->onset_tap - diffuse->first_tap),
                    is_circular(gate, diffuse->tap_count),
                    1,
                    (float)(diffuse->peak / diffuse->white),
                    (float)diffuse->decay};
    residual->preprocessor->profile_kernels->score_tail(&tail, noise->shape, 1, noise->scratch,
                                                        &(bp_tail_score){});
    for (size_t i = 0; i < diffuse->tap_count; i++) {
        size_t row =
            (size_t)(diffuse->first_tap - gate->axis.first_tap) + i; /* wraps if it is before the gate */
        if (row < gate->axis.count)
            noise->shape[row] = noise->scratch[i];
        if (row - noise->first_row < noise->row_count)
            noise->log_determinant += noise->samples_per_tap * logf(noise->scratch[i]);
    }
}

/* The power per channel at `tap` after a Hann window over the tones, scaled so that white noise keeps its
 * power. */
static double compute_windowed_power(const bp_residual *residual, long tap) {
    const bp_channel_buffer *taps = &residual->taps;
    size_t offsets[3], plane_size = bp_get_plane_size(taps->axis);
    float weights[3] = {0.5F, 1, 0.5F};
    for (int i = 0; i < 3; i++) {
        float sign;
        long row = bp_residual_find_row(residual, tap + i - 1, &sign);
        weights[i] *= row < 0 ? 0 : sign;
        offsets[i] = row < 0 ? 0 : (size_t)row * taps->layout->width;
    }
    double power = 0;
    for (size_t channel = 0; channel < taps->layout->channel_count; channel++)
        for (const float *x = bp_buffer_get_channel(taps, channel), *end = x + 2 * plane_size; x < end;
             x += plane_size)
            power += bp_square(weights[0] * x[offsets[0]] + weights[1] * x[offsets[1]] +
                               weights[2] * x[offsets[2]]);
    return power / 1.5 / (double)residual->active_channel_count;
}

/* The window removes the sidelobes, whose second moment is unbounded, and adds a variance of 1/3. Each tap's
 * excess over the white noise is weighted by the Wiener gain of the fitted tail, so that far taps add no
 * noise. */
void bp_compute_diffuse_moments(const bp_noise_model *noise, const bp_residual *residual, double *mean_tap,
                                double *variance) {
    constexpr long leading_taps = 3;
    constexpr double min_weight = 1e-2;
    const bp_diffuse *diffuse = &noise->diffuse;
    double sums[3] = {};
    for (long offset = -leading_taps; offset + leading_taps < (long)diffuse->tap_count; offset++) {
        double tail = diffuse->peak * exp(-diffuse->decay * bp_max((double)(offset - leading_taps), 0));
        double weight = tail / (tail + diffuse->white / noise->samples_per_tap);
        if (weight < min_weight || (!residual->gate->circular &&
                                    diffuse->onset_tap + offset >=
                                        residual->gate->axis.first_tap + (long)residual->gate->axis.count))
            break;
        double excess =
            weight * (compute_windowed_power(residual, diffuse->onset_tap + offset) - diffuse->white);
        for (int order = 0; order < 3; order++, excess *= (double)offset)
            sums[order] += excess;
    }
    double mean = sums[0] > 0 ? sums[1] / sums[0] : 1 / diffuse->decay;
    *mean_tap = (double)diffuse->onset_tap + mean;
    *variance = sums[0] > 0 ? bp_max(sums[2] / sums[0] - mean * mean - 1.0 / 3, 0) : mean * mean;
}

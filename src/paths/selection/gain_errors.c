/* The block for errors in the elements' complex gains, as uncalibrated chains and gain control cause. Its
 * values are log-gains without the common gain and the part of a phase tilt that the paths' gains and
 * directions represent. */
#include "linalg/cholesky.h"
#include "linalg/dense.h"
#include "paths/selection/block.h"

constexpr double min_gain = 0.01; /* lets an element without signal recover */

typedef struct gain_axis {
    size_t count;
    double complex *log_gains;
    const bp_factor_sums *sums;
    size_t stride, sum_count; /* sums[i] belongs to index i / stride % count */
    size_t tilt_count;
    const bp_array *array;
    double tangents[2][3];
} gain_axis;

/* Squared deviations and degrees of freedom of the log-amplitudes and of the phases. */
typedef struct gain_scatter {
    double squares[2], dof[2];
} gain_scatter;

static bp_factor_sums get_sums(const gain_axis *axis, size_t index) {
    bp_factor_sums total = {};
    for (size_t first = index * axis->stride; first < axis->sum_count; first += axis->count * axis->stride) {
        for (const bp_factor_sums *sums = axis->sums + first; sums < axis->sums + first + axis->stride;
             sums++) {
            total.correlation += sums->correlation;
            total.model_energy += sums->model_energy;
        }
    }
    return total;
}

/* The regressors of the phase at `index`: 1, and the coordinate along each tilt. */
static void get_regressors(const bp_link *link, const gain_axis *axis, size_t index, double regressors[3]) {
    regressors[0] = 1;
    for (size_t d = 0; d < axis->tilt_count; d++)
        regressors[1 + d] = bp_dot3(axis->array->positions[index], axis->tangents[d]) / link->wavelength_m;
}

/* A change of direction mimics a phase tilt, except for the fraction rho of its energy that beam squint sets
 * apart. So with the paths refitted, least squares recovers only rho times the missing tilt in one `step`.
 * This is the Newton step, shrunk by the prior and toward 0 where rho is within the precision of the paths'
 * fit. */
static double update_tilt(const bp_link *link, double tilt, double step, double relative_ridge) {
    constexpr double precision = 2e-3;
    double rho = bp_compute_bandwidth_variance(link);
    return (rho * tilt + step) * rho / (rho * (rho + relative_ridge) + bp_square(precision));
}

/* Least-squares gains, shrunk toward 1 by `ridge`, then freed of their mean amplitude, their mean phase and
 * the tilt that the paths' directions represent. The rest of the tilt is refitted only under white noise. */
static gain_scatter update_axis(const bp_link *link, const gain_axis *axis, double ridge, bool is_white) {
    size_t size = 1 + axis->tilt_count;
    double normal[9] = {}, fit[3] = {}, tilts[3] = {}, regressors[3], amplitude_sum = 0, active_count = 0;
    for (size_t n = 0; n < axis->count; n++) {
        bp_factor_sums sums = get_sums(axis, n);
        if (sums.model_energy == 0)
            continue;
        double complex gain = cexp(axis->log_gains[n]);
        double unit_energy = sums.model_energy / bp_power(gain), previous_phase = cimag(axis->log_gains[n]);
        gain =
            (unit_energy * gain * (1 + sums.correlation / sums.model_energy) + ridge) / (unit_energy + ridge);
        double amplitude = bp_max(bp_magnitude(gain), min_gain), weight = unit_energy * amplitude * amplitude;
        axis->log_gains[n] = CMPLX(log(amplitude), carg(gain));
        amplitude_sum += amplitude;
        active_count++;
        get_regressors(link, axis, n, regressors);
        for (size_t i = 0; i < size; i++) {
            fit[i] += weight * regressors[i] * carg(gain);
            tilts[i] += weight * regressors[i] * previous_phase;
            for (size_t j = 0; j <= i; j++)
                normal[i * size + j] += weight * regressors[i] * regressors[j] * (i == j ? 1 + 1e-9 : 1);
        }
    }
    double relative_ridge = ridge * active_count / normal[0];
    if (bp_cholesky_factor(normal, size)) {
        bp_cholesky_solve(normal, size, fit);
        bp_cholesky_solve(normal, size, tilts);
    } else {
        size = 0;
    }
    tilts[0] = 0;
    for (size_t i = 1; i < size; i++)
        tilts[i] = update_tilt(link, tilts[i], is_white ? fit[i] - tilts[i] : 0, relative_ridge);
    gain_scatter scatter = {
        .dof = {bp_max(active_count - 1, 0), bp_max(active_count - 1 - (double)axis->tilt_count, 0)}};
    for (size_t n = 0; n < axis->count; n++) {
        if (get_sums(axis, n).model_energy == 0)
            continue;
        get_regressors(link, axis, n, regressors);
        axis->log_gains[n] -= CMPLX(log(amplitude_sum / active_count), bp_dot(size, fit, regressors));
        double amplitude = exp(creal(axis->log_gains[n]));
        scatter.squares[0] += bp_square(amplitude - 1);
        scatter.squares[1] += bp_square(amplitude * cimag(axis->log_gains[n]));
        axis->log_gains[n] += CMPLX(0, bp_dot(size, tilts, regressors));
    }
    return scatter;
}

/* Adds the parameters and the negative log prior. Amplitudes and phases each have a Student t prior, so
 * errors far above `variance`, such as a step of gain control, remain plausible. */
static void add_scatter(const gain_scatter *scatter, double variance, bp_block_estimate *estimate) {
    for (int part = 0; part < 2; part++) {
        double dof = scatter->dof[part];
        estimate->parameter_count += dof;
        estimate->prior_penalty += dof > 0 ? dof * log1p(scatter->squares[part] / (2 * variance * dof)) : 0;
    }
}

/* The values are the log-gains of the tx and rx elements, and then each side's phase variance. */
static size_t count_element_values(const bp_estimator *estimator) {
    const bp_link *link = &estimator->link;
    size_t element_count = link->sides[BP_TX].array.count + link->sides[BP_RX].array.count;
    /* With no more samples than elements, the gains would explain any frame. */
    bool is_identifiable =
        link->pair_count > 1 && link->layout.channel_count * link->band.count > element_count;
    return estimator->element_variance > 0 && is_identifiable ? 2 * element_count + 2 : 0;
}

/* Errors at one side preserve a path's delay, its Doppler shift and its direction at the other side. */
static bool could_elements_split(const bp_clean_state *state, const bp_path_estimate *parent,
                                 const bp_path_estimate *child) {
    constexpr double min_tolerance_taps = 0.1;
    const bp_link *link = &state->estimator->link;
    double std_taps = sqrt(bp_get_noise_power(state, child->parameters.tap) *
                           bp_get_path_variance(link, child, BP_UNKNOWN_DELAY));
    double tolerance_taps = min_tolerance_taps + link->layout.squint_taps / 2 + bp_min(3 * std_taps, 1);
    if (fabs(bp_compute_delay_difference(&link->band, &parent->parameters, &child->parameters)) >
            tolerance_taps ||
        !bp_is_same_beam(state, parent, child, BP_TIME))
        return false;
    return (link->sides[BP_RX].array.count > 1 && bp_is_same_beam(state, parent, child, BP_TX)) ||
           (link->sides[BP_TX].array.count > 1 && bp_is_same_beam(state, parent, child, BP_RX));
}

/* Few phases say little about their tilt, so the amplitudes count too, up to the prior or the phases' own
 * variance. The result is widened as Student's t is at 95%. */
static double estimate_phase_variance(const gain_scatter *scatter, double prior_variance) {
    double dof = scatter->dof[0] + scatter->dof[1],
           phase_variance = scatter->squares[1] / bp_max(scatter->dof[1], 1);
    double squares = scatter->squares[1] +
                     bp_min(scatter->squares[0], scatter->dof[0] * bp_max(prior_variance, phase_variance));
    return dof > 0 ? squares / dof * bp_compute_student_factor(dof / 2) : 0;
}

static void update_elements(const bp_clean_state *state, const bp_factor_sums *channels,
                            [[maybe_unused]] const bp_factor_sums *tones, bp_block_estimate *estimate) {
    const bp_link *link = &state->estimator->link;
    double variance = state->estimator->element_variance;
    size_t tx_count = link->sides[BP_TX].array.count, rx_count = link->sides[BP_RX].array.count;
    estimate->parameter_count = 0;
    estimate->prior_penalty = -bp_gain_block_discount;
    for (int side = 0; side < 2; side++) {
        const bp_link_side *link_side = &link->sides[side];
        gain_axis axis = {link_side->array.count,
                          (double complex *)estimate->values + side * tx_count,
                          channels,
                          side == BP_TX ? rx_count : 1,
                          link->layout.channel_count,
                          bp_min_size(link_side->space.dimensions, (size_t)link_side->array.rank),
                          .array = &link_side->array};
        bp_compute_tangents(&link_side->space, &bp_find_strongest_path(state)->parameters.directions[side],
                            axis.tangents);
        gain_scatter scatter = update_axis(link, &axis, state->noise.floor_power / (2 * variance),
                                           !state->noise.diffuse.is_active);
        add_scatter(&scatter, variance, estimate);
        estimate->values[2 * (tx_count + rx_count) + side] = estimate_phase_variance(&scatter, variance);
    }
}

static void apply_elements(const bp_estimator *estimator, const double *values, bp_factors *factors,
                           bp_block_effects *effects) {
    const bp_link *link = &estimator->link;
    size_t tx_count = link->sides[BP_TX].array.count, rx_count = link->sides[BP_RX].array.count;
    const double complex *log_gains = (const double complex *)values;
    for (size_t pair = 0; pair < link->pair_count; pair++) {
        double complex gain = cexp(log_gains[pair / rx_count] + log_gains[tx_count + pair % rx_count]);
        for (size_t channel = pair; channel < link->layout.channel_count; channel += link->pair_count)
            factors->channels[channel] *= gain;
        effects->element_error_variance += bp_power(gain - 1) / (double)link->pair_count;
    }
    for (int side = 0; side < 2; side++)
        effects->element_phase_variance[side] = values[2 * (tx_count + rx_count) + side];
}

const bp_block bp_element_gain_block = {false, count_element_values, could_elements_split, update_elements,
                                        apply_elements};

#include "beam/robust/polarity.h"

#include "beam/robust/direction_search.h"

/* The mean over the columns of the fraction of energy in the residual. */
static double compute_residual_fraction(const bp_wave_fit *fit) {
    double sum = 0;
    for (size_t k = 0; k < fit->column_count; k++)
        sum += fit->residual_energies[k] / fit->column_energies[k];
    return sum / (double)fit->column_count;
}

/* The element at which the fit reproduces least of the data, if that is under half; else element_count. */
static size_t find_opposed_element(const bp_wave_fit *fit) {
    size_t count = fit->element_count, found = count;
    double highest = 0.5;
    for (size_t n = 0; n < count; n++) {
        double missed = 0, energy = 0;
        for (size_t i = n; i < fit->column_count * count; i += count) {
            missed += creal(conj(fit->data[i]) * fit->residual[i]);
            energy += bp_power(fit->data[i]);
        }
        if (missed > highest * energy) {
            highest = missed / energy;
            found = n;
        }
    }
    return found;
}

/* On a short line, two different elements fit equally well, with all directions shifted. This factor, from 1
 * to 1.5, prefers the solution with a wave near the centre of the direction space. */
static double compute_tie_breaker(const bp_wave_fit *fit) {
    double penalty = 0.5;
    for (size_t d = 0; d < fit->wave_count; d++)
        penalty = bp_min(penalty, 2 * hypot(fit->points[d][0] - fit->space->look[0],
                                            fit->points[d][1] - fit->space->look[1]));
    return 1 + penalty;
}

/* The element whose inversion reduces `*fraction` most, or element_count. The fit must be redone if
 * `*is_changed` is set. */
static size_t find_best_inversion(bp_wave_fit *fit, double *fraction, bool *is_changed) {
    size_t count = fit->element_count, best = count, opposed = find_opposed_element(fit);
    double limit = converged_mismatch_ratio * *fraction, best_score = INFINITY;
    bool is_exhaustive = count <= (opposed < count ? 3 : 1) * max_exhaustive_polarity_elements;
    for (size_t n = 0; n < count; n++) {
        if (fit->gains[n] == 0 || !(is_exhaustive || n == opposed))
            continue;
        *is_changed = true;
        fit->gains[n] *= -1;
        double remaining = bp_fit_wave_per_column(fit) ? compute_residual_fraction(fit) : INFINITY;
        double score = remaining * compute_tie_breaker(fit);
        fit->gains[n] *= -1;
        if (remaining < limit && score < best_score) {
            best_score = score;
            *fraction = remaining;
            best = n;
        }
    }
    return best;
}

bp_polarity bp_correct_polarity(bp_wave_fit *fit) {
    bp_polarity polarity = {};
    size_t columns = fit->column_count;
    /* With more sources than about half the elements, directions can be found to suit any signs. */
    if (columns < 2 || columns + 2 > fit->live_count ||
        2 * (columns + fit->manifold->dimensions) > fit->live_count + 4)
        return polarity;

    double min_fraction = min_inverted_residual / (double)fit->live_count,
           initial = compute_residual_fraction(fit), fraction = initial;
    bool is_changed = false;
    while (polarity.count < BP_MAX_INVERTED && fraction > min_fraction && bp_has_significant_residual(fit)) {
        size_t element = find_best_inversion(fit, &fraction, &is_changed);
        if (element == fit->element_count)
            break;
        fit->gains[polarity.elements[polarity.count++] = element] *= -1;
        bp_fit_wave_per_column(fit);
    }
    /* With few degrees of freedom the residual can fall by chance. */
    double limit = max_inverted_residual_ratio * bp_min(2 * fit->dof / min_validating_dof, 1) * initial;
    while (polarity.count > 0 && fraction > limit)
        fit->gains[polarity.elements[--polarity.count]] *= -1;
    if (is_changed)
        bp_fit_wave_per_column(fit);
    return polarity;
}

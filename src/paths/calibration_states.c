#include "paths/calibration_states.h"

#include "core/numeric.h"
#include "core/text.h"
#include <stdlib.h>
#include <string.h>

/* An element's features. The slopes are phase differences between tones: over a quarter of the band, which
 * detects a small change of delay, and between adjacent tones, which does not alias. */
enum { GAIN, PHASE, LONG_SLOPE, SHORT_SLOPE, FEATURE_COUNT };

/* A frame leaves a state only if a feature differs by more than the noise, by more than these minima, and by
 * more than max_jitter_ratio times its frame-to-frame jitter within that state, as a moving echo causes it.
 */
constexpr double test_exponent = 12.5; /* -ln(false-alarm probability) of one feature */
constexpr double min_phase_difference_rad = 15 * M_PI / 180;
constexpr double min_gain_difference_db = 2;
constexpr double max_jitter_ratio = 4;

typedef struct bp_element_difference {
    double values[FEATURE_COUNT]; /* nepers or radians */
    bool exceeds_noise[FEATURE_COUNT];
} bp_element_difference;

/* Von Neumann's mean square successive difference, which unlike the variance does not grow with drift. */
typedef struct bp_element_jitter {
    double previous[FEATURE_COUNT], sum_of_squares[FEATURE_COUNT];
} bp_element_jitter;

static bp_element_sums create_sums(size_t element_count, size_t tone_count, bp_arena *arena) {
    return (bp_element_sums){.cross_spectra = BP_NEW(arena, double complex, (element_count * tone_count)),
                             .autocorrelation = BP_NEW(arena, double, element_count),
                             .power = BP_NEW(arena, double, element_count),
                             .jitter = BP_NEW(arena, bp_element_jitter, element_count)};
}

bp_calibration_states bp_calibration_states_create(size_t element_count, size_t tone_count, bp_arena *arena) {
    bp_calibration_states states = {element_count, tone_count,
                                    .frame = create_sums(element_count, tone_count, arena),
                                    .differences = BP_NEW(arena, bp_element_difference, element_count),
                                    .phasors = BP_NEW(arena, double complex, tone_count)};
    for (size_t i = 0; i < BP_MAX_CALIBRATION_STATES; i++)
        states.states[i] = create_sums(element_count, tone_count, arena);
    return states;
}

static void clear_sums(const bp_calibration_states *states, bp_element_sums *sums) {
    size_t count = states->element_count;
    memset(sums->cross_spectra, 0, count * states->tone_count * sizeof *sums->cross_spectra);
    memset(sums->autocorrelation, 0, count * sizeof *sums->autocorrelation);
    memset(sums->power, 0, count * sizeof *sums->power);
    memset(sums->jitter, 0, count * sizeof *sums->jitter);
    sums->frame_count = 0;
}

static size_t get_lag(const bp_calibration_states *states, int feature) {
    return feature == LONG_SLOPE ? states->tone_count / 4 + 1 : feature == SHORT_SLOPE;
}

/* Returns z = sum(t) of the n non-zero unit phasors t = phasors[k] conj(phasors[k - lag]), or phasors[k] for
 * a lag of 0. Sets `*error_bound` to the squared error of z that noise exceeds with probability
 * exp(-test_exponent), by Student's t: n (exp(2 test_exponent / (n - 1)) - 1) sum(Im(t exp(-j arg z))^2). */
static double complex sum_phasors(const double complex *phasors, size_t count, size_t lag,
                                  double *error_bound) {
    double complex sum = 0, sum_of_squares = 0;
    double n = 0;
    for (size_t k = lag; k < count; k++) {
        double complex term = lag ? phasors[k] * conj(phasors[k - lag]) : phasors[k];
        sum += term;
        sum_of_squares += term * term;
        n += bp_power(term);
    }
    double scatter = bp_max((n - creal(sum_of_squares * conj(sum * sum)) / bp_power(sum)) / 2, 0);
    *error_bound = n > 1.5 && bp_power(sum) > 0 ? n * expm1(2 * test_exponent / (n - 1)) * scatter : INFINITY;
    return sum;
}

/* Compares element n of two sums by the phasors exp(j arg(a[k] conj(b[k]))) of their cross-spectra, which are
 * 1 within a state. Magnitudes are dropped because products of noise have heavy tails. */
static bp_element_difference compare_element(const bp_calibration_states *states, const bp_element_sums *a,
                                             const bp_element_sums *b, size_t n) {
    size_t tones = states->tone_count, reference = states->reference_element;
    bp_element_difference difference = {};
    if (n == reference)
        return difference;
    for (size_t k = 0; k < tones; k++) {
        double complex product = a->cross_spectra[n * tones + k] * conj(b->cross_spectra[n * tones + k]);
        states->phasors[k] = bp_power(product) > 0 ? product * (1 / sqrt(bp_power(product))) : 0;
    }
    double gain = log(a->autocorrelation[n] / a->autocorrelation[reference] *
                      (b->autocorrelation[reference] / b->autocorrelation[n])) /
                  2;
    difference.values[GAIN] = isfinite(gain) ? gain : 0;
    for (int feature = PHASE; feature < FEATURE_COUNT; feature++) {
        double bound = 0;
        double complex sum = sum_phasors(states->phasors, tones, get_lag(states, feature), &bound);
        difference.values[feature] = carg(sum);
        /* The squared distance from the positive real axis. */
        difference.exceeds_noise[feature] = (creal(sum) > 0 ? bp_square(cimag(sum)) : bp_power(sum)) > bound;
        if (feature == PHASE) /* The log-amplitude has at most about four times the variance of the phase. */
            difference.exceeds_noise[GAIN] = bp_square(difference.values[GAIN]) * bp_power(sum) > 4 * bound;
    }
    return difference;
}

static double compute_tolerance(const bp_calibration_states *states, const bp_element_sums *state, size_t n,
                                int feature) {
    /* A slope that is within tolerance changes the phase by at most the minimum, on average over the band. */
    double minimum = feature == GAIN    ? min_gain_difference_db * M_LN10 / 20
                     : feature == PHASE ? min_phase_difference_rad
                                        : 4 * min_phase_difference_rad * (double)get_lag(states, feature) /
                                              (double)states->tone_count;
    double jitter = sqrt(state->jitter[n].sum_of_squares[feature] / (2 * (double)state->frame_count));
    return bp_max(minimum, max_jitter_ratio * jitter);
}

typedef struct largest_difference {
    double ratio; /* to its tolerance; above 1 between states */
    size_t element;
    int feature;
} largest_difference;

/* Sets states->differences to those of `sums` from `state`, and returns the largest that exceeds the noise.
 */
static largest_difference compare_sums(const bp_calibration_states *states, const bp_element_sums *sums,
                                       const bp_element_sums *state) {
    largest_difference largest = {};
    for (size_t n = 0; n < states->element_count && state->frame_count > 0; n++) {
        const bp_element_difference difference = states->differences[n] =
            compare_element(states, sums, state, n);
        for (int feature = 0; feature < FEATURE_COUNT; feature++) {
            double tolerance = compute_tolerance(states, state, n, feature);
            if (sums->frame_count > 0)
                tolerance = bp_max(tolerance, compute_tolerance(states, sums, n, feature));
            if (difference.exceeds_noise[feature] &&
                fabs(difference.values[feature]) > largest.ratio * tolerance)
                largest = (largest_difference){fabs(difference.values[feature]) / tolerance, n, feature};
        }
    }
    return largest;
}

/* Moves `source` into `state`. */
static void move_sums(const bp_calibration_states *states, bp_element_sums *source, bp_element_sums *state) {
    for (size_t i = 0; i < states->element_count * states->tone_count; i++)
        state->cross_spectra[i] += source->cross_spectra[i];
    for (size_t n = 0; n < states->element_count; n++) {
        state->autocorrelation[n] += source->autocorrelation[n];
        state->power[n] += source->power[n];
        for (int feature = 0; feature < FEATURE_COUNT; feature++)
            state->jitter[n].sum_of_squares[feature] += source->jitter[n].sum_of_squares[feature];
    }
    state->frame_count += source->frame_count;
    clear_sums(states, source);
}

/* A value beyond the tolerance was accepted only as noise. It may be of another state, so it is not jitter.
 */
static void update_jitter(const bp_calibration_states *states, const bp_element_sums *state) {
    for (size_t n = 0; n < states->element_count; n++)
        for (int feature = 0; feature < FEATURE_COUNT; feature++) {
            bp_element_jitter *jitter = &state->jitter[n];
            double value = states->differences[n].values[feature];
            if (fabs(value) > compute_tolerance(states, state, n, feature))
                continue;
            jitter->sum_of_squares[feature] += bp_square(value - jitter->previous[feature]);
            jitter->previous[feature] = value;
        }
}

static int compare_frame_counts(const void *a, const void *b) {
    const bp_element_sums *left = a, *right = b;
    if (left->frame_count != right->frame_count)
        return left->frame_count < right->frame_count ? 1 : -1;
    return (left->identifier > right->identifier) - (left->identifier < right->identifier);
}

size_t bp_calibration_states_add(bp_calibration_states *states) {
    bp_element_sums *state = states->states, *last = state + BP_MAX_CALIBRATION_STATES - 1;
    while (state <= last && compare_sums(states, &states->frame, state).ratio > 1)
        state++;
    if (state > last) /* a new state replaces the least frequent one */
        clear_sums(states, state = last);
    if (state->frame_count > 0)
        update_jitter(states, state);
    else
        state->identifier = states->total_frame_count;
    size_t identifier = state->identifier;
    states->frame.frame_count = 1;
    states->total_frame_count++;
    move_sums(states, &states->frame, state);
    qsort(states->states, BP_MAX_CALIBRATION_STATES, sizeof *state, compare_frame_counts);
    return identifier;
}

void bp_calibration_states_merge(bp_calibration_states *states) {
    bp_element_sums *first = states->states;
    states->main_identifiers[0] = first->identifier;
    states->main_identifier_count = 1;
    for (size_t pass = 1; pass < BP_MAX_CALIBRATION_STATES; pass++)
        for (bp_element_sums *other = first + 1; other < first + BP_MAX_CALIBRATION_STATES; other++)
            if (other->frame_count > 0 && compare_sums(states, other, first).ratio <= 1) {
                states->main_identifiers[states->main_identifier_count++] = other->identifier;
                move_sums(states, other, first);
            }
    qsort(first, BP_MAX_CALIBRATION_STATES, sizeof *first, compare_frame_counts);
}

bool bp_is_main_state(const bp_calibration_states *states, size_t identifier) {
    for (size_t i = 0; i < states->main_identifier_count; i++)
        if (states->main_identifiers[i] == identifier)
            return true;
    return false;
}

void bp_describe_state_difference(const bp_calibration_states *states, char text[BP_MESSAGE_SIZE]) {
    text[0] = '\0';
    if (states->states[1].frame_count == 0)
        return;
    largest_difference largest = compare_sums(states, &states->states[1], &states->states[0]);
    double value = states->differences[largest.element].values[largest.feature];
    bp_append_message(text, " (relative to element %zu, element %zu changes ", states->reference_element,
                      largest.element);
    if (largest.feature == GAIN)
        bp_append_message(text, "by %.1f dB)", value * 20 / M_LN10);
    else if (largest.feature == PHASE)
        bp_append_message(text, "by %.0f degrees)", bp_degrees(value));
    else
        bp_append_message(text, "its delay)");
}

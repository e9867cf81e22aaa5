/* Change-point detection on the RMS amplitude of the tones. Fading, pulse shapes and windows change it
 * gradually, or equally fast throughout the band; a run of invalid tones begins with a step. */
#include "paths/diagnosis/tone_screen.h"

#include <string.h>

constexpr size_t min_tone_count = 16;
static_assert(min_tone_count >= BP_MAX_LANES);
constexpr size_t max_channel_count = 16;
constexpr size_t pretest_channel_count = 4;
constexpr size_t min_flat_run = 3; /* see bp_min_flat_run_ratio */
/* Of the amplitude of the signal: the least that the upper side of a step has. */
constexpr double min_edge_fraction = 0.2;
/* A run of this many strong or coherent tones is signal. */
constexpr size_t min_signal_run = 16;
/* Limit on the probability that a valid frame has a constant tone. */
constexpr double max_coincidence_probability = 1e-4;

typedef struct tone_run {
    long first, last; /* indices in screen->tones */
    double amplitude; /* RMS */
} tone_run;

/* Spreads `count` of the channels over the frame. An odd step does not stay on one element of an even array.
 */
static size_t compute_channel_step(size_t channel_count, size_t count) {
    return (bp_max_size(channel_count / count, 1) - 1) | 1;
}

void bp_tone_screen_create(bp_tone_screen *screen, const bp_link *link, bp_arena *arena) {
    size_t channel_count = link->layout.channel_count, input_count = link->band.input_count;
    *screen = (bp_tone_screen){link,
                               bp_screen_kernels_for(bp_get_best_isa()),
                               bp_min_size(channel_count, max_channel_count),
                               compute_channel_step(channel_count, max_channel_count),
                               .masked = BP_NEW(arena, bp_complex, channel_count * input_count),
                               .is_invalid = BP_NEW(arena, bool, input_count),
                               .pretest_scratch = BP_NEW(arena, float, input_count),
                               .tones = BP_NEW(arena, size_t, link->band.count),
                               .amplitude = BP_NEW(arena, double, link->band.count)};
}

static const bp_complex *get_channel(const bp_tone_screen *screen, size_t channel) {
    return screen->input + channel * screen->channel_step * screen->link->band.input_count;
}

static bp_complex get_sample(const bp_tone_screen *screen, size_t channel, size_t index) {
    return get_channel(screen, channel)[screen->link->band.input_index[screen->tones[index]]];
}

static bool may_have_invalid_tones(const bp_tone_screen *screen) {
    size_t channel_count = screen->link->layout.channel_count, tone_count = screen->link->band.input_count;
    return screen->kernels->has_step_or_repeat(
        screen->input, bp_min_size(channel_count, pretest_channel_count),
        compute_channel_step(channel_count, pretest_channel_count) * tone_count, tone_count,
        screen->pretest_scratch);
}

static void measure_amplitudes(bp_tone_screen *screen) {
    const bp_band *band = &screen->link->band;
    screen->count = 0;
    for (size_t k = 0; k < band->count; k++) {
        double power = 0, count = 0;
        for (size_t channel = 0; channel < screen->channel_count; channel++) {
            double sample_power = bp_power(get_channel(screen, channel)[band->input_index[k]]);
            power += isnan(sample_power) ? 0 : sample_power;
            count += !isnan(sample_power);
        }
        screen->tones[screen->count] = k;
        screen->amplitude[screen->count] = sqrt(power / count);
        screen->count += power > 0 && isfinite(power);
    }
}

static void mark_run(bp_tone_screen *screen, tone_run run) {
    for (long i = run.first; i <= run.last; i++)
        screen->is_invalid[screen->link->band.input_index[screen->tones[i]]] = true;
}

static bool is_marked(const bp_tone_screen *screen, size_t index) {
    return screen->is_invalid[screen->link->band.input_index[screen->tones[index]]];
}

static void remove_marked_tones(bp_tone_screen *screen) {
    size_t count = 0;
    for (size_t i = 0; i < screen->count; i++) {
        screen->tones[count] = screen->tones[i];
        screen->amplitude[count] = screen->amplitude[i];
        count += !is_marked(screen, i);
    }
    screen->count = count;
}

/* The probability that a sample equals the one `channel_lag` channels and `tone_lag` tones before it by
 * rounding: q^2 / (pi mean |difference|^2), where q is the quantisation step. 1 if there is no noise. */
static double estimate_coincidence_probability(const bp_tone_screen *screen, size_t channel_lag,
                                               size_t tone_lag) {
    double step = INFINITY, log_sum = 0, count = 0;
    for (size_t i = tone_lag; i < screen->count; i++) {
        double complex value = get_sample(screen, channel_lag, i),
                       difference = value - get_sample(screen, 0, i - tone_lag);
        if (!(bp_power(difference) > 0))
            continue;
        double parts[] = {creal(difference), cimag(difference)};
        for (size_t part = 0; part < BP_COUNT(parts); part++)
            step = parts[part] != 0 ? bp_min(step, fabs(parts[part])) : step;
        log_sum += log(bp_power(difference));
        count++;
    }
    return count < min_tone_count ? 1 : bp_min(step * step / exp(log_sum / count), 1);
}

/* Marks the tones that are equal on all channels, or for one channel those with the value of a constant run.
 */
static void mark_constant_tones(bp_tone_screen *screen) {
    bool is_single = screen->channel_count == 1;
    double probability = NAN;
    for (size_t first = 0, end = 1; first < screen->count; first = end++) {
        bp_complex value = get_sample(screen, 0, first);
        size_t channel_count = 1;
        while (channel_count < screen->channel_count && get_sample(screen, channel_count, first) == value)
            channel_count++;
        while (is_single && end < screen->count && get_sample(screen, 0, end) == value)
            end++;
        size_t repeat_count = channel_count * (end - first) - 1;
        if (channel_count < screen->channel_count || repeat_count < 1 + (size_t)is_single)
            continue;
        if (isnan(probability))
            probability = estimate_coincidence_probability(screen, !is_single, is_single);
        if (pow(probability, (double)repeat_count) * (double)screen->count > max_coincidence_probability)
            continue;
        for (size_t i = is_single ? 0 : first; i < (is_single ? screen->count : end); i++)
            if (get_sample(screen, 0, i) == value)
                mark_run(screen, (tone_run){(long)i, (long)i, 0});
    }
}

/* The mean absolute change of amplitude between adjacent tones, weighted by their amplitude and without the
 * changes that involve a tone above `max_amplitude`. */
static double compute_roughness(const bp_tone_screen *screen, double max_amplitude) {
    const double *amplitude = screen->amplitude;
    double sum = 0, weight_sum = 0;
    for (size_t i = 1; i < screen->count; i++) {
        double weight =
            bp_max(amplitude[i], amplitude[i - 1]) > max_amplitude ? 0 : amplitude[i] + amplitude[i - 1];
        sum += weight * fabs(amplitude[i] - amplitude[i - 1]);
        weight_sum += weight;
    }
    return sum / weight_sum;
}

/* The amplitude of the signal: the largest harmonic mean over a run of tones, which a few strong tones do
 * not raise. */
static double estimate_signal_amplitude(const bp_tone_screen *screen) {
    size_t length = bp_min_size(bp_max_size(min_signal_run, screen->count / 5), screen->count / 2);
    double min_sum = INFINITY;
    for (size_t first = 0; first + length <= screen->count; first += length / 2) {
        double sum = 0;
        for (size_t i = first; i < first + length; i++)
            sum += 1 / screen->amplitude[i];
        min_sum = bp_min(min_sum, sum);
    }
    return (double)length / min_sum;
}

/* Whether a long run is correlated from tone to tone, as a weak signal is and noise is not. */
static bool is_coherent(const bp_tone_screen *screen, tone_run run) {
    if (run.last - run.first + 1 < (long)min_signal_run)
        return false;
    double complex correlation = 0;
    double energy = 0;
    for (size_t channel = 0; channel < screen->channel_count; channel++) {
        for (size_t i = (size_t)run.first; i < (size_t)run.last; i++) {
            double complex value = get_sample(screen, channel, i),
                           product = get_sample(screen, channel, i + 1) * conj(value);
            correlation += isnan(creal(product)) ? 0 : product;
            energy += isnan(creal(product)) ? 0 : bp_power(value);
        }
    }
    return bp_magnitude(correlation) > energy * M_SQRT1_2;
}

/* A long strong run is a packet, unless it is incoherent and the tones next to it are coherent. */
static bool could_be_packet(const bp_tone_screen *screen, tone_run run) {
    long length = (long)min_signal_run, first = run.first >= length ? run.first - length : run.last + 1;
    return run.last - run.first + 1 >= length &&
           (first + length > (long)screen->count || is_coherent(screen, run) ||
            !is_coherent(screen, (tone_run){first, first + length - 1, 0}));
}

/* Marks the runs that exceed the signal and both their neighbours by a significant step. */
static void mark_strong_runs(bp_tone_screen *screen) {
    const double *amplitude = screen->amplitude;
    double threshold = bp_min_step_ratio * estimate_signal_amplitude(screen),
           min_step = 2 * bp_step_significance * compute_roughness(screen, threshold);
    for (long first = 0, count = (long)screen->count; first < count; first++) {
        if (amplitude[first] <= threshold)
            continue;
        long last = first;
        while (last + 1 < count && amplitude[last + 1] > threshold)
            last++;
        double before = first > 0 ? amplitude[first - 1] : 0,
               after = last + 1 < count ? amplitude[last + 1] : 0;
        if (amplitude[first] > bp_max(bp_min_step_ratio * before, before + min_step) &&
            amplitude[last] > bp_max(bp_min_step_ratio * after, after + min_step) &&
            !could_be_packet(screen, (tone_run){first, last, 0}))
            mark_run(screen, (tone_run){first, last, 0});
        first = last;
    }
}

/* The run that starts next to the tone `edge` and extends in `direction`, up to a tone above the geometric
 * mean of its amplitude and the edge's. A long run continues past one such tone. */
static tone_run grow_weak_run(const bp_tone_screen *screen, long edge, long direction) {
    const double *amplitude = screen->amplitude;
    long last = edge + direction, count = (long)screen->count;
    double energy = bp_square(amplitude[last]), length = 1;
    for (long next = last + direction; next >= 0 && next < count; next += direction) {
        double limit = amplitude[edge] * bp_max(sqrt(energy / length), amplitude[edge] / 30);
        bool has_successor = length > min_flat_run && next + direction >= 0 && next + direction < count;
        if (bp_square(amplitude[next]) > limit &&
            (!has_successor || bp_square(amplitude[next + direction]) > limit ||
             bp_min_step_ratio * amplitude[next] > amplitude[edge]))
            break;
        energy += bp_square(amplitude[next]);
        length++;
        last = next;
    }
    return (tone_run){direction > 0 ? edge + 1 : last, direction > 0 ? last : edge - 1,
                      sqrt(energy / length)};
}

typedef struct step_limits {
    double min_step;
    double min_edge_amplitude; /* a step below it is in the tail of a window, or in noise */
    double noise_amplitude;    /* of the longest run that has been marked, or 0 */
} step_limits;

/* Whether the step from `edge` down into `run`, which extends in `direction`, is significant. */
static bool is_significant_step(const bp_tone_screen *screen, const step_limits *limits, tone_run run,
                                long edge, long direction) {
    const double *amplitude = screen->amplitude;
    double level = bp_max(run.amplitude, amplitude[edge + direction]), step = amplitude[edge] - level;
    long outer = edge - direction;
    if (amplitude[edge] < bp_max(bp_min_step_ratio * level, limits->min_edge_amplitude) || outer < 0 ||
        outer >= (long)screen->count)
        return false;
    if (run.amplitude < bp_min_step_ratio * limits->noise_amplitude &&
        amplitude[edge] > bp_min_flat_run_ratio * level)
        return true;
    /* The slope of a fade or a window continues beyond the edge. */
    if (amplitude[outer] - amplitude[edge] > step / 2)
        return false;
    /* With one or two channels, a short run at this ratio is not rare enough in noise. */
    size_t length = (size_t)(run.last - run.first + 1);
    return step > limits->min_step ||
           (length >= min_flat_run && length * screen->channel_count >= 2 * min_flat_run &&
            amplitude[edge] > bp_min_flat_run_ratio * level);
}

/* Marks the runs below a significant step. Returns the amplitude of the longest one, or 0 if all are short.
 */
static double mark_weak_runs(bp_tone_screen *screen, step_limits limits) {
    const double *amplitude = screen->amplitude;
    tone_run longest = {.last = -1};
    for (long i = 1, count = (long)screen->count; i < count; i++) {
        long direction = amplitude[i] < amplitude[i - 1] ? 1 : -1, edge = direction > 0 ? i - 1 : i;
        if (amplitude[edge] < bp_min_step_ratio * amplitude[edge + direction] ||
            is_marked(screen, (size_t)(edge + direction)))
            continue;
        tone_run run = grow_weak_run(screen, edge, direction);
        long other_edge = direction > 0 ? run.last + 1 : run.first - 1;
        bool needs_both_edges =
            run.last - run.first + 1 < (long)min_signal_run && other_edge >= 0 && other_edge < count;
        if (!is_significant_step(screen, &limits, run, edge, direction) ||
            (needs_both_edges && !is_significant_step(screen, &limits, run, other_edge, -direction)) ||
            is_coherent(screen, run))
            continue;
        mark_run(screen, run);
        longest = run.last - run.first > longest.last - longest.first ? run : longest;
    }
    return longest.last - longest.first + 1 >= (long)min_flat_run ? longest.amplitude : 0;
}

static void list_invalid_tones(const bp_tone_screen *screen, bp_paths_summary *summary) {
    size_t count = screen->link->band.input_count;
    for (size_t k = 0; k < count; k++) {
        if (!screen->is_invalid[k])
            continue;
        summary->invalid_tone_count++;
        if (k == 0 || !screen->is_invalid[k - 1])
            bp_list_append(&summary->invalid_tone_ranges, (double)k);
        if (k + 1 == count || !screen->is_invalid[k + 1])
            bp_list_append(&summary->invalid_tone_ranges, (double)k);
    }
}

const bp_complex *bp_mask_invalid_tones(bp_tone_screen *screen, const bp_complex *frame,
                                        bp_paths_summary *summary) {
    const bp_link *link = screen->link;
    size_t input_count = link->band.input_count;
    screen->input = frame;
    if (link->band.count < min_tone_count || !may_have_invalid_tones(screen))
        return frame;
    memset(screen->is_invalid, 0, input_count * sizeof *screen->is_invalid);
    measure_amplitudes(screen);
    mark_constant_tones(screen);
    remove_marked_tones(screen);
    if (screen->count >= min_tone_count) {
        mark_strong_runs(screen);
        remove_marked_tones(screen);
        step_limits limits = {.min_step = bp_step_significance * compute_roughness(screen, INFINITY),
                              .min_edge_amplitude = min_edge_fraction * estimate_signal_amplitude(screen)};
        /* Once the noise level is known, a smaller step down to it is significant. */
        limits.noise_amplitude = mark_weak_runs(screen, limits);
        if (limits.noise_amplitude > 0)
            mark_weak_runs(screen, limits);
    }
    if (!memchr(screen->is_invalid, true, input_count))
        return frame;
    list_invalid_tones(screen, summary);
    for (size_t offset = 0; offset < link->layout.channel_count * input_count; offset += input_count)
        for (size_t k = 0; k < input_count; k++)
            screen->masked[offset + k] =
                screen->is_invalid[k] ? bp_make_complex(NAN, NAN) : frame[offset + k];
    return screen->masked;
}

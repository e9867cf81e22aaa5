/* 3D-MUSIC: the highest peaks of the pseudospectrum over delay and both angles. Angles are scanned at the
 * peaks of the subspace's delay profile, and each peak is then refined off the grid. */
#include "paths/search/methods.h"
#include "paths/search/subspace/music_spectrum.h"

enum { DELAY = 2, COORDINATE_COUNT }; /* after the tx and rx direction cosines */
constexpr int max_peaks = 2 * bp_max_snapshots + 2;
constexpr int refinement_iterations = 6;

constexpr double scan_steps_per_beamwidth = 2.5;

/* Limit on pairs times directions at one delay. The time is then about 1 s times the squared path count. */
constexpr double max_scan_size = 5e8;

/* All paths have equal power in the subspace, so delays below this fraction of the maximum contain none. */
constexpr double min_profile_fraction = 0.15;

/* Peaks closer than this many scan steps are duplicates. */
constexpr double duplicate_tolerance = 0.25;

typedef struct music_plan {
    bp_smoothing smoothing;
    bp_delay_axis axis;
    size_t beams[2];
    double steps[COORDINATE_COUNT];
} music_plan;

typedef struct music_peak {
    double point[COORDINATE_COUNT], value;
} music_peak;

typedef struct music_scratch {
    const music_plan *plan;
    bp_subspace subspace;
    bp_music_spectrum spectrum;
    double *values; /* (tx beam, rx beam) at one delay */
    size_t peak_count, peak_limit;
    music_peak peaks[max_peaks]; /* in descending order of value */
} music_scratch;

static bp_status create_plan(bp_estimator *estimator, const bp_settings *, bp_arena *arena, bp_error *error) {
    music_plan *plan = estimator->search_plan = BP_NEW(arena, music_plan, 1);
    BP_TRY(bp_arena_status(arena, error));
    BP_TRY(bp_smoothing_create(&plan->smoothing, estimator, "music", arena, error));
    for (int side = 0; side < 2; side++) {
        const bp_direction_space *space = &estimator->link.sides[side].space;
        double beamwidths =
            sqrt(12) * space->rms_phase_rad[0] / M_PI; /* between the two endfire directions */
        plan->beams[side] = space->dimensions ? (size_t)(scan_steps_per_beamwidth * beamwidths) + 2 : 1;
        plan->steps[side] = space->dimensions ? 2 / (double)(plan->beams[side] - 1) : 0;
    }
    if ((double)plan->beams[BP_TX] * (double)plan->beams[BP_RX] * (double)estimator->link.pair_count >
        max_scan_size)
        return bp_reject_method("music", "smaller arrays: at most about 90 elements on each side", error);
    bp_delay_axis_create(&plan->axis, &plan->smoothing, arena);
    plan->steps[DELAY] = plan->axis.step_taps;
    return bp_arena_status(arena, error);
}

static void *create_scratch(const bp_estimator *estimator, bp_arena *arena) {
    const music_plan *plan = estimator->search_plan;
    music_scratch scratch = {plan, .values = BP_NEW(arena, double, plan->beams[BP_TX] * plan->beams[BP_RX])};
    bp_subspace_create(&scratch.subspace, &plan->smoothing, arena);
    bp_music_spectrum_create(&scratch.spectrum, &plan->axis, estimator->max_paths, arena);
    return bp_arena_copy(arena, &scratch, 1, sizeof scratch);
}

static bp_path_parameters make_parameters(const bp_smoothing *smoothing,
                                          const double point[COORDINATE_COUNT]) {
    const bp_link_side *sides = smoothing->link->sides;
    return (bp_path_parameters){.tap = smoothing->middle_tap + point[DELAY],
                                .directions = {bp_make_line_direction(&sides[BP_TX].space, point[BP_TX]),
                                               bp_make_line_direction(&sides[BP_RX].space, point[BP_RX])}};
}

static double evaluate_spectrum(music_scratch *scratch, const double point[COORDINATE_COUNT]) {
    return bp_music_spectrum_evaluate(&scratch->spectrum, point, point[DELAY]);
}

static void insert_peak(music_scratch *scratch, music_peak candidate) {
    size_t index = scratch->peak_count;
    scratch->peak_count += scratch->peak_count < scratch->peak_limit;
    for (; index > 0 && scratch->peaks[index - 1].value < candidate.value; index--)
        if (index < scratch->peak_limit)
            scratch->peaks[index] = scratch->peaks[index - 1];
    if (index < scratch->peak_limit)
        scratch->peaks[index] = candidate;
}

static music_peak make_scan_point(const music_plan *plan, size_t row, size_t column, double delay) {
    return (music_peak){
        .point = {(double)row * plan->steps[BP_TX] - 1, (double)column * plan->steps[BP_RX] - 1, delay}};
}

/* Inserts each local maximum (over four neighbours) of the angle scan at `delay`. */
static void scan_angles(music_scratch *scratch, double delay) {
    const music_plan *plan = scratch->plan;
    size_t rows = plan->beams[BP_TX], columns = plan->beams[BP_RX];
    double *values = scratch->values;
    for (size_t row = 0, i = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++, i++)
            values[i] = evaluate_spectrum(scratch, make_scan_point(plan, row, column, delay).point);
    for (size_t row = 0, i = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++, i++)
            if ((row == 0 || values[i] > values[i - columns]) &&
                (row + 1 == rows || values[i] >= values[i + columns]) &&
                (column == 0 || values[i] > values[i - 1]) &&
                (column + 1 == columns || values[i] >= values[i + 1])) {
                music_peak peak = make_scan_point(plan, row, column, delay);
                peak.value = values[i];
                insert_peak(scratch, peak);
            }
}

static void scan_delays(music_scratch *scratch) {
    const float *profile = scratch->spectrum.profile;
    size_t period = scratch->plan->axis.period;
    double threshold = min_profile_fraction * profile[bp_find_argmax(profile, period)];
    for (size_t n = 0; n < period; n++)
        if (profile[n] > threshold && profile[n] > profile[(n + period - 1) % period] &&
            profile[n] >= profile[(n + 1) % period])
            scan_angles(scratch, scratch->plan->steps[DELAY] * remainder((double)n, (double)period));
}

/* Coordinate ascent by parabolic interpolation, halving the step in each iteration. */
static void refine_peak(music_scratch *scratch, music_peak *peak) {
    const bp_link *link = scratch->plan->smoothing.link;
    double scale = 0.5;
    for (int iteration = 0; iteration < refinement_iterations; iteration++, scale *= 0.5)
        for (int i = 0; i < COORDINATE_COUNT; i++) {
            double step = scale * scratch->plan->steps[i], start = peak->point[i], values[2];
            if (step == 0)
                continue;
            for (int sign = 0; sign < 2; sign++) {
                peak->point[i] = start + (sign ? step : -step);
                values[sign] = evaluate_spectrum(scratch, peak->point);
            }
            double slope = (values[1] - values[0]) / 2, curvature = 2 * peak->value - values[0] - values[1];
            peak->point[i] =
                start + step * (fabs(slope) < 2 * curvature ? slope / curvature : copysign(2, slope));
            if (i != DELAY)
                peak->point[i] = bp_make_line_direction(&link->sides[i].space, peak->point[i]).point[0];
            peak->value = evaluate_spectrum(scratch, peak->point);
        }
}

/* A peak near endfire also appears at the opposite endfire. */
static bool is_duplicate(const music_scratch *scratch, size_t index) {
    for (size_t other = 0; other < index; other++) {
        bool is_same = true;
        for (int i = 0; i < COORDINATE_COUNT; i++) {
            double distance = fabs(scratch->peaks[index].point[i] - scratch->peaks[other].point[i]);
            double step = scratch->plan->steps[i];
            is_same &= distance <= duplicate_tolerance * step || (i != DELAY && distance > 2 - step);
        }
        if (is_same)
            return true;
    }
    return false;
}

static void estimate_paths(music_scratch *scratch, const bp_clean_state *state) {
    const music_plan *plan = scratch->plan;
    bp_subspace *subspace = &scratch->subspace;
    bp_subspace_estimate(subspace, state);
    scratch->peak_count = 0;
    scratch->peak_limit = 2 * subspace->rank + 2;
    bp_music_spectrum_load(&scratch->spectrum, subspace);
    scan_delays(scratch);

    /* In-place insertion sort: each refined peak joins the sorted prefix, and later entries do not move. */
    size_t count = scratch->peak_count;
    for (scratch->peak_count = 0; scratch->peak_count < count;) {
        music_peak peak = scratch->peaks[scratch->peak_count];
        refine_peak(scratch, &peak);
        insert_peak(scratch, peak);
    }
    for (size_t i = 0; i < count && subspace->path_count < subspace->rank; i++)
        if (!is_duplicate(scratch, i))
            subspace->paths[subspace->path_count++] =
                make_parameters(&plan->smoothing, scratch->peaks[i].point);
}

/* Blocks hold one frame. */
static void find_peaks(const bp_estimator *, void *context, bp_clean_state *const *states, size_t,
                       bp_peak *peaks) {
    music_scratch *scratch = context;
    if (states[0]->iteration == 0)
        estimate_paths(scratch, states[0]);
    peaks[0] = bp_subspace_pop_peak(&scratch->subspace, states[0]);
}

const bp_peak_search bp_music_search = {
    .needs_tones = true, .create = create_plan, .create_scratch = create_scratch, .find = find_peaks};

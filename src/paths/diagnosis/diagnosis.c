#include "paths/diagnosis/diagnosis.h"

#include "paths/diagnosis/hypothesis.h"
#include "paths/report.h"
#include "paths/search/methods.h"
#include "paths/search_grid/ambiguity_function.h"

typedef struct hypothesis {
    bp_warning_code cause;
    bp_hypothesis_test *test;
    bool has_correction; /* which must be confirmed by estimating the corrected frame's paths */
    double penalty;      /* for the parameters of the correction, or of each phase step, in path penalties */
    size_t max_added_paths; /* where the correction turns diffuse multipath or fitted factors into paths */
} hypothesis;

/* Those without a correction come first, and are decisive. The very first also runs on unsuspicious frames.
 */
static const hypothesis hypotheses[] = {
    {BP_WARNING_IMPULSE_RESPONSE, bp_test_impulse_response, false, 0, 0},
    {BP_WARNING_OUTSIDE_ANGLE_RANGE, bp_test_angle_range, false, 0, 0},
    {BP_WARNING_PHASE_SIGN, bp_undo_conjugation, true, 0, 4},
    {BP_WARNING_FFT_ORDER, bp_undo_fft_order, true, 0, 4},
    {BP_WARNING_NO_BEAM_SQUINT, bp_test_missing_squint, true, 0, 4},
    {BP_WARNING_SUBBAND_ROTATION, bp_undo_phase_steps, true, 1, 4},
    {BP_WARNING_ELEMENT_ORDER, bp_undo_element_order, true, 0.3, 4},
    {BP_WARNING_ELEMENT_PHASES, bp_undo_element_phases, true, 0.5, 4},
    {BP_WARNING_CHAIN_DELAYS, bp_undo_chain_delays, true, 1.5, 16},
};

struct bp_diagnosis_plan {
    const bp_fft *fft;
    bool has_angle_range[2][2];
};

struct bp_diagnoser {
    bp_evidence evidence;
    bp_complex *frame; /* evidence.corrected as an input frame */
    bp_path *rows;
    bool *is_merged;       /* (path) */
    bp_loop *carrier_loop; /* for a model without squint; nullptr if that is not tested */
};

void bp_diagnosis_plan_create(bp_estimator *estimator, const bp_settings *settings, bp_arena *arena) {
    static const char *const angle_options[2][2] = {{"aod", "eod"}, {"aoa", "eoa"}};
    const bp_link *link = &estimator->link;
    struct bp_diagnosis_plan plan = {.fft =
                                         bp_fft_create(bp_profile_oversampling * link->band.period, arena)};
    for (int side = 0; side < 2; side++)
        for (int angle = 0; angle < 2; angle++)
            plan.has_angle_range[side][angle] = link->sides[side].space.is_searched[angle] &&
                                                bp_settings_has(settings, angle_options[side][angle]);
    estimator->diagnosis_plan = bp_arena_copy(arena, &plan, 1, sizeof plan);
}

/* A loop whose estimator shares all tables with `estimator`, but gives a path one delay at all elements. Only
 * the default search refines its peaks enough to tolerate the squint that remains in its codebooks. */
static bp_loop *create_carrier_loop(const bp_estimator *estimator, bp_arena *arena) {
    if (estimator->peak_search != &bp_separable_search || estimator->link.layout.squint_taps == 0)
        return nullptr;
    bp_estimator *copy = bp_arena_copy(arena, estimator, 1, sizeof *estimator);
    if (!copy)
        return nullptr;
    copy->link.layout.taps_per_wavelength = 0;
    copy->preprocessor.link = copy->search_grid.link = &copy->link;
    return bp_loop_create(copy, arena);
}

bp_diagnoser *bp_diagnoser_create(const bp_estimator *estimator, bp_arena *arena) {
    const bp_link *link = &estimator->link;
    const bp_band *band = &link->band;
    size_t channel_count = link->layout.channel_count, profile_size = bp_profile_oversampling * band->period;
    size_t element_count = bp_round_up(
        bp_max_size(link->sides[BP_TX].array.count, link->sides[BP_RX].array.count), BP_MAX_LANES);
    bp_diagnoser diagnoser = {
        {.estimator = estimator,
         .link = link,
         .samples = BP_NEW(arena, bp_complex, channel_count * band->count),
         .arrivals = BP_NEW(arena, bp_arrival, estimator->path_capacity),
         .corrected = BP_NEW(arena, bp_complex, channel_count * band->count),
         .fft = estimator->diagnosis_plan->fft,
         .profile_size = profile_size,
         .fft_input = BP_NEW(arena, bp_complex, profile_size),
         .fft_output = BP_NEW(arena, bp_complex, profile_size),
         .reference_spectrum = BP_NEW(arena, bp_complex, profile_size),
         .phasors = BP_NEW(arena, bp_complex, band->input_count),
         .lag_products = BP_NEW(arena, bp_complex, bp_max_size(bp_max_step_lag * band->period, profile_size)),
         .snapshot = BP_NEW(arena, double complex, channel_count),
         .steering = BP_NEW(arena, double complex, element_count)},
        BP_NEW(arena, bp_complex, channel_count * band->input_count),
        BP_NEW(arena, bp_path, estimator->max_paths),
        BP_NEW(arena, bool, estimator->path_capacity),
        create_carrier_loop(estimator, arena)};
    for (int side = 0; side < 2; side++) {
        diagnoser.evidence.element_factors[side] = BP_NEW(arena, double complex, element_count);
        diagnoser.evidence.element_taps[side] = BP_NEW(arena, double, element_count);
        for (int angle = 0; angle < 2; angle++)
            diagnoser.evidence.has_angle_range[side][angle] =
                estimator->diagnosis_plan->has_angle_range[side][angle];
    }
    return bp_arena_copy(arena, &diagnoser, 1, sizeof diagnoser);
}

/* The separation of two paths in resolution cells: in delay, and the largest in direction or Doppler shift.
 */
typedef struct separation {
    double delay, beam;
} separation;

/* A uniform aperture with an RMS extent of x cycles has cells of 1 / (sqrt(12) x). */
static double compute_delay_cells(const bp_band *band, const bp_path_parameters *a,
                                  const bp_path_parameters *b) {
    return sqrt(12) * band->rms_cycles_per_tap * fabs(bp_compute_delay_difference(band, a, b));
}

static separation compute_separation(const bp_link *link, const bp_path_parameters *a,
                                     const bp_path_parameters *b) {

    separation result = {compute_delay_cells(&link->band, a, b),
                         fabs(a->doppler_hz - b->doppler_hz) * link->interval_s * (double)link->time_count};
    for (int side = 0; side < 2; side++) {
        const bp_array *array = &link->sides[side].array;
        double squares = 0;
        for (int axis = 0; axis < 3; axis++)
            squares +=
                bp_square(array->rms_extent_m[axis] * (bp_dot3(array->axes[axis], a->directions[side].u) -
                                                       bp_dot3(array->axes[axis], b->directions[side].u)));
        result.beam = bp_max(result.beam, sqrt(12 * squares) / link->wavelength_m);
    }
    return result;
}

/* Whether two paths could be parts of one: errors across an array split a path at its delay, errors across
 * the band split it within its beam, and squint along both. */
static bool could_be_split(const bp_link *link, const bp_path_parameters *a, const bp_path_parameters *b) {
    constexpr double max_delay_cells = 4;
    if (compute_delay_cells(&link->band, a, b) > max_delay_cells)
        return false;
    separation cells = compute_separation(link, a, b);
    return cells.delay < 0.25 || cells.beam < 0.25 || (cells.beam < 1 && cells.delay < 1);
}

/* Whether the model consists of paths in white noise. */
static bool has_only_paths(const bp_paths_summary *summary) {
    return isnan(summary->diffuse_db) && isnan(summary->element_error) && isnan(summary->response_error) &&
           summary->report.row_count > 0;
}

/* Whether the selected model has any of the symptoms of a wrong description. */
static bool is_suspicious(const bp_clean_state *state, const bp_paths_summary *summary) {
    const bp_link *link = &state->estimator->link;
    if (!has_only_paths(summary))
        return true;
    /* A wrong description splits nearly every path. */
    constexpr double min_split_fraction = 0.75;
    double energy = 0, split_energy = 0;
    for (size_t i = 0; i < state->path_count; i++) {
        bool is_split = false;
        for (size_t j = 0; j < state->path_count && !is_split; j++)
            is_split =
                j != i && could_be_split(link, &state->paths[i].parameters, &state->paths[j].parameters);
        energy += state->paths[i].energy;
        split_energy += is_split ? state->paths[i].energy : 0;
    }
    return split_energy > min_split_fraction * energy;
}

/* Greedy clustering: the strongest path that is left, with all others within `radius` cells of it. */
static void merge_paths(bp_diagnoser *diagnoser, const bp_clean_state *state) {
    bp_evidence *evidence = &diagnoser->evidence;
    const bp_link *link = evidence->link;
    double radius = 1.5 + link->layout.squint_taps;
    for (size_t i = 0; i < state->path_count; i++)
        diagnoser->is_merged[i] = false;
    evidence->arrivals[0] = (bp_arrival){};
    for (int side = 0; side < 2; side++) {
        const bp_direction_space *space = &link->sides[side].space;
        evidence->arrivals[0].parameters.directions[side] =
            bp_direction_from_angles(space, space->range[BP_AZIMUTH][0], space->range[BP_ELEVATION][0]);
    }
    for (evidence->arrival_count = 0;; evidence->arrival_count++) {
        const bp_path_estimate *strongest = nullptr;
        for (size_t i = 0; i < state->path_count; i++)
            if (!diagnoser->is_merged[i] && (!strongest || state->paths[i].energy > strongest->energy))
                strongest = &state->paths[i];
        if (!strongest)
            return;
        bp_arrival arrival = {.parameters = strongest->parameters};
        for (size_t i = 0; i < state->path_count; i++) {
            const bp_path_estimate *path = &state->paths[i];
            separation cells = compute_separation(link, &strongest->parameters, &path->parameters);
            if (diagnoser->is_merged[i] || cells.delay > radius || cells.beam > radius)
                continue;
            diagnoser->is_merged[i] = true;
            arrival.energy += path->energy;
            double weight = arrival.energy > 0 ? path->energy / arrival.energy : 0;
            arrival.parameters.tap +=
                weight * bp_compute_delay_difference(&link->band, &arrival.parameters, &path->parameters);
            for (int side = 0; side < 2; side++)
                for (int axis = 0; axis < 3; axis++)
                    arrival.parameters.directions[side].u[axis] +=
                        weight * (path->parameters.directions[side].u[axis] -
                                  arrival.parameters.directions[side].u[axis]);
        }
        evidence->arrivals[evidence->arrival_count] = arrival;
    }
}

static void load_evidence(bp_diagnoser *diagnoser, const bp_clean_state *state,
                          const bp_paths_summary *summary) {
    bp_evidence *evidence = &diagnoser->evidence;
    const bp_link *link = evidence->link;
    const bp_residual *residual = &state->residual;
    size_t count = link->band.count;
    /* At unit power, fourth moments fit single precision. */
    double power_scale = (double)residual->sample_count / residual->energy;
    float scale = (float)(residual->scale * sqrt(power_scale));
    for (size_t channel = 0; channel < link->layout.channel_count; channel++) {
        bp_complex *samples = evidence->samples + channel * count;
        const bp_complex *tones = bp_calibrate_channel(&residual->preprocessor->calibration, link,
                                                       residual->frame, channel, samples);
        for (size_t k = 0; k < count; k++)
            samples[k] = isnan(crealf(tones[k]) + cimagf(tones[k])) ? 0 : tones[k] * scale;
    }
    evidence->input = residual->input_frame;
    evidence->summary = summary;
    evidence->noise_power = state->noise.floor_power * power_scale;
    size_t peak_row = 0;
    for (size_t row = 1; row < residual->gate->axis.count; row++)
        peak_row = residual->power[row] > residual->power[peak_row] ? row : peak_row;
    evidence->residual_peak_tap = (double)(residual->gate->axis.first_tap + (long)peak_row);
    merge_paths(diagnoser, state);
    for (size_t i = 0; i < evidence->arrival_count; i++)
        evidence->arrivals[i].energy *= power_scale;
}

/* Estimates up to `max_paths` paths of evidence.corrected, by inverting the calibration and running the loop
 * on it. */
static bp_paths_summary estimate_corrected_frame(bp_diagnoser *diagnoser, bp_loop loop, size_t max_paths) {
    const bp_link *link = diagnoser->evidence.link;
    const bp_band *band = &link->band;
    const bp_calibration *calibration = &loop.estimator->preprocessor.calibration;
    for (size_t channel = 0; channel < link->layout.channel_count; channel++) {
        for (size_t k = 0; k < band->count; k++) {
            double complex value = diagnoser->evidence.corrected[channel * band->count + k];
            if (calibration->factors)
                value /= calibration->factors[channel % link->pair_count * band->count + k];
            diagnoser->frame[channel * band->input_count + band->input_index[k]] = value == 0 ? NAN
                                                                                   : calibration->conjugate
                                                                                       ? conj(value)
                                                                                       : value;
        }
    }
    const bp_estimator *estimator = loop.estimator;
    bp_estimator limited = *estimator;
    limited.max_paths = limited.exact_count ? limited.max_paths : bp_min_size(max_paths, limited.max_paths);
    bp_clean_state *state = loop.frames;
    loop.estimator = state->estimator = &limited;
    bp_paths_summary summary = {};
    bp_loop_run(&loop, diagnoser->frame, 1, &summary);
    bp_report_frame(state, diagnoser->rows, &summary);
    state->estimator = estimator;
    return summary;
}

typedef struct model_fit {
    double unexplained; /* fraction of the frame's energy */
    double noise;       /* the white part of that */
    double size;        /* paths, plus the equivalent of the fitted factors */
} model_fit;

/* A frequency response and small gain errors belong to a valid model. Large gain errors count as unexplained.
 */
static model_fit measure_fit(const bp_paths_summary *summary) {
    constexpr double max_element_error = 0.25;
    constexpr double min_unexplained = 1e-4; /* the precision of a correction */
    bool has_response = summary->response_error > 0, has_gains = summary->element_error < max_element_error;
    /* The factor by which bp_report_frame has lowered `explained` for them. */
    double factor = (has_response ? 1 - bp_square(summary->response_error) : 1) /
                    (has_gains ? 1 + bp_square(summary->element_error) : 1),
           noise = bp_from_decibels(summary->noise_db - summary->power_db),
           diffuse =
               isnan(summary->diffuse_db) ? 0 : bp_from_decibels(summary->diffuse_db - summary->power_db);
    return (model_fit){(factor > 0 ? bp_max(1 - summary->explained / factor, 0) : noise + diffuse) +
                           min_unexplained,
                       noise, (double)summary->report.row_count + has_response + has_gains};
}

/* The decrease of n ln(unexplained energy) + T size from `original` to `corrected`, in units of T. It is 0
 * unless the correction also removes a third of the size, or most of what was left above the noise: in a
 * frame that no model fits, any change of the model can be significant. */
static double compute_criterion_gain(const bp_estimator *estimator, double sample_count,
                                     const bp_paths_summary *original, const bp_paths_summary *corrected) {
    model_fit before = measure_fit(original), after = measure_fit(corrected);
    double noise = bp_min(before.noise, after.noise);
    bool is_simpler =
             3 * after.size <= 2 * before.size && (has_only_paths(original) || after.size + 1 < before.size),
         is_closer = 3 * (after.unexplained - noise) < before.unexplained - noise &&
                     4 * after.unexplained < 3 * before.unexplained;
    return corrected->report.row_count > 0 && (is_simpler || is_closer || before.size == 0)
               ? sample_count * log(before.unexplained / after.unexplained) /
                         estimator->normalised_threshold +
                     before.size - after.size
               : 0;
}

/* The largest path count with which the corrected frame could lower the criterion by `min_gain`. */
static size_t get_path_limit(const hypothesis *entry, const bp_paths_summary *summary, double min_gain) {
    double count = (double)summary->report.row_count;
    return has_only_paths(summary) ? (size_t)bp_clamp(count - entry->penalty - min_gain, 0, 2 * count / 3)
                                   : (size_t)count + entry->max_added_paths;
}

void bp_diagnose_frame(bp_diagnoser *diagnoser, const bp_loop *loop, size_t slot, bp_paths_summary *summary) {
    /* In units of T. The search misses the best model by more where paths are many or diffuse. */
    double min_gain = bp_max(isnan(summary->diffuse_db) ? 0.75 : 2, (double)summary->report.row_count / 4);
    const bp_clean_state *state = &loop->frames[slot];
    if (!loop->estimator->refines || !bp_outcome_is_usable(state->outcome) || !state->residual.frame)
        return;
    /* The peaks of an impulse response may have been excluded as invalid tones, which hides its symptoms. */
    size_t count = is_suspicious(state, summary) ? BP_COUNT(hypotheses) : summary->invalid_tone_count > 0;
    if (count == 0)
        return;
    load_evidence(diagnoser, state, summary);
    bp_loop frame_loop = *loop;
    frame_loop.frames += slot;
    double sample_count = (double)state->residual.sample_count, best_gain = min_gain;
    for (const hypothesis *entry = hypotheses; entry < hypotheses + count && isfinite(best_gain); entry++) {
        bp_mismatch mismatch = {.cause = entry->cause};
        size_t path_limit = get_path_limit(entry, summary, min_gain);
        const bp_loop *test_loop =
            entry->cause == BP_WARNING_NO_BEAM_SQUINT ? diagnoser->carrier_loop : &frame_loop;
        if (!test_loop || (entry->has_correction && path_limit == 0) ||
            !entry->test(&diagnoser->evidence, &mismatch))
            continue;
        double gain = INFINITY;
        if (entry->has_correction) {
            bp_paths_summary corrected = estimate_corrected_frame(diagnoser, *test_loop, path_limit + 1);
            gain = compute_criterion_gain(loop->estimator, sample_count, summary, &corrected) -
                   entry->penalty *
                       (entry->cause == BP_WARNING_SUBBAND_ROTATION ? (double)mismatch.value_count / 2 : 1);
            /* With large gain errors besides, some order of a few elements resembles any phases. */
            constexpr double max_order_element_error = 0.1;
            if (entry->cause == BP_WARNING_ELEMENT_ORDER && corrected.element_error > max_order_element_error)
                continue;
        }
        if (gain > best_gain) {
            best_gain = gain;
            summary->mismatch = mismatch;
            summary->report.outcome = BP_FRAME_MODEL_MISMATCH;
        }
    }
}

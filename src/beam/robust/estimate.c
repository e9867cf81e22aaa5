#include "beam/robust/estimate.h"

#include "beam/robust/separation.h"

struct bp_estimator {
    const bp_beam_constraints *constraints;
    bp_sources sources;
    bp_desired_source desired;
    bp_separation separation;
    double complex *responses; /* (interferer, M) */
    bp_estimate estimate;
};

bp_estimator *bp_estimator_create(const bp_beam_constraints *constraints, size_t snapshot_count,
                                  bp_arena *arena) {
    bp_estimator *estimator = BP_NEW(arena, bp_estimator, 1);
    if (!estimator)
        return nullptr;
    estimator->constraints = constraints;
    bp_sources_create(&estimator->sources, constraints->manifold, arena);
    bp_desired_source_create(&estimator->desired, &estimator->sources, constraints->mask, arena);
    bp_separation_create(&estimator->separation, &estimator->desired, snapshot_count, arena);
    estimator->responses = BP_NEW(arena, double complex,
                                  (estimator->sources.fit.capacity * constraints->manifold->element_count));
    bp_objective_create(&estimator->estimate.objective, constraints->manifold, BP_MAX_SOURCES, arena);
    return estimator;
}

static void reset_estimate(bp_estimate *estimate) {
    estimate->inverted.count = estimate->interferer_count = estimate->objective.rank = 0;
    estimate->leak_power = estimate->leak_deviation = estimate->loading = 0;
    estimate->diagnosis = BP_BEAM_CONSISTENT;
    estimate->unexplained = estimate->objective.signal_power = NAN;
    estimate->desired_u[0] = estimate->desired_u[1] = estimate->desired_u[2] = NAN;
}

const bp_estimate *bp_assume_white_noise(bp_estimator *estimator) {
    bp_estimate *estimate = &estimator->estimate;
    reset_estimate(estimate);
    estimate->model = "no-data";
    estimate->noise_power = estimate->objective.noise_power = estimate->snapshot_count = 1;
    memcpy(estimate->objective.desired, estimator->constraints->steering,
           estimator->constraints->manifold->element_count * sizeof(double complex));
    return estimate;
}

/* Inserts an interferer in order of power, and returns its response for the caller to correct. */
static double complex *insert_interferer(bp_estimator *estimator, const double point[2], double power) {
    const bp_wave_fit *fit = &estimator->sources.fit;
    bp_estimate *estimate = &estimator->estimate;
    double complex *response = estimator->responses + estimate->interferer_count * fit->element_count;
    bp_interferer *entry = &estimate->interferers[estimate->interferer_count++];
    for (; entry > estimate->interferers && entry[-1].power < power; entry--)
        entry[0] = entry[-1];
    *entry = (bp_interferer){.power = power, .response = response};
    bp_unproject_to_unit_vector(fit->space, point, entry->u);
    return response;
}

static bool is_desired_located(const bp_estimator *estimator) {
    return estimator->separation.is_detected && estimator->desired.origin != BP_RESPONSE_LOOK;
}

static void list_sources(bp_estimator *estimator) {
    const bp_wave_fit *fit = &estimator->sources.fit;
    bp_desired_source *desired = &estimator->desired;
    size_t count = fit->element_count;
    const double *point = is_desired_located(estimator) ? desired->point : nullptr;
    for (size_t d = 0; d < fit->wave_count; d++) {
        if (desired->is_desired[d])
            continue;
        double power = bp_compute_wave_power(fit, d);
        double complex *response = insert_interferer(estimator, fit->points[d], power),
                       regression[BP_MAX_SOURCES];
        memcpy(response, bp_get_wave_response(fit, d), count * sizeof *response);
        /* The response error that the residual shows: its regression on the waveform. */
        for (size_t k = 0; k < fit->column_count; k++)
            regression[k] = fit->mismatch_variance * conj(fit->weighted_waveforms[d * fit->column_count + k]);
        fit->dense->add_weighted_rows(fit->column_count, count, fit->weighted_residual, regression, response);
    }
    bp_spatial_peak peaks[BP_MAX_SOURCES];
    size_t peak_count = fit->wave_count == 0 ? bp_find_bartlett_peaks(&estimator->sources, peaks) : 0;
    for (const bp_spatial_peak *peak = peaks; peak < peaks + peak_count; peak++)
        if (!bp_is_within_look_tolerance(estimator->constraints->mask, fit->space, peak->point))
            bp_compute_nominal_response(fit, peak->point,
                                        insert_interferer(estimator, peak->point, peak->power));
        else if (!point)
            point = peak->point;
    if (point)
        bp_unproject_to_unit_vector(fit->space, point, estimator->estimate.desired_u);
}

/* Whether `point` is within `scale` times the look tolerance of `centre`. */
static bool is_within_scaled_tolerance(const bp_estimator *estimator, const double point[2],
                                       const double centre[2], double scale) {
    const bp_direction_space *space = estimator->sources.fit.space;
    double moved[2] = {space->look[0] + (point[0] - centre[0]) / scale,
                       space->look[1] + (point[1] - centre[1]) / scale};
    return bp_is_within_look_tolerance(estimator->constraints->mask, space, moved);
}

/* Whether a nulled wave competes for the role of the desired source: no source is at the centre of the look
 * tolerance, and this one is at least half as strong as, and in the main lobe of, what is there. */
static bool has_competing_wave(const bp_estimator *estimator, bool is_located) {
    const bp_wave_fit *fit = &estimator->sources.fit;
    const double *centre = is_located ? estimator->desired.point : fit->space->look;
    if (is_located &&
        is_within_scaled_tolerance(estimator, centre, fit->space->look, central_tolerance_ratio))
        return false;
    for (size_t d = 0; d < fit->wave_count; d++)
        if (!estimator->desired.is_desired[d] &&
            is_within_scaled_tolerance(estimator, fit->points[d], centre,
                                       is_located ? 2 : near_tolerance_ratio) &&
            !(2 * bp_compute_wave_power(fit, d) < estimator->estimate.objective.signal_power))
            return true;
    return false;
}

static bp_beam_diagnosis diagnose_frame(const bp_estimator *estimator) {
    const bp_sources *sources = &estimator->sources;
    const bp_wave_fit *fit = &sources->fit;
    const bp_subspace_partition *partition = &sources->whitening.partition;
    size_t rank = sources->is_snapshot_fit ? 0 : partition->signal_rank;
    bool is_located = is_desired_located(estimator);
    /* A directional element may receive no source. */
    if (sources->whitening.eigen->sample->isolated_count > 0 && !(is_located && fit->manifold->array.pattern))
        return BP_BEAM_UNCONNECTED_INPUTS;
    /* Two elements fit no waves, so there it is enough that the one source matches the look direction. */
    bool is_identified = fit->live_count == 2 ? estimator->separation.is_detected
                                              : is_located && sources->model != BP_SOURCES_UNRESOLVED;
    if ((rank > 0 && rank + 1 >= fit->live_count && !is_identified) ||
        (estimator->desired.origin == BP_RESPONSE_DEGENERATE && sources->model == BP_SOURCES_PLANE_WAVES))
        return BP_BEAM_TOO_MANY_SOURCES;
    if (rank > fit->capacity)
        return BP_BEAM_SOURCE_LIMIT;
    if (!is_located && partition->signal_rank > 0 &&
        (double)partition->signal_rank + 2 >= partition->snapshot_count)
        return BP_BEAM_TOO_FEW_SNAPSHOTS;
    bool has_distorted_sources =
        rank > 0 && (sources->unexplained > gross_mismatch || (rank == 1 && fit->wave_count > 1));
    if (estimator->separation.mismatch > 2 * gross_mismatch || (!is_located && has_distorted_sources))
        return BP_BEAM_NO_PLANE_WAVE;
    return has_competing_wave(estimator, is_located) ? BP_BEAM_SOURCE_NEAR_TOLERANCE : BP_BEAM_CONSISTENT;
}

/* Converts from the whitened data's units to the elements' own. */
static void undo_whitening(bp_estimator *estimator) {
    const bp_whitening *whitening = &estimator->sources.whitening;
    bp_sinr_objective *objective = &estimator->estimate.objective;
    size_t count = objective->manifold->element_count;
    for (size_t n = 0; n < count; n++) {
        double scale = whitening->scales[n];
        objective->relative_noise[n] = whitening->eigen->sample->is_dead[n] ? 0 : scale * scale;
        objective->desired[n] *= scale;
        for (size_t k = 0; k < objective->rank && scale != 1; k++)
            objective->factors[k * count + n] *= scale;
        for (size_t i = 0; i < estimator->estimate.interferer_count && scale != 1; i++)
            estimator->responses[i * count + n] *= scale;
    }
}

const bp_estimate *bp_estimate_objective(bp_estimator *estimator, const bp_eigendecomposition *eigen) {
    static const char *const model_names[] = {[BP_SOURCES_PLANE_WAVES] = "plane-waves",
                                              [BP_SOURCES_ARRAY_ERRORS] = "array-errors",
                                              [BP_SOURCES_SUBSPACE] = "subspace",
                                              [BP_SOURCES_UNRESOLVED] = "loaded"};
    bp_estimate *estimate = &estimator->estimate;
    bp_sources *sources = &estimator->sources;
    bp_sinr_objective *objective = &estimate->objective;
    reset_estimate(estimate);
    bp_find_sources(sources, eigen, &estimator->constraints->space, estimator->constraints->gains);
    bp_select_desired_source(&estimator->desired);

    bp_separate_sources(&estimator->separation, objective);
    objective->noise_power = sources->noise_floor;
    for (size_t i = sources->fit.column_count; i < sources->whitening.eigen->rank; i++)
        bp_objective_add_eigenvector(objective, sources->whitening.eigen, i, bp_get_excess_power(sources, i));
    objective->noise_power += estimate->loading = estimator->separation.loading;
    list_sources(estimator);
    undo_whitening(estimator);

    estimate->diagnosis = diagnose_frame(estimator);

    estimate->model = model_names[sources->model];

    estimate->noise_power = sources->whitening.partition.noise_power;
    estimate->snapshot_count = sources->whitening.partition.snapshot_count;
    estimate->leak_power = estimator->separation.leak.power;
    estimate->leak_deviation = estimator->separation.leak.deviation;
    estimate->unexplained = sources->unexplained;
    estimate->inverted = sources->polarity;
    return estimate;
}

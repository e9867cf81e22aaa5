#include "beam/robust/desired_source.h"

#include "beam/robust/direction_search.h"

void bp_desired_source_create(bp_desired_source *desired, bp_sources *sources, const bp_pattern_mask *mask,
                              bp_arena *arena) {
    *desired = (bp_desired_source){.sources = sources,
                                   .mask = mask,
                                   .candidate = BP_NEW(arena, double complex, sources->fit.element_count),
                                   .response = BP_NEW(arena, double complex, sources->fit.element_count)};
}

/* The highest peak within the look tolerance of the MUSIC spectrum of orthogonal `vectors`, if it has
 * `min_ratio` times the power of the highest one overall. */
static const bp_lobe *find_desired_peak(const bp_desired_source *desired, size_t vector_count,
                                        const double complex *vectors, double min_ratio) {
    bp_wave_fit *fit = &desired->sources->fit;
    double scales[BP_MAX_SOURCES];
    for (size_t k = 0; k < vector_count; k++)
        scales[k] = 1 / sqrt(bp_energy(fit->element_count, vectors + k * fit->element_count));
    const bp_lobe *peaks;
    size_t found = bp_find_spatial_peaks(fit, vector_count, vectors, scales, min_ratio, &peaks);
    for (size_t i = 0; i < found && peaks[i].power > min_ratio * peaks->power; i++)
        if (bp_is_within_look_tolerance(desired->mask, fit->space, peaks[i].point))
            return peaks + i;
    return nullptr;
}

/* The direction of the wave or of an alias of it within the look tolerance, or nullptr. `response` must hold
 * the nominal response toward the look direction. */
static const double *locate_within_tolerance(const bp_desired_source *desired, size_t wave) {
    const bp_wave_fit *fit = &desired->sources->fit;
    if (bp_is_within_look_tolerance(desired->mask, fit->space, fit->points[wave]))
        return fit->points[wave];
    bp_compute_nominal_response(fit, fit->points[wave], desired->candidate);
    /* An alias within the default tolerance correlates with the look direction more than a sidelobe does. */
    if (isnan(desired->mask->look_tolerance_rad) &&
        bp_correlate_responses(fit, desired->candidate, desired->response) < bp_square(main_lobe_correlation))
        return nullptr;
    const bp_lobe *alias = find_desired_peak(desired, 1, desired->candidate, alias_correlation);
    return alias ? alias->point : nullptr;
}

static void select_strongest_wave(bp_desired_source *desired) {
    const bp_wave_fit *fit = &desired->sources->fit;
    double highest = 0;
    desired->origin = BP_RESPONSE_LOOK;
    desired->strongest = fit->wave_count;
    desired->point[0] = desired->point[1] = NAN;
    bp_compute_nominal_response(fit, fit->space->look, desired->response);
    for (size_t d = 0; d < fit->wave_count; d++) {
        const double *point = locate_within_tolerance(desired, d);
        desired->is_desired[d] = point != nullptr;
        if (point && bp_compute_wave_power(fit, d) > highest) {
            highest = bp_compute_wave_power(fit, d);
            desired->origin = BP_RESPONSE_WAVE;
            desired->strongest = d;
            memcpy(desired->point, point, sizeof desired->point);
        }
    }
    if (desired->origin == BP_RESPONSE_WAVE)
        memcpy(desired->response, bp_get_wave_response(fit, desired->strongest),
               fit->element_count * sizeof *fit->responses);
    else if (fit->errors)
        bp_apply_array_errors(fit->errors, fit->space->look, desired->response);
}

/* Takes the nominal response toward `point` if less than `max_fraction` of it is outside the signal subspace.
 */
static bool try_direction(bp_desired_source *desired, const double point[2], double max_fraction,
                          bp_response_origin origin) {
    const bp_wave_fit *fit = &desired->sources->fit;
    bp_compute_nominal_response(fit, point, desired->candidate);
    if (!(bp_project_on_columns(fit, desired->candidate, nullptr) < max_fraction))
        return false;
    memcpy(desired->response, desired->candidate, fit->element_count * sizeof *desired->response);
    memcpy(desired->point, point, sizeof desired->point);
    desired->origin = origin;
    return true;
}

void bp_select_desired_source(bp_desired_source *desired) {
    const bp_sources *sources = desired->sources;
    const bp_wave_fit *fit = &sources->fit;
    select_strongest_wave(desired);
    if (sources->is_validated)
        return;
    bool is_undetermined = desired->origin == BP_RESPONSE_WAVE ? !sources->is_determined[desired->strongest]
                                                               : sources->undetermined_count > 0;
    if (is_undetermined &&
        try_direction(desired, fit->space->look, prior_response_variance, BP_RESPONSE_DEGENERATE))
        return;
    /* Interferers that are no plane waves bias the fit and its calibration, but not MUSIC. */
    const bp_lobe *peak =
        bp_count_outside_dof(fit) < 1
            ? nullptr
            : find_desired_peak(desired, fit->column_count, fit->data, min_candidate_peak_ratio);
    double fraction =
        bp_min(bp_project_on_columns(fit, desired->response, nullptr), 1 - main_lobe_correlation);
    if (peak)
        try_direction(desired, peak->point, fraction / 2, BP_RESPONSE_MUSIC);
}

#include "beam/problem/constraints.h"

#include <string.h>

void bp_constraints_create(bp_beam_constraints *constraints, const bp_manifold *manifold,
                           const bp_pattern_mask *mask, bp_arena *arena) {
    /* At most element_count lobes are active at once; the extra capacity is for nearly active ones. */
    size_t max_lobes = manifold->element_count + manifold->element_count / 2 + 16;
    *constraints = (bp_beam_constraints){.manifold = manifold,
                                         .mask = mask,
                                         .gains = BP_NEW(arena, double complex, manifold->element_count),
                                         .steering = BP_NEW(arena, double complex, manifold->element_count),
                                         .max_lobes = max_lobes,
                                         .sidelobe_scan = bp_scan_create(manifold, max_lobes, arena)};
}

void bp_constraints_set_look(bp_beam_constraints *constraints, const double look[3], const bool *is_dead) {
    const bp_manifold *manifold = constraints->manifold;

    memcpy(constraints->look, look, sizeof constraints->look);
    bp_create_look_space(&constraints->space, manifold, look);
    bp_scan_set_region(constraints->sidelobe_scan, &constraints->space, constraints->mask->mainlobe_radius);
    for (size_t n = 0; n < manifold->element_count; n++)
        constraints->gains[n] = is_dead && is_dead[n] ? 0 : manifold->gains[n];
    bp_compute_response(manifold, constraints->gains, look, constraints->steering);
    constraints->max_gain = 0;
    for (size_t n = 0; n < manifold->element_count; n++)
        constraints->max_gain += constraints->mask->amplitudes[n] * bp_magnitude(constraints->steering[n]);
}

void bp_invert_element(bp_beam_constraints *constraints, size_t element) {
    constraints->gains[element] *= -1;
    constraints->steering[element] *= -1;
}

void bp_steer_taper(const bp_beam_constraints *constraints, const double complex *response,
                    double complex *excitations) {
    for (size_t n = 0; n < constraints->manifold->element_count; n++)
        excitations[n] = constraints->mask->amplitudes[n] * conj(bp_phasor(response[n]));
}

double bp_sum_amplitudes(const bp_beam_constraints *constraints, const double complex *excitations) {
    double sum = 0;
    for (size_t n = 0; n < constraints->manifold->element_count; n++)
        sum += sqrt(bp_power(excitations[n]) * bp_power(constraints->steering[n]));
    return sum;
}

double bp_compute_mask_reference(const bp_beam_constraints *constraints, const double complex *excitations) {
    return constraints->mask->is_relative_to_look
               ? bp_magnitude(bp_dot_unconjugated(constraints->manifold->element_count, excitations,
                                                  constraints->steering))
               : bp_sum_amplitudes(constraints, excitations);
}

size_t bp_find_sidelobes(const bp_beam_constraints *constraints, const double complex *excitations,
                         double min_ratio, const bp_lobe **lobes) {
    bp_pattern_weights pattern = {constraints->gains, 1, excitations, false};
    return bp_scan_find_peaks(constraints->sidelobe_scan, &pattern, min_ratio, lobes);
}

double bp_compute_peak_sidelobe(const bp_beam_constraints *constraints, const double complex *excitations) {
    const bp_lobe *lobes;
    return bp_find_sidelobes(constraints, excitations, 1, &lobes)
               ? sqrt(lobes->power) / bp_compute_mask_reference(constraints, excitations)
               : 0;
}

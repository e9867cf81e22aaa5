/* The constraints on a beam that do not depend on the interference: taper, look direction and sidelobe mask.
 *
 * Solvers work on the excitations z = conj(w), so the response to a steering vector a is z^T a. */
#ifndef BP_BEAM_PROBLEM_CONSTRAINTS_H
#define BP_BEAM_PROBLEM_CONSTRAINTS_H

#include "beam/scan/scan.h"

typedef struct bp_pattern_mask {
    double *amplitudes;        /* the taper; its maximum is 1 */
    double max_sidelobe_level; /* amplitude ratio; 0 for no limit */
    bool is_relative_to_look;  /* the reference is the look gain, not the sum of the amplitudes */
    double mainlobe_radius[2]; /* along each axis of the direction space, in direction cosines */

    /* A source within look_tolerance_rad of the look direction (if NaN, within first_null / 2) is desired. */
    double look_tolerance_rad, first_null[2];
    /* Set if only element patterns resolve directions; the default tolerance is then a limit on correlation.
     */
    const bp_manifold *pattern_manifold;
} bp_pattern_mask;

/* Reads --taper, --sidelobe, --sidelobe-ref, --mainlobe and --look-tolerance. */
bp_status bp_pattern_mask_create(bp_pattern_mask *mask, const bp_manifold *manifold,
                                 const bp_settings *settings, bp_arena *arena, bp_error *error);

/* Whether a source at `point` is treated as the desired source. */
bool bp_is_within_look_tolerance(const bp_pattern_mask *mask, const bp_direction_space *space,
                                 const double point[2]);

bool bp_is_inline_taper(const char *text);

typedef struct bp_beam_constraints {
    const bp_manifold *manifold;
    const bp_pattern_mask *mask;
    double look[3];
    bp_direction_space space;
    double complex *gains;    /* manifold->gains, but zero for dead elements */
    double complex *steering; /* toward `look` */
    double max_gain;          /* the sum of amplitudes_n |steering_n| */
    size_t max_lobes;
    bp_scan *sidelobe_scan;
} bp_beam_constraints;

/* The caller checks the arena. */
void bp_constraints_create(bp_beam_constraints *constraints, const bp_manifold *manifold,
                           const bp_pattern_mask *mask, bp_arena *arena);

/* `is_dead` has one flag per element, or is nullptr. */
void bp_constraints_set_look(bp_beam_constraints *constraints, const double look[3], const bool *is_dead);

/* Negates the gain of an element with inverted polarity, until the next bp_constraints_set_look. */
void bp_invert_element(bp_beam_constraints *constraints, size_t element);

/* Conjugate beamformer with the taper: z_n = amplitudes_n exp(-j arg(response_n)). */
void bp_steer_taper(const bp_beam_constraints *constraints, const double complex *response,
                    double complex *excitations);

/* The sum of |z_n steering_n|: the maximum look gain over all phases. */
double bp_sum_amplitudes(const bp_beam_constraints *constraints, const double complex *excitations);

/* The amplitude that max_sidelobe_level is relative to. */
double bp_compute_mask_reference(const bp_beam_constraints *constraints, const double complex *excitations);

/* bp_scan_find_peaks for the pattern outside the main lobe. */
size_t bp_find_sidelobes(const bp_beam_constraints *constraints, const double complex *excitations,
                         double min_ratio, const bp_lobe **lobes);

/* Amplitude of the highest sidelobe relative to the mask reference; 0 if there is none. */
double bp_compute_peak_sidelobe(const bp_beam_constraints *constraints, const double complex *excitations);

/* The steering vector toward `point` of constraints->space. */
static inline void bp_compute_point_response(const bp_beam_constraints *constraints, const double point[2],
                                             double complex *response) {
    double u[3];
    bp_unproject(&constraints->space, point, u);
    bp_compute_response(constraints->manifold, constraints->gains, u, response);
}

#endif

/* The parametric error model of an array: each element's gain, phase and position, and mutual coupling.
 *   response = diag(1 + amplitude + j phase) (I + sum of coupling_i adjacency_i) diag(exp(j displacement .
 * u)) a
 */
#ifndef BP_BEAM_ROBUST_ARRAY_ERRORS_H
#define BP_BEAM_ROBUST_ARRAY_ERRORS_H

#include "beam/model/manifold.h"

/* The kinds of error that each element has. There is one displacement for each direction cosine. */
enum { BP_AMPLITUDE_ERROR, BP_PHASE_ERROR, BP_POSITION_ERROR, BP_MAX_ERROR_KINDS = BP_POSITION_ERROR + 3 };

/* Nearest and next-nearest neighbours. Each class has one complex coupling coefficient. */
enum { BP_COUPLING_CLASSES = 2, BP_COUPLING_PARAMETERS = 2 * BP_COUPLING_CLASSES };

typedef struct bp_element_pairs {
    size_t count;
    uint16_t (*pairs)[2];
} bp_element_pairs;

typedef struct bp_array_errors {
    size_t element_count, max_kind_count;
    bp_element_pairs neighbours[BP_COUPLING_CLASSES];
    double complex *coupled;

    const bp_direction_space *space;
    const double complex *nominal_gains; /* zero for dead elements */
    size_t kind_count;                   /* the values of later kinds are zero */
    double coupling[BP_COUPLING_PARAMETERS];
    double (*values)[BP_MAX_ERROR_KINDS]; /* a displacement is in radians of phase for a wave along it */
} bp_array_errors;

/* The caller checks the arena. */
void bp_array_errors_create(bp_array_errors *errors, const bp_manifold *manifold, bp_arena *arena);

/* Sets all errors to zero. */
void bp_reset_array_errors(bp_array_errors *errors, const bp_direction_space *space,
                           const double complex *nominal_gains);

/* Converts the nominal response to a wave from `point` into the actual one, in place. */
void bp_apply_array_errors(const bp_array_errors *errors, const double point[2], double complex *response);

/* The derivative of each element of the actual `response` by its own errors: (element, kind_count). */
void bp_differentiate_element_errors(const bp_array_errors *errors, const double point[2],
                                     const double complex *response, double complex *derivatives);

/* The derivative of the actual response by one coupling coefficient, given the `nominal` response. */
void bp_differentiate_coupling(const bp_array_errors *errors, size_t coupling_class,
                               const double complex *nominal, double complex *derivative);

#endif

/* The narrowband array manifold: the steering vector as a function of direction. */
#ifndef BP_BEAM_MANIFOLD_H
#define BP_BEAM_MANIFOLD_H

#include "array/search_range.h"
#include "array/steering.h"
#include "beam/model/kernels.h"
#include "linalg/dense.h"

typedef struct bp_manifold {
    const bp_beam_kernels *kernels;
    const bp_dense_kernels *dense;
    bp_array array;
    size_t element_count;
    double freq_hz;
    bool conjugate;        /* the data uses the opposite phase convention */
    double *positions[3];  /* [axis][element], wavelengths from the centre; negated if `conjugate` */
    double extent[3];      /* aperture in wavelengths, along each principal axis */
    size_t dimensions;     /* of its direction space: 1 for a line or for azimuth patterns alone, else 2 */
    bool resolves_sphere;  /* the array is neither linear nor planar */
    double complex *gains; /* of each element's cable and receiver */
} bp_manifold;

/* bp_array_parse_summary for --array, which is required and limited to BP_BEAM_MAX_ELEMENTS. */
bp_status bp_read_manifold_outline(const bp_settings *settings, bp_array_summary *outline, bp_error *error);

/* Reads --array, --carrier and, if the schema has them, --pattern and --conjugate. All gains are 1. */
bp_status bp_manifold_create(bp_manifold *manifold, const bp_settings *settings, bp_arena *arena,
                             bp_error *error);

/* The space of the directions that the array distinguishes, around the unit vector `look`. */
void bp_create_look_space(bp_direction_space *space, const bp_manifold *manifold, const double look[3]);

/* An element's coordinate along the unit vector `axis`, in wavelengths. */
static inline double bp_project_element(const bp_manifold *manifold, size_t element, const double axis[3]) {
    double *const *positions = manifold->positions;
    return bp_dot3(axis, (double[]){positions[0][element], positions[1][element], positions[2][element]});
}

/* The steering vector for the unit vector `u`, multiplied element-wise by `gains`. */
static inline void bp_compute_response(const bp_manifold *manifold, const double complex *gains,
                                       const double u[3], double complex *response) {
    bp_compute_steering(&manifold->array,
                        &(bp_plane_wave){u, manifold->freq_hz, .conjugate = manifold->conjugate}, gains,
                        response);
}

/* Writes the unit vector `u`, or fails if the direction is outside the array's field of view. */
bp_status bp_manifold_check_direction(const bp_manifold *manifold, double azimuth_deg, double elevation_deg,
                                      double u[3], bp_error *error);

/* Distance in direction cosines from the peak of the tapered beam to its first null, along each axis. */
void bp_find_first_nulls(const bp_manifold *manifold, const double *amplitudes, double distance[2]);

#endif

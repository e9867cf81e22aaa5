/* The steering vector of an array, and its derivatives with respect to direction. */
#ifndef BP_ARRAY_STEERING_H
#define BP_ARRAY_STEERING_H

#include "array/array.h"
#include "simd/isa.h"

/* The point at which the wave has zero phase. */
typedef enum bp_phase_reference {
    BP_REFERENCE_CENTRE,
    BP_REFERENCE_ORIGIN,
    BP_REFERENCE_ELEMENT, /* each element's own position, which leaves only the element patterns */
} bp_phase_reference;

typedef struct bp_plane_wave {
    const double *u; /* unit vector toward the source */
    double freq_hz;
    bp_phase_reference reference;
    bool conjugate;              /* the opposite phase convention */
    size_t tangent_count;        /* 0, 1 or 2 */
    const double (*tangents)[3]; /* vectors du along which to differentiate */
} bp_plane_wave;

/* a_n = gains_n pattern_n(u, f) exp(+j 2 pi f (p_n - reference).u / c). `gains` may be nullptr. `response`
 * is (1, element), or with tangents (3, element): a, its derivative along each tangent, and scratch. */
void bp_compute_steering(const bp_array *array, const bp_plane_wave *wave, const double complex *gains,
                         double complex *response);

/* Sets `offsets` and `kernels` from the positions and the centre. The caller checks the arena. */
void bp_prepare_steering(bp_array *array, bp_arena *arena);

typedef struct bp_steering_kernels {
    /* response_n = gains_n exp(j 2 pi (offsets_n.wavevector + phase_cycles)), with the wavevector in cycles
     * per metre. `gains` may be nullptr or `response`. */
    void (*apply_phases)(size_t count, double *const offsets[3], const double wavevector[3],
                         double phase_cycles, const double complex *gains, double complex *response);
} bp_steering_kernels;
BP_DECLARE_KERNELS(bp_steering_kernels)

#endif

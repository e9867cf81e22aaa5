/* Wideband delay-and-sum beamformer for power maps. Each beam combines the elements of one link side, for one
 * time and one element of the other side: beam(k) = sum over elements n of conj(a_nk(u)) H_nk at tone k.
 * Elements with equal (x, y) form a vertical subarray, which is summed once per elevation. */
#ifndef BP_ANALYSIS_DELAY_AND_SUM_H
#define BP_ANALYSIS_DELAY_AND_SUM_H

#include "channel/link.h"
#include "simd/vector_ops.h"

/* Geometry and input samples, shared read-only by all threads. */
typedef struct bp_delay_sum_plan {
    const bp_link *link;
    const bp_array *array;
    const bp_vector_kernels *kernels;
    size_t beam_count;
    const bp_complex *samples; /* (beam, element, tone) */
    float *cycles_per_m;       /* (tone): (frequency - band centre) / c */

    size_t subarray_count;           /* equals the element count if there are no vertical subarrays */
    size_t *subarray_indices;        /* (element) */
    double (*subarray_positions)[3]; /* (subarray): position projected onto the plane z = 0 */
} bp_delay_sum_plan;

/* Per-thread buffers. */
typedef struct bp_delay_sum_worker {
    const bp_delay_sum_plan *plan;
    bp_complex *beams; /* (beam, tone) */

    double elevation_rad;      /* for which `subarray_sums` is valid */
    bp_complex *subarray_sums; /* (beam, subarray, tone) */
    bp_complex *steering;
    double complex *gains; /* element patterns: (tone, element); one tone if frequency-independent */
} bp_delay_sum_worker;

/* Both report an allocation failure through `arena`. */
void bp_delay_sum_plan_create(bp_delay_sum_plan *plan, const bp_link *link, const bp_array *array,
                              const bp_complex *samples, size_t beam_count, bp_arena *arena);
void bp_delay_sum_worker_create(bp_delay_sum_worker *worker, const bp_delay_sum_plan *plan, bp_arena *arena);

/* Computes `worker->beams` for one direction. Returns the mean power of the steering vector's entries. */
double bp_delay_sum_steer(bp_delay_sum_worker *worker, double azimuth_rad, double elevation_rad);

#endif

#include "analysis/delay_and_sum.h"

#include "linalg/dense.h"
#include <string.h>

static bool has_subarrays(const bp_delay_sum_plan *plan) { return plan->subarray_count < plan->array->count; }

static size_t count_gain_tones(const bp_link *link) { return link->knot_count ? link->band.count : 1; }

/* Groups elements by (x, y). Elements with a pattern, which varies with azimuth, are never grouped. */
static void group_subarrays(bp_delay_sum_plan *plan) {
    const bp_array *array = plan->array;
    for (size_t n = 0; n < array->count; n++) {
        const double *position = array->positions[n];
        size_t subarray = array->pattern ? n : 0;
        while (subarray < plan->subarray_count && (plan->subarray_positions[subarray][0] != position[0] ||
                                                   plan->subarray_positions[subarray][1] != position[1]))
            subarray++;
        memcpy(plan->subarray_positions[subarray], position, 2 * sizeof *position);
        plan->subarray_indices[n] = subarray;
        plan->subarray_count += subarray == plan->subarray_count;
    }
}

void bp_delay_sum_plan_create(bp_delay_sum_plan *plan, const bp_link *link, const bp_array *array,
                              const bp_complex *samples, size_t beam_count, bp_arena *arena) {
    const bp_band *band = &link->band;
    *plan = (bp_delay_sum_plan){link,
                                array,
                                bp_vector_kernels_for(bp_get_best_isa()),
                                beam_count,
                                samples,
                                .cycles_per_m = BP_NEW(arena, float, band->count),
                                .subarray_indices = BP_NEW(arena, size_t, array->count),
                                .subarray_positions =
                                    bp_arena_alloc(arena, array->count, sizeof *plan->subarray_positions)};
    if (arena->failed)
        return;
    for (size_t k = 0; k < band->count; k++)
        plan->cycles_per_m[k] = (float)((band->freq_hz[k] - band->centre_hz) / BP_SPEED_OF_LIGHT);
    group_subarrays(plan);
}

void bp_delay_sum_worker_create(bp_delay_sum_worker *worker, const bp_delay_sum_plan *plan, bp_arena *arena) {
    size_t tone_count = plan->link->band.count, beam_size = plan->beam_count * tone_count;
    size_t gain_count = plan->array->pattern ? count_gain_tones(plan->link) * plan->array->count : 0;
    *worker = (bp_delay_sum_worker){
        plan,
        .beams = BP_NEW(arena, bp_complex, beam_size),
        .elevation_rad = NAN,
        .subarray_sums =
            BP_NEW(arena, bp_complex, has_subarrays(plan) ? plan->subarray_count * beam_size : 0),
        .steering = BP_NEW(arena, bp_complex, tone_count),
        .gains = BP_NEW(arena, double complex, gain_count)};
}

/* Sets steering[k] = exp(-j 2 pi f_k path_lead_m / c): the conjugate response of an element that is
 * `path_lead_m` closer to the source than the origin. */
static void set_steering(bp_delay_sum_worker *worker, double path_lead_m) {
    const bp_delay_sum_plan *plan = worker->plan;
    const bp_band *band = &plan->link->band;
    double phase_cycles = -path_lead_m * band->centre_hz / BP_SPEED_OF_LIGHT;
    plan->kernels->compute_phasors((float)(phase_cycles - rint(phase_cycles)),
                                   plan->link->has_squint ? (float)-path_lead_m : 0, plan->cycles_per_m,
                                   band->count, worker->steering);
}

/* out[beam][k] += steering[k] * in[beam][k]. The strides between beams are in rows of tones. */
static void accumulate_beams(const bp_delay_sum_worker *worker, const bp_complex *in, size_t in_stride,
                             bp_complex *out, size_t out_stride) {
    const bp_delay_sum_plan *plan = worker->plan;
    size_t tone_count = plan->link->band.count;
    for (size_t beam = 0; beam < plan->beam_count; beam++)
        plan->kernels->add_products(worker->steering, in + beam * in_stride * tone_count, tone_count,
                                    out + beam * out_stride * tone_count);
}

static void sum_subarrays(bp_delay_sum_worker *worker, double elevation_rad) {
    const bp_delay_sum_plan *plan = worker->plan;
    size_t tone_count = plan->link->band.count;
    memset(worker->subarray_sums, 0,
           plan->beam_count * plan->subarray_count * tone_count * sizeof *worker->subarray_sums);
    for (size_t n = 0; n < plan->array->count; n++) {
        set_steering(worker, plan->array->positions[n][2] * sin(elevation_rad));
        accumulate_beams(worker, plan->samples + n * tone_count, plan->array->count,
                         worker->subarray_sums + plan->subarray_indices[n] * tone_count,
                         plan->subarray_count);
    }
    worker->elevation_rad = elevation_rad;
}

/* Fills `worker->gains` for the unit vector `u`, and returns their mean power. */
static double evaluate_element_gains(bp_delay_sum_worker *worker, const double u[3]) {
    const bp_link *link = worker->plan->link;
    const bp_array *array = worker->plan->array;
    size_t count = count_gain_tones(link) * array->count;
    for (size_t k = 0; k < count_gain_tones(link); k++)
        bp_compute_steering(array,
                            &(bp_plane_wave){u, link->band.freq_hz[k], .reference = BP_REFERENCE_ELEMENT},
                            nullptr, worker->gains + k * array->count);
    return bp_energy(count, worker->gains) / (double)count;
}

double bp_delay_sum_steer(bp_delay_sum_worker *worker, double azimuth_rad, double elevation_rad) {
    const bp_delay_sum_plan *plan = worker->plan;
    const bp_array *array = plan->array;
    size_t tone_count = plan->link->band.count, gain_stride = plan->link->knot_count ? array->count : 0;
    bool uses_subarrays = has_subarrays(plan);
    if (uses_subarrays && elevation_rad != worker->elevation_rad)
        sum_subarrays(worker, elevation_rad);
    double u[3];
    bp_compute_unit_vector(azimuth_rad, elevation_rad, u);
    double power = array->pattern ? evaluate_element_gains(worker, u) : 1;
    memset(worker->beams, 0, plan->beam_count * tone_count * sizeof *worker->beams);
    for (size_t n = 0; n < plan->subarray_count; n++) {
        set_steering(worker, bp_dot3(uses_subarrays ? plan->subarray_positions[n] : array->positions[n], u));
        for (size_t k = 0; array->pattern && k < tone_count; k++)
            worker->steering[k] *= (bp_complex)conj(worker->gains[k * gain_stride + n]);
        accumulate_beams(worker, (uses_subarrays ? worker->subarray_sums : plan->samples) + n * tone_count,
                         plan->subarray_count, worker->beams, 1);
    }
    return power;
}

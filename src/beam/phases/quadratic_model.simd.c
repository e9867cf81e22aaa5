/* The quadratic model, in the phases, of
 *   minimise log(P / g^2)  subject to  |r(u)| <= max_level * reference at each sidelobe peak u,
 * where P is the output power of interference plus noise and g the amplitude of the desired response.
 *
 * Each response is r = sum of t_n with t_n = z_n a_n, so dr/dphase_n = j t_n and d2r/dphase_n^2 = -t_n. The
 * Hessian of the Lagrangian is therefore diagonal plus a few rows per interferer and active lobe. */
#include "beam/phases/sqp_step.h"

#include "simd/vector_f64.h"

BP_INLINE bp_vec_f64 *get_lanes(const double *row, size_t n) { return (bp_vec_f64 *)(row + n); }

/* scale z_n s_n */
BP_INLINE bp_cvec_f64 load_terms(const bp_sqp *sqp, const double complex *s, double complex scale, size_t n) {
    return bp_cvec_f64_mul(bp_cvec_f64_mul(bp_cvec_f64_load(sqp->excitations + n), bp_cvec_f64_load(s + n)),
                           bp_cvec_f64_splat(scale));
}

BP_INLINE double complex compute_response(size_t count, const double complex *z, const double complex *s) {
    bp_cvec_f64 sum = {};
    for (size_t n = 0; n < count; n += BP_F64_LANES)
        sum = bp_cvec_f64_add_product(sum, bp_cvec_f64_load(z + n), bp_cvec_f64_load(s + n));
    return bp_cvec_f64_sum(sum);
}

static void compute_responses(const bp_sqp *sqp, size_t vector_count, const double complex *z,
                              double complex *responses) {
    for (size_t k = 0; k < vector_count; k++)
        responses[k] = compute_response(sqp->element_count, z, sqp->vectors + k * sqp->stride);
}

/* Cayley transform: a unit-magnitude, second-order approximation of exp(j angle). */
static void rotate_phases(bp_sqp *sqp, const double *angles, double fraction) {
    for (size_t n = 0; n < sqp->element_count; n += BP_F64_LANES) {
        bp_vec_f64 angle = fraction * *get_lanes(angles, n), quarter = angle * angle / 4,
                   scale = 1 / (1 + quarter);
        bp_cvec_f64 phasor = {(1 - quarter) * scale, angle * scale};
        bp_cvec_f64_store(sqp->excitations + n,
                          bp_cvec_f64_mul(bp_cvec_f64_load(sqp->excitations + n), phasor));
    }
}

static void expand_cost(bp_sqp *sqp) {
    size_t count = sqp->element_count, stride = sqp->stride, desired = sqp->rank + BP_DESIRED_VECTOR;
    double *gradient = bp_get_cost_gradient(sqp), *diagonal = sqp->diagonal;
    double complex normaliser = 1 / sqp->responses[desired];
    for (size_t n = 0; n < count; n += BP_F64_LANES) {
        bp_cvec_f64 term = load_terms(sqp, sqp->vectors + desired * stride, normaliser, n);
        *get_lanes(gradient, n) = 2 * term.im;
        *get_lanes(diagonal, n) = 2 * term.re;
        *get_lanes(sqp->concave, n) = M_SQRT2 * term.im;
    }
    double scale = sqrt(2 / bp_predict_output_power(sqp));
    bp_hessian_clear_rows(&sqp->hessian);
    for (size_t k = 0; k < sqp->rank; k++) {
        double *real_row = bp_hessian_add_row(&sqp->hessian);
        double *imaginary_row = bp_hessian_add_row(&sqp->hessian);
        double complex actual = scale * sqp->responses[k], predicted = sqp->null_multipliers[k] * (2 / scale);
        for (size_t n = 0; n < count; n += BP_F64_LANES) {
            bp_cvec_f64 term = load_terms(sqp, sqp->vectors + k * stride, scale, n);
            *get_lanes(real_row, n) = -term.im;
            *get_lanes(imaginary_row, n) = term.re;
            *get_lanes(gradient, n) += cimag(actual) * term.re - creal(actual) * term.im;
            *get_lanes(diagonal, n) -= creal(predicted) * term.re + cimag(predicted) * term.im;
        }
    }
}

/* A peak moves as the phases change, which adds (d2r / dphase du)^2 / -(d2r / du2) to its Hessian. radial_row
 * is Re(t_n) sqrt(multiplier / level). */
static void add_peak_shift_terms(bp_sqp *sqp, const double *radial_row, double level, double multiplier) {
    size_t count = sqp->element_count;
    double total = sqrt(multiplier * level);
    for (int axis = 0; axis < sqp->constraints->manifold->array.rank; axis++) {
        const double *positions = sqp->positions[axis];
        bp_cvec_f64 moments = {};
        for (size_t n = 0; n < count; n += BP_F64_LANES) {
            moments.re += *get_lanes(radial_row, n) * *get_lanes(positions, n);
            moments.im += *get_lanes(radial_row, n) * *get_lanes(positions, n) * *get_lanes(positions, n);
        }
        double complex means = bp_cvec_f64_sum(moments) / total;
        double centre = creal(means), variance = cimag(means) - centre * centre;
        /* The lower limit keeps the term finite for a flat peak. */
        double scale = 1 / sqrt(bp_max(variance, sqp->variances[axis] / 4));
        double *row = bp_hessian_add_row(&sqp->hessian);
        for (size_t n = 0; n < count; n += BP_F64_LANES)
            *get_lanes(row, n) = scale * *get_lanes(radial_row, n) * (*get_lanes(positions, n) - centre);
    }
}

static void expand_lobe(bp_sqp *sqp, size_t index) {
    const bp_beam_constraints *constraints = sqp->constraints;
    size_t count = sqp->element_count;
    double *gradient = sqp->gradients + index * sqp->stride, multiplier = sqp->multipliers[index];
    const double complex *steering = sqp->lobe_vectors + index * sqp->stride;
    double complex response = sqp->lobe_responses[index];
    double limit = sqp->max_level * sqp->reference, level = bp_magnitude(response) / limit;
    double complex normaliser = conj(bp_phasor(response)) / limit;
    sqp->bounds[index] = level - 1 + BP_MASK_MARGIN;
    /* gradient_row does not change the solution, but helps to keep the Hessian positive definite. */
    double *radial_row = multiplier > 0 ? bp_hessian_add_row(&sqp->hessian) : nullptr;
    double *gradient_row = multiplier > 0 ? bp_hessian_add_row(&sqp->hessian) : nullptr;
    double scale = sqrt(multiplier / level);
    for (size_t n = 0; n < count; n += BP_F64_LANES) {
        bp_cvec_f64 term = load_terms(sqp, steering, normaliser, n),
                    look = bp_cvec_f64_load(sqp->look_terms + n);
        *get_lanes(gradient, n) = look.im - term.im;
        if (radial_row) {
            *get_lanes(radial_row, n) = scale * term.re;
            *get_lanes(gradient_row, n) = scale * (look.im - term.im);
            *get_lanes(sqp->diagonal, n) += multiplier * (look.re - term.re);
        }
    }
    if (radial_row && index < sqp->peak_count &&
        (!sqp->lobes[index].is_on_boundary || constraints->space.dimensions == 2))
        add_peak_shift_terms(sqp, radial_row, level, multiplier);
}

static void expand_lobes(bp_sqp *sqp) {
    const bp_beam_constraints *constraints = sqp->constraints;
    size_t look = sqp->rank + BP_LOOK_VECTOR;
    for (size_t n = 0; constraints->mask->is_relative_to_look && n < sqp->element_count; n += BP_F64_LANES)
        bp_cvec_f64_store(sqp->look_terms + n,
                          load_terms(sqp, sqp->vectors + look * sqp->stride, 1 / sqp->responses[look], n));
    for (size_t i = 0; i < sqp->lobe_count; i++)
        bp_compute_point_response(constraints, sqp->lobes[i].point, sqp->lobe_vectors + i * sqp->stride);
    for (size_t i = 0; i < sqp->lobe_count; i++)
        sqp->lobe_responses[i] =
            compute_response(sqp->element_count, sqp->excitations, sqp->lobe_vectors + i * sqp->stride);
    for (size_t i = 0; i < sqp->lobe_count; i++)
        expand_lobe(sqp, i);
}

BP_DEFINE_KERNELS(bp_sqp_kernels) = {compute_responses, rotate_phases, expand_cost, expand_lobes};

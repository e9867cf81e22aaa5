#include "training/cascade/sinr_cost.h"

#include "core/numeric.h"
#include "simd/vector.h"

/* Every term is a function of quadratic forms w^H A w, and d(w^H A w) / d phase_n = 2 Im(conj(w_n) (A w)_n).
 * Each `product` array accumulates A w. */

/* Sets product = Q w for the lanes from `first`, and returns w^H Q w. */
static bp_vec apply_covariance(size_t count, const bp_sinr_cost_scenes *scenes, size_t first,
                               const bp_cvec *w, bp_cvec *product) {
    bp_vec total = bp_splat(0);
    for (size_t r = 0; r < count; r++) {
        bp_vec diagonal = bp_load(scenes->covariance[r * count + r] + first);
        product[r] = (bp_cvec){diagonal * w[r].re, diagonal * w[r].im};
    }
    for (size_t r = 0; r < count; r++) {
        for (size_t c = r + 1; c < count; c++) {
            bp_cvec entry = {bp_load(scenes->covariance[r * count + c] + first),
                             bp_load(scenes->covariance[c * count + r] + first)};
            product[r] = bp_cvec_add_product(product[r], entry, w[c]);
            product[c] = bp_cvec_add_conj_product(product[c], entry, w[r]);
        }
        total += w[r].re * product[r].re + w[r].im * product[r].im;
    }
    return total;
}

/* Returns |h|^2. Adds sum(h) to `total`, and the sum over mask points of h conj(y) a to `product`. */
static bp_vec accumulate_mask_excess(const bp_sinr_cost_model *model, bp_vec look, bp_vec power_limit,
                                     const bp_cvec *w, bp_cvec *product, bp_vec *total) {
    bp_vec squared_norm = bp_splat(0), scale = 1 / power_limit;
    for (size_t p = 0; p < model->point_count; p++) {
        const float complex *response = model->responses + p * model->element_count;
        bp_cvec y = {};
        for (size_t n = 0; n < model->element_count; n++)
            y = bp_cvec_add_conj_product(y, w[n], bp_cvec_splat(response[n]));
        bp_vec excess = bp_cvec_power(y) * scale - 1;
        bp_mask is_violated = (excess > 0) & (bp_vec_abs(look + model->points[p]) <= model->visible_radius);
        excess = bp_select(is_violated, excess, bp_splat(0));
        if (bp_lane_max(excess) == 0)
            continue;
        squared_norm += excess * excess;
        *total += excess;
        for (size_t n = 0; n < model->element_count; n++)
            product[n] = bp_cvec_add_conj_product(product[n], (bp_cvec){y.re * excess, y.im * excess},
                                                  bp_cvec_splat(response[n]));
    }
    return squared_norm;
}

static void evaluate_vector(const bp_sinr_cost_model *model, const bp_sinr_cost_scenes *scenes,
                            bp_sinr_cost_beams *beams, size_t first) {
    const float db_per_log = (float)(10 / M_LN10);
    bp_cvec w[BP_CASCADE_MAX_ELEMENTS], noise_product[BP_CASCADE_MAX_ELEMENTS],
        mask_product[BP_CASCADE_MAX_ELEMENTS], look = {};
    for (size_t n = 0; n < model->element_count; n++) {
        w[n] = bp_vec_cis(bp_load(beams->phases[n] + first) * (float)(0.5 / M_PI));
        w[n] = (bp_cvec){w[n].re * model->amplitudes[n], w[n].im * model->amplitudes[n]};
        look = (bp_cvec){look.re + w[n].re, look.im - w[n].im};
        mask_product[n] = (bp_cvec){};
    }
    bp_vec gain = bp_cvec_power(look) + 1e-12F, excess_sum = bp_splat(0), norm;
    bp_vec power_limit =
        model->is_relative ? gain * model->max_sidelobe_power : bp_splat(model->max_sidelobe_power);
    bp_vec noise = apply_covariance(model->element_count, scenes, first, w, noise_product);
    bp_vec squared_norm = accumulate_mask_excess(model, bp_load(scenes->look + first), power_limit, w,
                                                 mask_product, &excess_sum);
    for (int lane = 0; lane < BP_LANES; lane++) {
        norm[lane] = sqrtf(squared_norm[lane] + model->softness * model->softness);
        beams->cost_db[first + lane] = db_per_log * logf(noise[lane] / gain[lane]) +
                                       model->penalty_weight * (norm[lane] - model->softness);
    }
    /* Derivatives of the cost with respect to the three quadratic forms. */
    bp_vec d_noise = db_per_log / noise, d_mask = model->penalty_weight / (norm * power_limit),
           d_gain = -db_per_log / gain;
    if (model->is_relative)
        d_gain -= model->penalty_weight * (squared_norm + excess_sum) / (norm * gain);
    for (size_t n = 0; n < model->element_count; n++) {
        bp_cvec product = {d_noise * noise_product[n].re + d_mask * mask_product[n].re + d_gain * look.re,
                           d_noise * noise_product[n].im + d_mask * mask_product[n].im - d_gain * look.im};
        bp_store(beams->gradient[n] + first, 2 * (w[n].re * product.im - w[n].im * product.re));
    }
}

static void evaluate_cost(const bp_sinr_cost_model *model, const bp_sinr_cost_scenes *scenes,
                          bp_sinr_cost_beams *beams) {
    for (size_t first = 0; first < BP_MAX_LANES; first += BP_LANES)
        evaluate_vector(model, scenes, beams, first);
}

BP_DEFINE_KERNELS(bp_sinr_cost_kernels) = {evaluate_cost};

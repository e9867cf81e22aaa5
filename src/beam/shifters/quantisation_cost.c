#include "beam/shifters/quantisation_cost.h"

/* Lobes above this fraction of the peak sidelobe power may violate the mask after quantisation. */
constexpr double min_lobe_ratio = 0.1;
/* Lower limit relative to the mean, so that errors are penalised even where the diagonal is negative. */
constexpr double min_relative_diagonal = 0.3;

void bp_quantisation_cost_create(bp_quantisation_cost *model, const bp_beam_constraints *constraints,
                                 const bp_shifter *shifter, bp_arena *arena) {
    size_t count = constraints->manifold->element_count,
           max_lobes = constraints->mask->max_sidelobe_level > 0 ? 3 * constraints->max_lobes : 0;
    *model = (bp_quantisation_cost){constraints,
                                    shifter,
                                    count,
                                    max_lobes,
                                    .phase_cycles = BP_NEW(arena, double, count),
                                    .hessian_diagonal = BP_NEW(arena, double, count),
                                    .null_terms = BP_NEW(arena, double complex, (count * BP_MAX_COST_NULLS)),
                                    .lobe_terms = BP_NEW(arena, double complex, (count * max_lobes)),
                                    .reference_terms = BP_NEW(arena, double complex, count),
                                    .response = BP_NEW(arena, double complex, count)};
}

static bool is_among_strongest(const bp_sinr_objective *objective, size_t count, size_t factor) {
    double energy = bp_energy(count, objective->factors + factor * count);
    size_t stronger = 0;
    for (size_t k = 0; k < objective->rank && stronger < BP_MAX_COST_NULLS; k++)
        stronger += k != factor && bp_energy(count, objective->factors + k * count) > energy;
    return stronger < BP_MAX_COST_NULLS;
}

static void expand_sinr_cost(bp_quantisation_cost *model, const bp_sinr_objective *objective,
                             const double complex *excitations, double loss) {
    size_t count = model->element_count;
    double complex desired = bp_dot_unconjugated(count, excitations, objective->desired);
    double scale = 1 / sqrt(bp_compute_output_power(objective, excitations)), mean = 0;
    for (size_t n = 0; n < count; n++)
        model->hessian_diagonal[n] =
            creal(excitations[n] * objective->desired[n] * conj(desired)) / bp_power(desired);
    model->null_count = 0;
    for (size_t k = 0; k < objective->rank; k++) {
        const double complex *factor = objective->factors + k * count;
        double complex response = scale * bp_dot_unconjugated(count, excitations, factor);
        bool is_null = model->null_count < BP_MAX_COST_NULLS && is_among_strongest(objective, count, k);
        for (size_t n = 0; n < count; n++) {
            double complex term = scale * excitations[n] * factor[n];
            model->hessian_diagonal[n] += (is_null ? 0 : bp_power(term)) - creal(conj(response) * term);
            if (is_null)
                model->null_terms[n * BP_MAX_COST_NULLS + model->null_count] = term / sqrt(loss);
        }
        model->null_count += is_null;
    }
    for (size_t n = 0; n < count; n++)
        mean += fabs(model->hessian_diagonal[n]) / (double)count;
    for (size_t n = 0; n < count; n++)
        model->hessian_diagonal[n] = bp_max(model->hessian_diagonal[n], min_relative_diagonal * mean + 1e-12);
}

static void add_lobe_terms(bp_quantisation_cost *model, const double complex *excitations,
                           const double point[2], double limit) {
    bp_compute_point_response(model->constraints, point, model->response);
    double complex rotation =
        conj(bp_phasor(bp_dot_unconjugated(model->element_count, excitations, model->response))) / limit;
    for (size_t n = 0; n < model->element_count; n++)
        model->lobe_terms[n * model->max_lobes + model->lobe_count] =
            rotation * excitations[n] * model->response[n];
    model->lobe_count++;
}

static void expand_mask(bp_quantisation_cost *model, const double complex *excitations) {
    const bp_beam_constraints *constraints = model->constraints;
    double reference = bp_compute_mask_reference(constraints, excitations),
           step = bp_scan_get_step(constraints->sidelobe_scan)[0];
    double complex rotation =
        conj(bp_phasor(bp_dot_unconjugated(model->element_count, excitations, constraints->steering)));
    for (size_t n = 0; n < model->element_count; n++) {
        double complex term = excitations[n] * constraints->steering[n] / reference;
        model->reference_terms[n] =
            constraints->mask->is_relative_to_look ? rotation * term : bp_magnitude(term);
    }
    double limit = constraints->mask->max_sidelobe_level * reference;
    const bp_lobe *lobes;
    size_t count = bp_find_sidelobes(constraints, excitations, min_lobe_ratio, &lobes);
    for (size_t i = 0; i < count; i++) {
        add_lobe_terms(model, excitations, lobes[i].point, limit);
        /* Quantisation also shifts a peak, so in 1-D the adjacent grid points are constrained too. */
        for (int side = -1; side <= 1 && constraints->space.dimensions == 1; side += 2) {
            double flank = lobes[i].point[0] + side * step;
            if (fabs(flank) <= 1 &&
                fabs(flank - constraints->space.look[0]) >= constraints->mask->mainlobe_radius[0])
                add_lobe_terms(model, excitations, (double[]){flank, 0}, limit);
        }
    }
}

void bp_quantisation_cost_expand(bp_quantisation_cost *model, const bp_sinr_objective *objective,
                                 const double complex *excitations, double loss) {
    for (size_t n = 0; n < model->element_count; n++)
        model->phase_cycles[n] = carg(excitations[n] * conj(model->shifter->offsets[n])) / (2 * M_PI);
    expand_sinr_cost(model, objective, excitations, loss);
    model->lobe_count = 0;
    if (model->max_lobes > 0)
        expand_mask(model, excitations);
}

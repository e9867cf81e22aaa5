/* The SQP state and its quadratic subproblem. Per-element rows are zero-padded to `stride`. */
#ifndef BP_BEAM_PHASES_SQP_STEP_H
#define BP_BEAM_PHASES_SQP_STEP_H

#include "beam/phases/sqp.h"
#include "optim/dual_qp.h"
#include "optim/hessian.h"

/* The subproblem's limit is lower than max_level by this fraction, so that the last iterate is feasible. */
constexpr double BP_MASK_MARGIN = 3e-4;

/* Maximum rows of the Hessian's low-rank term per active sidelobe. They follow two rows per factor. */
constexpr int BP_ROWS_PER_LOBE = 5;

/* Indices of the rows of `vectors` after the objective's factors. */
enum { BP_DESIRED_VECTOR, BP_LOOK_VECTOR, BP_EXTRA_VECTORS };

typedef struct bp_active_lobe {
    double point[2], multiplier;
} bp_active_lobe;

/* SIMD kernels that expand the problem to second order in the phases. */
typedef struct bp_sqp_kernels {
    /* responses[k] = sum over n of z_n vectors[k][n], for k < vector_count. */
    void (*compute_responses)(const bp_sqp *sqp, size_t vector_count, const double complex *z,
                              double complex *responses);

    /* Multiplies excitation n by approximately exp(j fraction angles[n]). */
    void (*rotate_phases)(bp_sqp *sqp, const double *angles, double fraction);

    /* Sets the gradient of the cost, and initialises the Hessian. */
    void (*expand_cost)(bp_sqp *sqp);

    /* Sets each lobe's gradient and bound, and adds the active lobes to the Hessian. */
    void (*expand_lobes)(bp_sqp *sqp);
} bp_sqp_kernels;
BP_DECLARE_KERNELS(bp_sqp_kernels)

struct bp_sqp {
    const bp_beam_constraints *constraints;
    const bp_sqp_kernels *kernels;
    size_t element_count, stride;
    double *positions[3], variances[3]; /* element coordinates along the principal axes */

    /* The problem. */
    size_t rank;
    double complex *vectors; /* the objective's factors, then desired and look vectors */
    double noise_power, max_level;
    double max_penalty; /* maximum cost per unit of excess */

    /* The current iterate. */
    double complex *excitations, *responses; /* one response per row of `vectors` */
    double output_power, reference;
    bp_lobe *lobes;
    size_t lobe_count, peak_count; /* the peaks come first */
    bp_sqp_result result;

    /* The responses predicted by the previous step. Far from a null they give better multiplier estimates
     * than the actual responses, whose second-order error a strong interferer amplifies. */
    double complex *predicted;
    double complex *null_multipliers; /* responses / output power */
    bp_active_lobe *active_set;
    size_t active_count;

    /* The subproblem. `gradients` has one row per lobe, then one for the cost. */
    bp_hessian hessian;
    bp_dual_qp *dual;
    double *gradients, *products, *bounds, *multipliers;
    double *diagonal, *concave;
    double diagonal_norm;
    size_t convexity_index; /* how strongly the last Hessian was convexified; 0 if exact */
    double *step;

    /* The best iterate, for backtracking. */
    double complex *best, *best_multipliers;

    /* Scratch. */
    double *rhs, *correction;
    double complex *terms, *look_terms, *changes, *lobe_vectors, *lobe_responses;
};

static inline double *bp_get_cost_gradient(const bp_sqp *sqp) {
    return sqp->gradients + sqp->lobe_count * sqp->stride;
}

/* The output power predicted by the previous step. */
static inline double bp_predict_output_power(const bp_sqp *sqp) {
    return sqp->noise_power + bp_energy(sqp->rank, sqp->predicted);
}

/* Sets `step`, active_set and duality_gap at the current iterate. `damping` is relative to the mean magnitude
 * of the Hessian's diagonal. Returns the sum of the sidelobe multipliers, at most `budget`, or NaN if the
 * Hessian cannot be factored. */
double bp_sqp_compute_step(bp_sqp *sqp, double damping, double budget);

#endif

/* The Gauss-Newton equations of self-calibration. The parameters are `shared_count` shared ones, then
 * `kind_count` local ones for each element. A local parameter changes only its element's data, so their block
 * is D - U^T U: D is block diagonal, and U, with a row for each real waveform value, projects off the waves.
 */
#ifndef BP_BEAM_ROBUST_NORMAL_EQUATIONS_H
#define BP_BEAM_ROBUST_NORMAL_EQUATIONS_H

#include "beam/robust/wave_fit.h"

typedef struct bp_normal_equations {
    const bp_wave_fit *fit;
    size_t shared_count, kind_count, local_count, parameter_count;

    /* Input. */
    double *matrix;                   /* parameter_count squared; only the shared rows are given */
    double complex *element_jacobian; /* (K, local_count): weighted derivative of the parameter's element */
    double precisions[BP_MAX_ERROR_KINDS]; /* of the priors, for D's diagonal */

    bool is_reduced;         /* the elements' parameters are eliminated, not the waveforms */
    size_t width, max_width; /* of the reduced equations: the shared parameters, then the rows of U */
    double *blocks;          /* (local_count, kind_count): the inverses of D's blocks */
    double *cross_block, *scaled_cross_block; /* (local_count, width): the off-diagonal block V, and D^-1 V */
    double *reduced;                          /* width x width: the inverse of the reduced equations */
    double complex *products, *projector;
} bp_normal_equations;

/* The caller checks the arena. */
void bp_normal_equations_create(bp_normal_equations *equations, const bp_wave_fit *fit,
                                size_t max_shared_count, size_t max_kind_count, bp_arena *arena);

/* Sets the sizes for the current fit. False if they exceed the limits. */
bool bp_resize_normal_equations(bp_normal_equations *equations, size_t shared_count, size_t kind_count);

/* False if the matrix is not positive definite. The input is overwritten. */
bool bp_factor_normal_equations(bp_normal_equations *equations);

/* Both vectors have `parameter_count` values and the padding of a matrix's row. */
void bp_solve_normal_equations(const bp_normal_equations *equations, const double *right_side,
                               double *solution);

/* An entry on the diagonal of the matrix's inverse. */
double bp_get_inverse_diagonal(const bp_normal_equations *equations, size_t parameter);

#endif

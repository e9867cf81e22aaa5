/* The correlation of GS-CLEAN (equation 2 of "Neural Network-Assisted CLEAN for Channel Modeling in Low-SNR
 * Regimes"), factored into three matrix products.
 *
 * Steering vectors are smooth in frequency, so Lagrange interpolation L_q(f) from a few Chebyshev nodes f_q
 * is accurate to single precision at every tone. With r the residual,
 *   X[q, tx, rx](d) = sum over f of L_q(f) r[tx, rx, f] exp(+j 2 pi f d / c)
 *   correlation     = sum over q, tx, rx of conj(a_tx(f_q) a_rx(f_q)) X[q, tx, rx](d). */
#ifndef BP_PATHS_SEARCH_GRID_TABLES_H
#define BP_PATHS_SEARCH_GRID_TABLES_H

#include "paths/search/grid/kernels.h"
#include "paths/search/parameter_grid.h"

typedef struct bp_grid_tables {
    const bp_link *link;
    const bp_grid_kernels *kernels;
    bp_parameter_grid grid;
    double radius_sum_m; /* sum of both arrays' radii about their origins */
    size_t node_count;
    double *node_hz;
    /* Quadrature weights w_q. X is divided by sqrt(w_q), which tightens the search's bounds. */
    double *node_weights;
    float *lagrange; /* (node, tone): L_q(f) / sqrt(w_q); nullptr if the nodes are the tones */
    size_t distance_stride, strides[2];
    float *delays;      /* split: tone by distance */
    float *steering[2]; /* split: (node, element) by direction; conjugated, and times sqrt(w_q) for rx */
    float tx_norm;      /* maximum squared norm of tx steering at one node; rx columns have unit norm */
} bp_grid_tables;

bp_status bp_grid_tables_create(bp_grid_tables *tables, const bp_link *link, const bp_settings *settings,
                                bp_arena *arena, bp_error *error);

/* Computes column `direction` of steering[side] in double precision. */
void bp_compute_grid_steering(const bp_grid_tables *tables, int side, size_t direction,
                              double complex *column);

#endif

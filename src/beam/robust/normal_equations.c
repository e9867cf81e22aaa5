/* With few elements or many sources the matrix is formed and inverted. Otherwise the waveforms are kept as
 * unknowns, which turns D - U^T U into [D, U^T; U, I], and the elements are eliminated one by one (Schur
 * complement). The work then grows only in proportion to their number. */
#include "beam/robust/normal_equations.h"

#include <string.h>

/* Gains are fitted whatever their number. */
static size_t get_max_full_size(size_t count) {
    return bp_max_size(max_full_equations, BP_POSITION_ERROR * count);
}

void bp_normal_equations_create(bp_normal_equations *equations, const bp_wave_fit *fit,
                                size_t max_shared_count, size_t max_kind_count, bp_arena *arena) {
    size_t local_count = fit->element_count * max_kind_count,
           rows = max_shared_count + bp_min_size(local_count, get_max_full_size(fit->element_count));
    size_t max_width = bp_min_size(max_shared_count + local_count, max_reduced_equations),
           stride = bp_get_dense_stride(max_width);
    size_t area = bp_max_size(rows * bp_get_dense_stride(rows),
                              max_shared_count * bp_get_dense_stride(max_shared_count + local_count));
    *equations = (bp_normal_equations){
        .fit = fit,
        .matrix = BP_NEW(arena, double, area),
        .element_jacobian = BP_NEW(arena, double complex, (fit->capacity * local_count)),
        .max_width = max_width,
        .blocks = BP_NEW(arena, double, (local_count * bp_get_dense_stride(max_kind_count))),
        .cross_block = BP_NEW(arena, double, (local_count * stride)),
        .scaled_cross_block = BP_NEW(arena, double, (local_count * stride)),
        .reduced = BP_NEW(arena, double, (max_width * stride)),
        .products = BP_NEW(arena, double complex, local_count),
        .projector = BP_NEW(arena, double complex, fit->element_count)};
}

bool bp_resize_normal_equations(bp_normal_equations *equations, size_t shared_count, size_t kind_count) {
    const bp_wave_fit *fit = equations->fit;
    size_t local_count = fit->element_count * kind_count, parameter_count = shared_count + local_count;
    size_t width = shared_count + 2 * fit->wave_count * fit->column_count;
    equations->shared_count = shared_count;
    equations->kind_count = kind_count;
    equations->local_count = local_count;
    equations->parameter_count = parameter_count;
    equations->width = width;
    equations->is_reduced =
        width <= equations->max_width &&
        width * width * (2 * local_count + width) < parameter_count * parameter_count * parameter_count;
    return equations->is_reduced || local_count <= get_max_full_size(fit->element_count);
}

/* With P the projector off the span of A, the entry for parameters i and j of elements n and m is
 * Re(P_nm J_i^H J_j). */
static void fill_element_rows(const bp_normal_equations *equations, size_t n) {
    const bp_wave_fit *fit = equations->fit;
    size_t kind_count = equations->kind_count, local_count = equations->local_count,
           stride = bp_get_dense_stride(equations->parameter_count);
    double complex *projector = memset(equations->projector, 0, fit->element_count * sizeof *projector);
    projector[n] = 1;
    bp_remove_wave_span(fit, projector);
    for (size_t kind = 0, i = n * kind_count; kind < kind_count; kind++, i++) {
        double complex jacobian_column[BP_MAX_SOURCES], *products = equations->products;
        for (size_t k = 0; k < fit->column_count; k++)
            jacobian_column[k] = conj(equations->element_jacobian[k * local_count + i]);
        bp_sum_weighted_rows(fit->dense, fit->column_count, local_count, equations->element_jacobian,
                             jacobian_column, products);
        double *row = equations->matrix + (equations->shared_count + i) * stride,
               *local_part = row + equations->shared_count;
        for (size_t j = 0; j < equations->shared_count; j++)
            row[j] = equations->matrix[j * stride + equations->shared_count + i];
        for (size_t m = 0; m < fit->element_count; m++)
            for (size_t j = m * kind_count; j < (m + 1) * kind_count; j++)
                local_part[j] = creal(conj(projector[m]) * products[j]);
        local_part[i] += equations->precisions[kind];
    }
}

/* Fills one element's rows of V and of D^-1. False if its block has no inverse. */
static bool eliminate_element(const bp_normal_equations *equations, size_t n) {
    const bp_wave_fit *fit = equations->fit;
    size_t kind_count = equations->kind_count, columns = fit->column_count,
           shared_count = equations->shared_count, first = n * kind_count;
    size_t stride = bp_get_dense_stride(equations->width), block_stride = bp_get_dense_stride(kind_count);
    double *block = equations->blocks + first * block_stride,
           *cross_block = equations->cross_block + first * stride;
    double complex element_jacobian[BP_MAX_ERROR_KINDS * BP_MAX_SOURCES], products[BP_MAX_ERROR_KINDS];
    for (size_t kind = 0; kind < kind_count; kind++) {
        double complex *jacobian_column = element_jacobian + kind * columns,
                       *spanned = (double complex *)(cross_block + kind * stride + shared_count);
        for (size_t k = 0; k < columns; k++)
            jacobian_column[k] = equations->element_jacobian[k * equations->local_count + first + kind];
        for (size_t j = 0; j < shared_count; j++)
            cross_block[kind * stride + j] =
                equations->matrix[j * bp_get_dense_stride(equations->parameter_count) + shared_count + first +
                                  kind];
        for (size_t d = 0; d < fit->wave_count; d++)
            for (size_t k = 0; k < columns; k++)
                spanned[d * columns + k] = conj(fit->basis[d * fit->element_count + n]) * jacobian_column[k];
    }
    for (size_t kind = 0; kind < kind_count; kind++) {
        fit->dense->compute_inner_products(kind + 1, columns, element_jacobian,
                                           element_jacobian + kind * columns, products);
        for (size_t other = 0; other <= kind; other++)
            block[kind * block_stride + other] = block[other * block_stride + kind] = creal(products[other]);
        block[kind * (block_stride + 1)] += equations->precisions[kind];
    }
    if (!fit->dense->invert(kind_count, block))
        return false;
    fit->dense->multiply(kind_count, equations->width, kind_count, block, false, cross_block,
                         equations->scaled_cross_block + first * stride);
    return true;
}

/* The reduced matrix is [shared block, 0; 0, I] - V^T D^-1 V. Afterwards `cross_block` holds D^-1 V times its
 * inverse. */
static bool factor_reduced(const bp_normal_equations *equations) {
    const bp_dense_kernels *dense = equations->fit->dense;
    size_t width = equations->width, stride = bp_get_dense_stride(width),
           shared_count = equations->shared_count;
    for (size_t n = 0; n < equations->fit->element_count; n++)
        if (!eliminate_element(equations, n))
            return false;
    dense->multiply(width, width, equations->local_count, equations->cross_block, true,
                    equations->scaled_cross_block, equations->reduced);
    for (size_t i = 0; i < width; i++) {
        double *row = equations->reduced + i * stride;
        for (size_t j = 0; j < width; j++)
            row[j] = -row[j];
        for (size_t j = 0; j < shared_count && i < shared_count; j++)
            row[j] += equations->matrix[i * bp_get_dense_stride(equations->parameter_count) + j];
        row[i] += i >= shared_count;
    }
    if (!dense->invert(width, equations->reduced))
        return false;
    dense->multiply(equations->local_count, width, width, equations->scaled_cross_block, false,
                    equations->reduced, equations->cross_block);
    return true;
}

bool bp_factor_normal_equations(bp_normal_equations *equations) {
    if (equations->is_reduced)
        return factor_reduced(equations);
    for (size_t n = 0; n < equations->fit->element_count; n++)
        fill_element_rows(equations, n);
    return equations->fit->dense->invert(equations->parameter_count, equations->matrix);
}

void bp_solve_normal_equations(const bp_normal_equations *equations, const double *right_side,
                               double *solution) {
    const bp_dense_kernels *dense = equations->fit->dense;
    if (!equations->is_reduced) {
        dense->multiply(1, equations->parameter_count, equations->parameter_count, right_side, false,
                        equations->matrix, solution);
        return;
    }
    size_t width = equations->width, shared_count = equations->shared_count,
           kind_count = equations->kind_count;
    const double *local_side = right_side + shared_count;
    double reduced_side[max_reduced_equations], reduced_solution[max_reduced_equations];
    dense->multiply(1, width, equations->local_count, local_side, false, equations->scaled_cross_block,
                    reduced_side);
    for (size_t j = 0; j < width; j++)
        reduced_side[j] = (j < shared_count ? right_side[j] : 0) - reduced_side[j];
    dense->multiply(1, width, width, reduced_side, false, equations->reduced, reduced_solution);
    memcpy(solution, reduced_solution, shared_count * sizeof *solution);
    for (size_t i = 0; i < equations->local_count; i++)
        solution[shared_count + i] =
            bp_dot(kind_count, equations->blocks + i * bp_get_dense_stride(kind_count),
                   local_side + i / kind_count * kind_count) -
            bp_dot(width, equations->scaled_cross_block + i * bp_get_dense_stride(width), reduced_solution);
}

double bp_get_inverse_diagonal(const bp_normal_equations *equations, size_t parameter) {
    size_t stride = bp_get_dense_stride(equations->width);
    if (!equations->is_reduced)
        return equations->matrix[parameter * (bp_get_dense_stride(equations->parameter_count) + 1)];
    if (parameter < equations->shared_count)
        return equations->reduced[parameter * (stride + 1)];
    size_t i = parameter - equations->shared_count;
    return equations->blocks[i * bp_get_dense_stride(equations->kind_count) + i % equations->kind_count] +
           bp_dot(equations->width, equations->cross_block + i * stride,
                  equations->scaled_cross_block + i * stride);
}

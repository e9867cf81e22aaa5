#include "linalg/cholesky.h"

#include <string.h>

BP_HOST_DEVICE bool bp_cholesky_factor(double *matrix, size_t n) {
    for (size_t j = 0; j < n; j++) {
        double *pivot_row = matrix + j * n;
        double pivot = pivot_row[j] - bp_dot(j, pivot_row, pivot_row);
        if (!(pivot > 0))
            return false;
        pivot_row[j] = 1 / sqrt(pivot);
        for (double *row = pivot_row + n; row < matrix + n * n; row += n)
            row[j] = (row[j] - bp_dot(j, row, pivot_row)) * pivot_row[j];
    }
    return true;
}

BP_HOST_DEVICE void bp_cholesky_substitute_forward(const double *factor, size_t n, size_t stride, double *x) {
    for (size_t i = 0; i < n; i++)
        x[i] = (x[i] - bp_dot(i, factor + i * stride, x)) * factor[i * stride + i];
}

BP_HOST_DEVICE void bp_cholesky_substitute_back(const double *factor, size_t n, size_t stride, double *x) {
    for (size_t i = n; i-- > 0;) {
        double x_i = x[i] *= factor[i * stride + i];
        for (size_t k = 0; k < i; k++)
            x[k] -= x_i * factor[i * stride + k];
    }
}

BP_HOST_DEVICE void bp_cholesky_solve(const double *factor, size_t n, double *x) {
    bp_cholesky_substitute_forward(factor, n, n, x);
    bp_cholesky_substitute_back(factor, n, n, x);
}

BP_HOST_DEVICE void bp_cholesky_invert_factor(const double *factor, size_t n, double *inverse_factor) {
    memset(inverse_factor, 0, n * n * sizeof *inverse_factor);
    for (size_t i = 0; i < n; i++) {
        const double *row = factor + i * n;
        inverse_factor[i * n + i] = row[i];
        for (size_t j = 0; j < i; j++)
            inverse_factor[j * n + i] = -bp_dot(i - j, row + j, inverse_factor + j * n + j) * row[i];
    }
}

#include "linalg/dense.h"

#include "simd/vector_f64.h"
#include <cblas.h>
#include <lapacke.h>

constexpr int tile_rows = 4;
constexpr int tile_vectors = 2;
constexpr int pivot_block_size = 4;

/* Above these limits the operands exceed the L2 cache, and BLAS and LAPACK are faster. */
constexpr int max_inverse_size = 256;
constexpr int max_multiply_adds = 1 << 23;

/* c = a b, or c += scale a b with `accumulates`. Rows of b and c are `stride` apart. */
typedef struct product {
    const double *a, *b;
    double *c;
    size_t a_row_stride, a_depth_stride, stride, depth;
    bool accumulates, is_b_lower_triangular;
    double scale;
} product;

BP_INLINE void multiply_tile(product p, size_t row, size_t row_count, size_t vector, size_t vector_count) {
    bp_vec_f64 sums[tile_rows][tile_vectors] = {};
    for (size_t k = p.is_b_lower_triangular ? vector * BP_F64_LANES : 0; k < p.depth; k++)
        for (size_t i = 0; i < row_count; i++)
            for (size_t v = 0; v < vector_count; v++)
                sums[i][v] += p.a[(row + i) * p.a_row_stride + k * p.a_depth_stride] *
                              bp_vec_f64_get_row(p.b, p.stride, k)[vector + v];
    for (size_t i = 0; i < row_count; i++)
        for (size_t v = 0; v < vector_count; v++)
            if (p.accumulates)
                bp_vec_f64_get_row(p.c, p.stride, row + i)[vector + v] += p.scale * sums[i][v];
            else
                bp_vec_f64_get_row(p.c, p.stride, row + i)[vector + v] = sums[i][v];
}

/* Computes vectors [vector, end_vector) of `row_count` rows of c. */
BP_INLINE void multiply_rows(product p, size_t row, size_t row_count, size_t vector, size_t end_vector) {
    for (; vector + tile_vectors <= end_vector; vector += tile_vectors)
        multiply_tile(p, row, row_count, vector, tile_vectors);
    if (vector < end_vector)
        multiply_tile(p, row, row_count, vector, 1);
}

static void multiply(size_t row_count, size_t column_count, size_t depth, const double *a,
                     bool is_a_transposed, const double *b, double *c) {
    size_t a_stride = bp_get_dense_stride(is_a_transposed ? row_count : depth),
           stride = bp_get_dense_stride(column_count);
    if (row_count * column_count * depth > max_multiply_adds) {
        cblas_dgemm(CblasRowMajor, is_a_transposed ? CblasTrans : CblasNoTrans, CblasNoTrans, (int)row_count,
                    (int)column_count, (int)depth, 1, a, (int)a_stride, b, (int)stride, 0, c, (int)stride);
        return;
    }
    product p = {
        a, b, c, is_a_transposed ? 1 : a_stride, is_a_transposed ? a_stride : 1, stride, .depth = depth};
    size_t row = 0;
    for (; row + tile_rows <= row_count; row += tile_rows)
        multiply_rows(p, row, tile_rows, 0, bp_count_f64_vectors(column_count));
    for (; row < row_count; row++)
        multiply_rows(p, row, 1, 0, bp_count_f64_vectors(column_count));
}

/* c += scale a^T a on tile_rows rows of the upper triangle, with a of depth x size. */
BP_INLINE void add_gram_rows(size_t size, size_t depth, double scale, const double *a, double *c,
                             size_t row) {
    size_t stride = bp_get_dense_stride(size);
    multiply_rows((product){a, a, c, 1, stride, stride, depth, .accumulates = true, .scale = scale}, row,
                  tile_rows, row / BP_F64_LANES, bp_count_f64_vectors(size));
}

static void add_gram(size_t size, size_t depth, double scale, const double *a, double *matrix) {
    for (size_t row = 0; row < size; row += tile_rows)
        add_gram_rows(size, depth, scale, a, matrix, row);
}

/* row_i -= multipliers[i] row_0 for 0 < i < row_count, then row_0 *= multipliers[0]. */
BP_INLINE void eliminate_rows(double *rows, size_t stride, size_t row_count, const double *multipliers,
                              size_t first_vector, size_t end_vector) {
    for (size_t v = first_vector; v < end_vector; v++) {
        bp_vec_f64 pivot_row = bp_vec_f64_get_row(rows, stride, 0)[v];
        for (size_t i = 1; i < row_count; i++)
            bp_vec_f64_get_row(rows, stride, i)[v] -= multipliers[i] * pivot_row;
        bp_vec_f64_get_row(rows, stride, 0)[v] = multipliers[0] * pivot_row;
    }
}

/* One Cholesky step on the `row_count` rows from k. Returns false if pivot k is not positive. */
BP_INLINE bool eliminate_pivot(size_t size, size_t k, size_t row_count, double *matrix,
                               double *inverse_factor) {
    size_t stride = bp_get_dense_stride(size);
    const double *pivot = matrix + k * (stride + 1);
    if (!(*pivot > 0))
        return false;
    double reciprocal = 1 / *pivot, multipliers[tile_rows] = {sqrt(*pivot) * reciprocal};
    for (size_t i = 1; i < row_count; i++)
        multipliers[i] = pivot[i] * reciprocal;
    eliminate_rows(matrix + k * stride, stride, row_count, multipliers, k / BP_F64_LANES,
                   bp_count_f64_vectors(size));
    eliminate_rows(inverse_factor + k * stride, stride, row_count, multipliers, 0,
                   bp_count_f64_vectors(k + 1));
    return true;
}

/* Blocked left-looking Cholesky: the row operations that reduce `matrix` to U reduce I to W = U^-T. */
static bool compute_inverse_factor(size_t size, double *matrix, double *inverse_factor) {
    size_t stride = bp_get_dense_stride(size);
    memset(inverse_factor, 0, stride * stride * sizeof *inverse_factor);
    for (size_t i = 0; i < size; i++)
        inverse_factor[i * stride + i] = 1;
    for (size_t row = 0; row < size; row += tile_rows) {
        add_gram_rows(size, row, -1, matrix, matrix, row);
        multiply_rows((product){matrix, inverse_factor, inverse_factor, 1, stride, stride, row,
                                .accumulates = true, .is_b_lower_triangular = true, .scale = -1},
                      row, tile_rows, 0, bp_count_f64_vectors(row));
#pragma GCC unroll 4
        for (size_t i = 0; i < tile_rows; i++)
            if (row + i < size && !eliminate_pivot(size, row + i, tile_rows - i, matrix, inverse_factor))
                return false;
    }
    return true;
}

static void solve(size_t size, const double *inverse_factor, const double *vector, double *solution) {
    size_t stride = bp_get_dense_stride(size);
    memset(solution, 0, stride * sizeof *solution);
    for (size_t row = 0; row < size; row += tile_rows) {
        size_t vector_count = bp_count_f64_vectors(row + tile_rows);
        double whitened[tile_rows]; /* these rows of W vector */
        for (size_t i = 0; i < tile_rows; i++) {
            bp_vec_f64 sum = {};
            for (size_t v = 0; v < vector_count; v++)
                sum +=
                    bp_vec_f64_get_row(inverse_factor, stride, row + i)[v] * ((const bp_vec_f64 *)vector)[v];
            whitened[i] = row + i < size ? bp_vec_f64_sum(sum) : 0;
        }
        for (size_t v = 0; v < vector_count; v++) {
            bp_vec_f64 sum = {};
            for (size_t i = 0; i < tile_rows; i++)
                sum += whitened[i] * bp_vec_f64_get_row(inverse_factor, stride, row + i)[v];
            ((bp_vec_f64 *)solution)[v] += sum;
        }
    }
}

static bool invert_with_lapack(size_t size, double *matrix) {
    size_t stride = bp_get_dense_stride(size);
    if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', (int)size, matrix, (int)stride) != 0 ||
        LAPACKE_dpotri_work(LAPACK_COL_MAJOR, 'L', (int)size, matrix, (int)stride) != 0)
        return false;
    bp_dense_mirror_upper_triangle(size, matrix);
    return true;
}

/* Eliminates `pivot_count` columns from `first` within the pivot rows; the inverse overwrites them. */
BP_INLINE bool sweep_pivot_rows(size_t size, double *matrix, size_t first, size_t pivot_count) {
    size_t stride = bp_get_dense_stride(size);
    double *rows = matrix + first * stride, column[pivot_block_size];
    for (size_t k = 0; k < pivot_count; k++) {
        for (size_t i = 0; i < pivot_count; i++)
            column[i] = rows[i * stride + first + k];
        if (!(column[k] > 0))
            return false;
        double reciprocal = 1 / column[k];
        for (size_t v = 0; v * BP_F64_LANES < size; v++) {
            bp_mask_f64 index = bp_vec_f64_indices(v), is_pivot = index == (int64_t)(first + k);
            bp_mask_f64 is_other = ~is_pivot & (index < (int64_t)size);
            bp_vec_f64 scaled =
                reciprocal * (bp_vec_f64_zero_unless(is_other, bp_vec_f64_get_row(rows, stride, k)[v]) +
                              bp_vec_f64_zero_unless(is_pivot, (bp_vec_f64){} + 1));
            for (size_t i = 0; i < pivot_count; i++) {
                bp_vec_f64 *row = bp_vec_f64_get_row(rows, stride, i) + v;
                *row = bp_vec_f64_zero_unless(is_other, *row) - column[i] * scaled;
            }
            bp_vec_f64_get_row(rows, stride, k)[v] = scaled;
        }
    }
    return true;
}

/* Eliminates the same columns from the whole matrix, with one pass over each of the other rows. */
BP_INLINE bool sweep_pivot_block(size_t size, double *matrix, size_t first, size_t pivot_count) {
    size_t stride = bp_get_dense_stride(size);
    if (!sweep_pivot_rows(size, matrix, first, pivot_count))
        return false;
    double columns[max_inverse_size][pivot_block_size];
    for (size_t i = 0; i < size; i++)
        if (i - first >= pivot_count) {
            memcpy(columns[i], matrix + i * stride + first, pivot_count * sizeof(double));
            memset(matrix + i * stride + first, 0, pivot_count * sizeof(double));
        }
    for (size_t i = 0; i < size; i++) {
        bp_vec_f64 *row = bp_vec_f64_get_row(matrix, stride, i);
        for (size_t v = 0; v * BP_F64_LANES < size && i - first >= pivot_count; v++) {
            bp_vec_f64 sum = row[v];
            for (size_t k = 0; k < pivot_count; k++)
                sum -= columns[i][k] * bp_vec_f64_get_row(matrix, stride, first + k)[v];
            row[v] = sum;
        }
    }
    return true;
}

/* Blocked Gauss-Jordan elimination on whole vectors. A positive definite matrix needs no pivoting. */
static bool invert(size_t size, double *matrix) {
    if (size > max_inverse_size)
        return invert_with_lapack(size, matrix);
    size_t first = 0;
    for (; first + pivot_block_size <= size; first += pivot_block_size)
        if (!sweep_pivot_block(size, matrix, first, pivot_block_size))
            return false;
    for (; first < size; first++)
        if (!sweep_pivot_block(size, matrix, first, 1))
            return false;
    return true;
}

/* Complex rows are processed in blocks, with independent accumulators to hide the latency of the sums. The
 * remainder, which is all of a short row, is processed two values at a time. */
constexpr int accumulator_count = 4;
constexpr int block_length = accumulator_count * BP_F64_LANES / 2;
typedef double complex_pair [[gnu::vector_size(32), gnu::aligned(8), gnu::may_alias]];
#define SWAP_RE_IM(pair) __builtin_shufflevector(pair, pair, 1, 0, 3, 2)

/* x^H y, for a `length` that is a multiple of block_length. */
BP_INLINE double complex dot_blocks(size_t length, const double complex *x, const double complex *y) {
    bp_vec_f64 direct[accumulator_count] = {}, cross[accumulator_count] = {};
    for (size_t n = 0; n < length; n += block_length)
        for (size_t v = 0; v < accumulator_count; v++) {
            bp_vec_f64 x_values = ((const bp_vec_f64 *)(x + n))[v],
                       y_values = ((const bp_vec_f64 *)(y + n))[v];
            direct[v] += x_values * y_values;
            cross[v] += x_values * bp_vec_f64_swap_re_im(y_values);
        }
    for (size_t v = 1; v < accumulator_count; v++) {
        direct[0] += direct[v];
        cross[0] += cross[v];
    }
    return CMPLX(bp_vec_f64_sum(direct[0]), bp_vec_f64_sum(bp_vec_f64_conjugate(cross[0])));
}

static void compute_inner_products(size_t count, size_t length, const double complex *rows,
                                   const double complex *y, double complex *products) {
    size_t blocked_length = length / block_length * block_length;
    for (size_t i = 0; i < count; i++) {
        const double complex *x = rows + i * length;
        complex_pair direct = {}, cross = {};
        for (size_t n = blocked_length; n + 2 <= length; n += 2) {
            complex_pair y_values = *(const complex_pair *)(y + n);
            direct += *(const complex_pair *)(x + n) * y_values;
            cross += *(const complex_pair *)(x + n) * SWAP_RE_IM(y_values);
        }
        double complex sum = CMPLX((direct[0] + direct[2]) + (direct[1] + direct[3]),
                                   (cross[0] + cross[2]) - (cross[1] + cross[3]));
        if (blocked_length > 0)
            sum += dot_blocks(blocked_length, x, y);
        if (length % 2)
            sum += conj(x[length - 1]) * y[length - 1];
        products[i] = sum;
    }
}

BP_INLINE void add_weighted_block(size_t count, size_t length, const double complex *rows,
                                  const double complex *weights, double complex *y) {
    bp_vec_f64 times_re[accumulator_count] = {}, times_im[accumulator_count] = {};
    for (size_t i = 0; i < count; i++)
        for (size_t v = 0; v < accumulator_count; v++) {
            bp_vec_f64 value = ((const bp_vec_f64 *)(rows + i * length))[v];
            times_re[v] += creal(weights[i]) * value;
            times_im[v] += cimag(weights[i]) * value;
        }
    for (size_t v = 0; v < accumulator_count; v++)
        ((bp_vec_f64 *)y)[v] += times_re[v] + bp_vec_f64_multiply_by_j(times_im[v]);
}

static void add_weighted_rows(size_t count, size_t length, const double complex *rows,
                              const double complex *weights, double complex *y) {
    size_t n = 0;
    for (; n + block_length <= length; n += block_length)
        add_weighted_block(count, length, rows + n, weights, y + n);
    for (; n + 2 <= length; n += 2) {
        complex_pair times_re = {}, times_im = {};
        for (size_t i = 0; i < count; i++) {
            complex_pair value = *(const complex_pair *)(rows + i * length + n);
            times_re += creal(weights[i]) * value;
            times_im += cimag(weights[i]) * value;
        }
        *(complex_pair *)(y + n) += times_re + (complex_pair){-1, 1, -1, 1} * SWAP_RE_IM(times_im);
    }
    for (size_t i = 0; i < count && n < length; i++)
        y[n] += weights[i] * rows[i * length + n];
}

BP_DEFINE_KERNELS(bp_dense_kernels) = {
    multiply, invert, compute_inner_products, add_weighted_rows, add_gram, compute_inverse_factor, solve};

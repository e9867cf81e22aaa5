#include "linalg/complex_matrix.h"

#include "simd/vector_f64.h"

/* The accumulators of a tile use half of the registers. */
constexpr int tile_columns = BP_LANES > 8 ? 4 : 2;
constexpr int tile_vectors = 2;
constexpr int values_per_vector = BP_F64_LANES / 2;

BP_INLINE bp_vec_f64 *get_column(const double complex *matrix, size_t stride, size_t column) {
    return (bp_vec_f64 *)(matrix + column * stride);
}

typedef struct product {
    size_t stride, depth, b_stride;
    double scale;
    const double complex *addend, *a, *b;
    double complex *c;
} product;

BP_INLINE void multiply_tile(product p, size_t column, size_t column_count, size_t vector,
                             size_t vector_count) {
    bp_vec_f64 times_re[tile_columns][tile_vectors] = {}, times_im[tile_columns][tile_vectors] = {};
    for (size_t k = 0; k < p.depth; k++)
        for (size_t j = 0; j < column_count; j++)
            for (size_t v = 0; v < vector_count; v++) {
                bp_vec_f64 value = get_column(p.a, p.stride, k)[vector + v];
                times_re[j][v] += creal(p.b[(column + j) * p.b_stride + k]) * value;
                times_im[j][v] += cimag(p.b[(column + j) * p.b_stride + k]) * value;
            }
    for (size_t j = 0; j < column_count; j++)
        for (size_t v = 0; v < vector_count; v++)
            get_column(p.c, p.stride, column + j)[vector + v] =
                (p.addend ? get_column(p.addend, p.stride, column + j)[vector + v] : (bp_vec_f64){}) +
                p.scale * (times_re[j][v] + bp_vec_f64_multiply_by_j(times_im[j][v]));
}

BP_INLINE void multiply_columns(product p, size_t column, size_t column_count) {
    size_t vector_count = p.stride / values_per_vector, vector = 0;
    for (; vector + tile_vectors <= vector_count; vector += tile_vectors)
        multiply_tile(p, column, column_count, vector, tile_vectors);
    if (vector < vector_count)
        multiply_tile(p, column, column_count, vector, 1);
}

static void multiply(size_t row_count, size_t column_count, size_t depth, const double complex *addend,
                     double scale, const double complex *a, const double complex *b, double complex *c) {
    product p = {bp_get_column_stride(row_count), depth, bp_get_column_stride(depth), scale, addend, a, b, c};
    size_t column = 0;
    for (; column + tile_columns <= column_count; column += tile_columns)
        multiply_columns(p, column, tile_columns);
    for (; column < column_count; column++)
        multiply_columns(p, column, 1);
}

static void add_scaled(size_t count, const double complex *a, double scale, const double complex *b,
                       double complex *c) {
    for (size_t v = 0; v < count / values_per_vector; v++)
        ((bp_vec_f64 *)c)[v] = ((const bp_vec_f64 *)a)[v] + scale * ((const bp_vec_f64 *)b)[v];
}

static double compute_real_dot(size_t count, const double complex *a, const double complex *b) {
    bp_vec_f64 sum = {};
    for (size_t v = 0; v < count / values_per_vector; v++)
        sum += ((const bp_vec_f64 *)a)[v] * ((const bp_vec_f64 *)b)[v];
    return bp_vec_f64_sum(sum);
}

/* destination -= multiplier source, on vectors [first_vector, end_vector). */
BP_INLINE void subtract_scaled(bp_vec_f64 *destination, double complex multiplier, const bp_vec_f64 *source,
                               size_t first_vector, size_t end_vector) {
    for (size_t v = first_vector; v < end_vector; v++)
        destination[v] = destination[v] - creal(multiplier) * source[v] -
                         cimag(multiplier) * bp_vec_f64_multiply_by_j(source[v]);
}

/* LDL^H elimination on the lower triangle: every pivot must be positive. */
static bool is_positive_definite(size_t size, double complex *matrix) {
    size_t stride = bp_get_column_stride(size), vector_count = bp_count_f64_vectors(2 * size);
    for (size_t k = 0; k < size; k++) {
        const double complex *pivot_column = matrix + k * stride;
        if (!(creal(pivot_column[k]) > 0))
            return false;
        double reciprocal = 1 / creal(pivot_column[k]);
        for (size_t j = k + 1; j < size; j++)
            subtract_scaled(get_column(matrix, stride, j), reciprocal * conj(pivot_column[j]),
                            get_column(matrix, stride, k), (k + 1) / values_per_vector, vector_count);
    }
    return true;
}

/* Gauss-Jordan elimination. A positive definite matrix needs no pivoting. */
static bool invert(size_t size, double complex *matrix) {
    size_t stride = bp_get_column_stride(size), vector_count = bp_count_f64_vectors(2 * size);
    for (size_t k = 0; k < size; k++) {
        double pivot = creal(matrix[k * stride + k]), reciprocal = 1 / pivot;
        if (!(pivot > 0))
            return false;
        for (size_t v = 0; v < vector_count; v++)
            get_column(matrix, stride, k)[v] *= reciprocal;
        for (size_t j = 0; j < size; j++) {
            if (j == k)
                continue;
            double complex multiplier = matrix[j * stride + k];
            subtract_scaled(get_column(matrix, stride, j), multiplier, get_column(matrix, stride, k), 0,
                            vector_count);
            matrix[j * stride + k] = -multiplier * reciprocal;
        }
        matrix[k * stride + k] = reciprocal;
    }
    return true;
}

BP_DEFINE_KERNELS(bp_complex_matrix_kernels) = {multiply, add_scaled, compute_real_dot, is_positive_definite,
                                                invert};

/* With p = A v and q = p - (v^H p / 2) v, a reflector updates A to A - q v^H - v q^H. Vectors are stored in
 * split-complex blocks of BP_F64_LANES entries. */
#include "linalg/householder.h"

#include "simd/vector_f64.h"
#include <float.h>

typedef struct reduction {
    size_t size, block_count; /* blocks per row */
    bp_cvec_f64 *panels;      /* block_count x size: the matrix, with each panel of columns contiguous */
    bp_cvec_f64 *v, *q;       /* of the pending reflector, which is not yet applied to `panels` */
    bp_cvec_f64 *next_v;      /* the reflector that follows it */
} reduction;

BP_INLINE double complex get_entry(const bp_cvec_f64 *vector, size_t index) {
    const double *re = (const double *)(vector + index / BP_F64_LANES) + index % BP_F64_LANES;
    return CMPLX(re[0], re[BP_F64_LANES]);
}

BP_INLINE void set_entry(bp_cvec_f64 *vector, size_t index, double complex value) {
    double *re = (double *)(vector + index / BP_F64_LANES) + index % BP_F64_LANES;
    re[0] = creal(value);
    re[BP_F64_LANES] = cimag(value);
}

/* a - factor conj(b) */
BP_INLINE bp_cvec_f64 subtract_conj_product(bp_cvec_f64 a, double complex factor, bp_cvec_f64 b) {
    return (bp_cvec_f64){a.re - creal(factor) * b.re - cimag(factor) * b.im,
                         a.im - cimag(factor) * b.re + creal(factor) * b.im};
}

BP_INLINE bp_cvec_f64 zero_through_index(size_t k, size_t block, bp_cvec_f64 value) {
    bp_mask_f64 is_kept = bp_vec_f64_indices(block) > (int64_t)k;
    return (bp_cvec_f64){bp_vec_f64_zero_unless(is_kept, value.re),
                         bp_vec_f64_zero_unless(is_kept, value.im)};
}

static void load_matrix(const reduction *r, double scale, const double complex *matrix) {
    size_t size = r->size;
    for (size_t block = 0; block < r->block_count; block++) {
        size_t width = bp_min_size(BP_F64_LANES, size - block * BP_F64_LANES);
        for (size_t i = 0; i < size; i++) {
            bp_cvec_f64 *destination = r->panels + block * size + i;
            *destination = (bp_cvec_f64){};
            for (size_t lane = 0; lane < width; lane++)
                set_entry(destination, lane, scale * matrix[i * size + block * BP_F64_LANES + lane]);
        }
        r->v[block] = r->q[block] = (bp_cvec_f64){};
    }
}

/* Applies the pending reflector to column k. Writes the entries below the diagonal to next_v, and returns
 * their squared norm. */
static double update_column(const reduction *r, size_t k, double *diagonal) {
    double complex v = get_entry(r->v, k), q = get_entry(r->q, k);
    bp_vec_f64 energy = {};
    *diagonal = creal(get_entry(r->panels + k / BP_F64_LANES * r->size + k, k % BP_F64_LANES)) -
                2 * creal(q * conj(v));
    for (size_t block = k / BP_F64_LANES; block < r->block_count; block++) {
        bp_cvec_f64 row = subtract_conj_product(r->panels[block * r->size + k], q, r->v[block]);
        row = zero_through_index(k, block, subtract_conj_product(row, v, r->q[block]));
        r->next_v[block] = (bp_cvec_f64){row.re, -row.im};
        energy += row.re * row.re + row.im * row.im;
    }
    return bp_vec_f64_sum(energy);
}

/* Replaces next_v by the Householder vector that maps it to a multiple of unit vector k + 1. Returns that
 * multiple, the subdiagonal entry. */
static double complex compute_reflector(const reduction *r, size_t k, double energy) {
    double complex first = get_entry(r->next_v, k + 1);
    double norm = sqrt(energy);
    bool is_zero = norm < DBL_EPSILON * DBL_EPSILON;
    double complex alpha = norm * bp_phasor(first);
    double scale = is_zero ? 0 : 1 / sqrt(norm * (norm + bp_magnitude(first)));
    for (size_t block = (k + 1) / BP_F64_LANES; block < r->block_count; block++) {
        bp_vec_f64 unit =
            bp_vec_f64_zero_unless(bp_vec_f64_indices(block) == (int64_t)(k + 1), (bp_vec_f64){} + 1);
        r->next_v[block].re = scale * (r->next_v[block].re + creal(alpha) * unit);
        r->next_v[block].im = scale * (r->next_v[block].im + cimag(alpha) * unit);
    }
    return is_zero ? 0 : -alpha;
}

/* Applies the pending reflector to the rows after k of one panel, and returns that block of A next_v. */
BP_INLINE bp_cvec_f64 update_panel(const reduction *r, size_t k, size_t block) {
    bp_cvec_f64 *panel = r->panels + block * r->size, v = r->v[block], q = r->q[block];
    bp_cvec_f64 times_re = {}, times_im = {};
    for (size_t i = k + 1; i < r->size; i++) {
        bp_cvec_f64 a = subtract_conj_product(subtract_conj_product(panel[i], get_entry(r->q, i), v),
                                              get_entry(r->v, i), q);
        double complex factor = get_entry(r->next_v, i);
        panel[i] = a;
        times_re = (bp_cvec_f64){times_re.re + creal(factor) * a.re, times_re.im + creal(factor) * a.im};
        times_im = (bp_cvec_f64){times_im.re + cimag(factor) * a.re, times_im.im + cimag(factor) * a.im};
    }
    return zero_through_index(k, block, (bp_cvec_f64){times_re.re + times_im.im, times_im.re - times_re.im});
}

/* Applies the pending reflector, and makes next_v the pending one. */
static void apply_reflector(const reduction *r, size_t k, bp_cvec_f64 *products) {
    size_t first = (k + 1) / BP_F64_LANES;
    bp_vec_f64 projection = {};
    for (size_t block = first; block < r->block_count; block++) {
        bp_cvec_f64 p = products[block] = update_panel(r, k, block);
        projection += r->next_v[block].re * p.re + r->next_v[block].im * p.im;
    }
    double half_projection = bp_vec_f64_sum(projection) / 2;
    for (size_t block = first; block < r->block_count; block++) {
        bp_cvec_f64 v = r->v[block] = r->next_v[block];
        r->q[block] = (bp_cvec_f64){products[block].re - half_projection * v.re,
                                    products[block].im - half_projection * v.im};
    }
}

static void tridiagonalise(size_t size, double scale, double complex *matrix, double *work, double *diagonal,
                           double complex *subdiagonal) {
    size_t block_count = (size + BP_F64_LANES - 1) / BP_F64_LANES;
    bp_cvec_f64 *vectors = (bp_cvec_f64 *)work, *products = vectors + 3 * block_count;
    reduction r = {size,    block_count,           vectors + 4 * block_count,
                   vectors, vectors + block_count, vectors + 2 * block_count};
    load_matrix(&r, scale, matrix);
    for (size_t k = 0; k + 1 < size; k++) {
        subdiagonal[k] = compute_reflector(&r, k, update_column(&r, k, diagonal + k));
        for (size_t i = k + 1; i < size; i++)
            matrix[k * size + i] = get_entry(r.next_v, i);
        apply_reflector(&r, k, products);
    }
    update_column(&r, size - 1, diagonal + size - 1);
}

BP_DEFINE_KERNELS(bp_householder_kernels) = {tridiagonalise};

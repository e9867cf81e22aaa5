#include "beam/cascade/features.h"

#include "core/numeric.h"
#include "simd/vector.h"

constexpr int pitch = BP_CASCADE_MAX_ELEMENTS;

/* At this loading the spread of the noise eigenvalues due to few snapshots is suppressed, while an interferer
 * 10 dB above the noise is not. */
constexpr float loading_to_noise_ratio = 30;
/* Relative to the mean element power; keeps single precision stable for noiseless input. */
constexpr float min_noise_power = 3e-5F;

typedef struct split_matrix {
    alignas(64) float re[pitch][pitch], im[pitch][pitch];
} split_matrix;

static void divide_covariance(size_t count, const double complex *covariance, const double complex *divisor,
                              double complex out[pitch][pitch]) {
    double complex inverse[pitch];
    for (size_t n = 0; n < count; n++)
        inverse[n] = conj(divisor[n]) * (1 / bp_power(divisor[n]));
    for (size_t r = 0; r < count; r++)
        for (size_t c = 0; c < count; c++)
            out[r][c] = inverse[r] * covariance[r * count + c] * conj(inverse[c]);
}

static void compute_plain(size_t count, const double complex *covariance, const double complex *divisor,
                          float *features) {
    double complex divided[pitch][pitch];
    divide_covariance(count, covariance, divisor, divided);
    double power = 0;
    for (size_t r = 0; r < count; r++)
        for (size_t c = r; c < count; c++)
            power += bp_power(divided[r][c]);
    double scale = 1 / sqrt(power);
    float *imaginary = features + bp_count_features(count) / 2;
    for (size_t r = 0; r < count; r++)
        for (size_t c = r; c < count; c++) {
            *features++ = (float)(scale * creal(divided[r][c]));
            *imaginary++ = c == r ? 0 : (float)(scale * cimag(divided[r][c]));
        }
}

BP_INLINE bp_cvec load_row(const split_matrix *m, size_t r, size_t c) {
    return (bp_cvec){bp_load(&m->re[r][c]), bp_load(&m->im[r][c])};
}

BP_INLINE void store_row(split_matrix *m, size_t r, size_t c, bp_cvec z) {
    bp_store(&m->re[r][c], z.re);
    bp_store(&m->im[r][c], z.im);
}

/* out = (in + loading I)^-1 by Gauss-Jordan elimination; positive definiteness makes pivoting unnecessary. */
static void invert_loaded(size_t count, const split_matrix *in, float loading, split_matrix *out) {
    for (size_t r = 0; r < count; r++)
        for (size_t c = 0; c < count; c += BP_LANES) {
            bp_cvec z = load_row(in, r, c);
            z.re += bp_select(bp_lane_indices() + (float)c == (float)r, bp_splat(loading), bp_splat(0));
            store_row(out, r, c, z);
        }
    for (size_t k = 0; k < count; k++) {
        float reciprocal = 1 / out->re[k][k];
        /* The vector that contains column k is updated last, because the others read that column. */
        for (size_t done = 0, c = k / BP_LANES * BP_LANES; done < count; done += BP_LANES) {
            c = c + BP_LANES < count ? c + BP_LANES : 0;
            bp_mask is_pivot = bp_lane_indices() + (float)c == (float)k;
            bp_cvec pivot = load_row(out, k, c);
            pivot.re = bp_select(is_pivot, bp_splat(1), pivot.re) * reciprocal;
            pivot.im = bp_select(is_pivot, bp_splat(0), pivot.im) * reciprocal;
            for (size_t r = 0; r < count; r++) {
                bp_cvec z = load_row(out, r, c),
                        factor = {bp_splat(-out->re[r][k]), bp_splat(-out->im[r][k])};
                z = (bp_cvec){bp_select(is_pivot, bp_splat(0), z.re), bp_select(is_pivot, bp_splat(0), z.im)};
                store_row(out, r, c, r == k ? pivot : bp_cvec_add_product(z, factor, pivot));
            }
        }
    }
}

/* P R' P divided by its mean diagonal, plus 1 1^T to make it invertible. It uses double precision, because a
 * strong desired signal cancels here. */
static void project_out_look(size_t count, const double complex *covariance, const double complex *look,
                             split_matrix *out) {
    double complex divided[pitch][pitch], row_means[pitch];
    double mean = 0, power = 0, inverse_count = 1 / (double)count;
    divide_covariance(count, covariance, look, divided);
    for (size_t r = 0; r < count; r++) {
        double complex sum = 0;
        for (size_t c = 0; c < count; c++)
            sum += divided[r][c];
        row_means[r] = sum * inverse_count;
        mean += creal(sum) * inverse_count * inverse_count;
        power += creal(divided[r][r]) * inverse_count;
    }
    /* The lower limit stops rounding error from a strong desired signal being scaled up as interference. */
    double scale = 1 / bp_max(power - mean, 1e-3 * power);
    for (size_t r = 0; r < count; r++) {
        for (size_t c = 0; c < count; c += BP_LANES)
            store_row(out, r, c, (bp_cvec){});
        for (size_t c = 0; c < count; c++) {
            double complex z = (divided[r][c] - row_means[r] - conj(row_means[c]) + mean) * scale + 1;
            out->re[r][c] = (float)creal(z);
            out->im[r][c] = (float)cimag(z);
        }
    }
}

static bool compute_conditioned(size_t count, const double complex *covariance, const double complex *look,
                                float *features) {
    split_matrix projected, inverse;
    projected.re[0][0] = 0; /* GCC cannot prove that count > 0 */
    project_out_look(count, covariance, look, &projected);
    /* The harmonic mean of the eigenvalues approximates the noise power. */
    invert_loaded(count, &projected, min_noise_power, &inverse);
    float trace = 0, asymmetry = 0, size = (float)count;
    for (size_t n = 0; n < count; n++)
        trace += inverse.re[n][n];
    float loading = loading_to_noise_ratio * fmaxf(size / trace, min_noise_power);
    invert_loaded(count, &projected, loading, &inverse);

    for (size_t n = 0; n + 1 < count; n++)
        asymmetry += inverse.im[n][n + 1];
    float *imaginary = features + bp_count_features(count) / 2, sign = asymmetry < 0 ? -1 : 1;
    float look_term = 1 / (size * (size + loading));
    for (size_t r = 0; r < count; r++)
        for (size_t c = r; c < count; c++) {
            *features++ = loading * (inverse.re[r][c] - look_term);
            *imaginary++ = c == r ? 0 : sign * loading * inverse.im[r][c];
        }
    return asymmetry < 0;
}

BP_DEFINE_KERNELS(bp_feature_kernels) = {compute_plain, compute_conditioned};

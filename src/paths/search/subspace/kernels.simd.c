#include "paths/search/subspace/kernels.h"

#include "core/numeric.h"
#include "simd/vector.h"

constexpr int row_vectors = 2 * bp_row_alignment / BP_LANES;
constexpr int filter_vectors = 2 * bp_interpolator_length / BP_LANES;
constexpr int rank_block = 4; /* rows per filter lookup, with their sums in registers */

/* Returns by_re + j by_im, for vectors of interleaved complex values. */
BP_INLINE bp_vec combine_parts(bp_vec by_re, bp_vec by_im) {
    bp_vec signs = BP_SHUFFLE(bp_splat(-1), bp_splat(1), BP_LANE_ZIP, 0);
    return by_re + signs * BP_SHUFFLE(by_im, by_im, BP_LANE_XOR, 1);
}

static void filter_row(const bp_complex *weights, size_t weight_count, const bp_complex *row, size_t length,
                       bp_complex *out) {
    for (size_t l = 0; l < length; l += bp_row_alignment) {
        bp_vec by_re[row_vectors] = {}, by_im[row_vectors] = {};
        for (size_t i = 0; i < weight_count; i++)
            for (int v = 0; v < row_vectors; v++) {
                bp_vec values = bp_load((const float *)(row + l + i) + v * BP_LANES);
                by_re[v] += crealf(weights[i]) * values;
                by_im[v] += cimagf(weights[i]) * values;
            }
        for (int v = 0; v < row_vectors; v++)
            bp_store((float *)(out + l) + v * BP_LANES, combine_parts(by_re[v], by_im[v]));
    }
}

static void add_products(const bp_complex *x, const bp_complex *y, size_t length, bp_complex *sums) {
    for (size_t l = 0; l < length; l += BP_LANES)
        bp_store_interleaved((float *)(sums + l),
                             bp_cvec_add_conj_product(bp_load_interleaved((const float *)(sums + l)),
                                                      bp_load_interleaved((const float *)(y + l)),
                                                      bp_load_interleaved((const float *)(x + l))));
}

/* Interpolation parameters of one vector of antenna pairs. */
typedef struct interpolation {
    bp_mask first_sample, phase;
    bp_vec fraction; /* between the tabulated phase and the next */
    bp_cvec phasor;
} interpolation;

BP_INLINE interpolation plan_interpolation(const bp_delay_basis *basis, bp_vec advances, int origin,
                                           float fraction) {
    bp_vec positions = (fraction - advances * basis->samples_per_wavelength) * (float)bp_interpolator_phases;
    bp_vec steps = bp_vec_round(positions - 0.5F);
    bp_mask indices = __builtin_convertvector(steps, bp_mask);
    return (interpolation){origin + 1 - bp_interpolator_length / 2 +
                               (indices >> __builtin_ctz(bp_interpolator_phases)),
                           indices & (bp_interpolator_phases - 1), positions - steps,
                           bp_vec_cis(-advances * basis->cycles_per_wavelength)};
}

BP_INLINE float compute_sum_power(bp_vec interleaved) {
    bp_vec zero = bp_splat(0);
    return (float)bp_power(bp_cvec_sum((bp_cvec){BP_SHUFFLE(interleaved, zero, BP_LANE_STRIDE_2, 0),
                                                 BP_SHUFFLE(interleaved, zero, BP_LANE_STRIDE_2, 1)}));
}

BP_INLINE float project_block(const bp_delay_basis *basis, const bp_complex *rows, const int count,
                              const float *advances, int origin, float fraction) {
    const size_t pairs = basis->pair_count, pitch = basis->pitch;
    const int period = (int)basis->period;
    bp_vec by_re[rank_block] = {}, by_im[rank_block] = {};
    for (size_t first = 0; first < pairs; first += BP_LANES) {
        interpolation lookup = plan_interpolation(basis, bp_load(advances + first), origin, fraction);
        for (size_t lane = 0; lane < bp_min_size(BP_LANES, pairs - first); lane++) {
            int sample = lookup.first_sample[lane];
            if (sample < 0 || sample >= period)
                sample = (sample % period + period) % period;
            const float *below = basis->interpolator[lookup.phase[lane]],
                        *above = basis->interpolator[lookup.phase[lane] + 1];
            bp_vec weights[filter_vectors];
            for (int v = 0; v < filter_vectors; v++) {
                bp_vec low = bp_load(below + v * BP_LANES);
                weights[v] = low + lookup.fraction[lane] * (bp_load(above + v * BP_LANES) - low);
            }
            for (int p = 0; p < count; p++) {
                const float *values = (const float *)(rows + (p * pairs + first + lane) * pitch + sample);
                bp_vec sum = weights[0] * bp_load(values);
                for (int v = 1; v < filter_vectors; v++)
                    sum += weights[v] * bp_load(values + v * BP_LANES);
                by_re[p] += lookup.phasor.re[lane] * sum;
                by_im[p] += lookup.phasor.im[lane] * sum;
            }
        }
    }
    float power = 0;
    for (int p = 0; p < count; p++)
        power += compute_sum_power(combine_parts(by_re[p], by_im[p]));
    return power;
}

static float project_steering(const bp_delay_basis *basis, const float *advances, double position) {
    double period = (double)basis->period, origin = floor(position);
    int sample = (int)(origin - period * floor(origin / period));
    float fraction = (float)(position - origin), power = 0;
    for (size_t p = 0; p < basis->rank; p += rank_block) {
        const bp_complex *rows = basis->values + p * basis->pair_count * basis->pitch;
        size_t remaining = basis->rank - p;
        power += remaining == 1   ? project_block(basis, rows, 1, advances, sample, fraction)
                 : remaining == 2 ? project_block(basis, rows, 2, advances, sample, fraction)
                 : remaining == 3 ? project_block(basis, rows, 3, advances, sample, fraction)
                                  : project_block(basis, rows, rank_block, advances, sample, fraction);
    }
    return power;
}

BP_DEFINE_KERNELS(bp_subspace_kernels) = {filter_row, add_products, project_steering};

#include "simd/vector_ops.h"

#include "simd/vector.h"

/* Evaluates `body` for each full SIMD vector, then for the remainder. Defines `offset` and `lane_count`. */
#define FOR_EACH_VECTOR(count, body)                                                                         \
    do {                                                                                                     \
        size_t offset = 0;                                                                                   \
        for (const size_t lane_count = BP_LANES; offset + lane_count <= (count); offset += lane_count)       \
            (body);                                                                                          \
        const size_t lane_count = (count) - offset;                                                          \
        if (lane_count)                                                                                      \
            (body);                                                                                          \
    } while (0)

BP_INLINE bp_cvec load_partial(const bp_complex *source, size_t lane_count) {
    float components[2 * BP_LANES] = {};
    return bp_load_interleaved(lane_count == BP_LANES
                                   ? (const float *)source
                                   : memcpy(components, source, lane_count * sizeof *source));
}

BP_INLINE void store_partial(bp_complex *destination, bp_cvec values, size_t lane_count) {
    float components[2 * BP_LANES];
    bp_store_interleaved(lane_count == BP_LANES ? (float *)destination : components, values);
    if (lane_count < BP_LANES)
        memcpy(destination, components, lane_count * sizeof *destination);
}

BP_INLINE bp_vec load_partial_reals(const float *source, size_t lane_count) {
    bp_vec values = {};
    memcpy(&values, source, lane_count * sizeof *source);
    return values;
}

static void add_products(const bp_complex *x, const bp_complex *y, size_t count, bp_complex *sums) {
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        sums[i] += x[i] * y[i];
}

static void add_scaled(bp_complex factor, const bp_complex *x, size_t count, bp_complex *sums) {
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        sums[i] += factor * x[i];
}

static void add_power(const bp_complex *x, size_t count, float *power) {
    const float *components = (const float *)x;
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        power[i] += components[2 * i] * components[2 * i] + components[2 * i + 1] * components[2 * i + 1];
}

static void compute_phasors(float phase_cycles, float frequency, const float *positions, size_t count,
                            bp_complex *out) {
    FOR_EACH_VECTOR(count,
                    store_partial(out + offset,
                                  bp_vec_cis(phase_cycles +
                                             frequency * load_partial_reals(positions + offset, lane_count)),
                                  lane_count));
}

/* Box-Muller transform. SplitMix64 is counter-based, so the lanes draw consecutive samples independently. */
BP_INLINE bp_cvec draw_noise(uint64_t state) {
    float uniforms[BP_LANES], phase_cycles[BP_LANES];
#pragma omp simd
    for (uint64_t lane = 0; lane < BP_LANES; lane++) {
        bp_random lane_random = {state + 2 * lane * BP_RANDOM_INCREMENT};
        uint64_t bits =
            ~bp_random_bits(&lane_random); /* 48 of these bits preserve the tail of the distribution */
        uniforms[lane] =
            ((float)(int32_t)(bits >> 40) + ((float)(int32_t)(bits >> 16 & 0xffffff) + 0.5F) * 0x1p-24F) *
            0x1p-24F;
        phase_cycles[lane] = (float)(int32_t)(bp_random_bits(&lane_random) >> 33) * 0x1p-31F - 0.5F;
    }
    bp_vec magnitude = bp_vec_sqrt(-bp_vec_log(bp_load(uniforms)));
    bp_cvec phasor = bp_vec_cis(bp_load(phase_cycles));
    return (bp_cvec){magnitude * phasor.re, magnitude * phasor.im};
}

BP_INLINE void add_noise_vector(bp_random *random, float amplitude, size_t lane_count, bp_complex *sums) {
    bp_cvec noise = draw_noise(random->state), sum = load_partial(sums, lane_count);
    store_partial(sums, (bp_cvec){sum.re + amplitude * noise.re, sum.im + amplitude * noise.im}, lane_count);
    random->state += 2 * lane_count * BP_RANDOM_INCREMENT;
}

static void add_noise(bp_random *random, float amplitude, size_t count, bp_complex *sums) {
    FOR_EACH_VECTOR(count, add_noise_vector(random, amplitude, lane_count, sums + offset));
}

BP_DEFINE_KERNELS(bp_vector_kernels) = {add_products, add_scaled, add_power, compute_phasors, add_noise};

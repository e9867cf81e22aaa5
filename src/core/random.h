/* The SplitMix64 generator. Each (seed, stream) pair has its own sequence, so the samples of a frame do not
 * depend on which thread draws them. */
#ifndef BP_CORE_RANDOM_H
#define BP_CORE_RANDOM_H

#include "core/numeric.h"
#include <stdint.h>

constexpr uint64_t BP_RANDOM_INCREMENT = 0x9e3779b97f4a7c15; /* added to the state per draw */

typedef struct bp_random {
    uint64_t state;
} bp_random;

static inline uint64_t bp_random_bits(bp_random *random) {
    uint64_t bits = random->state += BP_RANDOM_INCREMENT;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

static inline bp_random bp_random_seed(uint64_t seed, uint64_t stream) {
    bp_random random = {seed};
    random.state = bp_random_bits(&random) ^ stream;
    return (bp_random){bp_random_bits(&random)};
}

/* Uniform in [low, high). */
static inline double bp_random_uniform(bp_random *random, double low, double high) {
    return low + (high - low) * (double)(bp_random_bits(random) >> 11) * 0x1p-53;
}

static inline double bp_random_in_range(bp_random *random, const double range[2]) {
    return bp_random_uniform(random, range[0], range[1]);
}

static inline size_t bp_random_index(bp_random *random, size_t count) {
    return (size_t)bp_random_uniform(random, 0, (double)count);
}

/* Circularly symmetric complex Gaussian with unit variance (Box-Muller). */
static inline double complex bp_random_complex(bp_random *random) {
    double magnitude = sqrt(-log(1 - bp_random_uniform(random, 0, 1)));
    return magnitude * bp_cis(bp_random_uniform(random, -M_PI, M_PI));
}

static inline double bp_random_normal(bp_random *random) {
    return M_SQRT2 * creal(bp_random_complex(random));
}

#endif

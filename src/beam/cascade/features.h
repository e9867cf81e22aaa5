/* Input features of the cascade networks: the real and imaginary parts of a covariance's upper triangle. */
#ifndef BP_BEAM_CASCADE_FEATURES_H
#define BP_BEAM_CASCADE_FEATURES_H

#include "simd/isa.h"
#include <complex.h>
#include <stddef.h>

constexpr int BP_CASCADE_MAX_ELEMENTS = 32;
constexpr int BP_CASCADE_MAX_ENTRIES = BP_CASCADE_MAX_ELEMENTS * BP_CASCADE_MAX_ELEMENTS;
constexpr int BP_CASCADE_MAX_FEATURES = BP_CASCADE_MAX_ENTRIES + BP_CASCADE_MAX_ELEMENTS;

static inline size_t bp_count_features(size_t element_count) { return element_count * (element_count + 1); }

/* Both take a covariance R (count x count), and use R' = R / (divisor divisor^H), element-wise. */
typedef struct bp_feature_kernels {
    /* The paper's equations 5 and 6: the upper triangle of R' divided by its norm. */
    void (*compute_plain)(size_t count, const double complex *covariance, const double complex *divisor,
                          float *features);

    /* The upper triangle of F = l (P R' P + l I)^-1 P, where `divisor` is the look steering vector. The
     * blocking matrix P subtracts the mean over elements, which removes the desired signal. With the loading
     * l well above the noise, F approximates the projector orthogonal to the look direction and the
     * interferers.
     *
     * A scene and its mirror image about the look direction give the same features. Returns whether the
     * features are those of the mirror image. */
    bool (*compute_conditioned)(size_t count, const double complex *covariance, const double complex *divisor,
                                float *features);
} bp_feature_kernels;

BP_DECLARE_KERNELS(bp_feature_kernels)

#endif

#include "nn/optimiser.h"

#include <math.h>

/* The moments of a dead unit decay toward subnormal numbers, which are slow on many processors. */
static inline float flush_to_zero(float value) { return fabsf(value) < 1e-30F ? 0 : value; }

static void scale_and_add(float *destination, float decay, const float *source, float scale, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        destination[i] = flush_to_zero(decay * destination[i] + scale * source[i]);
}

static void compute_step(float *step, const float *first_moment, const float *gradient, float *second_moment,
                         float decay, float max_step, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        second_moment[i] = flush_to_zero(decay * second_moment[i] + (1 - decay) * gradient[i] * gradient[i]);
        float ratio = first_moment[i] / (sqrtf(second_moment[i]) + 1e-9F);
        step[i] = ratio > max_step ? max_step : ratio < -max_step ? -max_step : ratio;
    }
}

BP_DEFINE_KERNELS(bp_adam_kernels) = {scale_and_add, compute_step};

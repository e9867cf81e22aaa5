/* Real arithmetic, in the subset of C that also compiles as CUDA C++. */
#ifndef BP_CORE_SCALAR_H
#define BP_CORE_SCALAR_H

#include <math.h>
#include <stddef.h>

/* Marks a function that CUDA device code also calls. */
#ifdef __CUDACC__
#define BP_HOST_DEVICE __host__ __device__
#else
#define BP_HOST_DEVICE
#endif

#define BP_COUNT(array) (sizeof(array) / sizeof((array)[0]))

BP_HOST_DEVICE static inline size_t bp_min_size(size_t a, size_t b) { return a < b ? a : b; }
BP_HOST_DEVICE static inline size_t bp_max_size(size_t a, size_t b) { return a > b ? a : b; }
BP_HOST_DEVICE static inline size_t bp_round_up(size_t value, size_t step) {
    return (value + step - 1) / step * step;
}

/* Unlike fmin and fmax, these compile to one instruction. */
BP_HOST_DEVICE static inline double bp_min(double a, double b) { return a < b ? a : b; }
BP_HOST_DEVICE static inline double bp_max(double a, double b) { return a > b ? a : b; }
BP_HOST_DEVICE static inline double bp_clamp(double value, double low, double high) {
    return bp_min(bp_max(value, low), high);
}

BP_HOST_DEVICE static inline double bp_square(double value) { return value * value; }
BP_HOST_DEVICE static inline double bp_radians(double degrees) { return degrees * (M_PI / 180); }
BP_HOST_DEVICE static inline double bp_degrees(double radians) { return radians * (180 / M_PI); }
BP_HOST_DEVICE static inline double bp_decibels(double power) { return 10 * log10(power); }
BP_HOST_DEVICE static inline double bp_from_decibels(double decibels) { return pow(10, decibels / 10); }

BP_HOST_DEVICE static inline double bp_dot(size_t length, const double *x, const double *y) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < length; i++)
        sum += x[i] * y[i];
    return sum;
}

BP_HOST_DEVICE static inline double bp_dot3(const double a[3], const double b[3]) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

#endif

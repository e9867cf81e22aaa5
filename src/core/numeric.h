/* Complex arithmetic and other host-only numerical helpers. */
#ifndef BP_CORE_NUMERIC_H
#define BP_CORE_NUMERIC_H

#include "core/scalar.h"
#include <beampath/base.h>
#include <complex.h>

#ifndef CMPLX /* glibc defines it only for GCC */
#define CMPLX(re, im) __builtin_complex((double)(re), (double)(im))
#define CMPLXF(re, im) __builtin_complex((float)(re), (float)(im))
#endif

constexpr double BP_NANOSECONDS_PER_METRE = 1e9 / BP_SPEED_OF_LIGHT;

/* A qsort comparator for doubles, or for structs whose first member is a double. */
static inline int bp_compare_doubles(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

/* Unlike re + I * im, this is exact when `re` or `im` is NaN or infinite. */
static inline float complex bp_make_complex(float re, float im) { return __builtin_complex(re, im); }
/* |z|^2 */
static inline double bp_power(double complex z) { return creal(z) * creal(z) + cimag(z) * cimag(z); }

/* |z|. Unlike cabs, this does not guard against overflow, and takes a fifth of the time. */
static inline double bp_magnitude(double complex z) { return sqrt(bp_power(z)); }

/* z / |z|, or 1 if z is 0. */
static inline double complex bp_phasor(double complex z) {
    double magnitude = bp_magnitude(z);
    return magnitude > 0 ? z * (1 / magnitude) : 1;
}

/* exp(j radians) */
static inline double complex bp_cis(double radians) { return cos(radians) + I * sin(radians); }

#endif

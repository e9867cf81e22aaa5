#include "array/steering.h"

#include "simd/vector.h"

static void apply_phases(size_t count, double *const offsets[3], const double wavevector[3],
                         double phase_cycles, const double complex *gains, double complex *response) {
    for (size_t first = 0; first < count; first += BP_LANES) {
        float fractions[BP_LANES], re[BP_LANES], im[BP_LANES];
        const double *x = offsets[0] + first, *y = offsets[1] + first, *z = offsets[2] + first;
#pragma omp simd
        for (size_t i = 0; i < BP_LANES; i++) {
            /* Whole cycles are removed in double precision, so that a wide array keeps deep nulls. */
            double cycles = phase_cycles + x[i] * wavevector[0] + y[i] * wavevector[1] + z[i] * wavevector[2];
            fractions[i] = (float)(cycles - ((cycles + 0x1.8p52) - 0x1.8p52));
        }
        bp_cvec phasor = bp_vec_cis(bp_load(fractions));
        bp_store(re, phasor.re);
        bp_store(im, phasor.im);
        for (size_t i = 0; i < bp_min_size(BP_LANES, count - first); i++)
            response[first + i] = gains ? gains[first + i] * CMPLX(re[i], im[i]) : CMPLX(re[i], im[i]);
    }
}

BP_DEFINE_KERNELS(bp_steering_kernels) = {apply_phases};

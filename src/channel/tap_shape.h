/* A path's pulse shape in the delay taps of one channel: the Dirichlet kernel. For delay tau and period N,
 *   s(n) = sin(pi (n - tau)) / (N sin(pi (n - tau) / N)).
 *
 * A bp_vec holds several channels on the CPU, and one on a GPU. */
#ifndef BP_CHANNEL_TAP_SHAPE_H
#define BP_CHANNEL_TAP_SHAPE_H

#ifndef __cplusplus
#include "simd/vector.h"
#endif

constexpr float bp_pi = 3.14159265358979F;

typedef struct bp_delay {
    bp_vec whole, fraction;
    bp_cvec phasor; /* (-1)^whole exp(j pi fraction) / N */
} bp_delay;

/* (-1)^n for integer n. */
BP_INLINE bp_vec bp_compute_parity_sign(bp_vec n) {
    return 1 - 2 * bp_vec_abs(n - 2 * bp_vec_round(0.5F * n));
}

/* Splits whole_taps + shift into integer and fractional parts. bp_set_delay_phasor completes the result. */
BP_INLINE bp_delay bp_split_delay(float whole_taps, bp_vec shift) {
    bp_delay delay = {
        whole_taps + bp_vec_round(shift), shift - bp_vec_round(shift), {bp_splat(0), bp_splat(0)}};
    /* Avoids 0/0 when the delay is an integer. */
    delay.fraction = bp_select(bp_vec_abs(delay.fraction) < 1e-9F, bp_splat(1e-9F), delay.fraction);
    return delay;
}

BP_INLINE void bp_set_delay_phasor(bp_delay *delay, float period) {
    bp_cvec phasor = bp_vec_cis_near_zero(bp_pi * delay->fraction);
    bp_vec scale = bp_compute_parity_sign(delay->whole) / period;
    delay->phasor.re = phasor.re * scale;
    delay->phasor.im = phasor.im * scale;
}

/* Returns s as the real part and ds/dtau as the imaginary part. `parity` is (-1)^tap, or 0 for padding. */
BP_INLINE bp_cvec bp_compute_tap_shape(const bp_delay *delay, bp_vec tap, bp_vec parity, float period) {
    const float pi = bp_pi, step = pi / period;
    bp_vec tap_offset = tap - delay->whole, wraps = bp_vec_round(tap_offset * (1 / period));
    bp_vec x = tap_offset - wraps * period - delay->fraction;
    bp_cvec denominator = bp_vec_cis_near_zero(step * x);
    bp_vec inverse = 1 / denominator.im, scale = parity * bp_compute_parity_sign(wraps) * inverse;
    bp_vec value = -delay->phasor.im * scale;
    bp_vec derivative = step * value * denominator.re * inverse - pi * delay->phasor.re * scale;
    /* Those two terms cancel near the peak, so a Taylor series is used there. */
    bp_vec series = value * x * (pi * pi - step * step) * (1.0F / 3 + (pi * pi + step * step) / 45 * x * x);
    bp_cvec shape = {value, bp_select(x * x < 0.01F, series, derivative)};
    return shape;
}

#endif

/* One-dimensional FFTs, computed by FFTW. */
#ifndef BP_CORE_FFT_H
#define BP_CORE_FFT_H

#include "core/arena.h"

typedef struct bp_fft bp_fft;

/* Plans the unnormalised inverse DFT, output[n] = sum_k input[k] exp(+j 2 pi k n / length). On failure, sets
 * arena->failed and returns nullptr. */
const bp_fft *bp_fft_create(size_t length, bp_arena *arena);

/* Thread-safe. `input` and `output` must be distinct, and both must satisfy bp_fft_is_aligned. */
void bp_fft_execute(const bp_fft *fft, const bp_complex *input, bp_complex *output);
bool bp_fft_is_aligned(const bp_complex *buffer);

/* The smallest length >= `min_length` of the form 2^k, 3 * 2^k or 5 * 2^k. */
size_t bp_fft_find_fast_length(size_t min_length);

#endif

/* The subset of cuFFT that the module calls, implemented with FFTW. */
#pragma once

#include <cuda_runtime.h>

using cufftHandle = struct emulated_transform *;
enum { CUFFT_C2C = 0x29, CUFFT_INVERSE = 1 };

int cufftPlan1d(cufftHandle *plan, int length, int type, int batch);
int cufftSetStream(cufftHandle plan, cudaStream_t stream);
int cufftExecC2C(cufftHandle plan, float2 *input, float2 *output, int direction);
int cufftDestroy(cufftHandle plan);

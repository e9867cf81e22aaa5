/* The subset of cuBLAS that the module calls, implemented with column-major BLAS. */
#pragma once

#include <cuda_runtime.h>

using cublasHandle_t = cudaStream_t *;
enum cublasOperation_t { CUBLAS_OP_N };

int cublasCreate(cublasHandle_t *handle);
int cublasSetStream(cublasHandle_t handle, cudaStream_t stream);
int cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t size);
int cublasDestroy(cublasHandle_t handle);
int cublasSgemm(cublasHandle_t handle, cublasOperation_t, cublasOperation_t, int m, int n, int k,
                const float *alpha, const float *a, int lda, const float *b, int ldb, const float *beta,
                float *c, int ldc);
int cublasCgemm(cublasHandle_t handle, cublasOperation_t, cublasOperation_t, int m, int n, int k,
                const float2 *alpha, const float2 *a, int lda, const float2 *b, int ldb, const float2 *beta,
                float2 *c, int ldc);

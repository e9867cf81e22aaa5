/* cuFFT and cuBLAS for the emulated device, implemented with FFTW and OpenBLAS. */
#include <cblas.h>
#include <cublas_v2.h>
#include <cufft.h>
#include <fftw3.h>
#include <vector>

struct emulated_transform {
    int length, batch;
    fftwf_plan inverse;
    cudaStream_t stream;
};

int cufftPlan1d(cufftHandle *plan, int length, int type, int batch) {
    std::vector<float> parts(4 * length);
    auto *input = (fftwf_complex *)parts.data();
    *plan = new emulated_transform{
        length, batch,
        fftwf_plan_dft_1d(length, input, input + length, FFTW_BACKWARD, FFTW_ESTIMATE | FFTW_UNALIGNED),
        nullptr};
    return type != CUFFT_C2C || batch < 1;
}

int cufftSetStream(cufftHandle plan, cudaStream_t stream) { return !(plan->stream = stream); }

int cufftExecC2C(cufftHandle plan, float2 *input, float2 *output, int direction) {
    size_t size = (size_t)plan->length * plan->batch;
    if (direction != CUFFT_INVERSE || !is_on_device(input + size - 1) || !is_on_device(output + size - 1))
        return 1;
    enqueue(plan->stream, [=] {
        for (size_t at = 0; at < size; at += plan->length)
            fftwf_execute_dft(plan->inverse, (fftwf_complex *)input + at, (fftwf_complex *)output + at);
    });
    return 0;
}

int cufftDestroy(cufftHandle plan) {
    fftwf_destroy_plan(plan->inverse);
    delete plan;
    return 0;
}

int cublasCreate(cublasHandle_t *handle) { return !(*handle = new cudaStream_t()); }
int cublasSetStream(cublasHandle_t handle, cudaStream_t stream) { return !(*handle = stream); }

int cublasSetWorkspace(cublasHandle_t, void *workspace, size_t) { return !is_on_device(workspace); }

int cublasDestroy(cublasHandle_t handle) {
    delete handle;
    return 0;
}

static bool is_valid_gemm(int m, int k, const void *a, int lda, const void *b, int ldb, const void *c,
                          int ldc) {
    return lda >= m && ldb >= k && ldc >= m && is_on_device(a) && is_on_device(b) && is_on_device(c);
}

int cublasSgemm(cublasHandle_t handle, cublasOperation_t, cublasOperation_t, int m, int n, int k,
                const float *alpha, const float *a, int lda, const float *b, int ldb, const float *beta,
                float *c, int ldc) {
    enqueue(*handle, [=, scale = *alpha, beta_value = *beta] {
        cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, n, k, scale, a, lda, b, ldb, beta_value, c,
                    ldc);
    });
    return !is_valid_gemm(m, k, a, lda, b, ldb, c, ldc);
}

int cublasCgemm(cublasHandle_t handle, cublasOperation_t, cublasOperation_t, int m, int n, int k,
                const float2 *alpha, const float2 *a, int lda, const float2 *b, int ldb, const float2 *beta,
                float2 *c, int ldc) {
    enqueue(*handle, [=, scale = *alpha, beta_value = *beta] {
        cblas_cgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, n, k, &scale, a, lda, b, ldb, &beta_value,
                    c, ldc);
    });
    return !is_valid_gemm(m, k, a, lda, b, ldb, c, ldc);
}

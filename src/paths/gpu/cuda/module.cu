/* The CUDA module. It is one translation unit, so that kernels can inline the code shared with the host. */
#include <cstring>

#include "array/direction_space.c"
#include "linalg/cholesky.c"

#include "paths/gpu/cuda/worker.cuh"

/* Major version of the lowest compute capability that the build targets. */
constexpr int min_capability = 8;

static bp_gpu_session *open_session(size_t *free_bytes) {
    auto *session = new (std::nothrow) bp_gpu_session;
    if (!session)
        return nullptr;
    int count = 0, capability = 0;
    size_t total_bytes = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess || count == 0)
        session->set_error("no usable NVIDIA GPU and driver were found",
                           cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
    CHECK(session, cudaGetDevice, &session->device);
    if (CHECK(session, cudaDeviceGetAttribute, &capability, cudaDevAttrComputeCapabilityMajor,
              session->device) &&
        capability < min_capability)
        session->set_error("unsupported GPU", "compute capability 8.0 or later is required");
    CHECK(session, cudaMemGetInfo, free_bytes, &total_bytes);
    return session;
}

static void close_session(void *handle) {
    const std::unique_ptr<bp_gpu_session> session((bp_gpu_session *)handle);
    const device_scope scope(session.get());
    if (session->blas) /* before its stream and workspace are released */
        cublasDestroy(session->blas);
    for (auto cleanup = session->cleanups.rbegin(); cleanup != session->cleanups.rend(); ++cleanup)
        (*cleanup)();
}

static const char *get_error(const bp_gpu_session *session) { return session->error_message; }

/* Exceptions must not propagate into the library, which is C. */
static bp_cuda_worker *create_worker(bp_gpu_session *session, const bp_gpu_job *job, size_t capacity) try {
    auto *worker = new bp_cuda_worker(session, *job, capacity);
    session->cleanups.push_back([=] { delete worker; });
    return worker;
} catch (const std::bad_alloc &) {
    session->set_error("the host", "out of memory");
    return nullptr;
}

static char *run_worker(bp_cuda_worker *worker, const bp_complex *frames, size_t count) {
    const device_scope scope(worker->queue.session);
    worker->run((const float2 *)frames, count);
    return worker->records;
}

static const bp_complex *fetch_frame(bp_cuda_worker *worker, const bp_complex *frame) {
    const device_scope scope(worker->queue.session);
    return (const bp_complex *)worker->uploader.fetch_frame((const float2 *)frame);
}

extern "C" [[gnu::visibility("default")]] const bp_gpu_module bp_cuda_module = {
    BP_GPU_INTERFACE_VERSION, open_session, close_session, get_error, create_worker, run_worker, fetch_frame};

/* One thread's CUDA stream, and the CUDA graphs captured on it. */
#pragma once

#include "paths/gpu/cuda/session.cuh"

/* A cuFFT plan or CUDA graph serves one frame count, so a worker has a geometric series, largest first. */
inline std::vector<size_t> list_frame_counts(size_t capacity) {
    constexpr size_t ratio = 4; /* bounds the work that a graph wastes on inactive frames */
    std::vector<size_t> counts = {capacity};
    while (counts.back() > 1)
        counts.push_back(bp_max_size(counts.back() / ratio, 1));
    return counts;
}

/* Non-blocking, because the caller's other threads may use the default stream during a capture. */
struct command_queue {
    bp_gpu_session *session;
    cudaStream_t stream = nullptr;

    explicit command_queue(bp_gpu_session *owner) : session(owner) {
        if (CHECK(session, cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking))
            session->cleanups.push_back([created = stream] { cudaStreamDestroy(created); });
    }

    /* Binds the session's cuBLAS handle to this stream, and then sets a workspace (binding resets it), so
     * that no capture allocates. The default math mode keeps full single precision, without TF32. */
    void bind_blas() {
        char *workspace = session->allocate_device<char>(BP_GPU_BLAS_BYTES);
        if (!session->blas)
            CHECK(session, cublasCreate, &session->blas);
        CHECK(session, cublasSetStream, session->blas, stream);
        CHECK(session, cublasSetWorkspace, session->blas, workspace, BP_GPU_BLAS_BYTES);
    }

    /* The caller's frames and the session's tables are written on the default stream. */
    void wait_for_default_stream() { CHECK(session, cudaStreamSynchronize, cudaStreamLegacy); }

    /* Synchronises even after an error, so that no work is still reading the caller's frames. */
    void synchronise() { session->check_status(cudaStreamSynchronize(stream), "cudaStreamSynchronize"); }

    template <typename item>
    void copy(item *destination, const item *source, size_t count, cudaMemcpyKind kind) {
        CHECK(session, cudaMemcpyAsync, destination, source, count * sizeof(item), kind, stream);
    }

    template <typename... parameters, typename... arguments>
    void launch_with_shared(size_t shared_bytes, void (*kernel)(parameters...), size_t warp_count,
                            const arguments &...values) {
        cudaLaunchConfig_t config = {};
        config.gridDim = dim3((unsigned)warp_count);
        config.blockDim = dim3(warp_size);
        config.dynamicSmemBytes = shared_bytes;
        config.stream = stream;
        CHECK(session, cudaLaunchKernelEx, &config, kernel, values...);
    }

    template <typename... arguments> void launch(const arguments &...values) {
        launch_with_shared(0, values...);
    }
};

/* Kernel launches and cuBLAS calls captured as CUDA graphs, which run with one call. */
class graph_set {
    command_queue &queue;
    std::map<size_t, cudaGraphExec_t> graphs; /* by frame count */

    void capture(size_t count, const std::function<void(size_t)> &enqueue) {
        bp_gpu_session *session = queue.session;
        if (!CHECK(session, cudaStreamBeginCapture, queue.stream, cudaStreamCaptureModeRelaxed))
            return;
        enqueue(count);
        cudaGraph_t graph = nullptr;
        if (!session->check_status(cudaStreamEndCapture(queue.stream, &graph), "cudaStreamEndCapture"))
            return;
        if (CHECK(session, cudaGraphInstantiateWithFlags, &graphs[count], graph, 0))
            session->cleanups.push_back([created = graphs[count]] { cudaGraphExecDestroy(created); });
        cudaGraphDestroy(graph);
    }

  public:
    explicit graph_set(command_queue &stream) : queue(stream) {}

    /* Runs the work once on inactive frames before each capture, so that cuBLAS has loaded its kernels. */
    void capture_graphs(size_t capacity, const std::function<void(size_t)> &enqueue) {
        queue.bind_blas();
        queue.wait_for_default_stream();
        for (size_t count : list_frame_counts(capacity)) {
            enqueue(count);
            queue.synchronise();
            capture(count, enqueue);
        }
    }

    /* Launches the smallest graph that covers `count` frames. */
    void launch_graph(size_t count) {
        CHECK(queue.session, cudaGraphLaunch, graphs.lower_bound(count)->second, queue.stream);
    }
};

/* The device resources of one plan. */
#pragma once

#include "paths/gpu/cuda/warp.cuh"
#include "paths/gpu/module.h"
#include <atomic>
#include <cstdio>
#include <cublas_v2.h>
#include <functional>
#include <map>
#include <thread>
#include <vector>

/* Calls `function` unless an earlier call has failed, and returns whether it succeeded. */
#define CHECK(session, function, ...)                                                                        \
    (!(session)->error_message && (session)->check_status(function(__VA_ARGS__), #function))

/* Only `check_status` and `error_message` are thread-safe. */
struct bp_gpu_session {
    int device = 0;
    cublasHandle_t blas = nullptr; /* for graph capture, which workers do sequentially */
    std::thread::id creator_thread = std::this_thread::get_id();
    std::atomic<const char *> error_message{nullptr};
    std::vector<std::function<void()>> cleanups;

    bool set_error(const char *subject, const char *reason) {
        if (!has_message.exchange(true)) {
            snprintf(message, sizeof message, "%s: %s", subject, reason);
            error_message = message;
        }
        return false;
    }

    bool check_status(cudaError_t status, const char *call) {
        return status == cudaSuccess || set_error(call, cudaGetErrorString(status));
    }

    /* cuFFT and cuBLAS both use 0 for success. */
    bool check_status(int status, const char *call) {
        if (status == 0)
            return true;
        char reason[32];
        snprintf(reason, sizeof reason, "status %d", status);
        return set_error(call, reason);
    }

    /* The memory is zeroed. */
    template <typename item> item *allocate_device(size_t count) {
        void *memory = nullptr;
        if (count > 0 && CHECK(this, cudaMalloc, &memory, count * sizeof(item)))
            CHECK(this, cudaMemset, memory, 0, count * sizeof(item));
        cleanups.push_back([=] { cudaFree(memory); });
        return (item *)memory;
    }

    /* The memory is zeroed. */
    template <typename item> item *allocate_pinned(size_t count) {
        void *memory = nullptr;
        if (count > 0 && CHECK(this, cudaMallocHost, &memory, count * sizeof(item)))
            memset(memory, 0, count * sizeof(item));
        cleanups.push_back([=] { cudaFreeHost(memory); });
        return (item *)memory;
    }

    template <typename item> item *copy_to_device(const item *table, size_t count) {
        item *copy = allocate_device<item>(count);
        if (copy)
            CHECK(this, cudaMemcpy, copy, table, count * sizeof(item), cudaMemcpyHostToDevice);
        return copy;
    }

    /* Replaces the host pointer `table` by its device copy. Each table is uploaded once. */
    template <typename item> void upload(item *&table, size_t count) {
        const void *&copy = uploads[table];
        if (table && !copy)
            copy = copy_to_device<std::remove_const_t<item>>(table, count);
        table = (item *)copy;
    }

  private:
    std::map<const void *, const void *> uploads;
    std::atomic<bool> has_message{false};
    char message[BP_MESSAGE_SIZE / 2];
};

/* Makes a session's device current for the calling thread. The previous device is restored only for the
 * thread that created the plan: on a thread that has never used CUDA, that would initialise device 0. */
class device_scope {
    bp_gpu_session *session;
    int previous;

  public:
    explicit device_scope(bp_gpu_session *owner) : session(owner), previous(owner->device) {
        if (std::this_thread::get_id() == session->creator_thread)
            CHECK(session, cudaGetDevice, &previous);
        CHECK(session, cudaSetDevice, session->device);
    }

    ~device_scope() {
        if (previous != session->device)
            cudaSetDevice(previous);
    }
};

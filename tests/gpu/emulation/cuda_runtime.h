/* The subset of CUDA needed to run the module's source on the CPU. Where CUDA leaves behaviour unspecified,
 * this chooses what is most likely to expose a bug: see warp.cpp and runtime.cpp. */
#pragma once

#include "counts.h"
#include <cmath>
#include <cstring>
#include <functional>
#include <type_traits>

#define __global__ static
#define __device__
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)

/* All shared memory is at file scope, and one block runs at a time. A separate section lets each block start
 * with NaN there, but would hide overruns from AddressSanitizer. */
#ifdef __SANITIZE_ADDRESS__
#define __shared__
#else
#define __shared__ __attribute__((section("shared_memory")))
#endif

struct alignas(8) float2 {
    float x, y;
};

struct dim3 {
    unsigned x, y = 1, z = 1;
    dim3(unsigned count = 1) : x(count) {}
};

extern dim3 threadIdx, blockIdx;

constexpr size_t max_shared_bytes = 48 << 10;

void run_warps(unsigned count, size_t shared_bytes, const std::function<void()> &kernel);

/* Barrier that all lanes must reach from the same source `line`. Returns the `bits` of lane `source`. */
unsigned long long exchange_bits(unsigned long long bits, unsigned source, int line);

inline void __syncwarp(int line = __builtin_LINE()) { exchange_bits(0, 0, line); }

template <typename number>
number __shfl_xor_sync(unsigned, number value, int mask, int line = __builtin_LINE()) {
    unsigned long long bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = exchange_bits(bits, threadIdx.x ^ mask, -line);
    memcpy(&value, &bits, sizeof value);
    return value;
}

inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }

template <typename number> number atomicMax(number *destination, number value) {
    number before = *destination;
    *destination = before > value ? before : value;
    return before;
}

inline void sincospif(float x, float *sine, float *cosine) {
    float whole = rintf(x), sign = fmodf(whole, 2) == 0 ? 1 : -1;
    *sine = sign * sinf((float)M_PI * (x - whole));
    *cosine = sign * cosf((float)M_PI * (x - whole));
}

enum cudaError_t { cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation, cudaErrorNoDevice };
enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost = 2, cudaMemcpyDefault = 4 };
enum cudaMemoryType {
    cudaMemoryTypeUnregistered,
    cudaMemoryTypeHost,
    cudaMemoryTypeDevice,
    cudaMemoryTypeManaged
};
enum {
    cudaStreamNonBlocking = 1,
    cudaEventDisableTiming = 2,
    cudaStreamCaptureModeRelaxed = 2,
    cudaDevAttrComputeCapabilityMajor = 75
};

using cudaStream_t = struct emulated_stream *;
using cudaEvent_t = struct emulated_event *;
using cudaGraph_t = struct emulated_graph *;
using cudaGraphExec_t = cudaGraph_t;
constexpr cudaStream_t cudaStreamLegacy = nullptr;

struct cudaPointerAttributes {
    cudaMemoryType type;
    int device;
};

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
};

/* Exported, so that tests can copy frames to the device. */
#pragma GCC visibility push(default)
extern "C" {
const char *cudaGetErrorString(cudaError_t status);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDevice(int *device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes);
cudaError_t cudaMalloc(void **memory, size_t size);
cudaError_t cudaMallocHost(void **memory, size_t size);
cudaError_t cudaFree(void *memory);
cudaError_t cudaFreeHost(void *memory);
cudaError_t cudaMemset(void *memory, int value, size_t size);
cudaError_t cudaMemcpy(void *destination, const void *source, size_t size, cudaMemcpyKind kind);
cudaError_t cudaMemcpyAsync(void *destination, const void *source, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer);
cudaError_t cudaDeviceGetAttribute(int *value, int attribute, int device);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *copy, cudaGraph_t graph, unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph);

extern emulated_counts emulated_device_counts;
}
#pragma GCC visibility pop

/* Queues `work`. Device memory is accessible only while queued work runs. */
void enqueue(cudaStream_t stream, std::function<void()> work);
bool is_on_device(const void *pointer);

/* Whether any word of a kernel argument points into host memory. */
bool points_to_host(const void *argument, size_t size);

/* Structures are scanned too, unless their padding may hold stale pointers or a sanitizer maps so much memory
 * that small integers look like pointers. */
template <typename argument> bool is_device_accessible(argument values) {
#if __has_builtin(__builtin_clear_padding) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    __builtin_clear_padding(&values);
#else
    if (!std::is_pointer_v<argument>)
        return true;
#endif
    return !points_to_host(&values, sizeof values); // NOLINT(bugprone-sizeof-expression)
}

template <typename... parameters, typename... arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(parameters...),
                               arguments... values) {
    if (config->gridDim.x == 0 || config->blockDim.x != 32 || config->dynamicSmemBytes > max_shared_bytes ||
        !(is_device_accessible(values) && ...))
        return cudaErrorInvalidValue;
    enqueue(config->stream, [=, copy = *config] {
        run_warps(copy.gridDim.x, copy.dynamicSmemBytes, [&] { kernel(values...); });
    });
    return cudaSuccess;
}

/* The runtime of an emulated device. Every stream, including the default stream, runs only when synchronised.
 * New memory holds NaN, host access to device memory faults, and a copy's kind must match its pointers.
 * EMULATED_DEVICE_BYTES sets the memory size; 0 means no device. */
#include <cstdlib>
#include <ctime>
#include <cuda_runtime.h>
#include <deque>
#include <map>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

struct emulated_graph {
    std::deque<std::function<void()>> steps;
};

struct emulated_stream {
    emulated_graph pending, *captured = nullptr;
    size_t done = 0;
};

struct emulated_event {
    cudaStream_t stream = nullptr;
    size_t position = 0;
};

emulated_counts emulated_device_counts;

namespace {

struct allocation {
    size_t size;
    cudaMemoryType type;
};

std::recursive_mutex device_mutex;
std::map<const char *, allocation, std::greater<>> allocations;
emulated_stream default_stream;
const uintptr_t page_size = sysconf(_SC_PAGESIZE);

/* Only whole pages can be protected. */
void set_access(const char *start, const allocation &block, int access) {
    size_t skipped = -(uintptr_t)start % page_size;
    if (block.type == cudaMemoryTypeDevice && block.size >= skipped + page_size)
        mprotect((void *)(start + skipped), (block.size - skipped) / page_size * page_size, access);
}

void set_access(int access) {
    for (const auto &[start, block] : allocations)
        set_access(start, block, access);
}

size_t get_device_bytes() {
    const char *text = getenv("EMULATED_DEVICE_BYTES");
    return text ? strtoull(text, nullptr, 10) : 1 << 30;
}

size_t count_used_bytes() {
    size_t used = 0;
    for (const auto &[start, block] : allocations)
        used += block.type == cudaMemoryTypeDevice ? block.size : 0;
    return used;
}

cudaMemoryType get_memory_type(const void *pointer) {
    std::lock_guard lock(device_mutex);
    auto found = allocations.lower_bound((const char *)pointer);
    return found != allocations.end() && pointer < found->first + found->second.size
               ? found->second.type
               : cudaMemoryTypeUnregistered;
}

cudaError_t allocate(void **memory, size_t size, cudaMemoryType type) {
    std::lock_guard lock(device_mutex);
    if (type == cudaMemoryTypeDevice && count_used_bytes() + size > get_device_bytes())
        return cudaErrorMemoryAllocation;
    emulated_device_counts.allocations++;
    *memory = memset(malloc(size), 0xff, size);
    set_access((const char *)*memory, allocations[(const char *)*memory] = {size, type}, PROT_NONE);
    return cudaSuccess;
}

bool matches_copy_kind(const void *destination, const void *source, cudaMemcpyKind kind) {
    return kind == cudaMemcpyDefault || (is_on_device(destination) == (kind == cudaMemcpyHostToDevice) &&
                                         is_on_device(source) != is_on_device(destination));
}

double get_thread_seconds() {
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Runs the steps of `stream` up to `position`. */
cudaError_t run_until(cudaStream_t stream, size_t position) {
    std::lock_guard lock(device_mutex);
    if (stream->captured)
        return cudaErrorInvalidValue;
    if (stream->done >= position)
        return cudaSuccess;
    emulated_device_counts.waits++;
    emulated_device_counts.seconds -= get_thread_seconds();
    set_access(PROT_READ | PROT_WRITE);
    for (; stream->done < position; stream->done++) {
        stream->pending.steps.front()();
        stream->pending.steps.pop_front();
    }
    set_access(PROT_NONE);
    emulated_device_counts.seconds += get_thread_seconds();
    return cudaSuccess;
}

size_t get_end_position(cudaStream_t stream) { return stream->done + stream->pending.steps.size(); }

} // namespace

bool is_on_device(const void *pointer) { return get_memory_type(pointer) == cudaMemoryTypeDevice; }

bool points_to_host(const void *argument, size_t size) {
    for (size_t at = 0; at + sizeof(char *) <= size; at += sizeof(char *)) {
        char *word = nullptr;
        memcpy((void *)&word, (const char *)argument + at, sizeof word);
        unsigned char is_resident = 0;
        if (word && !is_on_device(word) && mincore(word - (uintptr_t)word % page_size, 1, &is_resident) == 0)
            return true;
    }
    return false;
}

void enqueue(cudaStream_t stream, std::function<void()> work) {
    std::lock_guard lock(device_mutex);
    emulated_device_counts.submissions += !stream->captured;
    (stream->captured ? *stream->captured : stream->pending).steps.push_back(std::move(work));
}

const char *cudaGetErrorString(cudaError_t status) {
    const char *const messages[] = {"no error", "invalid argument", "out of memory",
                                    "no CUDA-capable device is detected"};
    return messages[status];
}

cudaError_t cudaGetDeviceCount(int *count) {
    return (*count = get_device_bytes() > 0) ? cudaSuccess : cudaErrorNoDevice;
}
cudaError_t cudaGetDevice(int *device) { return cudaSetDevice(*device = 0); }
cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidValue; }

cudaError_t cudaDeviceGetAttribute(int *value, int attribute, int) {
    *value = 9;
    return attribute == cudaDevAttrComputeCapabilityMajor ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    std::lock_guard lock(device_mutex);
    *total_bytes = get_device_bytes();
    *free_bytes = *total_bytes - count_used_bytes();
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **memory, size_t size) { return allocate(memory, size, cudaMemoryTypeDevice); }
cudaError_t cudaMallocHost(void **memory, size_t size) { return allocate(memory, size, cudaMemoryTypeHost); }
cudaError_t cudaFreeHost(void *memory) { return cudaFree(memory); }

cudaError_t cudaFree(void *memory) {
    std::lock_guard lock(device_mutex);
    cudaStreamSynchronize(cudaStreamLegacy);
    if (auto freed = allocations.extract((const char *)memory))
        set_access(freed.key(), freed.mapped(), PROT_READ | PROT_WRITE);
    free(memory);
    return cudaSuccess;
}

cudaError_t cudaMemset(void *memory, int value, size_t size) {
    enqueue(&default_stream, [=] { memset(memory, value, size); });
    return is_on_device(memory) ? cudaSuccess : cudaErrorInvalidValue;
}

/* Host to device only. It returns once `source` is staged, which may be before the copy completes. */
cudaError_t cudaMemcpy(void *destination, const void *source, size_t size, cudaMemcpyKind kind) {
    const std::vector<char> staged((const char *)source, (const char *)source + size);
    enqueue(&default_stream, [=] { memcpy(destination, staged.data(), size); });
    return is_on_device(destination) && matches_copy_kind(destination, source, kind) ? cudaSuccess
                                                                                     : cudaErrorInvalidValue;
}

/* A copy to or from pageable memory would not be asynchronous, so it is an error here. */
cudaError_t cudaMemcpyAsync(void *destination, const void *source, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (!matches_copy_kind(destination, source, kind) || !get_memory_type(destination) ||
        !get_memory_type(source))
        return cudaErrorInvalidValue;
    enqueue(stream, [=] {
        memcpy(destination, source, size);
        (is_on_device(destination) ? emulated_device_counts.bytes_in : emulated_device_counts.bytes_out) +=
            size;
    });
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *pointer) {
    *attributes = {get_memory_type(pointer), 0};
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    *stream = new emulated_stream;
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    std::lock_guard lock(device_mutex);
    stream = stream == cudaStreamLegacy ? &default_stream : stream;
    return run_until(stream, get_end_position(stream));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
    *event = new emulated_event;
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    *event = {stream, get_end_position(stream)};
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return event->stream ? run_until(event->stream, event->position) : cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int) {
    stream->captured = new emulated_graph;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    *graph = stream->captured;
    stream->captured = nullptr;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *copy, cudaGraph_t graph, unsigned long long) {
    *copy = new emulated_graph(*graph);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    enqueue(stream, [=] {
        for (const auto &step : graph->steps)
            step();
        emulated_device_counts.graph_steps += graph->steps.size();
    });
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return cudaGraphDestroy(graph); }

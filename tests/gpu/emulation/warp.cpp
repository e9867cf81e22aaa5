/* A warp as 32 coroutines. Each lane runs alone from one barrier to the next, in ascending order in even
 * blocks and descending order in odd ones, so a missing barrier gives a wrong result in one of them. Lanes at
 * different barriers abort the program. Sanitizers cannot follow the stack switches, so this file is built
 * without them. */
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <ucontext.h>

dim3 threadIdx, blockIdx;

/* The kernels' dynamic shared memory. */
double matrices[max_shared_bytes / sizeof(double) + 1];

/* Linker symbols that bound the static shared memory, if it has a section. */
extern char shared_start[] asm("__start_shared_memory") __attribute__((weak));
extern char shared_stop[] asm("__stop_shared_memory") __attribute__((weak));

namespace {

constexpr unsigned lane_count = 32;
constexpr int end_of_kernel = 0;

using context = void *[5];

struct coroutine {
    context resume;
    int line;
    unsigned long long offered, published; /* at this barrier, and at the last completed barrier */
    alignas(64) char stack[256 << 10];
};

coroutine lanes[lane_count];
context scheduler;
const std::function<void()> *running;

/* These replace swapcontext, which makes a system call. noipa stops callers from keeping values in registers
 * across them. */
[[gnu::noipa]] void jump_to(context to) { __builtin_longjmp(to, 1); }

[[gnu::noipa]] void switch_context(context from, context to) {
    if (!__builtin_setjmp(from))
        jump_to(to);
}

void run_lane() {
    for (;;) {
        exchange_bits(0, 0, end_of_kernel);
        (*running)();
    }
}

[[gnu::noipa]] void start_lane(coroutine &lane) {
    ucontext_t entry;
    getcontext(&entry);
    entry.uc_stack = {.ss_sp = lane.stack, .ss_flags = 0, .ss_size = sizeof lane.stack};
    makecontext(&entry, run_lane, 0);
    if (!__builtin_setjmp(scheduler))
        setcontext(&entry);
}

void run_to_barrier() {
    for (unsigned step = 0; step < lane_count; step++) {
        threadIdx.x = blockIdx.x % 2 ? lane_count - 1 - step : step;
        switch_context(scheduler, lanes[threadIdx.x].resume);
    }
    for (coroutine &lane : lanes) {
        lane.published = lane.offered;
        if (lane.line != lanes[0].line) {
            fprintf(stderr, "a warp has diverged: lanes wait at lines %d and %d\n", lanes[0].line, lane.line);
            abort();
        }
    }
}

} // namespace

unsigned long long exchange_bits(unsigned long long bits, unsigned source, int line) {
    coroutine &current = lanes[threadIdx.x];
    current.offered = bits;
    current.line = line;
    switch_context(current.resume, scheduler);
    return lanes[source].published;
}

void run_warps(unsigned count, size_t shared_bytes, const std::function<void()> &kernel) {
    for (threadIdx.x = 0; !running && threadIdx.x < lane_count; threadIdx.x++)
        start_lane(lanes[threadIdx.x]);
    running = &kernel;
    for (blockIdx.x = 0; blockIdx.x < count; blockIdx.x++) {
        std::fill(shared_start, shared_stop, '\xff');
        memset(matrices, 0xff, shared_bytes + sizeof(double));
        do
            run_to_barrier();
        while (lanes[0].line != end_of_kernel);
        if (!std::isnan(matrices[shared_bytes / sizeof(double)])) {
            fprintf(stderr, "a warp has written past its %zu bytes of shared memory\n", shared_bytes);
            abort();
        }
    }
}

#include "core/fft.h"

#include "core/address_space.h"
#include <complex.h>
#include <fftw3.h>
#include <pthread.h>

/* Upper bounds on the memory that FFTW uses for its planner and for the tables of a prime length. */
constexpr size_t planner_bytes = 2 << 20;
constexpr size_t planner_bytes_per_point = 128;

/* Weak: they exist only if the process has FFTW's threads library. */
#pragma weak fftwf_planner_nthreads
#pragma weak fftwf_plan_with_nthreads

static pthread_mutex_t planner_mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock_planner() { pthread_mutex_lock(&planner_mutex); }
static void unlock_planner() { pthread_mutex_unlock(&planner_mutex); }

/* Without these handlers, a child forked while another thread holds planner_mutex would deadlock. */
static void register_fork_handlers() { pthread_atfork(lock_planner, unlock_planner, unlock_planner); }

static void destroy_plan(void *plan) {
    lock_planner();
    fftwf_destroy_plan(plan);
    unlock_planner();
}

/* The planner's thread count is global, and the host may have raised it. Frames already run in parallel. */
static fftwf_plan create_serial_plan(size_t length, bp_complex *input, bp_complex *output) {
    int host_thread_count = fftwf_planner_nthreads ? fftwf_planner_nthreads() : 1;
    if (host_thread_count > 1)
        fftwf_plan_with_nthreads(1);
    /* FFTW_MEASURE could choose a different plan, with different rounding, on each run. */
    fftwf_plan plan = fftwf_plan_dft_1d((int)length, input, output, FFTW_BACKWARD, FFTW_ESTIMATE);
    if (host_thread_count > 1)
        fftwf_plan_with_nthreads(host_thread_count);
    return plan;
}

const bp_fft *bp_fft_create(size_t length, bp_arena *arena) {
    bp_complex *input = BP_NEW(arena, bp_complex, length), *output = BP_NEW(arena, bp_complex, length);
    arena->failed |= !bp_can_allocate(planner_bytes + planner_bytes_per_point * length);
    if (arena->failed)
        return nullptr;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_fork_handlers);
    lock_planner();
    fftwf_plan plan = create_serial_plan(length, input, output);
    unlock_planner();
    return bp_arena_adopt(arena, plan, destroy_plan);
}

void bp_fft_execute(const bp_fft *fft, const bp_complex *input, bp_complex *output) {
    fftwf_execute_dft((fftwf_plan)fft, (bp_complex *)input, output);
}

bool bp_fft_is_aligned(const bp_complex *buffer) { return fftwf_alignment_of((float *)buffer) == 0; }

size_t bp_fft_find_fast_length(size_t min_length) {
    for (size_t length = min_length;; length++) {
        size_t odd_factor = length;
        while (odd_factor > 1 && odd_factor % 2 == 0)
            odd_factor /= 2;
        if (odd_factor <= 5)
            return length;
    }
}

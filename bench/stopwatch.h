/* Clocks for the benchmarks. */
#ifndef BP_BENCH_STOPWATCH_H
#define BP_BENCH_STOPWATCH_H

#include <time.h>

static inline double read_clock_seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline double get_wall_seconds() { return read_clock_seconds(CLOCK_MONOTONIC); }

/* CPU time of the calling thread, which is less sensitive to other processes than wall time. */
static inline double get_thread_seconds() { return read_clock_seconds(CLOCK_THREAD_CPUTIME_ID); }

#endif

/* Monotonic wall-clock time, for progress reports and timings. No numerical result depends on it. */
#ifndef BP_CORE_CLOCK_H
#define BP_CORE_CLOCK_H

#include <time.h>

static inline double bp_get_monotonic_seconds() {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif

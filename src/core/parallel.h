/* Fork-join parallelism. All threads are joined before the call returns, so fork() is safe between calls. */
#ifndef BP_CORE_PARALLEL_H
#define BP_CORE_PARALLEL_H

#include <stddef.h>

constexpr int BP_MAX_THREADS = 256;

/* The number of cores in the process's affinity mask, at most its cgroup's CPU quota (rounded up, and read
 * once) and BP_MAX_THREADS. */
size_t bp_count_cores();

/* Calls task(context, worker, item) for each item, scheduled dynamically in ascending order. The calling
 * thread is worker 0. Concurrent calls share bp_get_blas_thread_limit() threads. If a thread is over that
 * limit or cannot be created, the other workers process its items. */
void bp_parallel_for(size_t worker_count, size_t item_count, void (*task)(void *, size_t, size_t),
                     void *context);

#endif

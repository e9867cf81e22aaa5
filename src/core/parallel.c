#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for sched_getaffinity
#include "core/parallel.h"

#include "core/address_space.h"
#include "core/cgroup.h"
#include "core/numeric.h"
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

static double cpu_quota;

static void load_cpu_quota() { cpu_quota = bp_read_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup"); }

size_t bp_count_cores() {
    long count = 0;
#ifdef __linux__
    cpu_set_t affinity_mask;
    if (sched_getaffinity(0, sizeof affinity_mask, &affinity_mask) == 0)
        count = CPU_COUNT(&affinity_mask);
#endif
    if (count == 0) /* Only as a fallback: sysconf reads a file, which is measurable in a short run. */
        count = sysconf(_SC_NPROCESSORS_ONLN);
    if (count <= 1)
        return 1;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_cpu_quota);
    return bp_min_size((size_t)fmin((double)count, ceil(cpu_quota)), BP_MAX_THREADS);
}

typedef struct work_queue {
    void (*task)(void *, size_t, size_t);
    void *context;
    size_t item_count;
    atomic_size_t next_item, next_worker;
} work_queue;

static void process_items(work_queue *queue, size_t worker) {
    for (size_t item; (item = atomic_fetch_add(&queue->next_item, 1)) < queue->item_count;)
        queue->task(queue->context, worker, item);
}

static void *run_thread(void *argument) {
    work_queue *queue = argument;
    process_items(queue, atomic_fetch_add(&queue->next_worker, 1));
    return nullptr;
}

/* Threads created by all concurrent calls of bp_parallel_for. */
static atomic_size_t running_thread_count;

/* Adds a thread unless the process has reached the limit, of which one is left for the calling thread. */
static bool start_thread(pthread_t *thread, work_queue *queue) {
    if (atomic_fetch_add(&running_thread_count, 1) + 1 < bp_get_blas_thread_limit() &&
        pthread_create(thread, nullptr, run_thread, queue) == 0)
        return true;
    running_thread_count--;
    return false;
}

void bp_parallel_for(size_t worker_count, size_t item_count, void (*task)(void *, size_t, size_t),
                     void *context) {
    work_queue queue = {task, context, item_count, 0, 1};
    pthread_t threads[BP_MAX_THREADS];
    size_t thread_count = bp_min_size(worker_count, item_count), started_count = 0;
    while (started_count + 1 < thread_count && start_thread(&threads[started_count], &queue))
        started_count++;
    process_items(&queue, 0);
    for (; started_count > 0; running_thread_count--)
        pthread_join(threads[--started_count], nullptr);
}

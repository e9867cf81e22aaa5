#include "core/address_space.h"

#include "core/numeric.h"
#include "core/parallel.h"
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* OpenBLAS pools one buffer of this size per concurrent call, and never frees it. */
constexpr int blas_buffer_mb = 129;

/* Weak, so that another BLAS can be linked instead of OpenBLAS. */
[[gnu::weak]] extern void *blas_memory_alloc(int position);
[[gnu::weak]] extern void blas_memory_free(void *buffer);
[[gnu::weak]] extern char *openblas_get_config();
[[gnu::weak]] extern int blas_num_threads; /* the size of its thread pool, plus one */

static size_t blas_thread_limit = BP_MAX_THREADS;

/* The pool has max(50, 2 MAX_THREADS) buffers (NUM_BUFFERS in OpenBLAS's common.h), and each of OpenBLAS's
 * own threads holds one. Some are left for the application's threads, which cannot be counted. */
static void compute_blas_thread_limit() {
    constexpr size_t min_buffer_count = 50;
    constexpr size_t application_thread_count = 16;
    static const char key[] = "MAX_THREADS=";
    if (!openblas_get_config)
        return;
    const char *entry = strstr(openblas_get_config(), key);
    size_t max_threads = entry ? strtoul(entry + strlen(key), nullptr, 10) : 1;
    size_t held_count = &blas_num_threads ? (size_t)blas_num_threads : max_threads;
    size_t free_count = bp_max_size(min_buffer_count, 2 * max_threads) - held_count;
    blas_thread_limit = bp_min_size(free_count + 1 - application_thread_count, BP_MAX_THREADS);
}

size_t bp_get_blas_thread_limit() {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compute_blas_thread_limit);
    return blas_thread_limit;
}

static bool has_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

static bool is_memory_limited() { return has_limit(RLIMIT_AS) || has_limit(RLIMIT_DATA); }

bool bp_can_allocate(size_t byte_count) {
    if (!is_memory_limited())
        return true;
    void *mapping =
        mmap(nullptr, byte_count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return mapping != MAP_FAILED && munmap(mapping, byte_count) == 0;
}

size_t bp_reserve_blas_buffers(size_t thread_count) {
    static atomic_size_t pooled_count;
    thread_count = bp_min_size(thread_count, bp_get_blas_thread_limit());
    if (thread_count <= pooled_count || !blas_memory_alloc || !blas_memory_free || !is_memory_limited())
        return thread_count;
    /* Buffers after the first use at most half of the free address space; the job needs the rest. */
    void *buffers[BP_MAX_THREADS];
    size_t count = 0;
    while (count < thread_count &&
           (count < pooled_count || bp_can_allocate((count + 1) * blas_buffer_mb << 20)))
        buffers[count++] = blas_memory_alloc(0);
    for (size_t i = 0; i < count; i++)
        blas_memory_free(buffers[i]);
    pooled_count = count;
    return count;
}

bp_status bp_require_blas_buffer(bp_error *error) {
    if (bp_reserve_blas_buffers(1) == 1)
        return BP_OK;
    return bp_fail(error, BP_ERROR_MEMORY,
                   "out of memory: OpenBLAS needs %d MB of address space; raise ulimit -v", blas_buffer_mb);
}

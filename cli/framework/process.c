/* Process initialisation: standard file descriptors, signals and OpenBLAS. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for sched_setaffinity
#include "framework.h"
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#ifdef __GLIBC__
/* When loaded, OpenBLAS starts one thread with a large buffer per available core. Those threads would
 * busy-wait, and hang under a memory limit, so the process is pinned to one core until main starts. */
static cpu_set_t original_affinity;

static void restrict_affinity() {
    int core = sched_getcpu();
    if (core < 0 || sched_getaffinity(0, sizeof original_affinity, &original_affinity) != 0)
        return;
    cpu_set_t current_core = {};
    CPU_SET(core, &current_core);
    sched_setaffinity(0, sizeof current_core, &current_core);
}

[[gnu::section(".preinit_array"), gnu::used]] static void (*const preinit_hook)() = restrict_affinity;

static void restore_affinity() {
    if (CPU_COUNT(&original_affinity) > 0)
        sched_setaffinity(0, sizeof original_affinity, &original_affinity);
}
#else
static void restore_affinity() {}
#endif

/* Weak, so that another BLAS can replace OpenBLAS. */
[[gnu::weak]] extern void openblas_set_num_threads(int count);

/* Opens /dev/null on each closed standard descriptor, so that an output file cannot reuse it and receive
 * messages. The access mode is reversed, so that I/O on it still fails. */
static void reserve_standard_descriptors() {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

void prepare_process() {
    restore_affinity();
    if (openblas_set_num_threads) /* frames run in parallel, and their matrices are small */
        openblas_set_num_threads(1);
    reserve_standard_descriptors();
    install_signal_handlers();
}

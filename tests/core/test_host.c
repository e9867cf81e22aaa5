/* What the core shares with its host process: the CPU quota, OpenBLAS's buffers and FFTW's planner. */
#include "check.h"
#include "core/address_space.h"
#include "core/cgroup.h"
#include "core/fft.h"
#include "core/parallel.h"
#include <complex.h>
#include <fftw3.h>
#include <ftw.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Writes a file under the working directory, and creates the directories that contain it. */
static void write_control_file(const char *name, const char *text) {
    char path[256];
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
        snprintf(path, sizeof path, "%.*s", (int)(slash - name), name);
        mkdir(path, 0700);
    }
    FILE *file = fopen(name, "w");
    if (!file)
        abort();
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static double read_quota(const char *membership) {
    write_control_file("membership", membership);
    return bp_read_cpu_quota("membership", ".");
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *) { return remove(path); }

static void cpu_quota_is_the_minimum_over_ancestors(UNUSED void **state) {
    char directory[] = "/tmp/beampath-cgroup-XXXXXX";
    assert_true(mkdtemp(directory) && chdir(directory) == 0);
    assert_true(isinf(bp_read_cpu_quota("absent", ".")));

    write_control_file("batch/job:7/step/cpu.max", "max 100000\n");
    assert_true(isinf(read_quota("0::/batch/job:7/step\n")));
    write_control_file("batch/job:7/cpu.max", "800000 100000\n");
    write_control_file("batch/cpu.max", "125000 50000\n");
    assert_near(read_quota("0::/batch/job:7/step\n"), 2.5, 0);
    assert_true(isinf(read_quota("0::/\n")));

    const char *version_1 = "5:cpuset:/batch\n4:cpu,cpuacct:/docker/id\n1:name=systemd:/batch\n0::/\n";
    write_control_file("cpu/cpu.cfs_period_us", "100000\n");
    write_control_file("cpu/cpu.cfs_quota_us", "-1\n");
    assert_true(isinf(read_quota(version_1)));
    write_control_file("cpu/cpu.cfs_quota_us", "50000\n"); /* a container's own group, mounted as the root */
    assert_near(read_quota(version_1), 0.5, 0);

    write_control_file("cpu.max", "100000 0\n");
    assert_true(isinf(read_quota("\n:\nno fields\n0::\n0::/\n")));
    assert_true(chdir("/") == 0 && nftw(directory, remove_entry, 8, FTW_DEPTH) == 0);
}

extern void *blas_memory_alloc(int position);
extern void blas_memory_free(void *buffer);

typedef struct buffer_test {
    pthread_barrier_t barrier;
    atomic_size_t item_count, nested_worker_sum;
} buffer_test;

static void add_nested_worker(void *context, size_t worker, size_t) {
    ((buffer_test *)context)->nested_worker_sum += worker;
}

/* Every thread holds a buffer at the same time, as threads inside BLAS calls do. */
static void hold_blas_buffer(void *context, size_t, size_t) {
    buffer_test *test = context;
    if (test->item_count++ >= bp_get_blas_thread_limit())
        return;
    void *buffer = blas_memory_alloc(0);
    pthread_barrier_wait(&test->barrier);
    bp_parallel_for(2, 1000, add_nested_worker, test);
    pthread_barrier_wait(&test->barrier);
    blas_memory_free(buffer);
}

static void threads_do_not_exhaust_blas_buffers(UNUSED void **state) {
    size_t limit = bp_get_blas_thread_limit();
    assert_int_equal(bp_reserve_blas_buffers(BP_MAX_THREADS), limit);
    buffer_test test = {};
    pthread_barrier_init(&test.barrier, nullptr, (unsigned)limit);
    FILE *messages = tmpfile(); /* OpenBLAS reports an exhausted pool on standard error */
    int saved_descriptor = dup(STDERR_FILENO);
    if (!messages || saved_descriptor < 0)
        abort();
    dup2(fileno(messages), STDERR_FILENO);
    bp_parallel_for(BP_MAX_THREADS, BP_MAX_THREADS, hold_blas_buffer, &test);
    dup2(saved_descriptor, STDERR_FILENO);
    assert_int_equal(lseek(fileno(messages), 0, SEEK_END), 0);
    assert_int_equal(test.item_count, BP_MAX_THREADS);
    assert_int_equal(test.nested_worker_sum, 0);
    close(saved_descriptor);
    fclose(messages);
    pthread_barrier_destroy(&test.barrier);
}

static bool is_threaded(fftwf_plan plan) {
    char *description = fftwf_sprint_plan(plan);
    bool has_threaded_solver = strstr(description, "-thr-") != nullptr;
    free(description);
    return has_threaded_solver;
}

static void fft_plans_ignore_the_host_thread_count(UNUSED void **state) {
    constexpr int length = 4096;
    bp_arena arena = {};
    assert_true(fftwf_init_threads());
    fftwf_plan_with_nthreads(4);
    assert_false(is_threaded((fftwf_plan)bp_fft_create(length, &arena)));
    fftwf_plan host_plan =
        fftwf_plan_dft_1d(length, BP_NEW(&arena, bp_complex, length), BP_NEW(&arena, bp_complex, length),
                          FFTW_BACKWARD, FFTW_ESTIMATE);
    assert_true(is_threaded(host_plan));
    assert_int_equal(fftwf_planner_nthreads(), 4);
    fftwf_destroy_plan(host_plan);
    bp_arena_free(&arena);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cpu_quota_is_the_minimum_over_ancestors),
        cmocka_unit_test(threads_do_not_exhaust_blas_buffers),
        cmocka_unit_test(fft_plans_ignore_the_host_thread_count),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

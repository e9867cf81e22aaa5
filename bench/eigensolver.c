/* Times the eigensolver of src/linalg/hermitian.h against LAPACK, in microseconds of thread CPU time.
 * Each solver computes all eigenvalues of a sample covariance, and the eigenvectors of the largest.
 * Run with OPENBLAS_NUM_THREADS=1, so that LAPACK's work stays on the timed thread. */
#include "core/random.h"
#include "linalg/hermitian.h"

#include "harness.h" /* last, because its global `error` has the name of a parameter in the headers above */
#include <lapacke.h>

constexpr int source_count = 3;
constexpr double budget_seconds = 0.15; /* per table cell */

typedef struct problem {
    int size, vector_count, work_size;
    bp_eigensolver *solver;
    double complex *covariance, *matrix, *vectors, *tau, *work;
    double *values, *diagonal, *off_diagonal, *real_work;
    lapack_int *integer_work, *indices, *block_indices;
} problem;

static void require_lapack(lapack_int info) {
    require_ok(info == 0 ? BP_OK : bp_fail(&error, BP_ERROR_DATA, "LAPACK returned info = %d", (int)info));
}

static void run_beampath(const problem *p) {
    bp_compute_eigenvalues(p->solver, (size_t)p->size, p->matrix, p->values);
    for (int i = 0; i < p->vector_count; i++)
        bp_compute_eigenvector(p->solver, (size_t)i, p->vectors + i * p->size);
}

/* The drivers return all eigenvalues only together with all eigenvectors, or with none. */
static void run_zheev(const problem *p) {
    require_lapack(LAPACKE_zheev_work(LAPACK_COL_MAJOR, 'V', 'L', p->size, p->matrix, p->size, p->values,
                                      p->work, p->work_size, p->real_work));
}

static void run_zheevd(const problem *p) {
    require_lapack(LAPACKE_zheevd_work(LAPACK_COL_MAJOR, 'V', 'L', p->size, p->matrix, p->size, p->values,
                                       p->work, p->work_size, p->real_work, p->work_size, p->integer_work,
                                       p->work_size));
}

static void run_zheevr(const problem *p) {
    lapack_int found_count;
    require_lapack(LAPACKE_zheevr_work(LAPACK_COL_MAJOR, 'V', 'A', 'L', p->size, p->matrix, p->size, 0, 0, 0,
                                       0, 0, &found_count, p->values, p->vectors, p->size, p->indices,
                                       p->work, p->work_size, p->real_work, p->work_size, p->integer_work,
                                       p->work_size));
}

/* beampath's algorithm from LAPACK's computational routines: zhetrd, dsterf, zstein and zunmtr. */
static void run_zstein(const problem *p) {
    int n = p->size, k = p->vector_count;
    require_lapack(LAPACKE_zhetrd_work(LAPACK_COL_MAJOR, 'L', n, p->matrix, n, p->diagonal, p->off_diagonal,
                                       p->tau, p->work, p->work_size));
    memcpy(p->values, p->diagonal, (size_t)n * sizeof(double));
    memcpy(p->real_work, p->off_diagonal, (size_t)n * sizeof(double));
    require_lapack(LAPACKE_dsterf_work(n, p->values, p->real_work));
    require_lapack(LAPACKE_zstein_work(LAPACK_COL_MAJOR, n, p->diagonal, p->off_diagonal, k,
                                       p->values + n - k, p->block_indices, &(lapack_int){n}, p->vectors, n,
                                       p->real_work, p->integer_work, p->indices));
    /* The minimum workspace selects the unblocked code, which is faster for a few vectors. */
    require_lapack(LAPACKE_zunmtr_work(LAPACK_COL_MAJOR, 'L', 'L', 'N', n, k, p->matrix, n, p->tau,
                                       p->vectors, n, p->work, k <= source_count ? k : p->work_size));
}

/* The sample covariance of 3 * size snapshots of `source_count` sources at 20 dB in white noise. */
static void draw_covariance(size_t size, double complex *covariance, double complex *snapshot) {
    bp_random random = bp_random_seed(1, size);
    for (size_t t = 0; t < 3 * size; t++) {
        for (size_t n = 0; n < size; n++)
            snapshot[n] = bp_random_complex(&random);
        for (int source = 0; source < source_count; source++) {
            double complex amplitude = 10 * bp_random_complex(&random);
            for (size_t n = 0; n < size; n++)
                snapshot[n] += amplitude * bp_cis(1.3 * source * (double)n);
        }
        for (size_t i = 0; i < size * size; i++)
            covariance[i] += snapshot[i / size] * conj(snapshot[i % size]) / (double)(3 * size);
    }
}

static problem create_problem(size_t size, bp_arena *arena) {
    size_t work_size = 2 * size * size + 128 * size + 8192; /* more than any of these routines requests */
    problem p = {.size = (int)size,
                 .work_size = (int)work_size,
                 .solver = bp_eigensolver_create(size, arena),
                 .covariance = BP_NEW(arena, double complex, (size * size)),
                 .matrix = BP_NEW(arena, double complex, (size * (size + 1))),
                 .vectors = BP_NEW(arena, double complex, (size * (size + 1))),
                 .tau = BP_NEW(arena, double complex, size),
                 .work = BP_NEW(arena, double complex, work_size),
                 .values = BP_NEW(arena, double, size),
                 .diagonal = BP_NEW(arena, double, size),
                 .off_diagonal = BP_NEW(arena, double, size),
                 .real_work = BP_NEW(arena, double, work_size),
                 .integer_work = BP_NEW(arena, lapack_int, work_size),
                 .indices = BP_NEW(arena, lapack_int, 2 * size),
                 .block_indices = BP_NEW(arena, lapack_int, size)};
    require_ok(bp_arena_status(arena, &error));
    draw_covariance(size, p.covariance, p.work);
    for (size_t i = 0; i < size; i++)
        p.block_indices[i] = 1;
    return p;
}

/* The minimum over batches, each long enough to hide the cost of reading the clock. */
static double measure_microseconds(void (*run_solver)(const problem *), const problem *p) {
    int batch_size = 1 + 2048 / (p->size * p->size);
    double min_seconds = INFINITY;
    for (double start = get_thread_seconds(), now = start; now - start < budget_seconds;) {
        double batch_start = now;
        for (int i = 0; i < batch_size; i++) {
            memcpy(p->matrix, p->covariance, (size_t)(p->size * p->size) * sizeof *p->matrix);
            run_solver(p);
        }
        now = get_thread_seconds();
        min_seconds = fmin(min_seconds, now - batch_start);
    }
    return 1e6 * min_seconds / batch_size;
}

int main() {
    const size_t sizes[] = {4, 8, 10, 16, 32, 64, 128, 256};
    void (*const solvers[])(const problem *) = {run_zheev, run_zheevd, run_zheevr, run_zstein};
    puts("rows vectors  beampath     zheev    zheevd    zheevr    zstein  speedup");
    for (size_t i = 0; i < 2 * BP_COUNT(sizes); i++) {
        bp_arena arena = {};
        problem p = create_problem(sizes[i % BP_COUNT(sizes)], &arena);
        p.vector_count = i < BP_COUNT(sizes) ? source_count : p.size;
        double beampath_us = measure_microseconds(run_beampath, &p), min_lapack_us = INFINITY;
        printf("%4d %7d %9.1f", p.size, p.vector_count, beampath_us);
        for (size_t j = 0; j < BP_COUNT(solvers); j++) {
            double lapack_us = measure_microseconds(solvers[j], &p);
            min_lapack_us = fmin(min_lapack_us, lapack_us);
            printf(" %9.1f", lapack_us);
        }
        printf(" %8.2f\n", min_lapack_us / beampath_us);
        bp_arena_free(&arena);
    }
}

/* Peak rates of one core, for the roofline model. Prints, per second: bytes read from memory, FFT operations
 * (n log2 n per transform of length n), and complex multiply-adds. */
#include "../harness.h"

#include <cblas.h>
#include <complex.h>
#include <fftw3.h>
#include <string.h>

constexpr int repeat_count = 200;

static double measure_read_rate() {
    const size_t size = (size_t)1 << 28; /* larger than any cache */
    char *bytes = allocate_zeroed(size, 1);
    memset(bytes, 1, size);
    double min_seconds = INFINITY;
    for (int repeat = 0; repeat < 5; repeat++) {
        double start = get_thread_seconds();
        require_ok(memchr(bytes, 0, size) ? BP_ERROR_DATA : BP_OK);
        min_seconds = fmin(min_seconds, get_thread_seconds() - start);
    }
    free(bytes);
    return (double)size / min_seconds;
}

static double measure_fft_rate() {
    constexpr int length = 512;
    constexpr int batch_size = 16;
    constexpr int inner_repeats = 20;
    static alignas(64) fftwf_complex input[batch_size * length], output[batch_size * length];
    fftwf_plan plan = fftwf_plan_many_dft(1, (int[]){length}, batch_size, input, nullptr, 1, length, output,
                                          nullptr, 1, length, FFTW_BACKWARD, FFTW_MEASURE);
    double min_seconds = INFINITY;
    for (int repeat = 0; repeat < repeat_count; repeat++) {
        double start = get_thread_seconds();
        for (int i = 0; i < inner_repeats; i++)
            fftwf_execute(plan);
        min_seconds = fmin(min_seconds, get_thread_seconds() - start);
    }
    fftwf_destroy_plan(plan);
    return log2(length) * length * batch_size * inner_repeats / min_seconds;
}

static double measure_multiply_add_rate() {
    constexpr int order = 192;
    static bp_complex left[order * order], right[order * order], product[order * order];
    const bp_complex one = 1;
    double min_seconds = INFINITY;
    for (int repeat = 0; repeat < repeat_count; repeat++) {
        double start = get_thread_seconds();
        cblas_cgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, order, order, order, &one, left, order, right,
                    order, &one, product, order);
        min_seconds = fmin(min_seconds, get_thread_seconds() - start);
    }
    return pow(order, 3) / min_seconds;
}

int main() {
    printf("%g %g %g\n", measure_read_rate(), measure_fft_rate(), measure_multiply_add_rate());
    return EXIT_SUCCESS;
}

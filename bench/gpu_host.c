/* Host time and bus traffic of the GPU back end, on the paper's single-path frames. It runs on the emulated
 * device of tests/gpu and excludes the device's time, so it does not measure a GPU. */
#include "harness.h"

#include "../tests/gpu/emulation/counts.h"
#include <beampath/paths.h>
#include <dlfcn.h>

constexpr int frame_count = 256;
constexpr int repeat_count = 3;

static void time_host_work(const char *options, const bp_complex *frames, emulated_counts *counts) {
    char pairs[128];
    snprintf(pairs, sizeof pairs, "preset=mimo4x4 device=cuda threads=1 %s", options);
    bp_settings *settings = parse_settings(bp_paths_schema(), pairs);
    bp_plan *plan = nullptr;
    require_ok(bp_plan_create(settings, &(bp_shape){4, {1, 4, 4, 512}}, &plan, &error));
    bp_batch batch = {
        frames, frame_count,
        .rows = allocate_zeroed(frame_count * bp_plan_describe(plan)->rows_per_frame, sizeof(bp_path)),
        .summaries = allocate_zeroed(frame_count, sizeof(bp_paths_summary))};
    double min_seconds = INFINITY;
    for (int repeat = 0; repeat < repeat_count; repeat++) {
        *counts = (emulated_counts){};
        double start = get_thread_seconds();
        require_ok(bp_plan_run(plan, &batch, &error));
        min_seconds = fmin(min_seconds, get_thread_seconds() - start - counts->seconds);
    }
    printf("  %-20s %12.2f %13zu %12zu %10zu %6zu\n", options, 1e6 * min_seconds / frame_count,
           counts->bytes_out / frame_count, counts->submissions, counts->graph_steps, counts->waits);
    free(batch.rows);
    free(batch.summaries);
    bp_plan_destroy(plan);
    bp_settings_destroy(settings);
}

int main() {
    setenv("BEAMPATH_CUDA_MODULE", EMULATED_MODULE, 1);
    void *module = dlopen(EMULATED_MODULE, RTLD_NOW);
    require_ok(module ? BP_OK : bp_fail(&error, BP_ERROR_IO, "%s", dlerror()));
    int (*allocate_on_device)(bp_complex **, size_t) = dlsym(module, "cudaMalloc");
    int (*copy)(void *, const void *, size_t, int) = dlsym(module, "cudaMemcpy");
    size_t size = sizeof(bp_complex) * frame_count * paper_frame_size;
    bp_complex *host_frames = allocate_zeroed(1, size), *frames = nullptr;
    draw_paper_frames(host_frames, frame_count);
    bool has_failed =
        allocate_on_device(&frames, size) || copy(frames, host_frames, size, EMULATED_HOST_TO_DEVICE);
    free(host_frames);
    if (has_failed)
        return 1;
    printf("Host cost of %d frames resident on an emulated device\n"
           "                           us/frame    bytes/frame  submissions  in graphs  waits\n",
           frame_count);
    static const char *const cases[] = {"method=ml paths=1", "method=nn paths=1", "method=ml", "method=nn"};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        time_host_work(cases[i], frames, dlsym(module, "emulated_device_counts"));
    return 0;
}

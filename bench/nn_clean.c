/* Single-path NN-CLEAN on one core: time and memory by batch size, and training rate.
 * bench/nn_clean_torch.py compares these results with PyTorch. */
#include "training.h"

#include <beampath/paths.h>
#include <unistd.h>

constexpr int max_batch_size = 4096;

/* Forward passes per channel in the autoregressive training phase. */
constexpr int pass_count = 4;

/* A running plan allocates nothing, so the resident size is also the peak. Returns NaN except on Linux. */
static double get_resident_megabytes() {
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file)
        return NAN;
    const char *resident_pages = fgets(line, sizeof line, file) ? strchr(line, ' ') : nullptr;
    fclose(file);
    return resident_pages ? strtod(resident_pages, nullptr) * (double)sysconf(_SC_PAGESIZE) / (1 << 20) : NAN;
}

static void time_batches() {
    bp_complex *frames = allocate_zeroed(max_batch_size, paper_frame_size * sizeof *frames);
    draw_paper_frames(frames, max_batch_size);
    double before = get_resident_megabytes();
    bp_settings *settings = parse_settings(bp_paths_schema(), "preset=mimo4x4 method=nn paths=1 threads=1");
    bp_plan *plan = nullptr;
    require_ok(bp_plan_create(settings, &(bp_shape){4, {1, 4, 4, 512}}, &plan, &error));
    bp_batch batch = {frames, .rows = allocate_zeroed(max_batch_size, sizeof(bp_path)),
                      .summaries = allocate_zeroed(max_batch_size, sizeof(bp_paths_summary))};
    printf("NN-CLEAN, one path\n  batch    us/frame  MB excluding input\n");
    for (batch.frame_count = 1; batch.frame_count <= max_batch_size; batch.frame_count *= 4) {
        double seconds = time_per_frame(plan, &batch);
        printf("  %5zu  %10.1f  %8.1f\n", batch.frame_count, 1e6 * seconds,
               get_resident_megabytes() - before);
    }
    free(batch.rows);
    free(batch.summaries);
    free(frames);
    bp_plan_destroy(plan);
    bp_settings_destroy(settings);
}

static void time_training(const char *optimiser, int batch, const char *options) {
    printf("  training with %s at a batch of %d: %.0f samples/s\n", optimiser, batch,
           batch * pass_count *
               measure_step_rate(bp_train_nn, bp_train_paths_schema(), options, "autoregressive"));
}

int main() {
    time_batches();
    time_training("Adam", 128, "preset=mimo4x4 schedule=paper steps=480");
    time_training("SOAP", 256, "preset=mimo4x4 schedule=quick steps=170");
    return 0;
}

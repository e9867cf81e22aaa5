/* Times a job through the C API: latency JOB FRAMES.npy SECONDS NAME=VALUE...
 * Prints three lines, in seconds: plan creation, mean per frame in one batch, and each frame's latency. */
#include "../harness.h"

#include <beampath/beam.h>
#include <beampath/io.h>
#include <beampath/paths.h>
#include <string.h>

constexpr int plan_repeats = 3;
constexpr int pass_count = 3;

static bp_settings *load_job_settings(const char *job, char **pairs) {
    bp_settings *settings =
        parse_settings(strcmp(job, "paths") == 0 ? bp_paths_schema() : bp_beam_schema(), "");
    for (; *pairs; pairs++) {
        const char *name = strsep(pairs, "=");
        require_ok(bp_settings_load(settings, name, *pairs, &error));
    }
    return settings;
}

/* Axis 0 of the file indexes frames, and the remaining axes are `frame_shape`. */
static bp_batch read_frames(const char *path, bp_shape *frame_shape) {
    bp_reader *reader = nullptr;
    require_ok(bp_reader_open(&path, 1, nullptr, &reader, &error));
    require_ok(bp_reader_select(reader, nullptr, &error));
    bp_shape shape = bp_reader_contents(reader)->selected->shape;
    size_t count = 1;
    for (size_t axis = 0; axis < shape.rank; axis++)
        count *= shape.size[axis];
    bp_complex *frames = allocate_zeroed(count, sizeof *frames);
    require_ok(bp_reader_read(reader, BP_COMPLEX_FLOAT, frames, &error));
    bp_reader_close(reader);
    frame_shape->rank = shape.rank - 1;
    memcpy(frame_shape->size, shape.size + 1, frame_shape->rank * sizeof *shape.size);
    return (bp_batch){.frames = frames, .frame_count = shape.size[0]};
}

static double time_batch(bp_plan *plan, bp_batch batch) {
    double start = get_thread_seconds();
    require_ok(bp_plan_run(plan, &batch, &error));
    return get_thread_seconds() - start;
}

/* Times single-frame runs until `budget_s` has elapsed, and returns the number of frames run. */
static size_t time_each_frame(bp_plan *plan, bp_batch batch, double budget_s, double *seconds) {
    size_t count = 0;
    for (double elapsed = 0; count < batch.frame_count && elapsed < budget_s; elapsed += seconds[count++]) {
        bp_batch single = batch;
        single.frames += count * bp_plan_describe(plan)->frame_size;
        single.frame_count = 1;
        seconds[count] = time_batch(plan, single);
    }
    return count;
}

int main(int argc, char **argv) {
    require_ok(argc > 3
                   ? BP_OK
                   : bp_fail(&error, BP_ERROR_USAGE, "usage: latency JOB FRAMES.npy SECONDS NAME=VALUE..."));
    bp_settings *settings = load_job_settings(argv[1], argv + 4);
    bp_shape shape = {};
    bp_batch batch = read_frames(argv[2], &shape);
    double budget_s = strtod(argv[3], nullptr);

    bp_plan *plan = nullptr;
    double plan_seconds = INFINITY;
    for (int i = 0; i < plan_repeats; i++) {
        bp_plan_destroy(plan);
        double start = get_thread_seconds();
        require_ok(bp_plan_create(settings, &shape, &plan, &error));
        plan_seconds = fmin(plan_seconds, get_thread_seconds() - start);
    }
    const bp_plan_info *info = bp_plan_describe(plan);
    batch.rows = allocate_zeroed(batch.frame_count * info->rows_per_frame, info->rows.row_size);
    batch.summaries = allocate_zeroed(batch.frame_count, info->summaries.row_size);

    double *seconds = allocate_zeroed(batch.frame_count, sizeof *seconds), batch_seconds = INFINITY;
    time_each_frame(plan, batch, budget_s / 10, seconds); /* warm-up */
    batch.frame_count = time_each_frame(plan, batch, budget_s, seconds);
    for (int pass = 0; pass < pass_count && (pass == 0 || batch_seconds < budget_s / pass_count); pass++)
        batch_seconds = fmin(batch_seconds, time_batch(plan, batch));
    printf("%g\n%g\n", plan_seconds, batch_seconds / (double)batch.frame_count);
    for (size_t i = 0; i < batch.frame_count; i++)
        printf("%g ", seconds[i]);
    printf("\n");

    free(seconds);
    free(batch.summaries);
    free(batch.rows);
    free((void *)batch.frames);
    bp_plan_destroy(plan);
    bp_settings_destroy(settings);
    return EXIT_SUCCESS;
}

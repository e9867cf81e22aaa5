/* Single-thread inference time of the cascade and the SINR bound through the C API, and training rate. */
#include "training.h"

#include <beampath/beam.h>
#include <beampath/beam_scenes.h>

constexpr int element_count = 10;
constexpr int snapshot_count = 150;
constexpr int frame_count = 256;

static bp_complex snapshots[frame_count][element_count * snapshot_count],
    covariances[frame_count][element_count * element_count];

static void draw_frames() {
    bp_settings *settings = parse_settings(bp_beam_scenes_schema(), "preset=ula10-test");
    bp_beam_scenes *scenes = nullptr;
    require_ok(bp_beam_scenes_create(settings, &scenes, &error));
    for (size_t i = 0; i < frame_count; i++)
        bp_beam_scenes_draw(scenes, i,
                            &(bp_beam_scene){.snapshots = snapshots[i], .interference = covariances[i]});
    bp_beam_scenes_destroy(scenes);
    bp_settings_destroy(settings);
}

/* `flag` is an additional option to enable, or nullptr. */
static void time_method(const char *method, const char *flag, size_t batch_size) {
    static bp_beam_weight rows[frame_count * element_count];
    static bp_beam_summary summaries[frame_count];
    bp_settings *settings = parse_settings(bp_beam_schema(), "preset=ula10 look=10 threads=1");
    require_ok(bp_settings_set(settings, "method", method, &error));
    if (flag)
        require_ok(bp_settings_set(settings, flag, "true", &error));
    bool has_covariance = bp_settings_flag(settings, "covariance");
    bp_plan *plan = nullptr;
    require_ok(bp_plan_create(
        settings, &(bp_shape){2, {element_count, has_covariance ? element_count : snapshot_count}}, &plan,
        &error));
    bp_batch batch = {has_covariance ? covariances[0] : snapshots[0], batch_size, .rows = rows,
                      .summaries = summaries};
    printf("  %-8s %-2s%-11s batch %3zu: %9.1f us/frame\n", method, flag ? "--" : "", flag ? flag : "",
           batch_size, 1e6 * time_per_frame(plan, &batch));
    bp_plan_destroy(plan);
    bp_settings_destroy(settings);
}

static void time_training(const char *stage, double batch_size, const char *options) {
    printf("  training, %-11s batch %4.0f: %7.0f samples/s\n", stage, batch_size,
           batch_size * measure_step_rate(bp_train_cascade, bp_train_cascade_schema(), options, stage));
}

int main() {
    printf("The cascade: 10 elements, the paper's scene, 150 snapshots unless a covariance is given "
           "(%s)\n",
           bp_instruction_set());
    draw_frames();
    time_method("cascade", nullptr, 1);
    time_method("cascade", nullptr, frame_count);
    time_method("cascade", "covariance", 1);
    time_method("cascade", "covariance", frame_count);
    time_method("cascade", "refine", frame_count);
    time_method("cascade", "bound", 1);
    time_training("autoencoder", 1024, "preset=ula10 recipe=paper samples=30000 pairs=100 epochs=8");
    time_training("resnet", 32, "preset=ula10 recipe=paper samples=100 pairs=4000 epochs=20");
    time_training("sinr", 512, "preset=ula10 samples=100 pairs=100 epochs=1 steps=250");
    return EXIT_SUCCESS;
}

/* Synthesises a channel with two paths, and estimates them from it. */
#include <beampath/paths.h>
#include <stdio.h>
#include <stdlib.h>

enum { TX_COUNT = 2, RX_COUNT = 4, TONE_COUNT = 128, MAX_PATHS = 8 };

static bp_status configure_link(bp_settings *settings, bp_error *error) {
    BP_TRY(bp_settings_set(settings, "freq", "5.0e9:5.4e9", error));
    BP_TRY(bp_settings_set(settings, "tx", "ula:2", error));
    BP_TRY(bp_settings_set(settings, "rx", "ula:4", error));
    return bp_settings_set(settings, "max-paths", "8", error);
}

static bp_status synthesise_frame(const bp_settings *settings, bp_shape shape, bp_complex *frame,
                                  bp_error *error) {
    const bp_path true_paths[] = {{.distance_m = 12, .aod_deg = -20, .aoa_deg = 35, .gain_re = 1},
                                  {.distance_m = 19, .aod_deg = 40, .aoa_deg = -10, .gain_im = 0.3}};
    bp_channel *channel = nullptr;
    BP_TRY(bp_channel_create(settings, &shape, &channel, error));
    bp_channel_synthesise(channel, true_paths, 2, frame);
    bp_channel_destroy(channel);
    return BP_OK;
}

static bp_status estimate_paths(bp_settings **settings, bp_plan **plan, bp_error *error) {
    const bp_shape shape = {4, {1, TX_COUNT, RX_COUNT, TONE_COUNT}}; /* time, tx, rx, freq */
    bp_complex frame[TX_COUNT * RX_COUNT * TONE_COUNT];
    BP_TRY(bp_settings_create(bp_paths_schema(), settings, error));
    BP_TRY(configure_link(*settings, error));
    BP_TRY(synthesise_frame(*settings, shape, frame, error));
    BP_TRY(bp_plan_create(*settings, &shape, plan, error));

    bp_path paths[MAX_PATHS];
    bp_paths_summary summary;
    bp_batch batch = {.frames = frame, .frame_count = 1, .rows = paths, .summaries = &summary};
    BP_TRY(bp_plan_run(*plan, &batch, error));
    for (const bp_path *path = paths; path < paths + batch.row_count; path++)
        printf("%.2f m, AoD %.1f deg, AoA %.1f deg\n", path->distance_m, path->aod_deg, path->aoa_deg);
    return BP_OK;
}

int main() {
    bp_settings *settings = nullptr;
    bp_plan *plan = nullptr;
    bp_error error;
    bp_status status = estimate_paths(&settings, &plan, &error);
    if (status != BP_OK)
        fprintf(stderr, "find_paths: %s\n", error.message);
    bp_plan_destroy(plan);
    bp_settings_destroy(settings);
    return status == BP_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

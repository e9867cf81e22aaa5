/* Streams frames through one beam plan, and updates the look direction between frames. */
#include <beampath/beam.h>
#include <complex.h>
#include <math.h>
#include <stdio.h>

enum { ELEMENT_COUNT = 8, SNAPSHOT_COUNT = 64 };

/* Simulates a receiver: a tone from `desired_deg`, and a 30 dB stronger interferer from -35 degrees. */
static void simulate_snapshots(double desired_deg, bp_complex frame[ELEMENT_COUNT][SNAPSHOT_COUNT]) {
    const double pi = acos(-1), desired_sine = sin(desired_deg * pi / 180),
                 interferer_sine = sin(-35 * pi / 180);
    for (int n = 0; n < ELEMENT_COUNT; n++)
        for (int i = 0; i < SNAPSHOT_COUNT; i++)
            frame[n][i] = (bp_complex)(cexp(I * (pi * n * desired_sine + 0.3 * i)) +
                                       32 * cexp(I * (pi * n * interferer_sine - 1.1 * i)));
}

static bp_status track_beam(bp_settings **settings, bp_plan **plan, bp_error *error) {
    BP_TRY(bp_settings_create(bp_beam_schema(), settings, error));
    BP_TRY(bp_settings_set(*settings, "array", "ula:8", error));
    BP_TRY(bp_settings_set(*settings, "bits", "6", error));
    BP_TRY(bp_settings_set(*settings, "warm-start", "true", error));
    BP_TRY(bp_plan_create(*settings, &(bp_shape){2, {ELEMENT_COUNT, SNAPSHOT_COUNT}}, plan, error));

    for (int look_deg = 0; look_deg <= 20; look_deg += 5) {
        bp_complex frame[ELEMENT_COUNT][SNAPSHOT_COUNT];
        bp_beam_weight weights[ELEMENT_COUNT];
        bp_beam_summary summary;
        bp_batch batch = {.frames = frame[0], .frame_count = 1, .rows = weights, .summaries = &summary};
        simulate_snapshots(look_deg, frame);
        BP_TRY(bp_beam_set_look(*plan, look_deg, 0, error));
        BP_TRY(bp_plan_run(*plan, &batch, error));

        printf("look %2d: codes", look_deg);
        for (size_t n = 0; n < batch.row_count; n++)
            printf(" %2d", (int)weights[n].code);
        if (summary.interferer_count > 0)
            printf(", null of %.0f dB at %.1f", summary.null_depth_db.values[0],
                   summary.interferer_az_deg.values[0]);
        printf("\n");
    }
    return BP_OK;
}

int main() {
    bp_settings *settings = nullptr;
    bp_plan *plan = nullptr;
    bp_error error;
    bp_status status = track_beam(&settings, &plan, &error);
    if (status != BP_OK)
        fprintf(stderr, "%s\n", error.message);
    bp_plan_destroy(plan);
    bp_settings_destroy(settings);
    return status != BP_OK;
}

/* Scene generators and beam plans for training and evaluation, built from a subset of the caller's settings.
 * The arena owns everything created here. */
#ifndef BP_SIMULATION_BEAM_RUNNER_H
#define BP_SIMULATION_BEAM_RUNNER_H

#include "simulation/derived_settings.h"
#include <beampath/beam.h>
#include <beampath/beam_scenes.h>

/* An option group holding only "preset", for schemas that use bp_beam_presets. */
extern const bp_option bp_beam_preset_options[];

/* Creates scene settings with the array and the main-lobe radius of `source`. */
bp_status bp_scene_settings_create(const bp_settings *source, bp_arena *arena, bp_settings **settings,
                                   bp_error *error);
bp_status bp_create_scenes_in_arena(const bp_settings *settings, bp_arena *arena,
                                    const bp_beam_scenes **scenes, bp_error *error);

/* A beam plan with buffers for a batch of frames, each with its own look direction. */
typedef struct bp_beam_runner {
    bp_plan *plan;
    size_t element_count, frame_size;
    bp_complex *frames;
    double *look_azimuths_deg;
    bp_beam_weight *weights; /* (frame, element) */
    bp_beam_summary *summaries;
} bp_beam_runner;

/* Copies the array, taper, mask and thread options from `settings`, then applies `option_pairs` as in
 * bp_set_options. `weights` may be nullptr. A frame is (element, column_count): snapshots or a covariance. */
bp_status bp_beam_runner_create(bp_beam_runner *runner, const bp_settings *settings,
                                const char *const *option_pairs, const bp_values *weights,
                                size_t column_count, size_t capacity, bp_arena *arena, bp_error *error);

/* Sets the look azimuth of frame `index`, and returns its sample buffer for the caller to fill. */
bp_complex *bp_beam_runner_prepare_frame(bp_beam_runner *runner, size_t index, double look_deg);

bp_status bp_beam_runner_solve(bp_beam_runner *runner, size_t frame_count, bp_error *error);

#endif

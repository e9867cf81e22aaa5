/* Training scenes of the cascade. Each is a deterministic function of the seed and its scene number. */
#ifndef BP_TRAINING_CASCADE_SCENE_SAMPLER_H
#define BP_TRAINING_CASCADE_SCENE_SAMPLER_H

#include "beam/cascade/network.h"
#include "core/random.h"
#include <beampath/beam_scenes.h>

/* Option group with the ranges of directions, powers and array errors. */
extern const bp_option bp_cascade_scene_options[];

/* Value of option `name` of that group, with the default of the selected recipe. */
const char *bp_cascade_get_scene_option(const bp_settings *settings, const char *name);

typedef struct bp_cascade_sampler {
    const bp_cascade_line *line;
    const bp_beam_scenes *scenes;
    uint64_t seed;
    bool oversamples_hard_scenes; /* oversamples the harder scenes, with more interferers */
    double max_interferer_count;
    double look_sines[2]; /* minimum and maximum */
} bp_cascade_sampler;

bp_status bp_cascade_sampler_create(bp_cascade_sampler *sampler, const bp_cascade_line *line,
                                    const bp_settings *settings, bp_arena *arena, bp_error *error);

typedef struct bp_cascade_example {
    double look_deg, sine;
    bp_complex interference[BP_CASCADE_MAX_ENTRIES];          /* true interference-plus-noise covariance */
    double complex sample_covariance[BP_CASCADE_MAX_ENTRIES]; /* unnormalised; includes the desired signal */
} bp_cascade_example;

/* Excludes scenes close to the test scene of the paper's figures 4 and 5. Thread-safe. */
void bp_cascade_draw_example(const bp_cascade_sampler *sampler, uint64_t number, bp_cascade_example *example);

/* Whether the interferers' offsets from the look direction match those of the paper's test scene, or their
 * mirror image. */
bool bp_resembles_test_scene(const bp_beam_scene *scene);

/* Replaces `covariance` (count, count) with a complex Wishart sample: the sum of x x^H over `snapshot_count`
 * Gaussian snapshots x with that covariance. */
void bp_draw_sample_covariance(size_t count, size_t snapshot_count, bp_random *random,
                               double complex *covariance);

#endif

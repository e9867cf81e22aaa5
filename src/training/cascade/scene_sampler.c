#include "training/cascade/scene_sampler.h"

#include "simulation/beam_runner.h"
#include <string.h>

/* In direction cosines: about 1 degree at the test scene's interferers. */
constexpr double test_scene_margin = 0.012;

const bp_option bp_cascade_scene_options[] = {
    {"look", BP_OPTION_RANGE, "MIN:MAX", "degrees", "-10:10", "azimuths of the look direction", .low = -180,
     .high = 180},
    {"sector", BP_OPTION_RANGE, "MIN:MAX", "degrees", "-60:60",
     "azimuths of interferers, outside the main lobe", .low = -180, .high = 180},
    {"interferers", BP_OPTION_RANGE, "MIN:MAX", nullptr, "0:3", "interferers per scene", .low = 0,
     .high = 16},
    {"inr", BP_OPTION_RANGE, "MIN:MAX", "dB", "10:40", "per-element INR of each interferer", .low = -20,
     .high = 45},
    {"snr", BP_OPTION_RANGE, "MIN:MAX", "dB", "10:25", "per-element SNR of the desired source", .low = -100,
     .high = 50},
    {"snapshots", BP_OPTION_RANGE, "MIN:MAX", nullptr, "10:300", "snapshots per scene", .low = 1,
     .high = 1e6},
    {"look-error", BP_OPTION_RANGE, "MIN:MAX", "degrees", "-2:2",
     "azimuth of the desired source minus the look azimuth", .low = -20, .high = 20},
    {"gain-error", BP_OPTION_NUMBER, "RATIO", nullptr, "0",
     "standard deviation of each element's log amplitude", .low = 0, .high = 1},
    {"phase-error", BP_OPTION_NUMBER, "DEG", "degrees", "0", "standard deviation of each element's phase",
     .low = 0, .high = 90},
    {},
};

const char *bp_cascade_get_scene_option(const bp_settings *settings, const char *name) {
    static const char *const defaults[][2] = {{"interferers", "1:3"}, {"inr", "30"}, {"look-error", "0"}};
    bool uses_paper_default =
        bp_settings_choice(settings, "recipe") == BP_RECIPE_PAPER && !bp_settings_has(settings, name);
    for (size_t i = 0; uses_paper_default && i < BP_COUNT(defaults); i++)
        if (strcmp(defaults[i][0], name) == 0)
            return defaults[i][1];
    return bp_settings_text(settings, name);
}

static double project_onto_axis(const bp_cascade_line *line, double azimuth_deg) {
    double u[3];
    bp_compute_unit_vector(bp_radians(azimuth_deg), 0, u);
    return bp_dot3(u, line->axis);
}

static void compute_look_range(bp_cascade_sampler *sampler, const bp_settings *settings) {
    constexpr int step_count = 3600; /* sampled, because an extremum may be interior */
    double range[2];
    bp_settings_range(settings, "look", range);
    for (int step = 0; step <= step_count; step++) {
        double sine = project_onto_axis(sampler->line, range[0] + (range[1] - range[0]) * step / step_count);
        sampler->look_sines[0] = bp_min(sampler->look_sines[0], sine);
        sampler->look_sines[1] = bp_max(sampler->look_sines[1], sine);
    }
}

bp_status bp_cascade_sampler_create(bp_cascade_sampler *sampler, const bp_cascade_line *line,
                                    const bp_settings *settings, bp_arena *arena, bp_error *error) {
    bp_settings *scene_settings = nullptr;
    BP_TRY(bp_scene_settings_create(settings, arena, &scene_settings, error));
    BP_TRY(bp_copy_option(scene_settings, settings, "seed", error));
    for (const bp_option *option = bp_cascade_scene_options; option->name; option++)
        BP_TRY(bp_settings_set(scene_settings, option->name,
                               bp_cascade_get_scene_option(settings, option->name), error));
    double interferers[2];
    bp_settings_range(scene_settings, "interferers", interferers);
    *sampler = (bp_cascade_sampler){.line = line,
                                    .seed = (uint64_t)bp_settings_number(settings, "seed"),
                                    .oversamples_hard_scenes =
                                        bp_settings_choice(settings, "recipe") == BP_RECIPE_SINR,
                                    .max_interferer_count = floor(interferers[1]),
                                    .look_sines = {INFINITY, -INFINITY}};
    compute_look_range(sampler, settings);
    return bp_create_scenes_in_arena(scene_settings, arena, &sampler->scenes, error);
}

static double compute_sine_offset(double azimuth_deg, double look_deg) {
    return sin(bp_radians(azimuth_deg)) - sin(bp_radians(look_deg));
}

bool bp_resembles_test_scene(const bp_beam_scene *scene) {
    constexpr double look_deg = 10;
    constexpr double interferers_deg[] = {-48, -41, -28};
    if (scene->source_count != 1 + BP_COUNT(interferers_deg))
        return false;
    unsigned matched[2] = {}; /* bit masks of the test scene's interferers: direct, mirrored */
    for (size_t k = 1; k < scene->source_count; k++) {
        double offset = compute_sine_offset(scene->sources[k].azimuth_deg, scene->look_az_deg);
        for (size_t i = 0; i < BP_COUNT(interferers_deg); i++)
            if (fabs(fabs(offset) + compute_sine_offset(interferers_deg[i], look_deg)) < test_scene_margin)
                matched[offset > 0] |= 1U << i;
    }
    return matched[0] == 7 || matched[1] == 7;
}

/* Gamma variate by the Marsaglia-Tsang method; requires `shape` >= 1. */
static double draw_gamma(bp_random *random, double shape) {
    for (double d = shape - 1.0 / 3;;) {
        double x = bp_random_normal(random), v = 1 + x / sqrt(9 * d);
        v = v * v * v;
        if (v > 0 && log(1 - bp_random_uniform(random, 0, 1)) < x * x / 2 + d - d * v + d * log(v))
            return d * v;
    }
}

/* Bartlett decomposition: for covariance L L^H, the sample is (L T)(L T)^H with a random lower-triangular T.
 * The cost is independent of `snapshot_count`. */
void bp_draw_sample_covariance(size_t count, size_t snapshot_count, bp_random *random,
                               double complex *covariance) {
    constexpr size_t capacity = BP_CASCADE_MAX_ELEMENTS;
    double complex cholesky[capacity][capacity], bartlett[capacity][capacity], product[capacity][capacity];
    for (size_t r = 0; r < count; r++) {
        for (size_t c = 0; c <= r; c++) {
            double complex schur = covariance[r * count + c];
            for (size_t k = 0; k < c; k++)
                schur -= cholesky[r][k] * conj(cholesky[c][k]);
            cholesky[r][c] = c == r ? sqrt(bp_max(creal(schur), 1e-12)) : schur * (1 / creal(cholesky[c][c]));
            bartlett[r][c] = c >= snapshot_count ? 0
                             : c == r            ? sqrt(draw_gamma(random, (double)(snapshot_count - r)))
                                                 : bp_random_complex(random);
        }
        for (size_t c = 0; c <= r; c++) {
            double complex sum = 0;
            for (size_t k = c; k <= r; k++)
                sum += cholesky[r][k] * bartlett[k][c];
            product[r][c] = sum;
        }
    }
    for (size_t r = 0; r < count; r++)
        for (size_t c = 0; c <= r; c++) {
            double complex sum = 0;
            for (size_t k = 0; k <= c; k++)
                sum += product[r][k] * conj(product[c][k]);
            covariance[c * count + r] = conj(sum);
            covariance[r * count + c] = sum;
        }
}

static bool accept_scene(const bp_cascade_sampler *sampler, const bp_beam_scene *scene, bp_random *random) {
    double fraction = (double)scene->source_count / (sampler->max_interferer_count + 1);
    return (!sampler->oversamples_hard_scenes || bp_random_uniform(random, 0, 1) < fraction * fraction) &&
           !bp_resembles_test_scene(scene);
}

void bp_cascade_draw_example(const bp_cascade_sampler *sampler, uint64_t number,
                             bp_cascade_example *example) {
    size_t count = sampler->line->element_count;
    bp_random random = bp_random_seed(sampler->seed, number);
    bp_complex desired[BP_CASCADE_MAX_ELEMENTS];
    bp_beam_scene scene = {.interference = example->interference, .wanted = desired};
    do
        bp_beam_scenes_draw(sampler->scenes, bp_random_bits(&random), &scene);
    while (!accept_scene(sampler, &scene, &random));

    double signal_power = bp_from_decibels(scene.sources[0].power_db);
    example->look_deg = scene.look_az_deg;
    example->sine = project_onto_axis(sampler->line, scene.look_az_deg);
    for (size_t r = 0; r < count; r++)
        for (size_t c = 0; c <= r; c++)
            example->sample_covariance[r * count + c] =
                example->interference[r * count + c] + signal_power * desired[r] * conj(desired[c]);
    bp_draw_sample_covariance(count, scene.snapshot_count, &random, example->sample_covariance);
}

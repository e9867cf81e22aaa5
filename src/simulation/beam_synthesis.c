/* Draws one beamforming scene: sources, array errors and snapshots. */
#include "simulation/beam_scenes.h"

#include <string.h>

constexpr int spread_subpath_count = 9;
constexpr int max_attempts_per_source = 1000;
constexpr int waveform_block_size = 256;

static size_t draw_count(bp_random *random, const double range[2]) {
    return (size_t)range[0] + bp_random_index(random, (size_t)range[1] - (size_t)range[0] + 1);
}

static void compute_direction_cosines(const bp_beam_scenes *scenes, double azimuth_deg, double elevation_deg,
                                      double cosines[3]) {
    double u[3];
    bp_compute_unit_vector(bp_radians(azimuth_deg), bp_radians(elevation_deg), u);
    for (int axis = 0; axis < 3; axis++)
        cosines[axis] = bp_dot3(u, scenes->manifold.array.axes[axis]);
}

static bool is_in_mainlobe(const bp_beam_scenes *scenes, const double look[3], const double cosines[3]) {
    double squared_distance = 0;
    for (int axis = 0; axis < 3; axis++)
        squared_distance += axis < scenes->manifold.array.rank ? bp_square(cosines[axis] - look[axis]) : 0;
    return squared_distance < bp_square(scenes->mainlobe_radius);
}

/* Whether the main lobe covers the whole interferer sector, as is common for very small arrays. */
static bool is_sector_in_mainlobe(const bp_beam_scenes *scenes, const double look[3]) {
    double farthest[3];
    for (int axis = 0; axis < 3; axis++) {
        const double *bounds = scenes->sector_cosines[axis];
        farthest[axis] = bounds[bounds[1] - look[axis] > look[axis] - bounds[0]];
    }
    return is_in_mainlobe(scenes, look, farthest);
}

/* Rejection sampling of interferers outside the main lobe. Any left after the attempt limit are omitted. */
static void draw_sources(const bp_beam_scenes *scenes, bp_random *random, bp_beam_scene *scene) {
    scene->look_az_deg = bp_random_in_range(random, scenes->look_azimuth_deg);
    scene->look_el_deg = bp_random_in_range(random, scenes->look_elevation_deg);
    scene->snapshot_count = draw_count(random, scenes->snapshot_counts);
    scene->sources[0].azimuth_deg = scene->look_az_deg + bp_random_in_range(random, scenes->look_error_deg);
    scene->sources[0].elevation_deg = scene->look_el_deg;
    scene->sources[0].power_db = bp_random_in_range(random, scenes->snr_db);
    scene->source_count = 1;
    const bp_pointing_list *fixed = &scenes->fixed_interferers;
    size_t source_count = 1 + (fixed->count ? fixed->count : draw_count(random, scenes->interferer_counts));
    double look[3], cosines[3];
    compute_direction_cosines(scenes, scene->look_az_deg, scene->look_el_deg, look);
    if (!fixed->count && is_sector_in_mainlobe(scenes, look))
        return;
    for (size_t attempt = 0;
         scene->source_count < source_count && attempt < max_attempts_per_source * source_count; attempt++) {
        bp_beam_source *source = &scene->sources[scene->source_count];
        source->azimuth_deg = fixed->count ? fixed->items[attempt].azimuth_deg
                                           : bp_random_in_range(random, scenes->sector_azimuth_deg);
        source->elevation_deg = fixed->count ? fixed->items[attempt].elevation_deg
                                             : bp_random_in_range(random, scenes->sector_elevation_deg);
        source->power_db = bp_random_in_range(random, scenes->inr_db);
        compute_direction_cosines(scenes, source->azimuth_deg, source->elevation_deg, cosines);
        scene->source_count += fixed->count || !is_in_mainlobe(scenes, look, cosines);
    }
}

/* Steering vector (element) with position errors, mutual coupling, and gain and phase errors, in that order.
 * `error_random` is passed by value, so that every direction of a scene gets the same errors. */
static void compute_true_response(const bp_beam_scenes *scenes, bp_random error_random, double azimuth_deg,
                                  double elevation_deg, double complex *response) {
    const bp_manifold *manifold = &scenes->manifold;
    double u[3];
    double complex uncoupled[BP_BEAM_MAX_ELEMENTS];
    bp_compute_unit_vector(bp_radians(azimuth_deg), bp_radians(elevation_deg), u);
    bp_compute_response(manifold, manifold->gains, u, uncoupled);
    for (size_t n = 0; n < manifold->element_count && scenes->position_error > 0; n++)
        for (int axis = 0; axis < manifold->array.rank; axis++)
            uncoupled[n] *= bp_cis(2 * M_PI * scenes->position_error * bp_random_normal(&error_random) *
                                   bp_dot3(u, manifold->array.axes[axis]));
    double complex coupling = scenes->coupling * bp_cis(bp_random_uniform(&error_random, -M_PI, M_PI));
    memcpy(response, uncoupled, manifold->element_count * sizeof *response);
    for (size_t i = 0; i < scenes->coupled_pair_count; i++)
        response[scenes->coupled_pairs[i][0]] += coupling * uncoupled[scenes->coupled_pairs[i][1]];
    for (size_t n = 0; n < manifold->element_count && (scenes->gain_error > 0 || scenes->phase_error_rad > 0);
         n++) {
        double complex error = M_SQRT2 * bp_random_complex(&error_random);
        response[n] *= cexp(CMPLX(scenes->gain_error * creal(error), scenes->phase_error_rad * cimag(error)));
    }
}

/* snapshots (element, snapshot) += response s^T, for a unit-power complex Gaussian waveform s. */
static void add_to_snapshots(const bp_beam_scenes *scenes, bp_beam_scene *scene,
                             const double complex *response, bp_random waveform_random) {
    for (size_t first = 0; scene->snapshots && first < scene->snapshot_count; first += waveform_block_size) {
        size_t length = bp_min_size(scene->snapshot_count - first, waveform_block_size);
        bp_complex values[waveform_block_size];
        memset(values, 0, length * sizeof *values);
        scenes->kernels->add_noise(&waveform_random, 1, length, values);
        for (size_t n = 0; n < scenes->manifold.element_count; n++)
            scenes->kernels->add_scaled((bp_complex)response[n], values, length,
                                        scene->snapshots + n * scene->snapshot_count + first);
    }
}

/* interference (count, count) += response response^H */
static void add_to_interference(bp_beam_scene *scene, size_t count, const double complex *response) {
    for (size_t n = 0; scene->interference && n < count; n++)
        for (size_t m = 0; m < count; m++)
            scene->interference[n * count + m] += (bp_complex)(response[n] * conj(response[m]));
}

static void init_with_noise(const bp_beam_scenes *scenes, bp_beam_scene *scene, bp_random random) {
    size_t count = scenes->manifold.element_count;
    if (scene->snapshots) {
        memset(scene->snapshots, 0, count * scene->snapshot_count * sizeof *scene->snapshots);
        scenes->kernels->add_noise(&random, 1, count * scene->snapshot_count, scene->snapshots);
    }
    for (size_t i = 0; scene->interference && i < count * count; i++)
        scene->interference[i] = i % (count + 1) == 0;
}

static bp_random split_random(bp_random *random) { return bp_random_seed(bp_random_bits(random), 0); }

void bp_beam_scenes_draw(const bp_beam_scenes *scenes, uint64_t number, bp_beam_scene *scene) {
    size_t element_count = scenes->manifold.element_count;
    bp_random random = bp_random_seed(scenes->seed, number), error_random = split_random(&random),
              shared_random = split_random(&random);
    double complex response[BP_BEAM_MAX_ELEMENTS], coherent_response[BP_BEAM_MAX_ELEMENTS];
    memset(coherent_response, 0, element_count * sizeof *coherent_response);
    draw_sources(scenes, &random, scene);
    init_with_noise(scenes, scene, split_random(&random));
    for (size_t k = 0; k < scene->source_count; k++) {
        const bp_beam_source *source = &scene->sources[k];
        int subpath_count = k > 0 && scenes->spread_deg > 0 ? spread_subpath_count : 1;
        for (int subpath = 0; subpath < subpath_count; subpath++) {
            double offset_deg =
                subpath_count > 1 ? scenes->spread_deg * ((double)subpath / (subpath_count - 1) - 0.5) : 0;
            compute_true_response(scenes, error_random, source->azimuth_deg + offset_deg,
                                  source->elevation_deg, response);
            double complex gain = sqrt(bp_from_decibels(source->power_db) / subpath_count) *
                                  bp_cis(bp_random_uniform(&random, -M_PI, M_PI));
            bool is_coherent = k >= scenes->first_coherent;
            for (size_t n = 0; n < element_count; n++) {
                if (k == 0 && scene->wanted)
                    scene->wanted[n] = (bp_complex)response[n];
                response[n] *= gain;
                coherent_response[n] += is_coherent && k > 0 ? response[n] : 0;
            }
            add_to_snapshots(scenes, scene, response, is_coherent ? shared_random : split_random(&random));
            if (k > 0 && !is_coherent)
                add_to_interference(scene, element_count, response);
        }
    }
    add_to_interference(scene, element_count, coherent_response);
}

/* SINR gain |w^H a|^2 / (w^H Q w), for the true response a and interference-plus-noise covariance Q. */
double bp_beam_scene_gain_db(const bp_beam_scenes *scenes, const bp_beam_scene *scene,
                             const bp_complex *weights) {
    size_t element_count = scenes->manifold.element_count;
    double complex desired_response = 0, interference_power = 0;
    for (size_t n = 0; n < element_count; n++) {
        desired_response += conj(weights[n]) * scene->wanted[n];
        for (size_t m = 0; m < element_count; m++)
            interference_power += conj(weights[n]) * scene->interference[n * element_count + m] * weights[m];
    }
    return bp_decibels(bp_power(desired_response) / creal(interference_power));
}

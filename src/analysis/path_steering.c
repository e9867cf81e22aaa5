/* Runs a beam plan without data, setting its look direction and nulls from each frame's paths. */
#include <beampath/steering.h>

#include "beam/job.h"
#include "simulation/beam_runner.h"
#include <inttypes.h>
#include <stdlib.h>

/* Normalised response of a uniform linear array halfway to its first null, where the default look tolerance
 * ends. A path with a higher correlation lies in a grating lobe, where a null would cancel both. */
constexpr double grating_lobe_correlation = 2 / M_PI;

static const bp_option steering_options[] = {
    {"path", BP_OPTION_INTEGER, "N", .fallback = "0",
     .help = "index of the desired path; 0 is each frame's strongest", .low = 0, .high = 1e15},
    {"end", BP_OPTION_CHOICE, "rx|tx", .fallback = "rx",
     .help = "link side of the array: rx uses the angles of arrival, tx the angles of departure"},
    {"max-nulls", BP_OPTION_INTEGER, "N",
     .help = "null at most this many paths, strongest first; default is a third of the elements", .low = 0,
     .high = BP_BEAM_MAX_ELEMENTS},
    BP_THREADS_OPTION,
    {},
};

const bp_schema *bp_steering_schema() {
    static const bp_option *const groups[] = {
        steering_options,        bp_beam_preset_options,    bp_beam_array_options,   bp_beam_element_options,
        bp_pattern_mask_options, bp_null_parameter_options, bp_beam_shifter_options, nullptr};
    static const bp_schema schema = {"steer", groups, bp_beam_presets, nullptr};
    return &schema;
}

struct bp_steering {
    bp_plan *plan; /* its arena owns `weights` and `nulls` */
    bp_beam_weight *weights;
    bp_pointing *nulls;
    size_t max_nulls;
    int64_t desired_path;
    bool is_tx, has_tolerance;
};

static bp_status create_plan(const bp_settings *settings, bp_settings *beam_settings, bp_plan **plan,
                             bp_error *error) {
    BP_TRY(bp_settings_copy(beam_settings, settings, error));
    BP_TRY(bp_settings_set(beam_settings, "no-data", "true", error));
    BP_TRY(bp_settings_set(beam_settings, "threads", "1", error));
    return bp_plan_create(beam_settings, &(bp_shape){}, plan, error);
}

static bp_status init_steering(bp_steering *steering, const bp_settings *settings, bp_error *error) {
    bp_settings *beam_settings = nullptr;
    BP_TRY(bp_settings_create(bp_beam_schema(), &beam_settings, error));
    bp_status status = create_plan(settings, beam_settings, &steering->plan, error);
    bp_settings_destroy(beam_settings);
    BP_TRY(status);
    /* Each null uses two phase degrees of freedom, and the gain collapses as they run out. */
    size_t element_count = bp_plan_describe(steering->plan)->rows_per_frame;
    steering->max_nulls = bp_settings_has(settings, "max-nulls")
                              ? (size_t)bp_settings_number(settings, "max-nulls")
                              : element_count / 3;
    if (steering->max_nulls >= element_count)
        return bp_fail(error, BP_ERROR_USAGE, "--max-nulls %zu: %zu elements can null at most %zu directions",
                       steering->max_nulls, element_count, element_count - 1);
    steering->desired_path = (int64_t)bp_settings_number(settings, "path");
    steering->is_tx = bp_settings_choice(settings, "end") == 1;
    steering->has_tolerance = bp_settings_has(settings, "look-tolerance");
    steering->weights = BP_NEW(&steering->plan->arena, bp_beam_weight, element_count);
    steering->nulls = BP_NEW(&steering->plan->arena, bp_pointing, element_count);
    return bp_arena_status(&steering->plan->arena, error);
}

bp_status bp_steering_create(const bp_settings *settings, bp_steering **steering, bp_error *error) {
    *steering = calloc(1, sizeof **steering);
    bp_status status = *steering ? init_steering(*steering, settings, error) : bp_out_of_memory(error);
    if (status != BP_OK) {
        bp_steering_destroy(*steering);
        *steering = nullptr;
    }
    return status;
}

void bp_steering_destroy(bp_steering *steering) {
    if (steering)
        bp_plan_destroy(steering->plan);
    free(steering);
}

const bp_plan *bp_steering_plan(const bp_steering *steering) { return steering->plan; }

static bp_status get_path_direction(const bp_steering *steering, const bp_path *path, bp_pointing *pointing,
                                    bp_error *error) {
    const bp_beam_model *model = steering->plan->model;
    double azimuth_deg = steering->is_tx ? path->aod_deg : path->aoa_deg;
    double elevation_deg = steering->is_tx ? path->eod_deg : path->eoa_deg;
    bp_error cause = {};
    *pointing =
        (bp_pointing){isnan(azimuth_deg) ? 0 : azimuth_deg, isnan(elevation_deg) ? 0 : elevation_deg, {}};
    if (isnan(azimuth_deg) && isnan(elevation_deg))
        (void)bp_fail(&cause, BP_ERROR_DATA, "it has no angle of %s; see --end",
                      steering->is_tx ? "departure" : "arrival");
    else
        (void)bp_manifold_check_direction(&model->manifold, pointing->azimuth_deg, pointing->elevation_deg,
                                          pointing->u, &cause);
    return cause.status == BP_OK ? BP_OK
                                 : bp_fail(error, BP_ERROR_DATA, "frame %" PRId64 ", path %" PRId64 ": %s",
                                           path->frame, path->path, cause.message);
}

/* Whether `other` lies in the main lobe or a grating lobe of the beam toward `look`. */
static bool is_too_close(const bp_steering *steering, const bp_direction_space *space,
                         const bp_pointing *look, const bp_pointing *other) {
    const bp_beam_model *model = steering->plan->model;
    const bp_manifold *manifold = &model->manifold;
    double point[2];
    bp_project(space, other->u, point);
    if (bp_is_within_look_tolerance(&model->mask, space, point))
        return true;
    double complex look_response[BP_BEAM_MAX_ELEMENTS], response[BP_BEAM_MAX_ELEMENTS], inner_product = 0;
    bp_compute_response(manifold, manifold->gains, look->u, look_response);
    bp_compute_response(manifold, manifold->gains, other->u, response);
    for (size_t n = 0; n < manifold->element_count; n++)
        inner_product += conj(look_response[n]) * response[n];
    double energy_product =
        bp_energy(manifold->element_count, look_response) * bp_energy(manifold->element_count, response);
    return !steering->has_tolerance &&
           bp_power(inner_product) > bp_square(grating_lobe_correlation) * energy_product;
}

bp_status bp_steering_run(bp_steering *steering, const bp_path *paths, size_t path_count,
                          bp_steered_beam *beam, bp_error *error) {
    bp_beam_model *model = steering->plan->model;
    const bp_path *desired = paths, *end = paths + path_count;
    *beam = (bp_steered_beam){};
    while (desired < end && desired->path != steering->desired_path)
        desired++;
    if (desired == end)
        return BP_OK;
    bp_pointing look, other;
    bp_direction_space space;
    BP_TRY(get_path_direction(steering, desired, &look, error));
    bp_create_space_around(&space, &model->manifold.array, look.u);
    model->looks.items[0] = look;

    /* With no data, the SINR objective's capacity for estimated sources is available for these nulls. */
    bp_pointing_list *nulls = &model->nulls.directions;
    *nulls = (bp_pointing_list){0, steering->nulls};
    for (const bp_path *path = paths; path < end; path++) {
        if (path == desired)
            continue;
        BP_TRY(get_path_direction(steering, path, &other, error));
        if (is_too_close(steering, &space, &look, &other))
            beam->too_close++;
        else if (nulls->count == steering->max_nulls)
            beam->too_many++;
        else
            nulls->items[nulls->count++] = other;
    }
    beam->weights = steering->weights;
    bp_batch batch = {&(bp_complex){}, 1, (size_t)desired->frame, steering->weights, &beam->summary, 0};
    return bp_plan_run(steering->plan, &batch, error);
}

#include "simulation/beam_scenes.h"

#include <stdlib.h>

constexpr int max_interferers = BP_SCENE_MAX_SOURCES - 1;

/* Elements are coupled if their distance is below this multiple of the minimum element spacing. */
constexpr double neighbour_tolerance = 1.1;

static const bp_option options[] = {
    {"preset", BP_OPTION_CHOICE, "ula10|ula10-test",
     .help = "the paper's random training scenes, or the fixed scene of its figures 4 and 5"},
    {"look", BP_OPTION_RANGE, "MIN:MAX", "degrees", "-10:10", "azimuth of the look direction", .low = -180,
     .high = 180},
    {"look-elevation", BP_OPTION_RANGE, "MIN:MAX", "degrees", "0", "elevation of the look direction",
     .low = -90, .high = 90},
    {"snr", BP_OPTION_RANGE, "MIN:MAX", "dB", "10", "per-element SNR of the desired source", .low = -300,
     .high = 100},
    {"snapshots", BP_OPTION_RANGE, "MIN:MAX", nullptr, "150", "snapshots per scene", .low = 1, .high = 1e6},
    {"interferers", BP_OPTION_RANGE, "MIN:MAX", nullptr, "1:3", "interferers per scene", .low = 0,
     .high = max_interferers},
    {"inr", BP_OPTION_RANGE, "MIN:MAX", "dB", "30", "per-element INR of each interferer", .low = -100,
     .high = 100},
    {"sector", BP_OPTION_RANGE, "MIN:MAX", "degrees", "-60:60", "azimuths of interferers", .low = -180,
     .high = 180},
    {"sector-elevation", BP_OPTION_RANGE, "MIN:MAX", "degrees", "0", "elevations of interferers", .low = -90,
     .high = 90},
    {"mainlobe", BP_OPTION_NUMBER, "W",
     .help =
         "minimum interferer offset from the look direction, in direction cosines; default is the first null",
     .low = 1e-6, .high = 2},
    {"interferers-at", BP_OPTION_TABLE, "AZ[,EL][/AZ[,EL]...]", "degrees",
     .help = "fixed interferer directions", .columns = "az[,el]", .is_inline = bp_is_inline_pointing_list},
    {"spread", BP_OPTION_NUMBER, "DEG", "degrees", "0", "azimuth spread of each interferer", .low = 0,
     .high = 90},
    {"coherent", BP_OPTION_CHOICE, "none|interferers|all", .fallback = "none",
     .help = "the sources that share one waveform"},
    {"look-error", BP_OPTION_RANGE, "MIN:MAX", "degrees", "0",
     "azimuth of the desired source minus the look azimuth", .low = -90, .high = 90},
    {"gain-error", BP_OPTION_NUMBER, "RATIO", nullptr, "0",
     "standard deviation of each element's log amplitude", .low = 0, .high = 3},
    {"phase-error", BP_OPTION_NUMBER, "DEG", "degrees", "0", "standard deviation of each element's phase",
     .low = 0, .high = 360},
    {"position-error", BP_OPTION_NUMBER, "LENGTH", "wavelengths", "0",
     "standard deviation of each element's position along each axis of the array", .low = 0, .high = 10},
    {"coupling", BP_OPTION_NUMBER, "DB", "dB",
     .help = "mutual coupling of adjacent elements, with a random phase; default is none", .low = -100,
     .high = 0},
    {"seed", BP_OPTION_INTEGER, "N", .fallback = "1", .help = "random seed", .low = 0, .high = 1e15},
    {},
};

const bp_columns *bp_beam_source_columns() {
    static const bp_column column[] = {
        {"frame", BP_COLUMN_INTEGER, offsetof(bp_beam_source_row, frame), 0, "frame number, from 0"},
        {"source", BP_COLUMN_INTEGER, offsetof(bp_beam_source_row, number), 0, "0 is the desired source"},
        {"az_deg", BP_COLUMN_REAL, offsetof(bp_beam_source_row, source.azimuth_deg), 10, "azimuth"},
        {"el_deg", BP_COLUMN_REAL, offsetof(bp_beam_source_row, source.elevation_deg), 10, "elevation"},
        {"power_db", BP_COLUMN_REAL, offsetof(bp_beam_source_row, source.power_db), 6,
         "per-element power relative to the noise"},
    };
    static const bp_columns columns = {sizeof(bp_beam_source_row), BP_COUNT(column), column};
    return &columns;
}

const bp_schema *bp_beam_scenes_schema() {
    static const char *const training_preset[] = {"array", "ula:10", "mainlobe", "0.22", nullptr};
    static const char *const test_preset[] = {"array",          "ula:10",      "look", "10",
                                              "interferers-at", "-48/-41/-28", nullptr};
    static const bp_preset presets[] = {{"ula10", training_preset}, {"ula10-test", test_preset}, {}};
    static const bp_option *const groups[] = {bp_beam_array_options, options, nullptr};
    static const bp_schema schema = {"simulate beam", groups, presets, nullptr};
    return &schema;
}

static double compute_element_distance(const bp_manifold *manifold, size_t n, size_t m) {
    double sum = 0;
    for (int axis = 0; axis < 3; axis++)
        sum += bp_square(manifold->positions[axis][n] - manifold->positions[axis][m]);
    return sqrt(sum);
}

static void find_coupled_pairs(bp_beam_scenes *scenes) {
    const bp_manifold *manifold = &scenes->manifold;
    double min_distance = INFINITY;
    for (size_t n = 0; n < manifold->element_count; n++)
        for (size_t m = 0; m < n; m++)
            min_distance = bp_min(min_distance, compute_element_distance(manifold, n, m));
    scenes->coupled_pairs = bp_arena_alloc(&scenes->arena, manifold->element_count * manifold->element_count,
                                           sizeof *scenes->coupled_pairs);
    for (size_t n = 0; scenes->coupled_pairs && n < manifold->element_count; n++)
        for (size_t m = 0; m < manifold->element_count; m++)
            if (m != n && compute_element_distance(manifold, n, m) < neighbour_tolerance * min_distance) {
                scenes->coupled_pairs[scenes->coupled_pair_count][0] = (uint16_t)n;
                scenes->coupled_pairs[scenes->coupled_pair_count++][1] = (uint16_t)m;
            }
}

/* Maximum of x cos(angle) + y sin(angle) over `range_deg`. */
static double maximise_projection(const double range_deg[2], double x, double y) {
    double offset_deg = remainder(bp_degrees(atan2(y, x)) - (range_deg[0] + range_deg[1]) / 2, 360);
    return hypot(x, y) * cos(bp_radians(bp_max(fabs(offset_deg) - (range_deg[1] - range_deg[0]) / 2, 0)));
}

/* Bounds the interferer sector's direction cosines along each array axis. */
static void compute_sector_bounds(bp_beam_scenes *scenes) {
    for (int axis = 0; axis < 3; axis++)
        for (int bound = 0; bound < 2; bound++) {
            const double *unit_axis = scenes->manifold.array.axes[axis], sign = bound ? 1 : -1;
            double xy_max =
                maximise_projection(scenes->sector_azimuth_deg, sign * unit_axis[0], sign * unit_axis[1]);
            scenes->sector_cosines[axis][bound] =
                sign * maximise_projection(scenes->sector_elevation_deg, xy_max, sign * unit_axis[2]);
        }
}

static double compute_first_null(const bp_manifold *manifold) {
    double uniform[BP_BEAM_MAX_ELEMENTS], first_null[2];
    for (size_t n = 0; n < manifold->element_count; n++)
        uniform[n] = 1;
    bp_find_first_nulls(manifold, uniform, first_null);
    return bp_max(first_null[0], first_null[1]);
}

static bp_status init_scenes(bp_beam_scenes *scenes, const bp_settings *settings, bp_error *error) {
    bp_manifold *manifold = &scenes->manifold;
    BP_TRY(bp_manifold_create(manifold, settings, &scenes->arena, error));
    BP_TRY(bp_read_pointings(&scenes->fixed_interferers, manifold, settings, "interferers-at", &scenes->arena,
                             error));
    if (scenes->fixed_interferers.count > max_interferers)
        return bp_fail(error, BP_ERROR_USAGE, "--interferers-at has %zu directions; the limit is %d",
                       scenes->fixed_interferers.count, max_interferers);
    bp_settings_range(settings, "look", scenes->look_azimuth_deg);
    bp_settings_range(settings, "look-elevation", scenes->look_elevation_deg);
    bp_settings_range(settings, "look-error", scenes->look_error_deg);
    bp_settings_range(settings, "sector", scenes->sector_azimuth_deg);
    bp_settings_range(settings, "sector-elevation", scenes->sector_elevation_deg);
    bp_settings_range(settings, "snr", scenes->snr_db);
    bp_settings_range(settings, "inr", scenes->inr_db);
    bp_settings_range(settings, "snapshots", scenes->snapshot_counts);
    bp_settings_range(settings, "interferers", scenes->interferer_counts);
    scenes->spread_deg = bp_settings_number(settings, "spread");
    scenes->first_coherent = (size_t[]){BP_SCENE_MAX_SOURCES, 1, 0}[bp_settings_choice(settings, "coherent")];
    scenes->gain_error = bp_settings_number(settings, "gain-error");
    scenes->phase_error_rad = bp_radians(bp_settings_number(settings, "phase-error"));
    scenes->position_error = bp_settings_number(settings, "position-error");
    scenes->coupling =
        bp_settings_has(settings, "coupling") ? pow(10, bp_settings_number(settings, "coupling") / 20) : 0;
    scenes->seed = (uint64_t)bp_settings_number(settings, "seed");
    scenes->mainlobe_radius = bp_settings_has(settings, "mainlobe") ? bp_settings_number(settings, "mainlobe")
                                                                    : compute_first_null(manifold);
    scenes->kernels = bp_vector_kernels_for(bp_get_best_isa());
    compute_sector_bounds(scenes);
    if (scenes->coupling > 0)
        find_coupled_pairs(scenes);
    return bp_arena_status(&scenes->arena, error);
}

bp_status bp_beam_scenes_create(const bp_settings *settings, bp_beam_scenes **scenes, bp_error *error) {
    *scenes = calloc(1, sizeof **scenes);
    bp_status status = *scenes ? init_scenes(*scenes, settings, error) : bp_out_of_memory(error);
    if (status != BP_OK) {
        bp_beam_scenes_destroy(*scenes);
        *scenes = nullptr;
    }
    return status;
}

void bp_beam_scenes_destroy(bp_beam_scenes *scenes) {
    if (scenes)
        bp_arena_free(&scenes->arena);
    free(scenes);
}

bp_shape bp_beam_scenes_shape(const bp_beam_scenes *scenes) {
    return (bp_shape){2, {scenes->manifold.element_count, (size_t)scenes->snapshot_counts[1]}};
}

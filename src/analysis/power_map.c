/* Bartlett (matched-filter) angle-delay spectrum, for window weights w_k, distance d and direction u:
 *   P(d, u) = sum over beams of |sum over tones k of w_k beam(k) exp(+j 2 pi f_k d / c)|^2,
 * normalised to 1 for a unit-gain path on isotropic elements. In the delay profile each channel is a beam. */
#include <beampath/power_map.h>

#include "analysis/delay_and_sum.h"
#include "channel/channel.h"
#include "channel/delay_transform.h"
#include "core/parallel.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t profile_delay_count = 1500;
constexpr size_t map_delay_count = 500;
constexpr size_t max_angle_count = 721;
constexpr size_t max_worker_count = 32;
constexpr size_t max_time_count = 8; /* evenly spaced over the frame; more are slower and change little */

/* Delay samples per tap. At the minimum, the scalloping loss is below 0.25 dB. A map needs fewer than a
 * profile, because it is interpolated and costs one transform per direction. */
constexpr double min_oversampling = 4;
constexpr double max_profile_oversampling = 32;
constexpr double max_map_oversampling = 8;

/* The beamwidth is about 0.3 / spread radians, for the array's RMS spread in wavelengths. These steps give 7
 * points per beamwidth along the plotted angle, and a scalloping loss below 0.5 dB along the other angle. */
typedef struct angle_step {
    double rad_at_unit_spread, max_deg;
} angle_step;

static const angle_step plotted_step = {0.04, 2}, other_step = {0.1, 15};

/* Per-thread buffers. */
typedef struct map_worker {
    bp_delay_sum_worker beamformer;
    bp_delay_transform transform;
    float *power;
} map_worker;

typedef struct power_mapper {
    const bp_link *link;
    const bp_link_side *side; /* the steered side; nullptr for the delay profile */
    int plotted_axis;         /* BP_AZIMUTH or BP_ELEVATION */
    size_t beam_count, element_count;
    bp_complex *samples;            /* (beam, element, tone), windowed and divided by `scale` */
    double scale;                   /* keeps powers within the range of float */
    double unit_power, noise_power; /* unnormalised P for a unit-gain path and for unit-power noise */
    bp_delay_sum_plan plan;
    size_t angle_counts[2]; /* azimuth, elevation */
    size_t group_size;      /* transform outputs per delay of the map, which keeps their maximum */
    size_t worker_count;
    map_worker *workers;
    pthread_mutex_t lock; /* guards map->power_db */
    bp_power_map *map;
} power_mapper;

static const bp_link_side *get_link_side(const bp_link *link, bp_angle angle) {
    return &link->sides[angle == BP_AOA || angle == BP_EOA ? BP_RX : BP_TX];
}

static int get_coordinate(bp_angle angle) {
    return angle == BP_AOA || angle == BP_AOD ? BP_AZIMUTH : BP_ELEVATION;
}

bool bp_channel_measures(const bp_channel *channel, bp_angle angle) {
    return angle < BP_NO_ANGLE &&
           get_link_side(&channel->link, angle)->space.is_searched[get_coordinate(angle)];
}

static size_t get_channel_index(const power_mapper *mapper, size_t beam, size_t element) {
    const bp_link *link = mapper->link;
    if (!mapper->side)
        return beam;
    size_t other_count = link->pair_count / mapper->element_count, other = beam % other_count;
    size_t time = beam / other_count * link->time_count / (mapper->beam_count / other_count);
    return time * link->pair_count + (mapper->side == &link->sides[BP_RX]
                                          ? other * mapper->element_count + element
                                          : element * other_count + other);
}

/* Hann window whose zeros lie one tone beyond each band edge, so that every tone has a nonzero weight. */
static double compute_hann_weight(const bp_band *band, size_t tone) {
    double count = (double)band->count;
    double width_hz = (band->freq_hz[band->count - 1] - band->freq_hz[0]) * (count + 1) / (count - 1);
    return band->count > 1 ? bp_square(cos(M_PI * (band->freq_hz[tone] - band->centre_hz) / width_hz)) : 1;
}

static double find_max_magnitude(const bp_complex *samples, size_t count) {
    double power = 0;
    for (size_t i = 0; i < count; i++)
        power = bp_max(bp_power(samples[i]), power);
    return sqrt(power);
}

/* Windows and scales `frame` into `samples`. NaN and zero samples get zero weight. */
static void load_samples(power_mapper *mapper, const bp_complex *frame, const double *window) {
    const bp_band *band = &mapper->link->band;
    bp_complex *next = mapper->samples;
    mapper->scale = find_max_magnitude(frame, mapper->link->layout.channel_count * band->input_count);
    for (size_t beam = 0; beam < mapper->beam_count; beam++) {
        double sum = 0;
        for (size_t element = 0; element < mapper->element_count; element++) {
            const bp_complex *tones = frame + get_channel_index(mapper, beam, element) * band->input_count;
            for (size_t k = 0; k < band->count; k++, next++) {
                if (!(bp_power(tones[band->input_index[k]]) > 0))
                    continue;
                *next = (bp_complex)(window[k] / mapper->scale * tones[band->input_index[k]]);
                sum += window[k];
                mapper->noise_power += bp_square(window[k]);
            }
        }
        mapper->unit_power += sum * sum;
    }
}

static void create_workers(power_mapper *mapper, const double delay_ns[2], bp_arena *arena) {
    const bp_band *band = &mapper->link->band;
    const double range_m[2] = {delay_ns[0] / BP_NANOSECONDS_PER_METRE,
                               delay_ns[1] / BP_NANOSECONDS_PER_METRE};
    size_t requested_count = mapper->side ? map_delay_count : profile_delay_count;
    double oversampling =
        bp_clamp((double)requested_count * band->tap_m / (range_m[1] - range_m[0]), min_oversampling,
                 mapper->side ? max_map_oversampling : max_profile_oversampling);
    mapper->workers = BP_NEW(arena, map_worker, mapper->worker_count);
    for (size_t i = 0; i < mapper->worker_count && !arena->failed; i++) {
        map_worker *worker = &mapper->workers[i];
        if (mapper->side)
            bp_delay_sum_worker_create(&worker->beamformer, &mapper->plan, arena);
        bp_delay_transform_create(&worker->transform, band, range_m, oversampling, arena);
        mapper->group_size = bp_max_size(worker->transform.count / requested_count, 1);
        worker->power = BP_NEW(arena, float, bp_round_up(worker->transform.count, mapper->group_size));
    }
}

static size_t count_angles(const power_mapper *mapper, int coordinate) {
    const double *range = mapper->side->space.range[coordinate];
    const angle_step *step = coordinate == mapper->plotted_axis ? &plotted_step : &other_step;
    double step_rad =
        bp_min(step->rad_at_unit_spread * mapper->link->wavelength_m / mapper->side->array.rms_extent_m[0],
               bp_radians(step->max_deg));
    return 1 + (size_t)bp_min(ceil((range[1] - range[0]) / step_rad - 1e-9), max_angle_count - 1);
}

static void init_mapper(power_mapper *mapper, const bp_complex *frame, const bp_map_request *request,
                        bp_arena *arena) {
    const bp_link *link = mapper->link;
    const bp_band *band = &link->band;
    if (mapper->side) {
        mapper->element_count = mapper->side->array.count;
        mapper->beam_count =
            bp_min_size(link->time_count, max_time_count) * link->pair_count / mapper->element_count;
        mapper->worker_count = bp_min_size(bp_max_size(request->thread_count, 1), max_worker_count);
        for (int coordinate = 0; coordinate < 2; coordinate++)
            mapper->angle_counts[coordinate] = count_angles(mapper, coordinate);
    }
    mapper->samples = BP_NEW(arena, bp_complex, (mapper->beam_count * mapper->element_count * band->count));
    double *window = BP_NEW(arena, double, band->count);
    if (arena->failed)
        return;
    for (size_t k = 0; k < band->count; k++)
        window[k] = request->is_windowed ? compute_hann_weight(band, k) : 1;
    load_samples(mapper, frame, window);
    if (mapper->side)
        bp_delay_sum_plan_create(&mapper->plan, link, &mapper->side->array, mapper->samples,
                                 mapper->beam_count, arena);
    create_workers(mapper, request->delay_ns, arena);
}

/* Max-accumulates the delay spectrum of `beams` (beam, tone) into row `row` of the map. `steering_power` is
 * the mean power of the steering vector's entries. */
static void accumulate_row(power_mapper *mapper, map_worker *worker, const bp_complex *beams,
                           double steering_power, size_t row) {
    double unit_power = mapper->unit_power * steering_power;
    if (!(unit_power > 0))
        return;
    size_t delay_count = mapper->map->delay_count, group_size = mapper->group_size;
    float *power = worker->power;
    memset(power, 0, delay_count * group_size * sizeof *power);
    for (size_t beam = 0; beam < mapper->beam_count; beam++)
        bp_delay_transform_add(&worker->transform, beams + beam * mapper->link->band.count, power);
    for (size_t i = 0; i < delay_count; i++) {
        float peak = 0;
        for (size_t j = i * group_size; j < (i + 1) * group_size; j++)
            peak = power[j] > peak ? power[j] : peak;
        power[i] = peak;
    }
    double *values = mapper->map->power_db + row * delay_count, gain = bp_square(mapper->scale) / unit_power;
    pthread_mutex_lock(&mapper->lock);
    for (size_t i = 0; i < delay_count; i++)
        values[i] = bp_max(values[i], gain * power[i]);
    pthread_mutex_unlock(&mapper->lock);
}

/* `direction` = elevation index * azimuth count + azimuth index. */
static void process_direction(void *context, size_t worker_index, size_t direction) {
    power_mapper *mapper = context;
    map_worker *worker = &mapper->workers[worker_index];
    size_t indices[2] = {direction % mapper->angle_counts[BP_AZIMUTH],
                         direction / mapper->angle_counts[BP_AZIMUTH]};
    double angles[2];
    for (int i = 0; i < 2; i++) {
        const double *range = mapper->side->space.range[i];
        angles[i] = range[0] + (range[1] - range[0]) * (double)indices[i] /
                                   (double)bp_max_size(mapper->angle_counts[i] - 1, 1);
    }
    double steering_power = bp_delay_sum_steer(&worker->beamformer, angles[BP_AZIMUTH], angles[BP_ELEVATION]);
    accumulate_row(mapper, worker, worker->beamformer.beams, steering_power, indices[mapper->plotted_axis]);
}

static bp_status compute_map(power_mapper *mapper, bp_error *error) {
    const bp_delay_transform *transform = &mapper->workers->transform;
    bp_power_map *map = mapper->map;
    map->angle_count = mapper->side ? mapper->angle_counts[mapper->plotted_axis] : 1;
    map->delay_count = bp_round_up(transform->count, mapper->group_size) / mapper->group_size;
    map->power_db = calloc(map->angle_count * map->delay_count, sizeof *map->power_db);
    if (!map->power_db)
        return bp_out_of_memory(error);
    double centre = (double)(mapper->group_size - 1) / 2;
    double positions[2] = {centre, (double)((map->delay_count - 1) * mapper->group_size) + centre};
    for (int i = 0; i < 2; i++) {
        map->delay_ns[i] = (transform->first_m + positions[i] * transform->step_m) * BP_NANOSECONDS_PER_METRE;
        map->angle_deg[i] = mapper->side ? bp_degrees(mapper->side->space.range[mapper->plotted_axis][i]) : 0;
    }
    map->noise_gain_db = bp_decibels(mapper->noise_power / mapper->unit_power);
    if (mapper->side)
        bp_parallel_for(mapper->worker_count,
                        mapper->angle_counts[BP_AZIMUTH] * mapper->angle_counts[BP_ELEVATION],
                        process_direction, mapper);
    else
        accumulate_row(mapper, mapper->workers, mapper->samples, 1, 0);
    for (size_t i = 0; i < map->angle_count * map->delay_count; i++)
        map->power_db[i] = bp_decibels(map->power_db[i]);
    return BP_OK;
}

bp_status bp_channel_map(const bp_channel *channel, const bp_complex *frame, const bp_map_request *request,
                         bp_power_map *map, bp_error *error) {
    const bp_link *link = &channel->link;
    double span_ns = request->delay_ns[1] - request->delay_ns[0];
    double period_ns = bp_band_get_period_m(&link->band) * BP_NANOSECONDS_PER_METRE;
    *map = (bp_power_map){};
    if (request->angle != BP_NO_ANGLE && !bp_channel_measures(channel, request->angle))
        return bp_fail(error, BP_ERROR_USAGE, "the configuration does not measure the requested angle");
    if (link->has_delay && !(span_ns > 0 && span_ns < 1.001 * period_ns))
        return bp_fail(error, BP_ERROR_USAGE,
                       "delay range %g:%g ns: expected MIN:MAX spanning at most %.5g ns for these tones",
                       request->delay_ns[0], request->delay_ns[1], period_ns);
    bp_arena arena = {};
    power_mapper mapper = {link,
                           request->angle == BP_NO_ANGLE ? nullptr : get_link_side(link, request->angle),
                           get_coordinate(request->angle),
                           link->layout.channel_count,
                           .element_count = 1,
                           .worker_count = 1,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .map = map};
    init_mapper(&mapper, frame, request, &arena);
    bp_status status = arena.failed ? bp_out_of_memory(error) : compute_map(&mapper, error);
    pthread_mutex_destroy(&mapper.lock);
    bp_arena_free(&arena);
    return status;
}

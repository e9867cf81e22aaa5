#include <beampath/stats.h>

#include "core/numeric.h"
#include "core/warnings.h"

/* Below this resolved fraction, the paths' angles and Doppler shifts do not represent the channel. */
constexpr double min_resolved_fraction = 0.5;

/* Unwrapping at the longest gap is doubtful if the paths then span more than this fraction of the period. */
constexpr double max_unwrapped_fraction = 0.25;

static const bp_option options[] = {
    {"dynamic-range", BP_OPTION_NUMBER, "DB", "dB",
     .help = "exclude paths more than this far below their frame's strongest; default is to include all",
     .low = 0, .high = 300},
    {"absolute", BP_OPTION_FLAG, .help = "use delay_ns directly; valid if no delay is aliased"},
    {},
};

const bp_schema *bp_stats_schema() {
    static const bp_option *const groups[] = {options, nullptr};
    static const bp_schema schema = {"stats", groups, nullptr, nullptr};
    return &schema;
}

const bp_columns *bp_stats_columns() {
#define STATS_COLUMN(name, type, help)                                                                       \
    {                                                                                                        \
        #name, BP_COLUMN_##type, offsetof(bp_stats, name), 7, help                                           \
    }
    static const bp_column column[] = {
        STATS_COLUMN(frame, INTEGER, "frame number"),
        STATS_COLUMN(paths, INTEGER, "number of paths included"),
        STATS_COLUMN(path_loss_db, REAL, "reciprocal of the channel's power, diffuse multipath included"),
        STATS_COLUMN(k_factor_db, REAL, "the strongest path's power over that of all others"),
        STATS_COLUMN(first_k_factor_db, REAL, "the first-arriving path's power over that of all others"),
        STATS_COLUMN(first_delay_ns, REAL, "delay of the first-arriving path"),
        STATS_COLUMN(mean_excess_delay_ns, REAL,
                     "mean delay after the first arrival; all means and spreads are power-weighted"),
        STATS_COLUMN(delay_spread_ns, REAL, "RMS delay spread"),
        STATS_COLUMN(asd_deg, REAL, "circular spread of the azimuth of departure"),
        STATS_COLUMN(asa_deg, REAL, "circular spread of the azimuth of arrival"),
        STATS_COLUMN(zsd_deg, REAL, "circular spread of the zenith angle, or the elevation, of departure"),
        STATS_COLUMN(zsa_deg, REAL, "circular spread of the zenith angle, or the elevation, of arrival"),
        STATS_COLUMN(mean_aod_deg, REAL, "circular mean of the azimuth of departure"),
        STATS_COLUMN(mean_aoa_deg, REAL, "circular mean of the azimuth of arrival"),
        STATS_COLUMN(mean_eod_deg, REAL, "circular mean of the elevation of departure"),
        STATS_COLUMN(mean_eoa_deg, REAL, "circular mean of the elevation of arrival"),
        STATS_COLUMN(mean_doppler_hz, REAL, "mean Doppler shift"),
        STATS_COLUMN(doppler_spread_hz, REAL, "RMS Doppler spread"),
        STATS_COLUMN(resolved_fraction, REAL,
                     "fraction of the channel's power that is in the paths, and not diffuse"),
        {"status", BP_COLUMN_OUTCOME, offsetof(bp_stats, outcome), 0,
         "ok, or ambiguous if the delays could be unwrapped in another way"},
    };
    static const bp_columns columns = {sizeof(bp_stats), BP_COUNT(column), column};
    return &columns;
}

typedef struct frame_paths {
    const bp_path *paths, *end, *strongest;
    double min_power_db;     /* paths below this are excluded; NaN to describe the whole channel */
    double unresolved_power; /* relative to the strongest path */
} frame_paths;

/* Power-weighted moments about the strongest path, which avoids cancellation when the spread is small. */
typedef struct moment_sums {
    double total, first, second;
} moment_sums;

typedef struct phasor_sums {
    double sine, versine; /* power-weighted sums of sin(angle) and 1 - cos(angle) */
} phasor_sums;

static bool is_included(const frame_paths *frame, const bp_path *path) {
    return !(path->power_db < frame->min_power_db) && path->power_db != -INFINITY;
}

static void add_moment(moment_sums *sums, double power, double offset) {
    sums->total += power;
    sums->first += power * offset;
    sums->second += power * offset * offset;
}

/* sqrt(E[x^2] - E[x]^2) */
static double compute_rms_spread(const moment_sums *sums) {
    return sqrt(bp_max(0, sums->second / sums->total - bp_square(sums->first / sums->total)));
}

static void add_phasor(phasor_sums *sums, double power, double offset_deg) {
    if (isnan(offset_deg)) {
        sums->sine = NAN;
        return;
    }
    double half_angle = bp_radians(offset_deg) / 2, sine = sin(half_angle);
    sums->sine += 2 * power * sine * cos(half_angle);
    sums->versine += 2 * power * sine * sine;
}

/* Circular mean arg R and angular spread sqrt(-2 ln |R|), where R is the power-weighted mean of exp(j angle)
 * (3GPP TR 38.901, equations ). */
static void compute_circular_stats(const phasor_sums *sums, double total, double origin_deg, double *mean_deg,
                                   double *spread_deg) {
    double sine = sums->sine / total, versine = sums->versine / total;
    double dispersion = versine * (2 - versine) - sine * sine; /* 1 - |R|^2 */
    *spread_deg = isnan(dispersion) ? NAN : bp_degrees(sqrt(fabs(log1p(-bp_clamp(dispersion, 0, 1)))));
    *mean_deg = remainder(origin_deg + bp_degrees(atan2(sine, 1 - versine)), 360);
}

/* Ricean K-factor: the power of `direct` over that of all other paths (3GPP TR 38.901, equation 7.7.6-2). */
static double compute_k_factor_db(const frame_paths *frame, const bp_path *direct) {
    double other_power =
        frame->unresolved_power * bp_from_decibels(frame->strongest->power_db - direct->power_db);
    for (const bp_path *path = frame->paths; path < frame->end; path++)
        other_power += path != direct && is_included(frame, path)
                           ? bp_from_decibels(path->power_db - direct->power_db)
                           : 0;
    return 0 - bp_decibels(other_power);
}

static bool has_excess_delays(const frame_paths *frame) {
    double sum = 0;
    for (const bp_path *path = frame->paths; path < frame->end; path++)
        sum += path->excess_delay_ns;
    return sum > 0 || isnan(frame->paths->delay_ns);
}

/* Whether excess_delay_ns has moved some paths by a period, and spreads them over much of it. */
static bool is_unwrapping_ambiguous(const frame_paths *frame) {
    double period_ns = 0, span_ns = 0;
    for (const bp_path *path = frame->paths; path < frame->end; path++) {
        if (!is_included(frame, path))
            continue;
        double shift_ns = path->excess_delay_ns - frame->strongest->excess_delay_ns -
                          (path->delay_ns - frame->strongest->delay_ns);
        period_ns = fmax(period_ns, fabs(shift_ns));
        span_ns = fmax(span_ns, path->excess_delay_ns);
    }
    return period_ns > span_ns && span_ns > max_unwrapped_fraction * period_ns;
}

/* The power of the sum of the paths, relative to the strongest. It is 0 unless the list is complete and has
 * overlaps. */
static double compute_coherent_power(const frame_paths *frame) {
    double power = 0;
    for (const bp_path *path = frame->paths; path < frame->end; path++)
        power += bp_from_decibels(path->power_db - frame->strongest->power_db) * (1 + path->overlap);
    return isnan(frame->min_power_db) && isfinite(power) ? bp_max(power, 0) : 0;
}

static void compute_frame_stats(const frame_paths *frame, bool is_absolute, bp_stats *stats) {
    const bp_path *strongest = frame->strongest, *first = strongest;
    bool uses_excess_delay = !is_absolute && has_excess_delays(frame);
    moment_sums delay = {}, doppler = {};
    phasor_sums aod = {}, aoa = {}, eod = {}, eoa = {};
    double min_offset_ns = 0;
    double coherent_power = compute_coherent_power(frame);
    bool uses_overlap = coherent_power > 0;
    for (const bp_path *path = frame->paths; path < frame->end; path++) {
        if (!is_included(frame, path))
            continue;
        double power = bp_from_decibels(path->power_db - strongest->power_db);
        double offset_ns = uses_excess_delay ? path->excess_delay_ns - strongest->excess_delay_ns
                                             : path->delay_ns - strongest->delay_ns;
        if (offset_ns < min_offset_ns || (offset_ns == min_offset_ns && path->power_db > first->power_db)) {
            min_offset_ns = offset_ns;
            first = path;
        }
        stats->paths++;
        /* The weight is the magnitude of a path's contribution to the sum, so paths that cancel do not
         * dominate. */
        power *= uses_overlap ? fabs(1 + path->overlap) : 1;
        add_moment(&delay, power, offset_ns);
        add_moment(&doppler, power, path->doppler_hz - strongest->doppler_hz);
        add_phasor(&aod, power, path->aod_deg - strongest->aod_deg);
        add_phasor(&aoa, power, path->aoa_deg - strongest->aoa_deg);
        add_phasor(&eod, power, path->eod_deg - strongest->eod_deg);
        add_phasor(&eoa, power, path->eoa_deg - strongest->eoa_deg);
    }
    double total = delay.total, resolved_power = uses_overlap ? coherent_power : total;
    if (frame->unresolved_power > 0) {
        double power = frame->unresolved_power * total / resolved_power;
        add_moment(&delay, power, strongest->unresolved_delay_ns);
        delay.second += power * bp_square(strongest->unresolved_spread_ns);
    }
    stats->path_loss_db = 0 - (strongest->power_db + bp_decibels(resolved_power + frame->unresolved_power));
    stats->resolved_fraction = resolved_power / (resolved_power + frame->unresolved_power);
    stats->outcome = uses_excess_delay && is_unwrapping_ambiguous(frame) ? BP_FRAME_AMBIGUOUS : BP_FRAME_OK;
    stats->k_factor_db = stats->paths ? compute_k_factor_db(frame, strongest) : NAN;
    stats->mean_excess_delay_ns = delay.first / delay.total - min_offset_ns;
    stats->delay_spread_ns = compute_rms_spread(&delay);
    stats->first_delay_ns = isnan(stats->delay_spread_ns) ? NAN : first->delay_ns;
    stats->first_k_factor_db = isnan(stats->delay_spread_ns) ? NAN : compute_k_factor_db(frame, first);
    if (stats->resolved_fraction < min_resolved_fraction)
        total = doppler.total = NAN;
    compute_circular_stats(&aod, total, strongest->aod_deg, &stats->mean_aod_deg, &stats->asd_deg);
    compute_circular_stats(&aoa, total, strongest->aoa_deg, &stats->mean_aoa_deg, &stats->asa_deg);
    compute_circular_stats(&eod, total, strongest->eod_deg, &stats->mean_eod_deg, &stats->zsd_deg);
    compute_circular_stats(&eoa, total, strongest->eoa_deg, &stats->mean_eoa_deg, &stats->zsa_deg);
    stats->mean_doppler_hz = strongest->doppler_hz + doppler.first / total;
    stats->doppler_spread_hz = compute_rms_spread(&doppler);
}

size_t bp_frame_length(const bp_path *paths, size_t path_count) {
    size_t length = 0;
    while (length < path_count && paths[length].frame == paths->frame)
        length++;
    return length;
}

size_t bp_stats_compute(const bp_settings *settings, const bp_path *paths, size_t path_count,
                        bp_stats *stats) {
    double range_db = bp_settings_number(settings, "dynamic-range"); /* NaN excludes no path */
    bool is_absolute = bp_settings_flag(settings, "absolute");
    size_t frame_count = 0;
    for (size_t offset = 0, length; offset < path_count; offset += length) {
        length = bp_frame_length(paths + offset, path_count - offset);
        frame_paths frame = {paths + offset, paths + offset + length, .strongest = paths + offset};
        for (const bp_path *path = frame.paths; path < frame.end; path++)
            frame.strongest = path->power_db > frame.strongest->power_db ? path : frame.strongest;
        frame.min_power_db = frame.strongest->power_db - range_db;
        if (isnan(range_db) && frame.strongest->unresolved_power > 0)
            frame.unresolved_power =
                frame.strongest->unresolved_power * bp_from_decibels(-frame.strongest->power_db);
        stats[frame_count] = (bp_stats){.frame = frame.paths->frame};
        compute_frame_stats(&frame, is_absolute, &stats[frame_count++]);
    }
    return frame_count;
}

void bp_stats_get_warnings(const bp_stats *stats, bp_frame_warnings *warnings) {
    warnings->count = 0;
    if (stats->outcome == BP_FRAME_AMBIGUOUS)
        bp_add_frame_warning(warnings, BP_WARNING_AMBIGUOUS,
                             "the delays wrap around their period, and the order of the paths is ambiguous; "
                             "if the sounder is synchronised, give --absolute");
    if (stats->resolved_fraction < min_resolved_fraction)
        bp_add_frame_warning(warnings, BP_WARNING_UNRESOLVED_POWER,
                             "the paths hold only %.0f%% of the channel's power, so the angle and Doppler "
                             "statistics are omitted; give --dynamic-range for those of the paths alone",
                             100 * stats->resolved_fraction);
}

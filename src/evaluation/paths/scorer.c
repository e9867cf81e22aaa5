#include "evaluation/paths/scorer.h"

#include "channel/channel.h"
#include "paths/search/parameter_grid.h"

/* The paper's grid steps, used when the settings define no link. */
constexpr double default_distance_step_m = 0.05;
constexpr double default_doppler_step_hz = 1;

static double get_number_or(const bp_settings *settings, const char *name, double default_value) {
    return bp_settings_has(settings, name) ? bp_settings_number(settings, name) : default_value;
}

bp_status bp_scorer_create(const bp_settings *settings, bp_arena *arena, bp_scorer **scorer,
                           bp_error *error) {
    bp_scorer *created = *scorer = BP_NEW(arena, bp_scorer, 1);
    BP_TRY(bp_arena_status(arena, error));
    bp_grid_steps steps = {get_number_or(settings, "distance-step", default_distance_step_m),
                           .doppler_hz = get_number_or(settings, "doppler-step", default_doppler_step_hz)};
    double range_m[2] = {NAN, NAN};
    bp_settings_range(settings, "distance", range_m);
    created->span_m = range_m[1] - range_m[0];
    if (bp_settings_has(settings, "freq")) {
        bp_shape shape = {4, {(size_t)bp_settings_number(settings, "times")}};
        BP_TRY(bp_channel_create(settings, &shape, &created->channel, error));
        if (!bp_arena_adopt(arena, created->channel, bp_release_channel))
            return bp_out_of_memory(error);
        const bp_link *link = &created->channel->link;
        bp_parameter_grid grid;
        bp_parameter_grid_create(&grid, link, settings);
        steps = grid.steps;
        created->span_m = link->band.range_m[1] - link->band.range_m[0];
    }
    for (int quantity = BP_AOD; quantity <= BP_EOA; quantity++)
        created->steps[quantity] = bp_settings_number(settings, "angle-step");
    created->steps[BP_DISTANCE] = steps.distance_m;
    created->steps[BP_DOPPLER] = steps.doppler_hz;
    created->tolerance = bp_settings_number(settings, "tolerance");
    return BP_OK;
}

/* Fills in the derived fields of `paths`. Returns their mean power per sample, or NaN without a link. */
static double complete_paths(const bp_scorer *scorer, bp_path *paths, size_t count) {
    bp_channel *channel = scorer->channel;
    for (bp_path *path = paths; path < paths + count; path++)
        if (channel)
            bp_channel_complete(channel, path);
        else if (isnan(path->distance_m))
            path->distance_m = path->delay_ns / BP_NANOSECONDS_PER_METRE;
    if (!channel)
        return NAN;
    bp_channel_render(channel, paths, count);
    return bp_channel_compute_power(channel);
}

bp_status bp_scorer_prepare_truth(bp_scorer *scorer, bp_true_frame *truth, double snr_db, bp_error *error) {
    truth->power = complete_paths(scorer, truth->paths, truth->count);
    if (scorer->channel && !isnan(snr_db))
        return bp_channel_bound(scorer->channel, truth->paths, truth->count,
                                truth->power / bp_from_decibels(snr_db), error);
    for (size_t i = 0; i < truth->count * BP_QUANTITY_COUNT; i++)
        *bp_get_quantity_std(&truth->paths[i / BP_QUANTITY_COUNT], (int)(i % BP_QUANTITY_COUNT)) = NAN;
    return BP_OK;
}

static double wrap_difference(int quantity, double difference) {
    return quantity == BP_AOD || quantity == BP_AOA ? remainder(difference, 360) : difference;
}

/* Squared distance between two paths in grid steps; infinity if `estimate` is not a hit. */
static double compute_distance(const bp_scorer *scorer, bp_path *truth, bp_path *estimate) {
    double sum = 0;
    for (int quantity = 0; quantity < BP_QUANTITY_COUNT; quantity++) {
        double step = scorer->steps[quantity], expected = *bp_get_quantity(truth, quantity),
               actual = *bp_get_quantity(estimate, quantity);
        if (step == 0 || isnan(expected) || isnan(actual))
            continue;
        if (!(fabs(wrap_difference(quantity, step * (rint(actual / step) - rint(expected / step)))) <
              step * (scorer->tolerance + 0.5)))
            return INFINITY;
        sum += bp_square(wrap_difference(quantity, actual - expected) / step);
    }
    return sum;
}

/* Kuhn's augmenting-path step for maximum bipartite matching. Matches true path `index` to the nearest free
 * estimate, or else to one whose true path can be rematched. The search started at true path `root`.
 * Estimates visited by a failed search cannot be on any later augmenting path, so they are skipped. */
static bool augment_matching(bp_scorer *scorer, bp_path *truth, int index, int root, bp_path *estimates,
                             int estimate_count) {
    int best = -1;
    double min_distance = INFINITY;
    for (int i = 0; i < estimate_count; i++) {
        double distance =
            scorer->estimate_match[i] < 0 ? compute_distance(scorer, &truth[index], &estimates[i]) : INFINITY;
        best = distance < min_distance ? i : best;
        min_distance = bp_min(distance, min_distance);
    }
    for (int i = 0; i < estimate_count && best < 0; i++) {
        int previous_root = scorer->visited_by[i];
        if ((previous_root >= 0 && scorer->truth_match[previous_root] < 0) ||
            isinf(compute_distance(scorer, &truth[index], &estimates[i])))
            continue;
        scorer->visited_by[i] = root;
        best = augment_matching(scorer, truth, scorer->estimate_match[i], root, estimates, estimate_count)
                   ? i
                   : -1;
    }
    if (best >= 0) {
        scorer->estimate_match[best] = index;
        scorer->truth_match[index] = best;
    }
    return best >= 0;
}

static void match_paths(bp_scorer *scorer, const bp_true_frame *truth, bp_path *estimates,
                        size_t estimate_count) {
    for (size_t i = 0; i < estimate_count; i++)
        scorer->estimate_match[i] = scorer->visited_by[i] = -1;
    for (int index = 0; index < (int)truth->count; index++) {
        scorer->truth_match[index] = -1;
        augment_matching(scorer, truth->paths, index, index, estimates, (int)estimate_count);
    }
}

/* Squared angular multipath component distance (equation 8): (|du_tx|^2 + |du_rx|^2) / 4, where du is the
 * difference of two unit vectors. */
static double compute_squared_angular_mcd(bp_path *truth, bp_path *estimate) {
    double sum = 0;
    for (int azimuth = BP_AOD; azimuth <= BP_AOA; azimuth += 2) {
        double angles[2][2], u[2][3];
        for (int i = 0; i < 2; i++) {
            double expected = *bp_get_quantity(truth, azimuth + i),
                   actual = *bp_get_quantity(estimate, azimuth + i);
            angles[0][i] = isnan(expected + actual) ? 0 : bp_radians(expected);
            angles[1][i] = isnan(expected + actual) ? 0 : bp_radians(actual);
        }
        for (int side = 0; side < 2; side++)
            bp_compute_unit_vector(angles[side][BP_AZIMUTH], angles[side][BP_ELEVATION], u[side]);
        for (int i = 0; i < 3; i++)
            sum += bp_square(u[0][i] - u[1][i]);
    }
    return sum / 4;
}

/* Whether every bound is within one grid step. Near the hit tolerance, counting only hits would censor the
 * larger errors. */
static bool is_well_bounded(const bp_scorer *scorer, bp_path *truth) {
    for (int quantity = 0; quantity < BP_QUANTITY_COUNT; quantity++)
        if (!(*bp_get_quantity_std(truth, quantity) <= scorer->steps[quantity]))
            return false;
    return true;
}

static void accumulate_errors(const bp_scorer *scorer, const bp_true_frame *truth, bp_path *estimates,
                              bp_score_sums *sums) {
    double sum = 0, count = 0;
    for (size_t i = 0; i < truth->count; i++) {
        bp_path *path = &truth->paths[i];
        if (scorer->truth_match[i] < 0 || !is_well_bounded(scorer, path))
            continue;
        sums->bounded_paths++;
        for (int quantity = 0; quantity < BP_QUANTITY_COUNT; quantity++) {
            double bound = *bp_get_quantity_std(path, quantity);
            double error =
                wrap_difference(quantity, *bp_get_quantity(&estimates[scorer->truth_match[i]], quantity) -
                                              *bp_get_quantity(path, quantity));
            if (bound == 0)
                continue;
            sums->squared_errors[quantity] += error * error;
            sums->squared_bounds[quantity] += bound * bound;
            sum += bp_square(error / bound);
            count++;
        }
    }
    bp_ratio_add(&sums->normalised_errors, sum, count);
}

void bp_scorer_add_frame(bp_scorer *scorer, const bp_true_frame *truth, bp_path *estimates,
                         size_t estimate_count, bp_score_sums *sums, double metrics[BP_FRAME_METRIC_COUNT]) {
    double estimated_power = complete_paths(scorer, estimates, estimate_count), hit_count = 0,
           angular_sum = 0, distance_sum = 0;
    match_paths(scorer, truth, estimates, estimate_count);
    for (size_t i = 0; i < truth->count; i++) {
        if (scorer->truth_match[i] < 0)
            continue;
        bp_path *estimate = &estimates[scorer->truth_match[i]];
        hit_count++;
        angular_sum += compute_squared_angular_mcd(&truth->paths[i], estimate);
        /* Equation 9, with the standard deviation of distances uniform over the range. */
        distance_sum += bp_square((estimate->distance_m - truth->paths[i].distance_m) / scorer->span_m) / 12;
    }
    metrics[BP_ANGULAR_MCD] = sqrt(angular_sum / hit_count);
    metrics[BP_DISTANCE_MCD] = sqrt(distance_sum / hit_count);
    metrics[BP_ENERGY_CAPTURED] = estimated_power / truth->power;
    sums->found_paths += (int64_t)estimate_count;
    bp_ratio_add(&sums->hits, hit_count, (double)truth->count);
    bp_ratio_add(&sums->angular, angular_sum, hit_count);
    bp_ratio_add(&sums->distance, distance_sum, hit_count);
    if (truth->power > 0)
        bp_ratio_add(&sums->energy, metrics[BP_ENERGY_CAPTURED], 1);
    accumulate_errors(scorer, truth, estimates, sums);
}

/* Square root of a ratio estimate, with the half-width of its interval by the delta method. */
static void compute_root_mean(const bp_ratio *ratio, double *root, double *half_width) {
    *root = sqrt(bp_ratio_get_mean(ratio));
    *half_width = *root == 0 ? 0 : bp_ratio_get_half_width(ratio) / (2 * *root);
}

bp_path_score bp_compute_path_score(const bp_score_sums *sums) {
    double hit_rate = bp_ratio_get_mean(&sums->hits), variance = bp_ratio_get_variance(&sums->hits);
    bp_path_score score = {.method = "",
                           .paths = NAN,
                           .snr_db = NAN,
                           .frames = (int64_t)sums->hits.frame_count,
                           .true_paths = (int64_t)sums->hits.count_sum,
                           .found_paths = sums->found_paths,
                           .hit_percent = 100 * hit_rate,
                           .gained = NAN,
                           .lost = NAN,
                           .energy_captured = bp_ratio_get_mean(&sums->energy),
                           .energy_captured_ci = bp_ratio_get_half_width(&sums->energy),
                           .bounded_paths = sums->bounded_paths};
    /* Effective sample size: misses within a frame are correlated, so paths are not independent trials. */
    double effective_count = variance > 0 ? bp_min(hit_rate * (1 - hit_rate) / variance, sums->hits.count_sum)
                                          : sums->hits.frame_count;
    bp_compute_wilson_interval(hit_rate, effective_count, &score.hit_low, &score.hit_high);
    score.hit_low *= 100;
    score.hit_high *= 100;
    compute_root_mean(&sums->angular, &score.angular_mcd, &score.angular_mcd_ci);
    compute_root_mean(&sums->distance, &score.distance_mcd, &score.distance_mcd_ci);
    compute_root_mean(&sums->normalised_errors, &score.error_over_crb, &score.error_over_crb_ci);
    const struct {
        int quantity;
        double *rmse, *bound;
    } outputs[] = {{BP_DISTANCE, &score.distance_rmse_m, &score.distance_crb_m},
                   {BP_AOD, &score.aod_rmse_deg, &score.aod_crb_deg},
                   {BP_AOA, &score.aoa_rmse_deg, &score.aoa_crb_deg}};
    for (size_t i = 0; i < BP_COUNT(outputs); i++) {
        double count = sums->squared_bounds[outputs[i].quantity] > 0 ? (double)sums->bounded_paths : NAN;
        *outputs[i].rmse = sqrt(sums->squared_errors[outputs[i].quantity] / count);
        *outputs[i].bound = sqrt(sums->squared_bounds[outputs[i].quantity] / count);
    }
    return score;
}

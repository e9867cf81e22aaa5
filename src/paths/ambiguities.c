/* Plan warnings about ambiguities of the measurement configuration, and about implausible units. */
#include "paths/report.h"
#include <stdio.h>
#include <string.h>

/* Directions with this squared correlation are distinguishable only at high SNR. */
constexpr double min_alias_correlation = 0.97;

static const char *const side_names[2] = {"tx", "rx"};

static void warn_grating_lobes(bp_plan *plan, const bp_estimator *estimator, int side,
                               const bp_steering_scratch *scratch) {
    constexpr int max_test_beams = 24;
    constexpr double endfire_phase = 0.25;
    const bp_search_grid *grid = &estimator->search_grid;
    const bp_link *link = &estimator->link;
    const bp_direction_space *space = &link->sides[side].space;
    size_t count = grid->codebooks[side].count;
    for (size_t beam = 0; beam < count && !link->sides[side].array.pattern;
         beam += 1 + count / max_test_beams) {
        /* Skip directions near endfire, where even half-wavelength spacing has a grating lobe. */
        const bp_direction *direction = &grid->directions[side][beam];
        bp_direction alias;
        if ((bp_uses_cosines(space) &&
             (1 - hypot(direction->point[0], direction->point[1])) * space->rms_phase_rad[0] <
                 endfire_phase) ||
            bp_find_direction_alias(grid, side, direction, scratch, &alias) < min_alias_correlation ||
            bp_compute_excess_phase(space, &alias) > 0)
            continue;
        double angles[2], alias_angles[2];
        bp_compute_angles(space, direction->u, angles);
        bp_compute_angles(space, alias.u, alias_angles);
        bp_plan_add_warning(
            plan, BP_WARNING_GRATING_LOBES,
            "the %s array has aliases (grating lobes), because its spacing exceeds half a wavelength: "
            "azimuth,elevation %.1f,%.1f is ambiguous with %.1f,%.1f. %s; narrow --%s to select one",
            side_names[side], bp_degrees(angles[0]), bp_degrees(angles[1]), bp_degrees(alias_angles[0]),
            bp_degrees(alias_angles[1]),
            link->has_delay ? "Only the bandwidth resolves them" : "The one nearer to broadside is reported",
            side == BP_TX ? "aod" : "aoa");
        return;
    }
}

/* Describes the cone or mirror ambiguity of a linear or planar array. `text` is empty if there is none. */
static void describe_mirror(const bp_link_side *side, char text[BP_MESSAGE_SIZE]) {
    const bp_direction_space *space = &side->space;
    const double *n = space->basis[2], length = sqrt(bp_dot3(n, n));
    text[0] = '\0';
    if (!bp_uses_cosines(space) || side->array.pattern)
        return;
    const char *ambiguity = side->array.rank == 1
                                ? "a line, so directions on a cone around its axis are ambiguous"
                                : "flat, so a direction is ambiguous with its mirror image";
    if (space->covers_front || space->has_mirror_ambiguity)
        snprintf(text, BP_MESSAGE_SIZE, "%s; the one toward (%.2g, %.2g, %.2g) is reported", ambiguity,
                 round(100 * n[0] / length) / 100 + 0.0, round(100 * n[1] / length) / 100 + 0.0,
                 round(100 * n[2] / length) / 100 + 0.0);
    else
        snprintf(text, BP_MESSAGE_SIZE, "%s; the one in the search range is reported", ambiguity);
}

static void warn_mirror_ambiguity(bp_plan *plan, const bp_link *link) {
    char texts[2][BP_MESSAGE_SIZE];
    for (int side = 0; side < 2; side++)
        describe_mirror(&link->sides[side], texts[side]);
    bool are_equal = strcmp(texts[BP_TX], texts[BP_RX]) == 0;
    for (int side = are_equal; side < 2; side++)
        if (texts[side][0])
            bp_plan_add_warning(plan, BP_WARNING_MIRROR_AMBIGUITY, "%s%s array is %s",
                                are_equal ? "each" : "the ", are_equal ? "" : side_names[side], texts[side]);
}

static void warn_aliasing(bp_plan *plan, const bp_link *link) {
    const bp_band *band = &link->band;
    double period_m = bp_band_get_period_m(band);
    if (band->on_grid && band->range_m[1] - band->range_m[0] > 0.999 * period_m)
        bp_plan_add_warning(
            plan, BP_WARNING_DELAY_ALIASING,
            "the tone spacing makes distances %.6g m apart look alike; those from %.4g to %.6g m "
            "are reported%s",
            period_m, band->range_m[0], band->range_m[1],
            band->range_was_truncated ? ", a shorter range than --distance requests" : "");
    if (link->doppler_wraps && (link->doppler_hz[1] - link->doppler_hz[0]) * link->interval_s > 1.001)
        bp_plan_add_warning(
            plan, BP_WARNING_DOPPLER_ALIASING,
            "Doppler shifts %.6g Hz apart look alike, and --doppler spans more than that period",
            1 / link->interval_s);
}

/* A lower frequency suggests a value in GHz or MHz that was passed as Hz. */
static void warn_implausible_units(bp_plan *plan, const bp_band *band) {
    constexpr double min_plausible_hz = 1e6;
    if (band->input_centre_hz < min_plausible_hz)
        bp_plan_add_warning(
            plan, BP_WARNING_IMPLAUSIBLE_UNITS,
            "the centre frequency is only %g Hz; --freq and --carrier are in hertz, so 5.2 GHz is 5.2e9",
            band->input_centre_hz);
}

void bp_add_ambiguity_warnings(bp_plan *plan, const bp_estimator *estimator) {
    bp_steering_scratch scratch;
    bp_steering_scratch_create(&scratch, &estimator->search_grid, &plan->arena);
    warn_implausible_units(plan, &estimator->link.band);
    warn_mirror_ambiguity(plan, &estimator->link);
    for (int side = 0; side < 2 && !plan->arena.failed; side++)
        warn_grating_lobes(plan, estimator, side, &scratch);
    warn_aliasing(plan, &estimator->link);
}

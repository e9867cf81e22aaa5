/* Warnings about a beam plan and about its frames. */
#include "beam/report.h"

#include "core/text.h"
#include <string.h>

constexpr int max_listed = 8;

/* A mask or quantisation loss of more than half the SINR indicates a conflict with the nulls. */
constexpr double warning_threshold_db = 3;
/* A lobe within 1 dB of the main lobe is a grating lobe. */
constexpr double grating_lobe_ratio = 0.8;

static void format_grating_lobes(const bp_beam_constraints *constraints, const double complex *excitations,
                                 char text[BP_MESSAGE_SIZE]) {
    const bp_lobe *lobes;
    size_t count = bp_find_sidelobes(constraints, excitations, grating_lobe_ratio, &lobes), listed_count = 0;
    for (size_t i = 0; i < count && listed_count < max_listed; i++) {
        if (lobes[i].power < grating_lobe_ratio * bp_square(constraints->max_gain))
            continue;
        double u[3];
        bp_unproject(&constraints->space, lobes[i].point, u);
        bp_append_message(text, "%s%.1f", listed_count++ ? " and " : "", bp_degrees(bp_compute_azimuth(u)));
        if (fabs(u[2]) > 1e-3)
            bp_append_message(text, ",%.1f", bp_degrees(bp_compute_elevation(u)));
    }
}

bp_status bp_warn_of_grating_lobes(bp_plan *plan, const bp_beam_model *model, bp_error *error) {
    const bp_pointing *look = model->looks.items;
    bp_pattern_mask mask = model->mask;
    memcpy(mask.mainlobe_radius, mask.first_null, sizeof mask.mainlobe_radius);
    bp_arena arena = {};
    bp_beam_constraints constraints;
    bp_constraints_create(&constraints, &model->manifold, &mask, &arena);
    double complex *excitations = BP_NEW(&arena, double complex, model->manifold.element_count);
    bp_status status = bp_arena_status(&arena, error);
    char grating_lobes[BP_MESSAGE_SIZE] = "";
    if (status == BP_OK) {
        bp_constraints_set_look(&constraints, look->u, nullptr);
        bp_steer_taper(&constraints, constraints.steering, excitations);
        format_grating_lobes(&constraints, excitations, grating_lobes);
    }
    if (*grating_lobes)
        bp_plan_add_warning(plan, BP_WARNING_GRATING_LOBES,
                            "the array cannot distinguish the look direction %g,%g from its aliases (grating "
                            "lobes) at %s: a source there is treated as the desired one and cannot be nulled",
                            look->azimuth_deg, look->elevation_deg, grating_lobes);
    bp_arena_free(&arena);
    return status;
}

static void add_mask_warning(const bp_beam_model *model, const bp_beam_summary *summary,
                             bp_frame_warnings *warnings) {
    double mask_db = 2 * bp_decibels(model->mask.max_sidelobe_level);
    if (summary->report.outcome == BP_FRAME_MASK_NOT_MET) {
        char *text =
            bp_add_frame_warning(warnings, BP_WARNING_MASK_NOT_MET,
                                 "the sidelobe mask of %.4g dB was not met: the peak sidelobe is %.2f dB",
                                 mask_db, summary->peak_sidelobe_db);
        if (summary->mask_cost_db >= 0)
            bp_append_message(text, ", and reaching that level costs %.1f dB of SINR", summary->mask_cost_db);
    } else if (summary->mask_cost_db > warning_threshold_db) {
        bp_add_frame_warning(warnings, BP_WARNING_MASK_COST,
                             "%s: keeping sidelobes under %.4g dB costs %.1f dB of SINR",
                             summary->interferer_count > 0 ? "the mask and the nulls cannot both be met"
                                                           : "the mask is hard to meet",
                             mask_db, summary->mask_cost_db);
    }
}

/* A broadened null extends width / 2 to each side, and lowers the gain for about as far again. */
static bool is_null_near_look(const bp_beam_model *model, const bp_beam_summary *summary,
                              int64_t interferer) {
    const bp_array *array = &model->manifold.array;
    double look[3], u[3], distance = 0;
    bp_compute_unit_vector(bp_radians(summary->look_az_deg), bp_radians(summary->look_el_deg), look);
    bp_compute_unit_vector(bp_radians(summary->interferer_az_deg.values[interferer]),
                           bp_radians(summary->interferer_el_deg.values[interferer]), u);
    for (int axis = 0; axis < array->rank; axis++)
        distance = bp_max(distance, fabs(bp_dot3(u, array->axes[axis]) - bp_dot3(look, array->axes[axis])));
    return distance < model->nulls.width;
}

static void add_null_width_warning(const bp_beam_model *model, const bp_beam_summary *summary,
                                   bp_frame_warnings *warnings) {
    for (int64_t i = 0; summary->look_gain_db < -warning_threshold_db && i < summary->interferer_az_deg.count;
         i++)
        if (is_null_near_look(model, summary, i)) {
            bp_add_frame_warning(
                warnings, BP_WARNING_NULL_IN_MAIN_LOBE,
                "--null-width spreads the null at azimuth %.1f into the beam, whose gain is %.1f dB",
                summary->interferer_az_deg.values[i], summary->look_gain_db);
            return;
        }
}

static void add_element_warning(bp_warning_code code, const char *description, const bp_list *elements,
                                int64_t count, bp_frame_warnings *warnings) {
    if (count == 0)
        return;
    char *text = bp_add_frame_warning(warnings, code, "%s: element%s", description, count > 1 ? "s" : "");
    for (int64_t i = 0; i < count && i < max_listed; i++)
        bp_append_message(text, "%s %.0f", i ? "," : "", elements->values[i]);
    if (count > max_listed)
        bp_append_message(text, " and %lld more", (long long)(count - max_listed));
}

static const struct {
    bp_outcome status;
    const char *message;
} diagnoses[] = {
    [BP_BEAM_CONSISTENT] = {BP_FRAME_OK, ""},
    [BP_BEAM_UNCONNECTED_INPUTS] =
        {BP_FRAME_MODEL_MISMATCH,
         "elements 15 dB or more below the strongest one have no signal in common with any other; connect "
         "their antennas, or remove them from the input and from --array"},
    [BP_BEAM_NO_PLANE_WAVE] =
        {BP_FRAME_MODEL_MISMATCH,
         "the sources are not plane waves on --array, as with uncalibrated channels or channels in the wrong "
         "order; measure a known source and give it as --reference"},
    [BP_BEAM_UNCERTAIN_SINR] =
        {BP_FRAME_MODEL_MISMATCH,
         "the sources' responses differ from those of --array, which limits the SINR and leaves sinr_db "
         "uncertain by about 3 dB or more; give measured responses with --pattern"},
    [BP_BEAM_TOO_MANY_SOURCES] = {BP_FRAME_AMBIGUOUS,
                                  "there are more sources than the array can resolve, so the desired one is "
                                  "assumed to be exactly at --look; use more elements"},
    [BP_BEAM_SOURCE_LIMIT] = {BP_FRAME_AMBIGUOUS,
                              "there are more than 32 sources, which is the limit of the estimate; record "
                              "the interference alone and use --method direct"},
    [BP_BEAM_TOO_FEW_SNAPSHOTS] = {BP_FRAME_AMBIGUOUS,
                                   "there are hardly more snapshots than sources, and no source was found "
                                   "within --look-tolerance; use longer frames"},
    [BP_BEAM_SOURCE_NEAR_TOLERANCE] = {BP_FRAME_AMBIGUOUS,
                                       "a source just outside --look-tolerance was nulled, and may be the "
                                       "desired one; if it is, correct --look or increase --look-tolerance"},
};

bp_outcome bp_get_diagnosis_status(bp_beam_diagnosis diagnosis) { return diagnoses[diagnosis].status; }

static void add_diagnosis_warning(bp_beam_diagnosis diagnosis, bp_frame_warnings *warnings) {
    if (diagnosis != BP_BEAM_CONSISTENT)
        bp_add_frame_warning(warnings,
                             diagnoses[diagnosis].status == BP_FRAME_AMBIGUOUS ? BP_WARNING_AMBIGUOUS
                                                                               : BP_WARNING_MODEL_MISMATCH,
                             "%s", diagnoses[diagnosis].message);
}

void bp_add_beam_warnings(const void *model, const void *report, bp_frame_warnings *warnings) {
    const bp_beam_summary *summary = report;
    add_diagnosis_warning(summary->diagnosis, warnings);
    add_mask_warning(model, summary, warnings);
    add_null_width_warning(model, summary, warnings);
    if (summary->shifter_cost_db > warning_threshold_db)
        bp_add_frame_warning(warnings, BP_WARNING_QUANTISATION_COST,
                             "the shifters are too coarse for %s, which costs %.1f dB of SINR",
                             ((const bp_beam_model *)model)->mask.max_sidelobe_level > 0
                                 ? "the mask and the nulls together"
                                 : "the nulls",
                             summary->shifter_cost_db);
    add_element_warning(BP_WARNING_DEAD_INPUTS, "dead and excluded", &summary->dead_elements,
                        summary->dead_count, warnings);
    add_element_warning(BP_WARNING_INVERTED_ELEMENTS,
                        "apparent phase error of 180 degrees (see --calibration)",
                        &summary->inverted_elements, summary->inverted_elements.count, warnings);
}

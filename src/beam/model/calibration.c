#include "beam/model/calibration.h"

#include "beam/model/pointings.h"
#include "core/option.h"
#include <beampath/beam.h>
#include <string.h>

constexpr int power_iterations = 12;
constexpr double max_gain_db = 120;
/* Minimum fraction of the power of --reference in its dominant singular vector. */
constexpr double min_dominant_fraction = 0.5;

bp_status bp_convert_gain_row(const char *name, size_t row, const double values[2], double complex *gain,
                              bp_error *error) {
    *gain = pow(10, values[0] / 20) * bp_cis(bp_radians(values[1]));
    if (fabs(values[0]) > max_gain_db)
        return bp_fail(error, BP_ERROR_DATA, "--%s: row %zu has a gain of %g dB; the limit is +-%g dB", name,
                       row, values[0], max_gain_db);
    return BP_OK;
}

bp_status bp_apply_gain_table(const bp_settings *settings, const char *name, size_t element_count,
                              double complex *gains, bp_error *error) {
    const bp_values *table = bp_settings_values(settings, name);
    if (table && table->shape.size[0] != element_count)
        return bp_fail(error, BP_ERROR_DATA, "--%s has %zu rows but --array has %zu elements", name,
                       table->shape.size[0], element_count);
    for (size_t n = 0; table && n < element_count; n++) {
        double complex gain;
        BP_TRY(bp_convert_gain_row(name, n, (const double *)table->data + 2 * n, &gain, error));
        gains[n] *= gain;
    }
    return BP_OK;
}

/* Dominant left singular vector of `samples` (count x snapshot_count) by power iteration, starting from the
 * snapshot with the largest entry. Returns its fraction of the total power. */
static double compute_dominant_vector(size_t count, size_t snapshot_count, const double complex *samples,
                                      double complex *response) {
    double complex next[BP_BEAM_MAX_ELEMENTS] = {};
    size_t peak_index = 0;
    for (size_t i = 0; i < count * snapshot_count; i++)
        peak_index = bp_power(samples[i]) > bp_power(samples[peak_index]) ? i : peak_index;
    for (size_t n = 0; n < count; n++)
        next[n] = samples[n * snapshot_count + peak_index % snapshot_count];
    double captured_power = 0;
    for (int iteration = 0; iteration < power_iterations; iteration++) {
        double scale = 1 / sqrt(bp_energy(count, next));
        for (size_t n = 0; n < count; n++)
            response[n] = scale * next[n];
        memset(next, 0, count * sizeof *next);
        captured_power = 0;
        for (size_t i = 0; i < snapshot_count; i++) {
            double complex projection = 0;
            for (size_t n = 0; n < count; n++)
                projection += conj(samples[n * snapshot_count + i]) * response[n];
            for (size_t n = 0; n < count; n++)
                next[n] += projection * samples[n * snapshot_count + i];
            captured_power += bp_power(projection);
        }
    }
    return captured_power / bp_energy(count * snapshot_count, samples);
}

static bp_status apply_reference(bp_manifold *manifold, const bp_settings *settings, bp_arena *arena,
                                 bp_error *error) {
    const bp_values *reference = bp_settings_values(settings, "reference");
    const bp_shape *shape = &reference->shape;
    size_t count = manifold->element_count, total = bp_count_shape_elements(shape);
    if (total != count && (shape->rank < 2 || shape->size[shape->rank - 2] != count ||
                           total != count * shape->size[shape->rank - 1]))
        return bp_fail(error, BP_ERROR_DATA,
                       "--reference must have the axes element[,sample], with %zu elements", count);
    bp_pointing_list source;
    BP_TRY(bp_read_pointings(&source, manifold, settings, "reference-direction", arena, error));
    if (source.count != 1)
        return bp_fail(error, BP_ERROR_USAGE, "--reference-direction has %zu directions; expected 1",
                       source.count);
    double complex measured[BP_BEAM_MAX_ELEMENTS], expected[BP_BEAM_MAX_ELEMENTS];
    double fraction = compute_dominant_vector(count, total / count, reference->data, measured);
    if (!isfinite(fraction))
        return bp_fail(error, BP_ERROR_DATA, "--reference is all zero or contains NaN or infinity");
    if (fraction < min_dominant_fraction)
        return bp_fail(error, BP_ERROR_DATA,
                       "--reference needs one dominant source, but the strongest has %.0f%% of the power",
                       100 * fraction);
    bp_compute_response(manifold, manifold->gains, source.items->u, expected);
    double scale = sqrt(bp_energy(count, expected));
    for (size_t n = 0; n < count; n++) {
        if (bp_power(expected[n]) == 0)
            return bp_fail(error, BP_ERROR_DATA,
                           "--reference-direction: the pattern of element %zu is zero there", n);
        manifold->gains[n] = scale * measured[n] / expected[n];
    }
    return BP_OK;
}

bp_status bp_calibrate_manifold(bp_manifold *manifold, const bp_settings *settings, bp_arena *arena,
                                bp_error *error) {
    if (!bp_settings_has(settings, "reference"))
        return bp_apply_gain_table(settings, "calibration", manifold->element_count, manifold->gains, error);
    if (bp_settings_has(settings, "calibration"))
        return bp_fail(error, BP_ERROR_USAGE,
                       "--reference and --calibration both give the elements' gains; give one of them");
    return apply_reference(manifold, settings, arena, error);
}

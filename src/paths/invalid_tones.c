#include "core/error.h"
#include "core/numeric.h"
#include "core/text.h"
#include <beampath/paths.h>
#include <stdlib.h>
#include <string.h>

constexpr double min_relative_power = 3e-3;
constexpr double max_relative_power = 100;

/* With fewer observations per tone, a fade could be mistaken for an invalid tone. */
constexpr int min_observations = 4;
constexpr int min_tones = 8;

/* power[tone] = tone power / median tone power, or NaN if missing or zero. Returns false if all are NaN. */
static bool compute_relative_powers(const bp_complex *frame, size_t channels, size_t tones, double *power,
                                    double *sorted) {
    memset(power, 0, tones * sizeof *power);
    for (size_t i = 0; i < channels * tones; i += tones)
        for (size_t k = 0; k < tones; k++)
            power[k] += isfinite(bp_power(frame[i + k])) ? bp_power(frame[i + k]) : 0;
    size_t count = 0;
    for (size_t k = 0; k < tones; k++)
        if (power[k] > 0)
            sorted[count++] = power[k];
    qsort(sorted, count, sizeof *sorted, bp_compare_doubles);
    for (size_t k = 0; k < tones; k++)
        power[k] = power[k] > 0 ? power[k] / sorted[count / 2] : NAN;
    return count > 0;
}

bp_status bp_find_junk_tones(const bp_complex *frames, size_t frame_count, const bp_shape *frame_shape,
                             char list[BP_MESSAGE_SIZE], bp_error *error) {
    size_t channels = frame_shape->size[0] * frame_shape->size[1] * frame_shape->size[2],
           tones = frame_shape->size[3];
    list[0] = '\0';
    if (frame_count * channels < min_observations || tones < min_tones)
        return BP_OK;
    double *power = calloc(3 * tones, sizeof *power);
    if (!power)
        return bp_out_of_memory(error);
    double *scratch = power + tones, *outlier_counts = scratch + tones, usable_frames = 0;
    for (size_t frame = 0; frame < frame_count; frame++) {
        usable_frames +=
            compute_relative_powers(frames + frame * channels * tones, channels, tones, power, scratch);
        for (size_t k = 0; k < tones; k++)
            outlier_counts[k] += power[k] < min_relative_power || power[k] > max_relative_power;
    }
    size_t count = 0;
    for (size_t k = 0; k < tones && usable_frames > 0; k++)
        if (outlier_counts[k] == usable_frames)
            scratch[count++] = (double)k;
    bp_format_ranges(scratch, count, list, BP_MESSAGE_SIZE);
    free(power);
    return BP_OK;
}

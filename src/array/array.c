#include "array/array.h"

#include <lapacke.h>
#include <string.h>

/* An RMS extent below this many wavelengths is treated as position error: it resolves no directions. */
constexpr double min_extent_wavelengths = 0.05;

/* Replaces the principal axes by coordinate axes if those span the same line or plane. */
static void align_with_coordinates(bp_array *array, const double covariance[3][3], double min_extent_m) {
    int order[3] = {0, 1, 2}, extended_axis_count = 0;
    for (int i = 0; i < 3; i++) {
        extended_axis_count += covariance[i][i] > min_extent_m * min_extent_m;
        for (int j = i;
             j > 0 && covariance[order[j]][order[j]] > 1.0001 * covariance[order[j - 1]][order[j - 1]]; j--) {
            int swapped = order[j];
            order[j] = order[j - 1];
            order[j - 1] = swapped;
        }
    }
    if (extended_axis_count != array->rank)
        return;
    memset(array->axes, 0, sizeof array->axes);
    for (int i = 0; i < 3; i++) {
        array->axes[i][order[i]] = 1;
        array->rms_extent_m[i] = sqrt(covariance[order[i]][order[i]]);
    }
}

bool bp_array_compute_geometry(bp_array *array, double wavelength_m) {
    double covariance[3][3] = {}, weight = 1.0 / (double)array->count;
    for (int i = 0; i < 3; i++) {
        array->centre[i] = 0;
        for (size_t n = 0; n < array->count; n++)
            array->centre[i] += weight * array->positions[n][i];
    }
    for (size_t n = 0; n < array->count; n++)
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++)
                covariance[i][j] += weight * (array->positions[n][i] - array->centre[i]) *
                                    (array->positions[n][j] - array->centre[j]);

    double vectors[3][3], variances[3], work[16];
    memcpy(vectors, covariance, sizeof vectors);
    if (LAPACKE_dsyev_work(LAPACK_COL_MAJOR, 'V', 'U', 3, vectors[0], 3, variances, work, BP_COUNT(work)) !=
            0 ||
        !isfinite(variances[0] + variances[1] + variances[2]))
        return false;
    /* For a small array the tolerance is relative to its own extent. */
    double min_extent_m = bp_min(min_extent_wavelengths * wavelength_m, 0.1 * sqrt(bp_max(variances[2], 0)));
    min_extent_m = bp_max(min_extent_m, 1e-6 * wavelength_m);
    array->rank = 0;
    for (int i = 0; i < 3; i++) {
        memcpy(array->axes[i], vectors[2 - i], sizeof array->axes[i]);
        array->rms_extent_m[i] = sqrt(bp_max(variances[2 - i], 0));
        array->rank += array->rms_extent_m[i] > min_extent_m;
    }
    align_with_coordinates(array, covariance, min_extent_m);
    return true;
}

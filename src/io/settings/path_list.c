/* Reads, validates and sorts a path list written by `beampath paths` or another tool. */
#include "core/numeric.h"
#include "io/file.h"
#include <beampath/io.h>
#include <beampath/paths.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int compare_frame_and_power(const void *a, const void *b) {
    const bp_path *left = a, *right = b;
    if (left->frame != right->frame)
        return left->frame > right->frame ? 1 : -1;
    if (left->power_db != right->power_db)
        return left->power_db < right->power_db ? 1 : -1;
    return (left->path > right->path) - (left->path < right->path);
}

/* Rejects missing values in column `name`, which would silently displace the path. */
static bp_status check_finite(const bp_rows_file *file, const char *name, bp_error *error) {
    const bp_column *column = bp_path_columns()->column;
    while (strcmp(column->name, name) != 0)
        column++;
    for (size_t i = 0; i < file->count; i++) {
        double value = 0;
        memcpy(&value, (const char *)file->rows + i * sizeof(bp_path) + column->offset, sizeof value);
        if (!isfinite(value))
            return bp_fail(error, BP_ERROR_DATA, "path %zu of the list has no finite %s", i + 1, name);
    }
    return BP_OK;
}

static bp_status check_columns(const bp_rows_file *file, bp_error *error) {
    static const char *const coordinates[] = {"delay_ns", "distance_m", "excess_delay_ns", "aoa_deg",
                                              "aod_deg",  "eoa_deg",    "eod_deg",         "doppler_hz"};
    const bp_columns *columns = bp_path_columns();
    bool has_coordinate = false;
    for (size_t i = 0; i < BP_COUNT(coordinates); i++) {
        if (!bp_rows_have(file, columns, coordinates[i]))
            continue;
        has_coordinate = true;
        BP_TRY(check_finite(file, coordinates[i], error));
    }
    if (!has_coordinate)
        return bp_fail(error, BP_ERROR_DATA, "expected a column such as delay_ns, distance_m or aoa_deg");
    if (!bp_rows_have(file, columns, "gain_re") && !bp_rows_have(file, columns, "gain_im"))
        return BP_OK;
    BP_TRY(check_finite(file, "gain_re", error));
    return check_finite(file, "gain_im", error);
}

static bp_status check_elevation(const bp_path *path, double elevation_deg, const char *side,
                                 bp_error *error) {
    constexpr double rounding_deg = 1e-3; /* as of pi / 2 written with a few digits */
    if (!(fabs(elevation_deg) > 90 + rounding_deg))
        return BP_OK;
    return bp_fail(error, BP_ERROR_DATA,
                   "a path of frame %" PRId64 " has e%s_deg %g; expected an elevation from -90 to 90. If the "
                   "column is a zenith angle, name it z%s_deg in a CSV file",
                   path->frame, side, elevation_deg, side);
}

static bp_status derive_missing_fields(bp_path *path, bp_error *error) {
    if (isnan(path->delay_ns))
        path->delay_ns = path->distance_m * BP_NANOSECONDS_PER_METRE;
    if (isnan(path->power_db))
        path->power_db = 2 * bp_decibels(hypot(path->gain_re, path->gain_im));
    if (path->power_db < INFINITY)
        return BP_OK;
    return bp_fail(error, BP_ERROR_DATA,
                   "a path of frame %" PRId64 " has neither a finite power_db nor gain_re and gain_im",
                   path->frame);
}

bp_status bp_paths_put_in_order(const bp_rows_file *file, bp_error *error) {
    bp_path *paths = file->rows;
    bool is_sorted = true, is_numbered = bp_rows_have(file, bp_path_columns(), "path");
    BP_TRY(check_columns(file, error));
    for (size_t i = 0; i < file->count; i++) {
        BP_TRY(check_elevation(&paths[i], paths[i].eoa_deg, "oa", error));
        BP_TRY(check_elevation(&paths[i], paths[i].eod_deg, "od", error));
        BP_TRY(derive_missing_fields(&paths[i], error));
        is_sorted &= i == 0 || compare_frame_and_power(&paths[i - 1], &paths[i]) <= 0;
    }
    if (!is_sorted)
        qsort(paths, file->count, sizeof *paths, compare_frame_and_power);
    for (size_t i = 1; i < file->count && !is_numbered; i++)
        paths[i].path = paths[i].frame == paths[i - 1].frame ? paths[i - 1].path + 1 : 0;
    return BP_OK;
}

bp_status bp_paths_read(const char *path, bp_rows_file *file, bp_error *error) {
    BP_TRY(bp_rows_read(path, bp_path_columns(), file, error));
    bp_status status = bp_paths_put_in_order(file, error);
    if (status != BP_OK) {
        free(file->rows);
        *file = (bp_rows_file){};
    }
    return bp_blame(error, status, bp_get_input_name(path));
}

/* Measured complex element patterns, interpolated with Catmull-Rom splines. */
#ifndef BP_ARRAY_PATTERN_H
#define BP_ARRAY_PATTERN_H

#include "core/arena.h"
#include <beampath/settings.h>
#include <complex.h>

struct bp_array;
typedef struct bp_pattern bp_pattern;

/* The options `name`, `name`-grid and `name`-origin. */
// clang-format off
#define BP_PATTERN_OPTIONS(name) \
    {name, BP_OPTION_ARRAY, "FILE", \
     .help = "complex element patterns, with axes element[,freq][,elevation],azimuth"}, \
    {name "-grid", BP_OPTION_TEXT, "AZ0:AZ1[,EL0:EL1][,F0:F1]", \
     .help = "first and last value of each evenly spaced axis of --" name ", in degrees and Hz"}, \
    {name "-origin", BP_OPTION_CHOICE, "element|array", .fallback = "element", \
     .help = "the point that the phases of --" name " refer to"}
// clang-format on

/* Sets array->pattern from the options above, if `name` is set. */
bp_status bp_pattern_attach(struct bp_array *array, const bp_settings *settings, const char *name,
                            bp_arena *arena, bp_error *error);

/* A uniform sampling axis. An absent axis has count 1, and the pattern is constant along it. Coordinates
 * outside the axis are clamped, except that an azimuth axis spanning 360 degrees wraps. */
typedef struct bp_pattern_axis {
    size_t count;
    double first, step; /* radians or hertz */
} bp_pattern_axis;

typedef struct bp_pattern_grid {
    bp_pattern_axis azimuth, elevation, freq;
    bool wraps;
} bp_pattern_grid;

const bp_pattern_grid *bp_pattern_get_grid(const bp_pattern *pattern);

static inline double bp_pattern_get_coordinate(const bp_pattern_axis *axis, size_t index) {
    return axis->first + axis->step * (double)index;
}

/* Writes each element's response, without the phase of its position, and its derivatives per radian. Each
 * output has shape (element); the derivatives may be nullptr. */
void bp_pattern_interpolate(const bp_pattern *pattern, double azimuth_rad, double elevation_rad,
                            double freq_hz, double complex *value, double complex *azimuth_derivative,
                            double complex *elevation_derivative);

/* pattern(freq_hz) = sum of weights[i] pattern(measured frequency with index knots[i]). */
void bp_pattern_compute_freq_weights(const bp_pattern *pattern, double freq_hz, size_t knots[4],
                                     double weights[4]);

#endif

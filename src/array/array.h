/* An antenna array: element positions, principal axes and optional element patterns. */
#ifndef BP_ARRAY_ARRAY_H
#define BP_ARRAY_ARRAY_H

#include "array/direction.h"
#include "array/pattern.h"
#include "core/numeric.h"

constexpr int BP_MAX_ELEMENTS = 4096;

typedef struct bp_array {
    size_t count;
    double (*positions)[3]; /* metres */
    double centre[3];       /* mean of the positions */
    double *offsets[3];     /* (axis, element): metres from the centre, padded to BP_MAX_LANES */
    const struct bp_steering_kernels *kernels;
    size_t rows, cols; /* of a "ura"; otherwise 1 and count */

    /* Geometric rank: 0 for a point, 1 a line, 2 a plane, 3 a volume. Deviations under 0.05 wavelengths, as
     * in measured positions, are ignored. */
    int rank;
    double axes[3][3];      /* principal axes by decreasing extent; coordinate axes where possible */
    double rms_extent_m[3]; /* RMS distance from the centre along each axis */

    const bp_pattern *pattern; /* nullptr for isotropic elements */
} bp_array;

/* The option that describes an array. */
#define BP_ARRAY_OPTION(option_name, option_help)                                                            \
    {option_name,           BP_OPTION_TABLE,    "ARRAY",                                                     \
     .help = (option_help), .columns = "x,y,z", .is_inline = bp_array_is_inline}

/* Whether `text` has the prefix of ula:N[:S], ura:ROWSxCOLS[:S], uca:N:RADIUS or line:Y0,Y1,... */
bool bp_array_is_inline(const char *text);

typedef struct bp_array_summary {
    size_t count;
    bool in_metres; /* otherwise in wavelengths */
} bp_array_summary;

/* Parses the element count and length unit of the array in option `name`. Needs no wavelength. */
bp_status bp_array_parse_summary(const bp_settings *settings, const char *name, bp_array_summary *summary,
                                 bp_error *error);

/* Builds the array in option `name`, or one element at the origin if it is not set. It has no pattern. */
bp_status bp_array_create(bp_array *array, const bp_settings *settings, const char *name, double wavelength_m,
                          bp_arena *arena, bp_error *error);

/* Principal component analysis of `positions`: sets `centre`, `rank`, `axes` and `rms_extent_m`. Returns
 * false if their covariance overflows. */
[[nodiscard]] bool bp_array_compute_geometry(bp_array *array, double wavelength_m);

/* Whether the array resolves the full sphere, with no front-back ambiguity. */
static inline bool bp_array_resolves_sphere(const bp_array *array) {
    return array->rank == 3 || (array->rank == 0 && array->pattern);
}

/* The number of direction coordinates that it measures: 1 for a line, otherwise 2. */
static inline size_t bp_array_count_dimensions(const bp_array *array) {
    return array->rank == 2 || bp_array_resolves_sphere(array) ? 2 : 1;
}

#endif

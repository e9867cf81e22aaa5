/* Column labels: their names, synonyms and units. */
#ifndef BP_IO_SETTINGS_LABELS_H
#define BP_IO_SETTINGS_LABELS_H

#include <beampath/base.h>

constexpr size_t BP_MAX_LABEL_SIZE = 64;

typedef enum bp_dimension {
    BP_NO_UNIT,
    BP_UNKNOWN_UNIT, /* text in brackets that is not a unit */
    BP_LENGTH,
    BP_WAVELENGTHS,
    BP_DURATION,
    BP_FREQUENCY,
    BP_ANGLE,
    BP_DECIBELS,
    BP_LINEAR_RATIO,
} bp_dimension;

typedef struct bp_unit {
    bp_dimension dimension;
    double factor; /* to metres, seconds, hertz or degrees */
} bp_unit;

/* A label such as "Look azimuth (rad)" or "look_az_rad", in lower case and without its unit. */
typedef struct bp_label {
    char words[BP_MAX_LABEL_SIZE]; /* "look|azimuth" */
    char name[BP_MAX_LABEL_SIZE];  /* "lookazimuth" */
    char stem[BP_MAX_LABEL_SIZE];  /* "azimuth": the name without qualifiers */
    bp_unit unit;
} bp_label;

bp_label bp_parse_label(const char *text, size_t length);

/* Converts a cell x to offset + scale f(x), where f is the identity, 10^(x / 20) or log10(x). */
typedef struct bp_conversion {
    enum { BP_CONVERT_AFFINE, BP_CONVERT_FROM_DECIBELS, BP_CONVERT_TO_DECIBELS } function;
    double scale, offset;
    bool is_in_wavelengths; /* a length that remains in wavelengths */
} bp_conversion;

double bp_convert_value(const bp_conversion *conversion, double value);

/* How closely a header's label names a requested field, in ascending order. */
typedef enum bp_label_match { BP_NO_MATCH, BP_SYNONYM, BP_SAME_NAME, BP_SAME_NAME_AND_UNIT } bp_label_match;

bp_label_match bp_match_label(const bp_label *label, const bp_label *field);

/* Whether `label`, which does not match `field`, could still mean it, as "theta" or "delay_samples" can. */
bool bp_may_name_field(const bp_label *label, const bp_label *field);

/* The unit of the values of `field`: its own, or else that of its quantity. */
bp_unit bp_get_field_unit(const bp_label *field);

/* Finds the conversion from the unit of `label` to that of `field`, or fails with the accepted units. */
bp_status bp_find_conversion(const bp_label *label, const bp_label *field, bp_conversion *conversion,
                             bp_error *error);

/* Appends the accepted names of `field` to `message`. */
void bp_append_field_names(char message[BP_MESSAGE_SIZE], const bp_label *field);

#endif

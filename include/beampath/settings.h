/* Settings: option values, validated against a schema that all front ends share. */
#ifndef BEAMPATH_SETTINGS_H
#define BEAMPATH_SETTINGS_H

#include "base.h"

typedef enum bp_option_type {
    BP_OPTION_TEXT,
    BP_OPTION_FLAG,    /* "true" or "false" */
    BP_OPTION_INTEGER, /* within low..high */
    BP_OPTION_NUMBER,  /* within low..high, unless they are equal */
    BP_OPTION_RANGE,   /* "MIN:MAX" or one value; within low..high, unless they are equal */
    BP_OPTION_CHOICE,  /* one of the '|'-separated values in `form` */
    BP_OPTION_TABLE,   /* real matrix of `columns`, from a CSV file or text that `is_inline` accepts */
    BP_OPTION_ARRAY,   /* complex array of any rank, from any supported file */
    BP_OPTION_BYTES,   /* the contents of a file */
} bp_option_type;

typedef struct bp_option {
    const char *name; /* as on the command line, without the dashes */
    bp_option_type type;
    const char *form;     /* value syntax for the help, such as "MIN:MAX" */
    const char *unit;     /* or NULL */
    const char *fallback; /* the default value as text, or NULL if `help` describes it */
    const char *help;
    double low, high;
    const char *columns; /* such as "x,y,z" or "az[,el]"; those in brackets are optional */
    bool (*is_inline)(const char *text);
} bp_option;

/* The values that the option "preset" expands to. Options that are set explicitly override them. */
typedef struct bp_preset {
    const char *name;
    const char *const *values; /* option, text, option, text, ..., NULL */
} bp_preset;

typedef struct bp_schema {
    const char *name;
    const bp_option *const *groups; /* NULL-terminated; each group is terminated by a NULL name */
    const bp_preset *presets;       /* terminated by a NULL name; may be NULL */
    const struct bp_job *job;       /* the job that a plan from these settings runs; may be NULL */
} bp_schema;

/* Returns option `index` of `schema`, or NULL past the last one. */
BP_API const bp_option *bp_schema_option(const bp_schema *schema, size_t index);
/* Returns the option called `name`, or NULL. '_' matches '-'. */
BP_API const bp_option *bp_schema_find(const bp_schema *schema, const char *name);

/* The value of a table, array or bytes option. Row-major; a table has rank 2, and bytes have rank 1. */
typedef struct bp_values {
    bp_shape shape;
    const void *data; /* double for a table, pairs of double for an array, unsigned char for bytes */
} bp_values;

typedef struct bp_settings bp_settings;

BP_API bp_status bp_settings_create(const bp_schema *schema, bp_settings **settings, bp_error *error);
BP_API void bp_settings_destroy(bp_settings *settings);
BP_API const bp_schema *bp_settings_schema(const bp_settings *settings);

/* Both copy the value. A table of rank 1 is treated as one column. */
BP_API bp_status bp_settings_set(bp_settings *settings, const char *name, const char *text, bp_error *error);
BP_API bp_status bp_settings_set_values(bp_settings *settings, const char *name, const bp_values *values,
                                        bp_error *error);

/* Copies to `target` each option of both schemas that is set in `source`, explicitly or by a preset. */
BP_API bp_status bp_settings_copy(bp_settings *target, const bp_settings *source, bp_error *error);

/* Returns whether the option is set, explicitly or by a preset. */
BP_API bool bp_settings_has(const bp_settings *settings, const char *name);
/* Returns whether the option is set explicitly. */
BP_API bool bp_settings_was_given(const bp_settings *settings, const char *name);

/* Return the explicit value, else the preset's, else the default, else NULL, NaN or false. */
BP_API const char *bp_settings_text(const bp_settings *settings, const char *name);
BP_API const bp_values *bp_settings_values(const bp_settings *settings, const char *name);
BP_API double bp_settings_number(const bp_settings *settings, const char *name);
BP_API bool bp_settings_flag(const bp_settings *settings, const char *name);
BP_API bool bp_settings_range(const bp_settings *settings, const char *name, double range[2]);
/* Returns the index of the value among the option's choices, or -1. */
BP_API int bp_settings_choice(const bp_settings *settings, const char *name);

#endif

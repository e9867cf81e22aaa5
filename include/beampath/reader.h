/* Reads arrays from NumPy, MATLAB, HDF5, Touchstone, SigMF and raw files. Part of the library beampath_io. */
#ifndef BEAMPATH_READER_H
#define BEAMPATH_READER_H

#include "settings.h"

typedef enum bp_number_type { BP_FLOAT, BP_DOUBLE, BP_COMPLEX_FLOAT, BP_COMPLEX_DOUBLE } bp_number_type;

/* One numeric array, with its axes in the order that the format's native tool shows. */
typedef struct bp_variable {
    const char *name; /* "" for a single-array format */
    bp_shape shape;
    bool is_complex;
    char type[24]; /* as stored, such as "complex int16" */
} bp_variable;

typedef struct bp_contents {
    const char *name;   /* of the input, for messages */
    const char *format; /* such as "Touchstone" */
    size_t variable_count;
    const bp_variable *variables;
    const bp_variable *selected; /* NULL until bp_reader_select */
    bool is_stream;              /* readable only once, and the length of the first axis is unknown */

    /* Metadata from the file; NULL or 0 if absent. */
    const char *axes;
    size_t freq_count;
    const double *freq_hz;
    double carrier_hz, sample_rate_hz;
    const char *freq_variable, *carrier_variable; /* names of the variables that supplied them */

    char note[BP_MESSAGE_SIZE]; /* a warning about how the input was interpreted, or "" */
} bp_contents;

typedef struct bp_reader bp_reader;

/* Option group for reading an input, such as "var". */
BP_API const bp_option bp_reader_options[];

/* Lists the input's arrays; "-" is standard input. Several files are stacked along a new first axis.
 * `options` is NULL or holds any of bp_reader_options. `options` and `paths` must outlive the reader. */
BP_API bp_status bp_reader_open(const char *const *paths, size_t path_count, const bp_settings *options,
                                bp_reader **reader, bp_error *error);
BP_API void bp_reader_close(bp_reader *reader);
BP_API const bp_contents *bp_reader_contents(const bp_reader *reader);

/* Selects the array to read. If `name` is NULL: the one named by the option "var", else the only complex
 * array, else the only array. */
BP_API bp_status bp_reader_select(bp_reader *reader, const char *name, bp_error *error);

/* Reads the entire selected array into `values`, row-major. A complex array requires a complex `type`. */
BP_API bp_status bp_reader_read(bp_reader *reader, bp_number_type type, void *values, bp_error *error);

#endif

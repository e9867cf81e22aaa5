/* Options whose values are in files. */
#ifndef BP_IO_SETTINGS_LOAD_H
#define BP_IO_SETTINGS_LOAD_H

#include "io/buffer.h"
#include <beampath/settings.h>

/* Whether `text`, as the value of `option`, is the path of a file to read. */
bool bp_option_names_file(const bp_option *option, const char *text);

/* Appends `values` and a NUL to `text`. Returns its contents, or nullptr if out of memory. */
const char *bp_join_numbers(const double *values, size_t count, const char *separator, bp_buffer *text);

#endif

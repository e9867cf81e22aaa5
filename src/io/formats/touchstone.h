/* S-parameters in the Touchstone format, versions 1 and 2. */
#ifndef BP_IO_FORMATS_TOUCHSTONE_H
#define BP_IO_FORMATS_TOUCHSTONE_H

#include "io/buffer.h"
#include "io/file.h"

constexpr size_t BP_MAX_PORTS = 4096;
constexpr size_t BP_TOUCHSTONE_MAX_MB = 2048;

typedef struct bp_s_parameters {
    size_t port_count, freq_count;
    bp_buffer freq_hz;    /* double (frequency) */
    bp_buffer parameters; /* double complex (frequency, output port, input port) */
} bp_s_parameters;

/* Whether the first bytes of a file are comments up to a valid option line or [Version], or up to their end.
 */
bool bp_touchstone_matches_head(bp_bytes head);

/* The caller sets network->port_count to that of the file extension, or to 0 to infer it from the data. The
 * caller frees the buffers, even on failure. */
bp_status bp_touchstone_parse(bp_bytes text, bp_s_parameters *network, bp_error *error);

#endif

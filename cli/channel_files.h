/* Output of channel arrays as .npy files. */
#ifndef BP_CLI_CHANNEL_FILES_H
#define BP_CLI_CHANNEL_FILES_H

#include "command.h"

/* Opens the file named by `option` for `frame_count` frames of `frame_shape`. A time axis of size 1 is
 * omitted. */
bp_status open_channel_file(const invocation *call, const char *option, size_t frame_count,
                            const bp_shape *frame_shape, bp_npy **file, bp_error *error);

#endif

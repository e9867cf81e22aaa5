/* Operation counts of the emulated device, exported as emulated_device_counts. */
#pragma once

#include <stddef.h>

enum { EMULATED_HOST_TO_DEVICE = 1 }; /* cudaMemcpyHostToDevice, for C */

typedef struct emulated_counts {
    size_t submissions; /* launches, copies, transforms and graphs queued on a stream */
    size_t graph_steps; /* launches and matrix products within those graphs */
    size_t waits, allocations, bytes_in, bytes_out;
    double seconds; /* host CPU time spent emulating the device */
} emulated_counts;

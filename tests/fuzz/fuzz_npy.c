/* The input is the dictionary of a .npy header. */
#include "fuzz.h"
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    constexpr size_t prefix_size = 10;
    char file[2048] = "\x93NUMPY\1";
    size = size > 255 ? 255 : size;
    file[prefix_size - 2] = (char)size;
    memcpy(file + prefix_size, data, size);
    read_array_file(write_temporary_file("a.npy", file, sizeof file), nullptr);
    memcpy(file + strlen("\x93NUMPY"), data, size); /* also fuzz the version and length fields */
    read_array_file(write_temporary_file("a.npy", file, prefix_size + size), nullptr);
    return 0;
}

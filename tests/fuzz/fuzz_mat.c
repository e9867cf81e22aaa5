/* Uses the input as a version 4 file, then as the variables of a version 5 file in each byte order. */
#include "fuzz.h"
#include "io/formats/mat.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_array_file(write_temporary_file("a.mat", data, size), nullptr);
    const char version_tags[2][4] = {{0, 1, 'I', 'M'}, {1, 0, 'M', 'I'}};
    for (size_t i = 0; i < 2; i++) {
        bp_buffer file = {};
        bp_buffer_append(&file, (char[BP_MAT_HEADER_SIZE]){"MATLAB"},
                         BP_MAT_HEADER_SIZE - sizeof version_tags[i]);
        bp_buffer_append(&file, version_tags[i], sizeof version_tags[i]);
        bp_buffer_append(&file, data, size);
        read_array_file(write_temporary_file("a.mat", file.data, file.size), nullptr);
        bp_buffer_free(&file);
    }
    return 0;
}

/* Uses the input as a recording's metadata, then as a collection, which may also list a fixed recording. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    write_temporary_file("a.sigmf-data", (char[200]){}, 200);
    static const char other[] =
        "{\"global\": {\"core:datatype\": \"ci8\"}, \"captures\": [{\"core:global_index\": 3},"
        "{\"core:sample_start\": 20, \"core:global_index\": 40}]}";
    write_temporary_file("b.sigmf-data", (char[200]){}, 200);
    write_temporary_file("b.sigmf-meta", other, sizeof other - 1);
    read_array_file(write_temporary_file("a.sigmf-meta", data, size), nullptr);
    read_array_file(write_temporary_file("a.sigmf-collection", data, size), nullptr);
    return 0;
}

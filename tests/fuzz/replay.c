/* Replaces libFuzzer's main: runs the target once on each file in argv. */
#include "fuzz.h"

int main(int argc, char **argv) {
    bp_status status = argc > 1 ? BP_OK : BP_ERROR_USAGE;
    for (int i = 1; i < argc && status == BP_OK; i++) {
        bp_arena arena = {};
        bp_bytes input;
        if ((status = bp_load_file(&arena, argv[i], BP_MAX_TEXT_MB, &input, nullptr)) == BP_OK)
            LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.size);
        bp_arena_free(&arena);
    }
    return status != BP_OK;
}

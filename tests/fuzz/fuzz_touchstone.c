#include "fuzz.h"
#include "io/formats/touchstone.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    bp_arena arena = {};
    bp_bytes text = copy_as_text(&arena, data, size);
    (void)bp_touchstone_matches_head(text);
    for (size_t ports = 0; ports <= 3; ports++) {
        bp_s_parameters network = {.port_count = ports};
        (void)bp_touchstone_parse(text, &network, &(bp_error){});
        bp_buffer_free(&network.freq_hz);
        bp_buffer_free(&network.parameters);
    }
    bp_arena_free(&arena);
    return 0;
}

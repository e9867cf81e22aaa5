/* Uses the input as a configuration file, which reaches the option, array, axis, port and raw type parsers.
 */
#include "fuzz.h"
#include <beampath/beam.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char network[] = "# Hz S RI\n1 1 0 2 0 3 0 4 0 5 0 6 0 7 0 8 0 9 0\n";
    if (memchr(data, '/', size) || memchr(data, '\\', size)) /* confines paths to the temporary directory */
        return 0;
    const bp_schema reader_schema = {
        .name = "fuzz", .groups = (const bp_option *[]){bp_reader_options, bp_file_run_options, nullptr}};
    bp_settings *settings[2] = {nullptr, nullptr};
    bp_error error;
    (void)bp_settings_create(bp_beam_schema(), &settings[0], &error);
    (void)bp_settings_create(&reader_schema, &settings[1], &error);
    const bp_setup setup = {settings, 2, .section = "beam"};
    if (bp_setup_load(write_temporary_file("a.json", data, size), &setup, &error) == BP_OK) {
        const bp_shape shape = {size % 5, {3, 4, 1, 4}};
        (void)bp_layout_resolve(settings[0], bp_settings_text(settings[1], "axes"), &shape, &(bp_layout){},
                                &error);
        read_array_file(write_temporary_file("a.s3p", network, strlen(network)), settings[1]);
    }
    bp_settings_destroy(settings[0]);
    bp_settings_destroy(settings[1]);
    return 0;
}

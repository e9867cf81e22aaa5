/* Prints the strongest path of each frame of any readable file: strongest_path SETUP.json INPUT... */
#include <beampath/io.h>
#include <beampath/paths.h>
#include <stdio.h>
#include <stdlib.h>

static bp_status print_strongest_paths(void *output, const bp_batch *batch, bp_error *error) {
    const bp_path *paths = batch->rows;
    for (const bp_path *path = paths; path < paths + batch->row_count; path++)
        if (path->path == 0 &&
            fprintf(output, "frame %lld: %.2f m\n", (long long)path->frame, path->distance_m) < 0)
            return bp_fail(error, BP_ERROR_IO, "cannot write to standard output");
    return BP_OK;
}

static bp_status process_files(int argc, char **argv, bp_settings **settings, bp_error *error) {
    if (argc < 3)
        return bp_fail(error, BP_ERROR_USAGE, "usage: strongest_path SETUP.json INPUT...");
    BP_TRY(bp_settings_create(bp_paths_schema(), settings, error));
    BP_TRY(bp_setup_load(argv[1], &(bp_setup){.settings = settings, .settings_count = 1}, error));
    const bp_file_run request = {.inputs = (const char *const *)argv + 2,
                                 .input_count = (size_t)argc - 2,
                                 .job = *settings,
                                 .observer = {.context = stdout, .chunk = print_strongest_paths}};
    return bp_run_files(&request, error);
}

int main(int argc, char **argv) {
    bp_settings *settings = nullptr;
    bp_error error;
    bp_status status = process_files(argc, argv, &settings, &error);
    if (status != BP_OK)
        fprintf(stderr, "strongest_path: %s\n", error.message);
    bp_settings_destroy(settings);
    return status == BP_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

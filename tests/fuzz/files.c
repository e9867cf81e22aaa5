#include "core/option.h"
#include "fuzz.h"
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char directory[] = "/tmp/beampath-fuzz-XXXXXX";

bp_bytes copy_as_text(bp_arena *arena, const uint8_t *data, size_t size) {
    char *text = bp_arena_adopt(arena, calloc(size + 1, 1),
                                free); /* exact size, so that sanitizers detect an overrun */
    return (bp_bytes){memcpy(text, data, size), size};
}

static int remove_entry(const char *path, [[maybe_unused]] const struct stat *info, [[maybe_unused]] int kind,
                        [[maybe_unused]] struct FTW *position) {
    return remove(path);
}

static void remove_directory() { nftw(directory, remove_entry, 1, FTW_DEPTH | FTW_PHYS); }

const char *write_temporary_file(const char *name, const void *data, size_t size) {
    static char path[BP_MESSAGE_SIZE];
    if (!*path && mkdtemp(directory))
        atexit(remove_directory);
    snprintf(path, sizeof path, "%s/%s", directory, name);
    remove(path);
    FILE *file = fopen(path, "w");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
    return path;
}

void read_array_file(const char *path, const bp_settings *options) {
    static double values[1 << 16];
    bp_error error;
    bp_reader *reader = nullptr;
    if (bp_reader_open(&path, 1, options, &reader, &error) == BP_OK &&
        bp_reader_select(reader, nullptr, &error) == BP_OK &&
        2 * bp_count_shape_elements(&bp_reader_contents(reader)->selected->shape) <=
            sizeof values / sizeof *values)
        (void)bp_reader_read(reader, BP_COMPLEX_DOUBLE, values, &error);
    bp_reader_close(reader);
}

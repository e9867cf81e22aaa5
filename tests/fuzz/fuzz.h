/* Helpers shared by the fuzz targets. */
#ifndef BP_TESTS_FUZZ_H
#define BP_TESTS_FUZZ_H

#include "io/file.h"
#include <beampath/io.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Returns a NUL-terminated copy owned by `arena`. */
bp_bytes copy_as_text(bp_arena *arena, const uint8_t *data, size_t size);

/* Writes a file in a temporary directory. The returned path is valid until the next call. */
const char *write_temporary_file(const char *name, const void *data, size_t size);

/* Reads the file's default array, unless it is too large. */
void read_array_file(const char *path, const bp_settings *options);

#endif

/* Protects measurements from a mistaken output name, as in `-o cap*.mat`, which the shell expands so that the
 * first capture becomes the output. */
#include "core/numeric.h"
#include "io/formats/npy.h"
#include "io/write/output.h"
#include <sys/stat.h>

static bool has_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Identifies our .npy header by its fixed size and the ", )" that ends its shape. Other writers pad a header
 * to the next multiple of 16 or 64 bytes. */
static bool is_own_npy_header(const char *bytes) {
    constexpr size_t prefix_size = 10;
    char text[BP_NPY_WRITTEN_HEADER_SIZE] = "";
    if (!has_prefix(bytes, BP_NPY_MAGIC "\1") || bytes[prefix_size - 1] != 0 ||
        (unsigned char)bytes[prefix_size - 2] != BP_NPY_WRITTEN_HEADER_SIZE - prefix_size)
        return false;
    memcpy(text, bytes + prefix_size, BP_NPY_WRITTEN_HEADER_SIZE - prefix_size);
    return strstr(text, ", ), }") || strstr(text, "(), }");
}

static size_t read_little_endian_16(const char *bytes) {
    return (unsigned char)bytes[0] | (size_t)(unsigned char)bytes[1] << 8;
}

/* `head` is the file's first BP_HEAD_SIZE bytes, padded with zeros. */
static bool is_own_binary_result(const char *head) {
    /* A ZIP local file header has 30 bytes, ending with the sizes of the name and extra field that follow. */
    size_t offset = has_prefix(head, "PK\3\4")
                        ? 30 + read_little_endian_16(head + 26) + read_little_endian_16(head + 28)
                        : 0;
    return has_prefix(head, BP_MAT_SIGNATURE) ||
           (offset + BP_NPY_WRITTEN_HEADER_SIZE <= BP_HEAD_SIZE && is_own_npy_header(head + offset));
}

/* Raw samples have no signature, so any binary content counts as a measurement. */
static bool is_binary(const char *head, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (!head[i] || ((unsigned char)head[i] < ' ' && !strchr("\t\n\r\f\033", head[i])))
            return true;
    return false;
}

static bp_status check_contents(const char *path, bp_arena *arena, bp_error *error) {
    bp_file *file = nullptr;
    char head[BP_HEAD_SIZE + 1] = {};
    BP_TRY(bp_file_open(arena, path, &file, error));
    size_t size = bp_min_size(file->size, BP_HEAD_SIZE);
    BP_TRY(bp_file_read_at(file, 0, head, size, error));
    bool holds_data = is_binary(head, size)
                          ? !is_own_binary_result(head)
                          : has_prefix(head, "# Created by Octave") || bp_is_array_file(path);
    if (!holds_data)
        return BP_OK;
    return bp_fail(
        error, BP_ERROR_USAGE,
        "this file holds data that beampath did not write, and is not replaced; choose another output "
        "name, or delete the file first");
}

bp_status bp_check_replaceable(const char *path, bp_error *error) {
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
        return BP_OK;
    bp_arena arena = {};
    bp_status status = check_contents(path, &arena, error);
    bp_arena_free(&arena);
    return status;
}

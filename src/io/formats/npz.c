/* Reader for NumPy .npz: a zip archive of .npy files. */
#include "io/formats/archive.h"
#include "io/formats/npy.h"

static bool detect_format([[maybe_unused]] const char *path, const char *head) {
    return memcmp(head, "PK\3\4", 4) == 0 || memcmp(head, "PK\5\6", 4) == 0;
}

static bp_status add_member(void *context, const bp_archive_member *member, bp_bytes head, bp_error *error) {
    bp_reader *reader = context;
    bp_npy_header header = {};
    if (!bp_has_extension(member->name, ".npy") ||
        bp_npy_parse_header(head.data, head.size, &header, nullptr) != BP_OK)
        return BP_OK; /* String and object arrays are often saved with the data. */
    char *name = bp_arena_print(&reader->arena, "%.*s", (int)strlen(member->name) - 4, member->name);
    if (!name)
        return bp_out_of_memory(error);
    bp_buffer_append(&reader->locations, member, sizeof *member);
    return bp_reader_add_variable(reader, name, &header.shape, &header.encoding, error);
}

static bp_status list_variables(bp_reader *reader, bp_error *error) {
    return bp_archive_list(reader->file, add_member, reader, error);
}

static bp_status select_member(bp_reader *reader, size_t index, bp_error *error) {
    bp_file *file = nullptr;
    bp_npy_header header = {};
    BP_TRY(bp_archive_open_member(reader->file, (const bp_archive_member *)reader->locations.data + index,
                                  &reader->selection, &file, error));
    return bp_npy_attach(reader, file, &header, error);
}

const bp_format bp_npz_format = {"NumPy .npz", detect_format, list_variables, select_member};

/* Locates the files of a SigMF recording or collection, on disk or among the members of an archive. */
#include "core/text.h"
#include "io/formats/archive.h"
#include "io/formats/sigmf.h"
#include <unistd.h>

static const bp_archive_member *get_members(const bp_reader *reader, size_t *count) {
    *count = reader->locations.size / sizeof(bp_archive_member);
    return (const bp_archive_member *)reader->locations.data;
}

/* Returns a copy of `path` without empty, "." and ".." components, or nullptr. */
static char *normalise_path(bp_arena *arena, const char *path) {
    char *result = path ? BP_NEW(arena, char, strlen(path) + 1) : nullptr;
    for (size_t size = 0, length = 0; result && *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", 2) == 0) {
            const char *slash = strrchr(result, '/');
            size = slash ? (size_t)(slash - result) : 0;
        } else if (length > 1 || (length == 1 && *path != '.')) {
            if (size > 0)
                result[size++] = '/';
            memcpy(result + size, path, length);
            size += length;
        }
        result[size] = '\0';
    }
    return result;
}

static bp_status add_member(void *context, const bp_archive_member *member, [[maybe_unused]] bp_bytes head,
                            bp_error *error) {
    bp_reader *reader = context;
    bp_archive_member copy = *member;
    copy.name = normalise_path(&reader->arena, member->name);
    if (!copy.name)
        return bp_out_of_memory(error);
    if (strncmp(bp_get_base_name(copy.name), "._", 2) != 0) /* macOS AppleDouble metadata */
        bp_buffer_append(&reader->locations, &copy, sizeof copy);
    return bp_buffer_check(&reader->locations, error);
}

/* Counts the members whose path ends in `suffix` after the character `separator`, or after any if that is 0.
 * Sets `*path` to one of them. Versions of one path, which "tar --append" creates, count once. */
static size_t count_members(const bp_reader *reader, const char *suffix, char separator, const char **path) {
    size_t member_count, count = 0, suffix_length = strlen(suffix);
    const bp_archive_member *members = get_members(reader, &member_count);
    for (size_t i = 0; i < member_count; i++) {
        const char *name = members[i].name;
        size_t length = strlen(name);
        if (length < suffix_length || bp_strcasecmp(name + length - suffix_length, suffix) != 0 ||
            (separator && length > suffix_length && name[length - suffix_length - 1] != separator))
            continue;
        count += count == 0 || strcmp(*path, name) != 0;
        *path = count == 1 ? name : *path;
    }
    return count;
}

bp_status bp_sigmf_list_archive(bp_reader *reader, const char **path, bp_error *error) {
    BP_TRY(bp_archive_list(reader->file, add_member, reader, error));
    size_t count = count_members(reader, BP_SIGMF_COLLECTION, 0, path);
    if (count > 1)
        return bp_fail(error, BP_ERROR_DATA,
                       "the archive has %zu SigMF collections; expected 1: extract it and name one", count);
    if (count == 0)
        count = count_members(reader, BP_SIGMF_META, 0, path);
    if (count != 1)
        return bp_fail(error, BP_ERROR_DATA, "the archive has %zu SigMF recordings and no collection%s",
                       count, count ? " to give their order; extract it and name them" : "");
    return BP_OK;
}

/* Returns the last version of the member at `path`, or nullptr. */
static const bp_archive_member *find_member(bp_reader *reader, const char *path) {
    size_t count;
    const bp_archive_member *members = get_members(reader, &count);
    path = normalise_path(&reader->arena, path);
    while (path && count-- > 0)
        if (strcmp(members[count].name, path) == 0)
            return &members[count];
    return nullptr;
}

static bool has_file(bp_reader *reader, const char *path) {
    return path && (reader->locations.data ? find_member(reader, path) != nullptr : access(path, F_OK) == 0);
}

const char *bp_sigmf_find_file(bp_reader *reader, const char *stem, const char *extension) {
    char *path = stem ? bp_arena_print(&reader->arena, "%s%s", stem, extension) : nullptr;
    if (!path || has_file(reader, path))
        return path;
    char *upper_path = bp_arena_print(&reader->arena, "%s", path);
    for (size_t i = strlen(stem); upper_path && upper_path[i]; i++)
        upper_path[i] = path[i] >= 'a' && path[i] <= 'z' ? (char)(path[i] - 'a' + 'A') : path[i];
    return has_file(reader, upper_path) ? upper_path : path;
}

bp_status bp_sigmf_find_stream(bp_reader *reader, const char *collection_path, const char *name,
                               const char **meta_path, bp_error *error) {
    bp_arena *arena = &reader->arena;
    size_t length = strlen(name) - (bp_has_extension(name, BP_SIGMF_META) ? strlen(BP_SIGMF_META) : 0);
    const char *stem = bp_arena_print(arena, "%.*s", (int)length, name);
    const char *nested_stem = stem ? bp_arena_print(arena, "%s/%s", stem, bp_get_base_name(stem)) : nullptr;
    BP_TRY(bp_arena_status(arena, error));
    *meta_path = bp_sigmf_find_file(reader, bp_resolve_path(arena, collection_path, stem), BP_SIGMF_META);
    if (has_file(reader, *meta_path))
        return BP_OK;

    /* The specification's archive has a directory NAME for each recording NAME. */
    const char *nested_path =
        bp_sigmf_find_file(reader, bp_resolve_path(arena, collection_path, nested_stem), BP_SIGMF_META);
    const char *suffix = normalise_path(arena, bp_arena_print(arena, "%s%s", stem, BP_SIGMF_META));
    BP_TRY(bp_arena_status(arena, error));
    if (has_file(reader, nested_path))
        *meta_path = nested_path;
    else if (count_members(reader, suffix, '/', meta_path) > 1)
        return bp_fail(error, BP_ERROR_DATA,
                       "several directories of the archive have %s; give its full path in core:streams",
                       suffix);
    return BP_OK;
}

bp_status bp_sigmf_open_file(bp_reader *reader, const char *path, bp_file **file, bp_error *error) {
    if (!path)
        return bp_out_of_memory(error);
    if (!reader->locations.data) {
        bp_reader_add_source(reader, path);
        BP_TRY(bp_blame(error, bp_file_open(&reader->arena, path, file, error), bp_get_base_name(path)));
        return bp_file_make_seekable(&reader->arena, file, (bp_bytes){}, UINT64_MAX, error);
    }
    const bp_archive_member *member = find_member(reader, path);
    BP_TRY(bp_arena_status(&reader->arena, error));
    if (member)
        return bp_archive_open_member(reader->file, member, &reader->arena, file, error);
    (void)bp_fail(error, BP_ERROR_DATA, "the archive has no %s", path);
    return BP_ERROR_DATA;
}

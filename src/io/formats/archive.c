#include "io/formats/archive.h"

#include "io/library.h"
#include "io/read/reader.h"
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <unistd.h>

// clang-format off
#define ARCHIVE_READ_SYMBOLS(X)                                                                                   \
    X(archive_entry_filetype) X(archive_errno) X(archive_entry_pathname) X(archive_entry_size) X(archive_entry_sparse_count)  \
    X(archive_error_string) X(archive_filter_bytes) X(archive_filter_count) X(archive_read_data)             \
    X(archive_read_free) X(archive_read_new) X(archive_read_next_header) X(archive_read_open_fd)             \
    X(archive_read_support_filter_gzip) X(archive_read_support_filter_xz)                                    \
    X(archive_read_support_format_tar) X(archive_read_support_format_zip_seekable)
// clang-format on
BP_DEFINE_LIBRARY(libarchive, BP_ARCHIVE_LIBRARY, ARCHIVE_READ_SYMBOLS);

constexpr size_t block_bytes = 64 << 10;

static bp_status fail_corrupt(struct archive *archive, bp_error *error) {
    if (libarchive.archive_errno(archive) == ENOMEM)
        return bp_out_of_memory(error);
    const char *cause = libarchive.archive_error_string(archive);
    return bp_fail(error, BP_ERROR_DATA, "the archive is corrupt or truncated (%.*s)",
                   cause ? (int)strcspn(cause, "\n") : 7, cause ? cause : "unknown");
}

static void free_archive(void *archive) { libarchive.archive_read_free(archive); }

static bp_status open_archive(const bp_file *file, bp_arena *arena, struct archive **archive,
                              bp_error *error) {
    BP_TRY(bp_library_load(&libarchive_library, error));
    if (!(*archive = bp_arena_adopt(arena, libarchive.archive_read_new(), free_archive)))
        return bp_out_of_memory(error);
    libarchive.archive_read_support_format_zip_seekable(*archive);
    libarchive.archive_read_support_format_tar(*archive);
    libarchive.archive_read_support_filter_gzip(*archive);
    libarchive.archive_read_support_filter_xz(*archive);
    if (lseek(file->descriptor, 0, SEEK_SET) != 0)
        return bp_fail_errno(error, "read");
    return libarchive.archive_read_open_fd(*archive, file->descriptor, block_bytes) == ARCHIVE_OK
               ? BP_OK
               : fail_corrupt(*archive, error);
}

/* Sets `*entry` to nullptr at the end of the archive. */
static bp_status read_next_entry(struct archive *archive, struct archive_entry **entry, bp_error *error) {
    /* libarchive drops a path name that the locale cannot encode. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), previous = uselocale(utf8);
    int result = libarchive.archive_read_next_header(archive, entry);
    uselocale(previous);
    if (utf8)
        freelocale(utf8);
    if (result == ARCHIVE_EOF)
        *entry = nullptr;
    return result >= ARCHIVE_WARN && result != ARCHIVE_RETRY ? BP_OK : fail_corrupt(archive, error);
}

/* libarchive does not report a member's compression, so compare `head` with the bytes at member->offset. */
static bool is_stored_verbatim(const bp_file *file, const bp_archive_member *member, bp_bytes head) {
    char bytes[BP_MEMBER_HEAD_SIZE];
    return member->offset <= file->size && member->size <= file->size - member->offset &&
           bp_file_read_at(file, member->offset, bytes, head.size, nullptr) == BP_OK &&
           memcmp(bytes, head.data, head.size) == 0;
}

static bp_status list_members(const bp_file *file, bp_arena *arena, bp_member_visitor visit, void *context,
                              bp_error *error) {
    struct archive *archive = nullptr;
    BP_TRY(open_archive(file, arena, &archive, error));
    for (size_t index = 0;; index++) {
        struct archive_entry *entry = nullptr;
        BP_TRY(read_next_entry(archive, &entry, error));
        if (!entry)
            return BP_OK;
        bp_archive_member member = {libarchive.archive_entry_pathname(entry), index,
                                    (uint64_t)libarchive.archive_entry_size(entry),
                                    .offset = (uint64_t)libarchive.archive_filter_bytes(archive, 0)};
        if (!member.name || libarchive.archive_entry_filetype(entry) != AE_IFREG)
            continue;
        char bytes[BP_MEMBER_HEAD_SIZE];
        la_ssize_t size = libarchive.archive_read_data(archive, bytes, sizeof bytes);
        if (size < 0)
            return fail_corrupt(archive, error);
        bp_bytes head = {bytes, (size_t)size};
        member.is_uncompressed = libarchive.archive_filter_count(archive) == 1 &&
                                 libarchive.archive_entry_sparse_count(entry) == 0 &&
                                 is_stored_verbatim(file, &member, head);
        BP_TRY(visit(context, &member, head, error));
    }
}

bp_status bp_archive_list(const bp_file *archive, bp_member_visitor visit, void *context, bp_error *error) {
    bp_arena arena = {};
    bp_status status = list_members(archive, &arena, visit, context, error);
    bp_arena_free(&arena);
    return status;
}

static bp_status extract_member(const bp_file *file, const bp_archive_member *member, bp_arena *arena,
                                bp_file *copy, bp_error *error) {
    struct archive *archive = nullptr;
    struct archive_entry *entry = nullptr;
    BP_TRY(open_archive(file, arena, &archive, error));
    for (size_t index = 0; index <= member->index; index++)
        BP_TRY(read_next_entry(archive, &entry, error));
    char bytes[block_bytes];
    for (la_ssize_t size = 0; (size = libarchive.archive_read_data(archive, bytes, sizeof bytes)) != 0;) {
        if (size < 0 || copy->size + (uint64_t)size > member->size)
            return fail_corrupt(archive, error);
        BP_TRY(bp_file_append(copy, bytes, (size_t)size, error));
    }
    return BP_OK;
}

bp_status bp_archive_open_member(const bp_file *archive, const bp_archive_member *member, bp_arena *arena,
                                 bp_file **file, bp_error *error) {
    if (member->is_uncompressed) {
        bp_file slice = {archive->descriptor, true, member->size, .start = member->offset};
        *file = bp_arena_copy(arena, &slice, 1, sizeof slice);
        return bp_arena_status(arena, error);
    }
    BP_TRY(bp_check_decompressed_size(member->size, error));
    BP_TRY(bp_file_create_temporary(arena, file, error));
    bp_arena scratch = {};
    bp_status status = extract_member(archive, member, &scratch, *file, error);
    bp_arena_free(&scratch);
    return status;
}

#include "io/file.h"

#include "io/buffer.h"
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

constexpr size_t block_bytes = 64 << 10;

bp_status bp_fail_errno(bp_error *error, const char *action) {
    (void)bp_fail(error, BP_ERROR_IO, "cannot %s: %s", action, strerror(errno));
    return BP_ERROR_IO;
}

static void close_file(void *file) { close(((bp_file *)file)->descriptor); }

static bp_status adopt_descriptor(bp_arena *arena, int descriptor, const char *path, bp_file **file,
                                  bp_error *error) {
    *file = BP_NEW(arena, bp_file, 1);
    if (!*file) {
        close(descriptor);
        return bp_out_of_memory(error);
    }
    (*file)->descriptor = descriptor;
    (*file)->path = path ? path : bp_arena_print(arena, "/dev/fd/%d", descriptor);
    if (!bp_arena_adopt(arena, *file, close_file) || !(*file)->path)
        return bp_out_of_memory(error);
    struct stat info;
    if (fstat(descriptor, &info) != 0)
        return bp_fail_errno(error, "open");
    if (S_ISDIR(info.st_mode))
        return bp_fail(error, BP_ERROR_IO, "this is a directory; name the files in it");
    (*file)->is_seekable = S_ISREG(info.st_mode);
    (*file)->size = (*file)->is_seekable ? (uint64_t)info.st_size : 0;
    return BP_OK;
}

const char *bp_get_input_name(const char *path) { return strcmp(path, "-") == 0 ? "standard input" : path; }

bp_status bp_file_open(bp_arena *arena, const char *path, bp_file **file, bp_error *error) {
    bool is_named = strcmp(path, "-") != 0;
    int descriptor = is_named ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        return bp_fail_errno(error, "open");
    return adopt_descriptor(arena, descriptor, is_named ? path : nullptr, file, error);
}

static const char *get_temporary_directory() {
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

bp_status bp_fail_temporary_file(bp_error *error, const char *action) {
    if (errno == ENOMEM)
        return bp_out_of_memory(error);
    (void)bp_fail(error, BP_ERROR_IO, "cannot %s a temporary file in %s: %s; set TMPDIR to another directory",
                  action, get_temporary_directory(), strerror(errno));
    return BP_ERROR_IO;
}

bp_status bp_file_create_temporary(bp_arena *arena, bp_file **file, bp_error *error) {
    char *path = bp_arena_print(arena, "%s/beampath-XXXXXX", get_temporary_directory());
    if (!path)
        return bp_out_of_memory(error);
    int descriptor = mkstemp(path);
    if (descriptor < 0)
        return bp_fail_temporary_file(error, "create");
    unlink(path);
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return adopt_descriptor(arena, descriptor, nullptr, file, error);
}

bp_status bp_file_append(bp_file *temporary, const void *bytes, size_t size, bp_error *error) {
    temporary->size += size;
    return bp_write_all(temporary->descriptor, bytes, size, nullptr) == BP_OK
               ? BP_OK
               : bp_fail_temporary_file(error, "write");
}

bp_status bp_file_make_seekable(bp_arena *arena, bp_file **file, bp_bytes head, uint64_t max_bytes,
                                bp_error *error) {
    const bp_file *pipe = *file;
    if (pipe->is_seekable)
        return BP_OK;
    BP_TRY(bp_file_create_temporary(arena, file, error));
    struct statvfs space;
    if (fstatvfs((*file)->descriptor, &space) != 0)
        return bp_fail_temporary_file(error, "measure the space for");
    /* A file system without a size, such as ramfs, reports 0 blocks. */
    uint64_t capacity = space.f_blocks ? (uint64_t)space.f_bavail * space.f_frsize / 2 : UINT32_MAX;
    BP_TRY(bp_file_append(*file, head.data, head.size, error));
    char buffer[block_bytes];
    for (size_t size = sizeof buffer; size == sizeof buffer && (*file)->size <= max_bytes;) {
        BP_TRY(bp_file_read_next(pipe, buffer, &size, error));
        if ((*file)->size + size > capacity)
            return bp_fail(error, BP_ERROR_IO,
                           "the piped input exceeds %llu MB, half of the free space in %s; name the file "
                           "instead, or set TMPDIR to another directory",
                           (unsigned long long)(capacity >> 20), get_temporary_directory());
        BP_TRY(bp_file_append(*file, buffer, size, error));
    }
    return BP_OK;
}

bp_status bp_file_check_length(const bp_file *file, bp_error *error) {
    struct stat info;
    if (fstat(file->descriptor, &info) == 0 && (uint64_t)info.st_size < file->start + file->size)
        return bp_fail(error, BP_ERROR_DATA, "the file was truncated while it was being read");
    return BP_OK;
}

bp_status bp_file_read_at(const bp_file *file, uint64_t offset, void *bytes, size_t size, bp_error *error) {
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(file->descriptor, (char *)bytes + done, size - done, (off_t)(file->start + offset + done));
        if (count == 0) {
            BP_TRY(bp_file_check_length(file, error));
            return bp_fail(error, BP_ERROR_DATA, "the file is truncated");
        }
        if (count < 0 && errno != EINTR)
            return bp_fail_errno(error, "read");
        done += count > 0 ? (size_t)count : 0;
    }
    return BP_OK;
}

bp_status bp_file_read_next(const bp_file *file, void *bytes, size_t *size, bp_error *error) {
    size_t requested_size = *size;
    for (*size = 0; *size < requested_size;) {
        ssize_t count = read(file->descriptor, (char *)bytes + *size, requested_size - *size);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return bp_fail_errno(error, "read");
        *size += count > 0 ? (size_t)count : 0;
    }
    return BP_OK;
}

bp_status bp_write_all(int descriptor, const void *bytes, size_t size, bp_error *error) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(descriptor, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            return bp_fail_errno(error, "write");
        done += count > 0 ? (size_t)count : 0;
    }
    return BP_OK;
}

bp_status bp_file_read_all(bp_arena *arena, const bp_file *file, size_t limit_mb, bp_bytes *bytes,
                           bp_error *error) {
    uint64_t limit = (uint64_t)limit_mb << 20;
    bp_buffer *contents = bp_buffer_create(arena);
    if (!contents)
        return bp_out_of_memory(error);
    size_t block_size = file->is_seekable ? file->size : block_bytes;
    for (bool has_more = file->size <= limit; has_more;) {
        size_t size = block_size;
        char *end = bp_buffer_reserve(contents, size + 1);
        if (!end)
            return bp_out_of_memory(error);
        BP_TRY(file->is_seekable ? bp_file_read_at(file, 0, end, size, error)
                                 : bp_file_read_next(file, end, &size, error));
        end[size] = '\0';
        contents->size += size;
        has_more = !file->is_seekable && size == block_size && contents->size <= limit;
    }
    *bytes = (bp_bytes){contents->data, contents->size};
    if (contents->data && contents->size <= limit)
        return BP_OK;
    (void)bp_fail(error, BP_ERROR_DATA, "the file is larger than %zu MB, the limit for its type", limit_mb);
    return BP_ERROR_DATA;
}

bp_status bp_load_file(bp_arena *arena, const char *path, size_t limit_mb, bp_bytes *bytes, bp_error *error) {
    bp_file *file = nullptr;
    BP_TRY(bp_file_open(arena, path, &file, error));
    return bp_file_read_all(arena, file, limit_mb, bytes, error);
}

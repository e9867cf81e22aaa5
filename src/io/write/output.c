#include "io/write/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr size_t max_pending_bytes = 64 << 10;
constexpr int max_links = 40;
constexpr size_t max_temporaries = 256;

struct bp_outputs {
    bp_arena arena;
    bp_output *first;
    bp_buffer protected_files; /* struct stat */
    const char *superseded;
    pthread_mutex_t lock; /* guards the list, and the tables in regular files */
};

/* Global so that bp_outputs_abandon can unlink them from a signal handler. */
static _Atomic(const char *) temporaries[max_temporaries];

static void replace_temporary(const char *old, const char *new) {
    for (size_t i = 0; i < max_temporaries; i++) {
        const char *expected = old;
        if (atomic_compare_exchange_strong(&temporaries[i], &expected, new))
            return;
    }
}

void bp_outputs_abandon() {
    for (size_t i = 0; i < max_temporaries; i++) {
        const char *path = atomic_load(&temporaries[i]);
        if (path)
            unlink(path);
    }
}

bp_status bp_outputs_create(bp_outputs **outputs, bp_error *error) {
    *outputs = calloc(1, sizeof **outputs);
    if (!*outputs)
        return bp_out_of_memory(error);
    pthread_mutex_init(&(*outputs)->lock, nullptr);
    return BP_OK;
}

void bp_outputs_protect(bp_outputs *outputs, const char *path) {
    struct stat info;
    if ((strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &info) : stat(path, &info)) == 0)
        bp_buffer_append(&outputs->protected_files, &info, sizeof info);
}

void bp_outputs_supersede(bp_outputs *outputs, const char *path) {
    outputs->superseded = bp_arena_print(&outputs->arena, "%s", path);
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_protected(const bp_outputs *outputs, const struct stat *info) {
    const struct stat *files = (const struct stat *)outputs->protected_files.data;
    for (size_t i = 0; i < outputs->protected_files.size / sizeof *files; i++)
        if (is_same_file(&files[i], info))
            return true;
    return false;
}

/* Resolves `path` to the absolute path of the file to replace, following symbolic links even if dangling. */
static bp_status resolve_final_path(bp_arena *arena, const char *path, const char **final, bp_error *error) {
    char text[PATH_MAX];
    ssize_t length = 0;
    for (int link_count = 0;
         path && link_count < max_links && (length = readlink(path, text, sizeof text - 1)) > 0;
         link_count++) {
        text[length] = '\0';
        path = bp_resolve_path(arena, path, text);
    }
    const char *directory = path ? bp_resolve_path(arena, path, ".") : nullptr;
    if (!directory)
        return bp_out_of_memory(error);
    if (!realpath(directory, text))
        return bp_fail_errno(error, "create");
    *final = bp_arena_print(arena, "%s/%s", text, path + strlen(directory) - 1);
    return *final ? BP_OK : bp_out_of_memory(error);
}

/* `old` describes the file to be replaced, whose owner and permissions are preserved, or is nullptr. */
static bp_status open_temporary(bp_output *output, const struct stat *old, bp_error *error) {
    if (old && access(output->path, W_OK) != 0)
        return bp_fail_errno(error, "write");
    for (unsigned attempt = 0; output->descriptor < 0; attempt++) {
        char name[64];
        snprintf(name, sizeof name, ".beampath-%ld-%u.tmp", (long)getpid(), attempt);
        const char *path = bp_resolve_path(output->arena, output->path, name);
        if (!path)
            return bp_out_of_memory(error);
        output->descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
        if (output->descriptor >= 0)
            replace_temporary(nullptr, output->temporary = path);
        else if (errno != EEXIST)
            return bp_fail_errno(error, "create");
    }
    if (old) { /* Best effort: either fchown may be denied, and the second requires root. */
        (void)!fchown(output->descriptor, (uid_t)-1, old->st_gid);
        (void)!fchown(output->descriptor, old->st_uid, (gid_t)-1);
        fchmod(output->descriptor, old->st_mode & 0777);
    }
    return BP_OK;
}

static bp_status open_path(bp_outputs *outputs, bp_output *output, const char *path, bp_error *error) {
    struct stat old, stdout_info;
    bool exists = path && stat(path, &old) == 0;
    if (path && !exists && errno != ENOENT)
        return bp_fail_errno(error, "create");
    if (exists && S_ISREG(old.st_mode) && is_protected(outputs, &old))
        return bp_fail(error, BP_ERROR_USAGE, "this is an input of the run; choose another output name");
    if (!path || (exists && fstat(STDOUT_FILENO, &stdout_info) == 0 && is_same_file(&old, &stdout_info)))
        output->descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (exists && !S_ISREG(old.st_mode))
        output->descriptor = open(path, O_WRONLY | O_CLOEXEC);
    else {
        BP_TRY(resolve_final_path(output->arena, path, &output->path, error));
        for (const bp_output *other = outputs->first; other != output; other = other->next)
            if (other->path && strcmp(other->path, output->path) == 0)
                return bp_fail(error, BP_ERROR_USAGE, "two outputs have this name");
        return open_temporary(output, exists ? &old : nullptr, error);
    }
    return output->descriptor >= 0 ? BP_OK : bp_fail_errno(error, "write");
}

bp_status bp_output_open(bp_outputs *outputs, const char *path, bp_output **output, bp_error *error) {
    if (path && strcmp(path, "-") == 0)
        path = nullptr;
    if (path && !*path)
        return bp_fail(error, BP_ERROR_USAGE, "an output's name is empty");
    bp_output *opened = *output = BP_NEW(&outputs->arena, bp_output, 1);
    const char *name = bp_arena_print(&outputs->arena, "%s", path ? path : "standard output");
    if (!opened || !name || outputs->protected_files.failed)
        return bp_out_of_memory(error);
    *opened = (bp_output){.arena = &outputs->arena, .name = name, .descriptor = -1};
    bp_output **end = &outputs->first;
    while (*end)
        end = &(*end)->next;
    pthread_mutex_lock(&outputs->lock);
    *end = opened;
    pthread_mutex_unlock(&outputs->lock);
    BP_TRY(bp_blame(error, open_path(outputs, opened, path, error), name));
    struct stat info; /* A write to anything else can block, and must not delay termination. */
    if (opened->descriptor >= 0 && fstat(opened->descriptor, &info) == 0 && S_ISREG(info.st_mode))
        opened->lock = &outputs->lock;
    return BP_OK;
}

bp_status bp_output_open_result(bp_outputs *outputs, const char *path, bp_output **output, bp_error *error) {
    BP_TRY(bp_output_open(outputs, path, output, error));
    return (*output)->temporary ? bp_blame(error, bp_check_replaceable((*output)->path, error), path) : BP_OK;
}

bp_status bp_output_flush(bp_output *output, bp_error *error) {
    size_t size = output->pending.size;
    output->pending.size = 0;
    return bp_blame(error, bp_write_all(output->descriptor, output->pending.data, size, error), output->name);
}

bp_status bp_output_write(bp_output *output, const void *bytes, size_t size, bp_error *error) {
    if (output->pending.size + size > max_pending_bytes)
        BP_TRY(bp_output_flush(output, error));
    if (size >= max_pending_bytes)
        return bp_blame(error, bp_write_all(output->descriptor, bytes, size, error), output->name);
    bp_buffer_append(&output->pending, bytes, size);
    return bp_buffer_check(&output->pending, error);
}

static bp_status finalise_output(bp_output *output, bp_error *error) {
    if (output->finalise)
        BP_TRY(output->finalise(output->context, error));
    return bp_output_flush(output, error);
}

/* Renames the temporary file to NAME.partial.EXTENSION, or NAME.partial-2.EXTENSION and so on if that exists.
 */
static bool rename_as_partial(const bp_output *output, char path[PATH_MAX]) {
    const char *name = strrchr(output->path, '/') + 1, *extension = strrchr(name, '.');
    extension = extension && extension > name ? extension : strchr(name, '\0');
    for (unsigned number = 1;; number++) {
        char suffix[16] = "";
        if (number > 1)
            snprintf(suffix, sizeof suffix, "-%u", number);
        if (snprintf(path, PATH_MAX, "%.*s.partial%s%s", (int)(extension - output->path), output->path,
                     suffix, extension) >= PATH_MAX)
            return false;
        int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (descriptor >= 0)
            return close(descriptor) == 0 && rename(output->temporary, path) == 0;
        if (errno != EEXIST)
            return false;
    }
}

void bp_outputs_save_partial(bp_outputs *outputs, void (*on_saved)(const char *path)) {
    pthread_mutex_lock(&outputs->lock);
    for (bp_output *output = outputs->first; output; output = output->next) {
        char path[PATH_MAX];
        bp_error error;
        if (output->has_rows && finalise_output(output, &error) == BP_OK && output->temporary &&
            rename_as_partial(output, path))
            on_saved(path);
    }
}

static bp_status close_output(bp_output *output, bp_status status, bp_error *error) {
    /* A network file system may report a full disk only on close. */
    if (output->descriptor >= 0 && close(output->descriptor) != 0 && status == BP_OK)
        status = bp_blame(error, bp_fail_errno(error, "write"), output->name);
    bp_buffer_free(&output->pending);
    return status;
}

/* Renames the temporary files, or unlinks them on failure. Signals are blocked between the renames. */
static bp_status commit_outputs(bp_output *first, bp_status status, bp_error *error) {
    sigset_t all, saved_mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &saved_mask);
    for (bp_output *output = first; output; output = output->next)
        status = close_output(output, status, error);
    for (bp_output *output = first; output; output = output->next) {
        if (!output->temporary)
            continue;
        if (status == BP_OK && rename(output->temporary, output->path) != 0)
            status = bp_blame(error, bp_fail_errno(error, "replace"), output->name);
        if (status != BP_OK)
            unlink(output->temporary);
        replace_temporary(output->temporary, nullptr);
    }
    pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
    return status;
}

bp_status bp_outputs_finish(bp_outputs *outputs, bp_status status, bp_error *error) {
    if (!outputs)
        return status;
    for (bp_output *output = outputs->first; output && status == BP_OK; output = output->next)
        status = finalise_output(output, error);
    status = commit_outputs(outputs->first, status, error);
    if (status == BP_OK && outputs->superseded)
        unlink(outputs->superseded);
    bp_buffer_free(&outputs->protected_files);
    bp_arena_free(&outputs->arena);
    pthread_mutex_destroy(&outputs->lock);
    free(outputs);
    return status;
}

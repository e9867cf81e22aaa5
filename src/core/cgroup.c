#include "core/cgroup.h"

#include "core/text.h"
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Reads at most size - 1 bytes as a string, without allocating. An unreadable file gives an empty string. */
static void read_text(const char *path, char *text, size_t size) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, size - 1);
    text[length < 0 ? 0 : length] = 0;
    if (descriptor >= 0)
        close(descriptor);
}

/* Parses up to two space-separated numbers from a control file. Those that are missing stay unchanged. */
static void read_numbers(const char *directory, const char *name, double *first, double *second) {
    char path[PATH_MAX + 32], text[64];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    read_text(path, text, sizeof text);
    double value = 0;
    const char *end = bp_scan_number(text, &value);
    if (end)
        *first = value;
    if (end && second && *end == ' ' && bp_scan_number(end + 1, &value))
        *second = value;
}

/* An unlimited quota is written as "max" in v2 and as -1 in v1. */
static double read_group_quota(const char *directory, bool is_version_1) {
    double quota_us = 0, period_us = 0;
    read_numbers(directory, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", &quota_us, &period_us);
    if (is_version_1 && quota_us > 0)
        read_numbers(directory, "cpu.cfs_period_us", &period_us, nullptr);
    return quota_us > 0 && period_us > 0 ? quota_us / period_us : INFINITY;
}

/* A container may have its own group mounted as the root, so directories that do not exist are skipped. */
static double read_hierarchy_quota(const char *mount_path, const char *group, bool is_version_1) {
    char directory[PATH_MAX];
    const char *controller = is_version_1 ? "/cpu" : "";
    size_t root_length = strlen(mount_path) + strlen(controller);
    if (snprintf(directory, sizeof directory, "%s%s%s", mount_path, controller,
                 strcmp(group, "/") == 0 ? "" : group) >= PATH_MAX)
        return INFINITY;
    double quota = read_group_quota(directory, is_version_1);
    for (char *slash; (slash = strrchr(directory + root_length, '/'));) {
        *slash = 0;
        quota = fmin(quota, read_group_quota(directory, is_version_1));
    }
    return quota;
}

static bool has_cpu_controller(char *controllers) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* Each line is ID:CONTROLLERS:GROUP, and CONTROLLERS is empty for v2. */
double bp_read_cpu_quota(const char *membership_path, const char *mount_path) {
    char text[PATH_MAX], *remainder = text;
    read_text(membership_path, text, sizeof text);
    double quota = INFINITY;
    for (char *line; (line = strsep(&remainder, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        bool is_version_1 = *controllers != 0;
        if (!is_version_1 || has_cpu_controller(controllers))
            quota = fmin(quota, read_hierarchy_quota(mount_path, line, is_version_1));
    }
    return quota;
}

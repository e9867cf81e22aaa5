#include "io/formats/hdf5_sources.h"

#include "core/numeric.h"
#include "io/library.h"
#include <limits.h>
#include <sys/stat.h>

// clang-format off
#define HDF5_SYMBOLS(X)                                                                                      \
    X(H5Dget_create_plist) X(H5Dget_space) X(H5Dget_storage_size) X(H5Dopen2) X(H5Fopen) X(H5Idec_ref)       \
    X(H5Pget_external) X(H5Pget_external_count) X(H5Pget_layout) X(H5Pget_virtual_count)                     \
    X(H5Pget_virtual_dsetname) X(H5Pget_virtual_filename) X(H5Pget_virtual_vspace) X(H5Sget_select_npoints)  \
    X(H5Sget_simple_extent_npoints)
// clang-format on
BP_DEFINE_LIBRARY(hdf5, BP_HDF5_LIBRARY, HDF5_SYMBOLS);

constexpr int max_depth = 8; /* of virtual datasets whose sources are virtual; they may form a cycle */

static bp_status check_dataset(bp_reader *reader, const char *path, hid_t dataset, int depth,
                               bp_error *error);

static bool is_regular_file(const char *path) {
    struct stat info;
    return path && stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

/* Returns the first existing file `name` in the colon-separated directories `prefixes`, or nullptr. A leading
 * ${ORIGIN} is the directory of `parent_path`. */
static const char *search_prefixes(bp_arena *arena, const char *prefixes, const char *parent_path,
                                   const char *name) {
    static const char origin[] = "${ORIGIN}";
    char *list = prefixes ? bp_arena_print(arena, "%s", prefixes) : nullptr, *rest = nullptr;
    for (char *prefix = list ? strtok_r(list, ":", &rest) : nullptr; prefix;
         prefix = strtok_r(nullptr, ":", &rest)) {
        bool is_relative = strncmp(prefix, origin, strlen(origin)) == 0;
        const char *directory =
            is_relative ? prefix + strlen(origin) + (prefix[strlen(origin)] == '/') : prefix;
        const char *path = bp_arena_print(arena, "%s%s%s", directory, *directory ? "/" : "", name);
        path = path && is_relative ? bp_resolve_path(arena, parent_path, path) : path;
        if (is_regular_file(path))
            return path;
    }
    return nullptr;
}

/* Returns the file that HDF5 opens for the source `name` of a dataset in `parent_path`, or nullptr. The
 * search order is that documented for H5Pset_virtual. */
static const char *find_source_file(bp_arena *arena, const char *parent_path, const char *name) {
    if (strcmp(name, ".") == 0)
        return parent_path;
    if (name[0] == '/' && is_regular_file(name))
        return bp_arena_print(arena, "%s", name);
    name = name[0] == '/' ? bp_get_base_name(name) : name;
    const char *path = search_prefixes(arena, getenv("HDF5_VDS_PREFIX"), parent_path, name);
    if (!path)
        path = search_prefixes(arena, "${ORIGIN}:.", parent_path, name);
    if (path)
        return path;
    char target[PATH_MAX]; /* `parent_path` may be a symbolic link */
    path = realpath(parent_path, target) ? bp_resolve_path(arena, target, name) : nullptr;
    return is_regular_file(path) ? path : nullptr;
}

/* Replaces "%%" with "%". Returns false if `name` has "%b", which matches as many sources as exist. */
static bool unescape_name(char *name) {
    for (char *percent = strchr(name, '%'); percent; percent = strchr(percent + 1, '%')) {
        if (percent[1] == 'b')
            return false;
        if (percent[1] == '%')
            memmove(percent, percent + 1, strlen(percent));
    }
    return true;
}

static bp_status check_mapping(bp_reader *reader, const char *parent_path, hid_t properties, size_t index,
                               int depth, bp_error *error) {
    char file_name[PATH_MAX] = "", dataset_name[BP_MESSAGE_SIZE] = "";
    hdf5.H5Pget_virtual_filename(properties, index, file_name, sizeof file_name - 1);
    hdf5.H5Pget_virtual_dsetname(properties, index, dataset_name, sizeof dataset_name - 1);
    if (!unescape_name(file_name) || !unescape_name(dataset_name))
        return BP_OK;
    const char *path = find_source_file(&reader->arena, parent_path, file_name);
    BP_TRY(bp_arena_status(&reader->arena, error));
    if (!path)
        return bp_fail(error, BP_ERROR_DATA,
                       "the virtual dataset's source file %s is missing; put it beside this file", file_name);
    bp_reader_add_source(reader, path);
    hid_t file = hdf5.H5Fopen(path, BP_HDF5_READ_ONLY, H5P_DEFAULT);
    hid_t dataset = hdf5.H5Dopen2(file, dataset_name, H5P_DEFAULT);
    bp_status status =
        dataset < 0
            ? bp_fail(error, BP_ERROR_DATA,
                      "the virtual dataset's source '%s' in %s is missing or unreadable", dataset_name, path)
            : check_dataset(reader, path, dataset, depth + 1, error);
    hdf5.H5Idec_ref(dataset);
    hdf5.H5Idec_ref(file);
    return status;
}

static bp_status check_virtual_sources(bp_reader *reader, const char *path, hid_t dataset, hid_t properties,
                                       int depth, bp_error *error) {
    if (depth == max_depth)
        return bp_fail(error, BP_ERROR_DATA, "virtual datasets are nested over %d deep", max_depth);
    size_t count = 0;
    double mapped_count = 0;
    hdf5.H5Pget_virtual_count(properties, &count);
    for (size_t i = 0; i < count; i++) {
        BP_TRY(check_mapping(reader, path, properties, i, depth, error));
        hid_t selection = hdf5.H5Pget_virtual_vspace(properties, i);
        hssize_t point_count = hdf5.H5Sget_select_npoints(selection); /* negative if unlimited */
        mapped_count += point_count < 0 ? INFINITY : (double)point_count;
        hdf5.H5Idec_ref(selection);
    }
    hid_t space = hdf5.H5Dget_space(dataset);
    if (mapped_count < (double)hdf5.H5Sget_simple_extent_npoints(space))
        bp_reader_add_note(reader, "part of the virtual dataset has no source, and holds its fill value");
    hdf5.H5Idec_ref(space);
    return BP_OK;
}

static bp_status check_external_files(bp_reader *reader, hid_t dataset, hid_t properties, bp_error *error) {
    if (getenv("HDF5_EXTFILE_PREFIX")) /* The names are otherwise relative to the working directory. */
        return BP_OK;
    uint64_t remaining_bytes = hdf5.H5Dget_storage_size(dataset);
    for (int i = 0; i < hdf5.H5Pget_external_count(properties) && remaining_bytes > 0; i++) {
        char name[PATH_MAX] = "";
        off_t offset = 0;
        hsize_t size = 0;
        struct stat info;
        hdf5.H5Pget_external(properties, (unsigned)i, sizeof name - 1, name, &offset, &size);
        size = bp_min_size(size, remaining_bytes);
        remaining_bytes -= size;
        if (stat(name, &info) != 0 || !S_ISREG(info.st_mode) ||
            (uint64_t)info.st_size < (uint64_t)offset + size)
            return bp_fail(error, BP_ERROR_DATA,
                           "the dataset's external file %s is missing or shorter than %llu bytes", name,
                           (unsigned long long)offset + size);
        const char *path = bp_arena_print(&reader->arena, "%s", name);
        if (!path)
            return bp_out_of_memory(error);
        bp_reader_add_source(reader, path);
    }
    return BP_OK;
}

static bp_status check_dataset(bp_reader *reader, const char *path, hid_t dataset, int depth,
                               bp_error *error) {
    hid_t properties = hdf5.H5Dget_create_plist(dataset);
    bp_status status = hdf5.H5Pget_layout(properties) == H5D_VIRTUAL
                           ? check_virtual_sources(reader, path, dataset, properties, depth, error)
                           : check_external_files(reader, dataset, properties, error);
    hdf5.H5Idec_ref(properties);
    return status;
}

bp_status bp_hdf5_check_sources(bp_reader *reader, hid_t dataset, bp_error *error) {
    BP_TRY(bp_library_load(&hdf5_library, error));
    return check_dataset(reader, reader->file->path, dataset, 0, error);
}

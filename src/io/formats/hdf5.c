/* Reader for HDF5, and for MATLAB 7.3, which is HDF5 with the axes reversed. */
#include "core/numeric.h"
#include "core/option.h"
#include "core/text.h"
#include "io/formats/hdf5_sources.h"
#include "io/formats/mat.h"
#include "io/library.h"
#include <errno.h>
#include <pthread.h>

// clang-format off
#define HDF5_SYMBOLS(X)                                                                                      \
    X(H5Aexists) X(H5Aget_storage_size) X(H5Aget_type) X(H5Aopen) X(H5Aread) X(H5Dget_create_plist)          \
    X(H5Dget_offset) X(H5Dget_space) X(H5Dget_storage_size) X(H5Dget_type) X(H5Dread) X(H5Eget_auto2)        \
    X(H5Eset_auto2) X(H5Fopen) X(H5Idec_ref) X(H5Iget_type) X(H5Literate) X(H5Lvisit) X(H5Oopen)             \
    X(H5Pget_chunk) X(H5Pget_filter2) X(H5Pget_layout) X(H5Pget_nfilters) X(H5Rcreate) X(H5Rdereference2)    \
    X(H5Screate_simple) X(H5Sget_simple_extent_dims) X(H5Sget_simple_extent_type) X(H5Sselect_hyperslab)     \
    X(H5T_STD_REF_OBJ_g) X(H5Tcreate) X(H5Tequal) X(H5Tget_class) X(H5Tget_member_name)                      \
    X(H5Tget_member_type) X(H5Tget_native_type) X(H5Tget_nmembers) X(H5Tget_sign) X(H5Tget_size)             \
    X(H5Tinsert) X(H5Tis_variable_str) X(H5Zfilter_avail) X(H5free_memory) X(H5Pcreate)                     \
    X(H5P_CLS_LINK_ACCESS_ID_g) X(H5Pset_elink_cb)
// clang-format on
BP_DEFINE_LIBRARY(hdf5, BP_HDF5_LIBRARY, HDF5_SYMBOLS);

constexpr size_t max_objects = 3000000; /* references may form cycles */

/* Serialises all calls, because HDF5's default build is not thread-safe. */
static pthread_mutex_t hdf5_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct hdf5_file {
    hid_t file, dataset, memory_type;
    hid_t link_access; /* property list that rejects external links */
    bool is_matlab, has_rejected_link;
    size_t object_count;
} hdf5_file;

/* State of the traversal at one nesting level. */
typedef struct hdf5_traversal {
    bp_reader *reader;
    const char *prefix;
    int depth;
    bool skips_real;
    bp_status status;
    bp_error *error;
} hdf5_traversal;

static bp_status fail_corrupt(bp_error *error) {
    if (errno == ENOMEM)
        return bp_out_of_memory(error);
    return bp_fail(error, BP_ERROR_DATA, "the HDF5 file is corrupt, truncated or still being written");
}

/* Closes a handle of any type. */
static void close_handle(hid_t handle) {
    if (handle > 0)
        hdf5.H5Idec_ref(handle);
}

static bool detect_hdf5(const char *path, const char *head) {
    /* The signature may follow a user block. */
    for (size_t offset = 0; offset < BP_HEAD_SIZE; offset = offset ? 2 * offset : 512)
        if (memcmp(head + offset, "\x89HDF\r\n\x1a\n", 8) == 0)
            return true;
    return bp_has_extension(path, ".h5|.hdf5");
}

static bool detect_matlab([[maybe_unused]] const char *path, const char *head) {
    return bp_mat_get_version(head) == BP_MAT_VERSION_73;
}

/* This and the next function return the memory type to read with, or -1 if `stored` is not numeric. */
static hid_t create_real_type(hid_t stored, bp_encoding *encoding) {
    H5T_class_t class = hdf5.H5Tget_class(stored);
    hid_t native =
        class == H5T_FLOAT || class == H5T_INTEGER ? hdf5.H5Tget_native_type(stored, H5T_DIR_ASCEND) : -1;
    if (native >= 0)
        *encoding = (bp_encoding){.kind = class == H5T_FLOAT                         ? 'f'
                                          : hdf5.H5Tget_sign(native) == H5T_SGN_NONE ? 'u'
                                                                                     : 'i',
                                  .bytes = hdf5.H5Tget_size(native)};
    return native;
}

static hid_t create_complex_type(hid_t stored, bp_encoding *encoding) {
    if (hdf5.H5Tget_nmembers(stored) != 2)
        return -1;
    char *names[2] = {hdf5.H5Tget_member_name(stored, 0), hdf5.H5Tget_member_name(stored, 1)};
    hid_t member = hdf5.H5Tget_member_type(stored, 0), other = hdf5.H5Tget_member_type(stored, 1), pair = -1;
    hid_t part = hdf5.H5Tequal(member, other) > 0 ? create_real_type(member, encoding) : -1;
    for (int re = 0; re < 2 && part >= 0 && names[0] && names[1]; re++)
        if (bp_are_complex_parts(names[re], names[1 - re])) {
            pair = hdf5.H5Tcreate(H5T_COMPOUND, 2 * encoding->bytes);
            hdf5.H5Tinsert(pair, names[re], 0, part);
            hdf5.H5Tinsert(pair, names[1 - re], encoding->bytes, part);
            encoding->is_complex = true;
        }
    hdf5.H5free_memory(names[0]);
    hdf5.H5free_memory(names[1]);
    close_handle(member);
    close_handle(other);
    close_handle(part);
    return pair;
}

static hid_t create_memory_type(hid_t dataset, bp_encoding *encoding) {
    hid_t stored = hdf5.H5Dget_type(dataset);
    hid_t type = hdf5.H5Tget_class(stored) == H5T_COMPOUND ? create_complex_type(stored, encoding)
                                                           : create_real_type(stored, encoding);
    close_handle(stored);
    return type;
}

static bool read_shape(hid_t dataset, bp_shape *shape) {
    hid_t space = hdf5.H5Dget_space(dataset);
    hsize_t sizes[H5S_MAX_RANK];
    int rank = hdf5.H5Sget_simple_extent_type(space) == H5S_NULL
                   ? -1
                   : hdf5.H5Sget_simple_extent_dims(space, sizes, nullptr);
    close_handle(space);
    if (rank < 0 || rank > BP_MAX_RANK)
        return false;
    for (shape->rank = 0; shape->rank < (size_t)rank; shape->rank++)
        shape->size[shape->rank] = sizes[shape->rank];
    return true;
}

/* Returns the attribute MATLAB_class, or "". */
static const char *read_matlab_class(hid_t object, char text[BP_MESSAGE_SIZE]) {
    memset(text, 0, BP_MESSAGE_SIZE);
    hid_t attribute = hdf5.H5Aopen(object, "MATLAB_class", H5P_DEFAULT), type = hdf5.H5Aget_type(attribute);
    if (hdf5.H5Tget_class(type) == H5T_STRING && hdf5.H5Tis_variable_str(type) == 0 &&
        hdf5.H5Aget_storage_size(attribute) < BP_MESSAGE_SIZE)
        hdf5.H5Aread(attribute, type, text);
    close_handle(type);
    close_handle(attribute);
    return text;
}

static bp_status add_object(const hdf5_traversal *parent, hid_t object, const char *name);

/* MATLAB stores the entries of a cell array, and of each field of a struct array, as object references. */
static bp_status add_entries(const hdf5_traversal *parent, hid_t dataset, const bp_shape *shape,
                             const char *name, bool is_cell) {
    size_t count;
    if (!bp_compute_array_size(shape, 1, &count) || count == 0 ||
        !bp_mat_check_entry_count(parent->reader, name, count))
        return BP_OK;
    hobj_ref_t *references = malloc(count * sizeof *references);
    if (!references)
        return bp_out_of_memory(parent->error);
    if (hdf5.H5Dread(dataset, *hdf5.H5T_STD_REF_OBJ_g, H5S_ALL, H5S_ALL, H5P_DEFAULT, references) < 0)
        count = 0;
    const char *field = !is_cell && strrchr(name, '.') ? strrchr(name, '.') : name + strlen(name);
    hdf5_traversal child = {
        parent->reader, "", parent->depth + 1, parent->skips_real || count > BP_MAT_MAX_FULL_ENTRIES, BP_OK,
        parent->error};
    for (size_t i = 0; i < count && child.status == BP_OK; i++) {
        char entry[BP_MESSAGE_SIZE] = "";
        bp_append_message(entry, is_cell ? "%.*s{%zu}%s" : "%.*s(%zu)%s", (int)(field - name), name, i + 1,
                          field);
        child.status =
            add_object(&child, hdf5.H5Rdereference2(dataset, H5P_DEFAULT, H5R_OBJECT, &references[i]), entry);
    }
    free(references);
    return child.status;
}

static bp_status add_dataset(const hdf5_traversal *scope, hid_t dataset, const char *name,
                             const char *class) {
    const hdf5_file *file = scope->reader->state;
    bp_shape shape = {};
    bp_encoding encoding = {};
    if (!read_shape(dataset, &shape) || (file->is_matlab && hdf5.H5Aexists(dataset, "MATLAB_empty") > 0))
        return BP_OK;
    hid_t type = create_memory_type(dataset, &encoding);
    close_handle(type);
    if (type < 0)
        return file->is_matlab ? add_entries(scope, dataset, &shape, name, strcmp(class, "cell") == 0)
                               : BP_OK;
    hobj_ref_t reference = 0;
    if (!bp_encoding_is_supported(&encoding) || (scope->skips_real && !encoding.is_complex) ||
        hdf5.H5Rcreate(&reference, dataset, ".", H5R_OBJECT, -1) < 0)
        return BP_OK;
    if (file->is_matlab)
        bp_reverse_axes(shape.size, shape.rank);
    bp_buffer_append(&scope->reader->locations, &reference, sizeof reference);
    return bp_reader_add_variable(scope->reader, name, &shape, &encoding, scope->error);
}

/* A soft link can lead through an external link. Its target would be confused with an object of this file,
 * because object references do not identify a file. */
static herr_t
reject_external_link([[maybe_unused]] const char *parent_file, [[maybe_unused]] const char *parent_group,
                     [[maybe_unused]] const char *target_file, [[maybe_unused]] const char *target_object,
                     [[maybe_unused]] unsigned *flags, [[maybe_unused]] hid_t access, void *context) {
    ((hdf5_file *)context)->has_rejected_link = true;
    return -1;
}

static herr_t add_link(hid_t group, const char *link, const H5L_info_t *info, void *context) {
    hdf5_traversal *scope = context;
    hdf5_file *file = scope->reader->state;
    if (file->is_matlab && link[0] == '#')
        return 0;
    char name[BP_MESSAGE_SIZE] = "", *note = scope->reader->contents.note;
    bp_append_message(name, "%s%s%s", scope->prefix, *scope->prefix ? "." : "", link);
    file->has_rejected_link = false;
    hid_t object = hdf5.H5Oopen(group, link, file->link_access);
    if (file->has_rejected_link && !*note)
        bp_append_message(note, "'%s' is a link to another file, and is skipped; name that file instead",
                          name);
    else if (object < 0 && info->type != H5L_TYPE_HARD && !*note)
        bp_append_message(note, "'%s' is a link without a target, and is skipped", name);
    else if (object < 0 && !*note)
        bp_append_message(note,
                          "'%s' is skipped: HDF5 %d.%d cannot open it; if a later release wrote it, save it "
                          "without libver='latest'",
                          name, H5_VERS_MAJOR, H5_VERS_MINOR);
    scope->status = add_object(scope, object, name);
    return scope->status != BP_OK;
}

static bp_status add_struct(const hdf5_traversal *parent, hid_t group, const char *name) {
    hdf5_traversal child = {parent->reader,     name,  parent->depth + 1,
                            parent->skips_real, BP_OK, parent->error};
    return hdf5.H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, add_link, &child) < 0
               ? fail_corrupt(parent->error)
               : child.status;
}

/* Takes ownership of `object`, which may be invalid. Skips text, objects and sparse matrices. */
static bp_status add_object(const hdf5_traversal *scope, hid_t object, const char *name) {
    hdf5_file *file = scope->reader->state;
    char text[BP_MESSAGE_SIZE];
    const char *class = file->is_matlab ? read_matlab_class(object, text) : "";
    const char *classes = "|double|single|int8|uint8|int16|uint16|int32|uint32|int64|uint64|logical|cell";
    H5I_type_t kind = scope->depth <= BP_MAT_MAX_DEPTH ? hdf5.H5Iget_type(object) : H5I_BADID;
    bp_status status = BP_OK;
    if (++file->object_count > max_objects)
        status = bp_fail(scope->error, BP_ERROR_DATA, "the file exceeds the %zu-object limit", max_objects);
    else if (kind == H5I_DATASET && bp_find_choice_index(classes, class) >= 0)
        status = add_dataset(scope, object, name, class);
    else if (kind == H5I_GROUP && file->is_matlab && bp_find_choice_index("|struct", class) >= 0)
        status = add_struct(scope, object, name);
    close_handle(object);
    return status;
}

static void close_file(void *context) {
    const hdf5_file *file = context;
    pthread_mutex_lock(&hdf5_lock);
    close_handle(file->memory_type);
    close_handle(file->dataset);
    close_handle(file->link_access);
    close_handle(file->file);
    pthread_mutex_unlock(&hdf5_lock);
}

static bp_status traverse_file(bp_reader *reader, bp_error *error) {
    hdf5_file *file = reader->state;
    file->is_matlab = reader->format == &bp_mat73_format;
    if ((file->file = hdf5.H5Fopen(reader->file->path, BP_HDF5_READ_ONLY, H5P_DEFAULT)) < 0)
        return fail_corrupt(error);
    file->link_access = hdf5.H5Pcreate(*hdf5.H5P_CLS_LINK_ACCESS_ID_g);
    if (hdf5.H5Pset_elink_cb(file->link_access, reject_external_link, file) < 0)
        return bp_out_of_memory(error);
    hdf5_traversal root = {reader, "", 0, false, BP_OK, error};
    if (file->is_matlab)
        return add_struct(&root, file->file, "");
    return hdf5.H5Lvisit(file->file, H5_INDEX_NAME, H5_ITER_INC, add_link, &root) < 0 ? fail_corrupt(error)
                                                                                      : root.status;
}

/* HDF5's automatic error printing. It is disabled during our calls, some of which are expected to fail. */
typedef struct hdf5_error_handler {
    H5E_auto2_t print;
    void *context;
} hdf5_error_handler;

/* Takes the lock and disables error printing, until leave_library. */
static hdf5_error_handler enter_library() {
    hdf5_error_handler saved = {};
    pthread_mutex_lock(&hdf5_lock);
    errno = 0;
    hdf5.H5Eget_auto2(H5E_DEFAULT, &saved.print, &saved.context);
    hdf5.H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    return saved;
}

static bp_status leave_library(hdf5_error_handler saved, bp_status status) {
    hdf5.H5Eset_auto2(H5E_DEFAULT, saved.print, saved.context);
    pthread_mutex_unlock(&hdf5_lock);
    return status;
}

static bp_status list_variables(bp_reader *reader, bp_error *error) {
    BP_TRY(bp_library_load(&hdf5_library, error));
    reader->state = bp_arena_adopt(&reader->arena, BP_NEW(&reader->arena, hdf5_file, 1), close_file);
    if (!reader->state)
        return bp_out_of_memory(error);
    hdf5_error_handler saved = enter_library();
    BP_TRY(leave_library(saved, traverse_file(reader, error)));
    /* Objects that cannot be opened are skipped, unless the cause is an allocation failure. */
    return errno == ENOMEM ? bp_out_of_memory(error) : BP_OK;
}

static bp_status read_hyperslab(const hdf5_file *file, const bp_hyperslab *tile, void *stored,
                                bp_error *error) {
    hsize_t start[BP_MAX_RANK], count[BP_MAX_RANK];
    for (size_t axis = 0; axis < tile->rank; axis++) {
        start[axis] = tile->start[axis];
        count[axis] = tile->count[axis];
    }
    hid_t space = hdf5.H5Dget_space(file->dataset),
          memory = hdf5.H5Screate_simple((int)tile->rank, count, nullptr);
    bool is_read = (tile->rank == 0 ||
                    hdf5.H5Sselect_hyperslab(space, H5S_SELECT_SET, start, nullptr, count, nullptr) >= 0) &&
                   hdf5.H5Dread(file->dataset, file->memory_type, memory, space, H5P_DEFAULT, stored) >= 0;
    close_handle(memory);
    close_handle(space);
    return is_read ? BP_OK : fail_corrupt(error);
}

static bp_status read_tile(bp_reader *reader, const bp_hyperslab *tile, void *stored, bp_error *error) {
    hdf5_error_handler saved = enter_library();
    BP_TRY(leave_library(saved, read_hyperslab(reader->state, tile, stored, error)));
    /* HDF5 returns zeros for reads beyond the end of the file. */
    return bp_file_check_length(reader->file, error);
}

static bp_status inspect_chunks(hid_t properties, bp_storage *storage, bp_error *error) {
    hsize_t chunk[BP_MAX_RANK];
    int rank =
        hdf5.H5Pget_layout(properties) == H5D_CHUNKED ? hdf5.H5Pget_chunk(properties, BP_MAX_RANK, chunk) : 0;
    for (int axis = 0; rank > 0 && axis < BP_MAX_RANK; axis++)
        storage->chunk_shape[axis] = axis < rank ? bp_max_size(chunk[axis], 1) : 1;
    for (int i = 0; i < hdf5.H5Pget_nfilters(properties); i++) {
        char name[64] = "";
        H5Z_filter_t filter = hdf5.H5Pget_filter2(properties, (unsigned)i, nullptr, nullptr, nullptr,
                                                  sizeof name, name, nullptr);
        if (hdf5.H5Zfilter_avail(filter) <= 0)
            return bp_fail(error, BP_ERROR_DATA,
                           "the array is compressed with '%s' (HDF5 filter %d), which is not installed; set "
                           "HDF5_PLUGIN_PATH, or save it with gzip",
                           name, filter);
    }
    return BP_OK;
}

static bp_status open_dataset(bp_reader *reader, size_t index, bp_error *error) {
    hdf5_file *file = reader->state;
    bp_storage *storage = &reader->storage;
    close_handle(file->dataset);
    close_handle(file->memory_type);
    file->dataset = hdf5.H5Rdereference2(file->file, H5P_DEFAULT, H5R_OBJECT,
                                         (hobj_ref_t *)reader->locations.data + index);
    if ((file->memory_type = create_memory_type(file->dataset, &storage->encoding)) < 0)
        return fail_corrupt(error);
    storage->is_column_major = file->is_matlab;

    /* Contiguous native-type data is read directly, because HDF5 serialises all calls. */
    hid_t stored = hdf5.H5Dget_type(file->dataset), properties = hdf5.H5Dget_create_plist(file->dataset);
    haddr_t offset =
        hdf5.H5Dget_storage_size(file->dataset) > 0 ? hdf5.H5Dget_offset(file->dataset) : HADDR_UNDEF;
    bool is_direct = offset != HADDR_UNDEF && hdf5.H5Tequal(stored, file->memory_type) > 0;
    storage->read_tile = is_direct ? nullptr : read_tile;
    bp_status status = is_direct ? bp_storage_attach_file(reader, &reader->contents.selected->shape,
                                                          reader->file, offset, error)
                                 : inspect_chunks(properties, storage, error);
    close_handle(properties);
    close_handle(stored);
    /* MATLAB writes no virtual or external datasets. */
    return status == BP_OK && !is_direct && !file->is_matlab
               ? bp_hdf5_check_sources(reader, file->dataset, error)
               : status;
}

static bp_status select_dataset(bp_reader *reader, size_t index, bp_error *error) {
    hdf5_error_handler saved = enter_library();
    return leave_library(saved, open_dataset(reader, index, error));
}

const bp_format bp_hdf5_format = {"HDF5", detect_hdf5, list_variables, select_dataset};
const bp_format bp_mat73_format = {"MATLAB 7.3", detect_matlab, list_variables, select_dataset};

/* Detects a file's format, and selects one of its arrays. */
#include "io/read/reader.h"

#include "core/numeric.h"
#include "core/option.h"
#include "core/text.h"
#include "io/formats/npy.h"
#include "io/formats/touchstone.h"
#include <beampath/layout.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr size_t max_variables = 1000000;

/* Larger than any disk, and small enough that no byte size derived from a listed shape overflows. */
constexpr uint64_t max_value_count = 1ULL << 50;

/* Formats detected by signature precede those detected by extension. */
static const bp_format *const formats[] = {&bp_npy_format,       &bp_mat73_format, &bp_sigmf_format,
                                           &bp_npz_format,       &bp_hdf5_format,  &bp_mat_format,
                                           &bp_touchstone_format};

/* Unsupported formats that are commonly mistaken for supported ones. */
static const struct {
    const char *signature, *advice;
} unsupported_formats[] = {
    {"# Created by Octave", "Octave's text format; save it with -v7"},
    {"Octave-1-", "Octave's binary format; save it with -v7"},
    {"\x1f\x8b\x08", "compressed with gzip; decompress it, or pipe it in: zcat FILE | beampath COMMAND -"},
    {"version https://git-lfs", "a Git LFS pointer, not the data; fetch that with 'git lfs pull'"},
};

const bp_option bp_reader_options[] = {
    {"var", BP_OPTION_TEXT, "NAME", .help = "the array inside a container; default is the only complex one"},
    {"imag", BP_OPTION_TEXT, "NAME", .help = "the array of imaginary parts, where --var holds the real ones"},
    {"iq-pairs", BP_OPTION_FLAG,
     .help = "the array is real, and its last axis alternates real and imaginary parts"},
    {"tx-ports", BP_OPTION_TEXT, "LIST",
     .help = "a Touchstone file's transmitting ports, such as 1,2 or 1-4; default is the others, or 1 of 2"},
    {"rx-ports", BP_OPTION_TEXT, "LIST", .help = "its receiving ports; default is the others"},
    {"raw", BP_OPTION_TEXT, "TYPE",
     .help = "the input is headerless interleaved IQ: cf32, cf64, ci16, ci8, cu8..., with _be if big-endian"},
    {"shape", BP_OPTION_TEXT, "N,N...",
     .help = "the sizes of a raw input's axes after the first; default is what the arrays and tones imply"},
    {0},
};

bp_status bp_check_value_count(const bp_shape *shape, bp_error *error) {
    size_t count = 1;
    for (size_t axis = 0; axis < shape->rank; axis++)
        if (ckd_mul(&count, count, bp_max_size(shape->size[axis], 1)) || count > max_value_count)
            return bp_fail(error, BP_ERROR_DATA, "the file is corrupt: an array has over 2^50 values");
    return BP_OK;
}

void bp_reader_add_note(bp_reader *reader, const char *format, ...) {
    char text[BP_MESSAGE_SIZE], *note = reader->contents.note;
    va_list arguments;
    va_start(arguments, format);
    bp_vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!strstr(note, text))
        bp_append_message(note, "%s%s", *note ? "; " : "", text);
}

bp_status bp_reader_add_variable(bp_reader *reader, const char *name, const bp_shape *shape,
                                 const bp_encoding *encoding, bp_error *error) {
    BP_TRY(bp_check_value_count(shape, error));
    if (reader->contents.variable_count == max_variables)
        return bp_fail(error, BP_ERROR_DATA, "the file exceeds the limit of %zu arrays", max_variables);

    bp_variable variable = {bp_arena_print(&reader->arena, "%s", name), *shape, encoding->is_complex, ""};
    const char *kind = encoding->kind == 'f' ? "float" : encoding->kind == 'i' ? "int" : "uint";
    snprintf(variable.type, sizeof variable.type, "%s%s%d", encoding->is_complex ? "complex " : "", kind,
             (uint8_t)(8 * encoding->bytes));
    bp_buffer_append(&reader->variables, &variable, sizeof variable);
    reader->contents.variables = (const bp_variable *)reader->variables.data;
    reader->contents.variable_count = reader->variables.size / sizeof variable;
    bool has_failed = reader->variables.failed || reader->locations.failed || reader->sources.failed;
    return has_failed ? bp_out_of_memory(error) : bp_arena_status(&reader->arena, error);
}

void bp_reader_add_source(bp_reader *reader, const char *path) {
    bp_buffer_append(&reader->sources, &path, sizeof path);
}

void bp_reader_protect(const bp_reader *reader, bp_outputs *outputs) {
    const char *const *paths = (const char *const *)reader->sources.data;
    for (size_t i = 0; i < reader->sources.size / sizeof *paths; i++)
        bp_outputs_protect(outputs, paths[i]);
}

/* Reads up to BP_HEAD_SIZE bytes to head->data. Those of a pipe are consumed. */
static bp_status read_head(const bp_file *file, bp_bytes *head, bp_error *error) {
    head->size = file->is_seekable ? bp_min_size(file->size, BP_HEAD_SIZE) : BP_HEAD_SIZE;
    BP_TRY(file->is_seekable ? bp_file_read_at(file, 0, head->data, head->size, error)
                             : bp_file_read_next(file, head->data, &head->size, error));
    return head->size > 0 ? BP_OK : bp_fail(error, BP_ERROR_DATA, "the file is empty");
}

static const bp_format *find_format(const char *path, const char *head) {
    for (size_t i = 0; i < BP_COUNT(formats); i++)
        if (formats[i]->detect(path, head))
            return formats[i];
    return nullptr;
}

static bp_status fail_unknown_format(const char *head, bp_error *error) {
    for (size_t i = 0; i < BP_COUNT(unsupported_formats); i++)
        if (strncmp(head, unsupported_formats[i].signature, strlen(unsupported_formats[i].signature)) == 0)
            return bp_fail(error, BP_ERROR_DATA, "this is %s", unsupported_formats[i].advice);
    return bp_fail(
        error, BP_ERROR_DATA,
        "this is not a NumPy, MATLAB, HDF5, Touchstone or SigMF file; for raw samples, give --raw");
}

/* Sets reader->format from the first bytes, and only then copies a pipe to a temporary file. */
static bp_status detect_format(bp_reader *reader, bp_error *error) {
    bp_bytes head = {(char[BP_HEAD_SIZE + 1]){}, 0};
    BP_TRY(read_head(reader->file, &head, error));
    reader->format = find_format(reader->path, head.data);
    /* This test is not in find_format, because a table given to an option can also begin with "# GHz". */
    if (!reader->format && bp_touchstone_matches_head(head))
        reader->format = &bp_touchstone_format;
    if (!reader->format) {
        (void)fail_unknown_format(head.data, error);
        return BP_ERROR_DATA;
    }
    uint64_t max_bytes = reader->format == &bp_npy_format          ? bp_npy_get_file_size(head)
                         : reader->format == &bp_touchstone_format ? (uint64_t)BP_TOUCHSTONE_MAX_MB << 20
                                                                   : UINT64_MAX;
    reader->is_piped = !reader->file->is_seekable;
    return bp_file_make_seekable(&reader->arena, &reader->file, head, max_bytes, error);
}

bool bp_is_array_file(const char *path) {
    struct stat info; /* Opening a named pipe would unblock its writer. */
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return false;
    const bp_file file = {open(path, O_RDONLY | O_CLOEXEC), true, .size = (uint64_t)info.st_size};
    bp_bytes head = {(char[BP_HEAD_SIZE + 1]){}, 0};
    bool is_supported = read_head(&file, &head, nullptr) == BP_OK && find_format(path, head.data);
    close(file.descriptor);
    return is_supported;
}

void bp_reader_inherit(bp_reader *reader, const bp_reader *child) {
    bp_contents original = reader->contents;
    reader->contents = child->contents;
    reader->contents.name = original.name;
    reader->contents.selected = nullptr;
    reader->contents.variable_count = 0;
    memcpy(reader->contents.note, original.note, sizeof original.note);
    bp_reader_add_note(reader, "%s", child->contents.note);
    reader->trailing_bytes += child->trailing_bytes;
    reader->declared_length = child->declared_length;
    bp_buffer_append(&reader->sources, child->sources.data, child->sources.size);
}

static bp_status open_file(bp_reader *reader, bool combines_parts, bp_error *error) {
    const bp_settings *options = reader->request.options;
    if (combines_parts && options &&
        (bp_settings_has(options, "imag") || bp_settings_flag(options, "iq-pairs"))) {
        reader->format = &bp_split_complex_format;
        return reader->format->list(reader, error);
    }
    BP_TRY(bp_file_open(&reader->arena, reader->path, &reader->file, error));
    bp_reader_add_source(reader, reader->path);
    if (bp_get_option_text(options, "raw"))
        reader->format = &bp_raw_format;
    else
        BP_TRY(detect_format(reader, error));
    reader->contents.format = reader->format->name;
    BP_TRY(reader->format->list(reader, error));
    if (reader->format->select)
        BP_TRY(bp_find_frequency_metadata(reader, error));
    bool is_matlab = reader->format == &bp_mat_format || reader->format == &bp_mat73_format;
    return is_matlab ? bp_list_entry_stacks(reader, error) : BP_OK;
}

static bp_reader *create_reader(const char *path, const bp_read_request *request) {
    bp_reader *reader = calloc(1, sizeof *reader);
    if (reader)
        *reader = (bp_reader){.path = path, .request = *request, .contents.name = bp_get_input_name(path)};
    return reader;
}

static void close_reader(void *reader) { bp_reader_close(reader); }

bp_status bp_reader_open_child(bp_arena *arena, const char *path, const bp_read_request *request,
                               bool combines_parts, bp_reader **child, bp_error *error) {
    *child = bp_arena_adopt(arena, create_reader(path, request), close_reader);
    return *child ? open_file(*child, combines_parts, error) : bp_out_of_memory(error);
}

bp_status bp_reader_open_request(const char *const *paths, size_t path_count, const bp_read_request *request,
                                 bp_reader **reader, bp_error *error) {
    *reader = nullptr;
    if (path_count == 0)
        return bp_fail(error, BP_ERROR_USAGE, "there is no input");
    bp_reader *opened = create_reader(paths[0], request);
    if (!opened)
        return bp_out_of_memory(error);
    bp_status status = path_count > 1
                           ? bp_stack_open(opened, paths, path_count, error)
                           : bp_blame(error, open_file(opened, true, error), opened->contents.name);
    if (status == BP_OK)
        *reader = opened;
    else
        bp_reader_close(opened);
    return status;
}

bp_status bp_reader_open(const char *const *paths, size_t path_count, const bp_settings *options,
                         bp_reader **reader, bp_error *error) {
    return bp_reader_open_request(paths, path_count, &(bp_read_request){.options = options}, reader, error);
}

void bp_reader_close(bp_reader *reader) {
    if (!reader)
        return;
    bp_arena_free(&reader->selection);
    bp_arena_free(&reader->arena);
    bp_buffer_free(&reader->variables);
    bp_buffer_free(&reader->locations);
    bp_buffer_free(&reader->sources);
    free(reader);
}

const bp_contents *bp_reader_contents(const bp_reader *reader) { return &reader->contents; }

/* Priority for automatic selection: arrays rank above scalars, then complex above real. A stack of cell
 * entries takes the priority of one entry, and replaces its members. */
static int get_priority(const bp_reader *reader, size_t index) {
    const bp_variable *variable = &reader->contents.variables[index];
    if (reader->is_stack_member && reader->is_stack_member[index])
        return -1;
    size_t entry_count = bp_is_entry_stack(reader, index) ? variable->shape.size[0] : 1;
    return 2 * (bp_count_shape_elements(&variable->shape) > entry_count) + variable->is_complex;
}

static const char *list_candidates(const bp_reader *reader, int min_priority, char text[BP_MESSAGE_SIZE]) {
    const bp_contents *contents = &reader->contents;
    constexpr size_t max_listed = 8;
    size_t count = 0;
    char shape[BP_MESSAGE_SIZE];
    text[0] = '\0';
    for (const bp_variable *variable = contents->variables;
         variable < contents->variables + contents->variable_count; variable++)
        if (get_priority(reader, (size_t)(variable - contents->variables)) >= min_priority &&
            count++ < max_listed)
            bp_append_message(text, "%s%s (%s)", count > 1 ? ", " : "", variable->name,
                              bp_shape_text(&variable->shape, shape));
    if (count > max_listed)
        bp_append_message(text, " and %zu more", count - max_listed);
    return text;
}

/* A name can occur twice after "save -append"; the later array is selected. */
static bp_status find_variable(const bp_reader *reader, const char *name, size_t *index, bp_error *error) {
    const bp_contents *contents = &reader->contents;
    char names[BP_MESSAGE_SIZE];
    if (contents->variable_count == 0)
        return bp_fail(error, BP_ERROR_DATA, "the file holds no numeric array%s%s",
                       *contents->note ? "; " : "", contents->note);
    if (name && !*contents->variables[0].name)
        return bp_fail(error, BP_ERROR_DATA, "a %s file holds one unnamed array, so '%s' cannot be selected",
                       contents->format, name);
    if (name) {
        for (*index = contents->variable_count; (*index)-- > 0;)
            if (strcmp(contents->variables[*index].name, name + (name[0] == '/')) == 0)
                return BP_OK;
        return bp_fail(error, BP_ERROR_DATA, "there is no numeric array '%s'; the file holds %s%s%s", name,
                       list_candidates(reader, 0, names), *contents->note ? "; " : "", contents->note);
    }
    size_t tie_count = 0;
    *index = 0;
    for (size_t i = 1; i < contents->variable_count; i++) {
        int difference = get_priority(reader, i) - get_priority(reader, *index);
        bool is_newer = strcmp(contents->variables[i].name, contents->variables[*index].name) == 0;
        tie_count = difference > 0 ? 0 : tie_count + (difference == 0 && !is_newer);
        *index = difference > 0 || is_newer ? i : *index;
    }
    const bp_variable *best = &contents->variables[*index];
    if (tie_count > 0)
        return bp_fail(error, BP_ERROR_DATA, "there are %zu %s arrays; choose with --var from %s",
                       tie_count + 1, best->is_complex ? "complex" : "real",
                       list_candidates(reader, get_priority(reader, *index), names));
    return BP_OK;
}

bp_status bp_reader_select_array(bp_reader *reader, const char *name, bp_error *error) {
    size_t index = 0;
    BP_TRY(find_variable(reader, name, &index, error));
    const bp_variable *selected = &reader->contents.variables[index], *previous = reader->contents.selected;
    reader->contents.selected = selected;
    if (!reader->format->select || selected == previous)
        return BP_OK;
    bp_arena_free(&reader->selection);
    reader->storage = (bp_storage){};
    bp_status status = bp_is_entry_stack(reader, index) ? bp_select_entry_stack(reader, index, error)
                                                        : reader->format->select(reader, index, error);
    if (status != BP_OK)
        reader->contents.selected = nullptr;
    return status;
}

bp_status bp_reader_select(bp_reader *reader, const char *name, bp_error *error) {
    name = name ? name : bp_get_option_text(reader->request.options, "var");
    return bp_blame(error, bp_reader_select_array(reader, name, error), reader->contents.name);
}

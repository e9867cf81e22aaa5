/* The library's schemas, and settings created from them. */
#include "native.h"

#include <beampath/beam.h>
#include <beampath/beam_scenes.h>
#include <beampath/beam_study.h>
#include <beampath/path_scenes.h>
#include <beampath/path_study.h>
#include <beampath/stats.h>
#include <beampath/tasks.h>
#include <beampath/train.h>
#include <string.h>

static const bp_schema *get_input_schema() {
    static const bp_option *const groups[] = {bp_file_run_options, bp_reader_options, bp_recording_options,
                                              nullptr};
    static const bp_schema schema = {.name = "input", .groups = groups};
    return &schema;
}

static const bp_schema *get_frames_schema() {
    static const bp_option options[] = {
        {"frames", BP_OPTION_INTEGER, "N",
         .help = "the number of frames; default is 1, or as many as a list covers", .low = 1, .high = 1e9},
        {}};
    static const bp_option *const groups[] = {options, nullptr};
    static const bp_schema schema = {.name = "frames", .groups = groups};
    return &schema;
}

static const bp_schema *get_calibration_schema() {
    static const bp_option *const groups[] = {bp_correction_options, bp_file_run_options, bp_reader_options,
                                              nullptr};
    static const bp_schema schema = {.name = "calibration", .groups = groups};
    return &schema;
}

static const bp_schema *get_plot_schema() {
    static const bp_option *const groups[] = {bp_picture_options, bp_frame_options,     bp_level_options,
                                              bp_delay_options,   bp_map_options,       bp_file_run_options,
                                              bp_reader_options,  bp_recording_options, nullptr};
    static const bp_schema schema = {.name = "picture", .groups = groups};
    return &schema;
}

static const bp_schema *get_plot_frames_schema() {
    static const bp_option *const groups[] = {bp_picture_options, bp_level_options, nullptr};
    static const bp_schema schema = {.name = "plot frames", .groups = groups};
    return &schema;
}

static const struct {
    const char *name;
    const bp_schema *(*get)(void);
} schemas[] = {
    {"input", get_input_schema},
    {"frames", get_frames_schema},
    {"paths", bp_paths_schema},
    {"beam", bp_beam_schema},
    {"simulate paths", bp_path_scenes_schema},
    {"simulate beam", bp_beam_scenes_schema},
    {"stats", bp_stats_schema},
    {"steer", bp_steering_schema},
    {"calibrate", bp_channel_schema},
    {"calibration", get_calibration_schema},
    {"picture", get_plot_schema},
    {"plot paths", bp_paths_schema},
    {"plot profile", bp_paths_schema},
    {"plot map", bp_paths_schema},
    {"plot beam", bp_beam_schema},
    {"plot frames", get_plot_frames_schema},
    {"train nn", bp_train_paths_schema},
    {"train oneshot", bp_train_paths_schema},
    {"train cascade", bp_train_cascade_schema},
    {"train resnet", bp_train_cascade_schema},
    {"evaluate paths", bp_path_study_schema},
    {"evaluate beam", bp_beam_study_schema},
    {},
};

static int convert_schema(PyObject *name, void *address) {
    const char *text = PyUnicode_AsUTF8AndSize(name, nullptr);
    for (size_t i = 0; text && schemas[i].name; i++)
        if (strcmp(text, schemas[i].name) == 0) {
            *(const bp_schema **)address = schemas[i].get();
            return 1;
        }
    bp_error error;
    if (text)
        raise_error(bp_fail(&error, BP_ERROR_USAGE, "unknown command '%s'", text), &error);
    return 0;
}

static PyObject *list_options(PyObject *Py_UNUSED(module), PyObject *name) {
    static const char *const types[] = {
        [BP_OPTION_TEXT] = "text",     [BP_OPTION_FLAG] = "flag",   [BP_OPTION_INTEGER] = "integer",
        [BP_OPTION_NUMBER] = "number", [BP_OPTION_RANGE] = "range", [BP_OPTION_CHOICE] = "choice",
        [BP_OPTION_TABLE] = "table",   [BP_OPTION_ARRAY] = "array", [BP_OPTION_BYTES] = "bytes"};
    const bp_schema *schema = nullptr;
    if (!convert_schema(name, &schema))
        return nullptr;
    PyObject *options = PyList_New(0);
    const bp_option *option = nullptr;
    for (size_t i = 0; options && (option = bp_schema_option(schema, i)); i++)
        append_to_list(&options,
                       Py_BuildValue("sszzzzz", option->name, types[option->type], option->form, option->unit,
                                     option->fallback, option->help, option->columns));
    return options;
}

static void release_settings(void *settings) { bp_settings_destroy(settings); }

static PyObject *create_settings(PyObject *Py_UNUSED(module), PyObject *name) {
    const bp_schema *schema = nullptr;
    bp_settings *settings = nullptr;
    if (!convert_schema(name, &schema))
        return nullptr;
    return bp_settings_create(schema, &settings, nullptr) == BP_OK
               ? create_handle(settings, "settings", release_settings)
               : PyErr_NoMemory();
}

static PyObject *set_option_text(PyObject *Py_UNUSED(module), PyObject *arguments) {
    bp_settings *settings = nullptr;
    const char *name = nullptr;
    PyObject *text = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&sO&", convert_settings, &settings, &name, PyUnicode_FSConverter,
                          &text))
        return nullptr;
    bp_error error;
    bp_status status = bp_settings_load(settings, name, PyBytes_AsString(text), &error);
    Py_DECREF(text);
    return convert_status(status, &error);
}

static PyObject *set_option_numbers(PyObject *Py_UNUSED(module), PyObject *arguments) {
    bp_settings *settings = nullptr;
    const char *name = nullptr;
    PyObject *array = nullptr;
    Py_buffer buffer;
    bp_strided view;
    if (!PyArg_ParseTuple(arguments, "O&sO", convert_settings, &settings, &name, &array) ||
        !get_view(array, &buffer, &view))
        return nullptr;
    bp_error error;
    bp_status status = bp_settings_set_view(settings, name, &view, &error);
    PyBuffer_Release(&buffer);
    return convert_status(status, &error);
}

static PyObject *set_option_bytes(PyObject *Py_UNUSED(module), PyObject *arguments) {
    bp_settings *settings = nullptr;
    const char *name = nullptr, *bytes = nullptr;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "O&sy#", convert_settings, &settings, &name, &bytes, &size))
        return nullptr;
    const bp_option *option = bp_schema_find(bp_settings_schema(settings), name);
    bp_error error;
    return convert_status(
        option && option->type != BP_OPTION_BYTES
            ? bp_fail(&error, BP_ERROR_USAGE, "--%s does not accept bytes", option->name)
            : bp_settings_set_values(settings, name, &(bp_values){{1, {size}}, bytes}, &error),
        &error);
}

static PyObject *set_option_csv(PyObject *Py_UNUSED(module), PyObject *arguments) {
    bp_settings *settings = nullptr;
    const char *name = nullptr, *text = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&ss", convert_settings, &settings, &name, &text))
        return nullptr;
    bp_error error;
    return convert_status(bp_settings_parse_table(settings, name, text, strlen(text), &error), &error);
}

/* Returns None if the option is not set explicitly, else its text, or (shape, bytes) of its values. */
static PyObject *get_option(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const bp_settings *settings = nullptr;
    const char *name = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&s", convert_settings, &settings, &name))
        return nullptr;
    if (!bp_settings_was_given(settings, name))
        Py_RETURN_NONE;
    const bp_values *values = bp_settings_values(settings, name);
    if (!values)
        return PyUnicode_DecodeFSDefault(bp_settings_text(settings, name));
    bp_option_type type = bp_schema_find(bp_settings_schema(settings), name)->type;
    size_t size = type == BP_OPTION_BYTES ? 1 : (type == BP_OPTION_ARRAY ? 2 : 1) * sizeof(double);
    for (size_t axis = 0; axis < values->shape.rank; axis++)
        size *= values->shape.size[axis];
    return Py_BuildValue("Ny#", create_shape_tuple(&values->shape), values->data, (Py_ssize_t)size);
}

/* Commands share a configuration file, so it may contain the options and sections of any command. */
static bp_status check_foreign_name(const char *name, bool is_section, bp_error *error) {
    const bp_schema outputs = {.groups = (const bp_option *const[]){bp_table_options, nullptr}};
    bool is_known = is_section || bp_schema_find(&outputs, name);
    for (size_t i = 0; schemas[i].name && !is_known; i++)
        is_known = bp_schema_find(schemas[i].get(), name) != nullptr;
    return is_known
               ? BP_OK
               : bp_fail(
                     error, BP_ERROR_USAGE,
                     "unknown option \"%s\"; if it belongs to one command, move it to that command's section",
                     name);
}

static PyObject *load_configuration(PyObject *Py_UNUSED(module), PyObject *arguments) {
    bp_settings *settings[2] = {nullptr, nullptr};
    PyObject *path = nullptr;
    const char *section = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&sO&|O&", PyUnicode_FSConverter, &path, &section, convert_settings,
                          &settings[0], convert_settings, &settings[1]))
        return nullptr;
    bp_error error;
    bp_status status = bp_setup_load(PyBytes_AsString(path),
                                     &(bp_setup){settings, 2, section, nullptr, check_foreign_name}, &error);
    Py_DECREF(path);
    return convert_status(status, &error);
}

PyMethodDef settings_methods[] = {
    {"list_options", list_options, METH_O, nullptr},
    {"create_settings", create_settings, METH_O, nullptr},
    {"set_option_text", set_option_text, METH_VARARGS, nullptr},
    {"set_option_numbers", set_option_numbers, METH_VARARGS, nullptr},
    {"set_option_bytes", set_option_bytes, METH_VARARGS, nullptr},
    {"set_option_csv", set_option_csv, METH_VARARGS, nullptr},
    {"get_option", get_option, METH_VARARGS, nullptr},
    {"load_configuration", load_configuration, METH_VARARGS, nullptr},
    {},
};

/* Reading and writing files, and running jobs on them. */
#include "native.h"

#include <stdlib.h>

typedef struct result_collector {
    result_table *rows, *summaries;
    size_t rows_per_frame, summary_size, remaining_frame_count;
    bool has_usable_frame;
} result_collector;

static bp_status start_collecting(void *context, const bp_settings *Py_UNUSED(settings), const bp_plan *plan,
                                  const bp_layout *layout, bp_error *Py_UNUSED(error)) {
    const bp_plan_info *info = bp_plan_describe(plan);
    *(result_collector *)context = (result_collector){create_table(&info->rows, nullptr, 0),
                                                      create_table(&info->summaries, nullptr, 0),
                                                      info->rows_per_frame,
                                                      info->summaries.row_size,
                                                      layout->frame_count ? layout->frame_count : SIZE_MAX,
                                                      false};
    return BP_OK;
}

static bp_status collect_batch(void *context, const bp_batch *batch, bp_error *error) {
    result_collector *collector = context;
    collector->remaining_frame_count -= batch->frame_count;
    for (size_t i = 0; i < batch->frame_count; i++) {
        const bp_frame_report *report =
            (const void *)((char *)batch->summaries + i * collector->summary_size);
        collector->has_usable_frame |= bp_outcome_is_usable(report->outcome);
    }
    BP_TRY(append_rows(collector->rows, batch->rows, batch->row_count, error));
    return append_rows(collector->summaries, batch->summaries, batch->frame_count, error);
}

static PyObject *run_files(PyObject *Py_UNUSED(module), PyObject *arguments) {
    result_collector collector = {.remaining_frame_count = SIZE_MAX};
    bp_file_run run = {.observer = {&collector, start_collecting, collect_batch, nullptr}};
    PyObject *paths = nullptr, *on_progress = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&O&O!O", convert_settings, &run.job, convert_settings, &run.options,
                          &PyTuple_Type, &paths, &on_progress) ||
        !(run.inputs = get_strings(paths)))
        return nullptr;
    run.input_count = (size_t)PyTuple_Size(paths);
    native_call call;
    begin_call(&call, on_progress);
    run.listener = call.listener;
    run.progress = call.progress;
    bp_status status = bp_run_files(&run, &call.error);
    /* As for an array, input without any usable frame returns a summary instead of raising. */
    bool is_all_unusable =
        status == BP_ERROR_DATA && collector.remaining_frame_count == 0 && !collector.has_usable_frame;
    free((void *)run.inputs);
    return end_call_with_results(&call, is_all_unusable ? BP_OK : status, collector.rows, collector.summaries,
                                 collector.rows_per_frame);
}

static PyObject *describe_variable(const bp_variable *variable) {
    return Py_BuildValue("NNNs", PyUnicode_DecodeFSDefault(variable->name),
                         create_shape_tuple(&variable->shape), PyBool_FromLong(variable->is_complex),
                         variable->type);
}

static PyObject *describe_contents(const bp_contents *contents) {
    PyObject *variables = PyList_New(0);
    for (size_t i = 0; variables && i < contents->variable_count; i++)
        append_to_list(&variables, describe_variable(&contents->variables[i]));
    return Py_BuildValue("sNNzy#dd", contents->format, variables,
                         contents->selected ? describe_variable(contents->selected) : Py_NewRef(Py_None),
                         contents->axes, (const char *)contents->freq_hz,
                         (Py_ssize_t)(contents->freq_count * sizeof(double)), contents->carrier_hz,
                         contents->sample_rate_hz);
}

/* Reads the selected array into the one that `allocate(contents)` returns. Returns the warning records. */
static PyObject *read_selected(bp_reader *reader, PyObject *allocate) {
    PyObject *array = PyObject_CallFunction(allocate, "(N)", describe_contents(bp_reader_contents(reader)));
    Py_buffer buffer;
    bp_strided view;
    bool has_view = array && get_view(array, &buffer, &view);
    Py_XDECREF(array);
    if (!has_view)
        return nullptr;
    native_call call;
    begin_call(&call, nullptr);
    bp_status status = bp_reader_read(reader, view.type, buffer.buf, &call.error);
    bp_reader_report(reader, &call.listener);
    PyObject *messages = end_call(&call, status);
    PyBuffer_Release(&buffer);
    return messages;
}

/* Without `allocate`, returns the file's contents description and reads no data. */
static PyObject *read_files(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const bp_settings *options = nullptr;
    PyObject *paths = nullptr, *allocate = nullptr;
    const char **inputs = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&O!|O", convert_settings, &options, &PyTuple_Type, &paths,
                          &allocate) ||
        !(inputs = get_strings(paths)))
        return nullptr;
    size_t count = (size_t)PyTuple_Size(paths);
    bp_reader *reader = nullptr;
    native_call call;
    begin_call(&call, nullptr);
    bp_status status = bp_reader_open(inputs, count, options, &reader, &call.error);
    if (status == BP_OK && allocate)
        status = bp_reader_select(reader, nullptr, &call.error);
    PyObject *messages = end_call(&call, status), *result = nullptr;
    if (messages)
        result = allocate ? read_selected(reader, allocate) : describe_contents(bp_reader_contents(reader));
    Py_XDECREF(messages);
    bp_reader_close(reader);
    free(inputs);
    return result;
}

/* Replaces a file atomically. If the content is None, it only checks that the file can be written. */
static PyObject *write_file(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *path = nullptr, *content = nullptr;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "yz#", &path, &content, &size))
        return nullptr;
    bp_outputs *outputs = nullptr;
    bp_output *output = nullptr;
    native_call call;
    begin_call(&call, nullptr);
    bp_status status = bp_outputs_create(&outputs, &call.error);
    if (status == BP_OK)
        status = bp_output_open(outputs, path, &output, &call.error);
    if (status == BP_OK)
        status = content ? bp_output_write(output, content, (size_t)size, &call.error) : BP_ERROR_CANCELLED;
    status = bp_outputs_finish(outputs, status, &call.error);
    return end_call(&call, status == BP_ERROR_CANCELLED ? BP_OK : status);
}

PyMethodDef file_methods[] = {
    {"run_files", run_files, METH_VARARGS, nullptr},
    {"read_files", read_files, METH_VARARGS, nullptr},
    {"write_file", write_file, METH_VARARGS, nullptr},
    {},
};

/* Calibration, steering and plotting. */
#include "native.h"

#include <beampath/tasks.h>
#include <stdlib.h>

/* A library call whose input is an array, a tuple of file names, or None. */
typedef struct input_task {
    bp_file_run request;
    Py_buffer buffer;
    bp_strided array;
    native_call call;
} input_task;

static bool begin_task(input_task *task, PyObject *source) {
    bp_file_run *request = &task->request;
    if (PyTuple_Check(source)) {
        request->input_count = (size_t)PyTuple_Size(source);
        if (!(request->inputs = get_strings(source)))
            return false;
    } else if (source != Py_None) {
        request->array = &task->array;
        if (!get_view(source, &task->buffer, &task->array))
            return false;
    }
    begin_call(&task->call, nullptr);
    request->listener = task->call.listener;
    request->progress = task->call.progress;
    return true;
}

/* Releases the task's input and returns `result`. */
static PyObject *end_task(input_task *task, PyObject *result) {
    free((void *)task->request.inputs);
    PyBuffer_Release(&task->buffer);
    return result;
}

static PyObject *calibrate(PyObject *Py_UNUSED(module), PyObject *arguments) {
    input_task task = {};
    PyObject *source = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&O&O", convert_settings, &task.request.job, convert_settings,
                          &task.request.options, &source) ||
        !begin_task(&task, source))
        return nullptr;
    bp_correction *corrections = nullptr;
    size_t count = 0;
    bp_status status = bp_derive_corrections(&task.request, &corrections, &count, &task.call.error);
    return end_task(&task, end_call_with_table(&task.call, status,
                                               create_table(bp_correction_columns(), corrections, count)));
}

/* `views` is a bp_channel_views, or 0 to plot a beam. */
static PyObject *plot_frame(PyObject *Py_UNUSED(module), PyObject *arguments) {
    input_task task = {};
    PyObject *source = nullptr;
    int views = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&Oi", convert_settings, &task.request.job, convert_settings,
                          &task.request.options, &source, &views) ||
        !begin_task(&task, source))
        return nullptr;
    bp_error *error = &task.call.error;
    bp_status status = bp_outputs_create(&task.request.outputs, error);
    if (status == BP_OK)
        status = views ? bp_draw_channel(&task.request, (bp_channel_views)views, error)
                       : bp_draw_beam(&task.request, error);
    return end_task(&task, end_call(&task.call, bp_outputs_finish(task.request.outputs, status, error)));
}

static PyObject *plot_frames(PyObject *Py_UNUSED(module), PyObject *arguments) {
    bp_picture output = {};
    bp_rows_file list;
    if (!PyArg_ParseTuple(arguments, "O&O&", convert_settings, &output.options, convert_path_list, &list))
        return nullptr;
    native_call call;
    begin_call(&call, nullptr);
    bp_status status = bp_outputs_create(&output.outputs, &call.error);
    if (status == BP_OK)
        status = bp_plot_frames(&output, list.rows, list.count, &call.error);
    free(list.rows);
    return end_call(&call, bp_outputs_finish(output.outputs, status, &call.error));
}

typedef struct beam_collector {
    native_call call;
    result_table *weights, *summaries;
    size_t element_count;
} beam_collector;

static bp_status collect_beam(void *context, const bp_plan *plan, const bp_steered_beam *beam,
                              bp_error *error) {
    beam_collector *collector = context;
    const bp_plan_info *info = bp_plan_describe(plan);
    if (collector->element_count == 0) {
        collector->weights = create_table(&info->rows, nullptr, 0);
        collector->summaries = create_table(&info->summaries, nullptr, 0);
        collector->element_count = info->rows_per_frame;
    }
    BP_TRY(append_rows(collector->weights, beam->weights, (size_t)beam->summary.report.row_count, error));
    BP_TRY(append_rows(collector->summaries, &beam->summary, 1, error));
    return collector->call.progress.report(&collector->call, 0, "") ? BP_OK : BP_ERROR_CANCELLED;
}

static PyObject *steer(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const bp_settings *settings = nullptr;
    bp_rows_file list;
    if (!PyArg_ParseTuple(arguments, "O&O&", convert_settings, &settings, convert_path_list, &list))
        return nullptr;
    beam_collector collector = {};
    begin_call(&collector.call, nullptr);
    bp_steering_task steering = {settings,   list.rows,   list.count, collector.call.listener,
                                 &collector, collect_beam};
    bp_status status = bp_steer_list(&steering, &collector.call.error);
    free(list.rows);
    return end_call_with_results(&collector.call, status, collector.weights, collector.summaries,
                                 collector.element_count);
}

PyMethodDef task_methods[] = {
    {"calibrate", calibrate, METH_VARARGS, nullptr},
    {"plot_frame", plot_frame, METH_VARARGS, nullptr},
    {"plot_frames", plot_frames, METH_VARARGS, nullptr},
    {"steer", steer, METH_VARARGS, nullptr},
    {},
};

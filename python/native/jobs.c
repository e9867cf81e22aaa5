/* Running jobs on in-memory arrays. */
#include "native.h"

#include <beampath/beam.h>
#include <stdlib.h>
#include <string.h>

DEFINE_HANDLE(runner)

static void release_runner(void *runner) { bp_runner_destroy(runner); }

static PyObject *create_runner(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const bp_settings *job = nullptr;
    const char *axes = nullptr;
    if (!PyArg_ParseTuple(arguments, "O&z", convert_settings, &job, &axes))
        return nullptr;
    bp_runner *runner = nullptr;
    bp_error error;
    bp_status status = bp_runner_create(job, axes, &runner, &error);
    return status == BP_OK ? create_handle(runner, "runner", release_runner) : raise_error(status, &error);
}

/* `description` is (GPU address of complex floats, bytes of one int64 size and stride per axis). */
static bool get_gpu_view(PyObject *description, bp_strided *view) {
    unsigned long long address = 0;
    const char *packed = nullptr;
    Py_ssize_t size = 0;
    int64_t axes[BP_MAX_RANK][2];
    if (!PyArg_ParseTuple(description, "Ky#", &address, &packed, &size))
        return false;
    if ((size_t)size > sizeof axes) {
        bp_error error;
        raise_error(bp_fail(&error, BP_ERROR_DATA, "expected at most %d axes", BP_MAX_RANK), &error);
        return false;
    }
    memcpy(axes, packed, (size_t)size);
    *view = (bp_strided){BP_COMPLEX_FLOAT, .shape = {(size_t)size / sizeof *axes, {}}};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): __cuda_array_interface__ gives the address as an integer
    view->data = (const void *)(uintptr_t)address;
    for (size_t axis = 0; axis < view->shape.rank; axis++) {
        view->shape.size[axis] = (size_t)axes[axis][0];
        view->stride[axis] = axes[axis][1];
    }
    return true;
}

static PyObject *run_array(PyObject *Py_UNUSED(module), PyObject *arguments) {
    bp_runner *runner = nullptr;
    PyObject *array = nullptr, *on_progress = nullptr;
    Py_ssize_t first_frame = 0;
    int is_part = 0;
    Py_buffer buffer = {};
    bp_strided view;
    if (!PyArg_ParseTuple(arguments, "O&Onp|O", convert_runner, &runner, &array, &first_frame, &is_part,
                          &on_progress))
        return nullptr;
    bool is_on_gpu = PyTuple_Check(array);
    if (is_on_gpu ? !get_gpu_view(array, &view) : array != Py_None && !get_view(array, &buffer, &view))
        return nullptr;
    native_call call;
    begin_call(&call, on_progress);
    bp_memory_run run = {.input = array == Py_None ? nullptr : &view,
                         .is_on_gpu = is_on_gpu,
                         .is_part = is_part,
                         .first_frame = (size_t)first_frame,
                         .listener = call.listener,
                         .progress = call.progress};
    PyObject *messages = end_call(&call, bp_runner_run(runner, &run, &call.error));
    PyBuffer_Release(&buffer);
    if (!messages) {
        free(run.rows);
        free(run.summaries);
        return nullptr;
    }
    const bp_plan_info *info = bp_plan_describe(bp_runner_plan(runner));
    return Py_BuildValue("NNnN", wrap_table(create_table(&info->rows, run.rows, run.row_count)),
                         wrap_table(create_table(&info->summaries, run.summaries, run.frame_count)),
                         (Py_ssize_t)info->rows_per_frame, messages);
}

static PyObject *set_look(PyObject *Py_UNUSED(module), PyObject *arguments) {
    bp_runner *runner = nullptr;
    double azimuth_deg = 0, elevation_deg = 0;
    if (!PyArg_ParseTuple(arguments, "O&dd", convert_runner, &runner, &azimuth_deg, &elevation_deg))
        return nullptr;
    bp_error error;
    bp_status status = bp_runner_set_look(runner, azimuth_deg, elevation_deg, &error);
    return convert_status(status, &error);
}

static PyObject *evaluate_pattern(const bp_plan *plan, const Py_buffer *weights, const Py_buffer *azimuths,
                                  const Py_buffer *elevations, const Py_buffer *gains) {
    size_t element_count = bp_plan_describe(plan)->rows_per_frame;
    bp_beam_weight rows[BP_BEAM_MAX_ELEMENTS];
    if (!check_buffer_size(elevations, gains->len) || !check_buffer_size(azimuths, gains->len))
        return nullptr;
    native_call call;
    begin_call(&call, nullptr);
    const double *parts = weights->buf;
    size_t weight_count = weights->len / (2 * sizeof *parts);
    if (weight_count != element_count || element_count > BP_BEAM_MAX_ELEMENTS)
        return end_call(&call, bp_fail(&call.error, BP_ERROR_DATA,
                                       "got %zu weights for %zu elements; expected one per element",
                                       weight_count, element_count));
    for (size_t n = 0; n < element_count; n++)
        rows[n] = (bp_beam_weight){.weight_re = parts[2 * n], .weight_im = parts[2 * n + 1]};
    return end_call(&call, bp_beam_pattern(plan, rows, gains->len / sizeof(double), azimuths->buf,
                                           elevations->buf, gains->buf, &call.error));
}

/* Returns None without computing anything if the runner has no plan yet. */
static PyObject *compute_pattern(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const bp_runner *runner = nullptr;
    Py_buffer buffers[4];
    if (!PyArg_ParseTuple(arguments, "O&y*y*y*w*", convert_runner, &runner, &buffers[0], &buffers[1],
                          &buffers[2], &buffers[3]))
        return nullptr;
    const bp_plan *plan = bp_runner_plan(runner);
    PyObject *result = plan ? evaluate_pattern(plan, &buffers[0], &buffers[1], &buffers[2], &buffers[3])
                            : Py_NewRef(Py_None);
    for (size_t i = 0; i < 4; i++)
        PyBuffer_Release(&buffers[i]);
    return result;
}

PyMethodDef job_methods[] = {
    {"create_runner", create_runner, METH_VARARGS, nullptr},
    {"run_array", run_array, METH_VARARGS, nullptr},
    {"set_look", set_look, METH_VARARGS, nullptr},
    {"compute_pattern", compute_pattern, METH_VARARGS, nullptr},
    {},
};

/* Handling of the GIL, signals, warnings and errors around library calls. */
#include "native.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Acquiring the GIL can take 5 ms when another thread holds it, so progress reports are rate-limited. */
constexpr double report_interval_s = 0.1;

/* Weak, so that another BLAS can replace OpenBLAS. */
[[gnu::weak]] extern int openblas_get_num_threads();
[[gnu::weak]] extern void openblas_set_num_threads(int count);

/* Limits OpenBLAS to one thread while any call is running, because frames already run in parallel. Restores
 * the thread count afterwards, because without BEAMPATH_ISOLATE NumPy may share the library. The GIL protects
 * the static variables. */
static void update_blas_threads(int call_count_change) {
    static int call_count, saved_thread_count;
    if (!openblas_get_num_threads || !openblas_set_num_threads)
        return;
    if (call_count == 0)
        saved_thread_count = openblas_get_num_threads();
    call_count += call_count_change;
    if (saved_thread_count > 1)
        openblas_set_num_threads(call_count > 0 ? 1 : saved_thread_count);
}

/* Appends the record "code\tframe count\tmessage", with its terminating zero. */
static void append_warning(void *context, const bp_warning *warning) {
    native_call *call = context;
    const char *code = bp_warning_code_name(warning->code);
    size_t capacity = strlen(code) + sizeof "\t18446744073709551615\t" + strlen(warning->message);
    char *resized = realloc(call->messages, call->message_size + capacity);
    if (!resized)
        return;
    call->messages = resized;
    call->message_size += 1 + (size_t)snprintf(resized + call->message_size, capacity, "%s\t%zu\t%s", code,
                                               warning->frame_count, warning->message);
}

bool invoke_callback(native_call *call, PyObject *function, const char *format, ...) {
    PyGILState_STATE gil = PyGILState_Ensure();
    bool succeeded = PyErr_CheckSignals() == 0;
    if (succeeded && function && function != Py_None) {
        va_list values;
        va_start(values, format);
        PyObject *arguments = Py_VaBuildValue(format, values);
        va_end(values);
        PyObject *result = arguments ? PyObject_CallObject(function, arguments) : nullptr;
        succeeded = result != nullptr;
        Py_XDECREF(arguments);
        Py_XDECREF(result);
    }
    if (!succeeded && !call->exception[0])
        PyErr_Fetch(&call->exception[0], &call->exception[1], &call->exception[2]);
    PyErr_Clear();
    PyGILState_Release(gil);
    return succeeded;
}

static double get_monotonic_seconds() {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Python handles signals only on its main thread, so reports from worker threads are ignored. */
static bool report_progress(void *context, double fraction_done, const char *detail) {
    native_call *call = context;
    if (!pthread_equal(pthread_self(), call->thread) ||
        get_monotonic_seconds() - call->last_report_s < report_interval_s)
        return true;
    bool should_continue =
        invoke_callback(call, call->on_progress, "(ds)", fraction_done, detail ? detail : "");
    call->last_report_s = get_monotonic_seconds();
    return should_continue;
}

/* The first report to `on_progress` is not rate-limited. */
void begin_call(native_call *call, PyObject *on_progress) {
    *call = (native_call){.listener = {.context = call, .on_warning = append_warning},
                          .progress = {report_progress, call},
                          .on_progress = on_progress,
                          .thread = pthread_self(),
                          .last_report_s = get_monotonic_seconds() -
                                           (on_progress && on_progress != Py_None ? report_interval_s : 0)};
    update_blas_threads(1);
    call->thread_state = PyEval_SaveThread();
}

PyObject *end_call(native_call *call, bp_status status) {
    PyEval_RestoreThread(call->thread_state);
    update_blas_threads(-1);
    PyObject *messages = nullptr;
    if (call->exception[0])
        PyErr_Restore(call->exception[0], call->exception[1], call->exception[2]);
    else if (status != BP_OK)
        raise_error(status, &call->error);
    else
        messages = PyUnicode_DecodeUTF8(call->messages, (Py_ssize_t)call->message_size, "replace");
    free(call->messages);
    return messages;
}

PyObject *raise_error(bp_status status, const bp_error *error) {
    if (status == BP_ERROR_MEMORY)
        return PyErr_Format(PyExc_MemoryError, "%s", error->message);
    const char *type_name = status == BP_ERROR_USAGE ? "UsageError"
                            : status == BP_ERROR_IO  ? "FileError"
                                                     : "DataError";
    PyObject *errors = PyImport_ImportModule("beampath.errors");
    PyObject *exception =
        errors ? PyObject_CallMethod(errors, "create_error", "sy", type_name, error->message) : nullptr;
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    Py_XDECREF(errors);
    return nullptr;
}

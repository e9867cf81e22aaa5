/* beampath._native: the public C API as functions on capsules, which the Python package wraps. */
#ifndef BP_PYTHON_NATIVE_H
#define BP_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include <beampath/memory.h>
#include <pthread.h>

/* The method table of each source file. */
extern PyMethodDef settings_methods[], table_methods[], job_methods[], file_methods[], scene_methods[],
    study_methods[], task_methods[];

/* call.c: the state of a sequence of library calls that runs without the GIL. */
typedef struct native_call {
    bp_error error;
    bp_listener listener;  /* appends to `messages` */
    bp_progress progress;  /* checks for Ctrl-C, and calls `on_progress` */
    PyObject *on_progress; /* nullptr, None or a callable */
    char *messages;        /* zero-terminated records, which errors.py parses */
    size_t message_size;
    PyObject *exception[3]; /* type, value and traceback from a callback; re-raised by end_call */
    PyThreadState *thread_state;
    pthread_t thread;
    double last_report_s;
} native_call;

void begin_call(native_call *call, PyObject *on_progress);

/* Reacquires the GIL. Returns the warning records as a str, or nullptr with an exception set. */
PyObject *end_call(native_call *call, bp_status status);

/* Calls `function` from any thread, with arguments as for Py_BuildValue. Returns false if it raised. */
bool invoke_callback(native_call *call, PyObject *function, const char *format, ...);

/* Sets the exception for a failed call, and returns nullptr. */
PyObject *raise_error(bp_status status, const bp_error *error);
/* Returns None for BP_OK, and otherwise raises the error. */
static inline PyObject *convert_status(bp_status status, const bp_error *error) {
    return status == BP_OK ? Py_NewRef(Py_None) : raise_error(status, error);
}

/* objects.c */

/* Transfers ownership of `pointer` to a new capsule. Calls `release` if that cannot be created. */
PyObject *create_handle(void *pointer, const char *type_name, void (*release)(void *));

/* Defines convert_<type_name>, a converter for PyArg_ParseTuple's "O&". */
#define DEFINE_HANDLE(type_name)                                                                             \
    static inline int convert_##type_name(PyObject *capsule, void *address) {                                \
        return (*(void **)address = PyCapsule_GetPointer(capsule, #type_name)) != nullptr;                   \
    }
DEFINE_HANDLE(settings)

/* Creates a `view` of a real or complex floating-point array. On success the caller must release `buffer`. */
bool get_view(PyObject *array, Py_buffer *buffer, bp_strided *view);

/* Returns whether `buffer` has exactly `size` bytes, and raises ValueError if not. */
bool check_buffer_size(const Py_buffer *buffer, size_t size);

PyObject *create_shape_tuple(const bp_shape *shape);

/* Appends `item` to `*list`, stealing the reference. On failure it sets `*list` to nullptr, which later calls
 * ignore. */
void append_to_list(PyObject **list, PyObject *item);

/* Returns the strings of a tuple of bytes, valid while the tuple exists. Release the array with free(). */
const char **get_strings(PyObject *tuple);

/* table.c: result rows with a copy of their column descriptors. The first three functions do not need the
 * GIL. */
typedef struct result_table result_table;

/* Takes ownership of `rows`, which is from malloc or nullptr. Returns nullptr if allocation fails. */
result_table *create_table(const bp_columns *columns, void *rows, size_t count);
bp_status append_rows(result_table *table, const void *rows, size_t count, bp_error *error);
void destroy_table(void *pointer);

/* Transfers ownership of `source` to a capsule. A nullptr `source` raises MemoryError. */
PyObject *wrap_table(result_table *source);

/* Calls end_call and returns (table, warning records). Takes ownership of `rows`. */
PyObject *end_call_with_table(native_call *call, bp_status status, result_table *rows);

/* Likewise, but returns (rows, summaries, rows_per_frame, warning records). */
PyObject *end_call_with_results(native_call *call, bp_status status, result_table *rows,
                                result_table *summaries, size_t rows_per_frame);

/* Unpacks rows from packed records of the numeric columns; release them with free(). On failure it returns
 * nullptr with an exception set. */
void *unpack_rows(const bp_columns *columns, const Py_buffer *packed, size_t *count);

/* An "O&" converter from (packed records, bit mask of the columns present) to a bp_rows_file of sorted paths.
 * It allocates the rows, which the caller must free(), so it must convert the last argument. */
int convert_path_list(PyObject *pair, void *address);

#endif

/* Conversions between Python objects and library types. */
#include "native.h"

#include <stdlib.h>
#include <string.h>

static void release_handle(PyObject *capsule) {
    void (*release)(void *) = (void (*)(void *))PyCapsule_GetContext(capsule);
    release(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
}

PyObject *create_handle(void *pointer, const char *type_name, void (*release)(void *)) {
    PyObject *capsule = PyCapsule_New(pointer, type_name, release_handle);
    if (capsule)
        PyCapsule_SetContext(capsule, (void *)release);
    else
        release(pointer);
    return capsule;
}

bool get_view(PyObject *array, Py_buffer *buffer, bp_strided *view) {
    static const char *const formats[] = {
        [BP_FLOAT] = "f", [BP_DOUBLE] = "d", [BP_COMPLEX_FLOAT] = "Zf", [BP_COMPLEX_DOUBLE] = "Zd"};
    if (PyObject_GetBuffer(array, buffer, PyBUF_RECORDS_RO) != 0)
        return false;
    const char *format = buffer->format + strspn(buffer->format, "@=");
    bp_number_type type = BP_FLOAT;
    while (type < BP_COMPLEX_DOUBLE && strcmp(format, formats[type]) != 0)
        type++;
    if (strcmp(format, formats[type]) != 0 || buffer->ndim > BP_MAX_RANK) {
        bp_error error;
        PyBuffer_Release(buffer);
        raise_error(bp_fail(&error, BP_ERROR_DATA, "expected floating-point numbers with at most %d axes",
                            BP_MAX_RANK),
                    &error);
        return false;
    }
    *view = (bp_strided){type, {(size_t)buffer->ndim, {}}, .data = buffer->buf};
    for (int axis = 0; axis < buffer->ndim; axis++) {
        view->shape.size[axis] = (size_t)buffer->shape[axis];
        view->stride[axis] = buffer->strides[axis];
    }
    return true;
}

bool check_buffer_size(const Py_buffer *buffer, size_t size) {
    if ((size_t)buffer->len != size)
        PyErr_Format(PyExc_ValueError, "the array has %zd bytes; expected %zu", buffer->len, size);
    return (size_t)buffer->len == size;
}

PyObject *create_shape_tuple(const bp_shape *shape) {
    PyObject *sizes = PyList_New(0);
    for (size_t axis = 0; axis < shape->rank; axis++)
        append_to_list(&sizes, PyLong_FromSize_t(shape->size[axis]));
    PyObject *tuple = sizes ? PyList_AsTuple(sizes) : nullptr;
    Py_XDECREF(sizes);
    return tuple;
}

void append_to_list(PyObject **list, PyObject *item) {
    if (*list && (!item || PyList_Append(*list, item) != 0))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

const char **get_strings(PyObject *tuple) {
    const char **strings = calloc(PyTuple_Size(tuple) + 1, sizeof *strings);
    if (!strings)
        return (const char **)PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++)
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), (char **)&strings[i], nullptr) != 0) {
            free(strings);
            return nullptr;
        }
    return strings;
}

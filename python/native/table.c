/* Result rows, stored in the library's layout until Python requests their columns. */
#include "native.h"

#include <beampath/paths.h>
#include <stdlib.h>
#include <string.h>

typedef struct interned_string {
    struct interned_string *previous;
    char text[];
} interned_string;

struct result_table {
    char *rows;
    size_t count, capacity, row_size, column_count;
    interned_string *strings; /* own the text cells of appended rows */
    bp_column columns[];      /* followed by copies of their names, which may outlive the plan */
};
DEFINE_HANDLE(table)

result_table *create_table(const bp_columns *columns, void *rows, size_t count) {
    size_t size = sizeof(result_table) + columns->count * sizeof(bp_column);
    for (size_t i = 0; i < columns->count; i++)
        size += strlen(columns->column[i].name) + 1;
    result_table *table = malloc(size);
    if (!table) {
        free(rows);
        return nullptr;
    }
    *table = (result_table){rows, count, count, columns->row_size, columns->count, nullptr};
    char *name = (char *)(table->columns + columns->count);
    for (size_t i = 0; i < columns->count; i++) {
        const bp_column *column = &columns->column[i];
        table->columns[i] = (bp_column){.name = name, .type = column->type, .offset = column->offset};
        name = stpcpy(name, column->name) + 1;
    }
    return table;
}

/* Replaces `*cell` by a copy that the table owns, because a study's strings are valid only during the
 * callback. */
static bool intern_string(result_table *table, const char **cell) {
    const char *text = *cell ? *cell : "";
    interned_string *entry = table->strings;
    while (entry && strcmp(entry->text, text) != 0)
        entry = entry->previous;
    if (!entry) {
        if (!(entry = malloc(sizeof *entry + strlen(text) + 1)))
            return false;
        memcpy(entry->text, text, strlen(text) + 1);
        entry->previous = table->strings;
        table->strings = entry;
    }
    *cell = entry->text;
    return true;
}

bp_status append_rows(result_table *table, const void *rows, size_t count, bp_error *error) {
    if (table && table->count + count > table->capacity) {
        size_t capacity = 2 * table->count + count;
        char *resized = reallocarray(table->rows, capacity, table->row_size);
        table->rows = resized ? resized : table->rows;
        table->capacity = resized ? capacity : table->capacity;
    }
    if (!table || table->count + count > table->capacity)
        return bp_fail(error, BP_ERROR_MEMORY, "out of memory");
    if (count > 0)
        memcpy(table->rows + table->count * table->row_size, rows, count * table->row_size);
    for (const bp_column *column = table->columns; column < table->columns + table->column_count; column++)
        for (size_t i = table->count; column->type == BP_COLUMN_TEXT && i < table->count + count; i++)
            if (!intern_string(table, (const char **)(table->rows + i * table->row_size + column->offset)))
                return bp_fail(error, BP_ERROR_MEMORY, "out of memory");
    table->count += count;
    return BP_OK;
}

void destroy_table(void *pointer) {
    result_table *table = pointer;
    while (table && table->strings) {
        interned_string *entry = table->strings;
        table->strings = entry->previous;
        free(entry);
    }
    free(table ? table->rows : nullptr);
    free(table);
}

PyObject *wrap_table(result_table *source) {
    return source ? create_handle(source, "table", destroy_table) : PyErr_NoMemory();
}

PyObject *end_call_with_table(native_call *call, bp_status status, result_table *rows) {
    PyObject *messages = end_call(call, status);
    if (messages)
        return Py_BuildValue("NN", wrap_table(rows), messages);
    destroy_table(rows);
    return nullptr;
}

PyObject *end_call_with_results(native_call *call, bp_status status, result_table *rows,
                                result_table *summaries, size_t rows_per_frame) {
    PyObject *messages = end_call(call, status);
    if (messages)
        return Py_BuildValue("NNnN", wrap_table(rows), wrap_table(summaries), (Py_ssize_t)rows_per_frame,
                             messages);
    destroy_table(rows);
    destroy_table(summaries);
    return nullptr;
}

static bool is_number(const bp_column *column) {
    return column->type == BP_COLUMN_INTEGER || column->type == BP_COLUMN_REAL;
}

/* Returns bytes with, for each column, a type code (i, f or O), the name and a comma. */
static PyObject *get_table_fields(PyObject *Py_UNUSED(module), PyObject *handle) {
    const result_table *source = nullptr;
    if (!convert_table(handle, &source))
        return nullptr;
    size_t size = 0;
    for (size_t i = 0; i < source->column_count; i++)
        size += strlen(source->columns[i].name) + 2;
    PyObject *fields = PyBytes_FromStringAndSize(nullptr, (Py_ssize_t)size);
    char *end = fields ? PyBytes_AsString(fields) : nullptr;
    for (const bp_column *column = source->columns; end && column < source->columns + source->column_count;
         column++) {
        *end++ = column->type == BP_COLUMN_INTEGER ? 'i' : is_number(column) ? 'f' : 'O';
        end = stpcpy(end, column->name);
        *end++ = ',';
    }
    return fields;
}

static PyObject *get_row_count(PyObject *Py_UNUSED(module), PyObject *handle) {
    const result_table *source = nullptr;
    return convert_table(handle, &source) ? PyLong_FromSize_t(source->count) : nullptr;
}

static size_t compute_packed_row_size(const result_table *source) {
    size_t size = 0;
    for (size_t i = 0; i < source->column_count; i++)
        size += is_number(&source->columns[i]) * sizeof(double);
    return size;
}

/* Copies the numeric columns from the table's rows to packed records if `to_packed`, and otherwise back. */
static inline void copy_numeric_columns(const result_table *rows, char *packed, bool to_packed) {
    const bp_column *end = rows->columns + rows->column_count;
    for (size_t i = 0; i < rows->count; i++) {
        char *row = rows->rows + i * rows->row_size;
        for (const bp_column *column = rows->columns; column < end; column++)
            if (is_number(column)) {
                char *field = row + column->offset;
                memcpy(to_packed ? packed : field, to_packed ? field : packed, sizeof(double));
                packed += sizeof(double);
            }
    }
}

static PyObject *pack_numeric_columns(PyObject *Py_UNUSED(module), PyObject *handle) {
    const result_table *source = nullptr;
    if (!convert_table(handle, &source))
        return nullptr;
    PyObject *packed =
        PyByteArray_FromStringAndSize(nullptr, (Py_ssize_t)(source->count * compute_packed_row_size(source)));
    if (packed)
        copy_numeric_columns(source, PyByteArray_AsString(packed), true);
    return packed;
}

void *unpack_rows(const bp_columns *columns, const Py_buffer *packed, size_t *count) {
    result_table *table = create_table(columns, nullptr, 0);
    if (!table)
        return PyErr_NoMemory();
    size_t record_size = compute_packed_row_size(table);
    *count = table->count = record_size ? (size_t)packed->len / record_size : 0;
    void *rows = table->rows = calloc(table->count + 1, table->row_size);
    if (rows)
        copy_numeric_columns(table, packed->buf, false);
    free(table);
    return rows ? rows : PyErr_NoMemory();
}

int convert_path_list(PyObject *pair, void *address) {
    bp_rows_file *list = address;
    Py_buffer records;
    unsigned long long column_mask = 0;
    if (!PyArg_ParseTuple(pair, "y*K", &records, &column_mask))
        return false;
    list->rows = unpack_rows(bp_path_columns(), &records, &list->count);
    list->found = column_mask;
    PyBuffer_Release(&records);
    bp_error error;
    if (!list->rows || bp_paths_put_in_order(list, &error) == BP_OK)
        return list->rows != nullptr;
    free(list->rows);
    raise_error(error.status, &error);
    return false;
}

static PyObject *create_cell_object(bp_column_type type, const void *cell) {
    if (type == BP_COLUMN_OUTCOME)
        return PyUnicode_InternFromString(bp_outcome_name(*(const bp_outcome *)cell));
    if (type == BP_COLUMN_TEXT) {
        const char *text = *(const char *const *)cell;
        return PyUnicode_InternFromString(text ? text : "");
    }
    const bp_list *list = cell;
    PyObject *values = PyTuple_New(list->count);
    for (Py_ssize_t i = 0; values && i < list->count; i++) {
        PyObject *value = PyFloat_FromDouble(list->values[i]);
        if (!value || PyTuple_SetItem(values, i, value) != 0)
            Py_CLEAR(values);
    }
    return values;
}

/* Returns one list of cells per non-numeric column. */
static PyObject *get_object_columns(PyObject *Py_UNUSED(module), PyObject *handle) {
    const result_table *source = nullptr;
    if (!convert_table(handle, &source))
        return nullptr;
    PyObject *lists = PyList_New(0);
    for (const bp_column *column = source->columns; lists && column < source->columns + source->column_count;
         column++) {
        if (is_number(column))
            continue;
        PyObject *cells = PyList_New(0);
        for (size_t i = 0; cells && i < source->count; i++)
            append_to_list(&cells, create_cell_object(column->type,
                                                      source->rows + i * source->row_size + column->offset));
        append_to_list(&lists, cells);
    }
    return lists;
}

/* Returns (table of paths, bit mask of the columns that the CSV text has). */
static PyObject *parse_path_csv(PyObject *Py_UNUSED(module), PyObject *argument) {
    Py_ssize_t size = 0;
    const char *text = PyUnicode_AsUTF8AndSize(argument, &size);
    if (!text)
        return nullptr;
    bp_rows_file list;
    bp_error error;
    bp_status status = bp_rows_parse(text, (size_t)size, bp_path_columns(), &list, &error);
    if (status != BP_OK)
        return raise_error(status, &error);
    return Py_BuildValue("NK", wrap_table(create_table(bp_path_columns(), list.rows, list.count)),
                         (unsigned long long)list.found);
}

PyMethodDef table_methods[] = {
    {"parse_path_csv", parse_path_csv, METH_O, nullptr},
    {"get_table_fields", get_table_fields, METH_O, nullptr},
    {"get_row_count", get_row_count, METH_O, nullptr},
    {"pack_numeric_columns", pack_numeric_columns, METH_O, nullptr},
    {"get_object_columns", get_object_columns, METH_O, nullptr},
    {},
};

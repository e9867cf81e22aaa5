#include "native.h"

static PyObject *get_instruction_set(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    return PyUnicode_FromString(bp_instruction_set());
}

static PyMethodDef module_methods[] = {
    {"instruction_set", get_instruction_set, METH_NOARGS,
     "Returns the instruction set in use: baseline, avx2 or avx512."},
    {},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "beampath._native", .m_size = -1,
                                 .m_methods = module_methods};

PyMODINIT_FUNC PyInit__native();

PyMODINIT_FUNC PyInit__native() {
    PyMethodDef *const method_tables[] = {settings_methods, table_methods, job_methods,  file_methods,
                                          scene_methods,    study_methods, task_methods, nullptr};
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && method_tables[i]; i++)
        if (PyModule_AddFunctions(module, method_tables[i]) != 0)
            Py_CLEAR(module);
    if (module && PyModule_AddStringConstant(module, "version", bp_version()) != 0)
        Py_CLEAR(module);
    return module;
}

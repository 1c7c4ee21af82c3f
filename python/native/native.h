/* gpurt._native: the C API with Python's types. It keeps what C needs alive, and drops the GIL for
 * every call. Defaults, conversions and messages belong to the package above it. */
#ifndef GPURT_PYTHON_NATIVE_H
#define GPURT_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <gpurt.h>
#include <stdbool.h>

/* Declares a function of the module, which takes a tuple of arguments. */
#define FUNCTION(name) static PyObject *name(PyObject *Py_UNUSED(module), PyObject *args)
#define LISTED(name) \
    { #name, name, METH_VARARGS, NULL }

extern PyMethodDef chore_functions[], client_functions[], dlpack_functions[], graph_functions[],
    kernel_functions[], launch_functions[], memory_functions[], stream_functions[];

/* Adds a class, whose instances only the module makes. NULL on failure. */
PyTypeObject *add_class(PyObject *module, const char *name, int size, PyType_Slot *slots);
/* The last step of an instance's `dealloc`. */
void free_instance(PyObject *self);

#endif

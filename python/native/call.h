/* The frame around a call into gpurt: its objects stay alive, and other threads run meanwhile. */
#ifndef GPURT_PYTHON_CALL_H
#define GPURT_PYTHON_CALL_H

#include "convert.h"

typedef struct call {
    resource *first, *second;
    PyThreadState *thread;
} call;

/* Enters the resources, either of which may be NULL, and drops the GIL. If it raises instead,
 * there is nothing to end. */
bool call_begin(call *self, resource *first, resource *second);
/* The same for arguments that are one resource, or one and a device. Its pointer, or NULL. */
void *begin_on_one(call *self, PyObject *args, converter *convert);
void *begin_on_device(call *self, PyObject *args, converter *convert, uint32_t *device);
/* Takes the GIL back. Raises for any status but OK and NOT_READY. */
bool call_resume(call *self, gpurt_status status);
/* Leaves the resources and does the chores. Returns `result`. */
PyObject *call_end(call *self, PyObject *result);

/* Both of those, for a call that gives None; or whether the status is OK; or, because it only
 * queues work, None or an exception that is not raised. */
PyObject *call_done(call *self, gpurt_status status);
PyObject *call_polled(call *self, gpurt_status status);
PyObject *call_queued(call *self, gpurt_status status);

void raise_error(gpurt_status status, const char *message);

#endif

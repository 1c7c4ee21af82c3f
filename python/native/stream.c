/* Streams and events. */
#include "call.h"

static bool begin_on_two(call *call, PyObject *args, converter *one, converter *other) {
    resource *first, *second;
    return PyArg_ParseTuple(args, "O&O&", one, &first, other, &second) &&
           call_begin(call, first, second);
}

static PyObject *end_with_stream(call *call, gpurt_status status, gpurt_stream *stream) {
    if (!call_resume(call, status)) return call_end(call, NULL);
    int priority = gpurt_stream_priority(stream);
    return call_end(call, Py_BuildValue("Ni", resource_new(STREAM, stream, call->first), priority));
}

FUNCTION(stream_create) {
    call call;
    resource *client;
    gpurt_stream_desc desc = {.struct_size = sizeof desc};
    if (!PyArg_ParseTuple(args, "O&O&i", as_client, &client, as_u32, &desc.device,
                          &desc.priority) ||
        !call_begin(&call, client, NULL))
        return NULL;
    gpurt_stream *stream = NULL;
    gpurt_status status = gpurt_stream_create(client->pointer, &desc, &stream);
    return end_with_stream(&call, status, stream);
}

FUNCTION(stream_wrap) {
    call call;
    resource *client;
    uint32_t device;
    void *native;
    if (!PyArg_ParseTuple(args, "O&O&O&", as_client, &client, as_u32, &device, as_address,
                          &native) ||
        !call_begin(&call, client, NULL))
        return NULL;
    gpurt_stream *stream = NULL;
    gpurt_status status = gpurt_stream_wrap(client->pointer, device, native, &stream);
    return end_with_stream(&call, status, stream);
}

FUNCTION(stream_native) {
    call call;
    gpurt_stream *stream = begin_on_one(&call, args, as_stream);
    if (stream == NULL) return NULL;
    void *native = NULL;
    bool ok = call_resume(&call, gpurt_stream_get_native(stream, &native));
    return call_end(&call, ok ? PyLong_FromVoidPtr(native) : NULL);
}

FUNCTION(stream_query) {
    call call;
    gpurt_stream *stream = begin_on_one(&call, args, as_stream);
    return stream != NULL ? call_polled(&call, gpurt_stream_query(stream)) : NULL;
}

FUNCTION(stream_flush) {
    call call;
    gpurt_stream *stream = begin_on_one(&call, args, as_stream);
    return stream != NULL ? call_done(&call, gpurt_stream_flush(stream)) : NULL;
}

FUNCTION(stream_sync) {
    call call;
    gpurt_stream *stream = begin_on_one(&call, args, as_stream);
    return stream != NULL ? call_done(&call, gpurt_stream_sync(stream)) : NULL;
}

FUNCTION(stream_wait_stream) {
    call call;
    if (!begin_on_two(&call, args, as_stream, as_stream)) return NULL;
    return call_done(&call, gpurt_stream_wait_stream(call.first->pointer, call.second->pointer));
}

FUNCTION(stream_wait_event) {
    call call;
    if (!begin_on_two(&call, args, as_stream, as_event)) return NULL;
    return call_done(&call, gpurt_stream_wait_event(call.first->pointer, call.second->pointer));
}

FUNCTION(event_create) {
    call call;
    resource *client;
    int is_timed;
    if (!PyArg_ParseTuple(args, "O&p", as_client, &client, &is_timed) ||
        !call_begin(&call, client, NULL))
        return NULL;
    gpurt_event *event = NULL;
    uint32_t flags = is_timed ? GPURT_EVENT_TIMING : 0;
    bool ok = call_resume(&call, gpurt_event_create(client->pointer, flags, &event));
    return call_end(&call, ok ? resource_new(EVENT, event, client) : NULL);
}

FUNCTION(event_record) {
    call call;
    if (!begin_on_two(&call, args, as_event, as_stream)) return NULL;
    return call_done(&call, gpurt_event_record(call.first->pointer, call.second->pointer));
}

FUNCTION(event_query) {
    call call;
    gpurt_event *event = begin_on_one(&call, args, as_event);
    return event != NULL ? call_polled(&call, gpurt_event_query(event)) : NULL;
}

FUNCTION(event_sync) {
    call call;
    gpurt_event *event = begin_on_one(&call, args, as_event);
    return event != NULL ? call_done(&call, gpurt_event_sync(event)) : NULL;
}

FUNCTION(event_elapsed_ms) {
    call call;
    if (!begin_on_two(&call, args, as_event, as_event)) return NULL;
    double ms = 0;
    gpurt_status status = gpurt_event_elapsed_ms(call.first->pointer, call.second->pointer, &ms);
    return call_end(&call, call_resume(&call, status) ? PyFloat_FromDouble(ms) : NULL);
}

PyMethodDef stream_functions[] = {LISTED(stream_create),      LISTED(stream_wrap),
                                  LISTED(stream_native),      LISTED(stream_query),
                                  LISTED(stream_flush),       LISTED(stream_sync),
                                  LISTED(stream_wait_stream), LISTED(stream_wait_event),
                                  LISTED(event_create),       LISTED(event_record),
                                  LISTED(event_query),        LISTED(event_sync),
                                  LISTED(event_elapsed_ms),   {0}};

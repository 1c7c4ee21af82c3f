/* Events and explicit waits. An event is a point, and for timing a backend's timer as well. */
#ifndef GPURT_CORE_EVENT_H
#define GPURT_CORE_EVENT_H

#include "core/stream.h"

struct gpurt_event {
    object object;
    bool is_timed;
    point at;                         /* Of its latest record, */
    error_info refusal;               /* and why that was not queued, if it was not. */
    capture *capture;                 /* If a capture in progress has recorded it since, */
    uint32_t node;                    /* that record. */
    _Atomic(device_timer *) timers[]; /* One for each device that it has been recorded on. */
};

/* With the client's lock. */
static inline void event_set(gpurt_event *event, point at) {
    event->at = at;
    event->capture = NULL;
    error_clear(&event->refusal);
}

/* The public calls, for a caller that has entered the client and checked that all is its own. */
gpurt_status event_record(gpurt_client *client, gpurt_event *event, gpurt_stream *stream,
                          error_info *error);
gpurt_status stream_wait_event(gpurt_client *client, gpurt_stream *stream, gpurt_event *event,
                               error_info *error);
gpurt_status stream_wait_stream(gpurt_client *client, gpurt_stream *stream, gpurt_stream *other,
                                error_info *error);

/* A point after all the work so far on a stream that is not being captured, the application's own
 * included. */
gpurt_status stream_end(gpurt_client *client, gpurt_stream *stream, point *out, error_info *error);

#endif

/* Adds to the conformance suite's vocabulary. Here `suite_kernel` finds this folder's kernels. */
#ifndef GPURT_TESTS_CONCURRENCY_STEPS_H
#define GPURT_TESTS_CONCURRENCY_STEPS_H

#include <stdatomic.h>

#include "conformance/steps.h"

/* One int32_t on the stream's device. */
gpurt_handle word_on(fixture *f, gpurt_stream *stream, int32_t value);
gpurt_stream *stream_of_priority(fixture *f, uint32_t device, int32_t priority);
/* The stream itself, or with `as_current` what a caller finds once it has been made current. */
gpurt_stream *via(fixture *f, bool as_current, gpurt_stream *stream);

/* Store to and load from a `__device__` variable, which the ledger does not see. */
gpurt_status post(fixture *f, gpurt_stream *stream, int32_t value);
gpurt_status collect(fixture *f, gpurt_stream *stream, gpurt_handle out);
/* Adds the number of threads in the launch to the counter. */
gpurt_status count_threads(fixture *f, gpurt_stream *stream, gpurt_launch_desc desc,
                           gpurt_handle counter);
/* settle_and_gate, with this folder's kernels loaded too. */
gate *load_and_gate(fixture *f, gpurt_stream *stream);

/* A new stream of device 0 that is being captured. */
gpurt_stream *begin_capture(fixture *f);
uint32_t last_node(gpurt_stream *stream);
/* A graph that increments the buffer. The caller destroys it. */
gpurt_graph *capture_increment(fixture *f, gpurt_handle data);
#define set_args(graph, node, first, ...) \
    gpurt_graph_set_args(graph, node, first, LIST_OF(gpurt_arg, __VA_ARGS__))

/* An external launch that copies one int32_t, unless it is to fail with OUTSIDE_FAILURE. */
typedef struct outside_copy {
    atomic_int runs, releases;
    bool fails;
} outside_copy;
#define OUTSIDE_FAILURE "the library said no"
gpurt_status copy_outside(gpurt_stream *stream, outside_copy *state, gpurt_handle in,
                          gpurt_handle out);

/* `releases` may be NULL. */
gpurt_status wrap_counted(gpurt_stream *stream, void *address, size_t size, atomic_int *releases,
                          gpurt_handle *out);
/* A wrap on `f->work` that the fixture frees. */
gpurt_handle wrapped(fixture *f, void *address, size_t size);
int32_t *address_of(gpurt_handle handle);

#endif

/* The vocabulary of the scenarios: launches of kernels.cu over buffers of int32_t, declared
 * truthfully, and what is asked of their outcome. */
#ifndef GPURT_TESTS_CONFORMANCE_STEPS_H
#define GPURT_TESTS_CONFORMANCE_STEPS_H

#include "harness/harness.h"

#define suite_kernel(f, name) kernel_in(f, "kernels.cu", name)

gpurt_status set(fixture *f, gpurt_stream *stream, gpurt_handle out, int32_t value);
gpurt_status add(fixture *f, gpurt_stream *stream, gpurt_handle in, gpurt_handle out,
                 int32_t amount);
gpurt_status increment(fixture *f, gpurt_stream *stream, gpurt_handle data);
gpurt_status sum(fixture *f, gpurt_stream *stream, gpurt_handle left, gpurt_handle right,
                 gpurt_handle out);
#define write_values(stream, handle, ...) \
    gpurt_write(stream, handle, LIST_OF(int32_t, __VA_ARGS__) * sizeof(int32_t))

/* Loads those four kernels and finishes all work, so that a closed gate holds up nothing but
 * what the test queues next. */
gate *settle_and_gate(fixture *f, gpurt_stream *stream);

/* A slice counted in int32_t. */
gpurt_handle words(gpurt_handle handle, size_t first, size_t count);
/* Makes the buffer the output of a refused launch on `f->work`. */
gpurt_handle spoiled(fixture *f, gpurt_handle buffer);
/* A buffer that has been freed. */
gpurt_handle freed_buffer(fixture *f, size_t size);

#define assert_skipped(call) assert_status(call, GPURT_TAINTED)
#define check_one(handle) gpurt_check(LIST_OF(gpurt_handle, handle))
#define wait_one(handle, timeout_ms) gpurt_wait(LIST_OF(gpurt_handle, handle), timeout_ms)
/* Takes back a buffer that nothing has touched, to see what it held. */
#define take_back(f, handle) assert_ok(gpurt_untaint((f)->work, handle, failure_of(handle).id, 0))

/* Makes the call, which is refused with this status and text, and is the root failure of `out`. */
#define assert_refused(f, call, status, text, out)       \
    do {                                                 \
        assert_error(call, status, text);                \
        assert_fails((f)->reader, out, text);            \
        assert_int_equal(failure_of(out).cause, status); \
        assert_int_equal(failure_of(out).hops, 0);       \
    } while (0)

/* A client of this device list, or with NULL of no desc at all, has such devices; or cannot be
 * made, and gives this advice. */
void assert_devices(const char *list, gpurt_backend backend, uint32_t count);
void assert_unavailable(const char *list, const char *advice);

size_t occurrences(const char *text, const char *part);
/* These are in scratch memory. */
const char *saved_message(fixture *f);
__attribute__((format(printf, 2, 3))) const char *formatted(fixture *f, const char *format, ...);

/* An external launch of `run`, named "outside". */
#define launch_outside(stream, run, user, ...) \
    launch_callback(stream, run, user, LIST_OF(gpurt_arg, __VA_ARGS__))
gpurt_status launch_callback(gpurt_stream *stream, void (*run)(void *, gpurt_external_call *),
                             void *user, const gpurt_arg *buffers, size_t count);

#endif

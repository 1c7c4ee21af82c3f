#include "concurrency/steps.h"

gpurt_handle word_on(fixture *f, gpurt_stream *stream, int32_t value) {
    gpurt_handle word = new_buffer(f, stream, sizeof value);
    assert_ok(write_values(stream, word, value));
    return word;
}

gpurt_stream *stream_of_priority(fixture *f, uint32_t device, int32_t priority) {
    gpurt_stream_desc desc = {sizeof desc, device, priority};
    gpurt_stream *stream = NULL;
    assert_ok(gpurt_stream_create(f->client, &desc, &stream));
    return adopt_stream(f, stream);
}

gpurt_stream *via(fixture *f, bool as_current, gpurt_stream *stream) {
    if (!as_current) return stream;
    assert_ok(gpurt_set_current_stream(f->client, stream));
    assert_ptr_equal(gpurt_current_stream(f->client), stream);
    return gpurt_current_stream(f->client);
}

gpurt_status post(fixture *f, gpurt_stream *stream, int32_t value) {
    return launch(stream, suite_kernel(f, "post"), 1, gpurt_i32(value));
}

gpurt_status collect(fixture *f, gpurt_stream *stream, gpurt_handle out) {
    return launch(stream, suite_kernel(f, "collect"), 1, gpurt_out(out));
}

gpurt_status count_threads(fixture *f, gpurt_stream *stream, gpurt_launch_desc desc,
                           gpurt_handle counter) {
    return launch_with(stream, suite_kernel(f, "count_threads"), &desc, gpurt_inout(counter));
}

gate *load_and_gate(fixture *f, gpurt_stream *stream) {
    static const char *const names[] = {"post", "collect", "count_threads"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_ok(gpurt_kernel_compile(suite_kernel(f, names[i]), 0));
    return settle_and_gate(f, stream);
}

gpurt_stream *begin_capture(fixture *f) {
    gpurt_stream *stream = new_stream(f, 0);
    assert_ok(gpurt_capture_begin(stream));
    return stream;
}

uint32_t last_node(gpurt_stream *stream) {
    uint32_t node = UINT32_MAX;
    assert_ok(gpurt_capture_get_last_node(stream, &node));
    return node;
}

gpurt_graph *capture_increment(fixture *f, gpurt_handle data) {
    gpurt_stream *stream = begin_capture(f);
    gpurt_graph *graph = NULL;
    assert_ok(increment(f, stream, data));
    assert_ok(gpurt_capture_end(stream, &graph));
    return graph;
}

static void run_outside_copy(void *user, gpurt_external_call *call) {
    outside_copy *state = user;
    state->runs++;
    if (state->fails) {
        call->message = OUTSIDE_FAILURE;
        return;
    }
    call->succeeded =
        native_copy(call->native_stream, call->addresses[1], call->addresses[0], sizeof(int32_t));
}

static void release_outside_copy(void *user) {
    ((outside_copy *)user)->releases++;
}

gpurt_status copy_outside(gpurt_stream *stream, outside_copy *state, gpurt_handle in,
                          gpurt_handle out) {
    gpurt_external_desc desc = {sizeof desc, "outside", run_outside_copy, release_outside_copy,
                                state};
    return gpurt_launch_external(stream, &desc, LIST_OF(gpurt_arg, gpurt_in(in), gpurt_out(out)));
}

static void count_release(void *releases) {
    atomic_fetch_add((atomic_int *)releases, 1);
}

gpurt_status wrap_counted(gpurt_stream *stream, void *address, size_t size, atomic_int *releases,
                          gpurt_handle *out) {
    gpurt_wrap_desc desc = {sizeof desc, address, size, NULL, releases};
    if (releases != NULL) desc.release = count_release;
    return gpurt_wrap(stream, &desc, out);
}

gpurt_handle wrapped(fixture *f, void *address, size_t size) {
    gpurt_handle handle = {0};
    assert_ok(wrap_counted(f->work, address, size, NULL, &handle));
    return adopt_buffer(f, handle);
}

int32_t *address_of(gpurt_handle handle) {
    void *address = NULL;
    assert_ok(gpurt_address(handle, &address));
    return address;
}

/* Misuse gets a clear status and leaves everything usable. */
#include "concurrency/steps.h"

#define assert_invalid(call, text) assert_error(call, GPURT_ERROR_INVALID_ARGUMENT, text)
#define assert_bad_state(call, text) assert_error(call, GPURT_ERROR_INVALID_STATE, text)

DEVICE_TEST(s14_destroying_null_does_nothing) {
    gpurt_handle data = spoiled(f, buffer_of(f, 1));
    const char *before = saved_message(f);
    gpurt_client_destroy(NULL);
    gpurt_stream_destroy(NULL);
    gpurt_event_destroy(NULL);
    gpurt_kernel_destroy(NULL);
    gpurt_graph_destroy(NULL);
    assert_string_equal(gpurt_error_message(), before);
    assert_fails(f->reader, data, REFUSAL);
}

DEVICE_TEST(s14_an_object_of_another_client_is_refused) {
    fixture *other = fixture_open(NULL);
    gpurt_handle data = buffer_of(f, 0), out = buffer_of(f, 0);
    gpurt_graph *graph = capture_increment(f, data);
    gpurt_event *ours = new_event(f, GPURT_EVENT_TIMING);
    gpurt_event *theirs = new_event(other, GPURT_EVENT_TIMING);
    assert_ok(gpurt_event_record(ours, f->work));
    assert_ok(gpurt_event_record(theirs, other->work));

    const gpurt_status foreign = GPURT_ERROR_INVALID_ARGUMENT;
    assert_error(gpurt_set_current_stream(f->client, other->work), foreign, "client");
    assert_error(gpurt_stream_wait_stream(f->work, other->work), foreign, "client");
    assert_error(gpurt_stream_wait_event(f->work, theirs), foreign, "client");
    assert_error(gpurt_event_record(theirs, f->work), foreign, "client");
    assert_error(gpurt_event_elapsed_ms(ours, theirs, &(double){0}), foreign, "client");
    assert_refused(f, set(other, f->work, out, 1), foreign, "client", out);
    assert_refused(f, gpurt_graph_launch(other->work, graph), foreign, "client", data);
    assert_ptr_equal(gpurt_current_stream(f->client), gpurt_default_stream(f->client, 0));
    fixture_close(other);

    take_back(f, data);
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_reads(f->reader, data, 1);
    gpurt_graph_destroy(graph);
}

DEVICE_TEST(a_replay_on_no_stream_taints_what_it_would_have_written) {
    gpurt_handle data = buffer_of(f, 0, 0);
    gpurt_graph *graph = capture_increment(f, words(data, 0, 1));
    assert_refused(f, gpurt_graph_launch(NULL, graph), GPURT_ERROR_INVALID_ARGUMENT, "NULL",
                   words(data, 0, 1));
    assert_reads(f->reader, words(data, 1, 1), 0);
    gpurt_graph_destroy(graph);
}

DEVICE_TEST(stream_and_event_calls_refuse_null) {
    gpurt_event *event = new_event(f, GPURT_EVENT_TIMING), *unborn = event;
    gpurt_stream *stream = f->work;
    void *native = NULL;
    double ms = 0;
    assert_ok(gpurt_event_record(event, stream));
    assert_null(gpurt_current_stream(NULL));
    assert_invalid(gpurt_set_current_stream(NULL, stream), "NULL");
    assert_invalid(gpurt_stream_get_native(NULL, &native), "NULL");
    assert_invalid(gpurt_stream_get_native(stream, NULL), "NULL");
    assert_invalid(gpurt_stream_wait_stream(NULL, stream), "NULL");
    assert_invalid(gpurt_stream_wait_stream(stream, NULL), "NULL");
    assert_invalid(gpurt_stream_wait_event(NULL, event), "NULL");
    assert_invalid(gpurt_stream_wait_event(stream, NULL), "NULL");
    assert_invalid(gpurt_event_create(NULL, 0, &unborn), "NULL");
    assert_null(unborn);
    assert_invalid(gpurt_event_create(f->client, 0, NULL), "NULL");
    assert_invalid(gpurt_event_record(NULL, stream), "NULL");
    assert_invalid(gpurt_event_record(event, NULL), "NULL");
    assert_invalid(gpurt_event_query(NULL), "NULL");
    assert_invalid(gpurt_event_sync(NULL), "NULL");
    assert_invalid(gpurt_event_elapsed_ms(NULL, event, &ms), "NULL");
    assert_invalid(gpurt_event_elapsed_ms(event, NULL, &ms), "NULL");
    assert_invalid(gpurt_event_elapsed_ms(event, event, NULL), "NULL");
    assert_invalid(gpurt_stream_wrap(f->client, 0, NULL, NULL), "NULL");
    assert_invalid(gpurt_stream_wrap(NULL, 0, NULL, &stream), "NULL");
    assert_null(stream);
    assert_ok(gpurt_event_sync(event));
}

DEVICE_TEST(graph_calls_refuse_null) {
    gpurt_graph *graph = NULL;
    uint32_t node = 0;
    assert_invalid(gpurt_capture_begin(NULL), "NULL");
    assert_invalid(gpurt_capture_end(NULL, &graph), "NULL");
    assert_invalid(gpurt_capture_get_last_node(NULL, &node), "NULL");
    assert_invalid(gpurt_graph_launch(f->work, NULL), "NULL");
    assert_invalid(set_args(NULL, 0, 0, gpurt_null()), "NULL");
    assert_invalid(gpurt_graph_set_grid(NULL, 0, (gpurt_dim3){1, 1, 1}), "NULL");

    gpurt_handle data = buffer_of(f, 0);
    gpurt_stream *stream = begin_capture(f);
    assert_ok(increment(f, stream, data));
    assert_invalid(gpurt_capture_get_last_node(stream, NULL), "NULL");
    assert_invalid(gpurt_capture_end(stream, NULL), "NULL");
    assert_ok(gpurt_graph_launch(f->work, end_capture(f, stream)));
    assert_reads(f->reader, data, 1);
}

DEVICE_TEST(unknown_event_flags_and_devices_are_refused) {
    gpurt_event *event = NULL;
    gpurt_stream *stream = NULL;
    assert_invalid(gpurt_event_create(f->client, 2, &event), "flags");
    assert_invalid(gpurt_stream_wrap(f->client, gpurt_device_count(f->client), NULL, &stream),
                   "device");
}

DEVICE_TEST(a_host_device_has_no_native_stream) {
    fixture_reopen(f, &(gpurt_client_desc){.devices = "host"});
    void *native = f;
    assert_ok(gpurt_stream_get_native(f->work, &native));
    assert_null(native);
    gpurt_stream *stream = NULL;
    assert_error(gpurt_stream_wrap(f->client, 0, NULL, &stream), GPURT_ERROR_UNSUPPORTED, "host");
}

DEVICE_TEST(timing_needs_two_timed_records_on_one_device) {
    gpurt_event *start = new_event(f, GPURT_EVENT_TIMING), *end = new_event(f, GPURT_EVENT_TIMING);
    gpurt_event *untimed = new_event(f, 0);
    double ms = -1;
    assert_ok(gpurt_event_record(start, f->work));
    assert_ok(gpurt_event_record(untimed, f->work));
    assert_bad_state(gpurt_event_elapsed_ms(start, end, &ms), "record");
    assert_bad_state(gpurt_event_elapsed_ms(end, start, &ms), "record");
    assert_invalid(gpurt_event_elapsed_ms(start, untimed, &ms), "GPURT_EVENT_TIMING");
    assert_invalid(gpurt_event_elapsed_ms(untimed, start, &ms), "GPURT_EVENT_TIMING");
    if (gpurt_device_count(f->client) > 1) {
        assert_ok(gpurt_event_record(end, new_stream(f, 1)));
        assert_invalid(gpurt_event_elapsed_ms(start, end, &ms), "clock");
    }
    assert_ok(gpurt_event_record(end, f->work));
    assert_ok(gpurt_event_elapsed_ms(start, end, &ms));
    assert_true(ms >= 0);
}

DEVICE_TEST(a_capture_begins_once_and_ends_once) {
    gpurt_handle data = buffer_of(f, 0);
    gpurt_graph *none = NULL;
    uint32_t node = 0;
    assert_bad_state(gpurt_capture_end(f->work, &none), "captur");
    assert_bad_state(gpurt_capture_get_last_node(f->work, &node), "captur");
    assert_ok(gpurt_capture_begin(f->work));
    assert_bad_state(gpurt_capture_get_last_node(f->work, &node), "record");
    assert_ok(increment(f, f->work, data));
    assert_bad_state(gpurt_capture_begin(f->work), "captur");
    assert_ok(gpurt_stream_wait_stream(f->reader, f->work));
    assert_bad_state(gpurt_capture_begin(f->reader), "captur");
    gpurt_graph *graph = end_capture(f, f->work);
    assert_bad_state(gpurt_capture_end(f->work, &none), "captur");
    assert_bad_state(gpurt_capture_end(f->reader, &none), "captur");
    assert_null(none);
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_reads(f->reader, data, 1);
}

DEVICE_TEST(a_default_stream_can_neither_begin_a_capture_nor_join_one) {
    gpurt_stream *shared = gpurt_default_stream(f->client, 0), *stream = begin_capture(f);
    gpurt_handle data = buffer_of(f, 0);
    assert_bad_state(gpurt_capture_begin(shared), "default stream");
    assert_bad_state(gpurt_stream_wait_stream(shared, stream), "default stream");
    assert_ok(increment(f, shared, data));
    assert_reads(shared, data, 1);
    end_capture(f, stream);
}

DEVICE_TEST(two_captures_cannot_merge) {
    gpurt_handle left = buffer_of(f, 0), right = buffer_of(f, 0);
    gpurt_stream *first = begin_capture(f), *second = begin_capture(f);
    assert_ok(increment(f, first, left));
    assert_bad_state(gpurt_stream_wait_stream(second, first), "captur");
    assert_ok(increment(f, second, right));
    assert_ok(gpurt_graph_launch(f->work, end_capture(f, first)));
    end_capture(f, second);
    assert_reads(f->reader, left, 1);
    assert_reads(f->reader, right, 0);
}

typedef struct meddler {
    gpurt_stream *stream;
    gpurt_event *event;
    gpurt_graph *graph;
    gpurt_status statuses[5];
} meddler;

static void meddle(void *user, gpurt_external_call *call) {
    meddler *m = user;
    m->statuses[0] = gpurt_event_record(m->event, m->stream);
    m->statuses[1] = gpurt_event_sync(m->event);
    m->statuses[2] = gpurt_stream_wait_event(m->stream, m->event);
    m->statuses[3] = gpurt_stream_wait_stream(m->stream, m->stream);
    m->statuses[4] = gpurt_graph_launch(m->stream, m->graph);
    call->succeeded = 1;
}

DEVICE_TEST(a_callback_may_not_record_wait_or_replay_not_even_its_own_graph) {
    gpurt_handle data = buffer_of(f, 1);
    meddler m = {.stream = f->work, .event = new_event(f, 0)};
    gpurt_stream *stream = begin_capture(f);
    assert_ok(launch_outside(stream, meddle, &m, gpurt_in(data)));
    m.graph = end_capture(f, stream);
    assert_ok(gpurt_graph_launch(f->work, m.graph));
    for (size_t i = 0; i < COUNT_OF(m.statuses); i++)
        assert_status(m.statuses[i], GPURT_ERROR_INVALID_STATE);
}

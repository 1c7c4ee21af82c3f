/* What a capture records, who joins it, and how replays meet the work around them. */
#include <pthread.h>

#include "concurrency/steps.h"

SCENARIO(s08_one_graph_waits_for_an_event_that_another_records) {
    gpurt_handle a = buffer_of(f, 0, 0), b = buffer_of(f, 0, 0), c = buffer_of(f, 0, 0);
    gpurt_event *event = new_event(f, 0);
    gpurt_stream *first = begin_capture(f);
    assert_ok(increment(f, first, a));
    assert_ok(increment(f, first, b));
    assert_ok(gpurt_event_record(event, first));
    gpurt_graph *producer = end_capture(f, first);

    gpurt_stream *second = begin_capture(f);
    assert_ok(gpurt_stream_wait_event(second, event));
    assert_ok(sum(f, second, a, b, c));
    gpurt_graph *consumer = end_capture(f, second);

    for (int round = 0; round < 10; round++) {
        assert_ok(gpurt_graph_launch(first, producer));
        assert_ok(gpurt_graph_launch(second, consumer));
    }
    assert_reads_all(f->reader, c, 20);
}

SCENARIO(s12_destroying_a_graph_during_another_capture_harms_neither) {
    gpurt_handle old = buffer_of(f, 0), young = buffer_of(f, 0);
    gpurt_graph *doomed = capture_increment(f, old);
    assert_ok(gpurt_graph_launch(f->work, doomed));
    gpurt_stream *stream = begin_capture(f);
    assert_ok(increment(f, stream, young));
    gpurt_graph_destroy(doomed);
    assert_ok(increment(f, stream, young));
    assert_ok(gpurt_graph_launch(f->work, end_capture(f, stream)));
    assert_reads(f->reader, old, 1);
    assert_reads(f->reader, young, 2);
}

SCENARIO(s13_one_capture_spans_two_devices) {
    if (gpurt_device_count(f->client) < 2) test_skip("one device");
    for (int as_current = 0; as_current < 2; as_current++) {
        gpurt_stream *near = new_stream(f, 0), *far = new_stream(f, 1);
        gpurt_handle here = word_on(f, near, 0), there = word_on(f, far, 0);
        gpurt_handle fetched = word_on(f, near, 0), total = word_on(f, near, 0);
        assert_ok(gpurt_capture_begin(via(f, as_current, near)));
        assert_ok(gpurt_stream_wait_stream(far, near));
        assert_ok(increment(f, via(f, as_current, near), here));
        assert_ok(increment(f, via(f, as_current, far), there));
        assert_ok(gpurt_stream_wait_stream(near, far));
        assert_ok(gpurt_copy(via(f, as_current, near), fetched, there));
        assert_ok(sum(f, via(f, as_current, near), here, fetched, total));
        gpurt_graph *graph = end_capture(f, near);

        for (int round = 0; round < 10; round++)
            assert_ok(gpurt_graph_launch(via(f, as_current, near), graph));
        assert_reads(f->reader, total, 20);
        assert_reads(far, there, 10);
    }
}

static void *free_buffer(void *handle) {
    gpurt_free(*(gpurt_handle *)handle);
    return NULL;
}

static void *destroy_kernel(void *kernel) {
    gpurt_kernel_destroy(kernel);
    return NULL;
}

static void drop(void *(*dropper)(void *), void *victim, bool on_another_thread) {
    if (!on_another_thread) {
        dropper(victim);
        return;
    }
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, dropper, victim), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
}

/* The kernel is the only one of its source, so nothing else keeps its module loaded. */
static void replay_what_was_freed(fixture *f, bool during_capture) {
    gpurt_handle counter = buffer_of(f, 40), out = buffer_of(f, 0);
    gpurt_kernel_desc desc = {.struct_size = sizeof desc,
                              .source = file_text(f, TEST_FOLDER "/kernels.cu"),
                              .file_name = TEST_FOLDER "/kernels.cu",
                              .name = "count_threads"};
    gpurt_kernel *kernel = NULL;
    assert_ok(gpurt_kernel_create(f->client, &desc, &kernel));
    gpurt_stream *stream = begin_capture(f);
    assert_ok(launch(stream, kernel, 1, gpurt_inout(counter)));
    assert_ok(gpurt_copy(stream, out, counter));
    gpurt_graph *graph = during_capture ? NULL : end_capture(f, stream);
    drop(free_buffer, &counter, during_capture);
    drop(destroy_kernel, kernel, during_capture);
    if (during_capture) graph = end_capture(f, stream);
    assert_status(check_one(counter), GPURT_ERROR_INVALID_HANDLE);

    for (int32_t round = 1; round <= 2; round++) {
        assert_ok(gpurt_client_sync(f->client));
        assert_ok(gpurt_client_trim(f->client));
        gpurt_handle newcomer = buffer_of(f, -1);
        assert_ok(gpurt_graph_launch(f->work, graph));
        assert_reads(f->reader, out, 40 + round);
        assert_reads(f->reader, newcomer, -1);
    }
}

DEVICE_TEST(s18_buffers_and_kernels_freed_after_a_capture_stay_valid_for_replays) {
    replay_what_was_freed(f, false);
}

DEVICE_TEST(s18_buffers_and_kernels_freed_by_another_thread_during_it_do_too) {
    replay_what_was_freed(f, true);
}

DEVICE_TEST(an_empty_capture_gives_a_graph_that_does_nothing) {
    gpurt_graph *graph = end_capture(f, begin_capture(f));
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_ok(gpurt_stream_sync(f->work));
    assert_int_equal(stats_of(f).launches, 0);
}

DEVICE_TEST(allocation_during_a_capture_is_ordinary_allocation) {
    gpurt_stream *stream = begin_capture(f);
    gpurt_handle data = new_buffer(f, stream, sizeof(int32_t));
    assert_ok(write_values(f->work, data, 5));
    assert_ok(increment(f, stream, data));
    assert_ok(gpurt_graph_launch(f->work, end_capture(f, stream)));
    assert_reads(f->reader, data, 6);
}

SCENARIO(streams_join_a_capture_by_waiting_and_its_end_frees_them_all) {
    gpurt_handle counts = buffer_of(f, 0, 0, 0);
    gpurt_stream *by_event = new_stream(f, 0), *second_hand = new_stream(f, 0);
    gpurt_event *event = new_event(f, 0);
    gpurt_stream *origin = begin_capture(f);
    assert_ok(gpurt_event_record(event, origin));
    assert_ok(gpurt_stream_wait_event(by_event, event));
    assert_ok(gpurt_stream_wait_stream(second_hand, by_event));
    assert_ok(increment(f, by_event, words(counts, 0, 1)));
    assert_ok(increment(f, second_hand, words(counts, 1, 1)));
    assert_ok(increment(f, f->work, words(counts, 2, 1)));
    gpurt_graph *graph = end_capture(f, origin);
    assert_reads(by_event, counts, 0, 0, 1);

    assert_ok(gpurt_graph_launch(second_hand, graph));
    assert_ok(gpurt_graph_launch(by_event, graph));
    assert_reads(second_hand, counts, 2, 2, 1);
}

DEVICE_TEST(a_blocking_call_on_a_capturing_stream_is_refused_and_the_capture_goes_on) {
    gpurt_handle data = buffer_of(f, 0), other = buffer_of(f, 5);
    gpurt_stream *joined = new_stream(f, 0), *stream = begin_capture(f);
    int32_t value = -1;
    assert_ok(increment(f, stream, data));
    assert_ok(gpurt_stream_wait_stream(joined, stream));
    assert_error(gpurt_stream_sync(stream), GPURT_ERROR_INVALID_STATE, "captur");
    assert_error(gpurt_stream_sync(joined), GPURT_ERROR_INVALID_STATE, "captur");
    assert_error(gpurt_read(stream, other, &value, 4), GPURT_ERROR_INVALID_STATE, "captur");
    assert_int_equal(value, -1);
    assert_ok(increment(f, stream, data));
    assert_ok(gpurt_graph_launch(f->work, end_capture(f, stream)));
    assert_reads(f->reader, data, 2);
}

typedef struct onlooker {
    gpurt_stream *stream;
    gpurt_handle data;
    int32_t seen;
} onlooker;

static void *look(void *user) {
    onlooker *o = user;
    gpurt_read(o->stream, o->data, &o->seen, sizeof o->seen);
    return NULL;
}

DEVICE_TEST(the_capturing_thread_may_not_read_what_the_capture_writes) {
    gpurt_handle data = buffer_of(f, 1, 2), in = words(data, 0, 1), out = words(data, 1, 1);
    gpurt_handle derived = buffer_of(f, 0);
    gpurt_stream *stream = begin_capture(f);
    assert_ok(add(f, stream, in, out, 10));

    int32_t value = -1;
    assert_error(gpurt_read(f->reader, out, &value, 4), GPURT_ERROR_INVALID_STATE, "captur");
    assert_error(add(f, f->reader, out, derived, 1), GPURT_ERROR_INVALID_STATE, "captur");
    assert_fails(f->reader, derived, "captur");
    assert_reads(f->reader, in, 1);
    onlooker other_thread = {f->reader, out, -1};
    drop(look, &other_thread, true);
    assert_int_equal(other_thread.seen, 2);

    assert_ok(gpurt_graph_launch(f->work, end_capture(f, stream)));
    assert_reads(f->reader, data, 1, 11);
}

SCENARIO(a_replay_is_ordered_by_its_bytes_with_work_on_other_streams) {
    gpurt_handle in = buffer_of(f, 0), out = buffer_of(f, 0), seen = buffer_of(f, 0);
    gpurt_stream *stream = begin_capture(f);
    assert_ok(add(f, stream, in, out, 1));
    gpurt_graph *graph = end_capture(f, stream);

    gate *before_input = settle_and_gate(f, f->work), *before_replay = gate_close(f, stream);
    assert_ok(set(f, f->work, in, 10));
    assert_ok(gpurt_graph_launch(stream, graph));
    assert_ok(add(f, f->reader, out, seen, 100));
    assert_ok(set(f, f->work, in, 20));
    gate_open(before_input);
    assert_held(seen);
    assert_held(in);
    gate_open(before_replay);
    assert_reads(f->reader, seen, 111);

    before_input = settle_and_gate(f, f->work);
    assert_ok(set(f, f->work, in, 30));
    assert_ok(gpurt_graph_launch(stream, graph));
    assert_held(out);
    gate_open(before_input);
    assert_reads(f->reader, out, 31);
}

DEVICE_TEST(a_captured_wait_on_an_outside_event_is_a_real_wait_at_each_replay) {
    gpurt_handle seen = buffer_of(f, -1);
    gpurt_event *event = new_event(f, 0);
    gpurt_stream *stream = begin_capture(f);
    assert_ok(gpurt_stream_wait_event(stream, event));
    assert_ok(collect(f, stream, seen));
    gpurt_graph *graph = end_capture(f, stream);
    for (int32_t round = 1; round <= 2; round++) {
        gate *gate = load_and_gate(f, f->work);
        assert_ok(post(f, f->work, round));
        assert_ok(gpurt_event_record(event, f->work));
        assert_ok(gpurt_graph_launch(stream, graph));
        assert_held(seen);
        gate_open(gate);
        assert_reads(f->reader, seen, round);
    }
}

DEVICE_TEST(a_captured_wait_on_an_outside_stream_is_too_and_does_not_capture_it) {
    gpurt_handle seen = buffer_of(f, -1);
    gpurt_stream *stream = begin_capture(f);
    assert_ok(gpurt_stream_wait_stream(stream, f->work));
    assert_ok(gpurt_stream_sync(f->work));
    assert_ok(collect(f, stream, seen));
    gpurt_graph *graph = end_capture(f, stream);
    gate *gate = load_and_gate(f, f->work);
    assert_ok(post(f, f->work, 7));
    assert_ok(gpurt_graph_launch(stream, graph));
    assert_held(seen);
    gate_open(gate);
    assert_reads(f->reader, seen, 7);
}

DEVICE_TEST(every_replay_records_the_graphs_events_again) {
    gpurt_handle seen = buffer_of(f, -1);
    gpurt_event *event = new_event(f, 0);
    gpurt_stream *stream = begin_capture(f);
    assert_ok(post(f, stream, 7));
    assert_ok(gpurt_event_record(event, stream));
    gpurt_graph *graph = end_capture(f, stream);
    for (int round = 0; round < 2; round++) {
        assert_ok(post(f, f->work, 0));
        gate *gate = load_and_gate(f, f->work);
        assert_ok(gpurt_event_query(event));
        assert_ok(gpurt_graph_launch(f->work, graph));
        assert_status(gpurt_event_query(event), GPURT_NOT_READY);
        assert_ok(gpurt_stream_wait_event(f->reader, event));
        assert_ok(collect(f, f->reader, seen));
        assert_held(seen);
        gate_open(gate);
        assert_reads(f->reader, seen, 7);
    }
}

/* Both halves of the graph come after the stream's earlier work and before its later work. */
DEVICE_TEST(a_replay_across_devices_keeps_its_place_in_the_launching_stream) {
    gpurt_stream *far = new_stream(f, gpurt_device_count(f->client) - 1);
    gpurt_handle there = word_on(f, far, 0);
    gpurt_stream *stream = begin_capture(f);
    assert_ok(gpurt_stream_wait_stream(far, stream));
    assert_ok(increment(f, far, there));
    gpurt_graph *graph = end_capture(f, stream);

    gate *gate = settle_and_gate(f, f->work);
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_held(there);
    gate_open(gate);
    assert_ok(gpurt_stream_sync(f->work));
    assert_ok(wait_one(there, 0));
    assert_reads(far, there, 1);
}

SCENARIO(kernels_that_talk_through_a_variable_keep_their_order_in_a_graph) {
    gpurt_handle seen = buffer_filled(f, 8, -1);
    gpurt_stream *stream = begin_capture(f);
    for (int32_t i = 0; i < 8; i++) {
        assert_ok(post(f, stream, i));
        assert_ok(collect(f, stream, words(seen, (size_t)i, 1)));
    }
    assert_ok(gpurt_graph_launch(f->work, end_capture(f, stream)));
    assert_reads(f->reader, seen, 0, 1, 2, 3, 4, 5, 6, 7);
}

SCENARIO(a_graph_launched_during_a_capture_becomes_part_of_it) {
    gpurt_handle data = buffer_of(f, 0), doubled = buffer_of(f, 0);
    gpurt_graph *inner = capture_increment(f, data);
    gpurt_stream *stream = begin_capture(f);
    assert_ok(gpurt_graph_launch(stream, inner));
    assert_ok(sum(f, stream, data, data, doubled));
    assert_ok(gpurt_graph_launch(stream, inner));
    gpurt_graph *outer = end_capture(f, stream);
    gpurt_graph_destroy(inner);
    assert_reads(f->reader, data, 0);

    assert_ok(gpurt_graph_launch(f->work, outer));
    assert_ok(gpurt_graph_launch(f->work, outer));
    assert_reads(f->reader, data, 4);
    assert_reads(f->reader, doubled, 6);
}

DEVICE_TEST(a_launch_taken_into_another_devices_capture_keeps_its_device_when_changed) {
    if (gpurt_device_count(f->client) < 2) test_skip("one device");
    gpurt_handle first = buffer_of(f, 0), second = buffer_of(f, 10);
    gpurt_graph *inner = capture_increment(f, first);
    gpurt_stream *far = new_stream(f, 1);
    assert_ok(gpurt_capture_begin(far));
    assert_ok(gpurt_graph_launch(far, inner));
    uint32_t node = last_node(far);
    gpurt_graph *outer = end_capture(f, far);
    gpurt_graph_destroy(inner);

    assert_ok(set_args(outer, node, 0, gpurt_inout(second)));
    assert_ok(gpurt_graph_launch(far, outer));
    assert_reads(f->reader, first, 0);
    assert_reads(f->reader, second, 11);
}

DEVICE_TEST(a_graph_launched_beside_a_capture_runs_and_is_not_recorded) {
    gpurt_handle data = buffer_of(f, 0);
    gpurt_graph *graph = capture_increment(f, data);
    gpurt_stream *stream = begin_capture(f);
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_reads(f->reader, data, 1);
    assert_ok(gpurt_graph_launch(f->work, end_capture(f, stream)));
    assert_reads(f->reader, data, 1);
    gpurt_graph_destroy(graph);
}

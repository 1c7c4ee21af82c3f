/* Streams, events, graphs and clients may be destroyed in any order, at any time. */
#include "concurrency/steps.h"

/* A client outside any fixture. Its graph has been launched and uses its event. */
typedef struct world {
    gpurt_client *client;
    gpurt_stream *origin, *joined;
    gpurt_event *event;
    gpurt_graph *graph;
    outside_copy outside;
    int external_launches;
} world;

static void record_work(world *w, gpurt_handle data) {
    assert_ok(gpurt_capture_begin(w->origin));
    assert_ok(gpurt_fill(w->origin, data, &(int32_t){7}, sizeof(int32_t)));
    assert_ok(gpurt_event_record(w->event, w->origin));
    assert_ok(gpurt_stream_wait_event(w->joined, w->event));
    assert_ok(copy_outside(w->joined, &w->outside, words(data, 0, 1), words(data, 1, 1)));
    w->external_launches++;
}

static void build_world(fixture *f, world *w, bool mid_capture) {
    gpurt_handle data = {0};
    assert_ok(gpurt_client_create(&f->desc, &w->client));
    assert_ok(gpurt_stream_create(w->client, NULL, &w->origin));
    assert_ok(gpurt_stream_create(w->client, NULL, &w->joined));
    assert_ok(gpurt_set_current_stream(w->client, w->joined));
    assert_ok(gpurt_event_create(w->client, GPURT_EVENT_TIMING, &w->event));
    assert_ok(gpurt_alloc(w->origin, 8, &data));
    record_work(w, data);
    assert_ok(gpurt_capture_end(w->origin, &w->graph));
    assert_ok(gpurt_graph_launch(w->joined, w->graph));
    if (!mid_capture) return;
    record_work(w, data);
    assert_ok(gpurt_graph_launch(w->origin, w->graph));
}

enum { CLIENT, ORIGIN, JOINED, EVENT, GRAPH, PARTS, ORDERS = 5 * 4 * 3 * 2 };

static void destroy_part(world *w, int part) {
    switch (part) {
    case CLIENT: gpurt_client_destroy(w->client); break;
    case ORIGIN: gpurt_stream_destroy(w->origin); break;
    case JOINED: gpurt_stream_destroy(w->joined); break;
    case EVENT: gpurt_event_destroy(w->event); break;
    default: gpurt_graph_destroy(w->graph); break;
    }
}

static void destroy_in_every_order(fixture *f, bool mid_capture) {
    for (int order = 0; order < ORDERS; order++) {
        world w = {0};
        build_world(f, &w, mid_capture);
        int parts[] = {CLIENT, ORIGIN, JOINED, EVENT, GRAPH};
        for (int left = PARTS, digits = order; left > 0; digits /= left, left--) {
            destroy_part(&w, parts[digits % left]);
            parts[digits % left] = parts[left - 1];
        }
        assert_int_equal(w.outside.runs, 1);
        assert_int_equal(w.outside.releases, w.external_launches);
    }
}

DEVICE_TEST(streams_events_graphs_and_clients_may_be_destroyed_in_every_order) {
    destroy_in_every_order(f, false);
}

DEVICE_TEST(they_may_be_destroyed_in_every_order_during_a_capture) {
    destroy_in_every_order(f, true);
}

DEVICE_TEST(events_and_graphs_that_outlive_their_client_are_good_only_for_destroy) {
    world w = {0};
    build_world(f, &w, true);
    gpurt_client_destroy(w.client);
    gpurt_graph *graph = NULL;
    gpurt_handle handle = {0};
    const gpurt_status statuses[] = {
        gpurt_event_record(w.event, w.origin),
        gpurt_event_query(w.event),
        gpurt_event_sync(w.event),
        gpurt_event_elapsed_ms(w.event, w.event, &(double){0}),
        gpurt_stream_wait_event(w.origin, w.event),
        gpurt_stream_wait_stream(w.origin, w.joined),
        gpurt_stream_get_native(w.origin, &(void *){NULL}),
        wrap_counted(w.origin, &w, sizeof w, NULL, &handle),
        gpurt_capture_begin(w.joined),
        gpurt_capture_get_last_node(w.origin, &(uint32_t){0}),
        gpurt_capture_end(w.origin, &graph),
        gpurt_graph_launch(w.origin, w.graph),
        set_args(w.graph, 0, 0, gpurt_null()),
        gpurt_graph_set_grid(w.graph, 0, (gpurt_dim3){1, 1, 1}),
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        assert_status(statuses[i], GPURT_ERROR_INVALID_STATE);
    assert_null(graph);
    assert_int_not_equal(gpurt_graph_launch(f->work, w.graph), GPURT_OK);
    assert_int_not_equal(gpurt_stream_wait_event(f->work, w.event), GPURT_OK);
    for (int part = ORIGIN; part < PARTS; part++) destroy_part(&w, part);
}

SCENARIO(a_graph_and_an_event_may_be_destroyed_under_their_queued_work) {
    gpurt_handle data = buffer_of(f, 0), after = buffer_of(f, 0);
    gpurt_graph *graph = capture_increment(f, data);
    gpurt_event *event = NULL;
    assert_ok(gpurt_event_create(f->client, GPURT_EVENT_TIMING, &event));
    gate *gate = settle_and_gate(f, f->work);
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_ok(gpurt_event_record(event, f->work));
    assert_ok(gpurt_stream_wait_event(f->reader, event));
    gpurt_graph_destroy(graph);
    gpurt_event_destroy(event);
    assert_ok(increment(f, f->reader, after));
    assert_held(after);
    gate_open(gate);
    assert_reads(f->reader, data, 1);
}

DEVICE_TEST(a_graph_outlives_the_streams_and_events_that_it_was_captured_with) {
    gpurt_handle data = buffer_of(f, 0);
    gpurt_stream *origin = NULL, *joined = NULL, *outside = NULL;
    gpurt_event *event = NULL;
    assert_ok(gpurt_stream_create(f->client, NULL, &origin));
    assert_ok(gpurt_stream_create(f->client, NULL, &joined));
    assert_ok(gpurt_stream_create(f->client, NULL, &outside));
    assert_ok(gpurt_event_create(f->client, GPURT_EVENT_TIMING, &event));
    assert_ok(gpurt_capture_begin(origin));
    assert_ok(gpurt_stream_wait_stream(origin, outside));
    assert_ok(gpurt_event_record(event, origin));
    assert_ok(gpurt_stream_wait_event(joined, event));
    assert_ok(increment(f, joined, data));
    gpurt_stream_destroy(joined);
    gpurt_event_destroy(event);
    gpurt_graph *graph = end_capture(f, origin);
    gpurt_stream_destroy(origin);
    gpurt_stream_destroy(outside);
    for (int round = 0; round < 2; round++) assert_ok(gpurt_graph_launch(f->work, graph));
    assert_reads(f->reader, data, 2);
}

DEVICE_TEST(destroying_the_stream_that_began_a_capture_abandons_it) {
    gpurt_handle data = buffer_of(f, 0);
    gpurt_stream *origin = NULL;
    assert_ok(gpurt_stream_create(f->client, NULL, &origin));
    assert_ok(gpurt_capture_begin(origin));
    assert_ok(gpurt_stream_wait_stream(f->work, origin));
    assert_ok(set(f, f->work, data, 50));
    gpurt_stream_destroy(origin);
    assert_ok(increment(f, f->work, data));
    assert_reads(f->work, data, 1);
}

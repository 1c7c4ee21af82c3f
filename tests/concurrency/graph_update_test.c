/* Changing a graph's scalars, grids and buffers between replays. */
#include "concurrency/steps.h"

/* The arguments of the kernel `add`. */
enum { ADD_IN, ADD_OUT, ADD_AMOUNT, ADD_COUNT };

/* A graph of one call: out = in + 1. */
typedef struct one_add {
    gpurt_handle in, out;
    gpurt_graph *graph;
    uint32_t node;
} one_add;

static one_add capture_add(fixture *f) {
    one_add g = {.in = buffer_of(f, 10), .out = buffer_of(f, 0)};
    gpurt_stream *stream = begin_capture(f);
    assert_ok(add(f, stream, g.in, g.out, 1));
    g.node = last_node(stream);
    g.graph = end_capture(f, stream);
    return g;
}

static void assert_replay_gives(fixture *f, const one_add *g, int32_t value) {
    assert_ok(gpurt_graph_launch(f->work, g->graph));
    assert_reads(f->reader, g->out, value);
}

SCENARIO(a_decode_loop_moves_its_position_and_its_slice_while_replays_are_queued) {
    one_add g = capture_add(f);
    gpurt_handle cache = buffer_filled(f, 6, -1);
    gate *gate = settle_and_gate(f, f->work);
    for (int32_t step = 0; step < 5; step++) {
        gpurt_handle slot = words(cache, (size_t)step, 1);
        assert_ok(set_args(g.graph, g.node, ADD_OUT, gpurt_out(slot), gpurt_i32(step)));
        assert_ok(gpurt_graph_launch(f->work, g.graph));
    }
    gate_open(gate);
    assert_reads(f->reader, cache, 10, 11, 12, 13, 14, -1);
    assert_reads(f->reader, g.out, 0);
}

DEVICE_TEST(taint_follows_the_new_buffers_and_leaves_the_old) {
    one_add g = capture_add(f);
    gpurt_handle bad = spoiled(f, buffer_of(f, 1)), next = buffer_of(f, 0);
    assert_replay_gives(f, &g, 11);
    assert_ok(set_args(g.graph, g.node, ADD_IN, gpurt_in(bad), gpurt_out(next)));
    assert_skipped(gpurt_graph_launch(f->work, g.graph));
    assert_fails(f->reader, next, REFUSAL);
    assert_reads(f->reader, g.out, 11);

    spoiled(f, g.out);
    assert_ok(set_args(g.graph, g.node, ADD_IN, gpurt_in(g.in)));
    assert_ok(gpurt_graph_launch(f->work, g.graph));
    assert_reads(f->reader, next, 11);
    assert_fails(f->reader, g.out, REFUSAL);
}

DEVICE_TEST(a_replay_waits_for_the_writer_of_its_new_input) {
    one_add g = capture_add(f);
    gpurt_handle next = buffer_of(f, 0);
    assert_replay_gives(f, &g, 11);
    gate *gate = settle_and_gate(f, f->reader);
    assert_ok(set(f, f->reader, next, 50));
    assert_ok(set_args(g.graph, g.node, ADD_IN, gpurt_in(next)));
    assert_ok(gpurt_graph_launch(f->work, g.graph));
    assert_held(g.out);
    gate_open(gate);
    assert_reads(f->reader, g.out, 51);
}

SCENARIO(independent_calls_that_come_to_share_bytes_run_in_their_recorded_order) {
    enum { CALLS = 6 };
    gpurt_handle one = buffer_of(f, 1), outs = buffer_filled(f, CALLS, 0);
    uint32_t nodes[CALLS];
    gpurt_stream *stream = begin_capture(f);
    for (size_t i = 0; i < CALLS; i++) {
        assert_ok(add(f, stream, one, words(outs, i, 1), 1));
        nodes[i] = last_node(stream);
    }
    gpurt_graph *graph = end_capture(f, stream);
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_reads_all(f->reader, outs, 2);

    for (size_t i = 1; i < CALLS; i++)
        assert_ok(set_args(graph, nodes[i], ADD_IN, gpurt_in(words(outs, i - 1, 1))));
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_reads(f->reader, outs, 2, 3, 4, 5, 6, 7);
}

DEVICE_TEST(a_grid_can_grow_shrink_to_nothing_and_come_back) {
    gpurt_handle count = buffer_of(f, 0);
    gpurt_stream *stream = begin_capture(f);
    assert_ok(count_threads(f, stream, gpurt_launch_1d(0, 2), count));
    uint32_t node = last_node(stream);
    gpurt_graph *graph = end_capture(f, stream);

    static const gpurt_dim3 grids[] = {{1, 1, 1}, {2, 3, 4}, {0, 1, 1}, {5, 1, 1}};
    int32_t expected = 0;
    for (size_t i = 0; i < COUNT_OF(grids); i++) {
        assert_ok(gpurt_graph_set_grid(graph, node, grids[i]));
        assert_ok(gpurt_graph_launch(f->work, graph));
        expected += (int32_t)(2 * grids[i].x * grids[i].y * grids[i].z);
        assert_reads(f->reader, count, expected);
    }
}

DEVICE_TEST(the_buffers_of_copies_fills_taints_and_external_launches_can_be_changed) {
    gpurt_handle old = buffer_of(f, 1, 2), data = buffer_of(f, 0, 0, 0, 0);
    outside_copy *outside = scratch(f, sizeof *outside);
    gpurt_stream *stream = begin_capture(f);
    assert_ok(gpurt_fill(stream, old, &(int32_t){7}, sizeof(int32_t)));
    uint32_t fill = last_node(stream);
    assert_ok(gpurt_copy(stream, words(old, 0, 1), words(old, 1, 1)));
    uint32_t copy = last_node(stream);
    assert_ok(copy_outside(stream, outside, old, old));
    uint32_t external = last_node(stream);
    assert_ok(gpurt_taint(stream, old, "moved"));
    uint32_t taint = last_node(stream);
    gpurt_graph *graph = NULL;
    assert_ok(gpurt_capture_end(stream, &graph));

    assert_ok(set_args(graph, fill, 0, gpurt_out(words(data, 0, 1))));
    assert_ok(set_args(graph, copy, 0, gpurt_out(words(data, 1, 1)), gpurt_in(words(data, 0, 1))));
    assert_ok(
        set_args(graph, external, 0, gpurt_in(words(data, 1, 1)), gpurt_out(words(data, 2, 1))));
    assert_ok(set_args(graph, taint, 0, gpurt_out(words(data, 3, 1))));
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_reads(f->reader, words(data, 0, 3), 7, 7, 7);
    assert_fails(f->reader, words(data, 3, 1), "moved");
    assert_reads(f->reader, old, 1, 2);
    gpurt_graph_destroy(graph);
}

DEVICE_TEST(indirect_buffers_follow_the_arguments) {
    gpurt_handle first = buffer_of(f, 0), second = spoiled(f, buffer_of(f, 0));
    gpurt_handle table = buffer_from(f, &(int32_t *){address_of(first)}, sizeof(int32_t *));
    gpurt_launch_desc desc = gpurt_launch_1d(1, 1);
    desc.indirect = (gpurt_arg[]){gpurt_out(first)};
    desc.indirect_count = 1;
    gpurt_stream *stream = begin_capture(f);
    assert_ok(launch_with(stream, suite_kernel(f, "set_by_address"), &desc, gpurt_in(table),
                          gpurt_i32(5)));
    uint32_t node = last_node(stream);
    gpurt_graph *graph = end_capture(f, stream);
    assert_ok(gpurt_graph_launch(f->work, graph));

    assert_ok(gpurt_write(f->work, table, &(int32_t *){address_of(second)}, table.size));
    assert_ok(set_args(graph, node, 1, gpurt_i32(6), gpurt_out(second)));
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_reads(f->reader, first, 5);
    assert_reads(f->reader, second, 6);
}

DEVICE_TEST(a_struct_argument_is_copied_when_it_is_recorded_and_when_it_is_set) {
    gpurt_handle out = buffer_of(f, 0);
    int32_t pair[] = {1, 2};
    gpurt_arg by_value = gpurt_bytes(pair, sizeof pair);
    gpurt_stream *stream = begin_capture(f);
    assert_ok(launch(stream, suite_kernel(f, "add_pair"), 1, gpurt_out(out), by_value));
    uint32_t node = last_node(stream);
    pair[0] = 10;
    gpurt_graph *graph = end_capture(f, stream);
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_reads(f->reader, out, 3);

    assert_ok(set_args(graph, node, 1, by_value));
    pair[0] = 100;
    assert_ok(set_args(graph, node, 0, gpurt_out(out)));
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_reads(f->reader, out, 12);
}

DEVICE_TEST(a_bad_value_is_refused_by_every_replay_until_it_is_set_right) {
    one_add g = capture_add(f);
    const struct {
        size_t index;
        gpurt_arg bad, good;
        gpurt_status status;
    } cases[] = {
        {ADD_AMOUNT, gpurt_f64(1), gpurt_i32(1), GPURT_ERROR_INVALID_ARGUMENT},
        {ADD_AMOUNT, {.kind = 99}, gpurt_i32(1), GPURT_ERROR_INVALID_ARGUMENT},
        {ADD_AMOUNT, gpurt_bytes(NULL, 4), gpurt_i32(1), GPURT_ERROR_INVALID_ARGUMENT},
        {ADD_IN, gpurt_in(freed_buffer(f, 4)), gpurt_in(g.in), GPURT_ERROR_INVALID_HANDLE},
        {ADD_IN, gpurt_in(words(g.in, 0, 2)), gpurt_in(g.in), GPURT_ERROR_INVALID_HANDLE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_status(set_args(g.graph, g.node, cases[i].index, cases[i].bad), cases[i].status);
        assert_ok(check_one(g.out));
        assert_status(set_args(g.graph, g.node, ADD_COUNT, gpurt_u32(1)), cases[i].status);
        for (int round = 0; round < 2; round++)
            assert_refused(f, gpurt_graph_launch(f->work, g.graph), cases[i].status, "add", g.out);
        assert_ok(set_args(g.graph, g.node, cases[i].index, cases[i].good));
        assert_replay_gives(f, &g, 11);
    }
}

DEVICE_TEST(so_is_a_bad_grid) {
    one_add g = capture_add(f);
    assert_status(gpurt_graph_set_grid(g.graph, g.node, (gpurt_dim3){1, 0, 1}),
                  GPURT_ERROR_INVALID_ARGUMENT);
    assert_refused(f, gpurt_graph_launch(f->work, g.graph), GPURT_ERROR_INVALID_ARGUMENT, "grid",
                   g.out);
    assert_status(gpurt_graph_set_grid(g.graph, g.node, (gpurt_dim3){1, UINT32_MAX, 1}),
                  GPURT_ERROR_LIMIT);
    assert_ok(gpurt_graph_set_grid(g.graph, g.node, (gpurt_dim3){1, 1, 1}));
    assert_replay_gives(f, &g, 11);
}

DEVICE_TEST(with_no_such_node_or_argument_nothing_changes) {
    one_add g = capture_add(f);
    gpurt_arg five = gpurt_i32(5);
    const gpurt_status statuses[] = {
        set_args(g.graph, g.node + 1, ADD_AMOUNT, five),
        set_args(g.graph, UINT32_MAX, ADD_AMOUNT, five),
        set_args(g.graph, g.node, ADD_AMOUNT, five, five, five),
        set_args(g.graph, g.node, SIZE_MAX, five, five),
        gpurt_graph_set_args(g.graph, g.node, ADD_AMOUNT, &five, SIZE_MAX),
        gpurt_graph_set_args(g.graph, g.node, ADD_AMOUNT, NULL, 1),
        gpurt_graph_set_grid(g.graph, g.node + 1, (gpurt_dim3){0, 1, 1}),
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        assert_status(statuses[i], GPURT_ERROR_INVALID_ARGUMENT);
    assert_ok(gpurt_graph_set_args(g.graph, g.node, 0, NULL, 0));
    assert_replay_gives(f, &g, 11);
}

DEVICE_TEST(only_a_launch_has_a_grid) {
    gpurt_handle data = buffer_of(f, 0);
    gpurt_stream *stream = begin_capture(f);
    assert_ok(gpurt_fill(stream, data, &(int32_t){7}, sizeof(int32_t)));
    uint32_t node = last_node(stream);
    gpurt_graph *graph = end_capture(f, stream);
    assert_error(gpurt_graph_set_grid(graph, node, (gpurt_dim3){1, 1, 1}),
                 GPURT_ERROR_INVALID_ARGUMENT, "grid");
    assert_ok(gpurt_graph_launch(f->work, graph));
    assert_reads(f->reader, data, 7);
}

DEVICE_TEST(a_graph_keeps_its_new_buffers_and_lets_go_of_the_old) {
    one_add g = capture_add(f);
    uint64_t at_first = stats_of(f).bytes_in_use;
    assert_ok(gpurt_free(g.in));
    for (int32_t step = 0; step < 3; step++) {
        gpurt_handle next = buffer_of(f, 20 + step);
        assert_ok(set_args(g.graph, g.node, ADD_IN, gpurt_in(next)));
        assert_ok(gpurt_free(next));
        assert_ok(set_args(g.graph, g.node, ADD_AMOUNT, gpurt_i32(100)));
        assert_replay_gives(f, &g, 120 + step);
        assert_ok(gpurt_client_sync(f->client));
        assert_int_equal(stats_of(f).bytes_in_use, at_first);
    }
}

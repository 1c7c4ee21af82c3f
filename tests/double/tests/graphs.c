/* The rules of graphs and captures beyond the fifteen mistakes. */
#include "fixture.h"

static void replay(CUgraphExec exec, CUstream stream) {
    OK(cuGraphLaunch(exec, stream));
    OK(cuStreamSynchronize(stream));
}

TEST(the_last_graph_shows_its_nodes_and_edges) {
    start(1);
    CUdeviceptr block = new_block(0);
    CUgraph graph = new_graph();
    add_fill(graph, NULL, block + 8, 1);
    add_copy(graph, add_fill(graph, NULL, block, 1), block + 4, block);
    OK(cuGraphExecDestroy(instantiate(graph)));
    OK(cuGraphDestroy(graph));

    cuda_double_node_kind kinds[3];
    cuda_double_edge edge;
    assert_int_equal(cuda_double_graph_nodes(kinds, 3), 3);
    assert_int_equal(kinds[1], CUDA_DOUBLE_NODE_MEMSET);
    assert_int_equal(kinds[2], CUDA_DOUBLE_NODE_COPY);
    assert_int_equal(cuda_double_graph_edges(&edge, 1), 1);
    assert_int_equal(edge.from, 1);
    assert_int_equal(edge.to, 2);
}

TEST(edges_may_point_back_but_not_form_a_cycle) {
    start(1);
    CUdeviceptr block = new_block(0);
    CUgraph graph = new_graph();
    CUgraphNode copy = add_copy(graph, NULL, block + 4, block),
                fill = add_fill(graph, NULL, block, 1);
    OK(add_edge(graph, fill, copy));
    replay(instantiate(graph), new_stream());
    assert_int_equal(peek(block + 4), 1);
    CUgraphExec exec;
    OK(add_edge(graph, copy, fill));
    FAILS(cuGraphInstantiate(&exec, graph, 0), INVALID_VALUE);
}

TEST(launches_of_one_exec_are_serial_and_keep_their_own_parameters) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        start(seed);
        CUdeviceptr block = new_block(0);
        CUgraph graph = new_graph();
        CUgraphNode node = add_fill(graph, NULL, block, 1);
        CUgraphExec exec = instantiate(graph);
        OK(cuGraphLaunch(exec, new_stream()));
        CUDA_MEMSET_NODE_PARAMS fill = fill_of(block + 4, 2);
        OK(cuGraphExecMemsetNodeSetParams(exec, node, &fill, contexts[0]));
        replay(exec, new_stream());
        assert_int_equal(peek(block), 1);
        assert_int_equal(peek(block + 4), 2);

        OK(cuGraphDestroy(graph));
        VIOLATES(cuGraphExecMemsetNodeSetParams(exec, node, &fill, contexts[0]),
                 "not a live graph node");
    }
}

TEST(a_kernel_node_changes_its_arguments_but_not_its_context) {
    start(1);
    CUdeviceptr block = new_block(0);
    int amount = 1;
    void *arguments[] = {&block, &block, &amount};
    CUDA_KERNEL_NODE_PARAMS add = kernel_node_of(kernel_in(load_kernels(), "add"), arguments);
    CUgraph graph = new_graph();
    CUgraphNode node;
    OK(cuGraphAddKernelNode(&node, graph, NULL, 0, &add));
    amount = 100;
    CUgraphExec exec = instantiate(graph);
    OK(cuGraphLaunch(exec, NULL));
    OK(cuGraphExecKernelNodeSetParams(exec, node, &add));
    replay(exec, NULL);
    assert_int_equal(peek(block), 1 + 5 + 100 + 5);

    OK(cuCtxSetCurrent(contexts[1]));
    add.func = kernel_in(load_kernels(), "add");
    FAILS(cuGraphExecKernelNodeSetParams(exec, node, &add), INVALID_VALUE);
}

TEST(a_whole_update_needs_the_same_shape) {
    start(1);
    CUdeviceptr block = new_block(0);
    CUgraph first = new_graph(), second = new_graph();
    add_fill(first, NULL, block, 1);
    CUgraphNode fill = add_fill(second, NULL, block, 2);
    CUgraphExec exec = instantiate(first);
    CUgraphExecUpdateResultInfo info;
    OK(cuGraphExecUpdate(exec, second, &info));
    add_fill(second, fill, block, 3);
    FAILS(cuGraphExecUpdate(exec, second, &info), GRAPH_EXEC_UPDATE_FAILURE);
    assert_int_equal(info.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    replay(exec, NULL);
    assert_int_equal(peek(block), 2);
}

TEST(a_copy_node_takes_only_what_is_known_to_work) {
    start(1);
    CUdeviceptr near = new_block(0);
    OK(cuCtxPushCurrent(contexts[1]));
    CUDA_MEMCPY3D across = copy_of(near, new_block(0));
    OK(cuCtxPopCurrent(NULL));
    int pageable = 0;
    CUDA_MEMCPY3D upload = copy_of(near, (uintptr_t)&pageable), flat = copy_of(near, near + 4);
    flat.Depth = 0;
    CUgraph graph = new_graph();
    CUgraphNode node;
    VIOLATES(cuGraphAddMemcpyNode(&node, graph, NULL, 0, &upload, contexts[0]), "pageable");
    VIOLATES(cuGraphAddMemcpyNode(&node, graph, NULL, 0, &flat, contexts[0]), "Height and Depth");
    VIOLATES(cuGraphAddMemcpyNode(&node, graph, NULL, 0, &across, contexts[0]), "peer access");
    OK(cuCtxEnablePeerAccess(contexts[1], 0));
    OK(cuGraphAddMemcpyNode(&node, graph, NULL, 0, &across, contexts[0]));
}

TEST(event_nodes_bind_at_each_launch) {
    start(1);
    CUstream producer = new_stream(), consumer = new_stream();
    CUevent awaited = new_event(CU_EVENT_DISABLE_TIMING), recorded = new_event(0);
    CUgraph graph = new_graph();
    CUgraphNode wait, record;
    OK(cuGraphAddEventWaitNode(&wait, graph, NULL, 0, awaited));
    OK(cuGraphAddEventRecordNode(&record, graph, &wait, 1, recorded));
    CUgraphExec exec = instantiate(graph);
    replay(exec, consumer);

    cuda_double_hold(producer);
    OK(cuEventRecord(awaited, producer));
    OK(cuGraphLaunch(exec, consumer));
    for (int i = 0; i < 100; i++) FAILS(cuEventQuery(recorded), NOT_READY);
    cuda_double_release(producer);
    OK(cuEventSynchronize(recorded));

    OK(cuCtxSetCurrent(contexts[1]));
    VIOLATES(cuGraphLaunch(exec, NULL), "records another context's event");
    OK(cuGraphAddEventWaitNode(&wait, graph, &record, 1, recorded));
    VIOLATES(cuGraphInstantiate(&exec, graph, 0), "use an edge");
}

TEST(a_capture_follows_forks_and_must_join_them) {
    start(1);
    CUstream origin = new_stream(), branch = new_stream();
    CUdeviceptr block = new_block(0);
    CUgraph graph;
    for (int joined = 0; joined < 2; joined++) {
        OK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_RELAXED));
        OK(cuMemsetD32Async(block, 1, 1, origin));
        join(branch, origin);
        OK(cuMemcpyDtoDAsync(block + 4, block, 4, branch));
        if (joined) join(origin, branch);
        assert_int_equal(cuStreamEndCapture(origin, &graph),
                         joined ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    }
    replay(instantiate(graph), branch);
    assert_int_equal(peek(block + 4), 1);
}

TEST(some_calls_ruin_a_capture_in_every_mode) {
    start(1);
    CUstream stream;
    CUevent outside = new_event(0), inside = new_event(0);
    CUgraph graph;
    OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    OK(cuEventRecord(outside, stream));
    FAILS(cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_RELAXED), STREAM_CAPTURE_UNSUPPORTED);
    for (int call = 0; call < 5; call++) {
        OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
        OK(cuEventRecord(inside, stream));
        if (call == 0) FAILS(cuStreamQuery(stream), STREAM_CAPTURE_UNSUPPORTED);
        if (call == 1) FAILS(cuCtxSynchronize(), STREAM_CAPTURE_UNSUPPORTED);
        if (call == 2) FAILS(cuEventQuery(inside), CAPTURED_EVENT);
        if (call == 3) FAILS(cuEventRecord(outside, NULL), STREAM_CAPTURE_IMPLICIT);
        if (call == 4) FAILS(cuStreamWaitEvent(stream, outside, 0), STREAM_CAPTURE_ISOLATION);
        FAILS(cuStreamEndCapture(stream, &graph), STREAM_CAPTURE_INVALIDATED);
    }
}

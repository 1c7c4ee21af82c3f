/* Building, replaying and updating graphs. */
#include "fixture.h"

static device_graph *new_graph(const work_node *nodes, size_t count) {
    device_graph *graph = NULL;
    assert_ok(rig.ops->graph_create(rig.gpus[0].device, nodes, count, &graph, &rig.error));
    return graph;
}

static void replay(device_queue *queue, device_graph *graph) {
    assert_ok(wait_for(queue, submit(queue, (work){WORK_GRAPH, .as.graph = graph})));
}

TEST(a_graph_has_just_the_edges_it_was_given_and_is_one_launch) {
    rig_open();
    device_pointer left = new_word(0), right = new_word(0);
    device_function *kernel = rig.gpus[0].append;
    work_node nodes[] = {
        {.work = launch_of(kernel, &(kernel_params){left.address, 1}, 0)},
        {.work = launch_of(kernel, &(kernel_params){right.address, 2}, 0)},
        {{.kind = WORK_NONE}, (uint32_t[]){0, 1}, 2},
        {launch_of(kernel, &(kernel_params){left.address, 3}, 0), (uint32_t[]){2}, 1},
    };
    device_graph *graph = new_graph(nodes, COUNT_OF(nodes));
    assert_int_equal(cuda_double_graph_edges(NULL, 0), 3);

    device_queue *queue = new_queue(0);
    replay(queue, graph);
    replay(queue, graph);
    assert_int_equal(cuda_double_calls("cuGraphLaunch"), 2);
    assert_int_equal(cuda_double_calls("cuLaunchKernel"), 0);
    assert_int_equal(read_word(left), 1313);
    assert_int_equal(read_word(right), 22);
    rig.ops->graph_destroy(graph);
    rig_close();
}

TEST(a_node_takes_a_parameter_that_cannot_go_in_one_block) {
    rig_open();
    device_function *kernel = NULL;
    assert_ok(rig.ops->function_load(rig.gpus[0].module, test_kernel("put_wide"), &kernel,
                                     &(function_limits){0}, &rig.error));
    device_pointer word = new_word(0);
    uint64_t params[8] = {word.address, [4] = 7};
    work_node node = {.work = launch_of(kernel, NULL, 0)};
    node.work.as.launch.params = params;
    node.work.as.launch.param_bytes = sizeof params;
    device_graph *graph = new_graph(&node, 1);
    replay(new_queue(0), graph);
    assert_int_equal(read_word(word), 7);
    rig.ops->graph_destroy(graph);
    rig_close();
}

TEST(updates_change_every_kind_of_node_without_a_new_graph) {
    rig_open();
    device_pointer buffer = new_memory(0, MEMORY_DEVICE, 64);
    device_pointer pinned = new_memory(0, MEMORY_PINNED, 64);
    device_timer *timers[2];
    for (size_t i = 0; i < 2; i++) {
        assert_ok(rig.ops->timer_create(buffer.owner, &timers[i], &rig.error));
    }
    device_queue *queue = new_queue(0);
    device_graph *graph = NULL;
    for (uint32_t round = 0; round < 2; round++) {
        const char *pattern = round == 0 ? "abcdefgh" : "ABCDEFGH";
        device_pointer out = at(pinned, round * 32UL);
        work_node nodes[] = {
            {.work = fill_of(at(buffer, 5), 24, pattern, 8)},
            {.work = fill_of(buffer, 4, &round, 4)},
            {launch_of(rig.gpus[0].append, &(kernel_params){buffer.address, 7 + round}, 0),
             (uint32_t[]){1}, 1},
            {copy_of(out, buffer, 32), (uint32_t[]){0, 2}, 2},
            {{WORK_TIMESTAMP, .as.timer = timers[round]}, (uint32_t[]){3}, 1},
        };
        if (round == 0) graph = new_graph(nodes, COUNT_OF(nodes));
        for (size_t i = 0; round > 0 && i < COUNT_OF(nodes); i++) {
            assert_ok(rig.ops->graph_update(graph, i, &nodes[i].work, &rig.error));
        }
        replay(queue, graph);
        assert_int_equal(read_word(out), round == 0 ? 7 : 18);
        assert_memory_equal((const char *)out.address + 21, pattern, 8);
    }
    double ms = -1;
    assert_ok(rig.ops->timer_elapsed_ms(timers[0], timers[1], &ms, &rig.error));
    assert_true(ms >= 0);
    assert_int_equal(cuda_double_calls("cuGraphInstantiateWithFlags"), 1);
    rig.ops->graph_destroy(graph);
    rig_close();
}

TEST(work_that_cannot_be_a_node_is_unsupported) {
    rig_open();
    device_pointer buffer = new_memory(0, MEMORY_DEVICE, 64);
    device_pointer pinned = new_memory(0, MEMORY_PINNED, 64);
    const work refused[] = {
        copy_of(buffer, new_memory(1, MEMORY_DEVICE, 64), 64),
        copy_of(buffer, at(buffer, 1), 32),
        copy_of(pinned, at(pinned, 32), 32),
        fill_of(pinned, 64, "a", 1),
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        device_graph *graph;
        assert_status(rig.ops->graph_create(buffer.owner, &(work_node){.work = refused[i]}, 1,
                                            &graph, &rig.error),
                      GPURT_ERROR_UNSUPPORTED);
    }
    rig_close();
}

TEST(an_update_to_another_shape_is_unsupported) {
    rig_open();
    device_pointer buffer = new_memory(0, MEMORY_DEVICE, 64);
    const work others[] = {fill_of(buffer, 16, "abcdefgh", 8), fill_of(buffer, 64, "abcdefgh", 8),
                           copy_of(buffer, at(buffer, 32), 32)};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        device_graph *graph =
            new_graph(&(work_node){.work = fill_of(buffer, 32, "abcdefgh", 8)}, 1);
        assert_status(rig.ops->graph_update(graph, 0, &others[i], &rig.error),
                      GPURT_ERROR_UNSUPPORTED);
        rig.ops->graph_destroy(graph);
    }
    rig_close();
}

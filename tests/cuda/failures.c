/* Lost GPUs, and driver calls and allocations that fail. */
#include "fixture.h"
#include "support/scarce_heap.h"

static void expect_loss_of(int gpu, size_t index) {
    assert_true(index < rig.heard_count);
    assert_int_equal(rig.heard[index].kind, NEWS_LOST);
    assert_ptr_equal(rig.heard[index].subject, rig.gpus[gpu].device);
}

TEST(a_fault_loses_its_gpu_once_and_for_good) {
    rig_open();
    device_queue *queue = new_queue(0), *survivor = new_queue(1);
    device_pointer word = new_word(0), other_word = new_word(1), fresh;
    uint64_t good = append(queue, word, 1);
    assert_ok(wait_for(queue, good));
    uint64_t bad = append(queue, (device_pointer){.address = 64}, 1);

    assert_status(wait_for(queue, bad), GPURT_ERROR_DEVICE_LOST);
    assert_contains(error_text(&rig.error), "CUDA_ERROR_ILLEGAL_ADDRESS");
    assert_contains(error_text(&rig.error), "must restart");
    assert_status(try_submit(queue, fill_of(word, 4, "", 1)), GPURT_ERROR_DEVICE_LOST);
    assert_status(wait_for(queue, rig.sequence), GPURT_ERROR_DEVICE_LOST);
    assert_status(try_new_memory(0, MEMORY_DEVICE, 4, &fresh), GPURT_ERROR_DEVICE_LOST);
    assert_status(rig.ops->download(&(uint32_t){0}, word, 4, &rig.error), GPURT_ERROR_DEVICE_LOST);
    assert_false(rig.ops->follow(survivor, rig.sequence + 1, queue, bad));
    assert_int_equal(queue->finished, good);

    assert_ok(wait_for(survivor, append(survivor, other_word, 9)));
    assert_int_equal(read_word(other_word), 9);
    expect_loss_of(0, 0);
    assert_int_equal(rig.heard_count, 1);
    rig_abandon();
    assert_int_equal(cuda_double_live().context_references, 0);
}

TEST(a_copy_from_a_dead_gpu_does_not_lose_the_living_one) {
    rig_open();
    device_queue *queue = new_queue(1);
    device_pointer from = new_word(0), to = new_word(1);
    cuda_double_inject_fault(0, CUDA_ERROR_LAUNCH_FAILED, false);
    cuda_double_fail_call("cuMemcpyPeerAsync", 1, CUDA_ERROR_LAUNCH_FAILED);
    assert_status(try_submit(queue, copy_of(to, from, 4)), GPURT_ERROR_DEVICE_LOST);
    assert_contains(error_text(&rig.error), "cuda:0 is lost");
    assert_ok(wait_for(queue, append(queue, to, 1)));
    expect_loss_of(0, 0);
    assert_int_equal(rig.heard_count, 1);
    rig_abandon();
}

/* Returns the number of work on `follower` that waits for a held launch on `leader`. */
static uint64_t follow_held_work(device_queue *follower, device_queue *leader) {
    device_pointer word = new_word(0), other_word = new_word(1);
    cuda_double_hold(leader->native);
    follow(follower, leader, append(leader, word, 1));
    return append(follower, other_word, 1);
}

TEST(a_follower_goes_on_if_the_driver_ends_its_wait_for_a_lost_gpu) {
    rig_open();
    device_queue *follower = new_queue(1);
    uint64_t behind = follow_held_work(follower, new_queue(0));
    cuda_double_inject_fault(0, CUDA_ERROR_ILLEGAL_ADDRESS, false);
    assert_ok(wait_for(follower, behind));
    rig_abandon();
}

TEST(a_follower_is_stuck_if_the_driver_never_ends_its_wait_for_a_lost_gpu) {
    rig_open();
    device_queue *leader = new_queue(0), *follower = new_queue(1);
    uint64_t behind = follow_held_work(follower, leader);
    /* Only the backend learns of this fault, so the double keeps the follower waiting. */
    cuda_double_fail_call("cuStreamQuery", 1, CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_status(wait_for(follower, behind), GPURT_ERROR_TIMEOUT);
    assert_contains(error_text(&rig.error), "waiting for cuda:0, which is lost");
    expect_loss_of(0, 0);
    assert_int_equal(rig.heard[1].kind, NEWS_STUCK);
    assert_ptr_equal(rig.heard[1].subject, follower);
    cuda_double_release(leader->native);
    cuda_double_finish();
    rig_close();
}

TEST(a_wait_that_can_have_no_event_polls_the_stream) {
    rig_open();
    device_queue *queue = new_queue(0);
    uint64_t done = append(queue, new_word(0), 1);
    cuda_double_finish();
    cuda_double_fail_call("cuEventCreate", 1, CUDA_ERROR_OUT_OF_MEMORY);
    assert_ok(rig.ops->wait(queue, done, DEADLINE_NOW, &rig.error));
    assert_false(cuda_double_cancel_failure());
    rig_close();
}

TEST(a_wait_that_can_learn_nothing_loses_the_gpu) {
    rig_open();
    device_queue *queue = new_queue(0);
    uint64_t unknown = append(queue, new_word(0), 1);
    cuda_double_inject_fault(0, CUDA_ERROR_OPERATING_SYSTEM, false);
    assert_status(wait_for(queue, unknown), GPURT_ERROR_DEVICE_LOST);
    assert_contains(error_text(&rig.error), "CUDA error 304");
    expect_loss_of(0, 0);
    rig_abandon();
}

TEST(an_unknown_error_loses_the_gpu_only_if_it_lasts) {
    rig_open();
    device_queue *queue = new_queue(0);
    work fill = fill_of(new_word(0), 4, "", 1);
    cuda_double_fail_call("cuMemsetD32Async", 1, CUDA_ERROR_UNKNOWN);
    assert_status(try_submit(queue, fill), GPURT_ERROR_INTERNAL);
    assert_ok(wait_for(queue, submit(queue, fill)));
    assert_int_equal(rig.heard_count, 0);

    cuda_double_inject_fault(0, CUDA_ERROR_UNKNOWN, false);
    assert_status(try_submit(queue, fill), GPURT_ERROR_DEVICE_LOST);
    expect_loss_of(0, 0);
    rig_abandon();
}

typedef struct workload {
    device_queue *queues[2];
    device_pointer words[2], pinned;
    device_graph *graph;
    gpurt_status status; /* The first failure. */
} workload;

static bool went_well(workload *load, gpurt_status status) {
    if (load->status == GPURT_OK) load->status = status;
    return load->status == GPURT_OK;
}

static bool prepare(workload *load) {
    if (!went_well(load, rig_try_open())) return false;
    for (int i = 0; i < 2; i++) {
        went_well(load, rig.ops->queue_create(rig.gpus[i].device, 0, &load->queues[i], &rig.error));
        went_well(load, try_new_memory(i, MEMORY_DEVICE, 8, &load->words[i]));
    }
    if (!went_well(load, try_new_memory(0, MEMORY_PINNED, 8, &load->pinned))) return false;
    kernel_params params = {load->words[0].address, 3};
    work_node node = {.work = launch_of(rig.gpus[0].append, &params, 0)};
    return went_well(load,
                     rig.ops->graph_create(rig.gpus[0].device, &node, 1, &load->graph, &rig.error));
}

/* Goes on after a refusal, as the core does. */
static void run(workload *load) {
    device_queue *first = load->queues[0], *second = load->queues[1];
    kernel_params params = {load->words[0].address, 2};
    went_well(load, try_submit(first, upload_of(load->pinned, &(uint32_t){1}, 4)));
    went_well(load, try_submit(first, copy_of(load->words[0], load->pinned, 4)));
    went_well(load, try_submit(first, launch_of(rig.gpus[0].append, &params, 60000)));
    went_well(load, try_submit(first, (work){WORK_GRAPH, .as.graph = load->graph}));
    uint64_t produced = rig.sequence;
    bool ordered = rig.ops->follow(second, produced + 1, first, produced) ||
                   went_well(load, wait_for(first, produced)) || first->finished >= produced;
    work copy = ordered ? copy_of(load->words[1], load->words[0], 4) : (work){.kind = WORK_NONE};
    went_well(load, try_submit(second, copy));
    went_well(load, wait_for(second, rig.sequence));
    went_well(load, wait_for(first, produced));

    uint32_t result = 0;
    if (went_well(load, rig.ops->download(&result, load->words[1], 4, &rig.error))) {
        assert_int_equal(result, 123);
    }
}

/* Runs the workload with a failure lying in wait. False if it ended before meeting it. */
static bool meets_failure(bool (*withdraw)(void)) {
    workload load = {0};
    if (prepare(&load)) run(&load);
    bool met = !withdraw();
    if (load.status != GPURT_OK) assert_true(met && rig.error.text != NULL);
    assert_int_equal(rig.heard_count, 0);
    if (load.graph != NULL) rig.ops->graph_destroy(load.graph);
    rig_close();
    return met;
}

TEST(any_one_driver_call_may_fail_without_a_wrong_result_or_a_leak) {
    const CUresult codes[] = {CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_UNKNOWN};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        uint64_t nth = 0;
        do {
            rig_reset();
            cuda_double_fail_call(NULL, ++nth, (int)codes[i]);
        } while (meets_failure(cuda_double_cancel_failure));
        assert_true(nth > 50);
    }
}

static bool cancel_heap_failure(void) {
    bool waiting = heap_countdown > 0;
    heap_countdown = 0;
    return waiting;
}

TEST(any_one_host_allocation_may_fail_without_a_wrong_result_or_a_leak) {
    uint64_t nth = 0;
    do {
        rig_reset();
        heap_countdown = ++nth;
    } while (meets_failure(cancel_heap_failure));
    assert_true(nth > 12);
}

TEST(a_warm_launch_allocates_nothing_even_with_a_budget) {
    rig_open();
    device_queue *queue = new_queue(0);
    kernel_params params = {new_word(0).address, 0};
    for (int i = 0; i < 400; i++) {
        if (i == 200) heap_countdown = 1;
        submit(queue, launch_of(rig.gpus[0].append, &params, i % 50 < 2 ? 60000 : 0));
        cuda_double_finish();
    }
    assert_true(cancel_heap_failure());
    rig_close();
}

/* Kernels that overrun. Each spins at a gate, so that the test decides when it ends. */
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"

#define SHORT_MS 20
#define AMPLE_MS 100000

static void expect_news(size_t index, news_kind kind, const device_queue *queue, uint64_t from,
                        uint64_t culprit) {
    assert_true(index < rig.heard_count);
    const news *item = &rig.heard[index];
    assert_int_equal(item->kind, kind);
    assert_ptr_equal(item->subject, queue);
    assert_int_equal(item->from, from);
    assert_int_equal(item->culprit, culprit);
    assert_int_equal(item->status, GPURT_ERROR_TIMEOUT);
}

/* Ends the culprit, and waits until the backend has seen it end. */
static void unstick(device_pointer gate, device_queue *queue, uint64_t until) {
    open_gate(gate);
    cuda_double_finish();
    assert_ok(wait_for(queue, until));
}

TEST(an_overrun_strands_what_is_behind_it_and_nothing_else) {
    rig_open();
    device_queue *queue = new_queue(0), *near = new_queue(0), *far = new_queue(1);
    device_queue *late = new_queue(0), *unrelated = new_queue(0);
    device_pointer gate = new_gate(0), word = new_word(0);
    const work nothing = {.kind = WORK_NONE};
    uint64_t before = append(queue, word, 1), near_before = submit(near, nothing);
    uint64_t culprit = spin_at(queue, gate, SHORT_MS);
    follow(unrelated, queue, before);
    uint64_t spared = append(unrelated, word, 2);
    follow(near, queue, culprit);
    uint64_t near_behind = submit(near, nothing);
    follow(far, near, near_behind);
    uint64_t far_behind = submit(far, nothing);

    assert_status(wait_for(far, far_behind), GPURT_ERROR_TIMEOUT);
    assert_contains(error_text(&rig.error), "budget of 20 ms");
    expect_news(0, NEWS_STUCK, queue, culprit, culprit);
    expect_news(1, NEWS_STUCK, near, near_behind, culprit);
    expect_news(2, NEWS_STUCK, far, far_behind, culprit);
    follow(late, far, far_behind);
    uint64_t late_behind = submit(late, nothing);
    expect_news(3, NEWS_STUCK, late, late_behind, culprit);
    assert_status(wait_for(late, late_behind), GPURT_ERROR_TIMEOUT);

    assert_ok(wait_for(queue, before));
    assert_ok(wait_for(near, near_before));
    assert_ok(wait_for(unrelated, spared));
    assert_int_equal(read_word(word), 12);

    unstick(gate, late, late_behind);
    assert_ok(wait_for(queue, culprit));
    assert_int_equal(rig.heard_count, 4);
    rig_close();
}

TEST(a_kernel_that_ended_over_budget_has_failed_by_the_time_it_is_finished) {
    rig_open();
    device_queue *queue = new_queue(0);
    device_pointer gate = new_gate(0);
    uint64_t began = clock_now_ns();
    uint64_t culprit = spin_at(queue, gate, 1);
    /* The time that the submit took is not held against the kernel. */
    let_spin(queue, gate, (uint32_t)((clock_now_ns() - began) / NS_PER_MS) + 5);
    unstick(gate, queue, culprit);
    expect_news(0, NEWS_FAILED, NULL, culprit, culprit);
    assert_int_equal(rig.heard_count, 1);
    rig_close();
}

TEST(time_spent_queued_or_unobserved_does_not_count) {
    rig_open();
    device_queue *queue = new_queue(0);
    device_pointer word = new_word(0);
    assert_ok(wait_for(queue, append(queue, word, 1)));
    cuda_double_hold(queue->native);
    kernel_params params = {word.address, 2};
    uint64_t quick = submit(queue, launch_of(rig.gpus[0].append, &params, 300));
    assert_status(rig.ops->wait(queue, quick, deadline_after_ms(350), &rig.error), GPURT_NOT_READY);
    cuda_double_release(queue->native);
    cuda_double_finish();
    usleep(350 * 1000);
    assert_ok(wait_for(queue, quick));
    assert_int_equal(rig.heard_count, 0);
    rig_close();
}

TEST(a_budget_counts_from_the_start_even_if_nobody_was_looking) {
    rig_open();
    device_queue *queue = new_queue(0);
    device_pointer gate = new_gate(0);
    uint64_t began = clock_now_ns();
    uint64_t culprit = spin_at(queue, gate, 400);
    let_spin(queue, gate, (uint32_t)((clock_now_ns() - began) / NS_PER_MS) + 410);
    /* Counted from the first look, the budget would outlast this wait. */
    assert_status(rig.ops->wait(queue, culprit, deadline_after_ms(390), &rig.error),
                  GPURT_ERROR_TIMEOUT);
    unstick(gate, queue, culprit);
    rig_close();
}

TEST(a_wait_on_another_gpu_notices_an_overrun) {
    rig_open();
    device_queue *queue = new_queue(0), *other = new_queue(1);
    device_pointer gate = new_gate(0), word = new_word(1);
    cuda_double_hold(other->native);
    uint64_t held = append(other, word, 1), culprit = spin_at(queue, gate, SHORT_MS);
    while (rig.heard_count == 0) {
        assert_status(rig.ops->wait(other, held, deadline_after_ms(5), &rig.error),
                      GPURT_NOT_READY);
    }
    expect_news(0, NEWS_STUCK, queue, culprit, culprit);
    cuda_double_release(other->native);
    unstick(gate, other, held);
    rig_close();
}

TEST(an_upload_that_needs_staging_behind_an_overrun_gives_up) {
    rig_open();
    device_queue *queue = new_queue(0);
    device_pointer gate = new_gate(0), buffer = new_memory(0, MEMORY_DEVICE, 20 * MIB);
    void *bytes = calloc(20, MIB);
    uint64_t culprit = spin_at(queue, gate, SHORT_MS);
    assert_status(try_submit(queue, upload_of(buffer, bytes, 20 * MIB)), GPURT_ERROR_TIMEOUT);
    expect_news(0, NEWS_STUCK, queue, culprit, culprit);
    free(bytes);
    unstick(gate, queue, rig.sequence);
    rig_close();
}

TEST(launches_behind_an_overrun_notice_it_before_the_drivers_queue_is_full) {
    rig_open();
    device_queue *queue = new_queue(0);
    device_pointer gate = new_gate(0), word = new_word(0);
    uint64_t culprit = spin_at(queue, gate, SHORT_MS);
    for (int i = 0; i < 256; i++) append(queue, word, 0);
    expect_news(0, NEWS_STUCK, queue, culprit, culprit);
    unstick(gate, queue, rig.sequence);
    rig_close();
}

TEST(a_free_is_put_off_while_a_kernel_might_never_end) {
    rig_open();
    device_queue *queue = new_queue(0);
    device_pointer gate = new_gate(0);
    uintptr_t address;
    assert_ok(rig.ops->alloc(queue->device, MEMORY_DEVICE, 64, &address, &rig.error));
    uint64_t spinning = spin_at(queue, gate, AMPLE_MS);
    rig.ops->free(queue->device, MEMORY_DEVICE, address, 64);
    assert_int_equal(cuda_double_calls("cuMemFree"), 0);

    unstick(gate, queue, spinning);
    new_memory(0, MEMORY_DEVICE, 64);
    assert_int_equal(cuda_double_calls("cuMemFree"), 1);
    assert_int_equal(rig.heard_count, 0);
    rig_close();
}

TEST(closing_does_not_wait_for_a_stuck_kernel) {
    rig_open();
    device_queue *queue = new_queue(0), *follower = new_queue(1);
    device_pointer gate = new_gate(0), word = new_word(1);
    follow(follower, queue, spin_at(queue, gate, SHORT_MS));
    submit(follower, upload_of(word, "word", 4));
    rig.ops->queue_destroy(queue);
    assert_int_equal(rig.heard_count, 2);
    rig_abandon();
    assert_int_equal(cuda_double_live().context_references, 2);
    open_gate(gate);
    cuda_double_finish();
    assert_int_equal(cuda_double_violation_count(), 0);
}

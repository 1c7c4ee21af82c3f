/* Sequence numbers, waits and follows. */
#include <pthread.h>

#include "fixture.h"

TEST(launches_take_at_most_one_event_in_twenty_and_finish_unasked) {
    rig_open();
    device_queue *queue = new_queue(0);
    device_pointer word = new_word(0);
    uint64_t calls = cuda_double_queueing_calls();
    for (int i = 0; i < 1000; i++) {
        append(queue, word, 0);
        cuda_double_finish();
    }
    assert_in_range(cuda_double_queueing_calls() - calls, 1000, 1050);
    assert_in_range(rig.sequence - queue->finished, 0, 64);
    assert_in_range(cuda_double_live().events, 1, 2);
    assert_ok(wait_for(queue, rig.sequence));
    rig_close();
}

TEST(held_work_is_not_ready_and_does_not_count_as_finished) {
    rig_open();
    device_queue *queue = new_queue(0);
    device_pointer word = new_word(0);
    cuda_double_hold(queue->native);
    uint64_t held = append(queue, word, 1);
    assert_status(rig.ops->wait(queue, held, DEADLINE_NOW, &rig.error), GPURT_NOT_READY);
    assert_status(rig.ops->wait(queue, held, deadline_after_ms(3), &rig.error), GPURT_NOT_READY);
    assert_true(queue->finished < held);
    assert_int_equal(read_word(word), 0);

    cuda_double_release(queue->native);
    assert_ok(rig.ops->wait(queue, held, deadline_after_ms(60000), &rig.error));
    assert_int_equal(read_word(word), 1);
    rig_close();
}

/* Waits for `until` while later work on the queue is held. */
static void expect_to_finish_alone(device_queue *queue, uint64_t until, device_pointer word) {
    cuda_double_hold(queue->native);
    uint64_t held = append(queue, word, 0);
    assert_ok(rig.ops->wait(queue, until, deadline_after_ms(60000), &rig.error));
    cuda_double_release(queue->native);
    assert_ok(wait_for(queue, held));
}

static gpurt_status run_nothing(void *user, void *stream, error_info *error) {
    (void)error;
    *(void **)user = stream;
    return GPURT_OK;
}

TEST(marked_and_external_work_does_not_wait_for_what_comes_after) {
    rig_open();
    device_queue *queue = new_queue(0);
    device_pointer word = new_word(0);
    uint64_t marked = append(queue, word, 0);
    rig.ops->mark(queue);
    expect_to_finish_alone(queue, marked, word);

    void *stream = NULL;
    work external = {WORK_EXTERNAL, .as.external = {run_nothing, &stream}};
    expect_to_finish_alone(queue, submit(queue, external), word);
    assert_ptr_equal(stream, queue->native);
    rig_close();
}

TEST(after_a_wait_overshoots_the_next_is_exact) {
    rig_open();
    device_queue *queue = new_queue(0);
    device_pointer word = new_word(0);
    uint64_t first = append(queue, word, 0);
    append(queue, word, 0);
    assert_ok(wait_for(queue, first));
    expect_to_finish_alone(queue, append(queue, word, 0), word);
    rig_close();
}

TEST(a_follower_waits_for_its_leader_but_its_earlier_work_does_not) {
    for (int gpu = 0; gpu < 2; gpu++) {
        rig_open();
        device_queue *leader = new_queue(0), *follower = new_queue(gpu);
        device_pointer word = new_word(0), copy = new_word(gpu);
        cuda_double_hold(leader->native);
        uint64_t written = append(leader, word, 5);
        uint64_t earlier = append(follower, copy, 1);
        follow(follower, leader, written);
        uint64_t copied = submit(follower, copy_of(copy, word, 4));

        assert_ok(wait_for(follower, earlier));
        assert_status(rig.ops->wait(follower, copied, deadline_after_ms(3), &rig.error),
                      GPURT_NOT_READY);
        cuda_double_release(leader->native);
        assert_ok(wait_for(follower, copied));
        assert_int_equal(read_word(copy), 5);
        assert_ok(wait_for(leader, written));
        assert_int_equal(rig.heard_count, 0);
        rig_close();
    }
}

enum { CHASED_WORDS = 2000 };

/* One thread sets word n to n, for each n in turn, and others check the latest. */
typedef struct chase {
    device_queue *leader;
    device_pointer words;
    uint64_t written_by[CHASED_WORDS];
    atomic_uint latest;
    atomic_bool done;
} chase;

typedef struct chaser {
    const chase *chase;
    device_queue *queue; /* NULL to wait on the leader itself. */
    pthread_t thread;
    size_t wrong;
} chaser;

static bool catch_up(const chaser *self, uint64_t until, error_info *error) {
    device_queue *queue = self->chase->leader;
    if (self->queue != NULL) {
        uint64_t sequence = ++rig.sequence;
        if (!rig.ops->follow(self->queue, sequence, queue, until)) return false;
        rig.ops->submit(self->queue, sequence, &(work){.kind = WORK_NONE}, error);
        queue = self->queue;
        until = sequence;
    }
    return rig.ops->wait(queue, until, DEADLINE_NEVER, error) == GPURT_OK;
}

static void *run_chaser(void *user) {
    chaser *self = user;
    error_info error = {0};
    do {
        uint32_t n = self->chase->latest, seen = UINT32_MAX;
        if (catch_up(self, self->chase->written_by[n], &error)) {
            rig.ops->download(&seen, at(self->chase->words, 4UL * n), 4, &error);
        }
        self->wrong += seen != n;
    } while (!self->chase->done);
    error_clear(&error);
    return NULL;
}

static void write_word(chase *state, uint32_t n) {
    work fill = fill_of(at(state->words, 4UL * n), 4, &n, 4);
    uint64_t sequence = ++rig.sequence;
    assert_ok(rig.ops->submit(state->leader, sequence, &fill, &rig.error));
    state->written_by[n] = sequence;
    state->latest = n;
}

TEST(threads_may_wait_on_and_follow_a_queue_while_another_submits) {
    rig_open();
    kernel_params params = {new_word(0).address, 0};
    chase state = {.leader = new_queue(0), new_memory(0, MEMORY_DEVICE, 4UL * CHASED_WORDS)};
    chaser chasers[] = {{.chase = &state},
                        {.chase = &state, .queue = new_queue(0)},
                        {.chase = &state, .queue = new_queue(1)}};
    write_word(&state, 0);
    for (size_t i = 0; i < COUNT_OF(chasers); i++) {
        assert_int_equal(pthread_create(&chasers[i].thread, NULL, run_chaser, &chasers[i]), 0);
    }
    for (uint32_t n = 1; n < CHASED_WORDS; n++) {
        write_word(&state, n);
        if (n % 40 == 0) submit(state.leader, launch_of(rig.gpus[0].append, &params, 100000));
        if (n % 50 == 0) assert_ok(wait_for(state.leader, state.written_by[n - 25]));
    }
    state.done = true;
    for (size_t i = 0; i < COUNT_OF(chasers); i++) {
        pthread_join(chasers[i].thread, NULL);
        assert_int_equal(chasers[i].wrong, 0);
    }
    assert_ok(wait_for(state.leader, state.written_by[CHASED_WORDS - 1]));
    assert_int_equal(rig.heard_count, 0);
    rig_close();
}

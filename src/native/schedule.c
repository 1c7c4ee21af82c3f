/* The order in which a block's threads run. Warps take turns. In its turn, each ready lane runs to
 * its next request, the requests that are complete are carried out, and so on until every lane
 * waits for another warp, rests or has exited. */
#include <sched.h>
#include <string.h>
#include <time.h>

#include "native/worker.h"

/* In nanoseconds. PTX's longest sleep, and the shortest that the system's timers can keep. */
enum { LONGEST_SLEEP = 1000000, SHORTEST_SLEEP = 50000 };

/* Makes the thread in place `index` a fresh one, at `position`. */
static void start_thread(const native_worker *worker, uint32_t index, native_dim3 position) {
    const native_function *kernel = worker->launch->kernel->code->functions;
    native_thread *thread = &worker->threads[index];
    thread->now.function = kernel;
    thread->now.registers = worker->frames + index * worker->frame_stride;
    thread->now.resume = thread->now.local_base = 0;
    thread->now.local_end = kernel->local_bytes;
    thread->local = worker->locals + index * worker->local_stride;
    thread->position = position;
    thread->index = index;
    thread->patience = NATIVE_PATIENCE;
    thread->depth = 0;
}

/* Each thread in turn takes over the one place. */
static bool run_straight_through(native_worker *worker) {
    native_thread *thread = worker->thread = worker->threads;
    start_thread(worker, 0, (native_dim3){0});
    const native_function *kernel = thread->now.function;
    for (; thread->index < worker->thread_count; thread->index++) {
        native_request request = kernel->run(&worker->block, thread, NULL);
        if (request != NATIVE_EXIT) return request == NATIVE_STOPPED && fault_stopped(worker);
        step_position(&thread->position, &worker->block.size);
        thread->now.local_end = kernel->local_bytes;
    }
    return true;
}

static void start_warps(native_worker *worker) {
    native_dim3 position = {0};
    uint32_t count = worker->thread_count;
    for (uint32_t i = 0; i < count; i++) {
        start_thread(worker, i, position);
        step_position(&position, &worker->block.size);
    }
    worker->warp_count = 0;
    for (uint32_t first = 0; first < count; first += NATIVE_WARP_SIZE) {
        uint32_t lanes = UINT32_MAX >> (NATIVE_WARP_SIZE - MIN(count - first, NATIVE_WARP_SIZE));
        worker->warps[worker->warp_count++] =
            (warp){.threads = &worker->threads[first], .live = lanes, .ready = lanes};
    }
    worker->live_warps = worker->warp_count;
    memset(worker->barriers, 0, sizeof worker->barriers);
}

/* Runs a thread, through calls and returns, up to a request that concerns others. */
static native_request advance(native_worker *worker, native_thread *thread) {
    worker->thread = thread;
    for (;;) {
        native_request request =
            thread->now.function->run(&worker->block, thread, thread->now.registers);
        if (request == NATIVE_RETURN) {
            call_leave(thread);
        } else if (request != NATIVE_CALL) {
            return request;
        } else if (!call_enter(worker)) {
            return NATIVE_FAILED;
        }
    }
}

static bool run_lane(native_worker *worker, warp *warp, uint32_t lane) {
    native_thread *thread = &warp->threads[lane];
    thread->request = advance(worker, thread);
    switch (thread->request) {
    case NATIVE_FAILED: return false;
    case NATIVE_STOPPED: return fault_stopped(worker);
    case NATIVE_EXIT: warp->live &= ~(1U << lane); return true;
    case NATIVE_YIELD:
    case NATIVE_SLEEP: {
        uint64_t sleep = thread->request == NATIVE_SLEEP ? thread->operands[0] : 0;
        worker->shortest_sleep = MIN(worker->shortest_sleep, sleep);
        thread->patience = NATIVE_PATIENCE;
        warp->resting |= 1U << lane;
        return true;
    }
    default: warp->waiting |= 1U << lane; return true;
    }
}

static bool take_turn(native_worker *worker, warp *warp) {
    while (warp->ready != 0) {
        uint32_t lanes = warp->ready;
        warp->ready = 0;
        EACH_LANE(lane, lanes) {
            if (!run_lane(worker, warp, lane)) return false;
        }
        if (warp->live == 0) warp_retire(worker);
        if (warp->waiting != 0 && !warp_resolve(worker, warp)) return false;
    }
    return true;
}

/* PTX lets a sleep be cut short, so the block sleeps only when it has nothing else to do. */
static void sleep_for(uint64_t nanoseconds) {
    if (nanoseconds >= SHORTEST_SLEEP) {
        nanosleep(&(struct timespec){.tv_nsec = (long)MIN(nanoseconds, LONGEST_SLEEP)}, NULL);
    } else if (nanoseconds > 0) {
        sched_yield();
    }
}

static bool run_round(native_worker *worker) {
    warp *end = worker->warps + worker->warp_count;
    uint32_t ready = 0, resting = 0;
    worker->shortest_sleep = UINT64_MAX;
    for (warp *warp = worker->warps; warp < end; warp++) {
        if (!take_turn(worker, warp)) return false;
    }
    for (warp *warp = worker->warps; warp < end; warp++) {
        ready |= warp->ready;
        resting |= warp->resting;
        warp->ready |= warp->resting;
        warp->resting = 0;
    }
    if (ready != 0 || worker->live_warps == 0) return true;
    if (resting == 0) return warp_report_deadlock(worker);
    sleep_for(worker->shortest_sleep);
    return true;
}

static bool run_warps(native_worker *worker) {
    while (worker->live_warps > 0) {
        if (!run_round(worker)) return false;
        if (worker->live_warps > 0 && worker_is_stopped(worker)) return fault_stopped(worker);
    }
    return true;
}

static bool run_gangs(native_worker *worker, const native_vector_code *vector) {
    native_request request = vector->run(&worker->block);
    if (request != NATIVE_YIELD) {
        worker->tally.vector++;
        return request == NATIVE_EXIT || fault_stopped(worker);
    }
    worker->tally.handed_over++;
    start_warps(worker);
    gangs_hand_over(worker);
    return run_warps(worker);
}

bool schedule_block(native_worker *worker) {
    if (worker_is_stopped(worker)) return fault_stopped(worker);
    const native_code *code = worker->launch->kernel->code;
    if (code->reserved_bytes > 0) memset(worker->block.shared, 0, code->reserved_bytes);
    if (worker->block.gang_count > 0) return run_gangs(worker, code->vector);
    worker->tally.scalar++;
    if (!code->suspends) return run_straight_through(worker);
    start_warps(worker);
    return run_warps(worker);
}
